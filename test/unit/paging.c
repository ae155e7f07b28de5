/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tests access to missing pages, in ordinary and on-demand regions. Each test runs in its own
 * process, since the fault handler cannot be uninstalled.
 */

#include <fenv.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"
#include "wire/parse.h"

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

/* An ordinary region of two pages, whose second page is then made to fault like `page(index)`. */
static struct rove_sge
damaged(unsigned int index, uint32_t length)
{
	int fd = memfd_create("damaged", 0);
	uint8_t *memory;
	uint32_t key;

	assert_int_equal(ftruncate(fd, 2 * PAGE), 0);
	memory = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	key = rove_mr_lkey(rig_register(memory, 2 * PAGE, ALL_RIGHTS));
	if (index == BEYOND_FILE)
		assert_int_equal(ftruncate(fd, PAGE), 0);
	else
		mprotect(memory + PAGE, PAGE, index == READ_ONLY ? PROT_READ : PROT_NONE);
	close(fd);
	return (struct rove_sge){(uintptr_t)memory + PAGE, length, key};
}

static void
expect_named(struct rove_sge sge)
{
	char words[128];

	snprintf(words, sizeof(words), "key %#x, address %#" PRIx64 ": the page is not mapped",
		 sge.lkey, sge.addr);
	expect_failed(words);
	forget_sent();
	rig_connect(rig.qp, PEER_QPN);
}

#define AT(sge) .va = (sge).addr, .rkey = (sge).lkey

static void
try_stores(unsigned int index, uint32_t length)
{
	struct rove_sge sge = damaged(index, length);

	GIVE(RV_WRITE_ONLY, AT(sge), .dma_len = length, .len = length);
	expect_answer(RV_NAK_REMOTE_ACCESS, 0);
	expect_named(sge);
	POST_RECV(1, sge);
	GIVE(RV_SEND_ONLY, .len = length);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	expect_named(sge);
	POST(2, ROVE_WR_RDMA_READ, LIST(sge));
	GIVE(RV_READ_RESPONSE_ONLY, .syndrome = RV_ACK, .len = length);
	expect_completion(2, ROVE_WC_LOC_PROT_ERR);
	expect_named(sge);
}

PAGING_TEST(a_store_into_a_lost_page_of_an_ordinary_region_is_refused_by_key_and_address, 0)
{
	for (unsigned int index = READ_ONLY; index < PAGES; index++) {
		struct rove_sge sge = damaged(index, 8);

		try_stores(index, 1);
		try_stores(index, 64);
		try_stores(index, MTU);
		GIVE(RV_FETCH_ADD, AT(sge), .swap_add = 1);
		expect_named(sge);
		GIVE(RV_ATOMIC_WRITE, AT(sge), .dma_len = 8, .len = 8);
		expect_named(sge);
		QUEUE(RV_WRITE_FIRST, .va = sge.addr - MTU, .rkey = sge.lkey, .dma_len = 3 * MTU,
		      .len = MTU);
		GIVE(RV_WRITE_MIDDLE, .psn = 1, .len = MTU);
		expect_answer(RV_NAK_REMOTE_ACCESS, 1);
		expect_named(sge);
		/* Only the last byte is beyond the good page. */
		sge.addr -= 63;
		GIVE(RV_WRITE_ONLY, AT(sge), .dma_len = 64, .len = 64);
		expect_named(sge);
	}
}

/* The frame that was being built must leave, but no receiver takes it. */
static void
expect_spoiled_frame(void)
{
	const struct frame *frame = take_sent();

	assert_int_equal(rv_parse_from_link(frame->data, frame->len, false, &(struct rv_packet){0}),
			 RV_DROP_BAD_ICRC);
}

PAGING_TEST(a_load_from_a_lost_page_of_an_ordinary_region_is_refused_by_key_and_address, 0)
{
	for (unsigned int index = ABSENT; index < PAGES; index++) {
		struct rove_sge sge = damaged(index, MTU);

		GIVE(RV_READ_REQUEST, AT(sge), .dma_len = MTU);
		settle();
		expect_spoiled_frame();
		expect_answer(RV_NAK_REMOTE_ACCESS, 0);
		expect_named(sge);
		sge = damaged(index, 61);
		POST(1, ROVE_WR_SEND, LIST(sge));
		settle();
		expect_spoiled_frame();
		expect_completion(1, ROVE_WC_LOC_PROT_ERR);
		expect_named(sge);
	}
}

PAGING_TEST(a_buffer_that_is_lost_before_it_is_sent_again_fails_its_request, 0)
{
	struct rove_sge sge = damaged(READ_ONLY, 2 * MTU);

	POST(1, ROVE_WR_SEND, LIST(sge));
	assert_int_equal(sent(), 2);
	munmap((void *)sge.addr, PAGE);
	GIVE_ANSWER(RV_NAK_SEQUENCE, 0);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	expect_named(sge);
}

/* Its first packets come from a good page, and the fault is in a run of middle packets. */
static struct rove_sge
half_lost(void)
{
	struct rove_sge sge = damaged(ABSENT, 2 * MTU);

	return (struct rove_sge){sge.addr - 4 * MTU, 6 * MTU, sge.lkey};
}

static void
expect_four_packets(uint8_t first, uint8_t middle)
{
	settle();
	for (unsigned int psn = 0; psn < 4; psn++)
		expect(psn == 0 ? first : middle, psn);
	expect_spoiled_frame();
}

PAGING_TEST(a_long_message_is_sent_up_to_its_lost_page, 0)
{
	struct rove_sge sge = half_lost();

	GIVE(RV_READ_REQUEST, AT(sge), .dma_len = sge.length);
	expect_four_packets(RV_READ_RESPONSE_FIRST, RV_READ_RESPONSE_MIDDLE);
	expect_answer(RV_NAK_REMOTE_ACCESS, 4);
	expect_named((struct rove_sge){sge.addr + 4 * MTU, 0, sge.lkey});
	sge = half_lost();
	POST(1, ROVE_WR_SEND, LIST(sge));
	expect_four_packets(RV_SEND_FIRST, RV_SEND_MIDDLE);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
}

PAGING_TEST(a_batch_is_sent_up_to_the_request_whose_page_is_lost, 0)
{
	struct rove_sge list[5];
	struct rove_send_wr wr[RTE_DIM(list)];
	struct rove_sge lost = damaged(ABSENT, 64);

	for (unsigned int i = 0; i < RTE_DIM(list); i++) {
		list[i] = (struct rove_sge){lost.addr - (i == 2 ? 0 : 64), 64, lost.lkey};
		wr[i] = (struct rove_send_wr){.wr_id = i,
					      .opcode = ROVE_WR_RDMA_WRITE,
					      .flags = ROVE_SEND_SIGNALED,
					      .sg_list = &list[i],
					      .num_sge = 1};
	}
	assert_int_equal(rove_post_send(rig.qp, wr, RTE_DIM(wr)), RTE_DIM(wr));
	settle();
	expect(RV_WRITE_ONLY, 0);
	expect(RV_WRITE_ONLY, 1);
	expect_spoiled_frame();
	expect_silence();
	GIVE_ANSWER(RV_ACK, 1);
	expect_completion(0, ROVE_WC_SUCCESS);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_completion(2, ROVE_WC_LOC_PROT_ERR);
	expect_named(lost);
}

PAGING_TEST(a_datagram_from_or_into_a_lost_page_fails_its_request, 0)
{
	struct rove_sge sge = damaged(ABSENT, MTU);
	struct rove_ah *ah;

	rig.init.type = ROVE_QPT_UD;
	rig_connect(rig.qp = rig_create_qp(), 0);
	assert_ok(rove_ah_create(rig.pd, &rig.attr.av, &ah));
	POST(1, ROVE_WR_SEND, LIST(sge), .ud = {ah, PEER_QPN, QKEY});
	settle();
	expect_spoiled_frame();
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	expect_named(sge);
	POST_RECV(2, sge = damaged(READ_ONLY, MTU));
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY, .len = 8);
	expect_completion(2, ROVE_WC_LOC_PROT_ERR);
	expect_named(sge);
}

PAGING_TEST(a_fault_keeps_the_threads_rounding_mode, 0)
{
	volatile double one = 1, three = 3, third;

	fesetround(FE_UPWARD);
	third = one / three;
	try_stores(ABSENT, MTU);
	assert_true(one / three == third);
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
	try_remote(rove_mr_rkey(rig_register(pages, PAGES * PAGE, ON_DEMAND)), page(ABSENT), false);
	*(volatile uint8_t *)(page(ABSENT) + 1) = 1;
}

PAGING_TEST(with_no_handler_the_programs_own_fault_still_kills_it, SIGSEGV)
{
	rig_register(pages, PAGES * PAGE, ON_DEMAND);
	*(volatile uint8_t *)page(ABSENT) = 1;
}
