/* SPDX-License-Identifier: BSD-3-Clause */
/* Packet pacing, whose only state is the time at which the next packet is due. */
#ifndef RV_CC_PACER_H
#define RV_CC_PACER_H

#include "queue/context.h"

/* A sender that wakes this late still keeps its rate. It is two slots of the timer wheel. */
#define RV_PACER_CREDIT_NS 16000

static inline void
rv_pacer_charge(uint64_t *due, const struct rv_ctx *ctx, uint64_t ticks)
{
	uint64_t credit = RTE_MIN(rv_ticks(ctx, RV_PACER_CREDIT_NS), ctx->now);

	*due = RTE_MAX(*due, ctx->now - credit) + ticks;
}

#endif
