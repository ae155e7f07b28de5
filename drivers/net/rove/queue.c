/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's queues: their rings, and the receive and transmit bursts. */

#include <errno.h>

#include <rte_malloc.h>

#include "checksum.h"
#include "interrupt.h"
#include "port.h"

/* A transmit burst that has polled also sends what other lcores have added, this often. */
#define MAX_TX_ROUNDS 4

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

/* The receive queues share their descriptors, so each ring can hold them all. */
static int
start_rx(struct nr_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	uint32_t total = 0;

	port->rx_queue_count = data->nb_rx_queues;
	port->pool = port->rx_queues[0].pool;
	for (uint16_t i = 0; i < port->rx_queue_count; i++)
		total += port->rx_queues[i].descriptors;
	port->rx_descriptors = RTE_MIN(total, (uint32_t)NR_MAX_DESCRIPTORS);
	for (uint16_t i = 0; i < port->rx_queue_count; i++) {
		port->rx_queues[i].checks_sums =
			data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM;
		port->rx_queues[i].ring = create_ring(port, port->rx_descriptors);
		if (port->rx_queues[i].ring == NULL)
			return -ENOMEM;
	}
	return 0;
}

static int
start_tx(struct nr_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	struct nr_ring *all = &port->tx;
	uint32_t total = 0;

	port->tx_queue_count = data->nb_tx_queues;
	for (uint16_t i = 0; i < port->tx_queue_count; i++) {
		port->tx_queues[i].fills_sums = data->dev_conf.txmode.offloads & NR_TX_CHECKSUMS;
		port->tx_queues[i].ring = create_ring(port, port->tx_queues[i].descriptors);
		if (port->tx_queues[i].ring == NULL)
			return -ENOMEM;
		total += port->tx_queues[i].descriptors;
	}
	all->size = RTE_MIN(rte_align32pow2(total), (uint32_t)NR_MAX_DESCRIPTORS);
	all->frames =
		rte_calloc_socket("net_rove", all->size, sizeof(*all->frames), 0, data->numa_node);
	all->queues =
		rte_calloc_socket("net_rove", all->size, sizeof(*all->queues), 0, data->numa_node);
	return all->frames != NULL && all->queues != NULL ? 0 : -ENOMEM;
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
		rte_free(port->rx_queues[i].ring);
		rte_free(port->tx_queues[i].ring);
		port->rx_queues[i].ring = port->tx_queues[i].ring = NULL;
	}
	rte_free(port->tx.frames);
	rte_free(port->tx.queues);
	port->tx.frames = NULL;
	port->tx.queues = NULL;
	port->rx_queue_count = port->tx_queue_count = 0;
}

void
nr_rx_deliver(struct nr_port *port, struct rte_mbuf *frame)
{
	struct nr_rx_queue *queue =
		&port->rx_queues[port->rss.types != 0 ? nr_rss_steer(&port->rss, frame) : 0];

	frame->port = port->port_id;
	rte_ring_sp_enqueue(queue->ring, frame);
	if (unlikely(atomic_load_explicit(&queue->sleeping, memory_order_relaxed)))
		nr_interrupt_raise(queue);
}

uint32_t
nr_rx_unread(const struct nr_port *port)
{
	uint32_t count = 0;

	for (uint16_t i = 0; i < port->rx_queue_count; i++)
		count += rte_ring_count(port->rx_queues[i].ring);
	return count;
}

void
nr_rx_drop_unread(struct nr_port *port)
{
	void *frame;

	for (uint16_t i = 0; i < port->rx_queue_count; i++) {
		while (rte_ring_sc_dequeue(port->rx_queues[i].ring, &frame) == 0) {
			port->counters[NR_RX_UNREAD]++;
			rte_pktmbuf_free(frame);
		}
	}
}

static void
poll_from_burst(struct nr_port *port)
{
	atomic_store_explicit(&port->polled, true, memory_order_relaxed);
	nr_post_receives(port);
	nr_poll(port);
}

uint16_t
nr_rx_burst(void *context, struct rte_mbuf **frames, uint16_t max)
{
	struct nr_rx_queue *queue = context;
	struct nr_port *port = queue->port;
	uint16_t count;

	if (!rte_spinlock_is_locked(&port->lock) && rte_spinlock_trylock(&port->lock)) {
		poll_from_burst(port);
		port->rx_polled = true;
		rte_spinlock_unlock(&port->lock);
	}
	count = rte_ring_sc_dequeue_burst(queue->ring, (void **)frames, max, NULL);
	for (uint16_t i = 0; i < count; i++) {
		queue->traffic.bytes += frames[i]->pkt_len;
		if (queue->checks_sums)
			nr_checksums_check(frames[i]);
	}
	queue->traffic.packets += count;
	return count;
}

/* The queues take turns, a burst at a time. */
void
nr_tx_gather(struct nr_port *port)
{
	struct nr_ring *all = &port->tx;

	for (uint16_t idle = 0; idle < port->tx_queue_count && nr_ring_count(all) < all->size;) {
		uint32_t room = RTE_MIN(all->size - nr_ring_count(all), (uint32_t)NR_BURST), count;
		struct rte_mbuf *frames[NR_BURST];

		if (++port->tx_turn >= port->tx_queue_count)
			port->tx_turn = 0;
		count = rte_ring_sc_dequeue_burst(port->tx_queues[port->tx_turn].ring,
						  (void **)frames, room, NULL);
		for (uint32_t i = 0; i < count; i++, all->head++) {
			*nr_ring_at(all, all->head) = frames[i];
			all->queues[all->head & (all->size - 1)] = port->tx_turn;
		}
		idle = count < room ? idle + 1 : 0;
	}
}

/* It needs no lock. */
static uint32_t
count_ungathered(const struct nr_port *port)
{
	uint32_t count = 0;

	for (uint16_t i = 0; i < port->tx_queue_count; i++)
		count += rte_ring_count(port->tx_queues[i].ring);
	return count;
}

uint32_t
nr_tx_backlog(const struct nr_port *port)
{
	return nr_ring_count(&port->tx) + count_ungathered(port);
}

/* An application that only sends needs its acknowledgements too, and so may have to poll. */
static void
try_to_transmit(struct nr_port *port, bool must_poll)
{
	for (int i = 0; i < MAX_TX_ROUNDS && rte_spinlock_trylock(&port->lock); i++) {
		if (must_poll || !port->rx_polled) {
			poll_from_burst(port);
			nr_interrupt_rearm(port);
		} else {
			nr_transmit(port);
		}
		port->rx_polled = false;
		rte_spinlock_unlock(&port->lock);
		if (count_ungathered(port) == 0)
			break;
	}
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
	uint32_t len = frame->data_len;

	for (const struct rte_mbuf *segment = frame->next; segment != NULL; segment = segment->next)
		len += segment->data_len;
	return len == frame->pkt_len && len >= RTE_ETHER_HDR_LEN &&
	       len <= atomic_load_explicit(&port->max_frame, memory_order_relaxed);
}

uint16_t
nr_tx_burst(void *context, struct rte_mbuf **frames, uint16_t count)
{
	struct nr_tx_queue *queue = context;
	struct nr_port *port = queue->port;
	uint16_t taken;

	if (tx_room(queue) < count)
		try_to_transmit(port, true);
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
	try_to_transmit(port, false);
	return taken;
}
