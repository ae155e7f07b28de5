/* SPDX-License-Identifier: BSD-3-Clause */
/* A shared receive queue. A QP moves one request at a time from it into a queue of its own. */
#ifndef RV_QUEUE_SRQ_H
#define RV_QUEUE_SRQ_H

#include "queue/event.h"
#include "queue/wq.h"

struct rove_srq {
	struct rv_wq rq;
	uint32_t limit;
	uint32_t users;
	struct rove_pd *pd;
	const struct rove_allocator *allocator; /* of `rq`, or NULL */
	struct rv_worker *worker;
	struct rv_event_source events;
	/* For XRC; otherwise 0. */
	struct rv_xrc_domain *domain;
	struct rove_cq *cq;
	uint32_t num;
};

/* Returns false if there is none. `to` must be empty. */
static inline bool
rv_srq_claim(struct rove_srq *srq, struct rv_wq *to)
{
	if (unlikely(rv_wq_empty(&srq->rq)))
		return false;
	rv_copy(rv_wq_at(to, to->head++), rv_wq_at(&srq->rq, srq->rq.tail++), to->stride);
	if (unlikely(srq->rq.head - srq->rq.tail < srq->limit)) {
		srq->limit = 0;
		rv_event_raise(&srq->events, ROVE_EVENT_SRQ_LIMIT_REACHED);
	}
	return true;
}

#endif
