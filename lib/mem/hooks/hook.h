/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Interposes a function of the library in front of glibc's.
 *
 * In the shared library, a hook has glibc's symbol version, but not as its default. Calls to glibc
 * then reach it, while the linker and dlsym() pass it over. That matters to UCX and libfabric,
 * which look munmap() up to patch its code, and must find glibc's own to see what free() unmaps.
 */
#ifndef RV_MEM_HOOKS_HOOK_H
#define RV_MEM_HOOKS_HOOK_H

#include <dlfcn.h>
#include <stddef.h>

/* The section rove_hooks has one for each hook. */
struct rv_hook {
	const char *name;
	void *function;
	void *_Atomic *next;
};

#ifdef RV_GLIBC_FIRST
/* Makes hook_NAME() the symbol at a version. lib/version.map.in must list it there. */
#define RV_HOOK_AT(name, version) __asm__(".symver hook_" #name ", " #name "@" version)
#else
/* A program's own symbol serves every version. It is weak, since the program may define it too. */
#define RV_HOOK_AT(name, version) __asm__(".weak " #name "\n.set " #name ", hook_" #name)
#endif

/*
 * Declares hook_NAME(), and next_NAME(), which finds the function that it hides. A constructor
 * looks that up, since dlsym() is not safe in a signal handler, but other constructors may come
 * first.
 */
#define RV_HOOK(name)                                                                             \
	__attribute__((visibility("default"))) __typeof__(name) hook_##name;                      \
	static void *_Atomic found_##name;                                                        \
	static const struct rv_hook entry_##name                                                  \
		__attribute__((used, retain, section("rove_hooks"), aligned(sizeof(void *)))) = { \
			#name, hook_##name, &found_##name};                                       \
	static __typeof__(name) *next_##name(void)                                                \
	{                                                                                         \
		if (__builtin_expect(found_##name == NULL, 0))                                    \
			found_##name = rv_hook_find_next(#name);                                  \
		return (__typeof__(name) *)found_##name;                                          \
	}                                                                                         \
	static __attribute__((constructor)) void find_next_##name(void)                           \
	{                                                                                         \
		next_##name();                                                                    \
	}                                                                                         \
	RV_HOOK_AT(name, RV_GLIBC_FIRST)

/* Nothing is next if this library was loaded after glibc. */
static inline void *
rv_hook_find_next(const char *name)
{
	return dlsym(RTLD_NEXT, name) ?: dlsym(RTLD_DEFAULT, name);
}

#endif
