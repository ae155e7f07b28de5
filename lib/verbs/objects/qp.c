/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, changes, describes and destroys QPs. */

#include <unistd.h>

#include "objects/objects.h"
#include "objects/port.h"

#define INIT_MASK                                                                                \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | \
	 IBV_QP_INIT_ATTR_XRCD)
#define OPEN_MASK (IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE)
/* These are checked here, and Rove never sees them. */
#define OWN_MASK                                                                      \
	(IBV_QP_CUR_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_PATH_MIG_STATE | \
	 IBV_QP_RATE_LIMIT)
#define QP_ACCESS                                                                       \
	(ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ | \
	 ROVE_ACCESS_REMOTE_ATOMIC | ROVE_ACCESS_FLUSH_GLOBAL)
#define PSN_MASK 0xffffff
#define QPN_MASK 0xffffff
#define RNR_TIMER_MASK 0x1f
#define MAX_RETRY_CNT 7
#define WQE_BLOCK 64

/* As the drivers of adapters do, when a QP is reset or destroyed. */
static void
discard_completions(const struct ibv_qp *qp)
{
	uint32_t index = VB(qp, qp)->worker->index;

	if (qp->qp_type == IBV_QPT_XRC_RECV)
		return;
	rove_cq_discard(VB(cq, qp->send_cq)->rove[index], qp->qp_num);
	rove_cq_discard(VB(cq, qp->recv_cq)->rove[index], qp->qp_num);
}

static void
count_queues(const struct vb_qp *qp, int change)
{
	qp->worker->queues += change;
	if (qp->ibv.qp_type == IBV_QPT_XRC_RECV) {
		qp->xrcd->users += change;
		return;
	}
	VB(pd, qp->ibv.pd)->queues += change;
	VB(cq, qp->ibv.send_cq)->users += change;
	VB(cq, qp->ibv.recv_cq)->users += change;
}

static int
release(struct vb_object *object)
{
	struct vb_qp *qp = (struct vb_qp *)object;
	int ret = rove_qp_destroy(qp->rove);

	if (ret < 0)
		return ret;
	discard_completions(&qp->ibv);
	count_queues(qp, -1);
	free(qp->batch);
	qp->batch = NULL;
	return 0;
}

static void
await_acks(struct vb_object *object)
{
	VB_AWAIT_ACKS((struct ibv_qp *)object->ibv, events_completed, object->events);
}

static const struct vb_class class = {release, await_acks, offsetof(struct ibv_qp, handle)};

struct vb_qp *
vb_qp_find(const struct vb_context *context, uint32_t number)
{
	struct vb_object *object;

	LIST_FOREACH(object, &context->objects, link)
		if (object->class == &class && object->generation == vb_process.generation &&
		    ((struct vb_qp *)object)->ibv.qp_num == number)
			break;
	return (struct vb_qp *)object;
}

void
vb_qp_explain(const struct vb_qp *qp)
{
	if (qp != NULL && rove_qp_error(qp->rove) != NULL)
		vb_notice("QP %#x: %s", qp->ibv.qp_num, rove_last_error());
}

static int
check_xrcd(struct ibv_context *context, struct ibv_xrcd *xrcd)
{
	if (xrcd == NULL || !vb_object_is_usable(&VB(xrcd, xrcd)->object, context))
		return vb_refuse(EINVAL, "an XRC target needs an XRC domain of its own context");
	return 0;
}

static int
check_init_attr(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr, uint32_t flags)
{
	bool is_known = attr->qp_type == IBV_QPT_RAW_PACKET || attr->qp_type == IBV_QPT_DRIVER;

	if (vb_qp_type(attr->qp_type) < 0)
		return vb_refuse(is_known ? EOPNOTSUPP : EINVAL,
				 "rove0 has only RC, UC, UD and XRC QPs");
	if ((attr->comp_mask & ~INIT_MASK) || (flags & ~IBV_QP_CREATE_BLOCK_SELF_MCAST_LB))
		return vb_refuse(EOPNOTSUPP, "rove0 has no RSS or offloads");
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return check_xrcd(context,
				  attr->comp_mask & IBV_QP_INIT_ATTR_XRCD ? attr->xrcd : NULL);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || attr->pd == NULL ||
	    attr->pd->context != context || attr->send_cq == NULL ||
	    (attr->recv_cq == NULL && attr->qp_type != IBV_QPT_XRC_SEND) ||
	    !vb_object_is_usable(&VB(cq, attr->send_cq)->object, context) ||
	    (attr->recv_cq != NULL &&
	     !vb_object_is_usable(&VB(cq, attr->recv_cq)->object, context)) ||
	    (attr->srq != NULL && !vb_object_is_usable(&VB(srq, attr->srq)->object, context)))
		return vb_refuse(EINVAL, "a QP needs a domain and queues of its own context");
	return 0;
}

/*
 * QPs that share a queue share a worker, and so do those that one thread creates. But a main thread
 * often creates the QPs of all the others, so each of its CQs that is only polled starts afresh.
 */
static struct vb_worker *
choose_worker(const struct ibv_qp *qp)
{
	const struct vb_cq *cq = VB(cq, VB(cq, qp->recv_cq)->placed ? qp->recv_cq : qp->send_cq);

	if (qp->srq != NULL)
		return VB(srq, qp->srq)->worker;
	if (cq->placed)
		return &vb_workers[__builtin_ctz(cq->workers)];
	if (qp->recv_cq->channel == NULL && gettid() == getpid())
		return vb_worker_choose();
	return vb_worker_of_thread();
}

static int
place(struct vb_qp *qp)
{
	qp->worker = choose_worker(&qp->ibv);
	vb_worker_note_user(qp->worker);
	return vb_cq_place(VB(cq, qp->ibv.send_cq), qp->worker) ?:
		       vb_cq_place(VB(cq, qp->ibv.recv_cq), qp->worker);
}

static int
create_in_rove(struct vb_qp *qp, uint32_t flags)
{
	const struct ibv_qp *ibv = &qp->ibv;
	struct rove_qp_init_attr attr = {
		.size = sizeof(attr),
		.send_cq = VB(cq, ibv->send_cq)->rove[qp->worker->index],
		.recv_cq = VB(cq, ibv->recv_cq)->rove[qp->worker->index],
		.max_send_wr = qp->cap.max_send_wr,
		.max_recv_wr = qp->cap.max_recv_wr,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.max_inline_data = qp->cap.max_inline_data,
		.flags = ROVE_QP_REPLY_FIRST | (qp->signal_all ? ROVE_QP_SIGNAL_ALL : 0),
		.type = vb_qp_type(ibv->qp_type),
		.srq = ibv->srq != NULL ? VB(srq, ibv->srq)->rove : NULL,
		.context = qp,
		.allocator = VB(pd, ibv->pd)->allocator,
	};

	if (flags & IBV_QP_CREATE_BLOCK_SELF_MCAST_LB)
		attr.flags |= ROVE_QP_NO_OWN_MULTICAST;
	return vb_check(rove_qp_create(VB(pd, ibv->pd)->rove, &attr, &qp->rove));
}

/* Rounds capabilities up as an adapter does. The gather list's space also holds inline data. */
static struct ibv_qp_cap
round_cap(const struct ibv_qp_cap *asked, bool has_no_rq)
{
	uint32_t send_sge = asked->max_send_sge ?: 1;
	uint32_t list_bytes = RTE_ALIGN_CEIL(send_sge * sizeof(struct ibv_sge), WQE_BLOCK);

	return (struct ibv_qp_cap){
		.max_send_wr = vb_round_size(asked->max_send_wr),
		.max_recv_wr = has_no_rq ? 0 : vb_round_size(asked->max_recv_wr),
		.max_send_sge = send_sge,
		.max_recv_sge = has_no_rq ? 0 : vb_round_size(asked->max_recv_sge ?: 1),
		.max_inline_data = RTE_MAX(asked->max_inline_data, list_bytes),
	};
}

/* Creates an XRC target, or with a `number`, opens one. It only keeps `pd`, for librdmacm. */
static struct ibv_qp *
get_target(struct ibv_xrcd *ibv, struct ibv_pd *pd, void *qp_context, const uint32_t *number)
{
	struct vb_xrcd *xrcd = VB(xrcd, ibv);
	struct vb_qp *qp = vb_object_begin(sizeof(*qp), &class, &xrcd->object);
	struct rove_qp_init_attr attr = {sizeof(attr), .type = ROVE_QPT_XRC_RECV, .context = qp,
					 .xrcd = xrcd->rove};
	int ret;

	if (qp == NULL)
		return NULL;
	ret = vb_check(number != NULL ? rove_qp_open(xrcd->rove, *number, &qp->rove) :
					rove_qp_create(NULL, &attr, &qp->rove));
	if (ret == 0) {
		qp->ibv = (struct ibv_qp){
			.context = ibv->context,
			.qp_context = qp_context,
			.pd = pd,
			.qp_num = rove_qp_num(qp->rove),
			.qp_type = IBV_QPT_XRC_RECV,
			.mutex = PTHREAD_MUTEX_INITIALIZER,
			.cond = PTHREAD_COND_INITIALIZER,
		};
		qp->xrcd = xrcd;
		qp->worker = vb_workers;
		count_queues(qp, 1);
	}
	return vb_object_end(&qp->object, &qp->ibv, ret);
}

static struct ibv_qp *
open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	if ((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != OPEN_MASK ||
	    attr->qp_type != IBV_QPT_XRC_RECV)
		return vb_refuse_object(
			EINVAL,
			"ibv_open_qp() needs a QP number, an XRC domain and the type XRC_RECV");
	if (check_xrcd(context, attr->xrcd) != 0)
		return NULL;
	return get_target(attr->xrcd, NULL,
			  attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL,
			  &attr->qp_num);
}

static struct ibv_qp *
create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS ? attr->create_flags : 0;
	struct vb_qp *qp;
	int ret;

	if (check_init_attr(context, attr, flags) != 0)
		return NULL;
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return get_target(attr->xrcd, attr->pd, attr->qp_context, NULL);
	qp = vb_object_begin(sizeof(*qp), &class, &VB(pd, attr->pd)->object);
	if (qp == NULL)
		return NULL;
	qp->ibv = (struct ibv_qp){
		.context = context,
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->qp_type == IBV_QPT_XRC_SEND ? attr->send_cq : attr->recv_cq,
		.srq = attr->qp_type == IBV_QPT_XRC_SEND ? NULL : attr->srq,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->signal_all = attr->sq_sig_all;
	qp->cap = round_cap(&attr->cap, attr->srq != NULL || attr->qp_type == IBV_QPT_XRC_SEND);

	ret = place(qp) ?: create_in_rove(qp, flags);
	if (ret == 0 && (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) {
		ret = vb_batch_create(qp, attr->send_ops_flags);
		if (ret != 0)
			rove_qp_destroy(qp->rove);
	}
	if (ret == 0) {
		qp->ibv.qp_num = rove_qp_num(qp->rove);
		count_queues(qp, 1);
		attr->cap = qp->cap;
	}
	return vb_object_end(&qp->object, &qp->ibv, ret);
}

VB_EXPORT struct ibv_qp *
ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {0};
	struct ibv_qp *qp;

	VB_FORWARD(pd->context, ibv_create_qp, pd, attr);
	memcpy(&extended, attr, sizeof(*attr));
	extended.comp_mask = IBV_QP_INIT_ATTR_PD;
	extended.pd = pd;
	qp = create_qp_ex(pd->context, &extended);
	attr->cap = extended.cap;
	return qp;
}

VB_EXPORT int
ibv_destroy_qp(struct ibv_qp *qp)
{
	VB_FORWARD(qp->context, ibv_destroy_qp, qp);
	return vb_object_destroy(&VB(qp, qp)->object);
}

VB_EXPORT struct ibv_qp_ex *
ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	VB_FORWARD(qp->context, ibv_qp_to_qp_ex, qp);
	return VB(qp, qp)->batch != NULL ? &VB(qp, qp)->ex : NULL;
}

static int
check_own_attr(const struct vb_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct rove_qp_attr now = {.size = sizeof(now)};
	int ret = vb_check(rove_qp_query(qp->rove, &now));

	if (ret != 0)
		return ret;
	ret = vb_qp_check_mask(qp->ibv.qp_type, now.state,
			       mask & IBV_QP_STATE ? attr->qp_state : now.state, mask);
	if (ret != 0)
		return ret;
	if (((mask & IBV_QP_PATH_MIG_STATE) && attr->path_mig_state != IBV_MIG_MIGRATED) ||
	    ((mask & IBV_QP_RATE_LIMIT) && attr->rate_limit != 0))
		return vb_refuse(EOPNOTSUPP, "a QP has one path and no rate limit");
	if (((mask & IBV_QP_PORT) && attr->port_num != 1) ||
	    ((mask & IBV_QP_PKEY_INDEX) && attr->pkey_index != 0))
		return vb_refuse(EINVAL, "rove0 has only port 1, and there only P_Key index 0");
	if ((mask & IBV_QP_CUR_STATE) && (uint32_t)attr->cur_qp_state != now.state)
		return vb_refuse(EINVAL, "the QP is not in cur_qp_state");
	return 0;
}

static int
modify(struct vb_qp *qp, const struct ibv_qp_attr *from, int mask)
{
	bool known_mtu = (mask & IBV_QP_PATH_MTU) && from->path_mtu >= IBV_MTU_256 &&
			 from->path_mtu <= IBV_MTU_4096;
	struct rove_qp_attr attr = {
		.size = sizeof(attr),
		.state = from->qp_state,
		.access_flags = from->qp_access_flags & QP_ACCESS,
		.path_mtu = known_mtu ? 256 << (from->path_mtu - IBV_MTU_256) : 0,
		.dest_qp_num = from->dest_qp_num & QPN_MASK,
		.rq_psn = from->rq_psn & PSN_MASK,
		.sq_psn = from->sq_psn & PSN_MASK,
		.timeout = from->timeout,
		.retry_cnt = RTE_MIN(from->retry_cnt, MAX_RETRY_CNT),
		.rnr_retry = from->rnr_retry,
		.min_rnr_timer = from->min_rnr_timer & RNR_TIMER_MASK,
		.qkey = from->qkey,
		.max_rd_atomic = from->max_rd_atomic ?: 1, /* an adapter has no depth of 0 */
		.max_dest_rd_atomic = from->max_dest_rd_atomic,
	};
	int ret = check_own_attr(qp, from, mask);

	if (ret == 0 && (mask & IBV_QP_AV))
		ret = vb_av_from_ibv(&from->ah_attr, &attr.av);
	if (ret != 0)
		return ret;
	if ((mask & IBV_QP_AV) && !from->ah_attr.is_global)
		attr.path_mtu =
			RTE_MIN(attr.path_mtu, vb_lid_mtu(vb_port_describe(), from->ah_attr.dlid));
	if ((mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && !from->en_sqd_async_notify)
		mask &= ~IBV_QP_EN_SQD_ASYNC_NOTIFY;
	ret = rove_qp_modify(qp->rove, &attr, mask & ~OWN_MASK);
	if (ret == 0 && (mask & IBV_QP_STATE))
		qp->ibv.state = from->qp_state;
	if (ret == 0 && (mask & IBV_QP_STATE) && from->qp_state == IBV_QPS_RESET)
		discard_completions(&qp->ibv);
	/* The user must fix a bad path (route, MTU or GID), so its cause is always shown. */
	return mask & IBV_QP_AV ? vb_check_and_report(ret) : vb_check(ret);
}

VB_EXPORT int
ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct vb_qp *qp = VB(qp, ibv);
	int ret;

	VB_FORWARD(ibv->context, ibv_modify_qp, ibv, attr, mask);
	ret = vb_object_enter(&qp->object);
	if (ret != 0)
		return ret;
	ret = modify(qp, attr, mask & ~vb_qp_ignored_mask(ibv->qp_type));
	vb_leave();
	return ret != 0 ? errno = ret : 0;
}

VB_EXPORT int
ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init)
{
	struct rove_qp_attr from = {.size = sizeof(from)};
	struct vb_qp *qp = VB(qp, ibv);
	int ret;

	VB_FORWARD(ibv->context, ibv_query_qp, ibv, attr, mask, init);
	ret = VB_CALL(qp, rove_qp_query(qp->rove, &from));
	if (ret != 0)
		return ret;
	*attr = (struct ibv_qp_attr){
		.qp_state = from.state,
		.cur_qp_state = from.state,
		.path_mtu = vb_mtu_code(from.path_mtu),
		.qkey = from.qkey,
		.rq_psn = from.rq_psn,
		.sq_psn = from.sq_psn,
		.dest_qp_num = from.dest_qp_num,
		.qp_access_flags = from.access_flags,
		.cap = qp->cap,
		.sq_draining = from.sq_draining,
		.max_rd_atomic = from.max_rd_atomic,
		.max_dest_rd_atomic = from.max_dest_rd_atomic,
		.min_rnr_timer = from.min_rnr_timer,
		.port_num = 1,
		.timeout = from.timeout,
		.retry_cnt = from.retry_cnt,
		.rnr_retry = from.rnr_retry,
	};
	if (!IN6_IS_ADDR_UNSPECIFIED(&from.av.dgid))
		vb_av_to_ibv(&from.av, &attr->ah_attr);
	*init = (struct ibv_qp_init_attr){ibv->qp_context, ibv->send_cq, ibv->recv_cq,	ibv->srq,
					  qp->cap,	   ibv->qp_type, qp->signal_all};
	if (mask & IBV_QP_STATE)
		ibv->state = attr->qp_state;
	return 0;
}

/* Returns 0: only a WRITE's last byte is sure to land last, and the query covers every byte. */
VB_EXPORT int
ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	VB_FORWARD(qp->context, ibv_query_qp_data_in_order, qp, opcode, flags);
	return 0;
}

void
vb_qp_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = create_qp_ex;
	verbs->open_qp = open_qp;
}
