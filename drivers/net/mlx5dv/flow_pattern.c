/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates an rte_flow pattern into a match. */

#include <netinet/in.h>

#include <rte_geneve.h>
#include <rte_vxlan.h>

#include "flow.h"

#define LONGEST_HEADER sizeof(struct rte_ipv6_hdr)
#define MAX_FIELDS 7

/* How far into a frame the pattern has come. */
enum layer {
	LAYER_NONE,
	LAYER_ETHERNET,
	LAYER_VLAN,
	LAYER_IP,
	LAYER_TRANSPORT,
	LAYER_PAYLOAD
};

struct parser {
	struct mdv_pattern *pattern;
	unsigned int headers; /* MDV_MATCH_OUTER, or MDV_MATCH_INNER after a tunnel. */
	enum layer layer;
};

/* Items begin with their header as it is on the wire, which is a big-endian bit string too. */
struct item_kind {
	enum rte_flow_item_type type;
	enum layer layer;
	enum layer earliest_after;
	const void *default_mask;
	size_t header_bytes;
	struct {
		unsigned int in_header;
		unsigned int in_match;
	} fields[MAX_FIELDS];
};

static const struct item_kind item_kinds[] = {
	{RTE_FLOW_ITEM_TYPE_ETH,
	 LAYER_ETHERNET,
	 LAYER_NONE,
	 &rte_flow_item_eth_mask,
	 sizeof(struct rte_ether_hdr),
	 {{MDV_FIELD(0, 48), MDV_MATCH_DST_MAC},
	  {MDV_FIELD(48, 48), MDV_MATCH_SRC_MAC},
	  {MDV_FIELD(96, 16), MDV_MATCH_ETHERTYPE}}},
	{RTE_FLOW_ITEM_TYPE_VLAN,
	 LAYER_VLAN,
	 LAYER_NONE,
	 &rte_flow_item_vlan_mask,
	 sizeof(struct rte_vlan_hdr),
	 {{MDV_FIELD(0, 16), MDV_MATCH_VLAN_TCI}, {MDV_FIELD(16, 16), MDV_MATCH_ETHERTYPE}}},
	{RTE_FLOW_ITEM_TYPE_IPV4,
	 LAYER_IP,
	 LAYER_NONE,
	 &rte_flow_item_ipv4_mask,
	 sizeof(struct rte_ipv4_hdr),
	 {{MDV_FIELD(8, 8), MDV_MATCH_IP_CLASS},
	  {MDV_FIELD(64, 8), MDV_MATCH_IP_TTL},
	  {MDV_FIELD(72, 8), MDV_MATCH_IP_PROTOCOL},
	  {MDV_FIELD(96, 32), MDV_MATCH_SRC_IPV4},
	  {MDV_FIELD(128, 32), MDV_MATCH_DST_IPV4}}},
	{RTE_FLOW_ITEM_TYPE_IPV6,
	 LAYER_IP,
	 LAYER_NONE,
	 &rte_flow_item_ipv6_mask,
	 sizeof(struct rte_ipv6_hdr),
	 {{MDV_FIELD(4, 8), MDV_MATCH_IP_CLASS},
	  {MDV_FIELD(48, 8), MDV_MATCH_IP_PROTOCOL},
	  {MDV_FIELD(56, 8), MDV_MATCH_IP_TTL},
	  {MDV_FIELD(64, 64), MDV_MATCH_SRC_IPV6_HIGH},
	  {MDV_FIELD(128, 64), MDV_MATCH_SRC_IPV6_LOW},
	  {MDV_FIELD(192, 64), MDV_MATCH_DST_IPV6_HIGH},
	  {MDV_FIELD(256, 64), MDV_MATCH_DST_IPV6_LOW}}},
	{RTE_FLOW_ITEM_TYPE_UDP,
	 LAYER_TRANSPORT,
	 LAYER_IP,
	 &rte_flow_item_udp_mask,
	 sizeof(struct rte_udp_hdr),
	 {{MDV_FIELD(0, 16), MDV_MATCH_UDP_SRC_PORT}, {MDV_FIELD(16, 16), MDV_MATCH_UDP_DST_PORT}}},
	{RTE_FLOW_ITEM_TYPE_TCP,
	 LAYER_TRANSPORT,
	 LAYER_IP,
	 &rte_flow_item_tcp_mask,
	 sizeof(struct rte_tcp_hdr),
	 {{MDV_FIELD(0, 32), MDV_MATCH_TCP_PORTS}, {MDV_FIELD(104, 8), MDV_MATCH_TCP_FLAGS}}},
	{RTE_FLOW_ITEM_TYPE_ICMP,
	 LAYER_PAYLOAD,
	 LAYER_IP,
	 &rte_flow_item_icmp_mask,
	 sizeof(struct rte_icmp_hdr),
	 {{MDV_FIELD(0, 16), MDV_MATCH_ICMP_TYPE_CODE}, {MDV_FIELD(32, 32), MDV_MATCH_ICMP_DATA}}},
	{RTE_FLOW_ITEM_TYPE_ICMP6,
	 LAYER_PAYLOAD,
	 LAYER_IP,
	 &rte_flow_item_icmp6_mask,
	 sizeof(struct rte_flow_item_icmp6),
	 {{MDV_FIELD(0, 16), MDV_MATCH_ICMP6_TYPE_CODE}}},
	{RTE_FLOW_ITEM_TYPE_GRE,
	 LAYER_PAYLOAD,
	 LAYER_IP,
	 &rte_flow_item_gre_mask,
	 sizeof(struct rte_flow_item_gre),
	 {{MDV_FIELD(0, 1), MDV_MATCH_GRE_HAS_CHECKSUM},
	  {MDV_FIELD(2, 1), MDV_MATCH_GRE_HAS_KEY},
	  {MDV_FIELD(3, 1), MDV_MATCH_GRE_HAS_SEQUENCE},
	  {MDV_FIELD(16, 16), MDV_MATCH_GRE_PROTOCOL}}},
	{RTE_FLOW_ITEM_TYPE_GENEVE,
	 LAYER_PAYLOAD,
	 LAYER_TRANSPORT,
	 &rte_flow_item_geneve_mask,
	 sizeof(struct rte_flow_item_geneve),
	 {{MDV_FIELD(2, 6), MDV_MATCH_GENEVE_OPTIONS_LEN},
	  {MDV_FIELD(8, 1), MDV_MATCH_GENEVE_OAM},
	  {MDV_FIELD(16, 16), MDV_MATCH_GENEVE_PROTOCOL},
	  {MDV_FIELD(32, 24), MDV_MATCH_GENEVE_VNI}}},
	{RTE_FLOW_ITEM_TYPE_VXLAN,
	 LAYER_PAYLOAD,
	 LAYER_TRANSPORT,
	 &rte_flow_item_vxlan_mask,
	 sizeof(struct rte_vxlan_hdr),
	 {{MDV_FIELD(32, 24), MDV_MATCH_VNI}}},
#ifdef HAVE_FLOW_ITEM_IB_BTH
	{RTE_FLOW_ITEM_TYPE_IB_BTH,
	 LAYER_PAYLOAD,
	 LAYER_TRANSPORT,
	 &rte_flow_item_ib_bth_mask,
	 sizeof(struct rte_ib_bth),
	 {{MDV_FIELD(0, 8), MDV_MATCH_BTH_OPCODE}, {MDV_FIELD(40, 24), MDV_MATCH_BTH_DST_QP}}},
#endif
};

static const rte_be32_t whole_key = UINT32_MAX;

/* The GRE key is part of the GRE header, and not a layer of its own. */
static const struct item_kind gre_key = {
	.layer = LAYER_PAYLOAD,
	.header_bytes = sizeof(whole_key),
	.fields = {{MDV_FIELD(0, 32), MDV_MATCH_GRE_KEY}},
};

static const char contradiction[] = "the item contradicts an earlier one";
static const char unknown_field[] = "the driver cannot match on a field in the item's mask";
static const char range[] = "the adapter cannot match on a range";

/* Under the mask, a range has to end where it starts, or at 0, which means the same. */
static bool
is_range(const struct rte_flow_item *item, const uint8_t *mask, size_t bytes)
{
	const uint8_t *spec = item->spec, *last = item->last;
	bool differs = false, is_zero = true;

	for (size_t i = 0; last != NULL && i < bytes; i++) {
		differs |= (spec[i] ^ last[i]) & mask[i];
		is_zero &= (last[i] & mask[i]) == 0;
	}
	return differs && !is_zero;
}

static const char *
add_fields(struct parser *parser, const struct item_kind *kind, const struct rte_flow_item *item,
	   const void *mask)
{
	static const uint8_t none[LONGEST_HEADER];
	unsigned int base = kind->layer == LAYER_PAYLOAD ? 0 : parser->headers;
	uint8_t unused[LONGEST_HEADER];

	if (is_range(item, mask, kind->header_bytes))
		return range;
	memcpy(unused, mask, kind->header_bytes);
	for (unsigned int i = 0; i < MAX_FIELDS && kind->fields[i].in_header != 0; i++) {
		unsigned int field = kind->fields[i].in_header;

		if (!mdv_match_add(&parser->pattern->match, base + kind->fields[i].in_match,
				   mdv_field_get(item->spec, field), mdv_field_get(mask, field)))
			return contradiction;
		mdv_field_set(unused, field, 0);
	}
	return memcmp(unused, none, kind->header_bytes) == 0 ? NULL : unknown_field;
}

/* The flags that some items have after their header. */
static const char *
add_flags(struct parser *parser, const struct rte_flow_item *item, const void *mask)
{
	const struct rte_flow_item_eth *eth = item->spec, *eth_mask = mask;
	const struct rte_flow_item_vlan *vlan = mask;
	const struct rte_flow_item_ipv6 *ipv6 = mask;

	switch (item->type) {
	case RTE_FLOW_ITEM_TYPE_ETH:
		mdv_match_add(&parser->pattern->match, parser->headers + MDV_MATCH_HAS_VLAN,
			      eth->has_vlan, eth_mask->has_vlan);
		return NULL;
	case RTE_FLOW_ITEM_TYPE_VLAN:
		return vlan->has_more_vlan ? unknown_field : NULL;
	case RTE_FLOW_ITEM_TYPE_IPV6:
		if (ipv6->has_hop_ext || ipv6->has_route_ext || ipv6->has_frag_ext ||
		    ipv6->has_auth_ext || ipv6->has_esp_ext || ipv6->has_dest_ext ||
		    ipv6->has_mobil_ext || ipv6->has_hip_ext || ipv6->has_shim6_ext)
			return unknown_field;
		return NULL;
	default:
		return NULL;
	}
}

static bool
has_tag_ethertype(const struct mdv_match *match, unsigned int headers)
{
	return mdv_match_requires(match, headers + MDV_MATCH_ETHERTYPE, RTE_ETHER_TYPE_VLAN) ||
	       mdv_match_requires(match, headers + MDV_MATCH_ETHERTYPE, RTE_ETHER_TYPE_QINQ);
}

static void
clear_field(struct mdv_match *match, unsigned int field)
{
	mdv_field_set(match->mask, field, 0);
	mdv_field_set(match->value, field, 0);
}

/* The adapter matches the EtherType after the tags, so a match on a tag's own becomes a flag. */
static bool
require_vlan(struct mdv_match *match, unsigned int headers)
{
	unsigned int ethertype = headers + MDV_MATCH_ETHERTYPE;
	unsigned int customer_tag = headers + MDV_MATCH_HAS_VLAN;
	unsigned int service_tag = headers + MDV_MATCH_HAS_SERVICE_VLAN;
	bool service = mdv_match_requires(match, ethertype, RTE_ETHER_TYPE_QINQ) ||
		       mdv_match_requires(match, service_tag, 1);

	if (!mdv_match_allows(match, customer_tag, 1, 1) ||
	    !(service || mdv_match_allows(match, ethertype, RTE_ETHER_TYPE_VLAN, UINT16_MAX)))
		return false;
	clear_field(match, ethertype);
	clear_field(match, customer_tag);
	return mdv_match_require(match, service ? service_tag : customer_tag, 1);
}

static bool
require_protocol(struct parser *parser, uint8_t protocol)
{
	return mdv_match_require(&parser->pattern->match, parser->headers + MDV_MATCH_IP_PROTOCOL,
				 protocol);
}

/* Requires UDP, and the well-known port unless the pattern matches a destination port. */
static bool
require_udp_port(struct parser *parser, uint16_t port)
{
	struct mdv_match *match = &parser->pattern->match;

	return require_protocol(parser, IPPROTO_UDP) &&
	       (mdv_field_get(match->mask, MDV_MATCH_UDP_DST_PORT) != 0 ||
		mdv_match_require(match, MDV_MATCH_UDP_DST_PORT, port));
}

/* Adds the conditions that an item implies even without a spec. */
static bool
add_presence(struct parser *parser, const struct rte_flow_item *item)
{
	struct mdv_pattern *pattern = parser->pattern;
	unsigned int headers = parser->headers;
	struct mdv_match *match = &pattern->match;

	switch (item->type) {
	case RTE_FLOW_ITEM_TYPE_ETH:
		return true;
	case RTE_FLOW_ITEM_TYPE_VLAN:
		return require_vlan(match, headers);
	case RTE_FLOW_ITEM_TYPE_IPV4:
		return mdv_match_require_ip(match, headers, 4);
	case RTE_FLOW_ITEM_TYPE_IPV6:
		return mdv_match_require_ip(match, headers, 6);
	case RTE_FLOW_ITEM_TYPE_UDP:
		return require_protocol(parser, IPPROTO_UDP);
	case RTE_FLOW_ITEM_TYPE_TCP:
		return require_protocol(parser, IPPROTO_TCP);
	case RTE_FLOW_ITEM_TYPE_ICMP:
		return mdv_match_require_ip(match, headers, 4) &&
		       require_protocol(parser, IPPROTO_ICMP);
	case RTE_FLOW_ITEM_TYPE_ICMP6:
		return mdv_match_require_ip(match, headers, 6) &&
		       require_protocol(parser, IPPROTO_ICMPV6);
	case RTE_FLOW_ITEM_TYPE_GRE:
		pattern->tunnel = item->type;
		return require_protocol(parser, IPPROTO_GRE);
	case RTE_FLOW_ITEM_TYPE_GENEVE:
		pattern->tunnel = item->type;
		return require_udp_port(parser, RTE_GENEVE_DEFAULT_PORT);
	case RTE_FLOW_ITEM_TYPE_VXLAN:
		pattern->tunnel = item->type;
		return require_udp_port(parser, RTE_VXLAN_DEFAULT_PORT);
	default:
		pattern->bth = item;
		return require_udp_port(parser, MDV_ROCE_UDP_PORT);
	}
}

static const char *
add_header(struct parser *parser, const struct item_kind *kind, const struct rte_flow_item *item)
{
	const void *mask = item->mask != NULL ? item->mask : kind->default_mask;
	struct mdv_match *match = &parser->pattern->match;
	const char *problem = NULL;

	if (parser->layer >= kind->layer || parser->layer < kind->earliest_after)
		return "the item cannot follow the one before it";
	if (kind->layer == LAYER_PAYLOAD && parser->headers == MDV_MATCH_INNER)
		return "the adapter cannot match beyond TCP and UDP inside a tunnel";
	if (!add_presence(parser, item))
		return contradiction;
	if (item->spec != NULL)
		problem = add_fields(parser, kind, item, mask);
	if (item->spec != NULL && problem == NULL)
		problem = add_flags(parser, item, mask);
	if (problem == NULL && has_tag_ethertype(match, parser->headers)) {
		if (kind->layer == LAYER_VLAN)
			problem = "the driver cannot match on a second VLAN tag";
		else if (!require_vlan(match, parser->headers))
			problem = contradiction;
	}
	parser->layer = kind->layer;
	if (item->type == parser->pattern->tunnel) {
		parser->headers = MDV_MATCH_INNER;
		parser->layer = LAYER_NONE;
	}
	return problem;
}

static const char *
add_gre_key(struct parser *parser, const struct rte_flow_item *item)
{
	if (parser->pattern->tunnel != RTE_FLOW_ITEM_TYPE_GRE || parser->layer != LAYER_NONE)
		return "the item has to follow a gre item";
	if (!mdv_match_require(&parser->pattern->match, MDV_MATCH_GRE_HAS_KEY, 1))
		return contradiction;
	if (item->spec == NULL)
		return NULL;
	return add_fields(parser, &gre_key, item, item->mask != NULL ? item->mask : &whole_key);
}

static const char *
add_metadata(struct mdv_pattern *pattern, const struct rte_flow_item *item)
{
	const struct rte_flow_item_meta *spec = item->spec;
	const struct rte_flow_item_meta *mask =
		item->mask != NULL ? item->mask : &rte_flow_item_meta_mask;

	if (spec == NULL)
		return "the meta item needs a value";
	if (is_range(item, (const uint8_t *)mask, sizeof(*mask)))
		return range;
	pattern->metadata = item;
	return mdv_match_add(&pattern->match, MDV_MATCH_REG_A, spec->data, mask->data) ?
		       NULL :
		       contradiction;
}

static const char *
add_item(struct parser *parser, const struct rte_flow_item *item)
{
	if (item->type == RTE_FLOW_ITEM_TYPE_VOID)
		return NULL;
	if (item->type == RTE_FLOW_ITEM_TYPE_META)
		return add_metadata(parser->pattern, item);
	if (item->type == RTE_FLOW_ITEM_TYPE_GRE_KEY)
		return add_gre_key(parser, item);
	for (unsigned int i = 0; i < RTE_DIM(item_kinds); i++)
		if (item_kinds[i].type == item->type)
			return add_header(parser, &item_kinds[i], item);
	return "unsupported item: use eth, vlan, ipv4, ipv6, tcp, udp, icmp, icmp6, gre, gre_key, "
	       "geneve, vxlan, meta or, from DPDK 24.11, ib_bth";
}

int
mdv_pattern_parse(const struct rte_flow_item *items, struct mdv_pattern *pattern,
		  struct rte_flow_error *error)
{
	struct parser parser = {.pattern = pattern, .headers = MDV_MATCH_OUTER};

	*pattern = (struct mdv_pattern){0};
	for (const struct rte_flow_item *item = items; item->type != RTE_FLOW_ITEM_TYPE_END;
	     item++) {
		const char *problem = add_item(&parser, item);

		if (problem != NULL)
			return mdv_flow_refuse_item(
				error, problem == contradiction ? EINVAL : ENOTSUP, item, problem);
	}
	return 0;
}
