/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells which packets are lost, and which may only have been overtaken. */

#include "transport/rc/recovery.h"

#define SHORTEST_DOUBT_NS 8000

uint32_t
rv_rc_next_missing(struct rv_rc *rc, uint32_t psn, uint32_t end)
{
	struct rv_recovery *recovery = rc->care.recovery;

	for (psn = rv_psn_later(psn, rc->req.unacked); rv_psn_before(psn, end);) {
		bool executed = rv_psn_before(psn, recovery->executed);
		uint32_t absent = rv_runs_skip(
			executed ? &recovery->responses.runs : &recovery->reported, psn);
		const struct rv_send_wqe *wqe;
		bool answered;

		if (absent != psn) {
			psn = absent;
			continue;
		}
		wqe = rv_rc_seek(rc, &recovery->place, psn);
		answered = rv_wr_kinds[wqe->opcode].class == RV_WR_ANSWERED;
		/* Of the PSNs of a READ, only those that start a segment stand for a request. */
		if (executed ? answered :
			       !answered || (psn - recovery->place.psn) % RV_RC_READ_SEGMENT == 0)
			return psn;
		psn++;
	}
	return end;
}

/* Returns how many were not known to be lost. */
static uint32_t
mark_lost(struct rv_rc *rc, uint32_t psn, uint32_t end)
{
	struct rv_recovery *recovery = rc->care.recovery;
	uint32_t before = recovery->lost_count;

	for (; (psn = rv_rc_next_missing(rc, psn, end)) != end; psn++) {
		if (recovery->lost_count == 0 || rv_psn_before(psn, recovery->lowest_lost))
			recovery->lowest_lost = psn;
		if (!rv_recovery_is_lost(recovery, psn))
			rv_recovery_flip_lost(recovery, psn);
		if (psn + 1 == rc->care.sample_end)
			rv_rc_cancel_sample(rc);
	}
	return recovery->lost_count - before;
}

/* A repair is lost too once what was sent well after it has arrived, or a later probe has. */
static uint32_t
check_repairs(struct rv_rc *rc, uint32_t reached)
{
	struct rv_recovery *recovery = rc->care.recovery;
	uint32_t lost = 0;

	for (; recovery->repair_tail != recovery->repair_head; recovery->repair_tail++) {
		const struct rv_repair *repair =
			&recovery->repairs[recovery->repair_tail % RV_MAX_REPAIRS];

		if (!rv_psn_before(reached, repair->mark + RV_REORDERING) ||
		    (recovery->probe_answered &&
		     (int32_t)(recovery->repair_probed - recovery->repair_tail) > 0))
			lost += mark_lost(rc, repair->first, repair->end);
		else if (rv_rc_next_missing(rc, repair->first, repair->end) != repair->end)
			break;
	}
	return lost;
}

static uint32_t
check(struct rv_rc *rc, uint32_t *checked, uint32_t from, uint32_t end)
{
	from = rv_psn_later(from, *checked);
	*checked = rv_psn_later(from, end);
	return mark_lost(rc, from, *checked);
}

static uint32_t
check_first_sendings(struct rv_rc *rc)
{
	struct rv_recovery *recovery = rc->care.recovery;
	uint32_t unacked = rc->req.unacked, executed = recovery->executed;
	uint32_t requests = recovery->settled,
		 responses = rv_shelf_settled(&recovery->responses, unacked);

	if (recovery->probe_answered) {
		requests = rv_psn_later(requests, rc->care.probed);
		responses = rv_psn_later(responses, rv_psn_earlier(executed, rc->care.probed));
		/* The peer may have dropped what it once reported. */
		if (recovery->repair_tail == recovery->repair_head) {
			recovery->requests_checked = executed;
			recovery->responses_checked = unacked;
		}
	}
	return check(rc, &recovery->requests_checked, executed, requests) +
	       check(rc, &recovery->responses_checked, unacked, responses);
}

/* Where too few packets follow a gap to settle it, a probe does. */
static void
doubt(struct rv_rc *rc, uint32_t reached)
{
	struct rv_recovery *recovery = rc->care.recovery;
	const struct rv_turn *turn = rc->qp.turn;
	uint32_t executed = recovery->executed;
	uint64_t smooth = rc->care.rtt.smooth;

	if (rv_rc_next_missing(rc, recovery->requests_checked, reached) == reached &&
	    rv_rc_next_missing(rc, recovery->responses_checked, executed) == executed) {
		recovery->doubt_ends = RV_NEVER;
		return;
	}
	if (recovery->doubt_ends == RV_NEVER || recovery->probe_answered) {
		recovery->doubt_ends =
			turn->now + RTE_MAX(smooth / 4, rv_ticks(turn, SHORTEST_DOUBT_NS));
	} else if (turn->now >= recovery->doubt_ends) {
		/* Only the latest probe's answer counts, so they must come to be a round trip
		 * apart. */
		uint64_t unanswered = rc->care.probing ? turn->now - rc->care.probe_time : 0;

		rc->resp.chores |= RV_CHORE_PROBE;
		recovery->doubt_ends = turn->now + RTE_MAX(rv_rc_patience(rc), 2 * unanswered);
	}
	rv_rc_wake_at(rc, recovery->doubt_ends);
}

void
rv_rc_find_losses(struct rv_rc *rc)
{
	struct rv_recovery *recovery = rc->care.recovery;
	const struct rv_runs *runs = &recovery->reported;
	uint32_t reached = recovery->executed, lost;

	recovery->arrived = reached - rc->req.unacked;
	for (const struct rv_run *run = runs->at; run < runs->at + runs->count; run++) {
		if (rv_psn_before(reached, run->end)) {
			recovery->arrived += run->end - rv_psn_later(reached, run->first);
			reached = run->end;
		}
	}
	/* What is left behind would seem to lie ahead again, 2^31 PSNs on. */
	if (reached == recovery->executed) {
		recovery->reported.count = 0;
		recovery->settled = reached;
	}
	if (rc->care.sampling && !rv_psn_before(reached, rc->care.sample_end) &&
	    rv_rc_next_missing(rc, rc->care.sample_end - 1, rc->care.sample_end) ==
		    rc->care.sample_end)
		rv_rc_end_sample(rc);

	lost = check_repairs(rc, reached);
	lost += check_first_sendings(rc);
	doubt(rc, reached);
	recovery->probe_answered = false;
	if (lost > 0)
		rv_rc_note_loss(rc, lost);
	else
		rv_rc_apply_window(rc);
}
