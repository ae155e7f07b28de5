/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the transport that deal with loss and congestion share. All of it is cold. */
#ifndef RV_TRANSPORT_RC_SLOW_PATH_H
#define RV_TRANSPORT_RC_SLOW_PATH_H

#include "cc/dcqcn.h"
#include "transport/rc/requester.h"

/* In timeouts: the most that a paced window waits between two requests. */
#define RV_RC_LONGEST_PAUSE 4

/* What a QP has only while it is paced. */
struct rv_throttle {
	struct rv_dcqcn dcqcn;
	uint64_t rate_due;   /* for all that it sends */
	uint64_t window_due; /* for its requests, which pay for their responses too */
	bool requests_next;
};

/* What a selective responder has only while its READ responses are being lost. */
struct rv_digests {
	uint64_t seed, expires;
	uint32_t trial; /* responses to go before they end, or 0 once one has been lost */
	uint32_t by_psn[RV_RC_SPAN]; /* of each response as it was first sent */
};

/* A WQE of the send queue, and its first PSN. */
struct rv_place {
	uint32_t index, psn;
};

static inline struct rv_place
rv_rc_oldest_place(const struct rv_rc *rc)
{
	return (struct rv_place){rc->qp.sq.tail, rc->req.oldest_psn};
}

/* Has the chores of a QP that has not failed looked at by then. */
static inline void
rv_rc_wake_at(struct rv_rc *rc, uint64_t time)
{
	if (rc->qp.state == ROVE_QPS_ERR)
		return;
	rc->wake = RTE_MIN(rc->wake, time);
	rc->qp.deadline = RTE_MIN(rc->qp.deadline, time);
}

/* A chore that returns false is not finished, and runs again in the next turn. */

/* care.c */
void rv_rc_run_deferred(struct rv_rc *rc, unsigned int budget);
void rv_rc_take_control(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_send_control(struct rv_rc *rc, uint8_t opcode, uint32_t psn, uint32_t word,
			const uint8_t *payload, uint32_t len);
/* Gives back all that the QP has from the pools, and forgets its chores. */
void rv_rc_clean_up(struct rv_rc *rc);
/* Moves `place` to the WQE of an outstanding PSN. */
const struct rv_send_wqe *rv_rc_seek(const struct rv_rc *rc, struct rv_place *place, uint32_t psn);
/* Sends one packet again, and moves nothing. Returns false if the link has no room. */
bool rv_rc_resend_one(struct rv_rc *rc, struct rv_place place, uint32_t psn);

/* completer.c */
/*
 * Acknowledges all before `psn`, and takes the response for that, if any. Returns false if an
 * earlier response is missing, or the QP has failed.
 */
bool rv_rc_take_in_order(struct rv_rc *rc, uint32_t psn, const struct rv_packet *response);
/* It spends no retry, and does not put the user's timeout off. */
void rv_rc_go_back_early(struct rv_rc *rc);
/* The user's timeout or an RNR delay is over. Returns true for a timeout that counts. */
bool rv_rc_time_out(struct rv_rc *rc);

/* timer.c */
/* Follows progress that has reached `watch`. */
void rv_rc_observe(struct rv_rc *rc);
/* Times the packet before `end`, which has just been sent, if a sample is wanted. */
void rv_rc_begin_sample(struct rv_rc *rc, uint32_t end);
void rv_rc_end_sample(struct rv_rc *rc);
void rv_rc_cancel_sample(struct rv_rc *rc);
/* How long a silence may last before it means loss. */
uint64_t rv_rc_probe_timeout(const struct rv_rc *rc);
void rv_rc_set_wait(struct rv_rc *rc);
void rv_rc_note_loss(struct rv_rc *rc, uint32_t packets);
bool rv_rc_send_probe(struct rv_rc *rc);
/* Returns true if this is the first answer to the latest probe. */
bool rv_rc_take_echo(struct rv_rc *rc, uint16_t serial);

/* keepalive.c */
/* Whether there has been no progress since a timeout. */
bool rv_rc_is_stalled(const struct rv_rc *rc);
/* Whether nothing at all has come since then. */
bool rv_rc_is_unanswered(const struct rv_rc *rc);
/* Whether time spent waiting for the pacer is no silence of the peer's. */
bool rv_rc_may_pause(const struct rv_rc *rc);
/* Takes a timeout while only the pacer keeps anything from being sent. Else it returns false. */
bool rv_rc_time_out_in_pause(struct rv_rc *rc);
/* Spends a retry on a timeout, but goes on with selective recovery. Returns false if it must not.
 */
bool rv_rc_time_out_in_recovery(struct rv_rc *rc);
void rv_rc_note_timeout(struct rv_rc *rc);
/* The peer's responder has sent something that may acknowledge nothing. */
void rv_rc_note_answer(struct rv_rc *rc);
void rv_rc_tend_stall(struct rv_rc *rc);
bool rv_rc_send_keepalive(struct rv_rc *rc);

/* reread.c */
/* Comes before the connection's first READ is answered. */
void rv_rc_try_digests(struct rv_rc *rc);
/* The peer has asked for a READ response again. */
void rv_rc_keep_digests(struct rv_rc *rc);
void rv_rc_tend_digests(struct rv_rc *rc);
void rv_rc_drop_digests(struct rv_rc *rc);
/* Notes a response's first payload, or tells whether a repeated one may differ from that. */
bool rv_rc_may_have_changed(struct rv_rc *rc, uint32_t psn, bool repeated, const uint8_t *payload,
			    uint32_t len);

/* pace.c */
void rv_rc_apply_window(struct rv_rc *rc);
void rv_rc_drop_throttle(struct rv_rc *rc);
/* If the answer is no, the QP is woken when that changes. */
bool rv_rc_may_request(struct rv_rc *rc);
bool rv_rc_may_reply(struct rv_rc *rc);
void rv_rc_charge_request(struct rv_rc *rc, uint32_t payload_len, uint32_t psns);
void rv_rc_charge_reply(struct rv_rc *rc, uint32_t payload_len);
/* Sends the cursor's packet, and charges for it. */
bool rv_rc_send_charged(struct rv_rc *rc);
void rv_rc_take_notification(struct rv_rc *rc);

/* gap.c */
/* Returns false if the request is too far ahead, or there is no shelf to be had. */
bool rv_rc_buffer_request(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_drain_reorder_buffer(struct rv_rc *rc);
void rv_rc_drop_reorder_buffer(struct rv_rc *rc);
bool rv_rc_send_sack(struct rv_rc *rc);
void rv_rc_take_probe(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_take_read_retry(struct rv_rc *rc, const struct rv_packet *packet);

/* recovery.c */
/* Takes an ACK or a response beyond a missing one. Returns false if the caller must go back. */
bool rv_rc_take_early_response(struct rv_rc *rc, const struct rv_packet *packet, uint32_t psn);
void rv_rc_take_sack(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_retransmit(struct rv_rc *rc, unsigned int budget);
void rv_rc_drop_recovery(struct rv_rc *rc);

#endif
