/* SPDX-License-Identifier: BSD-3-Clause */
/* The Unreliable Datagram transport. */
#ifndef RV_TRANSPORT_UD_UD_H
#define RV_TRANSPORT_UD_UD_H

#include "transport/transport.h"

#define RV_MAX_AH (1u << 20)

/* A request names its handle by key, so that a handle that is gone causes an error, not a crash. */
struct rove_ah {
	struct rv_path path;
	uint32_t key;
	uint16_t mtu;
	bool multicast;
	bool copy_to_self; /* a multicast that the link does not bring back */
	struct rove_pd *pd;
	uint64_t give_up; /* the time after which sends no longer wait for the neighbour */
};

struct rv_ud {
	struct rv_qp qp;
	uint32_t qkey;
	uint32_t psn;
	uint32_t refused_len, refused_mtu; /* of the datagram that failed with rv_ud_too_long */
};

extern const struct rv_transport rv_ud_transport;
extern const char rv_ud_too_long[];

/* Handles a validated datagram, and returns its counter. */
enum rv_counter rv_ud_take_datagram(struct rv_ud *ud, const struct rv_packet *packet);

static inline uint32_t
rv_ud_source_qpn(const struct rv_packet *packet)
{
	return be32toh(rv_load32(packet->extension + sizeof(uint32_t))) & RV_QPN_MASK;
}

/* The packet path: see transport/transport.h. */

int rv_ud_post(struct rv_ud *ud, const struct rove_send_wr *wr, unsigned int count);
void rv_ud_send_requests(struct rv_ud *ud, unsigned int budget);

static inline enum rv_counter
rv_ud_receive(struct rv_ud *ud __rte_unused, struct rv_packet *packet __rte_unused,
	      struct rv_burst *burst __rte_unused)
{
	return RV_DROP_BAD_OPCODE;
}

static inline bool
rv_ud_is_bulk(const struct rv_ud *ud, uint32_t threshold)
{
	return ud->qp.sq_end - ud->qp.sq.tail > threshold;
}

/* While there is a deadline, the oldest request waits for its neighbour. */
static inline bool
rv_ud_has_requests(const struct rv_ud *ud)
{
	return ud->qp.sq.tail != ud->qp.sq_end && ud->qp.deadline == RV_NEVER;
}

#endif
