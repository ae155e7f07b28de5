/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects the connection manager's protocol to a worker's paths, timers, ports and QPs. */
#ifndef RV_WORKER_CM_MANAGER_H
#define RV_WORKER_CM_MANAGER_H

#include "cm/cm.h"
#include "worker/cm/journal.h"
#include "worker/cm/liveness.h"
#include "worker/cm/summary.h"
#include "worker/worker.h"

struct rv_keepalive {
	uint64_t interval; /* in ticks; 0 for none */
	uint64_t due;
	uint64_t heard;	 /* the QP's count of packets at the last check */
	uint32_t probes; /* sent since that count changed */
};

struct rove_cm_queue {
	struct rv_events events;
	struct rv_worker *worker;
	uint32_t id_count; /* that the program holds */
};

struct rove_cm_id {
	struct rv_cm_id base;
	struct rove_qp *qp; /* attached, until the connection ends */
	struct rv_timer timer;
	TAILQ_ENTRY(rove_cm_id) wait_link;
	/*
	 * Until a request is accepted, replies go to its source MAC, so peers cannot add
	 * neighbours.
	 */
	struct rv_path path;
	struct rv_route route;
	uint64_t blocked_since; /* 0 unless its message waits for a neighbour or for room */
	/* While rove_cm_resolve_mac() waits: when that began, and when it gives up. Else 0. */
	uint64_t resolving_since, resolving_until;
	uint64_t exit_due; /* of a TIMEWAIT_EXIT that comes before the end of time-wait, or 0 */
	struct rv_cm_binding binding;
	struct in6_addr bound_address; /* as the program gave it, before a route chose one */
	struct rv_peer *peer;	       /* watched for liveness, or NULL */
	TAILQ_ENTRY(rove_cm_id) peer_link;
	struct rv_keepalive keepalive;
	struct rove_cm_queue *queue;   /* or NULL for the device's */
	struct rv_cm_summary *summary; /* or NULL */
	uint32_t record;	       /* in the journal, or 0 */
	bool resolved;
	bool waiting; /* in the queue for time-wait */
};

/* A worker's connection manager, created at first use. */
struct rv_manager {
	struct rv_worker *worker;
	uint32_t psn;
	uint16_t source_port;
	struct rv_shared_claims shared;
	/*
	 * Time-waits are equally long, so they end in order and need one timer. With a timer for
	 * each ID, thousands would be visited on every lap of the wheel.
	 */
	TAILQ_HEAD(, rove_cm_id) waiting;
	struct rv_timer wait_timer;
	struct rv_liveness liveness;
	struct rv_journal *journal; /* or NULL */
	struct rv_cm cm;
};

static inline struct rv_manager *
rv_manager_of(const struct rove_cm_id *id)
{
	return container_of(id->base.cm, struct rv_manager, cm);
}

static inline struct rv_gid_trailer
rv_manager_gids(const struct rove_cm_id *id)
{
	return (struct rv_gid_trailer){id->base.ours.source, id->base.ours.destination};
}

/* Whether a datagram between these GIDs goes by another rail, and so must name them. */
static inline bool
rv_manager_needs_trailer(const struct rv_manager *manager, const struct rv_path *path,
			 const struct rv_gid_trailer *gids)
{
	return manager->worker->remotes != NULL && rv_path_is_alternate(path, gids);
}

/* NULL if there is too little memory. */
struct rv_manager *rv_manager_get(struct rv_worker *worker);
/* The program must have destroyed all its IDs. */
void rv_manager_close(struct rv_worker *worker);

/* Must follow every call into lib/cm: carries out the side effects of the IDs that changed. */
void rv_manager_settle(struct rv_manager *manager);

/* Takes a checked datagram for QP 1, and returns its counter. */
__rte_cold enum rv_counter rv_manager_input(struct rv_worker *worker, const uint8_t *frame,
					    const struct rv_packet *packet,
					    const struct in6_addr *source,
					    const struct in6_addr *destination);

void rv_manager_prepare(struct rove_cm_id *id);
/* Has the rails to the ID's peer checked, since that is silent. */
void rv_manager_suspect(struct rove_cm_id *id);
/* Gives the address vector of the ID's peer. Fails if the device has lost our address. */
int rv_manager_av(const struct rove_cm_id *id, struct rove_av *av);
int rv_manager_route(struct rove_cm_id *id);
/* Ends rove_cm_resolve_mac() if its outcome is known. Returns the time of the next check. */
uint64_t rv_manager_follow_resolution(struct rove_cm_id *id);

/*
 * Binds the ID, or changes its binding. A conflict gives -EADDRNOTAVAIL if either address is a
 * wildcard, and else -EADDRINUSE. The caller sets the error text.
 */
int rv_manager_take_port(struct rove_cm_id *id, const struct rv_cm_binding *binding);
/* Changes the ID's binding without checking for conflicts. */
int rv_manager_set_binding(struct rove_cm_id *id, const struct rv_cm_binding *binding);
void rv_manager_leave_port(struct rove_cm_id *id);
/* Whether another worker or process answers a request that no listener here takes. */
bool rv_manager_is_for_another(struct rv_manager *manager, uint32_t service,
			       const struct in6_addr *address);

/* Offers or accepts selective recovery in the ECE fields of our REQ or REP, if the ID can. */
void rv_manager_offer_modes(struct rove_cm_id *id);

/* When rv_keepalive_expire() must next be called, or RV_NEVER. */
uint64_t rv_keepalive_due(const struct rove_cm_id *id);
void rv_keepalive_expire(struct rove_cm_id *id);
void rv_keepalive_note_qp_error(struct rv_qp *qp);

/* Fills in the attributes for `attr->state`, and returns their mask or a negative errno. */
int rv_manager_qp_attr(const struct rove_cm_id *id, struct rove_qp_attr *attr);
/* Each of these needs an attached QP. */
int rv_manager_start_qp(struct rove_cm_id *id);
void rv_manager_stop_qp(struct rove_cm_id *id);

#endif
