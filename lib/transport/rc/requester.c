/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's transmit side: segments WQEs into packets. A step returns false to stop. */

#include "transport/rc/requester.h"
#include "mem/payload.h"
#include "queue/segment.h"
#include "transport/rc/pace.h"
#include "transport/rc/read_depth.h"
#include "transport/rc/tx_middle.h"

static bool
wait_for_progress(struct rv_rc *rc)
{
	rc->req.holds |= RV_HOLD_PROGRESS;
	return false;
}

/* Completions keep their order, so a request fails only once it is the oldest. */
static __rte_cold bool
refuse(struct rv_rc *rc, enum rove_wc_status status, const char *reason)
{
	if (rc->req.cursor != rc->qp.sq.tail)
		return wait_for_progress(rc);
	rv_rc_fail_send(rc, status, reason);
	return false;
}

static __rte_always_inline void
step_cursor(struct rv_rc *rc, uint32_t psns, bool last)
{
	struct rv_requester *req = &rc->req;

	if (likely(req->next == req->unsent))
		req->unsent += psns;
	else
		rc->qp.ctx->counters[RV_RETRANSMITS]++;
	req->next += psns;
	if (last) {
		req->cursor++;
		req->cursor_psn = req->next;
	}
}

static __rte_always_inline bool
wants_ack(const struct rv_rc *rc, const struct rv_send_wqe *wqe, bool last)
{
	const struct rv_requester *req = &rc->req;

	if ((req->next & req->ack_mask) == 0)
		return true;
	return last && (rv_rc_acks_unsignaled(rc, req->cursor) ||
			(wqe->flags & ROVE_SEND_SIGNALED) || req->next != req->unsent);
}

/*
 * The callers pass constants where they can, and so get code for just that kind of packet. With an
 * `extbuf` the payload is not copied.
 */
static __rte_always_inline bool
send_data(struct rv_rc *rc, const struct rv_send_wqe *wqe, struct rv_segment segment,
	  const uint8_t *payload, struct rv_extbuf *extbuf)
{
	bool ask = wants_ack(rc, wqe, segment.last);
	struct rv_head head = rv_segment_head(
		&rc->qp, wqe, segment, (rc->req.next & RV_PSN_MASK) | (ask ? RV_BTH_ACK_REQ : 0));
	uint8_t *frame = extbuf == NULL ?
				 rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head) :
				 rv_ctx_attach_extbuf(rc->qp.ctx, &rc->qp.path, &head, extbuf);
	struct rv_staging staging;

	if (unlikely(frame == NULL))
		return false;
	rv_segment_put_extensions(staging.extension, wqe, segment);
	if (extbuf == NULL && (wqe->flags & (ROVE_SEND_INLINE | ROVE_SEND_MBUF))) {
		rv_build(frame, &rc->qp.path, &head, &staging, payload);
	} else if (unlikely(extbuf == NULL ?
				    !rv_payload_build(frame, &rc->qp.path, &head, &staging,
						      payload) :
				    !rv_payload_build_around(frame, &rc->qp.path, &head, &staging,
							     payload, extbuf->trailer))) {
		rv_wqe_note_fault(rc->qp.pd, wqe, segment.offset);
		return false;
	}
	step_cursor(rc, 1, segment.last);
	if (ask)
		rc->req.asked = rc->req.next;
	return true;
}

static __rte_always_inline struct rv_segment
segment_of(const struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len)
{
	return (struct rv_segment){wqe->opcode, rc->qp.service, offset + len == wqe->length, offset,
				   len};
}

static __rte_always_inline bool
send_copied(struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len)
{
	const uint8_t *payload = (const uint8_t *)wqe->sge + offset;

	if (!(wqe->flags & ROVE_SEND_INLINE))
		payload = rv_gather(rc->qp.pd, wqe->sge, offset, len, rc->qp.ctx->bounce);
	if (unlikely(payload == NULL))
		return refuse(rc, ROVE_WC_LOC_PROT_ERR, rv_qp_note_bad_send(&rc->qp));
	return send_data(rc, wqe, segment_of(rc, wqe, offset, len), payload, NULL);
}

/* For a link that can attach pinned memory. Packets to the device's own QPs bypass the port. */
static __rte_noinline bool
send_extbuf(struct rv_rc *rc, uint32_t offset, uint32_t len)
{
	struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor);
	struct rv_extbuf extbuf = {.len = len};
	const uint8_t *payload = NULL;

	if (!(wqe->flags & ROVE_SEND_INLINE) && rc->qp.path.own_slot == RV_SLOTS)
		payload = rv_list_extbuf(rc->qp.pd, wqe->sge, offset, len, &extbuf.addr);
	if (payload == NULL)
		return send_copied(rc, wqe, offset, len);
	if (!send_data(rc, wqe, segment_of(rc, wqe, offset, len), payload, &extbuf))
		return false;
	wqe->flags |= RV_SEND_EXTBUF;
	wqe->tx_seq = extbuf.tx_seq;
	return true;
}

/* A frame for this device itself, or with a short payload, is better off with a copy. */
static __rte_noinline bool
send_mbuf(struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len)
{
	struct rv_extbuf extbuf = {.len = len};
	const uint8_t *payload =
		rv_wqe_read_mbuf(wqe, offset, len, rc->qp.ctx->bounce, &extbuf.mbuf);
	bool attaches = len >= RV_MIN_EXTBUF && extbuf.mbuf != NULL &&
			rc->qp.ctx->tx_ops->attaches == RV_ATTACHES_MBUFS &&
			rc->qp.path.own_slot == RV_SLOTS;

	extbuf.addr = (uintptr_t)payload;
	return send_data(rc, wqe, segment_of(rc, wqe, offset, len), payload,
			 attaches ? &extbuf : NULL);
}

static uint8_t
rd_atomic_opcode(const struct rv_send_wqe *wqe)
{
	static const uint8_t opcodes[] = {
		[ROVE_WR_RDMA_READ] = RV_READ_REQUEST,
		[ROVE_WR_ATOMIC_CMP_AND_SWP] = RV_COMPARE_SWAP,
		[ROVE_WR_ATOMIC_FETCH_AND_ADD] = RV_FETCH_ADD,
		[ROVE_WR_FLUSH] = RV_FLUSH,
		[ROVE_WR_ATOMIC_WRITE] = RV_ATOMIC_WRITE,
	};

	return opcodes[wqe->opcode];
}

static void
put_operands(uint8_t *to, const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len)
{
	bool swaps = wqe->opcode == ROVE_WR_ATOMIC_CMP_AND_SWP;

	if (wqe->flags & RV_SEND_XRC)
		to = rv_put32(to, rv_wqe_srqn(wqe));
	switch (wqe->opcode) {
	case ROVE_WR_RDMA_READ:
		rv_put_reth(to, wqe->remote_addr + offset, wqe->rkey, len);
		break;
	case ROVE_WR_ATOMIC_WRITE:
		rv_put_reth(to, wqe->remote_addr, wqe->rkey, RV_ATOMIC_LEN);
		break;
	case ROVE_WR_FLUSH:
		rv_put_reth(rv_put32(to, wqe->flush.feth), wqe->remote_addr, wqe->rkey,
			    wqe->flush.length);
		break;
	default:
		to = rv_put32(rv_put64(to, wqe->remote_addr), wqe->rkey);
		to = rv_put64(to, swaps ? wqe->atomic.swap : wqe->atomic.compare_add);
		rv_put64(to, swaps ? wqe->atomic.compare_add : 0);
	}
}

/* A READ that is sent again asks only for the rest of its segment. */
static bool
send_rd_atomic(struct rv_rc *rc, const struct rv_send_wqe *wqe)
{
	struct rv_requester *req = &rc->req;
	uint32_t done = req->next - req->cursor_psn, offset = done << rc->qp.mtu_shift;
	bool waits = unlikely(rc->slow.wanted_mask != rc->slow.segment_mask) &&
		     !rv_rc_resize_segments(rc, wqe);
	uint32_t len =
		RTE_MIN(wqe->length - offset, rv_rc_segment_left(rc, done) << rc->qp.mtu_shift);
	uint8_t opcode = rd_atomic_opcode(wqe);
	struct rv_head head = {
		.opcode = rc->qp.service | opcode,
		.qpn = rc->qp.dest_qpn,
		.psn = (req->next & RV_PSN_MASK) | RV_BTH_ACK_REQ,
		.extension_len = rv_opcodes[rc->qp.service | opcode].extension_len,
		.payload_len = wqe->opcode == ROVE_WR_ATOMIC_WRITE ? RV_ATOMIC_LEN : 0,
	};
	struct rv_staging staging;
	uint8_t *frame;

	if (unlikely(wqe->length != RV_ATOMIC_LEN &&
		     (opcode == RV_COMPARE_SWAP || opcode == RV_FETCH_ADD)))
		return refuse(rc, ROVE_WC_LOC_LEN_ERR, "an atomic needs a list of exactly 8 bytes");
	/* An adapter keeps the depth as a logarithm, so there 0 is the same as 1. */
	if (waits || (req->awaited >= req->max_rd_atomic && req->awaited > 0) ||
	    unlikely(rv_rc_is_rereading(rc) && req->next == req->unsent))
		return wait_for_progress(rc);
	frame = rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head);
	if (unlikely(frame == NULL))
		return false;
	put_operands(staging.extension, wqe, offset, len);
	rv_build(frame, &rc->qp.path, &head, &staging, (const uint8_t *)&wqe->atomic.swap);
	if (unlikely(req->max_rd_atomic > RV_MAX_RD_ATOMIC) && opcode == RV_READ_REQUEST)
		rv_rc_send_spare(rc, head, &staging);
	step_cursor(rc, rv_rc_packets(rc, len), offset + len == wqe->length);
	req->awaited++;
	req->asked = req->next;
	return true;
}

/* A local operation waits for all earlier WQEs, so it is fenced and never retransmitted. */
static bool
execute_local(struct rv_rc *rc, const struct rv_send_wqe *wqe)
{
	struct rv_qp *qp = &rc->qp;
	const char *refusal;

	if (rc->req.cursor != qp->sq.tail)
		return wait_for_progress(rc);
	refusal = rv_qp_execute_local(qp, wqe);
	if (refusal != NULL)
		return refuse(rc, ROVE_WC_MW_BIND_ERR, refusal);
	rc->req.cursor++;
	if (!rv_rc_complete(rc))
		return false;
	rv_rc_restart_timer(rc);
	return true;
}

__rte_noinline bool
rv_rc_send_any(struct rv_rc *rc, const struct rv_send_wqe *wqe)
{
	uint32_t offset = (rc->req.next - rc->req.cursor_psn) << rc->qp.mtu_shift;
	uint32_t len = RTE_MIN(wqe->length - offset, (uint32_t)rc->qp.mtu);

	if (unlikely(wqe->flags & ROVE_SEND_FENCE) && offset == 0 && rc->req.awaited > 0)
		return wait_for_progress(rc);
	switch (rv_wr_kinds[wqe->opcode].class) {
	case RV_WR_DATA:
		if (wqe->flags & ROVE_SEND_MBUF)
			return send_mbuf(rc, wqe, offset, len);
		return rc->qp.ctx->tx_ops->attaches == RV_ATTACHES_PINNED ?
			       send_extbuf(rc, offset, len) :
			       send_copied(rc, wqe, offset, len);
	case RV_WR_RD_ATOMIC:
		return send_rd_atomic(rc, wqe);
	default:
		return execute_local(rc, wqe);
	}
}

static __rte_always_inline bool
send_short(struct rv_rc *rc, const struct rv_send_wqe *wqe, uint16_t operation)
{
	const uint8_t *payload = (const uint8_t *)wqe->sge;

	if (!(wqe->flags & ROVE_SEND_INLINE) && wqe->length > 0)
		payload = rv_list_direct(rc->qp.pd, wqe->sge, 0, wqe->length, RV_ACCESS_LOCAL_READ);
	if (unlikely(payload == NULL))
		return rv_rc_send_any(rc, wqe);
	return send_data(rc, wqe,
			 (struct rv_segment){operation, RV_SERVICE_RC, true, 0, wqe->length},
			 payload, NULL);
}

/* The middle packets that may leave now, up to the next that asks for an ACK. */
static uint32_t
middles_ahead(const struct rv_rc *rc, const struct rv_send_wqe *wqe)
{
	const struct rv_requester *req = &rc->req;
	uint32_t left = rv_rc_packets(rc, wqe->length) - (req->next - req->cursor_psn) - 1;

	if (req->next == req->cursor_psn || req->next != req->unsent ||
	    rv_wr_kinds[wqe->opcode].class != RV_WR_DATA ||
	    (wqe->flags & (ROVE_SEND_INLINE | ROVE_SEND_MBUF | RV_SEND_XRC)) ||
	    rc->qp.ctx->tx_ops->attaches == RV_ATTACHES_PINNED)
		return 0;
	left = RTE_MIN(left, req->window - (req->next - req->unacked));
	return RTE_MIN(left, -req->next & req->ack_mask);
}

/* As send_some(), for all that is not a short SEND or WRITE. */
static __rte_noinline uint32_t
send_long(struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t budget)
{
	struct rv_requester *req = &rc->req;
	uint32_t offset = (req->next - req->cursor_psn) << rc->qp.mtu_shift;
	struct rv_middles run = {.psn = req->next,
				 .count = RTE_MIN(middles_ahead(rc, wqe), budget)};

	if (run.count >= RV_RC_MIN_MIDDLES)
		run.payload = rv_list_direct(rc->qp.pd, wqe->sge, offset,
					     run.count << rc->qp.mtu_shift, RV_ACCESS_LOCAL_READ);
	if (run.payload == NULL)
		return rv_rc_send_any(rc, wqe);
	run.opcode = rv_data_opcodes[wqe->opcode][false][false];
	if (unlikely(!rv_rc_send_middles(&rc->qp, &run)))
		rv_wqe_note_fault(rc->qp.pd, wqe, offset);
	req->unsent = req->next += run.count;
	return run.count;
}

/* Returns the number of packets that it has sent. */
static __rte_always_inline uint32_t
send_some(struct rv_rc *rc, uint32_t budget)
{
	const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor);
	uint32_t count;

	if (unlikely(wqe->length > rc->req.longest_short ||
		     (wqe->flags & (ROVE_SEND_FENCE | ROVE_SEND_MBUF | RV_SEND_XRC))))
		return send_long(rc, wqe, budget);
	if (rc->qp.sq_end - rc->req.cursor >= RV_RC_MIN_BATCH &&
	    (count = rv_rc_send_batch(rc, budget)) > 0)
		return count;
	if (wqe->opcode == ROVE_WR_SEND)
		return send_short(rc, wqe, ROVE_WR_SEND);
	if (wqe->opcode == ROVE_WR_RDMA_WRITE)
		return send_short(rc, wqe, ROVE_WR_RDMA_WRITE);
	return rv_rc_send_any(rc, wqe);
}

void
rv_rc_send_fast(struct rv_rc *rc, unsigned int budget)
{
	uint32_t count;

	while ((count = send_some(rc, budget)) > 0 && rv_rc_has_requests(rc) &&
	       (budget -= count) > 0)
		;
}
