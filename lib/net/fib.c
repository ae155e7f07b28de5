/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel to route a packet, as "ip route get" does, so that all of its rules apply. */

#include "net/fib.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <netinet/ip.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "diag/error.h"
#include "net/netlink.h"
#include "wire/headers.h"

#define ANY_INTERFACE 0

struct answer {
	struct rv_next_hop hop;
	struct in6_addr source;
	int ifindex;
	uint32_t table; /* RT_TABLE_UNSPEC if no entry matched */
	bool has_gateway, encapsulates;
};

static int
take_metric(const struct nlattr *metric, void *context)
{
	struct rv_next_hop *hop = context;

	if (mnl_attr_get_type(metric) == RTAX_HOPLIMIT)
		hop->hop_limit = mnl_attr_get_u32(metric);
	else if (mnl_attr_get_type(metric) == RTAX_MTU)
		hop->mtu = mnl_attr_get_u32(metric);
	return MNL_CB_OK;
}

static int
take_route(const struct nlmsghdr *message, void *context)
{
	struct rv_attributes attributes = rv_netlink_attributes(message, sizeof(struct rtmsg));
	const struct nlattr *const *found = attributes.by_type;
	struct answer *answer = context;

	if (found[RTA_GATEWAY] != NULL)
		answer->hop.address = rv_netlink_address(found[RTA_GATEWAY]);
	/* The IPv6 gateway of an IPv4 route (RFC 8950). */
	if (found[RTA_VIA] != NULL) {
		const struct rtvia *via = mnl_attr_get_payload(found[RTA_VIA]);

		memcpy(&answer->hop.address, via->rtvia_addr, sizeof(answer->hop.address));
	}
	if (found[RTA_METRICS] != NULL)
		mnl_attr_parse_nested(found[RTA_METRICS], take_metric, &answer->hop);
	if (found[RTA_PREFSRC] != NULL)
		answer->source = rv_netlink_address(found[RTA_PREFSRC]);
	if (found[RTA_OIF] != NULL)
		answer->ifindex = mnl_attr_get_u32(found[RTA_OIF]);
	if (found[RTA_TABLE] != NULL)
		answer->table = mnl_attr_get_u32(found[RTA_TABLE]);
	answer->has_gateway = found[RTA_GATEWAY] != NULL || found[RTA_VIA] != NULL;
	answer->encapsulates = found[RTA_ENCAP] != NULL;
	return MNL_CB_STOP;
}

/* Returns 0 or the kernel's negative errno. The kernel adds the process's user ID itself. */
static int
ask(const struct rv_flow *flow, int ifindex, uint32_t flags, struct answer *answer)
{
	struct rv_request request;
	struct rtmsg *route = rv_netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*route));
	bool ipv6 = rv_is_ipv6(&flow->dst);

	route->rtm_family = ipv6 ? AF_INET6 : AF_INET;
	route->rtm_tos = IPTOS_DSCP(flow->traffic_class);
	route->rtm_flags = flags | (ipv6 ? 0 : RTM_F_LOOKUP_TABLE);
	rv_netlink_put_address(&request, RTA_DST, &flow->dst);
	if (!IN6_IS_ADDR_UNSPECIFIED(&flow->src))
		rv_netlink_put_address(&request, RTA_SRC, &flow->src);
	mnl_attr_put_u32(request.header, RTA_OIF, ifindex);
	mnl_attr_put_u8(request.header, RTA_IP_PROTO, IPPROTO_UDP);
	mnl_attr_put_u16(request.header, RTA_SPORT, htons(flow->src_port));
	mnl_attr_put_u16(request.header, RTA_DPORT, htons(flow->dst_port));
	*answer = (struct answer){.hop.address = flow->dst};
	return rv_netlink_ask(&request, take_route, answer) ? 0 : -errno;
}

/* The type of route or rule that refuses a lookup with this error, or NULL. */
static const char *
refusing_type(int error)
{
	switch (error) {
	case -EINVAL:
		return "blackhole";
	case -EHOSTUNREACH:
		return "unreachable";
	case -EACCES:
		return "prohibit";
	default:
		return NULL;
	}
}

static int
explain(int error, const struct in6_addr *peer)
{
	if (refusing_type(error) != NULL)
		return rv_fail(
			-error,
			"the kernel's route to %s is of type %s: see 'ip route' and 'ip rule'",
			rv_address_text(peer), refusing_type(error));
	if (error == -ENETUNREACH)
		return rv_fail(ENETUNREACH,
			       "the kernel has no route to %s on this interface: see 'ip route'",
			       rv_address_text(peer));
	return rv_fail(-error, "cannot ask the kernel for a route to %s: %s", rv_address_text(peer),
		       strerror(-error));
}

/* With a source address, IPv6 treats the interface as a hint. Without one, it is binding. */
static int
ask_on(const struct rv_flow *flow, int ifindex, struct answer *answer)
{
	struct rv_flow any_source = *flow;
	int ret = ask(flow, ifindex, 0, answer);

	if (ret < 0 || !rv_is_ipv6(&flow->dst) || answer->ifindex == ifindex)
		return ret;
	any_source.src = in6addr_any;
	ret = ask(&any_source, ifindex, 0, answer);
	return ret == 0 && answer->ifindex != ifindex ? -ENETUNREACH : ret;
}

/*
 * Given an interface, the kernel does not hash over a multipath route, and IPv4 takes a peer to be
 * on the link if the lookup fails for any reason. A second lookup without the interface detects
 * both cases.
 */
static int
choose(const struct rv_flow *flow, int ifindex, struct answer *answer)
{
	struct answer unbound;
	int ret = ask_on(flow, ifindex, answer);

	if (ret < 0 || (!answer->has_gateway && answer->table != RT_TABLE_UNSPEC))
		return ret;
	ret = ask(flow, ANY_INTERFACE, 0, &unbound);
	if (ret == 0 && unbound.ifindex == ifindex && unbound.table == answer->table) {
		unbound.hop.multipath =
			!IN6_ARE_ADDR_EQUAL(&unbound.hop.address, &answer->hop.address);
		*answer = unbound;
	}
	return answer->table == RT_TABLE_UNSPEC && refusing_type(ret) != NULL ? ret : 0;
}

int
rv_fib_route(const struct rv_interface *interface, const struct rv_flow *flow,
	     struct rv_next_hop *hop)
{
	struct answer answer;
	int ret = choose(flow, interface->ifindex, &answer);

	if (ret < 0)
		return explain(ret, &flow->dst);
	if (answer.encapsulates && !interface->udp_sockets)
		return rv_fail(
			ENETUNREACH,
			"the kernel's route to %s has an 'encap', which Rove cannot add: see 'ip route'",
			rv_address_text(&flow->dst));
	*hop = answer.hop;
	return 0;
}

bool
rv_fib_source(const struct rv_interface *interface, const struct in6_addr *peer,
	      struct in6_addr *source)
{
	struct rv_flow flow = {.dst = *peer, .dst_port = rv_interface_udp_port(interface)};
	struct answer answer;

	if (ask(&flow, interface->ifindex, 0, &answer) < 0)
		return false;
	*source = answer.source;
	return true;
}

int
rv_fib_egress(const struct in6_addr *peer, char name[IF_NAMESIZE])
{
	struct rv_flow flow = {.dst = *peer, .dst_port = RV_ROCE_UDP_PORT};
	struct answer answer;

	/*
	 * For an address of this machine, the table's entry names the interface that has it.
	 * An entry with several paths names none, and the kernel must choose.
	 */
	if (ask(&flow, ANY_INTERFACE, RTM_F_FIB_MATCH, &answer) == 0 && answer.ifindex == 0)
		ask(&flow, ANY_INTERFACE, 0, &answer);
	if (if_indextoname(answer.ifindex, name) == NULL)
		return rv_fail(ENETUNREACH, "the kernel has no route to %s: see 'ip route'",
			       rv_address_text(peer));
	return 0;
}

static void
read_sysctl(const char *path, uint8_t *value)
{
	FILE *file = fopen(path, "re");
	char text[8];

	if (file == NULL)
		return;
	if (fgets(text, sizeof(text), file) != NULL)
		*value = strtoul(text, NULL, 10);
	fclose(file);
}

void
rv_fib_read_hop_limits(struct rv_interface *interface)
{
	char name[IF_NAMESIZE], path[64];

	read_sysctl("/proc/sys/net/ipv4/ip_default_ttl", &interface->hop_limits[false]);
	if (if_indextoname(interface->ifindex, name) == NULL)
		return;
	snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/hop_limit", name);
	read_sysctl(path, &interface->hop_limits[true]);
}
