/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's transmit side: pending replies, oldest first, and then an ACK or NAK. */

#include "mem/payload.h"
#include "transport/rc/pace.h"
#include "transport/rc/reread.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/tx_middle.h"
#include "transport/rc/xrc.h"

/* By whether the packet is the reply's first, and whether it is its last. */
static const uint8_t read_opcodes[2][2] = {
	{RV_READ_RESPONSE_MIDDLE, RV_READ_RESPONSE_LAST},
	{RV_READ_RESPONSE_FIRST, RV_READ_RESPONSE_ONLY},
};

static __rte_always_inline bool
send_aeth(struct rv_rc *rc, uint8_t opcode, uint32_t psn, uint8_t syndrome, uint32_t msn,
	  uint64_t original)
{
	bool atomic = opcode == RV_ATOMIC_ACKNOWLEDGE;
	struct rv_head head = {
		.opcode = rc->qp.service | opcode,
		.qpn = rc->qp.dest_qpn,
		.psn = psn & RV_PSN_MASK,
		.extension_len = RV_AETH_LEN + atomic * RV_ATOMIC_ACK_ETH_LEN,
	};
	uint8_t *frame = rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head), *next;
	struct rv_staging staging;

	if (unlikely(frame == NULL))
		return false;
	next = rv_put_aeth(staging.extension, syndrome, msn);
	if (atomic)
		rv_put64(next, original);
	rv_build(frame, &rc->qp.path, &head, &staging, NULL);
	return true;
}

/*
 * The rkey is no longer valid, or the memory is unmapped. If the reply was already sent in full,
 * the request may be only a late duplicate, so the responder sends a NAK but does not fail its QP.
 */
static __rte_cold bool
refuse_read(struct rv_rc *rc, struct rv_reply *reply)
{
	struct rv_responder *resp = &rc->resp;

	if (reply->given) {
		reply->owed = !send_aeth(rc, RV_ACKNOWLEDGE, reply->psn, RV_NAK_REMOTE_ACCESS,
					 reply->msn, 0);
		return !reply->owed;
	}
	resp->expected = reply->psn;
	resp->owed = resp->head;
	rv_rc_refuse(
		rc, RV_NAK_REMOTE_ACCESS,
		rv_qp_note_refusal(
			&rc->qp,
			"the memory of the peer's READ is no longer granted, or is not mapped"));
	return true;
}

static inline const struct rove_pd *
pd_of(const struct rv_rc *rc, const struct rv_reply *reply)
{
	return likely(reply->srqn == 0) ? rc->qp.pd : rv_xrc_pd(rc, reply->srqn);
}

/*
 * The program may change the memory at any time. So the payload is copied with its CRC, and a
 * digest is taken from a copy: the frame, or the bounce buffer if it decides the frame's header.
 */
static inline bool
find_payload(struct rv_rc *rc, const struct rv_reply *reply, uint32_t len, bool copy,
	     const uint8_t **payload)
{
	struct rv_range range = {reply->va, reply->length, reply->rkey, ROVE_ACCESS_REMOTE_READ};
	uint8_t *bounce = rc->qp.ctx->bounce;

	*payload = len == 0 || copy ? NULL : rv_direct(pd_of(rc, reply), range);
	if (likely(*payload != NULL))
		return true;
	*payload = bounce;
	return len == 0 || rv_read(pd_of(rc, reply), &rc->qp.windows, range, 0, bounce, len);
}

static inline bool
is_numbered(const struct rv_rc *rc, const struct rv_reply *reply)
{
	return unlikely(rc->slow.spray != NULL) &&
	       rv_response_is_numbered(&rc->slow.spray->order, reply->psn);
}

/*
 * ATOMIC WRITE and FLUSH are answered as an empty READ is. A serial number takes the MSN's place,
 * so a numbered response is never a MIDDLE, which has no AETH. Only the `slow` variant has the
 * digests and numbers of reread.c.
 */
static __rte_always_inline bool
send_read_response(struct rv_rc *rc, struct rv_reply *reply, bool slow)
{
	uint32_t len = RTE_MIN(reply->length, (uint32_t)rc->qp.mtu);
	bool repeated = slow && reply->psn - reply->first_psn < reply->repeated;
	bool last = len == reply->length, changed, numbered, first;
	struct rv_staging staging;
	const uint8_t *payload;
	struct rv_head head;
	uint8_t *frame;

	if (unlikely(!find_payload(rc, reply, len, repeated, &payload)))
		return refuse_read(rc, reply);
	changed = repeated && len > 0 && rv_rc_may_have_changed(rc, reply->psn, payload, len);
	if (changed)
		rv_rc_begin_numbering(rc);
	numbered = slow && is_numbered(rc, reply);
	first = !reply->begun || numbered;
	head = (struct rv_head){
		.opcode = rc->qp.service | read_opcodes[first][last],
		.flags = changed ? RV_BTH_SOLICITED : 0,
		.qpn = rc->qp.dest_qpn,
		.psn = (reply->psn & RV_PSN_MASK) | (numbered ? RV_BTH_ACK_REQ : 0),
		.extension_len = first || last ? RV_AETH_LEN : 0,
		.payload_len = len,
	};
	frame = rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head);
	if (unlikely(frame == NULL))
		return false;
	if (head.extension_len > 0)
		rv_put_aeth(staging.extension, RV_ACK,
			    numbered ? ++rc->slow.spray->order.last_sent : reply->msn);
	if (unlikely(!rv_payload_build(frame, &rc->qp.path, &head, &staging, payload))) {
		rv_key_note_fault(pd_of(rc, reply), reply->rkey);
		return false;
	}
	if (slow && !repeated && len > 0)
		rv_rc_record_digest(rc, reply->psn,
				    frame + rc->qp.path.head_offset + RV_ICRC_HEAD_LEN +
					    head.extension_len,
				    len);
	reply->psn++;
	reply->va += len;
	reply->length -= len;
	reply->begun = true;
	reply->owed = !last;
	reply->given |= last;
	return true;
}

static __rte_always_inline bool
send_reply(struct rv_rc *rc, struct rv_reply *reply, bool slow)
{
	if (reply->opcode != RV_COMPARE_SWAP && reply->opcode != RV_FETCH_ADD)
		return send_read_response(rc, reply, slow);
	if (!send_aeth(rc, RV_ATOMIC_ACKNOWLEDGE, reply->psn, RV_ACK, reply->msn, reply->va))
		return false;
	reply->owed = false;
	reply->given = true;
	return true;
}

/* Returns the reply as it was just before it sent the first packet in `to_resend`. */
static struct rv_reply
rewind_reply(const struct rv_rc *rc, const struct rv_reply *reply)
{
	uint32_t index = rte_bsf64(reply->to_resend);
	struct rv_reply earlier = *reply;

	earlier.psn = reply->first_psn + index;
	earlier.length = reply->total_length - (index << rc->qp.mtu_shift);
	earlier.va -= (uint64_t)earlier.length - reply->length;
	earlier.begun = index > 0;
	earlier.given = true;
	earlier.repeated = reply->packets;
	return earlier;
}

static __rte_noinline bool
send_reply_slow(struct rv_rc *rc, struct rv_reply *reply)
{
	struct rv_reply earlier, *current = reply;
	uint32_t len;

	if (!rv_rc_may_reply(rc))
		return false;
	if (reply->to_resend != 0) {
		earlier = rewind_reply(rc, reply);
		current = &earlier;
	}
	len = RTE_MIN(current->length, (uint32_t)rc->qp.mtu);
	if (!send_reply(rc, current, true))
		return false;
	reply->to_resend &= reply->to_resend - 1;
	rv_rc_charge_reply(rc, len);
	return true;
}

/* Sends a run of a READ's middle responses if it can, and returns their number. */
static uint32_t
send_middle_responses(struct rv_rc *rc, struct rv_reply *reply, uint32_t budget)
{
	struct rv_range range = {reply->va, reply->length, reply->rkey, ROVE_ACCESS_REMOTE_READ};
	struct rv_middles run = {.psn = reply->psn,
				 .count = RTE_MIN((reply->length - 1) >> rc->qp.mtu_shift, budget),
				 .opcode = rc->qp.service | RV_READ_RESPONSE_MIDDLE,
				 .digester = rc->slow.digests != NULL ? rc : NULL};

	if (run.count < RV_RC_MIN_MIDDLES ||
	    (run.payload = rv_direct(pd_of(rc, reply), range)) == NULL)
		return 0;
	if (unlikely(!rv_rc_send_middles(&rc->qp, &run)))
		rv_key_note_fault(pd_of(rc, reply), reply->rkey);
	reply->psn += run.count;
	reply->va += run.count << rc->qp.mtu_shift;
	reply->length -= run.count << rc->qp.mtu_shift;
	return run.count;
}

/* Returns true once none is owed. */
static bool
send_run(struct rv_rc *rc, unsigned int budget)
{
	struct rv_responder *resp = &rc->resp;

	while (resp->owed != resp->head) {
		struct rv_reply *reply = rv_rc_reply_at(resp, resp->owed);
		bool slow = reply->to_resend != 0 || (rc->req.slow_reasons & RV_SLOW_PACE) ||
			    reply->repeated > 0 || is_numbered(rc, reply);

		if (reply->owed && reply->begun && !slow)
			budget -= send_middle_responses(rc, reply, budget);
		if (!reply->owed && reply->to_resend == 0)
			resp->owed++;
		else if (budget-- == 0 || !(unlikely(slow || rc->slow.digests != NULL) ?
						    send_reply_slow(rc, reply) :
						    send_reply(rc, reply, false)))
			return false;
	}
	return true;
}

/* As send_run(). A QP that sprays may change its path between runs. */
static __rte_noinline bool
send_replies(struct rv_rc *rc, unsigned int budget)
{
	const uint64_t *sent = &rc->qp.ctx->counters[RV_TX_PACKETS];

	for (;;) {
		unsigned int room =
			unlikely(rc->slow.spray != NULL) ? rv_spray_responses(rc, budget) : budget;
		uint64_t before = *sent;

		if (send_run(rc, room))
			return true;
		budget -= room;
		if (budget == 0 || *sent - before < room)
			return false;
	}
}

/*
 * The PSN of the latest SEND or WRITE packet. Soft-RoCE would take an ACK with the PSN of a READ or
 * an atomic for its response, and complete that request with no data.
 */
static uint32_t
last_data_psn(const struct rv_responder *resp)
{
	uint32_t end = resp->expected;

	for (uint32_t age = 1; age <= resp->depth; age++) {
		const struct rv_reply *reply = rv_rc_reply_at(resp, resp->head - age);

		if (reply->first_psn + reply->packets != end)
			break;
		end = reply->first_psn;
	}
	return end - 1;
}

/* A NAK names the first packet that was not executed. */
static __rte_noinline bool
send_nak(struct rv_rc *rc)
{
	const struct rv_responder *resp = &rc->resp;
	uint64_t *counters = rc->qp.ctx->counters;

	if (resp->syndrome == RV_SYNDROME_SACK)
		return rv_rc_send_sack(rc);
	if (resp->syndrome == RV_SYNDROME_DUPLICATE)
		return send_aeth(rc, RV_ACKNOWLEDGE, last_data_psn(resp), RV_ACK, resp->msn, 0);
	if (!send_aeth(rc, RV_ACKNOWLEDGE, resp->expected, resp->syndrome, resp->msn, 0))
		return false;
	counters[RV_TX_SEQUENCE_NAKS] += resp->syndrome == RV_NAK_SEQUENCE;
	counters[RV_TX_RNR_NAKS] += (resp->syndrome & RV_SYNDROME_KIND) == RV_RNR_NAK;
	return true;
}

void
rv_rc_drop_keepalive_answer(struct rv_rc *rc)
{
	if (rc->slow.answer_waits)
		STAILQ_REMOVE(&rv_rc_shared(rc->qp.ctx)->keepalive_answers, rc, rv_rc,
			      slow.answer_link);
	rc->slow.answer_waits = false;
}

/* An ACK that again finds no room goes to the back, since the next may take another path. */
static void
send_keepalive_answers(struct rv_ctx *ctx)
{
	struct rv_rc *rc;

	ctx->send_urgent = NULL;
	while (ctx->send_urgent == NULL &&
	       (rc = STAILQ_FIRST(&rv_rc_shared(ctx)->keepalive_answers)) != NULL) {
		rv_rc_drop_keepalive_answer(rc);
		rv_rc_answer_keepalive(rc, rc->resp.answer_psn);
	}
}

void
rv_rc_answer_keepalive(struct rv_rc *rc, uint32_t psn)
{
	rc->resp.answer_psn = psn;
	if (rc->slow.answer_waits || !rc->qp.path.resolved ||
	    send_aeth(rc, RV_ACKNOWLEDGE, psn, RV_ACK, rc->resp.msn, 0))
		return;
	STAILQ_INSERT_TAIL(&rv_rc_shared(rc->qp.ctx)->keepalive_answers, rc, slow.answer_link);
	rc->slow.answer_waits = true;
	rc->qp.ctx->send_urgent = send_keepalive_answers;
}

void
rv_rc_send_responses(struct rv_rc *rc, unsigned int budget)
{
	struct rv_responder *resp = &rc->resp;

	if (unlikely(resp->deferred != 0))
		rv_rc_run_deferred(rc, budget);
	/* An ACK that overtook a reply would tell the peer that the reply was lost. */
	if (resp->owed != resp->head && !send_replies(rc, budget))
		return;
	if (resp->syndrome == RV_ACK ?
		    send_aeth(rc, RV_ACKNOWLEDGE, resp->expected - 1, RV_ACK, resp->msn, 0) :
		    resp->syndrome != 0 && send_nak(rc))
		resp->syndrome = 0;
}

bool
rv_rc_send_last(struct rv_qp *qp)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);

	if (!rv_rc_has_responses(rc))
		return false;
	rv_rc_clean_up(rc);
	rv_accessor_enter();
	if (rv_rc_has_responses(rc))
		rv_rc_send_responses(rc, RV_BURST);
	rv_accessor_leave();
	return true;
}
