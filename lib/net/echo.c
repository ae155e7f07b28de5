/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns an ICMP (RFC 792) or ICMPv6 (RFC 4443) echo request into its reply. */

#include "net/echo.h"

#include <netinet/ip_icmp.h>

#include "net/icmp6.h"
#include "wire/path.h"

#define HOP_LIMIT 64

/* An aligned copy of an IP packet. */
union echo {
	struct {
		struct iphdr ip;
		struct icmphdr icmp;
	} v4;
	struct {
		struct ip6_hdr ip;
		struct icmp6_hdr icmp;
	} v6;
	uint8_t bytes[RV_MAX_FRAME - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN];
};

static uint32_t
reverse_ipv4(const struct rv_interface *interface, union echo *echo, uint32_t room)
{
	struct iphdr *ip = &echo->v4.ip;
	struct icmphdr *icmp = &echo->v4.icmp;
	struct in6_addr target = rv_map_ipv4(&ip->daddr);
	uint32_t len = be16toh(ip->tot_len);

	if (len < sizeof(echo->v4) || len > room || echo->bytes[0] != RTE_IPV4_VHL_DEF ||
	    (ip->frag_off & ~RTE_BE16(IP_DF)) != 0 || ip->protocol != IPPROTO_ICMP ||
	    icmp->type != ICMP_ECHO || !rv_interface_owns(interface, &target) ||
	    ip->saddr == INADDR_ANY || be32toh(ip->saddr) >= INADDR_UNSPEC_GROUP ||
	    rte_raw_cksum(ip, sizeof(*ip)) != UINT16_MAX ||
	    rte_raw_cksum(echo->bytes + sizeof(*ip), len - sizeof(*ip)) != UINT16_MAX)
		return 0;

	ip->daddr = ip->saddr;
	ip->saddr = target.s6_addr32[3];
	ip->ttl = HOP_LIMIT;
	ip->check = icmp->checksum = 0;
	icmp->type = ICMP_ECHOREPLY;
	ip->check = ~rte_raw_cksum(ip, sizeof(*ip));
	icmp->checksum = ~rte_raw_cksum(echo->bytes + sizeof(*ip), len - sizeof(*ip));
	return len;
}

static uint32_t
reverse_ipv6(const struct rv_interface *interface, union echo *echo, uint32_t room)
{
	struct ip6_hdr *ip = &echo->v6.ip;
	struct icmp6_hdr *icmp = &echo->v6.icmp;
	struct in6_addr target = ip->ip6_dst;
	uint32_t len = sizeof(*ip) + be16toh(ip->ip6_plen);

	if (len < sizeof(echo->v6) || len > room || ip->ip6_vfc >> 4 != 6 ||
	    ip->ip6_nxt != IPPROTO_ICMPV6 || icmp->icmp6_type != ICMP6_ECHO_REQUEST ||
	    !rv_is_ipv6(&target) || !rv_interface_owns(interface, &target) ||
	    IN6_IS_ADDR_UNSPECIFIED(&ip->ip6_src) || IN6_IS_ADDR_MULTICAST(&ip->ip6_src) ||
	    rv_icmp6_sum(ip, echo->bytes + sizeof(*ip)) != UINT16_MAX)
		return 0;

	ip->ip6_dst = ip->ip6_src;
	ip->ip6_src = target;
	ip->ip6_hlim = HOP_LIMIT;
	icmp->icmp6_type = ICMP6_ECHO_REPLY;
	icmp->icmp6_cksum = 0;
	icmp->icmp6_cksum = ~rv_icmp6_sum(ip, echo->bytes + sizeof(*ip));
	return len;
}

uint32_t
rv_echo_answer(const struct rv_interface *interface, const uint8_t *frame, uint32_t len,
	       const struct rv_packet *packet, uint8_t reply[RV_MAX_FRAME])
{
	uint32_t room = RTE_MIN((uint32_t)(frame + len - packet->ip), interface->mtu);
	uint32_t ip_len = 0, header_len;
	struct rte_ether_addr asker;
	union echo echo;

	room = RTE_MIN(room, (uint32_t)sizeof(echo.bytes));
	memset(&echo.v6, 0, sizeof(echo.v6));
	memcpy(&echo, packet->ip, room);
	memcpy(&asker, frame + RTE_ETHER_ADDR_LEN, sizeof(asker));
	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		ip_len = reverse_ipv4(interface, &echo, room);
	else if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		ip_len = reverse_ipv6(interface, &echo, room);
	if (ip_len == 0 || !rte_is_valid_assigned_ether_addr(&asker))
		return 0;

	header_len = rv_put_ethernet(reply, &asker, &interface->mac, interface->vlan, 0,
				     be16toh(packet->ether_type));
	memcpy(reply + header_len, &echo, ip_len);
	return header_len + ip_len;
}
