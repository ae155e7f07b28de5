/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves the connections to a remote off a silent rail, and back to the first rail when that heals.
 * Rail probes exchange the two ends' addresses, and find a rail that works. doc/paths.md gives the
 * rules and the wire format.
 */
#ifndef RV_WORKER_MIGRATION_H
#define RV_WORKER_MIGRATION_H

#include "worker/remote.h"

/* The Q_Key of rail probes. */
#define RV_RAIL_QKEY 0x80524f52u

/* A route's way to a worker at its far end. Slot 0 stands for any worker there. */
struct rv_migrant {
	struct rv_route *route;
	uint32_t slot;
	uint32_t mtu; /* the longest payload that it sends */
};

/*
 * Puts the route into the group of its remote. If there is no such remote, `introduces` says
 * whether a worker with several ports may create one, and probe a peer that is perhaps not Rove.
 */
void rv_migration_join(struct rv_worker *worker, struct rv_migrant migrant, bool introduces);
/* Has the rails checked, since the peer is silent. The route joins its group if it has not yet. */
void rv_migration_suspect(struct rv_worker *worker, struct rv_migrant migrant);
/* Whether a packet with other addresses than the route's came by a rail of its remote. */
bool rv_migration_admits(struct rv_worker *worker, struct rv_migrant migrant,
			 const struct rv_packet *packet);
/* The ends of the route's remote, if the last check of its rails got no answer. Else NULL. */
const struct rv_ends *rv_migration_silent_ends(const struct rv_route *route);
/* Makes the rails anew and checks them, since the addresses of the remote have changed. */
void rv_migration_restart(struct rv_remote *remote);
/* Frees the remote's rails, if it has any. No route may be in its group. */
void rv_migration_stop(struct rv_remote *remote);

/* Takes a datagram with RV_RAIL_QKEY, and returns its counter. */
__rte_cold enum rv_counter rv_migration_input(struct rv_worker *worker, const uint8_t *frame,
					      const struct rv_packet *packet);

#endif
