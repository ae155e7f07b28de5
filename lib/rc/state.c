/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a connection up from its attributes, and clears it. */

#include "rc/rc.h"

#define TIMEOUT_UNIT_NS UINT64_C(4096)

void
rv_rc_reset(struct rv_rc *rc)
{
	struct rv_qp qp = rc->qp;

	qp.state = ROVE_QPS_RESET;
	qp.access = 0;
	qp.failure = NULL;
	qp.sq.head = qp.sq.tail = 0;
	qp.rq.head = qp.rq.tail = 0;
	*rc = (struct rv_rc){.qp = qp, .req.deadline = RV_NEVER};
}

void
rv_rc_modify(struct rv_rc *rc, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_requester *req = &rc->req;

	if (mask & ROVE_QP_ACCESS_FLAGS)
		rc->qp.access = attr->access_flags;
	if (mask & ROVE_QP_PATH_MTU)
		rc->mtu_shift = rte_bsf32(attr->path_mtu);
	if (mask & ROVE_QP_DEST_QPN)
		rc->dest_qpn = attr->dest_qp_num;
	if (mask & ROVE_QP_RQ_PSN)
		rc->resp.expected = attr->rq_psn;
	if (mask & ROVE_QP_MIN_RNR_TIMER)
		rc->resp.min_rnr_timer = attr->min_rnr_timer;
	if (mask & ROVE_QP_SQ_PSN)
		req->oldest_psn = req->unacked = req->next = req->unsent = req->cursor_psn =
			attr->sq_psn;
	if (mask & ROVE_QP_TIMEOUT)
		req->timeout =
			attr->timeout ? rv_ticks(rc->qp.turn, TIMEOUT_UNIT_NS << attr->timeout) : 0;
	if (mask & ROVE_QP_RETRY_CNT)
		req->retries_left = req->retry_cnt = attr->retry_cnt;
	if (mask & ROVE_QP_RNR_RETRY)
		req->rnr_retries_left = req->rnr_retry = attr->rnr_retry;
}
