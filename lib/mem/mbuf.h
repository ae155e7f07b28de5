/* SPDX-License-Identifier: BSD-3-Clause */
/* Wrappers for mbuf pools and rings, which tell ThreadSanitizer when an mbuf changes threads. */
#ifndef RV_MEM_MBUF_H
#define RV_MEM_MBUF_H

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "diag/error.h"
#include "diag/race.h"

/* DPDK does not mark a pool of mbufs, so this checks that the sizes which it keeps there fit. */
static inline int
rv_mbuf_pool_check(struct rte_mempool *pool)
{
	const struct rte_pktmbuf_pool_private *sizes = rte_mempool_get_priv(pool);

	if (pool->private_data_size >= sizeof(*sizes)) {
		bool external = sizes->flags & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF;

		if (pool->elt_size >= sizeof(struct rte_mbuf) + sizes->mbuf_priv_size +
					      (external ? 0 : sizes->mbuf_data_room_size))
			return 0;
	}
	return rv_fail(EINVAL,
		       "'%s' is not a pool of mbufs: make it with rte_pktmbuf_pool_create()",
		       pool->name);
}

/* Whether it is one direct segment from `pool`, with no other reference. */
static inline bool
rv_mbuf_is_simple(const struct rte_mbuf *mbuf, const struct rte_mempool *pool)
{
	return rte_mbuf_refcnt_read(mbuf) == 1 && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) &&
	       mbuf->pool == pool;
}

static inline void
rv_mbufs_let_go(struct rte_mbuf **mbufs __rte_unused, unsigned int count __rte_unused)
{
#ifdef __SANITIZE_THREAD__
	for (unsigned int i = 0; i < count; i++) {
		for (struct rte_mbuf *segment = mbufs[i], *next; segment != NULL; segment = next) {
			next = segment->next;
			if (RTE_MBUF_CLONED(segment))
				rv_tsan_release(rte_mbuf_from_indirect(segment));
			rv_tsan_release(segment);
		}
	}
#endif
}

/* An entry may be NULL. */
static inline void
rv_mbufs_free(struct rte_mbuf **mbufs, unsigned int count)
{
	rv_mbufs_let_go(mbufs, count);
	rte_pktmbuf_free_bulk(mbufs, count);
}

static inline void
rv_mbuf_free(struct rte_mbuf *mbuf)
{
	rv_mbufs_free(&mbuf, 1);
}

static __rte_always_inline struct rte_mbuf *
rv_mbuf_alloc(struct rte_mempool *pool)
{
	struct rte_mbuf *mbuf = rte_mbuf_raw_alloc(pool);

	if (unlikely(mbuf == NULL))
		return NULL;
	rv_tsan_acquire(mbuf);
	rte_pktmbuf_reset(mbuf);
	return mbuf;
}

RV_DPDK_INLINE unsigned int
rv_ring_enqueue(struct rte_ring *ring, struct rte_mbuf **mbufs, unsigned int count)
{
	return rte_ring_enqueue_burst(ring, (void **)mbufs, count, NULL);
}

RV_DPDK_INLINE unsigned int
rv_ring_dequeue(struct rte_ring *ring, struct rte_mbuf **mbufs, unsigned int max)
{
	return rte_ring_sc_dequeue_burst(ring, (void **)mbufs, max, NULL);
}

RV_DPDK_INLINE bool
rv_ring_is_empty(const struct rte_ring *ring)
{
	return rte_ring_empty(ring);
}

/* Each returns how many mbufs it has moved. Only one thread may take from a ring. */
static inline unsigned int
rv_mbufs_put(struct rte_ring *ring, struct rte_mbuf **mbufs, unsigned int count)
{
	rv_mbufs_let_go(mbufs, count);
	return rv_ring_enqueue(ring, mbufs, count);
}

static inline unsigned int
rv_mbufs_get(struct rte_ring *ring, struct rte_mbuf **mbufs, unsigned int max)
{
	unsigned int count = rv_ring_dequeue(ring, mbufs, max);

	for (unsigned int i = 0; i < count; i++)
		rv_tsan_acquire(mbufs[i]);
	return count;
}

#endif
