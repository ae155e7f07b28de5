/* SPDX-License-Identifier: BSD-3-Clause */
/* One poll iteration of a worker: receive a burst, run the timers, and transmit. */

#include <rte_prefetch.h>

#include "link/ethdev/guest.h"
#include "wire/prediction.h"
#include "worker/control_call.h"
#include "worker/datagram.h"
#include "worker/scheduler.h"

#define PREFETCH_AHEAD 6

/* Checks any QP but an RC QP in RTS. Returns RV_PARSED if it may receive the packet. */
static __rte_cold enum rv_counter
check_qp_state(struct rove_qp *qp)
{
	if (qp->base.type != ROVE_QPT_RC)
		return RV_DROP_BAD_OPCODE;
	if (qp->base.state != ROVE_QPS_RTR && qp->base.state != ROVE_QPS_SQD)
		return RV_DROP_QP_STATE;
	return RV_PARSED;
}

/* What is left of a burst. */
struct burst {
	const struct rv_frame *frame, *end;
};

/* A link prefetches its whole burst, but a CPU drops the prefetches that it has no room for. */
static inline void
prefetch_ahead(const struct rv_frame *frame, const struct rv_frame *end)
{
	if (end - frame > PREFETCH_AHEAD) {
		const struct rv_frame *later = frame + PREFETCH_AHEAD;

		rte_prefetch0(later->data);
		rte_prefetch0(later->data + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(later->data + later->len - 1);
	}
}

/*
 * Header prediction: executes the following frames for as long as their headers match those
 * predicted from `packet`. Returns their number.
 */
static __rte_noinline unsigned int
take_predicted(struct rove_qp *qp, struct burst burst, struct rv_packet *packet)
{
	const struct rv_prediction prediction = rv_predict_from(burst.frame->data, packet);
	const struct rv_frame *next = burst.frame + 1;
	unsigned int count;

	for (;
	     next < burst.end && next->len == burst.frame->len && qp->base.state != ROVE_QPS_ERR &&
	     rv_parse_predicted(&prediction, next->data, packet);
	     next++) {
		prefetch_ahead(next, burst.end);
		rv_rc_request(&qp->rc, packet);
	}
	count = next - burst.frame - 1;
	qp->heard += count;
	qp->worker->ctx.counters[RV_RX_PACKETS] += count;
	return count;
}

/* Returns the counter for a packet that the wire checks have passed. It may advance `burst`. */
static __rte_always_inline enum rv_counter
deliver(struct rv_worker *worker, struct burst *burst, struct rv_packet *packet)
{
	const struct rv_frame *frame = burst->frame;
	struct rove_qp *qp = rv_worker_find(worker, packet->qpn);
	enum rv_counter verdict;

	if (unlikely(packet->vlan != worker->vlan))
		return RV_DROP_WRONG_VLAN;
	if (unlikely(packet->flags & RV_OP_DATAGRAM))
		return rv_datagram_deliver(worker, frame->data, packet);
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	if (unlikely(qp->base.state != ROVE_QPS_RTS || qp->base.type != ROVE_QPT_RC) &&
	    (verdict = check_qp_state(qp)) != RV_PARSED)
		return verdict;
	if (unlikely(!rv_path_matches(&qp->rc.path, packet)))
		return RV_DROP_WRONG_ADDRESS;

	if (unlikely(qp->heard++ == 0) && qp->base.state == ROVE_QPS_RTR)
		rv_event_raise(&qp->base.events, ROVE_EVENT_COMM_EST);
	if (unlikely(rv_packet_is_marked(packet)))
		rv_rc_take_mark(&qp->rc, packet);
	if (packet->flags & RV_OP_RESPONSE) {
		rv_rc_response(&qp->rc, packet);
	} else {
		rv_rc_request(&qp->rc, packet);
		if (frame + 1 < burst->end && frame[1].len == frame->len &&
		    !rv_packet_is_marked(packet))
			burst->frame += take_predicted(qp, *burst, packet);
		if (unlikely(!qp->rc.path.resolved))
			rv_neighbour_recheck(qp->route.neighbour);
		if (qp->queue == NULL && qp->rc.resp.syndrome == RV_ACK &&
		    (qp->base.flags & ROVE_QP_REPLY_FIRST))
			rv_worker_enqueue(&worker->next_poll, qp);
	}
	rv_worker_schedule(qp);
	return RV_RX_PACKETS;
}

static __rte_noinline void
take_frames(struct rv_worker *worker, const struct rv_frame *frames, unsigned int count)
{
	for (struct burst burst = {frames, frames + count}; burst.frame < burst.end;
	     burst.frame++) {
		const struct rv_frame *frame = burst.frame;
		struct rv_packet packet;
		enum rv_counter verdict = rv_parse(frame->data, frame->len, &packet);

		prefetch_ahead(frame, burst.end);
		if (likely(verdict == RV_PARSED))
			verdict = deliver(worker, &burst, &packet);
		else if (verdict == RV_DROP_NOT_ROCE)
			verdict = rv_host_input(worker->device, &worker->device->interface, frame);
		worker->ctx.counters[verdict]++;
	}
}

/* The connection manager answers at once, so frames may be added meanwhile, up to a burst. */
static unsigned int
take_loopback(struct rv_worker *worker, struct rv_loopback *loopback)
{
	unsigned int count = 0;

	for (unsigned int more; (more = loopback->count - count) > 0; count += more)
		take_frames(worker, loopback->frames + count, more);
	loopback->count = loopback->used = 0;
	worker->ctx.looped += count;
	return count;
}

void
rv_worker_expire(struct rv_timer *timer)
{
	struct rove_qp *qp = container_of(timer, struct rove_qp, timer);
	struct rv_worker *worker = qp->worker;
	struct rv_guest *guest = worker->device->guest;

	worker->ctx.starved = guest != NULL && rv_guest_is_starved(guest);
	worker->ctx.peer_paused = rv_pause_excuses_timeout(qp);
	if (qp->base.deadline <= worker->ctx.now && qp->base.type == ROVE_QPT_UD) {
		qp->base.deadline = RV_NEVER;
	} else if (qp->base.deadline <= worker->ctx.now && rv_rc_expire(&qp->rc)) {
		/* Each retry also rechecks the route and the neighbour. */
		rv_route_recheck(&qp->route);
		qp->timeouts++;
	}
	rv_worker_schedule(qp);
}

void
rv_worker_send(struct rv_worker *worker, const uint8_t *frame, uint32_t len)
{
	uint8_t *to = rv_ctx_reserve_in(&worker->ctx, worker->ctx.tx_ops, 0, len);

	if (to != NULL)
		memcpy(to, frame, len);
	worker->must_flush = true;
}

/* Returns the amount of work done. A single ready QP bypasses the scheduler. */
static __rte_noinline unsigned int
transmit(struct rv_worker *worker)
{
	const uint64_t *total = &worker->ctx.counters[RV_TX_PACKETS], before = *total;
	struct rove_qp *qp = TAILQ_FIRST(&worker->ready);
	bool completed;

	if (unlikely(!STAILQ_EMPTY(&worker->ctx.keepalive_answers)))
		rv_rc_send_keepalive_answers(&worker->ctx);
	if (TAILQ_EMPTY(&worker->bulk) && TAILQ_NEXT(qp, queue_link) == NULL) {
		rv_worker_dequeue(qp);
		completed = rv_qp_transmit(qp);
		rv_worker_schedule(qp);
	} else {
		completed = rv_scheduler_run(worker);
	}
	worker->must_flush = true;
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

unsigned int
rove_poll(struct rove_device *device)
{
	struct rv_worker *worker = &device->worker;
	struct rv_frame frames[RV_BURST];
	unsigned int count;

	if (unlikely(device->owner.group != NULL)) {
		RV_CONTROL_CALL(device, rove_poll, device);
		rv_owner_run_calls(&device->owner);
	}
	worker->ctx.now = rv_worker_clock(worker);
	requeue_delayed_acks(worker);
	rv_accessor_enter();

	count = worker->link->receive(worker->link, frames);
	if (count > 0)
		take_frames(worker, frames, count);
	if (worker->loopback != NULL && unlikely(worker->loopback->count > 0))
		count += take_loopback(worker, worker->loopback);
	if (unlikely(worker->ctx.now >= worker->wheel.due))
		rv_wheel_run(&worker->wheel, worker->ctx.now);
	if (!TAILQ_EMPTY(&worker->ready) || !TAILQ_EMPTY(&worker->bulk))
		count += transmit(worker);
	rv_accessor_leave();
	if (worker->must_flush)
		rv_worker_flush(worker);
	return count;
}
