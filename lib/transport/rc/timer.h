/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's timers: RTT samples, probes, the ACK timeout, and keepalives. */
#ifndef RV_TRANSPORT_RC_TIMER_H
#define RV_TRANSPORT_RC_TIMER_H

#include "transport/rc/rc.h"

/* expire() of struct rv_transport. */
bool rv_rc_expire(struct rv_qp *qp, bool peer_paused);
/* Call when `unacked` has reached `watch`. */
void rv_rc_observe(struct rv_rc *rc);
/* Times the packet before `end`, which has just been sent, if a sample is wanted. */
void rv_rc_begin_sample(struct rv_rc *rc, uint32_t end, bool resent);
void rv_rc_end_sample(struct rv_rc *rc);
void rv_rc_cancel_sample(struct rv_rc *rc);
/* The probe timeout (PTO): how long the requester waits for an ACK before it sends a probe. */
uint64_t rv_rc_probe_timeout(const struct rv_rc *rc);
void rv_rc_set_wait(struct rv_rc *rc);
void rv_rc_note_loss(struct rv_rc *rc, uint32_t packets);
bool rv_rc_send_probe(struct rv_rc *rc);
/* Returns true if this is the first SACK that answers the latest probe. */
bool rv_rc_take_probe_ack(struct rv_rc *rc, uint16_t serial);

/* These are in keepalive.c. */
/* Whether there has been no progress since a timeout. */
bool rv_rc_is_stalled(const struct rv_rc *rc);
/* Whether the QP is stalled, and the peer has not responded since the last timeout. */
bool rv_rc_is_unanswered(const struct rv_rc *rc);
/* Whether time spent waiting for the pacer is exempt from the ACK timeout. */
bool rv_rc_may_pause(const struct rv_rc *rc);
/* Handles a timeout if only the pacer holds the QP and nothing is in flight. Else returns false. */
bool rv_rc_time_out_in_pause(struct rv_rc *rc, bool peer_paused);
/* Handles a timeout within selective recovery, using a retry. Returns false if it cannot. */
bool rv_rc_time_out_in_recovery(struct rv_rc *rc, bool peer_paused);
void rv_rc_note_timeout(struct rv_rc *rc);
/* Call for any packet from the peer's responder, even one that acknowledges nothing new. */
void rv_rc_note_peer_alive(struct rv_rc *rc);
/* Whether a QP that sprays may take silence for a sign that its path has failed. */
bool rv_rc_may_probe_paths(const struct rv_rc *rc);
void rv_rc_check_keepalive(struct rv_rc *rc);
bool rv_rc_send_keepalive(struct rv_rc *rc);
/* Sends a keepalive although the QP has not timed out. */
void rv_rc_probe_peer(struct rv_qp *qp);

#endif
