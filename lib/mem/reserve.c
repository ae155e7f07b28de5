/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills a guest's mbuf reserve, allocates from it, and returns mbufs to a pool that is low. */

#include "mem/reserve.h"

#include "mem/mbuf.h"

#define POLLS_BETWEEN_CHECKS 32
#define SHORT_FRAME 512
/* Ports refill their receive rings in bulks of up to this many. */
#define MAX_FLOOR 64u

static uint32_t
floor_of(const struct rte_mempool *pool)
{
	return RTE_MIN(pool->size / 16, MAX_FLOOR);
}

bool
rv_pool_has_more_than(struct rte_mempool *pool, uint32_t count)
{
	const struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, rte_lcore_id());
	uint32_t cached = cache != NULL ? cache->len : 0;

	return cached > count ||
	       cached + rte_mempool_get_ops(pool->ops_index)->get_count(pool) > count;
}

void
rv_reserve_init(struct rv_reserve *reserve, struct rte_mempool *pool, uint32_t sharers)
{
	*reserve = (struct rv_reserve){
		.pool = pool,
		.size = RTE_MIN(pool->size / 8 / sharers, (uint32_t)RTE_DIM(reserve->mbufs)),
		.countdown = 1,
	};
}

void
rv_reserve_fini(struct rv_reserve *reserve)
{
	rv_mbufs_free(reserve->mbufs, reserve->count);
}

struct rte_mbuf *
rv_reserve_take(struct rv_reserve *reserve, uint32_t len)
{
	reserve->countdown = 1;
	if (reserve->count <= (len > SHORT_FRAME ? reserve->size * 2 / 3 : 0))
		return NULL;
	return reserve->mbufs[--reserve->count];
}

void
rv_reserve_refill(struct rv_reserve *reserve)
{
	struct rte_mbuf *mbuf;

	while (reserve->count < reserve->size && (mbuf = rv_mbuf_alloc(reserve->pool)) != NULL)
		reserve->mbufs[reserve->count++] = mbuf;
}

void
rv_reserve_release_if_low(struct rv_reserve *reserve)
{
	uint32_t kept = RTE_MIN(reserve->count, reserve->size / 3);

	if (rv_pool_has_more_than(reserve->pool, floor_of(reserve->pool))) {
		reserve->countdown = POLLS_BETWEEN_CHECKS;
		rv_reserve_refill(reserve);
		return;
	}
	reserve->countdown = 1;
	rv_mbufs_free(reserve->mbufs + kept, reserve->count - kept);
	reserve->count = kept;
}

uint32_t
rv_reserve_floor(const struct rv_reserve *reserve, const struct rte_mempool *pool)
{
	if (reserve == NULL || (pool != reserve->pool && pool != reserve->rx_pool))
		return 0;
	/* Received messages must not take the mbufs that the reserve has released either. */
	return floor_of(pool) + (pool == reserve->pool ? reserve->size - reserve->count : 0);
}
