/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks up the real functions that this library overrides, in libibverbs and libc. */
#ifndef RV_VERBS_PRELOAD_REAL_H
#define RV_VERBS_PRELOAD_REAL_H

#include <dlfcn.h>
#include <stddef.h>

#define VB_EXPORT __attribute__((visibility("default")))

#define VB_LOOK_UP_ONCE(function, look_up)      \
	({                                      \
		static void *_Atomic found;     \
		if (found == NULL)              \
			found = (look_up);      \
		(__typeof__(&(function)))found; \
	})

#define REAL(function) VB_LOOK_UP_ONCE(function, vb_real(#function))
#define NEXT(function) VB_LOOK_UP_ONCE(function, dlsym(RTLD_NEXT, #function))

/*
 * Defines next_FUNCTION(), for a function that signal handlers may call. dlsym() is unsafe there,
 * so a constructor makes the first call.
 */
#define FIND_AT_LOAD(function, look_up)                                \
	static __typeof__(function) *next_##function(void)             \
	{                                                              \
		return VB_LOOK_UP_ONCE(function, look_up);             \
	}                                                              \
	static __attribute__((constructor)) void find_##function(void) \
	{                                                              \
		next_##function();                                     \
	}
#define NEXT_AT_LOAD(function) FIND_AT_LOAD(function, dlsym(RTLD_NEXT, #function))

/* The program may have loaded libibverbs privately, as Python does, where RTLD_NEXT cannot see. */
static inline void *
vb_real(const char *name)
{
	void *library = NEXT(dlopen)("libibverbs.so.1", RTLD_LAZY);

	return library != NULL ? dlsym(library, name) : NULL;
}

#endif
