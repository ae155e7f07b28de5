/* SPDX-License-Identifier: BSD-3-Clause */
/* The congestion window: it backs off when loss comes with delay, and not on random loss. */
#ifndef RV_CC_WINDOW_H
#define RV_CC_WINDOW_H

#include "cc/rtt.h"

/* In packets. A connection starts with this window, and has it whenever nothing is wrong. */
#define RV_CC_USUAL_WINDOW 128
/* A window below this is paced over the round trip, and so may be less than one packet. */
#define RV_CC_PACED_WINDOW 32

struct rv_cc_window {
	float size;
	uint32_t lost; /* since `round_start` */
	uint64_t round_start;
	uint64_t cut_at;
};

/* Call after an RTT sample, during which `sent` packets left. The size stays within `most`. */
void rv_cc_window_sample(struct rv_cc_window *window, const struct rv_ctx *ctx,
			 const struct rv_rtt *rtt, uint32_t sent, uint32_t most);
/* Records `lost` new losses among `outstanding` packets. Returns true if it cut the window. */
bool rv_cc_window_lose(struct rv_cc_window *window, const struct rv_ctx *ctx,
		       const struct rv_rtt *rtt, uint32_t lost, uint32_t outstanding,
		       bool selective);
/* Call after a retransmit timeout. Returns true if it cut the window. */
bool rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx);

#endif
