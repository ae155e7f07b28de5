/* SPDX-License-Identifier: BSD-3-Clause */
/* The link over a DPDK port that Rove has to itself. Worker N has the pair of queues N. */
#ifndef RV_LINK_ETHDEV_ETHDEV_H
#define RV_LINK_ETHDEV_ETHDEV_H

#include <stdatomic.h>

#include <rte_ethdev.h>

#include "link/ethdev/soft_rss.h"

#define RV_ETHDEV_TX_QUEUE (2 * RV_BURST)
#define RV_ETHDEV_SPARES (2 * RV_BURST)
/* No RoCE packet needs more, and a port would refuse an MTU that its mbufs cannot hold. */
#define RV_LARGEST_USEFUL_MTU (RV_MAX_FRAME - RTE_ETHER_HDR_LEN)

struct rv_ethdev {
	struct rv_mbuf_link base;
	bool started, interrupts, armed;
	bool both_interrupts;		   /* the PMD supports link and Rx interrupts together */
	uint64_t rx_offloads, tx_offloads; /* to configure the port with */
	uint32_t spare_head, spare_tail;
	struct rte_mbuf *spare[RV_ETHDEV_SPARES]; /* allocated ahead, for transmitting */
	/* Written on the EAL's interrupt thread. */
	atomic_uint downs;
	atomic_bool removed;
};

static inline struct rv_ethdev *
rv_ethdev_of(struct rv_link *link)
{
	return container_of(link, struct rv_ethdev, base.link);
}

/* A pool of mbufs that each hold the longest frame. */
int rv_ethdev_create_pool(int node, uint16_t queues, struct rte_mempool **pool);
/* A pool of 1,023 mbufs in the heap's memory, for ports that do no DMA. */
int rv_ethdev_create_small_pool(const struct rv_heap *heap, struct rte_mempool **pool);

/*
 * Opens a worker's link, with close() set to rv_ethdev_close(). Worker 0 starts `base.port`, with
 * `base.pool` or a new pool, and fills in the interface's MAC address and MTU. The others join it.
 */
int rv_ethdev_start(struct rv_ethdev *ethdev, const struct rv_link_attr *attr,
		    struct rv_interface *interface);
/* Frees the link's mbufs. For worker 0 it also closes the port, whether or not that started. */
void rv_ethdev_stop(struct rv_ethdev *ethdev);
/* Stops the link, and frees it. For worker 0 it also frees the pool. */
int rv_ethdev_close(struct rv_link *link);

unsigned int rv_ethdev_receive(struct rv_link *link, struct rv_frame *frames);
/* Frees the received mbufs that reorder buffers have finished with. */
void rv_ethdev_free_released(struct rv_rx_burst *rx);
uint8_t *rv_ethdev_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len);
bool rv_ethdev_flush(struct rv_link *link);
void rv_ethdev_count(struct rv_link *link);

/* Fails with a clear message, unlike the PMDs, if the process may not create this virtual port. */
int rv_port_check_permission(const char *name);
/* Finds a port that the EAL has, or probes it. */
int rv_port_find(const char *name, uint16_t *port);
/* Takes the port over, and fills in the interface's MAC address and MTU. */
int rv_port_open(const struct rv_link_attr *attr, uint16_t port, struct rv_interface *interface,
		 struct rv_link **link);

#endif
