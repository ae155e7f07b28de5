/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts work requests. */

#include "diag/error.h"
#include "worker/worker.h"

static __rte_always_inline void
start_sending(struct rove_qp *qp, bool now)
{
	struct rv_worker *worker = qp->worker;

	qp->base.sq_end = qp->base.sq.head;
	/* A QP in the bulk queue sends only when scheduled, or it would starve the others. */
	if (now && likely(RV_TRANSPORT_CALL(qp, has_requests) && qp->queue != &worker->bulk)) {
		rv_accessor_enter();
		if (unlikely(RV_RELIABLE_CALL(qp, needs_time)))
			rv_worker_read_clock(worker);
		RV_TRANSPORT_CALL(qp, send_requests, qp->worker->burst);
		rv_accessor_leave();
		rv_worker_flush(worker);
	} else if (!now && unlikely(RV_RELIABLE_CALL(qp, needs_time))) {
		rv_worker_read_clock(worker); /* for rove_flush() */
	}
	/* The last poll may be long ago. Read the clock only now, after the frames have left. */
	if (RV_RELIABLE_CALL(qp, timer_is_off)) {
		rv_worker_read_clock(worker);
		RV_RELIABLE_CALL(qp, restart_timer);
	}
	rv_worker_schedule(qp);
}

/* Takes back the requests that were queued before a refused one, and returns that one's error. */
static __rte_cold __rte_noinline int
withdraw(struct rove_qp *qp, const struct rove_send_wr *wr, int posted)
{
	int ret = RV_SERVICE_CALL(qp, post, wr + posted, 1);

	qp->base.sq.head -= posted;
	return ret;
}

static __rte_always_inline int
post_sends(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count, bool now)
{
	int ret;

	if (unlikely(qp->base.state < ROVE_QPS_RTS))
		return rv_fail(EINVAL, "a send was posted before the QP was moved to RTS");
	ret = RV_SERVICE_CALL(qp, post, wr, count);
	if (unlikely(ret != (int)count) && ret > 0 && (wr->flags & ROVE_SEND_ALL_OR_NONE))
		return withdraw(qp, wr, ret);
	/* In SQD what is posted waits, and in SQE and ERR it is flushed at once. */
	if (likely(qp->base.state == ROVE_QPS_RTS))
		start_sending(qp, now);
	else if (qp->base.state != ROVE_QPS_SQD)
		rv_qp_flush_sends(&qp->base);
	return ret;
}

/*
 * Among many busy QPs each has left the cache by its next turn. This fetches its lines together,
 * and the entry by which its ACK will find it.
 */
static __rte_always_inline void
prefetch_qp(const struct rove_qp *qp)
{
	const size_t first =
		RTE_ALIGN_FLOOR(offsetof(struct rove_qp, base.num), RTE_CACHE_LINE_SIZE);

#pragma GCC unroll 16
	for (size_t at = first; at < offsetof(struct rove_qp, av); at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(RTE_PTR_ADD(qp, at));
	rte_prefetch0(&qp->worker->qps.objects[qp->base.num % RV_MAX_QP]);
}

static __rte_noinline int
post_and_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	prefetch_qp(qp);
	return post_sends(qp, wr, count, true);
}

/* The same code, compiled for the case in which latency matters most. */
static __rte_noinline int
post_and_send_one(struct rove_qp *qp, const struct rove_send_wr *wr)
{
	if (qp->base.type != ROVE_QPT_RC || qp->base.state != ROVE_QPS_RTS)
		return post_and_send(qp, wr, 1);
	return post_sends(qp, wr, 1, true);
}

int
rove_post_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	return count == 1 ? post_and_send_one(qp, wr) : post_and_send(qp, wr, count);
}

int
rove_queue_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	return post_sends(qp, wr, count, false);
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
