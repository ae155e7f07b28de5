/* SPDX-License-Identifier: BSD-3-Clause */
/* Delivers datagrams: to one QP, to a multicast group, or to the connection manager. */
#ifndef RV_WORKER_DATAGRAM_H
#define RV_WORKER_DATAGRAM_H

#include "worker/worker.h"

/* Returns the counter for a datagram that the wire checks have passed. */
enum rv_counter rv_datagram_deliver(struct rv_worker *worker, const uint8_t *frame,
				    const struct rv_packet *packet);

#endif
