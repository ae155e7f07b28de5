/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that find the way to a peer: resolving its address, and then the route. */

#include <ifaddrs.h>
#include <net/if.h>

#include "rdmacm/cm.h"

#define PACKET_LIFE_TIME 16
#define FLOW_LABEL_MASK 0xfffff

static int
resolve_in_rove(struct vb_cm_call *call, const struct in6_addr *gid)
{
	struct sockaddr_in6 peer = vb_cm_address_of(gid, call->resolve.dst_addr.sin6_port);
	struct vb_cm_id *id = call->id;
	int ret = rove_cm_resolve(id->rove, (struct sockaddr *)&peer) ?:
			  rove_cm_resolve_mac(id->rove, call->resolve.timeout_ms);

	if (ret == 0)
		id->state = VB_CM_ADDR_QUERY;
	return ret;
}

/*
 * For a peer that rove0 has no route to, which rove_last_error() explains. As in Linux, the call
 * fails if the host has none either, and otherwise an event tells of the failure.
 */
static int
resolve_elsewhere(struct vb_cm_call *call, const struct in6_addr *own)
{
	const struct sockaddr_in6 *named = &call->resolve.dst_addr;
	bool shm = vb_cm_is_loopback(own);
	int ret;

	if (!call->id->on_device && vb_cm_try_kernel(call) == 0)
		return 0;
	if (shm && vb_cm_probe(named, false) == 0)
		return vb_check_and_report(resolve_in_rove(call, own));
	ret = vb_cm_probe(named, true);
	if (ret == EMFILE || ret == ENFILE)
		return vb_refuse(ret, "cannot create a socket to look the address up");
	vb_check_and_report(-ENETUNREACH);
	if (ret != 0)
		return ret;
	/* On shm no peer has the address. Otherwise the peer is reached by another device. */
	return vb_cm_report(call->id, ROVE_CM_EVENT_ADDR_ERROR, shm ? -ETIMEDOUT : -ENODEV) !=
			       NULL ?
		       0 :
		       ENOMEM;
}

/* A link-local peer's scope chooses the interface, and so the device, of an ID that has none. */
static int
resolve_in_other_scope(struct vb_cm_call *call)
{
	int ret;

	if (vb_cm_try_kernel(call) == 0)
		return 0;
	vb_notice("the link-local peer's scope is an interface that rove0 is not on");
	ret = vb_cm_probe(&call->resolve.dst_addr, true);
	if (ret != 0)
		return ret;
	return vb_cm_report(call->id, ROVE_CM_EVENT_ADDR_ERROR, -ENODEV) != NULL ? 0 : ENOMEM;
}

static bool
is_on_an_interface_that_is_up(const struct in6_addr *gid)
{
	struct ifaddrs *list = NULL;
	bool found = false;

	getifaddrs(&list);
	for (const struct ifaddrs *each = list; each != NULL && !found; each = each->ifa_next) {
		const struct sockaddr_in6 *address = (const void *)each->ifa_addr;
		struct in6_addr other;

		if (address == NULL || !vb_cm_is_ip(address) || !(each->ifa_flags & IFF_UP))
			continue;
		other = vb_cm_gid_of(address);
		found = IN6_ARE_ADDR_EQUAL(gid, &other);
	}
	freeifaddrs(list);
	return found;
}

/*
 * Linux looks the route of an unbound ID up without naming an interface, so that a peer without one
 * is not taken to be on the link. A port or a tunnel with its own addresses has its own routes.
 * An interface that is down has lost its routes, but another port may still reach the peer.
 */
static bool
lacks_kernel_route(const struct vb_cm_id *id, const struct in6_addr *own)
{
	return !id->on_device && vb_cm_probe(&id->destination, true) == ENETUNREACH &&
	       is_on_an_interface_that_is_up(own);
}

int
vb_cm_resolve(struct vb_cm_call *call)
{
	const struct rdma_ucm_resolve_ip *command = &call->resolve;
	struct in6_addr gid = vb_cm_gid_of(&command->dst_addr), own;
	struct vb_cm_id *id = call->id;
	int ret = 0;

	if (!vb_cm_is_ip(&command->dst_addr) ||
	    (command->src_addr.sin6_family != AF_UNSPEC && !vb_cm_is_ip(&command->src_addr)))
		return vb_refuse(EINVAL, "an address must be of AF_INET or AF_INET6");
	if (id->state == VB_CM_IDLE)
		ret = vb_cm_bind_client(call);
	if (ret != 0 || id->foreign)
		return ret;
	if (id->state != VB_CM_BOUND)
		return vb_refuse(EINVAL, "an ID resolves one address, and not after it listens");
	if (id->source.sin6_family != command->dst_addr.sin6_family)
		return vb_refuse(EINVAL, "the ID's own address and its peer's differ in family");

	id->destination = command->dst_addr;
	if (vb_is_multicast(&gid)) {
		id->state = VB_CM_HAS_ADDR;
		id->on_device = true;
		return vb_cm_report(id, ROVE_CM_EVENT_ADDR_RESOLVED, 0) != NULL ? 0 : ENOMEM;
	}
	/* As in Linux, a loopback address or a wildcard means this host, on any device. */
	own = vb_cm_own_gid(&gid);
	if (vb_cm_is_loopback(&gid) || vb_cm_is_wildcard(&gid)) {
		gid = own;
	} else if (!id->on_device && !vb_cm_is_loopback(&own) &&
		   !vb_cm_is_in_scope(&id->destination)) {
		return resolve_in_other_scope(call);
	} else if (lacks_kernel_route(id, &own)) {
		vb_notice("the kernel has no route to the peer: see 'ip route'");
		return ENETUNREACH;
	}
	ret = resolve_in_rove(call, &gid);
	return ret == -ENETUNREACH ? resolve_elsewhere(call, &own) : vb_check_and_report(ret);
}

int
vb_cm_set_path(struct vb_cm_id *id, const struct vb_cm_path *path)
{
	if (id->state != VB_CM_HAS_ADDR)
		return vb_refuse(EINVAL, "a route is resolved once, after the address");
	if (vb_cm_report(id, VB_CM_ROUTE_RESOLVED, 0) == NULL)
		return ENOMEM;
	id->path = *path;
	id->state = VB_CM_HAS_ROUTE;
	return 0;
}

/* The program's flow label, or else Linux's hash of the ports, which spreads load over ECMP. */
static uint32_t
choose_flow_label(const struct vb_cm_id *id)
{
	struct rove_cm_info info = vb_cm_describe(id);
	uint32_t own_port = ntohs(((struct sockaddr_in6 *)&info.local)->sin6_port);
	uint32_t given = id->source.sin6_family == AF_INET6 ? ntohl(id->source.sin6_flowinfo) : 0;

	return (given & FLOW_LABEL_MASK) ?:
		       (own_port * 31 + ntohs(id->destination.sin6_port)) & FLOW_LABEL_MASK;
}

/* The type of service is sampled here. Setting it later changes nothing. */
int
vb_cm_resolve_route(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	uint8_t timeout = id->options[RDMA_OPTION_ID_ACK_TIMEOUT].byte;
	struct in6_addr source = vb_cm_source_gid(id);
	struct vb_cm_path path = {
		.flow_label = choose_flow_label(id),
		.traffic_class = id->options[RDMA_OPTION_ID_TOS].byte,
		.packet_life_time = timeout != 0 ? timeout - 1 : PACKET_LIFE_TIME,
	};

	if (call->route.timeout_ms == 0)
		return vb_refuse(EINVAL, "resolving a route needs a timeout above 0");
	if (id->state == VB_CM_HAS_ADDR && !vb_cm_is_loopback(&source))
		path.sl = vb_cm_service_level(vb_port_describe()->ifindex, path.traffic_class);
	return vb_cm_set_path(id, &path);
}
