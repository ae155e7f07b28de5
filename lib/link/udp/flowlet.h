/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets the short packets of many QPs share a bundle. A bundle has one UDP source port and one flow
 * label, and each QP has its own, so a QP must borrow another's. Routers may then choose another
 * path for it. To keep its packets in order, a flow changes its port only after a pause: each
 * flowlet, or run of packets between two pauses, has one port.
 */
#ifndef RV_LINK_UDP_FLOWLET_H
#define RV_LINK_UDP_FLOWLET_H

#include <stdbool.h>

#include <rte_byteorder.h>

#include "wire/entropy.h"

struct rv_flowlet {
	rte_be32_t label; /* IPv6's */
	rte_be16_t port;  /* 0 while the flow uses its own */
	uint16_t last_tick;
};

struct rv_flowlets {
	unsigned int tick_shift;		     /* from the TSC to ticks */
	struct rv_flowlet all[1 << RV_ENTROPY_BITS]; /* by the flow's own entropy */
};

/* `flowlets` must be zeroed. */
void rv_flowlets_init(struct rv_flowlets *flowlets);

/*
 * Gives a frame the port and label of its flowlet, and corrects its ICRC. A new flowlet takes those
 * of the frame `lender`, if that is not NULL. Returns true if the frame has changed.
 */
bool rv_flowlet_assign(struct rv_flowlets *flowlets, uint8_t *frame, uint32_t len,
		       const uint8_t *lender);

#endif
