/* SPDX-License-Identifier: BSD-3-Clause */
/* The transmit scheduler, which shares a worker's link among its QPs. */
#ifndef RV_WORKER_SCHEDULER_H
#define RV_WORKER_SCHEDULER_H

#include "worker/worker.h"

/* Both functions return true if a request has completed, as some do without sending a packet. */

static __rte_always_inline bool
rv_qp_transmit(struct rove_qp *qp)
{
	uint32_t oldest = qp->base.sq.tail;

	if (RV_RELIABLE_CALL(qp, has_responses))
		RV_RELIABLE_CALL(qp, send_responses, qp->worker->burst);
	if (RV_TRANSPORT_CALL(qp, has_requests))
		RV_TRANSPORT_CALL(qp, send_requests, qp->worker->burst);
	return qp->base.sq.tail != oldest;
}

/* Transmits for the QPs that have little to send, and then for the next bulk QPs. */
bool rv_scheduler_run(struct rv_worker *worker);

#endif
