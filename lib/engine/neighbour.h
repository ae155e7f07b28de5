/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hops of a device's QPs. Each lasts as long as a QP uses it, so peers cannot add any. */
#ifndef RV_ENGINE_NEIGHBOUR_H
#define RV_ENGINE_NEIGHBOUR_H

#include "engine/worker.h"

struct rv_neighbour {
	struct in6_addr address;
	struct in6_addr source; /* ours, to ask from */
	struct rte_ether_addr mac;
	bool resolved;
	uint64_t interval_ns; /* until it asks again */
	struct rv_timer timer;
	struct rove_device *device;
	LIST_HEAD(, rove_qp) qps;
	LIST_ENTRY(rv_neighbour) link;
};

/* Routes the QP's path, and gives it the next hop's MAC address now or once that is known. */
int rv_neighbour_attach(struct rove_qp *qp, const struct in6_addr *source,
			const struct in6_addr *peer);
void rv_neighbour_detach(struct rove_qp *qp);

/* Takes a frame that is not RoCE, and returns its counter. */
__rte_cold enum rv_counter rv_neighbour_input(struct rove_device *device,
					      const struct rv_frame *frame);

#endif
