/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager's protocol. It does no I/O, reads no clock and touches no QP. Each call
 * lists the IDs that it has changed, and worker/cm/manager.c then carries out the side effects: it
 * moves their QPs, sends their pending messages, sets their timers, and frees the closed ones.
 */
#ifndef RV_CM_CM_H
#define RV_CM_CM_H

#include "cm/index.h"
#include "cm/message.h"
#include "cm/port.h"
#include "mem/heap.h"
#include "mem/slab.h"
#include "mem/table.h"
#include "queue/context.h"
#include "queue/event.h"

#define RV_CM_MAX_IDS (1u << 18)
/* Remnants are destroyed IDs that are still in time-wait. Beyond this, the oldest is closed. */
#define RV_CM_MAX_ORPHANS 16384
/* Like a QP number, a communication ID starts with its worker's slot. */
#define RV_CM_SLOT_SHIFT 25

#define RV_CM_DEFAULT_TIMEOUT_MS 15000
#define RV_CM_DEFAULT_DEPTH 16
#define RV_CM_DEFAULT_ACK_TIMEOUT 16
#define RV_CM_DEFAULT_RETRIES 7

enum rv_cm_state {
	RV_CM_IDLE,
	RV_CM_LISTENING,
	RV_CM_REQ_SENT,
	RV_CM_REQ_RECEIVED,
	RV_CM_REP_SENT,
	RV_CM_REP_RECEIVED,
	RV_CM_ESTABLISHED,
	RV_CM_DREQ_SENT,
	RV_CM_TIME_WAIT,
	RV_CM_CLOSED,
};

TAILQ_HEAD(rv_cm_ids, rv_cm_id);

struct rv_cm_id {
	struct rv_cm *cm;
	uint16_t slab_place;
	uint8_t state;	 /* enum rv_cm_state */
	uint8_t qp_type; /* enum rove_qp_type */
	bool datagram;
	bool passive;
	bool held;	/* by the program */
	bool automatic; /* the worker moves its QP */
	bool owes;	/* `ours` is to be sent */
	bool repeated;	/* `ours` is being resent */
	bool unheard;	/* a "no listener" REJ has come, and counts at the deadline */
	bool extended;	/* its timeout, by an MRA */
	bool connected; /* at some time */
	bool listed;	/* in the `changed` list */
	bool exited;	/* TIMEWAIT_EXIT has been reported */
	bool drep_due;	/* the peer's DREQ is answered when the program disconnects too */
	int status;	/* of its end */
	uint32_t flags; /* enum rove_cm_flags */
	uint16_t port_space;
	uint16_t peer_port;
	uint32_t own_qpn, peer_qpn;
	uint32_t timeout_ms;
	uint64_t deadline, interval, give_up;
	uint64_t listener_due; /* until then, a "no listener" REJ is retried */

	struct rv_cm_claim *claims[RV_CLAIM_ROLES];
	struct rv_cm_id *listener; /* of a request that is not yet answered */
	struct rv_cm_ids requests; /* a listener's unanswered requests */
	uint32_t backlog, request_count;

	struct rv_event_source events;
	struct rv_entry by_own_id, by_peer_id, by_peer_qp;
	TAILQ_ENTRY(rv_cm_id) link, request_link, change_link;

	/*
	 * Our latest message, which keeps the fields of the earlier ones. Its path and retry count
	 * are the connection's, whichever end chose them.
	 */
	struct rv_cm_message ours;
	struct rv_cm_message theirs; /* the request or reply; then a rejection's reason and data */
};

struct rv_cm {
	struct rv_ctx *ctx;
	const struct rv_heap *heap;
	size_t id_size; /* of struct rove_cm_id, which embeds rv_cm_id */
	uint64_t guid;
	uint32_t slot;
	uint32_t id_count, orphan_count;
	struct rv_cm_ids ids, orphans; /* each ID is in one of these */
	struct rv_cm_ids changed;
	struct rv_events events;
	uint64_t reports;    /* events so far */
	struct rv_slab slab; /* of IDs */
	struct rv_entropy entropy;
	struct rv_index index;
};

/* A received message, and what became of it. */
struct rv_cm_arrival {
	struct rv_cm_message message;
	struct in6_addr source, destination;
	uint32_t max_mtu; /* in bytes, for this family */

	struct rv_cm_id *created;
	struct rv_cm_message answer; /* to send once, if it has a type */
	/* If one is set, the message is for that slot or port, which another process may hold. */
	uint32_t slot, service;
};

/* The caller has zeroed the struct, and set the members up to `slot`. */
void rv_cm_init(struct rv_cm *cm);

/* NULL if there are too many, or there is too little memory. */
struct rv_cm_id *rv_cm_create(struct rv_cm *cm);
void rv_cm_free(struct rv_cm_id *id);

/* Returns the message's counter. */
enum rv_counter rv_cm_input(struct rv_cm *cm, struct rv_cm_arrival *arrival);
/* The ID's deadline has come. */
void rv_cm_expire(struct rv_cm_id *id);
/* Raises TIMEWAIT_EXIT once, if the ID was ever connected. */
void rv_cm_report_exit(struct rv_cm_id *id);
void rv_cm_report(struct rv_cm_id *id, enum rove_cm_event_type event);
void rv_cm_touch(struct rv_cm_id *id);
/* Takes the next changed ID, or NULL. */
struct rv_cm_id *rv_cm_next_changed(struct rv_cm *cm);
bool rv_cm_next_event(struct rv_events *events, struct rove_cm_event *event);

/* The program's calls. lib/api has checked the state, and put the parameters into `ours`. */
void rv_cm_connect(struct rv_cm_id *id);
void rv_cm_accept(struct rv_cm_id *id);
void rv_cm_reject(struct rv_cm_id *id, enum rv_cm_reason reason);
void rv_cm_establish(struct rv_cm_id *id);
void rv_cm_disconnect(struct rv_cm_id *id);
void rv_cm_release(struct rv_cm_id *id);
/* Ends a handshake or a connection whose peer has died or is silent, or whose QP has failed. */
void rv_cm_lose_peer(struct rv_cm_id *id, int status);
/* Gives up a handshake, tells the peer, and reports it. */
void rv_cm_abort(struct rv_cm_id *id, enum rove_cm_event_type event, int status);

static inline bool
rv_cm_is_over(const struct rv_cm_id *id)
{
	return id->state >= RV_CM_DREQ_SENT;
}

static inline bool
rv_cm_follows_linux(const struct rv_cm_id *id)
{
	return id->flags & ROVE_CM_LINUX;
}

/*
 * Whether ending the ID now takes a DREQ, and not a REJ. After our REP the client may be
 * established, and would then send nothing that makes us resend a lost REJ. Linux takes that risk.
 */
static inline bool
rv_cm_ends_with_dreq(const struct rv_cm_id *id)
{
	return id->state == RV_CM_ESTABLISHED ||
	       (id->state == RV_CM_REP_SENT && !rv_cm_follows_linux(id));
}

/*
 * QPs 0 and 1 are for management, and the last number is for multicast. Linux takes any number, and
 * programs that only exchange private data give 0.
 */
static inline bool
rv_cm_takes_qpn(const struct rv_cm_id *id, uint32_t qpn)
{
	if (rv_cm_follows_linux(id))
		return qpn <= ROVE_MULTICAST_QPN;
	return qpn > RV_MAD_QPN && qpn < ROVE_MULTICAST_QPN;
}

/* A request keeps its port until it is answered, so that no other process rejects a resend. */
static inline bool
rv_cm_needs_port(const struct rv_cm_id *id)
{
	if (id->passive)
		return id->state == RV_CM_REQ_RECEIVED || id->state == RV_CM_REP_SENT;
	return id->held;
}

static inline bool
rv_cm_can_free(const struct rv_cm_id *id)
{
	return id->state == RV_CM_CLOSED && !id->held;
}

#endif
