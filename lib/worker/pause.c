/* SPDX-License-Identifier: BSD-3-Clause */
/* Pings the local peers of QPs that time out. */

#include "diag/error.h"
#include "worker/control_call.h"
#include "worker/qp.h"

/* Many QPs that time out together share one ping. */
#define PING_INTERVAL_NS 1000000
/* rove_qp_peer_is_paused() reports a peer that leaves a ping unanswered for this long. */
#define PAUSE_NS UINT64_C(1000000000)

/* Pings the QP's peer and returns its state, or NULL unless it is another live local process. */
static const struct rv_pause_slot *
ping_peer(const struct rove_qp *qp)
{
	struct rv_worker *worker = qp->worker;
	struct rv_link *link = rv_link_lowest(worker->link);
	uint32_t number = qp->base.dest_qpn >> RV_SLOT_SHIFT;
	struct rv_pause_slot *slot = &worker->pauses.slots[number];
	uint64_t now = worker->ctx.now;

	if (link->ping == NULL || number == 0 || qp->base.path.own_slot == RV_SLOTS ||
	    number == worker->link->slot)
		return NULL;
	if (now - slot->asked >= rv_ticks(&worker->ctx, PING_INTERVAL_NS)) {
		enum rv_ping outcome = link->ping(link, number);

		if (outcome == RV_PING_ANSWERED)
			slot->polled = slot->asked;
		if (outcome == RV_PING_ANSWERED || !slot->present)
			slot->sent = now;
		slot->present = outcome != RV_PING_ABSENT;
		slot->asked = now;
	}
	return slot->present ? slot : NULL;
}

/*
 * A timeout costs a retry only if the peer has polled since about the previous timeout. Another QP
 * may have seen the answer to the previous ping in between, so the margin is a whole timeout.
 */
bool
rv_pause_excuses_timeout(struct rove_qp *qp)
{
	const struct rv_progress progress = rv_qp_inspect(qp);
	const struct rv_ctx *ctx = &qp->worker->ctx;
	const struct rv_pause_slot *slot;

	if (progress.timeout == 0 || ctx->now - progress.since < progress.timeout)
		return false;
	slot = ping_peer(qp);
	return slot != NULL &&
	       slot->polled + progress.timeout + 2 * rv_ticks(ctx, PING_INTERVAL_NS) <
		       progress.since;
}

int
rove_qp_peer_is_paused(const struct rove_qp *qp)
{
	RV_REQUIRE(qp, "the QP");
	RV_CONTROL_CALL(qp->worker, rove_qp_peer_is_paused, qp);
	struct rv_ctx *ctx = &qp->worker->ctx;
	const struct rv_pause_slot *slot;

	rv_worker_read_clock(qp->worker);
	slot = ping_peer(qp);
	return slot != NULL && ctx->now - slot->sent > rv_ticks(ctx, PAUSE_NS);
}
