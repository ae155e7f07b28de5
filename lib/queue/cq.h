/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion queue, as the transports fill it. */
#ifndef RV_QUEUE_CQ_H
#define RV_QUEUE_CQ_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

#include "mem/heap.h"
#include "queue/event.h"

#define RV_MAX_CQE (1u << 22)

enum rv_arming {
	RV_UNARMED,
	RV_ARMED_SOLICITED,
	RV_ARMED
};

struct rove_cq {
	struct rove_wc *entries;
	uint32_t head, tail; /* free-running: the next to add, and the next to take */
	uint32_t mask;
	uint32_t room; /* mask + 1, or 0 after an overrun */
	uint8_t arming;
	uint32_t notified;	       /* `head` just after the last notification */
	int fd;			       /* an eventfd, or -1 until it is asked for */
	void (*notify)(void *context); /* in place of `fd` */
	atomic_uint users;
	struct rv_worker *worker;
	const struct rv_heap *heap;
	const struct rove_allocator *allocator; /* of `entries`, or NULL */
	struct rv_event_source events;
};

int rv_cq_create(const struct rv_heap *heap, const struct rove_cq_attr *attr, struct rove_cq **cq);
int rv_cq_resize(struct rove_cq *cq, uint32_t cqe);
/* Its events must have been discarded. */
void rv_cq_destroy(struct rove_cq *cq);
__attribute__((cold)) void rv_cq_overrun(struct rove_cq *cq);
void rv_cq_notify(struct rove_cq *cq, bool urgent);

/*
 * The place for one more completion, which the caller fills before the program runs again; or
 * NULL on an overrun. An urgent one is solicited or an error.
 */
static inline struct rove_wc *
rv_cq_add(struct rove_cq *cq, bool urgent)
{
	if (unlikely(cq->head - cq->tail >= cq->room)) {
		rv_cq_overrun(cq);
		return NULL;
	}
	if (unlikely(cq->arming != RV_UNARMED))
		rv_cq_notify(cq, urgent);
	return &cq->entries[cq->head++ & cq->mask];
}

#endif
