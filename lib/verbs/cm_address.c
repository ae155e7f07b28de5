/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands about addresses: binding, listening, resolving, and multicast groups. */

#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "cm.h"

/* Rove counts a request until it is answered, and the kernel only until it is reported. */
#define LEAST_BACKLOG 1024
#define HOP_LIMIT 64
#define SELECTOR_EXACTLY 2
#define PACKET_LIFE_TIME 16

static bool
is_ip(const struct sockaddr_in6 *address)
{
	return address->sin6_family == AF_INET || address->sin6_family == AF_INET6;
}

static struct in6_addr
gid_of(const struct sockaddr_in6 *address)
{
	struct in6_addr gid = {.s6_addr32 = {0, 0, htonl(0xffff)}};

	if (address->sin6_family != AF_INET)
		return address->sin6_addr;
	memcpy(&gid.s6_addr32[3], RTE_PTR_ADD(address, offsetof(struct sockaddr_in, sin_addr)),
	       sizeof(struct in_addr));
	return gid;
}

static struct sockaddr_in6
address_of(const struct in6_addr *gid, in_port_t port)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = port};

	if (IN6_IS_ADDR_V4MAPPED(gid))
		memcpy(&address, &(struct sockaddr_in){AF_INET, port, {gid->s6_addr32[3]}, {0}},
		       sizeof(struct sockaddr_in));
	else
		address.sin6_addr = *gid;
	return address;
}

static bool
is_wildcard(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? gid->s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(gid);
}

static bool
is_group(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? IN_MULTICAST(ntohl(gid->s6_addr32[3])) :
					   IN6_IS_ADDR_MULTICAST(gid);
}

static bool
is_loopback(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? gid->s6_addr[12] == IN_LOOPBACKNET :
					   IN6_IS_ADDR_LOOPBACK(gid);
}

/* Whether one of the kernel's interfaces has it. */
static bool
is_this_hosts(const struct sockaddr_in6 *address)
{
	struct sockaddr_in6 any_port = *address;
	int fd = socket(address->sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool bound;

	any_port.sin6_port = 0;
	bound = fd >= 0 && bind(fd, (struct sockaddr *)&any_port, sizeof(any_port)) == 0;
	if (fd >= 0)
		close(fd);
	return bound;
}

static struct in6_addr
own_gid_for(const struct in6_addr *peer)
{
	struct in6_addr gid = in6addr_any;

	rove_device_gid(vb_process.device, rove_device_select_gid(vb_process.device, peer), &gid);
	return gid;
}

/*
 * rove0's own address in place of one that only means this host: a loopback address on any
 * device, as in the kernel, and on shm every address that the host has.
 */
static bool
find_alias(const struct sockaddr_in6 *address, struct sockaddr_in6 *alias)
{
	struct in6_addr gid = gid_of(address), own = own_gid_for(&gid);

	if (is_group(&gid) || !(is_loopback(&gid) || is_wildcard(&gid) ||
				(is_loopback(&own) && is_this_hosts(address))))
		return false;
	*alias = address_of(&own, address->sin6_port);
	return true;
}

static int
bring_to_rove(struct vb_cm_id *id)
{
	struct rove_cm_id_attr attr = {
		.size = sizeof(attr),
		.qp_type = id->qp_type == IBV_QPT_UD ? ROVE_QPT_UD : ROVE_QPT_RC,
		.port_space = id->port_space == RDMA_PS_IPOIB ? RDMA_PS_UDP : id->port_space,
		.context = id,
	};
	int ret;

	if (id->rove != NULL)
		return 0;
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_UD)
		return vb_refuse(EOPNOTSUPP, "rove0 has only RC and UD QPs");
	ret = vb_process_open() ?: vb_check(rove_cm_create(vb_process.device, &attr, &id->rove));
	if (ret == 0)
		vb_cm_watch();
	return ret;
}

/* An address that rove0 lacks is another device's, if the kernel knows one, or else an alias. */
static int
bind_source(struct vb_cm_call *call, const struct sockaddr_in6 *address)
{
	struct vb_cm_id *id = call->id;
	struct in6_addr gid = gid_of(address);
	struct sockaddr_in6 alias;
	int ret = rove_cm_bind(id->rove, (const struct sockaddr *)address);

	if (ret != -EADDRNOTAVAIL)
		return ret;
	if (!is_loopback(&gid) && vb_cm_try_kernel(call) == 0)
		return 0;
	if (!find_alias(address, &alias))
		return ret;
	ret = rove_cm_bind(id->rove, (struct sockaddr *)&alias);
	if (ret == 0)
		id->source = *address;
	return ret;
}

int
vb_cm_bind(struct vb_cm_call *call)
{
	int ret = bring_to_rove(call->id);

	if (ret != 0)
		return ret;
	ret = bind_source(call, &call->bind.addr);
	return ret == -EADDRINUSE ? vb_check_aloud(ret) : vb_check(ret);
}

int
vb_cm_listen(struct vb_cm_call *call)
{
	uint32_t backlog = RTE_MAX((int32_t)call->listen.backlog, LEAST_BACKLOG);

	return bring_to_rove(call->id) ?: vb_check(rove_cm_listen(call->id->rove, backlog));
}

static struct rove_cm_info
describe(const struct vb_cm_id *id)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	if (id->rove != NULL)
		rove_cm_query(id->rove, &info);
	return info;
}

/*
 * The address that ties the ID to rove0, or a wildcard. Binding to a loopback address ties it to
 * no network device, or libfabric would offer that address to its peers.
 */
static struct in6_addr
source_gid(const struct vb_cm_id *id, const struct rove_cm_info *info)
{
	struct in6_addr gid = gid_of((const struct sockaddr_in6 *)&info->local);
	struct in6_addr named = gid_of(&id->source);

	if (is_loopback(&named) && !is_loopback(&gid) && info->peer.ss_family == AF_UNSPEC)
		return in6addr_any;
	if (is_wildcard(&gid) && is_ip(&id->destination)) {
		gid = gid_of(&id->destination);
		return own_gid_for(&gid);
	}
	return gid;
}

/* Returns as Rove's calls do. A group needs no route. */
static int
resolve_destination(struct vb_cm_call *call, bool bound)
{
	const struct sockaddr_in6 *address = &call->resolve.dst_addr;
	struct in6_addr gid = gid_of(address);
	struct vb_cm_id *id = call->id;
	struct sockaddr_in6 alias;
	int ret = 0;

	if (!is_loopback(&gid) && !is_wildcard(&gid) && !is_group(&gid)) {
		ret = rove_cm_resolve(id->rove, (const struct sockaddr *)address);
		if (ret != -ENETUNREACH)
			return ret;
		if (!bound && vb_cm_try_kernel(call) == 0)
			return 0;
	}
	if (find_alias(address, &alias))
		ret = rove_cm_resolve(id->rove, (struct sockaddr *)&alias);
	if (ret == 0 && !is_wildcard(&gid))
		id->destination = *address;
	return ret;
}

int
vb_cm_resolve(struct vb_cm_call *call)
{
	const struct rdma_ucm_resolve_ip *command = &call->resolve;
	struct vb_cm_id *id = call->id;
	struct rove_cm_info info;
	struct in6_addr source;
	int ret = is_ip(&command->dst_addr) ? bring_to_rove(id) : EINVAL;

	if (ret == 0 && is_ip(&command->src_addr) && describe(id).local.ss_family == AF_UNSPEC)
		ret = vb_check_aloud(bind_source(call, &command->src_addr));
	if (ret != 0 || id->foreign)
		return ret;
	info = describe(id);
	source = gid_of((struct sockaddr_in6 *)&info.local);
	ret = resolve_destination(call, !is_wildcard(&source));
	if (id->foreign || ret == -EINVAL)
		return vb_check(ret);
	vb_check_aloud(ret);
	return vb_cm_report(id, ret == 0 ? VB_CM_ADDR_RESOLVED : VB_CM_ADDR_ERROR, ret) != NULL ?
		       0 :
		       ENOMEM;
}

int
vb_cm_resolve_route(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;

	if (id->routed || (describe(id).peer.ss_family == AF_UNSPEC && !is_ip(&id->destination)))
		return vb_refuse(EINVAL, "a route is resolved once, after the address");
	id->routed = true;
	return vb_cm_report(id, VB_CM_ROUTE_RESOLVED, 0) != NULL ? 0 : ENOMEM;
}

static struct sockaddr_in6
address_to_show(const struct sockaddr_storage *roves, const struct sockaddr_in6 *named)
{
	struct sockaddr_in6 address;

	memcpy(&address, roves, sizeof(address));
	if (is_ip(named)) {
		in_port_t port = address.sin6_port ?: named->sin6_port;

		address = *named;
		address.sin6_port = port;
	}
	return address;
}

int
vb_cm_query_route(struct vb_cm_call *call)
{
	const struct vb_cm_id *id = call->id;
	struct rove_cm_info info = describe(id);
	struct in6_addr source = source_gid(id, &info);
	struct rdma_ucm_query_route_resp response = {
		.src_addr = address_to_show(&info.local, &id->source),
		.dst_addr = address_to_show(&info.peer, &id->destination),
		.num_paths = id->routed,
		.ibdev_index = UINT32_MAX,
		.ib_route[0] = {.reversible = 1,
				.mtu = vb_mtu_code(info.path_mtu),
				.pkey = VB_DEFAULT_PKEY,
				.hop_limit = info.av.hop_limit ?: HOP_LIMIT,
				.traffic_class = id->has_tos ? id->tos : info.av.traffic_class,
				.numb_path = 1,
				.sl = info.av.sl,
				.mtu_selector = SELECTOR_EXACTLY,
				.packet_life_time_selector = SELECTOR_EXACTLY,
				.packet_life_time = PACKET_LIFE_TIME},
	};
	struct vb_port port;

	if (!is_wildcard(&source) && vb_port_describe(&port) == 0) {
		response.node_guid = port.guid;
		response.port_num = 1;
		memcpy(response.ib_route[0].sgid, &source, sizeof(source));
		memcpy(response.ib_route[0].dgid, &info.av.dgid, sizeof(info.av.dgid));
	}
	return vb_cm_respond(call, call->query.response, &response, sizeof(response));
}

/* It only says how to reach the group. librdmacm then attaches the QP, which is what joins. */
static int
report_group(struct vb_cm_id *id, const struct sockaddr_in6 *address, struct vb_cm_group *group)
{
	struct rove_cm_info info = describe(id);
	struct in6_addr source = source_gid(id, &info);
	struct rove_av av = {gid_of(address), .hop_limit = HOP_LIMIT, .traffic_class = id->tos};
	struct vb_cm_event *event;

	if (id->qp_type != IBV_QPT_UD || is_wildcard(&source) || !is_ip(address) ||
	    !is_group(&av.dgid))
		return vb_refuse(EINVAL, "joining needs a UD ID with an address, and an IP group");
	if (IN6_IS_ADDR_V4MAPPED(&source) != IN6_IS_ADDR_V4MAPPED(&av.dgid))
		source = av.dgid;
	av.sgid_index = rove_device_select_gid(vb_process.device, &source);
	event = vb_cm_report(id, VB_CM_MULTICAST_JOIN, 0);
	if (event == NULL)
		return ENOMEM;
	event->group = group;
	event->response.uid = group->uid;
	event->response.param.ud.qp_num = ROVE_MULTICAST_QPN;
	event->response.param.ud.qkey = ROVE_CM_QKEY;
	event->response.param.ud.ah_attr = vb_cm_ah_attr(&av);
	return 0;
}

int
vb_cm_join(struct vb_cm_call *call)
{
	static uint32_t last_handle;
	struct vb_cm_group *group = calloc(1, sizeof(*group));
	uint64_t response = call->join.response;
	int ret;

	if (group == NULL)
		return ENOMEM;
	group->uid = call->join.uid;
	group->handle = ++last_handle;
	ret = call->id->foreign ? vb_cm_kernel_join(call, group) :
				  report_group(call->id, &call->join.addr, group);
	if (ret != 0) {
		free(group);
		return ret;
	}
	LIST_INSERT_HEAD(&call->id->groups, group, link);
	return vb_cm_respond(call, response, &group->handle, sizeof(group->handle));
}

static int
leave(struct vb_cm_call *call, struct vb_cm_id *id, struct vb_cm_group *group)
{
	struct vb_letter *letter;

	TAILQ_FOREACH(letter, &id->channel->mailbox.letters, link)
		if (((struct vb_cm_event *)letter)->group == group)
			letter->about = group;
	vb_mailbox_discard(&id->channel->mailbox, group);
	if (id->foreign)
		vb_cm_kernel_end(RDMA_USER_CM_CMD_LEAVE_MCAST, group->kernel_handle);
	vb_cm_respond(call, call->destroy.response, &group->reported, sizeof(group->reported));
	LIST_REMOVE(group, link);
	free(group);
	return 0;
}

int
vb_cm_leave(struct vb_cm_call *call)
{
	struct vb_cm_group *group;
	struct vb_cm_id *id;

	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		LIST_FOREACH(group, &id->groups, link)
			if (group->handle == call->destroy.id)
				return leave(call, id, group);
	return ENOENT;
}
