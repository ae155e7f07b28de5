/* SPDX-License-Identifier: BSD-3-Clause */
/* Transmit without mbufs: the application builds short frames inside multi-packet WQEs. */

#include "rte_pmd_mlx5dv.h"
#include "tx_wqe.h"

/* An inline segment is a length word and then the frame, padded to whole segments. */
static inline uint32_t
inline_bytes(uint32_t len)
{
	return RTE_ALIGN_CEIL(sizeof(rte_be32_t) + len, MDV_SEG_BYTES);
}

static inline void
commit_direct(struct mdv_txq *txq, uint8_t opcode, unsigned int segs)
{
	commit_wqe(txq, mdv_txq_wqe(txq, txq->head.blocks), opcode, segs);
	moderate_completions(txq);
	txq->direct.wqes++;
}

void
mdv_tx_direct_close(struct mdv_txq *txq)
{
	struct mdv_wqe *wqe = mdv_txq_wqe(txq, txq->head.blocks);

	if (txq->direct.next == NULL)
		return;
	write_ethernet_seg(wqe, 0, 0, 0);
	commit_direct(txq, MDV_OPCODE_ENHANCED_MPW,
		      RTE_PTR_DIFF(txq->direct.next, wqe) / MDV_SEG_BYTES);
	txq->direct.next = NULL;
	txq->direct.room = 0;
}

static inline void *
add_frame(struct mdv_txq *txq, uint32_t len)
{
	rte_be32_t *seg = (rte_be32_t *)txq->direct.next;

	txq->direct.next += inline_bytes(len);
	txq->direct.room -= inline_bytes(len);
	txq->counters[MDV_TX_PACKETS]++;
	txq->counters[MDV_TX_BYTES] += len;
	*seg = rte_cpu_to_be_32(len | MLX5_INLINE_SEG);
	return seg + 1;
}

static __rte_noinline void *
add_frame_to_new_wqe(struct mdv_txq *txq, uint32_t len)
{
	/* Enough for the longest WQE, after NOPs that are shorter than it. */
	const unsigned int wanted_blocks = 2 * blocks_for(MDV_WQE_MAX_SEGS);
	struct mdv_wqe *wqe;
	size_t room;

	mdv_tx_direct_close(txq);
	if (unlikely(free_blocks(txq) < wanted_blocks))
		mdv_tx_complete(txq);
	if (unlikely(free_blocks(txq) < wanted_blocks || !txq->running))
		return NULL;
	/* A frame has to be contiguous, so NOPs fill an end of the ring that is too short. */
	for (;;) {
		wqe = mdv_txq_wqe(txq, txq->head.blocks);
		room = RTE_PTR_DIFF(txq->ring_end, wqe);
		if (likely(room >= sizeof(*wqe) + inline_bytes(len)))
			break;
		commit_direct(txq, MLX5_OPCODE_NOP, 1);
	}
	txq->direct.next = (uint8_t *)(wqe + 1);
	txq->direct.room = RTE_MIN(room, MDV_WQE_MAX_SEGS * MDV_SEG_BYTES) - sizeof(*wqe);
	return add_frame(txq, len);
}

void *
rte_pmd_mlx5dv_tx_reserve(struct rte_pmd_mlx5dv_txq *queue, uint32_t len)
{
	struct mdv_txq *txq = (struct mdv_txq *)queue;

	if (unlikely(len < RTE_ETHER_HDR_LEN || len > RTE_PMD_MLX5DV_MAX_DIRECT_LEN))
		return NULL;
	if (unlikely(inline_bytes(len) > txq->direct.room))
		return add_frame_to_new_wqe(txq, len);
	return add_frame(txq, len);
}

void
rte_pmd_mlx5dv_tx_flush(struct rte_pmd_mlx5dv_txq *queue)
{
	struct mdv_txq *txq = (struct mdv_txq *)queue;
	uint32_t wqes;

	mdv_tx_direct_close(txq);
	wqes = txq->direct.wqes;
	if (wqes == 0)
		return;
	txq->direct.wqes = 0;
	ring_doorbell(txq, wqes == 1);
	mdv_tx_complete(txq);
}
