/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the service level of a route: the priority that a VLAN gives to its type of service. */

#include <linux/if_link.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include <libmnl/libmnl.h>

#include "rdmacm/cm.h"

#define REPLY_SIZE 32768

/* The kernel's socket priority for a type of service, by its bits for throughput and delay. */
static uint32_t
socket_priority_of(uint8_t tos)
{
	static const uint8_t priorities[] = {TC_PRIO_BESTEFFORT, TC_PRIO_BULK, TC_PRIO_INTERACTIVE,
					     TC_PRIO_INTERACTIVE_BULK};

	return priorities[tos >> 3 & 3];
}

/* Takes NULL too. */
static const struct nlattr *
find_nested(const struct nlattr *nest, uint16_t type)
{
	const struct nlattr *attribute;

	if (nest == NULL)
		return NULL;
	mnl_attr_for_each_nested(attribute, nest)
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

/* NULL unless the link is a VLAN, with a map. */
static const struct nlattr *
find_egress_map(const struct nlmsghdr *link)
{
	const struct nlattr *attribute, *kind;

	mnl_attr_for_each(attribute, link, sizeof(struct ifinfomsg)) {
		if (mnl_attr_get_type(attribute) != IFLA_LINKINFO)
			continue;
		kind = find_nested(attribute, IFLA_INFO_KIND);
		if (kind != NULL && strcmp(mnl_attr_get_str(kind), "vlan") == 0)
			return find_nested(find_nested(attribute, IFLA_INFO_DATA),
					   IFLA_VLAN_EGRESS_QOS);
	}
	return NULL;
}

static uint8_t
look_up(const struct nlattr *map, uint32_t socket_priority)
{
	const struct nlattr *entry;

	if (map == NULL)
		return 0;
	mnl_attr_for_each_nested(entry, map) {
		const struct ifla_vlan_qos_mapping *mapping = mnl_attr_get_payload(entry);

		if (mapping->from == socket_priority)
			return mapping->to;
	}
	return 0;
}

static bool
describe_link(unsigned int ifindex, struct nlmsghdr *reply)
{
	const struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = {{sizeof(request), RTM_GETLINK, .nlmsg_flags = NLM_F_REQUEST},
		     {.ifi_index = ifindex}};
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	bool found;

	if (socket == NULL)
		return false;
	found = mnl_socket_sendto(socket, &request, sizeof(request)) > 0 &&
		mnl_socket_recvfrom(socket, reply, REPLY_SIZE) > 0 &&
		reply->nlmsg_type == RTM_NEWLINK;
	mnl_socket_close(socket);
	return found;
}

uint8_t
vb_cm_service_level(unsigned int ifindex, uint8_t tos)
{
	struct nlmsghdr *reply = malloc(REPLY_SIZE);
	uint8_t level = 0;

	if (reply != NULL && describe_link(ifindex, reply))
		level = look_up(find_egress_map(reply), socket_priority_of(tos));
	free(reply);
	return level;
}
