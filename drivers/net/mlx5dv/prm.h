/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's formats, as far as mlx5dv.h leaves them out. */

#ifndef MDV_PRM_H
#define MDV_PRM_H

#include <assert.h>
#include <limits.h>
#include <stdint.h>

#include <infiniband/mlx5dv.h>

#include <rte_byteorder.h>

/* Commands and match parameters are big-endian bit strings. A field is its bit offset and width. */
#define MDV_FIELD(bit, width) ((bit) << CHAR_BIT | (width))
#define MDV_FIELD_BIT(field) ((field) >> CHAR_BIT)
#define MDV_FIELD_WIDTH(field) ((field) % (1 << CHAR_BIT))

static inline uint64_t
mdv_field_get(const void *string, unsigned int field)
{
	const uint8_t *bytes = string;
	unsigned int end = MDV_FIELD_BIT(field) + MDV_FIELD_WIDTH(field);
	uint64_t value = 0;

	for (unsigned int bit = MDV_FIELD_BIT(field); bit < end; bit++)
		value = value << 1 | (bytes[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1);
	return value;
}

static inline void
mdv_field_set(void *string, unsigned int field, uint64_t value)
{
	uint8_t *bytes = string;

	for (unsigned int i = MDV_FIELD_WIDTH(field); i-- > 0; value >>= 1) {
		unsigned int bit = MDV_FIELD_BIT(field) + i;
		uint8_t mask = 1U << (CHAR_BIT - 1 - bit % CHAR_BIT);

		bytes[bit / CHAR_BIT] = (bytes[bit / CHAR_BIT] & ~mask) | (value & 1 ? mask : 0);
	}
}

/* Every firmware command, and every answer, starts with a header of this size. */
#define MDV_CMD_HEADER_BYTES 16
#define MDV_CMD_OPCODE MDV_FIELD(0x00, 16)
#define MDV_CMD_OP_MOD MDV_FIELD(0x30, 16)

/* A send WQE is a run of 16-byte segments that starts on a 64-byte block of the ring. */
#define MDV_SEG_BYTES 16U
#define MDV_BLOCK_BYTES 64U
#define MDV_SEGS_PER_BLOCK (MDV_BLOCK_BYTES / MDV_SEG_BYTES)
#define MDV_WQE_MAX_SEGS 60U
#define MDV_WQE_INDEX_SHIFT 8
#define MDV_WQE_QPN_SHIFT 8
#define MDV_OPCODE_ENHANCED_MPW 0x29

/* The control segment and the Ethernet segment. Inline data runs on from the latter's end. */
struct mdv_wqe {
	rte_be32_t index_opcode;
	rte_be32_t qpn_segs;
	rte_be32_t flags;
	rte_be32_t immediate;

	rte_be32_t parser_offsets;
	uint8_t checksum;
	uint8_t parser_flags;
	rte_be16_t mss;
	rte_be32_t metadata;
	rte_be16_t inline_len;
	uint8_t inline_data[2];
};

/* In "checksum", beside libmlx5's two. */
#define MDV_WQE_INNER_L3_CHECKSUM (1 << 4)
#define MDV_WQE_INNER_L4_CHECKSUM (1 << 5)

/* "parser_flags". The offsets are those of the outer L4 and L3, and the inner L4 and L3. */
enum {
	MDV_WQE_INNER_IPV6 = 1 << 0,
	MDV_WQE_INNER_UDP = 1 << 1,
	MDV_WQE_OUTER_IPV6 = 1 << 4,
	MDV_WQE_OUTER_UDP = 1 << 5,
};

#define MDV_WQE_HEADER_SEGS 2U
static_assert(sizeof(struct mdv_wqe) == MDV_WQE_HEADER_SEGS * MDV_SEG_BYTES, "WQE layout");

struct mdv_cqe {
	uint8_t tunnel; /* MDV_CQE_TUNNELLED and MDV_CQE_OUTER_IPV6 */
	uint8_t reserved1[11];
	rte_be32_t hash;
	uint8_t reserved2[12];
	rte_be16_t headers; /* MDV_CQE_* from VLAN_STRIPPED to L4_OK */
	rte_be16_t vlan_tci;
	uint8_t reserved3[12];
	rte_be32_t length; /* In the title of a compressed session: the number of packets. */
	union {
		rte_be64_t timestamp;
		struct {
			uint8_t reserved4[6];
			uint8_t vendor_syndrome;
			uint8_t syndrome;
		};
	};
	rte_be32_t flow_tag;
	rte_be16_t wqe_index;
	uint8_t signature;
	uint8_t op_own; /* Opcode, format and owner. The adapter writes this byte last. */
};

static_assert(sizeof(struct mdv_cqe) == sizeof(struct mlx5_cqe64), "CQE layout");

enum {
	MDV_CQE_VLAN_STRIPPED = 1 << 0,
	MDV_CQE_L3 = 3 << 2,
	MDV_CQE_L3_IPV6 = 1 << 2,
	MDV_CQE_L3_IPV4 = 2 << 2,
	MDV_CQE_L4 = 7 << 4,
	MDV_CQE_L4_TCP = 1 << 4,
	MDV_CQE_L4_UDP = 2 << 4,
	MDV_CQE_L4_TCP_EMPTY_ACK = 3 << 4,
	MDV_CQE_L4_TCP_ACK = 4 << 4,
	MDV_CQE_FRAGMENT = 1 << 7,
	MDV_CQE_L3_OK = 1 << 9,
	MDV_CQE_L4_OK = 1 << 10,
	MDV_CQE_HEADERS_MASK = (1 << 11) - 1,
};

/* With MDV_CQE_TUNNELLED, "headers" describes the inner headers. Only inner RSS enables it. */
#define MDV_CQE_TUNNELLED (1 << 0)
#define MDV_CQE_OUTER_IPV6 (1 << 1)

#define MDV_CQE_OPCODE_SHIFT 4
#define MDV_CQE_COMPRESSED (3 << 2)
#define MDV_CQE_INVALIDATED (MLX5_CQE_INVALID << MDV_CQE_OPCODE_SHIFT)
#define MDV_FLOW_TAG_MASK 0xffffffU

/*
 * A compressed session of N packets takes N slots of the CQ. The first holds a title with what the
 * packets share. Arrays of eight mini CQEs lie in slots 1, 8, 16 and so on. The rest is unwritten.
 */
struct mdv_mini_cqe {
	rte_be32_t hash;
	rte_be32_t length;
};

#define MDV_MINIS_PER_SLOT 8U

#endif
