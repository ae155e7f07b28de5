/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Placement: the checks and the copy for one received packet of a SEND or an RDMA WRITE. `flags`
 * are the packet's, apart from it so that they can be constants.
 */
#ifndef RV_QUEUE_PLACEMENT_H
#define RV_QUEUE_PLACEMENT_H

#include "queue/qp.h"

#define RV_OP_MESSAGE (RV_OP_SEND | RV_OP_WRITE)

/* Every packet but the last carries exactly the path MTU, and only an ONLY may be empty. */
static __rte_always_inline bool
rv_fits_mtu(const struct rv_qp *qp, const struct rv_packet *packet, uint16_t flags)
{
	uint32_t least = flags & RV_OP_LAST ? !(flags & RV_OP_FIRST) : qp->mtu;

	return packet->payload_len >= least && packet->payload_len <= qp->mtu;
}

/* The memory that the first packet of a WRITE names. */
static __rte_always_inline struct rv_range
rv_write_target(const struct rv_packet *packet)
{
	const struct rv_reth *reth = (const void *)packet->extension;

	return (struct rv_range){be64toh(reth->va), be32toh(reth->length), be32toh(reth->rkey),
				 ROVE_ACCESS_REMOTE_WRITE};
}

/* Whether a packet of `len` bytes agrees with what is `left` of its WRITE. */
static __rte_always_inline bool
rv_write_adds_up(uint64_t left, uint32_t len, uint16_t flags)
{
	return flags & RV_OP_LAST ? len == left : len < left && left <= RV_MAX_MESSAGE;
}

/* Stores a payload that is not empty on the fast path. If that fails, rv_write() decides. */
static __rte_always_inline bool
rv_write_direct(const struct rv_qp *qp, struct rv_range range, const uint8_t *payload, uint32_t len,
		uint16_t flags)
{
	uint8_t *to = rv_direct(qp->pd, range);

	return likely(to != NULL) &&
	       likely(flags & RV_OP_LAST ? rv_try_copy(to, payload, len, true) :
					   rv_try_memcpy(to, payload, len));
}

#endif
