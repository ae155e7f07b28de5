/* SPDX-License-Identifier: BSD-3-Clause */
/* The Unreliable Datagram transport. Like RC, it does no I/O and reads no clock. */
#ifndef RV_TRANSPORT_UD_UD_H
#define RV_TRANSPORT_UD_UD_H

#include "queue/qp.h"

#define RV_MAX_AH (1u << 20)

/* A request names its handle by key, so that a handle that is gone causes an error, not a crash. */
struct rv_ah {
	struct rv_path path;
	uint32_t key;
	uint16_t mtu;
	bool multicast;
	bool copy_to_self; /* a multicast that the link does not bring back */
	const struct rove_pd *pd;
	uint64_t give_up; /* the time after which sends no longer wait for the neighbour */
};

struct rv_ud {
	struct rv_qp qp;
	const struct rv_table *handles;
	uint32_t qkey;
	uint32_t psn;
};

/* Queues one request, as rv_wq_post_send() does. `ah` is what the request's handle stands for. */
int rv_ud_post_send(struct rv_ud *ud, const struct rove_send_wr *wr, const struct rv_ah *ah,
		    uint16_t flags);

/* Builds up to `budget` datagrams, as far as the link has room. */
void rv_ud_send(struct rv_ud *ud, unsigned int budget);

/* Handles a validated datagram, in any state from RTR to SQE. Returns its counter. */
enum rv_counter rv_ud_receive(struct rv_ud *ud, const struct rv_packet *packet);

static inline uint32_t
rv_ud_source_qpn(const struct rv_packet *packet)
{
	return be32toh(rv_load32(packet->extension + sizeof(uint32_t))) & RV_QPN_MASK;
}

/* While there is a deadline, the oldest request waits for its neighbour. */
static inline bool
rv_ud_has_requests(const struct rv_ud *ud)
{
	return ud->qp.sq.tail != ud->qp.sq_end && ud->qp.deadline == RV_NEVER;
}

#endif
