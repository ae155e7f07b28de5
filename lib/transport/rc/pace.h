/* SPDX-License-Identifier: BSD-3-Clause */
/* Congestion control of an RC QP: its window, its rate, and CNPs. */
#ifndef RV_TRANSPORT_RC_PACE_H
#define RV_TRANSPORT_RC_PACE_H

#include "cc/dcqcn.h"
#include "transport/rc/rc.h"

/* In timeouts: the most that a paced window waits between two requests. */
#define RV_RC_LONGEST_PAUSE 4

/* Pacing state, which a QP has only while it is paced. */
struct rv_throttle {
	struct rv_dcqcn dcqcn;
	uint64_t rate_due;   /* when the rate limit allows the next packet */
	uint64_t window_due; /* when the window allows the next request, with its responses */
};

void rv_rc_apply_window(struct rv_rc *rc);
/* Call before a segment of `wqe`, if `wanted_mask` differs. Returns false if it has to wait. */
__rte_cold bool rv_rc_resize_segments(struct rv_rc *rc, const struct rv_send_wqe *wqe);
void rv_rc_drop_throttle(struct rv_rc *rc);
/* If these return false, the QP is woken when the pacer allows a packet. */
bool rv_rc_may_request(struct rv_rc *rc);
bool rv_rc_may_reply(struct rv_rc *rc);
void rv_rc_charge_request(struct rv_rc *rc, uint32_t payload_len, uint32_t psns);
void rv_rc_charge_reply(struct rv_rc *rc, uint32_t payload_len);
/* Sends the cursor's packet, and charges for it. */
bool rv_rc_send_charged(struct rv_rc *rc);
void rv_rc_take_cnp(struct rv_rc *rc);

#endif
