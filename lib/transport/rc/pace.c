/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies congestion control to a QP: its window, its rate, and CNPs. */

#include "transport/rc/pace.h"
#include "cc/pacer.h"
#include "transport/rc/discovery.h"
#include "transport/rc/recovery.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

/* Ethernet's preamble, CRC and inter-frame gap, and then the BTH and the ICRC. */
#define OVERHEAD (24 + RV_ICRC_HEAD_LEN + RV_ICRC_LEN)
#define SEGMENTS_PER_WINDOW 4

/* The worker's pool has a throttle for every QP, so this cannot fail. */
static struct rv_throttle *
throttle_of(struct rv_rc *rc)
{
	if (rc->slow.throttle == NULL) {
		rc->slow.throttle = rv_pool_take(rv_rc_pool(rc->qp.ctx, RV_POOL_THROTTLES));
		*rc->slow.throttle = (struct rv_throttle){0};
		rc->req.slow_reasons |= RV_SLOW_PACE;
	}
	return rc->slow.throttle;
}

void
rv_rc_drop_throttle(struct rv_rc *rc)
{
	if (rc->slow.throttle == NULL)
		return;
	rv_pool_give(rv_rc_pool(rc->qp.ctx, RV_POOL_THROTTLES), rc->slow.throttle);
	rc->slow.throttle = NULL;
	rc->slow.rate = 0;
	rc->slow.requests_next = false;
	rc->req.slow_reasons &= ~RV_SLOW_PACE;
	rc->req.holds &= ~RV_HOLD_PACE;
	rc->resp.paused = false;
}

static bool
window_is_paced(const struct rv_rc *rc)
{
	return rc->slow.window.size < RV_CC_PACED_WINDOW;
}

/*
 * The responses to a request come in one burst, so only short segments let a small window pace a
 * READ. A segment is a power of two, and about a quarter of the window if the depth allows four.
 * A change empties the pipeline, so it is put off until the segment is far from that.
 */
static uint32_t
segment_for(const struct rv_rc *rc, uint32_t window)
{
	uint32_t current = rc->slow.segment_mask + 1, share;

	if (window >= RV_RC_WINDOW)
		return RV_RC_READ_SEGMENT;
	share = window / RTE_MIN(RTE_MAX(rc->req.max_rd_atomic, 1), SEGMENTS_PER_WINDOW);
	return current <= window && current > share / 2 ? current : rte_align32prevpow2(share | 1);
}

/* Responses and retries must match their requests, so all those outstanding have one length. */
bool
rv_rc_resize_segments(struct rv_rc *rc, const struct rv_send_wqe *wqe)
{
	const struct rv_requester *req = &rc->req;
	struct rv_slow_path *slow = &rc->slow;

	if (req->next != req->unsent || ((req->next - req->cursor_psn) & slow->wanted_mask) != 0)
		return true;
	if (req->awaited == 0)
		slow->segment_mask = slow->wanted_mask;
	/* A READ that is one segment of either length need not wait. */
	return req->awaited == 0 ||
	       rv_rc_packets(rc, wqe->length) <= (slow->segment_mask & slow->wanted_mask) + 1u;
}

void
rv_rc_apply_window(struct rv_rc *rc)
{
	uint32_t window = rc->slow.window.size;

	rc->slow.wanted_mask = segment_for(rc, window) - 1;
	/* The pacer sets the rate. A packet or two more let a loss be seen without a probe. */
	if (window_is_paced(rc)) {
		throttle_of(rc);
		window += 2;
		/* If a deep cut leaves only packets that asked for no ACK, one more must ask. */
		if (rc->req.next - rc->req.asked < RV_RC_ACK_INTERVAL)
			window = RTE_MAX(window, rc->req.next - rc->req.asked + 1);
	}
	if (rc->slow.throttle != NULL)
		rc->req.ack_mask = 0;
	else
		rc->req.ack_mask =
			(window < RV_RC_WINDOW ? RV_CC_PACED_WINDOW / 4 : RV_RC_ACK_INTERVAL) - 1;
	if (rc->slow.spray != NULL)
		window = rv_spray_window(rc, window);
	if (rc->slow.recovery != NULL)
		window += rc->slow.recovery->arrived;
	rc->req.window = RTE_MIN(window, (uint32_t)RV_RC_MOST_WINDOW);
}

/* Updates the throttle. Frees it and returns NULL once neither rate nor window needs pacing. */
static struct rv_throttle *
update(struct rv_rc *rc)
{
	struct rv_throttle *throttle = rc->slow.throttle;

	if (throttle == NULL)
		return NULL;
	rv_dcqcn_advance(&throttle->dcqcn, rc->qp.ctx, &rc->slow.rtt, rc->qp.mtu);
	rc->slow.rate = throttle->dcqcn.rate;
	if (throttle->dcqcn.rate > 0 || window_is_paced(rc))
		return throttle;
	rv_rc_drop_throttle(rc);
	rv_rc_apply_window(rc);
	return NULL;
}

static bool
is_due(struct rv_rc *rc, uint64_t due)
{
	if (due <= rc->qp.ctx->now)
		return true;
	rv_rc_wake_at(rc, due);
	return false;
}

/*
 * Responses are sent first, so one request may follow each regardless of rate, or it would starve.
 */
bool
rv_rc_may_request(struct rv_rc *rc)
{
	const struct rv_throttle *throttle = update(rc);

	if (throttle == NULL ||
	    is_due(rc,
		   RTE_MAX(throttle->window_due, rc->slow.requests_next ? 0 : throttle->rate_due)))
		return true;
	rc->req.holds |= RV_HOLD_PACE;
	return false;
}

bool
rv_rc_may_reply(struct rv_rc *rc)
{
	const struct rv_throttle *throttle = update(rc);

	rc->resp.paused = throttle != NULL && !is_due(rc, throttle->rate_due);
	return !rc->resp.paused;
}

static void
charge(struct rv_rc *rc, uint64_t *due, uint64_t ticks, uint64_t most)
{
	rv_pacer_charge(due, rc->qp.ctx, rc->req.timeout != 0 ? RTE_MIN(ticks, most) : ticks);
}

/* The pause between responses must stay well below the peer's timeout, assumed equal to ours. */
void
rv_rc_charge_reply(struct rv_rc *rc, uint32_t payload_len)
{
	struct rv_throttle *throttle = rc->slow.throttle;

	if (throttle == NULL || throttle->dcqcn.rate == 0)
		return;
	charge(rc, &throttle->rate_due,
	       (rc->qp.path.head_offset + OVERHEAD + payload_len) / throttle->dcqcn.rate,
	       rc->req.timeout / 4);
	rc->slow.requests_next = true;
}

void
rv_rc_charge_request(struct rv_rc *rc, uint32_t payload_len, uint32_t psns)
{
	struct rv_throttle *throttle = rc->slow.throttle;

	if (throttle == NULL)
		return;
	rv_rc_charge_reply(rc, payload_len);
	rc->slow.requests_next = false;
	if (window_is_paced(rc))
		charge(rc, &throttle->window_due,
		       psns * rv_cc_window_interval(&rc->slow.window, rc->qp.ctx, &rc->slow.rtt),
		       rv_rc_is_unanswered(rc) ? rc->req.timeout / 4 :
						 RV_RC_LONGEST_PAUSE * rc->req.timeout);
}

bool
rv_rc_send_charged(struct rv_rc *rc)
{
	const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor);
	uint32_t psn = rc->req.next, len = 0;

	if (rv_wr_kinds[wqe->opcode].class == RV_WR_DATA)
		len = wqe->length - ((psn - rc->req.cursor_psn) << rc->qp.mtu_shift);
	if (!rv_rc_send_any(rc, wqe))
		return false;
	if (rc->req.next == psn)
		return true;
	rv_rc_charge_request(rc, RTE_MIN(len, (uint32_t)rc->qp.mtu), rc->req.next - psn);
	return true;
}

void
rv_rc_send_slow(struct rv_rc *rc, unsigned int budget)
{
	struct rv_requester *req = &rc->req;
	/* A retransmission's RTT is ambiguous, but a paced window may long send nothing else. */
	const uint32_t unsent = req->unsent, first = window_is_paced(rc) ? req->next : unsent;
	bool paused = rv_rc_may_pause(rc);

	if (rc->slow.throttle == NULL)
		rv_rc_send_fast(rc, budget);
	else
		while (rv_rc_may_request(rc) && rv_rc_send_charged(rc) && rv_rc_has_requests(rc) &&
		       --budget > 0)
			;
	/* A long pacing delay must not use up the ACK timeout. */
	if (paused && req->next != req->unacked && rc->qp.ctx->now - req->since > req->timeout / 2)
		rv_rc_restart_timer(rc);
	if (rv_psn_before(first, req->next) && rv_psn_before(first, req->asked))
		rv_rc_begin_sample(rc, req->asked, !rv_psn_before(unsent, req->asked));
}

void
rv_rc_take_ecn_mark(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_ctx *ctx = rc->qp.ctx;
	uint32_t interval = rv_ticks(ctx, RV_DCQCN_NOTIFY_NS) >> RV_STAMP_SHIFT;

	ctx->counters[RV_RX_ECN_MARKED]++;
	/* Slowing the peer down would not reduce ACKs or control packets. */
	if (packet->opcode == RV_ACKNOWLEDGE || (packet->flags & RV_OP_CONTROL) ||
	    (rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL))
		return;
	/* Our window paces the responses to our READs, as it does our requests. */
	if ((packet->flags & RV_OP_RESPONSE) && (rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY)) {
		rv_cc_window_mark(&rc->slow.window, ctx);
		return;
	}
	if (rc->slow.next_cnp_at - rv_stamp(ctx) - 1 < interval)
		return;
	rc->slow.next_cnp_at = rv_stamp(ctx) + interval;
	rc->resp.deferred |= RV_DEFER_CNP;
	if (packet->flags & RV_OP_RESPONSE)
		rv_cc_window_yield_to_rate(&rc->slow.window, ctx);
}

static void
cut_rate(struct rv_rc *rc, bool requesting)
{
	const struct rv_rtt *rtt = &rc->slow.rtt;
	float flight = RV_CC_PACING_GAIN * rc->slow.window.size * rc->qp.mtu;

	if (rv_dcqcn_cut(&throttle_of(rc)->dcqcn, rc->qp.ctx, rtt, rc->qp.mtu,
			 requesting ? flight / rtt->smooth : 0))
		rc->qp.ctx->counters[RV_RATE_CUTS]++;
	rc->slow.rate = rc->slow.throttle->dcqcn.rate;
	rv_cc_window_yield_to_rate(&rc->slow.window, rc->qp.ctx);
	rv_rc_apply_window(rc);
}

/* Between two Rove QPs, the window handles marked requests. DCQCN handles all other CNPs. */
void
rv_rc_take_cnp(struct rv_rc *rc)
{
	/* The window limits our requests, but not our responses to the peer's READs. */
	bool requesting = rc->slow.rtt.smooth > 0 && rc->resp.owed == rc->resp.head;

	rc->qp.ctx->counters[RV_RX_CNPS]++;
	if (rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL)
		return;
	if (!(rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY)) {
		rv_rc_plan_offer(rc);
		cut_rate(rc, requesting);
	} else if (rc->resp.head == 0 || (requesting && rc->req.unacked != rc->req.unsent)) {
		rv_cc_window_mark(&rc->slow.window, rc->qp.ctx);
	} else {
		cut_rate(rc, requesting);
	}
}

bool
rv_rc_is_bulk(const struct rv_rc *rc, uint32_t threshold)
{
	const struct rv_responder *resp = &rc->resp;
	uint32_t longest = 0, messages = 0;

	if (rv_rc_has_requests(rc))
		messages = rc->qp.sq_end - rc->req.cursor;
	if (messages > threshold || resp->head - resp->owed > threshold)
		return true;
	for (uint32_t i = 0; i < messages; i++) {
		const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor + i);

		if (rv_wr_kinds[wqe->opcode].class == RV_WR_DATA)
			longest = RTE_MAX(longest, wqe->length);
	}
	for (uint32_t i = resp->owed; i != resp->head; i++)
		longest = RTE_MAX(longest, rv_rc_reply_at(resp, i)->length);
	return longest > threshold * rc->qp.mtu;
}
