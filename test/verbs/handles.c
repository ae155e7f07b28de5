/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls on objects that were destroyed, or whose handles were overwritten. */

#include <errno.h>

#include "end.h"

static void
assert_not_made(const void *object)
{
	assert_null(object);
	assert_int_equal(errno, EINVAL);
}

PAIR_TEST(an_overwritten_handle_destroys_nothing)
{
	uint32_t *handles[] = {&near.qp->handle, &near.mr->handle, &near.cq->handle,
			       &near.pd->handle};

	for (int i = 0; i < 4; i++)
		*handles[i] ^= 0xdeadbeef;
	assert_int_equal(ibv_destroy_qp(near.qp), ENOENT);
	assert_int_equal(ibv_dereg_mr(near.mr), ENOENT);
	assert_int_equal(ibv_destroy_cq(near.cq), ENOENT);
	assert_int_equal(ibv_dealloc_pd(near.pd), ENOENT);
	assert_int_equal(ibv_resize_cq(near.cq, DEPTH), EINVAL);
	assert_int_equal(ibv_modify_qp(near.qp, &(struct ibv_qp_attr){0}, IBV_QP_STATE), EINVAL);
	assert_not_made(ibv_reg_mr(near.pd, near.bytes, 1, 0));
	for (int i = 0; i < 4; i++)
		*handles[i] ^= 0xdeadbeef;

	assert_int_equal(end_receive(&far, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, 0), 0);
	end_await(&far, IBV_WC_SUCCESS);
}

PAIR_TEST(a_destroyed_object_is_refused)
{
	struct ibv_cq *cq = ibv_create_cq(near.context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC};
	struct ibv_pd *pd = ibv_alloc_pd(near.context);
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_int_equal(ibv_destroy_qp(qp), ENOENT);
	assert_int_equal(ibv_query_qp(qp, &(struct ibv_qp_attr){0}, 0, &attr), EINVAL);
	assert_int_equal(ibv_post_send(qp, &(struct ibv_send_wr){0}, &bad), EINVAL);

	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_int_equal(ibv_destroy_cq(cq), ENOENT);
	assert_int_equal(ibv_poll_cq(cq, 1, &(struct ibv_wc){0}), -EINVAL);
	assert_not_made(ibv_create_qp(pd, &attr));

	assert_int_equal(ibv_dealloc_pd(pd), 0);
	assert_int_equal(ibv_dealloc_pd(pd), ENOENT);
	assert_not_made(ibv_reg_mr(pd, near.bytes, 1, 0));
}
