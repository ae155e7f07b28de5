/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes frames from a port's inbox, has them steered, and waits a while for their buffers. */
#include "device/queue.h"
#include "port/cable.h"
#include "steering/steering.h"

static struct receiver {
	int reader;
	/* The packet at the head of the line, and the QPs that have yet to get it. */
	struct packet packet;
	struct destinations waiting;
	uint64_t waiting_since;
} receivers[PORT_COUNT];

void
receive_start(struct port *port)
{
	receivers[port->index].reader = ring_join(&port->inbox);
	receivers[port->index].waiting.count = 0;
}

void
receive_stop(struct port *port)
{
	ring_leave(&port->inbox, receivers[port->index].reader);
}

/* Each vport numbers its own queues, so the other one may as well use a number of ours. */
static uint32_t
oldest_send_queue(const struct port *port)
{
	const struct qp *qp;
	uint32_t number = 0;

	OBJECT_FOREACH(qp, KIND_QP)
		if (qp->object.port == port && qp->sq.uar)
			number = qp->object.handle;
	return number;
}

static bool
take_frame(struct port *port, struct receiver *receiver)
{
	struct ring_slot *slot = ring_peek(&port->inbox, receiver->reader);

	if (!slot)
		return false;
	packet_reset(&receiver->packet, slot->origin);
	packet_insert(&receiver->packet, 0, slot->frame, slot->len);
	packet_parse(&receiver->packet);
	if (slot->origin == FROM_OTHER_VPORT)
		receiver->packet.send_queue = oldest_send_queue(port);
	receiver->waiting_since = 0;
	if (steer_received(port, &receiver->packet, &receiver->waiting))
		slot->taken = true;
	if (--slot->readers_left == 0 && !slot->taken)
		cable_unclaimed(port, slot->origin, slot->frame, slot->len);
	ring_advance(&port->inbox, receiver->reader);
	return true;
}

static bool
lets_packet_wait(const struct port *port, const struct receiver *receiver)
{
	uint64_t waited = receiver->waiting_since ? world_now_ns() - receiver->waiting_since : 0;

	return waited < port_read(port, SET_RX_WAIT_MS) * NS_PER_MS;
}

/* Returns true once the packet has reached, or been dropped at, all its destinations. */
static bool
deliver(struct port *port, struct receiver *receiver)
{
	struct destinations *waiting = &receiver->waiting;

	for (; waiting->count; waiting->count--) {
		struct qp *qp = object_find(port, KIND_QP, waiting->qps[waiting->count - 1]);

		if (!qp || qp->object.context->removed) {
			port_add(port, COUNT_RX_QUEUE_DOWN, 1);
		} else if (!rq_deliver(qp, &receiver->packet, lets_packet_wait(port, receiver))) {
			receiver->waiting_since = receiver->waiting_since ?: world_now_ns();
			return false;
		}
	}
	return true;
}

/* A context has a transport domain of its own, and a TIR refuses the frames of its own domain. */
void
receive_looped(struct port *port, const struct packet *sent)
{
	const struct object *sender = object_find(port, KIND_QP, sent->send_queue);
	struct destinations to = {0};
	static struct packet packet;
	const struct object *other;

	OBJECT_FOREACH(other, KIND_CONTEXT)
		if (other->port == port && other != &sender->context->object)
			break;
	if (!other)
		return;
	packet_reset(&packet, FROM_SWITCH);
	packet_insert(&packet, 0, sent->bytes, sent->len);
	packet_parse(&packet);
	steer_received(port, &packet, &to);
	for (unsigned int i = 0; i < to.count; i++) {
		struct qp *qp = object_find(port, KIND_QP, to.qps[i]);

		if (qp && qp->object.context != sender->context)
			rq_deliver(qp, &packet, false);
	}
}

static bool
flush_failed_queues(const struct port *port)
{
	bool worked = false;
	struct wq *wq;
	struct qp *qp;

	OBJECT_FOREACH(wq, KIND_WQ)
		worked |= wq->object.port == port && rq_flush(&wq->rq);
	OBJECT_FOREACH(qp, KIND_QP)
		worked |= qp->object.port == port && rq_flush(&qp->rq);
	return worked;
}

bool
receive_poll(struct port *port, unsigned int budget)
{
	struct receiver *receiver = &receivers[port->index];
	uint64_t dropped = port_read(port, COUNT_RX_OUT_OF_BUFFER);
	unsigned int frames = 0;
	struct cq *cq;

	while (frames < budget && (receiver->waiting.count || take_frame(port, receiver)) &&
	       deliver(port, receiver))
		frames++;
	if (dropped != port_read(port, COUNT_RX_OUT_OF_BUFFER))
		port_publish_counters(port);
	OBJECT_FOREACH(cq, KIND_CQ)
		cq_end_session(cq);
	return flush_failed_queues(port) || frames;
}
