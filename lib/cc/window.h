/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The congestion window. It backs off when the queueing delay passes a target, which ECN marks
 * lower, and when loss comes with delay. It does not back off on random loss.
 */
#ifndef RV_CC_WINDOW_H
#define RV_CC_WINDOW_H

#include "cc/rtt.h"

/* In packets. A connection starts with this window, and has it whenever nothing is wrong. */
#define RV_CC_USUAL_WINDOW 128
/* A window below this is paced over the round trip, and so may be less than one packet. */
#define RV_CC_PACED_WINDOW 32
/* A paced window is sent a little faster than it is acknowledged, or it would never fill. */
#define RV_CC_PACING_GAIN 1.25f

struct rv_cc_window {
	float size;
	float peak;	      /* what `size` would be without the latest cuts for delay */
	float excess;	      /* the moving average of how far the delay is above the target */
	uint32_t lost : 11;   /* since `round_start` */
	uint32_t request : 7; /* the packets of each request: more than 1 only for paced READs */
	/* Samples in a row: above the target, with a positive `excess`, and with no queue. */
	uint32_t late : 3, above : 4, calm : 4;
	bool marked : 1, competing : 1;
	bool backlogged : 1; /* requests wait to be sent */
	/* These are stamps. */
	uint32_t round_start, cut_at, marked_at;
	union {
		uint32_t above_since;
		uint32_t competes_until;
	};
};

/*
 * Call after an RTT sample, during which `sent` packets left. The size stays within `most`. Returns
 * true if it cut the window. A queueing delay up to `skew` comes of spraying, and does not count.
 */
bool rv_cc_window_sample(struct rv_cc_window *window, const struct rv_ctx *ctx,
			 const struct rv_rtt *rtt, float skew, uint32_t sent, uint32_t most);
/* Records `lost` new losses among `outstanding` packets. Returns true if it cut the window. */
bool rv_cc_window_lose(struct rv_cc_window *window, const struct rv_ctx *ctx,
		       const struct rv_rtt *rtt, uint32_t lost, uint32_t outstanding,
		       bool selective);
/* Records that a packet had an ECN mark. The next RTT samples act on it. */
void rv_cc_window_mark(struct rv_cc_window *window, const struct rv_ctx *ctx);
/* DCQCN is limiting these packets, and adds delay of its own. For a while only loss cuts the
 * window. */
void rv_cc_window_yield_to_rate(struct rv_cc_window *window, const struct rv_ctx *ctx);
/* Call after a retransmit timeout. Returns true if it cut the window. */
bool rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx);
/* The ticks between two packets of a paced window. */
float rv_cc_window_interval(const struct rv_cc_window *window, const struct rv_ctx *ctx,
			    const struct rv_rtt *rtt);

#endif
