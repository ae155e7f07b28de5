/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks an address vector, finds its next hop, prebuilds its headers, and follows changes. */

#include <errno.h>

#include "diag/error.h"
#include "host/loopback.h"
#include "host/underlay.h"
#include "net/fib.h"
#include "net/membership.h"
#include "wire/entropy.h"

#define MAX_SL 15

#define MS UINT64_C(1000000)
/* After a change, routes are looked up in batches, which bounds the length of a poll. */
#define STALE_BATCH 16
#define STALE_INTERVAL_NS (1 * MS)
/*
 * The kernel does not announce redirects, learnt MTUs or sysctls. A periodic pass finds them,
 * with one lookup at a time.
 */
#define PASS_INTERVAL_NS (5000 * MS)
#define UNCHECKED_INTERVAL_NS (100 * MS)

static int
check_av(const struct rv_host *host, const struct rove_av *av, struct in6_addr *source)
{
	int ret = rv_host_gid(host, av->sgid_index, source);

	if (ret < 0)
		return ret;
	if (av->sl > MAX_SL)
		return rv_fail(EINVAL, "sl is %u; the most is %u", av->sl, MAX_SL);
	if (av->flow_label > RTE_IPV6_HDR_FL_MASK)
		return rv_fail(EINVAL, "flow_label is %#x; it has 20 bits", av->flow_label);
	if (IN6_IS_ADDR_UNSPECIFIED(&av->dgid))
		return rv_fail(EINVAL, "the peer's GID is all zeros");
	if (rv_is_ipv6(source) != rv_is_ipv6(&av->dgid))
		return rv_fail(
			EINVAL,
			"our GID %u is %s and the peer's is %s: choose GIDs of one IP version",
			av->sgid_index, rv_address_text(source), rv_address_text(&av->dgid));
	return 0;
}

unsigned int
rv_route_source(const struct rv_interface *interface, const struct in6_addr *peer)
{
	struct in6_addr source;

	/* ::1 is not looked up: "localhost" may resolve to it whatever family the peer has. */
	if (interface->resolution == RV_RESOLVE_KERNEL && !IN6_IS_ADDR_LOOPBACK(peer) &&
	    !rv_interface_owns(interface, peer) && rv_fib_source(interface, peer, &source) &&
	    rv_interface_owns(interface, &source))
		peer = &source;
	return rv_interface_select(interface, peer);
}

static const struct rv_interface *
interface_of(const struct rv_route *route)
{
	return route->outer ? &route->host->underlay->interface : &route->host->interface;
}

static bool
needs_neighbour(const struct rv_route *route)
{
	return !rv_is_multicast(&route->flow.dst) &&
	       !rv_interface_owns(interface_of(route), &route->flow.dst);
}

static int
find_next_hop(const struct rv_route *route, struct rv_next_hop *hop)
{
	const struct rv_interface *interface = interface_of(route);
	const struct rv_flow *flow = &route->flow;

	*hop = (struct rv_next_hop){.address = flow->dst};
	if (!needs_neighbour(route))
		return 0;
	if (!rv_interface_owns(interface, &flow->src))
		return rv_fail(EADDRNOTAVAIL, "%s is no longer an address of %s",
			       rv_address_text(&flow->src), route->host->name);
	switch (interface->resolution) {
	case RV_RESOLVE_KERNEL:
		return rv_fib_route(interface, flow, hop);
	case RV_RESOLVE_OWN:
		return rv_interface_route(interface, &flow->dst, &hop->address);
	default:
		return rv_fail(
			ENETUNREACH,
			"%s does not reach %s, but only Rove on this machine: use a network interface as the device",
			route->host->name, rv_address_text(&flow->dst));
	}
}

/* Completes the route's next hop and gives its neighbour, and changes nothing in the route. */
static int
find_neighbour(const struct rv_route *route, struct rv_next_hop *hop,
	       struct rv_neighbour **neighbour)
{
	const struct rv_interface *interface = interface_of(route);

	*neighbour = NULL;
	hop->hop_limit = route->hop_limit	?:
				 hop->hop_limit ?:
						  rv_interface_hop_limit(interface, &route->flow.dst);
	if (!needs_neighbour(route))
		return rv_loopback_prepare(route->host);
	*neighbour = rv_neighbour_get(route->host, interface, &route->flow, &hop->address);
	return *neighbour != NULL ? 0 : -ENOMEM;
}

static void
change_neighbour(struct rv_route *route, struct rv_neighbour *neighbour)
{
	struct rv_neighbour *before = route->neighbour;

	if (before != NULL)
		LIST_REMOVE(route, link);
	if (neighbour != NULL)
		LIST_INSERT_HEAD(&neighbour->routes, route, link);
	route->neighbour = neighbour;
	if (before != NULL && LIST_EMPTY(&before->routes))
		rv_neighbour_free(before);
}

static bool
is_tunnel_down(const struct rv_route *route)
{
	const struct rv_underlay *underlay = route->host->underlay;

	return underlay != NULL && !route->outer && !underlay->path.resolved;
}

/* The route whose port, addresses and neighbour the packets of this one take. */
static const struct rv_route *
way_of(const struct rv_route *route)
{
	return rv_route_has_migrated(route) ? route->member->group->alternate : route;
}

void
rv_route_update(struct rv_route *route)
{
	const struct rv_route *way = way_of(route);
	const struct rv_neighbour *neighbour = way->neighbour;
	struct rte_ether_addr mac = interface_of(route)->mac;

	if (neighbour != NULL)
		mac = neighbour->mac;
	else if (rv_is_multicast(&route->flow.dst))
		mac = rv_multicast_mac(&route->flow.dst);
	if (neighbour != NULL && (!neighbour->resolved || way->unreachable || is_tunnel_down(way)))
		route->path->resolved = false;
	else
		rv_path_set_mac(route->path, &mac);
	route->ops->changed(route);
}

static void
build_path(struct rv_route *route)
{
	const struct rv_route *way = way_of(route);
	const struct rv_interface *interface = interface_of(way);
	struct rv_path_attr attr = {
		.src_mac = interface->udp_sockets && way->hop.multipath ? rv_any_interface_mac :
									  interface->mac,
		.src = way->flow.src,
		.dst = way->flow.dst,
		.flow_label = route->flow_label,
		.src_port = route->flow.src_port,
		.vlan = interface->vlan,
		.priority = route->priority,
		.traffic_class = route->flow.traffic_class,
		.hop_limit = route->hop_limit ?: way->hop.hop_limit,
	};

	if (way != route)
		attr.src_port = rv_interface_source_port(interface,
							 attr.src_port % (1u << RV_ENTROPY_BITS));
	rv_path_init(route->path, &attr);
	route->path->port = way != route ? way->path->port : 0;
	route->path->own_slot =
		rv_interface_owns(interface, &attr.dst) ? route->host->link->slot : RV_SLOTS;
	rv_route_update(route);
}

static void
take_hop(struct rv_route *route, const struct rv_next_hop *hop, struct rv_neighbour *neighbour)
{
	route->hop = *hop;
	change_neighbour(route, neighbour);
	build_path(route);
}

static bool
carries(const struct rv_route *alternate, uint32_t mtu)
{
	return alternate != NULL && rv_route_path_mtu(alternate) >= mtu;
}

void
rv_route_join(struct rv_route *route, struct rv_route_group *group, uint32_t mtu)
{
	struct rv_route_member *member =
		rv_alloc(route->host->heap, sizeof(*member), "a route's place in its group");

	if (member == NULL)
		return;
	*member = (struct rv_route_member){.route = route,
					   .group = group,
					   .mtu = mtu,
					   .migrated = carries(group->alternate, mtu)};
	LIST_INSERT_HEAD(&group->members, member, link);
	route->member = member;
	if (member->migrated)
		build_path(route);
}

static void
remove_member(struct rv_route *route)
{
	struct rv_route_member *member = route->member;

	if (member == NULL)
		return;
	route->member = NULL;
	LIST_REMOVE(member, link);
	if (LIST_EMPTY(&member->group->members))
		member->group->emptied(member->group);
	rv_free(member);
}

void
rv_route_leave(struct rv_route *route)
{
	bool had_migrated = rv_route_has_migrated(route);

	remove_member(route);
	if (had_migrated)
		build_path(route);
}

/* No alternate carries such an MTU. */
void
rv_route_pin(struct rv_route *route)
{
	if (route->member != NULL)
		route->member->mtu = UINT32_MAX;
	if (!rv_route_has_migrated(route))
		return;
	route->member->migrated = false;
	build_path(route);
}

void
rv_route_group_migrate(struct rv_route_group *group, const struct rv_route *alternate)
{
	const struct rv_route *before = group->alternate;
	struct rv_route_member *member;

	group->alternate = alternate;
	LIST_FOREACH(member, &group->members, link) {
		bool migrated = carries(alternate, member->mtu);
		bool moves = migrated != member->migrated || (migrated && alternate != before);

		if (!migrated && !member->migrated)
			continue;
		member->migrated = migrated;
		build_path(member->route);
		if (moves && member->route->ops->migrated != NULL)
			member->route->ops->migrated(member->route);
	}
}

static void
schedule_check(struct rv_host *host)
{
	struct rv_routes *routes = &host->routes;

	if (routes->stale > 0)
		rv_host_fire_within(host, &routes->timer, STALE_INTERVAL_NS);
	else if (routes->count > 0 && rv_port_interface(host)->resolution == RV_RESOLVE_KERNEL)
		rv_host_fire_within(host, &routes->timer,
				    routes->unchecked > 0 ? UNCHECKED_INTERVAL_NS :
							    PASS_INTERVAL_NS);
}

static void
add_route(struct rv_route *route, struct rv_host *host)
{
	if (route->host != NULL)
		return;
	route->host = host;
	TAILQ_INSERT_TAIL(&host->routes.all, route, host_link);
	host->routes.count++;
	schedule_check(host);
}

int
rv_route_set(struct rv_route *route, struct rv_host *host, const struct rove_av *av, uint32_t flow)
{
	struct rv_route wanted = {
		.host = host,
		.hop_limit = av->hop_limit,
		.flow = {.dst = av->dgid,
			 .src_port = rv_interface_source_port(&host->interface, flow),
			 .dst_port = RV_ROCE_UDP_PORT,
			 .traffic_class = av->traffic_class},
	};
	struct rv_neighbour *neighbour;
	struct rv_next_hop hop;
	int ret = check_av(host, av, &wanted.flow.src);

	if (ret != 0)
		return ret;
	ret = find_next_hop(&wanted, &hop);
	/* A port that is down has no routes, but the connection may migrate to another. */
	wanted.unreachable =
		ret != 0 && host->has_alternate != NULL && host->has_alternate(host, &wanted.flow);
	if (ret == 0 || wanted.unreachable)
		ret = find_neighbour(&wanted, &hop, &neighbour);
	if (ret != 0)
		return ret;
	remove_member(route);
	route->unreachable = wanted.unreachable;
	route->flow = wanted.flow;
	route->hop_limit = av->hop_limit;
	route->flow_label = av->flow_label;
	route->priority = av->sl % 8;
	add_route(route, host);
	take_hop(route, &hop, neighbour);
	return 0;
}

int
rv_route_start(struct rv_route *route, struct rv_host *host)
{
	struct rv_neighbour *neighbour;
	struct rv_next_hop hop;
	int ret;

	add_route(route, host);
	ret = find_next_hop(route, &hop) ?: find_neighbour(route, &hop, &neighbour);
	if (ret != 0)
		return ret;
	route->unreachable = false;
	take_hop(route, &hop, neighbour);
	return 0;
}

void
rv_route_clear(struct rv_route *route)
{
	struct rv_routes *routes;

	if (route->host == NULL)
		return;
	routes = &route->host->routes;
	remove_member(route);
	change_neighbour(route, NULL);
	TAILQ_REMOVE(&routes->all, route, host_link);
	route->host = NULL;
	if (--routes->count == 0) {
		routes->stale = routes->unchecked = 0;
		rv_timer_stop(&routes->timer);
	}
}

/*
 * Looks up the first route again. If that fails, the route keeps its neighbour, and its owner waits
 * as for an unresolved neighbour.
 */
static void
check_first(struct rv_host *host)
{
	struct rv_route *route = TAILQ_FIRST(&host->routes.all);
	int ret;

	TAILQ_REMOVE(&host->routes.all, route, host_link);
	TAILQ_INSERT_TAIL(&host->routes.all, route, host_link);
	if (route->outer)
		rv_underlay_choose_source(host);
	ret = rv_route_start(route, host);
	/* A lack of descriptors or memory says nothing of the route. A later pass tries again. */
	if (ret == 0 || ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM || ret == -ENOBUFS)
		return;
	route->unreachable = true;
	rv_route_update(route);
}

static void
check_routes(struct rv_timer *timer)
{
	struct rv_host *host = container_of(timer, struct rv_host, routes.timer);
	struct rv_routes *routes = &host->routes;

	if (routes->stale > 0) {
		routes->stale = RTE_MIN(routes->stale, routes->count);
		for (int i = 0; i < STALE_BATCH && routes->stale > 0; i++, routes->stale--)
			check_first(host);
	} else {
		if (routes->unchecked == 0) {
			rv_monitor_read_hop_limits(host);
			routes->unchecked = routes->count;
		}
		routes->unchecked = RTE_MIN(routes->unchecked, routes->count) - 1;
		check_first(host);
	}
	schedule_check(host);
}

void
rv_routes_init(struct rv_routes *routes)
{
	TAILQ_INIT(&routes->all);
	routes->timer = (struct rv_timer){.expires = RV_NEVER, .fire = check_routes};
}

void
rv_routes_invalidate(struct rv_host *host)
{
	host->routes.stale = host->routes.count;
	schedule_check(host);
}

static void
recheck(struct rv_route *route)
{
	struct rv_routes *routes = &route->host->routes;

	if (route->neighbour == NULL)
		return;
	rv_neighbour_recheck(route->neighbour);
	if (interface_of(route)->resolution != RV_RESOLVE_KERNEL)
		return;
	TAILQ_REMOVE(&routes->all, route, host_link);
	TAILQ_INSERT_HEAD(&routes->all, route, host_link);
	routes->stale = RTE_MIN(routes->stale + 1, routes->count);
	rv_host_fire_within(route->host, &routes->timer, UNCHECKED_INTERVAL_NS);
}

void
rv_route_recheck(struct rv_route *route)
{
	if (route->host == NULL)
		return;
	recheck(route);
	if (route->host->underlay != NULL)
		recheck(&route->host->underlay->route);
}

uint32_t
rv_route_path_mtu(const struct rv_route *route)
{
	const struct rv_host *host = route->host;
	const struct rv_route *limiting = host->underlay ? &host->underlay->route : route;
	uint32_t overhead = rv_roce_overhead(route->path->ipv6) + host->interface.tunnel_overhead;
	uint32_t mtu = rv_host_path_mtu(host, route->path->ipv6);

	while (limiting->hop.mtu != 0 && mtu > RV_MIN_MTU && mtu + overhead > limiting->hop.mtu)
		mtu /= 2;
	return mtu;
}

bool
rv_route_explain(const struct rv_route *route)
{
	struct rv_next_hop hop;

	if (route->host == NULL || route->path->resolved)
		return false;
	if (is_tunnel_down(route))
		route = &route->host->underlay->route;
	if (route->unreachable && find_next_hop(route, &hop) < 0)
		return true;
	if (!route->host->monitor.port.up)
		rv_explain("the port's link is down: check the cable and the switch");
	else if (route->host->underlay != NULL && !route->outer)
		rv_explain(
			"the neighbour %s is unresolved in the tunnel: check the address, and that the far end has the same VNI and UDP port 4789, and us as its remote",
			rv_address_text(&route->hop.address));
	else
		rv_explain(
			"the %s %s is unresolved, so nothing was sent: check the address%s, the VLAN and the cable",
			route->outer ? "tunnel's next hop" : "neighbour",
			rv_address_text(&route->hop.address), route->outer ? " in vxlan=" : "");
	return true;
}

bool
rv_route_explain_mtu(const struct rv_route *route, uint32_t mtu)
{
	if (route->host == NULL || mtu <= rv_route_path_mtu(route))
		return false;
	if (mtu > rv_host_path_mtu(route->host, route->path->ipv6))
		rv_explain("path MTU %u does not fit the Ethernet MTU %u that %s now has", mtu,
			   rv_port_interface(route->host)->mtu, route->host->name);
	else
		rv_explain("path MTU %u does not fit the route to %s: use %u", mtu,
			   rv_address_text(&route->flow.dst), rv_route_path_mtu(route));
	return true;
}
