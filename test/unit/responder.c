/* SPDX-License-Identifier: BSD-3-Clause */
/* What the responder does with SENDs and WRITEs, right and wrong. */

#include "rig.h"

RIG_TEST(a_send_is_scattered_and_acknowledged_once)
{
	struct rove_wc wc;

	POST_RECV(7, SGE(0, 3), SGE(100, 0), SGE(1000, 300), SGE(2000, 1000));
	QUEUE(RV_SEND_FIRST, .psn = 0, .len = MTU, .ack_req = true);
	QUEUE(RV_SEND_MIDDLE, .psn = 1, .len = MTU, .ack_req = true);
	rig.now = 1234;
	GIVE(RV_SEND_LAST_IMM, .psn = 2, .len = 61, .imm = 0x01020304, .ack_req = true);

	wc = expect_completion(7, ROVE_WC_SUCCESS);
	assert_int_equal(wc.opcode, ROVE_WC_RECV);
	assert_int_equal(wc.byte_len, 2 * MTU + 61);
	assert_int_equal(wc.flags, ROVE_WC_WITH_IMM);
	assert_int_equal(wc.imm_data, htobe32(0x01020304));
	assert_int_equal(wc.qp_num, rove_qp_num(rig.qp));
	assert_int_equal(wc.timestamp, 1234);
	assert_memory_equal(rig.memory, rig.pattern, 3);
	assert_memory_equal(rig.memory + 1000, rig.pattern + 3, 300);
	assert_memory_equal(rig.memory + 2000, rig.pattern + 303, 270);
	assert_true(untouched(3, 997) && untouched(1300, 700) && untouched(2270, 1000));
	assert_int_equal(expect(RV_ACKNOWLEDGE, 2).msn, 1);
	expect_silence();
}

RIG_TEST(reply_first_lets_the_reply_leave_before_the_ack)
{
	rig.init.flags |= ROVE_QP_REPLY_FIRST;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	POST_RECV(1, SGE(0, 8));
	QUEUE(RV_SEND_ONLY, .len = 8, .ack_req = true);
	rove_poll(rig.device);
	POST(2, ROVE_WR_SEND);
	settle();
	expect(RV_SEND_ONLY, 0);
	expect_answer(RV_ACK, 0);
}

RIG_TEST(a_write_with_immediate_completes_with_the_bytes_written)
{
	struct rove_wc wc;

	POST_RECV(1, SGE(5000, 1));
	GIVE(RV_WRITE_FIRST, .psn = 0, TO(9, MTU + 5), .len = MTU);
	GIVE(RV_WRITE_LAST_IMM, .psn = 1, .len = 5, .imm = 9);
	wc = expect_completion(1, ROVE_WC_SUCCESS);
	assert_int_equal(wc.opcode, ROVE_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.byte_len, MTU + 5);
	assert_memory_equal(rig.memory + 9, rig.pattern, MTU + 5);
	assert_true(untouched(0, 9) && untouched(9 + MTU + 5, 6000));
}

RIG_TEST(an_empty_write_needs_no_key)
{
	GIVE(RV_WRITE_ONLY, .va = 1, .rkey = 0xdead, .ack_req = true);
	expect_answer(RV_ACK, 0);
}

RIG_TEST(a_first_or_middle_packet_must_be_exactly_the_mtu)
{
	for (uint32_t len = MTU - 4; len <= MTU + 4; len += 8) {
		GIVE(RV_WRITE_FIRST, TO(0, 4 * MTU), .len = len);
		expect_refusal(RV_NAK_INVALID_REQUEST, 0, "path MTU");
		assert_true(untouched(MTU, MTU));

		POST_RECV(1, SGE(0, 4 * MTU));
		GIVE(RV_SEND_FIRST, .psn = 0, .len = MTU);
		GIVE(RV_SEND_MIDDLE, .psn = 1, .len = len);
		expect_refusal(RV_NAK_INVALID_REQUEST, 1, "path MTU");
		expect_completion(1, ROVE_WC_REM_INV_REQ_ERR);
	}
}

RIG_TEST(a_last_packet_must_be_neither_empty_nor_over_the_mtu)
{
	for (uint32_t len = 0; len <= MTU + 1; len += MTU + 1) {
		POST_RECV(1, SGE(0, 4 * MTU));
		GIVE(RV_SEND_FIRST, .psn = 0, .len = MTU);
		GIVE(RV_SEND_LAST, .psn = 1, .len = len);
		expect_refusal(RV_NAK_INVALID_REQUEST, 1, "path MTU");
	}
}

RIG_TEST(opcodes_out_of_order_are_refused)
{
	GIVE(RV_WRITE_MIDDLE, .len = MTU);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "out of order");
	GIVE(RV_WRITE_FIRST, TO(0, 2 * MTU), .len = MTU);
	GIVE(RV_SEND_LAST, .psn = 1, .len = MTU);
	expect_refusal(RV_NAK_INVALID_REQUEST, 1, "out of order");
	GIVE(RV_WRITE_FIRST, TO(0, 2 * MTU), .len = MTU);
	GIVE(RV_WRITE_ONLY, .psn = 1, TO(0, 4), .len = 4);
	expect_refusal(RV_NAK_INVALID_REQUEST, 1, "out of order");
}

RIG_TEST(a_write_must_add_up_to_its_length)
{
	GIVE(RV_WRITE_ONLY, TO(0, 4), .len = 8);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "add up");
	GIVE(RV_WRITE_ONLY, TO(0, 8), .len = 4);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "add up");
	GIVE(RV_WRITE_FIRST, TO(0, MTU), .len = MTU);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "add up");
	assert_true(untouched(0, MEMORY_SIZE));
}

RIG_TEST(a_write_beyond_what_its_key_grants_touches_nothing)
{
	uint32_t part = rove_mr_rkey(rig_register(
		rig.memory + 64, 64, ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE));
	uint32_t local = rove_mr_rkey(rig_register(rig.memory, 64, ROVE_ACCESS_LOCAL_WRITE));
	const struct {
		uint64_t va;
		uint32_t rkey;
	} targets[] = {
		{VA(63), part}, {VA(121), part},      {UINT64_MAX - 3, part},
		{VA(0), local}, {VA(0), rig.key ^ 1}, {VA(0), rig.key ^ 1u << 31},
	};

	for (size_t i = 0; i < RTE_DIM(targets); i++) {
		GIVE(RV_WRITE_ONLY, .va = targets[i].va, .rkey = targets[i].rkey, .dma_len = 8,
		     .len = 8);
		expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "rkey");
	}
	assert_true(untouched(0, MEMORY_SIZE));
	GIVE(RV_WRITE_ONLY, .va = VA(120), .rkey = part, .dma_len = 8, .len = 8);
	assert_memory_equal(rig.memory + 120, rig.pattern, 8);
}

RIG_TEST(a_key_of_another_domain_is_refused)
{
	struct rove_mr_attr attr = {sizeof(attr), rig.memory, 8,
				    .access = ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE};
	struct rove_pd *pd;
	struct rove_mr *mr;

	assert_ok(rove_pd_create(rig.device, &pd));
	assert_ok(rove_mr_register(pd, &attr, &mr));
	GIVE(RV_WRITE_ONLY, .va = VA(0), .rkey = rove_mr_rkey(mr), .dma_len = 8, .len = 8);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "rkey");
	assert_refused(rove_pd_destroy(pd), EBUSY, "still has");
	assert_ok(rove_mr_deregister(mr));
	assert_ok(rove_pd_destroy(pd));
}

RIG_TEST(a_write_needs_the_right_on_the_qp_too)
{
	rig.attr.access_flags = 0;
	rig_connect(rig.qp, PEER_QPN);
	GIVE(RV_WRITE_ONLY, TO(0, 8), .len = 8);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "access flags");
	assert_true(untouched(0, 8));
}

RIG_TEST(a_key_deregistered_in_mid_message_stops_at_once)
{
	GIVE(RV_WRITE_FIRST, TO(0, 2 * MTU), .len = MTU);
	rig_deregister(rig.mr);
	GIVE(RV_WRITE_LAST, .psn = 1, .len = MTU);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 1, "rkey");
	assert_true(untouched(MTU, MTU));
}

RIG_TEST(regions_may_be_zero_based_or_have_their_own_iova)
{
	uint32_t rights = ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE;
	struct rove_mr *zero = rig_register(rig.memory + 100, 50, rights | ROVE_ACCESS_ZERO_BASED),
		       *own;
	struct rove_mr_attr attr = {sizeof(attr), rig.memory + 200, 50, .iova = 0x7000,
				    .access = rights};

	assert_ok(rove_mr_register(rig.pd, &attr, &own));
	GIVE(RV_WRITE_ONLY, .psn = 0, .va = 3, .rkey = rove_mr_rkey(zero), .dma_len = 8, .len = 8);
	GIVE(RV_WRITE_ONLY, .psn = 1, .va = 0x7005, .rkey = rove_mr_rkey(own), .dma_len = 8,
	     .len = 8);
	assert_memory_equal(rig.memory + 103, rig.pattern, 8);
	assert_memory_equal(rig.memory + 205, rig.pattern + MTU, 8);
	assert_ok(rove_mr_deregister(own));
}

RIG_TEST(a_message_longer_than_its_receive_fails_it_and_flushes_the_rest)
{
	POST_RECV(1, SGE(0, 7));
	POST_RECV(2, SGE(0, 100));
	GIVE(RV_SEND_ONLY, .len = 8);
	expect_completion(1, ROVE_WC_LOC_LEN_ERR);
	expect_completion(2, ROVE_WC_WR_FLUSH_ERR);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "longer than the receive");
	assert_true(untouched(0, 100));
}

RIG_TEST(a_receive_into_read_only_memory_fails)
{
	rig.key = rove_mr_lkey(rig_register(rig.memory, 100, 0));
	POST_RECV(1, SGE(0, 100));
	GIVE(RV_SEND_ONLY, .len = 8);
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	expect_refusal(RV_NAK_REMOTE_OPERATION, 0, "lkey");
	assert_true(untouched(0, 100));
}

RIG_TEST(a_hole_causes_one_nak)
{
	GIVE(RV_WRITE_ONLY, .psn = 0);
	GIVE(RV_WRITE_ONLY, .psn = 2, .ack_req = true);
	expect_answer(RV_NAK_SEQUENCE, 1);
	GIVE(RV_WRITE_ONLY, .psn = 3, .ack_req = true);
	expect_silence();
	GIVE(RV_WRITE_ONLY, .psn = 1);
	GIVE(RV_WRITE_ONLY, .psn = 2);
	GIVE(RV_WRITE_ONLY, .psn = 3, .ack_req = true);
	expect_answer(RV_ACK, 3);
	GIVE(RV_WRITE_ONLY, .psn = 5);
	expect_answer(RV_NAK_SEQUENCE, 4);
}

RIG_TEST(a_duplicate_is_acknowledged_and_not_executed)
{
	POST_RECV(1, SGE(0, 8));
	POST_RECV(2, SGE(8, 8));
	GIVE(RV_SEND_ONLY, .len = 8, .ack_req = true);
	GIVE(RV_SEND_ONLY, .len = 8, .ack_req = true);
	expect_answer(RV_ACK, 0);
	expect_answer(RV_ACK, 0);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_no_completion();
	assert_true(untouched(8, 8));
}

RIG_TEST(with_no_receive_posted_the_answer_is_an_rnr_nak)
{
	GIVE(RV_SEND_ONLY, .psn = 0, .len = 8);
	expect_answer(RV_RNR_NAK | RNR_TIMER, 0);
	GIVE(RV_SEND_ONLY, .psn = 1, .len = 8);
	expect_silence();
	POST_RECV(1, SGE(0, 8));
	GIVE(RV_SEND_ONLY, .psn = 0, .len = 8, .ack_req = true);
	expect_answer(RV_ACK, 0);
	expect_completion(1, ROVE_WC_SUCCESS);
}

RIG_TEST(an_answer_waits_for_room_on_the_link)
{
	rig.blocked = true;
	GIVE(RV_WRITE_ONLY, .ack_req = true);
	rig.blocked = false;
	settle();
	expect_answer(RV_ACK, 0);
}

RIG_TEST(a_message_may_outgrow_its_receive_in_a_later_packet)
{
	POST_RECV(1, SGE(0, MTU + 7));
	GIVE(RV_SEND_FIRST, .psn = 0, .len = MTU);
	GIVE(RV_SEND_LAST, .psn = 1, .len = 8);
	expect_completion(1, ROVE_WC_LOC_LEN_ERR);
	assert_true(untouched(MTU, 8));
}

RIG_TEST(a_write_with_immediate_waits_for_a_receive_too)
{
	GIVE(RV_WRITE_ONLY_IMM, TO(0, 8), .len = 8);
	expect_answer(RV_RNR_NAK | RNR_TIMER, 0);
	expect_no_completion();
}

RIG_TEST(a_write_over_two_gib_is_invalid)
{
	GIVE(RV_WRITE_FIRST, TO(0, RV_MAX_MESSAGE + 1), .len = MTU);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "length");
}

RIG_TEST(two_packets_swapped_within_a_burst_still_earn_a_nak)
{
	QUEUE(RV_WRITE_ONLY, .psn = 1, .ack_req = true);
	GIVE(RV_WRITE_ONLY, .psn = 0);
	expect_answer(RV_NAK_SEQUENCE, 1);
}
