/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's selective recovery: handles SACKs and early responses, and retransmits. */

#include "transport/rc/recovery.h"
#include "transport/rc/pace.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

void
rv_rc_drop_recovery(struct rv_rc *rc)
{
	if (rc->slow.recovery == NULL)
		return;
	rv_reorder_clear(&rc->slow.recovery->responses, rc->qp.ctx);
	rv_pool_give(rv_rc_pool(rc->qp.ctx, RV_POOL_RECOVERIES), rc->slow.recovery);
	rc->slow.recovery = NULL;
	rv_rc_apply_window(rc);
}

/* Starts or continues recovery. Returns NULL if go-back-N is needed instead, or is in progress. */
static struct rv_recovery *
recover(struct rv_rc *rc, uint32_t executed)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	uint32_t unacked = rc->req.unacked;

	if (recovery == NULL) {
		if (!(rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) || rc->req.next != rc->req.unsent)
			return NULL;
		recovery = rc->slow.recovery =
			rv_pool_take(rv_rc_pool(rc->qp.ctx, RV_POOL_RECOVERIES));
		if (recovery == NULL)
			return NULL;
		memset(recovery, 0, offsetof(struct rv_recovery, sacked.at));
		memset(recovery->lost, 0, sizeof(recovery->lost));
		recovery->executed = recovery->settled = recovery->requests_checked =
			recovery->responses_checked = unacked;
		recovery->reorder_deadline = RV_NEVER;
		recovery->position = rv_rc_oldest_position(rc);
		rv_reorder_init(&recovery->responses);
		rc->req.watch = unacked;
	}
	recovery->executed = rv_psn_later(recovery->executed, executed);
	rc->resp.deferred |= RV_DEFER_RETRANSMIT;
	return recovery;
}

/* Returns true if this poll iteration's budget ran out first. */
static bool
take_buffered_responses(struct rv_rc *rc, struct rv_reorder_buffer *reorder)
{
	const struct rv_reorder_entry *first;

	while ((first = reorder->first) != NULL && reorder->credit > 0) {
		if (rv_rc_is_rereading(rc))
			return false;
		if (first->unchecked != NULL) {
			rv_rc_take_unchecked(rc, reorder);
			continue;
		}
		if (!rv_psn_before(first->psn, rc->req.unacked) &&
		    !rv_rc_take_in_order(rc, first->psn, &first->packet))
			return false;
		rv_reorder_drop_first(reorder, rc->qp.ctx);
		reorder->credit--;
	}
	return first != NULL;
}

bool
rv_rc_take_early_response(struct rv_rc *rc, const struct rv_packet *packet, uint32_t psn)
{
	struct rv_recovery *recovery;

	if (rv_rc_is_rereading(rc)) {
		rv_rc_reread(rc);
		return true;
	}
	/* Only a selective peer marks a response that it has read again: see reread.c. */
	recovery = rc->slow.discovering ? NULL : recover(rc, psn + 1);
	if (recovery == NULL)
		return false;
	if (packet->opcode == RV_ACKNOWLEDGE)
		return true;
	/* If the hole was filled earlier in this burst, this packet may need no copy. */
	take_buffered_responses(rc, &recovery->responses);
	if (!rv_psn_before(psn, rc->req.unacked) && !rv_rc_take_in_order(rc, psn, packet))
		rv_reorder_add(&recovery->responses, rc->qp.ctx, packet, psn, 1);
	return true;
}

/*
 * Returns false unless the runs are sorted, not adjacent, and within the `room` PSNs from `base`.
 */
static bool
read_runs(struct rv_runs *runs, const struct rv_packet *packet, uint32_t base, uint32_t room)
{
	uint32_t least = 0;

	runs->count = packet->payload_len / sizeof(uint32_t);
	if (packet->payload_len % sizeof(uint32_t) != 0 || runs->count > RV_MAX_RUNS)
		return false;
	for (uint32_t i = 0; i < runs->count; i++) {
		uint32_t word = be32toh(rv_load32(packet->payload + i * sizeof(word)));
		uint32_t offset = word >> 16, end = offset + (uint16_t)word;

		if (offset < least || end == offset || end > room)
			return false;
		runs->at[i] = (struct rv_run){base + offset, base + end};
		least = end + 1;
	}
	return true;
}

static uint32_t
end_of(const struct rv_runs *runs, uint32_t base)
{
	return runs->count > 0 ? rv_psn_later(base, runs->at[runs->count - 1].end) : base;
}

void
rv_rc_take_sack(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_requester *req = &rc->req;
	uint32_t word = be32toh(rv_load32(packet->extension)), settled = (uint16_t)word;
	uint32_t base = req->unacked + rv_psn_distance(req->unacked, packet->psn);
	struct rv_recovery *recovery;
	struct rv_runs runs;
	bool echoed, whole;

	if (rv_psn_before(req->unsent, base) || settled > req->unsent - base ||
	    !read_runs(&runs, packet, base, req->unsent - base)) {
		rc->qp.ctx->counters[RV_DROP_STALE_RESPONSE]++;
		return;
	}
	rc->qp.ctx->counters[RV_RX_SACKS]++;
	rv_rc_note_peer_alive(rc);
	echoed = rv_rc_take_probe_ack(rc, word >> 16);
	if (echoed && rc->slow.spray != NULL)
		rv_spray_overtake(rc, rc->slow.probe_time);
	whole = rv_rc_take_in_order(rc, base, NULL) && runs.count == 0 &&
		!(echoed && rv_psn_before(base, rc->slow.probed));
	if (rc->qp.state == ROVE_QPS_ERR || (req->holds & RV_HOLD_RNR) ||
	    (whole && rc->slow.recovery == NULL))
		return;

	recovery = recover(rc, base);
	if (recovery == NULL) {
		if (echoed || (!req->resent && req->next == req->unsent))
			rv_rc_go_back_early(rc);
		return;
	}
	/* SACKs can be reordered too. */
	if (!echoed && rv_psn_before(end_of(&runs, base), end_of(&recovery->sacked, base)))
		return;
	memcpy(&recovery->sacked, &runs, offsetof(struct rv_runs, at[runs.count]));
	recovery->settled = base + settled;
	recovery->probe_answered |= echoed;
}

/* Go-back-N, or the delay after an RNR NAK, sends everything again anyway. */
static struct rv_recovery *
recover_run(struct rv_rc *rc, struct rv_run run, uint32_t executed)
{
	if (run.first == run.end ||
	    run.end - rc->req.unacked - 1 >= rc->req.next - rc->req.unacked ||
	    (rc->req.holds & RV_HOLD_RNR))
		return NULL;
	return recover(rc, executed);
}

uint32_t
rv_rc_lose_requests(struct rv_rc *rc, struct rv_run run)
{
	const struct rv_recovery *recovery = recover_run(rc, run, rc->req.unacked);

	return recovery != NULL ?
		       rv_rc_mark_lost(rc, rv_psn_later(run.first, recovery->executed), run.end) :
		       0;
}

uint32_t
rv_rc_lose_responses(struct rv_rc *rc, struct rv_run run)
{
	const struct rv_recovery *recovery =
		rv_rc_is_rereading(rc) ? NULL : recover_run(rc, run, run.end);

	return recovery != NULL ?
		       rv_rc_mark_lost(rc, rv_psn_later(run.first, recovery->responses_checked),
				       run.end) :
		       0;
}

/* Finds the lowest lost PSN that has not arrived meanwhile. */
static bool
find_lost(struct rv_rc *rc, struct rv_recovery *recovery)
{
	for (; recovery->lost_count > 0; recovery->lowest_lost++) {
		uint32_t psn = recovery->lowest_lost;

		if (!rv_recovery_is_lost(recovery, psn))
			continue;
		if (rv_rc_next_missing(rc, psn, psn + 1) == psn)
			return true;
		rv_recovery_flip_lost(recovery, psn);
	}
	return false;
}

/* This and resend() return the number of PSNs handled: 0 if the link has no room. */

static uint32_t
retry_read(struct rv_rc *rc, struct rv_recovery *recovery, uint32_t psn)
{
	/* The responses come in one burst, which must not overflow the same queue again. */
	uint32_t most = RTE_MIN((uint32_t)rc->slow.window.size, (uint32_t)RV_RC_READ_SEGMENT);
	uint32_t end = psn + 1;

	while (end - psn < most && end != recovery->executed &&
	       rv_recovery_is_lost(recovery, end) && rv_rc_next_missing(rc, end, end + 1) == end)
		end++;
	if (!rv_rc_send_control(rc, RV_READ_RETRY, psn, end - psn, NULL, 0))
		return 0;
	rc->qp.ctx->counters[RV_READ_RETRIES] += end - psn;
	rv_rc_charge_request(rc, 0, end - psn);
	return end - psn;
}

static uint32_t
resend(struct rv_rc *rc, struct rv_recovery *recovery, uint32_t psn)
{
	rv_rc_seek(rc, &recovery->position, psn);
	if (!rv_rc_resend_one(rc, recovery->position, psn))
		return 0;
	rc->qp.ctx->counters[RV_RETRANSMITS]++;
	return 1;
}

/* Returns false if more can be sent at once. Otherwise the pacer or an ACK resumes the work. */
static bool
retransmit_losses(struct rv_rc *rc, struct rv_recovery *recovery, unsigned int budget)
{
	while (find_lost(rc, recovery) &&
	       recovery->retransmit_head - recovery->retransmit_tail < RV_MAX_RETRANSMITS &&
	       rv_rc_may_request(rc)) {
		uint32_t psn = recovery->lowest_lost, count;

		if (budget-- == 0)
			return false;
		count = rv_psn_before(psn, recovery->executed) ? retry_read(rc, recovery, psn) :
								 resend(rc, recovery, psn);
		if (count == 0)
			return false;
		recovery->retransmits[recovery->retransmit_head++ % RV_MAX_RETRANSMITS] =
			(struct rv_retransmit){psn, psn + count, rc->req.next};
		for (uint32_t i = 0; i < count; i++)
			rv_recovery_flip_lost(recovery, psn + i);
		/* Like a new packet, a retransmission postpones the next probe. */
		rc->slow.quiet = rc->req.next - 1;
		/* This RTT sample is ambiguous, but after heavy loss there is no other. */
		if (rc->slow.window.size < RV_CC_PACED_WINDOW)
			rv_rc_begin_sample(rc, psn + 1, true);
	}
	return true;
}

bool
rv_rc_retransmit(struct rv_rc *rc, unsigned int budget)
{
	struct rv_recovery *recovery = rc->slow.recovery;
	bool more, done;

	if (recovery == NULL)
		return true;
	more = take_buffered_responses(rc, &recovery->responses);
	recovery->responses.credit = RV_REORDER_BUDGET;
	recovery->executed = rv_psn_later(recovery->executed, rc->req.unacked);
	if (!more)
		rv_rc_take_in_order(rc, recovery->executed, NULL);
	if (rc->qp.state == ROVE_QPS_ERR)
		return true;
	if (rv_rc_is_rereading(rc) && recovery->responses.first != NULL) {
		rv_rc_go_back_early(rc);
		return true;
	}
	rv_rc_find_losses(rc);
	done = retransmit_losses(rc, recovery, budget) && !more;
	if (!more && recovery->arrived == 0 && recovery->lost_count == 0 &&
	    recovery->retransmit_tail == recovery->retransmit_head)
		rv_rc_drop_recovery(rc);
	return done;
}
