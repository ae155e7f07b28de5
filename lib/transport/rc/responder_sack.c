/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's selective recovery: buffers early requests, SACKs them and runs them in order. */

#include "transport/rc/reorder_buffer.h"
#include "transport/rc/requester.h"
#include "transport/rc/reread.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/xrc.h"

/* If a hole stays open this long, the reorder buffer is freed. */
#define STALE_NS 1000000000

static void
renew(struct rv_rc *rc)
{
	rc->slow.reorder->stale_at = rc->qp.ctx->now + rv_ticks(rc->qp.ctx, STALE_NS);
}

void
rv_rc_drop_reorder_buffer(struct rv_rc *rc)
{
	if (rc->slow.reorder == NULL)
		return;
	rv_reorder_clear(rc->slow.reorder, rc->qp.ctx);
	rv_pool_give(rv_rc_pool(rc->qp.ctx, RV_POOL_REORDER_BUFFERS), rc->slow.reorder);
	rc->slow.reorder = NULL;
	rc->resp.reordering = false;
}

static void
execute(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (packet->flags & RV_OP_XRC)
		rv_xrc_execute(rv_xrc_of(rc), packet);
	else
		rv_rc_request(rc, packet);
}

/* Returns true if this poll iteration's budget ran out first. */
static bool
execute_buffered(struct rv_rc *rc, struct rv_reorder_buffer *reorder)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t before = resp->expected;
	const struct rv_reorder_entry *first;

	while ((first = reorder->first) != NULL && !rv_psn_before(resp->expected, first->psn) &&
	       !resp->nak_sent && rc->qp.state != ROVE_QPS_ERR && reorder->credit > 0) {
		if (first->unchecked != NULL) {
			rv_rc_take_unchecked(rc, reorder);
			continue;
		}
		reorder->credit--;
		if (first->psn == resp->expected)
			execute(rc, &first->packet);
		rv_reorder_drop_first(reorder, rc->qp.ctx);
	}
	if (resp->expected != before && (rc->slow.spray == NULL || resp->syndrome != 0))
		rv_rc_queue_sack(resp);
	return reorder->credit == 0;
}

bool
rv_rc_buffer_request(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t psn = resp->expected + rv_psn_distance(resp->expected, packet->psn);
	uint32_t psns = rv_rc_psns(rc, packet);
	struct rv_reorder_buffer *reorder = rc->slow.reorder;

	if (psn + psns - resp->expected > RV_RC_SPAN)
		return false;
	if (reorder == NULL) {
		reorder = rc->slow.reorder =
			rv_pool_take(rv_rc_pool(rc->qp.ctx, RV_POOL_REORDER_BUFFERS));
		if (reorder == NULL)
			return false;
		rv_reorder_init(reorder);
		renew(rc);
		resp->reordering = true;
	}
	resp->deferred |= RV_DEFER_REORDER;
	/* When a QP sprays, holes are usual and path probes find the losses. */
	if (rc->slow.spray == NULL || packet->ack_req)
		rv_rc_queue_sack(resp);
	/* If the hole was filled earlier in this burst, this packet may need no copy. */
	execute_buffered(rc, reorder);
	if (resp->nak_sent || rc->qp.state == ROVE_QPS_ERR || rv_psn_before(psn, resp->expected))
		return true;
	if (psn == resp->expected)
		execute(rc, packet);
	else
		rv_reorder_add(reorder, rc->qp.ctx, packet, psn, psns);
	return true;
}

bool
rv_rc_drain_reorder_buffer(struct rv_rc *rc)
{
	struct rv_reorder_buffer *reorder = rc->slow.reorder;
	bool more;

	if (reorder == NULL)
		return true;
	more = execute_buffered(rc, reorder);
	if (reorder->credit != RV_REORDER_BUDGET)
		renew(rc);
	reorder->credit = RV_REORDER_BUDGET;
	/* After a NAK the peer sends everything again. */
	if (reorder->first == NULL || rc->resp.nak_sent || rc->qp.ctx->now >= reorder->stale_at) {
		rv_rc_drop_reorder_buffer(rc);
		return true;
	}
	rv_rc_wake_at(rc, reorder->stale_at);
	return !more;
}

void
rv_rc_take_probe(struct rv_rc *rc, const struct rv_packet *packet)
{
	rc->slow.echo = be32toh(rv_load32(packet->extension)) >> 16;
	rv_rc_queue_sack(&rc->resp);
}

bool
rv_rc_send_sack(struct rv_rc *rc)
{
	const struct rv_reorder_buffer *reorder = rc->slow.reorder;
	uint32_t base = rc->resp.expected, settled = base, word;
	/* The answer to a probe says that all missing responses are lost, so it must not pass any.
	 */
	uint16_t echo = rv_spray_has_late_responses(rc->slow.spray) ? 0 : rc->slow.echo;
	uint8_t runs[RV_MAX_RUNS * sizeof(uint32_t)], *to = runs;

	if (reorder != NULL) {
		settled = rv_psn_later(base, rv_reorder_settled(reorder, base));
		for (uint32_t i = 0; i < reorder->runs.count; i++) {
			uint32_t first = rv_psn_later(base, reorder->runs.at[i].first);

			if (rv_psn_before(first, reorder->runs.at[i].end))
				to = rv_put32(to, (first - base) << 16 |
							  (reorder->runs.at[i].end - first));
		}
	}
	word = (uint32_t)echo << 16 | (settled - base);
	if (!rv_rc_send_control(rc, RV_SACK, base, word, runs, to - runs))
		return false;
	rc->qp.ctx->counters[RV_TX_SACKS]++;
	rc->slow.echo -= echo;
	return true;
}

void
rv_rc_take_read_retry(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t first = resp->expected - rv_psn_distance(packet->psn, resp->expected);
	uint32_t count = be32toh(rv_load32(packet->extension));

	count = RTE_MIN(count, (uint32_t)RV_RC_READ_SEGMENT);
	for (uint32_t age = 1; age <= resp->depth; age++) {
		struct rv_reply *reply = rv_rc_reply_at(resp, resp->head - age);
		/* What is still owed will come anyway. */
		uint32_t sent = reply->owed ? reply->psn - reply->first_psn : reply->packets;

		if (!rv_psn_before(reply->first_psn, first + count))
			continue;
		for (uint32_t i = first - reply->first_psn, end = i + count; i != end; i++)
			if (i < sent && i < RV_RC_READ_SEGMENT)
				reply->to_resend |= UINT64_C(1) << i;
		if (reply->to_resend != 0 && reply->opcode == RV_READ_REQUEST)
			rv_rc_keep_digests(rc);
		if (reply->to_resend != 0 && resp->head - resp->owed < age)
			resp->owed = resp->head - age;
		if (!rv_psn_before(first, reply->first_psn))
			return;
	}
}
