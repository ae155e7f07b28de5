/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the frames that wait for the program's next call, before exec replaces the program. */

#include <stdarg.h>
#include <unistd.h>

#include "preload/real.h"
#include "progress/process.h"

#define FLUSH_BEFORE(function, parameters, ...)        \
	NEXT_AT_LOAD(function)                         \
	VB_EXPORT int function parameters              \
	{                                              \
		vb_process_flush();                    \
		return next_##function()(__VA_ARGS__); \
	}

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

FLUSH_BEFORE(execve, (const char *path, char *const argv[], char *const envp[]), path, argv, envp)
FLUSH_BEFORE(execv, (const char *path, char *const argv[]), path, argv)
FLUSH_BEFORE(execvpe, (const char *file, char *const argv[], char *const envp[]), file, argv, envp)
FLUSH_BEFORE(execvp, (const char *file, char *const argv[]), file, argv)
FLUSH_BEFORE(fexecve, (int fd, char *const argv[], char *const envp[]), fd, argv, envp)

static size_t
count_arguments(const char *argument, va_list rest)
{
	size_t count = 0;
	va_list copy;

	va_copy(copy, rest);
	for (; argument != NULL; argument = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

static int
exec_list(__typeof__(execve) *exec, const char *file, bool has_envp, const char *first,
	  va_list rest)
{
	size_t count = count_arguments(first, rest);
	char *argv[count + 1];

	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	return exec(file, argv, has_envp ? va_arg(rest, char **) : environ);
}

#define WITH_LIST(function, exec, has_envp)                              \
	VB_EXPORT int function(const char *file, const char *first, ...) \
	{                                                                \
		va_list rest;                                            \
		int ret;                                                 \
                                                                         \
		va_start(rest, first);                                   \
		ret = exec_list(exec, file, has_envp, first, rest);      \
		va_end(rest);                                            \
		return ret;                                              \
	}

WITH_LIST(execl, execve, false)
WITH_LIST(execle, execve, true)
WITH_LIST(execlp, execvpe, false)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
