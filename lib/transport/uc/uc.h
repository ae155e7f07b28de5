/* SPDX-License-Identifier: BSD-3-Clause */
/* The Unreliable Connection transport: RC's SENDs and WRITEs, with no ACK and no retransmission. */
#ifndef RV_TRANSPORT_UC_UC_H
#define RV_TRANSPORT_UC_UC_H

#include "transport/transport.h"

struct rv_uc {
	struct rv_qp qp;
	/* The requester. */
	uint32_t next;	/* PSN */
	uint32_t sent;	/* bytes of the oldest request */
	uint32_t waits; /* deadlines that have passed with the path unresolved */
	/* The responder. */
	uint32_t expected;    /* PSN */
	uint32_t received;    /* bytes of the current message */
	uint8_t operation;    /* RV_OP_SEND or RV_OP_WRITE within a message, else 0 */
	struct rv_range left; /* of the current WRITE */
};

extern const struct rv_transport rv_uc_transport;

/* The packet path: see transport/transport.h. */

int rv_uc_post(struct rv_uc *uc, const struct rove_send_wr *wr, unsigned int count);
void rv_uc_send_requests(struct rv_uc *uc, unsigned int budget);
bool rv_uc_is_bulk(const struct rv_uc *uc, uint32_t threshold);
enum rv_counter rv_uc_receive(struct rv_uc *uc, const struct rv_packet *packet,
			      struct rv_burst *burst);

/* While there is a deadline, the requests wait for the path. */
static inline bool
rv_uc_has_requests(const struct rv_uc *uc)
{
	return uc->qp.sq.tail != uc->qp.sq_end && uc->qp.deadline == RV_NEVER;
}

#endif
