/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker: the QPs, timers and link that one lcore runs. */
#ifndef RV_WORKER_WORKER_H
#define RV_WORKER_WORKER_H

#include <rte_cycles.h>

#include "host/route.h"
#include "os/timer_wheel.h"
#include "transport/rc/rc.h"
#include "transport/ud/ud.h"
#include "worker/loopback.h"
#include "worker/pause.h"

#define RV_MAX_QP (1u << RV_SLOT_SHIFT)

struct rove_qp {
	union {
		struct rv_qp base;
		struct rv_rc rc;
		struct rv_ud ud;
	};
	struct rv_worker *worker;
	struct rv_qp_queue *queue; /* that it waits in, or NULL */
	TAILQ_ENTRY(rove_qp) queue_link;
	uint64_t heard; /* packets from the peer */
	/* The timer may fire before the QP's deadline, which moves with every ACK. */
	struct rv_timer timer;

	/* Not for the data path. */
	struct rove_av av;
	struct rv_route route;
	struct rove_qp **cm_backref; /* the `qp` member of its connection ID, or NULL */
	uint8_t timeout_code;
	uint32_t groups; /* multicast groups it is attached to */
	uint64_t timeouts;
	uint64_t icrc_errors_before; /* the worker's count when the QP was connected */
};

TAILQ_HEAD(rv_qp_queue, rove_qp);

struct rv_worker {
	struct rv_link *link;
	struct rv_loopback *loopback;  /* NULL until a path needs it */
	const uint64_t *virtual_clock; /* NULL for the TSC */
	struct rv_table qps;
	struct rv_qp_queue ready;     /* QPs with something to send */
	struct rv_qp_queue bulk;      /* QPs with much to send, while others compete */
	struct rv_qp_queue next_poll; /* QPs whose ACK waits one poll: ROVE_QP_REPLY_FIRST */
	bool must_flush;
	bool bulk_starved; /* short messages filled the link in the last poll */
	uint16_t vlan;
	struct rove_device *device;
	const struct rv_heap *heap;
	struct rv_ctx ctx;
	struct rv_wheel wheel;
	struct rv_pauses pauses;
};

static inline uint64_t
rv_worker_clock(const struct rv_worker *worker)
{
	return unlikely(worker->virtual_clock != NULL) ? *worker->virtual_clock : rte_rdtsc();
}

static inline void
rv_worker_flush(struct rv_worker *worker)
{
	worker->must_flush = worker->link->flush(worker->link);
}

/* Whether the next poll has work even if nothing arrives. */
static inline bool
rv_worker_is_busy(const struct rv_worker *worker)
{
	return worker->must_flush || !TAILQ_EMPTY(&worker->ready) || !TAILQ_EMPTY(&worker->bulk) ||
	       !TAILQ_EMPTY(&worker->next_poll) ||
	       (worker->loopback != NULL && worker->loopback->count > 0);
}

static inline void
rv_worker_enqueue(struct rv_qp_queue *queue, struct rove_qp *qp)
{
	qp->queue = queue;
	TAILQ_INSERT_TAIL(queue, qp, queue_link);
}

static inline void
rv_worker_dequeue(struct rove_qp *qp)
{
	TAILQ_REMOVE(qp->queue, qp, queue_link);
	qp->queue = NULL;
}

static inline bool
rv_qp_has_work(const struct rove_qp *qp)
{
	if (unlikely(qp->base.type == ROVE_QPT_UD))
		return rv_ud_has_requests(&qp->ud);
	return rv_rc_has_responses(&qp->rc) || rv_rc_has_requests(&qp->rc);
}

/* Must follow every call into a transport: queues the QP if it has work, and sets its timer. */
static __rte_always_inline void
rv_worker_schedule(struct rove_qp *qp)
{
	if (qp->queue == NULL && rv_qp_has_work(qp))
		rv_worker_enqueue(&qp->worker->ready, qp);
	if (unlikely(qp->base.deadline < qp->timer.expires))
		rv_timer_set(&qp->worker->wheel, &qp->timer, qp->base.deadline);
}

static inline struct rove_qp *
rv_worker_find(const struct rv_worker *worker, uint32_t qpn)
{
	struct rove_qp *qp = worker->qps.objects[qpn % RV_MAX_QP];

	return qp != NULL && qp->base.num == qpn ? qp : NULL;
}

/* The callback of a QP's timer. */
void rv_worker_expire(struct rv_timer *timer);

/* Sends a frame that is not RoCE, if the link has room. */
void rv_worker_send(struct rv_worker *worker, const uint8_t *frame, uint32_t len);

#endif
