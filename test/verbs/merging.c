/* SPDX-License-Identifier: BSD-3-Clause */
/* Mappings that hold regions merge as they do without Rove. mremap() takes only a single one. */

#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "stale_key.h"

#define STEPS 1000

/* Not mmap() and mprotect(), which ASan would take past the hooks. */
static uint8_t *
map_with(long flags, void *addr, size_t size, long rights)
{
	long memory = syscall(SYS_mmap, addr, size, rights,
			      flags | ANONYMOUS | (addr != NULL ? MAP_FIXED : 0L), -1L, 0L);

	assert_int_not_equal(memory, -1);
	return (uint8_t *)memory;
}

static uint8_t *
map_at(void *addr, size_t size, long rights)
{
	return map_with(0, addr, size, rights);
}

static void
commit(uint8_t *addr, size_t size)
{
	assert_int_equal(syscall(SYS_mprotect, addr, size, (long)READ_WRITE), 0);
	memset(addr, 1, size);
}

static void
expect_movable(uint8_t *memory, size_t size)
{
	uint8_t *place = map(2 * size);

	memset(memory, SECRET, size);
	assert_ptr_equal(mremap(memory, size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED, place),
			 place);
	assert_int_equal(place[size - 1], SECRET);
}

UNMAP_TEST(a_reserve_can_be_committed_on_both_sides_of_a_region)
{
	uint8_t *memory = map_at(NULL, 8 * PAGE, PROT_NONE) + PAGE;

	commit(memory + 2 * PAGE, PAGE);
	key_for(memory + 2 * PAGE, PAGE);
	commit(memory + 3 * PAGE, PAGE);
	commit(memory + PAGE, PAGE);
	commit(memory, PAGE);
	commit(memory + 4 * PAGE, PAGE);
	expect_movable(memory, 5 * PAGE);
}

UNMAP_TEST(a_reserve_can_be_committed_up_to_another_mappings_region)
{
	uint8_t *memory = map_at(NULL, 5 * PAGE, PROT_NONE) + PAGE;

	commit(memory, PAGE);
	commit(memory + 3 * PAGE, PAGE);
	key_for(memory + 3 * PAGE, PAGE);
	commit(memory + PAGE, PAGE);
	commit(memory + 2 * PAGE, PAGE);
	expect_movable(memory, 3 * PAGE);
}

UNMAP_TEST(parts_of_a_mapping_with_a_region_can_be_mapped_anew)
{
	uint8_t *memory = map_at(NULL, SIZE, READ_WRITE);
	uint32_t key = key_for(memory, PAGE);

	*map_at(memory + PAGE, PAGE, READ_WRITE) = 1;
	munmap(memory + 3 * PAGE, PAGE);
	*map_at(memory + 3 * PAGE, PAGE, READ_WRITE) = 1;
	expect_reachable(key, memory);
	expect_movable(memory, SIZE);
}

UNMAP_TEST(a_last_page_that_is_mapped_anew_does_not_join_the_next_mapping)
{
	uint8_t *memory = map_at(NULL, SIZE + 3 * PAGE, PROT_NONE) + PAGE;
	uint8_t *last = memory + SIZE - PAGE;

	/* Two mappings that were written to apart, and so never merge. */
	commit(memory, SIZE - PAGE);
	commit(memory + SIZE, PAGE);
	commit(last, PAGE);
	key_for(memory, PAGE);
	*map_at(last, PAGE, READ_WRITE) = 1;
	expect_movable(memory, SIZE);
}

UNMAP_TEST(a_part_that_is_mapped_anew_can_be_populated)
{
	uint8_t *memory = map_at(NULL, SIZE, READ_WRITE), resident;

	key_for(memory, PAGE);
	map_with(MAP_POPULATE, memory + PAGE, PAGE, READ_WRITE);
	assert_int_equal(mincore(memory + PAGE, PAGE, &resident), 0);
	assert_true(resident & 1);
	expect_movable(memory, SIZE);
}

UNMAP_TEST(a_mapping_with_a_region_can_grow_by_an_inline_system_call)
{
	uint8_t *memory = map_at(NULL, 2 * SIZE, READ_WRITE);

	munmap(memory + PAGE, SIZE);
	key_for(memory, PAGE);
	assert_ptr_equal(UNHOOKED(mremap)(memory, PAGE, SIZE, 0), memory);
	expect_movable(memory, SIZE);
}

static int
count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int count = 0;

	for (int byte; (byte = getc(maps)) != EOF;)
		count += byte == '\n';
	fclose(maps);
	return count;
}

/* A process may have only 65,530 mappings, and far more regions. */
UNMAP_TEST(a_buffer_for_each_region_takes_no_mapping_for_each)
{
	int before = count_mappings();

	for (int i = 0; i < STEPS; i++)
		key_for(map_at(NULL, PAGE, READ_WRITE), PAGE);
	assert_in_range(count_mappings(), 0, before + STEPS / 4);
}

/* These are written to as they are mapped, as all mappings are after mlockall(). */
UNMAP_TEST(locked_mappings_beside_a_region_merge_with_each_other)
{
	uint8_t *memory = map_at(NULL, SIZE, READ_WRITE);

	key_for(memory, PAGE);
	for (size_t i = 1; i < SIZE / PAGE; i++)
		map_with(MAP_LOCKED, memory + i * PAGE, PAGE, READ_WRITE);
	expect_movable(memory + PAGE, SIZE - PAGE);
}

/* Its second page is locked from the start, and its last was mapped past the hooks. */
static uint8_t *
map_with_patches(void)
{
	uint8_t *memory = map_at(NULL, 2 * SIZE, READ_WRITE);

	key_for(memory, PAGE);
	map_with(MAP_LOCKED, memory + PAGE, PAGE, READ_WRITE);
	munlock(memory + PAGE, PAGE);
	munmap(memory + SIZE - PAGE, PAGE);
	map_again((uintptr_t)memory + SIZE - PAGE);
	for (size_t page = 0; page < SIZE / PAGE; page++)
		memory[page * PAGE] = page + 1;
	return memory;
}

static void
expect_contents(const uint8_t *memory, size_t kept, size_t size)
{
	assert_ptr_not_equal(memory, MAP_FAILED);
	for (size_t page = 0; page < size / PAGE; page++)
		assert_int_equal(memory[page * PAGE], page < kept / PAGE ? page + 1 : 0);
}

static bool
is_mapped(uint8_t *page)
{
	return msync(page, PAGE, MS_ASYNC) == 0;
}

UNMAP_TEST(a_mapping_with_patches_can_grow_in_place)
{
	uint8_t *memory = map_with_patches();

	assert_ptr_equal(mremap(memory, SIZE, 2 * SIZE, 0), MAP_FAILED);
	assert_int_equal(errno, ENOMEM);
	munmap(memory + SIZE, SIZE);
	assert_ptr_equal(mremap(memory, SIZE, 2 * SIZE, 0), memory);
	expect_contents(memory, SIZE, 2 * SIZE);
}

UNMAP_TEST(a_mapping_with_patches_can_move_to_grow)
{
	uint8_t *memory = map_with_patches();

	expect_contents(mremap(memory, SIZE, 3 * SIZE, MREMAP_MAYMOVE), SIZE, 3 * SIZE);
	assert_false(is_mapped(memory) || is_mapped(memory + SIZE - PAGE));
	assert_true(is_mapped(memory + SIZE));
}

UNMAP_TEST(a_mapping_with_patches_can_move_to_a_given_place)
{
	for (size_t size = SIZE - PAGE; size <= SIZE + PAGE; size += PAGE) {
		uint8_t *memory = map_with_patches(), *place = map(size);

		assert_ptr_equal(mremap(memory, SIZE, size, MREMAP_MAYMOVE | MREMAP_FIXED, place),
				 place);
		expect_contents(place, SIZE, size);
		assert_false(is_mapped(memory) || is_mapped(memory + SIZE - PAGE));
	}
}

UNMAP_TEST(mappings_that_linux_keeps_apart_cannot_grow_as_one)
{
	uint8_t *memory = map_with_patches();

	syscall(SYS_mprotect, memory + 2 * PAGE, PAGE, (long)PROT_READ);
	assert_ptr_equal(mremap(memory, SIZE, 3 * SIZE, MREMAP_MAYMOVE), MAP_FAILED);
	assert_int_equal(errno, EFAULT);
	munmap(memory + 2 * PAGE, PAGE);
	assert_ptr_equal(mremap(memory, SIZE, 3 * SIZE, MREMAP_MAYMOVE), MAP_FAILED);
	assert_int_equal(errno, EFAULT);
	expect_contents(memory, SIZE, 2 * PAGE);
}

static void
protect_beside_shared_memory(void)
{
	uint8_t *memory;

	assert_int_equal(pair_open(NULL), 0);
	memory = map_at(NULL, 3 * PAGE, READ_WRITE) + PAGE;
	assert_ptr_equal(mmap(memory + PAGE, PAGE, READ_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 memory + PAGE);
	key_for(memory, PAGE);
	commit(memory, PAGE);
	filter_system_call(SYS_openat, SECCOMP_RET_KILL_PROCESS);
	commit(memory, PAGE);
	_exit(0);
}

/* Before Linux 6.11, that would read all of /proc/self/maps in each call. */
TEST(a_neighbour_that_cannot_merge_is_looked_up_only_once)
{
	fflush(NULL);
	child_finish(child_start(protect_beside_shared_memory));
}

/* This is about glibc's allocator, which grows a thread's heap by mprotect(). */
#ifndef __SANITIZE_ADDRESS__
static void *
register_blocks(void *unused)
{
	for (int i = 0; i < STEPS; i++)
		key_for(memset(malloc(SIZE), 1, SIZE), SIZE);
	return unused;
}

UNMAP_TEST(a_threads_heap_takes_no_mapping_for_each_region)
{
	int before = count_mappings();
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, register_blocks, NULL), 0);
	pthread_join(thread, NULL);
	assert_in_range(count_mappings(), 0, before + STEPS / 4);
}
#endif
