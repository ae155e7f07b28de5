/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the header that a vxlan_encap action defines. The adapter fills in the lengths. */

#include <netinet/in.h>

#include <rte_vxlan.h>

#include "flow.h"

#define DEFAULT_TTL 64
#define VXLAN_HAS_VNI 0x08

/* Where the fields that may be left at 0 lie in their headers. */
enum {
	ETHER_TYPE = MDV_FIELD(96, 16),
	VLAN_TYPE = MDV_FIELD(16, 16),
	IP_VERSION = MDV_FIELD(0, 4),
	IPV4_WORDS = MDV_FIELD(4, 4),
	IPV4_TTL = MDV_FIELD(64, 8),
	IPV4_PROTOCOL = MDV_FIELD(72, 8),
	IPV6_PROTOCOL = MDV_FIELD(48, 8),
	IPV6_TTL = MDV_FIELD(56, 8),
	UDP_DST_PORT = MDV_FIELD(16, 16),
	UDP_CHECKSUM = MDV_FIELD(48, 16),
	VXLAN_FLAGS = MDV_FIELD(0, 8),
};

struct builder {
	const struct rte_flow_item *item;
	struct mdv_encap_header *header;
};

/* Appends the next item if it is of this type, and returns where. */
static uint8_t *
take(struct builder *builder, enum rte_flow_item_type type, size_t len)
{
	uint8_t *at = builder->header->bytes + builder->header->len;

	while (builder->item->type == RTE_FLOW_ITEM_TYPE_VOID)
		builder->item++;
	if (builder->item->type != type)
		return NULL;
	if (builder->item->spec != NULL)
		memcpy(at, builder->item->spec, len);
	builder->header->len += len;
	builder->item++;
	return at;
}

static void
default_to(uint8_t *header, unsigned int field, uint64_t value)
{
	if (mdv_field_get(header, field) == 0)
		mdv_field_set(header, field, value);
}

/* Returns the EtherType, or 0. */
static uint16_t
take_ip(struct builder *builder)
{
	uint8_t *ip = take(builder, RTE_FLOW_ITEM_TYPE_IPV4, sizeof(struct rte_ipv4_hdr));

	if (ip != NULL) {
		default_to(ip, IP_VERSION, 4);
		default_to(ip, IPV4_WORDS, sizeof(struct rte_ipv4_hdr) / RTE_IPV4_IHL_MULTIPLIER);
		default_to(ip, IPV4_TTL, DEFAULT_TTL);
		default_to(ip, IPV4_PROTOCOL, IPPROTO_UDP);
		return RTE_ETHER_TYPE_IPV4;
	}
	ip = take(builder, RTE_FLOW_ITEM_TYPE_IPV6, sizeof(struct rte_ipv6_hdr));
	if (ip == NULL)
		return 0;
	default_to(ip, IP_VERSION, 6);
	default_to(ip, IPV6_TTL, DEFAULT_TTL);
	default_to(ip, IPV6_PROTOCOL, IPPROTO_UDP);
	return RTE_ETHER_TYPE_IPV6;
}

const char *
mdv_vxlan_header_build(const struct rte_flow_item *items, struct mdv_encap_header *header)
{
	struct builder builder = {.item = items, .header = header};
	uint8_t *ethernet = take(&builder, RTE_FLOW_ITEM_TYPE_ETH, sizeof(struct rte_ether_hdr));
	uint8_t *vlan = take(&builder, RTE_FLOW_ITEM_TYPE_VLAN, sizeof(struct rte_vlan_hdr));
	uint16_t ethertype = take_ip(&builder);
	uint8_t *udp = take(&builder, RTE_FLOW_ITEM_TYPE_UDP, sizeof(struct rte_udp_hdr));
	uint8_t *vxlan = take(&builder, RTE_FLOW_ITEM_TYPE_VXLAN, sizeof(struct rte_vxlan_hdr));

	if (ethernet == NULL || ethertype == 0 || udp == NULL || vxlan == NULL ||
	    take(&builder, RTE_FLOW_ITEM_TYPE_END, 0) == NULL)
		return "a VXLAN header is eth, an optional vlan, ipv4 or ipv6, udp and vxlan";
	if (mdv_field_get(udp, UDP_CHECKSUM) != 0)
		return "the adapter does not compute the outer UDP checksum: leave it 0";
	default_to(ethernet, ETHER_TYPE, vlan != NULL ? RTE_ETHER_TYPE_VLAN : ethertype);
	if (vlan != NULL)
		default_to(vlan, VLAN_TYPE, ethertype);
	default_to(udp, UDP_DST_PORT, RTE_VXLAN_DEFAULT_PORT);
	default_to(vxlan, VXLAN_FLAGS, VXLAN_HAS_VNI);
	return NULL;
}
