/* SPDX-License-Identifier: BSD-3-Clause */
/* Transmit scheduler: short messages go first, and bulk QPs send a burst each, round-robin. */

#include "worker/scheduler.h"

/* A QP is bulk if it has more messages than this to send, or one of more packets than this. */
#define BULK_THRESHOLD 4

static bool
is_bulk(const struct rove_qp *qp)
{
	return RV_TRANSPORT_CALL(qp, is_bulk, BULK_THRESHOLD);
}

/* Visits a queue's QPs once each, until a burst is built. */
static bool
run_queue(struct rv_worker *worker, struct rv_qp_queue *queue)
{
	const uint64_t *counters = worker->ctx.counters, before = counters[RV_TX_PACKETS];
	const struct rove_qp *last = TAILQ_LAST(queue, rv_qp_queue), *served = NULL;
	bool completed = false;

	for (unsigned int visits = 0; served != last && visits < 2 * RV_BURST; visits++) {
		uint64_t sent = counters[RV_TX_PACKETS], blocked = counters[RV_TX_BLOCKED];
		struct rove_qp *qp = TAILQ_FIRST(queue);

		served = qp;
		rv_worker_dequeue(qp);
		if (queue == &worker->bulk || !is_bulk(qp))
			completed |= rv_qp_transmit(qp);
		if (rv_qp_has_work(qp) && is_bulk(qp))
			rv_worker_enqueue(&worker->bulk, qp);
		rv_worker_schedule(qp);
		/*
		 * If this QP filled the link, stop, so that the next QP is first once there is
		 * room.
		 */
		if (counters[RV_TX_PACKETS] - before >= worker->burst ||
		    (counters[RV_TX_PACKETS] != sent && counters[RV_TX_BLOCKED] != blocked))
			break;
	}
	return completed;
}

bool
rv_scheduler_run(struct rv_worker *worker)
{
	const uint64_t *total = &worker->ctx.counters[RV_TX_PACKETS];
	uint64_t before = *total, after_short;
	bool completed;

	if (worker->bulk_starved) {
		completed = run_queue(worker, &worker->bulk);
		worker->bulk_starved = *total == before && !TAILQ_EMPTY(&worker->bulk);
		return run_queue(worker, &worker->ready) || completed;
	}
	completed = run_queue(worker, &worker->ready);
	after_short = *total;
	completed |= run_queue(worker, &worker->bulk);
	worker->bulk_starved =
		after_short != before && *total == after_short && !TAILQ_EMPTY(&worker->bulk);
	return completed;
}
