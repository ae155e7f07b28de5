/* SPDX-License-Identifier: BSD-3-Clause */
/* Pings the local peers of QPs that time out, and answers their pings. */

#include "diag/error.h"
#include "os/close_on_fork.h"
#include "worker/control_call.h"
#include "worker/qp.h"

#define ANSWER_PERIOD_NS 100000000
/* Many QPs that time out together share one ping. */
#define PING_INTERVAL_NS 1000000
/* rove_qp_peer_is_paused() reports a peer that leaves a ping unanswered for this long. */
#define PAUSE_NS UINT64_C(1000000000)

static void
answer_pings(struct rv_timer *timer)
{
	struct rv_worker *worker = container_of(timer, struct rv_worker, pauses.timer);

	rv_ping_answer(worker->pauses.listener);
	rv_host_fire_in(&worker->host, timer, ANSWER_PERIOD_NS);
}

/* The kernel interface that the worker shares with other processes, or 0. */
static int
shared_interface(const struct rv_worker *worker)
{
	const struct rv_claims *claims = &worker->link->claims;

	return claims->kind == RV_CLAIMS_SOCKETS ? RTE_MAX(claims->where, 0) : 0;
}

int
rv_pauses_start(struct rv_worker *worker)
{
	struct rv_pauses *pauses = &worker->pauses;

	pauses->started = true;
	pauses->listener = -1;
	pauses->timer = (struct rv_timer){.expires = RV_NEVER, .fire = answer_pings};
	for (uint32_t slot = 0; slot < RV_SLOTS; slot++)
		pauses->slots[slot].socket = -1;
	if (shared_interface(worker) == 0)
		return 0;
	pauses->listener = rv_ping_listen(shared_interface(worker), worker->link->slot);
	if (pauses->listener < 0)
		return rv_fail_errno("cannot create a socket");
	answer_pings(&pauses->timer);
	return 0;
}

void
rv_pauses_stop(struct rv_worker *worker)
{
	if (!worker->pauses.started)
		return;
	rv_close_on_fork_close(worker->pauses.listener);
	for (uint32_t slot = 0; slot < RV_SLOTS; slot++)
		rv_close_on_fork_close(worker->pauses.slots[slot].socket);
}

static enum rv_ping
ping(struct rv_worker *worker, uint32_t slot)
{
	struct rv_link *link = rv_link_lowest(worker->link);

	if (link->ping != NULL)
		return link->ping(link, slot);
	if (worker->pauses.listener < 0)
		return RV_PING_ABSENT;
	return rv_ping_send(&worker->pauses.slots[slot].socket, shared_interface(worker), slot);
}

/* Pings the QP's peer and returns its state, or NULL unless it is another live local process. */
static const struct rv_pause_slot *
ping_peer(const struct rove_qp *qp)
{
	struct rv_worker *worker = qp->worker;
	uint32_t number = qp->base.dest_qpn >> RV_SLOT_SHIFT;
	struct rv_pause_slot *slot = &worker->pauses.slots[number];
	uint64_t now = worker->ctx.now;

	if (!worker->pauses.started || number == 0 || qp->base.path.own_slot == RV_SLOTS ||
	    number == worker->link->slot)
		return NULL;
	if (now - slot->asked >= rv_ticks(&worker->ctx, PING_INTERVAL_NS)) {
		enum rv_ping outcome = ping(worker, number);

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
