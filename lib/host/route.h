/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns an address vector into a path, for a QP, an address handle, a connection ID or a tunnel,
 * and keeps that path current while the network changes.
 */
#ifndef RV_HOST_ROUTE_H
#define RV_HOST_ROUTE_H

#include <sys/queue.h>

#include <rove.h>

#include "net/interface.h"
#include "os/timer_wheel.h"
#include "wire/path.h"

struct rv_route;

struct rv_route_ops {
	void (*changed)(struct rv_route *route); /* the path was rebuilt, resolved or lost */
	/* These are optional. */
	void (*migrated)(struct rv_route *route);	 /* with its group */
	uint64_t (*heard)(const struct rv_route *route); /* counts the far end's packets */
};

/* Routes to one peer, whose packets can all take the port and the addresses of another route. */
struct rv_route_group {
	const struct rv_route *alternate; /* NULL while each goes its own way */
	LIST_HEAD(, rv_route_member) members;
	void (*emptied)(struct rv_route_group *group);
};

struct rv_route_member {
	LIST_ENTRY(rv_route_member) link;
	struct rv_route *route;
	struct rv_route_group *group;
	uint32_t mtu;  /* the longest payload that it sends */
	bool migrated; /* the group has an alternate, which carries that */
};

struct rv_route {
	/* Set by the route's owner. */
	struct rv_path *path;
	const struct rv_route_ops *ops;
	bool outer; /* it leads to the far end of the host's tunnel */

	bool unreachable;  /* the last lookup failed, so nothing is sent */
	uint8_t hop_limit; /* the program's, or 0 for the route's */
	uint8_t priority;
	uint32_t flow_label;
	struct rv_flow flow;
	struct rv_next_hop hop;		/* with the hop limit that is in use */
	struct rv_host *host;		/* NULL until the route is set */
	struct rv_neighbour *neighbour; /* NULL if the path needs none */
	struct rv_route_member *member; /* NULL unless it is in a group */
	LIST_ENTRY(rv_route) link;
	TAILQ_ENTRY(rv_route) host_link;
};

/* A host's routes, in the order in which they are next looked up. */
struct rv_routes {
	TAILQ_HEAD(, rv_route) all;
	uint32_t count;
	uint32_t stale;	    /* how many at the head may have changed */
	uint32_t unchecked; /* how many are left of the periodic pass */
	struct rv_timer timer;
};

void rv_routes_init(struct rv_routes *routes);
/* Has all routes looked up again, a few in each poll. */
void rv_routes_invalidate(struct rv_host *host);
/* The index of the source address for a peer: the kernel's choice, where it makes one. */
unsigned int rv_route_source(const struct rv_interface *interface, const struct in6_addr *peer);

/* `flow` tells flows apart for ECMP. The route leaves its group, or on failure stays as it was. */
int rv_route_set(struct rv_route *route, struct rv_host *host, const struct rove_av *av,
		 uint32_t flow);
/* As rv_route_set(), for a route whose `flow` is already filled in. */
int rv_route_start(struct rv_route *route, struct rv_host *host);
void rv_route_clear(struct rv_route *route);
/* Brings the path up to date with its neighbour. While that is unresolved, nothing is sent. */
void rv_route_update(struct rv_route *route);
/* Checks the route and its next hop soon, since a connection has timed out. */
__rte_cold void rv_route_recheck(struct rv_route *route);

/* The route must be set, and in no group. It stays so if there is too little memory. */
void rv_route_join(struct rv_route *route, struct rv_route_group *group, uint32_t mtu);
/* Does nothing if the route is in no group. */
void rv_route_leave(struct rv_route *route);
/* The route stays in its group, if it has one, but goes its own way from now on. */
void rv_route_pin(struct rv_route *route);
/* `alternate` must be resolved, or NULL. Call this again whenever its path changes. */
void rv_route_group_migrate(struct rv_route_group *group, const struct rv_route *alternate);

static inline bool
rv_route_has_migrated(const struct rv_route *route)
{
	return route->member != NULL && route->member->migrated;
}

/* The largest path MTU that both the interface and the route carry. */
uint32_t rv_route_path_mtu(const struct rv_route *route);
/* If the path is unresolved, this leaves the reason as the last error and returns true. */
bool rv_route_explain(const struct rv_route *route);
/* If `mtu` does not fit the interface or the route, sets the last error and returns true. */
bool rv_route_explain_mtu(const struct rv_route *route, uint32_t mtu);

#endif
