/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Spraying: one RC QP on many paths. A rail is a local port and an address of the peer, and a path
 * is a rail and a UDP source port.
 *
 * The QP sends on one path at a time, whose headers are in `qp.path`, so the packet path does not
 * know of spraying. It ends each run of packets with a path probe. The probe's ACK gives the path's
 * round trip, and says what is missing of the run. A path that has just answered may carry
 * another run, as in REPS (recycled entropy packet spraying). A path that does not answer gets
 * none.
 */
#ifndef RV_TRANSPORT_RC_SPRAY_H
#define RV_TRANSPORT_RC_SPRAY_H

#include "transport/rc/reorder_buffer.h"
#include "transport/rc/reread.h"

#define RV_MAX_RAILS 8
/* Path N is on rail N modulo the number of rails. */
#define RV_MAX_PATHS 32

enum rv_path_state {
	RV_PATH_UNTRIED,
	RV_PATH_UP,
	RV_PATH_DOWN,
};

/* In the first word of a path probe, or of its ACK. */
enum rv_path_flags {
	RV_PROBE_ENDS_RUN = 1 << 0,  /* an idle receiver moves its ACKs to this path */
	RV_PROBE_FOLLOW = 1 << 1,    /* any receiver moves to this path */
	RV_PROBE_RESPONDER = 1 << 2, /* the sender may spray READ responses */
	RV_PROBE_NOTICE = 1 << 3,    /* it gets no ACK, and names a run whose own probe timed out */
	RV_PROBE_MARKED = 1 << 4,    /* ACK: the probe came with an ECN mark */
	RV_PROBE_LOSSY = 1 << 5,     /* ACK: responses of the run are missing */
	RV_PROBE_ALL_LOST = 1 << 6,  /* ACK: its first and last responses are among them */
};

struct rv_rail {
	struct rv_path path; /* the worker keeps it current */
	struct in6_addr local, peer;
	uint32_t nonce; /* of the latest probe. It starts at random, so only a receiver knows it */
	uint16_t port_base; /* the top bits of its source ports */
	uint8_t state;	    /* enum rv_path_state. Until it has answered a probe it is untried, and
			       carries only those */
	uint8_t probed; /* the path that rv_spray_probe_rail() took last, less the rail's first */
	uint8_t misses; /* probes in a row that had no answer */
	uint64_t answered_at, probed_at;
	uint64_t probe_at; /* unless it is up, no probe goes before this */
};

/* What a path probe or its ACK says. An ACK's `requests` span those that are missing. */
struct rv_path_report {
	uint32_t nonce;
	uint8_t flags; /* enum rv_path_flags */
	struct rv_run requests, responses;
};

struct rv_spray_path {
	uint16_t src_port;
	uint8_t rail;
	uint8_t state;	      /* enum rv_path_state */
	uint8_t failures;     /* since it last delivered a run */
	float rtt;	      /* of the latest probe, in ticks */
	float weight;	      /* for the length of its runs */
	uint32_t run_packets; /* that its latest probe follows */
	uint32_t serial;      /* that probe's place in the order of sending */
	uint64_t packets;
	struct rv_path_report probe; /* the latest */
	uint64_t probed_at, answered_at;
	/* While a probe is unanswered: since when, and when a later one was answered, or 0. */
	uint64_t pending_since, overtaken_at;
	uint64_t retry_at; /* after a failure, no probe goes before this */
};

struct rv_spray {
	struct rv_run requests, responses; /* the PSNs of the current run */
	bool responding;		   /* it has sent responses */
	uint8_t current;
	uint8_t explored; /* the path that last got a probe of its own */
	uint8_t rail_count;
	uint16_t bulk_psns;	  /* that it has sent while it had many to send; it saturates */
	uint16_t bulk_before_run; /* `bulk_psns` when the current run began */
	/* These have a bit for each path. */
	uint32_t pending;	  /* its probe is unanswered */
	uint32_t probes_owed;	  /* that probe waits for room in the link */
	uint32_t reusable;	  /* it has answered, and has carried nothing since */
	uint32_t carry_responses; /* that probe ends a run of responses */
	uint32_t long_runs;	  /* that probe ends a run of many PSNs that were sent in bulk */
	uint32_t suspect;	  /* it may drop long packets, and must answer a padded probe */
	uint32_t acks_owed;	  /* by the peer's numbers, as `acks` is */
	uint32_t choices;
	uint32_t silent_psn;		   /* `unacked` at the last silence */
	uint32_t run_packets;		   /* of the current run */
	int32_t run_left;		   /* packets until the next choice of a path */
	uint64_t chosen_at, chosen_before; /* the times of the last two choices of a path */
	uint64_t check_at;		   /* when a QP with little to send next probes its rails */
	uint64_t peer_sprays_until;	   /* READ responses may overtake one another */
	uint64_t failing_until;		   /* see rv_spray_has_lost_path() */
	float skew, peer_skew;		   /* see rv_spray_skew() */
	uint32_t probes_sent;
	/* Of the last-sent probe that has an answer. */
	uint32_t newest_serial;
	float newest_rtt;
	float rtt; /* smoothed over all the paths */
	struct rv_response_order order;
	struct rv_spray_path paths[RV_MAX_PATHS];
	struct {
		struct rv_path_report report;
		uint8_t path; /* ours, on which it goes */
	} acks[RV_MAX_PATHS];
	struct rv_rail rails[RV_MAX_RAILS]; /* the first is that of the QP's address vector */
};

static inline bool
rv_spray_has(uint32_t paths, unsigned int index)
{
	return paths >> index & 1;
}

/* Negotiation and dispatch, in spray_offer.c. */

/* Call when the peer's QP is first heard from, and so is ready for an offer. */
void rv_spray_plan_offer(struct rv_qp *qp);
/* Returns false if the QP declines. */
bool rv_spray_take_offer(struct rv_rc *rc);
/* Takes a list of addresses, a path probe, or its ACK. */
void rv_spray_take_control(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_spray_run_deferred(struct rv_rc *rc);

/* Choosing paths, in spray.c. rc.h has the call for requests. */

/* Takes a zeroed `spray` whose rails the worker has filled in. The QP stays on its path. */
void rv_spray_start(struct rv_rc *rc, struct rv_spray *spray);
/* Returns the QP to its first path for good. The worker then frees the state. */
void rv_spray_stop(struct rv_rc *rc);
/* Call before sending READ or atomic responses. Returns how many may go before the next call. */
unsigned int rv_spray_responses(struct rv_rc *rc, unsigned int budget);
/* The packets that may be outstanding, given the congestion window. */
uint32_t rv_spray_window(const struct rv_rc *rc, uint32_t window);
/* How much of the latest RTT samples is no sign that the window is too large. */
float rv_spray_tolerance(const struct rv_rc *rc);
/* Whether the QP sprays, and a path probe has lately been answered. */
bool rv_spray_is_answered(const struct rv_rc *rc);
/* Call when a rail's headers have changed, or its neighbour is resolved or lost. */
void rv_spray_follow_rails(struct rv_rc *rc);
/* Call before the requester probes a silence. */
void rv_spray_note_silence(struct rv_rc *rc);
/* Call for any QP whose requester starts from `unacked`, or goes back to it. */
void rv_spray_go_back(struct rv_rc *rc);
/* Moves to a path at the peer's wish, which `flags` express. */
void rv_spray_follow_peer(struct rv_rc *rc, unsigned int index, uint8_t flags);
/* Leaves the current path if it has failed or is suspect, and another is better. */
void rv_spray_fail_over(struct rv_rc *rc);
/* Probes the rails that have never answered, if it is time. */
void rv_spray_try_rails(struct rv_rc *rc);
/* Queues a probe on another path of the rail than the current one, if it is time. */
void rv_spray_probe_rail(struct rv_rc *rc, struct rv_rail *rail);
struct rv_path rv_spray_headers(const struct rv_spray *spray, unsigned int index);

/* Path probes and the paths' health, in spray_probe.c. */

/* Queues a probe, which covers the current run if `flags` say that it ends that. */
void rv_spray_probe(struct rv_rc *rc, unsigned int index, uint8_t flags);
/* Shortens the pause before a rail's next probe, since the connection may depend on it. */
void rv_spray_hasten_probe(const struct rv_rc *rc, struct rv_rail *rail);
/* Sends the probes and ACKs that are queued. Returns false if some must wait for the link. */
bool rv_spray_send_queued(struct rv_rc *rc);
void rv_spray_take_probe(struct rv_rc *rc, const struct rv_packet *packet);
void rv_spray_take_ack(struct rv_rc *rc, const struct rv_packet *packet);
/* Call when the peer has answered a packet sent at `sent_at`. Earlier probes begin to time out. */
void rv_spray_overtake(struct rv_rc *rc, uint64_t sent_at);
void rv_spray_check_timeouts(struct rv_rc *rc);
void rv_spray_set_rail_state(struct rv_rc *rc, struct rv_rail *rail, enum rv_path_state state);

/* How long a packet may lag behind those on other paths. */
uint64_t rv_spray_reorder_window(const struct rv_rc *rc);
/* The first request PSN that may still be on its way on a path that was left, or else `end`. */
uint32_t rv_spray_horizon(const struct rv_rc *rc, uint32_t end);

/* Whether responses may still be on their way on a path that was left. */
static inline bool
rv_spray_has_late_responses(const struct rv_spray *spray)
{
	return spray != NULL && (spray->carry_responses & ~(1u << spray->current)) != 0;
}

/* The queueing delay that comes of spraying. */
static inline float
rv_spray_skew(const struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;

	if (spray == NULL)
		return 0;
	return rc->qp.ctx->now < spray->peer_sprays_until ? RTE_MAX(spray->skew, spray->peer_skew) :
							    spray->skew;
}

/* Whether runs meet such different queues that the fabric is busy, and the path not long. */
static inline bool
rv_spray_is_skewed(const struct rv_rc *rc)
{
	return rv_spray_skew(rc) > rc->slow.rtt.least;
}

/* Whether a path of either end has just failed, and there is no full queue to explain losses. */
static inline bool
rv_spray_has_lost_path(const struct rv_rc *rc)
{
	return rc->slow.spray != NULL && rc->qp.ctx->now < rc->slow.spray->failing_until &&
	       rv_rtt_queueing(&rc->slow.rtt) <= rv_spray_skew(rc) + rc->slow.rtt.least;
}

static inline bool
rv_spray_peer_reorders_responses(const struct rv_rc *rc)
{
	return rc->slow.spray != NULL && rc->qp.ctx->now < rc->slow.spray->peer_sprays_until;
}

#endif
