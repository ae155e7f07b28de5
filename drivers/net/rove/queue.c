/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's queues: their rings, and the receive and transmit bursts. */

#include <errno.h>

#include <rte_malloc.h>

#include "checksum.h"
#include "interrupt.h"
#include "owner.h"

#define LEAST_RX_DEPTH 16u
/* A thread that has stopped receiving gives up its worker after so many ticks. */
#define KEPT_TICKS 2

static struct rte_ring *
create_ring(const struct nr_port *port, uint32_t count)
{
	struct rte_ring *ring =
		rte_zmalloc_socket("net_rove", rte_ring_get_memsize(rte_align32pow2(count + 1)),
				   RTE_CACHE_LINE_SIZE, port->dev->data->numa_node);

	if (ring != NULL)
		rte_ring_init(ring, "net_rove", count,
			      RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	return ring;
}

/* Half of the receive descriptors are in the rings and half in the modes. The workers share them.
 */
static uint32_t
rx_share(const struct nr_port *port, uint32_t descriptors)
{
	return RTE_MAX(rte_align32prevpow2(descriptors / 2 / port->offered_workers),
		       LEAST_RX_DEPTH);
}

static int
start_rx(struct nr_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	uint32_t total = 0;

	port->rx_queue_count = data->nb_rx_queues;
	port->pool = port->rx_queues[0].pool;
	for (uint16_t i = 0; i < port->rx_queue_count; i++)
		total += port->rx_queues[i].descriptors;
	port->rx_depth = RTE_MIN(rx_share(port, total), (uint32_t)NR_MAX_DESCRIPTORS);
	for (uint16_t i = 0; i < port->rx_queue_count; i++) {
		struct nr_rx_queue *queue = &port->rx_queues[i];

		queue->checks_sums = data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM;
		for (uint16_t worker = 0; worker < port->offered_workers; worker++) {
			queue->rings[worker] =
				create_ring(port, rx_share(port, queue->descriptors));
			if (queue->rings[worker] == NULL)
				return -ENOMEM;
		}
	}
	return 0;
}

/* One worker sends for all queues if the peer has only one. */
static int
start_tx(struct nr_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	uint32_t total = 0;

	port->tx_queue_count = data->nb_tx_queues;
	port->agreed_workers = 1;
	for (uint16_t i = 0; i < port->tx_queue_count; i++) {
		port->tx_workers[i] = 0;
		port->tx_queues[i].fills_sums = data->dev_conf.txmode.offloads & NR_TX_CHECKSUMS;
		port->tx_queues[i].ring = create_ring(port, port->tx_queues[i].descriptors);
		if (port->tx_queues[i].ring == NULL)
			return -ENOMEM;
		total += port->tx_queues[i].descriptors;
	}
	port->tx_depth = RTE_MIN(rte_align32pow2(total), (uint32_t)NR_MAX_DESCRIPTORS);
	for (uint16_t i = 0; i < port->offered_workers; i++) {
		struct nr_sent *sent = &port->workers[i].sent;

		sent->frames = rte_calloc_socket("net_rove", port->tx_depth, sizeof(*sent->frames),
						 0, data->numa_node);
		if (sent->frames == NULL)
			return -ENOMEM;
	}
	return 0;
}

int
nr_queues_start(struct nr_port *port)
{
	return start_rx(port) ?: start_tx(port);
}

void
nr_queues_stop(struct nr_port *port)
{
	for (uint16_t i = 0; i < NR_MAX_QUEUES; i++) {
		for (uint16_t worker = 0; worker < port->offered_workers; worker++) {
			rte_free(port->rx_queues[i].rings[worker]);
			port->rx_queues[i].rings[worker] = NULL;
		}
		rte_free(port->tx_queues[i].ring);
		rte_free(port->workers[i].sent.frames);
		port->tx_queues[i].ring = NULL;
		port->workers[i].sent.frames = NULL;
	}
	port->rx_queue_count = port->tx_queue_count = 0;
}

/* Frees all the frames of a ring, and returns how many. */
static uint32_t
empty_ring(struct rte_ring *ring)
{
	uint32_t count = 0;

	for (void *frame; rte_ring_sc_dequeue(ring, &frame) == 0; count++)
		rte_pktmbuf_free(frame);
	return count;
}

void
nr_rx_drop_unread(struct nr_port *port)
{
	for (uint16_t i = 0; i < port->rx_queue_count; i++)
		for (uint16_t worker = 0; worker < port->offered_workers; worker++)
			port->workers[worker].counters[NR_RX_UNREAD] +=
				empty_ring(port->rx_queues[i].rings[worker]);
}

void
nr_tx_drop_unsent(struct nr_port *port)
{
	for (uint16_t i = 0; i < port->tx_queue_count; i++) {
		struct nr_tx_queue *queue = &port->tx_queues[i];

		port->workers[0].counters[NR_TX_ABANDONED] += empty_ring(queue->ring);
		queue->released = queue->dequeued = queue->accepted;
	}
}

uint32_t
nr_tx_backlog(const struct nr_port *port)
{
	uint32_t count = 0;

	for (uint16_t i = 0; i < port->tx_queue_count; i++)
		count += port->tx_queues[i].accepted - port->tx_queues[i].released;
	return count;
}

bool
nr_rx_is_empty(const struct nr_rx_queue *queue)
{
	for (uint16_t i = 0; i < queue->port->offered_workers; i++)
		if (!rte_ring_empty(queue->rings[i]))
			return false;
	return true;
}

static void
poll_from_burst(struct nr_worker *worker)
{
	atomic_store_explicit(&worker->polled, true, memory_order_relaxed);
	nr_poll(worker);
}

static void
poll_own_workers(struct nr_rx_queue *queue)
{
	struct nr_port *port = queue->port;

	nr_burst_begin(&queue->bursts);
	for (uint16_t i = queue->index; i < port->worker_count; i += port->rx_queue_count) {
		struct nr_worker *worker = &port->workers[i];

		if (likely(nr_own(worker))) {
			poll_from_burst(worker);
			worker->rx_polled = true;
			worker->kept_until = worker->now + KEPT_TICKS;
		}
	}
	nr_burst_end(&queue->bursts);
}

/* The workers' rings take turns. */
uint16_t
nr_rx_burst(void *context, struct rte_mbuf **frames, uint16_t max)
{
	struct nr_rx_queue *queue = context;
	const uint16_t rings = queue->port->offered_workers;
	uint16_t count = 0;

	poll_own_workers(queue);
	for (uint16_t i = 0; i < rings && count < max; i++) {
		queue->turn = queue->turn + 1 < rings ? queue->turn + 1 : 0;
		count += rte_ring_sc_dequeue_burst(queue->rings[queue->turn],
						   (void **)frames + count, max - count, NULL);
	}
	for (uint16_t i = 0; i < count; i++) {
		queue->traffic.bytes += frames[i]->pkt_len;
		if (queue->checks_sums)
			nr_checksums_check(frames[i]);
	}
	queue->traffic.packets += count;
	return count;
}

/*
 * Runs the queue's worker, unless another thread does. An application that only sends needs its
 * acknowledgements too, and so may have to poll. It leaves the worker to whoever receives.
 */
static void
try_to_transmit(struct nr_tx_queue *queue, bool must_poll)
{
	struct nr_port *port = queue->port;
	struct nr_worker *worker = &port->workers[atomic_load_explicit(
		&port->tx_workers[queue->index], memory_order_relaxed)];

	nr_burst_begin(&queue->bursts);
	if (nr_own(worker)) {
		if (must_poll || !worker->rx_polled) {
			poll_from_burst(worker);
			nr_interrupt_rearm(worker);
		} else {
			nr_transmit(worker);
		}
		worker->rx_polled = false;
		if (nr_is_due(worker, worker->kept_until))
			nr_disown(worker);
	}
	nr_burst_end(&queue->bursts);
}

static uint32_t
tx_room(const struct nr_tx_queue *queue)
{
	return queue->descriptors -
	       (queue->accepted - atomic_load_explicit(&queue->released, memory_order_acquire));
}

static bool
is_sendable(const struct nr_port *port, const struct rte_mbuf *frame)
{
	uint32_t len = frame->data_len, segments = 1;

	for (const struct rte_mbuf *segment = frame->next; segment != NULL;
	     segment = segment->next) {
		len += segment->data_len;
		segments++;
	}
	return len == frame->pkt_len && segments == frame->nb_segs && len >= RTE_ETHER_HDR_LEN &&
	       len <= atomic_load_explicit(&port->max_frame, memory_order_relaxed);
}

uint16_t
nr_tx_burst(void *context, struct rte_mbuf **frames, uint16_t count)
{
	struct nr_tx_queue *queue = context;
	struct nr_port *port = queue->port;
	uint16_t taken;

	if (tx_room(queue) < count)
		try_to_transmit(queue, true);
	for (taken = 0; taken < count && tx_room(queue) > 0; taken++) {
		struct rte_mbuf *frame = frames[taken];
		int ret = likely(is_sendable(port, frame)) ? 0 : -EINVAL;

		if (queue->fills_sums && ret == 0)
			ret = nr_checksums_fill(&frame);
		if (likely(ret == 0)) {
			rte_ring_sp_enqueue(queue->ring, frame);
			queue->accepted++;
		} else if (ret == -ENOBUFS) {
			break;
		} else {
			queue->bad_length++;
			rte_pktmbuf_free(frame);
		}
	}
	queue->ring_full += taken < count;
	try_to_transmit(queue, false);
	return taken;
}
