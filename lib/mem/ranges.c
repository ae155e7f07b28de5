/* SPDX-License-Identifier: BSD-3-Clause */
/* A sorted table of address ranges, which grows without limit. */

#include "mem/ranges.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <rte_common.h>

#include "mem/hooks/lock.h"

#define FIRST_ROOM 4096

static mtx_t lock;
static int holders_errno;
static _Thread_local volatile bool busy __attribute__((tls_model("initial-exec")));

/* The child has none of its parent's other threads. */
static void
reset_lock(void)
{
	mtx_init(&lock, mtx_plain);
}

static __attribute__((constructor)) void
follow_forks(void)
{
	pthread_atfork(NULL, NULL, reset_lock);
}

bool
rv_ranges_lock(void)
{
	if (busy)
		return false;
	rv_hook_block_signals();
	busy = true;
	rv_hook_lock(&lock);
	holders_errno = errno;
	return true;
}

void
rv_ranges_unlock(void)
{
	errno = holders_errno;
	rv_hook_unlock(&lock);
	busy = false;
	rv_hook_restore_signals();
}

/* The index of the first range that ends at `addr` or later. */
static size_t
first_reaching(const struct rv_ranges *set, uintptr_t addr)
{
	size_t low = 0, high = set->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (set->table[middle].end < addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Not memmove(), which a sanitizer intercepts, even in a thread that it has finished with. */
static void
move(volatile struct rv_pages *to, const struct rv_pages *from, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t at = to < from ? i : count - 1 - i;

		to[at] = from[at];
	}
}

/* The old table stays: unmapping it could wait for the watch's thread, which needs the lock. */
static bool
grow(struct rv_ranges *set)
{
	size_t room = RTE_MAX(2 * set->room, (size_t)FIRST_ROOM);
	struct rv_pages *table =
		(void *)syscall(SYS_mmap, NULL, room * sizeof(*table), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	if (table == MAP_FAILED)
		return false;
	move(table, set->table, set->count);
	set->table = table;
	set->room = room;
	return true;
}

/* Puts `count` ranges in the place of those from `first` up to `end`. That adds at most one. */
static bool
replace(struct rv_ranges *set, size_t first, size_t end, const struct rv_pages *with, size_t count)
{
	size_t total = set->count - (end - first) + count;

	if (total > set->room && !grow(set))
		return false;
	if (total != set->count)
		move(set->table + first + count, set->table + end, set->count - end);
	move(set->table + first, with, count);
	set->count = total;
	return true;
}

bool
rv_ranges_add(struct rv_ranges *set, struct rv_pages pages)
{
	size_t first = first_reaching(set, pages.start), end = first;

	for (; end < set->count && set->table[end].start <= pages.end; end++) {
		pages.start = RTE_MIN(pages.start, set->table[end].start);
		pages.end = RTE_MAX(pages.end, set->table[end].end);
	}
	return pages.start >= pages.end || replace(set, first, end, &pages, 1);
}

bool
rv_ranges_remove(struct rv_ranges *set, struct rv_pages pages)
{
	size_t first = first_reaching(set, pages.start + 1), end = first, count = 0;
	struct rv_pages kept[2];

	while (end < set->count && set->table[end].start < pages.end)
		end++;
	if (first == end || pages.start >= pages.end)
		return true;
	if (set->table[first].start < pages.start)
		kept[count++] = (struct rv_pages){set->table[first].start, pages.start};
	if (set->table[end - 1].end > pages.end)
		kept[count++] = (struct rv_pages){pages.end, set->table[end - 1].end};
	return replace(set, first, end, kept, count);
}

bool
rv_ranges_find(const struct rv_ranges *set, struct rv_pages within, struct rv_pages *part)
{
	size_t first = first_reaching(set, within.start + 1);

	if (first == set->count)
		return false;
	within.start = RTE_MAX(within.start, set->table[first].start);
	within.end = RTE_MIN(within.end, set->table[first].end);
	if (part != NULL)
		*part = within;
	return within.start < within.end;
}

bool
rv_ranges_hold(const struct rv_ranges *set, struct rv_pages pages)
{
	struct rv_pages part;

	return rv_ranges_find(set, pages, &part) && part.start == pages.start &&
	       part.end == pages.end;
}
