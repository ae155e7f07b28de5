/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion queue, as the transports fill it. */
#ifndef RV_QUEUE_CQ_H
#define RV_QUEUE_CQ_H

#include <stdbool.h>

#include <rte_branch_prediction.h>

#include <rove.h>

#include "mem/heap.h"

#define RV_MAX_CQE (1u << 22)

struct rove_cq {
	uint32_t head, tail; /* free-running: the next to add, and the next to take */
	uint32_t mask;
	bool armed;
	bool overrun;
	int fd; /* an eventfd, or -1 until it is asked for */
	uint32_t users;
	struct rove_device *device;
	struct rove_wc entries[];
};

int rv_cq_create(const struct rv_heap *heap, uint32_t entries, struct rove_cq **cq);
void rv_cq_destroy(struct rove_cq *cq);
void rv_cq_notify(struct rove_cq *cq);

/* Returns false on an overrun. */
static inline bool
rv_cq_push(struct rove_cq *cq, const struct rove_wc *wc)
{
	if (unlikely(cq->head - cq->tail > cq->mask))
		cq->overrun = true;
	if (likely(!cq->overrun))
		cq->entries[cq->head++ & cq->mask] = *wc;
	if (unlikely(cq->armed))
		rv_cq_notify(cq);
	return !cq->overrun;
}

#endif
