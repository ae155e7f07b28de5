/* SPDX-License-Identifier: BSD-3-Clause */
/* Software RSS: passes each frame to its worker, from whichever lcore received it. */
#ifndef RV_LINK_ETHDEV_SOFT_RSS_H
#define RV_LINK_ETHDEV_SOFT_RSS_H

#include "link/ethdev/mbuf_link.h"
#include "link/ethdev/steering.h"

struct rv_soft_rss {
	uint32_t workers;
	uint8_t worker_of[RV_ANY_SLOT + 1];
	uint8_t slots[ROVE_MAX_WORKERS];
	struct rv_steering steering; /* flow rules, so that frames need not cross lcores */
	struct rv_inbox inboxes[];
};

/* Gives the link its inbox. Worker 0 creates what they share, and frees it when it leaves. */
int rv_soft_rss_join(struct rv_mbuf_link *self, const struct rv_link_attr *attr);
void rv_soft_rss_leave(struct rv_mbuf_link *self);
/* Adds the flow rules, if `self` is the last of several workers to join. */
void rv_soft_rss_steer(struct rv_mbuf_link *self, const struct rv_interface *interface);

/* For a guest. Moves our frames to their workers, and returns how many others it put in `left`. */
unsigned int rv_soft_rss_take_ours(struct rv_mbuf_link *self, struct rte_mbuf **burst,
				   unsigned int count, struct rte_mbuf **left);
/* For a port. Passes on the frames for other workers, and returns how many remain in `burst`. */
unsigned int rv_soft_rss_distribute(struct rv_mbuf_link *self, struct rte_mbuf **burst,
				    unsigned int count);
/* A port does not loop frames back, so this delivers the unflushed ones for the device itself. */
void rv_soft_rss_loop_back(struct rv_mbuf_link *self);

#endif
