/* SPDX-License-Identifier: BSD-3-Clause */
/* A port: its queues, and the workers that join them to the peers. */
#ifndef NR_PORT_H
#define NR_PORT_H

#include <pthread.h>
#include <stdatomic.h>

#include <ethdev_driver.h>

#include <rove.h>

#include "devargs.h"
#include "queue.h"
#include "rss.h"
#include "worker.h"

/* Of one queue, and of all those of one direction that a worker can have in use at once. */
#define NR_MAX_DESCRIPTORS 8192
#define NR_MAX_FRAME 16384
#define NR_FRAMING (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define NR_MAX_MULTICAST 128
#define NR_TICK_US 10000
#define NR_TICKS(ms) ((ms) / (NR_TICK_US / 1000u))
#define NR_RETRY_MS 100

struct nr_filter {
	bool promiscuous, all_multicast;
	struct rte_ether_addr mac;
	uint32_t multicast_count;
	struct rte_ether_addr multicast[NR_MAX_MULTICAST];
};

struct nr_port {
	/* These change only while all workers are paused. The queue counts are 0 while stopped. */
	const struct nr_mode *mode;
	uint16_t rx_queue_count, tx_queue_count, interrupt_count;
	uint16_t worker_count;	     /* of the device. Receive queue N % count polls worker N */
	uint16_t offered_workers;    /* the first so many can carry frames */
	uint32_t rx_depth, tx_depth; /* the most frames that each worker's mode holds */
	uint16_t port_id;
	bool scatter;
	bool wanted;   /* started, and its link not set down */
	bool starting; /* a failure may yet stop the start */
	struct rte_mempool *pool;
	atomic_uint max_frame;

	/* These change rarely, at any time. */
	atomic_uint ticks;
	atomic_uint agreed_workers;		/* those that the peer has too, at least 1 */
	atomic_uchar tx_workers[NR_MAX_QUEUES]; /* the consumer of each transmit queue's ring */
	atomic_uint speed_mbps;			/* 0 while the device's port is down */
	atomic_bool removed;

	struct nr_worker workers[NR_MAX_QUEUES];
	struct nr_rx_queue rx_queues[NR_MAX_QUEUES];
	struct nr_tx_queue tx_queues[NR_MAX_QUEUES];
	struct nr_rss rss;
	struct nr_filter filter;

	/* Not for the data path. */
	pthread_mutex_t control; /* keeps the alarm and control calls apart; no burst takes it */
	struct {
		uint32_t speed_mbps;
		bool removed;
	} reported;
	struct rove_device *device;
	struct rove_device_info info;
	struct rte_eth_dev *dev;
	struct nr_devargs args;
	uint64_t counters_at_reset[NR_COUNTERS];
	struct nr_device_counter *device_counters;
	struct rove_counter *worker_counters; /* room to read those of one worker */
	unsigned int device_counter_count;
};

static inline struct nr_port *
nr_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

/* carrier.c */
/* The caller owns the first worker. */
void nr_read_port_state(struct nr_port *port);
/* These pause the workers. */
int nr_carrier_set(struct nr_port *port, bool wanted);
int nr_carrier_start(struct nr_port *port);
void nr_carrier_stop(struct nr_port *port);
int nr_link_update(struct rte_eth_dev *dev, int wait);

/* stats.c */
int nr_stats_init(struct nr_port *port);
int nr_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
int nr_stats_reset(struct rte_eth_dev *dev);
int nr_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int max);
int nr_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			unsigned int max);

/* ethdev.c */
extern const struct eth_dev_ops nr_dev_ops;
void nr_add_worker(struct nr_port *port, struct rove_device *device);
int nr_dev_close(struct rte_eth_dev *dev);

#endif
