/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts work requests. */

#include "diag/error.h"
#include "worker/datagram.h"

static __rte_always_inline uint16_t
added_flags(const struct rove_qp *qp)
{
	return qp->base.flags & ROVE_QP_SIGNAL_ALL ? ROVE_SEND_SIGNALED : 0;
}

/* In SQD what is posted waits, and in SQE and ERR it is flushed at once. */
static __rte_cold void
hold_or_flush(struct rv_qp *qp)
{
	if (qp->state == ROVE_QPS_SQD)
		return;
	while (!rv_wq_empty(&qp->sq))
		rv_qp_fail_send(qp, ROVE_WC_WR_FLUSH_ERR);
	qp->sq_end = qp->sq.tail;
}

static __rte_noinline int
post_datagrams(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	unsigned int posted = 0;
	int ret = 0;

	while (posted < count &&
	       (ret = rv_ud_post_send(&qp->ud, &wr[posted], rv_ah_of(wr[posted].ud.ah),
				      added_flags(qp))) == 0)
		posted++;
	if (likely(qp->base.state == ROVE_QPS_RTS))
		qp->base.sq_end = qp->base.sq.head;
	else
		hold_or_flush(&qp->base);
	if (rv_ud_has_requests(&qp->ud)) {
		rv_accessor_enter();
		rv_ud_send(&qp->ud, RV_BURST);
		rv_accessor_leave();
		rv_worker_flush(qp->worker);
	}
	rv_worker_schedule(qp);
	return posted > 0 ? (int)posted : ret;
}

static __rte_always_inline void
start_sending(struct rove_qp *qp)
{
	struct rv_worker *worker = qp->worker;
	struct rv_rc *rc = &qp->rc;

	rc->qp.sq_end = rc->qp.sq.head;
	/* A QP in the bulk queue sends only when scheduled, or it would starve the others. */
	if (likely(rv_rc_has_requests(rc) && qp->queue != &worker->bulk)) {
		if (unlikely(rc->req.slow_reasons != 0))
			worker->ctx.now = rv_worker_clock(worker);
		rv_accessor_enter();
		rv_rc_send_requests(rc, RV_BURST);
		rv_accessor_leave();
		rv_worker_flush(worker);
	}
	/* The last poll may be long ago. Read the clock only now, after the frames have left. */
	if (rc->req.timer_deadline == RV_NEVER) {
		worker->ctx.now = rv_worker_clock(worker);
		rv_rc_restart_timer(rc);
	}
	rv_worker_schedule(qp);
}

int
rove_post_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	uint16_t flags = added_flags(qp);
	unsigned int posted = 0;
	int ret = 0;

	if (unlikely(qp->base.state < ROVE_QPS_RTS))
		return rv_fail(EINVAL, "a send was posted before the QP was moved to RTS");
	if (unlikely(qp->base.type == ROVE_QPT_UD))
		return post_datagrams(qp, wr, count);
	while (posted < count && (ret = rv_wq_post_send(&qp->base.sq, &wr[posted], flags)) == 0)
		posted++;
	if (likely(qp->base.state == ROVE_QPS_RTS))
		start_sending(qp);
	else
		hold_or_flush(&qp->base);
	return posted > 0 ? (int)posted : ret;
}

uint32_t
rove_qp_send_room(const struct rove_qp *qp)
{
	return qp->base.sq.depth - (qp->base.sq.head - qp->base.sq.tail);
}

static __rte_always_inline int
post_receives(struct rv_wq *rq, const struct rove_recv_wr *wr, unsigned int count)
{
	for (unsigned int posted = 0; posted < count; posted++) {
		int ret = rv_wq_post_recv(rq, &wr[posted]);

		if (unlikely(ret < 0))
			return posted > 0 ? (int)posted : ret;
	}
	return count;
}

int
rove_post_recv(struct rove_qp *qp, const struct rove_recv_wr *wr, unsigned int count)
{
	int ret;

	if (unlikely(qp->base.state == ROVE_QPS_RESET))
		return rv_fail(EINVAL, "a receive was posted before the QP was moved to INIT");
	if (unlikely(qp->base.srq != NULL))
		return rv_fail(EINVAL, "the QP has a shared receive queue: post to that");
	ret = post_receives(&qp->base.rq, wr, count);
	if (unlikely(qp->base.state == ROVE_QPS_ERR))
		rv_qp_fail(&qp->base, NULL);
	return ret;
}

int
rove_post_srq_recv(struct rove_srq *srq, const struct rove_recv_wr *wr, unsigned int count)
{
	return post_receives(&srq->rq, wr, count);
}
