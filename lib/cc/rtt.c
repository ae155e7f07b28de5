/* SPDX-License-Identifier: BSD-3-Clause */
/* Smooths RTT samples and tracks their minimum. */

#include "cc/rtt.h"

#include <math.h>

#define GAIN 0.25f
/* The minimum RTT expires, because the route may have become longer. */
#define LEAST_LASTS_NS UINT64_C(10000000000)

void
rv_rtt_add(struct rv_rtt *rtt, const struct rv_ctx *ctx, uint64_t ticks)
{
	float sample = RTE_MAX(ticks, UINT64_C(1));
	/*
	 * The first samples often include the peer's start-up time, which says nothing of the path.
	 */
	bool anew = rtt->least == 0 || sample < rtt->least / 2;

	rtt->recent = anew ? sample : RTE_MIN(sample, rtt->latest);
	rtt->latest = sample;
	if (anew || sample <= rtt->least ||
	    rv_ticks_since(ctx, rtt->least_at) > rv_ticks(ctx, LEAST_LASTS_NS)) {
		rtt->least = rtt->recent;
		rtt->least_at = rv_stamp(ctx);
	}
	if (anew) {
		rtt->smooth = sample;
		rtt->deviation = sample / 2;
	} else {
		rtt->deviation += GAIN * (fabsf(rtt->recent - rtt->smooth) - rtt->deviation);
		rtt->smooth += GAIN * (rtt->recent - rtt->smooth);
	}
}
