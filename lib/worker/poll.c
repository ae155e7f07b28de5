/* SPDX-License-Identifier: BSD-3-Clause */
/* One poll iteration of a worker: receive a burst, run the timers, and transmit. */

#include "link/ethdev/guest.h"
#include "transport/rc/slow_path.h"
#include "worker/control_call.h"
#include "worker/datagram.h"
#include "worker/path_probe.h"
#include "worker/ports.h"
#include "worker/rails.h"
#include "worker/scheduler.h"
#include "worker/xrcd.h"

#define MOST_BACKLOG_BURSTS 64

/* Returns the counter for a packet that the wire checks have passed. It may advance `burst`. */
static __rte_always_inline enum rv_counter
deliver(struct rv_worker *worker, struct rv_burst *burst, struct rv_packet *packet)
{
	struct rove_qp *qp = rv_worker_find(worker, packet->qpn);
	enum rv_counter verdict;

	if (unlikely(packet->vlan != worker->host.interface.vlan))
		return RV_DROP_WRONG_VLAN;
	if (unlikely(packet->flags & (RV_OP_DATAGRAM | RV_OP_UC | RV_OP_XRC | RV_OP_RELAY))) {
		if (packet->flags & RV_OP_DATAGRAM)
			return rv_datagram_deliver(worker, burst->frame->data, packet);
		if (packet->flags & RV_OP_RELAY)
			return rv_proxy_input(worker, packet);
		/* The other transports check the service themselves. */
		if (qp != NULL && qp->base.type == ROVE_QPT_RC)
			return RV_DROP_BAD_OPCODE;
	}
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	verdict = RV_SERVICE_CALL(qp, receive, packet, burst);
	if (unlikely(verdict != RV_RX_PACKETS))
		return verdict;
	if (unlikely(!qp->base.path.resolved))
		rv_neighbour_recheck(qp->route.neighbour);
	if ((qp->base.flags & ROVE_QP_REPLY_FIRST) && qp->queue == NULL &&
	    RV_RELIABLE_CALL(qp, owes_ack))
		rv_worker_enqueue(&worker->next_poll, qp);
	rv_worker_schedule(qp);
	return RV_RX_PACKETS;
}

static __rte_cold enum rv_counter
take_foreign(struct rv_worker *worker, const struct rv_frame *frame)
{
	struct rv_host *host = rv_worker_receiving_host(worker);

	return rv_host_input(host, &host->interface, frame);
}

static __rte_noinline void
take_frames(struct rv_worker *worker, const struct rv_frame *frames, unsigned int count)
{
	for (struct rv_burst burst = {frames, frames + count}; burst.frame < burst.end;
	     burst.frame++) {
		const struct rv_frame *frame = burst.frame;
		struct rv_packet packet;
		enum rv_counter verdict = rv_parse_from_link(frame->data, frame->len,
							     worker->ctx.icrcs_checked, &packet);

		rv_prefetch_ahead(frame, burst.end);
		if (likely(verdict == RV_PARSED))
			verdict = deliver(worker, &burst, &packet);
		else if (verdict == RV_DROP_NOT_ROCE)
			verdict = take_foreign(worker, frame);
		else if (verdict == RV_DROP_BAD_ICRC)
			verdict = rv_path_probe_input_unchecked(worker, frame);
		worker->ctx.counters[verdict]++;
	}
}

/* The connection manager answers at once, so frames may be added meanwhile, up to a burst. */
static unsigned int
take_loopback(struct rv_worker *worker, struct rv_loopback *loopback)
{
	unsigned int count = 0;

	worker->ctx.icrcs_checked = false;
	for (unsigned int more; (more = loopback->count - count) > 0; count += more)
		take_frames(worker, loopback->frames + count, more);
	loopback->count = loopback->used = 0;
	worker->ctx.looped += count;
	return count;
}

/* A full queue may drop many answers to ARP. The wait for the first one costs a QP no retries. */
static bool
awaits_new_neighbour(struct rove_qp *qp)
{
	if (qp->route.neighbour == NULL || !rv_neighbour_is_new(qp->route.neighbour))
		return false;
	rv_neighbour_recheck(qp->route.neighbour);
	return true;
}

void
rv_worker_expire(struct rv_timer *timer)
{
	struct rove_qp *qp = container_of(timer, struct rove_qp, timer);
	struct rv_worker *worker = qp->worker;

	if (worker->remotes != NULL && qp->base.reliable &&
	    qp->rc.req.timer_deadline <= worker->ctx.now)
		rv_rails_suspect(qp);
	if (qp->base.deadline <= worker->ctx.now &&
	    rv_transport_of(qp)->expire(&qp->base,
					awaits_new_neighbour(qp) || rv_pause_excuses_timeout(qp))) {
		/* Each retry also rechecks the route and the neighbour. */
		rv_route_recheck(&qp->route);
		rv_rails_recheck(qp);
		qp->timeouts++;
		if (qp->base.state == ROVE_QPS_ERR && worker->guest != NULL &&
		    rv_guest_is_starved(worker->guest))
			qp->base.failure = "retry exceeded, with no free mbuf in the guest's pool";
	}
	rv_worker_schedule(qp);
}

/* Returns the amount of work done. A single ready QP bypasses the scheduler. */
static __rte_noinline unsigned int
transmit(struct rv_worker *worker)
{
	const uint64_t *total = &worker->ctx.counters[RV_TX_PACKETS], before = *total;
	struct rove_qp *qp = TAILQ_FIRST(&worker->ready);
	bool completed;

	if (unlikely(worker->ctx.send_urgent != NULL))
		worker->ctx.send_urgent(&worker->ctx);
	if (TAILQ_EMPTY(&worker->bulk) && TAILQ_NEXT(qp, queue_link) == NULL) {
		rv_worker_dequeue(qp);
		completed = rv_qp_transmit(qp);
		rv_worker_schedule(qp);
	} else {
		completed = rv_scheduler_run(worker);
	}
	worker->ctx.must_flush = true;
	return *total - before ?: completed;
}

static inline void
requeue_delayed_acks(struct rv_worker *worker)
{
	struct rove_qp *qp;

	while ((qp = TAILQ_FIRST(&worker->next_poll)) != NULL) {
		rv_worker_dequeue(qp);
		rv_worker_enqueue(&worker->ready, qp);
	}
}

static __rte_always_inline unsigned int
receive(struct rv_worker *worker, struct rv_frame *frames)
{
	unsigned int count = worker->link->receive(worker->link, frames);

	if (count > 0) {
		worker->ctx.icrcs_checked = worker->link->icrcs_checked;
		take_frames(worker, frames, count);
	}
	return count;
}

/*
 * A worker that is short of CPU can spend it all on the timeouts of QPs whose answers wait in its
 * own receive queue. So once keepalives are answered late, it empties that queue first.
 */
static __rte_noinline void
run_timers(struct rv_worker *worker, struct rv_frame *frames, unsigned int received)
{
	if (received >= worker->burst && rv_rc_is_congested(&worker->ctx))
		for (unsigned int i = 0; i < MOST_BACKLOG_BURSTS && received >= worker->burst; i++)
			received = receive(worker, frames);
	rv_wheel_run(&worker->wheel, worker->ctx.now);
}

unsigned int
rove_poll(struct rove_device *device)
{
	struct rv_worker *worker = &device->worker;
	struct rv_frame frames[RV_LONG_BURST];
	unsigned int count;

	if (unlikely(worker->owner.threaded)) {
		RV_CONTROL_COUNT(worker, rove_poll, device);
		rv_owner_poll(&worker->owner);
	}
	rv_worker_read_clock(worker);
	requeue_delayed_acks(worker);
	rv_accessor_enter();

	count = receive(worker, frames);
	if (worker->host.loopback != NULL && unlikely(worker->host.loopback->count > 0))
		count += take_loopback(worker, worker->host.loopback);
	if (unlikely(worker->ctx.now >= worker->wheel.due))
		run_timers(worker, frames, count);
	if (!TAILQ_EMPTY(&worker->ready) || !TAILQ_EMPTY(&worker->bulk))
		count += transmit(worker);
	rv_accessor_leave();
	if (worker->ctx.must_flush)
		rv_worker_flush(worker);
	return count;
}

void
rove_flush(struct rove_device *device)
{
	struct rv_worker *worker = &device->worker;
	struct rove_qp *qp;

	if (TAILQ_EMPTY(&worker->next_poll) && TAILQ_EMPTY(&worker->ready) &&
	    TAILQ_EMPTY(&worker->bulk))
		return;
	rv_accessor_enter();
	/* A reply that was queued goes before the ACK. */
	TAILQ_FOREACH(qp, &worker->next_poll, queue_link)
		if (RV_TRANSPORT_CALL(qp, has_requests))
			RV_TRANSPORT_CALL(qp, send_requests, RV_BURST);
	requeue_delayed_acks(worker);
	transmit(worker);
	rv_accessor_leave();
	rv_worker_flush(worker);
}
