/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest link, for which the application receives and transmits the frames, in its own mbufs. */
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
	/* Only the first `flushed` frames are complete, and may go to the application. */
	unsigned int tx_count, flushed;
	uint32_t longest_frame;
	uint8_t index; /* among the workers */
	uint16_t port;
	struct rte_mempool *pool;
	struct rv_soft_rss *rss;
	struct rv_mbuf_link mbuf_link;
	int slot_claim;
	struct rte_mbuf *rx[RV_BURST]; /* the burst that the worker is reading */
	struct rte_mbuf *tx[RV_GUEST_TX_QUEUE];
	struct rv_reserve reserve;
	struct rv_classifier classifier;
	/* For received frames that are not in one piece. */
	uint8_t flat[RV_BURST][RV_MAX_FRAME + RTE_VLAN_HLEN];
};

/* Checks the attributes, and fills in the interface's MAC address and MTU, and the NUMA node. */
int rv_guest_describe(const struct rove_guest_attr *attr, struct rv_interface *interface,
		      int *node);
/* Opens the link of worker `index` among the workers of `rss`. */
int rv_guest_open(const struct rv_link_attr *link_attr, const struct rove_guest_attr *attr,
		  const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
		  struct rv_guest **guest);

void rv_guest_add_mbufs(struct rv_guest *guest, bool chains);

/* Moves the frames that are ours to their workers. Returns how many others it has put in `left`. */
unsigned int rv_guest_classify(struct rv_guest *guest, struct rte_mbuf **burst, unsigned int count,
			       struct rte_mbuf **left);
/* Removes the oldest `count` frames from the transmit queue, without freeing them. */
void rv_guest_forget(struct rv_guest *guest, unsigned int count);
/* Whether its pool has no mbuf for a frame. */
bool rv_guest_is_starved(struct rv_guest *guest);

/* Opens the link of one of several workers on a started port. Worker 0's link then owns `port`. */
int rv_queue_open(const struct rv_link_attr *attr, struct rv_link *port,
		  const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
		  struct rv_link **link);

#endif
