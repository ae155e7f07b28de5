/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll context: the time, transmit ops, counters and pools that a worker gives a transport. */
#ifndef RV_QUEUE_CONTEXT_H
#define RV_QUEUE_CONTEXT_H

#include "mem/pool.h"
#include "wire/build.h"

#define RV_NEVER UINT64_MAX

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

/* The pools of slow-path state, which QPs use only during loss or congestion. */
enum rv_pool_kind {
	RV_POOL_PACKETS,
	RV_POOL_COPIES,
	RV_POOL_REORDER_BUFFERS,
	RV_POOL_RECOVERIES,
	RV_POOL_DIGESTS,
	RV_POOL_THROTTLES,
	RV_POOL_COUNT,
};

struct rv_ctx {
	uint64_t now;	       /* in ticks */
	const uint64_t *stamp; /* for completions: `now`, or the port's own clock */
	struct rv_tx_ops *tx_ops;
	struct rv_tx_ops *loopback; /* to the worker's own QPs */
	uint64_t counters[RV_COUNTER_COUNT];
	uint64_t hz;
	struct rv_mbuf_link *mbuf_link;	     /* or NULL */
	struct rv_rx_retain_ops *retain_ops; /* or NULL */
	uint32_t speed_mbps;		     /* the port's; 0 if it is unknown */
	bool starved; /* as a timer expires: the program has no mbuf for a frame */
	/* The QP whose message may take the last mbufs of its pool, or NULL. */
	const struct rv_qp *favoured;
	uint64_t favoured_until;
	bool peer_paused; /* as a timer expires: the peer is on this host, and is not polling */
	uint32_t looped;  /* of the packets sent, those that went to the worker's own QPs */
	struct rv_pool pools[RV_POOL_COUNT];
	STAILQ_HEAD(, rv_rc)
	keepalive_answers; /* QPs whose ACK of a keepalive waits for the link */
	/* For a payload that is not contiguous, or needs the slow path of memory access. */
	_Alignas(64) uint8_t bounce[RV_MAX_MTU];
};

static inline uint64_t
rv_ticks(const struct rv_ctx *ctx, uint64_t nanoseconds)
{
	return (double)nanoseconds * ctx->hz / 1e9;
}

/* Calls tx_ops->reserve(), and counts the result. */
static inline uint8_t *
rv_ctx_reserve_in(struct rv_ctx *ctx, struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	uint8_t *frame = tx_ops->reserve(tx_ops, qpn, len);

	if (likely(frame != NULL))
		ctx->counters[RV_TX_PACKETS]++;
	else
		ctx->counters[RV_TX_BLOCKED]++;
	return frame;
}

static inline struct rv_tx_ops *
rv_ctx_tx_ops(const struct rv_ctx *ctx, const struct rv_path *path, uint32_t qpn)
{
	return qpn >> RV_SLOT_SHIFT == path->own_slot ? ctx->loopback : ctx->tx_ops;
}

/* Room for a packet on a path, or NULL. */
static __rte_always_inline uint8_t *
rv_ctx_reserve(struct rv_ctx *ctx, const struct rv_path *path, const struct rv_head *head)
{
	return rv_ctx_reserve_in(ctx, rv_ctx_tx_ops(ctx, path, head->qpn), head->qpn,
				 rv_frame_len(path, head));
}

/* Room for the headers of a packet whose payload is an external buffer, or NULL. */
static inline uint8_t *
rv_ctx_attach_extbuf(struct rv_ctx *ctx, const struct rv_path *path, const struct rv_head *head,
		     struct rv_extbuf *extbuf)
{
	uint32_t len = path->head_offset + RV_ICRC_HEAD_LEN + head->extension_len;
	uint8_t *frame = extbuf->mbuf != NULL ?
				 ctx->mbuf_link->attach(ctx->mbuf_link, len, extbuf) :
				 ctx->tx_ops->attach_extbuf(ctx->tx_ops, len, extbuf);

	ctx->counters[frame != NULL ? RV_TX_PACKETS : RV_TX_BLOCKED]++;
	return frame;
}

#endif
