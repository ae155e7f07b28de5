/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The congestion window. It backs off when the queueing delay passes a target, which ECN marks
 * lower, and when loss comes with delay. It does not back off on random loss.
 */
#ifndef RV_CC_WINDOW_H
#define RV_CC_WINDOW_H

#include "cc/rtt_probe.h"

/* In packets. A connection starts with this window, and has it whenever nothing is wrong. */
#define RV_CC_USUAL_WINDOW 128
/* A window below this is paced over the round trip, and so may be less than one packet. */
#define RV_CC_PACED_WINDOW 32
/* A paced window is sent a little faster than it is acknowledged, or it would never fill. */
#define RV_CC_PACING_GAIN 1.25f

struct rv_cc_window {
	float size;
	float peak;    /* what `size` would be without an RTT probe, or the latest cuts for delay */
	uint16_t lost; /* since `round_start` */
	uint8_t late : 4, calm : 4; /* samples in a row: above the target, and with no queue */
	bool marked : 1, was_cut : 1;
	bool rate_limited : 1; /* DCQCN has handled the mark of `marked_at` */
	/* These are stamps. */
	uint32_t round_start, cut_at, marked_at;
	struct rv_rtt_probe probe;
};

/*
 * Call after an RTT sample, during which `sent` packets were in flight at some time. The size stays
 * within `most`. Returns true if it cut the window. A queueing delay up to `skew` comes of
 * spraying, and does not count.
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
