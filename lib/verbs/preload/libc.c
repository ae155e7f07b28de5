/* SPDX-License-Identifier: BSD-3-Clause */
/* Interposes on libc for rove0's paths, rdma_cm's descriptors and thread cancellation. */

/* Each function must keep its own name here, and not become its 64-bit or checked variant. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "preload/real.h"
#include "preload/sysfs.h"
#include "progress/worker.h"
#include "rdmacm/device.h"

/* The macros take whole lists of parameters and of arguments. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define REDIRECTED vb_redirect(path, (char[VB_PATH_SIZE]){""})

/* The declaration is for functions that only older or fortified programs call. */
#define BY_PATH(type, name, parameters, arguments) \
	VB_EXPORT type name parameters;            \
	type name parameters                       \
	{                                          \
		return NEXT(name) arguments;       \
	}
#define STAT_CALLS(suffix)                                                                         \
	BY_PATH(int, stat##suffix, (const char *path, struct stat##suffix *to), (REDIRECTED, to))  \
	BY_PATH(int, lstat##suffix, (const char *path, struct stat##suffix *to), (REDIRECTED, to)) \
	BY_PATH(int, fstatat##suffix,                                                              \
		(int at, const char *path, struct stat##suffix *to, int flags),                    \
		(at, REDIRECTED, to, flags))                                                       \
	VB_EXPORT int __xstat##suffix(int version, const char *path, struct stat##suffix *to);     \
	int __xstat##suffix(int version __attribute__((unused)), const char *path,                 \
			    struct stat##suffix *to)                                               \
	{                                                                                          \
		return stat##suffix(path, to);                                                     \
	}                                                                                          \
	/* librdmacm wants a character device, and the kernel's own if there is one. */            \
	VB_EXPORT int fstat##suffix(int fd, struct stat##suffix *to)                               \
	{                                                                                          \
		if (!vb_cm_is_channel(fd))                                                         \
			return NEXT(fstat##suffix)(fd, to);                                        \
		return NEXT(stat##suffix)(VB_CM_NODE, to) == 0 ? 0 :                               \
								 stat##suffix("/dev/null", to);    \
	}                                                                                          \
	VB_EXPORT int __fxstat##suffix(int version, int fd, struct stat##suffix *to);              \
	int __fxstat##suffix(int version __attribute__((unused)), int fd, struct stat##suffix *to) \
	{                                                                                          \
		return fstat##suffix(fd, to);                                                      \
	}

STAT_CALLS()
STAT_CALLS(64)
BY_PATH(int, statx, (int at, const char *path, int flags, unsigned int mask, struct statx *to),
	(at, REDIRECTED, flags, mask, to))
BY_PATH(int, access, (const char *path, int mode), (REDIRECTED, mode))
BY_PATH(int, faccessat, (int at, const char *path, int mode, int flags),
	(at, REDIRECTED, mode, flags))
BY_PATH(FILE *, fopen, (const char *path, const char *mode), (REDIRECTED, mode))
BY_PATH(FILE *, fopen64, (const char *path, const char *mode), (REDIRECTED, mode))
BY_PATH(DIR *, opendir, (const char *path), (REDIRECTED))
BY_PATH(ssize_t, readlink, (const char *path, char *to, size_t size), (REDIRECTED, to, size))
BY_PATH(char *, realpath, (const char *path, char *to), (REDIRECTED, to))
BY_PATH(char *, __realpath_chk, (const char *path, char *to, size_t size), (REDIRECTED, to, size))
BY_PATH(ssize_t, getxattr, (const char *path, const char *name, void *to, size_t size),
	(REDIRECTED, name, to, size))
BY_PATH(ssize_t, lgetxattr, (const char *path, const char *name, void *to, size_t size),
	(REDIRECTED, name, to, size))

static bool
is_cm_node(const char *path)
{
	return path != NULL && strcmp(path, VB_CM_NODE) == 0;
}

#define MODE                                                               \
	({                                                                 \
		mode_t mode = 0;                                           \
		va_list list;                                              \
		va_start(list, flags);                                     \
		if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(list, mode_t);                       \
		va_end(list);                                              \
		mode;                                                      \
	})
#define OPEN(name, parameters, arguments)                                           \
	VB_EXPORT int name parameters;                                              \
	int name parameters                                                         \
	{                                                                           \
		return is_cm_node(path) ? vb_cm_open(flags) : NEXT(name) arguments; \
	}

OPEN(open, (const char *path, int flags, ...), (REDIRECTED, flags, MODE))
OPEN(open64, (const char *path, int flags, ...), (REDIRECTED, flags, MODE))
OPEN(openat, (int at, const char *path, int flags, ...), (at, REDIRECTED, flags, MODE))
OPEN(openat64, (int at, const char *path, int flags, ...), (at, REDIRECTED, flags, MODE))
OPEN(__open_2, (const char *path, int flags), (REDIRECTED, flags))
OPEN(__open64_2, (const char *path, int flags), (REDIRECTED, flags))

VB_EXPORT ssize_t
write(int fd, const void *bytes, size_t len)
{
	return vb_cm_is_channel(fd) ? vb_cm_write(fd, bytes, len) : NEXT(write)(fd, bytes, len);
}

VB_EXPORT int
close(int fd)
{
	return vb_cm_is_channel(fd) ? vb_cm_close(fd) : NEXT(close)(fd);
}

VB_EXPORT int
pthread_cancel(pthread_t thread)
{
	vb_expect_cancellation();
	return NEXT(pthread_cancel)(thread);
}

/* Resolves these symbols at load time: signal handlers call them, and dlsym() is unsafe there. */
static __attribute__((constructor)) void
look_up_early(void)
{
	int saved = errno;

	if (write(-1, "", 0) < 0 && open("", O_RDONLY) < 0 && open64("", O_RDONLY) < 0)
		close(-1);
	errno = saved;
}

/* NOLINTEND(bugprone-macro-parentheses) */
