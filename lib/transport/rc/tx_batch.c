/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends runs of short messages with the same opcode, length and lkey as one transmit batch. A batch
 * needs one key lookup and one header template, and moves the requester's cursor once.
 */

#include "mem/payload.h"
#include "transport/rc/requester.h"

#define MAX_BATCH 32

struct batch {
	/* What its WQEs have in common. Payloads are within `span`, or inline. */
	uint64_t ctrl, length_and_key;
	struct rv_span span;
	uint32_t ack_mask; /* as the requester's, or 0 if every packet asks for an ACK */
	uint32_t end;	   /* the PSN at which it ends at the latest */
	uint32_t asked;	   /* the PSN after the last that asked for an ACK */
	struct rv_tx_ops *tx_ops;
	struct rv_header_template header;
	/* How far it has got, which a page fault must not lose. */
	volatile uint32_t psn;
	uint8_t *volatile frame;
};

static inline uint64_t
ctrl_of(const struct rv_send_wqe *wqe)
{
	return wqe->ctrl | RV_CTRL_FLAGS(ROVE_SEND_SIGNALED);
}

/* Sends WQEs that lie end to end, for as long as they are like the first and the link has room. */
static __rte_always_inline void
send_similar(const struct rv_rc *rc, struct batch *batch, bool writes, bool inlined)
{
	const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor);
	const struct rv_head head = {
		.opcode = writes ? RV_WRITE_ONLY : RV_SEND_ONLY,
		.qpn = rc->qp.dest_qpn,
		.extension_len = writes * sizeof(struct rv_reth),
		.payload_len = wqe->length,
	};
	struct rv_header_template *header = &batch->header;

	rv_header_template_init(header, &rc->qp.path, &head);
	for (uint32_t psn = batch->psn; psn != batch->end && ctrl_of(wqe) == batch->ctrl;
	     batch->psn = ++psn, wqe = RTE_PTR_ADD(wqe, rc->qp.sq.stride)) {
		const struct rove_sge *sge = wqe->sge;
		uint32_t word = psn;
		uint8_t *frame;

		if (!inlined && (rv_sge_length_and_key(sge) != batch->length_and_key ||
				 !rv_span_has(batch->span, sge->addr)))
			break;
		frame = batch->tx_ops->reserve(batch->tx_ops, head.qpn, header->frame_len);
		if (unlikely(frame == NULL))
			break;
		batch->frame = frame;
		if (unlikely((psn & batch->ack_mask) == 0 || (wqe->flags & ROVE_SEND_SIGNALED))) {
			word |= RV_BTH_ACK_REQ;
			batch->asked = psn + 1;
		}
		if (writes)
			rv_put_reth(header->staging.extension, wqe->remote_addr, wqe->rkey,
				    head.payload_len);
		rv_header_template_build(header, frame, &head, word,
					 inlined ? (const uint8_t *)sge :
						   rv_span_memory(batch->span, sge->addr));
	}
}

static void
send_any(const struct rv_rc *rc, struct batch *batch, const struct rv_send_wqe *first)
{
	bool writes = first->opcode == ROVE_WR_RDMA_WRITE;

	if (first->flags & ROVE_SEND_INLINE)
		send_similar(rc, batch, writes, true);
	else if (writes)
		send_similar(rc, batch, true, false);
	else
		send_similar(rc, batch, false, false);
}

/* A payload that faults ends the batch. Its frame is already reserved, and gets a wrong ICRC. */
static __rte_noinline void
send_catching_faults(const struct rv_rc *rc, struct batch *batch, const struct rv_send_wqe *first)
{
	const struct rv_header_template *header = &batch->header;

	if (RV_CATCH_FAULT(send_any, rc, batch, first))
		return;
	/* The analyzer does not know that a fault can only follow the header's setup. */
	/* NOLINTBEGIN(clang-analyzer-core.*) */
	rv_payload_spoil(
		header->crc, batch->frame + header->head_offset, (const uint8_t *)&header->staging,
		RV_ICRC_HEAD_LEN + (first->opcode == ROVE_WR_SEND ? 0 : sizeof(struct rv_reth)),
		first->length);
	/* NOLINTEND(clang-analyzer-core.*) */
	rv_key_note_fault(rc->qp.pd, first->sge->lkey);
}

/* A batch also ends where the send queue or the PSNs wrap, and where all WQEs begin to ask. */
static uint32_t
longest_batch(const struct rv_rc *rc, uint32_t budget)
{
	const struct rv_requester *req = &rc->req;
	const struct rv_wq *sq = &rc->qp.sq;
	uint32_t limits[] = {budget, rc->qp.sq_end - req->cursor,
			     req->window - (req->next - req->unacked),
			     (~req->cursor & sq->mask) + 1, (~req->next & RV_PSN_MASK) + 1};
	uint32_t most = MAX_BATCH;

	for (size_t i = 0; i < RTE_DIM(limits); i++)
		most = RTE_MIN(most, limits[i]);
	if (!rv_rc_acks_unsignaled(rc, req->cursor))
		most = RTE_MIN(most, sq->tail + sq->depth / 2 - req->cursor);
	return most;
}

uint32_t
rv_rc_send_batch(struct rv_rc *rc, uint32_t budget)
{
	struct rv_requester *req = &rc->req;
	const struct rv_send_wqe *first = rv_wq_at(&rc->qp.sq, req->cursor);
	const uint32_t psn = req->next & RV_PSN_MASK;
	struct batch batch;
	uint32_t count;

	batch.ctrl = ctrl_of(first);
	if (ctrl_of(rv_wq_at(&rc->qp.sq, req->cursor + RV_RC_MIN_BATCH - 1)) != batch.ctrl ||
	    req->next != req->unsent || first->length == 0 ||
	    (first->opcode != ROVE_WR_SEND && first->opcode != ROVE_WR_RDMA_WRITE) ||
	    (first->flags & ~(ROVE_SEND_SIGNALED | ROVE_SEND_INLINE)))
		return 0;
	if (!(first->flags & ROVE_SEND_INLINE)) {
		if (first->sge->length != first->length)
			return 0;
		batch.length_and_key = rv_sge_length_and_key(first->sge);
		batch.span = rv_span_of(rc->qp.pd, first->sge->lkey, RV_ACCESS_LOCAL_READ,
					first->length);
	}
	batch.ack_mask = rv_rc_acks_unsignaled(rc, req->cursor) ? 0 : req->ack_mask;
	batch.psn = batch.asked = psn;
	batch.end = psn + longest_batch(rc, budget);
	batch.tx_ops = rv_ctx_tx_ops(rc->qp.ctx, &rc->qp.path, rc->qp.dest_qpn);
	send_catching_faults(rc, &batch, first);

	count = batch.psn - psn;
	if (batch.asked - psn - 1 < count)
		req->asked = req->next + (batch.asked - psn);
	req->cursor += count;
	req->cursor_psn = req->unsent = req->next += count;
	rc->qp.ctx->counters[RV_TX_PACKETS] += count;
	return count;
}
