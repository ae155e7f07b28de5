/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * mremap() takes only one mapping, and the watch of mem/watch.h can keep two from merging: one that
 * is written to before it is watched, as a locked one is, stays apart from its watched neighbour.
 * Such a range is grown or moved one mapping at a time.
 */
#ifndef RV_MEM_HOOKS_REMAP_H
#define RV_MEM_HOOKS_REMAP_H

#include <sys/mman.h>

/* As `next`, which is mremap(). The lengths are whole pages. */
void *rv_remap(__typeof__(mremap) *next, char *old, size_t old_len, size_t len, int flags,
	       char *to);

#endif
