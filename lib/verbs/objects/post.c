/* SPDX-License-Identifier: BSD-3-Clause */
/* Converts lists of verbs work requests into Rove's bursts. */

#include "objects/objects.h"
#include "progress/coalesce.h"

#define BURST 32
#define KEY_BYTE 0xff

/* So that scatter/gather lists need no copy. */
_Static_assert(sizeof(struct ibv_sge) == sizeof(struct rove_sge) &&
		       offsetof(struct ibv_sge, lkey) == offsetof(struct rove_sge, lkey),
	       "the entries of verbs and of Rove differ");

/* The program chooses only the low byte of the new key. The rest names the window. */
void
vb_describe_bind(struct rove_send_wr *wr, const struct ibv_mw *mw, uint32_t rkey,
		 const struct ibv_mw_bind_info *info)
{
	wr->rkey = mw != NULL ? (mw->rkey & ~KEY_BYTE) | (rkey & KEY_BYTE) : 0;
	wr->remote_addr = info->addr;
	wr->bind.length = info->length;
	wr->bind.lkey = info->mr != NULL ? info->mr->lkey : 0;
	wr->bind.access = info->mw_access_flags & ~IBV_ACCESS_LOCAL_WRITE;
}

static inline void
translate_send(const struct vb_qp *qp, const struct ibv_send_wr *from, struct rove_send_wr *to)
{
	*to = (struct rove_send_wr){
		.wr_id = from->wr_id,
		.sg_list = (const struct rove_sge *)from->sg_list,
		.num_sge = from->num_sge,
		.opcode = from->opcode,
		.flags = from->send_flags & VB_SEND_FLAGS,
		.imm_data = from->imm_data,
		.rkey = from->wr.rdma.rkey,
		.remote_addr = from->wr.rdma.remote_addr,
		.remote_srqn = from->qp_type.xrc.remote_srqn,
	};
	if (qp->ibv.qp_type == IBV_QPT_UD) {
		to->ud.ah = vb_ah_of(from->wr.ud.ah, qp->worker);
		to->ud.remote_qpn = from->wr.ud.remote_qpn;
		to->ud.remote_qkey = from->wr.ud.remote_qkey;
	} else if (likely(from->opcode <= IBV_WR_RDMA_READ)) {
		return;
	} else if (from->opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD) {
		to->rkey = from->wr.atomic.rkey;
		to->atomic.compare_add = from->wr.atomic.compare_add;
		to->atomic.swap = from->wr.atomic.swap;
	} else if (from->opcode == IBV_WR_LOCAL_INV) {
		to->num_sge = 0;
	} else if (from->opcode == IBV_WR_BIND_MW) {
		to->num_sge = 0;
		vb_describe_bind(to, from->bind_mw.mw, from->bind_mw.rkey,
				 &from->bind_mw.bind_info);
	} else if (from->opcode > IBV_WR_SEND_WITH_INV) {
		to->opcode = UINT16_MAX; /* ibv_send_wr cannot describe later opcodes */
	}
}

static int
post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct vb_qp *qp = VB(qp, ibv);
	struct rove_send_wr burst[BURST];
	int posted = 0, count;

	if (vb_enter_worker(qp->worker, qp->object.generation) != 0) {
		*bad = wr;
		return errno;
	}
	/* After a burst that was posted in part, the next starts with the refused request. */
	while (wr != NULL && posted >= 0) {
		count = 0;
		for (struct ibv_send_wr *next = wr; next != NULL && count < BURST;
		     next = next->next)
			translate_send(qp, next, &burst[count++]);
		posted = vb_coalesce_post(qp->worker, qp->rove, burst, count);
		for (int i = 0; i < RTE_MIN(posted, count); i++)
			wr = wr->next;
	}
	if (unlikely(posted < 0)) {
		*bad = wr;
		vb_check(posted);
	}
	vb_leave_worker(qp->worker);
	return likely(posted >= 0) ? 0 : (errno = -posted);
}

static int
bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad, wr = {.wr_id = bind->wr_id,
				       .opcode = IBV_WR_BIND_MW,
				       .send_flags = bind->send_flags,
				       .bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info}};
	int ret = qp->context == mw->context ? post_send(qp, &wr, &bad) : EINVAL;

	if (ret == 0)
		mw->rkey = wr.bind_mw.rkey;
	return ret;
}

/* The object is an SRQ if `shared`, and else a QP. */
static __rte_always_inline int
post_receives(struct vb_object *object, bool shared, struct ibv_recv_wr *wr,
	      struct ibv_recv_wr **bad)
{
	struct vb_worker *worker =
		shared ? ((struct vb_srq *)object)->worker : ((struct vb_qp *)object)->worker;
	int ret = 0;

	if (vb_enter_worker(worker, object->generation) != 0) {
		*bad = wr;
		return errno;
	}
	for (; wr != NULL; wr = wr->next) {
		struct rove_recv_wr one = {wr->wr_id, (const struct rove_sge *)wr->sg_list,
					   wr->num_sge, 0};

		ret = shared ? rove_post_srq_recv(((struct vb_srq *)object)->rove, &one, 1) :
			       rove_post_recv(((struct vb_qp *)object)->rove, &one, 1);
		if (unlikely(ret < 0)) {
			*bad = wr;
			break;
		}
	}
	vb_lock_release(&worker->lock);
	return likely(ret >= 0) ? 0 : vb_check(ret);
}

static int
post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(&VB(qp, qp)->object, false, wr, bad);
}

static int
post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(&VB(srq, srq)->object, true, wr, bad);
}

void
vb_post_ops(struct verbs_context *verbs)
{
	verbs->context.ops.post_send = post_send;
	verbs->context.ops.post_recv = post_recv;
	verbs->context.ops.post_srq_recv = post_srq_recv;
	verbs->context.ops.bind_mw = bind_mw;
}
