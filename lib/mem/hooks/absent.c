/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for the hooks in a program that links only the library's other objects. */

#include "mem/hooks/coverage.h"

__attribute__((weak)) bool
rv_hooks_cover(uintptr_t addr __attribute__((unused)), size_t len __attribute__((unused)))
{
	return false;
}

__attribute__((weak)) void
rv_hooks_bind(void)
{
}
