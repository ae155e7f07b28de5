/* SPDX-License-Identifier: BSD-3-Clause */
/* Work queues: the rings of posted send and receive requests. */
#ifndef RV_QUEUE_WQ_H
#define RV_QUEUE_WQ_H

#include "mem/sgl.h"

#define RV_MAX_WR (1u << 16)
#define RV_MAX_INLINE 1024

struct rv_send_wqe {
	uint64_t wr_id;
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t imm_data;
	uint32_t length;
	uint16_t opcode;
	uint16_t flags;
	struct rove_sge sge[]; /* or the inline data */
};

struct rv_recv_wqe {
	uint64_t wr_id;
	uint64_t length;
	struct rove_sge sge[];
};

struct rv_wq {
	uint8_t *wqes;
	uint32_t head, tail; /* free-running: the next to post, and the oldest not completed */
	uint32_t mask;
	uint32_t depth;
	uint16_t stride;
	uint16_t max_sge;
	uint16_t max_inline;
};

int rv_wq_init_send(struct rv_wq *sq, const struct rv_heap *heap, uint32_t depth, uint32_t max_sge,
		    uint32_t max_inline);
int rv_wq_init_recv(struct rv_wq *rq, const struct rv_heap *heap, uint32_t depth, uint32_t max_sge);
void rv_wq_fini(struct rv_wq *wq);

/* Each checks one request and queues it, with `flags` added to a send's own. */
int rv_wq_post_send(struct rv_wq *sq, const struct rove_send_wr *wr, uint16_t flags);
int rv_wq_post_recv(struct rv_wq *rq, const struct rove_recv_wr *wr);

static inline void *
rv_wq_at(const struct rv_wq *wq, uint32_t index)
{
	return wq->wqes + (size_t)(index & wq->mask) * wq->stride;
}

static inline bool
rv_wq_empty(const struct rv_wq *wq)
{
	return wq->head == wq->tail;
}

#endif
