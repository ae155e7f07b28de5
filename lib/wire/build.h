/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds a frame in one pass. Nothing is read back from it: its cache lines usually belong to
 * another core, and a load would wait for them where a store does not.
 */
#ifndef RV_WIRE_BUILD_H
#define RV_WIRE_BUILD_H

#include "wire/path.h"

/* What the BTH says, and what follows it. */
struct rv_head {
	uint8_t opcode;
	uint8_t flags; /* RV_BTH_SOLICITED, or 0 */
	uint32_t qpn;
	uint32_t psn; /* it may include RV_BTH_ACK_REQ */
	uint32_t extension_len;
	uint32_t payload_len;
};

static inline uint32_t
rv_frame_len(const struct rv_path *path, const struct rv_head *head)
{
	return path->head_offset + RV_ICRC_HEAD_LEN + head->extension_len +
	       RTE_ALIGN_CEIL(head->payload_len, 4) + RV_ICRC_LEN;
}

/* The wire bytes from the UDP length on. The caller fills in `extension`. */
struct rv_staging {
	uint64_t head[RV_ICRC_HEAD_LEN / sizeof(uint64_t)];
	uint8_t extension[RV_XRCETH_LEN + sizeof(struct rv_atomic_eth)];
};

/* Each of these writes one header, and returns where the next goes. */

static inline uint8_t *
rv_put32(uint8_t *to, uint32_t value)
{
	rv_store32(to, htobe32(value));
	return to + sizeof(value);
}

static inline uint8_t *
rv_put64(uint8_t *to, uint64_t value)
{
	rv_store64(to, htobe64(value));
	return to + sizeof(value);
}

static inline uint8_t *
rv_put_reth(uint8_t *to, uint64_t va, uint32_t rkey, uint32_t length)
{
	return rv_put64(rv_put64(to, va), (uint64_t)rkey << 32 | length);
}

static inline uint8_t *
rv_put_aeth(uint8_t *to, uint8_t syndrome, uint32_t msn)
{
	return rv_put32(to, (uint32_t)syndrome << 24 | (msn & RV_MSN_MASK));
}

/* Writes the headers before the UDP length and stages the rest. Returns the running ICRC. */
static __rte_always_inline uint32_t
rv_put_headers(uint8_t *restrict frame, const struct rv_path *path, const struct rv_head *head,
	       struct rv_staging *staging)
{
	uint32_t udp_len = sizeof(struct rte_udp_hdr) + sizeof(struct rv_bth) +
			   head->extension_len + RTE_ALIGN_CEIL(head->payload_len, 4) + RV_ICRC_LEN;
	uint8_t *ip = frame + path->ip_offset;
	uint64_t flags = head->flags | -head->payload_len % 4 << RV_BTH_PAD_SHIFT;
	uint32_t crc = path->crc;

	if (unlikely(path->ipv6)) {
		memcpy(frame, path->headers, sizeof(path->headers));
		rv_store16(ip + offsetof(struct rte_ipv6_hdr, payload_len), htobe16(udp_len));
		crc ^= rv_path_length_crc[true][udp_len / 4];
	} else {
		uint32_t ip_len = sizeof(struct rte_ipv4_hdr) + udp_len;
		uint32_t sum = path->ipv4_sum + htobe16(ip_len);

		memcpy(frame, path->headers, RV_PATH_IPV4_COPY);
		rv_store16(ip + offsetof(struct rte_ipv4_hdr, total_length), htobe16(ip_len));
		rv_store16(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), ~(sum + (sum >> 16)));
		crc ^= rv_path_length_crc[false][ip_len / 4];
	}
	staging->head[0] = htobe16(udp_len) | (uint64_t)head->opcode << 32 | flags << 40 |
			   (uint64_t)RV_PKEY_DEFAULT << 48;
	staging->head[1] = htobe64((uint64_t)head->qpn << 32 | head->psn);
	return crc;
}

/* Fills rv_frame_len() bytes. */
static __rte_always_inline void
rv_build(uint8_t *frame, const struct rv_path *path, const struct rv_head *head,
	 struct rv_staging *staging, const uint8_t *payload)
{
	uint8_t *to = frame + path->head_offset;
	uint32_t crc = rv_put_headers(frame, path, head, staging);

	rv_icrc.seal(crc, to, (const uint8_t *)staging, RV_ICRC_HEAD_LEN + head->extension_len,
		     payload, head->payload_len);
}

/* As rv_build(), but the payload is not copied. The pad and the ICRC go to `trailer`. */
static inline void
rv_build_around(uint8_t *frame, const struct rv_path *path, const struct rv_head *head,
		struct rv_staging *staging, const uint8_t *payload, uint8_t *trailer)
{
	uint32_t staged = RV_ICRC_HEAD_LEN + head->extension_len;
	uint32_t crc = rv_put_headers(frame, path, head, staging);

	memcpy(frame + path->head_offset, staging, staged);
	staging->head[0] |= RV_ICRC_HEAD_ONES_0;
	staging->head[1] |= RV_ICRC_HEAD_ONES_1;
	crc = rv_icrc.extend(crc, (const uint8_t *)staging, staged);
	rv_icrc_put_trailer(trailer, head->payload_len,
			    rv_icrc.extend(crc, payload, head->payload_len));
}

/* The headers of packets that differ only in their PSNs, extensions and payloads. */
struct rv_header_template {
	uint8_t headers[RTE_SIZEOF_FIELD(struct rv_path, headers)];
	struct rv_staging staging;
	uint32_t crc, frame_len;
	size_t head_offset;
	rv_sealer *seal;
};

static __rte_always_inline void
rv_header_template_init(struct rv_header_template *header, const struct rv_path *path,
			const struct rv_head *head)
{
	header->crc = rv_put_headers(header->headers, path, head, &header->staging);
	header->frame_len = rv_frame_len(path, head);
	header->head_offset = path->head_offset;
	header->seal = rv_icrc.sealer(RV_ICRC_HEAD_LEN + head->extension_len, head->payload_len);
}

/* As rv_build(), with `psn` in place of the head's. */
static __rte_always_inline void
rv_header_template_build(struct rv_header_template *header, uint8_t *restrict frame,
			 const struct rv_head *head, uint32_t psn, const uint8_t *payload)
{
	if (likely(header->head_offset <= RV_PATH_IPV4_COPY))
		memcpy(frame, header->headers, RV_PATH_IPV4_COPY);
	else
		memcpy(frame, header->headers, sizeof(header->headers));
	header->staging.head[1] = htobe64((uint64_t)head->qpn << 32 | psn);
	header->seal(header->crc, frame + header->head_offset, (const uint8_t *)&header->staging,
		     RV_ICRC_HEAD_LEN + head->extension_len, payload, head->payload_len);
}

#endif
