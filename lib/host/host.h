/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One worker's IP host: its addresses, routes, neighbours and multicast groups. Each worker has its
 * own, so that it takes no lock to send. Only the GID table is the whole device's.
 */
#ifndef RV_HOST_HOST_H
#define RV_HOST_HOST_H

#include "host/monitor.h"
#include "host/neighbour.h"
#include "host/route.h"
#include "queue/context.h"

struct rv_host {
	/* These belong to the worker or to its device. */
	struct rv_ctx *ctx;
	struct rv_wheel *wheel;
	struct rv_link *link;
	const struct rv_heap *heap;
	const char *name;
	struct rv_gids *gids;
	/* If set, it says whether another port may reach a flow's peer while this one cannot. */
	bool (*has_alternate)(struct rv_host *host, const struct rv_flow *flow);

	struct rv_loopback *loopback; /* NULL until a path needs it */
	struct rv_underlay *underlay; /* NULL without a tunnel */
	struct rv_interface interface;
	bool inspected; /* it has no port, and can have no objects */
	LIST_HEAD(, rv_group) groups;
	uint32_t group_count;
	struct rv_monitor monitor;
	struct rv_routes routes;
	struct rv_neighbours neighbours;
};

/* In these two, `interface` is the host's own, or its tunnel's underlay. */
void rv_host_send(struct rv_host *host, const struct rv_interface *interface, const uint8_t *frame,
		  uint32_t len);
/* Takes a frame that is not RoCE, and returns its counter. */
__rte_cold enum rv_counter rv_host_input(struct rv_host *host, const struct rv_interface *interface,
					 const struct rv_frame *frame);

/* The largest path MTU that the interface carries to a peer of this family. */
uint32_t rv_host_path_mtu(const struct rv_host *host, bool ipv6);
int rv_host_gid(const struct rv_host *host, uint32_t index, struct in6_addr *gid);
/* Fails if the host is that of rove_device_inspect(). */
int rv_host_check_open(const struct rv_host *host);

static inline void
rv_host_fire_in(struct rv_host *host, struct rv_timer *timer, uint64_t delay_ns)
{
	rv_timer_set(host->wheel, timer, host->ctx->now + rv_ticks(host->ctx, delay_ns));
}

/* As rv_host_fire_in(), unless the timer is due sooner. */
static inline void
rv_host_fire_within(struct rv_host *host, struct rv_timer *timer, uint64_t delay_ns)
{
	if (host->ctx->now + rv_ticks(host->ctx, delay_ns) < timer->expires)
		rv_host_fire_in(host, timer, delay_ns);
}

/* The most that headers and the ICRC add to a payload, within the Ethernet MTU. */
static inline uint32_t
rv_roce_overhead(bool ipv6)
{
	return RV_MAX_OVERHEAD -
	       (ipv6 ? 0 : sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr));
}

/* Whether a packet with these addresses is for us, and comes from a host that can be answered. */
bool rv_host_may_answer(const struct rv_host *host, const struct in6_addr *source,
			const struct in6_addr *destination, bool ipv6);
/*
 * Makes the path for a reply to `frame`, which goes to its source MAC address and so needs no
 * route. `attr` has the reply's addresses, source port and traffic class.
 */
void rv_host_reverse_path(const struct rv_host *host, const uint8_t *frame,
			  struct rv_path_attr attr, struct rv_path *path);

#endif
