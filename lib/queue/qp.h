/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP is in any transport: two work queues, their completions, and the error state. */
#ifndef RV_QUEUE_QP_H
#define RV_QUEUE_QP_H

#include "queue/cq.h"
#include "queue/turn.h"
#include "queue/wq.h"

struct rv_qp {
	uint32_t num;
	uint8_t state;	/* enum rove_qp_state */
	uint8_t access; /* enum rove_access */
	struct rv_turn *turn;
	struct rove_pd *pd;
	struct rv_wq sq, rq;
	struct rove_cq *send_cq, *recv_cq;
	const char *failure; /* why it is in the error state */
};

/* Enters the error state, and flushes both queues. Only the first `reason` is kept. */
__rte_cold void rv_qp_fail(struct rv_qp *qp, const char *reason);

#define RV_OVERRUN "its completion queue overran: poll that more often, or make it larger"

/* Completes the oldest send. After false, an overrun, the caller fails the QP. */
static inline bool
rv_qp_complete_send(struct rv_qp *qp, enum rove_wc_status status)
{
	const struct rv_send_wqe *wqe = rv_wq_at(&qp->sq, qp->sq.tail++);
	struct rove_wc wc = {
		.wr_id = wqe->wr_id,
		.timestamp = qp->turn->now,
		.qp_num = qp->num,
		.byte_len = wqe->length,
		.status = status,
		.opcode = wqe->opcode >= ROVE_WR_SEND ? ROVE_WC_SEND : ROVE_WC_RDMA_WRITE,
	};

	if (status == ROVE_WC_SUCCESS && !(wqe->flags & ROVE_SEND_SIGNALED))
		return true;
	return rv_cq_push(qp->send_cq, &wc);
}

/* Completes the oldest receive with `wc`, in which the transport has put what it knows. */
static inline bool
rv_qp_complete_recv(struct rv_qp *qp, struct rove_wc *wc)
{
	const struct rv_recv_wqe *wqe = rv_wq_at(&qp->rq, qp->rq.tail++);

	wc->wr_id = wqe->wr_id;
	wc->timestamp = qp->turn->now;
	wc->qp_num = qp->num;
	return rv_cq_push(qp->recv_cq, wc);
}

#endif
