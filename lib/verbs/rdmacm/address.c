/* SPDX-License-Identifier: BSD-3-Clause */
/* Classifies the addresses that a program names, and describes an ID's addresses and route. */

#include <unistd.h>

#include <rte_common.h>

#include "rdmacm/cm.h"

#define SELECTOR_EXACTLY 2

bool
vb_cm_is_ip(const struct sockaddr_in6 *address)
{
	return address->sin6_family == AF_INET || address->sin6_family == AF_INET6;
}

struct in6_addr
vb_cm_gid_of(const struct sockaddr_in6 *address)
{
	struct in6_addr gid = {.s6_addr32 = {0, 0, htonl(0xffff)}};

	if (address->sin6_family != AF_INET)
		return address->sin6_addr;
	memcpy(&gid.s6_addr32[3], RTE_PTR_ADD(address, offsetof(struct sockaddr_in, sin_addr)),
	       sizeof(struct in_addr));
	return gid;
}

struct sockaddr_in6
vb_cm_address_of(const struct in6_addr *gid, in_port_t port)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = port};

	if (IN6_IS_ADDR_V4MAPPED(gid))
		memcpy(&address, &(struct sockaddr_in){AF_INET, port, {gid->s6_addr32[3]}, {0}},
		       sizeof(struct sockaddr_in));
	else
		address.sin6_addr = *gid;
	return address;
}

bool
vb_cm_is_wildcard(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? gid->s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(gid);
}

bool
vb_cm_is_loopback(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? gid->s6_addr[12] == IN_LOOPBACKNET :
					   IN6_IS_ADDR_LOOPBACK(gid);
}

bool
vb_cm_is_in_scope(const struct sockaddr_in6 *address)
{
	unsigned int ifindex;

	if (address->sin6_family != AF_INET6 || !IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr) ||
	    address->sin6_scope_id == 0)
		return true;
	ifindex = vb_port_describe()->ifindex;
	return ifindex == 0 || ifindex == address->sin6_scope_id;
}

int
vb_cm_probe(const struct sockaddr_in6 *address, bool connects)
{
	struct sockaddr_in6 any_port = *address;
	const struct sockaddr *name = (const struct sockaddr *)&any_port;
	int fd = socket(address->sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), ret;

	if (fd < 0)
		return errno;
	any_port.sin6_port = 0;
	ret = connects ? connect(fd, name, sizeof(any_port)) : bind(fd, name, sizeof(any_port));
	ret = ret == 0 ? 0 : errno;
	close(fd);
	return ret;
}

struct in6_addr
vb_cm_own_gid(const struct in6_addr *peer)
{
	struct in6_addr gid = in6addr_any;

	rove_device_gid(vb_process.device, rove_device_select_gid(vb_process.device, peer), &gid);
	return gid;
}

struct rove_cm_info
vb_cm_describe(const struct vb_cm_id *id)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	if (id->rove != NULL)
		rove_cm_query(id->rove, &info);
	return info;
}

struct in6_addr
vb_cm_source_gid(const struct vb_cm_id *id)
{
	struct rove_cm_info info = vb_cm_describe(id);
	struct in6_addr gid = vb_cm_gid_of((const struct sockaddr_in6 *)&info.local);

	if (!id->on_device || id->rove == NULL)
		return in6addr_any;
	if (!vb_cm_is_wildcard(&gid))
		return gid;
	/* Rove resolves no route to a group, and so has chosen no source. */
	gid = vb_cm_gid_of(&id->destination);
	return vb_cm_own_gid(&gid);
}

/* The program sees the address that it named, unless that left the choice to Rove. */
static struct sockaddr_in6
address_to_show(const struct sockaddr_in6 *named, const struct in6_addr *chosen, in_port_t port)
{
	struct in6_addr gid = vb_cm_gid_of(named);
	struct sockaddr_in6 address = *named;

	if (vb_cm_is_wildcard(&gid) && !vb_cm_is_wildcard(chosen))
		address = vb_cm_address_of(chosen, 0);
	address.sin6_port = port ?: named->sin6_port;
	return address;
}

static void
describe_path(const struct vb_cm_id *id, const struct rove_cm_info *info,
	      struct ib_user_path_rec *record)
{
	struct vb_cm_path path = id->path;

	if (id->passive)
		path = (struct vb_cm_path){info->av.flow_label, 0, info->av.traffic_class,
					   info->av.sl, RTE_MAX(info->timeout, 1u) - 1};
	record->flow_label = htonl(path.flow_label);
	record->reversible = 1;
	record->mtu = vb_mtu_code(path.mtu ?: info->path_mtu);
	record->hop_limit = info->av.hop_limit ?: VB_CM_HOP_LIMIT;
	record->traffic_class = path.traffic_class;
	record->numb_path = 1;
	record->sl = path.sl;
	record->mtu_selector = record->rate_selector = SELECTOR_EXACTLY;
	record->packet_life_time_selector = SELECTOR_EXACTLY;
	record->packet_life_time = path.packet_life_time;
}

static void
set_scope(struct sockaddr_in6 *address, unsigned int ifindex)
{
	if (address->sin6_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr))
		address->sin6_scope_id = address->sin6_scope_id ?: ifindex;
}

int
vb_cm_query_route(struct vb_cm_call *call)
{
	const struct vb_cm_id *id = call->id;
	struct rove_cm_info info = vb_cm_describe(id);
	const struct sockaddr_in6 *local = (const struct sockaddr_in6 *)&info.local;
	const struct sockaddr_in6 *peer = (const struct sockaddr_in6 *)&info.peer;
	struct in6_addr source = vb_cm_source_gid(id);
	struct rdma_ucm_query_route_resp response = {
		.src_addr = address_to_show(&id->source, &source, local->sin6_port),
		.dst_addr = address_to_show(&id->destination, &info.av.dgid, peer->sin6_port),
		.ibdev_index = UINT32_MAX,
	};
	const struct vb_port *port = vb_port_describe();

	response.dst_addr.sin6_family =
		response.dst_addr.sin6_family ?: response.src_addr.sin6_family;
	if (id->on_device) {
		set_scope(&response.src_addr, port->ifindex);
		set_scope(&response.dst_addr, port->ifindex);
		response.node_guid = port->guid;
		response.port_num = 1;
		response.num_paths = id->state >= VB_CM_HAS_ROUTE;
		response.ib_route[0].pkey = VB_DEFAULT_PKEY;
		memcpy(response.ib_route[0].sgid, &source, sizeof(source));
		memcpy(response.ib_route[0].dgid, &info.av.dgid, sizeof(info.av.dgid));
		describe_path(id, &info, &response.ib_route[0]);
	}
	return vb_cm_respond(call, call->query.response, &response, sizeof(response));
}
