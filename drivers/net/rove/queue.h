/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The application's queues. Each is a ring with one producer and one consumer: the queue's lcore,
 * and whichever thread polls the device. A burst that finds another thread polling does not wait.
 */
#ifndef NR_QUEUE_H
#define NR_QUEUE_H

#include <stdatomic.h>

#include <ethdev_driver.h>
#include <rte_ring.h>

#define NR_MAX_QUEUES 16

struct nr_port;

struct nr_traffic {
	uint64_t packets, bytes;
};

struct nr_rx_queue {
	struct nr_port *port;
	struct rte_ring *ring; /* while the port is started */
	struct rte_mempool *pool;
	uint32_t descriptors;
	bool checks_sums;
	struct nr_traffic traffic, at_reset;
	/* For interrupts: an eventfd, and an epoll descriptor for it and the device's. */
	int event_fd, epoll_fd;
	atomic_bool sleeping;
} __rte_cache_aligned;

/* A frame counts against its queue's descriptors until it has been delivered or given up. */
struct nr_tx_queue {
	struct nr_port *port;
	struct rte_ring *ring; /* while the port is started */
	uint32_t descriptors;
	uint32_t accepted;
	bool fills_sums;
	uint64_t bad_length, ring_full;
	/* The thread that polls the device writes these. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_uint released;
	struct nr_traffic traffic, at_reset;
};

uint16_t nr_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t max);
uint16_t nr_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count);

/* Makes all the port's rings. After a failure too, call nr_queues_stop(). */
int nr_queues_start(struct nr_port *port);
/* The rings must be empty. */
void nr_queues_stop(struct nr_port *port);

/* The rest run under the port's lock. */

/* Gives a frame to its queue. nr_rx_unread() has shown that there is room. */
void nr_rx_deliver(struct nr_port *port, struct rte_mbuf *frame);
/* The frames in all receive queues. */
uint32_t nr_rx_unread(const struct nr_port *port);
/* No lcore may be receiving. */
void nr_rx_drop_unread(struct nr_port *port);
/* Moves frames from the transmit queues to the port's ring, while that has room. */
void nr_tx_gather(struct nr_port *port);
/* The frames that have been accepted, and neither delivered nor given up. */
uint32_t nr_tx_backlog(const struct nr_port *port);

#endif
