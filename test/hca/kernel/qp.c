/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, changes and describes raw Ethernet QPs, with rings of their own or over an RSS table. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "device/device.h"
#include "device/queue.h"
#include "kernel/memory.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

#define HASH_IPV4 (MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4)
#define HASH_IPV6 (MLX5_RX_HASH_SRC_IPV6 | MLX5_RX_HASH_DST_IPV6)
#define HASH_TCP (MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP)
#define HASH_UDP (MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP)
#define LOOPBACK_FLAGS (MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC)
#define RSS_FLAGS (MLX5_QP_FLAG_TUNNEL_OFFLOADS | LOOPBACK_FLAGS)
#define RING_FLAGS                                                       \
	(RSS_FLAGS | MLX5_QP_FLAG_SIGNATURE | MLX5_QP_FLAG_SCATTER_CQE | \
	 MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX)
#define CREATE_FLAGS                                                                       \
	(IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_UVERBS_QP_CREATE_SCATTER_FCS |  \
	 IB_UVERBS_QP_CREATE_CVLAN_STRIPPING | IB_UVERBS_QP_CREATE_PCI_WRITE_END_PADDING | \
	 IB_UVERBS_QP_CREATE_SQ_SIG_ALL)

void
qp_release(void *object)
{
	struct qp *qp = object;

	if (qp->sq.uar)
		sq_detach(&qp->sq);
}

static int
set_up_rss(struct call *call, struct qp *qp)
{
	struct mlx5_ib_create_qp_rss request;
	uint64_t fields;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	fields = request.rx_hash_fields_mask;
	qp->sees_tunnels = request.flags & MLX5_QP_FLAG_TUNNEL_OFFLOADS;
	qp->table = call_object(call, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE, KIND_RQ_TABLE);
	if (qp->cap.max_send_wr || qp->cap.max_recv_wr || qp->cap.max_recv_sge ||
	    call_attr(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE) || request.flags & ~RSS_FLAGS ||
	    call_number(call, UVERBS_ATTR_CREATE_QP_FLAGS) & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL)
		return -EINVAL;
	if (request.flags & LOOPBACK_FLAGS)
		return call_unknown(call, "loopback to the sending port");
	if (request.comp_mask || request.rx_hash_function != MLX5_RX_HASH_FUNC_TOEPLITZ ||
	    fields & MLX5_RX_HASH_IPSEC_SPI || (fields & MLX5_RX_HASH_INNER && !qp->sees_tunnels))
		return -EOPNOTSUPP;
	/* One QP hashes one version of IP, and one protocol above it. */
	if (!qp->table || request.rx_key_len != RSS_KEY_LEN ||
	    (fields & HASH_IPV4 && fields & HASH_IPV6) || (fields & HASH_TCP && fields & HASH_UDP))
		return -EINVAL;
	/* With nothing to hash, there must be only one queue to choose. */
	if (!fields && qp->table->size > 1)
		return -EINVAL;
	object_use(qp, qp->table);
	qp->hash_fields = fields;
	memcpy(qp->hash_key, request.rx_hash_key, RSS_KEY_LEN);
	return 0;
}

static int
set_up_sq(struct call *call, struct qp *qp, struct object *pd,
	  const struct mlx5_ib_create_qp *request)
{
	struct cq *cq = call_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, KIND_CQ);
	struct uar *uar = call_object_by_handle(call, request->bfreg_index, KIND_UAR);
	struct work_queue *work = &qp->sq.work;
	uint32_t size = request->sq_wqe_count;

	if (!uar || size > QUEUE_MAX_ENTRIES || size & (size - 1))
		return -EINVAL;
	if (!memory_is_mapped(request->sq_buf_addr, size * MLX5_SEND_WQE_BB))
		return -EFAULT;
	work_queue_bind(work, &qp->object, pd, cq);
	work->ring = (uint8_t *)(uintptr_t)request->sq_buf_addr;
	work->record = (record_t *)(uintptr_t)request->db_addr + MLX5_SND_DBR;
	work->size = size;
	work->user_index = request->uidx;
	sq_attach(&qp->sq, uar);
	return 0;
}

static int
set_up_rq(struct call *call, struct qp *qp, struct object *pd,
	  const struct mlx5_ib_create_qp *request)
{
	struct cq *cq = call_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, KIND_CQ);
	int ret = rq_check_ring(request->buf_addr, request->rq_wqe_count, request->rq_wqe_shift);
	struct work_queue *work = &qp->rq.work;

	if (ret)
		return ret;
	work_queue_bind(work, &qp->object, pd, cq);
	work->ring = (uint8_t *)(uintptr_t)request->buf_addr;
	work->record = (record_t *)(uintptr_t)request->db_addr + MLX5_RCV_DBR;
	work->size = request->rq_wqe_count;
	work->user_index = request->uidx;
	qp->rq.stride = 1U << request->rq_wqe_shift;
	qp->rq.strips_vlan =
		call_number(call, UVERBS_ATTR_CREATE_QP_FLAGS) & IBV_QP_CREATE_CVLAN_STRIPPING;
	return 0;
}

static int
set_up_rings(struct call *call, struct qp *qp)
{
	struct object *pd = call_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, KIND_PD);
	struct mlx5_ib_create_qp request;
	int ret;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	if (!call_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, KIND_CQ) ||
	    !call_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, KIND_CQ) ||
	    request.flags & ~RING_FLAGS || qp->cap.max_recv_wr > QUEUE_MAX_ENTRIES ||
	    (!request.sq_wqe_count && !request.rq_wqe_count))
		return -EINVAL;
	if (call_number(call, UVERBS_ATTR_CREATE_QP_FLAGS) &
	    ~(IBV_QP_CREATE_CVLAN_STRIPPING | IB_UVERBS_QP_CREATE_SQ_SIG_ALL))
		return -EOPNOTSUPP;
	if (request.flags & (MLX5_QP_FLAG_SIGNATURE | LOOPBACK_FLAGS))
		return call_unknown(call, "WQE signatures, or loopback to the sending port");
	qp->sees_tunnels = request.flags & MLX5_QP_FLAG_TUNNEL_OFFLOADS;
	ret = doorbell_record_check(request.db_addr);
	if (request.sq_wqe_count && ret == 0)
		ret = set_up_sq(call, qp, pd, &request);
	if (request.rq_wqe_count && ret == 0)
		ret = set_up_rq(call, qp, pd, &request);
	return ret;
}

/* The kernel tells only a DevX context the numbers of the objects behind a QP. */
static void
reply_numbers(struct call *call, const struct qp *qp)
{
	struct mlx5_ib_create_qp_resp reply = {.bfreg_index = UINT32_MAX};

	if (call->context->devx && qp->sq.uar) {
		reply.comp_mask |=
			MLX5_IB_CREATE_QP_RESP_MASK_TISN | MLX5_IB_CREATE_QP_RESP_MASK_SQN;
		reply.tisn = reply.sqn = qp->object.handle;
	}
	if (call->context->devx && qp_receives(qp)) {
		reply.comp_mask |= MLX5_IB_CREATE_QP_RESP_MASK_TIRN |
				   (qp->table ? 0 : MLX5_IB_CREATE_QP_RESP_MASK_RQN);
		reply.tirn = reply.rqn = qp->object.handle;
	}
	if (call->context->devx && qp_receives(qp) && port_read(call->port, SET_SW_STEERING)) {
		reply.comp_mask |= MLX5_IB_CREATE_QP_RESP_MASK_TIR_ICM_ADDR;
		reply.tir_icm_addr = ICM_QPS + qp->object.handle * ICM_LINE;
	}
	call_reply(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
}

int
uverbs_create_qp(struct call *call)
{
	struct qp *qp;
	int ret;

	if (call_number(call, UVERBS_ATTR_CREATE_QP_TYPE) != IBV_QPT_RAW_PACKET)
		return port_does_roce(call->port) ? rc_qp_create(call) : -EOPNOTSUPP;
	if (!port_read(call->port, SET_CAP_NET_RAW))
		return -EPERM;
	if (!call_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, KIND_PD) ||
	    call_number(call, UVERBS_ATTR_CREATE_QP_FLAGS) & ~CREATE_FLAGS)
		return -EINVAL;
	qp = call_create(call, KIND_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->object.release = qp_release;
	call_read(call, UVERBS_ATTR_CREATE_QP_CAP, &qp->cap, sizeof(qp->cap));
	ret = call_attr(call, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE) ? set_up_rss(call, qp) :
									set_up_rings(call, qp);
	if (ret) {
		object_destroy(qp);
		return ret;
	}
	call_reply_handle(call, UVERBS_ATTR_CREATE_QP_HANDLE, qp->object.handle);
	call_reply(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &qp->cap, sizeof(qp->cap));
	call_reply_number(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, qp->object.handle);
	reply_numbers(call, qp);
	return 0;
}

static bool
may_move(enum ibv_qp_state from, enum ibv_qp_state to, uint32_t attributes)
{
	switch (to) {
	case IBV_QPS_RESET:
		return !attributes;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET ? attributes == IBV_QP_PORT :
					       from == IBV_QPS_INIT && !attributes;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT && !attributes;
	case IBV_QPS_RTS:
		return (from == IBV_QPS_RTR || from == IBV_QPS_RTS) && !attributes;
	case IBV_QPS_ERR:
		return from != IBV_QPS_RESET && !attributes;
	default:
		return false;
	}
}

/* The kernel names the state that it has cached, and the firmware refuses if that is wrong. */
static int
move_rings(struct qp *qp, enum ibv_qp_state to)
{
	enum queue_state state = to == IBV_QPS_RESET ? QUEUE_RESET :
				 to == IBV_QPS_ERR   ? QUEUE_ERROR :
						       QUEUE_READY;
	struct work_queue *receive = &qp->rq.work, *send = &qp->sq.work;

	if (receive->size && (state != QUEUE_READY || qp->state == IBV_QPS_RESET)) {
		if (receive->cached_state != receive->state)
			return -EINVAL;
		rq_set_state(&qp->rq, receive->cached_state = state);
	}
	if (send->size && to != IBV_QPS_INIT && to != IBV_QPS_RTR) {
		if (send->cached_state != send->state)
			return -EINVAL;
		sq_set_state(&qp->sq, send->cached_state = state);
	}
	return 0;
}

/* In switchdev mode a send queue's frames go to the vport that its port represents. */
static int
check_port(struct call *call, const struct qp *qp, unsigned int number)
{
	if (!port_has_number(call->port, number))
		return -EINVAL;
	if (number == port_uplink(call->port) || !qp->sq.work.size)
		return 0;
	return number == VERBS_PORT_OF_VF ? call_unknown(call, "sending to a VF's representor") :
					    -EINVAL;
}

int
uverbs_modify_qp(struct call *call)
{
	struct ib_uverbs_modify_qp request;
	enum ibv_qp_state to;
	struct qp *qp;
	int ret;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	if (request.attr_mask >= IBV_QP_DEST_QPN << 1)
		return -EOPNOTSUPP;
	qp = call_object_by_handle(call, request.qp_handle, KIND_LOOPBACK_QP);
	if (qp)
		return rc_qp_modify(call, qp, &request);
	qp = call_object_by_handle(call, request.qp_handle, KIND_QP);
	if (!qp)
		return -EINVAL;
	if (qp->table)
		return -ENOSYS;
	device_catch_up();
	to = request.attr_mask & IBV_QP_STATE ? request.qp_state : qp->state;
	if (!may_move(qp->state, to, request.attr_mask & ~IBV_QP_STATE))
		return -EINVAL;
	ret = request.attr_mask & IBV_QP_PORT ? check_port(call, qp, request.port_num) : 0;
	if (ret == 0)
		ret = move_rings(qp, to);
	if (ret == 0)
		qp->state = to;
	return ret;
}

/* Only a query makes the kernel read the rings' states. Returns -EINVAL for a mix that it lacks. */
static int
refresh_state(struct qp *qp)
{
	struct work_queue *receive = &qp->rq.work, *send = &qp->sq.work;

	receive->cached_state = receive->state;
	send->cached_state = send->state;
	if (!receive->size)
		return 0;
	if (receive->state != QUEUE_READY && send->size && send->state != receive->state)
		return -EINVAL;
	if (receive->state != QUEUE_READY)
		qp->state = receive->state == QUEUE_ERROR ? IBV_QPS_ERR : IBV_QPS_RESET;
	else if (send->state == QUEUE_ERROR)
		qp->state = IBV_QPS_SQE;
	return 0;
}

int
uverbs_query_qp(struct call *call)
{
	struct ib_uverbs_query_qp_resp reply = {.port_num = 1};
	struct ib_uverbs_query_qp request;
	struct qp *qp;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	qp = call_object_by_handle(call, request.qp_handle, KIND_QP);
	if (qp && qp->table)
		return -ENOSYS;
	device_catch_up();
	if (!qp || refresh_state(qp) != 0)
		return -EINVAL;
	reply.qp_state = reply.cur_qp_state = qp->state;
	reply.max_recv_wr = qp->cap.max_recv_wr;
	reply.max_recv_sge = qp->cap.max_recv_sge;
	reply.max_inline_data = qp->cap.max_inline_data;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}
