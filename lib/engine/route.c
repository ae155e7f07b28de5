/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks an address vector, finds its next hop, and prebuilds its headers. */

#include <errno.h>

#include "diag/error.h"
#include "engine/device.h"
#include "engine/sized.h"
#include "net/kernel.h"
#include "net/membership.h"

#define DEFAULT_HOP_LIMIT 64
#define MAX_SL 15
/* RoCEv2 keeps its source ports here. A connection has one, so that ECMP keeps it in order. */
#define SOURCE_PORT_BASE 0xc000

static int
check_av(const struct rove_device *device, const struct rove_av *av, struct in6_addr *source)
{
	int ret =
		RV_CHECK_RESERVED(av, "rove_av") ?: rove_device_gid(device, av->sgid_index, source);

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

static int
find_neighbour(struct rove_device *device, const struct rv_path_attr *attr,
	       struct rv_neighbour **neighbour)
{
	struct in6_addr next_hop;
	int ret;

	switch (device->interface.resolution) {
	case RV_RESOLVE_KERNEL:
		ret = rv_kernel_route(&device->interface, &attr->dst, &next_hop);
		break;
	case RV_RESOLVE_OWN:
		ret = rv_interface_route(&device->interface, &attr->dst, &next_hop);
		break;
	default:
		return rv_fail(
			ENETUNREACH,
			"%s does not reach %s, but only Rove on this machine: use a network interface as the device",
			device->name, rv_address_text(&attr->dst));
	}
	if (ret < 0)
		return ret;
	*neighbour = rv_neighbour_get(device, &attr->src, &next_hop);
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

int
rv_route_set(struct rv_route *route, struct rove_device *device, const struct rove_av *av,
	     uint32_t flow)
{
	bool own = rv_interface_owns(&device->interface, &av->dgid),
	     group = rv_is_multicast(&av->dgid);
	struct rte_ether_addr mac = group ? rv_multicast_mac(&av->dgid) : device->interface.mac;
	struct rv_neighbour *neighbour = NULL;
	struct rv_path_attr attr = {
		.src_mac = device->interface.mac,
		.dst = av->dgid,
		.flow_label = av->flow_label,
		.src_port = SOURCE_PORT_BASE | flow,
		.vlan = device->interface.vlan,
		.priority = av->sl % 8,
		.traffic_class = av->traffic_class,
		.hop_limit = av->hop_limit != 0 ? av->hop_limit : DEFAULT_HOP_LIMIT,
	};
	int ret = check_av(device, av, &attr.src);

	if (ret == 0)
		ret = own || group ? rv_loopback_prepare(&device->worker) :
				     find_neighbour(device, &attr, &neighbour);
	if (ret < 0)
		return ret;

	change_neighbour(route, neighbour);
	rv_path_init(route->path, &attr);
	route->path->own_slot = own ? device->worker.link->slot : RV_SLOTS;
	if (route->qp != NULL)
		route->qp->rc.req.holds |= RV_HOLD_PATH;
	if (neighbour == NULL || neighbour->resolved)
		rv_route_resolve(route, neighbour != NULL ? &neighbour->mac : &mac);
	return 0;
}

void
rv_route_clear(struct rv_route *route)
{
	change_neighbour(route, NULL);
}

void
rv_route_resolve(struct rv_route *route, const struct rte_ether_addr *mac)
{
	rv_path_set_mac(route->path, mac);
	if (route->qp != NULL) {
		route->qp->rc.req.holds &= ~RV_HOLD_PATH;
		rv_worker_schedule(route->qp);
	}
}

void
rv_route_suspend(struct rv_route *route)
{
	route->path->resolved = false;
	if (route->qp != NULL)
		route->qp->rc.req.holds |= RV_HOLD_PATH;
}
