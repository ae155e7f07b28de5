/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stream of short messages mostly repeats one opcode, length and key. Such a train of packets
 * needs one look at the key and one set of headers, and moves the requester's cursor once.
 */

#include "mem/payload.h"
#include "transport/rc/requester.h"

#define LONGEST_TRAIN 32

struct car {
	const struct rv_send_wqe *wqe;
	const uint8_t *payload;
	uint32_t psn; /* it may include RV_BTH_ACK_REQ */
};

static inline bool
is_alike(const struct rv_send_wqe *one, const struct rv_send_wqe *other)
{
	return one->length == other->length && one->opcode == other->opcode &&
	       ((one->flags ^ other->flags) & ~ROVE_SEND_SIGNALED) == 0;
}

/* Finds the payloads of the requests like the cursor's: in the grant, or else inline. */
static __rte_always_inline uint32_t
couple(const struct rv_rc *rc, const struct rv_grant *grant, struct car *restrict cars,
       uint32_t most)
{
	const struct rv_requester *req = &rc->req;
	const struct rv_send_wqe *first = rv_wq_at(&rc->qp.sq, req->cursor);
	uint32_t count;

	for (count = 0; count < most; count++) {
		const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, req->cursor + count);
		const struct rove_sge *sge = wqe->sge;
		uint32_t psn = (req->next + count) & RV_PSN_MASK;

		if (!is_alike(wqe, first))
			break;
		if (grant != NULL && (sge->length != first->length || sge->lkey != grant->key ||
				      !rv_grant_covers(grant, sge->addr, first->length)))
			break;
		if ((psn & req->ack_mask) == 0 || rv_rc_awaits_ack(rc, wqe, req->cursor + count))
			psn |= RV_BTH_ACK_REQ;
		cars[count] = (struct car){
			wqe, grant != NULL ? rv_grant_memory(grant, sge->addr) : (uint8_t *)sge,
			psn};
	}
	return count;
}

/* How far a batch has got, which a page fault must not lose. */
struct progress {
	const struct car *volatile car;
	uint8_t *volatile frame;
	struct rv_mould mould;
};

static __rte_always_inline void
dispatch(struct rv_rc *rc, const struct car *cars, uint32_t count, bool writes,
	 struct progress *progress)
{
	const struct rv_head head = {
		.opcode = writes ? RV_WRITE_ONLY : RV_SEND_ONLY,
		.qpn = rc->dest_qpn,
		.extension_len = writes * sizeof(struct rv_reth),
		.payload_len = cars->wqe->length,
	};
	struct rv_outbox *outbox = rv_turn_outbox(rc->qp.turn, &rc->path, head.qpn);
	struct rv_mould *mould = &progress->mould;

	rv_mould_init(mould, &rc->path, &head);
	for (const struct car *car = cars; car < cars + count; progress->car = ++car) {
		uint8_t *frame = outbox->reserve(outbox, head.qpn, mould->frame_len);

		if (unlikely(frame == NULL))
			break;
		progress->frame = frame;
		if (writes)
			rv_put_reth(mould->staging.extension, car->wqe->remote_addr, car->wqe->rkey,
				    head.payload_len);
		rv_mould_cast(mould, frame, &head, car->psn, car->payload);
	}
}

static void
dispatch_any(struct rv_rc *rc, const struct car *cars, uint32_t count, struct progress *progress)
{
	if (cars->wqe->opcode == ROVE_WR_SEND)
		dispatch(rc, cars, count, false, progress);
	else
		dispatch(rc, cars, count, true, progress);
}

/* Returns the number that it has sent before the outbox was full, or a payload faulted. */
static __rte_noinline uint32_t
dispatch_guarded(struct rv_rc *rc, const struct car *cars, uint32_t count)
{
	struct progress progress;

	progress.car = cars;
	progress.frame = NULL;
	if (!RV_GUARDED(dispatch_any, rc, cars, count, &progress)) {
		const struct rv_send_wqe *wqe = progress.car->wqe;
		const struct rv_mould *mould = &progress.mould;
		size_t extension_len = wqe->opcode == ROVE_WR_SEND ? 0 : sizeof(struct rv_reth);

		rv_payload_spoil(mould->crc, progress.frame + mould->head_offset,
				 (const uint8_t *)&mould->staging, RV_ICRC_HEAD_LEN + extension_len,
				 wqe->length);
		rv_key_note_fault(rc->qp.pd, wqe->sge->lkey);
	}
	return progress.car - cars;
}

static void
step_cursor(struct rv_rc *rc, const struct car *cars, uint32_t count)
{
	struct rv_requester *req = &rc->req;
	uint32_t asked = count;

	while (asked > 0 && !(cars[asked - 1].psn & RV_BTH_ACK_REQ))
		asked--;
	if (asked > 0)
		req->asked = req->next + asked;
	req->cursor += count;
	req->cursor_psn = req->unsent = req->next += count;
	rc->qp.turn->counters[RV_TX_PACKETS] += count;
}

uint32_t
rv_rc_send_train(struct rv_rc *rc, uint32_t budget)
{
	const struct rv_requester *req = &rc->req;
	const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, req->cursor);
	uint32_t limits[] = {budget, rc->qp.sq_end - req->cursor,
			     req->window - (req->next - req->unacked)};
	uint32_t count = LONGEST_TRAIN;
	struct car cars[LONGEST_TRAIN];
	const struct rv_grant *grant;

	if (req->next != req->unsent || wqe->length == 0 ||
	    (wqe->opcode != ROVE_WR_SEND && wqe->opcode != ROVE_WR_RDMA_WRITE) ||
	    (wqe->flags & ~(ROVE_SEND_SIGNALED | ROVE_SEND_INLINE)))
		return 0;
	for (size_t i = 0; i < RTE_DIM(limits); i++)
		count = RTE_MIN(count, limits[i]);
	if (wqe->flags & ROVE_SEND_INLINE)
		count = couple(rc, NULL, cars, count);
	else if ((grant = rv_direct_grant(rc->qp.pd, wqe->sge->lkey, RV_ACCESS_LOCAL_READ)) != NULL)
		count = couple(rc, grant, cars, count);
	else
		return 0;
	if (count < RV_RC_LEAST_TRAIN)
		return 0;
	count = dispatch_guarded(rc, cars, count);
	if (likely(count > 0))
		step_cursor(rc, cars, count);
	return count;
}
