/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's RTT estimate, in ticks, from about one sample per round trip. */
#ifndef RV_CC_RTT_H
#define RV_CC_RTT_H

#include "queue/context.h"

/* All are 0 before the first sample. */
struct rv_rtt {
	float smooth, deviation;
	float latest;
	float recent; /* the lesser of the last two samples, so that one late ACK means nothing */
	float least;
	uint64_t least_at;
};

void rv_rtt_add(struct rv_rtt *rtt, const struct rv_ctx *ctx, uint64_t sample);

/* The time that packets have lately spent in queues. */
static inline float
rv_rtt_queueing(const struct rv_rtt *rtt)
{
	return rtt->recent - rtt->least;
}

/* An ACK or response that takes longer than this is overdue. */
static inline uint64_t
rv_rtt_bound(const struct rv_rtt *rtt)
{
	return rtt->smooth + RTE_MAX(4 * rtt->deviation, rtt->smooth / 4);
}

#endif
