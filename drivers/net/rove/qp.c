/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves frames between the queues and the QP. */

#include "port.h"

static struct nr_tx_queue *
oldest_queue(struct nr_port *port)
{
	return &port->tx_queues[port->tx.queues[port->tx.tail & (port->tx.size - 1)]];
}

static void
release_oldest(struct nr_port *port)
{
	atomic_uint *released = &oldest_queue(port)->released;

	rte_pktmbuf_free(*nr_ring_at(&port->tx, port->tx.tail++));
	atomic_store_explicit(released, atomic_load_explicit(released, memory_order_relaxed) + 1,
			      memory_order_release);
}

void
nr_tx_complete(struct nr_port *port, uint32_t end)
{
	while (port->tx.tail != end) {
		struct nr_tx_queue *queue = oldest_queue(port);

		queue->traffic.packets++;
		queue->traffic.bytes += (*nr_ring_at(&port->tx, port->tx.tail))->pkt_len;
		release_oldest(port);
	}
}

void
nr_tx_abandon(struct nr_port *port, uint32_t end)
{
	port->counters[NR_TX_ABANDONED] += end - port->tx.tail;
	while (port->tx.tail != end)
		release_oldest(port);
	port->tx_posted = end;
}

void
nr_transmit(struct nr_port *port)
{
	nr_tx_gather(port);
	if (port->tx_posted != port->tx.head && port->ready)
		port->mode->post(port);
}

void
nr_post_sends(struct nr_port *port, struct rove_send_wr *wr, unsigned int count)
{
	int posted;

	if (count == 0)
		return;
	wr[count - 1].flags |= ROVE_SEND_SIGNALED;
	posted = rove_post_send(port->qp, wr, count);
	for (unsigned int i = RTE_MAX(posted, 0); unlikely(i < count); i++) {
		rte_pktmbuf_free(wr[i].mbuf);
		nr_fail(port, rove_last_error());
	}
}

/* Each posted receive has a descriptor, so a slow application holds the sender back. */
void
nr_post_receives(struct nr_port *port)
{
	static const struct rove_sge longest = {.length = NR_MAX_FRAME};
	static const struct rove_recv_wr wr[NR_BURST] = {
		[0 ... NR_BURST - 1] = {.sg_list = &longest, .num_sge = 1},
	};
	uint32_t room = port->rx_descriptors - port->receives;

	if (room > 0)
		room -= nr_rx_unread(port);
	while (room > 0 && port->qp != NULL) {
		int posted = rove_post_recv(port->qp, wr, RTE_MIN(room, (uint32_t)NR_BURST));

		if (unlikely(posted <= 0)) {
			nr_fail(port, rove_last_error());
			return;
		}
		port->receives += posted;
		room -= posted;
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

static void
receive(struct nr_port *port, const struct rove_wc *wc)
{
	struct rte_mbuf *frame;
	enum nr_counter verdict;

	port->receives--;
	/* A WRITE with immediate uses a receive, and brings no mbuf. */
	frame = likely(wc->mbuf != NULL) ? port->mode->take(port, wc) : NULL;
	if (frame == NULL)
		return;
	verdict = check_frame(port, frame);
	if (unlikely(verdict != NR_COUNTERS)) {
		port->counters[verdict]++;
		rte_pktmbuf_free(frame);
		return;
	}
	nr_rx_deliver(port, frame);
}

void
nr_poll_cq(struct nr_port *port)
{
	struct rove_wc wc[NR_BURST];
	int count = NR_BURST;

	while (count == NR_BURST && port->cq != NULL) {
		count = rove_cq_poll(port->cq, wc, NR_BURST);
		for (int i = 0; i < count; i++) {
			if (unlikely(wc[i].status != ROVE_WC_SUCCESS)) {
				if (port->qp != NULL && !port->broken)
					nr_fail(port, rove_qp_error(port->qp) ?:
							      rove_wc_status_str(wc[i].status));
			} else if (wc[i].opcode & ROVE_WC_RECV) {
				receive(port, &wc[i]);
			} else {
				nr_tx_complete(port, wc[i].wr_id);
			}
		}
	}
}
