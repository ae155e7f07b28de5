/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll context: the time, transmit ops and counters that a worker gives a transport. */
#ifndef RV_QUEUE_CONTEXT_H
#define RV_QUEUE_CONTEXT_H

#include "mem/table.h"
#include "os/timer_wheel.h"
#include "queue/link_ops.h"
#include "wire/build.h"

#define RV_MAX_TRANSPORTS 8

struct rv_qp;

/* Whether a connection may use many paths. */
enum rv_spraying {
	RV_SPRAY_ACCEPTS, /* if its peer offers that */
	RV_SPRAY_OFFERS,
	RV_SPRAY_NEVER,
};

/* What a QP needs of its worker to spray. The addresses are those of ports other than the GID's. */
struct rv_rail_ops {
	enum rv_spraying (*policy)(struct rv_qp *qp);
	/* Gives ours, at most RV_MAX_PORTS - 1, and returns their number. */
	unsigned int (*list)(struct rv_qp *qp, struct in6_addr *addresses);
	/* Takes the peer's, and starts the QP spraying if there is memory for that. */
	void (*open)(struct rv_qp *qp, const struct in6_addr *addresses, unsigned int count);
	/* Whether a packet goes from one of the peer's addresses to one of ours. */
	bool (*joins_ends)(struct rv_qp *qp, const struct rv_packet *packet);
	/*
	 * Call when a further rail first answers. The QP's first rail then stops migrating. Returns
	 * whether it had migrated, and so is silent.
	 */
	bool (*take_over)(struct rv_qp *qp);
};

struct rv_ctx {
	uint64_t now;	       /* in ticks */
	const uint64_t *stamp; /* for completions: `now`, or the port's own clock */
	struct rv_tx_ops *tx_ops;
	struct rv_tx_ops *ports[RV_MAX_PORTS]; /* by a path's `port` */
	struct rv_tx_ops *loopback;	       /* to the worker's own QPs */
	bool must_flush;    /* frames have been reserved, and wait for the link's flush() */
	bool icrcs_checked; /* by the link, for the frames that are being delivered */
	uint64_t counters[RV_COUNTER_COUNT];
	uint64_t hz;
	struct rv_rx_burst *rx_burst; /* or NULL */
	uint32_t speed_mbps;	      /* the port's; 0 if it is unknown */
	enum rv_medium medium;
	/* The QP whose message may take the last mbufs of its pool, or NULL. */
	const struct rv_qp *favoured;
	uint64_t favoured_until;
	uint32_t looped;	 /* of the packets sent, those that went to the worker's own QPs */
	struct rv_table handles; /* the worker's address handles */
	struct rv_table srqs;	 /* those of its XRC domains; set up with the first domain */
	void *transport_state[RV_MAX_TRANSPORTS]; /* what all the QPs of one type share, or NULL */
	/* If set, it runs before any QP transmits, to send what must not wait behind their data. */
	void (*send_urgent)(struct rv_ctx *ctx);
	/* If set, it is called when a QP enters the error state. It must not change the QP. */
	void (*on_qp_error)(struct rv_qp *qp);
	/* It is called when the first packet comes for an RC QP. */
	void (*on_first_packet)(struct rv_qp *qp);
	const struct rv_rail_ops *rail_ops;
	uint64_t run_ticks; /* the least time for which a QP that sprays stays on a path */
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
	return qpn >> RV_SLOT_SHIFT == path->own_slot ? ctx->loopback : ctx->ports[path->port];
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
	uint8_t *frame = ctx->tx_ops->attach_extbuf(ctx->tx_ops, len, extbuf);

	ctx->counters[frame != NULL ? RV_TX_PACKETS : RV_TX_BLOCKED]++;
	return frame;
}

#endif
