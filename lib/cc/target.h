/* SPDX-License-Identifier: BSD-3-Clause */
/* How much queueing delay a connection accepts before it backs off. All times are in ticks. */
#ifndef RV_CC_TARGET_H
#define RV_CC_TARGET_H

#include "cc/rtt.h"

/* Bursts and the peer's poll iterations add this much delay with no congestion at all. */
#define RV_CC_JITTER_NS 20000

/* A queueing delay up to this is no sign of congestion. */
static inline float
rv_cc_jitter(const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	return RTE_MAX(rtt->least / 4, (float)rv_ticks(ctx, RV_CC_JITTER_NS));
}

/* Two bursts, or the least jitter. With less delay allowed, the ends would wait for each other. */
float rv_cc_burst_time(const struct rv_ctx *ctx);
/* The part of the delay that may be the hosts' own. A smaller window would only make them idle. */
float rv_cc_host_delay(const struct rv_ctx *ctx);
/* The target delay for a window of `size` packets, which have lately been `marked` or not. */
float rv_cc_target(const struct rv_ctx *ctx, const struct rv_rtt *rtt, float size, bool marked);

#endif
