/* SPDX-License-Identifier: BSD-3-Clause */
/* RC QPs of the adapter's own RoCE, as far as they send to another QP of the same process. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "device/queue.h"
#include "kernel/memory.h"
#include "kernel/uverbs.h"

/* What each step from RESET to RTS has to set. */
static const uint32_t required[] = {
	[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
			IBV_QP_MAX_QP_RD_ATOMIC,
};

/* The send ring follows the receive ring in one buffer. */
static void
place_rings(struct qp *qp, const struct mlx5_ib_create_qp *request)
{
	struct work_queue *receive = &qp->rq.work, *send = &qp->sq.work;

	qp->rq.stride = 1U << request->rq_wqe_shift;
	receive->size = request->rq_wqe_count;
	receive->ring = (uint8_t *)(uintptr_t)request->buf_addr;
	receive->record = (record_t *)(uintptr_t)request->db_addr + MLX5_RCV_DBR;
	send->size = request->sq_wqe_count;
	send->ring = receive->ring + (size_t)receive->size * qp->rq.stride;
	send->record = (record_t *)(uintptr_t)request->db_addr + MLX5_SND_DBR;
	receive->user_index = send->user_index = request->uidx;
}

int
rc_qp_create(struct call *call)
{
	struct object *pd = call_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, KIND_PD);
	struct cq *send_cq = call_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, KIND_CQ);
	struct cq *receive_cq = call_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, KIND_CQ);
	struct mlx5_ib_create_qp_resp reply = {.bfreg_index = UINT32_MAX};
	struct mlx5_ib_create_qp request;
	struct uar *uar;
	struct qp *qp;
	int ret;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	if (call_number(call, UVERBS_ATTR_CREATE_QP_TYPE) != IBV_QPT_RC || !request.sq_wqe_count ||
	    !request.rq_wqe_count || request.flags & MLX5_QP_FLAG_SIGNATURE)
		return call_unknown(call, "the adapter's own RoCE, beyond plain RC QPs");
	uar = call_object_by_handle(call, request.bfreg_index, KIND_UAR);
	if (!pd || !send_cq || !receive_cq || !uar)
		return -EINVAL;
	ret = rq_check_ring(request.buf_addr, request.rq_wqe_count, request.rq_wqe_shift) ?:
		      doorbell_record_check(request.db_addr);
	if (ret)
		return ret;
	qp = call_create(call, KIND_LOOPBACK_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->object.release = qp_release;
	work_queue_bind(&qp->rq.work, &qp->object, pd, receive_cq);
	work_queue_bind(&qp->sq.work, &qp->object, pd, send_cq);
	place_rings(qp, &request);
	sq_attach(&qp->sq, uar);
	call_read(call, UVERBS_ATTR_CREATE_QP_CAP, &qp->cap, sizeof(qp->cap));
	call_reply_handle(call, UVERBS_ATTR_CREATE_QP_HANDLE, qp->object.handle);
	call_reply(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &qp->cap, sizeof(qp->cap));
	call_reply_number(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, qp->object.handle);
	call_reply(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return 0;
}

int
rc_qp_modify(struct call *call, struct qp *qp, const struct ib_uverbs_modify_qp *request)
{
	enum ibv_qp_state to = request->qp_state;

	if (!(request->attr_mask & IBV_QP_STATE) || to != qp->state + 1 || to > IBV_QPS_RTS)
		return call_unknown(call, "a change to an RC QP that is no step towards RTS");
	if (required[to] & ~request->attr_mask)
		return -EINVAL;
	if (to == IBV_QPS_RTR) {
		if (!object_find(call->port, KIND_LOOPBACK_QP, request->dest_qp_num))
			return call_unknown(call, "the adapter's own RoCE over the cable");
		qp->peer = request->dest_qp_num;
		rq_set_state(&qp->rq, QUEUE_READY);
	}
	if (to == IBV_QPS_RTS)
		sq_set_state(&qp->sq, QUEUE_READY);
	qp->state = to;
	return 0;
}
