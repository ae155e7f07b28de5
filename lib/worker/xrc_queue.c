/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds the messages between XRC targets and their proxies while the link is full. Dropping one
 * would cost the requester a retry, or leave a proxy behind.
 */

#include "transport/rc/xrc_relay.h"
#include "worker/xrcd.h"

#define MAX_QUEUED 65536
#define RETRY_NS 10000

struct rv_relay_message {
	STAILQ_ENTRY(rv_relay_message) link;
	struct rv_turn turn;
	uint32_t qpn;
	uint8_t opcode;
};

static void
drop_first(struct rv_relay_queue *queue)
{
	struct rv_relay_message *first = STAILQ_FIRST(&queue->messages);

	STAILQ_REMOVE_HEAD(&queue->messages, link);
	queue->count--;
	rv_free(first);
}

static void
send_queued(struct rv_timer *timer)
{
	struct rove_xrcd *xrcd = container_of(timer, struct rove_xrcd, queue.timer);
	const struct rv_relay_message *first;

	while ((first = STAILQ_FIRST(&xrcd->queue.messages)) != NULL &&
	       rv_relay_send(&xrcd->worker->ctx, &xrcd->domain, first->opcode, first->qpn,
			     &first->turn))
		drop_first(&xrcd->queue);
	if (first != NULL)
		rv_host_fire_in(&xrcd->worker->host, timer, RETRY_NS);
}

static void
post(struct rv_xrc_domain *domain, uint8_t opcode, uint32_t qpn, const struct rv_turn *turn)
{
	struct rove_xrcd *xrcd = rv_xrcd_of(domain);
	struct rv_relay_queue *queue = &xrcd->queue;
	struct rv_relay_message *message;

	if (queue->count == MAX_QUEUED ||
	    (queue->count == 0 && rv_relay_send(&xrcd->worker->ctx, domain, opcode, qpn, turn)))
		return;
	message = rv_alloc(domain->pd.heap, sizeof(*message), "a message of an XRC relay");
	if (message == NULL)
		return;
	*message = (struct rv_relay_message){.turn = *turn, .qpn = qpn, .opcode = opcode};
	STAILQ_INSERT_TAIL(&queue->messages, message, link);
	queue->count++;
	rv_host_fire_within(&xrcd->worker->host, &queue->timer, RETRY_NS);
}

void
rv_relay_queue_init(struct rove_xrcd *xrcd)
{
	STAILQ_INIT(&xrcd->queue.messages);
	xrcd->queue.timer = (struct rv_timer){.expires = RV_NEVER, .fire = send_queued};
	xrcd->domain.post = post;
}

void
rv_relay_queue_close(struct rove_xrcd *xrcd)
{
	send_queued(&xrcd->queue.timer);
	rv_timer_stop(&xrcd->queue.timer);
	while (xrcd->queue.count > 0)
		drop_first(&xrcd->queue);
}
