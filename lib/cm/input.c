/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the ID that a message is for, and answers those that are for none. */

#include "cm/id.h"

/* Linux waits for an MRA's service timeout after each of its remaining resends. */
#define LINUX_RESENDS 15

struct rv_cm_message *
rv_cm_answer(struct rv_cm_arrival *arrival, enum rv_cm_type type)
{
	const struct rv_cm_message *message = &arrival->message;

	arrival->answer = (struct rv_cm_message){
		.type = type,
		.transaction = message->transaction,
		.service = message->service,
		.sender = message->receiver,
		.receiver = message->sender,
		.subject = message->type == RV_CM_REQ ? RV_CM_ABOUT_REQ :
			   message->type == RV_CM_REP ? RV_CM_ABOUT_REP :
							RV_CM_ABOUT_OTHER,
	};
	return &arrival->answer;
}

enum rv_counter
rv_cm_refuse(struct rv_cm_arrival *arrival, enum rv_cm_reason reason)
{
	if (arrival->message.type == RV_CM_SIDR_REQ)
		rv_cm_answer(arrival, RV_CM_SIDR_REP)->reason =
			reason == RV_REJ_CONSUMER ? RV_SIDR_REJECTED : RV_SIDR_UNSUPPORTED;
	else
		rv_cm_answer(arrival, RV_CM_REJ)->reason = reason;
	return RV_CM_REFUSED;
}

void
rv_cm_answer_mra(const struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	struct rv_cm_message *mra = rv_cm_answer(arrival, RV_CM_MRA);

	mra->sender = id->ours.sender;
	mra->signature = id->ours.signature;
	mra->instance = id->ours.instance;
	mra->service_timeout = RV_CM_SERVICE_TIMEOUT;
}

/*
 * Resends continue after an MRA, so that a lost REJ is sent again. Only the first MRA extends the
 * timeout, so the wait is bounded.
 */
static enum rv_counter
take_mra(struct rv_cm_id *id, const struct rv_cm_message *mra)
{
	uint32_t exponent = RTE_MIN(mra->service_timeout, RV_CM_SERVICE_TIMEOUT);

	if (!(id->state == RV_CM_REQ_SENT && mra->subject == RV_CM_ABOUT_REQ) &&
	    !(id->state == RV_CM_REP_SENT && mra->subject == RV_CM_ABOUT_REP))
		return RV_DROP_CM_UNEXPECTED;
	if (id->state == RV_CM_REQ_SENT) {
		id->theirs.sender = mra->sender;
		id->theirs.signature = mra->signature;
		id->theirs.instance = mra->instance;
		rv_cm_touch(id);
	}
	if (id->extended)
		return RV_DROP_CM_DUPLICATE;
	id->extended = true;
	id->give_up += rv_ticks(id->cm->ctx, RV_CM_TIME_UNIT_NS << exponent) *
		       (rv_cm_follows_linux(id) ? LINUX_RESENDS : 1);
	return RV_RX_PACKETS;
}

/* Until the peer has replied, its ID is unknown, and any will do. */
static struct rv_cm_id *
find_addressee(const struct rv_cm *cm, const struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *message = &arrival->message;
	struct rv_cm_id *id;

	/* A client that gives up before our reply knows only its own ID. */
	if (message->type == RV_CM_REJ && message->receiver == 0)
		id = rv_cm_find(cm, RV_NAME_PEER_ID, message->sender, &arrival->source);
	else
		id = rv_cm_find(cm, RV_NAME_OWN_ID, message->receiver, &in6addr_any);
	if (id == NULL || id->state < RV_CM_REQ_SENT || id->state == RV_CM_CLOSED ||
	    id->datagram != (message->type == RV_CM_SIDR_REP) ||
	    !IN6_ARE_ADDR_EQUAL(&id->ours.destination, &arrival->source))
		return NULL;
	return id->ours.receiver == 0 || id->ours.receiver == message->sender ? id : NULL;
}

/* Handles a message for no known ID. A peer that thinks it is connected is told otherwise. */
static enum rv_counter
take_stray(const struct rv_cm *cm, struct rv_cm_arrival *arrival)
{
	uint32_t slot = arrival->message.receiver >> RV_CM_SLOT_SHIFT;

	if (slot != cm->slot)
		arrival->slot = slot;
	if (arrival->message.type == RV_CM_REP || arrival->message.type == RV_CM_RTU)
		rv_cm_refuse(arrival, RV_REJ_INVALID_ID);
	else if (arrival->message.type == RV_CM_DREQ)
		rv_cm_answer(arrival, RV_CM_DREP);
	return RV_DROP_CM_UNEXPECTED;
}

enum rv_counter
rv_cm_input(struct rv_cm *cm, struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *message = &arrival->message;
	struct rv_cm_id *id;

	arrival->created = NULL;
	arrival->answer.type = 0;
	arrival->slot = arrival->service = 0;
	if (message->type == RV_CM_REQ || message->type == RV_CM_SIDR_REQ)
		return rv_cm_take_request(cm, arrival);
	id = find_addressee(cm, arrival);
	if (id == NULL)
		return take_stray(cm, arrival);
	switch (message->type) {
	case RV_CM_MRA:
		return take_mra(id, message);
	case RV_CM_REJ:
		return rv_cm_take_rej(id, message);
	case RV_CM_REP:
		return rv_cm_take_rep(id, arrival);
	case RV_CM_RTU:
		return rv_cm_take_rtu(id, arrival);
	case RV_CM_DREQ:
		return rv_cm_take_dreq(id, arrival);
	case RV_CM_DREP:
		return rv_cm_take_drep(id);
	default:
		return rv_cm_take_sidr_rep(id, message);
	}
}
