/* SPDX-License-Identifier: BSD-3-Clause */
/* The pipeline: one turn of a worker. */

#include "engine/device.h"

static inline struct rove_qp *
find_qp(const struct rv_worker *worker, uint32_t qpn)
{
	struct rove_qp *qp = worker->qps.objects[qpn % RV_MAX_QP];

	return qp != NULL && qp->rc.qp.num == qpn ? qp : NULL;
}

/* Returns the counter for a packet that the wire checks have passed. */
static inline enum rv_counter
deliver(struct rv_worker *worker, const struct rv_packet *packet)
{
	struct rove_qp *qp = find_qp(worker, packet->qpn);

	if (unlikely(packet->vlan != worker->vlan))
		return RV_DROP_WRONG_VLAN;
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	if (unlikely(qp->rc.qp.state != ROVE_QPS_RTS && qp->rc.qp.state != ROVE_QPS_RTR))
		return RV_DROP_QP_STATE;
	if (unlikely(!rv_path_matches(&qp->rc.path, packet)))
		return RV_DROP_WRONG_ADDRESS;
	if (unlikely(packet->flags & RV_OP_DATAGRAM))
		return RV_DROP_BAD_OPCODE;

	qp->heard++;
	if (packet->flags & RV_OP_RESPONSE) {
		rv_rc_response(&qp->rc, packet);
	} else {
		rv_rc_request(&qp->rc, packet);
		if ((qp->flags & ROVE_QP_REPLY_FIRST) && qp->queue == NULL &&
		    qp->rc.resp.answer == RV_ACK)
			rv_worker_enqueue(&worker->next_turn, qp);
	}
	rv_worker_schedule(qp);
	return RV_RX_PACKETS;
}

static inline void
take_frame(struct rv_worker *worker, const struct rv_frame *frame)
{
	struct rv_packet packet;
	enum rv_counter verdict = rv_parse(frame->data, frame->len, &packet);

	if (likely(verdict == RV_PARSED))
		verdict = deliver(worker, &packet);
	else if (verdict == RV_DROP_NOT_ROCE)
		verdict = rv_neighbour_input(worker->device, frame);
	worker->turn.counters[verdict]++;
}

void
rv_worker_expire(struct rv_timer *timer)
{
	struct rove_qp *qp = container_of(timer, struct rove_qp, timer);

	if (qp->rc.req.deadline <= qp->worker->turn.now) {
		/* No retry is spent without asking for the neighbour once more. */
		if (!qp->rc.resolved)
			rv_timer_set(&qp->worker->wheel, &qp->neighbour->timer,
				     qp->worker->turn.now);
		rv_rc_expire(&qp->rc);
	}
	rv_worker_schedule(qp);
}

/* Serves the ready QPs in turn, until a burst is built. Returns the number of packets. */
static inline unsigned int
transmit(struct rv_worker *worker)
{
	const uint64_t *total = &worker->turn.counters[RV_TX_PACKETS], before = *total;
	const struct rove_qp *last = TAILQ_LAST(&worker->ready, rv_qp_queue);

	for (unsigned int visits = 0; visits < RV_BURST && *total - before < RV_BURST; visits++) {
		struct rove_qp *qp = TAILQ_FIRST(&worker->ready);

		rv_worker_dequeue(qp);
		if (rv_rc_has_answer(&qp->rc))
			rv_rc_send_answer(&qp->rc);
		if (rv_rc_has_requests(&qp->rc))
			rv_rc_send_requests(&qp->rc, RV_BURST);
		rv_worker_schedule(qp);
		if (qp == last)
			break;
	}
	worker->must_flush = true;
	return *total - before;
}

static inline void
promote_next_turn(struct rv_worker *worker)
{
	struct rove_qp *qp;

	while ((qp = TAILQ_FIRST(&worker->next_turn)) != NULL) {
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

	worker->turn.now = rv_worker_clock(worker);
	promote_next_turn(worker);

	count = worker->link->receive(worker->link, frames);
	for (unsigned int i = 0; i < count; i++)
		take_frame(worker, &frames[i]);
	if (unlikely(worker->turn.now >= worker->wheel.due))
		rv_wheel_run(&worker->wheel, worker->turn.now);
	if (!TAILQ_EMPTY(&worker->ready))
		count += transmit(worker);
	if (worker->must_flush)
		rv_worker_flush(worker);
	return count;
}
