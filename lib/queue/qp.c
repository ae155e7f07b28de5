/* SPDX-License-Identifier: BSD-3-Clause */
/* The error state. */

#include "queue/qp.h"

void
rv_qp_fail(struct rv_qp *qp, const char *reason)
{
	if (qp->state != ROVE_QPS_ERR) {
		qp->state = ROVE_QPS_ERR;
		qp->failure = reason;
		qp->turn->counters[RV_QP_ERRORS]++;
	}
	while (!rv_wq_empty(&qp->sq))
		rv_qp_complete_send(qp, ROVE_WC_WR_FLUSH_ERR);
	while (!rv_wq_empty(&qp->rq))
		rv_qp_complete_recv(qp, &(struct rove_wc){.status = ROVE_WC_WR_FLUSH_ERR,
							  .opcode = ROVE_WC_RECV});
}
