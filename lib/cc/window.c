/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Grows and shrinks the congestion window. Above the target delay, it is cut by enough to empty the
 * queue, which also shows senders that came late what the path's minimum RTT is. A queue that
 * stays belongs to senders that ignore delay, such as TCP. The window then takes its cuts back, and
 * for a while responds only to loss, as they do.
 */

#include "cc/window.h"

#include <math.h>

#include "cc/dcqcn.h"
#include "cc/target.h"

/* Enough for some thousands of senders into one port. */
#define LEAST_WINDOW (1.0f / 256)
#define LEAST_GAIN 0.1f
/* An RTT sample adds the window's square root, divided by one of these. */
#define SELECTIVE_STEPS 6
#define GO_BACK_N_STEPS 32
/* A window grows fast after these samples with no queue, if its last cut is this long ago. */
#define IDLE_PATH_SAMPLES 8
#define IDLE_PATH_NS 4000000
#define FAST_GROWTH 1.5f
#define SLOW_DECAY 0.875f
/* A cut for delay aims a little below the minimum RTT, which may be an overestimate. */
#define DRAIN_TO 0.8f
#define DEEPEST_CUT 0.75f
/* The peak is forgotten after about 32 samples. */
#define PEAK_DECAY (1.0f / 32)
/* Where the delay may be the hosts', this many samples in a row must be above the target. */
#define LATE_SAMPLES 4
#define EXCESS_GAIN 0.25f
/* A queue is not ours to drain if it outlasts this share of the peak, these samples and this time.
 */
#define BACKED_OFF 0.125f
#define DRAIN_SAMPLES 12
#define DRAIN_NS 16000000
/* Competing lasts this many times as long as the attempt to drain did. */
#define COMPETE_RATIO 8
/* In stamps, which makes some seconds. */
#define LONGEST_COMPETITION (UINT64_C(1) << 26)
/* While it competes, a loss takes this share of the window for each RTT since the last cut. */
#define CUT_PER_ROUND_TRIP (1.0f / 64)
#define LEAST_CUT 0.125f
#define MOST_CUT 0.3f /* as in CUBIC */
/* This many losses in a round trip, if also a third of those in flight, mean congestion. */
#define HEAVY_LOSS 8
#define MOST_LOST 2047u
#define WINDOW_AFTER_TOTAL_LOSS 0.25f
/* A window below this implies congestion, even if the RTT samples show no queueing delay. */
#define TINY_WINDOW 4

static float
requests(const struct rv_cc_window *window)
{
	return window->size / window->request;
}

/*
 * A window below one request hears from the path less than once an RTT, so it takes short steps.
 * They are shorter still for READs, whose bursts of responses make the samples noisy.
 */
static float
gain(const struct rv_cc_window *window)
{
	return RTE_MIN(RTE_MAX(requests(window) / sqrtf(window->request), LEAST_GAIN), 1.0f);
}

static bool
cut(struct rv_cc_window *window, const struct rv_ctx *ctx, float size)
{
	if (size >= window->size)
		return false;
	window->size = RTE_MAX(size, LEAST_WINDOW);
	window->cut_at = rv_stamp(ctx);
	window->calm = 0;
	return true;
}

/* Unlike a cut for delay, this one is never taken back. */
static bool
cut_for_loss(struct rv_cc_window *window, const struct rv_ctx *ctx, float size)
{
	if (size < window->size)
		window->peak *= size / window->size;
	return cut(window, ctx, size);
}

/* Takes a share of the window for a loss, unless the last cut is less than `pause` ago. */
static bool
cut_once(struct rv_cc_window *window, const struct rv_ctx *ctx, float pause, float share)
{
	return rv_ticks_since(ctx, window->cut_at) > pause &&
	       cut_for_loss(window, ctx, window->size * (1 - share));
}

static bool
is_competing(const struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	return window->competing && window->competes_until - rv_stamp(ctx) <= LONGEST_COMPETITION;
}

static bool
is_filled(const struct rv_cc_window *window, uint32_t sent)
{
	return sent > window->size * 5 / 8;
}

/* A window above the default is for long paths, and is kept only while it builds no queue. */
static float
stretch(const struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
	uint32_t sent)
{
	if (rv_rtt_queueing(rtt) > rtt->least)
		return RTE_MAX(window->size * SLOW_DECAY, (float)RV_CC_USUAL_WINDOW);
	if (rtt->latest - rtt->least < rtt->least / 4 && is_filled(window, sent) &&
	    rtt->least > rv_ticks(ctx, RV_CC_JITTER_NS))
		return window->size * FAST_GROWTH;
	return window->size;
}

/*
 * A small window implies many senders, so the step is proportional to its square root. With
 * go-back-N each loss wastes a whole window, so the step is smaller. Beside TCP, whose packets are
 * usually longer, it is doubled.
 */
static float
step_up(const struct rv_cc_window *window, const struct rv_ctx *ctx, bool selective)
{
	float steps = selective ? SELECTIVE_STEPS : GO_BACK_N_STEPS;

	if (window->calm == IDLE_PATH_SAMPLES &&
	    rv_ticks_since(ctx, window->cut_at) > rv_ticks(ctx, IDLE_PATH_NS))
		return window->size * FAST_GROWTH;
	if (is_competing(window, ctx) && window->size >= TINY_WINDOW)
		steps /= 2;
	return window->size + gain(window) * sqrtf(window->size * window->request) / steps;
}

static void
grow(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt, uint32_t sent,
     uint32_t most)
{
	bool selective = most > RV_CC_USUAL_WINDOW;

	if (window->size < RV_CC_USUAL_WINDOW)
		window->size = RTE_MIN(step_up(window, ctx, selective), (float)RV_CC_USUAL_WINDOW);
	else if (!is_competing(window, ctx))
		window->size = RTE_MIN(stretch(window, ctx, rtt, sent), (float)most);
	else if (window->backlogged)
		window->size = RTE_MIN(step_up(window, ctx, selective), (float)most);
}

static bool
drain(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
      float round_trip, float least)
{
	float aim = RTE_MAX(DRAIN_TO * rtt->least, rtt->least - rv_ticks(ctx, RV_CC_JITTER_NS));
	float share = RTE_MIN(1 - aim / round_trip, DEEPEST_CUT);

	return cut(window, ctx, RTE_MAX(window->size * (1 - gain(window) * share), least));
}

/* Starts to compete if the delay has stayed above the target on average, despite our cuts. */
static void
detect_competitor(struct rv_cc_window *window, const struct rv_ctx *ctx, float excess)
{
	uint64_t elapsed = rv_ticks_since(ctx, window->above_since);
	bool noisy = rv_cc_host_delay(ctx) > 0;
	/* Many small windows take long to back off, and must not take each other for TCP. */
	bool backed_off = noisy || window->size <= BACKED_OFF * window->peak;

	/* Where the hosts add no noise, one sample below the target proves that the queue drains.
	 */
	window->excess += (noisy ? EXCESS_GAIN : 1) * (excess - window->excess);
	window->peak = RTE_MAX(window->size, window->peak * (1 - gain(window) * PEAK_DECAY));
	window->competing = is_competing(window, ctx);
	if (window->excess <= 0 || window->competing) {
		window->above = 0;
	} else if (window->above == 0) {
		window->above = 1;
		window->above_since = rv_stamp(ctx);
	} else if (window->above < DRAIN_SAMPLES) {
		window->above++;
	} else if (backed_off && elapsed > rv_ticks(ctx, DRAIN_NS)) {
		window->competing = true;
		window->above = 0;
		window->competes_until =
			rv_stamp(ctx) +
			RTE_MIN(COMPETE_RATIO * elapsed >> RV_STAMP_SHIFT, LONGEST_COMPETITION);
		window->size = window->peak;
	}
}

bool
rv_cc_window_sample(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		    float skew, uint32_t sent, uint32_t most)
{
	/* The samples of a window below one request are too far apart to wait for a second. */
	float round_trip = requests(window) < 1 ? rtt->latest : rtt->recent;
	float delay = round_trip - rtt->least - skew;
	/*
	 * Marks are reported only so often, so one stands for the time until the next can be. With
	 * skew they are of single paths, and shift packets to other paths instead.
	 */
	bool marked = window->marked && skew < rv_cc_jitter(ctx, rtt) / 4 &&
		      rv_ticks_since(ctx, window->marked_at) <
			      rtt->latest + rv_ticks(ctx, RV_DCQCN_NOTIFY_NS);
	/* A QP that uses little of its window has the target of what it uses. */
	float used = RTE_MIN(window->size, 4.0f * (sent + 1));
	float target = rv_cc_target(ctx, rtt, used, marked);

	/* A sample that began before a cut cannot show its effect. */
	if (rv_ticks_since(ctx, window->cut_at) < rtt->latest)
		return false;
	window->marked = marked;
	window->calm = delay < rv_cc_jitter(ctx, rtt) / 2 ?
			       RTE_MIN(window->calm + 1, IDLE_PATH_SAMPLES) :
			       0;
	detect_competitor(window, ctx, delay - rv_cc_target(ctx, rtt, used, false));
	window->late = delay > target ? RTE_MIN(window->late + 1, LATE_SAMPLES) : 0;
	if (delay > target && !is_competing(window, ctx)) {
		if (marked || rv_cc_host_delay(ctx) == 0)
			return drain(window, ctx, rtt,
				     round_trip * rtt->least / (rtt->least + skew), 0);
		/* Busy hosts pass any target now and then, and pacing would slow them further. */
		if (window->late == LATE_SAMPLES && window->size >= RV_CC_PACED_WINDOW)
			return drain(window, ctx, rtt, round_trip, RV_CC_PACED_WINDOW);
	}
	/* A minimum RTT below the skew may be all queueing, so it does not show a long path. */
	if (!marked)
		grow(window, ctx, rtt, rtt->least > skew ? sent : 0, most);
	return false;
}

/* If losses follow each other closely, the competitor ignores them too, as TCP's BBR does. */
static float
competing_cut(const struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	float round_trips = rv_ticks_since(ctx, window->cut_at) / rtt->smooth;

	/* Only the round trips in which a request was under way could have had a loss. */
	round_trips *= RTE_MIN(requests(window), 1.0f);
	return RTE_MIN(RTE_MAX(round_trips * CUT_PER_ROUND_TRIP, LEAST_CUT), MOST_CUT);
}

bool
rv_cc_window_lose(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  uint32_t lost, uint32_t outstanding, bool selective)
{
	float flight = RTE_MIN((float)outstanding, window->size);
	float tolerated = rv_cc_jitter(ctx, rtt), pause = rtt->smooth;
	bool heavy;

	if (rv_ticks_since(ctx, window->round_start) > rtt->smooth) {
		window->round_start = rv_stamp(ctx);
		window->lost = 0;
	}
	window->lost = RTE_MIN(window->lost + lost, MOST_LOST);
	/*
	 * A shallow buffer overflows with no delay, and a new flow's minimum RTT includes the
	 * queue. So heavy loss is congestion, whatever the delay.
	 */
	heavy = window->lost >= HEAVY_LOSS && window->lost > flight / 3;
	if (selective && window->size >= TINY_WINDOW && is_competing(window, ctx))
		return cut_once(window, ctx, pause, competing_cut(window, ctx, rtt));
	/* A queue drops a bundle whole, so its many packets prove little. */
	if (heavy && selective && ctx->medium == RV_MEDIUM_KERNEL)
		return cut_once(window, ctx, pause, 0.5f);
	if (heavy)
		return cut_for_loss(window, ctx,
				    RTE_MAX(flight - window->lost, WINDOW_AFTER_TOTAL_LOSS));
	/* With the square root, growth and cuts balance at the same loss rate for any such size. */
	if (window->size < TINY_WINDOW)
		return cut_once(window, ctx, pause, sqrtf(gain(window)) / 2);
	/* With go-back-N a smaller window is better, so only selective recovery tolerates more. */
	if (selective && window->size >= RV_CC_PACED_WINDOW) {
		tolerated = rv_cc_burst_jitter(ctx, rtt);
		/* The RTT sample in flight at a cut cannot show the cut's effect; the next can. */
		pause = RTE_MAX(pause, 2 * rtt->recent);
	}
	/* Cut no more than is needed to drain the queue. */
	return rv_rtt_queueing(rtt) > tolerated &&
	       cut_once(window, ctx, pause,
			RTE_MIN(1 - (rtt->least + tolerated) / rtt->recent, 0.5f));
}

void
rv_cc_window_mark(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	window->marked = true;
	window->marked_at = rv_stamp(ctx);
}

/* Among so many senders that a window is below one packet, DCQCN alone loses too much. */
void
rv_cc_window_yield_to_rate(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	if (window->size < 1 || window->size > RV_CC_USUAL_WINDOW)
		return;
	window->competing = true;
	window->above = 0;
	window->competes_until = rv_stamp(ctx) + (rv_ticks(ctx, IDLE_PATH_NS) >> RV_STAMP_SHIFT);
}

bool
rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	return cut_for_loss(window, ctx, WINDOW_AFTER_TOTAL_LOSS);
}

/*
 * Below one request the latest RTT is out of date, and senders that followed it would oscillate
 * together. So the smaller the window, the more it follows a fixed RTT, unless that is far too low.
 */
float
rv_cc_window_interval(const struct rv_cc_window *window, const struct rv_ctx *ctx,
		      const struct rv_rtt *rtt)
{
	float round_trip = RTE_MIN(rtt->latest, 2 * rtt->smooth);

	if (requests(window) < 1) {
		float fixed = rtt->least + 2 * rv_cc_jitter(ctx, rtt);

		round_trip =
			RTE_MAX(fixed + requests(window) * (round_trip - fixed), round_trip / 4);
	}
	return round_trip / (RV_CC_PACING_GAIN * window->size);
}
