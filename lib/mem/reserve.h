/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mbufs that a guest sets aside from a pool that it shares with the program and its port.
 *
 * Unacknowledged sends hold mbufs until an ACK comes, and the port needs an mbuf to receive that.
 * So while the pool is low, the reserve provides Rove's frames, and releases mbufs to the pool for
 * the port's next receive burst. Long frames may use one third of the reserve and the port two
 * thirds. The last third is kept for short frames, such as ACKs, ARP and the connection manager's.
 */
#ifndef RV_MEM_RESERVE_H
#define RV_MEM_RESERVE_H

#include <stdbool.h>
#include <stdint.h>

#define RV_RESERVE_THIRD 32

struct rte_mbuf;
struct rte_mempool;

struct rv_reserve {
	struct rte_mempool *pool;
	const struct rte_mempool *rx_pool; /* the pool of the latest received frames */
	uint32_t size, count;
	uint32_t countdown; /* polls until the pool's level is next checked */
	struct rte_mbuf *mbufs[3 * RV_RESERVE_THIRD];
};

/* `sharers` is the number of reserves that are taken from the pool. The first poll fills it. */
void rv_reserve_init(struct rv_reserve *reserve, struct rte_mempool *pool, uint32_t sharers);
void rv_reserve_fini(struct rv_reserve *reserve);

/* An mbuf for a frame of `len` bytes, when the pool has none; or NULL. */
struct rte_mbuf *rv_reserve_take(struct rv_reserve *reserve, uint32_t len);
void rv_reserve_refill(struct rv_reserve *reserve);
void rv_reserve_release_if_low(struct rv_reserve *reserve);

/* How many mbufs received messages must leave in a pool. `reserve` may be NULL. */
uint32_t rv_reserve_floor(const struct rv_reserve *reserve, const struct rte_mempool *pool);

/* Whether this thread could take more than `count` mbufs. Other lcores' caches do not count. */
bool rv_pool_has_more_than(struct rte_mempool *pool, uint32_t count);

static inline void
rv_reserve_after_rx_burst(struct rv_reserve *reserve)
{
	if (__builtin_expect(reserve->count < reserve->size, 0))
		rv_reserve_refill(reserve);
}

static inline void
rv_reserve_before_rx_burst(struct rv_reserve *reserve)
{
	if (__builtin_expect(--reserve->countdown == 0, 0))
		rv_reserve_release_if_low(reserve);
}

#endif
