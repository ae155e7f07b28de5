/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes the port and its GIDs, and translates address vectors. */

#include "objects/port.h"

#include <arpa/inet.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_string_fns.h>

#include "progress/process.h"

/* Room for addresses that come later, as other RoCE devices have. */
#define LEAST_GID_TABLE 16
#define FLOW_LABEL_MASK 0xfffff
#define SL_MASK 0xf
#define PHYS_DISABLED 3
#define PHYS_LINK_UP 5

static bool
is_local(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) && gid->s6_addr32[3] == htonl(INADDR_LOOPBACK);
}

bool
vb_is_multicast(const struct in6_addr *gid)
{
	return IN6_IS_ADDR_V4MAPPED(gid) ? IN_MULTICAST(ntohl(gid->s6_addr32[3])) :
					   IN6_IS_ADDR_MULTICAST(gid);
}

/* InfiniBand's codes, by the speed of one lane. */
static void
describe_rate(const struct rove_device_info *info, struct ibv_port_attr *attr)
{
	static const uint32_t lane_mbps[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
	static const uint8_t widths[] = {[1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8};
	uint32_t lanes =
		info->lanes < RTE_DIM(widths) && widths[info->lanes] != 0 ? info->lanes : 1;
	uint32_t mbps = info->speed_mbps / lanes ?: VB_NOMINAL_MBPS;
	unsigned int code = 0;

	while (code + 1 < RTE_DIM(lane_mbps) && lane_mbps[code] < mbps)
		code++;
	attr->active_width = widths[lanes];
	attr->active_speed = 1 << code;
}

static void
describe_attr(struct vb_port *port)
{
	const struct rove_device_info *info = &port->info;
	bool up = info->port_state == ROVE_PORT_ACTIVE || info->port_state == ROVE_PORT_UNKNOWN;
	bool local = is_local(&port->gids[0]);
	uint32_t gids = RTE_MAX(info->gid_count, local ? 0u : LEAST_GID_TABLE);

	port->attr.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	port->attr.phys_state = up ? PHYS_LINK_UP : PHYS_DISABLED;
	port->attr.max_mtu = IBV_MTU_4096;
	port->attr.active_mtu = vb_mtu_code(info->max_path_mtu) ?: IBV_MTU_256;
	port->attr.gid_tbl_len = RTE_MIN(gids, (uint32_t)VB_MAX_GIDS);
	port->attr.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS;
	port->attr.max_msg_sz = info->max_msg_size;
	port->attr.pkey_tbl_len = 1;
	port->attr.lid = vb_lid_of(port);
	port->attr.max_vl_num = 1;
	port->attr.link_layer = IBV_LINK_LAYER_ETHERNET;
	port->attr.flags = local ? 0 : IBV_QPF_GRH_REQUIRED;
	describe_rate(info, &port->attr);
}

/* The GUID and netdev must not change, though a DPDK port gains a MAC on opening. */
static void
describe_identity(struct vb_port *port)
{
	const char *name = port->info.name, *colon = strchr(name, ':');

	name = is_local(&port->gids[0]) ? "lo" : colon != NULL ? colon + 1 : name;
	port->ifindex = if_nametoindex(name);
	if (port->ifindex != 0)
		rte_strscpy(port->netdev, name, sizeof(port->netdev));
	memcpy(&port->guid, port->info.node_guid, sizeof(port->guid));
	if (port->guid == 0)
		port->guid = htobe64(UINT64_C(2) << 56 | ntohl(port->gids[0].s6_addr32[3]));
}

const struct vb_port *
vb_port_describe(void)
{
	static struct vb_port port = {.info.size = sizeof(port.info)};

	rove_device_query(vb_process.device, &port.info);
	memset(port.gids, 0, sizeof(port.gids));
	for (uint32_t i = 0; i < port.info.gid_count && i < VB_MAX_GIDS; i++)
		rove_device_gid(vb_process.device, i, &port.gids[i]);
	describe_attr(&port);
	if (port.guid == 0)
		describe_identity(&port);
	return &port;
}

int
vb_port_read(uint32_t number, struct vb_port *port)
{
	int ret = number == 1 ? vb_lock_device() : vb_refuse(EINVAL, "rove0 has only port 1");

	if (ret != 0)
		return ret;
	memcpy(port, vb_port_describe(), sizeof(*port));
	vb_unlock();
	return 0;
}

int
vb_advise_gid(const struct vb_port *port, const char *trouble)
{
	char list[512] = "", text[INET6_ADDRSTRLEN];
	size_t len = 0;

	for (int i = 0; i < port->attr.gid_tbl_len && len < sizeof(list); i++) {
		const struct in6_addr *gid = &port->gids[i];
		bool ipv4 = IN6_IS_ADDR_V4MAPPED(gid);

		if (IN6_IS_ADDR_UNSPECIFIED(gid))
			continue;
		inet_ntop(ipv4 ? AF_INET : AF_INET6, &gid->s6_addr32[ipv4 ? 3 : 0], text,
			  sizeof(text));
		len += snprintf(list + len, sizeof(list) - len, "%s%d for %s", len > 0 ? ", " : "",
				i, text);
	}
	if (len > 0)
		vb_notice(
			"%s: at both ends, connect with rdma_cm (-R, or qperf's -cm1) or choose a GID index (-g or -x); rove0 has index %s",
			trouble, list);
	else
		vb_notice("%s: %s has no IP address", trouble, port->info.name);
	return errno = EINVAL;
}

static int
refuse_av(const char *trouble)
{
	return vb_advise_gid(vb_port_describe(), trouble);
}

int
vb_av_from_ibv(const struct ibv_ah_attr *from, struct rove_av *to)
{
	struct in6_addr source;
	char trouble[64];

	if (from->port_num != 1)
		return vb_refuse(EINVAL, "rove0 has only port 1");
	*to = (struct rove_av){.sl = from->sl & SL_MASK};
	if (!from->is_global) {
		if (vb_lid_resolve(vb_port_describe(), from->dlid, to))
			return 0;
		return refuse_av(
			"the program gives no GID, and a LID finds only Rove on this IPv4 subnet");
	}
	if (rove_device_gid(vb_process.device, from->grh.sgid_index, &source) < 0) {
		snprintf(trouble, sizeof(trouble), "GID index %u has no address",
			 from->grh.sgid_index);
		refuse_av(trouble);
		return errno = from->grh.sgid_index < vb_port_describe()->attr.gid_tbl_len ?
				       ENODATA :
				       EINVAL;
	}
	memcpy(&to->dgid, &from->grh.dgid, sizeof(to->dgid));
	if (IN6_IS_ADDR_UNSPECIFIED(&to->dgid))
		return refuse_av("the peer's GID is all zeros");
	if (IN6_IS_ADDR_V4MAPPED(&source) != IN6_IS_ADDR_V4MAPPED(&to->dgid))
		return refuse_av(IN6_IS_ADDR_V4MAPPED(&source) ?
					 "our GID is IPv4 and the peer's IPv6" :
					 "our GID is IPv6 and the peer's IPv4");
	to->sgid_index = from->grh.sgid_index;
	to->flow_label = from->grh.flow_label & FLOW_LABEL_MASK; /* UCX sets all 32 bits */
	/* Linux replaces a unicast hop limit with the route's, and programs rely on that. */
	if (vb_is_multicast(&to->dgid))
		to->hop_limit = from->grh.hop_limit;
	to->traffic_class = from->grh.traffic_class;
	return 0;
}

void
vb_av_to_ibv(const struct rove_av *from, struct ibv_ah_attr *to)
{
	*to = (struct ibv_ah_attr){
		.grh.flow_label = from->flow_label,
		.grh.sgid_index = from->sgid_index,
		.grh.hop_limit = from->hop_limit,
		.grh.traffic_class = from->traffic_class,
		.sl = from->sl,
		.is_global = 1,
		.port_num = 1,
	};
	memcpy(&to->grh.dgid, &from->dgid, sizeof(to->grh.dgid));
}
