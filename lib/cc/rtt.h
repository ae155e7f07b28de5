/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's RTT estimate, in ticks, from about one sample per round trip. */
#ifndef RV_CC_RTT_H
#define RV_CC_RTT_H

#include "queue/context.h"

/*
 * A time in 32 bits, to keep a QP small. It wraps after some minutes, so a very old stamp can seem
 * recent for a moment. That only delays one step of congestion control.
 */
#define RV_STAMP_SHIFT 8

static inline uint32_t
rv_stamp(const struct rv_ctx *ctx)
{
	return ctx->now >> RV_STAMP_SHIFT;
}

static inline uint64_t
rv_ticks_since(const struct rv_ctx *ctx, uint32_t stamp)
{
	return (uint64_t)(rv_stamp(ctx) - stamp) << RV_STAMP_SHIFT;
}

/* All are 0 before the first sample. */
struct rv_rtt {
	float smooth, deviation;
	float latest;
	float recent; /* the lesser of the last two samples, so that one late ACK means nothing */
	float least;
	uint32_t least_at; /* a stamp */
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
