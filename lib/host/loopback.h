/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries the frames between a worker's own QPs, which no port would bring back. */
#ifndef RV_HOST_LOOPBACK_H
#define RV_HOST_LOOPBACK_H

#include "host/host.h"

#define RV_LOOPBACK_BYTES 65536

struct rv_loopback {
	struct rv_tx_ops tx_ops;
	unsigned int count;
	uint32_t used;
	struct rv_frame frames[RV_BURST];
	uint8_t bytes[RV_LOOPBACK_BYTES];
};

/* Allocates the host's loopback, unless it has one. */
int rv_loopback_prepare(struct rv_host *host);

#endif
