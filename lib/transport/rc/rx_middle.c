/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Places a run of a long message's middle packets with one key check, under one fault handler. Each
 * payload is copied while the next packet's ICRC is computed, and so only after its own has passed.
 * A run only ever succeeds. The first packet that needs anything more is left to the usual path.
 *
 * A run that comes beyond a hole waits in the reorder buffer unread, and is checked and placed in
 * the same way once the hole is filled. So its payloads too pass through the cache only once.
 */

#include "transport/rc/recovery.h"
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

/*
 * Buffers the frames that follow `packet`, if that is the last in `reorder`, up to the PSN `end`.
 * Their headers equal those of a checked packet, so an error can be only in a payload. A packet
 * that fails later is recovered slowly, by a probe. So a link that has corrupted any has all
 * checked at once.
 */
static __rte_noinline unsigned int
buffer_run(struct rv_ctx *ctx, struct rv_reorder_buffer *reorder, struct rv_burst burst,
	   const struct rv_packet *packet, const struct rv_prediction *prediction, uint32_t end)
{
	struct rv_prediction unchecked = *prediction;
	struct rv_packet next = *packet;
	const struct rv_frame *frame = burst.frame;
	uint32_t psn =
		reorder->runs.count > 0 ? reorder->runs.at[reorder->runs.count - 1].end : end;

	if (prediction->icrc_checked || ctx->rx_burst == NULL ||
	    ctx->counters[RV_DROP_BAD_ICRC] > 0 || packet->payload_len < RV_SHORTEST_KEPT ||
	    rv_psn_distance(packet->psn, psn) != 1)
		return 0;
	unchecked.icrc_checked = true;
	while (frame < burst.end && rv_psn_before(psn, end) &&
	       frame->len >= prediction->icrc + RV_ICRC_LEN &&
	       rv_parse_predicted(&unchecked, frame->data, &next) &&
	       rv_psn_distance(psn++, next.psn) == 0 &&
	       rv_reorder_append_unchecked(reorder, ctx, &next, frame->data))
		frame++;
	return frame - burst.frame;
}

static __rte_always_inline unsigned int
place_requests(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet,
	       const struct rv_prediction *prediction)
{
	struct rv_responder *resp = &rc->resp;
	const struct rv_qp *qp = &rc->qp;
	const unsigned int shift = qp->mtu_shift;
	struct run run;
	uint32_t count;

	if (packet->payload_len != qp->mtu || resp->nak_sent || qp->state == ROVE_QPS_ERR)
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

unsigned int
rv_rc_take_middle_requests(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet,
			   const struct rv_prediction *prediction)
{
	unsigned int count = place_requests(rc, burst, packet, prediction);

	if (likely(!rc->resp.reordering))
		return count;
	rc->resp.deferred |= RV_DEFER_REORDER;
	return count ?:
		       buffer_run(rc->qp.ctx, rc->slow.reorder, burst, packet, prediction,
				  rc->resp.expected + RV_RC_SPAN);
}

/* The middle responses that come next, after `done` responses to a READ. Its segments have ends. */
static uint32_t
middles_due(const struct rv_rc *rc, const struct rv_send_wqe *wqe, uint32_t done)
{
	const uint32_t in_segment = done & rc->slow.segment_mask;
	uint32_t most =
		RTE_MIN(rv_rc_packets(rc, wqe->length) - done, rv_rc_segment_left(rc, done)) - 1;

	if (wqe->opcode != ROVE_WR_RDMA_READ || in_segment == 0)
		return 0;
	return RTE_MIN(most, rc->req.unsent - rc->req.unacked);
}

static __rte_always_inline unsigned int
place_responses(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet,
		const struct rv_prediction *prediction)
{
	const struct rv_send_wqe *wqe = rv_qp_oldest_send(&rc->qp);
	const uint32_t unacked = rc->req.unacked, done = unacked - rc->req.oldest_psn;
	const unsigned int shift = rc->qp.mtu_shift;
	struct run run;
	uint32_t count;

	if (packet->payload_len != rc->qp.mtu || rc->qp.state == ROVE_QPS_ERR ||
	    unacked == rc->req.unsent ||
	    !find_run(&run, burst, packet, prediction, unacked, middles_due(rc, wqe, done)))
		return 0;
	count = place(&run, rv_list_direct(rc->qp.pd, wqe->sge, done << shift, run.count << shift,
					   ROVE_ACCESS_LOCAL_WRITE));
	if (count > 0)
		rv_rc_note_progress(rc, unacked + count);
	return count;
}

unsigned int
rv_rc_take_middle_responses(struct rv_rc *rc, struct rv_burst burst, const struct rv_packet *packet)
{
	struct rv_prediction prediction = rv_predict_from(burst.frame->data, packet);
	uint32_t count;

	prediction.icrc_checked = rc->qp.ctx->icrcs_checked;
	burst.frame++;
	if (packet->solicited || rv_rc_is_rereading(rc))
		return 0;
	count = place_responses(rc, burst, packet, &prediction);
	if (unlikely(rc->slow.recovery != NULL) && count == 0)
		count = buffer_run(rc->qp.ctx, &rc->slow.recovery->responses, burst, packet,
				   &prediction, rc->req.unsent);
	rc->qp.heard += count;
	rc->qp.ctx->counters[RV_RX_PACKETS] += count;
	return count;
}

/* Leaves a packet that the run did not take to the usual path, or drops it. */
static void
check_first(struct rv_ctx *ctx, struct rv_reorder_buffer *reorder,
	    const struct rv_prediction *prediction)
{
	struct rv_reorder_entry *first = reorder->first;

	if (rv_parse_predicted(prediction, prediction->frame, &first->packet)) {
		first->unchecked = NULL;
		return;
	}
	ctx->counters[RV_DROP_BAD_ICRC]++;
	rv_reorder_drop_first(reorder, ctx);
}

void
rv_rc_take_unchecked(struct rv_rc *rc, struct rv_reorder_buffer *reorder)
{
	const struct rv_reorder_entry *entry = reorder->first;
	const struct rv_packet *packet = &entry->packet;
	const struct rv_prediction prediction = rv_predict_from(entry->unchecked, packet);
	struct rv_frame frames[RV_BURST];
	struct rv_burst burst = {frames, frames};
	unsigned int count = 0;

	/* A checked packet starts each run, so all up to the next one are of one length. */
	do {
		frames[count++] = (struct rv_frame){(uint8_t *)entry->unchecked,
						    prediction.icrc + RV_ICRC_LEN};
		entry = entry->next;
	} while (count < RV_BURST && entry != NULL && entry->unchecked != NULL);
	burst.end += count;
	count = packet->flags & RV_OP_RESPONSE ? place_responses(rc, burst, packet, &prediction) :
						 place_requests(rc, burst, packet, &prediction);
	if (count == 0)
		check_first(rc->qp.ctx, reorder, &prediction);
	reorder->credit -= RTE_MIN(count, reorder->credit);
	while (count-- > 0)
		rv_reorder_drop_first(reorder, rc->qp.ctx);
}
