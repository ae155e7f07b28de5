/* SPDX-License-Identifier: BSD-3-Clause */
/* What a steering rule matches on, in the adapter's layout. */

#ifndef MDV_MATCH_H
#define MDV_MATCH_H

#include <stdbool.h>

#include <rte_ether.h>

#include "prm.h"

/* A match has five sections, and a matcher names those that it uses by one bit each. */
#define MDV_MATCH_SECTION_BYTES 64
#define MDV_MATCH_BYTES (5 * MDV_MATCH_SECTION_BYTES)
#define MDV_MATCH_SECTION(n) MDV_FIELD(MDV_MATCH_SECTION_BYTES *CHAR_BIT *(n), 0)

enum {
	MDV_MATCH_OUTER = MDV_MATCH_SECTION(0),
	MDV_MATCH_MISC = MDV_MATCH_SECTION(1),
	MDV_MATCH_INNER = MDV_MATCH_SECTION(2),
	MDV_MATCH_REGISTERS = MDV_MATCH_SECTION(3),
	MDV_MATCH_MISC3 = MDV_MATCH_SECTION(4),
};

/* Add one of these to MDV_MATCH_OUTER or MDV_MATCH_INNER. */
enum {
	MDV_MATCH_SRC_MAC = MDV_FIELD(0x00, 48),
	MDV_MATCH_ETHERTYPE = MDV_FIELD(0x30, 16), /* The one after any tags. */
	MDV_MATCH_DST_MAC = MDV_FIELD(0x40, 48),
	MDV_MATCH_VLAN_TCI = MDV_FIELD(0x70, 16),
	MDV_MATCH_IP_PROTOCOL = MDV_FIELD(0x80, 8),
	MDV_MATCH_IP_CLASS = MDV_FIELD(0x88, 8),
	MDV_MATCH_HAS_VLAN = MDV_FIELD(0x90, 1),
	MDV_MATCH_HAS_SERVICE_VLAN = MDV_FIELD(0x91, 1), /* 802.1ad, in place of 802.1Q. */
	MDV_MATCH_IP_VERSION = MDV_FIELD(0x93, 4),
	MDV_MATCH_TCP_FLAGS = MDV_FIELD(0x98, 8),
	MDV_MATCH_TCP_PORTS = MDV_FIELD(0xa0, 32),
	MDV_MATCH_IP_TTL = MDV_FIELD(0xd8, 8),
	MDV_MATCH_UDP_SRC_PORT = MDV_FIELD(0xe0, 16),
	MDV_MATCH_UDP_DST_PORT = MDV_FIELD(0xf0, 16),
	MDV_MATCH_SRC_IPV6_HIGH = MDV_FIELD(0x100, 64),
	MDV_MATCH_SRC_IPV6_LOW = MDV_FIELD(0x140, 64),
	MDV_MATCH_SRC_IPV4 = MDV_FIELD(0x160, 32),
	MDV_MATCH_DST_IPV6_HIGH = MDV_FIELD(0x180, 64),
	MDV_MATCH_DST_IPV6_LOW = MDV_FIELD(0x1c0, 64),
	MDV_MATCH_DST_IPV4 = MDV_FIELD(0x1e0, 32),
};

enum {
	MDV_MATCH_GRE_HAS_CHECKSUM = MDV_MATCH_MISC + MDV_FIELD(0x00, 1),
	MDV_MATCH_GRE_HAS_KEY = MDV_MATCH_MISC + MDV_FIELD(0x02, 1),
	MDV_MATCH_GRE_HAS_SEQUENCE = MDV_MATCH_MISC + MDV_FIELD(0x03, 1),
	MDV_MATCH_SOURCE_SQ = MDV_MATCH_MISC + MDV_FIELD(0x08, 24),
	MDV_MATCH_SOURCE_VPORT = MDV_MATCH_MISC + MDV_FIELD(0x30, 16),
	MDV_MATCH_GRE_PROTOCOL = MDV_MATCH_MISC + MDV_FIELD(0x70, 16),
	MDV_MATCH_GRE_KEY = MDV_MATCH_MISC + MDV_FIELD(0x80, 32),
	MDV_MATCH_VNI = MDV_MATCH_MISC + MDV_FIELD(0xa0, 24),
	MDV_MATCH_BTH_OPCODE = MDV_MATCH_MISC + MDV_FIELD(0xb8, 8),
	MDV_MATCH_GENEVE_VNI = MDV_MATCH_MISC + MDV_FIELD(0xc0, 24),
	MDV_MATCH_GENEVE_OAM = MDV_MATCH_MISC + MDV_FIELD(0xdf, 1),
	MDV_MATCH_GENEVE_OPTIONS_LEN = MDV_MATCH_MISC + MDV_FIELD(0x12a, 6),
	MDV_MATCH_GENEVE_PROTOCOL = MDV_MATCH_MISC + MDV_FIELD(0x130, 16),
	MDV_MATCH_BTH_DST_QP = MDV_MATCH_MISC + MDV_FIELD(0x148, 24),
	MDV_MATCH_REG_C0 = MDV_MATCH_REGISTERS + MDV_FIELD(0x160, 32),
	MDV_MATCH_REG_A = MDV_MATCH_REGISTERS + MDV_FIELD(0x180, 32),
	MDV_MATCH_ICMP_DATA = MDV_MATCH_MISC3 + MDV_FIELD(0xc0, 32),
	MDV_MATCH_ICMP_TYPE_CODE = MDV_MATCH_MISC3 + MDV_FIELD(0x100, 16),
	MDV_MATCH_ICMP6_TYPE_CODE = MDV_MATCH_MISC3 + MDV_FIELD(0x110, 16),
};

/* No bit of the value is set outside the mask. All zeros match every frame. */
struct mdv_match {
	uint8_t mask[MDV_MATCH_BYTES];
	uint8_t value[MDV_MATCH_BYTES];
};

/* Whether a frame can have both what "match" asks for and these bits of "field". */
static inline bool
mdv_match_allows(const struct mdv_match *match, unsigned int field, uint64_t value, uint64_t mask)
{
	uint64_t shared = mdv_field_get(match->mask, field) & mask;

	return ((mdv_field_get(match->value, field) ^ value) & shared) == 0;
}

/* Whether every frame that matches has this value in "field". */
static inline bool
mdv_match_requires(const struct mdv_match *match, unsigned int field, uint64_t value)
{
	return mdv_field_get(match->value, field) == value &&
	       mdv_field_get(match->mask, field) == UINT64_MAX >> (64 - MDV_FIELD_WIDTH(field));
}

/* Adds a condition. False, with nothing changed, if it contradicts an earlier one. */
static inline bool
mdv_match_add(struct mdv_match *match, unsigned int field, uint64_t value, uint64_t mask)
{
	if (!mdv_match_allows(match, field, value, mask))
		return false;
	mdv_field_set(match->mask, field, mdv_field_get(match->mask, field) | mask);
	mdv_field_set(match->value, field, mdv_field_get(match->value, field) | (value & mask));
	return true;
}

static inline bool
mdv_match_require(struct mdv_match *match, unsigned int field, uint64_t value)
{
	return mdv_match_add(match, field, value, UINT64_MAX);
}

/* "headers" is MDV_MATCH_OUTER or MDV_MATCH_INNER. */
static inline bool
mdv_match_require_ip(struct mdv_match *match, unsigned int headers, unsigned int version)
{
	uint16_t ethertype = version == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6;

	return mdv_match_allows(match, headers + MDV_MATCH_ETHERTYPE, ethertype, UINT16_MAX) &&
	       mdv_match_require(match, headers + MDV_MATCH_IP_VERSION, version);
}

#endif
