/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The target delay. As in Swift, it is higher for a smaller window. So of the senders that share a
 * queue, the one with the largest window backs off first, and that makes their shares equal.
 */

#include "cc/target.h"

#include <math.h>

/* Two bursts of full-size packets, and a cap on their time for a slow or unknown port speed. */
#define BURSTS_BITS (UINT64_C(2) * 32 * 8 * RV_MAX_MTU)
#define SLOW_BURSTS_NS 100000
/* In units of the jitter or of two bursts, the target is BASE + SCALE / sqrt(window). */
#define BASE 0.5f
#define SCALE 4
/* Smaller windows have this one's target, which must still fit a switch's buffer. */
#define LEAST_SCALED_WINDOW 2.0f
#define MARKED_SHARE 0.25f
/* A whole window can wait this long in the kernel and for the peer's CPU, with no congestion. */
#define HOST_DELAY_NS 1000000
/* With no network, no delay is congestion. An hour is as good as for ever. */
#define NO_NETWORK_NS UINT64_C(3600000000000)
/* DPDK's software ports, such as TAP and memif, report this speed. */
#define SOFTWARE_PORT_MBPS 10000

float
rv_cc_burst_time(const struct rv_ctx *ctx)
{
	uint64_t ns = 1000 * BURSTS_BITS / RTE_MAX(ctx->speed_mbps, 1u);

	ns = RTE_MIN(ns, (uint64_t)SLOW_BURSTS_NS);
	return rv_ticks(ctx, RTE_MAX(ns, (uint64_t)RV_CC_JITTER_NS));
}

float
rv_cc_host_delay(const struct rv_ctx *ctx)
{
	if (ctx->medium == RV_MEDIUM_MEMORY)
		return rv_ticks(ctx, NO_NETWORK_NS);
	if (ctx->medium == RV_MEDIUM_PORT && ctx->speed_mbps > SOFTWARE_PORT_MBPS)
		return 0;
	return rv_ticks(ctx, HOST_DELAY_NS);
}

/* A mark proves that the queue is in the network, so the hosts' delay needs no allowance. */
float
rv_cc_target(const struct rv_ctx *ctx, const struct rv_rtt *rtt, float size, bool marked)
{
	float network = RTE_MAX(rv_cc_jitter(ctx, rtt), rv_cc_burst_time(ctx)) *
			(BASE + SCALE / sqrtf(RTE_MAX(size, LEAST_SCALED_WINDOW)));

	return marked ? MARKED_SHARE * network : rv_cc_host_delay(ctx) + network;
}
