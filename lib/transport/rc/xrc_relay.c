/* SPDX-License-Identifier: BSD-3-Clause */
/* The real target's side of relaying, which xrc_relay.h describes. */

#include "transport/rc/xrc_relay.h"
#include "queue/placement.h"
#include "transport/rc/reorder_buffer.h"
#include "transport/rc/requester.h"
#include "transport/rc/responder.h"

/* How long a silent proxy keeps other workers from answering. Its response may have been lost. */
#define SILENCE_NS 1000000

/* The duplicate READs and atomics that were last forwarded. Only their responses are passed on. */
struct replay {
	uint32_t slot;
	uint32_t first, end; /* PSNs */
	uint64_t due;	     /* 0 once the last response has come */
};

struct rv_relay {
	struct rv_turn turn; /* the latest; its `proxy` is 0 until the answer has come */
	uint32_t slot;	     /* of the worker whose turn it is, or 0 for our own */
	bool begin_sent;
	bool in_message;      /* the last packet forwarded was a FIRST or a MIDDLE */
	uint32_t outstanding; /* PSNs that were forwarded, from the responder's `expected` on */
	uint64_t due;	      /* of their next response */
	struct replay replay;
	uint32_t proxies[RV_SLOTS];	  /* QP numbers by slot, or 0 */
	struct rv_reorder_buffer waiting; /* requests, for their turn */
	/* Responses and repeated requests that wait for the link, numbered by `unsent_end`. */
	struct rv_reorder_buffer unsent;
	uint32_t unsent_end;
};

/* The slot of another worker, or 0 if only this one could have the request's SRQ. */
static uint32_t
slot_of(const struct rv_xrc *xrc, const struct rv_packet *packet)
{
	uint32_t slot = packet->srqn >> RV_SLOT_SHIFT;

	return slot == xrc->rc.qp.num >> RV_SLOT_SHIFT || slot > RV_USABLE_SLOTS ? 0 : slot;
}

static uint64_t
silence_end(const struct rv_xrc *xrc)
{
	return xrc->rc.qp.ctx->now + rv_ticks(xrc->rc.qp.ctx, SILENCE_NS);
}

/* This may run outside the worker's transmit step, so it asks for a flush. */
static bool
transmit(struct rv_ctx *ctx, const struct rv_path *path, const struct rv_head *head,
	 struct rv_staging *staging, const void *payload)
{
	uint8_t *frame = path->resolved ? rv_ctx_reserve(ctx, path, head) : NULL;

	if (frame == NULL)
		return false;
	rv_build(frame, path, head, staging, payload);
	ctx->must_flush = true;
	return true;
}

bool
rv_relay_send(struct rv_ctx *ctx, const struct rv_xrc_domain *domain, uint8_t opcode, uint32_t qpn,
	      const struct rv_turn *turn)
{
	struct rv_head head = {.opcode = opcode, .qpn = qpn, .payload_len = sizeof(*turn)};
	struct rv_staging staging;

	return transmit(ctx, &domain->path, &head, &staging, turn);
}

static struct rv_head
head_of(const struct rv_packet *packet, uint32_t qpn)
{
	return (struct rv_head){
		.opcode = RV_SERVICE_XRC | packet->opcode,
		.flags = packet->solicited ? RV_BTH_SOLICITED : 0,
		.qpn = qpn,
		.psn = packet->psn,
		.extension_len = rv_opcodes[RV_SERVICE_XRC | packet->opcode].extension_len,
		.payload_len = packet->payload_len,
	};
}

/* Every packet asks for an ACK, since the next turn waits for it. */
static bool
forward_request(struct rv_xrc *xrc, const struct rv_packet *packet, uint32_t proxy)
{
	struct rv_head head = head_of(packet, proxy);
	struct rv_staging staging;

	head.psn |= RV_BTH_ACK_REQ;
	memcpy(rv_put32(staging.extension, packet->srqn), packet->extension,
	       head.extension_len - RV_XRCETH_LEN);
	return transmit(xrc->rc.qp.ctx, &xrc->target->domain->path, &head, &staging,
			packet->payload);
}

/* The requester sees one message sequence number for all the workers. */
static bool
forward_response(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_head head = head_of(packet, rc->qp.dest_qpn);
	struct rv_staging staging;

	memcpy(staging.extension, packet->extension, head.extension_len);
	if (head.extension_len > 0)
		rv_put_aeth(staging.extension, packet->extension[0], rc->resp.msn);
	return transmit(rc->qp.ctx, &rc->qp.path, &head, &staging, packet->payload);
}

static bool
try_forward(struct rv_xrc *xrc, const struct rv_packet *packet)
{
	if (packet->flags & RV_OP_RESPONSE)
		return forward_response(&xrc->rc, packet);
	return forward_request(xrc, packet, xrc->target->relay->proxies[slot_of(xrc, packet)]);
}

/* Dropping a packet for a full link would cost the requester a retry, so it waits. */
static void
forward(struct rv_xrc *xrc, const struct rv_packet *packet)
{
	struct rv_relay *relay = xrc->target->relay;

	if (relay->unsent.first == NULL && try_forward(xrc, packet))
		return;
	rv_reorder_add(&relay->unsent, xrc->rc.qp.ctx, packet, relay->unsent_end++, 1);
	xrc->rc.resp.deferred |= RV_DEFER_RELAY;
}

static struct rv_relay *
create(struct rv_xrc *xrc)
{
	struct rv_relay *relay =
		rv_alloc(xrc->target->domain->pd.heap, sizeof(*relay), "an XRC relay");

	if (relay == NULL)
		return NULL;
	relay->turn = (struct rv_turn){
		.domain = xrc->target->domain->id,
		.target = xrc->rc.qp.num,
		.connection = rv_unpredictable(),
	};
	rv_reorder_init(&relay->waiting);
	rv_reorder_init(&relay->unsent);
	return relay;
}

static void
hold(struct rv_xrc *xrc, const struct rv_packet *packet, uint32_t ahead)
{
	struct rv_rc *rc = &xrc->rc;

	if (ahead >= RV_RC_SPAN) {
		rc->qp.ctx->counters[RV_DROP_OUT_OF_ORDER]++;
		return;
	}
	rv_reorder_add(&xrc->target->relay->waiting, rc->qp.ctx, packet, rc->resp.expected + ahead,
		       rv_rc_psns(rc, packet));
	/* If this is a retransmission, RV_RELAY_BEGIN or its answer may have been lost. */
	if (ahead == 0)
		xrc->target->relay->begin_sent = false;
	rc->resp.deferred |= RV_DEFER_RELAY;
}

/*
 * Whether no other worker owes responses, which would then be out of order. If so, any that come
 * from an overdue replay are dropped from now on.
 */
static bool
may_answer(struct rv_xrc *xrc, uint32_t slot)
{
	const struct rv_responder *resp = &xrc->rc.resp;
	struct rv_relay *relay = xrc->target->relay;
	uint64_t now = xrc->rc.qp.ctx->now;

	if ((slot != relay->slot && relay->outstanding > 0 && now < relay->due) ||
	    (slot != 0 ? resp->owed != resp->head : relay->unsent.first != NULL) ||
	    (slot != relay->replay.slot && now < relay->replay.due))
		return false;
	if (slot != relay->replay.slot)
		relay->replay = (struct replay){0};
	return true;
}

/* Only the worker that executed a READ or an atomic can answer it again. */
static bool
take_duplicate(struct rv_xrc *xrc, const struct rv_packet *packet, uint32_t slot)
{
	const struct rv_rc *rc = &xrc->rc;
	struct replay *replay = &xrc->target->relay->replay;
	uint32_t first = rc->resp.expected - rv_psn_distance(packet->psn, rc->resp.expected);
	uint32_t end = first + rv_rc_psns(rc, packet), proxy = xrc->target->relay->proxies[slot];

	if (packet->flags & RV_OP_MESSAGE)
		return false;
	if (!may_answer(xrc, slot)) {
		rc->qp.ctx->counters[RV_DROP_DUPLICATE]++;
		return true;
	}
	if (proxy == 0)
		return false;
	if (replay->due != 0) {
		first = rv_psn_before(replay->first, first) ? replay->first : first;
		end = rv_psn_later(replay->end, end);
	}
	*replay = (struct replay){slot, first, end, silence_end(xrc)};
	forward(xrc, packet);
	return true;
}

bool
rv_relay_request(struct rv_xrc *xrc, const struct rv_packet *packet)
{
	uint32_t ahead = rv_psn_distance(xrc->rc.resp.expected, packet->psn);
	uint32_t slot = slot_of(xrc, packet);
	struct rv_relay *relay = xrc->target->relay;

	if (relay == NULL) {
		if (likely(slot == 0) || ahead != 0)
			return false;
		relay = xrc->target->relay = create(xrc);
		if (relay == NULL) {
			xrc->rc.qp.ctx->counters[RV_DROP_RX_OVERFLOW]++;
			return true;
		}
	}
	if (ahead >= RV_PSN_HALF)
		return take_duplicate(xrc, packet, slot);
	if (slot == 0 && relay->slot == 0 && relay->waiting.first == NULL && may_answer(xrc, 0))
		return false;
	if (ahead >= relay->outstanding) {
		hold(xrc, packet, ahead);
	} else if (slot == relay->slot && may_answer(xrc, slot)) {
		forward(xrc, packet);
		relay->due = silence_end(xrc);
	} else {
		xrc->rc.qp.ctx->counters[RV_DROP_DUPLICATE]++;
	}
	return true;
}

static void
take_progress(struct rv_xrc *xrc, const struct rv_packet *packet, uint32_t psns)
{
	struct rv_responder *resp = &xrc->rc.resp;
	struct rv_relay *relay = xrc->target->relay;

	if (packet->opcode != RV_READ_RESPONSE_MIDDLE) {
		uint32_t more =
			rv_psn_distance(relay->turn.msn, be32toh(rv_load32(packet->extension)));

		if (more < RV_PSN_HALF) {
			relay->turn.msn += more;
			resp->msn += more;
		}
	}
	resp->expected += psns;
	relay->outstanding -= psns;
	relay->due = silence_end(xrc);
	if (relay->outstanding == 0 && relay->waiting.first != NULL)
		resp->deferred |= RV_DEFER_RELAY;
}

enum rv_counter
rv_relay_response(struct rv_xrc *xrc, const struct rv_packet *packet)
{
	struct rv_rc *rc = &xrc->rc;
	uint32_t ahead = rv_psn_distance(rc->resp.expected, packet->psn);
	uint8_t syndrome =
		packet->opcode != RV_READ_RESPONSE_MIDDLE ? packet->extension[0] : RV_ACK;
	struct replay *replay = &xrc->target->relay->replay;
	bool fatal = syndrome > RV_NAK_SEQUENCE;

	if (rc->qp.state == ROVE_QPS_ERR)
		return RV_DROP_QP_STATE;
	if (!rv_path_matches(&xrc->target->domain->path, packet))
		return RV_DROP_WRONG_ADDRESS;
	if (packet->payload_len > rc->qp.mtu)
		return RV_DROP_BAD_LENGTH;
	if (ahead < xrc->target->relay->outstanding) {
		take_progress(xrc, packet, ahead + ((syndrome & RV_SYNDROME_KIND) == RV_KIND_ACK));
		if (fatal) {
			rv_rc_refuse(
				rc, syndrome,
				"the process that has the SRQ refused the peer's request: check its remote_srqn, rkey and length");
			return RV_RX_PACKETS;
		}
	} else if (rv_psn_distance(replay->first, packet->psn) >= replay->end - replay->first ||
		   (packet->opcode == RV_ACKNOWLEDGE && !fatal)) {
		return RV_DROP_STALE_RESPONSE;
	}
	if (rv_psn_distance(packet->psn, replay->end) == 1)
		replay->due = 0;
	forward(xrc, packet);
	return RV_RX_PACKETS;
}

void
rv_relay_take_ready(struct rv_xrc *xrc, const struct rv_turn *turn)
{
	struct rv_relay *relay = xrc->target->relay;

	if (relay == NULL || relay->slot == 0 || relay->turn.proxy != 0 ||
	    turn->connection != relay->turn.connection || turn->serial != relay->turn.serial ||
	    xrc->rc.qp.state == ROVE_QPS_ERR)
		return;
	if (turn->proxy == 0) {
		rv_rc_refuse(&xrc->rc, RV_NAK_INVALID_REQUEST, RV_XRC_NO_SUCH_SRQ);
		return;
	}
	relay->turn.proxy = relay->proxies[relay->slot] = turn->proxy;
	relay->turn.msn = turn->msn;
	xrc->rc.resp.deferred |= RV_DEFER_RELAY;
}

/* A change of the QP's access flags reaches the proxy in a new turn, before the next message. */
static bool
is_turn_of(const struct rv_xrc *xrc, uint32_t slot)
{
	const struct rv_relay *relay = xrc->target->relay;

	return slot == relay->slot &&
	       (slot == 0 || relay->in_message || relay->turn.access == xrc->rc.qp.access);
}

static void
start_turn(struct rv_xrc *xrc, uint32_t slot)
{
	const struct rv_rc *rc = &xrc->rc;
	struct rv_turn *turn = &xrc->target->relay->turn;

	xrc->target->relay->slot = slot;
	xrc->target->relay->begin_sent = false;
	turn->proxy = 0;
	turn->serial++;
	turn->psn = rc->resp.expected & RV_PSN_MASK;
	turn->mtu = rc->qp.mtu;
	turn->access = rc->qp.access;
	turn->max_dest_rd_atomic = rc->resp.max_dest_rd_atomic;
	turn->min_rnr_timer = rc->resp.min_rnr_timer;
}

static void
send_to_slot(struct rv_xrc *xrc, uint8_t opcode, uint32_t slot)
{
	struct rv_turn turn = xrc->target->relay->turn;

	turn.proxy = xrc->target->relay->proxies[slot];
	xrc->target->domain->post(xrc->target->domain, opcode, slot << RV_SLOT_SHIFT, &turn);
}

enum step {
	STEP_DONE,    /* the request has been dealt with */
	STEP_WAITS,   /* for a packet, which defers the work again */
	STEP_BLOCKED, /* until the next poll iteration */
};

/* Handles the first request that waits. */
static enum step
step(struct rv_xrc *xrc, const struct rv_reorder_entry *first)
{
	struct rv_responder *resp = &xrc->rc.resp;
	struct rv_relay *relay = xrc->target->relay;
	uint32_t slot = slot_of(xrc, &first->packet), next = resp->expected + relay->outstanding;

	if (rv_psn_before(first->psn, next))
		return STEP_DONE;
	if (relay->outstanding > 0 && (first->psn != next || !is_turn_of(xrc, slot)))
		return STEP_WAITS;
	if (first->psn == next && !may_answer(xrc, slot))
		return STEP_BLOCKED;
	if (first->psn == next && !is_turn_of(xrc, slot)) {
		if (relay->in_message || resp->operation != 0) {
			rv_rc_refuse(&xrc->rc, RV_NAK_INVALID_REQUEST, RV_XRC_SRQ_CHANGED);
			return STEP_DONE;
		}
		start_turn(xrc, slot);
	}
	/* Our own responder also NAKs a request that follows a hole. */
	if (first->psn != next || slot == 0) {
		rv_xrc_execute(xrc, &first->packet);
		return STEP_DONE;
	}
	if (relay->turn.proxy == 0) {
		if (!relay->begin_sent)
			send_to_slot(xrc, RV_RELAY_BEGIN, slot);
		relay->begin_sent = true;
		return STEP_WAITS;
	}
	if (!forward_request(xrc, &first->packet, relay->turn.proxy))
		return STEP_BLOCKED;
	relay->outstanding += first->psns;
	relay->due = silence_end(xrc);
	relay->in_message = !(first->packet.flags & RV_OP_LAST);
	resp->nak_sent = false;
	return STEP_DONE;
}

bool
rv_relay_run(struct rv_xrc *xrc, unsigned int budget)
{
	struct rv_reorder_buffer *waiting = &xrc->target->relay->waiting;
	struct rv_reorder_buffer *unsent = &xrc->target->relay->unsent;

	while (unsent->first != NULL) {
		if (budget-- == 0 || !try_forward(xrc, &unsent->first->packet))
			return false;
		rv_reorder_drop_first(unsent, xrc->rc.qp.ctx);
	}
	while (waiting->first != NULL && xrc->rc.qp.state != ROVE_QPS_ERR) {
		enum step outcome = budget-- > 0 ? step(xrc, waiting->first) : STEP_BLOCKED;

		if (outcome != STEP_DONE)
			return outcome == STEP_WAITS;
		rv_reorder_drop_first(waiting, xrc->rc.qp.ctx);
	}
	return true;
}

void
rv_relay_stop(struct rv_xrc *xrc)
{
	if (xrc->target->relay == NULL)
		return;
	rv_reorder_clear(&xrc->target->relay->waiting, xrc->rc.qp.ctx);
	rv_reorder_clear(&xrc->target->relay->unsent, xrc->rc.qp.ctx);
	for (uint32_t slot = RV_FIRST_SLOT; slot < RV_SLOTS; slot++)
		if (xrc->target->relay->proxies[slot] != 0 || slot == xrc->target->relay->slot)
			send_to_slot(xrc, RV_RELAY_END, slot);
	rv_free(xrc->target->relay);
	xrc->target->relay = NULL;
}
