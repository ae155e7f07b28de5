/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's poll iteration: runs its device and its mode, and moves frames to and from queues. */

#include <rte_string_fns.h>

#include "interrupt.h"
#include "log.h"
#include "port.h"

void
nr_set_ready(struct nr_worker *worker)
{
	worker->last_status = 0;
	worker->last_error[0] = '\0';
	worker->ready = true;
}

void
nr_log_retry(const struct nr_worker *worker)
{
	NR_LOG(NOTICE, worker->port->dev->data->name, "the link is down, and will be retried: %s",
	       worker->last_error);
}

/* A cause that lasts is logged once, and one that all workers share only by the first. */
void
nr_set_down(struct nr_worker *worker, int status, const char *reason)
{
	const struct nr_port *port = worker->port;
	bool is_new = strncmp(reason, worker->last_error, sizeof(worker->last_error) - 1) != 0;

	worker->ready = false;
	worker->last_status = status;
	strlcpy(worker->last_error, reason, sizeof(worker->last_error));
	if (is_new && port->wanted && !port->starting &&
	    (worker->index == 0 || port->workers[0].ready))
		nr_log_retry(worker);
}

void
nr_fail(struct nr_worker *worker, int status, const char *reason)
{
	if (worker->broken)
		return;
	worker->counters[NR_FAILURES]++;
	worker->broken = true;
	nr_set_down(worker, status, reason);
}

int
nr_open(struct nr_worker *worker)
{
	const struct nr_port *port = worker->port;
	int ret;

	if (worker->open || worker->index >= port->offered_workers || !port->wanted ||
	    port->removed)
		return 0;
	worker->open = true;
	ret = port->mode->open(worker);
	if (ret < 0)
		nr_fail(worker, ret, rove_last_error());
	return ret;
}

void
nr_close(struct nr_worker *worker)
{
	const struct nr_mode *mode = worker->port->mode;
	struct rte_mbuf *frame;

	if (!worker->open)
		return;
	worker->broken = true;
	mode->poll(worker);
	while (mode->receive(worker, &frame, 1) == 1) {
		worker->counters[NR_RX_UNREAD]++;
		rte_pktmbuf_free(frame);
	}
	mode->close(worker);
	nr_tx_abandon(worker);
	worker->ready = worker->open = worker->broken = false;
	worker->open_at = worker->now + NR_TICKS(NR_RETRY_MS);
}

static struct nr_sent_frame *
sent_frame(const struct nr_worker *worker, uint32_t number)
{
	return &worker->sent.frames[number & (worker->port->tx_depth - 1)];
}

static void
release_descriptor(struct nr_tx_queue *queue)
{
	uint32_t released = atomic_load_explicit(&queue->released, memory_order_relaxed);

	atomic_store_explicit(&queue->released, released + 1, memory_order_release);
}

void
nr_tx_complete(struct nr_worker *worker, uint32_t end)
{
	while (worker->sent.tail != end) {
		const struct nr_sent_frame *frame = sent_frame(worker, worker->sent.tail++);
		struct nr_tx_queue *queue = &worker->port->tx_queues[frame->queue];

		queue->traffic.packets++;
		queue->traffic.bytes += frame->length;
		release_descriptor(queue);
	}
}

void
nr_tx_abandon(struct nr_worker *worker)
{
	worker->counters[NR_TX_ABANDONED] += nr_sent_count(worker);
	while (nr_sent_count(worker) > 0)
		release_descriptor(
			&worker->port->tx_queues[sent_frame(worker, worker->sent.tail++)->queue]);
}

/*
 * Whether the worker is to send a queue's frames now. A new peer may have another number of
 * workers, and the queue then passes to another worker once this one holds none of its frames.
 */
static bool
serves(struct nr_worker *worker, uint16_t index)
{
	struct nr_port *port = worker->port;
	struct nr_tx_queue *queue = &port->tx_queues[index];
	uint8_t next;

	if (atomic_load_explicit(&port->tx_workers[index], memory_order_acquire) != worker->index)
		return false;
	next = index % atomic_load_explicit(&port->agreed_workers, memory_order_relaxed);
	if (likely(next == worker->index))
		return !rte_ring_empty(queue->ring) &&
		       atomic_load_explicit(&worker->ready, memory_order_relaxed);
	if (queue->dequeued == queue->released)
		port->tx_workers[index] = next;
	return false;
}

/* Returns true if it has sent a whole burst. */
static bool
send_burst(struct nr_worker *worker, uint16_t index)
{
	struct nr_port *port = worker->port;
	struct nr_tx_queue *queue = &port->tx_queues[index];
	uint32_t room = RTE_MIN(port->tx_depth - nr_sent_count(worker), (uint32_t)NR_BURST), count;
	struct rte_mbuf *frames[NR_BURST];

	count = rte_ring_dequeue_burst_start(queue->ring, (void **)frames, room, NULL);
	for (uint32_t i = 0; i < count; i++)
		*sent_frame(worker, worker->sent.head + i) =
			(struct nr_sent_frame){frames[i]->pkt_len, index};
	count = count > 0 ? port->mode->send(worker, frames, count) : 0;
	rte_ring_dequeue_finish(queue->ring, count);
	worker->sent.head += count;
	queue->dequeued += count;
	if (count > 0)
		worker->tx_turn = index;
	return count == NR_BURST;
}

/* The queues take turns, a burst at a time. */
void
nr_transmit(struct nr_worker *worker)
{
	const uint16_t queues = worker->port->tx_queue_count;

	for (uint16_t idle = 0, index = worker->tx_turn; idle < queues;) {
		index = index + 1 < queues ? index + 1 : 0;
		idle = serves(worker, index) && send_burst(worker, index) ? 0 : idle + 1;
	}
}

static bool
filter_accepts(const struct nr_filter *filter, const struct rte_ether_addr *to)
{
	if (filter->promiscuous)
		return true;
	if (rte_is_unicast_ether_addr(to))
		return rte_is_same_ether_addr(to, &filter->mac);
	for (uint32_t i = 0; i < filter->multicast_count; i++)
		if (rte_is_same_ether_addr(to, &filter->multicast[i]))
			return true;
	return filter->all_multicast || rte_is_broadcast_ether_addr(to);
}

/*
 * Returns the counter of a frame that must be dropped, or else NR_COUNTERS. A message arrives as
 * one mbuf segment per packet, so it is linearized if it fits one mbuf.
 */
static enum nr_counter
check_frame(const struct nr_port *port, struct rte_mbuf *frame)
{
	if (unlikely(frame->pkt_len > port->max_frame) ||
	    unlikely(rte_pktmbuf_linearize(frame) != 0 && !port->scatter) ||
	    unlikely(frame->data_len < RTE_ETHER_HDR_LEN))
		return NR_RX_BAD_LENGTH;
	if (!filter_accepts(&port->filter, rte_pktmbuf_mtod(frame, struct rte_ether_addr *)))
		return NR_RX_FILTERED;
	return NR_COUNTERS;
}

/* Returns the set of the queues that have been given a frame. */
static uint32_t
deliver(struct nr_worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	struct nr_port *port = worker->port;
	uint32_t queues = 0;

	for (unsigned int i = 0; i < count; i++) {
		enum nr_counter verdict = check_frame(port, frames[i]);
		uint16_t index;

		if (unlikely(verdict != NR_COUNTERS)) {
			worker->counters[verdict]++;
			rte_pktmbuf_free(frames[i]);
			continue;
		}
		index = port->rss.types != 0 ? nr_rss_steer(&port->rss, frames[i]) : 0;
		frames[i]->port = port->port_id;
		if (unlikely(rte_ring_sp_enqueue(port->rx_queues[index].rings[worker->index],
						 frames[i]) != 0)) {
			worker->counters[NR_RX_UNREAD]++;
			rte_pktmbuf_free(frames[i]);
		}
		queues |= RTE_BIT32(index);
	}
	return queues;
}

/* Any frame may be for any queue, so the fullest ring that must not drop sets the limit. */
static unsigned int
rx_room(const struct nr_worker *worker)
{
	const struct nr_port *port = worker->port;
	unsigned int room = NR_BURST;

	for (uint16_t i = 0; i < port->rx_queue_count; i++)
		if (!port->rx_queues[i].drops)
			room = RTE_MIN(
				room, rte_ring_free_count(port->rx_queues[i].rings[worker->index]));
	return room;
}

/* Frames that find no room stay with the mode, which so holds the sender back. */
static void
receive(struct nr_worker *worker)
{
	struct rte_mbuf *frames[NR_BURST];
	unsigned int count = NR_BURST;
	uint32_t queues = 0;

	while (count == NR_BURST) {
		count = worker->port->mode->receive(worker, frames, rx_room(worker));
		queues |= deliver(worker, frames, count);
	}
	if (queues != 0 && unlikely(worker->port->interrupt_count > 0))
		nr_interrupt_wake(worker->port, queues);
}

/* All workers have the same port, so the first reports for all. */
static void
take_device_events(struct nr_worker *worker)
{
	struct nr_port *port = worker->port;
	struct rove_event event;

	while (rove_event_poll(worker->device, &event, 1) == 1) {
		nr_read_port_state(port);
		if (event.type == ROVE_EVENT_DEVICE_FATAL)
			port->removed = true;
		/* Address handles go on sending from an address that has gone. */
		if (event.type == ROVE_EVENT_GID_CHANGE && port->args.datagram && worker->open)
			nr_fail(worker, -EADDRNOTAVAIL, "the device's addresses have changed");
	}
}

static __rte_noinline void
tick(struct nr_worker *worker)
{
	worker->now = worker->port->ticks;
	if (worker->index == 0)
		take_device_events(worker);
	if (worker->open && !worker->broken)
		worker->port->mode->tick(worker);
	else if (nr_is_due(worker, worker->open_at))
		nr_open(worker);
}

unsigned int
nr_poll(struct nr_worker *worker)
{
	const struct nr_port *port = worker->port;
	unsigned int work = rove_poll(worker->device);

	if (likely(worker->open)) {
		port->mode->poll(worker);
		receive(worker);
	}
	nr_transmit(worker);
	if (unlikely(atomic_load_explicit(&port->ticks, memory_order_relaxed) != worker->now))
		tick(worker);
	if (unlikely(worker->broken))
		nr_close(worker);
	return work;
}
