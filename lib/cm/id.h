/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that the parts of the connection manager share. */
#ifndef RV_CM_ID_H
#define RV_CM_ID_H

#include "cm/cm.h"

/* The service timeout in our MRA, and the most that we grant a peer's: 69 seconds. */
#define RV_CM_SERVICE_TIMEOUT 24

struct rv_cm_id *rv_cm_find(const struct rv_cm *cm, enum rv_name_kind kind, uint32_t number,
			    const struct in6_addr *peer);
void rv_cm_name(struct rv_cm_id *id, enum rv_name_kind kind, uint32_t number);

/* Enters a state that waits for no message. */
void rv_cm_enter(struct rv_cm_id *id, enum rv_cm_state state);
/* Sends a message once. */
void rv_cm_send_once(struct rv_cm_id *id, enum rv_cm_type type);
/* Enters a state, and sends a message until it is answered. */
void rv_cm_send_reliably(struct rv_cm_id *id, enum rv_cm_type type, enum rv_cm_state state);
/* Sends the latest message again. */
void rv_cm_repeat(struct rv_cm_id *id);
/* Enters time-wait, and reports why. */
void rv_cm_end(struct rv_cm_id *id, enum rove_cm_event_type event, int status);

/* Each prepares a stateless reply to the arrival. */
struct rv_cm_message *rv_cm_answer(struct rv_cm_arrival *arrival, enum rv_cm_type type);
enum rv_counter rv_cm_refuse(struct rv_cm_arrival *arrival, enum rv_cm_reason reason);
/* Answers a duplicate REQ or REP with an MRA, while the program has yet to respond. */
void rv_cm_answer_mra(const struct rv_cm_id *id, struct rv_cm_arrival *arrival);

/* If the arrival's QP is connected already, ends that connection and returns true. */
bool rv_cm_end_stale(struct rv_cm *cm, const struct rv_cm_arrival *arrival);

/* Each takes one type of message, and returns its counter. */
enum rv_counter rv_cm_take_request(struct rv_cm *cm, struct rv_cm_arrival *arrival);
enum rv_counter rv_cm_take_rtu(struct rv_cm_id *id, struct rv_cm_arrival *arrival);
enum rv_counter rv_cm_take_rep(struct rv_cm_id *id, struct rv_cm_arrival *arrival);
enum rv_counter rv_cm_take_sidr_rep(struct rv_cm_id *id, const struct rv_cm_message *reply);
enum rv_counter rv_cm_take_rej(struct rv_cm_id *id, const struct rv_cm_message *rej);
enum rv_counter rv_cm_take_dreq(struct rv_cm_id *id, struct rv_cm_arrival *arrival);
enum rv_counter rv_cm_take_drep(struct rv_cm_id *id);

static inline void
rv_cm_set_transport(struct rv_cm_message *message, enum rove_qp_type type)
{
	bool xrc = type == ROVE_QPT_XRC_SEND || type == ROVE_QPT_XRC_RECV;

	message->transport = xrc		 ? RV_CM_TRANSPORT_EXTENDED :
			     type == ROVE_QPT_UC ? RV_CM_TRANSPORT_UC :
						   RV_CM_TRANSPORT_RC;
	message->extended_transport = xrc;
}

#endif
