/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire formats of IGMPv2 (RFC 2236) and MLDv1 (RFC 2710). Later routers understand both. */

#include "net/membership.h"

#include <netinet/igmp.h>
#include <netinet/ip.h>

#include "net/icmp6.h"
#include "wire/path.h"

/* Both carry the router alert option, so that a router looks at them whatever their group. */
struct igmp_packet {
	struct iphdr ip;
	uint8_t option[4];
	struct igmp igmp;
};

struct mld_packet {
	struct ip6_hdr ip;
	uint8_t options[8];
	struct mld_hdr mld;
};

struct rte_ether_addr
rv_multicast_mac(const struct in6_addr *group)
{
	const uint8_t *bytes = group->s6_addr;

	if (rv_is_ipv6(group))
		return (struct rte_ether_addr){
			{0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15]}};
	return (struct rte_ether_addr){{0x01, 0x00, 0x5e, bytes[13] & 0x7f, bytes[14], bytes[15]}};
}

static uint32_t
put_frame(uint8_t *frame, const struct rv_interface *interface, const struct in6_addr *to,
	  const void *packet, size_t len)
{
	struct rte_ether_addr mac = rv_multicast_mac(to);
	uint32_t offset =
		rv_put_ethernet(frame, &mac, &interface->mac, interface->vlan, 0,
				rv_is_ipv6(to) ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);

	memcpy(frame + offset, packet, len);
	return offset + len;
}

static uint32_t
build_igmp(uint8_t *frame, const struct rv_interface *interface, const struct in6_addr *group,
	   bool member)
{
	const struct in6_addr *source =
		&interface->addresses[rv_interface_select(interface, group)].address;
	struct in6_addr to =
		member ? *group : rv_map_ipv4(&(in_addr_t){htonl(INADDR_ALLRTRS_GROUP)});
	struct igmp_packet packet = {
		.ip = {.version = 4,
		       .ihl = offsetof(struct igmp_packet, igmp) / 4,
		       .tot_len = htons(sizeof(packet)),
		       .frag_off = htons(IP_DF),
		       .ttl = 1,
		       .protocol = IPPROTO_IGMP,
		       .saddr = rv_is_ipv6(source) ? INADDR_ANY : source->s6_addr32[3],
		       .daddr = to.s6_addr32[3]},
		.option = {IPOPT_RA, sizeof(packet.option)},
		.igmp = {.igmp_type = member ? IGMP_V2_MEMBERSHIP_REPORT : IGMP_V2_LEAVE_GROUP,
			 .igmp_group.s_addr = group->s6_addr32[3]},
	};

	packet.igmp.igmp_cksum = ~rte_raw_cksum(&packet.igmp, sizeof(packet.igmp));
	packet.ip.check = ~rte_raw_cksum(&packet, offsetof(struct igmp_packet, igmp));
	return put_frame(frame, interface, &to, &packet, sizeof(packet));
}

/* The pseudo-header leaves the hop-by-hop options out. */
static uint16_t
mld_sum(struct ip6_hdr ip, const void *mld)
{
	ip.ip6_plen = htons(ntohs(ip.ip6_plen) - sizeof((struct mld_packet){0}.options));
	return rv_icmp6_sum(&ip, mld);
}

/* An MLD message needs a link-local source, so one is derived from the MAC address. */
static uint32_t
build_mld(uint8_t *frame, const struct rv_interface *interface, const struct in6_addr *group,
	  bool member)
{
	static const struct in6_addr all_routers = {.s6_addr = {0xff, 0x02, [15] = 0x02}};
	const uint8_t *mac = interface->mac.addr_bytes;
	struct mld_packet packet = {
		.ip.ip6_src.s6_addr = {0xfe, 0x80, [8] = mac[0] ^ RTE_ETHER_LOCAL_ADMIN_ADDR,
				       mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]},
		.ip.ip6_dst = member ? *group : all_routers,
		.options = {IPPROTO_ICMPV6, 0, IP6OPT_ROUTER_ALERT, 2, 0, 0, IP6OPT_PADN, 0},
		.mld.mld_addr = *group,
	};

	packet.ip.ip6_vfc = 6 << 4;
	packet.ip.ip6_plen = htons(sizeof(packet) - sizeof(packet.ip));
	packet.ip.ip6_nxt = IPPROTO_HOPOPTS;
	packet.ip.ip6_hlim = 1;
	packet.mld.mld_type = member ? MLD_LISTENER_REPORT : MLD_LISTENER_REDUCTION;
	packet.mld.mld_cksum = ~mld_sum(packet.ip, &packet.mld);
	return put_frame(frame, interface, &packet.ip.ip6_dst, &packet, sizeof(packet));
}

uint32_t
rv_membership_build(uint8_t frame[RV_MEMBERSHIP_MAX_FRAME], const struct rv_interface *interface,
		    const struct in6_addr *group, bool member)
{
	return (rv_is_ipv6(group) ? build_mld : build_igmp)(frame, interface, group, member);
}

static bool
is_igmp_query(const uint8_t *bytes, uint32_t room, struct in6_addr *group)
{
	struct iphdr ip = {0};
	uint32_t offset, len;

	memcpy(&ip, bytes, RTE_MIN((size_t)room, sizeof(ip)));
	offset = 4 * ip.ihl;
	len = ntohs(ip.tot_len);
	if (ip.protocol != IPPROTO_IGMP || offset < sizeof(ip) || len > room ||
	    len < offset + IGMP_MINLEN || bytes[offset] != IGMP_MEMBERSHIP_QUERY ||
	    rte_raw_cksum(bytes + offset, len - offset) != UINT16_MAX)
		return false;
	*group = rv_map_ipv4(bytes + offset + offsetof(struct igmp, igmp_group));
	return true;
}

static bool
is_mld_query(const uint8_t *bytes, uint32_t room, struct in6_addr *group)
{
	struct mld_packet packet = {0};
	uint32_t len;

	memcpy(&packet, bytes, RTE_MIN((size_t)room, sizeof(packet)));
	len = sizeof(packet.ip) + ntohs(packet.ip.ip6_plen);
	if (packet.ip.ip6_nxt != IPPROTO_HOPOPTS || len > room || len < sizeof(packet) ||
	    packet.options[0] != IPPROTO_ICMPV6 || packet.options[1] != 0 ||
	    packet.mld.mld_type != MLD_LISTENER_QUERY ||
	    mld_sum(packet.ip, bytes + offsetof(struct mld_packet, mld)) != UINT16_MAX)
		return false;
	*group = packet.mld.mld_addr;
	return true;
}

bool
rv_membership_is_query(const uint8_t *frame, uint32_t len, const struct rv_packet *packet,
		       struct in6_addr *group)
{
	uint32_t room = frame + len - packet->ip;

	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return is_igmp_query(packet->ip, room, group);
	return packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	       is_mld_query(packet->ip, room, group);
}
