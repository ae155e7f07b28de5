/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's timers: RTT sampling, the probe timeout (PTO) and the QP's ACK timeout. */

#include "transport/rc/timer.h"
#include "transport/rc/discovery.h"
#include "transport/rc/pace.h"
#include "transport/rc/read_depth.h"
#include "transport/rc/recovery.h"
#include "transport/rc/reread.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"

/* The packets between two samples on a short path without loss or congestion. */
#define SAMPLE_INTERVAL 256
#define SHORT_PATH_NS 20000
#define FAR (UINT32_C(1) << 30)
/* A connection counts as lossy for this long after a loss. */
#define LOSSY_NS 1000000000
/* A go-back-N window that has been resent counts as lost whole after this long with no progress. */
#define RESEND_LOST_NS 4000000

/*
 * The minimum probe timeout, indexed by whether recovery is selective and whether the connection is
 * lossy. The timer fires that often while a QP is busy. A needless probe costs one short packet
 * with selective recovery, and a duplicate packet without.
 */
static const uint32_t min_pto_ns[2][2] = {{4000000, 100000}, {80000, 10000}};

static bool
is_selective(const struct rv_rc *rc)
{
	return rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY;
}

static bool
is_lossy(const struct rv_rc *rc)
{
	return rc->qp.ctx->now < rc->slow.lossy_until;
}

uint64_t
rv_rc_probe_timeout(const struct rv_rc *rc)
{
	uint64_t least = rv_ticks(rc->qp.ctx, min_pto_ns[is_selective(rc)][is_lossy(rc)]);

	return RTE_MAX(least, rv_rtt_bound(&rc->slow.rtt));
}

void
rv_rc_set_wait(struct rv_rc *rc)
{
	uint64_t pto = rc->qp.modes & ROVE_QP_FIXED_TIMER ? RV_NEVER : rv_rc_probe_timeout(rc);

	rc->req.wait = RTE_MIN(rc->req.timeout, pto);
}

/* During recovery, every advance of `unacked` calls rv_rc_observe(). */
static void
watch(struct rv_rc *rc, uint32_t psn)
{
	rc->req.watch = rc->slow.recovery != NULL ? rc->req.unacked : psn;
}

void
rv_rc_cancel_sample(struct rv_rc *rc)
{
	rc->slow.sampling = false;
	rc->req.slow_reasons |= RV_SLOW_SAMPLE;
	watch(rc, rc->req.unacked + FAR);
}

void
rv_rc_begin_sample(struct rv_rc *rc, uint32_t end, bool resent)
{
	struct rv_slow_path *slow = &rc->slow;

	if (!(rc->req.slow_reasons & RV_SLOW_SAMPLE))
		return;
	rc->req.slow_reasons &= ~RV_SLOW_SAMPLE;
	slow->sampling = true;
	slow->sample_resent = resent;
	slow->sample_end = end;
	slow->sample_base = rc->req.unacked;
	slow->sample_start = rc->qp.ctx->now;
	watch(rc, end);
}

static void
add_sample(struct rv_rc *rc, uint64_t start)
{
	rv_rtt_add(&rc->slow.rtt, rc->qp.ctx, rc->qp.ctx->now - start);
	rv_rc_set_wait(rc);
}

/*
 * As in RACK, an answer to a retransmission that beats the minimum RTT is taken to be the first
 * transmission's. But that minimum may include a queue, unless path probes keep it current. So a
 * second such sample in a row counts.
 */
static bool
ignores_sample(struct rv_rc *rc)
{
	struct rv_slow_path *slow = &rc->slow;

	slow->sample_ignored = slow->sample_resent &&
			       rc->qp.ctx->now - slow->sample_start < slow->rtt.least &&
			       (!slow->sample_ignored || rv_spray_is_answered(rc));
	return slow->sample_ignored;
}

void
rv_rc_end_sample(struct rv_rc *rc)
{
	struct rv_slow_path *slow = &rc->slow;
	const struct rv_ctx *ctx = rc->qp.ctx;

	rv_rc_cancel_sample(rc);
	if (ignores_sample(rc))
		return;
	add_sample(rc, slow->sample_start);
	if (!(rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL)) {
		if (rv_cc_window_sample(&slow->window, ctx, &slow->rtt, rv_spray_tolerance(rc),
					rc->req.next - slow->sample_base,
					is_selective(rc) ? RV_RC_MOST_WINDOW : RV_RC_WINDOW))
			rc->qp.ctx->counters[RV_WINDOW_CUTS]++;
		rv_rc_apply_window(rc);
	}
	rv_rc_check_depth(rc);
	if (slow->rtt.least >= rv_ticks(ctx, SHORT_PATH_NS)) {
		/* Only a selective QP's window grows. */
		if (rc->req.next - slow->sample_base >= RV_RC_WINDOW / 2)
			rv_rc_plan_offer(rc);
	} else if (slow->window.size == RV_RC_WINDOW && slow->throttle == NULL && !is_lossy(rc)) {
		rc->req.slow_reasons &= ~RV_SLOW_SAMPLE;
		watch(rc, rc->req.unacked + SAMPLE_INTERVAL);
	}
}

void
rv_rc_observe(struct rv_rc *rc)
{
	if (rc->slow.recovery != NULL)
		rc->resp.deferred |= RV_DEFER_RETRANSMIT;
	if (!rc->slow.sampling)
		rv_rc_cancel_sample(rc);
	else if (!rv_psn_before(rc->req.unacked, rc->slow.sample_end))
		rv_rc_end_sample(rc);
	else
		watch(rc, rc->slow.sample_end);
}

static void
become_lossy(struct rv_rc *rc)
{
	rc->slow.lossy_until = rc->qp.ctx->now + rv_ticks(rc->qp.ctx, LOSSY_NS);
}

void
rv_rc_note_loss(struct rv_rc *rc, uint32_t packets)
{
	struct rv_slow_path *slow = &rc->slow;

	if (!is_lossy(rc) && !slow->sampling)
		rv_rc_cancel_sample(rc);
	become_lossy(rc);
	rv_rc_plan_offer(rc);
	/* On a busy fabric one full queue drops a long run, which says little of the others. */
	if (rv_spray_is_skewed(rc))
		packets = 1;
	if (!(rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL) &&
	    rv_cc_window_lose(&slow->window, rc->qp.ctx, &slow->rtt, packets,
			      rc->req.unsent - rc->req.unacked, is_selective(rc)))
		rc->qp.ctx->counters[RV_WINDOW_CUTS]++;
	rv_rc_apply_window(rc);
}

/*
 * Resending the last packet draws an ACK or a NAK, unless the peer has already sent its one NAK for
 * a hole. Then only the first unacknowledged packet does. So probes alternate between the two.
 */
static bool
probe_with_data(struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;
	uint32_t psn = (rc->slow.probe + req->resent) % 2 ? req->unacked : req->next - 1;
	struct rv_sq_position position = rv_rc_oldest_position(rc);

	rv_rc_seek(rc, &position, psn);
	return rv_rc_resend_one(rc, position, psn);
}

bool
rv_rc_send_probe(struct rv_rc *rc)
{
	struct rv_slow_path *slow = &rc->slow;
	struct rv_requester *req = &rc->req;
	uint16_t serial = slow->probe % UINT16_MAX + 1;

	if (req->next == req->unacked)
		return true;
	if (is_selective(rc)) {
		if (!rv_rc_send_control(rc, RV_PROBE, req->next, (uint32_t)serial << 16, NULL, 0))
			return false;
	} else if (req->resent && !(rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL) &&
		   rc->qp.ctx->now - req->since >= rv_ticks(rc->qp.ctx, RESEND_LOST_NS)) {
		/* Probes would recover it a packet at a time, with ever longer pauses. */
		if (rv_cc_window_time_out(&slow->window, rc->qp.ctx))
			rc->qp.ctx->counters[RV_WINDOW_CUTS]++;
		rv_rc_go_back_early(rc);
	} else if (req->awaited > 0) {
		/* A duplicate READ makes the peer drop the responses that it still owes. */
		rv_rc_go_back_early(rc);
	} else if (!probe_with_data(rc)) {
		return false;
	}
	rc->qp.ctx->counters[RV_PROBES]++;
	slow->probe = serial;
	slow->probing = true;
	slow->probed = req->next;
	slow->probe_time = rc->qp.ctx->now;
	if (slow->recovery != NULL)
		slow->recovery->retransmit_probed = slow->recovery->retransmit_head;
	return true;
}

bool
rv_rc_take_probe_ack(struct rv_rc *rc, uint16_t serial)
{
	if (!rc->slow.probing || serial != rc->slow.probe ||
	    rc->req.unsent - rc->slow.probed > RV_RC_SPAN)
		return false;
	rc->slow.probing = false;
	add_sample(rc, rc->slow.probe_time);
	return true;
}

/* Lost packets that await retransmission are not in flight. */
static bool
has_packets_in_flight(const struct rv_rc *rc)
{
	const struct rv_recovery *recovery = rc->slow.recovery;

	if (recovery != NULL && recovery->lost_count > 0)
		return recovery->retransmit_tail != recovery->retransmit_head ||
		       recovery->requests_checked != rc->req.next;
	return rc->req.next != rc->req.unacked;
}

/*
 * Sending does not move the timer deadline, since that would cost time on every packet. So a probe
 * is sent only if nothing has been sent since the previous expiry.
 */
static void
check_probe_timeout(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;
	struct rv_slow_path *slow = &rc->slow;
	uint64_t timer_deadline;

	if (slow->quiet != req->next) {
		slow->quiet = req->next;
		if (!is_selective(rc))
			slow->probe = 0;
	} else if (has_packets_in_flight(rc)) {
		rc->resp.deferred |= RV_DEFER_PROBE;
		rv_rc_cancel_sample(rc);
		/* The probe timeout stays doubled until the next sample. */
		req->wait = RTE_MIN(2 * req->wait, req->timeout);
		/* A go-back-N peer never reveals whether the probe was needed. */
		if (!is_selective(rc) && rv_psn_before(req->unacked, req->asked))
			become_lossy(rc);
	}
	timer_deadline = rc->qp.ctx->now + req->wait;
	if (!has_packets_in_flight(rc) && (req->holds & RV_HOLD_PACE))
		timer_deadline = RTE_MAX(timer_deadline, rc->wake);
	req->timer_deadline = RTE_MIN(timer_deadline, req->since + req->timeout);
}

/* Work that still has to wait calls rv_rc_wake_at() again. */
static void
wake(struct rv_rc *rc)
{
	rc->wake = RV_NEVER;
	rc->req.holds &= ~RV_HOLD_PACE;
	rc->resp.paused = false;
	if (rc->slow.reorder != NULL)
		rc->resp.deferred |= RV_DEFER_REORDER;
	if (rc->slow.recovery != NULL)
		rc->resp.deferred |= RV_DEFER_RETRANSMIT;
	if (rc->slow.spray != NULL || rc->slow.spray_offer.running)
		rc->resp.deferred |= RV_DEFER_PATHS;
	rv_rc_check_keepalive(rc);
	rv_rc_expire_digests(rc);
}

bool
rv_rc_expire(struct rv_qp *qp, bool peer_paused)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);
	struct rv_requester *req = &rc->req;
	uint64_t now = rc->qp.ctx->now;
	bool timed_out = false;

	if (req->timer_deadline <= now) {
		if (!(req->holds & RV_HOLD_RNR) && now - req->since < req->timeout)
			check_probe_timeout(rc);
		else if (!rv_rc_time_out_in_pause(rc, peer_paused))
			timed_out = rv_rc_time_out_in_recovery(rc, peer_paused) ||
				    rv_rc_time_out(rc, peer_paused);
	}
	if (rc->wake <= now)
		wake(rc);
	if (rc->qp.state != ROVE_QPS_ERR)
		rc->qp.deadline = RTE_MIN(req->timer_deadline, rc->wake);
	return timed_out;
}
