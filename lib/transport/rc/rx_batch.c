/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executes a run of short SENDs or WRITEs with the same headers as one receive batch. The batch
 * goes through each stage together: headers, ICRCs, and then memory. It only ever succeeds. The
 * first packet that needs anything more is left to responder.c.
 */

#include "transport/rc/responder.h"

/* A batch is read twice, so it must fit the first-level cache. */
#define MAX_PAYLOAD 240
#define MIN_BATCH 3
#define MAX_BATCH 32

static_assert(MAX_PAYLOAD < RV_MIN_MTU, "a batch does not check lengths against the path MTU");

struct batch {
	/* The ICRC of each packet, after that of the packet which was validated before the batch.
	 */
	const uint8_t *icrcs[1 + MAX_BATCH];
	size_t count;
	size_t padded_len; /* of each payload, which ends at the ICRC */
	uint32_t len;
	bool ack_req;
};

/* The most packets that the QP can take without an RNR NAK, an overrun or a notification. */
static size_t
room_for(const struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_responder *resp = &rc->resp;
	const struct rv_qp *qp = &rc->qp;
	const struct rove_cq *cq = qp->recv_cq;
	uint32_t receives = qp->rq.head - qp->rq.tail, held = cq->head - cq->tail;

	if (packet->payload_len - 1 >= MAX_PAYLOAD || resp->nak_sent || resp->reordering ||
	    resp->operation != 0 || qp->state == ROVE_QPS_ERR)
		return 0;
	if (packet->opcode == RV_WRITE_ONLY)
		return qp->access & ROVE_ACCESS_REMOTE_WRITE ? MAX_BATCH : 0;
	if (packet->opcode != resp->plain_send || held >= cq->room ||
	    cq->arming > (packet->solicited ? RV_UNARMED : RV_ARMED_SOLICITED))
		return 0;
	return RTE_MIN(receives, cq->room - held);
}

/* Collects the frames that have the predicted length and headers, and the next PSNs. */
static __rte_noinline void
collect(struct batch *restrict batch, uint32_t len, const struct rv_frame *frames, size_t most,
	const struct rv_prediction *prediction, uint32_t psn)
{
	const struct rv_headers headers = rv_headers_of(prediction->frame, prediction->psn);
	const size_t psn_offset = prediction->psn, icrc_offset = prediction->icrc;
	uint32_t words = 0;
	size_t count;

	batch->icrcs[0] = prediction->frame + icrc_offset;
	for (count = 0; count < most; count++, psn++) {
		const uint8_t *frame = frames[count].data;
		uint32_t word;

		if (frames[count].len != len ||
		    !rv_headers_equal(headers, rv_headers_of(frame, psn_offset)))
			break;
		word = be32toh(rv_load32(frame + psn_offset));
		if ((word ^ psn) & RV_PSN_MASK)
			break;
		/* Without these, each later stage would wait for its cache lines one by one. */
		rv_prefetch_ahead(frames + count, frames + most);
		rte_prefetch0(frame + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(frame + icrc_offset);
		words |= word;
		batch->icrcs[1 + count] = frame + icrc_offset;
	}
	batch->count = count;
	batch->ack_req = words & RV_BTH_ACK_REQ;
}

/* These two return the number of packets that they have executed. */

static __rte_noinline size_t
execute_writes(const struct rove_pd *pd, const struct batch *batch)
{
	const uint32_t len = batch->len;
	struct rv_span span = {0};
	uint64_t key_and_length = 0; /* those of `span`, as on the wire */
	size_t done;

	for (done = 0; done < batch->count; done++) {
		const uint8_t *payload = batch->icrcs[1 + done] - batch->padded_len;
		const uint8_t *reth = payload - sizeof(struct rv_reth);
		uint64_t va = be64toh(rv_load64(reth)), word = rv_load64(reth + sizeof(va));

		if (unlikely(word != key_and_length)) {
			if ((uint32_t)be64toh(word) != len)
				break;
			span = rv_span_of(pd, be64toh(word) >> 32, ROVE_ACCESS_REMOTE_WRITE, len);
			key_and_length = word;
		}
		if (unlikely(!rv_span_has(span, va) ||
			     !rv_try_copy(rv_span_memory(span, va), payload, len, true)))
			break;
	}
	return done;
}

static __rte_noinline size_t
execute_sends(struct rv_qp *qp, const struct batch *batch)
{
	struct rove_cq *cq = qp->recv_cq;
	struct rove_wc wc = {.timestamp = *qp->ctx->stamp,
			     .qp_num = qp->num,
			     .byte_len = batch->len,
			     .opcode = ROVE_WC_RECV};
	const struct rv_wq rq = qp->rq;
	const uint32_t len = batch->len;
	struct rv_span span = {0};
	uint64_t length_and_key = 0; /* those of `span`, as in a list's entry */
	uint32_t done;

	for (done = 0; done < batch->count; done++) {
		const struct rv_recv_wqe *wqe = rv_wq_at(&rq, rq.tail + done);
		const struct rove_sge *sge = wqe->sge;

		/* An empty list has no first entry. */
		if (unlikely(wqe->length == 0))
			break;
		if (unlikely(rv_sge_length_and_key(sge) != length_and_key)) {
			if (sge->length < len)
				break;
			span = rv_span_of(qp->recv_pd, sge->lkey, ROVE_ACCESS_LOCAL_WRITE,
					  sge->length);
			length_and_key = rv_sge_length_and_key(sge);
		}
		if (unlikely(!rv_span_has(span, sge->addr) ||
			     !rv_try_copy(rv_span_memory(span, sge->addr),
					  batch->icrcs[1 + done] - batch->padded_len, len, false)))
			break;
		wc.wr_id = wqe->wr_id;
		cq->entries[(cq->head + done) & cq->mask] = wc;
	}
	qp->rq.tail += done;
	cq->head += done;
	return done;
}

unsigned int
rv_rc_take_batch(struct rv_rc *rc, const struct rv_frame *known, struct rv_burst burst,
		 const struct rv_packet *packet, const struct rv_prediction *prediction)
{
	size_t most = RTE_MIN(burst.end - burst.frame, MAX_BATCH), room, done;
	struct rv_responder *resp = &rc->resp;
	struct batch batch;

	if (packet->opcode == RV_WRITE_MIDDLE || packet->opcode == RV_SEND_MIDDLE)
		return rv_rc_take_middle_requests(rc, burst, packet, prediction);
	if (most < MIN_BATCH || (room = room_for(rc, packet)) < MIN_BATCH)
		return 0;
	collect(&batch, known->len, burst.frame, RTE_MIN(most, room), prediction, resp->expected);
	if (batch.count < MIN_BATCH)
		return 0;
	batch.len = packet->payload_len;
	batch.padded_len = prediction->icrc - prediction->payload;
	if (!prediction->icrc_checked)
		batch.count =
			rv_icrc.match(batch.icrcs, batch.count, prediction->icrc - prediction->psn);
	done = packet->opcode == RV_WRITE_ONLY ? execute_writes(rc->qp.pd, &batch) :
						 execute_sends(&rc->qp, &batch);
	resp->expected += done;
	resp->msn += done;
	if (done > 0 && batch.ack_req)
		rv_rc_queue_ack(resp);
	return done;
}
