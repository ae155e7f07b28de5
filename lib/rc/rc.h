/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Reliable Connection transport. It does no I/O and reads no clock: the engine gives it
 * packets and the time, and takes frames, completions and the next deadline.
 */
#ifndef RV_RC_RC_H
#define RV_RC_RC_H

#include "queue/qp.h"

/* The packets that a requester may have unacknowledged. */
#define RV_RC_WINDOW 128
/* It asks for an ACK at least this often, so that the window keeps moving. */
#define RV_RC_ACK_INTERVAL 32
/*
 * A longer READ goes as several requests of this many packets, each within the window. So a
 * responder never sends more than the requester has room for.
 */
#define RV_RC_READ_SEGMENT 64
#define RV_MAX_RD_ATOMIC 128
#define RV_RNR_RETRY_FOREVER 7

/* Why a requester may not send now. */
enum rv_hold {
	RV_HOLD_PATH = 1 << 0,	   /* the neighbour is unresolved */
	RV_HOLD_RNR = 1 << 1,	   /* the deadline is that of an RNR delay */
	RV_HOLD_PROGRESS = 1 << 2, /* the cursor's WQE waits for some of those before it */
	RV_HOLD_FAILED = 1 << 3,
};

/* In PSN order: oldest_psn <= unacked <= next <= unsent, and cursor_psn <= next. */
struct rv_requester {
	uint32_t oldest_psn; /* the first of the oldest WQE */
	uint32_t unacked;
	uint32_t next;	     /* to transmit; it goes back for a resend */
	uint32_t unsent;     /* the first that has never been transmitted */
	uint32_t cursor;     /* the WQE that `next` belongs to */
	uint32_t cursor_psn; /* the first of that WQE */
	uint32_t asked;	     /* the packets before this are owed an answer */
	uint8_t holds;	     /* enum rv_hold */
	uint8_t awaited;     /* READs and atomics between `unacked` and `next` */
	uint8_t max_rd_atomic;
	bool resent; /* it has gone back to `unacked` since the last progress */
	uint8_t retries_left, retry_cnt;
	uint8_t rnr_retries_left, rnr_retry;
	bool gave_up;		/* the retries ran out */
	uint16_t longest_short; /* a message up to this is one packet, and is copied */
	uint32_t link_packets;	/* the worker's count of those sent, when the timer last expired */
	uint64_t timeout;	/* in ticks; 0 for never */
};

/* A response that the responder owes, or keeps in case its request comes again. */
struct rv_reply {
	uint32_t first_psn, packets;
	uint32_t msn;
	uint8_t opcode; /* of the request */
	bool owed;
	bool given; /* in full, at least once */
	bool begun; /* this time */
	/* What is left to send. */
	uint32_t psn;
	uint32_t rkey;
	uint32_t length;
	uint64_t va; /* or an atomic's answer */
};

struct rv_responder {
	uint32_t expected; /* PSN */
	uint32_t msn;
	uint32_t received; /* bytes of the current message */
	uint8_t operation; /* RV_OP_SEND or RV_OP_WRITE within a message, else 0 */
	uint8_t answer;	   /* the syndrome to send after the replies, or 0 */
	uint8_t min_rnr_timer;
	uint8_t plain_send; /* RV_SEND_ONLY, or no opcode at all if messages go to mbufs */
	bool naked; /* it has refused `expected`, and ignores what follows that */
	/* Free-running: none before `owed` is owed, and `head` is the next to fill. */
	uint32_t owed, head;
	/* What is left of the current WRITE. */
	uint32_t rkey;
	uint32_t left;
	uint64_t va;
	struct rv_reply *replies;
	uint32_t early_psn; /* the packet that showed the gap */
	uint8_t depth;	    /* max_dest_rd_atomic */
	uint8_t reply_mask;
};

struct rv_rc {
	struct rv_qp qp;
	uint32_t dest_qpn;
	uint16_t mtu;
	uint8_t mtu_shift;
	struct rv_requester req;
	struct rv_responder resp;
	struct rv_path path;
};

/* Forgets the connection and all requests. */
void rv_rc_reset(struct rv_rc *rc);
/* Room for `depth` replies, for rv_rc_modify(); it may be NULL with a depth of 0. */
int rv_rc_alloc_replies(const struct rv_rc *rc, uint32_t depth, struct rv_reply **replies);
/*
 * Applies the state and the attributes in `mask` but the address vector. The caller has checked
 * them all. It takes over `replies`.
 */
void rv_rc_modify(struct rv_rc *rc, const struct rove_qp_attr *attr, uint32_t mask,
		  struct rv_reply *replies);

/* Take a checked packet, in the states RTR, RTS and SQD. */
void rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet);

/* Call when the deadline has passed. */
void rv_rc_expire(struct rv_rc *rc);

/* Each builds up to `budget` packets, as far as the outbox has room. */
void rv_rc_send_requests(struct rv_rc *rc, unsigned int budget);
void rv_rc_send_answers(struct rv_rc *rc, unsigned int budget);

static inline bool
rv_rc_has_requests(const struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;

	return req->cursor != rc->qp.sq_end && req->holds == 0 &&
	       req->next - req->unacked < RV_RC_WINDOW;
}

static inline bool
rv_rc_has_answers(const struct rv_rc *rc)
{
	return (rc->resp.answer != 0 || rc->resp.owed != rc->resp.head) && rc->path.resolved;
}

/*
 * The retransmit timer runs whenever a request is incomplete, sent or not. So a path that never
 * resolves and a link that never drains end as a silent peer does.
 */
static inline void
rv_rc_restart_timer(struct rv_rc *rc)
{
	bool runs = rc->qp.sq.tail != rc->qp.sq_end && rc->req.timeout != 0;

	rc->qp.deadline = runs ? rc->qp.turn->now + rc->req.timeout : RV_NEVER;
}

#endif
