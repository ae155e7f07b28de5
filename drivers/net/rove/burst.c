/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves frames between the application, the rings and the QP. */

#include "port.h"

void
nr_tx_complete(struct nr_port *port, uint32_t end)
{
	for (; port->tx.tail != end; port->tx.tail++) {
		struct rte_mbuf *frame = *nr_ring_at(&port->tx, port->tx.tail);

		port->counters[NR_TX_PACKETS]++;
		port->counters[NR_TX_BYTES] += frame->pkt_len;
		rte_pktmbuf_free(frame);
	}
}

void
nr_tx_abandon(struct nr_port *port, uint32_t end)
{
	port->counters[NR_TX_ABANDONED] += end - port->tx.tail;
	for (; port->tx.tail != end; port->tx.tail++)
		rte_pktmbuf_free(*nr_ring_at(&port->tx, port->tx.tail));
	port->tx_posted = end;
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

/* Each posted receive has a place in the ring, so a slow application holds the sender back. */
void
nr_post_receives(struct nr_port *port)
{
	static const struct rove_sge longest = {.length = NR_MAX_FRAME};
	static const struct rove_recv_wr wr[NR_BURST] = {
		[0 ... NR_BURST - 1] = {.sg_list = &longest, .num_sge = 1},
	};
	uint32_t room = port->rx.size - nr_ring_count(&port->rx) - port->receives;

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

/* A message arrives as one mbuf segment per packet, so it is linearized if it fits one mbuf. */
static enum nr_counter
check_frame(const struct nr_port *port, struct rte_mbuf *frame)
{
	if (unlikely(frame->pkt_len > port->max_frame) ||
	    unlikely(rte_pktmbuf_linearize(frame) != 0 && !port->scatter) ||
	    unlikely(frame->data_len < RTE_ETHER_HDR_LEN))
		return NR_RX_BAD_LENGTH;
	if (!filter_accepts(&port->filter, rte_pktmbuf_mtod(frame, struct rte_ether_addr *)))
		return NR_RX_FILTERED;
	return NR_RX_PACKETS;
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
	if (unlikely(verdict != NR_RX_PACKETS)) {
		port->counters[verdict]++;
		rte_pktmbuf_free(frame);
		return;
	}
	frame->port = port->port_id;
	*nr_ring_at(&port->rx, port->rx.head++) = frame;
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

static void
poll_from_burst(struct nr_port *port)
{
	atomic_store_explicit(&port->polled, true, memory_order_relaxed);
	nr_poll(port);
}

uint16_t
nr_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t max)
{
	struct nr_port *port = queue;
	uint16_t count;

	if (!rte_spinlock_trylock(&port->lock))
		return 0;
	poll_from_burst(port);
	port->rx_polled = true;
	count = RTE_MIN(nr_ring_count(&port->rx), max);
	for (uint16_t i = 0; i < count; i++) {
		frames[i] = *nr_ring_at(&port->rx, port->rx.tail++);
		port->counters[NR_RX_BYTES] += frames[i]->pkt_len;
	}
	port->counters[NR_RX_PACKETS] += count;
	nr_post_receives(port);
	rte_spinlock_unlock(&port->lock);
	return count;
}

static bool
is_sendable(const struct nr_port *port, const struct rte_mbuf *frame)
{
	uint32_t len = frame->data_len;

	for (const struct rte_mbuf *segment = frame->next; segment != NULL; segment = segment->next)
		len += segment->data_len;
	return len == frame->pkt_len && len >= RTE_ETHER_HDR_LEN && len <= port->max_frame;
}

uint16_t
nr_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct nr_port *port = queue;
	uint16_t taken;

	rte_spinlock_lock(&port->lock);
	/* An application that only sends needs its acknowledgements too. */
	if (!port->rx_polled || port->tx.size - nr_ring_count(&port->tx) < count)
		poll_from_burst(port);
	port->rx_polled = false;
	for (taken = 0; taken < count && nr_ring_count(&port->tx) < port->tx.size; taken++) {
		if (likely(is_sendable(port, frames[taken]))) {
			*nr_ring_at(&port->tx, port->tx.head++) = frames[taken];
		} else {
			port->counters[NR_TX_BAD_LENGTH]++;
			rte_pktmbuf_free(frames[taken]);
		}
	}
	port->counters[NR_TX_RING_FULL] += taken < count;
	if (port->ready)
		port->mode->post(port);
	rte_spinlock_unlock(&port->lock);
	return taken;
}
