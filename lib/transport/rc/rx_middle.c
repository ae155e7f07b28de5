/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Places a run of a long message's middle packets with one key check, under one fault handler. Each
 * payload is copied while the next packet's ICRC is computed, and so only after its own has passed.
 * A run only ever succeeds. The first packet that needs anything more is left to the usual path.
 */

#include "transport/rc/requester.h"
#include "transport/rc/responder.h"

/* A shorter run would not repay its set-up. */
#define MIN_RUN 2

struct run {
	const struct rv_prediction *prediction;
	const struct rv_frame *frames;
	uint32_t count;
	uint32_t len; /* of each payload */
	bool ipv6, ack_req;
	volatile uint32_t placed; /* a page fault must not lose this */
};

/* Finds up to `most` frames that are like `packet`, from `psn` on. Returns whether it is worth it.
 */
static bool
find_run(struct run *run, struct rv_burst burst, const struct rv_packet *packet,
	 const struct rv_prediction *prediction, uint32_t psn, uint32_t most)
{
	const struct rv_frame *frames = burst.frame;
	uint32_t count, words = 0;

	most = RTE_MIN(most, (uint32_t)(burst.end - frames));
	for (count = 0; count < most; count++, psn++) {
		uint32_t word;

		if (frames[count].len < prediction->icrc + RV_ICRC_LEN ||
		    !rv_headers_match(prediction, frames[count].data, packet->ipv6))
			break;
		word = be32toh(rv_load32(frames[count].data + prediction->psn));
		if ((word ^ psn) & RV_PSN_MASK)
			break;
		words |= word;
	}
	*run = (struct run){prediction,
			    frames,
			    count,
			    packet->payload_len,
			    packet->ipv6,
			    words & RV_BTH_ACK_REQ,
			    0};
	return count >= MIN_RUN;
}

static inline const uint8_t *
payload_of(const struct run *run, uint32_t index)
{
	return run->frames[index].data + run->prediction->payload;
}

static void
copy_all(struct run *run, uint8_t *to)
{
	for (uint32_t i = 0; i < run->count; run->placed = ++i, to += run->len) {
		memcpy(to, payload_of(run, i), run->len);
		atomic_signal_fence(memory_order_seq_cst);
	}
}

static void
check_and_copy_all(struct run *run, uint8_t *to)
{
	const size_t ip = run->prediction->ip, icrc = run->prediction->icrc;
	const uint8_t *frame = run->frames[0].data;
	uint32_t crc = rv_icrc.packet(frame + ip, icrc - ip, run->ipv6);

	for (uint32_t i = 0; ~crc == rv_load32(frame + icrc); run->placed = ++i, to += run->len) {
		if (i + 1 == run->count) {
			memcpy(to, payload_of(run, i), run->len);
			atomic_signal_fence(memory_order_seq_cst);
			run->placed = run->count;
			return;
		}
		frame = run->frames[i + 1].data;
		crc = rv_icrc.packet_and_copy(frame + ip, icrc - ip, run->ipv6, to,
					      payload_of(run, i));
	}
}

/* Returns the number of packets that it has placed, end to end from `to`. That may be NULL. */
static __rte_noinline uint32_t
place(struct run *run, uint8_t *to)
{
	if (to != NULL)
		(void)RV_CATCH_FAULT(run->prediction->icrc_checked ? copy_all : check_and_copy_all,
				     run, to);
	return run->placed;
}

unsigned int
rv_rc_take_middle_requests(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet,
			   const struct rv_prediction *prediction)
{
	struct rv_responder *resp = &rc->resp;
	const struct rv_qp *qp = &rc->qp;
	const unsigned int shift = qp->mtu_shift;
	struct run run;
	uint32_t count;

	if (packet->payload_len != qp->mtu || resp->nak_sent || resp->reordering ||
	    qp->state == ROVE_QPS_ERR)
		return 0;
	if (packet->opcode == RV_WRITE_MIDDLE) {
		struct rv_range range = {resp->va, resp->left, resp->rkey,
					 ROVE_ACCESS_REMOTE_WRITE};

		if (resp->operation != RV_OP_WRITE || !(qp->access & ROVE_ACCESS_REMOTE_WRITE) ||
		    !find_run(&run, burst, packet, prediction, resp->expected,
			      (resp->left - 1) >> shift))
			return 0;
		count = place(&run, rv_direct(qp->pd, range));
		resp->va += count << shift;
		resp->left -= count << shift;
	} else {
		const struct rv_recv_wqe *wqe = rv_qp_oldest_recv(qp);

		if (resp->operation != RV_OP_SEND || qp->mbuf_pool != NULL ||
		    !find_run(&run, burst, packet, prediction, resp->expected,
			      (wqe->length - resp->received) >> shift))
			return 0;
		count = place(&run, rv_list_direct(qp->recv_pd, wqe->sge, resp->received,
						   run.count << shift, ROVE_ACCESS_LOCAL_WRITE));
	}
	resp->received += count << shift;
	resp->expected += count;
	if (count > 0 && run.ack_req)
		rv_rc_queue_ack(resp);
	return count;
}

/* The middle responses that come next, after `done` responses to a READ. Its segments have ends. */
static uint32_t
middles_due(const struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t done)
{
	const uint32_t in_segment = done % RV_RC_READ_SEGMENT;
	uint32_t most =
		RTE_MIN(rv_rc_packets(rc, wqe->length) - done, RV_RC_READ_SEGMENT - in_segment) - 1;

	if (wqe->opcode != ROVE_WR_RDMA_READ || in_segment == 0)
		return 0;
	return RTE_MIN(most, rc->req.unsent - rc->req.unacked);
}

unsigned int
rv_rc_take_middle_responses(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet)
{
	struct rv_prediction prediction = rv_predict_from(burst.frame->data, packet);
	const struct rv_send_wqe *wqe = rv_qp_oldest_send(&rc->qp);
	const uint32_t unacked = rc->req.unacked, done = unacked - rc->req.oldest_psn;
	const unsigned int shift = rc->qp.mtu_shift;
	struct run run;
	uint32_t count;

	prediction.icrc_checked = rc->qp.ctx->icrcs_checked;
	burst.frame++;
	if (packet->payload_len != rc->qp.mtu || packet->solicited || rc->slow.recovery != NULL ||
	    rc->qp.state == ROVE_QPS_ERR || unacked == rc->req.unsent ||
	    !find_run(&run, burst, packet, &prediction, unacked, middles_due(rc, wqe, done)))
		return 0;
	count = place(&run, rv_list_direct(rc->qp.pd, wqe->sge, done << shift, run.count << shift,
					   ROVE_ACCESS_LOCAL_WRITE));
	if (count > 0)
		rv_rc_note_progress(rc, unacked + count);
	rc->qp.heard += count;
	rc->qp.ctx->counters[RV_RX_PACKETS] += count;
	return count;
}
