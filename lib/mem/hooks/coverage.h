/* SPDX-License-Identifier: BSD-3-Clause */
/* What the rest of the library asks of the hooks. That also links them into a static program. */
#ifndef RV_MEM_HOOKS_COVERAGE_H
#define RV_MEM_HOOKS_COVERAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes sure that the calls of every library that is loaded by now reach the hooks. */
void rv_hooks_bind(void);

/*
 * Whether only glibc unmaps these bytes, through the hooks. That holds for the program's image and
 * its heap, where a watch would make a separate mapping of each step by which the heap grows.
 */
bool rv_hooks_cover(uintptr_t addr, size_t len);

#endif
