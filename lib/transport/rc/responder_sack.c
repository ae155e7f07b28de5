/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's selective recovery: keeps early requests, reports them, and runs them in order.
 */

#include "transport/rc/slow_path.h"
#include "transport/rc/responder.h"
#include "transport/rc/reorder_buffer.h"

/* A gap that stays open this long is given up, and the memory behind it is freed. */
#define STALE_NS 1000000000

/* A NAK that waits says more. */
static void
report(struct rv_responder *resp)
{
	if (resp->answer == 0 || resp->answer == RV_ACK)
		resp->answer = RV_ANSWER_REPORT;
}

static void
renew(struct rv_rc *rc)
{
	rc->care.shelf->stale_at = rc->qp.turn->now + rv_ticks(rc->qp.turn, STALE_NS);
}

void
rv_rc_drop_shelf(struct rv_rc *rc)
{
	if (rc->care.shelf == NULL)
		return;
	rv_shelf_clear(rc->care.shelf, rc->qp.turn);
	rv_pool_give(&rc->qp.turn->pools[RV_POOL_SHELVES], rc->care.shelf);
	rc->care.shelf = NULL;
	rc->resp.shelving = false;
}

/* Returns true if the turn's credit has run out first. */
static bool
unshelve(struct rv_rc *rc, struct rv_shelf *shelf)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t before = resp->expected;
	const struct rv_shelved *first;

	while ((first = shelf->first) != NULL && !rv_psn_before(resp->expected, first->psn) &&
	       !resp->naked && rc->qp.state != ROVE_QPS_ERR && shelf->credit > 0) {
		shelf->credit--;
		if (first->psn == resp->expected)
			rv_rc_request(rc, &first->packet);
		rv_shelf_drop_first(shelf, rc->qp.turn);
	}
	if (resp->expected != before)
		report(resp);
	return shelf->credit == 0;
}

bool
rv_rc_shelve(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t psn = resp->expected + rv_psn_distance(resp->expected, packet->psn), psns = 1;
	struct rv_shelf *shelf = rc->care.shelf;

	if (packet->opcode == RV_READ_REQUEST)
		psns = rv_rc_packets(rc,
				     be32toh(((const struct rv_reth *)packet->extension)->length));
	if (psn + psns - resp->expected > RV_RC_SPAN)
		return false;
	if (shelf == NULL) {
		shelf = rc->care.shelf = rv_pool_take(&rc->qp.turn->pools[RV_POOL_SHELVES]);
		if (shelf == NULL)
			return false;
		rv_shelf_init(shelf);
		renew(rc);
		resp->shelving = true;
	}
	resp->chores |= RV_CHORE_UNSHELVE;
	report(resp);
	/* If the gap has closed earlier in this burst, this packet may need no copy. */
	unshelve(rc, shelf);
	if (resp->naked || rc->qp.state == ROVE_QPS_ERR || rv_psn_before(psn, resp->expected))
		return true;
	if (psn == resp->expected)
		rv_rc_request(rc, packet);
	else
		rv_shelf_add(shelf, rc->qp.turn, packet, psn, psns);
	return true;
}

bool
rv_rc_tend_shelf(struct rv_rc *rc)
{
	struct rv_shelf *shelf = rc->care.shelf;
	bool more;

	if (shelf == NULL)
		return true;
	more = unshelve(rc, shelf);
	if (shelf->credit != RV_SHELF_CREDIT)
		renew(rc);
	shelf->credit = RV_SHELF_CREDIT;
	/* After a NAK the peer sends everything again. */
	if (shelf->first == NULL || rc->resp.naked || rc->qp.turn->now >= shelf->stale_at) {
		rv_rc_drop_shelf(rc);
		return true;
	}
	rv_rc_wake_at(rc, shelf->stale_at);
	return !more;
}

void
rv_rc_take_probe(struct rv_rc *rc, const struct rv_packet *packet)
{
	rc->care.echo = be32toh(rv_load32(packet->extension)) >> 16;
	report(&rc->resp);
}

bool
rv_rc_send_report(struct rv_rc *rc)
{
	const struct rv_shelf *shelf = rc->care.shelf;
	uint32_t base = rc->resp.expected, settled = base, word;
	uint8_t runs[RV_MAX_RUNS * sizeof(uint32_t)], *to = runs;

	if (shelf != NULL) {
		settled = rv_psn_later(base, rv_shelf_settled(shelf, base));
		for (uint32_t i = 0; i < shelf->runs.count; i++) {
			uint32_t first = rv_psn_later(base, shelf->runs.at[i].first);

			if (rv_psn_before(first, shelf->runs.at[i].end))
				to = rv_put32(to, (first - base) << 16 |
							  (shelf->runs.at[i].end - first));
		}
	}
	word = (uint32_t)rc->care.echo << 16 | (settled - base);
	if (!rv_rc_send_control(rc, RV_REPORT, base, word, runs, to - runs))
		return false;
	rc->qp.turn->counters[RV_TX_REPORTS]++;
	rc->care.echo = 0;
	return true;
}

void
rv_rc_take_recall(struct rv_rc *rc, const struct rv_packet *packet)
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
				reply->recalled |= UINT64_C(1) << i;
		if (reply->recalled != 0 && reply->opcode == RV_READ_REQUEST)
			rv_rc_keep_digests(rc);
		if (reply->recalled != 0 && resp->head - resp->owed < age)
			resp->owed = resp->head - age;
		if (!rv_psn_before(first, reply->first_psn))
			return;
	}
}
