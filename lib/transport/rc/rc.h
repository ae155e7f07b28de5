/* SPDX-License-Identifier: BSD-3-Clause */
/* The Reliable Connection transport: a QP's state, and the packet path that the worker calls. */
#ifndef RV_TRANSPORT_RC_RC_H
#define RV_TRANSPORT_RC_RC_H

#include "cc/window.h"
#include "transport/transport.h"

/* The default limit on a requester's unacknowledged packets. */
#define RV_RC_WINDOW RV_CC_USUAL_WINDOW
/* With selective recovery the window can grow, until this many PSNs are outstanding. */
#define RV_RC_SPAN 8192
#define RV_RC_MOST_WINDOW (RV_RC_SPAN - RV_RC_READ_SEGMENT)
/* The requester asks for an ACK at least this often, so that the window keeps moving. */
#define RV_RC_ACK_INTERVAL 32
/*
 * A longer READ goes as several requests of this many packets, each within the window. So a
 * responder never sends more than the requester has room for. A small window has shorter segments.
 */
#define RV_RC_READ_SEGMENT 64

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
	RV_SLOW_SPRAY = 1 << 2,
};

/* Slow-path work deferred to the end of the poll iteration, in the order in which it runs. */
enum rv_deferred_work {
	RV_DEFER_CNP = 1 << 0,
	RV_DEFER_REORDER = 1 << 1,
	RV_DEFER_RETRANSMIT = 1 << 2,
	RV_DEFER_PROBE = 1 << 3,
	RV_DEFER_KEEPALIVE = 1 << 4,
	RV_DEFER_OFFER = 1 << 5,
	/* These share a bit: only RC sprays, and only XRC relays. */
	RV_DEFER_PATHS = 1 << 6,
	RV_DEFER_RELAY = 1 << 6,
	RV_DEFER_CLEANUP = 1 << 7,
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
	uint16_t awaited;	/* READs and atomics between `unacked` and `next` */
	uint16_t max_rd_atomic; /* the program's, or what the peer has granted: see read_depth.c */
	uint8_t ack_mask;	/* AckReq is set where these bits of the PSN are 0 */
	uint8_t slow_reasons;	/* enum rv_slow_reason */
	uint8_t holds;		/* enum rv_hold */
	bool resent;		/* `next` has gone back to `unacked` since the last progress */
	uint8_t retries_left, retry_cnt;
	uint8_t rnr_retries_left, rnr_retry;
	uint16_t longest_short;	 /* a message up to this is one packet, and is copied */
	uint16_t stuck_len : 15; /* the longest payload of the request that `gave_up` */
	bool gave_up : 1;	 /* the retries ran out */
	uint32_t link_packets;	 /* packets that the worker had sent at the last expiry */
	uint64_t timeout;	 /* in ticks; 0 for never */
	uint64_t wait;		 /* the probe timeout; at most `timeout` */
	uint64_t since;		 /* when `timeout` began to run */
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
	uint32_t srqn; /* in XRC, of the SRQ whose protection domain has the rkey */
	uint64_t va;   /* or an atomic's original value */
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
	uint32_t answer_psn; /* of the peer's latest keepalive */
	/* What is left of the current WRITE. */
	uint32_t rkey;
	uint32_t left;
	uint64_t va;
	struct rv_reply *replies;
	uint32_t early_psn : 24; /* the packet that revealed the hole */
	uint32_t max_dest_rd_atomic : 8;
	uint16_t depth; /* that, rounded up to a power of two, or what we have granted */
	uint16_t reply_mask;
};

/* Timeouts in a row, with `unacked` at `psn`. */
struct rv_stall {
	uint32_t psn, timeouts : 27;
	uint32_t keepalives : 2; /* since the last timeout: none, one or more */
	bool answered : 1;  /* the peer has responded since the last timeout, without progress */
	bool congested : 1; /* that response was late, so the timeout costs no retry */
	bool went_back : 1; /* early, since the timer was started; valid while `resent` is set */
	uint64_t keepalive_at;
};

/* The agreement to spray: see spray_offer.c. */
struct rv_spray_offer {
	uint16_t running : 1;	  /* more tries follow */
	uint16_t peer_sprays : 1; /* it has sent an offer or a list of addresses */
	uint16_t owes_list : 1;
	uint16_t tries : 4;
	uint16_t last_ms : 9; /* the low bits of the last try's time */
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
	/* The packet before `sample_end` is being timed. `unacked` was `sample_base` as it left. */
	uint64_t sample_start;
	uint32_t sample_end, sample_base;
	bool sampling : 1;
	bool probing : 1;      /* the latest probe is unanswered */
	bool answer_waits : 1; /* see `answer_link` */
	/* The peer may be Rove, and is not yet known to use selective recovery: see discovery.c. */
	bool discovering : 1;
	uint8_t offers : 4;
	uint8_t depth_requests;
	/* The latest probe: its serial number, and `next` at the time. */
	uint16_t probe;
	uint32_t probed;
	uint64_t probe_time;
	uint32_t reread_end; /* see rv_rc_is_rereading() */
	uint16_t echo;	     /* serial number of the probe to answer, or 0 */
	struct rv_spray_offer spray_offer;
	/* The ACK of the peer's keepalive, while it waits in struct rv_rc_shared. */
	STAILQ_ENTRY(rv_rc) answer_link;
	struct rv_stall stall;
	struct rv_spray *spray; /* NULL unless the two ends have agreed to spray */
	uint64_t lossy_until;
	uint32_t next_cnp_at; /* a stamp */
	/* The packets of a READ segment, less one: in use, and as suits the window. See pace.c. */
	uint8_t segment_mask, wanted_mask;
	bool sample_resent : 1;	 /* the packet that is being timed had been sent before */
	bool sample_ignored : 1; /* the last sample was, for being too short */
	bool requests_next : 1;	 /* the rate limit has let a response go last */
};

struct rv_rc {
	struct rv_qp qp;
	uint64_t wake; /* for deferred work and the pacer; qp.deadline is no later */
	struct rv_requester req;
	struct rv_responder resp;
	struct rv_slow_path slow;
};

extern const struct rv_transport rv_rc_transport;

/* Handle a validated packet, in the states RTR, RTS and SQD. */
void rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet);

/* Call before either function above if the packet has an ECN congestion mark. */
__rte_cold void rv_rc_take_ecn_mark(struct rv_rc *rc, const struct rv_packet *packet);

/* Takes the frames after `burst.frame` for as long as they match `packet`. Returns their number. */
unsigned int rv_rc_take_predicted(struct rv_rc *rc, struct rv_burst burst,
				  struct rv_packet *packet);
/* The same after a middle response to a READ. */
unsigned int rv_rc_take_middle_responses(struct rv_rc *rc, struct rv_burst burst,
					 const struct rv_packet *packet);

void rv_rc_send_fast(struct rv_rc *rc, unsigned int budget);
/* Needs an up-to-date ctx->now. */
void rv_rc_send_slow(struct rv_rc *rc, unsigned int budget);

/* For a QP that sprays: as rv_rc_send_slow(), with changes of path. */
void rv_spray_send_requests(struct rv_rc *rc, unsigned int budget);
/* As rv_qp_admit(), for a packet that did not come by the QP's current rail. */
enum rv_counter rv_spray_admit(struct rv_rc *rc, const struct rv_packet *packet);

static inline void
rv_rc_follow_resolution(struct rv_rc *rc)
{
	rc->req.holds = (rc->req.holds & ~RV_HOLD_PATH) | (rc->qp.path.resolved ? 0 : RV_HOLD_PATH);
}

/* The rest is the packet path of transport/transport.h. */

void rv_rc_send_responses(struct rv_rc *rc, unsigned int budget);
bool rv_rc_is_bulk(const struct rv_rc *rc, uint32_t threshold);

static __rte_always_inline int
rv_rc_post(struct rv_rc *rc, const struct rove_send_wr *wr, unsigned int count)
{
	uint16_t flags = rv_qp_send_flags(&rc->qp);
	struct rv_wq *sq = &rc->qp.sq;
	unsigned int posted =
		count >= RV_MIN_POST_BURST ? rv_wq_post_plain(sq, wr, count, flags) : 0;
	int ret = 0;

	while (posted < count && (ret = rv_wq_post_send(sq, &wr[posted], flags)) == 0)
		posted++;
	return posted > 0 ? (int)posted : ret;
}

static __rte_always_inline enum rv_counter
rv_rc_receive(struct rv_rc *rc, struct rv_packet *packet, struct rv_burst *burst)
{
	const struct rv_frame *frame = burst->frame;
	enum rv_counter verdict = rv_qp_admit(&rc->qp, packet);

	if (unlikely(verdict == RV_DROP_WRONG_ADDRESS))
		verdict = rv_spray_admit(rc, packet);
	if (unlikely(verdict != RV_RX_PACKETS))
		return verdict;
	if (unlikely(rv_packet_is_marked(packet)))
		rv_rc_take_ecn_mark(rc, packet);
	if (packet->flags & RV_OP_RESPONSE) {
		rv_rc_response(rc, packet);
		if (packet->opcode == RV_READ_RESPONSE_MIDDLE && frame + 1 < burst->end &&
		    !rv_packet_is_marked(packet))
			burst->frame += rv_rc_take_middle_responses(rc, *burst, packet);
	} else {
		rv_rc_request(rc, packet);
		if (frame + 1 < burst->end && frame[1].len == frame->len &&
		    !rv_packet_is_marked(packet))
			burst->frame += rv_rc_take_predicted(rc, *burst, packet);
	}
	return RV_RX_PACKETS;
}

static inline bool
rv_rc_needs_time(const struct rv_rc *rc)
{
	return rc->req.slow_reasons != 0;
}

static inline void
rv_rc_send_requests(struct rv_rc *rc, unsigned int budget)
{
	if (likely(!rv_rc_needs_time(rc)))
		rv_rc_send_fast(rc, budget);
	else if (rc->slow.spray == NULL)
		rv_rc_send_slow(rc, budget);
	else
		rv_spray_send_requests(rc, budget);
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
	       rc->qp.path.resolved && (likely(!resp->paused) || resp->deferred != 0);
}

static inline bool
rv_rc_owes_ack(const struct rv_rc *rc)
{
	return rc->resp.syndrome == RV_ACK;
}

static inline bool
rv_rc_timer_is_off(const struct rv_rc *rc)
{
	return rc->req.timer_deadline == RV_NEVER;
}

/* Whether a packet was sent and lost during this timeout, which no wait to send then excuses. */
static inline bool
rv_rc_has_tried(const struct rv_rc *rc)
{
	return rc->req.resent && rc->slow.stall.went_back;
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
