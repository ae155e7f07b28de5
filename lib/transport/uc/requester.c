/* SPDX-License-Identifier: BSD-3-Clause */
/* UC's requester. A request completes once its last packet is built. A step returns false to stop.
 */

#include "mem/payload.h"
#include "queue/segment.h"
#include "transport/uc/uc.h"

/* Requests wait about three seconds for the path, which is looked up again at each interval. */
#define PATH_INTERVAL_NS 100000000
#define MOST_PATH_WAITS 30

static int
post_one(struct rv_qp *qp, const struct rove_send_wr *wr)
{
	if (unlikely(wr->opcode > ROVE_WR_SEND_WITH_IMM) && wr->opcode != ROVE_WR_LOCAL_INV &&
	    wr->opcode != ROVE_WR_BIND_MW)
		return rv_fail(
			EINVAL,
			"a UC QP has no READ, atomic, FLUSH or SEND with invalidate: use RC");
	return rv_wq_post_send(&qp->sq, wr, rv_qp_send_flags(qp));
}

int
rv_uc_post(struct rv_uc *uc, const struct rove_send_wr *wr, unsigned int count)
{
	for (unsigned int posted = 0; posted < count; posted++) {
		int ret = post_one(&uc->qp, &wr[posted]);

		if (unlikely(ret < 0))
			return posted > 0 ? (int)posted : ret;
	}
	return count;
}

static bool
complete(struct rv_uc *uc)
{
	uc->sent = 0;
	return rv_qp_finish_send(&uc->qp);
}

static __rte_cold bool
refuse(struct rv_uc *uc, enum rove_wc_status status, const char *reason)
{
	uc->sent = 0;
	return rv_qp_refuse_send(&uc->qp, status, reason);
}

/* In the end the messages are dropped, as the network would drop them. */
static __rte_cold bool
await_path(struct rv_uc *uc)
{
	struct rv_qp *qp = &uc->qp;

	if (uc->waits < MOST_PATH_WAITS) {
		qp->deadline = qp->ctx->now + rv_ticks(qp->ctx, PATH_INTERVAL_NS);
		return false;
	}
	if (qp->sq_end - qp->sq.tail == 1)
		uc->waits = 0;
	qp->ctx->counters[RV_DROP_UNRESOLVED]++;
	return complete(uc);
}

/* After a fault the packet is tried again, on the slow path. */
static bool
send_packet(struct rv_uc *uc, const struct rv_send_wqe *wqe)
{
	struct rv_qp *qp = &uc->qp;
	uint32_t len = RTE_MIN(wqe->length - uc->sent, (uint32_t)qp->mtu);
	struct rv_segment segment = {wqe->opcode, RV_SERVICE_UC, uc->sent + len == wqe->length,
				     uc->sent, len};
	struct rv_head head = rv_segment_head(qp, wqe, segment, uc->next & RV_PSN_MASK);
	const uint8_t *payload = rv_segment_payload(qp, wqe, uc->sent, len);
	struct rv_staging staging;
	uint8_t *frame;

	if (unlikely(payload == NULL))
		return refuse(uc, ROVE_WC_LOC_PROT_ERR, rv_qp_note_bad_send(qp));
	if (unlikely(!qp->path.resolved))
		return await_path(uc);
	frame = rv_ctx_reserve(qp->ctx, &qp->path, &head);
	if (unlikely(frame == NULL))
		return false;
	rv_segment_put_extensions(staging.extension, wqe, segment);
	if (unlikely(!rv_payload_build(frame, &qp->path, &head, &staging, payload))) {
		rv_wqe_note_fault(qp->pd, wqe, uc->sent);
		return false;
	}
	uc->next++;
	uc->sent += len;
	return !segment.last || complete(uc);
}

static bool
advance(struct rv_uc *uc)
{
	const struct rv_send_wqe *wqe = rv_qp_oldest_send(&uc->qp);
	const char *refusal;

	if (likely(rv_wr_kinds[wqe->opcode].class == RV_WR_DATA))
		return send_packet(uc, wqe);
	refusal = rv_qp_execute_local(&uc->qp, wqe);
	return refusal == NULL ? complete(uc) : refuse(uc, ROVE_WC_MW_BIND_ERR, refusal);
}

void
rv_uc_send_requests(struct rv_uc *uc, unsigned int budget)
{
	while (advance(uc) && rv_uc_has_requests(uc) && --budget > 0)
		;
	if (unlikely(uc->qp.draining))
		rv_qp_check_drained(&uc->qp);
}

bool
rv_uc_is_bulk(const struct rv_uc *uc, uint32_t threshold)
{
	const struct rv_qp *qp = &uc->qp;
	bool bulk = qp->sq_end - qp->sq.tail > threshold;

	for (uint32_t i = qp->sq.tail; i != qp->sq_end && !bulk; i++)
		bulk = ((const struct rv_send_wqe *)rv_wq_at(&qp->sq, i))->length >
		       threshold * qp->mtu;
	return bulk;
}
