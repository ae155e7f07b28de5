/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Reliable Connection transport. It does no I/O and reads no clock: the worker gives it packets
 * and the time, and takes frames, completions and the next deadline.
 */
#ifndef RV_TRANSPORT_RC_RC_H
#define RV_TRANSPORT_RC_RC_H

#include "cc/window.h"
#include "queue/qp.h"

/* The default limit on a requester's unacknowledged packets. */
#define RV_RC_WINDOW RV_CC_USUAL_WINDOW
/* With selective recovery the window can grow, until this many PSNs are outstanding. */
#define RV_RC_SPAN 8192
#define RV_RC_MOST_WINDOW (RV_RC_SPAN - RV_RC_READ_SEGMENT)
/* The requester asks for an ACK at least this often, so that the window keeps moving. */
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
	RV_HOLD_PACE = 1 << 4,
};

/* Why a requester sends on the slow path. */
enum rv_slow_reason {
	RV_SLOW_SAMPLE = 1 << 0, /* time the next packet that asks for an ACK */
	RV_SLOW_PACE = 1 << 1,
};

/* Slow-path work deferred to the end of the poll iteration, in the order in which it runs. */
enum rv_deferred_work {
	RV_DEFER_CNP = 1 << 0,
	RV_DEFER_REORDER = 1 << 1,
	RV_DEFER_RETRANSMIT = 1 << 2,
	RV_DEFER_PROBE = 1 << 3,
	RV_DEFER_KEEPALIVE = 1 << 4,
	RV_DEFER_CLEANUP = 1 << 5,
};

/* Pseudo-syndromes: send a SACK, or the ACK of a duplicate SEND or WRITE. */
#define RV_SYNDROME_SACK 0x80
#define RV_SYNDROME_DUPLICATE 0x81

/* In PSN order: oldest_psn <= unacked <= next <= unsent, and cursor_psn <= next. */
struct rv_requester {
	uint32_t oldest_psn; /* the first PSN of the oldest WQE */
	uint32_t unacked;
	uint32_t next;	     /* to transmit; it goes back for a resend */
	uint32_t unsent;     /* the first PSN that has never been transmitted */
	uint32_t cursor;     /* the WQE that `next` belongs to */
	uint32_t cursor_psn; /* the first PSN of that WQE */
	uint32_t asked;	     /* an ACK or response is due for the PSNs before this */
	uint32_t watch;	     /* rv_rc_observe() runs when `unacked` reaches this */
	uint32_t window;
	uint8_t ack_mask;     /* AckReq is set where these bits of the PSN are 0 */
	uint8_t slow_reasons; /* enum rv_slow_reason */
	uint8_t holds;	      /* enum rv_hold */
	uint8_t awaited;      /* READs and atomics between `unacked` and `next` */
	uint8_t max_rd_atomic;
	bool resent; /* `next` has gone back to `unacked` since the last progress */
	uint8_t retries_left, retry_cnt;
	uint8_t rnr_retries_left, rnr_retry;
	bool gave_up;		/* the retries ran out */
	uint16_t longest_short; /* a message up to this is one packet, and is copied */
	uint32_t link_packets;	/* packets that the worker had sent at the last expiry */
	uint64_t timeout;	/* in ticks; 0 for never */
	uint64_t wait;		/* the probe timeout; at most `timeout` */
	uint64_t since;		/* when `timeout` began to run */
	uint64_t timer_deadline;
};

/* A response that the responder owes, or keeps in case its request comes again. */
struct rv_reply {
	uint32_t first_psn, packets;
	uint32_t msn;
	uint8_t opcode; /* of the request */
	bool owed;
	bool given;	    /* sent in full at least once */
	bool begun;	    /* the current transmission has started */
	uint64_t to_resend; /* bitmap of the packets that READ retries ask for */
	uint32_t total_length;
	uint32_t repeated; /* how many packets had been sent when it was last rewound */
	/* What is left to send. */
	uint32_t psn;
	uint32_t rkey;
	uint32_t length;
	uint64_t va; /* or an atomic's original value */
};

struct rv_responder {
	uint32_t expected; /* PSN */
	uint32_t msn;
	uint32_t received; /* bytes of the current message */
	uint8_t syndrome;  /* the syndrome to send after the replies, or 0 */
	uint8_t deferred;  /* enum rv_deferred_work, for both sides; loaded with `syndrome` */
	bool nak_sent;	   /* `expected` was NAKed, so later PSNs are dropped */
	bool reordering;   /* PSNs after `expected` go to the reorder buffer */
	uint8_t operation; /* RV_OP_SEND or RV_OP_WRITE within a message, else 0 */
	uint8_t min_rnr_timer;
	uint8_t plain_send; /* RV_SEND_ONLY, or no opcode at all if messages go to mbufs */
	bool paused;	    /* its replies wait for the pacer */
	/* Free-running indexes of `replies`: the oldest that may be owed, and the next to fill. */
	uint32_t owed, head;
	/* What is left of the current WRITE. */
	uint32_t rkey;
	uint32_t left;
	uint64_t va;
	struct rv_reply *replies;
	uint32_t early_psn; /* the packet that revealed the hole */
	uint8_t max_dest_rd_atomic;
	uint8_t depth; /* max_dest_rd_atomic, rounded up to a power of two */
	uint8_t reply_mask;
};

/* Timeouts in a row, with `unacked` at `psn`. */
struct rv_stall {
	uint32_t psn, timeouts : 31;
	bool answered : 1; /* the peer has responded since the last timeout, without progress */
	uint64_t keepalive_at;
};

/* A connection's slow-path state. The pointers are NULL unless there is loss or congestion. */
struct rv_slow_path {
	struct rv_reorder_buffer *reorder;
	struct rv_recovery *recovery;
	struct rv_throttle *throttle;
	struct rv_digests *digests;
	struct rv_rtt rtt;
	struct rv_cc_window window;
	float rate;	/* a copy of the throttle's rate, where another thread can read it */
	uint32_t quiet; /* `next` at the last timer expiry */
	/* The packet before `sample_end` is being timed. It left with `next` at `sample_next`. */
	uint64_t sample_start;
	uint32_t sample_end, sample_next;
	bool sampling;
	/* The latest probe: whether it is unanswered, its serial number, and `next` at the time. */
	bool probing;
	uint16_t probe;
	uint32_t probed;
	uint64_t probe_time;
	uint32_t reread_end; /* see rv_rc_is_rereading() */
	uint16_t echo;	     /* serial number of the probe to answer, or 0 */
	/* The ACK of the peer's keepalive, while it waits in the context's list. */
	bool answer_waits;
	STAILQ_ENTRY(rv_rc) answer_link;
	uint32_t answer_psn;
	struct rv_stall stall;
	uint64_t lossy_until, next_cnp_at;
};

struct rv_rc {
	struct rv_qp qp;
	uint32_t dest_qpn;
	uint16_t mtu;
	uint8_t mtu_shift;
	uint8_t modes; /* enum rove_qp_modes */
	uint64_t wake; /* for deferred work and the pacer; qp.deadline is no later */
	struct rv_requester req;
	struct rv_responder resp;
	struct rv_path path;
	struct rv_slow_path slow;
};

/* Maps the pools that a QP in these modes needs. They stay until the worker ends. */
int rv_rc_map_pools(struct rv_ctx *ctx, uint32_t modes);
void rv_rc_unmap_pools(struct rv_ctx *ctx);

/* Forgets the connection and all requests. */
void rv_rc_reset(struct rv_rc *rc);
/* Allocates `depth` replies for rv_rc_modify(). The array is NULL for a depth of 0. */
int rv_rc_alloc_replies(const struct rv_rc *rc, uint32_t depth, struct rv_reply **replies);
/*
 * Applies the state, the modes, and the attributes in `mask` except the address vector. The caller
 * has validated them all. The QP takes ownership of `replies`.
 */
void rv_rc_modify(struct rv_rc *rc, const struct rove_qp_attr *attr, uint32_t mask,
		  struct rv_reply *replies);

/* Handle a validated packet, in the states RTR, RTS and SQD. */
void rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet);

/* Call before either function above if the packet has an ECN congestion mark. */
__rte_cold void rv_rc_take_mark(struct rv_rc *rc, const struct rv_packet *packet);

/* Call when the deadline has passed. Returns true if that was the user's timeout. */
bool rv_rc_expire(struct rv_rc *rc);

/* Fills in the modes and the state of congestion control. Reads no pooled slow-path object. */
void rv_rc_describe_congestion(const struct rv_rc *rc, struct rove_qp_attr *attr);

/* Each builds up to `budget` packets, as far as the link has room. */
void rv_rc_send_responses(struct rv_rc *rc, unsigned int budget);
/* Sends what is owed before a connection ends. Executes no more requests, and ignores the pacer. */
void rv_rc_send_last_responses(struct rv_rc *rc, unsigned int budget);
/* Sends the keepalives' ACKs that found the link full. It runs before any QP fills the link again.
 */
__rte_cold void rv_rc_send_keepalive_answers(struct rv_ctx *ctx);
void rv_rc_send_fast(struct rv_rc *rc, unsigned int budget);
/* Needs an up-to-date ctx->now. */
void rv_rc_send_slow(struct rv_rc *rc, unsigned int budget);

static inline void
rv_rc_send_requests(struct rv_rc *rc, unsigned int budget)
{
	if (likely(rc->req.slow_reasons == 0))
		rv_rc_send_fast(rc, budget);
	else
		rv_rc_send_slow(rc, budget);
}

/* Call when the QP fails. */
static inline void
rv_rc_halt(struct rv_rc *rc)
{
	rc->req.holds |= RV_HOLD_FAILED;
	rc->resp.deferred |= RV_DEFER_CLEANUP;
}

static inline bool
rv_rc_has_requests(const struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;

	return req->cursor != rc->qp.sq_end && req->holds == 0 &&
	       req->next - req->unacked < req->window;
}

static inline bool
rv_rc_has_responses(const struct rv_rc *rc)
{
	const struct rv_responder *resp = &rc->resp;

	return (resp->syndrome != 0 || resp->deferred != 0 || resp->owed != resp->head) &&
	       rc->path.resolved && (likely(!resp->paused) || resp->deferred != 0);
}

/*
 * The retransmit timer runs whenever a request is incomplete, sent or not. So a path that never
 * resolves and a link that never drains time out as a dead peer does.
 */
static inline void
rv_rc_restart_timer(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;
	bool runs = rc->qp.sq.tail != rc->qp.sq_end && req->wait != 0;

	req->since = rc->qp.ctx->now;
	req->timer_deadline = runs ? req->since + req->wait : RV_NEVER;
	rc->qp.deadline = RTE_MIN(req->timer_deadline, rc->wake);
}

#endif
