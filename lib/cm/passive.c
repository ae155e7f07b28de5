/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's half of a handshake: REQ in, REP out, RTU in. */

#include "cm/id.h"

static enum rv_counter
take_duplicate(struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	uint16_t last = id->ours.type;

	if (id->state == RV_CM_REQ_RECEIVED && !id->datagram)
		rv_cm_answer_mra(id, arrival);
	else if (id->state == RV_CM_REP_SENT || last == RV_CM_REJ || last == RV_CM_SIDR_REP)
		rv_cm_repeat(id);
	else if (id->state == RV_CM_TIME_WAIT)
		rv_cm_refuse(arrival, RV_REJ_STALE);
	return RV_DROP_CM_DUPLICATE;
}

static struct rv_cm_id *
find_listener(const struct rv_cm *cm, const struct rv_cm_arrival *arrival)
{
	struct rv_name names[RV_CM_LISTENER_NAMES];

	rv_cm_listener_names(arrival->message.service, &arrival->destination, names);
	for (int i = 0; i < RV_CM_LISTENER_NAMES; i++) {
		const struct rv_cm_claim *claim = rv_cm_find_claim(cm, &names[i]);

		if (claim != NULL && claim->listener != NULL &&
		    claim->listener->datagram == (arrival->message.type == RV_CM_SIDR_REQ))
			return claim->listener;
	}
	return NULL;
}

/* If the port has a listener for other addresses only, Linux sends a consumer reject. */
static enum rv_counter
refuse_no_listener(const struct rv_cm *cm, struct rv_cm_arrival *arrival)
{
	const struct rv_cm_claim *port = rv_cm_find_port(cm, arrival->message.service);

	arrival->service = arrival->message.service;
	return rv_cm_refuse(arrival, port != NULL && port->linux_listeners > 0 ?
					     RV_REJ_CONSUMER :
					     RV_REJ_NO_LISTENER);
}

/* The reason to reject a request, or 0. */
static enum rv_cm_reason
check_request(const struct rv_cm_id *listener, const struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *request = &arrival->message;
	struct rv_cm_message wanted;

	if (request->ip_header_version != 0 ||
	    request->ip_version != (IN6_IS_ADDR_V4MAPPED(&arrival->source) ? 4 : 6))
		return RV_REJ_UNSUPPORTED;
	if (request->type == RV_CM_SIDR_REQ)
		return 0;
	rv_cm_set_transport(&wanted, listener->qp_type);
	if (request->transport != wanted.transport ||
	    request->extended_transport != wanted.extended_transport ||
	    listener->qp_type == ROVE_QPT_XRC_SEND)
		return rv_cm_follows_linux(listener) ? RV_REJ_CONSUMER : RV_REJ_INVALID_TRANSPORT;
	if (!rv_cm_takes_qpn(listener, request->qpn))
		return RV_REJ_UNSUPPORTED;
	/* Else a request could aim our QP at a third host. */
	if (!IN6_ARE_ADDR_EQUAL(&request->source, &arrival->source) ||
	    !IN6_ARE_ADDR_EQUAL(&request->destination, &arrival->destination))
		return RV_REJ_INVALID_GID;
	if (request->mtu == 0 || RV_CM_MTU_UNIT << request->mtu > arrival->max_mtu)
		return RV_REJ_INVALID_MTU;
	return 0;
}

static enum rv_counter
refuse_for(struct rv_cm_arrival *arrival, enum rv_cm_reason reason)
{
	enum rv_counter verdict = rv_cm_refuse(arrival, reason);

	if (reason == RV_REJ_INVALID_MTU && arrival->max_mtu != 0) {
		arrival->answer.info_len = 1;
		arrival->answer.info = (uint64_t)rte_bsf32(arrival->max_mtu / RV_CM_MTU_UNIT)
				       << RV_CM_INFO_MTU_SHIFT;
	}
	return verdict;
}

/* Until the program says otherwise, our parameters mirror the client's. */
static void
mirror(struct rv_cm_message *ours, const struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *request = &arrival->message;

	ours->transaction = request->transaction;
	ours->service = request->service;
	ours->receiver = request->sender;
	ours->source = arrival->destination;
	ours->destination = arrival->source;
	ours->source_port = (uint16_t)request->service;
	ours->extended_transport = request->extended_transport;
	ours->flow_label = request->flow_label;
	ours->traffic_class = request->traffic_class;
	ours->hop_limit = request->hop_limit;
	ours->sl = request->sl;
	ours->mtu = request->mtu;
	ours->ack_timeout = request->ack_timeout;
	ours->retry_count = request->retry_count;
	ours->responder_resources = request->initiator_depth;
	ours->initiator_depth = request->responder_resources;
}

static void
admit(struct rv_cm_id *id, struct rv_cm_id *listener, const struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *request = &arrival->message;

	id->passive = true;
	id->flags = listener->flags;
	id->qp_type = listener->qp_type;
	id->datagram = listener->datagram;
	id->port_space = listener->port_space;
	id->peer_port = request->source_port;
	id->peer_qpn = request->qpn;
	id->theirs = *request;
	mirror(&id->ours, arrival);
	rv_cm_name(id, RV_NAME_PEER_ID, request->sender);
	if (!id->datagram)
		rv_cm_name(id, RV_NAME_PEER_QP, request->qpn);
	rv_cm_enter(id, RV_CM_REQ_RECEIVED);

	id->claims[RV_CLAIM_PORT] = listener->claims[RV_CLAIM_PORT];
	id->claims[RV_CLAIM_PORT]->users++;
	id->claims[RV_CLAIM_LISTENER] = listener->claims[RV_CLAIM_LISTENER];
	id->claims[RV_CLAIM_LISTENER]->users++;
	id->listener = listener;
	id->events.events = listener->events.events;
	TAILQ_INSERT_TAIL(&listener->requests, id, request_link);
	listener->request_count++;
	rv_cm_report(id, ROVE_CM_EVENT_CONNECT_REQUEST);
}

enum rv_counter
rv_cm_take_request(struct rv_cm *cm, struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *request = &arrival->message;
	struct rv_cm_id *id = rv_cm_find(cm, RV_NAME_PEER_ID, request->sender, &arrival->source);
	struct rv_cm_id *listener;
	enum rv_cm_reason reason;

	if (request->sender == 0)
		return RV_DROP_BAD_MAD;
	if (id != NULL && id->theirs.transaction == request->transaction)
		return take_duplicate(id, arrival);
	/* The peer has forgotten the old handshake, and has drawn the same ID for a new one. */
	if (id != NULL)
		rv_index_remove(&id->by_peer_id);
	if (request->service >> RV_CM_SERVICE_BITS != 0 || request->service <= UINT16_MAX)
		return rv_cm_refuse(arrival, RV_REJ_NO_LISTENER);
	listener = find_listener(cm, arrival);
	if (listener == NULL)
		return refuse_no_listener(cm, arrival);
	reason = check_request(listener, arrival);
	if (reason != 0)
		return refuse_for(arrival, reason);
	if (!listener->datagram && rv_cm_end_stale(cm, arrival))
		return rv_cm_refuse(arrival, RV_REJ_STALE);
	if (listener->request_count < listener->backlog)
		arrival->created = rv_cm_create(cm);
	if (arrival->created == NULL)
		return RV_DROP_CM_BACKLOG;
	admit(arrival->created, listener, arrival);
	return RV_RX_PACKETS;
}

void
rv_cm_accept(struct rv_cm_id *id)
{
	if (id->datagram) {
		id->ours.reason = RV_SIDR_VALID;
		rv_cm_enter(id, RV_CM_TIME_WAIT);
		rv_cm_send_once(id, RV_CM_SIDR_REP);
	} else {
		rv_cm_send_reliably(id, RV_CM_REP, RV_CM_REP_SENT);
	}
}

enum rv_counter
rv_cm_take_rtu(struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	if (!id->passive || id->state == RV_CM_REQ_RECEIVED)
		return RV_DROP_CM_UNEXPECTED;
	if (id->state == RV_CM_REP_SENT) {
		rv_cm_establish(id);
		return RV_RX_PACKETS;
	}
	/* The client thinks that it is connected: our REJ is lost, or our REP came after it. */
	if (id->state == RV_CM_TIME_WAIT && id->ours.type == RV_CM_REJ && rv_cm_follows_linux(id))
		rv_cm_repeat(id);
	else if (id->state == RV_CM_TIME_WAIT && !id->connected)
		rv_cm_refuse(arrival, RV_REJ_INVALID_ID);
	return RV_DROP_CM_DUPLICATE;
}
