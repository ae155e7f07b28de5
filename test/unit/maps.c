/* SPDX-License-Identifier: BSD-3-Clause */
/* The sets of addresses that the hooks keep, and both ways to ask the kernel about a mapping. */

#include "mem/maps.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "support/unit.h"

#define PAGES 64
#define PAGE ((size_t)getpagesize())

TEST(a_set_holds_what_a_bitmap_does)
{
	struct rv_ranges set = {0};
	unsigned int seed = 1;
	uint64_t bits = 0;

	for (int round = 0; round < 5000; round++) {
		uintptr_t start = rand_r(&seed) % (PAGES - 8), count = rand_r(&seed) % 8;
		struct rv_pages pages = {start, start + count}, part;
		uint64_t mask = ((UINT64_C(1) << count) - 1) << start;
		bool adds = rand_r(&seed) % 2;

		assert_int_equal(rv_ranges_hold(&set, pages), count > 0 && (bits & mask) == mask);
		assert_int_equal(rv_ranges_find(&set, pages, &part), (bits & mask) != 0);
		if (bits & mask)
			assert_int_equal(part.start, __builtin_ctzll(bits & mask));
		assert_true(adds ? rv_ranges_add(&set, pages) : rv_ranges_remove(&set, pages));
		bits = adds ? bits | mask : bits & ~mask;
		assert_int_equal(set.count, __builtin_popcountll(bits & ~(bits << 1)));
	}
}

TEST(a_set_grows_when_its_ranges_are_split)
{
	enum {
		HOLES = 100000
	};
	struct rv_ranges set = {0};

	assert_true(rv_ranges_add(&set, (struct rv_pages){0, 2 * HOLES + 1}));
	for (uintptr_t at = 1; at < 2 * HOLES; at += 2)
		assert_true(rv_ranges_remove(&set, (struct rv_pages){at, at + 1}));
	for (uintptr_t at = 0; at <= 2 * HOLES; at++)
		assert_int_equal(rv_ranges_hold(&set, (struct rv_pages){at, at + 1}), at % 2 == 0);
}

static void
expect_next(struct rv_maps *maps, const char *addr, const char *start, unsigned int kind,
	    int rights)
{
	struct rv_vma vma;

	assert_true(rv_maps_next(maps, (uintptr_t)addr, &vma));
	assert_ptr_equal(vma.pages.start, start);
	assert_ptr_equal(vma.pages.end, start + 2 * PAGE);
	assert_int_equal(vma.kind, kind);
	assert_int_equal(vma.rights, rights);
}

TEST(the_query_and_the_text_both_give_each_mappings_bounds_kind_and_rights)
{
	char *at = mmap(NULL, 12 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("a file whose name makes its line longer than the part that is read",
			      0);
	int id = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
	struct rv_maps maps;

	assert_ptr_equal(shmat(id, at, SHM_REMAP), at);
	shmctl(id, IPC_RMID, NULL);
	assert_ptr_equal(mmap(at + 4 * PAGE, 2 * PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0),
			 at + 4 * PAGE);
	assert_ptr_equal(mmap(at + 10 * PAGE, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0),
			 at + 10 * PAGE);
	munmap(at + 6 * PAGE, 4 * PAGE);
	for (int text = 0; text < 2; text++) {
		assert_true(rv_maps_open(&maps));
		maps.reads_text = text;
		expect_next(&maps, at + PAGE, at, RV_VMA_SEGMENT, PROT_READ | PROT_WRITE);
		expect_next(&maps, at + 2 * PAGE, at + 2 * PAGE, RV_VMA_ANONYMOUS, PROT_NONE);
		expect_next(&maps, at + 4 * PAGE, at + 4 * PAGE, RV_VMA_SHARED, PROT_READ);
		expect_next(&maps, at + 6 * PAGE, at + 10 * PAGE, RV_VMA_OTHER_PRIVATE, PROT_READ);
		assert_false(rv_maps_next(&maps, UINTPTR_MAX, &(struct rv_vma){0}));
		rv_maps_close(&maps);
	}
	munmap(at, 12 * PAGE);
	close(fd);
}
