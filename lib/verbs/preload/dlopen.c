/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Leads a program that loads libibverbs itself to rove0. dlsym() on a library's handle ignores what
 * is preloaded, so the program gets the handle of an empty library instead, whose dependencies are
 * this library and then libibverbs.
 */

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "preload/real.h"

static __attribute__((noinline)) void *
open_ibverbs(const char *path, int flags)
{
	char beside[PATH_MAX];
	Dl_info self;

	if (NEXT(dlopen)(path, flags) == NULL || dladdr(open_ibverbs, &self) == 0)
		return NULL;
	snprintf(beside, sizeof(beside), "%.*slibrove-ibverbs.so",
		 (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
	return NEXT(dlopen)(beside, flags & ~RTLD_NOLOAD);
}

/*
 * dlopen() searches the RUNPATH of whatever called it, so any other library's must be a tail call.
 * For that, this file is always optimized and never instrumented.
 */
VB_EXPORT void *
dlopen(const char *path, int flags)
{
	if (path != NULL && strncmp(basename(path), "libibverbs.so", strlen("libibverbs.so")) == 0)
		return open_ibverbs(path, flags);
	return NEXT(dlopen)(path, flags);
}
