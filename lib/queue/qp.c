/* SPDX-License-Identifier: BSD-3-Clause */
/* The states that every transport shares: reset, drained and error. */

#include "queue/qp.h"

#include "queue/mbufs.h"

void
rv_qp_reclaim(const struct rv_qp *qp, const struct rv_send_wqe *wqe)
{
	if (wqe->flags & ROVE_SEND_MBUF)
		rv_message_free(rv_wqe_mbuf(wqe));
	else if (wqe->flags & RV_SEND_EXTBUF)
		qp->ctx->tx_ops->reclaim(qp->ctx->tx_ops, wqe->tx_seq);
}

void
rv_qp_reset(struct rv_qp *qp)
{
	while (!rv_wq_empty(&qp->sq))
		rv_qp_reclaim(qp, rv_wq_at(&qp->sq, qp->sq.tail++));
	rv_message_free(rv_qp_take_message(qp));
	qp->state = ROVE_QPS_RESET;
	qp->access = 0;
	qp->failure = NULL;
	qp->draining = false;
	qp->deadline = RV_NEVER;
	qp->sq_end = qp->sq.head = qp->sq.tail = 0;
	qp->rq.head = qp->rq.tail = 0;
	qp->heard = qp->dest_qpn = qp->mtu = qp->mtu_shift = qp->modes = 0;
	qp->path = (struct rv_path){0};
	rv_windows_release(qp->pd, &qp->windows);
}

void
rv_qp_fail_send(struct rv_qp *qp, enum rove_wc_status status)
{
	rv_qp_complete_send(qp, status);
}

void
rv_qp_flush_sends(struct rv_qp *qp)
{
	while (!rv_wq_empty(&qp->sq))
		rv_qp_fail_send(qp, ROVE_WC_WR_FLUSH_ERR);
	qp->sq_end = qp->sq.tail;
}

bool
rv_qp_refuse_send(struct rv_qp *qp, enum rove_wc_status status, const char *reason)
{
	qp->state = ROVE_QPS_SQE;
	qp->failure = reason;
	qp->ctx->counters[RV_QP_ERRORS]++;
	rv_qp_fail_send(qp, status);
	rv_qp_flush_sends(qp);
	return false;
}

void
rv_qp_fail_recv(struct rv_qp *qp, enum rove_wc_status status)
{
	struct rove_wc *wc = rv_qp_complete_recv(qp, ROVE_WC_RECV, 0, true);

	if (wc != NULL)
		wc->status = status;
}

void
rv_qp_fail(struct rv_qp *qp, const char *reason)
{
	if (qp->state != ROVE_QPS_ERR) {
		qp->state = ROVE_QPS_ERR;
		qp->failure = reason;
		qp->draining = false;
		qp->deadline = RV_NEVER;
		qp->ctx->counters[RV_QP_ERRORS]++;
		if (qp->ctx->on_qp_error != NULL)
			qp->ctx->on_qp_error(qp);
		if (qp->srq != NULL)
			rv_event_raise(&qp->events, ROVE_EVENT_QP_LAST_WQE_REACHED);
	}
	rv_qp_flush_sends(qp);
	while (!rv_wq_empty(&qp->rq))
		rv_qp_fail_recv(qp, ROVE_WC_WR_FLUSH_ERR);
	rv_message_free(rv_qp_take_message(qp));
}

const char *
rv_qp_note_refusal(struct rv_qp *qp, const char *reason)
{
	qp->refusal = *rv_last_refusal();
	qp->refusal.reason = reason;
	return reason;
}

const char *
rv_qp_note_bad_send(struct rv_qp *qp)
{
	return rv_qp_note_refusal(
		qp,
		"a send request names memory that its lkey does not grant, or that is not mapped");
}

const char *
rv_qp_note_bad_recv(struct rv_qp *qp)
{
	return rv_qp_note_refusal(
		qp,
		"a receive request names memory that its lkey does not grant for writing, or that is not mapped");
}

const char *
rv_qp_execute_local(struct rv_qp *qp, const struct rv_send_wqe *wqe)
{
	if (wqe->opcode == ROVE_WR_LOCAL_INV)
		return rv_window_invalidate(qp->pd, NULL, be32toh(wqe->imm_data));
	return rv_window_bind(qp->pd, &qp->windows,
			      &(struct rv_bind){wqe->rkey, wqe->bind.lkey, wqe->bind.access,
						wqe->remote_addr, wqe->bind.length});
}

void
rv_wqe_note_fault(const struct rove_pd *pd, const struct rv_send_wqe *wqe, uint32_t offset)
{
	if (!(wqe->flags & (ROVE_SEND_INLINE | ROVE_SEND_MBUF)))
		rv_list_note_fault(pd, wqe->sge, offset);
}

void
rv_qp_fail_overrun(struct rv_qp *qp)
{
	rv_event_raise(&qp->events, ROVE_EVENT_QP_FATAL);
	rv_qp_fail(qp, "its completion queue overran: poll that more often, or make it larger");
}

void
rv_qp_establish(struct rv_qp *qp)
{
	if (qp->state == ROVE_QPS_RTR)
		rv_event_raise(&qp->events, ROVE_EVENT_COMM_EST);
	if (qp->type == ROVE_QPT_RC)
		qp->ctx->on_first_packet(qp);
}

void
rv_qp_check_drained(struct rv_qp *qp)
{
	if (qp->draining && qp->sq.tail == qp->sq_end) {
		qp->draining = false;
		rv_event_raise(&qp->events, ROVE_EVENT_SQ_DRAINED);
	}
}
