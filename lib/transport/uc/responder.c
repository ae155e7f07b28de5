/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UC's responder. After a missing or invalid packet it drops the rest of that message, and keeps
 * the receive for the next. Each step returns the packet's counter.
 */

#include "queue/mbufs.h"
#include "queue/placement.h"
#include "transport/uc/uc.h"

/* A receive that is too short is used up, as in UD, so that the program learns of it. */
static enum rv_counter
place_send(struct rv_uc *uc, const struct rv_packet *packet)
{
	struct rv_qp *qp = &uc->qp;
	const struct rv_recv_wqe *wqe = rv_qp_oldest_recv(qp);

	if (unlikely(packet->payload_len > wqe->length - uc->received)) {
		rv_qp_fail_recv(qp, ROVE_WC_LOC_LEN_ERR);
		return RV_DROP_REFUSED;
	}
	if (qp->mbuf_pool != NULL)
		return rv_qp_add_payload(qp, packet, true) == 0 ? RV_RX_PACKETS :
								  RV_DROP_NO_RECEIVE;
	if (likely(rv_scatter(qp->recv_pd, wqe->sge, uc->received, packet->payload,
			      packet->payload_len)))
		return RV_RX_PACKETS;
	rv_qp_fail_recv(qp, ROVE_WC_LOC_PROT_ERR);
	rv_qp_fail(qp, rv_qp_note_bad_recv(qp));
	return RV_DROP_REFUSED;
}

static enum rv_counter
place_write(struct rv_uc *uc, const struct rv_packet *packet)
{
	struct rv_qp *qp = &uc->qp;
	uint32_t len = packet->payload_len;

	if (packet->flags & RV_OP_FIRST)
		uc->left = rv_write_target(packet);
	if (unlikely(!(qp->access & ROVE_ACCESS_REMOTE_WRITE) ||
		     !rv_write_adds_up(uc->left.length, len, packet->flags)))
		return RV_DROP_REFUSED;
	if (len > 0 && !rv_write_direct(qp, uc->left, packet->payload, len, packet->flags) &&
	    !rv_write(qp->pd, &qp->windows, uc->left, 0, packet->payload, len))
		return RV_DROP_REFUSED;
	uc->left.addr += len;
	uc->left.length -= len;
	return RV_RX_PACKETS;
}

static void
complete_receive(struct rv_uc *uc, const struct rv_packet *packet)
{
	struct rv_qp *qp = &uc->qp;
	uint32_t immediate = packet->flags & RV_OP_IMM ? rv_packet_immediate(packet) : 0;
	struct rove_wc *wc = rv_qp_complete_recv(
		qp, packet->flags & RV_OP_SEND ? ROVE_WC_RECV : ROVE_WC_RECV_RDMA_WITH_IMM,
		uc->received, packet->solicited);

	if (unlikely(wc == NULL)) {
		rv_qp_fail_overrun(qp);
		return;
	}
	if (qp->mbuf_pool != NULL)
		wc->mbuf = rv_qp_take_message(qp);
	if (packet->flags & RV_OP_IMM) {
		wc->flags = ROVE_WC_WITH_IMM;
		wc->imm_data = immediate;
	}
}

static void
end_message(struct rv_uc *uc)
{
	uc->operation = uc->received = 0;
	if (unlikely(uc->qp.arriving != NULL))
		rv_message_free(rv_qp_take_message(&uc->qp));
}

/* The first packet of a message may have any PSN. The others must follow it without a gap. */
static enum rv_counter
execute(struct rv_uc *uc, const struct rv_packet *packet)
{
	uint16_t flags = packet->flags;
	bool takes_receive = flags & (RV_OP_SEND | RV_OP_IMM);
	enum rv_counter verdict;

	if (flags & RV_OP_FIRST)
		end_message(uc);
	else if (unlikely(packet->psn != uc->expected || uc->operation != (flags & RV_OP_MESSAGE)))
		return RV_DROP_OUT_OF_ORDER;
	uc->expected = (packet->psn + 1) & RV_PSN_MASK;
	uc->operation = flags & RV_OP_MESSAGE;
	if (unlikely(!rv_fits_mtu(&uc->qp, packet, flags)))
		return RV_DROP_BAD_LENGTH;
	if (takes_receive && unlikely(!rv_qp_has_receive(&uc->qp)))
		return RV_DROP_NO_RECEIVE;
	verdict = flags & RV_OP_SEND ? place_send(uc, packet) : place_write(uc, packet);
	uc->received += packet->payload_len;
	if (likely(verdict == RV_RX_PACKETS) && takes_receive && (flags & RV_OP_LAST))
		complete_receive(uc, packet);
	return verdict;
}

enum rv_counter
rv_uc_receive(struct rv_uc *uc, const struct rv_packet *packet, struct rv_burst *burst __rte_unused)
{
	enum rv_counter verdict =
		packet->flags & RV_OP_UC ? rv_qp_admit(&uc->qp, packet) : RV_DROP_BAD_OPCODE;

	if (unlikely(verdict != RV_RX_PACKETS))
		return verdict;
	verdict = execute(uc, packet);
	if (unlikely(verdict != RV_RX_PACKETS) || (packet->flags & RV_OP_LAST))
		end_message(uc);
	return verdict;
}
