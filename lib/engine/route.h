/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns an address vector into a path, for a QP or an address handle, and keeps it resolved. */
#ifndef RV_ENGINE_ROUTE_H
#define RV_ENGINE_ROUTE_H

#include <sys/queue.h>

#include <rove.h>

#include "wire/path.h"

struct rv_route {
	struct rv_path *path;
	struct rove_qp *qp;		/* that waits for the path, or NULL */
	struct rv_neighbour *neighbour; /* NULL if the path needs none */
	LIST_ENTRY(rv_route) link;
};

/* `flow` tells flows apart for ECMP. On failure the route stays as it was. */
int rv_route_set(struct rv_route *route, struct rove_device *device, const struct rove_av *av,
		 uint32_t flow);
void rv_route_clear(struct rv_route *route);
/* Gives the path its next hop's MAC address. */
void rv_route_resolve(struct rv_route *route, const struct rte_ether_addr *mac);
/* Takes it away again: nothing is sent until the path is resolved anew. */
void rv_route_suspend(struct rv_route *route);

#endif
