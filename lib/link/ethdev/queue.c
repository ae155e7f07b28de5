/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link of one worker on a multi-queue port that Rove has to itself. It is a layer over a guest
 * link, and moves frames between that link and the worker's pair of queues.
 */

#include <errno.h>

#include "link/ethdev/ethdev.h"
#include "link/ethdev/guest.h"
#include "link/layer/layer.h"

struct queue {
	struct rv_layer layer;
	struct rv_guest *guest;
	struct rv_link *port; /* the first worker closes it, and is closed last */
};

static struct queue *
queue_of(struct rv_link *link)
{
	return container_of(link, struct queue, layer.link);
}

static unsigned int
queue_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_guest *guest = queue_of(link)->guest;
	struct rte_mbuf *burst[RV_BURST];
	unsigned int count = rte_eth_rx_burst(guest->port, guest->index, burst, RV_BURST);

	if (count > 0) {
		count = rv_guest_classify(guest, burst, count, burst);
		link->counters[RV_DROP_NOT_ROCE] += count;
		rv_mbufs_free(burst, count);
	}
	return guest->link.receive(&guest->link, frames);
}

static uint8_t *
queue_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct rv_tx_ops *below =
		&container_of(tx_ops, struct rv_layer, link.tx_ops)->below->tx_ops;

	return below->reserve(below, qpn, len);
}

static bool
queue_flush(struct rv_link *link)
{
	struct rv_guest *guest = queue_of(link)->guest;

	guest->link.flush(&guest->link);
	if (guest->flushed > 0)
		rv_guest_forget(guest, rte_eth_tx_burst(guest->port, guest->index, guest->tx,
							guest->flushed));
	return guest->flushed > 0;
}

/* Another worker can wake this one, but the port cannot. */
static bool
queue_arm(struct rv_link *link)
{
	struct rv_link *below = queue_of(link)->layer.below;

	below->arm(below);
	return false;
}

static struct rv_port_status
queue_status(struct rv_link *link)
{
	struct rv_link *port = queue_of(link)->port;

	return port->status(port);
}

static void
queue_count(struct rv_link *link)
{
	struct rv_link *port = queue_of(link)->port;

	port->count(port);
}

static void
queue_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	struct rv_link *port = queue_of(link)->port;

	port->set_mac(port, mac);
}

static int
queue_close(struct rv_link *link)
{
	struct queue *queue = queue_of(link);
	struct rv_link *port = queue->guest->index == 0 ? queue->port : NULL;

	queue->guest->link.close(&queue->guest->link);
	rv_free(queue);
	return port != NULL ? port->close(port) : 0;
}

int
rv_queue_open(const struct rv_link_attr *attr, struct rv_link *port,
	      const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
	      struct rv_link **link)
{
	const struct rv_ethdev *ethdev = container_of(port, struct rv_ethdev, link);
	struct rove_guest_attr guest = {
		.pool = ethdev->pool, .port_id = ethdev->port, .flags = ROVE_GUEST_STEER};
	struct queue *queue = rv_alloc(attr->heap, sizeof(*queue), "a port's queue");
	int ret = queue != NULL ?
			  rv_guest_open(attr, &guest, interface, rss, index, &queue->guest) :
			  -ENOMEM;

	if (ret < 0) {
		rv_free(queue);
		return ret;
	}
	queue->port = port;
	queue->guest->classifier.owns_port = true;
	rv_layer_init(&queue->layer, &queue->guest->link);
	*link = &queue->layer.link;
	(*link)->tx_ops.reserve = queue_reserve;
	(*link)->receive = queue_receive;
	(*link)->flush = queue_flush;
	(*link)->arm = queue_arm;
	(*link)->status = queue_status;
	(*link)->count = index == 0 ? queue_count : NULL;
	(*link)->set_mac = index == 0 ? queue_set_mac : NULL;
	(*link)->close = queue_close;
	return 0;
}
