/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN's reaction point: the rate of a sender that has been told of congestion. It needs no
 * timer, since it catches up with the time whenever it is asked.
 */
#ifndef RV_CC_DCQCN_H
#define RV_CC_DCQCN_H

#include "cc/rtt.h"

/* A receiver notifies one QP's sender at most this often. */
#define RV_DCQCN_NOTIFY_NS 50000

/* Rates are in bytes a tick. */
struct rv_dcqcn {
	float rate; /* 0 while there is no limit */
	float target;
	float alpha;	/* how common notifications have lately been, up to 1 */
	uint32_t stage; /* periods since the last cut */
	uint64_t period_start;
};

/* Takes a notification. Without a limit, the sender was going at up to `most`, or 0 if unknown. */
bool rv_dcqcn_cut(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		  uint32_t mtu, float most);
/* Raises the rate for the time that has passed, and lifts the limit at the port's speed. */
void rv_dcqcn_advance(struct rv_dcqcn *dcqcn, const struct rv_ctx *ctx, const struct rv_rtt *rtt,
		      uint32_t mtu);

/* The rate of so many Mb/s. */
static inline float
rv_dcqcn_rate(const struct rv_ctx *ctx, float mbps)
{
	return mbps * (1e6f / 8) / ctx->hz;
}

#endif
