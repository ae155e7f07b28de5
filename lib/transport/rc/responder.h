/* SPDX-License-Identifier: BSD-3-Clause */
/* What the responder's files share. A check returns false if it has consumed the packet. */
#ifndef RV_TRANSPORT_RC_RESPONDER_H
#define RV_TRANSPORT_RC_RESPONDER_H

#include "transport/rc/rc.h"
#include "wire/prediction.h"

/* NAKs the expected packet and fails the QP, with an error completion or an event. */
__rte_cold bool rv_rc_refuse(struct rv_rc *rc, enum rv_syndrome syndrome, const char *reason);

/* Executes the first frames of `burst` if they are like `known`, which is `packet`. Returns how
 * many. */
unsigned int rv_rc_take_batch(struct rv_rc *rc, const struct rv_frame *known, struct rv_burst burst,
			      const struct rv_packet *packet,
			      const struct rv_prediction *prediction);

/* The same for the middle packets of a SEND or a WRITE. */
unsigned int rv_rc_take_middle_requests(struct rv_rc *rc, struct rv_burst burst,
					const struct rv_packet *packet,
					const struct rv_prediction *prediction);

/* Executes a READ, an atomic or a FLUSH at the expected PSN, and queues its reply. */
void rv_rc_execute_rd_atomic(struct rv_rc *rc, const struct rv_packet *packet);
/* Queues the reply to a duplicate of such a request again. */
__rte_cold void rv_rc_replay_rd_atomic(struct rv_rc *rc, const struct rv_packet *packet);

/* Acknowledges an old PSN at once, since the replies that are owed may wait long for the link. */
__rte_cold void rv_rc_answer_keepalive(struct rv_rc *rc, uint32_t psn);
void rv_rc_drop_keepalive_answer(struct rv_rc *rc);
/* send_last() of struct rv_transport. It executes no more requests, and ignores the pacer. */
bool rv_rc_send_last(struct rv_qp *qp);

/* Selective recovery, in responder_sack.c. */

/* Returns false if the request is too far ahead, or there is no free reorder buffer. */
bool rv_rc_buffer_request(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_drain_reorder_buffer(struct rv_rc *rc);
void rv_rc_drop_reorder_buffer(struct rv_rc *rc);
bool rv_rc_send_sack(struct rv_rc *rc);
void rv_rc_take_probe(struct rv_rc *rc, const struct rv_packet *packet);
void rv_rc_take_read_retry(struct rv_rc *rc, const struct rv_packet *packet);

/* All the packets of a burst share one ACK or NAK, and a NAK takes precedence. */
static inline void
rv_rc_queue_ack(struct rv_responder *resp)
{
	if (resp->syndrome == 0)
		resp->syndrome = RV_ACK;
}

/* A pending NAK takes precedence. */
static inline void
rv_rc_queue_sack(struct rv_responder *resp)
{
	if (resp->syndrome == 0 || resp->syndrome == RV_ACK ||
	    resp->syndrome == RV_SYNDROME_DUPLICATE)
		resp->syndrome = RV_SYNDROME_SACK;
}

static inline struct rv_reply *
rv_rc_reply_at(const struct rv_responder *resp, uint32_t index)
{
	return &resp->replies[index & resp->reply_mask];
}

#endif
