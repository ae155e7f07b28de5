/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's side of READs, atomics and flushes. */

#include <pthread.h>

#include "rig.h"

#define WORD(offset) (*(uint64_t *)(rig.memory + (offset)))
#define AT(offset) .va = VA(offset), .rkey = rig.key

RIG_TEST(a_read_is_answered_in_packets_of_the_mtu)
{
	struct packet packet;

	memcpy(rig.memory, rig.pattern, MEMORY_SIZE);
	QUEUE(RV_READ_REQUEST, .psn = 0, TO(3, 2 * MTU + 5));
	GIVE(RV_WRITE_ONLY, .psn = 3, .ack_req = true);
	assert_memory_equal(expect(RV_READ_RESPONSE_FIRST, 0).payload, rig.pattern + 3, MTU);
	assert_memory_equal(expect(RV_READ_RESPONSE_MIDDLE, 1).payload, rig.pattern + 3 + MTU, MTU);
	packet = expect(RV_READ_RESPONSE_LAST, 2);
	assert_true(packet.len == 5 && packet.msn == 1);
	expect_answer(RV_ACK, 3);
	expect_silence();
}

RIG_TEST(a_long_read_is_answered_one_burst_per_poll)
{
	QUEUE(RV_READ_REQUEST, TO(0, MEMORY_SIZE));
	rove_poll(rig.device);
	assert_int_equal(sent(), RV_BURST);
	settle();
	assert_int_equal(sent(), MEMORY_SIZE / MTU);
}

RIG_TEST(an_empty_read_needs_no_key)
{
	GIVE(RV_READ_REQUEST, .va = 1, .rkey = 0xdead);
	assert_int_equal(expect(RV_READ_RESPONSE_ONLY, 0).len, 0);
}

RIG_TEST(a_repeated_read_is_answered_from_where_it_asks)
{
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 3 * MTU));
	forget_sent();
	memcpy(rig.memory, rig.pattern, MEMORY_SIZE);
	GIVE(RV_READ_REQUEST, .psn = 1, TO(MTU, 2 * MTU));
	assert_memory_equal(expect(RV_READ_RESPONSE_FIRST, 1).payload, rig.pattern + MTU, MTU);
	expect(RV_READ_RESPONSE_LAST, 2);
	GIVE(RV_READ_REQUEST, .psn = 1, TO(0, 3 * MTU));
	expect_silence();
}

RIG_TEST(a_read_that_wraps_is_refused_also_when_repeated)
{
	GIVE(RV_READ_REQUEST, TO(0, 16));
	forget_sent();
	GIVE(RV_READ_REQUEST, .va = UINT64_MAX - 7, .rkey = rig.key, .dma_len = 16);
	expect_answer(RV_NAK_REMOTE_ACCESS, 0);
	expect_silence();
	GIVE(RV_READ_REQUEST, .psn = 1, .va = UINT64_MAX - 7, .rkey = rig.key, .dma_len = 16);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 1, "rkey");
	expect_event(ROVE_EVENT_QP_ACCESS_ERR);
}

RIG_TEST(a_key_deregistered_in_mid_read_stops_at_once)
{
	QUEUE(RV_READ_REQUEST, TO(0, MEMORY_SIZE));
	rove_poll(rig.device);
	forget_sent();
	rig_deregister(rig.mr);
	settle();
	expect_refusal(RV_NAK_REMOTE_ACCESS, RV_BURST, "no longer granted");
}

RIG_TEST(reads_before_a_refused_request_are_still_answered)
{
	QUEUE(RV_READ_REQUEST, .psn = 0, TO(0, 8));
	GIVE(RV_READ_REQUEST, .psn = 1, TO(MEMORY_SIZE, 8));
	expect(RV_READ_RESPONSE_ONLY, 0);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 1, "rkey");
}

RIG_TEST(a_peer_may_use_the_depth_rounded_up_to_a_power_of_two_and_no_more)
{
	const uint32_t granted = 4;

	for (uint32_t psn = 0; psn <= granted; psn++)
		QUEUE(RV_READ_REQUEST, .psn = psn, TO(0, 8));
	settle();
	for (uint32_t psn = 0; psn < granted; psn++)
		expect(RV_READ_RESPONSE_ONLY, psn);
	rig.attr.max_dest_rd_atomic = 0;
	expect_refusal(RV_NAK_INVALID_REQUEST, granted, "max_dest_rd_atomic");
	expect_event(ROVE_EVENT_QP_REQ_ERR);
	GIVE(RV_READ_REQUEST, TO(0, 8));
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "max_dest_rd_atomic");
}

RIG_TEST(each_operation_needs_its_right_on_the_key_and_on_the_qp)
{
	static const uint16_t rights[][2] = {
		{RV_READ_REQUEST, ROVE_ACCESS_REMOTE_READ},
		{RV_FETCH_ADD, ROVE_ACCESS_REMOTE_ATOMIC},
		{RV_COMPARE_SWAP, ROVE_ACCESS_REMOTE_ATOMIC},
		{RV_ATOMIC_WRITE, ROVE_ACCESS_REMOTE_WRITE},
		{RV_FLUSH, ROVE_ACCESS_FLUSH_GLOBAL},
	};

	for (size_t i = 0; i < RTE_DIM(rights); i++) {
		struct packet packet = {
			rights[i][0],  .va = VA(0), .dma_len = 8,
			.swap_add = 1, .flush = 1,  .len = rights[i][0] == RV_ATOMIC_WRITE ? 8 : 0};

		packet.rkey = rove_mr_rkey(rig_register(rig.memory, 8, ALL_RIGHTS & ~rights[i][1]));
		queue_packet(packet);
		settle();
		rig.attr.access_flags = ALL_RIGHTS & ~rights[i][1];
		expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "rkey");
		packet.rkey = rig.key;
		queue_packet(packet);
		settle();
		rig.attr.access_flags = ALL_RIGHTS;
		expect_refusal(RV_NAK_INVALID_REQUEST, 0, "access flags");
	}
	assert_true(untouched(0, 8));
}

RIG_TEST(a_repeated_atomic_gets_the_saved_answer)
{
	WORD(8) = 40;
	for (int round = 0; round < 2; round++) {
		GIVE(RV_FETCH_ADD, .psn = 0, AT(8), .swap_add = 2);
		GIVE(RV_COMPARE_SWAP, .psn = 1, AT(8), .compare = 41, .swap_add = 1);
		GIVE(RV_COMPARE_SWAP, .psn = 2, AT(8), .compare = 42, .swap_add = 7);
		assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 0).original, 40);
		assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 1).original, 42);
		assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 2).original, 42);
		assert_int_equal(WORD(8), 7);
	}
}

RIG_TEST(no_saved_answer_survives_a_reset)
{
	GIVE(RV_FETCH_ADD, AT(8), .swap_add = 2);
	rig.attr.rq_psn++;
	rig_connect(rig.qp, PEER_QPN);
	forget_sent();
	GIVE(RV_FETCH_ADD, AT(8), .swap_add = 2);
	expect_silence();
}

RIG_TEST(an_atomic_must_be_eight_aligned_bytes)
{
	GIVE(RV_FETCH_ADD, AT(4), .swap_add = 1);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "aligned");
	for (uint32_t len = 0; len <= 16; len += len == 4 ? 8 : 4) {
		GIVE(RV_ATOMIC_WRITE, TO(0, len), .len = len);
		expect_refusal(RV_NAK_INVALID_REQUEST, 0, "8 aligned");
		GIVE(RV_ATOMIC_WRITE, TO(0, 8), .len = len);
		expect_refusal(RV_NAK_INVALID_REQUEST, 0, "8 aligned");
	}
	assert_true(untouched(0, 16));
	GIVE(RV_ATOMIC_WRITE, TO(0, 8), .len = 8);
	assert_int_equal(expect(RV_READ_RESPONSE_ONLY, 0).len, 0);
	assert_memory_equal(rig.memory, rig.pattern, 8);
}

RIG_TEST(a_flush_is_global_only)
{
	GIVE(RV_FLUSH, .psn = 0, TO(0, 100), .flush = ROVE_FLUSH_GLOBAL);
	expect(RV_READ_RESPONSE_ONLY, 0);
	GIVE(RV_FLUSH, .psn = 1, TO(0, 100), .flush = ROVE_FLUSH_PERSISTENT);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 1, "FLUSH");
}

RIG_TEST(a_flush_checks_its_type_its_level_and_only_then_a_range)
{
	GIVE(RV_FLUSH, TO(0, 8), .flush = 0);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "reserved");
	GIVE(RV_FLUSH, TO(0, 8), .flush = ROVE_FLUSH_GLOBAL | 2 << RV_FETH_LEVEL_SHIFT);
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "reserved");
	GIVE(RV_FLUSH, TO(MEMORY_SIZE, 8), .flush = ROVE_FLUSH_GLOBAL);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "rkey");
	GIVE(RV_FLUSH, TO(MEMORY_SIZE, 8),
	     .flush = ROVE_FLUSH_GLOBAL | ROVE_FLUSH_MR << RV_FETH_LEVEL_SHIFT);
	expect(RV_READ_RESPONSE_ONLY, 0);
}

RIG_TEST(a_read_over_two_gib_is_invalid)
{
	GIVE(RV_READ_REQUEST, TO(0, RV_MAX_MESSAGE + 1));
	expect_refusal(RV_NAK_INVALID_REQUEST, 0, "2 GiB");
}

RIG_TEST(reads_and_atomics_count_as_messages)
{
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 8));
	GIVE(RV_FETCH_ADD, .psn = 1, AT(8));
	GIVE(RV_WRITE_ONLY, .psn = 2, .ack_req = true);
	assert_int_equal(expect(RV_READ_RESPONSE_ONLY, 0).msn, 1);
	assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 1).msn, 2);
	assert_int_equal(expect(RV_ACKNOWLEDGE, 2).msn, 3);
}

/* Soft-RoCE would complete the READ or the atomic on such an ACK, with no data. */
RIG_TEST(the_ack_of_a_duplicate_never_has_the_psn_of_a_read_or_an_atomic)
{
	GIVE(RV_WRITE_ONLY, .psn = 0);
	GIVE(RV_WRITE_ONLY, .psn = 1);
	GIVE(RV_READ_REQUEST, .psn = 2, TO(0, 2 * MTU));
	GIVE(RV_FETCH_ADD, .psn = 4, AT(8));
	forget_sent();
	GIVE(RV_WRITE_ONLY, .psn = 0);
	expect_answer(RV_ACK, 1);
	QUEUE(RV_WRITE_ONLY, .psn = 0);
	GIVE(RV_WRITE_ONLY, .psn = 5, .ack_req = true);
	expect_answer(RV_ACK, 5);
}

RIG_TEST(a_keepalive_is_answered_ahead_of_the_responses_that_are_owed)
{
	QUEUE(RV_READ_REQUEST, TO(0, 2 * MTU));
	GIVE(RV_WRITE_ONLY, .psn = -1, .ack_req = true, .solicited = true);
	expect_answer(RV_ACK, -1);
	expect(RV_READ_RESPONSE_FIRST, 0);
	expect(RV_READ_RESPONSE_LAST, 1);
	expect_silence();
}

RIG_TEST(a_repeat_with_another_opcode_gets_no_answer)
{
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 8));
	GIVE(RV_FETCH_ADD, .psn = 1, AT(8));
	forget_sent();
	GIVE(RV_FETCH_ADD, .psn = 0, AT(8));
	GIVE(RV_READ_REQUEST, .psn = 1, TO(0, 8));
	expect_silence();
}

RIG_TEST(saved_answers_outlast_a_change_of_depth)
{
	WORD(8) = 40;
	GIVE(RV_FETCH_ADD, AT(8), .swap_add = 2);
	forget_sent();
	rig.attr.state = ROVE_QPS_SQD;
	rig.attr.max_dest_rd_atomic = 16;
	assert_ok(rove_qp_modify(rig.qp, &rig.attr, ROVE_QP_STATE));
	assert_ok(rove_qp_modify(rig.qp, &rig.attr, ROVE_QP_STATE | ROVE_QP_MAX_DEST_RD_ATOMIC));
	GIVE(RV_FETCH_ADD, AT(8), .swap_add = 2);
	assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 0).original, 40);
}

RIG_TEST(a_qp_that_is_moved_to_error_reads_no_more)
{
	QUEUE(RV_READ_REQUEST, TO(0, MEMORY_SIZE));
	rove_poll(rig.device);
	forget_sent();
	assert_ok(rig_move(rig.qp, ROVE_QPS_ERR));
	settle();
	expect_silence();
}

static bool stop_adding;

static void *
add_until_stopped(void *count)
{
	for (; !__atomic_load_n(&stop_adding, __ATOMIC_RELAXED); ++*(uint64_t *)count)
		__atomic_fetch_add(&WORD(0), 1, __ATOMIC_RELAXED);
	return NULL;
}

RIG_TEST(atomics_are_atomic_against_the_cpu)
{
	const unsigned int rounds = 200000;
	uint64_t theirs = 0;
	pthread_t thread;

	rig_pair();
	WORD(0) = 0;
	assert_int_equal(pthread_create(&thread, NULL, add_until_stopped, &theirs), 0);
	for (unsigned int i = 0; i < rounds; i++) {
		POST(i, ROVE_WR_ATOMIC_FETCH_AND_ADD, LIST(SGE(512, 8)), .atomic = {1, 0},
		     .remote_addr = VA(0), .rkey = rig.key);
		settle();
		expect_completion(i, ROVE_WC_SUCCESS);
	}
	__atomic_store_n(&stop_adding, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	assert_int_equal(WORD(0), theirs + rounds);
}
