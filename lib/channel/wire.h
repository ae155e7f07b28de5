/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The wire format of channels, which doc/channel.md defines. Each direction of a session is a
 * stream of records, cut into SENDs anywhere. A record is a length, and a message of that length.
 */
#ifndef RV_CHANNEL_WIRE_H
#define RV_CHANNEL_WIRE_H

#include <limits.h>

#include <rte_byteorder.h>

#include "channel/ring.h"

#define RV_CHANNEL_MAGIC RTE_BE32(0x52436831) /* "RCh1" */
#define RV_RECORD_HEADER 4u
/* In place of a length: the sender has closed the channel. */
#define RV_RECORD_END UINT32_MAX
/* The client has seen this session begin, so the listener must not begin it again. */
#define RV_HELLO_RESUME 1u

/* The private data of the request and of the reply. */
struct rv_hello {
	rte_be32_t magic;
	rte_be32_t flags;
	rte_be64_t session;  /* the client draws it */
	rte_be64_t received; /* bytes of the stream */
	rte_be32_t credit;   /* bytes that may follow those */
	rte_be32_t max_message;
	rte_be32_t attempt; /* rises with each request of the client */
	rte_be32_t reserved;
};

/* The same for plain channels. Its first 16 bytes are what net_rove has always sent. */
struct rv_plain_hello {
	rte_be32_t tag;
	rte_be32_t received; /* messages, in the session */
	rte_be64_t session;  /* the listener draws it; 0 for none */
	rte_be32_t greeting;
	rte_be32_t max_message; /* 0 if the end does not say */
};

enum rv_channel_refusal {
	RV_REFUSE_MALFORMED = 1,
	RV_REFUSE_UNKNOWN_SESSION,
	RV_REFUSE_STALE,
	RV_REFUSE_NO_ROOM,
	RV_REFUSE_SUSPENDED,
};

/* The private data of a rejection. */
struct rv_rejection {
	rte_be32_t magic;
	rte_be32_t reason; /* enum rv_channel_refusal */
};

static __rte_always_inline uint32_t
rv_record_length(const struct rv_byte_ring *ring, uint32_t index)
{
	rte_be32_t header;
	uint32_t length = 0;

	if (likely(rv_byte_ring_run(ring, index) >= sizeof(header))) {
		memcpy(&header, rv_byte_ring_at(ring, index), sizeof(header));
		return rte_be_to_cpu_32(header);
	}
	for (uint32_t i = 0; i < sizeof(header); i++)
		length = length << CHAR_BIT | *rv_byte_ring_at(ring, index + i);
	return length;
}

static __rte_always_inline void
rv_record_begin(struct rv_byte_ring *ring, uint32_t length)
{
	rte_be32_t header = rte_cpu_to_be_32(length);

	if (likely(rv_byte_ring_run(ring, ring->head) >= sizeof(header)))
		memcpy(rv_byte_ring_at(ring, ring->head), &header, sizeof(header));
	else
		for (uint32_t i = 0; i < sizeof(header); i++)
			*rv_byte_ring_at(ring, ring->head + i) = ((const uint8_t *)&header)[i];
	ring->head += sizeof(header);
}

#endif
