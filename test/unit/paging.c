/* SPDX-License-Identifier: BSD-3-Clause */
/* On-demand paging. Each test has a process of its own, since the fault handler is for good. */

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define PAGE ((size_t)getpagesize())
#define ON_DEMAND (ALL_RIGHTS | ROVE_ACCESS_ON_DEMAND)

/* A page that is writable, one that is read-only, one that is neither, and one beyond its file. */
enum {
	WRITABLE,
	READ_ONLY,
	ABSENT,
	BEYOND_FILE,
	PAGES
};

static uint8_t *pages;

static uint64_t
page(unsigned int index)
{
	return (uintptr_t)pages + index * PAGE;
}

static void
map_pages(void)
{
	int fd = memfd_create("pages", 0);

	assert_int_equal(ftruncate(fd, BEYOND_FILE * PAGE), 0);
	pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	mprotect(pages + READ_ONLY * PAGE, PAGE, PROT_READ);
	mprotect(pages + ABSENT * PAGE, PAGE, PROT_NONE);
	close(fd);
}

static int
status_of(void (*body)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		alarm(60);
		rig_setup(NULL);
		map_pages();
		body();
		_exit(0);
	}
	waitpid(child, &status, 0);
	return status;
}

#define PAGING_TEST(name, status)                                              \
	static void name##_body(void);                                         \
	TEST(name)                                                             \
	{                                                                      \
		assert_int_equal(status_of(name##_body) & ~WCOREFLAG, status); \
	}                                                                      \
	static void name##_body(void)

static bool
resident(void)
{
	unsigned char vector;

	assert_int_equal(mincore(pages, PAGE, &vector), 0);
	return vector & 1;
}

PAGING_TEST(pages_are_untouched_until_they_are_used_or_prefetched, 0)
{
	uint32_t key = rove_mr_lkey(rig_register(pages, PAGES * PAGE, ON_DEMAND));

	assert_false(resident());
	assert_ok(rove_prefetch(rig.pd, &(struct rove_sge){page(WRITABLE), 8, key}, 1,
				ROVE_ACCESS_LOCAL_WRITE));
	assert_true(resident());
	assert_ok(rove_prefetch(rig.pd, &(struct rove_sge){page(READ_ONLY), 8, key}, 1, 0));
	assert_refused(rove_prefetch(rig.pd, &(struct rove_sge){page(READ_ONLY), 8, key}, 1,
				     ROVE_ACCESS_LOCAL_WRITE),
		       EFAULT, "writable");
	assert_refused(rove_prefetch(rig.pd, &(struct rove_sge){page(PAGES), 8, key}, 1, 0), EINVAL,
		       "lkey");
}

static void
try_remote(uint32_t key, uint64_t va, bool readable_there)
{
	GIVE(RV_WRITE_ONLY, .va = va, .rkey = key, .dma_len = 8, .len = 8);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "not mapped");
	GIVE(RV_FETCH_ADD, .va = va, .rkey = key, .swap_add = 1);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "not mapped");
	GIVE(RV_READ_REQUEST, .va = va, .rkey = key, .dma_len = 8);
	if (readable_there)
		expect(RV_READ_RESPONSE_ONLY, 0);
	else
		expect_answer(RV_NAK_REMOTE_ACCESS, 0);
	rig_connect(rig.qp, PEER_QPN);
}

static void
try_local(uint32_t key, uint64_t addr, bool readable_there)
{
	POST_RECV(1, {addr, 8, key});
	GIVE(RV_SEND_ONLY, .len = 8);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	expect_refusal(RV_NAK_REMOTE_OPERATION, 0, "not mapped");
	POST(2, ROVE_WR_SEND, LIST({addr, 8, key}));
	if (readable_there)
		expect(RV_SEND_ONLY, 0);
	else
		expect_completion(2, ROVE_WC_LOC_PROT_ERR);
	rig_connect(rig.qp, PEER_QPN);
}

PAGING_TEST(memory_that_is_not_there_gives_an_error_and_no_crash, 0)
{
	uint32_t explicit = rove_mr_rkey(rig_register(pages, PAGES * PAGE, ON_DEMAND));
	uint32_t implicit = rove_mr_rkey(rig_register(NULL, SIZE_MAX, ON_DEMAND));
	const uint64_t nowhere[] = {0, 8, UINT64_C(1) << 63, UINT64_MAX - 15};

	for (unsigned int index = READ_ONLY; index < PAGES; index++) {
		try_remote(explicit, page(index), index == READ_ONLY);
		try_local(explicit, page(index), index == READ_ONLY);
	}
	for (size_t i = 0; i < RTE_DIM(nowhere); i++) {
		try_remote(implicit, nowhere[i], false);
		try_local(implicit, nowhere[i], false);
	}
}

PAGING_TEST(the_implicit_region_reaches_any_memory, 0)
{
	uint32_t key = rove_mr_lkey(rig_register(NULL, SIZE_MAX, ON_DEMAND));
	char stack[] = "on the stack";

	rig_pair();
	POST(1, ROVE_WR_RDMA_WRITE, LIST({(uintptr_t)stack, sizeof(stack), key}),
	     .remote_addr = page(WRITABLE), .rkey = key);
	settle();
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_string_equal((char *)pages, stack);
}

static void
exit_if_absent(int number __rte_unused, siginfo_t *info, void *context __rte_unused)
{
	_exit((uintptr_t)info->si_addr == page(ABSENT) + 1 ? 42 : 1);
}

PAGING_TEST(the_programs_own_faults_reach_its_own_handler, W_EXITCODE(42, 0))
{
	struct sigaction action = {.sa_sigaction = exit_if_absent, .sa_flags = SA_SIGINFO};

	sigaction(SIGSEGV, &action, NULL);
	rig_register(pages, PAGE, ALL_RIGHTS);
	sigaction(SIGSEGV, NULL, &action);
	assert_ptr_equal(action.sa_sigaction, exit_if_absent);
	try_remote(rove_mr_rkey(rig_register(pages, PAGES * PAGE, ON_DEMAND)), page(ABSENT), false);
	*(volatile uint8_t *)(page(ABSENT) + 1) = 1;
}

PAGING_TEST(with_no_handler_the_programs_own_fault_still_kills_it, SIGSEGV)
{
	rig_register(pages, PAGES * PAGE, ON_DEMAND);
	*(volatile uint8_t *)page(ABSENT) = 1;
}
