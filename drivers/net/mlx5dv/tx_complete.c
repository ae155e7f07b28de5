/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads transmit completions, and frees the mbufs that they cover. */

#include "txq.h"
#include "vector.h"

/* Whether an mbuf can go back to this pool as it is. */
static inline bool
is_plain(const struct rte_mbuf *m, const struct rte_mempool *pool)
{
	return likely(m->pool == pool) && likely(m->next == NULL) && likely(m->nb_segs == 1) &&
	       likely(RTE_MBUF_DIRECT(m)) && likely(rte_mbuf_refcnt_read(m) == 1);
}

static inline bool
group_is_plain(struct rte_mbuf *const *mbufs, const struct rte_mempool *pool)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < MDV_GROUP; i++)
		if (unlikely(!is_plain(mbufs[i], pool)))
			return false;
	return true;
}

static inline void
free_any(struct rte_mbuf **mbufs, size_t count)
{
	for (size_t done = 0; done < count;) {
		struct rte_mempool *pool = mbufs[done]->pool;
		size_t end = done;

		while (end + MDV_GROUP <= count && group_is_plain(&mbufs[end], pool))
			end += MDV_GROUP;
		while (end < count && likely(is_plain(mbufs[end], pool)))
			end++;
		if (likely(end != done))
			rte_mempool_put_bulk(pool, (void **)&mbufs[done], end - done);
		else
			rte_pktmbuf_free_seg(mbufs[end++]);
		done = end;
	}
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
	reach = mdv_tx_completed_mark(txq, cqe);
	txq->cq.next++;
	mdv_cq_release(&txq->cq);
	txq->tail.blocks = reach.blocks;
	mdv_tx_free_until(txq, reach.mbufs);
}

int
mdv_tx_descriptor_status(void *queue, uint16_t offset)
{
	struct mdv_txq *txq = queue;
	uint16_t used;

	if (offset >= txq->mbuf_count)
		return -EINVAL;
	mdv_tx_complete(txq);
	/* Frames that were built in their WQEs hold no mbufs, and together count as one. */
	used = (uint16_t)(txq->head.mbufs - txq->tail.mbufs) ?:
							       txq->head.blocks != txq->tail.blocks;
	/* The offset counts from the head, so the descriptors in use come last. */
	return offset < txq->mbuf_count - used ? RTE_ETH_TX_DESC_DONE : RTE_ETH_TX_DESC_FULL;
}
