/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's half of a handshake: REQ out, REP in, RTU out. */

#include "cm/id.h"

void
rv_cm_connect(struct rv_cm_id *id)
{
	struct rv_cm_message *ours = &id->ours;

	ours->transaction = (uint64_t)ours->psn << 32 | ours->sender;
	ours->service = (uint32_t)id->port_space << 16 | id->peer_port;
	ours->ip_version = IN6_IS_ADDR_V4MAPPED(&ours->destination) ? 4 : 6;
	rv_cm_set_transport(ours, id->qp_type);
	rv_cm_send_reliably(id, id->datagram ? RV_CM_SIDR_REQ : RV_CM_REQ, RV_CM_REQ_SENT);
}

static enum rv_counter
take_duplicate(struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	if (id->state == RV_CM_REP_RECEIVED)
		rv_cm_answer_mra(id, arrival);
	else if (id->state == RV_CM_ESTABLISHED ||
		 (id->ours.type == RV_CM_REJ && id->ours.receiver != 0))
		rv_cm_repeat(id);
	else if (id->state == RV_CM_TIME_WAIT)
		rv_cm_refuse(arrival, RV_REJ_INVALID_ID);
	return RV_DROP_CM_DUPLICATE;
}

enum rv_counter
rv_cm_take_rep(struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *reply = &arrival->message;
	struct rv_cm_message *ours = &id->ours;

	if (id->passive)
		return RV_DROP_CM_UNEXPECTED;
	if (id->state != RV_CM_REQ_SENT)
		return take_duplicate(id, arrival);
	if (id->qp_type == ROVE_QPT_XRC_SEND)
		rv_cm_swap_xrc_qpn(&arrival->message);
	if (reply->sender == 0 || !rv_cm_takes_qpn(id, reply->qpn))
		return RV_DROP_BAD_MAD;

	id->theirs = *reply;
	id->peer_qpn = reply->qpn;
	ours->receiver = reply->sender;
	ours->responder_resources = reply->initiator_depth;
	if (rv_cm_follows_linux(id) || reply->responder_resources < ours->initiator_depth)
		ours->initiator_depth = reply->responder_resources;
	rv_cm_enter(id, RV_CM_REP_RECEIVED);
	if (rv_cm_end_stale(id->cm, arrival)) {
		rv_cm_abort(id, ROVE_CM_EVENT_REJECTED, -ESTALE);
		return RV_CM_REFUSED;
	}
	rv_cm_name(id, RV_NAME_PEER_QP, reply->qpn);
	if (!id->automatic)
		rv_cm_report(id, ROVE_CM_EVENT_CONNECT_RESPONSE);
	return RV_RX_PACKETS;
}

enum rv_counter
rv_cm_take_sidr_rep(struct rv_cm_id *id, const struct rv_cm_message *reply)
{
	if (id->state != RV_CM_REQ_SENT)
		return RV_DROP_CM_DUPLICATE;
	id->theirs = *reply;
	id->peer_qpn = reply->qpn;
	if (reply->reason == RV_SIDR_VALID) {
		rv_cm_end(id, ROVE_CM_EVENT_ESTABLISHED, 0);
	} else {
		id->theirs.reason =
			reply->reason == RV_SIDR_UNSUPPORTED ? RV_REJ_NO_LISTENER : RV_REJ_CONSUMER;
		rv_cm_end(id, ROVE_CM_EVENT_REJECTED, -ECONNREFUSED);
	}
	return RV_RX_PACKETS;
}

void
rv_cm_establish(struct rv_cm_id *id)
{
	rv_cm_enter(id, RV_CM_ESTABLISHED);
	if (!id->passive)
		rv_cm_send_once(id, RV_CM_RTU);
	id->connected = true;
	rv_cm_report(id, ROVE_CM_EVENT_ESTABLISHED);
}
