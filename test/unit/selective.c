/* SPDX-License-Identifier: BSD-3-Clause */
/* Selective recovery at each end, packet by packet. */

#include "rig.h"

#include "transport/rc/reorder_buffer.h"

#define RUNS(...)                                              \
	.payload = (const uint8_t *)(uint16_t[]){__VA_ARGS__}, \
	.len = sizeof((uint16_t[]){__VA_ARGS__})
#define RUN(offset, length) RTE_BE16(offset), RTE_BE16(length)
#define POOL(kind) (pool_use(rig.device, RV_POOL_##kind))
#define SECOND (1000000 * US)

static int
setup_selective(void **state)
{
	rig_setup(state);
	rig.attr.modes |= ROVE_QP_SELECTIVE_RECOVERY;
	rig_connect(rig.qp, PEER_QPN);
	return 0;
}

#define SELECTIVE_TEST(name) TEST_WITH(name, setup_selective, rig_teardown)

static void
queue_writes(uint32_t qpn, uint32_t first, uint32_t end)
{
	for (uint32_t psn = first; psn < end; psn++) {
		QUEUE(RV_WRITE_ONLY, .qpn = qpn, .psn = psn, TO(0, 8), .len = 8);
		if (psn % RV_BURST == 0) {
			settle();
			forget_sent();
		}
	}
}

static void
give_responses(uint32_t first, uint32_t end, uint32_t last)
{
	for (uint32_t psn = first; psn < end; psn++)
		QUEUE(psn == 0	  ? RV_READ_RESPONSE_FIRST :
		      psn == last ? RV_READ_RESPONSE_LAST :
				    RV_READ_RESPONSE_MIDDLE,
		      .psn = psn, .len = MTU);
	settle();
}

SELECTIVE_TEST(early_requests_are_buffered_sacked_and_run_once_in_order)
{
	struct packet sack;

	for (int id = 0; id < 4; id++)
		POST_RECV(id, SGE(id * MTU, MTU));
	QUEUE(RV_SEND_ONLY, .psn = 3, .len = MTU);
	QUEUE(RV_SEND_ONLY, .psn = 1, .len = MTU);
	GIVE(RV_SEND_ONLY, .psn = 3, .len = MTU);
	sack = expect(RV_SACK, 0);
	assert_int_equal(sack.len, 8);
	assert_memory_equal(sack.payload, "\0\1\0\1\0\3\0\1", 8);
	assert_true(untouched(0, 4 * MTU));
	expect_no_completion();

	GIVE(RV_SEND_ONLY, .psn = 2, .len = MTU);
	assert_memory_equal(expect(RV_SACK, 0).payload, "\0\1\0\3", 4);
	GIVE(RV_SEND_ONLY, .psn = 0, .len = MTU);
	assert_int_equal(expect(RV_SACK, 4).len, 0);
	for (int id = 0; id < 4; id++)
		expect_completion(id, ROVE_WC_SUCCESS);
	expect_no_completion();
	assert_memory_equal(rig.memory, rig.pattern, 4 * MTU);
	assert_int_equal(POOL(PACKETS) + POOL(REORDER_BUFFERS), 0);
}

SELECTIVE_TEST(a_hole_counts_as_loss_after_eight_later_packets)
{
	queue_writes(0, 1, RV_REORDERING);
	settle();
	assert_int_equal(expect(RV_SACK, 0).control, 0);
	queue_writes(0, RV_REORDERING, RV_REORDERING + 1);
	settle();
	assert_int_equal(expect(RV_SACK, 0).control, 1);
}

SELECTIVE_TEST(a_probe_is_echoed_once)
{
	GIVE(RV_PROBE, .psn = 5, .control = 77 << 16);
	assert_int_equal(expect(RV_SACK, 0).control, 77 << 16);
	GIVE(RV_WRITE_ONLY, .psn = 1);
	assert_int_equal(expect(RV_SACK, 0).control, 0);
}

SELECTIVE_TEST(a_buffered_send_with_no_receive_gets_an_rnr_nak)
{
	QUEUE(RV_SEND_ONLY, .psn = 1);
	QUEUE(RV_SEND_ONLY, .psn = 2);
	GIVE(RV_WRITE_ONLY, .psn = 0);
	expect_answer(RV_RNR_NAK | RNR_TIMER, 1);
	assert_int_equal(POOL(PACKETS), 0);
}

SELECTIVE_TEST(a_buffered_request_is_checked_like_any_other)
{
	QUEUE(RV_WRITE_ONLY, .psn = 1, TO(MEMORY_SIZE - 4, 8), .len = 8);
	QUEUE(RV_WRITE_ONLY, .psn = 2, TO(0, 8), .len = 8);
	GIVE(RV_WRITE_ONLY, .psn = 0);
	assert_int_equal(POOL(PACKETS), 0);
	expect_refusal(RV_NAK_REMOTE_ACCESS, 1, "rkey");
	assert_true(untouched(0, MEMORY_SIZE));
}

SELECTIVE_TEST(holes_that_never_fill_leave_room_for_others_and_time_out)
{
	for (int hogs = 0; hogs < 4; hogs++) {
		struct rove_qp *hog = rig_create_qp();

		rig_connect(hog, PEER_QPN);
		queue_writes(rove_qp_num(hog), 1, RV_RC_SPAN);
	}
	assert_in_range(POOL(PACKETS), RV_RC_SPAN, 2 * RV_RC_SPAN - RV_RC_SPAN / 16);
	queue_writes(0, 1, RV_RC_WINDOW + 1);
	GIVE(RV_WRITE_ONLY, .psn = 0);
	expect(RV_SACK, RV_RC_WINDOW + 1);
	pass_time(SECOND + SLACK);
	assert_int_equal(POOL(PACKETS) + POOL(REORDER_BUFFERS), 0);
}

SELECTIVE_TEST(a_long_reorder_buffer_is_drained_over_several_polls)
{
	queue_writes(0, 1, 3 * RV_REORDER_BUDGET + 1);
	QUEUE(RV_WRITE_ONLY, .psn = 0);
	for (uint32_t polls = 1; polls <= 3; polls++) {
		rove_poll(rig.device);
		expect(RV_SACK, polls * RV_REORDER_BUDGET + 1);
	}
}

SELECTIVE_TEST(a_request_beyond_the_span_gets_a_standard_nak)
{
	GIVE(RV_WRITE_ONLY, .psn = RV_RC_SPAN);
	expect_answer(RV_NAK_SEQUENCE, 0);
}

SELECTIVE_TEST(a_read_retry_resends_only_the_responses_that_it_names)
{
	memcpy(rig.memory, rig.pattern, MEMORY_SIZE);
	QUEUE(RV_READ_REQUEST, TO(0, 3 * MTU + 5));
	GIVE(RV_FETCH_ADD, .psn = 4, TO(8 * MTU, 8), .swap_add = 1);
	forget_sent();
	QUEUE(RV_READ_RETRY, .psn = 1, .control = 1);
	GIVE(RV_READ_RETRY, .psn = 3, .control = UINT32_MAX);
	assert_memory_equal(expect(RV_READ_RESPONSE_MIDDLE, 1).payload, rig.pattern + MTU, MTU);
	assert_memory_equal(expect(RV_READ_RESPONSE_LAST, 3).payload, rig.pattern + 3 * MTU, 5);
	assert_int_equal(expect(RV_ATOMIC_ACKNOWLEDGE, 4).original,
			 rv_load64(rig.pattern + 8 * MTU));
	expect_silence();
	assert_int_equal(rv_load64(rig.memory + 8 * MTU), rv_load64(rig.pattern + 8 * MTU) + 1);
}

SELECTIVE_TEST(only_what_is_missing_is_resent_and_only_once)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 20 * MTU)));
	forget_sent();
	for (int copies = 0; copies < 2; copies++)
		GIVE(RV_SACK, .psn = 2, .control = 5, RUNS(RUN(1, 2), RUN(5, 13)));
	assert_true(expect(RV_SEND_MIDDLE, 2).ack_req);
	expect(RV_SEND_MIDDLE, 5);
	expect(RV_SEND_MIDDLE, 6);
	expect_silence();
	assert_int_equal(rig.qp->rc.req.retries_left, rig.attr.retry_cnt);
	GIVE(RV_SACK, .psn = 20);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_int_equal(POOL(RECOVERIES), 0);
}

SELECTIVE_TEST(a_lost_retransmission_is_resent_once_later_packets_have_arrived)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 10 * MTU)));
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 9)));
	POST(2, ROVE_WR_SEND, LIST(SGE(0, 10 * MTU)));
	forget_sent();
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 9 + RV_REORDERING - 1)));
	expect_silence();
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 9 + RV_REORDERING)));
	expect(RV_SEND_FIRST, 0);
	expect_silence();
}

SELECTIVE_TEST(the_window_moves_on_past_a_hole)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, MEMORY_SIZE)));
	settle();
	forget_sent();
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 20)));
	assert_int_equal(sent(), 1 + 20);
}

SELECTIVE_TEST(a_hole_that_may_be_reordering_is_probed_first)
{
	uint32_t serial;

	POST(1, ROVE_WR_SEND, LIST(SGE(0, 3 * MTU)));
	forget_sent();
	GIVE(RV_SACK, RUNS(RUN(1, 2)));
	expect_silence();
	pass_time(2 * SLACK);
	serial = expect(RV_PROBE, 3).control;
	expect_silence();
	GIVE(RV_SACK, .control = serial, RUNS(RUN(1, 2)));
	expect(RV_SEND_FIRST, 0);
	expect_silence();
}

SELECTIVE_TEST(a_read_retry_names_only_the_lost_responses)
{
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 16 * MTU)));
	POST(2, ROVE_WR_RDMA_WRITE);
	forget_sent();
	give_responses(0, 3, 15);
	give_responses(5, 16, 15);
	GIVE_ANSWER(RV_ACK, 16);
	assert_int_equal(expect(RV_READ_RETRY, 3).control, 2);
	expect_silence();
	expect_no_completion();
	assert_true(untouched(3 * MTU, 13 * MTU));
	give_responses(3, 5, 15);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_completion(2, ROVE_WC_SUCCESS);
	assert_memory_equal(rig.memory, rig.pattern, 16 * MTU);
}

static bool
is_flagged_when_repeated(uint32_t psn, bool by_read_retry)
{
	forget_sent();
	if (by_read_retry)
		GIVE(RV_READ_RETRY, .psn = psn, .control = 1);
	else
		GIVE(RV_READ_REQUEST, .psn = psn, TO(0, MTU - 1));
	return expect(RV_READ_RESPONSE_ONLY, psn).solicited;
}

SELECTIVE_TEST(a_repeated_response_is_flagged_unless_it_is_known_to_be_the_same)
{
	for (int by_read_retry = 0; by_read_retry < 2; by_read_retry++) {
		rig_connect(rig.qp, PEER_QPN);
		GIVE(RV_READ_REQUEST, .psn = 0, TO(0, MTU - 1));
		assert_int_equal(POOL(DIGESTS), 0);
		assert_true(is_flagged_when_repeated(0, by_read_retry));
		GIVE(RV_READ_REQUEST, .psn = 1, TO(0, MTU - 1));
		assert_false(expect(RV_READ_RESPONSE_ONLY, 1).solicited);
		for (int bit = 0; bit < 8 * (MTU - 1); bit++) {
			assert_false(is_flagged_when_repeated(1, by_read_retry));
			rig.memory[bit / 8] ^= 1 << bit % 8;
			assert_true(is_flagged_when_repeated(1, by_read_retry));
			/* The requester may have missed that one too. */
			assert_true(is_flagged_when_repeated(1, by_read_retry));
			rig.memory[bit / 8] ^= 1 << bit % 8;
		}
		pass_time(SECOND + SLACK);
		assert_int_equal(POOL(DIGESTS), 0);
	}
}

SELECTIVE_TEST(after_a_flagged_response_later_reads_are_done_again)
{
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 8)));
	POST(2, ROVE_WR_RDMA_READ, LIST(SGE(8, 8)));
	forget_sent();
	GIVE(RV_READ_RESPONSE_ONLY, .psn = 1, .len = 8, .payload = (const uint8_t *)"11111111");
	GIVE(RV_READ_RESPONSE_ONLY, .psn = 0, .len = 8, .payload = (const uint8_t *)"22222222",
	     .solicited = true);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_no_completion();
	POST(3, ROVE_WR_RDMA_READ, LIST(SGE(16, 8)));
	expect(RV_READ_REQUEST, 1);
	expect_silence();
	GIVE(RV_READ_RESPONSE_ONLY, .psn = 1, .len = 8, .payload = (const uint8_t *)"33333333",
	     .solicited = true);
	expect_completion(2, ROVE_WC_SUCCESS);
	assert_memory_equal(rig.memory, "2222222233333333", 16);
	expect(RV_READ_REQUEST, 2);
	assert_int_equal(rig.qp->rc.req.retries_left, rig.attr.retry_cnt);
}

SELECTIVE_TEST(a_read_retry_is_no_longer_than_the_window)
{
	rig.attr.modes &= ~ROVE_QP_NO_CONGESTION_CONTROL;
	rig_connect(rig.qp, PEER_QPN);
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 32 * MTU)));
	forget_sent();
	give_responses(0, 1, 31);
	give_responses(23, 32, 31);
	/* So heavy a loss leaves a window of what got through. */
	assert_in_range(expect(RV_READ_RETRY, 1).control, 1, 10);
}

SELECTIVE_TEST(reordered_responses_cause_no_resend)
{
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 16 * MTU)));
	forget_sent();
	give_responses(1, RV_REORDERING, 15);
	give_responses(0, 1, 15);
	give_responses(RV_REORDERING, 16, 15);
	expect_completion(1, ROVE_WC_SUCCESS);
	pass_time(TIMEOUT_NS);
	expect_silence();
}

SELECTIVE_TEST(a_sack_of_what_was_never_sent_is_dropped)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 10 * MTU)));
	forget_sent();
	GIVE(RV_SACK, .psn = 11);
	GIVE(RV_SACK, .control = 11);
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 10)));
	GIVE(RV_SACK, .control = 5, RUNS(RUN(5, 2), RUN(1, 2)));
	GIVE(RV_SACK, .control = 1, RUNS(RUN(1, 0)));
	GIVE(RV_SACK, .control = 1, RUNS(1));
	assert_int_equal(COUNTER(DROP_STALE_RESPONSE), 6);
	expect_silence();
	expect_no_completion();
}

RIG_TEST(a_qp_that_has_not_agreed_stays_standard)
{
	QUEUE(RV_PROBE, .control = 1 << 16);
	QUEUE(RV_READ_RETRY, .control = 1);
	GIVE(RV_SACK);
	expect_silence();
	assert_int_equal(COUNTER(DROP_NOT_AGREED), 3);
	GIVE(RV_WRITE_ONLY, .psn = 1);
	expect_answer(RV_NAK_SEQUENCE, 0);
}

RIG_TEST(unknown_modes_are_refused)
{
	struct rove_qp_attr attr = {sizeof(attr), ROVE_QPS_INIT, .modes = 8};

	assert_refused(rove_qp_modify(rig_create_qp(), &attr,
				      ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS | ROVE_QP_MODES),
		       EINVAL, "unknown QP modes 0x8");
	assert_refused(rove_qp_modify(rig.qp, &rig.attr, ROVE_QP_MODES), EINVAL, "ROVE_QP_MODES");
}
