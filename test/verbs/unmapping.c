/* SPDX-License-Identifier: BSD-3-Clause */
/* Unmapping registered memory is survivable, and the key cannot reach a later mapping. */

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stale_key.h"

/* Beyond the most that malloc() takes from the heap. */
#define LARGE (40u << 20)
#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1UL
#endif

UNMAP_TEST(the_owner_of_unmapped_memory_is_told_the_key_and_the_address)
{
	uint8_t *memory = map(SIZE);
	uint32_t key = key_for(memory, SIZE);
	int log = memfd_create("log", 0), saved = dup(STDERR_FILENO);
	struct ibv_async_event event;
	char text[4096] = "", words[64];

	munmap(memory, SIZE);
	dup2(log, STDERR_FILENO);
	request(IBV_WR_RDMA_WRITE, key, (uintptr_t)memory + 8, IBV_WC_REM_ACCESS_ERR);
	do {
		assert_int_equal(ibv_get_async_event(far.context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_QP_ACCESS_ERR);
	dup2(saved, STDERR_FILENO);
	assert_true(pread(log, text, sizeof(text) - 1, 0) > 0);
	snprintf(words, sizeof(words), "key %#x, address %p", key, memory + 8);
	assert_says(text, words);
	close(log);
	close(saved);
}

UNMAP_TEST(new_rights_do_not_bring_back_lost_pages)
{
	uint8_t *memory = map(SIZE);
	struct ibv_mr *mr = ibv_reg_mr(far.pd, memory, SIZE, IBV_ACCESS_REMOTE_READ);

	munmap(memory, PAGE);
	map_again((uintptr_t)memory);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, RIGHTS), 0);
	expect_out_of_reach(mr->rkey, (uintptr_t)memory);
	expect_reachable(mr->rkey, memory + PAGE);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory, SIZE, 0),
			 0);
	expect_reachable(mr->rkey, memory);
}

UNMAP_TEST(only_the_pages_that_were_unmapped_are_lost)
{
	uint8_t *memory = map(SIZE);
	uint32_t key = key_for(memory, SIZE), overlapping = key_for(memory + PAGE - 8, 16);

	assert_int_equal(munmap(memory + 1, PAGE), -1);
	munmap(memory + PAGE, PAGE);
	expect_revoked(key, (uintptr_t)memory + PAGE);
	expect_out_of_reach(overlapping, (uintptr_t)memory + PAGE);
	request(IBV_WR_RDMA_WRITE, key, (uintptr_t)memory + PAGE - 4, IBV_WC_REM_ACCESS_ERR);
	expect_reachable(overlapping, memory + PAGE - 8);
	expect_reachable(key, memory + 2 * PAGE);
	expect_reachable(key_for(memory, SIZE), memory + PAGE);
}

UNMAP_TEST(each_of_many_regions_keeps_or_loses_its_own_page)
{
	enum {
		COUNT = 300
	};
	uint8_t *memory = map(COUNT * PAGE);
	struct ibv_mr *regions[COUNT];

	for (size_t i = 0, at = 0; i < COUNT; i++, at = (at + 7) % COUNT)
		regions[at] = ibv_reg_mr(far.pd, memory + at * PAGE, PAGE, RIGHTS);
	for (size_t i = 0; i < COUNT; i += 3) {
		assert_int_equal(ibv_dereg_mr(regions[i]), 0);
		munmap(memory + (i + 1) * PAGE, PAGE);
		map_again((uintptr_t)memory + (i + 1) * PAGE);
	}
	for (size_t i = 0; i < COUNT; i += 3) {
		request(IBV_WR_RDMA_READ, regions[i + 1]->rkey, (uintptr_t)regions[i + 1]->addr,
			IBV_WC_REM_ACCESS_ERR);
		expect_reachable(regions[i + 2]->rkey, regions[i + 2]->addr);
	}
}

UNMAP_TEST(a_mapping_that_is_put_over_a_region_is_out_of_reach)
{
	uint8_t *memory = map(SIZE);
	uint32_t key = key_for(memory, SIZE);

	assert_ptr_equal(mmap(memory, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), memory);
	expect_out_of_reach(key, (uintptr_t)memory);
	mremap(map(PAGE), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, memory + PAGE);
	expect_out_of_reach(key, (uintptr_t)memory + PAGE);
	syscall(SYS_munmap, memory + 2 * PAGE, PAGE);
	expect_revoked(key, (uintptr_t)memory + 2 * PAGE);
	UNHOOKED(munmap)(memory + 3 * PAGE, PAGE);
	assert_ptr_equal(
		mmap(memory + 3 * PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		memory + 3 * PAGE);
	expect_out_of_reach(key, (uintptr_t)memory + 3 * PAGE);
}

UNMAP_TEST(mremap_keeps_the_pages_that_stay_and_no_others)
{
	uint8_t *memory = map(SIZE);
	uint32_t key = key_for(memory, SIZE);

	assert_ptr_equal(mremap(memory, SIZE, PAGE, MREMAP_MAYMOVE), memory);
	assert_ptr_equal(mremap(memory, PAGE, 2 * PAGE, MREMAP_MAYMOVE), memory);
	expect_reachable(key, memory);
	expect_out_of_reach(key, (uintptr_t)memory + PAGE);
	map_again((uintptr_t)memory + 3 * PAGE);
	assert_ptr_not_equal(mremap(memory, 2 * PAGE, 2 * SIZE, MREMAP_MAYMOVE), memory);
	expect_revoked(key, (uintptr_t)memory);
}

UNMAP_TEST(a_detached_segment_is_revoked)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	uint8_t *memory = shmat(id, NULL, 0);
	uint32_t key = key_for(memory, SIZE);

	shmctl(id, IPC_RMID, NULL);
	assert_int_equal(shmdt(memory), 0);
	expect_revoked(key, (uintptr_t)memory + PAGE);
}

/* These are about glibc's allocator. */
#ifndef __SANITIZE_ADDRESS__
UNMAP_TEST(a_large_block_is_revoked_when_it_is_freed_or_reallocated)
{
	uint8_t *block = malloc(LARGE);
	volatile uintptr_t addr = (uintptr_t)block;
	uint32_t key = key_for(block, SIZE);

	block[LARGE - 1] = SECRET;
	/* With this page, or whatever is there already, the block cannot grow in place. */
	(void)mmap((void *)((addr + LARGE + PAGE) & -PAGE), PAGE, PROT_NONE,
		   ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	block = realloc(block, 2 * LARGE);
	assert_int_equal(block[LARGE - 1], SECRET);
	expect_revoked(key, addr);
	addr = (uintptr_t)block;
	key = key_for(block, SIZE);
	free(block);
	expect_revoked(key, addr);
}

static void
free_a_large_block_without_writable_code(void)
{
	assert_int_equal(prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L), 0);
	assert_non_null(freopen("/dev/null", "w", stdout));
	execl("/proc/self/exe", "unmapping", "a_large_block_is_revoked*", NULL);
	fail();
}

/* As under systemd's MemoryDenyWriteExecute. Linux knows the request from 6.3 on. */
TEST(free_is_seen_where_code_cannot_be_made_writable)
{
	if (prctl(PR_SET_MDWE, 0L, 0L, 0L, 0L) != 0 && errno == EINVAL)
		skip();
	fflush(NULL);
	child_finish(child_start(free_a_large_block_without_writable_code));
}

UNMAP_TEST(what_glibc_maps_after_an_inline_system_call_is_out_of_reach)
{
	uint8_t *block = malloc(LARGE);
	volatile uintptr_t addr = (uintptr_t)block;
	uint32_t key = key_for(block, SIZE);

	assert_int_equal(UNHOOKED(munmap)((void *)(addr & -PAGE), LARGE + PAGE), 0);
	block = malloc(LARGE); /* NOLINT(clang-analyzer-unix.Malloc): the first is unmapped. */
	assert_int_equal((uintptr_t)block, addr);
	expect_out_of_reach(key, addr);
	free(block);
}

UNMAP_TEST(a_small_block_keeps_its_key_for_a_registration_cache)
{
	uint8_t *block = malloc(256);
	volatile uintptr_t addr = (uintptr_t)block;
	uint32_t key = key_for(block, 256);

	free(block);
	block = malloc(256);
	assert_int_equal((uintptr_t)block, addr);
	expect_reachable(key, block);
	free(block);
}

UNMAP_TEST(the_top_of_the_heap_is_revoked_when_free_gives_it_back)
{
	volatile uintptr_t addr;
	uint8_t *block;
	uint32_t key;

	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
	block = malloc(LARGE);
	addr = (uintptr_t)block + LARGE - SIZE;
	key = key_for((void *)addr, SIZE);
	free(block);
	assert_true((uintptr_t)sbrk(0) < addr);
	block = malloc(2 * LARGE);
	expect_out_of_reach(key, addr);
	free(block);
	mallopt(M_MMAP_MAX, 65536);
}

/* The two blocks do not fit in one of glibc's per-thread heaps. */
static void *
allocate_two(void *blocks)
{
	((void **)blocks)[0] = malloc(LARGE);
	((void **)blocks)[1] = malloc(LARGE);
	return NULL;
}

/* The second heap's only block has `size` bytes when it is freed. */
static void
free_a_threads_heap(size_t size)
{
	volatile uintptr_t addr;
	pthread_t thread;
	void *blocks[2];
	uint32_t key;

	mallopt(M_MMAP_MAX, 0);
	assert_int_equal(pthread_create(&thread, NULL, allocate_two, blocks), 0);
	pthread_join(thread, NULL);
	mallopt(M_MMAP_MAX, 65536);
	blocks[1] = realloc(blocks[1], size);
	addr = (uintptr_t)blocks[1];
	key = key_for(blocks[1], SIZE);
	free(blocks[0]);
	free(blocks[1]);
	expect_revoked(key, addr);
}

UNMAP_TEST(a_threads_heap_is_revoked_when_a_large_or_a_small_free_unmaps_it)
{
	free_a_threads_heap(LARGE);
	free_a_threads_heap(SIZE);
}
#endif

UNMAP_TEST(a_window_loses_the_pages_that_its_region_does)
{
	uint8_t *memory = map(SIZE);
	struct ibv_mw *window = ibv_alloc_mw(far.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = {ibv_reg_mr(far.pd, memory, SIZE, RIGHTS), (uintptr_t)memory, SIZE,
			      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
				      IBV_ACCESS_REMOTE_ATOMIC},
	};

	assert_int_equal(ibv_bind_mw(far.qp, window, &bind), 0);
	end_await(&far, IBV_WC_SUCCESS);
	munmap(memory, PAGE);
	expect_revoked(window->rkey, (uintptr_t)memory);
	expect_reachable(window->rkey, memory + PAGE);
}

UNMAP_TEST(a_posted_receive_does_not_land_in_a_new_mapping)
{
	uint8_t *memory = map(PAGE);
	struct ibv_sge sge = {(uintptr_t)memory, PAGE, key_for(memory, PAGE)};
	struct ibv_recv_wr *bad, wr = {.sg_list = &sge, .num_sge = 1};

	assert_int_equal(ibv_post_recv(far.qp, &wr, &bad), 0);
	munmap(memory, PAGE);
	map_again(sge.addr);
	near.bytes[0] = SECRET;
	assert_int_equal(end_post(&near, IBV_WR_SEND, 64, IBV_SEND_SIGNALED), 0);
	end_await(&far, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(*(uint8_t *)sge.addr, 0);
}

static void *doomed;

static void
unmap_doomed(void)
{
	munmap(doomed, SIZE);
}

UNMAP_TEST(a_key_survives_madvise_mprotect_and_a_childs_munmap)
{
	uint32_t key = key_for(doomed = map(SIZE), SIZE);

	child_finish(child_start(unmap_doomed));
	madvise(doomed, SIZE, MADV_DONTFORK);
	madvise(doomed, SIZE, MADV_DONTNEED);
	mprotect(doomed, SIZE, PROT_NONE);
	expect_refused(key, (uintptr_t)doomed);
	mprotect(doomed, SIZE, READ_WRITE);
	expect_reachable(key, doomed);
}

/* Memory hooks patch the function that they find, to see what glibc's free() unmaps. */
TEST(memory_hooks_that_look_a_function_up_find_glibcs_own)
{
	assert_ptr_equal(dlsym(RTLD_DEFAULT, "mremap"), UNHOOKED(mremap));
	assert_ptr_equal(dlsym(RTLD_DEFAULT, "shmdt"), UNHOOKED(shmdt));
}

static struct {
	uint32_t key;
	uintptr_t addr;
	_Atomic pid_t thread;
} stack;

/* ASan would move the buffer off the stack. */
static __attribute__((no_sanitize_address)) void *
register_own_stack(void *unused)
{
	uint8_t buffer[64];

	stack.key = key_for(buffer, sizeof(buffer));
	stack.addr = (uintptr_t)buffer;
	stack.thread = gettid();
	return unused; /* NOLINT(clang-analyzer-core.StackAddressEscape) */
}

static void
run_thread(size_t stack_size, int detach_state)
{
	pthread_attr_t attr;
	pthread_t thread;

	stack.thread = 0;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, stack_size);
	pthread_attr_setdetachstate(&attr, detach_state);
	assert_int_equal(pthread_create(&thread, &attr, register_own_stack, NULL), 0);
	pthread_attr_destroy(&attr);
	if (detach_state == PTHREAD_CREATE_JOINABLE)
		assert_int_equal(pthread_join(thread, NULL), 0);
	/* The fixture's alarm bounds this. */
	while (stack.thread == 0 || tgkill(getpid(), stack.thread, 0) == 0)
		usleep(100);
}

UNMAP_TEST(a_stack_in_glibcs_cache_keeps_its_key_for_a_registration_cache)
{
	run_thread(LARGE / 8, PTHREAD_CREATE_JOINABLE);
	expect_reachable(stack.key, (void *)stack.addr);
}

/* The stack is too large for glibc's cache. */
UNMAP_TEST(the_stack_of_a_joined_thread_is_out_of_reach)
{
	run_thread(2 * LARGE, PTHREAD_CREATE_JOINABLE);
	expect_revoked(stack.key, stack.addr);
}

/* A thread cannot unmap its own stack. The next one that ends does that, if it has another. */
UNMAP_TEST(the_stack_of_a_detached_thread_is_out_of_reach)
{
	uintptr_t addr;
	uint32_t key;

	run_thread(2 * LARGE, PTHREAD_CREATE_DETACHED);
	key = stack.key;
	addr = stack.addr;
	run_thread(3 * LARGE, PTHREAD_CREATE_DETACHED);
	expect_revoked(key, addr);
}
