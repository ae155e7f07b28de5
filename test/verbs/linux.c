/* SPDX-License-Identifier: BSD-3-Clause */
/* Where verbs leaves room, rove0 grants and refuses what Linux with an adapter does. */

#include <unistd.h>

#include "end.h"

#define TO_INIT (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                                          \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS                                                                                 \
	(IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | \
	 IBV_QP_MAX_QP_RD_ATOMIC)

/* Connects the ends again, with a new QP at the near one. Returns what that was granted. */
static struct ibv_qp_cap
replace_near_qp(struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr init = {
		.send_cq = near.cq, .recv_cq = near.cq, .cap = cap, .qp_type = IBV_QPT_RC};

	assert_int_equal(ibv_destroy_qp(near.qp), 0);
	assert_non_null(near.qp = ibv_create_qp(near.pd, &init));
	end_move(&far, IBV_QPS_RESET);
	end_connect(&near, end_describe(&far));
	end_connect(&far, end_describe(&near));
	return init.cap;
}

static int
post(struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	wr.send_flags |= IBV_SEND_SIGNALED;
	return ibv_post_send(near.qp, &wr, &bad);
}

PAIR_TEST(the_room_of_the_gather_list_holds_inline_data_unasked)
{
	char text[80] = "no region holds these bytes";
	struct ibv_sge sge = {(uintptr_t)text, sizeof(text), 0};

	assert_int_equal(replace_near_qp((struct ibv_qp_cap){1, 1, 1, 1, 0}).max_inline_data, 64);
	assert_int_equal(replace_near_qp((struct ibv_qp_cap){1, 1, 5, 1, 0}).max_inline_data, 128);
	assert_int_equal(end_receive(&far, 0), 0);
	assert_int_equal(post((struct ibv_send_wr){0, NULL, &sge, 1, IBV_WR_SEND,
						   .send_flags = IBV_SEND_INLINE}),
			 0);
	assert_int_equal(end_await(&far, IBV_WC_SUCCESS).byte_len, sizeof(text));
	assert_memory_equal(far.bytes, text, sizeof(text));
}

PAIR_TEST(work_queues_are_rounded_up_to_a_power_of_two)
{
	struct ibv_qp_cap cap = replace_near_qp((struct ibv_qp_cap){5, 9, 1, 3, 0});
	struct ibv_srq_init_attr init = {.attr = {9, 3, 0}};

	assert_int_equal(cap.max_send_wr, 8);
	assert_int_equal(cap.max_recv_wr, 16);
	assert_int_equal(cap.max_recv_sge, 4);
	for (int i = 0; i < 16; i++)
		assert_int_equal(end_receive(&near, i), 0);
	assert_int_equal(end_receive(&near, 16), ENOMEM);
	assert_int_equal(ibv_destroy_srq(ibv_create_srq(near.pd, &init)), 0);
	assert_int_equal(init.attr.max_wr, 16);
}

PAIR_TEST(a_completion_queue_holds_more_than_was_asked_for)
{
	struct ibv_device_attr limits;

	assert_int_equal(ibv_resize_cq(far.cq, 16), 0);
	assert_int_equal(far.cq->cqe, 31);
	for (int i = 0; i < 31; i++)
		assert_int_equal(end_receive(&far, i), 0);
	end_move(&far, IBV_QPS_ERR);
	for (int i = 0; i < 31; i++)
		end_await(&far, IBV_WC_WR_FLUSH_ERR);

	assert_int_equal(ibv_query_device(far.context, &limits), 0);
	assert_int_equal(ibv_resize_cq(far.cq, limits.max_cqe), 0);
	assert_int_equal(ibv_resize_cq(far.cq, limits.max_cqe + 1), EINVAL);
	assert_int_equal(ibv_resize_cq(far.cq, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(far.cq, -1), EINVAL);
}

/* Each required bit is left out in turn, and then each bit that does not belong is added. */
static void
assert_mask_is_exact(struct ibv_qp_attr *attr, enum ibv_qp_state state, int required, int optional)
{
	attr->cur_qp_state = state - 1;
	attr->qp_state = state;
	for (int bit = IBV_QP_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1)
		if (!(bit & optional))
			assert_int_equal(ibv_modify_qp(near.qp, attr, required ^ bit), EINVAL);
	assert_int_equal(ibv_modify_qp(near.qp, attr, required | 1 << 30), EOPNOTSUPP);
	assert_int_equal(ibv_modify_qp(near.qp, attr, required | optional), 0);
}

PAIR_TEST(a_change_of_state_needs_its_whole_mask_and_takes_no_more)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(near.qp, &attr, IBV_QP_AV, &init), 0);
	end_move(&near, IBV_QPS_RESET);
	attr.qp_state = IBV_QPS_ERR;
	assert_int_equal(ibv_modify_qp(near.qp, &attr, IBV_QP_STATE), EINVAL);
	assert_mask_is_exact(&attr, IBV_QPS_INIT, TO_INIT, 0);
	assert_mask_is_exact(&attr, IBV_QPS_RTR, TO_RTR, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX);
	assert_mask_is_exact(&attr, IBV_QPS_RTS, TO_RTS,
			     IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER |
				     IBV_QP_PATH_MIG_STATE);
}

PAIR_TEST(attributes_that_overflow_their_fields_still_connect)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(near.qp, &attr, IBV_QP_AV, &init), 0);
	end_move(&near, IBV_QPS_RESET);
	attr.dest_qp_num |= 0xff000000;
	attr.ah_attr.sl = attr.retry_cnt = attr.min_rnr_timer = 200;
	attr.qp_state = IBV_QPS_INIT;
	assert_int_equal(ibv_modify_qp(near.qp, &attr, TO_INIT), 0);
	attr.qp_state = IBV_QPS_RTR;
	assert_int_equal(ibv_modify_qp(near.qp, &attr, TO_RTR), 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(near.qp, &attr, TO_RTS), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 8, IBV_SEND_SIGNALED), 0);
	end_await(&near, IBV_WC_SUCCESS);
}

PAIR_TEST(each_cpu_has_a_completion_vector)
{
	int last = sysconf(_SC_NPROCESSORS_ONLN) - 1;
	struct ibv_cq *cq = ibv_create_cq(near.context, 1, NULL, NULL, last);

	assert_non_null(cq);
	assert_int_equal(ibv_destroy_cq(cq), 0);
}

PAIR_TEST(an_unknown_qp_type_and_an_empty_change_of_a_region_are_invalid)
{
	struct ibv_qp_init_attr init = {.send_cq = near.cq, .recv_cq = near.cq, .qp_type = 77};

	assert_null(ibv_create_qp(near.pd, &init));
	assert_int_equal(errno, EINVAL);
	assert_int_equal(ibv_rereg_mr(near.mr, 0, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_CMD);
}

PAIR_TEST(a_read_depth_of_0_allows_one_read)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD};

	end_move(&near, IBV_QPS_SQD);
	assert_int_equal(ibv_modify_qp(near.qp, &attr, IBV_QP_MAX_QP_RD_ATOMIC), 0);
	end_move(&near, IBV_QPS_RTS);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_READ, 8, IBV_SEND_SIGNALED), 0);
	end_await(&near, IBV_WC_SUCCESS);
}

PAIR_TEST(unknown_send_flags_are_ignored)
{
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 8, ~IBV_SEND_INLINE), 0);
	end_await(&near, IBV_WC_SUCCESS);
}

/* The far end reads one byte through a key of the near end's. */
static void
read_through(uint32_t rkey, enum ibv_wc_status status)
{
	far.peer.rkey = rkey;
	assert_int_equal(end_post(&far, IBV_WR_RDMA_READ, 1, IBV_SEND_SIGNALED), 0);
	end_await(&far, status);
}

PAIR_TEST(a_bind_names_its_window_and_takes_only_the_key_byte)
{
	struct ibv_mr *mr = ibv_reg_mr(near.pd, near.bytes, 1, IBV_ACCESS_MW_BIND);
	struct ibv_mw *mw = ibv_alloc_mw(near.pd, IBV_MW_TYPE_2);
	struct ibv_mw *other = ibv_alloc_mw(near.pd, IBV_MW_TYPE_2);
	uint32_t rkey = ibv_inc_rkey(mw->rkey);
	/* The list is left over from another request, and is ignored. */
	struct ibv_send_wr wr = {.sg_list = &(struct ibv_sge){0}, .num_sge = 1};

	wr.opcode = IBV_WR_BIND_MW;
	wr.bind_mw.mw = mw;
	wr.bind_mw.rkey = (other->rkey & ~0xff) | (rkey & 0xff);
	wr.bind_mw.bind_info =
		(struct ibv_mw_bind_info){mr, (uintptr_t)near.bytes, 1, IBV_ACCESS_REMOTE_READ};
	assert_int_equal(post(wr), 0);
	end_await(&near, IBV_WC_SUCCESS);
	read_through(rkey, IBV_WC_SUCCESS);

	wr.opcode = IBV_WR_LOCAL_INV;
	wr.invalidate_rkey = rkey;
	assert_int_equal(post(wr), 0);
	end_await(&near, IBV_WC_SUCCESS);
	read_through(wr.bind_mw.rkey, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dealloc_mw(mw) | ibv_dealloc_mw(other) | ibv_dereg_mr(mr), 0);
}
