/* SPDX-License-Identifier: BSD-3-Clause */
/* The control operations of RC and XRC: they set a connection up, describe it, and clear it. */

#include <math.h>

#include "transport/rc/pace.h"
#include "transport/rc/read_depth.h"
#include "transport/rc/requester.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"
#include "transport/rc/xrc.h"

#define TIMEOUT_UNIT_NS UINT64_C(4096)
#define ANY_TIME (ROVE_QP_ACCESS_FLAGS | ROVE_QP_MIN_RNR_TIMER)
#define RETRIES (ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY)
#define DEPTHS (ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC)

static void
reset(struct rv_qp *qp)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);

	rv_rc_clean_up(rc);
	rv_free(rc->resp.replies);
	rv_qp_reset(qp);
	rc->req = (struct rv_requester){.holds = RV_HOLD_PATH, .timer_deadline = RV_NEVER};
	rc->resp = (struct rv_responder){.plain_send =
						 qp->mbuf_pool == NULL ? RV_SEND_ONLY : UINT8_MAX};
	rc->slow = (struct rv_slow_path){.window = {.size = RV_RC_WINDOW},
					 .segment_mask = RV_RC_READ_SEGMENT - 1,
					 .discovering = true};
	rv_rc_apply_window(rc);
}

static int
prepare(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	int ret = mask & ROVE_QP_AV ? rv_rc_map_pools(qp, attr->modes) : 0;

	if (ret == 0 && (mask & ROVE_QP_MAX_DEST_RD_ATOMIC))
		ret = rv_rc_reserve_replies(container_of(qp, struct rv_rc, qp),
					    attr->max_dest_rd_atomic);
	return ret;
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

static void
modify(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);
	struct rv_requester *req = &rc->req;

	if (mask & ROVE_QP_MODES)
		rc->slow.discovering = false;
	if (mask & ROVE_QP_PATH_MTU) {
		req->longest_short = rc->qp.mtu;
		if (rc->qp.ctx->tx_ops->attaches == RV_ATTACHES_PINNED &&
		    rc->qp.mtu >= RV_MIN_EXTBUF)
			req->longest_short = RV_MIN_EXTBUF - 1;
	}
	if (mask & ROVE_QP_RQ_PSN)
		rc->resp.expected = attr->rq_psn;
	if (mask & ROVE_QP_MIN_RNR_TIMER)
		rc->resp.min_rnr_timer = attr->min_rnr_timer;
	if (mask & ROVE_QP_MAX_DEST_RD_ATOMIC)
		rv_rc_set_depth(&rc->resp, attr->max_dest_rd_atomic);
	if (mask & ROVE_QP_MAX_QP_RD_ATOMIC)
		req->max_rd_atomic = attr->max_rd_atomic;
	if (mask & ROVE_QP_SQ_PSN) {
		req->oldest_psn = req->unacked = req->next = req->unsent = req->cursor_psn =
			req->asked = rc->slow.quiet = rc->slow.probed = rc->slow.reread_end =
				attr->sq_psn;
		rv_rc_cancel_sample(rc);
		rv_spray_go_back(rc);
	}
	if ((mask & ROVE_QP_AV) && qp->heard > 0)
		rv_spray_plan_offer(qp);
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

static void
follow_path(struct rv_qp *qp)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);

	if (rc->slow.spray != NULL)
		rv_spray_follow_rails(rc);
	else
		rv_rc_follow_resolution(rc);
}

/* It reads no pooled object, which the worker could free while another thread is here. */
static void
query(const struct rv_qp *qp, struct rove_qp_attr *attr)
{
	const struct rv_rc *rc = container_of(qp, const struct rv_rc, qp);

	attr->rq_psn = rc->resp.expected & RV_PSN_MASK;
	attr->sq_psn = rc->req.unsent & RV_PSN_MASK;
	attr->retry_cnt = rc->req.retry_cnt;
	attr->rnr_retry = rc->req.rnr_retry;
	attr->min_rnr_timer = rc->resp.min_rnr_timer;
	attr->max_rd_atomic = RTE_MIN(rc->req.max_rd_atomic, RV_MAX_RD_ATOMIC);
	attr->max_dest_rd_atomic = rc->resp.max_dest_rd_atomic;
	attr->rate_limit_mbps = lroundf(rc->slow.rate / rv_dcqcn_rate(qp->ctx, 1));
	attr->round_trip_ns = RTE_MIN(rc->slow.rtt.smooth * 1e9 / qp->ctx->hz, (double)UINT32_MAX);
	attr->window_bytes = rc->slow.window.size * qp->mtu;
}

static void
inspect(const struct rv_qp *qp, struct rv_progress *progress)
{
	const struct rv_rc *rc = container_of(qp, const struct rv_rc, qp);

	*progress = (struct rv_progress){
		.unacked_psn = rc->req.unacked & RV_PSN_MASK,
		.retries_left = rc->req.retries_left,
		.stuck_len = rc->req.stuck_len,
		.gave_up = rc->req.gave_up,
		.peer_answers = rv_rc_is_stalled(rc) && rc->slow.stall.answered,
		.timeout = rv_wq_empty(&qp->sq) ? 0 : rc->req.timeout,
		.since = rc->req.since,
	};
}

static void
reset_target(struct rv_qp *qp)
{
	reset(qp);
	rv_xrc_leave_srq(container_of(qp, struct rv_xrc, rc.qp));
}

/* A target that relays holds packets in a reorder buffer, whatever its modes. */
static int
prepare_target(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rove_qp_attr needs = *attr;

	if (rv_xrc_may_relay(container_of(qp, struct rv_xrc, rc.qp)))
		needs.modes |= ROVE_QP_SELECTIVE_RECOVERY;
	return prepare(qp, &needs, mask);
}

/* A SACK would report the packets that another worker has yet to execute as lost. */
static void
modify_target(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_xrc *xrc = container_of(qp, struct rv_xrc, rc.qp);

	modify(qp, attr, mask);
	if (rv_xrc_may_relay(xrc)) {
		qp->modes &= ~ROVE_QP_SELECTIVE_RECOVERY;
		xrc->rc.slow.discovering = false;
	}
}

/* The three types differ in which attributes they need, at RTR and at RTS, and not only take. */
#define RELIABLE(rtr_needs, rts_needs)                                                        \
	.connected = true, .reliable = true,                                                  \
	.transitions =                                                                        \
		{                                                                             \
			RV_TRANSITION(RESET, INIT, ROVE_QP_ACCESS_FLAGS, ROVE_QP_MODES),      \
			RV_TRANSITION(INIT, INIT, 0, ROVE_QP_ACCESS_FLAGS | ROVE_QP_MODES),   \
			RV_TRANSITION(INIT, RTR, RV_QP_PEER | (rtr_needs),                    \
				      ANY_TIME | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_MODES), \
			RV_TRANSITION(RTR, RTS, ROVE_QP_SQ_PSN | (rts_needs),                 \
				      ANY_TIME | RETRIES | ROVE_QP_MAX_QP_RD_ATOMIC),         \
			RV_TRANSITION(RTS, RTS, 0, ANY_TIME),                                 \
			RV_TRANSITION(RTS, SQD, 0, ROVE_QP_EN_SQD_ASYNC_NOTIFY),              \
			RV_TRANSITION(SQD, RTS, 0, ANY_TIME),                                 \
			RV_TRANSITION(SQD, SQD, 0, ANY_TIME | RETRIES | DEPTHS | ROVE_QP_AV), \
	},                                                                                    \
	.query = query, .expire = rv_rc_expire, .follow_path = follow_path,                   \
	.send_last = rv_rc_send_last, .inspect = inspect

const struct rv_transport rv_rc_transport = {
	.name = "RC",
	RELIABLE(ROVE_QP_MIN_RNR_TIMER, RETRIES),
	.reset = reset,
	.prepare = prepare,
	.modify = modify,
	.send_keepalive = rv_rc_probe_peer,
	.close = rv_rc_free_shared,
};

const struct rv_transport rv_xrc_send_transport = {
	.name = "XRC_SEND",
	.service = RV_SERVICE_XRC,
	RELIABLE(0, RETRIES),
	.reset = reset,
	.prepare = prepare,
	.modify = modify,
	.send_keepalive = rv_rc_probe_peer,
};

const struct rv_transport rv_xrc_recv_transport = {
	.name = "XRC_RECV",
	.service = RV_SERVICE_XRC,
	RELIABLE(ROVE_QP_MIN_RNR_TIMER, ROVE_QP_TIMEOUT),
	.reset = reset_target,
	.prepare = prepare_target,
	.modify = modify_target,
};
