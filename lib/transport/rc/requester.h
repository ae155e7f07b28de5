/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester's transmit side and its completer share. */
#ifndef RV_TRANSPORT_RC_REQUESTER_H
#define RV_TRANSPORT_RC_REQUESTER_H

#include "transport/rc/rc.h"

/* Fewer requests than this would not repay the set-up of a transmit batch. */
#define RV_RC_MIN_BATCH 3

/* A WQE of the send queue, and its first PSN. */
struct rv_sq_position {
	uint32_t index, psn;
};

static inline struct rv_sq_position
rv_rc_oldest_position(const struct rv_rc *rc)
{
	return (struct rv_sq_position){rc->qp.sq.tail, rc->req.oldest_psn};
}

/* The PSNs that a message of `length` bytes takes. */
static inline uint32_t
rv_rc_packets(const struct rv_rc *rc, uint32_t length)
{
	return ((length - (length > 0)) >> rc->qp.mtu_shift) + 1;
}

/* These two are for the packet of a READ that follows `done` others. */
static inline bool
rv_rc_starts_segment(const struct rv_rc *rc, uint32_t done)
{
	return (done & rc->slow.segment_mask) == 0;
}

static inline uint32_t
rv_rc_segment_left(const struct rv_rc *rc, uint32_t done)
{
	return (~done & rc->slow.segment_mask) + 1;
}

/* The PSNs that a request packet takes. */
static inline uint32_t
rv_rc_psns(const struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_reth *reth = (const void *)packet->extension;

	return packet->opcode == RV_READ_REQUEST ? rv_rc_packets(rc, be32toh(reth->length)) : 1;
}

/* Whether the WQE at `index` must ask for an ACK at its end, even if it is not signaled. */
static inline bool
rv_rc_acks_unsignaled(const struct rv_rc *rc, uint32_t index)
{
	const struct rv_wq *sq = &rc->qp.sq;

	return !(rc->qp.flags & ROVE_QP_LAZY_ACKS) || index - sq->tail >= sq->depth / 2;
}

/*
 * Whether a READ response has come with newer data than the later ones already requested. Until
 * those have all arrived, no response is kept out of order and no new READ is sent: see reread.c.
 */
static inline bool
rv_rc_is_rereading(const struct rv_rc *rc)
{
	return rc->slow.reread_end - rc->req.unacked - 1 < rc->req.unsent - rc->req.unacked;
}

/* Sends the next packet of the cursor's WQE. */
bool rv_rc_send_any(struct rv_rc *rc, const struct rv_send_wqe *wqe);
/* Sends the cursor's short WQE and similar ones after it as a batch. Returns their number, or 0. */
uint32_t rv_rc_send_batch(struct rv_rc *rc, uint32_t budget);

/* Moves `position` to the WQE of an outstanding PSN. */
const struct rv_send_wqe *rv_rc_seek(const struct rv_rc *rc, struct rv_sq_position *position,
				     uint32_t psn);
/* Retransmits one packet without moving the cursor. Returns false if the link has no room. */
bool rv_rc_resend_one(struct rv_rc *rc, struct rv_sq_position position, uint32_t psn);

/*
 * Acknowledges all PSNs before `psn`, and handles the response for `psn`, if any. Returns false if
 * an earlier response is missing, or the QP has failed.
 */
bool rv_rc_take_in_order(struct rv_rc *rc, uint32_t psn, const struct rv_packet *response);
/* The responses before `unacked`, which complete no WQE, have been placed. */
void rv_rc_note_progress(struct rv_rc *rc, uint32_t unacked);
/* Starts go-back-N without using up a retry or restarting the QP's timeout. */
void rv_rc_go_back_early(struct rv_rc *rc);
/* Call for a response that cannot be taken while rereading. Goes back, unless it just has. */
__rte_cold void rv_rc_reread(struct rv_rc *rc);
/* The user's timeout or an RNR delay is over. Returns true for a timeout that counts. */
bool rv_rc_time_out(struct rv_rc *rc, bool peer_paused);

/* Call when the QP fails. */
static inline void
rv_rc_halt(struct rv_rc *rc)
{
	rc->req.holds |= RV_HOLD_FAILED;
	rc->resp.deferred |= RV_DEFER_CLEANUP;
}

/* Completes the oldest send with an error, and fails the QP. */
__rte_cold void rv_rc_fail_send(struct rv_rc *rc, enum rove_wc_status status, const char *reason);
/* Completes the oldest send, which has succeeded. Returns false if that has failed the QP. */
static __rte_always_inline bool
rv_rc_complete(struct rv_rc *rc)
{
	if (likely(rv_qp_complete_send(&rc->qp, ROVE_WC_SUCCESS)))
		return true;
	rv_rc_halt(rc);
	rv_qp_fail_overrun(&rc->qp);
	return false;
}

#endif
