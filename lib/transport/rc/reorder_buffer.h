/* SPDX-License-Identifier: BSD-3-Clause */
/* A reorder buffer keeps the packets that arrive after a hole, in PSN order. */
#ifndef RV_TRANSPORT_RC_REORDER_BUFFER_H
#define RV_TRANSPORT_RC_REORDER_BUFFER_H

#include "transport/rc/rc.h"

/* A missing packet counts as lost once this many later packets have arrived. */
#define RV_REORDERING 8
/* The packets that one QP drains per poll iteration. They cost about as much as a receive burst. */
#define RV_REORDER_BUDGET 128

/* A shorter payload costs little to copy, and so does not stay in its mbuf. */
#define RV_SHORTEST_KEPT 1024

struct rv_run {
	uint32_t first, end;
};

/* Runs of consecutive PSNs, in order. */
struct rv_runs {
	uint32_t count;
	struct rv_run at[RV_MAX_RUNS];
};

struct rv_packet_copy {
	uint8_t extension[RTE_CACHE_LINE_SIZE]; /* it ends where the payload starts */
	uint8_t payload[RV_MAX_MTU];
};

/* Entries are separate from the packets' bytes, so that walking the list touches few pages. */
struct rv_reorder_entry {
	struct rv_reorder_entry *next;
	uint32_t psn, psns;
	struct rv_packet packet;
	const uint8_t *unchecked; /* the whole frame, until its ICRC has been checked; else NULL */
	/* One of these holds the bytes, and the other is NULL. */
	struct rte_mbuf *mbuf;
	struct rv_packet_copy *copy;
};

struct rv_reorder_buffer {
	struct rv_reorder_entry *first;
	uint32_t packets;
	uint32_t credit;
	uint64_t stale_at;
	struct rv_runs runs;
	struct {
		struct rv_reorder_entry *last;
		uint32_t packets;
	} contents[RV_MAX_RUNS];
};

static inline void
rv_reorder_init(struct rv_reorder_buffer *reorder)
{
	reorder->first = NULL;
	reorder->packets = reorder->runs.count = 0;
	reorder->credit = RV_REORDER_BUDGET;
}

/* Buffers a packet that covers `psns` PSNs, or drops it. A counter records which. */
void rv_reorder_add(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx,
		    const struct rv_packet *packet, uint32_t psn, uint32_t psns);
/*
 * Appends a middle packet whose ICRC has not been checked, with the PSN after the last run. It
 * stays in its `frame`. Returns false, and does nothing, if the link cannot spare that.
 */
bool rv_reorder_append_unchecked(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx,
				 const struct rv_packet *packet, const uint8_t *frame);
void rv_reorder_drop_first(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx);
void rv_reorder_clear(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx);
/* Returns the PSN before which missing packets count as lost, or `otherwise` if none does. */
uint32_t rv_reorder_settled(const struct rv_reorder_buffer *reorder, uint32_t otherwise);

/*
 * Call if the first packet is due and `unchecked`. Places it and those after it, or else checks it,
 * and drops it if it is corrupt. This is in rx_middle.c.
 */
void rv_rc_take_unchecked(struct rv_rc *rc, struct rv_reorder_buffer *reorder);

/* The first PSN from `psn` on that is in no run. */
uint32_t rv_runs_skip(const struct rv_runs *runs, uint32_t psn);

#endif
