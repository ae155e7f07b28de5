/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Header prediction. In a stream, a frame mostly has the length and the headers of the one before
 * it, except for the PSN. It would pass the same checks, so only its ICRC needs checking.
 */
#ifndef RV_WIRE_PREDICTION_H
#define RV_WIRE_PREDICTION_H

#include "wire/parse.h"

typedef uint64_t rv_vector __attribute__((vector_size(16), aligned(1), may_alias));

/* The bits in which 32 bytes differ, folded in two. */
static inline rv_vector
rv_difference(const uint8_t *one, const uint8_t *other)
{
	const rv_vector *a = (const rv_vector *)one, *b = (const rv_vector *)other;

	return (a[0] ^ b[0]) | (a[1] ^ b[1]);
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

/*
 * Updates `packet`, from which the prediction was made, to describe a new frame of the same length.
 * Returns false, and changes nothing, if the frame needs rv_parse().
 */
static __rte_always_inline bool
rv_parse_predicted(const struct rv_prediction *prediction, const uint8_t *frame,
		   struct rv_packet *packet)
{
	/* From the Ethernet type to the PSN there are 38 to 62 bytes: two pieces that overlap. */
	size_t first = 2 * RTE_ETHER_ADDR_LEN, second = prediction->psn - 32;
	rv_vector difference = rv_difference(frame + first, prediction->frame + first) |
			       rv_difference(frame + second, prediction->frame + second);
	uint32_t psn;

	if ((difference[0] | difference[1]) != 0 ||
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
