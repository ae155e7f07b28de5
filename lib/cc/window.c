/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows and shrinks the congestion window. */

#include "cc/window.h"

#include <math.h>

/* Enough for some thousands of senders into one port. */
#define LEAST_WINDOW (1.0f / 64)
#define FAST_GROWTH 1.5f
#define SLOW_DECAY 0.875f
/* Bursts and the peer's turns add this much delay with no congestion at all. */
#define JITTER_NS 20000
/* Two bursts of the longest packets, and their time on a slow port or one with no speed. */
#define BURSTS_BITS (UINT64_C(2) * 32 * 8 * RV_MAX_MTU)
#define SLOW_BURSTS_NS 100000
/* So many losses in a round trip, and a third of all packets, are not chance. */
#define HEAVY_LOSS 8
#define WINDOW_AFTER_TOTAL_LOSS 0.25f
/* Only congestion leaves so small a window, even if the sender has never seen a shorter queue. */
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

/* More than the usual is for long paths, and is kept only while it builds no queue. */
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
 * The step shrinks with the window, as there are then many senders, but less than it does. With
 * go-back-N each loss wastes a whole window, so the next one is approached more slowly.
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
	/* A shallow buffer overflows with no delay, and a newcomer has never seen an empty one. */
	if (window->lost >= HEAVY_LOSS && window->lost > flight / 3)
		return cut(window, ctx, RTE_MAX(flight - window->lost, WINDOW_AFTER_TOTAL_LOSS));
	if (window->size < TINY_WINDOW)
		return ctx->now - window->cut_at > pause && cut(window, ctx, window->size / 2);
	/* A peer that must go back is better off with less under way. */
	if (selective && window->size >= RV_CC_PACED_WINDOW) {
		tolerated = RTE_MAX(tolerated, delay_of_bursts(ctx));
		/* One sample is under way at a cut, and only the next can show its effect. */
		pause = RTE_MAX(pause, 2 * rtt->recent);
	}
	if (rv_rtt_queueing(rtt) <= tolerated || ctx->now - window->cut_at < pause)
		return false;
	/* No further than would empty the queue. */
	return cut(window, ctx,
		   window->size * RTE_MAX((rtt->least + tolerated) / rtt->recent, 0.5f));
}

bool
rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	return cut(window, ctx, WINDOW_AFTER_TOTAL_LOSS);
}
