/* SPDX-License-Identifier: BSD-3-Clause */
/* A packet's fields, laid out as the match parameters of mlx5dv. Masks and values share it. */
#ifndef HCA_STEERING_MATCH_H
#define HCA_STEERING_MATCH_H

#include "packet/packet.h"

#define STE_KEY_LEN 16

struct match {
	uint8_t bytes[512];
};

/* Where each part starts, in bits. */
enum {
	MATCH_OUTER = 0x000,
	MATCH_MISC = 0x200,
	MATCH_INNER = 0x400,
	MATCH_MISC2 = 0x600,
	MATCH_MISC3 = 0x800,
	MATCH_MISC5 = 0xc00,
	MATCH_PART_BITS = 0x200,
};

enum match_field {
	/* In MATCH_OUTER, and again in MATCH_INNER. */
	MATCH_SMAC_HIGH = FIELD(0x00, 32),
	MATCH_SMAC_LOW = FIELD(0x20, 16),
	MATCH_ETHERTYPE = FIELD(0x30, 16),
	MATCH_DMAC_HIGH = FIELD(0x40, 32),
	MATCH_MULTICAST = FIELD(0x47, 1),
	MATCH_DMAC_LOW = FIELD(0x60, 16),
	MATCH_VLAN = FIELD(0x70, 16),
	MATCH_PROTOCOL = FIELD(0x80, 8),
	MATCH_TOS = FIELD(0x88, 8),
	MATCH_CVLAN = FIELD(0x90, 1),
	MATCH_SVLAN = FIELD(0x91, 1),
	MATCH_FRAGMENT = FIELD(0x92, 1),
	MATCH_IP_VERSION = FIELD(0x93, 4),
	MATCH_TCP_FLAGS = FIELD(0x97, 9),
	MATCH_TCP_PORTS = FIELD(0xa0, 32),
	MATCH_TTL = FIELD(0xd8, 8),
	MATCH_UDP_PORTS = FIELD(0xe0, 32),
	MATCH_SOURCE_HIGH = FIELD(0x100, 64),
	MATCH_SOURCE_LOW = FIELD(0x140, 64),
	MATCH_SOURCE_IPV4 = FIELD(0x160, 32),
	MATCH_DESTINATION_HIGH = FIELD(0x180, 64),
	MATCH_DESTINATION_LOW = FIELD(0x1c0, 64),
	MATCH_DESTINATION_IPV4 = FIELD(0x1e0, 32),

	MATCH_BTH_ACK_REQUEST = FIELD(MATCH_MISC + 0x01, 1),
	MATCH_SOURCE_SQ = FIELD(MATCH_MISC + 0x08, 24),
	MATCH_SOURCE_VPORT = FIELD(MATCH_MISC + 0x30, 16),
	MATCH_VNI = FIELD(MATCH_MISC + 0xa0, 24),
	MATCH_BTH_OPCODE = FIELD(MATCH_MISC + 0xb8, 8),
	MATCH_OUTER_FLOW_LABEL = FIELD(MATCH_MISC + 0xec, 20),
	MATCH_INNER_FLOW_LABEL = FIELD(MATCH_MISC + 0x10c, 20),
	MATCH_BTH_QP = FIELD(MATCH_MISC + 0x148, 24),
	MATCH_GRE_HAS_CHECKSUM = FIELD(MATCH_MISC + 0x00, 1),
	MATCH_GRE_HAS_KEY_SEQUENCE = FIELD(MATCH_MISC + 0x02, 2),
	MATCH_GRE_PROTOCOL = FIELD(MATCH_MISC + 0x70, 16),
	MATCH_GRE_KEY = FIELD(MATCH_MISC + 0x80, 32),
	MATCH_GENEVE_VNI = FIELD(MATCH_MISC + 0xc0, 24),
	MATCH_GENEVE_OAM = FIELD(MATCH_MISC + 0xdf, 1),
	MATCH_GENEVE_OPTIONS_LEN = FIELD(MATCH_MISC + 0x12a, 6),
	MATCH_GENEVE_PROTOCOL = FIELD(MATCH_MISC + 0x130, 16),
	MATCH_ICMP_DATA = FIELD(MATCH_MISC3 + 0xc0, 32),
	MATCH_ICMP6_DATA = FIELD(MATCH_MISC3 + 0xe0, 32),
	MATCH_ICMP_TYPE_CODE = FIELD(MATCH_MISC3 + 0x100, 16),
	MATCH_ICMP6_TYPE_CODE = FIELD(MATCH_MISC3 + 0x110, 16),
	MATCH_REG_C0 = FIELD(MATCH_MISC2 + 0x160, 32),
	MATCH_REG_A = FIELD(MATCH_MISC2 + 0x180, 32),
	MATCH_TUNNEL_HEADER = FIELD(MATCH_MISC5 + 0x80, 64),

	/* What only STEs can ask about. The model keeps these in reserved bits. */
	MATCH_L3_TYPE = FIELD(0xc0, 2),
	MATCH_L4_TYPE = FIELD(0xc2, 2),
	MATCH_VLAN_TYPE = FIELD(0xc4, 2),
	MATCH_SOURCE_GVMI = FIELD(MATCH_MISC + 0x1a0, 16),
	MATCH_FROM_A_VPORT = FIELD(MATCH_MISC + 0x1b0, 1),
};

void match_from_packet(struct match *match, const struct packet *packet, bool switchdev);
/* False if the mask asks about a field that the model does not fill. */
bool match_mask_is_modelled(const struct match *mask);
bool match_hits(const struct match *fields, const struct match *mask, const struct match *value);

/* Builds the key of an STE lookup type. False if the model lacks the type, or a bit of `mask`. */
bool lookup_key(uint16_t type, const struct match *fields, const uint8_t *mask, uint8_t *key);

#endif
