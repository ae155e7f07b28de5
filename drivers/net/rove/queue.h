/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's queues. Each ring has one producer and one consumer: a queue and a worker. */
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

/* Lets another thread wait for the end of a queue's burst. */
struct nr_bursts {
	atomic_uint count; /* odd during a burst */
	atomic_int thread; /* of the last */
};

struct nr_rx_queue {
	/* The workers read these. */
	struct rte_ring *rings[NR_MAX_QUEUES]; /* one from each, while the port is started */
	atomic_bool sleeping;
	bool drops; /* rx_drop_en: a full ring loses frames, and does not hold the sender back */
	/* For interrupts: an eventfd, and an epoll descriptor for it and those of its workers. */
	int event_fd, epoll_fd;

	_Alignas(RTE_CACHE_LINE_SIZE) struct nr_port *port;
	struct rte_mempool *pool;
	uint32_t descriptors;
	uint16_t index;
	uint16_t turn; /* the ring that was last read */
	bool checks_sums;
	struct nr_bursts bursts;
	struct nr_traffic traffic, at_reset;
};

/* A frame counts against its queue's descriptors until it has been delivered or given up. */
struct nr_tx_queue {
	struct rte_ring *ring; /* while the port is started */

	_Alignas(RTE_CACHE_LINE_SIZE) struct nr_port *port;
	uint32_t descriptors;
	uint32_t accepted;
	uint16_t index;
	bool fills_sums;
	struct nr_bursts bursts;
	uint64_t bad_length, ring_full;

	/* The queue's worker writes these. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_uint released;
	uint32_t dequeued;
	struct nr_traffic traffic, at_reset;
};

uint16_t nr_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t max);
uint16_t nr_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count);

/* Makes all the port's rings. After a failure too, call nr_queues_stop(). */
int nr_queues_start(struct nr_port *port);
/* The rings must be empty. */
void nr_queues_stop(struct nr_port *port);
bool nr_rx_is_empty(const struct nr_rx_queue *queue);

/* These need all workers paused, and no burst under way. */

void nr_rx_drop_unread(struct nr_port *port);
void nr_tx_drop_unsent(struct nr_port *port);
/* The frames that have been accepted, and neither delivered nor given up. */
uint32_t nr_tx_backlog(const struct nr_port *port);

#endif
