/* SPDX-License-Identifier: BSD-3-Clause */
/* Says which of a packet's fields each type of STE lookup puts where in its 16-byte key. */
#include "kernel/object.h"
#include "steering/match.h"

/* A list of these ends with a field of 0. */
struct place {
	enum match_field field;
	unsigned int bit;
};

static const struct place l2_destination[] = {
	{MATCH_FRAGMENT, 0x03},	 {MATCH_L3_TYPE, 0x0a},	  {MATCH_L4_TYPE, 0x0c},
	{MATCH_VLAN_TYPE, 0x0e}, {MATCH_VLAN, 0x10},	  {MATCH_DMAC_HIGH, 0x20},
	{MATCH_DMAC_LOW, 0x40},	 {MATCH_ETHERTYPE, 0x50}, {0},
};

static const struct place l2_source[] = {
	{MATCH_FRAGMENT, 0x03},	 {MATCH_L3_TYPE, 0x0a},	  {MATCH_L4_TYPE, 0x0c},
	{MATCH_VLAN_TYPE, 0x0e}, {MATCH_VLAN, 0x10},	  {MATCH_SMAC_HIGH, 0x20},
	{MATCH_SMAC_LOW, 0x40},	 {MATCH_ETHERTYPE, 0x50}, {0},
};

static const struct place l2_both[] = {
	{MATCH_DMAC_HIGH, 0x00}, {MATCH_SMAC_HIGH, 0x20},
	{MATCH_DMAC_LOW, 0x40},	 {MATCH_L3_TYPE, 0x5a},
	{MATCH_VLAN_TYPE, 0x5e}, {MATCH_VLAN, 0x60},
	{MATCH_SMAC_LOW, 0x70},	 {0},
};

static const struct place l2_in_tunnel[] = {
	{MATCH_VNI, 0x00},	{MATCH_DMAC_HIGH, 0x20},
	{MATCH_DMAC_LOW, 0x40}, {MATCH_ETHERTYPE, 0x50},
	{MATCH_FRAGMENT, 0x63}, {MATCH_L3_TYPE, 0x6a},
	{MATCH_L4_TYPE, 0x6c},	{MATCH_VLAN_TYPE, 0x6e},
	{MATCH_VLAN, 0x70},	{0},
};

static const struct place ipv4_five_tuple[] = {
	{MATCH_SOURCE_IPV4, 0x00}, {MATCH_DESTINATION_IPV4, 0x20}, {MATCH_TCP_PORTS, 0x40},
	{MATCH_UDP_PORTS, 0x40},   {MATCH_FRAGMENT, 0x66},	   {MATCH_TCP_FLAGS, 0x67},
	{MATCH_TOS, 0x70},	   {MATCH_PROTOCOL, 0x78},	   {0},
};

static const struct place ipv4_rest[] = {{MATCH_TTL, 0x48}, {0}};

static const struct place ipv6_source[] = {
	{MATCH_SOURCE_HIGH, 0x00}, {MATCH_SOURCE_LOW, 0x40}, {0}};

static const struct place ipv6_destination[] = {
	{MATCH_DESTINATION_HIGH, 0x00}, {MATCH_DESTINATION_LOW, 0x40}, {0}};

static const struct place ipv6_rest[] = {
	{MATCH_TOS, 0x08},	 {MATCH_TTL, 0x10},	  {MATCH_PROTOCOL, 0x18},
	{MATCH_TCP_PORTS, 0x20}, {MATCH_UDP_PORTS, 0x20}, {MATCH_OUTER_FLOW_LABEL, 0x4c},
	{MATCH_FRAGMENT, 0x66},	 {MATCH_TCP_FLAGS, 0x67}, {0},
};

static const struct place bth[] = {
	{MATCH_BTH_OPCODE, 0x00}, {MATCH_BTH_QP, 0x08}, {MATCH_BTH_ACK_REQUEST, 0x22}, {0}};

static const struct place source[] = {
	{MATCH_FROM_A_VPORT, 0x0f}, {MATCH_SOURCE_GVMI, 0x10}, {MATCH_SOURCE_SQ, 0x28}, {0}};

static const struct place tunnel_header[] = {{MATCH_TUNNEL_HEADER, 0x00}, {0}};
static const struct place gre[] = {{MATCH_GRE_HAS_CHECKSUM, 0x00},
				   {MATCH_GRE_HAS_KEY_SEQUENCE, 0x02},
				   {MATCH_GRE_PROTOCOL, 0x10},
				   {MATCH_GRE_KEY, 0x40},
				   {0}};
static const struct place icmp[] = {{MATCH_ICMP_DATA, 0x20},
				    {MATCH_ICMP6_DATA, 0x20},
				    {MATCH_ICMP_TYPE_CODE, 0x40},
				    {MATCH_ICMP6_TYPE_CODE, 0x40},
				    {0}};
static const struct place reg_a[] = {{MATCH_REG_A, 0x00}, {0}};
static const struct place reg_c[] = {{MATCH_REG_C0, 0x00}, {0}};

static const struct lookup {
	uint16_t type;
	bool inner;
	const struct place *places;
} lookups[] = {
	{0x002, true, l2_in_tunnel},
	{0x003, false, l2_destination},
	{0x004, true, l2_destination},
	{0x005, false, l2_source},
	{0x006, true, l2_source},
	{0x007, false, ipv4_five_tuple},
	{0x008, true, ipv4_five_tuple},
	{0x009, false, ipv6_rest},
	{0x00a, true, ipv6_rest},
	{0x00b, false, l2_both},
	{0x00c, true, l2_both},
	{0x00d, false, ipv4_rest},
	{0x00e, false, tunnel_header},
	{0x00f, true, ipv4_rest}, /* With an empty mask, libmlx5 uses it as "don't care". */
	{0x103, false, bth},
	{0x104, false, source},
	{0x107, false, ipv6_destination},
	{0x108, true, ipv6_destination},
	{0x109, false, ipv6_source},
	{0x10a, true, ipv6_source},
	{0x10d, false, gre},
	{0x10e, false, reg_a},
	{0x10f, false, reg_c},
	{0x113, false, icmp},
};

static unsigned int
inner_twin(enum match_field field)
{
	if (field == MATCH_OUTER_FLOW_LABEL)
		return MATCH_INNER_FLOW_LABEL;
	return FIELD_BIT(field) < MATCH_PART_BITS ? FIELD_IN(MATCH_INNER, field) : field;
}

bool
lookup_key(uint16_t type, const struct match *fields, const uint8_t *mask, uint8_t *key)
{
	const struct lookup *lookup = lookups;
	uint8_t modelled[STE_KEY_LEN] = {0};

	while (lookup->type != type)
		if (++lookup == lookups + ARRAY_SIZE(lookups))
			return false;
	memset(key, 0, STE_KEY_LEN);
	for (const struct place *place = lookup->places; place->field; place++) {
		unsigned int from = lookup->inner ? inner_twin(place->field) : place->field;
		unsigned int to = FIELD(place->bit, FIELD_WIDTH(from));

		field_put(key, to, field_get(fields, from));
		field_put(modelled, to, UINT64_MAX);
	}
	for (int i = 0; i < STE_KEY_LEN; i++) {
		if (mask[i] & ~modelled[i])
			return false;
		key[i] &= mask[i];
	}
	return true;
}
