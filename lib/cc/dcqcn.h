/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN's reaction point: the rate limit of a sender that has received CNPs. It needs no timer,
 * since each call first applies the periods that have elapsed.
 */
#ifndef RV_CC_DCQCN_H
#define RV_CC_DCQCN_H

#include "cc/rtt.h"

/* A receiver sends at most one CNP per QP in this interval. */
#define RV_DCQCN_NOTIFY_NS 50000

/* Rates are in bytes per tick. */
struct rv_dcqcn {
	float rate; /* 0 while there is no limit */
	float target;
	float alpha;	/* moving average of how often CNPs arrive, up to 1 */
	uint32_t stage; /* periods since the last cut */
	uint64_t period_start;
};

/* Handles a CNP. `most` bounds the sender's actual rate so far, or is 0 if that is unknown. */
bool rv_dcqcn_cut(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  uint32_t mtu, float most);
/* Raises the rate for the time that has passed, and lifts the limit at the port's speed. */
void rv_dcqcn_advance(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		      uint32_t mtu);

/* Converts Mb/s to bytes per tick. */
static inline float
rv_dcqcn_rate(const struct rv_ctx *ctx, float mbps)
{
	return mbps * (1e6f / 8) / ctx->hz;
}

#endif
