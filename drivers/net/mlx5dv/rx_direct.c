/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receive without mbufs: the application reads frames where the adapter has put them. Each buffer
 * keeps its WQE, so posting it again only moves the doorbell record.
 */

#include <rte_prefetch.h>

#include "rte_pmd_mlx5dv.h"
#include "rxq.h"

static inline uint8_t *
buffer_of(const struct mdv_rxq *rxq, const struct rte_mbuf *m)
{
	return (uint8_t *)m + rxq->data_offset;
}

/* Returns the frame's length. */
static inline uint32_t
lend(const struct mdv_rxq *rxq, uint32_t index, rte_be32_t length,
     struct rte_pmd_mlx5dv_frame *frame)
{
	const uint8_t *data = buffer_of(rxq, rxq->mbufs[index & (rxq->wqe_count - 1)]);

	rte_prefetch0(data);
	rte_prefetch0(data + RTE_CACHE_LINE_SIZE);
	frame->data = data;
	return frame->len = rte_be_to_cpu_32(length);
}

/* Takes up to "max" frames of one array of mini CQEs, and returns their number. */
static inline uint32_t
lend_compressed(struct mdv_rxq *rxq, struct rte_pmd_mlx5dv_frame *frames, uint32_t max)
{
	const struct mdv_mini_cqe *minis = mdv_rx_session_minis(rxq);
	const uint32_t in_array = MDV_MINIS_PER_SLOT - rxq->session.position % MDV_MINIS_PER_SLOT;
	const uint32_t first = rxq->consumed;
	uint32_t count = RTE_MIN(max, rxq->session.left), bytes = 0;

	count = RTE_MIN(count, in_array);
	for (uint32_t i = 0; i < count; i++)
		bytes += lend(rxq, first + i, minis[i].length, &frames[i]);
	mdv_rx_session_advance(rxq, count);
	rxq->consumed += count;
	rxq->counters[MDV_RX_BYTES] += bytes;
	return count;
}

/* A reset frees the buffers, so none may be lent. */
static __rte_cold void
take_error(struct mdv_rxq *rxq, const struct mdv_cqe *cqe)
{
	if (cqe->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR) {
		rxq->consumed++;
		rxq->cq.next++;
		rxq->counters[MDV_RX_TOO_LONG]++;
	} else {
		mdv_rxq_recover(rxq, cqe);
	}
}

static __rte_noinline uint16_t
lend_ready(struct mdv_rxq *restrict rxq, struct rte_pmd_mlx5dv_frame *restrict frames, uint16_t max)
{
	uint32_t got = 0;

	while (got < max) {
		const struct mdv_cqe *cqe;

		if (rxq->session.left != 0) {
			got += lend_compressed(rxq, &frames[got], max - got);
		} else if ((cqe = mdv_cq_peek(&rxq->cq, rxq->cq.next)) == NULL) {
			break;
		} else if (mdv_cqe_is_title(cqe)) {
			mdv_rx_session_open(rxq, cqe);
		} else if (likely(mdv_cqe_opcode(cqe) != MLX5_CQE_RESP_ERR)) {
			rxq->counters[MDV_RX_BYTES] +=
				lend(rxq, rxq->consumed++, cqe->length, &frames[got++]);
			rxq->cq.next++;
		} else {
			if (got == 0)
				take_error(rxq, cqe);
			break;
		}
	}
	rxq->counters[MDV_RX_PACKETS] += got;
	mdv_cq_release(&rxq->cq);
	return got;
}

uint16_t
rte_pmd_mlx5dv_rx_frames(struct rte_pmd_mlx5dv_rxq *queue, struct rte_pmd_mlx5dv_frame *frames,
			 uint16_t max)
{
	struct mdv_rxq *rxq = (struct mdv_rxq *)queue;

	if (unlikely(!rxq->running))
		return 0;
	if (rxq->posted - rxq->consumed != rxq->wqe_count) {
		/* Load to store: the frames have been read before the adapter may replace them. */
		rte_io_rmb();
		rxq->posted = rxq->consumed + rxq->wqe_count;
		mdv_rx_publish(rxq);
	}
	if (rxq->session.left == 0 && mdv_cq_peek(&rxq->cq, rxq->cq.next) == NULL)
		return 0;
	return lend_ready(rxq, frames, max);
}

struct rte_mbuf *
rte_pmd_mlx5dv_rx_keep(struct rte_pmd_mlx5dv_rxq *queue, const void *addr)
{
	struct mdv_rxq *rxq = (struct mdv_rxq *)queue;

	for (uint32_t i = rxq->posted; rxq->running && i != rxq->consumed + rxq->wqe_count; i++) {
		const uint32_t slot = i & (rxq->wqe_count - 1);
		struct rte_mbuf *kept = rxq->mbufs[slot], *fresh;

		if (RTE_PTR_DIFF(addr, buffer_of(rxq, kept)) >= rxq->buffer_bytes)
			continue;
		fresh = rte_mbuf_raw_alloc(rxq->pool);
		if (unlikely(fresh == NULL))
			return NULL;
		rxq->mbufs[slot] = fresh;
		rxq->ring[slot].addr = rte_cpu_to_be_64((uintptr_t)buffer_of(rxq, fresh));
		rte_pktmbuf_reset(kept);
		return kept;
	}
	return NULL;
}
