/* SPDX-License-Identifier: BSD-3-Clause */
/* Software RSS: passes each frame to its worker, from whichever lcore received it. */
#ifndef RV_LINK_ETHDEV_SOFT_RSS_H
#define RV_LINK_ETHDEV_SOFT_RSS_H

#include "link/ethdev/steering.h"
#include "link/link.h"
#include "link/sleeper.h"
#include "mem/mbuf.h"

/* Used in place of a worker's index. */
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
	struct rv_steering steering; /* flow rules, so that frames need not cross lcores */
	struct rv_inbox inboxes[];
};

/* The caller holds the first reference. */
int rv_soft_rss_create(const struct rv_heap *heap, uint32_t workers, struct rv_soft_rss **rss);
/* Dropping the last reference frees `rss` and the frames left in its rings. */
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
