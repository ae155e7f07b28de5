/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker: the QPs, timers and link that one lcore runs. */
#ifndef RV_ENGINE_WORKER_H
#define RV_ENGINE_WORKER_H

#include <rte_cycles.h>

#include "engine/wheel.h"
#include "link/link.h"
#include "rc/rc.h"

#define RV_MAX_QP (1u << RV_SLOT_SHIFT)

struct rove_qp {
	struct rv_rc rc;
	struct rv_worker *worker;
	/* It may be set earlier than the requester's deadline, which moves with every ACK. */
	struct rv_timer timer;
	TAILQ_ENTRY(rove_qp) queue_link;
	struct rv_qp_queue *queue; /* that it waits in, or NULL */
	uint32_t flags;		   /* enum rove_qp_flags */
	uint64_t heard;		   /* packets from the peer */

	/* Not for the data path. */
	struct rove_av av;
	uint8_t timeout_code;
	uint64_t icrc_errors_before; /* the worker's count when the QP was connected */
	struct rv_neighbour *neighbour;
	LIST_ENTRY(rove_qp) neighbour_link;
};

TAILQ_HEAD(rv_qp_queue, rove_qp);

struct rv_worker {
	struct rv_link *link;
	const uint64_t *virtual_clock; /* NULL for the TSC */
	struct rv_table qps;
	struct rv_qp_queue ready; /* QPs with something to send */
	struct rv_qp_queue next_turn;
	bool must_flush;
	uint16_t vlan;
	struct rove_device *device;
	struct rv_turn turn;
	struct rv_wheel wheel;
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

/* Follows every call into the transport: sees that the QP is run when it next needs to be. */
static inline void
rv_worker_schedule(struct rove_qp *qp)
{
	if (qp->queue == NULL && (rv_rc_has_answer(&qp->rc) || rv_rc_has_requests(&qp->rc)))
		rv_worker_enqueue(&qp->worker->ready, qp);
	if (unlikely(qp->rc.req.deadline < qp->timer.expires))
		rv_timer_set(&qp->worker->wheel, &qp->timer, qp->rc.req.deadline);
}

/* The callback of a QP's timer. */
void rv_worker_expire(struct rv_timer *timer);

#endif
