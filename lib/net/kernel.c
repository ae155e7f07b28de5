/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's view of the network, through netlink. It needs no privilege. */

#include "net/kernel.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_jhash.h>

#include "diag/error.h"
#include "net/fib.h"
#include "net/netlink.h"

#define DISCARD_PORT 9
#define NEWS_AT_ONCE 32
#define GROUP(name) (1u << (RTNLGRP_##name - 1))
#define NUD_USABLE (NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_PROBE | NUD_STALE | NUD_DELAY)

static uint8_t
family_of(const struct in6_addr *address)
{
	return rv_is_ipv6(address) ? AF_INET6 : AF_INET;
}

static bool
is_ethernet(const struct ifinfomsg *link)
{
	return link->ifi_type == ARPHRD_ETHER || link->ifi_type == ARPHRD_LOOPBACK;
}

struct link_answer {
	struct rv_interface *interface;
	bool up;
};

static int
take_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(*link));
	struct link_answer *answer = context;

	answer->interface->ifindex = link->ifi_index;
	answer->interface->mtu = mnl_attr_get_u32(attributes.by_type[IFLA_MTU]);
	answer->up = link->ifi_flags & IFF_UP;
	answer->interface->no_ethernet =
		!is_ethernet(link) ||
		!rv_netlink_mac(attributes.by_type[IFLA_ADDRESS], &answer->interface->mac);
	return MNL_CB_STOP;
}

static int
gid_rank(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LINKLOCAL(address) ? 0 : rv_is_ipv6(address) ? 2 : 1;
}

static int
take_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(*header));
	const struct nlattr *local =
		attributes.by_type[IFA_LOCAL] ?: attributes.by_type[IFA_ADDRESS];
	struct rv_interface *interface = context;
	struct rv_prefix prefix;
	unsigned int at;

	if ((int)header->ifa_index != interface->ifindex || local == NULL ||
	    (header->ifa_family != AF_INET && header->ifa_family != AF_INET6) ||
	    interface->address_count == RV_MAX_ADDRESSES)
		return MNL_CB_OK;
	prefix.address = rv_netlink_address(local);
	prefix.len =
		header->ifa_prefixlen + (header->ifa_family == AF_INET ? RV_MAPPED_PREFIX_LEN : 0);

	at = interface->address_count++;
	for (;
	     at > 0 && gid_rank(&interface->addresses[at - 1].address) > gid_rank(&prefix.address);
	     at--)
		interface->addresses[at] = interface->addresses[at - 1];
	interface->addresses[at] = prefix;
	return MNL_CB_OK;
}

bool
rv_kernel_addresses(struct rv_interface *interface)
{
	struct rv_request request;

	rv_netlink_begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
	return rv_netlink_ask(&request, take_address, interface);
}

/* The node GUID comes from the MAC address, so that should differ from host to host. */
static void
invent_mac(struct rv_interface *interface)
{
	uint32_t hash = rte_jhash(interface->addresses,
				  interface->address_count * sizeof(interface->addresses[0]), 0);

	interface->mac = (struct rte_ether_addr){{RTE_ETHER_LOCAL_ADMIN_ADDR}};
	memcpy(interface->mac.addr_bytes + RTE_ETHER_ADDR_LEN - sizeof(hash), &hash, sizeof(hash));
}

int
rv_kernel_interface(const char *name, struct rv_interface *interface)
{
	struct link_answer answer = {.interface = interface};
	struct rv_request request;
	struct ifinfomsg *link = rv_netlink_begin(&request, RTM_GETLINK, 0, sizeof(*link));

	*interface = (struct rv_interface){.resolution = RV_RESOLVE_KERNEL};
	link->ifi_index = if_nametoindex(name);
	/* glibc hides that it had no descriptor for a socket. The request below then says so. */
	if (link->ifi_index == 0 && errno == ENODEV)
		return rv_fail(
			ENODEV,
			"there is no device or network interface '%s': use shm, loop, a name from 'ip link', xdp:IFNAME, mlx5dv:IBDEV or port:NAME",
			name);
	if (!rv_netlink_ask(&request, take_link, &answer))
		return rv_fail_errno("cannot ask the kernel about %s", name);
	if (!rv_kernel_addresses(interface))
		return rv_fail_errno("cannot list the addresses of %s", name);
	if (interface->no_ethernet)
		invent_mac(interface);
	rv_fib_read_hop_limits(interface);
	if (!answer.up)
		return rv_fail(ENETDOWN, "%s is down: run 'ip link set %s up'", name, name);
	return 0;
}

struct name_taker {
	void (*take)(void *context, const char *name);
	void *context;
};

static int
take_name(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(*link));
	const struct name_taker *taker = context;

	/* Each tunnel module makes an idle interface, which is of no use. */
	if ((is_ethernet(link) || (link->ifi_flags & IFF_UP)) &&
	    attributes.by_type[IFLA_IFNAME] != NULL)
		taker->take(taker->context, mnl_attr_get_str(attributes.by_type[IFLA_IFNAME]));
	return MNL_CB_OK;
}

int
rv_kernel_list(void (*take)(void *context, const char *name), void *context)
{
	struct rv_request request;

	rv_netlink_begin(&request, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg));
	if (!rv_netlink_ask(&request, take_name, &(struct name_taker){take, context}))
		return rv_fail_errno("cannot list the kernel's interfaces");
	return 0;
}

int
rv_kernel_node(const char *class, const char *name)
{
	char path[256], text[16] = "-1";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/%s/%s/device/numa_node", class, name);
	file = fopen(path, "re");
	if (file != NULL) {
		if (fgets(text, sizeof(text), file) == NULL)
			strcpy(text, "-1");
		fclose(file);
	}
	return strtol(text, NULL, 10);
}

struct neighbour_answer {
	struct in6_addr address;
	struct rte_ether_addr mac;
	bool stale;
};

static int
take_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *neighbour = mnl_nlmsg_get_payload(message);
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(*neighbour));
	struct neighbour_answer *answer = context;

	if ((neighbour->ndm_family != AF_INET && neighbour->ndm_family != AF_INET6) ||
	    !(neighbour->ndm_state & NUD_USABLE) || attributes.by_type[NDA_DST] == NULL ||
	    !rv_netlink_mac(attributes.by_type[NDA_LLADDR], &answer->mac))
		return MNL_CB_ERROR;
	answer->address = rv_netlink_address(attributes.by_type[NDA_DST]);
	answer->stale = neighbour->ndm_state & NUD_STALE;
	return MNL_CB_STOP;
}

/* The socket takes the flow's source and traffic class, so that the same policy rules apply. */
static void
send_discard(const struct rv_interface *interface, const struct rv_flow *flow,
	     const struct in6_addr *address)
{
	struct sockaddr_in to4 = {AF_INET, htons(DISCARD_PORT), {address->s6_addr32[3]}, {0}};
	struct sockaddr_in6 to6 = {AF_INET6, htons(DISCARD_PORT), 0, *address, interface->ifindex};
	struct sockaddr_in from4 = {AF_INET, 0, {flow->src.s6_addr32[3]}, {0}};
	struct sockaddr_in6 from6 = {AF_INET6, 0, 0, flow->src, interface->ifindex};
	int fd = socket(family_of(address), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int class = flow->traffic_class;

	if (fd < 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &interface->ifindex,
		   sizeof(interface->ifindex));
	/* If binding fails, as for the IPv6 gateway of an IPv4 flow, the kernel picks a source. */
	if (rv_is_ipv6(address)) {
		if (rv_is_ipv6(&flow->src))
			(void)!bind(fd, (const struct sockaddr *)&from6, sizeof(from6));
		setsockopt(fd, IPPROTO_IPV6, IPV6_TCLASS, &class, sizeof(class));
		sendto(fd, "", 0, 0, (const struct sockaddr *)&to6, sizeof(to6));
	} else {
		(void)!bind(fd, (const struct sockaddr *)&from4, sizeof(from4));
		sendto(fd, "", 0, MSG_DONTROUTE, (const struct sockaddr *)&to4, sizeof(to4));
	}
	close(fd);
}

/*
 * Sends an empty datagram to the discard port, since asking through netlink would need
 * CAP_NET_ADMIN. IPv6 ignores MSG_DONTROUTE, so a gateway that is on no subnet is only reached by
 * way of the peer.
 */
void
rv_kernel_solicit(const struct rv_interface *interface, const struct rv_flow *flow,
		  const struct in6_addr *address)
{
	send_discard(interface, flow, address);
	if (rv_is_ipv6(address) && !IN6_ARE_ADDR_EQUAL(address, &flow->dst) &&
	    !rv_interface_is_on_link(interface, address))
		send_discard(interface, flow, &flow->dst);
}

bool
rv_kernel_neighbour(const struct rv_interface *interface, const struct rv_flow *flow,
		    const struct in6_addr *address, struct rte_ether_addr *mac)
{
	struct neighbour_answer answer;
	struct rv_request request;
	struct ndmsg *neighbour = rv_netlink_begin(&request, RTM_GETNEIGH, 0, sizeof(*neighbour));

	/* Only the kernel needs the next hop's link-layer address, if there is any. */
	if (interface->no_ethernet) {
		*mac = interface->mac;
		return true;
	}
	neighbour->ndm_family = family_of(address);
	neighbour->ndm_ifindex = interface->ifindex;
	rv_netlink_put_address(&request, NDA_DST, address);
	if (!rv_netlink_ask(&request, take_neighbour, &answer))
		return false;
	/* Unless the kernel sees our packets, it would never learn that the entry is in use. */
	if (answer.stale && !interface->udp_sockets)
		rv_kernel_solicit(interface, flow, address);
	*mac = answer.mac;
	return true;
}

int
rv_kernel_join(const struct rv_interface *interface, const struct in6_addr *group)
{
	struct ip_mreqn v4 = {.imr_multiaddr.s_addr = group->s6_addr32[3],
			      .imr_ifindex = interface->ifindex};
	struct ipv6_mreq v6 = {*group, interface->ifindex};
	int fd = socket(rv_is_ipv6(group) ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), ret;

	if (fd >= 0 &&
	    (rv_is_ipv6(group) ?
		     setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &v6, sizeof(v6)) :
		     setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &v4, sizeof(v4))) == 0)
		return fd;
	ret = rv_fail_errno("cannot join the group %s", rv_address_text(group));
	if (fd >= 0)
		close(fd);
	return ret;
}

int
rv_kernel_subscribe(struct mnl_socket **netlink)
{
	unsigned int groups = GROUP(LINK) | GROUP(NEIGH) | GROUP(IPV4_IFADDR) | GROUP(IPV6_IFADDR) |
			      GROUP(IPV4_ROUTE) | GROUP(IPV6_ROUTE) | GROUP(IPV4_RULE) |
			      GROUP(IPV6_RULE) | GROUP(IPV4_NETCONF) | GROUP(IPV6_NETCONF) |
			      GROUP(NEXTHOP);

	*netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (*netlink == NULL || mnl_socket_bind(*netlink, groups, MNL_SOCKET_AUTOPID) < 0)
		return rv_fail_errno("cannot listen for changes of the kernel's interfaces");
	return 0;
}

void
rv_kernel_unsubscribe(struct mnl_socket *netlink)
{
	if (netlink != NULL)
		mnl_socket_close(netlink);
}

static void
take_link_news(const struct nlmsghdr *message, struct rv_kernel_events *news)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(*link));

	news->links = true;
	/* A bridge reports its ports in the same messages, with its own address family. */
	if (link->ifi_index != news->ifindex || link->ifi_family != AF_UNSPEC)
		return;
	news->removed |= message->nlmsg_type == RTM_DELLINK;
	/* The kernel deletes a link's IPv4 routes when it goes down, and does not announce that. */
	news->routes = true;
	news->has_mac |= rv_netlink_mac(attributes.by_type[IFLA_ADDRESS], &news->mac);
	news->went_down |= !(link->ifi_flags & IFF_RUNNING);
	if (attributes.by_type[IFLA_MTU] != NULL)
		news->mtu = mnl_attr_get_u32(attributes.by_type[IFLA_MTU]);
	if (attributes.by_type[IFLA_IFNAME] != NULL)
		snprintf(news->name, sizeof(news->name), "%s",
			 mnl_attr_get_str(attributes.by_type[IFLA_IFNAME]));
}

static void
take_neighbour_news(const struct nlmsghdr *message, struct rv_kernel_events *news)
{
	const struct ndmsg *neighbour = mnl_nlmsg_get_payload(message);
	const struct nlattr *address =
		rv_netlink_attributes(message, sizeof(*neighbour)).by_type[NDA_DST];
	struct neighbour_answer answer;
	bool known;

	if (neighbour->ndm_ifindex != news->ifindex || address == NULL ||
	    (neighbour->ndm_family != AF_INET && neighbour->ndm_family != AF_INET6))
		return;
	known = message->nlmsg_type == RTM_NEWNEIGH &&
		take_neighbour(message, &answer) == MNL_CB_STOP;
	answer.address = rv_netlink_address(address);
	news->take_neighbour(news->context, &answer.address, known ? &answer.mac : NULL);
}

static int
take_news(const struct nlmsghdr *message, void *context)
{
	const void *header = mnl_nlmsg_get_payload(message);
	struct rv_kernel_events *news = context;

	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
		take_link_news(message, news);
		break;
	case RTM_NEWADDR:
	case RTM_DELADDR:
		news->addresses |=
			(int)((const struct ifaddrmsg *)header)->ifa_index == news->ifindex;
		break;
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		take_neighbour_news(message, news);
		break;
	case RTM_GETNEIGH: /* the kernel's request to an ARP daemon */
		break;
	default:
		news->routes = true;
		break;
	}
	return MNL_CB_OK;
}

void
rv_kernel_read_news(struct mnl_socket *netlink, struct rv_kernel_events *news)
{
	_Alignas(struct nlmsghdr) char message[RV_NETLINK_REPLY_SIZE];

	for (int i = 0; i < NEWS_AT_ONCE; i++) {
		ssize_t len = mnl_socket_recvfrom(netlink, message, sizeof(message));

		if (len > 0)
			mnl_cb_run(message, len, 0, 0, take_news, news);
		else if (errno == ENOBUFS)
			news->lost = true;
		else
			return;
	}
	news->more = true;
}

static int
take_present_link(const struct nlmsghdr *message, void *news)
{
	take_link_news(message, news);
	return MNL_CB_STOP;
}

void
rv_kernel_recover_news(struct rv_kernel_events *news)
{
	struct rv_request request;
	struct ifinfomsg *link = rv_netlink_begin(&request, RTM_GETLINK, 0, sizeof(*link));

	link->ifi_index = news->ifindex;
	news->addresses = news->links = news->routes = true;
	if (!rv_netlink_ask(&request, take_present_link, news))
		news->removed |= errno == ENODEV;
}
