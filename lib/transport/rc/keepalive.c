/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keepalives, which distinguish a congested path from a dead peer. A full switch queue can drop one
 * QP's long packets many times in a row. So a requester that has timed out also sends short
 * keepalives, and a late response from the peer's QP resets its retry count. A prompt one
 * suggests that the path drops long packets for being long. It may be chance, so the QP then gets
 * twice its retries, and no more.
 */

#include <rte_jhash.h>

#include "transport/rc/pace.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/timer.h"

/*
 * A long path that drops long packets looks like a queue that was full before the QP's first RTT
 * sample, and must fail its QP too. Among thousands of QPs on a slow port, some stall for 6 s.
 */
#define LONGEST_STALL_NS UINT64_C(10000000000)
/* On average, until one is answered. */
#define KEEPALIVES_PER_TIMEOUT 4
/* A response is late after this fraction of the timeout. */
#define LATE_DIVISOR 128
#define TIMEOUTS_BEFORE_GOING_BACK 32
/*
 * A worker remembers a full queue for this many timeouts. Meanwhile its QPs spend a retry, and
 * probe paths, once in as many.
 */
#define CONGESTED_TIMEOUTS 4

bool
rv_rc_is_stalled(const struct rv_rc *rc)
{
	return rc->slow.stall.timeouts > 0 && rc->slow.stall.psn == rc->req.unacked;
}

/* A time within `span` from now. QPs that timed out together must not all send together. */
static uint64_t
random_time(const struct rv_rc *rc, uint64_t span)
{
	uint64_t now = rc->qp.ctx->now;

	return now + (span >> 8) * (rte_jhash_2words(now, rc->qp.num, rc->qp.dest_qpn) % 256);
}

/* The second keepalive is due one interval after the first, which is how is_late() dates that. */
static void
plan_keepalive(struct rv_rc *rc)
{
	uint64_t interval = rc->req.timeout / KEEPALIVES_PER_TIMEOUT;
	struct rv_stall *stall = &rc->slow.stall;

	stall->keepalive_at = stall->keepalives == 1 ? rc->qp.ctx->now + interval :
						       random_time(rc, interval) + interval / 2;
}

/* For a response that comes now, after at least one keepalive. */
static bool
is_late(const struct rv_rc *rc)
{
	const struct rv_stall *stall = &rc->slow.stall;
	uint64_t sent = stall->keepalive_at - rc->req.timeout / KEEPALIVES_PER_TIMEOUT;

	return stall->keepalives > 1 || rc->qp.ctx->now - sent > rc->req.timeout / LATE_DIVISOR;
}

/*
 * Until it has executed a SEND, a WRITE or an atomic, Soft-RoCE answers a duplicate with an ACK of
 * the highest PSN, whatever PSN it expects. So no keepalive is sent while the highest PSN is
 * outstanding.
 */
static bool
is_keepalive_safe(const struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;

	return (rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) ||
	       rv_psn_distance(req->unacked, RV_PSN_MASK) >= req->unsent - req->unacked;
}

static bool
may_send_keepalive(const struct rv_rc *rc)
{
	return !(rc->qp.modes & ROVE_QP_FIXED_TIMER) && is_keepalive_safe(rc);
}

bool
rv_rc_is_unanswered(const struct rv_rc *rc)
{
	return rv_rc_is_stalled(rc) && !rc->slow.stall.answered;
}

bool
rv_rc_may_pause(const struct rv_rc *rc)
{
	return rc->slow.throttle != NULL && rc->req.next == rc->req.unacked &&
	       !rv_rc_is_unanswered(rc) && !rv_rc_has_tried(rc);
}

/* Only a live peer behind a full queue is worth waiting for beyond the next timeout. */
static void
back_off(struct rv_rc *rc)
{
	uint64_t timeout = rc->req.timeout;

	if (rc->slow.throttle == NULL)
		return;
	rc->slow.throttle->window_due = random_time(
		rc, rc->slow.stall.congested ? RV_RC_LONGEST_PAUSE * timeout : timeout / 2);
}

static bool
has_stalled_too_long(const struct rv_rc *rc)
{
	return rc->slow.stall.timeouts * rc->req.timeout >= rv_ticks(rc->qp.ctx, LONGEST_STALL_NS);
}

/*
 * Call after a timeout has spent a retry. A queue that the worker's other QPs find full may drop
 * most keepalives too, so silence then takes longer to prove that the peer is dead.
 */
static void
ask_again(struct rv_rc *rc)
{
	if (++rc->slow.stall.timeouts % CONGESTED_TIMEOUTS != 0 && rv_rc_is_congested(rc->qp.ctx) &&
	    may_send_keepalive(rc) && !has_stalled_too_long(rc))
		rc->req.retries_left++;
	rc->slow.stall.answered = rc->slow.stall.congested = false;
	rc->slow.stall.keepalives = 0;
	plan_keepalive(rc);
	rv_rc_check_keepalive(rc);
}

void
rv_rc_note_timeout(struct rv_rc *rc)
{
	struct rv_stall *stall = &rc->slow.stall;

	if (rv_rc_is_stalled(rc))
		back_off(rc);
	else
		*stall = (struct rv_stall){.psn = rc->req.unacked};
	ask_again(rc);
}

/* Keepalives continue while the pacer holds a stalled QP, so that a dead peer is still detected. */
bool
rv_rc_time_out_in_pause(struct rv_rc *rc, bool peer_paused)
{
	struct rv_requester *req = &rc->req;

	if (req->holds != RV_HOLD_PACE || req->next != req->unacked || rv_rc_has_tried(rc))
		return false;
	rv_rc_restart_timer(rc);
	if (rv_rc_is_stalled(rc) && !rc->slow.stall.congested) {
		rc->slow.throttle->window_due = rc->qp.ctx->now;
		rv_rc_wake_at(rc, rc->qp.ctx->now);
	}
	if (rv_rc_is_stalled(rc) && may_send_keepalive(rc) && req->retries_left > 0 &&
	    !peer_paused) {
		req->retries_left--;
		ask_again(rc);
	}
	return true;
}

/* Without congestion, nothing is gained by more probes, and each timeout costs a retry. */
static bool
should_go_back(const struct rv_rc *rc)
{
	const struct rv_stall *stall = &rc->slow.stall;

	return rv_rc_is_stalled(rc) && ((stall->answered && !stall->congested) ||
					stall->timeouts % TIMEOUTS_BEFORE_GOING_BACK == 0);
}

/* Go-back-N discards all that the peer has buffered, so it is the last resort. */
bool
rv_rc_time_out_in_recovery(struct rv_rc *rc, bool peer_paused)
{
	struct rv_ctx *ctx = rc->qp.ctx;

	if (rc->slow.recovery == NULL || (rc->qp.modes & ROVE_QP_FIXED_TIMER) ||
	    rc->req.retries_left == 0 || peer_paused || should_go_back(rc))
		return false;
	ctx->counters[RV_TIMEOUTS]++;
	if (!(rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL) &&
	    rv_cc_window_time_out(&rc->slow.window, ctx))
		ctx->counters[RV_WINDOW_CUTS]++;
	rv_rc_apply_window(rc);
	rc->req.retries_left--;
	rc->resp.deferred |= RV_DEFER_PROBE;
	rv_rc_restart_timer(rc);
	rv_rc_note_timeout(rc);
	return true;
}

/* Every path carries the shortest path MTU. */
static bool
may_be_too_long(struct rv_rc *rc)
{
	return rc->qp.mtu > RV_MIN_MTU && !rv_wq_empty(&rc->qp.sq) &&
	       rv_qp_oldest_send(&rc->qp)->length > RV_MIN_MTU;
}

void
rv_rc_note_peer_alive(struct rv_rc *rc)
{
	struct rv_stall *stall = &rc->slow.stall;

	if (!rv_rc_is_stalled(rc))
		return;
	/* The answer to a later keepalive may only show that the QP has left a failed path. */
	if (!stall->answered && stall->keepalives == 1 && is_late(rc))
		rv_rc_shared(rc->qp.ctx)->congested_until =
			rc->qp.ctx->now + CONGESTED_TIMEOUTS * rc->req.timeout;
	if (!may_send_keepalive(rc) || !may_be_too_long(rc))
		stall->congested = true;
	else if (stall->keepalives == 0)
		return;
	else if (!stall->answered)
		stall->congested = is_late(rc);
	stall->answered = true;
	if ((stall->congested || stall->timeouts <= rc->req.retry_cnt) && !has_stalled_too_long(rc))
		rc->req.retries_left = rc->req.retry_cnt;
}

/*
 * A full queue stalls many QPs at once. If each that sprays looked for a better path at every
 * keepalive, the path probes would crowd the keepalives out of that queue, and live QPs would fail.
 */
bool
rv_rc_may_probe_paths(const struct rv_rc *rc)
{
	const struct rv_stall *stall = &rc->slow.stall;

	if (!rv_rc_is_stalled(rc) || !rv_rc_is_congested(rc->qp.ctx))
		return true;
	return stall->keepalives == 1 &&
	       (stall->timeouts % CONGESTED_TIMEOUTS == 0 || rc->req.retries_left == 0);
}

void
rv_rc_check_keepalive(struct rv_rc *rc)
{
	struct rv_stall *stall = &rc->slow.stall;

	if (!rv_rc_is_unanswered(rc) || !may_send_keepalive(rc))
		return;
	if (stall->keepalive_at <= rc->qp.ctx->now) {
		rc->resp.deferred |= RV_DEFER_KEEPALIVE;
		stall->keepalives = RTE_MIN(stall->keepalives + 1, 2);
		plan_keepalive(rc);
	}
	rv_rc_wake_at(rc, stall->keepalive_at);
}

/* The solicited bit means nothing on a WRITE, and tells Rove that its ACK may pass READ responses.
 */
static bool
build_keepalive(struct rv_rc *rc)
{
	return rv_rc_send_duplicate(rc, RV_BTH_SOLICITED, 0, 0);
}

bool
rv_rc_send_keepalive(struct rv_rc *rc)
{
	return !rv_rc_is_stalled(rc) || build_keepalive(rc);
}

void
rv_rc_probe_peer(struct rv_qp *qp)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);

	if (qp->path.resolved && is_keepalive_safe(rc))
		build_keepalive(rc);
}
