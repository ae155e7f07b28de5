/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Reliable Connection transport. It does no I/O and reads no clock: the engine gives it
 * packets and the time, and takes frames, completions and the next deadline.
 */
#ifndef RV_RC_RC_H
#define RV_RC_RC_H

#include "queue/qp.h"
#include "wire/build.h"

/* The packets that a requester may have unacknowledged. */
#define RV_RC_WINDOW 128
/* Within a long message it asks for an ACK this often, so that the window keeps moving. */
#define RV_RC_ACK_INTERVAL 32
#define RV_RNR_RETRY_FOREVER 7

/* In PSN order: oldest_psn <= unacked <= next <= unsent, and cursor_psn <= next. */
struct rv_requester {
	uint32_t oldest_psn; /* the first of the oldest WQE */
	uint32_t unacked;
	uint32_t next;	     /* to transmit; it goes back for a resend */
	uint32_t unsent;     /* the first that has never been transmitted */
	uint32_t cursor;     /* the WQE that `next` belongs to */
	uint32_t cursor_psn; /* the first of that WQE */
	uint64_t deadline;   /* of the retransmit timer, or of the RNR delay */
	uint64_t timeout;    /* in ticks; 0 for never */
	uint8_t retries_left, retry_cnt;
	uint8_t rnr_retries_left, rnr_retry;
	bool rnr_wait;
	bool resent;  /* it has gone back to `unacked` since the last progress */
	bool stalled; /* the cursor's WQE cannot go on until those before it complete */
	bool gave_up; /* the retries ran out */
};

struct rv_responder {
	uint32_t expected; /* PSN */
	uint32_t msn;
	uint32_t received;  /* bytes of the current message */
	uint16_t operation; /* RV_OP_SEND or RV_OP_WRITE within a message, else 0 */
	uint8_t answer;	    /* the syndrome to send, or 0 */
	uint8_t min_rnr_timer;
	bool naked;	    /* it has refused `expected`, and ignores what follows that */
	uint32_t early_psn; /* the packet that showed the gap */
	/* The current WRITE. */
	uint32_t rkey;
	uint32_t length;
	uint64_t va;
};

struct rv_rc {
	struct rv_qp qp;
	struct rv_requester req;
	struct rv_responder resp;
	struct rv_path path;
	uint32_t dest_qpn;
	uint8_t mtu_shift;
	bool resolved; /* the path has its destination MAC address */
};

/* Forgets the connection and all requests. */
void rv_rc_reset(struct rv_rc *rc);
/* Applies the attributes in `mask` but the address vector, which the caller has checked. */
void rv_rc_modify(struct rv_rc *rc, const struct rove_qp_attr *attr, uint32_t mask);

/* Take a checked packet, in the states RTR and RTS. */
void rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet);

/* Call when req.deadline has passed. */
void rv_rc_expire(struct rv_rc *rc);

/* Builds up to `budget` request packets. */
void rv_rc_send_requests(struct rv_rc *rc, unsigned int budget);
/* Builds the ACK or NAK that is due, if the outbox has room. */
void rv_rc_send_answer(struct rv_rc *rc);

/* Completes the oldest send with an error, and fails the QP. */
__rte_cold void rv_rc_fail_send(struct rv_rc *rc, enum rove_wc_status status, const char *reason);

static inline uint32_t
rv_rc_mtu(const struct rv_rc *rc)
{
	return UINT32_C(1) << rc->mtu_shift;
}

/* The PSNs that a message of `length` bytes takes. */
static inline uint32_t
rv_rc_packets(const struct rv_rc *rc, uint32_t length)
{
	return ((length - (length > 0)) >> rc->mtu_shift) + 1;
}

static inline bool
rv_rc_has_requests(const struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;

	return req->cursor != rc->qp.sq.head && req->next - req->unacked < RV_RC_WINDOW &&
	       !req->rnr_wait && !req->stalled && rc->resolved && rc->qp.state == ROVE_QPS_RTS;
}

static inline bool
rv_rc_has_answer(const struct rv_rc *rc)
{
	return rc->resp.answer != 0 && rc->resolved;
}

/*
 * The retransmit timer runs whenever a request is incomplete, sent or not. So a path that never
 * resolves and a link that never drains end as a silent peer does.
 */
static inline void
rv_rc_restart_timer(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;
	bool runs = !rv_wq_empty(&rc->qp.sq) && req->timeout != 0;

	req->deadline = runs ? rc->qp.turn->now + req->timeout : RV_NEVER;
}

#endif
