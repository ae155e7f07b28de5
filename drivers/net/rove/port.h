/* SPDX-License-Identifier: BSD-3-Clause */
/* A port: its queues, and the QP that joins them to the peers. */
#ifndef NR_PORT_H
#define NR_PORT_H

#include <stdatomic.h>

#include <ethdev_driver.h>
#include <rte_spinlock.h>

#include <rove.h>

#include "devargs.h"
#include "queue.h"
#include "rss.h"

#define NR_BURST 32
/* Of one queue, and of all those of one direction that can be in use at once. */
#define NR_MAX_DESCRIPTORS 8192
#define NR_MAX_FRAME 16384
#define NR_FRAMING (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define NR_MAX_FRAGMENTS (NR_MAX_FRAME / 256)
#define NR_MAX_MULTICAST 128
#define NR_TICK_US 10000
#define NR_TICKS(ms) ((ms) / (NR_TICK_US / 1000u))

/* The port's xstats. The queues count those of full rings and of bad transmit lengths. */
enum nr_counter {
	NR_RX_BAD_LENGTH,
	NR_RX_INCOMPLETE,
	NR_RX_FILTERED,
	NR_RX_UNREAD,
	NR_TX_BAD_LENGTH,
	NR_TX_ABANDONED,
	NR_TX_RING_FULL,
	NR_TX_NO_MBUFS,
	NR_TX_FLOODED,
	NR_CONNECTIONS,
	NR_FAILURES,
	NR_UNLEARNED,
	NR_COUNTERS,
};

/* The frames of all transmit queues, in the order of their sending. The indices run freely. */
struct nr_ring {
	struct rte_mbuf **frames;
	uint8_t *queues; /* that each has come from */
	uint32_t size;
	uint32_t tail, head;
};

struct nr_port;

/* What differs between the modes. Each function runs under the port's lock. */
struct nr_mode {
	/* Starts connecting. A failure is followed by close(), and later by open(). */
	int (*open)(struct nr_port *port);
	void (*close)(struct nr_port *port);
	/* Runs after each rove_poll(), before the CQ is polled. May be NULL. */
	void (*poll_events)(struct nr_port *port);
	void (*tick)(struct nr_port *port);
	/* Posts frames from `tx_posted` on, and advances `tx_posted`. */
	void (*post)(struct nr_port *port);
	/* Returns the frame that a message is or completes, if any. */
	struct rte_mbuf *(*take)(struct nr_port *port, const struct rove_wc *wc);
};

extern const struct nr_mode nr_connected_mode, nr_datagram_mode;

/* A session outlives its connections, and numbers the frames of both directions. */
struct nr_connected {
	struct rove_cm_id *listener, *id;
	uint64_t session;  /* 0 for none */
	uint32_t first_tx; /* the ring index of its first frame */
	uint32_t received;
	uint32_t probe_at;
};

struct nr_datagram {
	struct rove_ah *group;
	struct nr_directory *directory;
	uint32_t fragment_len;
	uint16_t next_frame;
};

struct nr_filter {
	bool promiscuous, all_multicast;
	struct rte_ether_addr mac;
	uint32_t multicast_count;
	struct rte_ether_addr multicast[NR_MAX_MULTICAST];
};

struct nr_port {
	/* Held by the one thread that uses the device: an lcore, the alarm, or a control call. */
	rte_spinlock_t lock;
	const struct nr_mode *mode;
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_qp *qp;
	bool wanted;	/* started, and its link not set down */
	bool starting;	/* a failure may yet stop the start */
	bool open;	/* the mode's open() has been called */
	bool ready;	/* the QP can send */
	bool broken;	/* the mode is closed at the end of this poll */
	bool rx_polled; /* a receive burst has run since the last transmit burst */
	uint32_t now;	/* in ticks */
	uint32_t open_at;

	/* A frame stays in the transmit ring until its request has completed. */
	struct nr_ring tx;
	uint32_t tx_posted;
	uint32_t receives; /* posted receives */
	uint16_t tx_turn;  /* the queue that was last gathered from */
	struct rte_mempool *pool;
	uint32_t rx_descriptors; /* of all queues */
	uint16_t port_id;
	bool scatter;
	union {
		struct nr_connected connected;
		struct nr_datagram datagram;
	};
	uint64_t counters[NR_COUNTERS];

	/* These pass between the lcores and the alarm without the lock. */
	atomic_uint ticks;
	atomic_bool polled;	/* a burst has polled since the last tick */
	atomic_uint speed_mbps; /* 0 while the link is down */
	atomic_bool removed;
	struct {
		uint32_t speed_mbps;
		bool removed;
	} reported;

	/* The bursts read these without the lock. The counts are 0 while the port is stopped. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_uint max_frame;
	uint16_t rx_queue_count, tx_queue_count, interrupt_count;
	struct nr_rx_queue rx_queues[NR_MAX_QUEUES];
	struct nr_tx_queue tx_queues[NR_MAX_QUEUES];

	struct nr_rss rss;
	struct nr_filter filter;
	struct rove_device_info info;
	struct rte_eth_dev *dev;
	struct nr_devargs args;
	char last_error[256]; /* the reason for the last failure */
	uint64_t counters_at_reset[NR_COUNTERS];
	struct rove_counter *device_counters;
	uint64_t *device_counters_at_reset;
	unsigned int device_counter_count;
};

static inline struct nr_port *
nr_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static inline struct rte_mbuf **
nr_ring_at(const struct nr_ring *ring, uint32_t index)
{
	return &ring->frames[index & (ring->size - 1)];
}

static inline uint32_t
nr_ring_count(const struct nr_ring *ring)
{
	return ring->head - ring->tail;
}

static inline bool
nr_is_due(const struct nr_port *port, uint32_t tick)
{
	return (int32_t)(port->now - tick) >= 0;
}

/* qp.c */
/* Posts the frames that wait in the queues, as far as the QP takes them. */
void nr_transmit(struct nr_port *port);
void nr_poll_cq(struct nr_port *port);
void nr_post_receives(struct nr_port *port);
/* Consumes each request's mbuf, even on failure. A wr_id is the ring index after the frame. */
void nr_post_sends(struct nr_port *port, struct rove_send_wr *wr, unsigned int count);
/* Frees the transmit ring's frames before `end`, as sent or as given up. */
void nr_tx_complete(struct nr_port *port, uint32_t end);
void nr_tx_abandon(struct nr_port *port, uint32_t end);

/* carrier.c */
unsigned int nr_poll(struct nr_port *port);
int nr_qp_create(struct nr_port *port, enum rove_qp_type type);
void nr_fail(struct nr_port *port, const char *reason);
void nr_set_ready(struct nr_port *port, bool ready);
/* These take the lock. */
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
int nr_dev_close(struct rte_eth_dev *dev);

#endif
