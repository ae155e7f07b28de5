/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds a frame in one pass. Nothing is read back from it: its cache lines usually belong to
 * another core, and a load would wait for them where a store does not.
 */
#ifndef RV_WIRE_BUILD_H
#define RV_WIRE_BUILD_H

#include "wire/path.h"

/* A piece of memory that a packet's payload comes from or goes to. */
struct rv_piece {
	uint8_t *data;
	uint32_t len;
};

/* The wire bytes from the UDP length to the last extension header. */
struct rv_head {
	uint64_t words[(RV_ICRC_HEAD_LEN + RV_ATOMIC_ETH_LEN + 7) / 8];
	uint32_t len;
	uint32_t payload_len;
};

/* `psn` may include RV_BTH_ACK_REQ. The extension headers follow, in their wire order. */
static inline void
rv_head_init(struct rv_head *head, uint8_t opcode, uint32_t qpn, uint32_t psn, uint32_t payload_len)
{
	uint64_t pad = -payload_len % 4;

	head->words[0] = (uint64_t)opcode << 32 | pad << (40 + RV_BTH_PAD_SHIFT) |
			 (uint64_t)RV_PKEY_DEFAULT << 48;
	head->words[1] = htobe64((uint64_t)qpn << 32 | psn);
	head->len = RV_ICRC_HEAD_LEN;
	head->payload_len = payload_len;
}

static inline void
rv_head_add_reth(struct rv_head *head, uint64_t va, uint32_t rkey, uint32_t length)
{
	head->words[head->len / 8] = htobe64(va);
	head->words[head->len / 8 + 1] = htobe64((uint64_t)rkey << 32 | length);
	head->len += sizeof(struct rv_reth);
}

/* Adds a four-byte header, which must be the last. */
static inline void
rv_head_add_last(struct rv_head *head, rte_be32_t value)
{
	head->words[head->len / 8] = value;
	head->len += sizeof(value);
}

static inline uint32_t
rv_frame_len(const struct rv_path *path, const struct rv_head *head)
{
	return path->head_offset + head->len + RTE_ALIGN_CEIL(head->payload_len, 4) + RV_ICRC_LEN;
}

/* Writes all headers, and returns the ICRC's register as it stands before the head. */
static __rte_always_inline uint32_t
rv_put_headers(uint8_t *frame, const struct rv_path *path, struct rv_head *head)
{
	uint32_t frame_len = rv_frame_len(path, head), ip_len;
	uint32_t udp_len = frame_len - path->head_offset + offsetof(struct rte_udp_hdr, dgram_len);
	uint8_t *ip = frame + path->ip_offset, *to = frame + path->head_offset;

	if (path->ipv6) {
		ip_len = udp_len;
		memcpy(frame, path->headers, sizeof(path->headers));
		rv_store16(ip + offsetof(struct rte_ipv6_hdr, payload_len), htobe16(ip_len));
	} else {
		uint32_t sum;

		ip_len = sizeof(struct rte_ipv4_hdr) + udp_len;
		sum = path->ipv4_sum + htobe16(ip_len);
		memcpy(frame, path->headers, RV_PATH_IPV4_COPY);
		rv_store16(ip + offsetof(struct rte_ipv4_hdr, total_length), htobe16(ip_len));
		rv_store16(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), ~(sum + (sum >> 16)));
	}

	head->words[0] |= htobe16(udp_len);
	rv_store64(to, head->words[0]);
	rv_store64(to + 8, head->words[1]);
	for (uint32_t at = RV_ICRC_HEAD_LEN; at < head->len; at += 4)
		rv_store32(to + at, rv_load32((const uint8_t *)head->words + at));
	return path->crc ^ rv_path_length_crc[path->ipv6][ip_len / 4];
}

/* Writes the pad and the ICRC after a payload of `payload_len` bytes. */
static inline void
rv_put_trailer(uint8_t *to, uint32_t payload_len, uint32_t crc)
{
	for (uint32_t pad = -payload_len % 4; pad > 0; pad--) {
		*to++ = 0;
		crc = rv_crc_byte(crc, 0);
	}
	rv_store32(to, ~crc);
}

/* Fills rv_frame_len() bytes. There is at least one piece, though it may be empty. */
static __rte_always_inline void
rv_build(uint8_t *frame, const struct rv_path *path, struct rv_head *head,
	 const struct rv_piece *pieces, unsigned int count)
{
	uint32_t crc = rv_put_headers(frame, path, head);
	uint8_t *to = frame + path->head_offset + head->len;

	crc = rv_icrc.head_copy(crc, head->words, head->len, to, pieces[0].data, pieces[0].len);
	to += pieces[0].len;
	for (unsigned int i = 1; i < count; i++) {
		crc = rv_icrc.copy(crc, to, pieces[i].data, pieces[i].len);
		to += pieces[i].len;
	}
	rv_put_trailer(to, head->payload_len, crc);
}

#endif
