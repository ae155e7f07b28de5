/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder: checks each request packet, executes it, completes it, and queues an ACK. */

#include "transport/rc/responder.h"
#include "queue/mbufs.h"
#include "queue/placement.h"
#include "transport/rc/discovery.h"
#include "transport/rc/requester.h"
#include "transport/rc/slow_path.h"

/* Among a packet's flags: the QP receives into mbufs. */
#define INTO_MBUFS (1 << 15)

static __rte_cold bool
stop(struct rv_rc *rc, enum rv_syndrome syndrome, const char *reason)
{
	rc->resp.syndrome = syndrome;
	rv_rc_halt(rc);
	rv_qp_fail(&rc->qp, reason);
	return false;
}

/* Fails the QP while a receive WQE is in use, whose completion reports the error. */
static __rte_cold bool
refuse_receive(struct rv_rc *rc, enum rove_wc_status status, enum rv_syndrome syndrome,
	       const char *reason)
{
	rv_qp_fail_recv(&rc->qp, status);
	return stop(rc, syndrome, reason);
}

bool
rv_rc_refuse(struct rv_rc *rc, enum rv_syndrome syndrome, const char *reason)
{
	if (rc->resp.operation == RV_OP_SEND && syndrome == RV_NAK_INVALID_REQUEST)
		return refuse_receive(rc, ROVE_WC_REM_INV_REQ_ERR, syndrome, reason);
	rv_event_raise(&rc->qp.events, syndrome == RV_NAK_REMOTE_ACCESS ? ROVE_EVENT_QP_ACCESS_ERR :
									  ROVE_EVENT_QP_REQ_ERR);
	return stop(rc, syndrome, reason);
}

static __rte_noinline bool
take_unexpected(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	uint64_t *counters = rc->qp.ctx->counters;

	if (rv_psn_distance(resp->expected, packet->psn) >= RV_PSN_HALF) {
		/* A spare copy: see read_depth.c. */
		if (packet->opcode == RV_READ_REQUEST && packet->solicited &&
		    resp->depth > RV_MAX_RD_ATOMIC)
			return false;
		counters[RV_DROP_DUPLICATE]++;
		if (!(packet->flags & RV_OP_MESSAGE))
			rv_rc_replay_rd_atomic(rc, packet);
		else if (packet->opcode == RV_WRITE_ONLY && packet->solicited &&
			 resp->owed != resp->head)
			rv_rc_answer_keepalive(rc, packet->psn);
		else if (!rv_rc_take_offer(rc, packet) && resp->syndrome == 0)
			resp->syndrome = rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY ?
						 RV_ACK :
						 RV_SYNDROME_DUPLICATE;
		return false;
	}
	if ((rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) && !resp->nak_sent &&
	    rv_rc_buffer_request(rc, packet))
		return false;
	counters[RV_DROP_OUT_OF_ORDER]++;
	if (!resp->nak_sent) {
		resp->nak_sent = true;
		resp->early_psn = packet->psn;
		resp->syndrome = RV_NAK_SEQUENCE;
	}
	return false;
}

/* The packet that was refused or missing has come. */
static __rte_noinline void
fill_hole(struct rv_responder *resp, uint32_t psn)
{
	if (resp->reordering)
		resp->deferred |= RV_DEFER_REORDER;
	/* A NAK that has not left yet is still needed, for the early packet that was dropped. */
	if (!resp->nak_sent || (resp->syndrome == RV_NAK_SEQUENCE && psn != resp->early_psn))
		return;
	resp->nak_sent = false;
	if (resp->syndrome != 0)
		resp->syndrome = RV_ACK;
}

static __rte_always_inline bool
check_psn(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (unlikely(rv_psn_distance(rc->resp.expected, packet->psn) != 0))
		return take_unexpected(rc, packet);
	if (unlikely(rc->resp.nak_sent || rc->resp.reordering))
		fill_hole(&rc->resp, packet->psn);
	return true;
}

/* A message is one ONLY packet, or FIRST, any MIDDLE and LAST of one operation. */
static __rte_always_inline bool
check_opcode(struct rv_rc *rc, uint16_t flags)
{
	if (unlikely(rc->resp.operation != (flags & RV_OP_FIRST ? 0 : flags & RV_OP_MESSAGE)))
		return rv_rc_refuse(rc, RV_NAK_INVALID_REQUEST,
				    "the peer sent opcodes out of order");
	return true;
}

static __rte_always_inline bool
check_length(struct rv_rc *rc, const struct rv_packet *packet, uint16_t flags)
{
	if (unlikely(!rv_fits_mtu(&rc->qp, packet, flags)))
		return rv_rc_refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"a packet's length does not fit the path MTU: set the same one at both ends");
	return true;
}

static inline bool
queue_rnr_nak(struct rv_responder *resp)
{
	resp->nak_sent = true;
	resp->syndrome = RV_RNR_NAK | resp->min_rnr_timer;
	return false;
}

static __rte_always_inline bool
check_receive(struct rv_rc *rc, uint16_t flags)
{
	return !(flags & (RV_OP_SEND | RV_OP_IMM)) || likely(rv_qp_has_receive(&rc->qp)) ||
	       queue_rnr_nak(&rc->resp);
}

/* An empty pool holds the peer back as a missing receive does, even within a message. */
static bool
add_to_mbufs(struct rv_rc *rc, const struct rv_packet *packet)
{
	int ret = rv_qp_add_payload(&rc->qp, packet, true);

	if (unlikely(ret == -EMSGSIZE))
		return refuse_receive(rc, ROVE_WC_LOC_LEN_ERR, RV_NAK_INVALID_REQUEST,
				      "a message needs more than the 65,535 mbufs of a chain");
	return likely(ret == 0) || queue_rnr_nak(&rc->resp);
}

static __rte_always_inline bool
execute_send(struct rv_rc *rc, const struct rv_packet *packet, uint16_t flags, uint32_t offset)
{
	const struct rv_recv_wqe *wqe = rv_qp_oldest_recv(&rc->qp);

	if (unlikely(packet->payload_len > wqe->length - offset))
		return refuse_receive(
			rc, ROVE_WC_LOC_LEN_ERR, RV_NAK_INVALID_REQUEST,
			flags & INTO_MBUFS ?
				"a message is longer than the receive posted for it: even with an mbuf_pool, the lengths in the receive's list must cover the message" :
				"a message is longer than the receive posted for it");
	if (flags & INTO_MBUFS)
		return add_to_mbufs(rc, packet);
	if (unlikely(!rv_scatter(rc->qp.recv_pd, wqe->sge, offset, packet->payload,
				 packet->payload_len)))
		return refuse_receive(rc, ROVE_WC_LOC_PROT_ERR, RV_NAK_REMOTE_OPERATION,
				      rv_qp_note_bad_recv(&rc->qp));
	return true;
}

static __rte_noinline bool
write_indirect(struct rv_rc *rc, const struct rv_packet *packet, struct rv_range range)
{
	const char *reason;

	if (rv_write(rc->qp.pd, &rc->qp.windows, range, 0, packet->payload, packet->payload_len))
		return true;
	reason = rv_qp_note_refusal(
		&rc->qp,
		"the peer's RDMA WRITE names memory that its rkey does not grant, or that is not mapped");
	if (packet->flags & RV_OP_IMM)
		return refuse_receive(rc, ROVE_WC_LOC_ACCESS_ERR, RV_NAK_REMOTE_ACCESS, reason);
	return rv_rc_refuse(rc, RV_NAK_REMOTE_ACCESS, reason);
}

static __rte_always_inline bool
execute_write(struct rv_rc *rc, const struct rv_packet *packet, uint16_t flags)
{
	struct rv_responder *resp = &rc->resp;
	struct rv_range range = {resp->va, resp->left, resp->rkey, ROVE_ACCESS_REMOTE_WRITE};
	uint32_t len = packet->payload_len;

	if (flags & RV_OP_FIRST)
		range = rv_write_target(packet);
	if (unlikely(!(rc->qp.access & ROVE_ACCESS_REMOTE_WRITE)))
		return rv_rc_refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"the peer sent an RDMA WRITE, which the QP's access flags do not allow");
	if (unlikely(!rv_write_adds_up(range.length, len, flags)))
		return rv_rc_refuse(rc, RV_NAK_INVALID_REQUEST,
				    "the packets of an RDMA WRITE do not add up to its length");
	/* An empty WRITE names no memory, so its key is not looked up. */
	if (unlikely(len == 0))
		return true;
	if (!(flags & RV_OP_LAST)) {
		resp->va = range.addr + len;
		resp->left = range.length - len;
		resp->rkey = range.key;
	}

	if (likely(rv_write_direct(&rc->qp, range, packet->payload, len, flags)))
		return true;
	return write_indirect(rc, packet, range);
}

static __rte_always_inline bool
complete_receive(struct rv_rc *rc, const struct rv_packet *packet, uint16_t flags, uint32_t length)
{
	uint32_t immediate =
		flags & (RV_OP_IMM | RV_OP_INVALIDATE) ? rv_packet_immediate(packet) : 0;
	const char *refusal;
	struct rove_wc *wc;

	if ((flags & RV_OP_INVALIDATE) &&
	    (refusal = rv_window_invalidate(rc->qp.pd, &rc->qp.windows, be32toh(immediate))) !=
		    NULL)
		return refuse_receive(rc, ROVE_WC_MW_BIND_ERR, RV_NAK_REMOTE_ACCESS, refusal);
	wc = rv_qp_complete_recv(&rc->qp,
				 flags & RV_OP_SEND ? ROVE_WC_RECV : ROVE_WC_RECV_RDMA_WITH_IMM,
				 length, packet->solicited);
	/* A message whose completion is lost must not be acknowledged. */
	if (unlikely(wc == NULL)) {
		rv_qp_fail_overrun(&rc->qp);
		return stop(rc, RV_NAK_REMOTE_OPERATION, NULL);
	}
	if (flags & INTO_MBUFS)
		wc->mbuf = rv_qp_take_message(&rc->qp);
	if (flags & RV_OP_IMM) {
		wc->flags = ROVE_WC_WITH_IMM;
		wc->imm_data = immediate;
	} else if (flags & RV_OP_INVALIDATE) {
		wc->flags = ROVE_WC_WITH_INV;
		wc->invalidated_rkey = be32toh(immediate);
	}
	return true;
}

/* The callers pass constant `flags` where they can, and so get code for just that opcode. */
static __rte_always_inline void
respond(struct rv_rc *rc, const struct rv_packet *packet, uint16_t flags)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t offset = flags & RV_OP_FIRST ? 0 : resp->received;

	if (!check_psn(rc, packet) || !check_opcode(rc, flags))
		return;
	if (!(flags & RV_OP_MESSAGE)) {
		rv_rc_execute_rd_atomic(rc, packet);
		return;
	}
	if (!check_length(rc, packet, flags) || !check_receive(rc, flags) ||
	    !(flags & RV_OP_SEND ? execute_send(rc, packet, flags, offset) :
				   execute_write(rc, packet, flags)))
		return;

	if (flags & RV_OP_LAST) {
		if ((flags & (RV_OP_SEND | RV_OP_IMM)) &&
		    !complete_receive(rc, packet, flags, offset + packet->payload_len))
			return;
		resp->operation = 0;
		resp->msn++;
	} else {
		resp->operation = flags & RV_OP_MESSAGE;
		resp->received = offset + packet->payload_len;
	}
	resp->expected++;
	if (packet->ack_req)
		rv_rc_queue_ack(resp);
}

static __rte_noinline void
respond_to_any(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (unlikely(packet->flags & RV_OP_CONTROL))
		rv_rc_take_control(rc, packet);
	else
		respond(rc, packet, packet->flags | (rc->qp.mbuf_pool != NULL ? INTO_MBUFS : 0));
}

static __rte_always_inline void
take_request(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (packet->opcode == rc->resp.plain_send)
		respond(rc, packet, RV_OP_SEND | RV_OP_ONLY);
	else if (packet->opcode == RV_WRITE_ONLY)
		respond(rc, packet, RV_OP_WRITE | RV_OP_ONLY);
	else
		respond_to_any(rc, packet);
}

void
rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet)
{
	take_request(rc, packet);
}

unsigned int
rv_rc_take_predicted(struct rv_rc *rc, struct rv_burst burst, struct rv_packet *packet)
{
	struct rv_prediction prediction = rv_predict_from(burst.frame->data, packet);
	const struct rv_frame *next = burst.frame + 1;
	unsigned int count;

	prediction.icrc_checked = rc->qp.ctx->icrcs_checked;
	while (next < burst.end &&
	       (count = rv_rc_take_batch(rc, burst.frame, (struct rv_burst){next, burst.end},
					 packet, &prediction)) > 0)
		next += count;
	for (; next < burst.end && next->len == burst.frame->len && rc->qp.state != ROVE_QPS_ERR &&
	       rv_parse_predicted(&prediction, next->data, packet);
	     next++) {
		rv_prefetch_ahead(next, burst.end);
		take_request(rc, packet);
	}
	count = next - burst.frame - 1;
	rc->qp.heard += count;
	rc->qp.ctx->counters[RV_RX_PACKETS] += count;
	return count;
}
