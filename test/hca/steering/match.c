/* SPDX-License-Identifier: BSD-3-Clause */
/* Extracts the fields that rules can match. */
#include "steering/steering.h"

#define BTH_QP 4
#define BTH_ACK_REQUEST 8
#define TUNNEL_VNI 4
#define TUNNEL_PROTOCOL 2
#define GRE_HAS_CHECKSUM 0x80
#define GRE_HAS_KEY 0x20
#define ICMP_HEADER_LEN 8

enum {
	TYPE_IPV4 = 1,
	TYPE_IPV6
};
enum {
	TYPE_TCP = 1,
	TYPE_UDP
};
enum {
	TYPE_SVLAN = 1,
	TYPE_CVLAN
};

static void
put_ethernet(uint8_t *part, const struct headers *headers)
{
	bool customer = headers->vlan && load16(headers->vlan) == ETH_P_8021Q;

	field_put(part, MATCH_DMAC_HIGH, load32(headers->l2));
	field_put(part, MATCH_DMAC_LOW, load16(headers->l2 + 4));
	field_put(part, MATCH_SMAC_HIGH, load32(headers->l2 + ETH_ALEN));
	field_put(part, MATCH_SMAC_LOW, load16(headers->l2 + ETH_ALEN + 4));
	field_put(part, MATCH_ETHERTYPE, headers->ethertype);
	if (!headers->vlan)
		return;
	field_put(part, customer ? MATCH_CVLAN : MATCH_SVLAN, 1);
	field_put(part, MATCH_VLAN_TYPE, customer ? TYPE_CVLAN : TYPE_SVLAN);
	field_put(part, MATCH_VLAN, load16(headers->vlan + ETH_TLEN));
}

static void
put_ip(uint8_t *part, const struct headers *headers)
{
	const uint8_t *ip = headers->l3, *addresses = ip_addresses(headers);

	field_put(part, MATCH_IP_VERSION, headers->ip_version);
	field_put(part, MATCH_PROTOCOL, headers->protocol);
	field_put(part, MATCH_FRAGMENT, headers->fragment);
	if (headers->ip_version == 4) {
		field_put(part, MATCH_L3_TYPE, TYPE_IPV4);
		field_put(part, MATCH_TOS, ip[IPV4_TOS]);
		field_put(part, MATCH_TTL, ip[IPV4_TTL]);
		field_put(part, MATCH_SOURCE_IPV4, load32(addresses));
		field_put(part, MATCH_DESTINATION_IPV4, load32(addresses + sizeof(struct in_addr)));
	} else {
		field_put(part, MATCH_L3_TYPE, TYPE_IPV6);
		field_put(part, MATCH_TOS, load16(ip) >> 4);
		field_put(part, MATCH_TTL, ip[IPV6_HOP_LIMIT]);
		memcpy(part + FIELD_BIT(MATCH_SOURCE_HIGH) / 8, addresses,
		       2 * sizeof(struct in6_addr));
	}
}

static void
put_headers(struct match *match, unsigned int start, const struct headers *headers)
{
	uint8_t *part = match->bytes + start / 8;

	if (headers->l2)
		put_ethernet(part, headers);
	if (headers->l3)
		put_ip(part, headers);
	if (headers->l3 && headers->ip_version == 6)
		field_put(match,
			  start == MATCH_OUTER ? MATCH_OUTER_FLOW_LABEL : MATCH_INNER_FLOW_LABEL,
			  load32(headers->l3));
	if (headers_have(headers, IPPROTO_TCP)) {
		field_put(part, MATCH_L4_TYPE, TYPE_TCP);
		field_put(part, MATCH_TCP_PORTS, load32(headers->l4));
		field_put(part, MATCH_TCP_FLAGS, load16(headers->l4 + TCP_FLAGS));
	} else if (headers->l4) {
		field_put(part, MATCH_L4_TYPE, TYPE_UDP);
		field_put(part, MATCH_UDP_PORTS, load32(headers->l4));
	}
}

static void
put_icmp(struct match *match, const struct packet *packet)
{
	const uint8_t *icmp = packet->outer.payload;
	bool ipv4 = packet->outer.ip_version == 4;

	if (!icmp || packet->outer.protocol != (ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6) ||
	    packet->bytes + packet->len - icmp < ICMP_HEADER_LEN)
		return;
	field_put(match, ipv4 ? MATCH_ICMP_TYPE_CODE : MATCH_ICMP6_TYPE_CODE, load16(icmp));
	field_put(match, ipv4 ? MATCH_ICMP_DATA : MATCH_ICMP6_DATA, load32(icmp + 4));
}

static void
put_tunnel(struct match *match, const struct packet *packet)
{
	const uint8_t *gre = packet->gre, *geneve = packet->geneve;

	if (packet->vxlan) {
		field_put(match, MATCH_VNI, load32(packet->vxlan + TUNNEL_VNI) >> 8);
		field_put(match, MATCH_TUNNEL_HEADER, load64(packet->vxlan));
	} else if (geneve) {
		field_put(match, MATCH_GENEVE_OPTIONS_LEN, geneve[0]);
		field_put(match, MATCH_GENEVE_OAM, geneve[1] >> 7);
		field_put(match, MATCH_GENEVE_PROTOCOL, load16(geneve + TUNNEL_PROTOCOL));
		field_put(match, MATCH_GENEVE_VNI, load32(geneve + TUNNEL_VNI) >> 8);
		field_put(match, MATCH_TUNNEL_HEADER, load64(geneve));
	} else if (gre) {
		field_put(match, MATCH_GRE_HAS_CHECKSUM, gre[0] >> 7);
		field_put(match, MATCH_GRE_HAS_KEY_SEQUENCE, gre[0] >> 4);
		field_put(match, MATCH_GRE_PROTOCOL, load16(gre + TUNNEL_PROTOCOL));
		if (gre[0] & GRE_HAS_KEY)
			field_put(match, MATCH_GRE_KEY,
				  load32(gre + (gre[0] & GRE_HAS_CHECKSUM ? 8 : 4)));
	}
}

/* The kernel's ingress rules have the switch stamp each frame with where it came from. */
static void
put_source(struct match *match, enum origin origin)
{
	static const struct {
		uint16_t vport, gvmi;
		uint32_t reg_c0;
	} sources[] = {
		[FROM_CABLE] = {VPORT_UPLINK, 0, REG_C0_UPLINK},
		[FROM_OTHER_VPORT] = {VPORT_OTHER, GVMI_OTHER, REG_C0_OTHER_VPORT},
		[FROM_OWN_VPORT] = {VPORT_OWN, GVMI_OWN, REG_C0_OWN_VPORT},
		[FROM_SWITCH] = {0},
	};

	field_put(match, MATCH_SOURCE_VPORT, sources[origin].vport);
	field_put(match, MATCH_SOURCE_GVMI, sources[origin].gvmi);
	field_put(match, MATCH_FROM_A_VPORT, origin != FROM_CABLE);
	field_put(match, MATCH_REG_C0, sources[origin].reg_c0);
}

void
match_from_packet(struct match *match, const struct packet *packet, bool switchdev)
{
	memset(match, 0, sizeof(*match));
	put_headers(match, MATCH_OUTER, &packet->outer);
	put_headers(match, MATCH_INNER, &packet->inner);
	put_icmp(match, packet);
	put_tunnel(match, packet);
	if (packet->bth) {
		field_put(match, MATCH_BTH_OPCODE, packet->bth[0]);
		field_put(match, MATCH_BTH_QP, load32(packet->bth + BTH_QP));
		field_put(match, MATCH_BTH_ACK_REQUEST, packet->bth[BTH_ACK_REQUEST] >> 7);
	}
	field_put(match, MATCH_SOURCE_SQ, packet->send_queue);
	field_put(match, MATCH_REG_A, packet->reg_a);
	if (switchdev)
		put_source(match, packet->origin);
}

bool
match_mask_is_modelled(const struct match *mask)
{
	static const enum match_field of_headers[] = {
		MATCH_SMAC_HIGH,
		MATCH_SMAC_LOW,
		MATCH_ETHERTYPE,
		MATCH_DMAC_HIGH,
		MATCH_DMAC_LOW,
		MATCH_VLAN,
		MATCH_PROTOCOL,
		MATCH_TOS,
		MATCH_CVLAN,
		MATCH_SVLAN,
		MATCH_FRAGMENT,
		MATCH_IP_VERSION,
		MATCH_TCP_FLAGS,
		MATCH_TCP_PORTS,
		MATCH_TTL,
		MATCH_UDP_PORTS,
		MATCH_SOURCE_HIGH,
		MATCH_SOURCE_LOW,
		MATCH_DESTINATION_HIGH,
		MATCH_DESTINATION_LOW,
	};
	static const enum match_field others[] = {
		MATCH_BTH_ACK_REQUEST,
		MATCH_SOURCE_SQ,
		MATCH_SOURCE_VPORT,
		MATCH_VNI,
		MATCH_BTH_OPCODE,
		MATCH_OUTER_FLOW_LABEL,
		MATCH_INNER_FLOW_LABEL,
		MATCH_BTH_QP,
		MATCH_REG_C0,
		MATCH_REG_A,
		MATCH_TUNNEL_HEADER,
		MATCH_GRE_HAS_CHECKSUM,
		MATCH_GRE_HAS_KEY_SEQUENCE,
		MATCH_GRE_PROTOCOL,
		MATCH_GRE_KEY,
		MATCH_GENEVE_VNI,
		MATCH_GENEVE_OAM,
		MATCH_GENEVE_OPTIONS_LEN,
		MATCH_GENEVE_PROTOCOL,
		MATCH_ICMP_DATA,
		MATCH_ICMP6_DATA,
		MATCH_ICMP_TYPE_CODE,
		MATCH_ICMP6_TYPE_CODE,
	};
	struct match modelled = {0};

	for (size_t i = 0; i < ARRAY_SIZE(of_headers); i++) {
		field_put(&modelled, FIELD_IN(MATCH_OUTER, of_headers[i]), UINT64_MAX);
		field_put(&modelled, FIELD_IN(MATCH_INNER, of_headers[i]), UINT64_MAX);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		field_put(&modelled, others[i], UINT64_MAX);
	return match_hits(&modelled, mask, mask);
}

bool
match_hits(const struct match *fields, const struct match *mask, const struct match *value)
{
	for (size_t i = 0; i < sizeof(fields->bytes); i += sizeof(uint64_t))
		if ((load64(fields->bytes + i) & load64(mask->bytes + i)) !=
		    load64(value->bytes + i))
			return false;
	return true;
}
