/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive burst for any queue: chains, timestamps, and pools in any kind of memory. */

#include "rxq.h"

/* Allocates mbufs for the empty slots among the next MDV_RX_REFILL. */
static bool
refill_batch(struct mdv_rxq *rxq)
{
	unsigned int first = (rxq->posted & (rxq->wqe_count - 1)) << rxq->log_chain;
	struct rte_mbuf **slots = &rxq->mbufs[first];
	struct rte_mbuf *fresh[MDV_RX_REFILL];
	unsigned int empty[MDV_RX_REFILL], count = 0;

	for (unsigned int i = 0; i < MDV_RX_REFILL; i++)
		if (slots[i] == NULL)
			empty[count++] = i;
	if (unlikely(rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) != 0)) {
		rxq->counters[MDV_RX_NO_MBUF] += count;
		return false;
	}
	for (unsigned int i = 0; i < count; i++) {
		uintptr_t data = (uintptr_t)fresh[i]->buf_addr + RTE_PKTMBUF_HEADROOM;
		const struct mdv_window *window =
			mdv_mr_cache_find(&rxq->mrs, data, rxq->buffer_bytes);
		struct mlx5_wqe_data_seg *seg = &rxq->ring[first + empty[i]];

		/* The application has unregistered the pool. */
		if (unlikely(window == NULL)) {
			rte_mempool_put_bulk(rxq->pool, (void **)&fresh[i], count - i);
			rxq->counters[MDV_RX_NO_MBUF] += count - i;
			return false;
		}
		slots[empty[i]] = fresh[i];
		seg->lkey = window->lkey;
		seg->addr = rte_cpu_to_be_64(data);
	}
	return true;
}

void
mdv_rx_refill(struct mdv_rxq *rxq)
{
	const uint32_t batch = MDV_RX_REFILL >> rxq->log_chain;
	const uint32_t before = rxq->posted;

	mdv_mr_cache_refresh(&rxq->mrs);
	while (rxq->consumed + rxq->wqe_count - rxq->posted >= batch && refill_batch(rxq))
		rxq->posted += batch;
	if (rxq->posted != before)
		mdv_rx_publish(rxq);
}

/* True if the queue just goes on; false if it was reset, or is down. */
__rte_cold bool
mdv_rx_take_error(struct mdv_rxq *rxq, const struct mdv_cqe *cqe)
{
	struct rte_mbuf **slot;

	if (cqe->syndrome != MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR) {
		mdv_rxq_recover(rxq, cqe);
		return false;
	}
	/* A frame that is longer than its buffers uses up their WQE, and does no other harm. */
	slot = &rxq->mbufs[(rxq->consumed++ & (rxq->wqe_count - 1)) << rxq->log_chain];
	rte_mempool_put(rxq->pool, *slot);
	*slot = NULL;
	rxq->cq.next++;
	rxq->counters[MDV_RX_TOO_LONG]++;
	return true;
}

/* Takes from the next WQE as many buffers as the frame has filled. The others stay posted. */
static inline struct rte_mbuf *
take_packet(struct mdv_rxq *rxq, const struct mdv_cqe *cqe, rte_be32_t length, rte_be32_t hash)
{
	struct rte_mbuf **slots =
		&rxq->mbufs[(rxq->consumed++ & (rxq->wqe_count - 1)) << rxq->log_chain];
	struct rte_mbuf *m = mdv_rx_link(rxq, slots, rte_be_to_cpu_32(length));

	mdv_rx_describe(rxq, cqe, hash, m);
	return m;
}

uint16_t
mdv_rx_burst(void *queue, struct rte_mbuf **pkts, uint16_t count)
{
	struct mdv_rxq *rxq = queue;
	const uint32_t start = rxq->cq.next;
	uint16_t got = 0;

	if (unlikely(!rxq->running))
		return 0;
	while (got < count) {
		const struct mdv_cqe *cqe;

		if (rxq->session.left != 0) {
			const struct mdv_mini_cqe *mini = mdv_rx_session_minis(rxq);

			pkts[got++] =
				take_packet(rxq, &rxq->session.title, mini->length, mini->hash);
			mdv_rx_session_advance(rxq, 1);
			continue;
		}
		cqe = mdv_cq_peek(&rxq->cq, rxq->cq.next);
		if (cqe == NULL)
			break;
		if (mdv_cqe_is_title(cqe)) {
			mdv_rx_session_open(rxq, cqe);
		} else if (likely(mdv_cqe_opcode(cqe) != MLX5_CQE_RESP_ERR)) {
			pkts[got++] = take_packet(rxq, cqe, cqe->length, cqe->hash);
			rxq->cq.next++;
		} else if (!mdv_rx_take_error(rxq, cqe)) {
			break;
		}
	}
	rxq->counters[MDV_RX_PACKETS] += got;
	if (rxq->cq.next != start)
		mdv_cq_release(&rxq->cq);
	if (likely(rxq->running))
		mdv_rx_refill(rxq);
	return got;
}

uint32_t
mdv_rx_queue_count(void *queue)
{
	const struct mdv_rxq *rxq = queue;
	uint32_t waiting = rxq->session.left;
	const struct mdv_cqe *cqe;

	while (rxq->running && waiting < rxq->cq.size &&
	       (cqe = mdv_cq_peek(&rxq->cq, rxq->cq.next + waiting)) != NULL)
		waiting += mdv_cqe_is_title(cqe) ? rte_be_to_cpu_32(cqe->length) : 1;
	return rxq->striding ? RTE_MIN(waiting, (uint32_t)rxq->mbuf_count) :
			       waiting << rxq->log_chain;
}

int
mdv_rx_descriptor_status(void *queue, uint16_t offset)
{
	const struct mdv_rxq *rxq = queue;

	if (offset >= rxq->mbuf_count)
		return -EINVAL;
	if (!rxq->running ||
	    (!rxq->striding && offset >= (rxq->posted - rxq->consumed) << rxq->log_chain))
		return RTE_ETH_RX_DESC_UNAVAIL;
	return offset < mdv_rx_queue_count(queue) ? RTE_ETH_RX_DESC_DONE : RTE_ETH_RX_DESC_AVAIL;
}
