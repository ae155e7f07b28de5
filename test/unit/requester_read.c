/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's side of READs, atomics and fences. */

#include "rig.h"

#define ANSWER(opcode, number, ...) GIVE(opcode, .psn = (number), .syndrome = RV_ACK, __VA_ARGS__)
#define READ(id, length) \
	POST(id, ROVE_WR_RDMA_READ, LIST(SGE(0, length)), .remote_addr = 0x1000, .rkey = 5)

static void
expect_read(uint32_t psn, uint32_t offset, uint32_t length)
{
	struct packet packet = expect(RV_READ_REQUEST, psn);

	assert_int_equal(packet.va, 0x1000 + offset);
	assert_int_equal(packet.dma_len, length);
}

RIG_TEST(a_read_takes_a_psn_for_each_response)
{
	READ(1, 2 * MTU + 1);
	POST(2, ROVE_WR_SEND);
	expect_read(0, 0, 2 * MTU + 1);
	expect(RV_SEND_ONLY, 3);
	ANSWER(RV_READ_RESPONSE_FIRST, 0, .len = MTU);
	ANSWER(RV_READ_RESPONSE_MIDDLE, 1, .len = MTU);
	expect_no_completion();
	ANSWER(RV_READ_RESPONSE_LAST, 2, .len = 1);
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).byte_len, 2 * MTU + 1);
	assert_memory_equal(rig.memory, rig.pattern, 2 * MTU + 1);
	assert_true(untouched(2 * MTU + 1, 3));
}

RIG_TEST(an_ack_beyond_a_read_does_not_complete_it)
{
	POST(1, ROVE_WR_RDMA_WRITE);
	READ(2, 8);
	POST(3, ROVE_WR_RDMA_WRITE);
	forget_sent();
	GIVE_ANSWER(RV_ACK, 2);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_no_completion();
	expect_read(1, 0, 8);
	expect(RV_WRITE_ONLY, 2);
}

RIG_TEST(each_retry_asks_only_for_the_rest)
{
	READ(1, 4 * MTU);
	forget_sent();
	for (uint32_t psn = 0; psn < 3; psn++) {
		ANSWER(RV_READ_RESPONSE_FIRST, psn, .len = MTU);
		pass_time(TIMEOUT_NS + SLACK);
		expect_read(psn + 1, (psn + 1) * MTU, (3 - psn) * MTU);
	}
	ANSWER(RV_READ_RESPONSE_ONLY, 3, .len = MTU);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_memory_equal(rig.memory, rig.pattern, 4 * MTU);
}

RIG_TEST(many_responses_after_one_loss_earn_one_retry)
{
	READ(1, 20 * MTU);
	forget_sent();
	ANSWER(RV_READ_RESPONSE_FIRST, 0, .len = MTU);
	for (uint32_t psn = 2; psn < 19; psn++)
		ANSWER(RV_READ_RESPONSE_MIDDLE, psn, .len = MTU);
	expect_read(1, MTU, 19 * MTU);
	expect_silence();
	assert_true(untouched(MTU, 19 * MTU));
	pass_time(TIMEOUT_NS + SLACK);
	expect_read(1, MTU, 19 * MTU);
}

RIG_TEST(a_fatal_nak_ends_a_read_wherever_it_falls)
{
	for (uint32_t psn = 1; psn < 3; psn++) {
		rig_connect(rig.qp, PEER_QPN);
		READ(1, 3 * MTU);
		forget_sent();
		ANSWER(RV_READ_RESPONSE_FIRST, 0, .len = MTU);
		GIVE_ANSWER(RV_NAK_REMOTE_ACCESS, psn);
		expect_completion(1, ROVE_WC_REM_ACCESS_ERR);
		pass_time(10 * TIMEOUT_NS);
		expect_silence();
	}
}

RIG_TEST(a_response_that_does_not_fit_touches_nothing)
{
	static const struct packet wrong[] = {
		{RV_READ_RESPONSE_FIRST, .len = MTU + 4}, {RV_READ_RESPONSE_FIRST, .len = 4},
		{RV_READ_RESPONSE_MIDDLE, .len = MTU},	  {RV_READ_RESPONSE_ONLY, .len = MTU},
		{.opcode = RV_ATOMIC_ACKNOWLEDGE},
	};

	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		READ(1, 2 * MTU);
		queue_packet(wrong[i]);
		settle();
		expect_completion(1, ROVE_WC_BAD_RESP_ERR);
		rig_connect(rig.qp, PEER_QPN);
	}
	POST(2, ROVE_WR_SEND, LIST(SGE(0, 8)));
	ANSWER(RV_READ_RESPONSE_ONLY, 0, .len = 8);
	expect_completion(2, ROVE_WC_BAD_RESP_ERR);
	assert_true(untouched(0, MEMORY_SIZE));
}

RIG_TEST(a_read_into_read_only_memory_fails)
{
	rig.key = rove_mr_lkey(rig_register(rig.memory, 8, 0));
	READ(1, 8);
	ANSWER(RV_READ_RESPONSE_ONLY, 0, .len = 8);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	assert_true(untouched(0, 8));
}

RIG_TEST(no_more_reads_are_under_way_than_the_depth)
{
	for (int id = 0; id <= RD_ATOMIC; id++)
		READ(id, 8);
	assert_int_equal(sent(), RD_ATOMIC);
	forget_sent();
	ANSWER(RV_READ_RESPONSE_ONLY, 0, .len = 8);
	expect_read(RD_ATOMIC, 0, 8);
}

RIG_TEST(a_depth_of_zero_allows_one_read_as_on_an_adapter)
{
	rig.attr.max_rd_atomic = 0;
	rig_connect(rig.qp, PEER_QPN);
	READ(1, 8);
	READ(2, 8);
	expect_read(0, 0, 8);
	expect_silence();
	ANSWER(RV_READ_RESPONSE_ONLY, 0, .len = 8);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_read(1, 0, 8);
}

RIG_TEST(a_long_read_stays_within_the_window)
{
	READ(1, MEMORY_SIZE);
	for (uint32_t psn = 0; psn < RV_RC_WINDOW; psn += RV_RC_READ_SEGMENT)
		expect_read(psn, psn * MTU, RV_RC_READ_SEGMENT * MTU);
	settle();
	expect_silence();
}

RIG_TEST(a_fence_waits_for_reads_and_for_nothing_else)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND, .flags = ROVE_SEND_FENCE);
	READ(3, 8);
	POST(4, ROVE_WR_SEND);
	POST(5, ROVE_WR_SEND, .flags = ROVE_SEND_FENCE);
	settle();
	assert_int_equal(sent(), 4);
	forget_sent();
	ANSWER(RV_READ_RESPONSE_ONLY, 2, .len = 8);
	expect(RV_SEND_ONLY, 4);
}

RIG_TEST(atomics_carry_their_operands_and_return_the_old_value)
{
	struct packet packet;

	POST(1, ROVE_WR_ATOMIC_CMP_AND_SWP, LIST(SGE(0, 8)), .atomic = {11, 22}, .remote_addr = 64,
	     .rkey = 5);
	POST(2, ROVE_WR_ATOMIC_FETCH_AND_ADD, LIST(SGE(8, 8)), .atomic = {33, 0});
	packet = expect(RV_COMPARE_SWAP, 0);
	assert_true(packet.compare == 11 && packet.swap_add == 22 && packet.va == 64 &&
		    packet.rkey == 5);
	assert_int_equal(expect(RV_FETCH_ADD, 1).swap_add, 33);
	ANSWER(RV_ATOMIC_ACKNOWLEDGE, 0, .original = 0x0102030405060708);
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).opcode, ROVE_WC_COMP_SWAP);
	assert_int_equal(rv_load64(rig.memory), 0x0102030405060708);
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_RDMA_READ, .flags = ROVE_SEND_INLINE),
		       EINVAL, "inline");
}

RIG_TEST(an_atomic_whose_list_is_not_8_bytes_is_a_length_error)
{
	static const uint32_t lengths[] = {0, 4, 9, 16, 2 * MTU};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		rig_connect(rig.qp, PEER_QPN);
		POST(1, ROVE_WR_SEND);
		POST(2, i % 2 ? ROVE_WR_ATOMIC_FETCH_AND_ADD : ROVE_WR_ATOMIC_CMP_AND_SWP,
		     LIST(SGE(0, lengths[i])));
		expect(RV_SEND_ONLY, 0);
		GIVE_ANSWER(RV_ACK, 0);
		expect_silence();
		expect_completion(1, ROVE_WC_SUCCESS);
		expect_completion(2, ROVE_WC_LOC_LEN_ERR);
		expect_failed("8 bytes");
	}
}

RIG_TEST(atomic_write_and_flush_wait_for_an_empty_read_response)
{
	struct packet packet;

	POST(1, ROVE_WR_ATOMIC_WRITE, .atomic.swap = 77);
	POST(2, ROVE_WR_FLUSH, .flush = {100, ROVE_FLUSH_GLOBAL, ROVE_FLUSH_MR});
	packet = expect(RV_ATOMIC_WRITE, 0);
	assert_true(packet.dma_len == 8 && packet.len == 8 && rv_load64(packet.payload) == 77);
	packet = expect(RV_FLUSH, 1);
	assert_true(packet.flush == 0x11 && packet.dma_len == 100);
	ANSWER(RV_READ_RESPONSE_ONLY, 0, .len = 0);
	ANSWER(RV_READ_RESPONSE_ONLY, 1, .len = 0);
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).opcode, ROVE_WC_ATOMIC_WRITE);
	assert_int_equal(expect_completion(2, ROVE_WC_SUCCESS).opcode, ROVE_WC_FLUSH);
}

RIG_TEST(lazy_acks_are_asked_for_at_last_without_spending_a_retry)
{
	rig.init.flags = ROVE_QP_LAZY_ACKS;
	rig.attr.retry_cnt = 0;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	POST(1, ROVE_WR_SEND);
	assert_false(expect(RV_SEND_ONLY, 0).ack_req);
	pass_time(TIMEOUT_NS + SLACK);
	assert_true(expect(RV_SEND_ONLY, 0).ack_req);
	POST(2, ROVE_WR_SEND, .flags = ROVE_SEND_SIGNALED);
	assert_true(expect(RV_SEND_ONLY, 1).ack_req);
	pass_time(TIMEOUT_NS + SLACK);
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
}

RIG_TEST(lazy_acks_are_asked_for_once_the_queue_is_half_full)
{
	rig.init.flags = ROVE_QP_LAZY_ACKS;
	rig.attr.sq_psn = 1; /* the rig's PSN 3, just past one that always asks */
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	for (uint32_t i = 0; i <= DEPTH / 2; i++) {
		POST(i, ROVE_WR_SEND);
		assert_int_equal(expect(RV_SEND_ONLY, 3 + i).ack_req, i == DEPTH / 2);
	}
}

RIG_TEST(an_rnr_nak_beyond_a_lost_response_is_no_reason_to_wait)
{
	READ(1, 8);
	POST(2, ROVE_WR_SEND);
	forget_sent();
	GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 1);
	expect_read(0, 0, 8);
}
