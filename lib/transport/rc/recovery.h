/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * State of the requester's selective recovery. A PSN from `executed` on is missing if its request
 * has not reached the peer. An earlier PSN is missing if its response has not come back.
 */
#ifndef RV_TRANSPORT_RC_RECOVERY_H
#define RV_TRANSPORT_RC_RECOVERY_H

#include "transport/rc/reorder_buffer.h"
#include "transport/rc/requester.h"

#define RV_MAX_RETRANSMITS 128

/* A range of PSNs that was retransmitted, or named in a READ retry, while `next` was `mark`. */
struct rv_retransmit {
	uint32_t first, end, mark;
};

struct rv_recovery {
	uint32_t executed; /* the peer has responded to all PSNs before this */
	uint32_t settled;  /* requests that the peer lacks before this are lost */
	/* Loss detection has covered the PSNs before these. */
	uint32_t requests_checked, responses_checked;
	uint32_t arrived; /* PSNs beyond `unacked` that are no longer in flight */
	uint32_t lost_count, lowest_lost;
	/* Free-running indexes of `retransmits`. The last is the head when the probe was sent. */
	uint32_t retransmit_tail, retransmit_head, retransmit_probed;
	bool probe_answered;
	uint64_t reorder_deadline; /* when to probe a hole that may be only reordering */
	struct rv_sq_position position;
	struct rv_runs sacked;
	struct rv_reorder_buffer responses;
	struct rv_retransmit retransmits[RV_MAX_RETRANSMITS];
	uint64_t lost[RV_RC_SPAN / 64]; /* bitmap of the PSNs to retransmit */
};

/* Takes an ACK or a response beyond a missing one. Returns false if the caller must go back. */
bool rv_rc_take_early_response(struct rv_rc *rc, const struct rv_packet *packet, uint32_t psn);
void rv_rc_take_sack(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_retransmit(struct rv_rc *rc, unsigned int budget);
void rv_rc_drop_recovery(struct rv_rc *rc);

/*
 * What is missing of a run on one path is lost. These return the number of such packets. The caller
 * tells congestion control, unless the path has failed.
 */
uint32_t rv_rc_lose_requests(struct rv_rc *rc, struct rv_run run);
uint32_t rv_rc_lose_responses(struct rv_rc *rc, struct rv_run run);

/* The first missing PSN from `psn` on, or else `end`. Neither is beyond `next`. */
uint32_t rv_rc_next_missing(struct rv_rc *rc, uint32_t psn, uint32_t end);

/* Marks the missing PSNs in a range as lost. Returns how many are newly marked. */
uint32_t rv_rc_mark_lost(struct rv_rc *rc, uint32_t psn, uint32_t end);
/* Marks as lost every PSN that SACKs, responses and probes show to be, and updates the window. */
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
