/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets of addresses that the hooks keep up to date. No call here uses the heap. */
#ifndef RV_MEM_RANGES_H
#define RV_MEM_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

struct rv_pages {
	uintptr_t start, end;
};

/* All zeros is the empty set. */
struct rv_ranges {
	struct rv_pages *table; /* in order, with a gap between any two */
	size_t count, room;
};

/* The pages that these bytes touch. */
static inline struct rv_pages
rv_pages_of(uintptr_t addr, size_t len)
{
	uintptr_t size = getpagesize();

	return (struct rv_pages){addr & -size, (addr + len + size - 1) & -size};
}

/*
 * One lock serves all the sets, and the calls below need it. Locking fails in a thread that has the
 * lock already, as in a fault's handler or in the hook of a system call that the holder makes.
 * Unlocking restores errno.
 */
bool rv_ranges_lock(void);
void rv_ranges_unlock(void);

/* Both return false, and change nothing, if there is no memory for a longer table. */
bool rv_ranges_add(struct rv_ranges *set, struct rv_pages pages);
bool rv_ranges_remove(struct rv_ranges *set, struct rv_pages pages);

/* Finds the first stretch of `within` that is in the set. `part` may be NULL. */
bool rv_ranges_find(const struct rv_ranges *set, struct rv_pages within, struct rv_pages *part);
bool rv_ranges_hold(const struct rv_ranges *set, struct rv_pages pages);

#endif
