/* SPDX-License-Identifier: BSD-3-Clause */
/* UC's control operations: they set a connection up, describe it, and clear it. */

#include "transport/uc/uc.h"

static void
reset(struct rv_qp *qp)
{
	struct rv_uc *uc = container_of(qp, struct rv_uc, qp);

	rv_qp_reset(qp);
	uc->next = uc->sent = uc->waits = 0;
	uc->expected = uc->received = uc->operation = 0;
}

static void
modify(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_uc *uc = container_of(qp, struct rv_uc, qp);

	if (mask & ROVE_QP_RQ_PSN)
		uc->expected = attr->rq_psn;
	if (mask & ROVE_QP_SQ_PSN)
		uc->next = attr->sq_psn;
	/* In SQD, only a message that has begun is finished. */
	qp->sq_end = attr->state == ROVE_QPS_RTS ? qp->sq.head : qp->sq.tail + (uc->sent > 0);
}

static void
query(const struct rv_qp *qp, struct rove_qp_attr *attr)
{
	const struct rv_uc *uc = container_of(qp, const struct rv_uc, qp);

	attr->rq_psn = uc->expected;
	attr->sq_psn = uc->next & RV_PSN_MASK;
}

/* The only deadline is that of a wait for the path. As a timeout, it has the route checked. */
static bool
expire(struct rv_qp *qp, bool peer_paused __rte_unused)
{
	qp->deadline = RV_NEVER;
	container_of(qp, struct rv_uc, qp)->waits++;
	return true;
}

static void
follow_path(struct rv_qp *qp)
{
	if (!qp->path.resolved)
		return;
	qp->deadline = RV_NEVER;
	container_of(qp, struct rv_uc, qp)->waits = 0;
}

const struct rv_transport rv_uc_transport = {
	.name = "UC",
	.connected = true,
	.service = RV_SERVICE_UC,
	.transitions =
		{
			RV_TRANSITION(RESET, INIT, ROVE_QP_ACCESS_FLAGS, 0),
			RV_TRANSITION(INIT, INIT, 0, ROVE_QP_ACCESS_FLAGS),
			RV_TRANSITION(INIT, RTR, RV_QP_PEER, ROVE_QP_ACCESS_FLAGS),
			RV_TRANSITION(RTR, RTS, ROVE_QP_SQ_PSN, ROVE_QP_ACCESS_FLAGS),
			RV_TRANSITION(RTS, RTS, 0, ROVE_QP_ACCESS_FLAGS),
			RV_TRANSITION(RTS, SQD, 0, ROVE_QP_EN_SQD_ASYNC_NOTIFY),
			RV_TRANSITION(SQD, RTS, 0, ROVE_QP_ACCESS_FLAGS),
			RV_TRANSITION(SQD, SQD, 0, ROVE_QP_ACCESS_FLAGS | ROVE_QP_AV),
			RV_TRANSITION(SQE, RTS, 0, ROVE_QP_ACCESS_FLAGS),
		},
	.reset = reset,
	.modify = modify,
	.query = query,
	.expire = expire,
	.follow_path = follow_path,
};
