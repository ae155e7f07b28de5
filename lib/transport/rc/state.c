/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a connection up from its attributes, moves it between states, and clears it. */

#include "transport/rc/slow_path.h"

#define TIMEOUT_UNIT_NS UINT64_C(4096)

void
rv_rc_reset(struct rv_rc *rc)
{
	rv_rc_clean_up(rc);
	rv_free(rc->resp.replies);
	rv_qp_reset(&rc->qp);
	rc->dest_qpn = rc->mtu = rc->mtu_shift = rc->modes = 0;
	rc->req = (struct rv_requester){.holds = RV_HOLD_PATH, .timer_deadline = RV_NEVER};
	rc->resp = (struct rv_responder){.plain_send = rc->qp.mbuf_pool == NULL ? RV_SEND_ONLY :
										  UINT8_MAX};
	rc->path = (struct rv_path){0};
	rc->slow = (struct rv_slow_path){.window.size = RV_RC_WINDOW};
	rv_rc_apply_window(rc);
}

int
rv_rc_alloc_replies(const struct rv_rc *rc, uint32_t depth, struct rv_reply **replies)
{
	*replies = NULL;
	if (depth == 0)
		return 0;
	*replies = rv_alloc(rc->qp.pd->heap, rte_align32pow2(depth) * sizeof(**replies),
			    "READ and atomic replies");
	return *replies != NULL ? 0 : -ENOMEM;
}

/*
 * Linux rounds a requester's depth up to a power of two, so a peer may use that much. The newest
 * replies move over, as many as fit.
 */
static void
set_depth(struct rv_responder *resp, uint32_t max_dest_rd_atomic, struct rv_reply *replies)
{
	uint32_t depth = rte_align32pow2(max_dest_rd_atomic), mask = depth - 1;

	for (uint32_t age = 1; age <= depth && age <= resp->depth; age++)
		replies[(resp->head - age) & mask] =
			resp->replies[(resp->head - age) & resp->reply_mask];
	if (resp->head - resp->owed > depth)
		resp->owed = resp->head - depth;
	rv_free(resp->replies);
	resp->replies = replies;
	resp->reply_mask = mask;
	resp->depth = depth;
	resp->max_dest_rd_atomic = max_dest_rd_atomic;
}

/* The first request of which no packet has been sent. */
static uint32_t
first_unbegun(const struct rv_rc *rc)
{
	uint32_t index = rc->qp.sq.tail;

	for (uint32_t psn = rc->req.oldest_psn; (int32_t)(rc->req.unsent - psn) > 0; index++)
		psn += rv_rc_packets(rc,
				     ((struct rv_send_wqe *)rv_wq_at(&rc->qp.sq, index))->length);
	return index;
}

static void
enter(struct rv_rc *rc, enum rove_qp_state state)
{
	struct rv_qp *qp = &rc->qp;

	if (state == ROVE_QPS_ERR) {
		rv_rc_halt(rc);
		rc->resp.owed = rc->resp.head;
		return;
	}
	if (state == ROVE_QPS_SQD)
		qp->sq_end = first_unbegun(rc);
	else if (state == ROVE_QPS_RTS)
		qp->sq_end = qp->sq.head;
	if (!(rc->req.holds & RV_HOLD_RNR) &&
	    (rc->req.timer_deadline == RV_NEVER || qp->sq.tail == qp->sq_end))
		rv_rc_restart_timer(rc);
}

void
rv_rc_modify(struct rv_rc *rc, const struct rove_qp_attr *attr, uint32_t mask,
	     struct rv_reply *replies)
{
	struct rv_requester *req = &rc->req;

	if (mask & ROVE_QP_PATH_MTU) {
		rc->mtu = attr->path_mtu;
		rc->mtu_shift = rte_bsf32(attr->path_mtu);
		req->longest_short = rc->mtu;
		if (rc->qp.ctx->tx_ops->attach_extbuf != NULL && rc->mtu >= RV_MIN_EXTBUF)
			req->longest_short = RV_MIN_EXTBUF - 1;
	}
	if (mask & ROVE_QP_DEST_QPN)
		rc->dest_qpn = attr->dest_qp_num;
	if (mask & ROVE_QP_RQ_PSN)
		rc->resp.expected = attr->rq_psn;
	if (mask & ROVE_QP_MIN_RNR_TIMER)
		rc->resp.min_rnr_timer = attr->min_rnr_timer;
	if (mask & ROVE_QP_MAX_DEST_RD_ATOMIC)
		set_depth(&rc->resp, attr->max_dest_rd_atomic, replies);
	if (mask & ROVE_QP_MAX_QP_RD_ATOMIC)
		req->max_rd_atomic = attr->max_rd_atomic;
	rc->modes = attr->modes;
	if (mask & ROVE_QP_SQ_PSN) {
		req->oldest_psn = req->unacked = req->next = req->unsent = req->cursor_psn =
			req->asked = rc->slow.quiet = rc->slow.probed = rc->slow.reread_end =
				attr->sq_psn;
		rv_rc_cancel_sample(rc);
	}
	if (mask & ROVE_QP_TIMEOUT) {
		req->timeout =
			attr->timeout ? rv_ticks(rc->qp.ctx, TIMEOUT_UNIT_NS << attr->timeout) : 0;
		rv_rc_set_wait(rc);
	}
	if (mask & ROVE_QP_RETRY_CNT)
		req->retries_left = req->retry_cnt = attr->retry_cnt;
	if (mask & ROVE_QP_RNR_RETRY)
		req->rnr_retries_left = req->rnr_retry = attr->rnr_retry;
	enter(rc, attr->state);
}
