/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues, draining, resizing, solicited notification, and the events of all. */

#include "rig.h"

static struct rove_srq *srq;
static struct rove_qp *other;

static int
share(void **state)
{
	struct rove_srq_attr attr = {sizeof(attr), &srq, .max_wr = 4, .max_sge = 2};

	rig_setup(state);
	assert_ok(rove_srq_create(rig.pd, &attr, &srq));
	rig.init.srq = srq;
	rig_connect(other = rig_create_qp(), PEER_QPN);
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	return 0;
}

static int
unshare_all(void **state)
{
	assert_refused(rove_srq_destroy(srq), EBUSY, "2 QPs");
	rig_destroy_qps();
	assert_ok(rove_srq_destroy(srq));
	expect_no_event();
	return rig_teardown(state);
}

#define SRQ_TEST(name) TEST_WITH(name, share, unshare_all)

static int
offer(uint64_t id)
{
	return rove_post_srq_recv(srq, &(struct rove_recv_wr){id, LIST(SGE(id * 1000, 1000))}, 1);
}

static int
change(uint32_t mask, uint32_t value)
{
	return rove_srq_modify(srq, ATTR(rove_srq_attr, .max_wr = value, .limit = value), mask);
}

SRQ_TEST(interleaved_messages_keep_the_receives_that_they_began_in)
{
	GIVE(RV_SEND_ONLY, .len = 8);
	expect_answer(RV_RNR_NAK | RNR_TIMER, 0);
	assert_ok(offer(1));
	assert_ok(offer(2));
	GIVE(RV_SEND_FIRST, .len = MTU);
	GIVE(RV_SEND_ONLY, .qpn = rove_qp_num(other), .len = 8);
	GIVE(RV_SEND_LAST, .psn = 1, .len = 4);
	assert_int_equal(expect_completion(2, ROVE_WC_SUCCESS).qp_num, rove_qp_num(other));
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).qp_num, rove_qp_num(rig.qp));
	assert_memory_equal(rig.memory + 1000, rig.pattern, MTU + 4);
	assert_refused(TRY_RECV(rig.qp, 0), EINVAL, "shared");
}

SRQ_TEST(a_failed_qp_flushes_only_the_receive_that_it_holds)
{
	assert_ok(offer(1));
	assert_ok(offer(2));
	GIVE(RV_SEND_FIRST, .len = MTU);
	assert_ok(rig_move(rig.qp, ROVE_QPS_ERR));
	expect_completion(1, ROVE_WC_WR_FLUSH_ERR);
	assert_ptr_equal(expect_event(ROVE_EVENT_QP_LAST_WQE_REACHED).qp, rig.qp);
	GIVE(RV_SEND_ONLY, .qpn = rove_qp_num(other), .len = 8);
	expect_completion(2, ROVE_WC_SUCCESS);
	/* Destroying this QP must discard its event. */
	assert_ok(rig_move(other, ROVE_QPS_ERR));
}

SRQ_TEST(the_limit_fires_once)
{
	struct rove_srq_attr attr = {.size = sizeof(attr)};
	int fd = rove_event_fd(rig.device);

	for (int id = 0; id < 3; id++)
		assert_ok(offer(id));
	assert_refused(change(ROVE_SRQ_LIMIT, 5), EINVAL, "limit");
	assert_ok(change(ROVE_SRQ_LIMIT, 2));
	GIVE(RV_SEND_ONLY, .psn = 0);
	assert_false(is_readable(fd, 0));
	GIVE(RV_SEND_ONLY, .psn = 1);
	assert_true(is_readable(fd, 0));
	assert_ptr_equal(expect_event(ROVE_EVENT_SRQ_LIMIT_REACHED).context, &srq);
	GIVE(RV_SEND_ONLY, .psn = 2);
	assert_false(is_readable(fd, 0));
	assert_ok(rove_srq_query(srq, &attr));
	assert_int_equal(attr.limit, 0);
}

SRQ_TEST(resizing_keeps_the_receives_in_order)
{
	assert_ok(offer(9));
	GIVE(RV_SEND_ONLY, .psn = 0);
	expect_completion(9, ROVE_WC_SUCCESS);
	for (int id = 1; id <= 4; id++)
		assert_ok(offer(id));
	assert_refused(offer(5), ENOMEM, "full");
	assert_refused(change(ROVE_SRQ_MAX_WR, 3), EINVAL, "holds 4");
	assert_ok(change(ROVE_SRQ_MAX_WR, 5));
	assert_ok(offer(5));
	for (uint32_t id = 1; id <= 5; id++) {
		GIVE(RV_SEND_ONLY, .psn = id);
		expect_completion(id, ROVE_WC_SUCCESS);
	}
}

RIG_TEST(a_resized_cq_keeps_its_completions)
{
	for (int id = 0; id < 4; id++)
		POST(id, ROVE_WR_SEND);
	GIVE_ANSWER(RV_ACK, 3);
	expect_completion(0, ROVE_WC_SUCCESS);
	assert_refused(rove_cq_resize(rig.cq, 2), EINVAL, "holds 3");
	assert_ok(rove_cq_resize(rig.cq, 3));
	for (int id = 1; id < 4; id++)
		expect_completion(id, ROVE_WC_SUCCESS);
}

RIG_TEST(an_overrun_raises_an_event_on_the_cq_and_on_the_qp)
{
	assert_ok(rove_cq_resize(rig.cq, 1));
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND);
	GIVE_ANSWER(RV_ACK, 1);
	assert_ptr_equal(expect_event(ROVE_EVENT_CQ_ERR).cq, rig.cq);
	assert_ptr_equal(expect_event(ROVE_EVENT_QP_FATAL).qp, rig.qp);
	expect_no_event();
}

RIG_TEST(solicited_arming_wakes_for_solicited_messages_and_errors)
{
	int fd = rove_cq_fd(rig.cq);

	for (int id = 0; id < 3; id++)
		POST_RECV(id, SGE(0, 8));
	POST(5, ROVE_WR_SEND, .flags = ROVE_SEND_SOLICITED);
	assert_true(expect(RV_SEND_ONLY, 0).solicited);
	assert_ok(rove_cq_arm_solicited(rig.cq));
	GIVE_ANSWER(RV_ACK, 0);
	GIVE(RV_SEND_ONLY, .psn = 0);
	assert_false(is_readable(fd, 0));
	GIVE(RV_SEND_ONLY, .psn = 1, .solicited = true);
	assert_true(is_readable(fd, 0));
	assert_ok(rove_cq_arm_solicited(rig.cq));
	assert_ok(rig_move(rig.qp, ROVE_QPS_ERR));
	assert_true(is_readable(fd, 0));
}

RIG_TEST(the_first_packet_in_rtr_raises_an_event)
{
	for (enum rove_qp_state to = ROVE_QPS_RESET; to <= ROVE_QPS_RTR; to++)
		assert_ok(rig_move(rig.qp, to));
	GIVE(RV_WRITE_ONLY, .psn = 0);
	expect_event(ROVE_EVENT_COMM_EST);
	GIVE(RV_WRITE_ONLY, .psn = 1);
	expect_no_event();
}

RIG_TEST(a_bad_write_with_immediate_fails_its_receive_instead_of_raising_an_event)
{
	POST_RECV(1, SGE(0, 8));
	GIVE(RV_WRITE_ONLY_IMM, TO(MEMORY_SIZE, 8), .len = 8);
	expect_completion(1, ROVE_WC_LOC_ACCESS_ERR);
	expect_answer(RV_NAK_REMOTE_ACCESS, 0);
	expect_no_event();
}

RIG_TEST(draining_finishes_what_has_begun_and_holds_the_rest)
{
	struct rove_qp_attr attr = {sizeof(attr), .state = ROVE_QPS_SQD, .retry_cnt = 1};

	POST(1, ROVE_WR_SEND, LIST(SGE(0, 2 * RV_BURST * MTU)));
	assert_ok(rig_move(rig.qp, ROVE_QPS_SQD));
	POST(2, ROVE_WR_SEND);
	settle();
	assert_int_equal(sent(), 2 * RV_BURST);
	forget_sent();
	assert_refused(rove_qp_modify(rig.qp, &attr, ROVE_QP_RETRY_CNT), EBUSY, "draining");
	expect_no_event();

	GIVE_ANSWER(RV_ACK, 2 * RV_BURST - 1);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_event(ROVE_EVENT_SQ_DRAINED);
	assert_ok(rove_qp_modify(rig.qp, &attr, ROVE_QP_RETRY_CNT));
	pass_time(100 * TIMEOUT_NS);
	expect_silence();
	assert_ok(rig_move(rig.qp, ROVE_QPS_RTS));
	settle();
	expect(RV_SEND_ONLY, 2 * RV_BURST);
	assert_ok(rove_qp_query(rig.qp, &attr));
	assert_true(attr.retry_cnt == 1 && attr.max_rd_atomic == RD_ATOMIC && !attr.sq_draining);
}

RIG_TEST(one_qps_error_leaves_the_others_running)
{
	rig_connect(other = rig_create_qp(), PEER_QPN);
	QUEUE(RV_WRITE_MIDDLE, .qpn = rove_qp_num(other), .len = MTU);
	GIVE(RV_WRITE_ONLY, TO(0, 8), .len = 8, .ack_req = true);
	expect_answer(RV_NAK_INVALID_REQUEST, 0);
	expect_answer(RV_ACK, 0);
	assert_memory_equal(rig.memory, rig.pattern, 8);
}
