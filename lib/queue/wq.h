/* SPDX-License-Identifier: BSD-3-Clause */
/* Work queues: the rings of posted send and receive requests. */
#ifndef RV_QUEUE_WQ_H
#define RV_QUEUE_WQ_H

#include <errno.h>

#include <rte_bitops.h>

#include "diag/error.h"
#include "mem/access.h"
#include "wire/headers.h"

#define RV_MAX_WR (1u << 16)
#define RV_MAX_INLINE 1024
/* In a shorter list, wide loads would stall on the caller's stores. */
#define RV_MIN_POST_BURST 4
#define RV_SEND_FLAGS \
	(ROVE_SEND_FENCE | ROVE_SEND_SIGNALED | ROVE_SEND_SOLICITED | ROVE_SEND_INLINE)
/* Set on a request once part of its payload is an external buffer, or if it holds mbufs. */
#define RV_SEND_EXTBUF (1 << 15)
/* Set on the requests of an XRC QP. */
#define RV_SEND_XRC (1 << 14)

/* With one scatter/gather entry, it is one cache line. */
struct rv_send_wqe {
	uint64_t wr_id;
	uint64_t remote_addr;
	uint32_t imm_data; /* or the key to invalidate, in the wire's byte order too */
	uint32_t rkey;
	union {
		struct {
			uint32_t length;
			uint16_t opcode;
			uint16_t flags;
		};
		uint64_t ctrl; /* the three in one word, to test and compare at once */
	};
	union {
		struct {
			uint64_t compare_add, swap;
		} atomic;
		struct {
			uint32_t length, feth;
		} flush;
		struct {
			uint64_t length;
			uint32_t lkey, access;
		} bind;
		struct {
			uint32_t ah, qpn, qkey;
		} ud;
		struct {
			uint64_t tx_seq; /* of its last external buffer */
			uint32_t srqn;
		};
	};
	struct rove_sge sge[]; /* or the inline data */
};

/* The parts of `ctrl`, on the little-endian CPUs that Rove runs on. */
#define RV_CTRL_OPCODE(opcode) ((uint64_t)(uint16_t)(opcode) << 32)
#define RV_CTRL_FLAGS(flags) ((uint64_t)(flags) << 48)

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

/* The properties of a send opcode. */
struct rv_wr_kind {
	enum __attribute__((packed)) {
		RV_WR_UNKNOWN,
		RV_WR_DATA,	 /* carries a payload; any later ACK or response covers it */
		RV_WR_RD_ATOMIC, /* it needs a response of its own */
		RV_WR_LOCAL,	 /* it sends nothing */
	} class;
	uint8_t wc_opcode;
};

#define RV_WR_OPCODES (ROVE_WR_ATOMIC_WRITE + 1)
extern const struct rv_wr_kind rv_wr_kinds[RV_WR_OPCODES];

/* An XRC request's SRQ number. An atomic fills the union, but it has no immediate data. */
static inline uint32_t
rv_wqe_srqn(const struct rv_send_wqe *wqe)
{
	return rv_wr_kinds[wqe->opcode].class == RV_WR_DATA ? wqe->srqn : wqe->imm_data;
}

static inline void
rv_wqe_set_srqn(struct rv_send_wqe *wqe, uint32_t srqn)
{
	if (rv_wr_kinds[wqe->opcode].class == RV_WR_DATA)
		wqe->srqn = srqn;
	else if (rv_wr_kinds[wqe->opcode].class == RV_WR_RD_ATOMIC)
		wqe->imm_data = srqn;
}

/* These set all but `wqes`, which the caller points at rv_wq_bytes() of its own. */
int rv_wq_plan_send(struct rv_wq *sq, uint32_t depth, uint32_t max_sge, uint32_t max_inline);
int rv_wq_plan_recv(struct rv_wq *rq, uint32_t depth, uint32_t max_sge);

static inline size_t
rv_wq_bytes(const struct rv_wq *wq)
{
	return RTE_CACHE_LINE_ROUNDUP(((size_t)wq->mask + 1) * wq->stride);
}

/* A queue in memory of its own, until rv_wq_fini(). */
int rv_wq_init_recv(struct rv_wq *rq, const struct rove_allocator *allocator,
		    const struct rv_heap *heap, uint32_t depth, uint32_t max_sge);
/* Keeps the posted receives, which must fit. */
int rv_wq_resize_recv(struct rv_wq *rq, const struct rove_allocator *allocator,
		      const struct rv_heap *heap, uint32_t depth);
void rv_wq_fini(struct rv_wq *wq, const struct rove_allocator *allocator);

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

static inline bool
rv_wq_takes(const struct rv_wq *wq, uint32_t num_sge)
{
	return num_sge <= wq->max_sge && wq->head - wq->tail < wq->depth;
}

/* Call when rv_wq_takes() is false. Sets the error message and returns a negative errno. */
__rte_cold int rv_wq_refuse(const struct rv_wq *wq, uint32_t num_sge);

/*
 * Returns the total length. Copies by member, since a wide load would stall on the caller's stores.
 */
static inline uint64_t
rv_copy_list(struct rove_sge *to, const volatile struct rove_sge *from, uint32_t count)
{
	uint64_t length = 0;

	for (const struct rove_sge *end = to + count; to < end; to++, from++) {
		*to = (struct rove_sge){from->addr, from->length, from->lkey};
		length += to->length;
	}
	return length;
}

/* Checks and fills in the operands and the list of any request. */
int rv_wq_fill_send(const struct rv_wq *sq, struct rv_send_wqe *wqe, const struct rove_send_wr *wr);

/* Each checks one request and queues it, with `flags` added to a send's own. */
static __rte_always_inline int
rv_wq_post_send(struct rv_wq *sq, const struct rove_send_wr *wr, uint16_t flags)
{
	struct rv_send_wqe *wqe = rv_wq_at(sq, sq->head);

	if (unlikely(!rv_wq_takes(sq, wr->num_sge)))
		return rv_wq_refuse(sq, wr->num_sge);
	wqe->wr_id = wr->wr_id;
	wqe->remote_addr = wr->remote_addr;
	wqe->imm_data = wr->imm_data;
	wqe->rkey = wr->rkey;
	wqe->opcode = wr->opcode;
	wqe->flags = wr->flags | flags;
	if (likely(wr->num_sge == 1 && wr->opcode <= ROVE_WR_RDMA_READ &&
		   !(wr->flags & (~RV_SEND_FLAGS | ROVE_SEND_INLINE)) &&
		   wr->sg_list->length <= RV_MAX_MESSAGE)) {
		wqe->length = rv_copy_list(wqe->sge, wr->sg_list, 1);
	} else {
		int ret = rv_wq_fill_send(sq, wqe, wr);

		if (unlikely(ret < 0))
			return ret;
	}
	sq->head++;
	return 0;
}

/* Queues the first requests, as far as they are SENDs and WRITEs of one entry. Returns how many. */
unsigned int rv_wq_post_plain(struct rv_wq *sq, const struct rove_send_wr *wr, unsigned int count,
			      uint16_t flags);

static __rte_always_inline int
rv_wq_post_recv(struct rv_wq *rq, const struct rove_recv_wr *wr)
{
	struct rv_recv_wqe *wqe = rv_wq_at(rq, rq->head);
	uint64_t length;

	if (unlikely(!rv_wq_takes(rq, wr->num_sge)))
		return rv_wq_refuse(rq, wr->num_sge);
	if (unlikely(wr->reserved != 0))
		return rv_fail(EINVAL, "the reserved member of struct rove_recv_wr must be zero");
	length = likely(wr->num_sge == 1) ? rv_copy_list(wqe->sge, wr->sg_list, 1) :
					    rv_copy_list(wqe->sge, wr->sg_list, wr->num_sge);
	wqe->wr_id = wr->wr_id;
	wqe->length = RTE_MIN(length, (uint64_t)RV_MAX_MESSAGE);
	rq->head++;
	return 0;
}

#endif
