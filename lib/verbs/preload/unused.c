/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells the user if the program ends without having used rove0. rove run makes an empty file, which
 * the first of the program's processes to use rove0 removes.
 */

#include "preload/unused.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "include/rove_run.h"
#include "notice.h"
#include "preload/real.h"
#include "progress/process.h"

static char path[PATH_MAX];
static pid_t program;
static void (*real_exit)(int status);

/* The variable is copied, since programs clear or overwrite their environment. */
static __attribute__((constructor)) void
read_variable(void)
{
	const char *value = secure_getenv(VB_UNUSED_VARIABLE) ?: "";
	char *end;

	real_exit = NEXT(_exit);
	program = strtol(value, &end, 10);
	if (*end == ':')
		strncpy(path, end + 1, sizeof(path) - 1);
}

void
vb_note_use(void)
{
	int saved = errno;

	unlink(path);
	errno = saved;
}

/* A child that outlives the program, as a daemon does, may yet use rove0. */
static __attribute__((destructor)) void
report(void)
{
	if (getpid() == program && unlink(path) == 0 &&
	    waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0)
		vb_print(
			"the program ended without opening rove0: does it need an option for RDMA?");
}

/* Shells end this way. */
VB_EXPORT void
_exit(int status)
{
	vb_process_flush();
	report();
	(real_exit ?: NEXT(_exit))(status);
	__builtin_unreachable();
}

VB_EXPORT void
_Exit(int status)
{
	_exit(status);
}
