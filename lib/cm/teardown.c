/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a handshake or a connection ends: REJ, DREQ and DREP. */

#include <errno.h>

#include "cm/id.h"

#define OTHER_ANSWERS_NS 1000000

void
rv_cm_reject(struct rv_cm_id *id, enum rv_cm_reason reason)
{
	struct rv_cm_message *ours = &id->ours;

	ours->reason = reason;
	ours->subject = id->state == RV_CM_REQ_RECEIVED ? RV_CM_ABOUT_REQ :
			id->state == RV_CM_REP_RECEIVED ? RV_CM_ABOUT_REP :
							  RV_CM_ABOUT_OTHER;
	/* Linux finds the connection that has timed out by its sender's GUID. */
	if (reason == RV_REJ_TIMEOUT) {
		ours->info = ours->guid;
		ours->info_len = sizeof(ours->guid);
	}
	rv_cm_enter(id, RV_CM_TIME_WAIT);
	if (!id->datagram) {
		rv_cm_send_once(id, RV_CM_REJ);
	} else if (id->passive) {
		ours->reason =
			reason == RV_REJ_NO_LISTENER ? RV_SIDR_UNSUPPORTED : RV_SIDR_REJECTED;
		rv_cm_send_once(id, RV_CM_SIDR_REP);
	}
}

void
rv_cm_abort(struct rv_cm_id *id, enum rove_cm_event_type event, int status)
{
	id->ours.private_len = 0;
	if (status == -ESTALE)
		rv_cm_reject(id, RV_REJ_STALE);
	else if (status == -ETIMEDOUT || id->state == RV_CM_REQ_SENT)
		rv_cm_reject(id, RV_REJ_TIMEOUT);
	else
		rv_cm_reject(id, status == 0 ? RV_REJ_CONSUMER : RV_REJ_NO_RESOURCES);
	rv_cm_end(id, event, status);
}

void
rv_cm_disconnect(struct rv_cm_id *id)
{
	if (rv_cm_ends_with_dreq(id)) {
		id->ours.transaction = UINT64_C(1) << 63 | id->ours.sender;
		id->ours.qpn = id->peer_qpn;
		rv_cm_send_reliably(id, RV_CM_DREQ, RV_CM_DREQ_SENT);
	} else if (!rv_cm_is_over(id)) {
		rv_cm_abort(id, ROVE_CM_EVENT_DISCONNECTED, 0);
	} else if (id->drep_due) {
		id->drep_due = false;
		rv_cm_send_once(id, RV_CM_DREP);
	}
}

/* After a timeout or a QP error the peer may still be alive, so it is sent one DREQ or REJ. */
void
rv_cm_lose_peer(struct rv_cm_id *id, int status)
{
	bool established = id->state == RV_CM_ESTABLISHED;

	if (id->drep_due) {
		rv_cm_disconnect(id);
	} else if (id->state == RV_CM_DREQ_SENT) {
		rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, status == -ETIMEDOUT ? status : 0);
	} else if (status != -ETIMEDOUT && status != -ECONNABORTED) {
		if (status == -ECONNRESET)
			id->theirs.reason = RV_REJ_INVALID_ID;
		id->theirs.private_len = established ? id->theirs.private_len : 0;
		rv_cm_end(id, established ? ROVE_CM_EVENT_DISCONNECTED : ROVE_CM_EVENT_REJECTED,
			  status);
	} else if (established) {
		rv_cm_disconnect(id);
		rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, status);
		rv_cm_send_once(id, RV_CM_DREQ);
	} else {
		rv_cm_abort(id, ROVE_CM_EVENT_UNREACHABLE, status);
	}
}

bool
rv_cm_end_stale(struct rv_cm *cm, const struct rv_cm_arrival *arrival)
{
	struct rv_cm_id *old =
		rv_cm_find(cm, RV_NAME_PEER_QP, arrival->message.qpn, &arrival->source);

	if (old == NULL)
		return false;
	if (old->state == RV_CM_ESTABLISHED) {
		old->status = -ESTALE;
		rv_cm_disconnect(old);
	} else if (!rv_cm_is_over(old)) {
		rv_cm_abort(old, ROVE_CM_EVENT_REJECTED, -ESTALE);
	}
	return true;
}

/* Returns false unless the REJ names a path MTU that we could ask for. */
static bool
lower_mtu(struct rv_cm_id *id, const struct rv_cm_message *rej)
{
	uint8_t mtu = rej->info >> RV_CM_INFO_MTU_SHIFT;

	if (rej->reason != RV_REJ_INVALID_MTU || rej->info_len == 0 || mtu == 0)
		return false;
	if (mtu < id->ours.mtu) {
		id->ours.mtu = mtu;
		rv_cm_repeat(id);
	}
	return true;
}

/*
 * Every process at the peer's address sees a REQ. One that is late finds the port free if the
 * listener has answered and gone, and its REJ can be read before the listener's own answer.
 */
static void
await_other_answers(struct rv_cm_id *id)
{
	const struct rv_ctx *ctx = id->cm->ctx;

	if (!id->unheard)
		id->deadline = ctx->now + rv_ticks(ctx, OTHER_ANSWERS_NS);
	id->unheard = true;
	rv_cm_touch(id);
}

enum rv_counter
rv_cm_take_rej(struct rv_cm_id *id, const struct rv_cm_message *rej)
{
	if (id->state == RV_CM_TIME_WAIT)
		return RV_DROP_CM_DUPLICATE;
	if (id->state == RV_CM_REQ_SENT && lower_mtu(id, rej))
		return RV_RX_PACKETS;
	if (id->state == RV_CM_REQ_SENT && rej->reason == RV_REJ_NO_LISTENER &&
	    id->cm->ctx->now < id->listener_due && id->deadline < id->give_up)
		return RV_RX_PACKETS;
	id->theirs.reason = rej->reason;
	id->theirs.private_len = rej->private_len;
	memcpy(id->theirs.private_data, rej->private_data, rej->private_len);
	if (id->state == RV_CM_DREQ_SENT)
		rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, 0);
	else if (id->state == RV_CM_ESTABLISHED)
		rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, -ECONNRESET);
	else if (id->state == RV_CM_REQ_SENT && rej->reason == RV_REJ_NO_LISTENER)
		await_other_answers(id);
	else
		rv_cm_end(id, ROVE_CM_EVENT_REJECTED, -ECONNREFUSED);
	return RV_RX_PACKETS;
}

enum rv_counter
rv_cm_take_dreq(struct rv_cm_id *id, struct rv_cm_arrival *arrival)
{
	const struct rv_cm_message *dreq = &arrival->message;

	if (id->state == RV_CM_REQ_RECEIVED || dreq->qpn != id->own_qpn)
		return RV_DROP_CM_UNEXPECTED;
	if (id->state == RV_CM_TIME_WAIT) {
		if (!id->drep_due)
			rv_cm_answer(arrival, RV_CM_DREP);
		return RV_DROP_CM_DUPLICATE;
	}
	/* The client was established, and may have sent data: only its RTU is missing. */
	if (id->state == RV_CM_REP_SENT)
		rv_cm_establish(id);
	id->drep_due = id->state == RV_CM_ESTABLISHED && id->held && rv_cm_follows_linux(id);
	if (id->state == RV_CM_ESTABLISHED || id->state == RV_CM_DREQ_SENT)
		rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, 0);
	else
		rv_cm_end(id, ROVE_CM_EVENT_REJECTED, -ECONNRESET);
	id->ours.transaction = dreq->transaction;
	id->ours.receiver = dreq->sender;
	if (!id->drep_due)
		rv_cm_send_once(id, RV_CM_DREP);
	return RV_RX_PACKETS;
}

enum rv_counter
rv_cm_take_drep(struct rv_cm_id *id)
{
	if (id->state != RV_CM_DREQ_SENT)
		return id->state == RV_CM_TIME_WAIT ? RV_DROP_CM_DUPLICATE : RV_DROP_CM_UNEXPECTED;
	rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, 0);
	return RV_RX_PACKETS;
}
