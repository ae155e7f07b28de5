/* SPDX-License-Identifier: BSD-3-Clause */
/* The link over any DPDK port, on its queue 0. */
#ifndef RV_LINK_ETHDEV_ETHDEV_H
#define RV_LINK_ETHDEV_ETHDEV_H

#include <stdatomic.h>

#include <rte_ethdev.h>

#include "link/link.h"

#define RV_ETHDEV_TX_QUEUE (2 * RV_BURST)
#define RV_ETHDEV_SPARES (2 * RV_BURST)
/*
 * The most received mbufs that reorder buffers may hold: two default windows. The smallest pool
 * still has mbufs for transmitting when two ports hold this many.
 */
#define RV_ETHDEV_MOST_KEPT 256
/* No RoCE packet needs more, and a port would refuse an MTU that its mbufs cannot hold. */
#define RV_LARGEST_USEFUL_MTU (RV_MAX_FRAME - RTE_ETHER_HDR_LEN)

struct rv_ethdev {
	struct rv_link link;
	struct rte_mempool *pool;
	uint16_t port;
	uint16_t rx_count, tx_count;
	bool interrupts, armed;
	bool both_interrupts; /* the PMD supports link and Rx interrupts together */
	uint32_t spare_head, spare_tail;
	uint32_t rx_kept; /* a bit for each of `rx` that is not to be freed with the rest */
	uint16_t kept_count, released_count;	  /* kept_count includes released_count */
	struct rte_mbuf *spare[RV_ETHDEV_SPARES]; /* allocated ahead, for transmitting */
	struct rte_mbuf *rx[RV_BURST];		  /* the burst that the worker is reading */
	struct rte_mbuf *tx[RV_ETHDEV_TX_QUEUE];  /* not yet taken by the port */
	uint64_t rx_offloads, tx_offloads;	  /* to configure the port with */
	struct rv_rx_retain_ops retain_ops;
	struct rte_mbuf *released[RV_ETHDEV_MOST_KEPT];
	/* Written on the EAL's interrupt thread. */
	atomic_uint downs;
	atomic_bool removed;
};

/* A pool of mbufs that each hold the longest frame. */
int rv_ethdev_create_pool(int node, uint16_t queues, struct rte_mempool **pool);
/* A pool of 1,023 mbufs in the heap's memory, for ports that do no DMA. */
int rv_ethdev_create_small_pool(const struct rv_heap *heap, struct rte_mempool **pool);

/*
 * Starts the port with `ethdev->port` and `ethdev->pool`, and fills in all link ops except close().
 * An `mtu` of 0 means Ethernet's usual one.
 */
int rv_ethdev_start(struct rv_ethdev *ethdev, const struct rv_link_attr *attr, uint32_t mtu);
/* Stops and closes the port, whether or not it started. */
void rv_ethdev_stop(struct rv_ethdev *ethdev);
unsigned int rv_ethdev_receive(struct rv_link *link, struct rv_frame *frames);
uint8_t *rv_ethdev_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len);
bool rv_ethdev_flush(struct rv_link *link);
struct rte_mbuf *rv_ethdev_keep(struct rv_rx_retain_ops *retain_ops, const uint8_t *payload);
void rv_ethdev_release(struct rv_rx_retain_ops *retain_ops, struct rte_mbuf *mbuf);
/* Ends a burst: takes the kept mbufs out of `rx`, and frees the released ones. */
void rv_ethdev_settle_kept(struct rv_ethdev *ethdev);
void rv_ethdev_count(struct rv_link *link);

struct rv_port_status rv_port_read_status(uint16_t port);
struct rv_port_identity rv_port_read_make(uint16_t port);

/* Fails with a clear message, unlike the PMDs, if the process may not create this virtual port. */
int rv_port_check_permission(const char *name);
/* Finds a port that the EAL has, or probes it. */
int rv_port_find(const char *name, uint16_t *port);
/* Takes the port over, and fills in the interface's MAC address and MTU. */
int rv_port_open(const struct rv_link_attr *attr, uint16_t port, struct rv_interface *interface,
		 struct rv_link **link);

#endif
