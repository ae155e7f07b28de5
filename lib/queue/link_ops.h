/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a link that transports use: room for their frames, and the ways to avoid a copy. */
#ifndef RV_QUEUE_LINK_OPS_H
#define RV_QUEUE_LINK_OPS_H

#include <stdint.h>

#include "wire/frame.h"

struct rte_mbuf;
struct rte_mempool;

/*
 * The top seven bits of a QP number are its worker's slot, so a link that several workers share can
 * deliver by them. The first and last slots hold the reserved QP numbers, which all workers share.
 */
#define RV_SLOT_SHIFT 17
#define RV_SLOTS 128
#define RV_FIRST_SLOT 1
#define RV_USABLE_SLOTS (RV_SLOTS - 2)

/* What frames pass through, which tells congestion control how much of a delay may be the hosts'.
 */
enum rv_medium {
	RV_MEDIUM_PORT,	  /* a DPDK port */
	RV_MEDIUM_KERNEL, /* a kernel interface */
	RV_MEDIUM_MEMORY, /* shared memory, with no network beyond it */
};

/* Of one device. */
#define RV_MAX_PORTS 4

/* An external buffer: a payload that the port reads by DMA, with no copy. */
struct rv_extbuf {
	uintptr_t addr; /* as the port knows it */
	uint32_t len;
	struct rte_mbuf *mbuf; /* the segment that holds it, or NULL in a region */
	/* attach_extbuf() fills these in. */
	uint8_t *trailer; /* room for the pad and the ICRC */
	uint64_t tx_seq;
};

struct rv_tx_ops {
	/*
	 * Room for a frame to a QP, or NULL if there is none now. The frame will be sent, so the
	 * caller must fill it before it calls again.
	 */
	uint8_t *(*reserve)(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len);
	/* The rest is for zero-copy transmit. Payloads that lie anywhere else are copied. */
	enum {
		RV_ATTACHES_NOTHING,
		RV_ATTACHES_PINNED, /* memory that the link's `dma` has pinned or allocated */
		RV_ATTACHES_MBUFS,  /* the program's mbufs; the frame takes a reference */
	} attaches;
	/* As reserve(), for the `len` header bytes before an external buffer. */
	uint8_t *(*attach_extbuf)(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf);
	/* Returns once the port has released the pinned buffers up to `tx_seq`, or all of them. */
	void (*reclaim)(struct rv_tx_ops *tx_ops, uint64_t tx_seq);
};

/*
 * The most received mbufs that reorder buffers may hold: two default windows. The smallest pool
 * still has mbufs for transmitting when two ports hold this many.
 */
#define RV_MOST_KEPT 256

/*
 * The burst that a worker is reading, if its frames are in mbufs. For zero-copy receive, a
 * transport takes an mbuf out of it (queue/mbufs.h), which leaves NULL in its place.
 */
struct rv_rx_burst {
	uint16_t count;
	uint16_t searched;   /* these first mbufs hold no packet that is still to come */
	uint16_t kept_count; /* by reorder buffers, with those in `released` */
	uint16_t released_count;
	struct rte_mempool *own_pool; /* the link's, or NULL if the mbufs are the program's */
	/* Set if the frames stay in the port's ring, and `count` is 0. It may return NULL. */
	struct rte_mbuf *(*take_from_ring)(struct rv_rx_burst *burst, const uint8_t *payload);
	struct rte_mbuf *mbufs[RV_BURST];
	struct rte_mbuf *released[RV_MOST_KEPT]; /* to be freed with the burst */
};

#endif
