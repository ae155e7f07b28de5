/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decreases and increases DCQCN's sending rate. Published DCQCN has a fixed period and step, which
 * suit only one number of senders. Here both follow the rate, so that no tuning is needed.
 */

#include "cc/dcqcn.h"

#include <math.h>

#define ASSUMED_MBPS 100000
#define MIN_RATE_MBPS 10
#define GAIN (1.0f / 32)
/* A period must be long enough for an ECN mark, or the lack of a CNP would mean nothing. */
#define MIN_PERIOD_NS 55000
#define MAX_PERIOD_NS 300000
/* A little under RV_DCQCN_NOTIFY_NS, for jitter. Adapters send CNPs far more often. */
#define CUT_INTERVAL_NS 40000
/* The periods after a rate decrease at which fast recovery and additive increase end. Faster growth
 * would make many senders oscillate together. */
#define RECOVERY_STAGES 5
#define ADDITIVE_STAGES 40
/* The step is the geometric mean of this and the target: 4 Mb/s at 100 Mb/s, 141 at 100 Gb/s. */
#define STEP_MBPS 0.2f

static float
line_rate(const struct rv_ctx *ctx)
{
	return rv_dcqcn_rate(ctx, ctx->speed_mbps ?: ASSUMED_MBPS);
}

static uint64_t
period(const struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
       uint32_t mtu)
{
	float ticks = mtu / dcqcn->rate;

	ticks = RTE_MIN(ticks, (float)rv_ticks(ctx, MAX_PERIOD_NS));
	return RTE_MAX(ticks, rtt->least + rv_ticks(ctx, MIN_PERIOD_NS));
}

static void
raise_rate(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx)
{
	float step = sqrtf(dcqcn->target * rv_dcqcn_rate(ctx, STEP_MBPS));

	dcqcn->alpha *= 1 - GAIN;
	if (++dcqcn->stage > ADDITIVE_STAGES)
		dcqcn->target += step * (dcqcn->stage - ADDITIVE_STAGES + 1);
	else if (dcqcn->stage > RECOVERY_STAGES)
		dcqcn->target += step;
	dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
}

/* The steps grow, so the loop ends within 200 stages at any speed of Ethernet. */
void
rv_dcqcn_advance(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		 uint32_t mtu)
{
	float line = line_rate(ctx);

	while (dcqcn->rate > 0 && dcqcn->rate < line) {
		uint64_t ticks = period(dcqcn, ctx, rtt, mtu);

		if (ctx->now - dcqcn->period_start < ticks)
			return;
		dcqcn->period_start += ticks;
		raise_rate(dcqcn, ctx);
	}
	dcqcn->rate = 0;
}

bool
rv_dcqcn_cut(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
	     uint32_t mtu, float most)
{
	float line = line_rate(ctx);

	rv_dcqcn_advance(dcqcn, ctx, rtt, mtu);
	if (dcqcn->rate == 0)
		*dcqcn = (struct rv_dcqcn){.rate = line, .alpha = 1};
	else if (dcqcn->stage == 0 &&
		 ctx->now - dcqcn->period_start <
			 RTE_MAX(rv_ticks(ctx, CUT_INTERVAL_NS), (uint64_t)rtt->least))
		return false;
	dcqcn->target = most > 0 ? RTE_MIN(dcqcn->rate, most) : dcqcn->rate;
	dcqcn->target = RTE_MAX(dcqcn->target, rv_dcqcn_rate(ctx, MIN_RATE_MBPS));
	dcqcn->rate =
		RTE_MAX(dcqcn->target * (1 - dcqcn->alpha / 2), rv_dcqcn_rate(ctx, MIN_RATE_MBPS));
	dcqcn->alpha += GAIN * (1 - dcqcn->alpha);
	dcqcn->stage = 0;
	dcqcn->period_start = ctx->now;
	return true;
}
