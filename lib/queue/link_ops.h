/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a link that transports use: room for their frames, and the ways to avoid a copy. */
#ifndef RV_QUEUE_LINK_OPS_H
#define RV_QUEUE_LINK_OPS_H

#include <stdint.h>

struct rte_mbuf;

/*
 * The top seven bits of a QP number are its worker's slot, so a link that several workers share can
 * deliver by them. The first and last slots hold the reserved QP numbers, which all workers share.
 */
#define RV_SLOT_SHIFT 17
#define RV_SLOTS 128
#define RV_FIRST_SLOT 1
#define RV_USABLE_SLOTS (RV_SLOTS - 2)

/* An external buffer: a payload that the port reads by DMA, with no copy. */
struct rv_extbuf {
	uintptr_t addr; /* as the port knows it */
	uint32_t len;
	struct rte_mbuf *mbuf; /* the segment that holds it, or NULL in a region */
	/* attach_extbuf() or attach() fills these in. */
	uint8_t *trailer; /* room for the pad and the ICRC */
	uint64_t tx_seq;
};

struct rv_tx_ops {
	/*
	 * Room for a frame to a QP, or NULL if there is none now. The frame will be sent, so the
	 * caller must fill it before it calls again.
	 */
	uint8_t *(*reserve)(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len);
	/* Optional. As reserve(), for the `len` header bytes before an external buffer. */
	uint8_t *(*attach_extbuf)(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf);
	/* Returns once the port has released the external buffers up to `tx_seq`. */
	void (*reclaim)(struct rv_tx_ops *tx_ops, uint64_t tx_seq);
};

struct rte_mempool;

/* What a link offers if its frames are in the program's own mbufs. */
struct rv_mbuf_link {
	/* Optional. As attach_extbuf(), but an mbuf reference replaces `tx_seq`. */
	uint8_t *(*attach)(struct rv_mbuf_link *link, uint32_t len, struct rv_extbuf *extbuf);
	/* Hands over the received mbuf, trimmed to `payload`, if that mbuf is from `pool`. */
	struct rte_mbuf *(*adopt)(struct rv_mbuf_link *link, const struct rte_mempool *pool,
				  const uint8_t *payload, uint32_t len);
};

/* What a link offers if a received frame can outlast its burst, which saves a copy. */
struct rv_rx_retain_ops {
	/* Keeps this burst's frame that holds `payload`. Returns NULL if it cannot be spared. */
	struct rte_mbuf *(*keep)(struct rv_rx_retain_ops *retain_ops, const uint8_t *payload);
	void (*release)(struct rv_rx_retain_ops *retain_ops, struct rte_mbuf *mbuf);
};

#endif
