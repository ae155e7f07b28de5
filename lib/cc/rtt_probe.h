/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RTT probes, which find a queue that other senders keep whatever its delay, as TCP does. During a
 * probe the window is tiny, as in BBR's ProbeRTT, so the RTT is that of the others' packets alone.
 */
#ifndef RV_CC_RTT_PROBE_H
#define RV_CC_RTT_PROBE_H

#include "cc/rtt.h"

/* A minimum RTT above this may be mostly a queue. */
#define RV_RTT_PROBE_SHORT_PATH_NS 250000

struct rv_rtt_probe {
	/* The mean RTT over the time of the latest probe, in ticks. */
	float mean;
	float old_least;      /* the minimum RTT before that probe, or else the first one */
	uint32_t since;	      /* a stamp: when the latest probe began, or else `above` did */
	uint32_t length : 24; /* in stamps: the least that the probe lasts */
	uint32_t above : 4;   /* samples in a row above the target */
	bool running : 1;
	bool emptied : 1;     /* a sample of the latest probe was near the minimum RTT */
	bool drained : 1;     /* and the minimum had not fallen */
	bool found_queue : 1; /* so the window competes */
};

static inline bool
rv_rtt_probe_is_short_path(const struct rv_ctx *ctx, const struct rv_rtt *rtt)
{
	return rtt->least <= rv_ticks(ctx, RV_RTT_PROBE_SHORT_PATH_NS);
}

/* Call whenever the RTT estimate may have its first sample. */
static inline void
rv_rtt_probe_note_first(struct rv_rtt_probe *probe, const struct rv_rtt *rtt)
{
	if (probe->old_least == 0)
		probe->old_least = rtt->least;
}

/* These three give reasons to probe. Call the first for each sample, `above` the target or not. */
bool rv_rtt_probe_stays_above(struct rv_rtt_probe *probe, const struct rv_ctx *ctx, bool above);
bool rv_rtt_probe_joined_queue(const struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
			       const struct rv_rtt *rtt);
bool rv_rtt_probe_is_due(const struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
			 const struct rv_rtt *rtt);

void rv_rtt_probe_start(struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
			const struct rv_rtt *rtt);
/* Takes a sample while `running`, and may end the probe. */
void rv_rtt_probe_sample(struct rv_rtt_probe *probe, const struct rv_ctx *ctx,
			 const struct rv_rtt *rtt);

#endif
