/* SPDX-License-Identifier: BSD-3-Clause */
/* A key cannot reach a later mapping, even if the program unmaps memory past the hooks. */

#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "stale_key.h"

UNMAP_TEST(a_mapping_that_inline_system_calls_put_in_a_regions_place_is_out_of_reach)
{
	uint8_t *memory;
	uint32_t key;

	close(open_userfaultfd());
	key = key_for(memory = map(SIZE), SIZE);
	assert_int_equal(UNHOOKED(munmap)(memory, PAGE), 0);
	expect_revoked(key, (uintptr_t)memory);
	UNHOOKED(mmap)(memory + PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
	expect_out_of_reach(key, (uintptr_t)memory + PAGE);
	expect_reachable(key, memory + 2 * PAGE);
}

UNMAP_TEST(a_new_region_at_the_same_address_is_watched_and_keeps_its_pages)
{
	uint8_t *memory = map(PAGE);

	close(open_userfaultfd());
	for (int round = 0; round < 20; round++) {
		uint32_t key = key_for(memory, PAGE);

		expect_reachable(key, memory);
		UNHOOKED(mmap)(memory, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
		expect_reachable(key_for(memory, PAGE), memory);
		expect_out_of_reach(key, (uintptr_t)memory);
	}
}

UNMAP_TEST(an_inline_system_call_can_move_a_mapping_of_which_a_part_is_registered)
{
	uint8_t *memory, *place;
	uint32_t key;

	close(open_userfaultfd());
	place = map(2 * SIZE);
	memory = map(2 * SIZE);
	key = key_for(memory + PAGE, PAGE);
	assert_ptr_equal(mremap(memory, 2 * SIZE, SIZE, 0), memory);
	assert_ptr_equal(
		UNHOOKED(mremap)(memory, SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, place),
		place);
	expect_revoked(key, (uintptr_t)memory + PAGE);
}

UNMAP_TEST(the_program_can_give_registered_memory_to_its_own_userfaultfd)
{
	int fd = open_userfaultfd();
	uint8_t *memory = map(SIZE);
	uint32_t key = key_for(memory, SIZE);
	struct uffdio_register request = {{(uintptr_t)memory, PAGE},
					  .mode = UFFDIO_REGISTER_MODE_MISSING};

	assert_int_equal(ioctl(fd, UFFDIO_REGISTER, &request), 0);
	request.range.start += PAGE;
	assert_int_equal(syscall(SYS_ioctl, fd, UFFDIO_REGISTER, &request), 0);
	expect_reachable(key_for(memory, SIZE), memory);
	munmap(memory, PAGE);
	expect_revoked(key, (uintptr_t)memory);
	UNHOOKED(munmap)(memory + 2 * PAGE, PAGE);
	expect_revoked(key, (uintptr_t)memory + 2 * PAGE);
	close(fd);
}

UNMAP_TEST(the_last_of_very_many_mappings_is_watched)
{
	size_t size = 20000 * PAGE;
	uint8_t *memory, *last;
	uint32_t key;

	close(open_userfaultfd());
	memory = map(size + PAGE);
	last = memory + size;
	for (uint8_t *page = memory + PAGE; page < last; page += 2 * PAGE)
		assert_int_equal(mprotect(page, PAGE, PROT_READ), 0);
	/* A region that is only read takes no memory. */
	assert_non_null(ibv_reg_mr(far.pd, memory, size, 0));
	key = key_for(last, PAGE);
	UNHOOKED(mmap)(last, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
	expect_out_of_reach(key, (uintptr_t)last);
	munmap(memory, size + PAGE);
}

#define UNMAPPERS 8
#define PAGES_EACH (1 << 17)
/* Far more than the events that a registration waits for, or the times that it sleeps for those. */
#define MANY 15000

static atomic_uint unmapping;
static atomic_bool enough;

static void *
unmap_page_by_page(void *memory)
{
	__typeof__(munmap) *unmap = UNHOOKED(munmap);
	size_t pages = 0;

	for (; pages < PAGES_EACH && !enough; pages++) {
		unmap((uint8_t *)memory + pages * PAGE, PAGE);
		unmapping += pages == 0;
	}
	return (void *)pages;
}

UNMAP_TEST(a_registration_does_not_wait_for_other_threads_to_stop_unmapping)
{
	size_t share = PAGES_EACH * PAGE, unmapped = 0;
	pthread_t threads[UNMAPPERS];
	uint8_t *memory, *page;
	struct rusage before, after;
	uint32_t key;
	void *pages;

	close(open_userfaultfd());
	page = map(PAGE);
	memory = mmap(NULL, UNMAPPERS * share, PROT_READ, ANONYMOUS | MAP_NORESERVE, -1, 0);
	assert_non_null(ibv_reg_mr(far.pd, memory, PAGE, 0));
	for (size_t i = 0; i < UNMAPPERS; i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, unmap_page_by_page, memory + i * share),
			0);
	while (unmapping < UNMAPPERS)
		usleep(100);
	getrusage(RUSAGE_THREAD, &before);
	key = key_for(page, PAGE);
	getrusage(RUSAGE_THREAD, &after);
	enough = true;
	for (size_t i = 0; i < UNMAPPERS; i++) {
		pthread_join(threads[i], &pages);
		unmapped += (size_t)pages;
	}
	/* A busy machine can raise either count, by holding back one thread or the others. */
	assert_true(unmapped < MANY || after.ru_nvcsw - before.ru_nvcsw < MANY);
	expect_reachable(key, page);
}

/* As on an adapter, a WRITE to `addr` lands in the old page, which is still mapped at `old`. */
static void
expect_old_page(uint32_t key, uint8_t *addr, const uint8_t *old)
{
	near.bytes[0] = SECRET;
	request(IBV_WR_RDMA_WRITE, key, (uintptr_t)addr, IBV_WC_SUCCESS);
	assert_int_equal(*addr, 0);
	assert_int_equal(*old, SECRET);
}

static shmatt_t
attachments(int id)
{
	struct shmid_ds segment;

	assert_int_equal(shmctl(id, IPC_STAT, &segment), 0);
	return segment.shm_nattch;
}

UNMAP_TEST(a_key_keeps_to_a_segment_that_inline_system_calls_attach_and_detach)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	uint8_t *view = shmat(id, NULL, 0), *memory = shmat(id, NULL, 0);
	struct ibv_mr *mr;

	shmctl(id, IPC_RMID, NULL);
	key_for(view, SIZE);
	assert_int_equal(attachments(id), 2);
	shmdt(memory);
	assert_ptr_equal(UNHOOKED(shmat)(id, memory, 0), memory);
	mr = ibv_reg_mr(far.pd, memory + 8, PAGE, RIGHTS);
	assert_int_equal(
		ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory + PAGE + 8, PAGE, 0),
		0);
	assert_int_equal(UNHOOKED(shmdt)(memory), 0);
	map_again((uintptr_t)memory + 2 * PAGE);
	expect_old_page(mr->rkey, memory + 2 * PAGE, view + 2 * PAGE);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(attachments(id), 1);
}

static int segment_id;

/* The program's attachment in each process, and the parent's alias. */
static void
expect_three_attachments(void)
{
	assert_int_equal(attachments(segment_id), 3);
}

UNMAP_TEST(a_child_inherits_no_alias)
{
	void *memory;

	segment_id = shmget(IPC_PRIVATE, SIZE, 0600);
	memory = UNHOOKED(shmat)(segment_id, NULL, 0);
	shmctl(segment_id, IPC_RMID, NULL);
	key_for(memory, SIZE);
	fflush(NULL);
	child_finish(child_start(expect_three_attachments));
	shmdt(memory);
}

/* The region has the last page of a file, and then its first. */
static void
unmap_a_file_without_userfaultfd(void)
{
	int fd = memfd_create("file", 0);
	uint8_t *view, *memory;
	uint32_t key;

	filter_system_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
	assert_int_equal(pair_open(NULL) | ftruncate(fd, SIZE), 0);
	view = mmap(NULL, SIZE, READ_WRITE, MAP_SHARED, fd, 0);
	memory = UNHOOKED(mmap)(NULL, 2 * PAGE, READ_WRITE, MAP_SHARED, fd, SIZE - PAGE);
	UNHOOKED(mmap)(memory + PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
	key = key_for(memory, 2 * PAGE);
	assert_int_equal(UNHOOKED(munmap)(memory, 2 * PAGE), 0);
	map_again((uintptr_t)memory);
	map_again((uintptr_t)memory + PAGE);
	expect_old_page(key, memory, view + SIZE - PAGE);
	expect_old_page(key, memory + PAGE, view);
	close_pair(NULL);
}

/* As under Docker's default profile. */
TEST(a_key_keeps_to_shared_memory_where_userfaultfd_is_forbidden)
{
	fflush(NULL);
	child_finish(child_start(unmap_a_file_without_userfaultfd));
}
