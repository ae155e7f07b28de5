/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Header prediction. In a stream, a frame mostly has the length and the headers of the one before
 * it, except for the PSN. It would pass the same checks, so only its ICRC needs checking.
 */
#ifndef RV_WIRE_PREDICTION_H
#define RV_WIRE_PREDICTION_H

#include <rte_vect.h>

#include "wire/parse.h"

typedef uint64_t rv_vector __attribute__((vector_size(16), aligned(1), may_alias));

/* From the Ethernet type to the PSN there are 38 to 62 bytes: two pieces of 32 that overlap. */
struct rv_headers {
	rv_vector at[4];
};

static __rte_always_inline struct rv_headers
rv_headers_of(const uint8_t *frame, size_t psn_offset)
{
	const rv_vector *first = (const rv_vector *)(frame + 2 * RTE_ETHER_ADDR_LEN);
	const rv_vector *second = (const rv_vector *)(frame + psn_offset - 32);

	return (struct rv_headers){{first[0], first[1], second[0], second[1]}};
}

static __rte_always_inline bool
rv_vector_is_zero(rv_vector vector)
{
#ifdef __SSE4_1__
	return _mm_testz_si128((__m128i)vector, (__m128i)vector);
#else
	return (vector[0] | vector[1]) == 0;
#endif
}

static __rte_always_inline bool
rv_headers_equal(struct rv_headers a, struct rv_headers b)
{
	return rv_vector_is_zero((a.at[0] ^ b.at[0]) | (a.at[1] ^ b.at[1]) | (a.at[2] ^ b.at[2]) |
				 (a.at[3] ^ b.at[3]));
}

/* Where the parts of a parsed frame are, from its start. */
struct rv_prediction {
	const uint8_t *frame;
	size_t ip, psn, payload, icrc;
	bool icrc_checked; /* as for rv_parse_from_link() */
};

static inline struct rv_prediction
rv_predict_from(const uint8_t *frame, const struct rv_packet *packet)
{
	size_t payload = packet->payload - frame;

	return (struct rv_prediction){
		.frame = frame,
		.ip = packet->ip - frame,
		.psn = packet->extension - frame - sizeof(uint32_t),
		.payload = payload,
		.icrc = payload + RTE_ALIGN_CEIL(packet->payload_len, 4),
	};
}

/* Adapters and Soft-RoCE change the IPv4 identification, and so the checksum, in every packet. */
static __rte_always_inline bool
rv_headers_match(const struct rv_prediction *prediction, const uint8_t *frame, bool ipv6)
{
	/* The bits to ignore, in a frame whose IP header is at offset 32. */
	static const uint8_t varying[2][80] = {{[32 + 4] = 0xff, 0xff, [32 + 10] = 0xff, 0xff}};
	struct rv_headers a = rv_headers_of(frame, prediction->psn);
	struct rv_headers b = rv_headers_of(prediction->frame, prediction->psn);
	const rv_vector *first =
		(const rv_vector *)(varying[ipv6] + 32 + 2 * RTE_ETHER_ADDR_LEN - prediction->ip);
	const rv_vector *second =
		(const rv_vector *)(varying[ipv6] + prediction->psn - prediction->ip);

	return rv_vector_is_zero(((a.at[0] ^ b.at[0]) & ~first[0]) |
				 ((a.at[1] ^ b.at[1]) & ~first[1]) |
				 ((a.at[2] ^ b.at[2]) & ~second[0]) | (a.at[3] ^ b.at[3]));
}

/*
 * Updates `packet`, from which the prediction was made, to describe a new frame of the same length.
 * Returns false, and changes nothing, if the frame needs rv_parse_from_link().
 */
static __rte_always_inline bool
rv_parse_predicted(const struct rv_prediction *prediction, const uint8_t *frame,
		   struct rv_packet *packet)
{
	uint32_t psn;

	if (!rv_headers_match(prediction, frame, packet->ipv6) ||
	    (!prediction->icrc_checked &&
	     ~rv_icrc.packet(frame + prediction->ip, prediction->icrc - prediction->ip,
			     packet->ipv6) != rv_load32(frame + prediction->icrc)))
		return false;
	psn = be32toh(rv_load32(frame + prediction->psn));
	packet->ip = frame + prediction->ip;
	packet->extension = frame + prediction->psn + sizeof(psn);
	packet->payload = frame + prediction->payload;
	packet->psn = psn & RV_PSN_MASK;
	packet->ack_req = psn & RV_BTH_ACK_REQ;
	return true;
}

#endif
