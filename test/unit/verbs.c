/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of the API: states, attributes, queues, regions and notification. */

#include <sys/mman.h>

#include "rig.h"

RIG_TEST(work_is_refused_until_the_state_allows_it)
{
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	assert_refused(TRY_RECV(rig.qp, 0), EINVAL, "INIT");
	assert_ok(rig_move(rig.qp, ROVE_QPS_INIT));
	POST_RECV(1, SGE(0, 8));
	GIVE(RV_SEND_ONLY, .len = 8);
	assert_int_equal(COUNTER(DROP_QP_STATE), 1);
	assert_ok(rig_move(rig.qp, ROVE_QPS_RTR));
	assert_refused(TRY_SEND(rig.qp, 0), EINVAL, "RTS");
	GIVE(RV_SEND_ONLY, .len = 8);
	expect_completion(1, ROVE_WC_SUCCESS);
}

RIG_TEST(a_wrong_transition_names_what_is_wrong)
{
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTS), EINVAL, "from RESET to RTS");
	rig.attr.state = ROVE_QPS_INIT;
	assert_refused(rove_qp_modify(rig.qp, &rig.attr, ROVE_QP_STATE), EINVAL,
		       "needs ROVE_QP_ACCESS_FLAGS");
	assert_refused(rove_qp_modify(rig.qp, &rig.attr,
				      ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS | ROVE_QP_SQ_PSN),
		       EINVAL, "does not take ROVE_QP_SQ_PSN");
}

RIG_TEST(a_wrong_attribute_is_refused_and_changes_nothing)
{
	struct rove_qp_attr now = {.size = sizeof(now)};

	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	assert_ok(rig_move(rig.qp, ROVE_QPS_INIT));
	rig.attr.path_mtu = 300;
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTR), EINVAL, "path MTU is 300");
	rig.attr.path_mtu = 512;
	rig.attr.av.sgid_index = 1;
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTR), EINVAL, "one IP version");
	rig.attr.av.sgid_index = 0;
	assert_ok(rig_move(rig.qp, ROVE_QPS_RTR));
	rig.attr.rnr_retry = 8;
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTS), EINVAL, "rnr_retry is 8");

	assert_ok(rove_qp_query(rig.qp, &now));
	assert_int_equal(now.state, ROVE_QPS_RTR);
	assert_int_equal(now.path_mtu, 512);
	assert_int_equal(now.retry_cnt, 0);
}

RIG_TEST(reserved_members_must_be_zero)
{
	struct rove_cq_attr cq_attr = {sizeof(cq_attr), .cqe = 1, .reserved = 1};
	struct rove_cq *cq;

	assert_refused(rove_cq_create(rig.device, &cq_attr, &cq), EINVAL, "struct rove_cq_attr");
	assert_refused(rove_post_recv(rig.qp, &(struct rove_recv_wr){.reserved = 1}, 1), EINVAL,
		       "struct rove_recv_wr");
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	assert_ok(rig_move(rig.qp, ROVE_QPS_INIT));
	rig.attr.av.reserved[3] = 1;
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTR), EINVAL, "struct rove_av");
}

RIG_TEST(a_list_is_refused_where_it_would_be_ignored)
{
	struct rove_sge sge = {.length = 8};
	struct rove_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = ROVE_WR_ATOMIC_WRITE};

	assert_refused(rove_post_send(rig.qp, &wr, 1), EINVAL, "takes no scatter/gather list");
}

RIG_TEST(the_error_state_flushes_what_is_and_what_gets_posted)
{
	POST(1, ROVE_WR_SEND);
	POST_RECV(2, SGE(0, 8));
	assert_ok(rig_move(rig.qp, ROVE_QPS_ERR));
	POST(3, ROVE_WR_SEND);
	POST_RECV(4, SGE(0, 8));
	for (int id = 1; id <= 4; id++)
		expect_completion(id, ROVE_WC_WR_FLUSH_ERR);
	pass_time(10 * TIMEOUT_NS);
	assert_int_equal(sent(), 1);
}

RIG_TEST(nothing_survives_a_reset)
{
	POST(1, ROVE_WR_SEND);
	POST_RECV(2, SGE(0, 4 * MTU));
	GIVE(RV_SEND_FIRST, .psn = 0, .len = MTU);
	GIVE(RV_SEND_LAST, .psn = 5, .len = MTU);
	GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
	rig_connect(rig.qp, PEER_QPN);
	forget_sent();

	pass_time(10 * TIMEOUT_NS);
	expect_silence();
	expect_no_completion();
	GIVE(RV_WRITE_ONLY, .psn = 0, .ack_req = true);
	assert_int_equal(expect(RV_ACKNOWLEDGE, 0).msn, 1);
	POST(3, ROVE_WR_SEND);
	expect(RV_SEND_ONLY, 0);
}

RIG_TEST(inline_pieces_must_fit_together)
{
	assert_refused(TRY_SEND(rig.qp, LIST(SGE(0, 40), SGE(0, 25)), .flags = ROVE_SEND_INLINE),
		       EINVAL, "65 inline bytes");
	assert_refused(
		TRY_SEND(rig.qp, LIST(SGE(0, 8), SGE(0, UINT32_MAX)), .flags = ROVE_SEND_INLINE),
		EINVAL, "inline bytes");
	expect_silence();
}

RIG_TEST(a_malformed_request_is_refused)
{
	assert_refused(TRY_SEND(rig.qp, .opcode = 99), EINVAL, "opcode 99");
	assert_refused(TRY_SEND(rig.qp, .flags = 0x8000), EINVAL, "flags");
	assert_refused(TRY_SEND(rig.qp, .num_sge = 5), EINVAL, "takes 4");
	assert_refused(TRY_SEND(rig.qp, LIST(SGE(0, 1u << 31), SGE(0, 1))), EINVAL, "2 GiB");
}

RIG_TEST(a_burst_is_posted_up_to_a_full_queue)
{
	struct rove_send_wr sends[DEPTH + 3] = {0};
	struct rove_recv_wr receives[DEPTH + 3] = {0};

	assert_int_equal(rove_post_send(rig.qp, sends, RTE_DIM(sends)), DEPTH);
	assert_refused(rove_post_send(rig.qp, sends, 1), ENOMEM, "full");
	assert_int_equal(rove_post_recv(rig.qp, receives, RTE_DIM(receives)), DEPTH);
	assert_int_equal(sent(), DEPTH);
}

RIG_TEST(an_overrun_keeps_what_fitted_and_acknowledges_no_more)
{
	struct rove_wc wc[300];

	for (uint32_t psn = 0; psn <= 256; psn++) {
		POST_RECV(psn, SGE(0, 8));
		forget_sent();
		GIVE(RV_SEND_ONLY, .psn = psn, .ack_req = true);
	}
	expect_answer(RV_NAK_REMOTE_OPERATION, 256);
	expect_failed("overran");
	assert_int_equal(rove_cq_poll(rig.cq, wc, RTE_DIM(wc)), 256);
	assert_int_equal(wc[255].wr_id, 255);
	assert_refused(rove_cq_poll(rig.cq, wc, 1), EOVERFLOW, "overran");
}

RIG_TEST(an_armed_queue_notifies_once)
{
	int fd = rove_cq_fd(rig.cq);

	for (int id = 0; id < 3; id++)
		POST(id, ROVE_WR_SEND);
	GIVE_ANSWER(RV_ACK, 0);
	assert_ok(rove_cq_arm(rig.cq));
	assert_false(is_readable(fd, 0));
	GIVE_ANSWER(RV_ACK, 2);
	assert_true(is_readable(fd, 0));
	assert_ok(rove_cq_arm(rig.cq));
	assert_false(is_readable(fd, 0));
	assert_int_equal(rove_cq_poll(rig.cq, (struct rove_wc[4]){0}, 4), 3);
}

static void
count_call(void *calls)
{
	++*(int *)calls;
}

RIG_TEST(a_queue_can_notify_by_a_call)
{
	int calls = 0;
	struct rove_cq_attr attr = {sizeof(attr), 4, .context = &calls, .notify = count_call};
	struct rove_qp *qp;
	struct rove_cq *cq;

	assert_ok(rove_cq_create(rig.device, &attr, &cq));
	rig.init.recv_cq = cq;
	qp = rig_create_qp();
	assert_ok(rig_move(qp, ROVE_QPS_ERR));
	assert_ok(TRY_RECV(qp, 0));
	assert_ok(rove_cq_arm(cq));
	assert_int_equal(calls, 0);
	assert_ok(TRY_RECV(qp, 0));
	assert_ok(TRY_RECV(qp, 0));
	assert_int_equal(calls, 1);
	rig_destroy_qps();
	assert_ok(rove_cq_destroy(cq));
}

RIG_TEST(discarding_keeps_the_completions_of_other_qps)
{
	struct rove_qp *other = rig_create_qp();

	assert_ok(rig_move(rig.qp, ROVE_QPS_ERR));
	assert_ok(rig_move(other, ROVE_QPS_ERR));
	for (int id = 0; id < 4; id++)
		assert_ok(TRY_RECV(id % 2 ? rig.qp : other, .wr_id = id));
	rove_cq_discard(rig.cq, rove_qp_num(other));
	expect_completion(1, ROVE_WC_WR_FLUSH_ERR);
	expect_completion(3, ROVE_WC_WR_FLUSH_ERR);
	expect_no_completion();
}

RIG_TEST(an_acknowledgement_makes_room_in_the_send_queue)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND);
	assert_int_equal(rove_qp_send_room(rig.qp), DEPTH - 2);
	GIVE_ANSWER(RV_ACK, 0);
	assert_int_equal(rove_qp_send_room(rig.qp), DEPTH - 1);
}

RIG_TEST(objects_in_use_are_not_destroyed)
{
	assert_refused(rove_cq_destroy(rig.cq), EBUSY, "still serves");
	assert_refused(rove_pd_destroy(rig.pd), EBUSY, "still has");
	assert_refused(rove_device_close(rig.device), EBUSY, "still has");
}

RIG_TEST(memory_that_would_fault_is_not_registered)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rove_mr_attr attr = {sizeof(attr), page, 4096, .access = ROVE_ACCESS_LOCAL_WRITE};
	struct rove_mr *mr;

	assert_refused(rove_mr_register(rig.pd, &attr, &mr), EFAULT, "writable");
	munmap(page, 4096);
	attr.access = 0;
	assert_refused(rove_mr_register(rig.pd, &attr, &mr), EFAULT, "mapped");
	attr.access = ROVE_ACCESS_REMOTE_WRITE;
	assert_refused(rove_mr_register(rig.pd, &attr, &mr), EINVAL, "LOCAL_WRITE");
	attr = (struct rove_mr_attr){sizeof(attr), rig.memory, 16, .iova = UINT64_MAX - 7};
	assert_refused(rove_mr_register(rig.pd, &attr, &mr), EINVAL, "2^64");
}

RIG_TEST(structs_of_other_releases_are_understood)
{
	struct {
		struct rove_cq_attr attr;
		uint64_t later;
	} longer = {{sizeof(longer), .cqe = 1}, 1};
	struct rove_device_info shorter = {offsetof(struct rove_device_info, max_qp), .max_qp = 5};
	struct rove_cq *cq;

	assert_refused(rove_cq_create(rig.device, &longer.attr, &cq), ENOTSUP, "later Rove");
	longer.later = 0;
	assert_ok(rove_cq_create(rig.device, &longer.attr, &cq));
	assert_ok(rove_cq_destroy(cq));
	longer.attr.size = 0;
	assert_refused(rove_cq_create(rig.device, &longer.attr, &cq), EINVAL, "size member");

	assert_ok(rove_device_query(rig.device, &shorter));
	assert_string_equal(shorter.name, "rig");
	assert_int_equal(shorter.max_qp, 5);
}

/* Both lists name the same 64 MiB 32 times, so the test needs little memory. */
RIG_TEST(a_message_of_two_gib_arrives)
{
	const size_t piece = 64 << 20;
	uint64_t *from =
		mmap(NULL, 2 * piece, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *to = (uint8_t *)from + piece;
	struct rove_mr *mr = rig_register(from, 2 * piece, ROVE_ACCESS_LOCAL_WRITE);
	struct rove_sge sources[32], targets[32];
	struct rove_qp *peer;

	for (size_t i = 0; i < piece / sizeof(*from); i++)
		from[i] = i;
	for (int i = 0; i < 32; i++) {
		sources[i] = (struct rove_sge){(uintptr_t)from, piece, rove_mr_lkey(mr)};
		targets[i] = (struct rove_sge){(uintptr_t)to, piece, rove_mr_lkey(mr)};
	}
	rig.init.max_send_sge = rig.init.max_recv_sge = 32;
	rig.attr.path_mtu = 4096;
	rig.qp = rig_create_qp();
	peer = rig_pair();
	assert_ok(TRY_RECV(peer, 1, .sg_list = targets, .num_sge = 32));
	POST(2, ROVE_WR_SEND, .sg_list = sources, .num_sge = 32);
	settle();
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).byte_len, 1u << 31);
	expect_completion(2, ROVE_WC_SUCCESS);
	assert_int_equal(memcmp(to, from, piece), 0);
	rig_deregister(mr);
	munmap(from, 2 * piece);
}
