/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder: checks each request packet, executes it, completes it, and notes the answer. */

#include "rc/rc.h"

#define MESSAGE_OPERATIONS (RV_OP_SEND | RV_OP_WRITE)

/* Each step below returns false once it has dealt with the packet. */

static __rte_cold bool
refuse(struct rv_rc *rc, enum rv_syndrome syndrome, const char *reason)
{
	rc->resp.answer = syndrome;
	rv_qp_fail(&rc->qp, reason);
	return false;
}

/* The same, where the posted receive is at fault and must say so. */
static __rte_cold bool
refuse_receive(struct rv_rc *rc, enum rove_wc_status status, enum rv_syndrome syndrome,
	       const char *reason)
{
	rv_qp_complete_recv(&rc->qp, &(struct rove_wc){.status = status, .opcode = ROVE_WC_RECV});
	return refuse(rc, syndrome, reason);
}

/* All the packets of a burst share one answer, and a NAK says more than an ACK. */
static inline void
acknowledge(struct rv_responder *resp)
{
	if (resp->answer == 0)
		resp->answer = RV_ACK;
}

static __rte_cold bool
take_unexpected(struct rv_rc *rc, uint32_t psn)
{
	struct rv_responder *resp = &rc->resp;
	uint64_t *counters = rc->qp.turn->counters;

	if (rv_psn_distance(resp->expected, psn) >= RV_PSN_HALF) {
		counters[RV_DROP_DUPLICATE]++;
		acknowledge(resp);
		return false;
	}
	counters[RV_DROP_OUT_OF_ORDER]++;
	if (!resp->naked) {
		resp->naked = true;
		resp->early_psn = psn;
		resp->answer = RV_NAK_SEQUENCE;
	}
	return false;
}

/* The packet that was refused or missing has come. */
static __rte_cold void
end_gap(struct rv_responder *resp, uint32_t psn)
{
	/* A NAK that has not left yet is still needed, for the early packet that was dropped. */
	if (resp->answer == RV_NAK_SEQUENCE && psn != resp->early_psn)
		return;
	resp->naked = false;
	if (resp->answer != 0)
		resp->answer = RV_ACK;
}

static inline bool
check_psn(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (unlikely(rv_psn_distance(rc->resp.expected, packet->psn) != 0))
		return take_unexpected(rc, packet->psn);
	if (unlikely(rc->resp.naked))
		end_gap(&rc->resp, packet->psn);
	return true;
}

/* A message is one ONLY packet, or FIRST, any MIDDLE and LAST of one operation. */
static inline bool
check_opcode(struct rv_rc *rc, const struct rv_packet *packet)
{
	uint16_t operation = packet->flags & MESSAGE_OPERATIONS;

	if (unlikely(operation == 0 || (packet->flags & RV_OP_INVALIDATE)))
		return refuse(rc, RV_NAK_INVALID_REQUEST,
			      "the peer asked for an operation other than SEND and RDMA WRITE");
	if (unlikely(rc->resp.operation != (packet->flags & RV_OP_FIRST ? 0 : operation)))
		return refuse(rc, RV_NAK_INVALID_REQUEST, "the peer sent opcodes out of order");
	return true;
}

/* Every packet but the last carries exactly the path MTU, and only an ONLY may be empty. */
static inline bool
check_length(struct rv_rc *rc, const struct rv_packet *packet)
{
	uint32_t mtu = rv_rc_mtu(rc);
	uint32_t least = packet->flags & RV_OP_LAST ? !(packet->flags & RV_OP_FIRST) : mtu;

	if (unlikely(packet->payload_len < least || packet->payload_len > mtu))
		return refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"a packet's length does not fit the path MTU: set the same one at both ends");
	return true;
}

static inline bool
check_receive(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (likely(!rv_wq_empty(&rc->qp.rq)) || !(packet->flags & (RV_OP_SEND | RV_OP_IMM)))
		return true;
	rc->resp.naked = true;
	rc->resp.answer = RV_RNR_NAK | rc->resp.min_rnr_timer;
	return false;
}

static inline bool
execute_send(struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_recv_wqe *wqe = rv_wq_at(&rc->qp.rq, rc->qp.rq.tail);
	struct rv_piece pieces[RV_MAX_SGE];
	unsigned int count;

	if (unlikely(packet->payload_len > wqe->length - rc->resp.received))
		return refuse_receive(rc, ROVE_WC_LOC_LEN_ERR, RV_NAK_INVALID_REQUEST,
				      "a message is longer than the receive posted for it");
	count = rv_sgl_resolve(rc->qp.pd, wqe->sge, rc->resp.received, packet->payload_len,
			       ROVE_ACCESS_LOCAL_WRITE, pieces);
	if (unlikely(count == 0))
		return refuse_receive(
			rc, ROVE_WC_LOC_PROT_ERR, RV_NAK_REMOTE_OPERATION,
			"a receive request names memory that its lkey does not grant for writing");
	rv_scatter(pieces, count, packet->payload);
	return true;
}

static inline bool
execute_write(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	bool last = packet->flags & RV_OP_LAST;
	uint32_t left;
	uint8_t *to;

	if (packet->flags & RV_OP_FIRST) {
		const struct rv_reth *reth = (const void *)packet->extension;

		resp->va = be64toh(reth->va);
		resp->rkey = be32toh(reth->rkey);
		resp->length = be32toh(reth->length);
	}
	if (unlikely(!(rc->qp.access & ROVE_ACCESS_REMOTE_WRITE)))
		return refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"the peer sent an RDMA WRITE, which the QP's access flags do not allow");
	left = resp->length - resp->received;
	if (unlikely(resp->length > RV_MAX_MESSAGE ||
		     (last ? packet->payload_len != left : packet->payload_len >= left)))
		return refuse(rc, RV_NAK_INVALID_REQUEST,
			      "the packets of an RDMA WRITE do not add up to its length");
	/* An empty WRITE names no memory, so its key is not looked up. */
	if (unlikely(left == 0))
		return true;

	to = rv_region_resolve(rc->qp.pd, resp->rkey, resp->va, resp->length,
			       ROVE_ACCESS_REMOTE_WRITE);
	if (unlikely(to == NULL))
		return refuse(rc, RV_NAK_REMOTE_ACCESS,
			      "the peer's RDMA WRITE names memory that its rkey does not grant");
	if (last)
		rv_copy_last_byte_last(to + resp->received, packet->payload, packet->payload_len);
	else
		memcpy(to + resp->received, packet->payload, packet->payload_len);
	return true;
}

static inline bool
complete_message(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rove_wc wc = {
		.byte_len = rc->resp.received,
		.opcode = packet->flags & RV_OP_SEND ? ROVE_WC_RECV : ROVE_WC_RECV_RDMA_WITH_IMM,
	};

	if (packet->flags & RV_OP_IMM) {
		wc.flags = ROVE_WC_WITH_IMM;
		wc.imm_data = rv_packet_immediate(packet);
	}
	/* A message whose completion is lost must not be acknowledged. */
	if ((packet->flags & (RV_OP_SEND | RV_OP_IMM)) &&
	    unlikely(!rv_qp_complete_recv(&rc->qp, &wc)))
		return refuse(rc, RV_NAK_REMOTE_OPERATION, RV_OVERRUN);
	rc->resp.operation = 0;
	rc->resp.received = 0;
	rc->resp.msn++;
	return true;
}

void
rv_rc_request(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;

	if (!check_psn(rc, packet) || !check_opcode(rc, packet) || !check_length(rc, packet) ||
	    !check_receive(rc, packet))
		return;
	if (!(packet->flags & RV_OP_SEND ? execute_send(rc, packet) : execute_write(rc, packet)))
		return;

	resp->operation = packet->flags & MESSAGE_OPERATIONS;
	resp->received += packet->payload_len;
	if ((packet->flags & RV_OP_LAST) && !complete_message(rc, packet))
		return;
	resp->expected++;
	if (packet->ack_req)
		acknowledge(resp);
}
