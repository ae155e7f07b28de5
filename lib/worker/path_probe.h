/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers path probes, by which another host tests its way to this one. See struct rove_probe. */
#ifndef RV_WORKER_PATH_PROBE_H
#define RV_WORKER_PATH_PROBE_H

#include "cm/message.h"
#include "worker/worker.h"

/* A probe is for QP 1, but its QP number may name a slot, so that only one worker answers. */
static inline bool
rv_is_path_probe(const struct rv_packet *packet)
{
	return rv_load32(packet->extension) == RTE_BE32(ROVE_PROBE_QKEY) &&
	       packet->qpn % (1u << RV_SLOT_SHIFT) == RV_MAD_QPN;
}

/* Takes a checked datagram for which rv_is_path_probe() holds, and returns its counter. */
__rte_cold enum rv_counter rv_path_probe_input(struct rv_worker *worker, const uint8_t *frame,
					       const struct rv_packet *packet);
/* Takes a frame with a wrong ICRC, since it may be a plain probe. */
__rte_cold enum rv_counter rv_path_probe_input_unchecked(struct rv_worker *worker,
							 const struct rv_frame *frame);

#endif
