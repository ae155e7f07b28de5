/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow rules that put each RoCE packet in the receive queue of its QP's worker. */
#ifndef RV_LINK_ETHDEV_STEERING_H
#define RV_LINK_ETHDEV_STEERING_H

#include <rove.h>

#include "net/interface.h"

struct rv_steering {
	uint16_t port;
	unsigned int count;
	struct rte_flow *rules[RV_MAX_ADDRESSES + 2 * ROVE_MAX_WORKERS + 1];
};

/* Worker N has `slots[N]` and queue N. If the port refuses any rule, all are removed. */
void rv_steering_start(struct rv_steering *steering, uint16_t port,
		       const struct rv_interface *interface, const uint8_t *slots,
		       uint32_t workers);
void rv_steering_stop(struct rv_steering *steering);

#endif
