/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's selective recovery. A PSN from `executed` on is missing if its request has not
 * reached the peer. One before that is missing if its response has not come back.
 */
#ifndef RV_TRANSPORT_RC_RECOVERY_H
#define RV_TRANSPORT_RC_RECOVERY_H

#include "transport/rc/reorder_buffer.h"
#include "transport/rc/slow_path.h"

#define RV_MAX_RETRANSMITS 128

/* PSNs that have been sent or asked for again, while `next` was at `mark`. */
struct rv_retransmit {
	uint32_t first, end, mark;
};

struct rv_recovery {
	uint32_t executed; /* the peer has sent all its answers to what lies before this */
	uint32_t settled;  /* the requests that it lacks before this will not come */
	/* The losses before these have been noticed. */
	uint32_t requests_checked, responses_checked;
	uint32_t arrived; /* PSNs beyond `unacked` that are no longer on their way */
	uint32_t lost_count, lowest_lost;
	/* Free-running: the repairs under way, and where the newest was when the probe left. */
	uint32_t retransmit_tail, retransmit_head, retransmit_probed;
	bool probe_answered;
	uint64_t reorder_deadline; /* when to ask about a gap that may be mere reordering */
	struct rv_place place;
	struct rv_runs sacked;
	struct rv_reorder_buffer responses;
	struct rv_retransmit retransmits[RV_MAX_RETRANSMITS];
	uint64_t lost[RV_RC_SPAN / 64]; /* to be repaired, by PSN */
};

/* The first missing PSN from `psn` on, or else `end`. Neither is beyond `next`. */
uint32_t rv_rc_next_missing(struct rv_rc *rc, uint32_t psn, uint32_t end);

/* Notes as lost all that the evidence so far allows, and moves the window. */
void rv_rc_find_losses(struct rv_rc *rc);

static inline bool
rv_recovery_is_lost(const struct rv_recovery *recovery, uint32_t psn)
{
	return recovery->lost[psn % RV_RC_SPAN / 64] >> psn % 64 & 1;
}

static inline void
rv_recovery_flip_lost(struct rv_recovery *recovery, uint32_t psn)
{
	recovery->lost_count += rv_recovery_is_lost(recovery, psn) ? -1 : 1;
	recovery->lost[psn % RV_RC_SPAN / 64] ^= UINT64_C(1) << psn % 64;
}

#endif
