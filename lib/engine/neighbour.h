/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hops of a device's routes. Each lasts as long as one uses it, so peers cannot add any.
 */
#ifndef RV_ENGINE_NEIGHBOUR_H
#define RV_ENGINE_NEIGHBOUR_H

#include "engine/worker.h"
#include "net/discovery.h"

struct rv_neighbour {
	struct in6_addr address;
	struct in6_addr source; /* ours, to ask from */
	struct rte_ether_addr mac;
	bool resolved;
	uint64_t interval_ns; /* until it asks again */
	struct rv_timer timer;
	struct rove_device *device;
	LIST_HEAD(, rv_route) routes;
	LIST_ENTRY(rv_neighbour) link;
};

/* Finds a neighbour, or starts to look for it. NULL if there is too little memory. */
struct rv_neighbour *rv_neighbour_get(struct rove_device *device, const struct in6_addr *source,
				      const struct in6_addr *address);
/* Asks again soon, since a connection is spending its retries. */
__rte_cold void rv_neighbour_hurry(struct rv_neighbour *neighbour);
void rv_neighbour_free(struct rv_neighbour *neighbour);

/* Learns from a message, and answers it if it asks for us. */
void rv_neighbour_input(struct rove_device *device, const struct rv_discovery *message);

#endif
