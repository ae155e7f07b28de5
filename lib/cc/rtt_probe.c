/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides when to probe the RTT, for how long, and whether the probe has found a queue. */

#include "cc/rtt_probe.h"

#include "cc/target.h"

/* Senders that follow delay drain a queue within these samples and this time. */
#define DRAIN_SAMPLES 12
#define DRAIN_NS 16000000
/* An RTT within this factor of the minimum shows no queue. */
#define SAME_RTT (1 + 1.0f / 16)
/* A minimum RTT that falls to this share was the queue of senders that have now backed off. */
#define DRAINED 0.125f
/* In RTTs. A first probe is longer, so that all who suspect the same queue overlap. */
#define LENGTH 3
#define FIRST_LENGTH 8
#define MOST_STAMPS ((UINT64_C(1) << 24) - 1)
/* In RTTs, from one probe to the next. */
#define INTERVAL 48
#define LEAST_INTERVAL 16
/* A sample is a dip if it is below this share of the smoothed RTT, and by these deviations. */
#define DIP 0.875f
#define DIP_DEVIATIONS 1.5f

/* Only the best of several samples matters, so it needs less allowance for the hosts. */
static bool
shows_queue(const struct rv_ctx *ctx, const struct rv_rtt *rtt, float round_trip)
{
	return round_trip > RTE_MAX(SAME_RTT * rtt->least + rv_ticks(ctx, RV_CC_JITTER_NS),
				    rv_cc_host_delay(ctx) / 4);
}

bool
rv_rtt_probe_stays_above(struct rv_rtt_probe *probe, const struct rv_ctx *ctx, bool above)
{
	if (probe->above == 0)
		probe->since = rv_stamp(ctx);
	probe->above = above ? RTE_MIN(probe->above + 1, DRAIN_SAMPLES) : 0;
	return probe->above == DRAIN_SAMPLES &&
	       rv_ticks_since(ctx, probe->since) > rv_ticks(ctx, DRAIN_NS);
}

/* A sender that joins a queue takes it for part of the path, until the minimum RTT falls. */
bool
rv_rtt_probe_joined_queue(const struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
			  const struct rv_rtt *rtt)
{
	return !rv_rtt_probe_is_short_path(ctx, rtt) && shows_queue(ctx, rtt, probe->old_least);
}

/*
 * A dip in the RTT may be another sender's probe, and is a reason to probe early. So senders that
 * have only each other to compete with come to probe together, and find no queue.
 */
bool
rv_rtt_probe_is_due(const struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
		    const struct rv_rtt *rtt)
{
	bool dips = rtt->latest <
		    RTE_MIN(DIP * rtt->smooth, rtt->smooth - DIP_DEVIATIONS * rtt->deviation);

	return rv_ticks_since(ctx, probe->since) > rtt->smooth * (dips ? LEAST_INTERVAL : INTERVAL);
}

void
rv_rtt_probe_start(struct rv_rtt_probe *probe, const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	uint64_t ticks = rtt->smooth * (probe->found_queue ? LENGTH : FIRST_LENGTH);

	probe->mean = rtt->smooth;
	probe->emptied = false;
	probe->since = rv_stamp(ctx);
	probe->length = RTE_MIN(ticks >> RV_STAMP_SHIFT, MOST_STAMPS);
	probe->above = 0;
	probe->running = true;
}

/*
 * TCP's queue varies, and may empty or set a new minimum RTT at any probe. So once it is found, it
 * takes two probes in a row to show that it has gone.
 */
static void
conclude(struct rv_rtt_probe *probe, const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	bool drained = probe->emptied && (rv_rtt_probe_is_short_path(ctx, rtt) ||
					  !shows_queue(ctx, rtt, probe->old_least) ||
					  rtt->least < DRAINED * probe->old_least);

	probe->found_queue = !drained || (probe->found_queue && !probe->drained);
	probe->drained = drained;
	probe->old_least = rtt->least;
	probe->running = false;
}

void
rv_rtt_probe_sample(struct rv_rtt_probe *probe, const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	float elapsed = rv_ticks_since(ctx, probe->since);

	/* Each sample counts for the time that it took. */
	probe->mean += (rtt->latest - probe->mean) * rtt->latest / RTE_MAX(elapsed, rtt->latest);
	probe->emptied |= !shows_queue(ctx, rtt, rtt->latest);
	if (rv_stamp(ctx) - probe->since >= probe->length)
		conclude(probe, ctx, rtt);
}
