/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks work requests and queues them. */

#include "queue/wq.h"

#include <inttypes.h>

#include "diag/error.h"
#include "queue/mbufs.h"

const struct rv_wr_kind rv_wr_kinds[RV_WR_OPCODES] = {
	[ROVE_WR_RDMA_WRITE] = {RV_WR_DATA, ROVE_WC_RDMA_WRITE},
	[ROVE_WR_RDMA_WRITE_WITH_IMM] = {RV_WR_DATA, ROVE_WC_RDMA_WRITE},
	[ROVE_WR_SEND] = {RV_WR_DATA, ROVE_WC_SEND},
	[ROVE_WR_SEND_WITH_IMM] = {RV_WR_DATA, ROVE_WC_SEND},
	[ROVE_WR_SEND_WITH_INV] = {RV_WR_DATA, ROVE_WC_SEND},
	[ROVE_WR_RDMA_READ] = {RV_WR_RD_ATOMIC, ROVE_WC_RDMA_READ},
	[ROVE_WR_ATOMIC_CMP_AND_SWP] = {RV_WR_RD_ATOMIC, ROVE_WC_COMP_SWAP},
	[ROVE_WR_ATOMIC_FETCH_AND_ADD] = {RV_WR_RD_ATOMIC, ROVE_WC_FETCH_ADD},
	[ROVE_WR_FLUSH] = {RV_WR_RD_ATOMIC, ROVE_WC_FLUSH},
	[ROVE_WR_ATOMIC_WRITE] = {RV_WR_RD_ATOMIC, ROVE_WC_ATOMIC_WRITE},
	[ROVE_WR_LOCAL_INV] = {RV_WR_LOCAL, ROVE_WC_LOCAL_INV},
	[ROVE_WR_BIND_MW] = {RV_WR_LOCAL, ROVE_WC_BIND_MW},
};

static int
plan(struct rv_wq *wq, uint32_t depth, uint32_t max_sge, uint32_t max_inline, size_t header_len)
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
	return 0;
}

int
rv_wq_plan_send(struct rv_wq *sq, uint32_t depth, uint32_t max_sge, uint32_t max_inline)
{
	return plan(sq, depth, max_sge, max_inline, sizeof(struct rv_send_wqe));
}

int
rv_wq_plan_recv(struct rv_wq *rq, uint32_t depth, uint32_t max_sge)
{
	return plan(rq, depth, max_sge, 0, sizeof(struct rv_recv_wqe));
}

int
rv_wq_init_recv(struct rv_wq *rq, const struct rove_allocator *allocator,
		const struct rv_heap *heap, uint32_t depth, uint32_t max_sge)
{
	int ret = rv_wq_plan_recv(rq, depth, max_sge);

	if (ret < 0)
		return ret;
	rq->wqes = rv_alloc_with(allocator, heap, rv_wq_bytes(rq), "a work queue");
	return rq->wqes != NULL ? 0 : -ENOMEM;
}

int
rv_wq_resize_recv(struct rv_wq *rq, const struct rove_allocator *allocator,
		  const struct rv_heap *heap, uint32_t depth)
{
	struct rv_wq resized;
	int ret;

	if (depth < rq->head - rq->tail)
		return rv_fail(EINVAL, "the queue holds %u requests, which is more than %u",
			       rq->head - rq->tail, depth);
	ret = rv_wq_init_recv(&resized, allocator, heap, depth, rq->max_sge);
	if (ret < 0)
		return ret;
	while (!rv_wq_empty(rq))
		memcpy(rv_wq_at(&resized, resized.head++), rv_wq_at(rq, rq->tail++), rq->stride);
	rv_wq_fini(rq, allocator);
	*rq = resized;
	return 0;
}

void
rv_wq_fini(struct rv_wq *wq, const struct rove_allocator *allocator)
{
	rv_free_with(allocator, wq->wqes);
}

int
rv_wq_refuse(const struct rv_wq *wq, uint32_t num_sge)
{
	if (num_sge > wq->max_sge)
		return rv_fail(EINVAL,
			       "the request has %u scatter/gather entries; its queue takes %u",
			       num_sge, wq->max_sge);
	return rv_fail(ENOMEM, "the queue is full with %u requests: poll until some complete",
		       wq->depth);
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

static int
fill_list(const struct rv_wq *sq, struct rv_send_wqe *wqe, const struct rove_send_wr *wr)
{
	uint64_t length;

	if (wr->flags & ROVE_SEND_MBUF)
		return rv_wqe_take_mbuf(sq, wqe, wr->mbuf);
	if (!(wr->flags & ROVE_SEND_INLINE)) {
		length = rv_copy_list(wqe->sge, wr->sg_list, wr->num_sge);
		if (unlikely(length > RV_MAX_MESSAGE))
			return rv_fail(EINVAL,
				       "a message of %" PRIu64 " bytes is over the limit of 2 GiB",
				       length);
	} else if (likely(rv_wr_kinds[wr->opcode].class == RV_WR_DATA)) {
		length = copy_inline((uint8_t *)wqe->sge, sq->max_inline, wr->sg_list, wr->num_sge);
		if (unlikely(length > sq->max_inline))
			return rv_fail(EINVAL,
				       "%" PRIu64 " inline bytes are over the QP's limit of %u",
				       length, sq->max_inline);
	} else {
		return rv_fail(EINVAL, "only a SEND or an RDMA WRITE can be inline");
	}
	wqe->length = length;
	return 0;
}

static int
fill_atomic(const struct rv_wq *sq, struct rv_send_wqe *wqe, const struct rove_send_wr *wr)
{
	wqe->atomic.compare_add = wr->atomic.compare_add;
	wqe->atomic.swap = wr->atomic.swap;
	return fill_list(sq, wqe, wr);
}

static int
fill_flush(struct rv_send_wqe *wqe, const struct rove_send_wr *wr)
{
	if (wr->flush.type == 0 || wr->flush.type > (ROVE_FLUSH_GLOBAL | ROVE_FLUSH_PERSISTENT) ||
	    wr->flush.level > ROVE_FLUSH_MR)
		return rv_fail(EINVAL, "unknown flush type %#x or level %u", wr->flush.type,
			       wr->flush.level);
	wqe->flush.length = wr->flush.length;
	wqe->flush.feth = wr->flush.level << RV_FETH_LEVEL_SHIFT | wr->flush.type;
	return 0;
}

static inline bool
takes_list(uint16_t opcode)
{
	return rv_wr_kinds[opcode].class != RV_WR_LOCAL && opcode != ROVE_WR_FLUSH &&
	       opcode != ROVE_WR_ATOMIC_WRITE;
}

int
rv_wq_fill_send(const struct rv_wq *sq, struct rv_send_wqe *wqe, const struct rove_send_wr *wr)
{
	uint16_t unknown = wr->flags & ~(RV_SEND_FLAGS | ROVE_SEND_MBUF);

	if (unlikely(wr->opcode >= RV_WR_OPCODES || rv_wr_kinds[wr->opcode].class == RV_WR_UNKNOWN))
		return rv_fail(EINVAL, "unknown send opcode %u", wr->opcode);
	if (unlikely(unknown != 0)) {
		if (unknown != ROVE_SEND_ALL_OR_NONE)
			return rv_fail(EINVAL, "unknown send flags %#x", unknown);
		wqe->flags &= ~unknown; /* it concerns only the call */
	}
	if (unlikely(wr->num_sge > 0 && !takes_list(wr->opcode)))
		return rv_fail(EINVAL,
			       "send opcode %u takes no scatter/gather list: set num_sge to 0",
			       wr->opcode);
	if ((wr->flags & ROVE_SEND_MBUF) &&
	    unlikely((wr->flags & ROVE_SEND_INLINE) || rv_wr_kinds[wr->opcode].class != RV_WR_DATA))
		return rv_fail(EINVAL,
			       "only a SEND or an RDMA WRITE that is not inline takes an mbuf");

	wqe->length = 0;
	switch (wr->opcode) {
	case ROVE_WR_ATOMIC_CMP_AND_SWP:
	case ROVE_WR_ATOMIC_FETCH_AND_ADD:
		return fill_atomic(sq, wqe, wr);
	case ROVE_WR_ATOMIC_WRITE:
		wqe->atomic.swap = wr->atomic.swap;
		return 0;
	case ROVE_WR_FLUSH:
		return fill_flush(wqe, wr);
	case ROVE_WR_BIND_MW:
		wqe->bind.length = wr->bind.length;
		wqe->bind.lkey = wr->bind.lkey;
		wqe->bind.access = wr->bind.access;
		return 0;
	case ROVE_WR_LOCAL_INV:
		wqe->imm_data = htobe32(wr->invalidate_rkey);
		return 0;
	case ROVE_WR_SEND_WITH_INV:
		wqe->imm_data = htobe32(wr->invalidate_rkey);
		return fill_list(sq, wqe, wr);
	default:
		return fill_list(sq, wqe, wr);
	}
}

unsigned int
rv_wq_post_plain(struct rv_wq *sq, const struct rove_send_wr *wr, unsigned int count,
		 uint16_t flags)
{
	/* A request's `num_sge` lies where a WQE's length does. These bits may have any value. */
	const uint64_t free = RV_CTRL_OPCODE(ROVE_WR_SEND_WITH_IMM) |
			      RV_CTRL_FLAGS(RV_SEND_FLAGS & ~ROVE_SEND_INLINE);
	const struct rv_wq wq = *sq;
	const uint32_t end =
		wq.head + (wq.max_sge > 0 ? RTE_MIN(count, wq.depth - (wq.head - wq.tail)) : 0);
	uint32_t head;

	for (head = wq.head; head != end; head++, wr++) {
		struct rv_send_wqe *restrict wqe = rv_wq_at(&wq, head);
		uint64_t ctrl = wr->num_sge | RV_CTRL_OPCODE(wr->opcode) | RV_CTRL_FLAGS(wr->flags);

		if ((ctrl & ~free) != 1 || wr->sg_list->length > RV_MAX_MESSAGE)
			break;
		wqe->ctrl = (ctrl | RV_CTRL_FLAGS(flags)) - 1 + wr->sg_list->length;
		wqe->wr_id = wr->wr_id;
		wqe->remote_addr = wr->remote_addr;
		wqe->imm_data = wr->imm_data;
		wqe->rkey = wr->rkey;
		wqe->sge[0] = *wr->sg_list;
	}
	sq->head = head;
	return head - wq.head;
}
