/* SPDX-License-Identifier: BSD-3-Clause */
/* Delivers datagrams to QPs, multicast groups and the connection manager, and answers probes. */
#ifndef RV_WORKER_DATAGRAM_H
#define RV_WORKER_DATAGRAM_H

#include "worker/worker.h"

/* Returns the counter for a datagram that the wire checks have passed. */
enum rv_counter rv_datagram_deliver(struct rv_worker *worker, const uint8_t *frame,
				    const struct rv_packet *packet);
/* Makes the path for an answer, on the port that has the address. False if there can be none. */
bool rv_datagram_reverse_path(struct rv_worker *worker, const uint8_t *frame,
			      const struct rv_packet *packet, struct rv_path *path);
/* Sends to QP 1 within a slot, or within all for slot 0. If the link has no room, it is lost. */
void rv_datagram_probe(struct rv_worker *worker, const struct rv_path *path, uint32_t slot,
		       uint32_t qkey, const void *payload, uint32_t len);

#endif
