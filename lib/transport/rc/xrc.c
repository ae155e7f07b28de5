/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's packet path: adds SRQ numbers to requests, and gives RC's responder each request's SRQ. */

#include "transport/rc/xrc.h"
#include "transport/rc/responder.h"
#include "transport/rc/xrc_relay.h"

int
rv_xrc_post(struct rv_xrc *xrc, const struct rove_send_wr *wr, unsigned int count)
{
	struct rv_qp *qp = &xrc->rc.qp;

	if (unlikely(qp->type == ROVE_QPT_XRC_RECV))
		return rv_fail(EINVAL, "an XRC target cannot send: post to an XRC_SEND QP");
	for (unsigned int posted = 0; posted < count; posted++) {
		int ret = rv_wq_post_send(&qp->sq, &wr[posted], rv_qp_send_flags(qp) | RV_SEND_XRC);

		if (unlikely(ret < 0))
			return posted > 0 ? (int)posted : ret;
		rv_wqe_set_srqn(rv_wq_at(&qp->sq, qp->sq.head - 1),
				wr[posted].remote_srqn & RV_QPN_MASK);
	}
	return count;
}

static struct rove_srq *
find_srq(const struct rv_xrc *xrc, uint32_t srqn)
{
	struct rove_srq *srq = xrc->rc.qp.ctx->srqs.objects[srqn % RV_MAX_XRC_SRQ];

	return srq != NULL && srq->num == srqn && srq->domain == xrc->target->domain ? srq : NULL;
}

const struct rove_pd *
rv_xrc_pd(const struct rv_rc *rc, uint32_t srqn)
{
	const struct rove_srq *srq = find_srq(container_of(rc, const struct rv_xrc, rc), srqn);

	return srq != NULL ? srq->pd : rc->qp.pd;
}

void
rv_xrc_leave_srq(struct rv_xrc *xrc)
{
	struct rv_qp *qp = &xrc->rc.qp;

	qp->srq = NULL;
	qp->recv_cq = NULL;
	qp->recv_pd = qp->pd;
	qp->rq.tail = qp->rq.head;
	xrc->rc.resp.operation = 0;
}

/* The QP's own receive queue has one slot, which is large enough for any SRQ's request. */
static bool
enter_srq(struct rv_xrc *xrc, uint32_t srqn)
{
	struct rove_srq *srq = find_srq(xrc, srqn);
	struct rv_qp *qp = &xrc->rc.qp;

	if (unlikely(srq == NULL))
		return rv_rc_refuse(&xrc->rc, RV_NAK_INVALID_REQUEST, RV_XRC_NO_SUCH_SRQ);
	if (unlikely(xrc->rc.resp.operation != 0 && srq != qp->srq))
		return rv_rc_refuse(&xrc->rc, RV_NAK_INVALID_REQUEST, RV_XRC_SRQ_CHANGED);
	qp->srq = srq;
	qp->recv_cq = srq->cq;
	qp->pd = qp->recv_pd = srq->pd;
	qp->rq.stride = srq->rq.stride;
	return true;
}

/* Only the expected packet is executed, so no other needs its SRQ. */
void
rv_xrc_execute(struct rv_xrc *xrc, const struct rv_packet *packet)
{
	struct rv_rc *rc = &xrc->rc;

	if (rv_psn_distance(rc->resp.expected, packet->psn) != 0 || enter_srq(xrc, packet->srqn))
		rv_rc_request(rc, packet);
	rc->qp.pd = &xrc->target->domain->pd;
}

/* Afterwards the packet is RC's in all but its flag RV_OP_XRC. */
static void
strip(struct rv_packet *packet)
{
	packet->opcode -= RV_SERVICE_XRC;
	if (packet->flags & RV_OP_RESPONSE)
		return;
	packet->srqn = be32toh(rv_load32(packet->extension)) & RV_QPN_MASK;
	packet->extension += RV_XRCETH_LEN;
}

enum rv_counter
rv_xrc_receive(struct rv_xrc *xrc, struct rv_packet *packet, struct rv_burst *burst __rte_unused)
{
	struct rv_rc *rc = &xrc->rc;
	bool response = packet->flags & RV_OP_RESPONSE, control = packet->flags & RV_OP_CONTROL;
	enum rv_counter verdict;

	if (likely(!control)) {
		if (unlikely(!(packet->flags & RV_OP_XRC)))
			return RV_DROP_BAD_OPCODE;
		strip(packet);
		if (response == (rc->qp.type == ROVE_QPT_XRC_RECV))
			return response && xrc->target->relay != NULL ?
				       rv_relay_response(xrc, packet) :
				       RV_DROP_BAD_OPCODE;
	}
	verdict = rv_qp_admit(&rc->qp, packet);
	if (unlikely(verdict == RV_DROP_WRONG_ADDRESS))
		verdict = rv_spray_admit(rc, packet);
	if (unlikely(verdict != RV_RX_PACKETS))
		return verdict;
	if (unlikely(rv_packet_is_marked(packet)))
		rv_rc_take_ecn_mark(rc, packet);
	if (response)
		rv_rc_response(rc, packet);
	else if (unlikely(control))
		rv_rc_request(rc, packet);
	else if (!rv_xrc_may_relay(xrc) || !rv_relay_request(xrc, packet))
		rv_xrc_execute(xrc, packet);
	return RV_RX_PACKETS;
}
