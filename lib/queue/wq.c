/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks work requests and queues them. */

#include "queue/wq.h"

#include <errno.h>
#include <inttypes.h>

#include "diag/error.h"

#define KNOWN_SEND_FLAGS (ROVE_SEND_SIGNALED | ROVE_SEND_INLINE)

static int
init(struct rv_wq *wq, const struct rv_heap *heap, uint32_t depth, uint32_t max_sge,
     uint32_t max_inline, size_t header_len)
{
	size_t body_len = RTE_MAX(max_sge * sizeof(struct rove_sge), (size_t)max_inline);
	uint32_t slots = rte_align32pow2(RTE_MAX(depth, 1u));

	if (depth > RV_MAX_WR)
		return rv_fail(EINVAL, "a queue of %u requests is over the limit of %u", depth,
			       RV_MAX_WR);
	if (max_sge > RV_MAX_SGE)
		return rv_fail(EINVAL, "%u scatter/gather entries are over the limit of %u",
			       max_sge, RV_MAX_SGE);
	if (max_inline > RV_MAX_INLINE)
		return rv_fail(EINVAL, "%u bytes of inline data are over the limit of %u",
			       max_inline, RV_MAX_INLINE);

	*wq = (struct rv_wq){
		.mask = slots - 1,
		.depth = depth,
		.stride = RTE_ALIGN_CEIL(header_len + body_len, sizeof(struct rove_sge)),
		.max_sge = max_sge,
		.max_inline = max_inline,
	};
	wq->wqes = rv_alloc(heap, (size_t)slots * wq->stride, "a work queue");
	return wq->wqes != NULL ? 0 : -ENOMEM;
}

int
rv_wq_init_send(struct rv_wq *sq, const struct rv_heap *heap, uint32_t depth, uint32_t max_sge,
		uint32_t max_inline)
{
	return init(sq, heap, depth, max_sge, max_inline, sizeof(struct rv_send_wqe));
}

int
rv_wq_init_recv(struct rv_wq *rq, const struct rv_heap *heap, uint32_t depth, uint32_t max_sge)
{
	return init(rq, heap, depth, max_sge, 0, sizeof(struct rv_recv_wqe));
}

void
rv_wq_fini(struct rv_wq *wq)
{
	rv_free(wq->wqes);
}

static inline int
check_room(const struct rv_wq *wq, uint32_t num_sge)
{
	if (unlikely(num_sge > wq->max_sge))
		return rv_fail(EINVAL,
			       "the request has %u scatter/gather entries; its queue takes %u",
			       num_sge, wq->max_sge);
	if (unlikely(wq->head - wq->tail == wq->depth))
		return rv_fail(ENOMEM,
			       "the queue is full with %u requests: poll until some complete",
			       wq->depth);
	return 0;
}

/* Returns the sum of the lengths. Member by member, since the caller has just stored them so. */
static inline uint64_t
copy_list(struct rove_sge *to, const volatile struct rove_sge *from, uint32_t count)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; i++) {
		to[i] = (struct rove_sge){from[i].addr, from[i].length, from[i].lkey};
		length += to[i].length;
	}
	return length;
}

/* Returns the sum of the lengths, of which it has copied no more than `room`. */
static inline uint64_t
copy_inline(uint8_t *to, uint32_t room, const struct rove_sge *from, uint32_t count)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; length += from[i++].length)
		if (from[i].length > 0 && length + from[i].length <= room)
			memcpy(to + length, (const void *)(uintptr_t)from[i].addr, from[i].length);
	return length;
}

int
rv_wq_post_send(struct rv_wq *sq, const struct rove_send_wr *wr, uint16_t flags)
{
	struct rv_send_wqe *wqe = rv_wq_at(sq, sq->head);
	int ret = check_room(sq, wr->num_sge);
	uint64_t length;

	if (unlikely(ret < 0))
		return ret;
	if (unlikely(wr->opcode > ROVE_WR_SEND_WITH_IMM))
		return rv_fail(EINVAL, "unknown send opcode %u", wr->opcode);
	if (unlikely(wr->flags & ~KNOWN_SEND_FLAGS))
		return rv_fail(EINVAL, "unknown send flags %#x", wr->flags & ~KNOWN_SEND_FLAGS);

	if (wr->flags & ROVE_SEND_INLINE) {
		length = copy_inline((uint8_t *)wqe->sge, sq->max_inline, wr->sg_list, wr->num_sge);
		if (unlikely(length > sq->max_inline))
			return rv_fail(EINVAL,
				       "%" PRIu64 " inline bytes are over the QP's limit of %u",
				       length, sq->max_inline);
	} else {
		length = copy_list(wqe->sge, wr->sg_list, wr->num_sge);
		if (unlikely(length > RV_MAX_MESSAGE))
			return rv_fail(EINVAL,
				       "a message of %" PRIu64 " bytes is over the limit of 2 GiB",
				       length);
	}
	wqe->wr_id = wr->wr_id;
	wqe->remote_addr = wr->remote_addr;
	wqe->rkey = wr->rkey;
	wqe->imm_data = wr->imm_data;
	wqe->length = length;
	wqe->opcode = wr->opcode;
	wqe->flags = wr->flags | flags;
	sq->head++;
	return 0;
}

int
rv_wq_post_recv(struct rv_wq *rq, const struct rove_recv_wr *wr)
{
	struct rv_recv_wqe *wqe = rv_wq_at(rq, rq->head);
	int ret = check_room(rq, wr->num_sge);

	if (unlikely(ret < 0))
		return ret;
	wqe->wr_id = wr->wr_id;
	wqe->length =
		RTE_MIN(copy_list(wqe->sge, wr->sg_list, wr->num_sge), (uint64_t)RV_MAX_MESSAGE);
	rq->head++;
	return 0;
}
