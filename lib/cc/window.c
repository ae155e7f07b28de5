/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows and shrinks the congestion window. */

#include "cc/window.h"

#include <math.h>

/* Enough for some thousands of senders into one port. */
#define LEAST_WINDOW (1.0f / 64)
#define FAST_GROWTH 1.5f
#define SLOW_DECAY 0.875f
/* Bursts and the peer's poll iterations add this much delay with no congestion at all. */
#define JITTER_NS 20000
/* Two bursts of full-size packets, and a cap on their time for a slow or unknown port speed. */
#define BURSTS_BITS (UINT64_C(2) * 32 * 8 * RV_MAX_MTU)
#define SLOW_BURSTS_NS 100000
/* This many losses in a round trip, if also a third of those in flight, mean congestion. */
#define HEAVY_LOSS 8
#define WINDOW_AFTER_TOTAL_LOSS 0.25f
/* A window below this implies congestion, even if the RTT samples show no queueing delay. */
#define TINY_WINDOW 4

static float
tolerated_delay(const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	return RTE_MAX(rtt->least / 4, (float)rv_ticks(ctx, JITTER_NS));
}

/* With a queue of less than two bursts, the two ends would wait for each other. */
static float
delay_of_bursts(const struct rv_ctx *ctx)
{
	uint64_t ns = 1000 * BURSTS_BITS / RTE_MAX(ctx->speed_mbps, 1u);

	return rv_ticks(ctx, RTE_MIN(ns, (uint64_t)SLOW_BURSTS_NS));
}

/* A window above the default is for long paths, and is kept only while it builds no queue. */
static float
stretch(float size, const struct rv_ctx *ctx, const struct rv_rtt *rtt, uint32_t sent)
{
	if (rv_rtt_queueing(rtt) > rtt->least)
		return RTE_MAX(size * SLOW_DECAY, (float)RV_CC_USUAL_WINDOW);
	if (rtt->latest - rtt->least < rtt->least / 4 && sent > size * 5 / 8 &&
	    rtt->least > rv_ticks(ctx, JITTER_NS))
		return size * FAST_GROWTH;
	return size;
}

/*
 * Regrows a reduced window. A small window implies many senders, so the step is proportional to its
 * square root. With go-back-N each loss wastes a whole window, so the step is smaller.
 */
static float
recover(float size, const struct rv_ctx *ctx, const struct rv_rtt *rtt, bool selective)
{
	if (rtt->latest - rtt->least < tolerated_delay(ctx, rtt) / 2)
		return size * FAST_GROWTH;
	return size + sqrtf(size) / (selective ? 8 : 32);
}

void
rv_cc_window_sample(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		    uint32_t sent, uint32_t most)
{
	/* A sample that began before a cut cannot show its effect. */
	if (ctx->now - window->cut_at < rtt->latest)
		return;
	if (window->size < RV_CC_USUAL_WINDOW)
		window->size = RTE_MIN(recover(window->size, ctx, rtt, most > RV_CC_USUAL_WINDOW),
				       (float)RV_CC_USUAL_WINDOW);
	else
		window->size = RTE_MIN(stretch(window->size, ctx, rtt, sent), (float)most);
}

static bool
cut(struct rv_cc_window *window, const struct rv_ctx *ctx, float size)
{
	if (size >= window->size)
		return false;
	window->size = RTE_MAX(size, LEAST_WINDOW);
	window->cut_at = ctx->now;
	return true;
}

bool
rv_cc_window_lose(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  uint32_t lost, uint32_t outstanding, bool selective)
{
	float flight = RTE_MIN((float)outstanding, window->size);
	float tolerated = tolerated_delay(ctx, rtt), pause = rtt->smooth;

	if (ctx->now - window->round_start > rtt->smooth) {
		window->round_start = ctx->now;
		window->lost = 0;
	}
	window->lost += lost;
	/*
	 * A shallow buffer overflows with no delay, and a new flow's minimum RTT includes the
	 * queue.
	 */
	if (window->lost >= HEAVY_LOSS && window->lost > flight / 3)
		return cut(window, ctx, RTE_MAX(flight - window->lost, WINDOW_AFTER_TOTAL_LOSS));
	if (window->size < TINY_WINDOW)
		return ctx->now - window->cut_at > pause && cut(window, ctx, window->size / 2);
	/* With go-back-N a smaller window is better, so only selective recovery tolerates more. */
	if (selective && window->size >= RV_CC_PACED_WINDOW) {
		tolerated = RTE_MAX(tolerated, delay_of_bursts(ctx));
		/* The RTT sample in flight at a cut cannot show the cut's effect; the next can. */
		pause = RTE_MAX(pause, 2 * rtt->recent);
	}
	if (rv_rtt_queueing(rtt) <= tolerated || ctx->now - window->cut_at < pause)
		return false;
	/* Cut no more than is needed to drain the queue. */
	return cut(window, ctx,
		   window->size * RTE_MAX((rtt->least + tolerated) / rtt->recent, 0.5f));
}

bool
rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	return cut(window, ctx, WINDOW_AFTER_TOTAL_LOSS);
}
