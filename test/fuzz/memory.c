/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks the device's memory accesses. Each region has a zone of one arena. All that is not
 * registered in the QPs' domain is poisoned, so ASan catches reads too. A copy of the arena shows
 * what each step has written.
 */

#include "memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "ledger.h"

#define ZONES 4
#define WINDOWS 3
#define GUARD 64
/* A multiple of any page size. The last zone ends at an inaccessible hole of that size. */
#define ARENA 0x10000
#define HOLE 0x10000

#ifdef __clang__
#define UNWATCHED __attribute__((noinline, no_sanitize("address", "undefined", "coverage")))
#else
#define UNWATCHED __attribute__((noinline, no_sanitize_address))
#endif

struct region {
	struct rove_mr *mr;
	struct rove_mr_attr attr;
	uint32_t key; /* kept after the region's end, to be tried again */
	bool ours;
};

/* Binds run some time after they are posted, so all since the window's creation count. */
struct window {
	struct rove_mw *mw;
	uint64_t addr; /* of the last bind, as the peer names it */
	unsigned int binds;
	struct rove_sge writable[16];
};

/* The first zone has room for a READ of several segments. */
static const struct {
	uint32_t start, size;
} zones[ZONES] = {{0xa000, 0x4800}, {0xe800, 0x800}, {0xf000, 0x800}, {0xf800, 0x800}};

struct rove_pd *domains[2];
static struct region regions[ZONES];
static struct window windows[WINDOWS];
static uint8_t *arena;
static _Alignas(uint64_t) uint8_t before[ARENA];

static void
set_poison(const struct region *region)
{
	size_t zone = region - regions;

	ASAN_POISON_MEMORY_REGION(arena + zones[zone].start, zones[zone].size);
	if (region->mr != NULL && region->ours)
		ASAN_UNPOISON_MEMORY_REGION(region->attr.addr, region->attr.length);
}

/* Registers or re-registers a region. `skew` moves its start, and `cut` its end. */
static void
set_region(struct region *region, uint32_t access, bool ours, uint32_t skew, uint32_t cut)
{
	size_t zone = region - regions;
	bool into_hole = zone == ZONES - 1 && (access & ROVE_ACCESS_ON_DEMAND);
	struct rove_mr_attr attr = {
		.size = sizeof(attr),
		.addr = arena + zones[zone].start + GUARD + skew,
		.length = zones[zone].size - skew - cut + (into_hole ? 0x400 : -2 * GUARD),
		.iova = access & ROVE_ACCESS_ZERO_BASED ? 0 : (zone + 1) << 20,
		.access = access,
	};
	struct rove_pd *pd = domains[!ours];

	if ((region->mr != NULL ? rove_mr_reregister(region->mr, pd, &attr) :
				  rove_mr_register(pd, &attr, &region->mr)) == 0)
		*region = (struct region){region->mr, attr, rove_mr_rkey(region->mr), ours};
	set_poison(region);
}

void
memory_open(void)
{
	if (arena == NULL) {
		arena = mmap(NULL, ARENA + HOLE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		RULE(mprotect(arena, ARENA, PROT_READ | PROT_WRITE) == 0, "there is no arena");
	}
	for (size_t zone = 0; zone < ZONES; zone++) {
		ASAN_UNPOISON_MEMORY_REGION(arena + zones[zone].start, zones[zone].size);
		memset(arena + zones[zone].start, 0xa0 + zone, zones[zone].size);
		memset(before + zones[zone].start, 0xa0 + zone, zones[zone].size);
	}
	memset(regions, 0, sizeof(regions));
	memset(windows, 0, sizeof(windows));
	MUST(rove_pd_create(stage.device, &domains[0]));
	MUST(rove_pd_create(stage.device, &domains[1]));
	set_region(&regions[0], ALL_RIGHTS, true, 0, 0);
	set_region(&regions[1], ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_MW_BIND, true, 0, 0);
	set_region(&regions[2], ALL_RIGHTS, false, 0, 0);
	set_region(&regions[3], ALL_RIGHTS | ROVE_ACCESS_MW_BIND | ROVE_ACCESS_ON_DEMAND, true, 0,
		   0);
	for (size_t i = 0; i < WINDOWS; i++)
		MUST(rove_mw_create(domains[0], i > 0 ? ROVE_MW_TYPE_2 : ROVE_MW_TYPE_1,
				    &windows[i].mw));
}

void
memory_close(void)
{
	for (size_t i = 0; i < WINDOWS; i++)
		MUST(rove_mw_destroy(windows[i].mw));
	for (size_t i = 0; i < ZONES; i++)
		if (regions[i].mr != NULL)
			MUST(rove_mr_deregister(regions[i].mr));
	MUST(rove_pd_destroy(domains[0]));
	MUST(rove_pd_destroy(domains[1]));
}

/* These two return how many bytes may be written from a given one on. */

static uint64_t
room_in_windows(uint32_t key, uint64_t addr)
{
	uint64_t room = 0;

	for (const struct window *window = windows; window < windows + WINDOWS; window++) {
		if (window->binds > RTE_DIM(window->writable))
			return UINT32_MAX;
		room = RTE_MAX(room, room_in_list(window->writable, window->binds, key, addr));
	}
	return room;
}

static uint64_t
room_in_region(const struct region *region, const uint8_t *byte)
{
	uint64_t offset = (uintptr_t)byte - (uintptr_t)region->attr.addr;
	uint64_t addr = region->attr.iova + offset, room = region->attr.length - offset;

	if (region->mr == NULL || !region->ours || offset >= region->attr.length ||
	    !(region->attr.access & ROVE_ACCESS_LOCAL_WRITE))
		return 0;
	if (region->attr.access & (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC))
		return room;
	return RTE_MIN(room, ledger_room(region->key, addr) ?: room_in_windows(region->key, addr));
}

/* The first byte from `at` on that has changed, or else `end`, which is aligned. */
static UNWATCHED uint32_t
next_change(uint32_t at, uint32_t end)
{
	const uint64_t *now = (const void *)arena, *then = (const void *)before;

	for (; at < end; at++) {
		while (at % 8 == 0 && at < end - 8 && now[at / 8] == then[at / 8])
			at += 8;
		if (arena[at] != before[at])
			break;
	}
	return at;
}

void
memory_check(void)
{
	for (size_t zone = 0; zone < ZONES; zone++) {
		uint32_t at = zones[zone].start, end = at + zones[zone].size;

		while ((at = next_change(at, end)) < end) {
			uint64_t room = room_in_region(&regions[zone], arena + at);

			RULE(room > 0, "byte %u of zone %zu has changed", at - zones[zone].start,
			     zone);
			room = RTE_MIN(room, (uint64_t)end - at);
			memcpy(before + at, arena + at, room);
			at += room;
		}
	}
}

void
memory_change_region(void)
{
	struct region *region = TAKE_FROM(regions);
	uint32_t access, skew, cut;

	if (region->mr != NULL && take_rarely(2)) {
		if (rove_mr_deregister(region->mr) == 0)
			region->mr = NULL;
		set_poison(region);
		return;
	}
	access = take_around(take_below(0x200) & ~0x80);
	skew = take_below(16);
	cut = take(1);
	set_region(region, access, !take_rarely(8), skew, cut);
}

void
memory_change_window(void)
{
	struct window *window = TAKE_FROM(windows);
	struct rove_pd *pd = domains[take_rarely(8)];
	struct rove_mw *mw;

	if (rove_mw_create(pd, take_below(3), &mw) < 0)
		return;
	MUST(rove_mw_destroy(window->mw));
	*window = (struct window){.mw = mw};
}

struct rove_sge
memory_take_range(bool remote, uint32_t length)
{
	unsigned int choice = take_below(remote ? ZONES + WINDOWS : ZONES);
	struct rove_sge range = {.length = length};

	if (choice < ZONES) {
		range.addr = regions[choice].attr.iova;
		range.lkey = regions[choice].key;
	} else {
		range.addr = windows[choice - ZONES].addr;
		range.lkey = rove_mw_rkey(windows[choice - ZONES].mw);
	}
	range.addr = take_around(range.addr + 8 * take(1));
	range.lkey = take_around(range.lkey);
	return range;
}

void
memory_prefetch(void)
{
	struct rove_sge range = memory_take_range(true, take(2));

	rove_prefetch(domains[0], &range, 1, take_below(3));
}

void
memory_take_bind(struct rove_send_wr *wr)
{
	struct window *window = TAKE_FROM(windows);
	struct rove_sge range = memory_take_range(false, 4 * take(1));

	wr->rkey = take_around(rove_mw_rkey(window->mw));
	wr->remote_addr = range.addr;
	wr->bind.length = take_around(range.length);
	wr->bind.lkey = range.lkey;
	wr->bind.access = take_around(take(1) & (RV_ACCESS_REMOTE | ROVE_ACCESS_ZERO_BASED));
	window->addr = wr->bind.access & ROVE_ACCESS_ZERO_BASED ? 0 : range.addr;
}

void
memory_note_bind(const struct rove_send_wr *wr)
{
	struct window *window = windows;

	if (!(wr->bind.access & (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC)))
		return;
	while (window < windows + WINDOWS && (rove_mw_rkey(window->mw) ^ wr->rkey) >> 8 != 0)
		window++;
	if (window == windows + WINDOWS)
		return;
	window->writable[window->binds++ % RTE_DIM(window->writable)] =
		(struct rove_sge){wr->remote_addr, wr->bind.length, wr->bind.lkey};
}
