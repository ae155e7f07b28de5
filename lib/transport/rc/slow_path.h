/* SPDX-License-Identifier: BSD-3-Clause */
/* Declares the RC slow path: loss recovery, timers and congestion control. */
#ifndef RV_TRANSPORT_RC_SLOW_PATH_H
#define RV_TRANSPORT_RC_SLOW_PATH_H

#include "cc/dcqcn.h"
#include "transport/rc/requester.h"

/* In timeouts: the most that a paced window waits between two requests. */
#define RV_RC_LONGEST_PAUSE 4

/* Pacing state, which a QP has only while it is paced. */
struct rv_throttle {
	struct rv_dcqcn dcqcn;
	uint64_t rate_due;   /* when the rate limit allows the next packet */
	uint64_t window_due; /* when the window allows the next request, with its responses */
	bool requests_next;
};

/* Digests of READ responses, kept under selective recovery while loss is likely. */
struct rv_digests {
	uint64_t seed, expires;
	uint32_t trial; /* responses until the digests are dropped, or 0 after a loss */
	uint32_t by_psn[RV_RC_SPAN]; /* of each response as it was first sent */
};

/* A WQE of the send queue, and its first PSN. */
struct rv_sq_position {
	uint32_t index, psn;
};

static inline struct rv_sq_position
rv_rc_oldest_position(const struct rv_rc *rc)
{
	return (struct rv_sq_position){rc->qp.sq.tail, rc->req.oldest_psn};
}

/* Schedules the QP's deferred work for `time` at the latest, unless the QP has failed. */
static inline void
rv_rc_wake_at(struct rv_rc *rc, uint64_t time)
{
	if (rc->qp.state == ROVE_QPS_ERR)
		return;
	rc->wake = RTE_MIN(rc->wake, time);
	rc->qp.deadline = RTE_MIN(rc->qp.deadline, time);
}

/* Deferred work that returns false is not finished, and runs again in the next poll iteration. */

/* slow_path.c */
void rv_rc_run_deferred(struct rv_rc *rc, unsigned int budget);
void rv_rc_take_control(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_send_control(struct rv_rc *rc, uint8_t opcode, uint32_t psn, uint32_t word,
			const uint8_t *payload, uint32_t len);
/* Returns the QP's slow-path state to the pools, and cancels its deferred work. */
void rv_rc_clean_up(struct rv_rc *rc);
/* Moves `position` to the WQE of an outstanding PSN. */
const struct rv_send_wqe *rv_rc_seek(const struct rv_rc *rc, struct rv_sq_position *position,
				     uint32_t psn);
/* Retransmits one packet without moving the cursor. Returns false if the link has no room. */
bool rv_rc_resend_one(struct rv_rc *rc, struct rv_sq_position position, uint32_t psn);

/* completer.c */
/*
 * Acknowledges all PSNs before `psn`, and handles the response for `psn`, if any. Returns false if
 * an earlier response is missing, or the QP has failed.
 */
bool rv_rc_take_in_order(struct rv_rc *rc, uint32_t psn, const struct rv_packet *response);
/* Starts go-back-N without using up a retry or restarting the QP's timeout. */
void rv_rc_go_back_early(struct rv_rc *rc);
/* The user's timeout or an RNR delay is over. Returns true for a timeout that counts. */
bool rv_rc_time_out(struct rv_rc *rc);

/* timer.c */
/* Call when `unacked` has reached `watch`. */
void rv_rc_observe(struct rv_rc *rc);
/* Times the packet before `end`, which has just been sent, if a sample is wanted. */
void rv_rc_begin_sample(struct rv_rc *rc, uint32_t end);
void rv_rc_end_sample(struct rv_rc *rc);
void rv_rc_cancel_sample(struct rv_rc *rc);
/* The probe timeout (PTO): how long the requester waits for an ACK before it sends a probe. */
uint64_t rv_rc_probe_timeout(const struct rv_rc *rc);
void rv_rc_set_wait(struct rv_rc *rc);
void rv_rc_note_loss(struct rv_rc *rc, uint32_t packets);
bool rv_rc_send_probe(struct rv_rc *rc);
/* Returns true if this is the first SACK that answers the latest probe. */
bool rv_rc_take_probe_ack(struct rv_rc *rc, uint16_t serial);

/* keepalive.c */
/* Whether there has been no progress since a timeout. */
bool rv_rc_is_stalled(const struct rv_rc *rc);
/* Whether the QP is stalled, and the peer has not responded since the last timeout. */
bool rv_rc_is_unanswered(const struct rv_rc *rc);
/* Whether time spent waiting for the pacer is exempt from the ACK timeout. */
bool rv_rc_may_pause(const struct rv_rc *rc);
/* Handles a timeout if only the pacer holds the QP and nothing is in flight. Else returns false. */
bool rv_rc_time_out_in_pause(struct rv_rc *rc);
/* Handles a timeout within selective recovery, using a retry. Returns false if it cannot. */
bool rv_rc_time_out_in_recovery(struct rv_rc *rc);
void rv_rc_note_timeout(struct rv_rc *rc);
/* Call for any packet from the peer's responder, even one that acknowledges nothing new. */
void rv_rc_note_peer_alive(struct rv_rc *rc);
void rv_rc_check_keepalive(struct rv_rc *rc);
bool rv_rc_send_keepalive(struct rv_rc *rc);

/* reread.c */
/* Call before the connection's first READ is answered. */
void rv_rc_try_digests(struct rv_rc *rc);
/* The peer has asked for a READ response again. */
void rv_rc_keep_digests(struct rv_rc *rc);
void rv_rc_expire_digests(struct rv_rc *rc);
void rv_rc_drop_digests(struct rv_rc *rc);
/* For a response's first transmission. */
void rv_rc_record_digest(struct rv_rc *rc, uint32_t psn, const uint8_t *payload, uint32_t len);
/* False if a repeated response is known to hold the bytes that it first did. */
bool rv_rc_may_have_changed(const struct rv_rc *rc, uint32_t psn, const uint8_t *payload,
			    uint32_t len);

/* responder_tx.c */
void rv_rc_drop_keepalive_answer(struct rv_rc *rc);

/* pace.c */
void rv_rc_apply_window(struct rv_rc *rc);
void rv_rc_drop_throttle(struct rv_rc *rc);
/* If these return false, the QP is woken when the pacer allows a packet. */
bool rv_rc_may_request(struct rv_rc *rc);
bool rv_rc_may_reply(struct rv_rc *rc);
void rv_rc_charge_request(struct rv_rc *rc, uint32_t payload_len, uint32_t psns);
void rv_rc_charge_reply(struct rv_rc *rc, uint32_t payload_len);
/* Sends the cursor's packet, and charges for it. */
bool rv_rc_send_charged(struct rv_rc *rc);
void rv_rc_take_cnp(struct rv_rc *rc);

/* responder_sack.c */
/* Returns false if the request is too far ahead, or there is no free reorder buffer. */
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
