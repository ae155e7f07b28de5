/* SPDX-License-Identifier: BSD-3-Clause */
/* What the links that carry mbufs have in common: those on a DPDK port, and the guest link. */
#ifndef RV_LINK_ETHDEV_MBUF_LINK_H
#define RV_LINK_ETHDEV_MBUF_LINK_H

#include <sys/eventfd.h>

#include "link/ethdev/classifier.h"
#include "link/link.h"
#include "link/sleeper.h"
#include "mem/mbuf.h"

#define RV_MAX_TX_QUEUE (4 * RV_BURST)

/* A ring of frames that other lcores of this process send to a worker. */
struct rv_inbox {
	struct rte_ring *ring;
	int fd; /* wakes its worker */
	struct rv_sleeper sleeper;
} __rte_cache_aligned;

int rv_inbox_open(struct rv_inbox *inbox, const struct rv_heap *heap, uint32_t size,
		  bool one_writer);
/* Frees the frames that are left. It also takes a zeroed inbox, or one that failed to open. */
void rv_inbox_close(struct rv_inbox *inbox);

static inline void
rv_inbox_wake(struct rv_inbox *inbox)
{
	if (rv_sleeper_needs_waking(&inbox->sleeper))
		eventfd_write(inbox->fd, 1);
}

struct rv_mbuf_link {
	struct rv_link link;
	struct rte_mempool *pool;
	uint16_t port;
	uint16_t queue; /* the worker's index */
	/* The first `flushed` frames are complete, and none of them is for this device. */
	uint32_t tx_count, tx_size, flushed;
	/* Pinned buffers are numbered from 1, and the port releases them in order. */
	uint64_t last_attached, last_released;

	/* These two are NULL for the only worker on a port, but `loop` has an inbox. */
	struct rv_soft_rss *rss;
	struct rv_inbox *inbox;
	unsigned int polls_left;
	int slot_claim;
	struct rv_classifier classifier;
	struct rv_reserve *reserve; /* a guest's, or NULL */

	struct rte_mbuf *tx[RV_MAX_TX_QUEUE]; /* not yet taken by the port */
	struct rv_rx_burst rx;
};

static inline struct rv_mbuf_link *
rv_mbuf_link_of(struct rv_link *link)
{
	return container_of(link, struct rv_mbuf_link, link);
}

/* Claims a slot, and with `soft_rss` joins that of the other workers. */
int rv_mbuf_link_init(struct rv_mbuf_link *self, const struct rv_link_attr *attr, bool soft_rss);
/* Frees the link's mbufs. It also takes a zeroed link, or one whose init failed. */
void rv_mbuf_link_fini(struct rv_mbuf_link *self);

uint8_t *rv_mbuf_link_attach(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf);
int rv_mbuf_link_wake_fd(struct rv_link *link);
bool rv_mbuf_link_arm(struct rv_link *link);
struct rv_port_status rv_mbuf_link_status(struct rv_link *link);
struct rv_port_identity rv_mbuf_link_make(struct rv_link *link);

/* Removes the oldest `count` frames from the transmit queue, without freeing them. */
static inline void
rv_mbuf_link_sent(struct rv_mbuf_link *self, unsigned int count)
{
	self->tx_count -= count;
	if (unlikely(self->tx_count > 0))
		memmove(self->tx, self->tx + count, self->tx_count * sizeof(self->tx[0]));
}

#endif
