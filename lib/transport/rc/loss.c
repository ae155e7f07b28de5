/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loss detection: decides which missing packets are lost, and which may only be reordered. Later
 * packets prove a loss only if they took the same path. So when a QP sprays, these rules cover its
 * current run, and each earlier run has its path probe: see spray.h.
 */

#include "transport/rc/pace.h"
#include "transport/rc/recovery.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

#define MIN_REORDER_TIMEOUT_NS 8000

uint32_t
rv_rc_next_missing(struct rv_rc *rc, uint32_t psn, uint32_t end)
{
	struct rv_recovery *recovery = rc->slow.recovery;

	for (psn = rv_psn_later(psn, rc->req.unacked); rv_psn_before(psn, end);) {
		bool executed = rv_psn_before(psn, recovery->executed);
		uint32_t absent =
			rv_runs_skip(executed ? &recovery->responses.runs : &recovery->sacked, psn);
		const struct rv_send_wqe *wqe;
		bool rd_atomic;

		if (absent != psn) {
			psn = absent;
			continue;
		}
		wqe = rv_rc_seek(rc, &recovery->position, psn);
		rd_atomic = rv_wr_kinds[wqe->opcode].class == RV_WR_RD_ATOMIC;
		/* Of the PSNs of a READ, only those that start a segment stand for a request. */
		if (executed ? rd_atomic :
			       !rd_atomic || rv_rc_starts_segment(rc, psn - recovery->position.psn))
			return psn;
		psn++;
	}
	return end;
}

uint32_t
rv_rc_mark_lost(struct rv_rc *rc, uint32_t psn, uint32_t end)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	uint32_t before = recovery->lost_count;

	for (; (psn = rv_rc_next_missing(rc, psn, end)) != end; psn++) {
		if (recovery->lost_count == 0 || rv_psn_before(psn, recovery->lowest_lost))
			recovery->lowest_lost = psn;
		if (!rv_recovery_is_lost(recovery, psn))
			rv_recovery_flip_lost(recovery, psn);
		if (psn + 1 == rc->slow.sample_end)
			rv_rc_cancel_sample(rc);
	}
	return recovery->lost_count - before;
}

/* A retransmission is lost too if packets sent well after it, or a later probe, have arrived. */
static uint32_t
check_retransmits(struct rv_rc *rc, uint32_t reached)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	uint32_t lost = 0, horizon = rv_spray_horizon(rc, rc->req.next + 1);

	for (; recovery->retransmit_tail != recovery->retransmit_head;
	     recovery->retransmit_tail++) {
		const struct rv_retransmit *retransmit =
			&recovery->retransmits[recovery->retransmit_tail % RV_MAX_RETRANSMITS];

		if (rv_psn_before(retransmit->mark, horizon) &&
		    (!rv_psn_before(reached, retransmit->mark + RV_REORDERING) ||
		     (recovery->probe_answered &&
		      (int32_t)(recovery->retransmit_probed - recovery->retransmit_tail) > 0)))
			lost += rv_rc_mark_lost(rc, retransmit->first, retransmit->end);
		else if (rv_rc_next_missing(rc, retransmit->first, retransmit->end) !=
			 retransmit->end)
			break;
	}
	return lost;
}

static uint32_t
check(struct rv_rc *rc, uint32_t *checked, uint32_t from, uint32_t end)
{
	from = rv_psn_later(from, *checked);
	*checked = rv_psn_later(from, end);
	return rv_rc_mark_lost(rc, from, *checked);
}

static uint32_t
check_first_transmissions(struct rv_rc *rc)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	uint32_t unacked = rc->req.unacked, executed = recovery->executed;
	uint32_t responses = rv_spray_peer_reorders_responses(rc) ?
				     unacked :
				     rv_reorder_settled(&recovery->responses, unacked);
	uint32_t run = rc->slow.spray != NULL ? rc->slow.spray->requests.first : executed, lost = 0;

	if (recovery->probe_answered) {
		responses = rv_psn_later(responses, rv_psn_earlier(executed, rc->slow.probed));
		/* The peer may have dropped what it SACKed earlier. */
		if (recovery->retransmit_tail == recovery->retransmit_head) {
			recovery->requests_checked = executed;
			recovery->responses_checked = unacked;
		}
		lost = check(rc, &recovery->requests_checked, executed, rc->slow.probed);
	}
	return lost +
	       check(rc, &recovery->requests_checked, rv_psn_later(executed, run),
		     recovery->settled) +
	       check(rc, &recovery->responses_checked, unacked, responses);
}

/* If too few packets follow a hole to prove a loss, a probe is sent after the reorder timeout. */
static void
check_reorder_timeout(struct rv_rc *rc, uint32_t reached)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	const struct rv_ctx *ctx = rc->qp.ctx;
	uint32_t executed = recovery->executed;
	uint64_t smooth = rc->slow.rtt.smooth;
	uint64_t overdue = rc->slow.spray != NULL ? rc->req.since + rv_spray_reorder_window(rc) : 0;

	if (rv_rc_next_missing(rc, recovery->requests_checked, reached) == reached &&
	    rv_rc_next_missing(rc, recovery->responses_checked, executed) == executed) {
		recovery->reorder_deadline = RV_NEVER;
		return;
	}
	if (rv_spray_peer_reorders_responses(rc) && ctx->now < overdue) {
		recovery->reorder_deadline = overdue;
	} else if (recovery->reorder_deadline == RV_NEVER || recovery->probe_answered) {
		recovery->reorder_deadline =
			ctx->now + RTE_MAX(smooth / 4, rv_ticks(ctx, MIN_REORDER_TIMEOUT_NS));
	} else if (ctx->now >= recovery->reorder_deadline) {
		/* Only the latest probe's SACK counts, so back off to at least an RTT. */
		uint64_t unanswered = rc->slow.probing ? ctx->now - rc->slow.probe_time : 0;

		rc->resp.deferred |= RV_DEFER_PROBE;
		recovery->reorder_deadline =
			ctx->now + RTE_MAX(rv_rc_probe_timeout(rc), 2 * unanswered);
	}
	rv_rc_wake_at(rc, recovery->reorder_deadline);
}

void
rv_rc_find_losses(struct rv_rc *rc)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	const struct rv_runs *runs = &recovery->sacked;
	uint32_t reached = recovery->executed, lost;

	recovery->arrived = reached - rc->req.unacked;
	for (const struct rv_run *run = runs->at; run < runs->at + runs->count; run++) {
		if (rv_psn_before(reached, run->end)) {
			recovery->arrived += run->end - rv_psn_later(reached, run->first);
			reached = run->end;
		}
	}
	/* READs that pile up behind a hole would come in one burst, which a busy fabric drops. */
	if (rv_spray_peer_reorders_responses(rc) && rv_spray_is_skewed(rc))
		recovery->arrived = RTE_MIN(recovery->arrived, (uint32_t)RV_RC_WINDOW);
	/* Clear old state, which would seem to lie ahead again 2^31 PSNs later. */
	if (reached == recovery->executed) {
		recovery->sacked.count = 0;
		recovery->settled = reached;
	}
	if (rc->slow.sampling && !rv_psn_before(reached, rc->slow.sample_end) &&
	    rv_rc_next_missing(rc, rc->slow.sample_end - 1, rc->slow.sample_end) ==
		    rc->slow.sample_end)
		rv_rc_end_sample(rc);

	lost = check_retransmits(rc, reached);
	lost += check_first_transmissions(rc);
	check_reorder_timeout(rc, reached);
	recovery->probe_answered = false;
	if (lost > 0 && !rv_spray_has_lost_path(rc))
		rv_rc_note_loss(rc, lost);
	else
		rv_rc_apply_window(rc);
}
