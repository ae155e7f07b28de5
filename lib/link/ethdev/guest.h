/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest link, for which the application receives and transmits the frames, in its own mbufs. */
#ifndef RV_LINK_ETHDEV_GUEST_H
#define RV_LINK_ETHDEV_GUEST_H

#include <rove.h>

#include "link/ethdev/soft_rss.h"
#include "mem/reserve.h"

struct rv_guest {
	struct rv_mbuf_link base;
	uint32_t longest_frame;
	struct rv_reserve reserve;
	/* For received frames that are not in one piece. */
	uint8_t flat[RV_BURST][RV_MAX_FRAME + RTE_VLAN_HLEN];
};

/* Checks the attributes, and fills in the interface's MAC address and MTU, and the NUMA node. */
int rv_guest_describe(const struct rove_guest_attr *attr, struct rv_interface *interface,
		      int *node);
int rv_guest_open(const struct rv_link_attr *link_attr, const struct rove_guest_attr *attr,
		  const struct rv_interface *interface, struct rv_link **link);

static inline struct rv_guest *
rv_guest_of(struct rv_link *link)
{
	return container_of(link, struct rv_guest, base.link);
}

/* Whether its pool has no mbuf for a frame. */
static inline bool
rv_guest_is_starved(struct rv_guest *guest)
{
	return !rv_pool_has_more_than(guest->base.pool, 0);
}

#endif
