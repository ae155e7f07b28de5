/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends runs of short messages with the same opcode, length and lkey as one transmit batch. A batch
 * needs one key lookup and one header template, and moves the requester's cursor once.
 */

#include "mem/payload.h"
#include "transport/rc/requester.h"

#define MAX_BATCH 32

struct entry {
	const struct rv_send_wqe *wqe;
	const uint8_t *payload;
	uint32_t psn; /* may include RV_BTH_ACK_REQ */
};

static inline bool
is_similar(const struct rv_send_wqe *one, const struct rv_send_wqe *other)
{
	return one->length == other->length && one->opcode == other->opcode &&
	       ((one->flags ^ other->flags) & ~ROVE_SEND_SIGNALED) == 0;
}

/*
 * Collects the WQEs similar to the cursor's. Payloads are within `mkey`, or inline if it is NULL.
 */
static __rte_always_inline uint32_t
collect(const struct rv_rc *rc, const struct rv_mkey *mkey, struct entry *restrict batch,
	uint32_t most)
{
	const struct rv_requester *req = &rc->req;
	const struct rv_send_wqe *first = rv_wq_at(&rc->qp.sq, req->cursor);
	uint32_t count;

	for (count = 0; count < most; count++) {
		const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, req->cursor + count);
		const struct rove_sge *sge = wqe->sge;
		uint32_t psn = (req->next + count) & RV_PSN_MASK;

		if (!is_similar(wqe, first))
			break;
		if (mkey != NULL && (sge->length != first->length || sge->lkey != mkey->key ||
				     !rv_mkey_covers(mkey, sge->addr, first->length)))
			break;
		if ((psn & req->ack_mask) == 0 || rv_rc_awaits_ack(rc, wqe, req->cursor + count))
			psn |= RV_BTH_ACK_REQ;
		batch[count] = (struct entry){
			wqe, mkey != NULL ? rv_mkey_memory(mkey, sge->addr) : (uint8_t *)sge, psn};
	}
	return count;
}

/* How far a batch has got, which a page fault must not lose. */
struct progress {
	const struct entry *volatile entry;
	uint8_t *volatile frame;
	struct rv_header_template header;
};

static __rte_always_inline void
dispatch(struct rv_rc *rc, const struct entry *batch, uint32_t count, bool writes,
	 struct progress *progress)
{
	const struct rv_head head = {
		.opcode = writes ? RV_WRITE_ONLY : RV_SEND_ONLY,
		.qpn = rc->qp.dest_qpn,
		.extension_len = writes * sizeof(struct rv_reth),
		.payload_len = batch->wqe->length,
	};
	struct rv_tx_ops *tx_ops = rv_ctx_tx_ops(rc->qp.ctx, &rc->qp.path, head.qpn);
	struct rv_header_template *header = &progress->header;

	rv_header_template_init(header, &rc->qp.path, &head);
	for (const struct entry *entry = batch; entry < batch + count; progress->entry = ++entry) {
		uint8_t *frame = tx_ops->reserve(tx_ops, head.qpn, header->frame_len);

		if (unlikely(frame == NULL))
			break;
		progress->frame = frame;
		if (writes)
			rv_put_reth(header->staging.extension, entry->wqe->remote_addr,
				    entry->wqe->rkey, head.payload_len);
		rv_header_template_build(header, frame, &head, entry->psn, entry->payload);
	}
}

static void
dispatch_any(struct rv_rc *rc, const struct entry *batch, uint32_t count, struct progress *progress)
{
	if (batch->wqe->opcode == ROVE_WR_SEND)
		dispatch(rc, batch, count, false, progress);
	else
		dispatch(rc, batch, count, true, progress);
}

/* Returns the number of packets sent before the link was full or a payload faulted. */
static __rte_noinline uint32_t
dispatch_catching_faults(struct rv_rc *rc, const struct entry *batch, uint32_t count)
{
	struct progress progress;

	progress.entry = batch;
	progress.frame = NULL;
	if (!RV_CATCH_FAULT(dispatch_any, rc, batch, count, &progress)) {
		const struct rv_send_wqe *wqe = progress.entry->wqe;
		const struct rv_header_template *header = &progress.header;
		size_t extension_len = wqe->opcode == ROVE_WR_SEND ? 0 : sizeof(struct rv_reth);

		/* The analyzer does not know that a fault can only follow the header's setup. */
		/* NOLINTNEXTLINE(clang-analyzer-core.*) */
		rv_payload_spoil(header->crc, progress.frame + header->head_offset,
				 (const uint8_t *)&header->staging,
				 RV_ICRC_HEAD_LEN + extension_len, wqe->length);
		rv_key_note_fault(rc->qp.pd, wqe->sge->lkey);
	}
	return progress.entry - batch;
}

static void
step_cursor(struct rv_rc *rc, const struct entry *batch, uint32_t count)
{
	struct rv_requester *req = &rc->req;
	uint32_t asked = count;

	while (asked > 0 && !(batch[asked - 1].psn & RV_BTH_ACK_REQ))
		asked--;
	if (asked > 0)
		req->asked = req->next + asked;
	req->cursor += count;
	req->cursor_psn = req->unsent = req->next += count;
	rc->qp.ctx->counters[RV_TX_PACKETS] += count;
}

uint32_t
rv_rc_send_batch(struct rv_rc *rc, uint32_t budget)
{
	const struct rv_requester *req = &rc->req;
	const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, req->cursor);
	uint32_t limits[] = {budget, rc->qp.sq_end - req->cursor,
			     req->window - (req->next - req->unacked)};
	uint32_t count = MAX_BATCH;
	struct entry batch[MAX_BATCH];
	const struct rv_mkey *mkey;

	if (req->next != req->unsent || wqe->length == 0 ||
	    (wqe->opcode != ROVE_WR_SEND && wqe->opcode != ROVE_WR_RDMA_WRITE) ||
	    (wqe->flags & ~(ROVE_SEND_SIGNALED | ROVE_SEND_INLINE)))
		return 0;
	for (size_t i = 0; i < RTE_DIM(limits); i++)
		count = RTE_MIN(count, limits[i]);
	if (wqe->flags & ROVE_SEND_INLINE)
		count = collect(rc, NULL, batch, count);
	else if ((mkey = rv_direct_mkey(rc->qp.pd, wqe->sge->lkey, RV_ACCESS_LOCAL_READ)) != NULL)
		count = collect(rc, mkey, batch, count);
	else
		return 0;
	if (count < RV_RC_MIN_BATCH)
		return 0;
	count = dispatch_catching_faults(rc, batch, count);
	if (likely(count > 0))
		step_cursor(rc, batch, count);
	return count;
}
