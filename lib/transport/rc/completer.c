/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's receive side: completes acknowledged WQEs, and handles NAKs and timeouts. */

#include "transport/rc/pace.h"
#include "transport/rc/recovery.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

void
rv_rc_fail_send(struct rv_rc *rc, enum rove_wc_status status, const char *reason)
{
	rv_rc_halt(rc);
	rv_qp_fail_send(&rc->qp, status);
	rv_qp_fail(&rc->qp, reason);
}

/* The oldest unacknowledged packet always belongs to the oldest WQE. */
static __rte_cold void
go_back(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;

	req->next = req->unacked;
	req->cursor = rc->qp.sq.tail;
	req->cursor_psn = req->oldest_psn;
	req->awaited = 0;
	req->holds &= ~RV_HOLD_PROGRESS;
	/* An ACK may now be for either transmission, and resending a large window is wasteful. */
	rv_rc_drop_recovery(rc);
	rv_spray_go_back(rc);
	rv_rc_cancel_sample(rc);
	rc->slow.window.size = RTE_MIN(rc->slow.window.size, (float)RV_RC_WINDOW);
	rv_rc_apply_window(rc);
}

/* Call once all the WQEs before `unacked` have completed. */
static inline void
note_progress(struct rv_rc *rc, uint32_t unacked)
{
	struct rv_requester *req = &rc->req;

	req->unacked = unacked;
	/* The packets that were about to be retransmitted had arrived after all. */
	if (unlikely((int32_t)(req->next - unacked) < 0))
		go_back(rc);
	req->retries_left = req->retry_cnt;
	req->rnr_retries_left = req->rnr_retry;
	req->holds &= ~(RV_HOLD_RNR | RV_HOLD_PROGRESS);
	req->resent = false;
	if (unlikely(!rv_psn_before(unacked, req->watch)))
		rv_rc_observe(rc);
	rv_rc_restart_timer(rc);
	if (unlikely(rc->qp.draining))
		rv_qp_check_drained(&rc->qp);
}

void
rv_rc_note_progress(struct rv_rc *rc, uint32_t unacked)
{
	note_progress(rc, unacked);
}

/* Retires up to `most` one-packet SENDs and WRITEs that need no completion. Returns how many. */
static inline uint32_t
retire_unsignaled(struct rv_qp *qp, uint32_t most)
{
	/* The opcodes up to this one are those of SENDs and WRITEs. The MTU is a power of two. */
	const uint64_t others = RV_CTRL_OPCODE(~ROVE_WR_SEND_WITH_IMM) | -(uint32_t)qp->mtu |
				RV_CTRL_FLAGS(ROVE_SEND_SIGNALED | RV_SEND_EXTBUF);
	const uint32_t before = qp->sq.tail, end = before + most;
	uint32_t tail = before;

	for (; tail != end; tail++) {
		const struct rv_send_wqe *wqe = rv_wq_at(&qp->sq, tail);

		if (wqe->ctrl & others)
			break;
	}
	qp->sq.tail = tail;
	return tail - before;
}

/*
 * Takes the packets before `end` as acknowledged. Returns false if it stops short: at a request
 * that needs a response of its own, or because the QP has failed.
 */
static __rte_always_inline bool
acknowledge(struct rv_rc *rc, uint32_t end)
{
	struct rv_requester *req = &rc->req;
	uint32_t unacked = req->unacked;

	while (unacked != end) {
		const struct rv_send_wqe *wqe = rv_qp_oldest_send(&rc->qp);
		uint32_t packets = rv_rc_packets(rc, wqe->length);

		if (unlikely(rv_wr_kinds[wqe->opcode].class != RV_WR_DATA))
			break;
		if (end - req->oldest_psn < packets) {
			unacked = end;
			break;
		}
		unacked = req->oldest_psn += packets;
		if (unlikely(!rv_rc_complete(rc)))
			return false;
		if (unacked != end)
			unacked = req->oldest_psn += retire_unsignaled(&rc->qp, end - unacked);
	}
	if (unacked != req->unacked)
		note_progress(rc, unacked);
	return unacked == end;
}

void
rv_rc_go_back_early(struct rv_rc *rc)
{
	rc->req.resent = rc->slow.stall.went_back = true;
	/* A response that has only overtaken another on a faster path is no sign of congestion. */
	if (rc->slow.spray == NULL || !rv_rc_is_rereading(rc))
		rv_rc_note_loss(rc, 1);
	go_back(rc);
}

void
rv_rc_reread(struct rv_rc *rc)
{
	if (!rc->req.resent && !(rc->req.holds & RV_HOLD_RNR))
		rv_rc_go_back_early(rc);
}

static void
resend(struct rv_rc *rc)
{
	rv_rc_go_back_early(rc);
	rc->slow.stall.went_back = false;
	rv_rc_restart_timer(rc);
}

static void
retry(struct rv_rc *rc)
{
	if (rc->req.retries_left == 0) {
		const struct rv_send_wqe *oldest = rv_wq_at(&rc->qp.sq, rc->qp.sq.tail);

		rc->req.gave_up = true;
		rc->req.stuck_len =
			rv_wq_empty(&rc->qp.sq) ? 0 : RTE_MIN(oldest->length, rc->qp.mtu);
		rv_rc_fail_send(rc, ROVE_WC_RETRY_EXC_ERR, "retry exceeded");
		return;
	}
	rc->req.retries_left--;
	resend(rc);
}

/*
 * One loss causes one immediate retransmission, however many packets reveal it. Soft-RoCE follows
 * an RNR NAK with a sequence NAK, which must not cut the RNR delay short. A loss that a probe
 * reveals uses up no retry.
 */
static __rte_cold void
retry_once(struct rv_rc *rc)
{
	if (rc->req.resent || (rc->req.holds & (RV_HOLD_RNR | RV_HOLD_FAILED)))
		return;
	if (rc->slow.probed - rc->req.unacked - 1 < RV_RC_SPAN)
		rv_rc_go_back_early(rc);
	else
		retry(rc);
}

static void
take_rnr_nak(struct rv_rc *rc, uint8_t timer_code)
{
	struct rv_requester *req = &rc->req;
	struct rv_ctx *ctx = rc->qp.ctx;

	if (req->rnr_retries_left == 0) {
		rv_rc_fail_send(
			rc, ROVE_WC_RNR_RETRY_EXC_ERR,
			"RNR retry exceeded: the peer has no receive posted; post them sooner, or raise rnr_retry");
		return;
	}
	if (req->rnr_retry != RV_RNR_RETRY_FOREVER)
		req->rnr_retries_left--;
	/* The peer is alive, so earlier timeouts no longer count. */
	rc->slow.stall.timeouts = 0;
	req->retries_left = req->retry_cnt;
	req->resent = false;
	req->holds |= RV_HOLD_RNR;
	req->timer_deadline =
		ctx->now + rv_ticks(ctx, UINT64_C(1000) * rv_rnr_delay_us(timer_code));
	rc->qp.deadline = RTE_MIN(req->timer_deadline, rc->wake);
	go_back(rc);
}

/* The peer's QP has failed, so a response that we have missed will never come either. */
static void
take_fatal_nak(struct rv_rc *rc, uint8_t syndrome)
{
	switch (syndrome) {
	case RV_NAK_INVALID_REQUEST:
		rv_rc_fail_send(
			rc, ROVE_WC_REM_INV_REQ_ERR,
			"the peer found a request invalid: check that the path MTUs are equal, its receives large enough, the operation allowed on its QP, an atomic aligned to 8 bytes, and its max_dest_rd_atomic at least our max_rd_atomic");
		break;
	case RV_NAK_REMOTE_ACCESS:
		rv_rc_fail_send(
			rc, ROVE_WC_REM_ACCESS_ERR,
			"the peer refused access: check the rkey, the address, the length and the region's rights");
		break;
	case RV_NAK_REMOTE_OPERATION:
		rv_rc_fail_send(rc, ROVE_WC_REM_OP_ERR,
				"the peer could not execute a request: see its QP's error");
		break;
	default:
		rv_rc_fail_send(rc, ROVE_WC_BAD_RESP_ERR, "the peer sent a reserved NAK code");
	}
}

/* A NAK acknowledges all the packets before its own. */
static __rte_cold void
take_nak(struct rv_rc *rc, uint32_t psn, uint8_t syndrome)
{
	uint64_t *counters = rc->qp.ctx->counters;
	bool in_order = acknowledge(rc, psn);

	if (rc->qp.state == ROVE_QPS_ERR)
		return;
	if ((syndrome & RV_SYNDROME_KIND) == RV_RNR_NAK) {
		counters[RV_RX_RNR_NAKS]++;
		if (!in_order)
			retry_once(rc);
		else if (!(rc->req.holds & RV_HOLD_RNR))
			take_rnr_nak(rc, syndrome & RV_SYNDROME_VALUE);
	} else if (syndrome == RV_NAK_SEQUENCE) {
		counters[RV_RX_SEQUENCE_NAKS]++;
		rv_rc_note_peer_alive(rc);
		retry_once(rc);
	} else {
		take_fatal_nak(rc, syndrome);
	}
}

/* The response to a retried READ starts with FIRST or ONLY, even in the middle of a segment. */
static inline bool
fits(const struct rv_send_wqe *wqe, const struct rv_packet *packet, uint32_t len, bool opens,
     bool closes)
{
	if (wqe->opcode == ROVE_WR_ATOMIC_CMP_AND_SWP ||
	    wqe->opcode == ROVE_WR_ATOMIC_FETCH_AND_ADD)
		return packet->opcode == RV_ATOMIC_ACKNOWLEDGE;
	return rv_wr_kinds[wqe->opcode].class == RV_WR_RD_ATOMIC && (packet->flags & RV_OP_READ) &&
	       packet->payload_len == len && !!(packet->flags & RV_OP_LAST) == closes &&
	       ((packet->flags & RV_OP_FIRST) || !opens);
}

/* Handles the READ or atomic response whose PSN is `unacked`. */
static __rte_always_inline void
take_reply(struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_send_wqe *wqe = rv_qp_oldest_send(&rc->qp);
	struct rv_requester *req = &rc->req;
	uint32_t done = req->unacked - req->oldest_psn, offset = done << rc->qp.mtu_shift;
	uint32_t len = RTE_MIN(wqe->length - offset, (uint32_t)rc->qp.mtu);
	bool last = offset + len == wqe->length;
	bool closes = last || rv_rc_starts_segment(rc, done + 1);
	const uint8_t *data = packet->payload;
	uint64_t original;

	if (unlikely(!fits(wqe, packet, len, rv_rc_starts_segment(rc, done), closes))) {
		rv_rc_fail_send(
			rc, ROVE_WC_BAD_RESP_ERR,
			"the peer's response does not fit the request: check that the path MTUs are equal");
		return;
	}
	if (unlikely(packet->solicited || rv_rc_is_rereading(rc)) &&
	    !rv_rc_admit_reread(rc, packet)) {
		rv_rc_reread(rc);
		return;
	}
	if (packet->opcode == RV_ATOMIC_ACKNOWLEDGE) {
		original = be64toh(rv_load64(packet->extension + RV_AETH_LEN));
		data = (const uint8_t *)&original;
	}
	if (unlikely(!rv_scatter(rc->qp.pd, wqe->sge, offset, data, len))) {
		rv_rc_fail_send(
			rc, ROVE_WC_LOC_PROT_ERR,
			rv_qp_note_refusal(
				&rc->qp,
				"a READ or atomic names memory that its lkey does not grant for writing, or that is not mapped"));
		return;
	}
	/* If this passes `next` after going back, note_progress() resets the count. */
	req->awaited -= closes;
	if (last) {
		req->oldest_psn = req->unacked + 1;
		if (unlikely(!rv_rc_complete(rc)))
			return;
	}
	note_progress(rc, req->unacked + 1);
}

bool
rv_rc_take_in_order(struct rv_rc *rc, uint32_t psn, const struct rv_packet *response)
{
	if (rc->qp.state == ROVE_QPS_ERR || !acknowledge(rc, psn))
		return false;
	if (response != NULL)
		take_reply(rc, response);
	return true;
}

/* An earlier response has been lost, or reordered. */
static __rte_noinline void
take_early(struct rv_rc *rc, const struct rv_packet *packet, uint32_t psn)
{
	rv_rc_note_peer_alive(rc);
	if (rc->qp.state != ROVE_QPS_ERR && !rv_rc_take_early_response(rc, packet, psn))
		retry_once(rc);
}

/* An ACK with a stale PSN may be the reply to a keepalive. */
static __rte_cold void
take_stale(struct rv_rc *rc, uint8_t syndrome)
{
	rc->qp.ctx->counters[RV_DROP_STALE_RESPONSE]++;
	if ((syndrome & RV_SYNDROME_KIND) == RV_KIND_ACK)
		rv_rc_note_peer_alive(rc);
}

void
rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_requester *req = &rc->req;
	uint32_t before = rv_psn_distance(req->unacked, packet->psn), psn = req->unacked + before;
	uint8_t syndrome =
		packet->opcode != RV_READ_RESPONSE_MIDDLE ? packet->extension[0] : RV_ACK;
	bool plain = packet->opcode == RV_ACKNOWLEDGE;

	if (unlikely(before >= req->unsent - req->unacked))
		take_stale(rc, syndrome);
	else if (unlikely((syndrome & RV_SYNDROME_KIND) != RV_KIND_ACK))
		take_nak(rc, psn, syndrome);
	else if (unlikely(!acknowledge(rc, psn + plain)))
		take_early(rc, packet, psn);
	else if (!plain)
		take_reply(rc, packet);
}

bool
rv_rc_time_out(struct rv_rc *rc, bool peer_paused)
{
	struct rv_requester *req = &rc->req;
	const struct rv_ctx *ctx = rc->qp.ctx;
	bool loops = rv_ctx_tx_ops(ctx, &rc->qp.path, rc->qp.dest_qpn) == ctx->loopback;
	uint32_t link_packets = loops ? ctx->looped : ctx->counters[RV_TX_PACKETS] - ctx->looped;
	/*
	 * A QP with nothing in flight has only been waiting for the transmit scheduler, provided
	 * that the link has sent other packets. A link must therefore drop the frames for a stalled
	 * receiver, and not refuse them.
	 */
	bool queued = req->next == req->unacked && (req->holds & ~RV_HOLD_PACE) == 0 &&
		      link_packets != req->link_packets && !rv_rc_has_tried(rc);

	req->link_packets = link_packets;
	if ((req->holds & RV_HOLD_RNR) || rc->qp.sq.tail == rc->qp.sq_end || queued) {
		req->holds &= ~RV_HOLD_RNR;
		rv_rc_restart_timer(rc);
	} else if (peer_paused ||
		   (req->next != req->unacked && (int32_t)(req->asked - req->unacked) <= 0)) {
		resend(rc); /* no ACK was due, so this uses up no retry */
	} else {
		rc->qp.ctx->counters[RV_TIMEOUTS]++;
		if (!(rc->qp.modes & ROVE_QP_NO_CONGESTION_CONTROL) &&
		    rv_cc_window_time_out(&rc->slow.window, rc->qp.ctx))
			rc->qp.ctx->counters[RV_WINDOW_CUTS]++;
		retry(rc);
		if (!req->gave_up)
			rv_rc_note_timeout(rc);
		return true;
	}
	return false;
}
