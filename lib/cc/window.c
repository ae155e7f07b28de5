/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Grows and shrinks the congestion window. Above the target delay, it is cut by enough to empty the
 * queue, which also shows senders that came late what the path's minimum RTT is. A queue that
 * stays belongs to senders that ignore delay, such as TCP. The window then competes: it grows until
 * about half of the queue is its own, and backs off on loss.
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
#define SLOW_GROWTH 1.125f
#define SLOW_DECAY 0.875f
/* A cut for delay aims a little below the minimum RTT, which may be an overestimate. */
#define DRAIN_TO 0.8f
#define DEEPEST_CUT 0.75f
/* The peak is forgotten after about 32 samples. */
#define PEAK_DECAY (1.0f / 32)
/* Where the delay may be the hosts', this many samples in a row must be above the target. */
#define LATE_SAMPLES 4
/* A window has backed off once it is this share of its peak. */
#define BACKED_OFF 0.125f
#define PROBE_WINDOW 2.0f
/* From this size, a loss with no queue in sight brings a probe, at most once in these RTTs. */
#define BLIND_WINDOW 96
#define BLIND_ROUND_TRIPS 10000
/*
 * In mean RTTs of a probe: a competing window grows up to the first, and shrinks above the second.
 * Our own packets are in a third of that mean, so the first stands for about 60% of a steady queue.
 * It is less beside BBR, whose paced queue drains during the probe.
 */
#define PARITY 1.65f
#define OVER_PARITY 1.9f
/* It takes this many usual steps at once, and one more for each of these RTTs with no loss. */
#define COMPETING_STEPS 3
#define ROUND_TRIPS_PER_STEP 4
/* While it competes, a loss takes this share of the window for each RTT since the last cut. */
#define CUT_PER_ROUND_TRIP (1.0f / 64)
#define LEAST_CUT 0.125f
#define MOST_CUT 0.3f /* as in CUBIC */
/* This many losses in a round trip, if also a third of those in flight, mean congestion. */
#define HEAVY_LOSS 8
#define HEAVY_DIVISOR 3
/* An eighth is enough above the default window, where SACKs cannot list so many holes. */
#define STRETCHED_HEAVY_DIVISOR 8
#define MOST_LOST 2047u
#define WINDOW_AFTER_TOTAL_LOSS 0.25f
#define WINDOW_AFTER_FIRST_BURST 2.0f
/* A window below this implies congestion, even if the RTT samples show no queueing delay. */
#define TINY_WINDOW 4

/* A window below one packet hears from the path less than once an RTT, so it takes short steps. */
static float
gain(const struct rv_cc_window *window)
{
	return RTE_MIN(RTE_MAX(window->size, LEAST_GAIN), 1.0f);
}

static bool
cut(struct rv_cc_window *window, const struct rv_ctx *ctx, float size)
{
	if (size >= window->size)
		return false;
	window->size = RTE_MAX(size, LEAST_WINDOW);
	window->cut_at = rv_stamp(ctx);
	window->calm = 0;
	window->was_cut = true;
	return true;
}

/* Unlike a cut to drain the queue, this one is never taken back. */
static bool
cut_for_good(struct rv_cc_window *window, const struct rv_ctx *ctx, float size)
{
	if (size < window->size)
		window->peak = RTE_MAX(window->peak * size / window->size, LEAST_WINDOW);
	return cut(window, ctx, size);
}

/* Takes a share of the window for a loss, unless the last cut is less than `pause` ago. */
static bool
cut_once(struct rv_cc_window *window, const struct rv_ctx *ctx, float pause, float share)
{
	return rv_ticks_since(ctx, window->cut_at) > pause &&
	       cut_for_good(window, ctx, window->size * (1 - share));
}

static bool
is_filled(const struct rv_cc_window *window, uint32_t sent)
{
	return sent > window->size * 7 / 8;
}

/*
 * A small window implies many senders, so the step is proportional to its square root. With
 * go-back-N each loss wastes a whole window, so the step is smaller unless that is tiny.
 */
static float
step(const struct rv_cc_window *window, uint32_t most)
{
	bool wasteful = most <= RV_CC_USUAL_WINDOW && window->size >= TINY_WINDOW;

	return gain(window) * sqrtf(window->size) / (wasteful ? GO_BACK_N_STEPS : SELECTIVE_STEPS);
}

/*
 * A window above the default is for long paths. Fast growth overshoots by a whole RTT of queue, so
 * it ends with the first cut. The equal steps after each cut bring senders to equal shares.
 */
static float
stretch(const struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
	uint32_t sent, uint32_t most)
{
	if (rv_rtt_queueing(rtt) > rtt->least)
		return RTE_MAX(window->size * SLOW_DECAY, (float)RV_CC_USUAL_WINDOW);
	if (rtt->latest - rtt->least >= rtt->least / 4 || !is_filled(window, sent) ||
	    rtt->least <= rv_ticks(ctx, RV_CC_JITTER_NS))
		return window->size;
	if (!window->was_cut)
		return window->size * FAST_GROWTH;
	return window->calm == IDLE_PATH_SAMPLES ? window->size * SLOW_GROWTH :
						   window->size + step(window, most);
}

static void
grow(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt, uint32_t sent,
     uint32_t most)
{
	bool idle = window->calm == IDLE_PATH_SAMPLES &&
		    rv_ticks_since(ctx, window->cut_at) > rv_ticks(ctx, IDLE_PATH_NS);

	if (window->size >= RV_CC_USUAL_WINDOW)
		window->size = RTE_MIN(stretch(window, ctx, rtt, sent, most), (float)most);
	else
		window->size = RTE_MIN(idle ? window->size * FAST_GROWTH :
					      window->size + step(window, most),
				       (float)RV_CC_USUAL_WINDOW);
}

/* Where the delay may be the hosts', pacing would only slow them further. */
static float
least_for_delay(const struct rv_ctx *ctx)
{
	return rv_cc_host_delay(ctx) > 0 ? RV_CC_PACED_WINDOW : 0;
}

static bool
drain(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
      float round_trip, float least)
{
	float aim = RTE_MAX(DRAIN_TO * rtt->least, rtt->least - rv_ticks(ctx, RV_CC_JITTER_NS));
	float share = RTE_MIN(1 - aim / round_trip, DEEPEST_CUT);

	return cut(window, ctx, RTE_MAX(window->size * (1 - gain(window) * share), least));
}

/* Whether there is a reason to think that others keep the queue, or to measure it again. */
static bool
wants_probe(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
	    bool above)
{
	struct rv_rtt_probe *probe = &window->probe;

	if (probe->found_queue)
		return rv_rtt_probe_is_due(probe, ctx, rtt);
	if (window->size >= RV_CC_PACED_WINDOW && rv_rtt_probe_joined_queue(probe, ctx, rtt))
		return true;
	/* Many small windows take long to back off, and must not take each other for TCP. */
	if (rv_cc_host_delay(ctx) == 0)
		return rv_rtt_probe_stays_above(probe, ctx, above) &&
		       window->size <= BACKED_OFF * window->peak;
	/* Here the window cannot back off further, so a few senders are enough to keep a queue. */
	return above && window->late > LATE_SAMPLES && window->size <= least_for_delay(ctx) &&
	       rv_rtt_probe_is_due(probe, ctx, rtt);
}

/* A whole window in an empty queue would spoil the probes of others that end a little later. */
static void
end_probe(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	window->size = window->peak;
	if (window->probe.drained && rv_rtt_probe_is_short_path(ctx, rtt))
		window->size = RTE_MIN(window->size, (float)RV_CC_PACED_WINDOW);
}

/* As in H-TCP, the step grows with the time since a loss, or a deep buffer would take too long. */
static float
competing_step(const struct rv_cc_window *window, const struct rv_ctx *ctx,
	       const struct rv_rtt *rtt, uint32_t most)
{
	float round_trips = rv_ticks_since(ctx, window->round_start) / rtt->smooth;
	float usual = step(window, most);
	float faster = usual * (COMPETING_STEPS + round_trips / ROUND_TRIPS_PER_STEP);

	return RTE_MAX(usual, RTE_MIN(faster, (SLOW_GROWTH - 1) * window->size));
}

/* A sender's share of a port is its share of the queue, and so of the RTT. */
static bool
compete(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
	float target, bool filled, uint32_t most)
{
	float others = RTE_MAX(window->probe.mean, (rtt->least + target) / PARITY);

	if (rtt->recent > PARITY * others)
		return rtt->smooth > OVER_PARITY * others &&
		       cut_for_good(window, ctx,
				    RTE_MAX(window->size * SLOW_DECAY, least_for_delay(ctx)));
	/* Going back, or a probe, may have left the window below what it has earned. */
	if (window->size < window->peak)
		window->size = RTE_MIN(window->size * FAST_GROWTH, window->peak);
	else if (window->size < RV_CC_USUAL_WINDOW || filled)
		window->peak = window->size =
			RTE_MIN(window->size + competing_step(window, ctx, rtt, most), (float)most);
	return false;
}

bool
rv_cc_window_sample(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		    float skew, uint32_t sent, uint32_t most)
{
	/* The samples of a window below one packet are too far apart to wait for a second. */
	float round_trip = window->size < 1 ? rtt->latest : rtt->recent;
	float delay = round_trip - rtt->least - skew;
	/*
	 * Marks are reported only so often, so one stands for the time until the next can be. With
	 * skew they are of single paths, and shift packets to other paths instead.
	 */
	bool marked = window->marked && skew < rv_cc_jitter(ctx, rtt) / 4 &&
		      rv_ticks_since(ctx, window->marked_at) <
			      rtt->latest + rv_ticks(ctx, RV_DCQCN_NOTIFY_NS);
	/* A QP that uses little of its window has the target of what it uses. */
	float used = RTE_MIN(window->size, 2.0f * (sent + 1));
	float target = rv_cc_target(ctx, rtt, used, marked);
	float unmarked_target = rv_cc_target(ctx, rtt, used, false);

	/* A sample that began before a cut cannot show its effect. */
	if (rv_ticks_since(ctx, window->cut_at) < rtt->latest)
		return false;
	window->marked = marked;
	window->rate_limited &=
		rv_ticks_since(ctx, window->marked_at) < rv_ticks(ctx, IDLE_PATH_NS);
	window->calm = delay < rv_cc_jitter(ctx, rtt) / 2 ?
			       RTE_MIN(window->calm + 1, IDLE_PATH_SAMPLES) :
			       0;
	window->late = delay > target ? RTE_MIN(window->late + 1, LATE_SAMPLES + 1) : 0;
	if (window->probe.running) {
		rv_rtt_probe_sample(&window->probe, ctx, rtt);
		if (!window->probe.running)
			end_probe(window, ctx, rtt);
		return false;
	}
	rv_rtt_probe_note_first(&window->probe, rtt);
	if (!window->probe.found_queue)
		window->peak *= 1 - gain(window) * PEAK_DECAY;
	window->peak = RTE_MAX(window->peak, window->size);
	/* A QP that sends little gains nothing by a probe, which would only delay its messages. */
	if (wants_probe(window, ctx, rtt, delay > unmarked_target) && is_filled(window, sent) &&
	    !window->rate_limited) {
		rv_rtt_probe_start(&window->probe, ctx, rtt);
		return cut(window, ctx, PROBE_WINDOW);
	}
	if (window->probe.found_queue)
		return compete(window, ctx, rtt, unmarked_target, is_filled(window, sent), most);
	if (delay > target && !window->rate_limited) {
		if (marked || rv_cc_host_delay(ctx) == 0)
			return drain(window, ctx, rtt,
				     round_trip * rtt->least / (rtt->least + skew), 0);
		/* Busy hosts pass any target now and then. */
		if (window->late >= LATE_SAMPLES && window->size >= RV_CC_PACED_WINDOW)
			return drain(window, ctx, rtt, round_trip, least_for_delay(ctx));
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

	return RTE_MIN(RTE_MAX(round_trips * CUT_PER_ROUND_TRIP, LEAST_CUT), MOST_CUT);
}

/* Whether a buffer can be full while its delay passes for the hosts'. */
static bool
has_only_loss_to_go_by(const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	return ctx->medium != RV_MEDIUM_MEMORY && rtt->least < rv_cc_host_delay(ctx);
}

/*
 * Such a buffer never drains, so each sender's minimum RTT includes some part of the queue. All
 * must cut by the same share regardless. A sender that sees no queue may have started in the full
 * one, and finds that out by taking its own packets away.
 */
static bool
share_full_buffer(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  float tolerated, float pause)
{
	if (rv_rtt_queueing(rtt) > tolerated)
		return cut_once(window, ctx, pause, MOST_CUT);
	if (window->size < BLIND_WINDOW || rtt->least <= tolerated ||
	    rv_ticks_since(ctx, window->probe.since) <= BLIND_ROUND_TRIPS * rtt->smooth)
		return false;
	window->peak = RTE_MAX(window->peak, window->size);
	rv_rtt_probe_start(&window->probe, ctx, rtt);
	return cut(window, ctx, PROBE_WINDOW);
}

bool
rv_cc_window_lose(struct rv_cc_window *window, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  uint32_t lost, uint32_t outstanding, bool selective)
{
	float flight = RTE_MIN((float)outstanding, window->size);
	float tolerated = rv_ticks(ctx, RV_CC_JITTER_NS), pause = rtt->smooth;
	bool heavy;

	if (rv_ticks_since(ctx, window->round_start) > rtt->smooth) {
		window->round_start = rv_stamp(ctx);
		window->lost = 0;
	}
	rv_rtt_probe_note_first(&window->probe, rtt);
	window->lost = RTE_MIN(window->lost + lost, MOST_LOST);
	/*
	 * A shallow buffer overflows with no delay, and a new flow's minimum RTT includes the
	 * queue. So heavy loss is congestion, whatever the delay.
	 */
	heavy = window->lost >= HEAVY_LOSS &&
		window->lost > flight / (window->size > RV_CC_USUAL_WINDOW ?
						 STRETCHED_HEAVY_DIVISOR :
						 HEAVY_DIVISOR);
	/* These packets left before the probe, which has already taken more than a loss would. */
	if (window->probe.running && window->size >= PROBE_WINDOW)
		return false;
	if (selective && window->size >= TINY_WINDOW && window->probe.found_queue)
		return cut_once(window, ctx, pause, competing_cut(window, ctx, rtt));
	/* Go-back-N hides how much of a first burst is lost, and resending it yields no sample. */
	if (!selective && rtt->least == 0 && flight >= RV_CC_PACED_WINDOW &&
	    ctx->medium != RV_MEDIUM_MEMORY)
		return cut_for_good(window, ctx, WINDOW_AFTER_FIRST_BURST);
	/* A queue drops a bundle whole, so its many packets prove little. */
	if (heavy && selective && ctx->medium == RV_MEDIUM_KERNEL)
		return cut_once(window, ctx, pause, 0.5f);
	if (heavy)
		return cut_for_good(window, ctx,
				    RTE_MAX(flight - window->lost, WINDOW_AFTER_TOTAL_LOSS));
	/* With the square root, growth and cuts balance at the same loss rate for any such size. */
	if (window->size < TINY_WINDOW)
		return cut_once(window, ctx, pause, sqrtf(gain(window)) / 2);
	/* With go-back-N a smaller window is better, so only selective recovery tolerates more. */
	if (selective && window->size >= RV_CC_PACED_WINDOW) {
		tolerated = rv_cc_burst_time(ctx);
		/* The RTT sample in flight at a cut cannot show the cut's effect; the next can. */
		pause = RTE_MAX(pause, 2 * rtt->recent);
	}
	if (has_only_loss_to_go_by(ctx, rtt))
		return share_full_buffer(window, ctx, rtt, tolerated, pause);
	tolerated = RTE_MAX(tolerated, rv_cc_jitter(ctx, rtt));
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
	window->rate_limited = true;
	window->marked_at = rv_stamp(ctx);
}

bool
rv_cc_window_time_out(struct rv_cc_window *window, const struct rv_ctx *ctx)
{
	return cut_for_good(window, ctx, WINDOW_AFTER_TOTAL_LOSS);
}

/*
 * Below one packet the latest RTT is out of date, and senders that followed it would oscillate
 * together. So the smaller the window, the more it follows a fixed RTT, unless that is far too low.
 */
float
rv_cc_window_interval(const struct rv_cc_window *window, const struct rv_ctx *ctx,
		      const struct rv_rtt *rtt)
{
	float round_trip = RTE_MIN(rtt->latest, 2 * rtt->smooth);

	if (window->size < 1) {
		float fixed = rtt->least + 2 * rv_cc_jitter(ctx, rtt);

		round_trip = RTE_MAX(fixed + window->size * (round_trip - fixed), round_trip / 4);
	}
	return round_trip / (RV_CC_PACING_GAIN * window->size);
}
