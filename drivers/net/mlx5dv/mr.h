/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions: a port's table of registered memory, and each queue's lkey cache. */

#ifndef MDV_MR_H
#define MDV_MR_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "adapter.h"

struct mdv_mr_table {
	struct ibv_pd *pd;
	pthread_mutex_t lock;
	TAILQ_HEAD(, mdv_range) ranges; /* Oldest first. */
	atomic_uint generation;		/* Changes whenever an address loses its key. */
	bool has_events;
};

/* An address range that one lkey covers. */
struct mdv_window {
	uintptr_t start;
	uintptr_t end;
	uintptr_t origin; /* Device memory is addressed by offsets from here. Else 0. */
	rte_be32_t lkey;
};

#define MDV_MR_CACHE_WINDOWS 8U

/* Belongs to one queue, and so needs no lock. */
struct mdv_mr_cache {
	struct mdv_mr_table *mrs;
	unsigned int generation;
	unsigned int victim;
	struct mdv_window windows[MDV_MR_CACHE_WINDOWS];
	struct mdv_window uncached;
};

int mdv_mr_table_init(struct mdv_mr_table *mrs, struct ibv_pd *pd);
void mdv_mr_table_fini(struct mdv_mr_table *mrs);

/* Application memory, with the contract of rte_pmd_mlx5dv_mem_register(). */
int mdv_mr_table_register(struct mdv_mr_table *mrs, const void *addr, size_t len);
int mdv_mr_table_unregister(struct mdv_mr_table *mrs, const void *addr, size_t len);

/* Maps the addresses from "addr" on to a zero-based MR, which the table then owns. */
int mdv_mr_table_adopt(struct mdv_mr_table *mrs, const void *addr, struct ibv_mr *mr);

void mdv_mr_cache_init(struct mdv_mr_cache *cache, struct mdv_mr_table *mrs);
const struct mdv_window *mdv_mr_cache_miss(struct mdv_mr_cache *cache, uintptr_t addr, size_t len);

static inline bool
mdv_window_holds(const struct mdv_window *window, uintptr_t addr, size_t len)
{
	return addr >= window->start && addr + len <= window->end;
}

/*
 * Call once a burst. No ordering is needed: whatever handed this thread an mbuf in memory that was
 * mapped anew has also made the earlier change of generation visible.
 */
static inline void
mdv_mr_cache_refresh(struct mdv_mr_cache *cache)
{
	if (unlikely(cache->generation !=
		     atomic_load_explicit(&cache->mrs->generation, memory_order_relaxed)))
		mdv_mr_cache_init(cache, cache->mrs);
}

/* Registers DPDK's own memory on first use. NULL for other memory that nobody has registered. */
static inline const struct mdv_window *
mdv_mr_cache_find(struct mdv_mr_cache *cache, uintptr_t addr, size_t len)
{
	for (unsigned int i = 0; i < MDV_MR_CACHE_WINDOWS; i++)
		if (likely(mdv_window_holds(&cache->windows[i], addr, len)))
			return &cache->windows[i];
	return mdv_mr_cache_miss(cache, addr, len);
}

#endif
