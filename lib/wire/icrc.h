/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC. It is Ethernet's CRC-32 over eight bytes of ones and then the IP packet,
 * with ones in the fields that a router or switch may change.
 *
 * A `crc` here is the running register: the value on the wire is its complement.
 * The ICRC files need nothing of DPDK, so that a bare cross compiler can build them.
 */
#ifndef RV_WIRE_ICRC_H
#define RV_WIRE_ICRC_H

#include <stdbool.h>
#include <stddef.h>

#include "wire/bytes.h"

#define RV_CRC_POLYNOMIAL 0xedb88320u /* bit-reflected, as all values here are */

/* From the UDP length to the end of the BTH. What comes before changes only in its length. */
#define RV_ICRC_HEAD_LEN 16
/* The UDP checksum and the BTH's congestion byte, in the two words of the head. */
#define RV_ICRC_HEAD_ONES_0 UINT64_C(0xffff0000)
#define RV_ICRC_HEAD_ONES_1 UINT64_C(0xff)

/*
 * Ends a frame: stores the head with its extension headers, the payload, the pad, and the ICRC.
 * That continues `crc` over the very bytes that it stored.
 */
typedef void rv_sealer(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len,
		       const uint8_t *payload, size_t len);

struct rv_icrc {
	const char *name;
	bool (*usable)(void);
	/*
	 * The register after a whole packet, `len` bytes from its IP header up to its ICRC.
	 * It has at least a BTH, and the eight bytes before it can be read.
	 */
	uint32_t (*packet)(const uint8_t *ip, size_t len, bool ipv6);
	/*
	 * As packet(), and meanwhile copies as many bytes as follow the BTH, which is a multiple
	 * of 64. The copy is of other memory, and is free where multiplying is the limit.
	 */
	uint32_t (*packet_and_copy)(const uint8_t *ip, size_t len, bool ipv6, uint8_t *to,
				    const uint8_t *from);
	rv_sealer *seal;
	/* Gives the code that seal() runs for these lengths, and which takes no others. */
	rv_sealer *(*sealer)(size_t head_len, size_t len);
	/* Continues `crc` over bytes that stay where they are. */
	uint32_t (*extend)(uint32_t crc, const uint8_t *from, size_t len);
	/*
	 * Checks `count` packets against one whose ICRC is right, and which icrcs[0] points to the
	 * ICRC of. They differ from it only in their ICRCs and the `len` bytes before, and 12 more
	 * can be read. Returns how many are right, up to the first that is not.
	 */
	size_t (*match)(const uint8_t *const *icrcs, size_t count, size_t len);
};

/* The variants in this build, best first, up to a NULL. */
extern const struct rv_icrc *const rv_icrc_variants[];
/* The best one that this CPU can run. */
extern struct rv_icrc rv_icrc;

/* packet_and_copy() as one step after the other, with the chosen variant. */
uint32_t rv_icrc_copy_then_packet(const uint8_t *ip, size_t len, bool ipv6, uint8_t *to,
				  const uint8_t *from);

extern const struct rv_icrc rv_icrc_avx512, rv_icrc_vpclmul, rv_icrc_avx, rv_icrc_sse;
extern const struct rv_icrc rv_icrc_armv8, rv_icrc_portable;

/*
 * The bits that count as ones, from eight bytes before the IP header, for IPv4 and IPv6.
 * The headers end after 48 and 68 bytes.
 */
#define RV_ICRC_PREFIX_LEN 8
#define RV_ICRC_MASKED_LEN(ipv6) ((ipv6) ? 68 : 48)
extern const uint8_t rv_icrc_ones[2][RV_ICRC_MASKED_LEN(true)];

/* The bytes after the BTH, of a packet of `len` bytes from its IP header up to its ICRC. */
static inline size_t
rv_icrc_after_bth(size_t len, bool ipv6)
{
	return RV_ICRC_PREFIX_LEN + len - RV_ICRC_MASKED_LEN(ipv6);
}

/* [n][b] is the register after the byte b and n zero bytes. */
extern uint32_t rv_crc_table[8][256];

static inline uint32_t
rv_crc_byte(uint32_t crc, uint8_t byte)
{
	return crc >> 8 ^ rv_crc_table[0][(uint8_t)(crc ^ byte)];
}

/* Stores the pad after a payload of `len` bytes, and then the ICRC. */
static inline void
rv_icrc_put_trailer(uint8_t *to, size_t len, uint32_t crc)
{
	for (; __builtin_expect(len % 4 != 0, 0); len++) {
		*to++ = 0;
		crc = rv_crc_byte(crc, 0);
	}
	rv_store32(to, ~crc);
}

/* [n] multiplies the two halves of a 16-byte remainder by x^(8n), without carries. */
#define RV_CRC_MAX_ADVANCE 256
extern uint64_t rv_crc_advance[RV_CRC_MAX_ADVANCE + 1][2];

#endif
