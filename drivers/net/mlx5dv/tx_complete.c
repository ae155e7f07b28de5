/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads transmit completions, and frees the mbufs that they cover. */

#include "txq.h"

/* Gathers, in place, the mbufs that nobody else holds, and returns each pool's in one call. */
static inline void
free_any(struct rte_mbuf **mbufs, unsigned int count)
{
	struct rte_mempool *pool = NULL;
	unsigned int gathered = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *m = rte_pktmbuf_prefree_seg(mbufs[i]);

		if (unlikely(m == NULL))
			continue;
		if (unlikely(m->pool != pool)) {
			if (pool != NULL)
				rte_mempool_put_bulk(pool, (void **)mbufs, gathered);
			pool = m->pool;
			gathered = 0;
		}
		mbufs[gathered++] = m;
	}
	if (pool != NULL)
		rte_mempool_put_bulk(pool, (void **)mbufs, gathered);
}

void
mdv_tx_free_until(struct mdv_txq *txq, uint16_t end)
{
	while (txq->tail.mbufs != end) {
		unsigned int first = txq->tail.mbufs & (txq->mbuf_count - 1);
		unsigned int count =
			RTE_MIN((uint16_t)(end - txq->tail.mbufs), txq->mbuf_count - first);
		struct rte_mbuf **mbufs = &txq->mbufs[first];

		if (txq->fast_free)
			rte_mempool_put_bulk(mbufs[0]->pool, (void **)mbufs, count);
		else
			free_any(mbufs, count);
		txq->tail.mbufs += count;
	}
}

void
mdv_tx_retire(struct mdv_txq *txq, const struct mdv_cqe *cqe)
{
	struct mdv_tx_mark reach;

	if (unlikely(mdv_cqe_opcode(cqe) != MLX5_CQE_REQ)) {
		mdv_txq_recover(txq, cqe);
		return;
	}
	reach = mdv_tx_reach(txq, cqe);
	txq->cq.next++;
	mdv_cq_release(&txq->cq);
	txq->tail.blocks = reach.blocks;
	mdv_tx_free_until(txq, reach.mbufs);
}

int
mdv_tx_descriptor_status(void *queue, uint16_t offset)
{
	struct mdv_txq *txq = queue;

	if (offset >= txq->mbuf_count)
		return -EINVAL;
	mdv_tx_complete(txq);
	/* The offset counts from the head, so the descriptors in use come last. */
	return offset < txq->mbuf_count - (uint16_t)(txq->head.mbufs - txq->tail.mbufs) ?
		       RTE_ETH_TX_DESC_DONE :
		       RTE_ETH_TX_DESC_FULL;
}
