/* SPDX-License-Identifier: BSD-3-Clause */
/* The link that the program feeds and empties, in its own mbufs. */
#ifndef RV_LINK_ETHDEV_GUEST_H
#define RV_LINK_ETHDEV_GUEST_H

#include <rove.h>

#include "link/ethdev/classifier.h"
#include "link/ethdev/soft_rss.h"
#include "mem/reserve.h"

#define RV_GUEST_TX_QUEUE (4 * RV_BURST)

struct rv_guest {
	struct rv_link link;
	struct rv_inbox *inbox;
	unsigned int polls_left;
	unsigned int rx_count, adopted;
	/* Frames are whole, and may be handed out, only once they have been flushed. */
	unsigned int tx_count, flushed;
	uint32_t longest_frame;
	uint8_t index; /* among the workers */
	uint16_t port;
	struct rte_mempool *pool;
	struct rv_soft_rss *rss;
	struct rv_mbuf_link mbuf_link;
	int slot_claim;
	struct rte_mbuf *rx[RV_BURST]; /* lent to the worker */
	struct rte_mbuf *tx[RV_GUEST_TX_QUEUE];
	struct rv_reserve reserve;
	struct rv_classifier classifier;
	/* For received frames that are not in one piece. */
	uint8_t flat[RV_BURST][RV_MAX_FRAME + RTE_VLAN_HLEN];
};

/* Checks the attributes, and fills in the interface's MAC address and MTU, and the NUMA node. */
int rv_guest_describe(const struct rove_guest_attr *attr, struct rv_interface *interface,
		      int *node);
/* For the worker that is `index` among those of the relay. */
int rv_guest_open(const struct rv_link_attr *link_attr, const struct rove_guest_attr *attr,
		  const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
		  struct rv_guest **guest);

void rv_guest_add_mbufs(struct rv_guest *guest, bool chains);

/* Moves the frames that are ours to their workers. Returns how many others it has put in `left`. */
unsigned int rv_guest_sort(struct rv_guest *guest, struct rte_mbuf **burst, unsigned int count,
			   struct rte_mbuf **left);
/* Forgets the oldest frames to be sent. */
void rv_guest_forget(struct rv_guest *guest, unsigned int count);
/* Whether its pool has no mbuf for a frame. */
bool rv_guest_is_starved(struct rv_guest *guest);

/* The link of one among several workers on a started port. That of worker 0 then owns `port`. */
int rv_queue_open(const struct rv_link_attr *attr, struct rv_link *port,
		  const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
		  struct rv_link **link);

#endif
