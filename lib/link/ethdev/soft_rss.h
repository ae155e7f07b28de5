/* SPDX-License-Identifier: BSD-3-Clause */
/* Brings each frame to the worker that it is for, from whichever lcore has received it. */
#ifndef RV_LINK_ETHDEV_SOFT_RSS_H
#define RV_LINK_ETHDEV_SOFT_RSS_H

#include "link/ethdev/steering.h"
#include "link/link.h"
#include "link/sleeper.h"
#include "mem/mbuf.h"

/* Stands for a worker's index. */
#define RV_ALL_WORKERS UINT8_MAX

struct rv_inbox {
	struct rte_ring *ring;
	int fd; /* wakes its worker */
	struct rv_sleeper sleeper;
} __rte_cache_aligned;

/* The workers have consecutive slots. */
struct rv_soft_rss {
	uint32_t workers;
	uint32_t first_slot;
	uint32_t users;
	struct rv_claims claims;
	struct rv_steering steering; /* which spares frames the rings */
	struct rv_inbox inboxes[];
};

/* The caller is its first user. */
int rv_soft_rss_create(const struct rv_heap *heap, uint32_t workers, struct rv_soft_rss **rss);
/* The last user frees it, with the frames that are left. */
void rv_soft_rss_release(struct rv_soft_rss *rss);

/* Up to a burst of frames, and the index of the worker for each. */
struct rv_batch {
	unsigned int count;
	uint8_t to[RV_BURST];
	struct rte_mbuf *mbufs[RV_BURST];
};

static inline void
rv_batch_add(struct rv_batch *batch, struct rte_mbuf *mbuf, uint8_t to)
{
	batch->to[batch->count] = to;
	batch->mbufs[batch->count++] = mbuf;
}

/* Empties the batch. Returns how many frames found an inbox full, and were dropped. */
unsigned int rv_soft_rss_deliver(struct rv_soft_rss *rss, struct rv_batch *batch);

#endif
