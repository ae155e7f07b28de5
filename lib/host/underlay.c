/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects a tunnel to the host's routes and neighbours, which serve underlay and overlay. */

#include "host/underlay.h"

#include <errno.h>

#include "diag/error.h"

static enum rv_counter
take_outside(void *context, const struct rv_frame *frame)
{
	struct rv_host *host = context;
	enum rv_counter verdict = rv_host_input(host, &host->underlay->interface, frame);

	return verdict == RV_DROP_NOT_ROCE ? RV_DROP_NOT_TUNNEL : verdict;
}

static int
create(struct rv_host *host)
{
	if (host->underlay == NULL)
		host->underlay = rv_alloc(host->heap, sizeof(*host->underlay), "a tunnel");
	return host->underlay != NULL ? 0 : -ENOMEM;
}

int
rv_underlay_wrap(struct rv_host *host, const struct rv_link_attr *attr, struct rv_link **link)
{
	int ret = create(host) ?: rv_tunnel_wrap(attr, take_outside, host, link);

	if (ret == 0) {
		host->underlay->tunnel = *link;
		host->underlay->several_workers = attr->workers > 1;
	}
	return ret;
}

void
rv_underlay_follow_mtu(struct rv_host *host)
{
	uint32_t outside = host->underlay->interface.mtu;

	host->interface.mtu = outside - RTE_MIN(outside, (uint32_t)host->interface.tunnel_overhead);
}

static void
move_inside(struct rv_host *host, const struct rv_tunnel_spec *spec)
{
	struct rv_interface *inside = &host->interface;

	host->underlay->interface = *inside;
	host->underlay->shares_addresses = spec->address_count == 0;
	if (inside->resolution == RV_RESOLVE_KERNEL)
		inside->resolution = RV_RESOLVE_OWN;
	inside->underlay = inside->udp_sockets = false;
	inside->tunnel_overhead = RV_MAX_TUNNEL_OVERHEAD;
	if (!rv_is_ipv6(&spec->remote))
		inside->tunnel_overhead -=
			sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr);
	inside->vlan = 0;
	inside->ifindex = 0;
	if (spec->address_count > 0) {
		inside->address_count = spec->address_count;
		memcpy(inside->addresses, spec->addresses, sizeof(spec->addresses));
	}
	host->gids->interface = *inside;
	rv_underlay_follow_mtu(host);
}

void
rv_underlay_choose_source(struct rv_host *host)
{
	const struct rv_interface *outside = &host->underlay->interface;
	struct rv_flow *flow = &host->underlay->route.flow;
	const struct in6_addr *source;

	if (rv_interface_owns(outside, &flow->src))
		return;
	source = &outside->addresses[rv_route_source(outside, &flow->dst)].address;
	/* After an outage the link-local address is the first to return. */
	if (rv_interface_owns(outside, source) && rv_is_ipv6(source) == rv_is_ipv6(&flow->dst) &&
	    (IN6_IS_ADDR_LINKLOCAL(&flow->dst) || !IN6_IS_ADDR_LINKLOCAL(source)))
		flow->src = *source;
}

static int
check_ends(const struct rv_interface *outside, const struct rv_flow *flow)
{
	bool own = rv_interface_owns(outside, &flow->dst);

	if (outside->resolution == RV_RESOLVE_NOTHING && !own)
		return rv_fail(
			EINVAL,
			"the device stays on this machine, so vxlan= takes 127.0.0.1 or ::1");
	if (outside->resolution != RV_RESOLVE_NOTHING && own)
		return rv_fail(EINVAL, "%s is our own address: vxlan= takes that of the far end",
			       rv_address_text(&flow->dst));
	if (IN6_IS_ADDR_UNSPECIFIED(&flow->src))
		return rv_fail(EINVAL, "the device has no address of the IP version of %s: add one",
			       rv_address_text(&flow->dst));
	return 0;
}

/* Updates the tunnel layer's outer header after the route to the far end has changed. */
static void
follow_route(struct rv_route *outer)
{
	struct rv_host *host = outer->host;
	struct rv_underlay *underlay = host->underlay;
	struct rv_route *route;

	rv_tunnel_set_path(underlay->tunnel,
			   &(struct rv_tunnel){.vni = underlay->vni,
					       .local = underlay->route.flow.src,
					       .remote = underlay->route.flow.dst,
					       .mac = underlay->interface.mac,
					       .vlan = underlay->interface.vlan},
			   &underlay->path);
	if (underlay->was_resolved == underlay->path.resolved)
		return;
	underlay->was_resolved = underlay->path.resolved;
	TAILQ_FOREACH(route, &host->routes.all, host_link) {
		if (route->outer || route->neighbour == NULL)
			continue;
		rv_route_update(route);
		/* The neighbour's solicitations were dropped until now. */
		if (underlay->path.resolved)
			rv_neighbour_recheck(route->neighbour);
	}
}

static const struct rv_route_ops route_ops = {.changed = follow_route};

int
rv_underlay_start(struct rv_host *host, const struct rv_tunnel_spec *spec)
{
	struct rv_underlay *underlay;
	int ret = create(host);

	if (ret < 0)
		return ret;
	move_inside(host, spec);
	underlay = host->underlay;
	if (underlay->tunnel == NULL)
		return 0;
	/* All that a single worker sends goes to the far end, and not back as on a shared link. */
	host->link->shared &=
		underlay->several_workers || underlay->interface.resolution == RV_RESOLVE_NOTHING;
	underlay->vni = spec->vni;
	underlay->route = (struct rv_route){
		.path = &underlay->path,
		.ops = &route_ops,
		.outer = true,
		.flow = {.dst = spec->remote,
			 .src_port = rv_vxlan_source_port(spec->vni),
			 .dst_port = RTE_VXLAN_DEFAULT_PORT},
	};
	rv_underlay_choose_source(host);
	return check_ends(&underlay->interface, &underlay->route.flow) ?:
		       rv_route_start(&underlay->route, host);
}

void
rv_underlay_close(struct rv_host *host)
{
	if (host->underlay != NULL)
		rv_route_clear(&host->underlay->route);
	rv_free(host->underlay);
}
