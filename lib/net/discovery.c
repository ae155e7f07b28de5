/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire formats of ARP (RFC 826) and of neighbour solicitation and advertisement (RFC 4861). */

#include "net/discovery.h"

#include <rte_arp.h>

#include "net/icmp6.h"
#include "net/membership.h"
#include "wire/path.h"

#define ND_HOP_LIMIT 255 /* which proves that no router has passed it on */
#define ND_OPTION_UNIT 8

/* A solicitation or an advertisement: they have one layout. */
struct nd_packet {
	struct ip6_hdr ip;
	struct nd_neighbor_advert body;
	struct nd_opt_hdr option;
	struct rte_ether_addr mac;
};

#define ND_OPTIONS offsetof(struct nd_packet, option)

static enum rv_counter
parse_arp(const uint8_t *bytes, uint32_t len, struct rv_discovery *message)
{
	struct rte_arp_hdr arp;

	if (len < sizeof(arp))
		return RV_DROP_BAD_NEIGHBOUR;
	memcpy(&arp, bytes, sizeof(arp));
	if (arp.arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp.arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp.arp_hlen != RTE_ETHER_ADDR_LEN || arp.arp_plen != sizeof(struct in_addr) ||
	    (arp.arp_opcode != RTE_BE16(RTE_ARP_OP_REQUEST) &&
	     arp.arp_opcode != RTE_BE16(RTE_ARP_OP_REPLY)))
		return RV_DROP_BAD_NEIGHBOUR;
	message->request = arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST);
	message->sender = rv_map_ipv4(&(in_addr_t){arp.arp_data.arp_sip});
	message->target = rv_map_ipv4(&(in_addr_t){arp.arp_data.arp_tip});
	message->sender_mac = arp.arp_data.arp_sha;
	return RV_NEIGHBOUR_PACKETS;
}

/* Takes the link-layer address option of `type`, if there is one. */
static bool
parse_nd_options(const uint8_t *option, uint32_t len, uint8_t type, struct rte_ether_addr *mac)
{
	while (len > 0) {
		uint32_t size = len >= ND_OPTION_UNIT ? option[1] * ND_OPTION_UNIT : 0;

		if (size == 0 || size > len)
			return false;
		if (option[0] == type)
			memcpy(mac, option + sizeof(struct nd_opt_hdr), sizeof(*mac));
		option += size;
		len -= size;
	}
	return true;
}

static enum rv_counter
parse_nd(const uint8_t *bytes, uint32_t room, struct rv_discovery *message)
{
	struct nd_packet nd = {0};
	uint32_t len;

	memcpy(&nd, bytes, RTE_MIN(room, ND_OPTIONS));
	message->request = nd.body.nd_na_type == ND_NEIGHBOR_SOLICIT;
	if (nd.ip.ip6_nxt != IPPROTO_ICMPV6 ||
	    (!message->request && nd.body.nd_na_type != ND_NEIGHBOR_ADVERT))
		return RV_DROP_NOT_ROCE;

	len = sizeof(nd.ip) + be16toh(nd.ip.ip6_plen);
	if (len < ND_OPTIONS || len > room || nd.ip.ip6_hlim != ND_HOP_LIMIT ||
	    nd.body.nd_na_code != 0 || rv_icmp6_sum(&nd.ip, bytes + sizeof(nd.ip)) != UINT16_MAX ||
	    !parse_nd_options(bytes + ND_OPTIONS, len - ND_OPTIONS,
			      message->request ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR,
			      &message->sender_mac))
		return RV_DROP_BAD_NEIGHBOUR;
	message->sender = message->request ? nd.ip.ip6_src : nd.body.nd_na_target;
	message->target = message->request ? nd.body.nd_na_target : nd.ip.ip6_dst;
	if (!rv_is_ipv6(&message->sender) || !rv_is_ipv6(&message->target))
		return RV_DROP_BAD_NEIGHBOUR;
	return RV_NEIGHBOUR_PACKETS;
}

enum rv_counter
rv_discovery_parse(const uint8_t *frame, uint32_t len, const struct rv_packet *packet,
		   struct rv_discovery *message)
{
	enum rv_counter verdict = RV_DROP_NOT_ROCE;
	uint32_t room = frame + len - packet->ip;

	memcpy(&message->sender_mac, frame + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		verdict = parse_arp(packet->ip, room, message);
	else if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		verdict = parse_nd(packet->ip, room, message);
	if (verdict == RV_NEIGHBOUR_PACKETS &&
	    !rte_is_valid_assigned_ether_addr(&message->sender_mac))
		return RV_DROP_BAD_NEIGHBOUR;
	return verdict;
}

static uint32_t
build_arp(uint8_t *frame, uint16_t vlan, const struct rv_discovery *message)
{
	static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
	struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(struct in_addr),
		.arp_opcode = htobe16(message->request ? RTE_ARP_OP_REQUEST : RTE_ARP_OP_REPLY),
		.arp_data = {message->sender_mac, message->sender.s6_addr32[3], message->target_mac,
			     message->target.s6_addr32[3]},
	};
	uint32_t len = rv_put_ethernet(frame, message->request ? &broadcast : &message->target_mac,
				       &message->sender_mac, vlan, 0, RTE_ETHER_TYPE_ARP);

	memcpy(frame + len, &arp, sizeof(arp));
	return len + sizeof(arp);
}

/* A request goes to the target's solicited-node group, and an unsolicited reply to all nodes. */
static struct in6_addr
nd_destination(const struct rv_discovery *message)
{
	const uint8_t *target = message->target.s6_addr;

	if (message->request)
		return (struct in6_addr){.s6_addr = {0xff, 0x02, [11] = 0x01, 0xff, target[13],
						     target[14], target[15]}};
	if (IN6_IS_ADDR_UNSPECIFIED(&message->target))
		return (struct in6_addr){.s6_addr = {0xff, 0x02, [15] = 0x01}};
	return message->target;
}

static uint32_t
build_nd(uint8_t *frame, uint16_t vlan, const struct rv_discovery *message)
{
	struct nd_packet nd = {.option.nd_opt_len = 1, .mac = message->sender_mac};
	struct rte_ether_addr to = message->target_mac;
	uint32_t len;

	nd.ip.ip6_vfc = 6 << 4;
	nd.ip.ip6_plen = htobe16(sizeof(nd) - sizeof(nd.ip));
	nd.ip.ip6_nxt = IPPROTO_ICMPV6;
	nd.ip.ip6_hlim = ND_HOP_LIMIT;
	nd.ip.ip6_src = message->sender;
	nd.ip.ip6_dst = nd_destination(message);
	if (message->request) {
		nd.body.nd_na_type = ND_NEIGHBOR_SOLICIT;
		nd.body.nd_na_target = message->target;
		nd.option.nd_opt_type = ND_OPT_SOURCE_LINKADDR;
	} else {
		nd.body.nd_na_type = ND_NEIGHBOR_ADVERT;
		nd.body.nd_na_target = message->sender;
		nd.body.nd_na_flags_reserved = ND_NA_FLAG_OVERRIDE;
		if (!IN6_IS_ADDR_MULTICAST(&nd.ip.ip6_dst))
			nd.body.nd_na_flags_reserved |= ND_NA_FLAG_SOLICITED;
		nd.option.nd_opt_type = ND_OPT_TARGET_LINKADDR;
	}
	nd.body.nd_na_cksum = ~rv_icmp6_sum(&nd.ip, (const uint8_t *)&nd + sizeof(nd.ip));

	if (IN6_IS_ADDR_MULTICAST(&nd.ip.ip6_dst))
		to = rv_multicast_mac(&nd.ip.ip6_dst);
	len = rv_put_ethernet(frame, &to, &message->sender_mac, vlan, 0, RTE_ETHER_TYPE_IPV6);
	memcpy(frame + len, &nd, sizeof(nd));
	return len + sizeof(nd);
}

uint32_t
rv_discovery_build(uint8_t frame[RV_DISCOVERY_MAX_FRAME], uint16_t vlan,
		   const struct rv_discovery *message)
{
	return (rv_is_ipv6(&message->sender) ? build_nd : build_arp)(frame, vlan, message);
}
