/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts work requests. */

#include <errno.h>

#include "diag/error.h"
#include "engine/worker.h"

/* What is posted in the error state is flushed at once. */
static inline int
finish(struct rove_qp *qp, unsigned int posted, int refusal)
{
	if (unlikely(qp->rc.qp.state == ROVE_QPS_ERR))
		rv_qp_fail(&qp->rc.qp, NULL);
	return posted > 0 ? (int)posted : refusal;
}

int
rove_post_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count)
{
	uint16_t flags = qp->flags & ROVE_QP_SIGNAL_ALL ? ROVE_SEND_SIGNALED : 0;
	struct rv_worker *worker = qp->worker;
	struct rv_rc *rc = &qp->rc;
	unsigned int posted = 0;
	int ret = 0;

	if (unlikely(rc->qp.state < ROVE_QPS_RTS))
		return rv_fail(EINVAL, "a send was posted before the QP was moved to RTS");
	while (posted < count && (ret = rv_wq_post_send(&rc->qp.sq, &wr[posted], flags)) == 0)
		posted++;
	rv_rc_send_requests(rc, RV_BURST);
	rv_worker_flush(worker);

	/* The last turn may have been long ago. The clock is read now, with the frames on their
	 * way. */
	if (rc->req.deadline == RV_NEVER) {
		worker->turn.now = rv_worker_clock(worker);
		rv_rc_restart_timer(rc);
	}
	rv_worker_schedule(qp);
	return finish(qp, posted, ret);
}

int
rove_post_recv(struct rove_qp *qp, const struct rove_recv_wr *wr, unsigned int count)
{
	unsigned int posted = 0;
	int ret = 0;

	if (unlikely(qp->rc.qp.state == ROVE_QPS_RESET))
		return rv_fail(EINVAL, "a receive was posted before the QP was moved to INIT");
	while (posted < count && (ret = rv_wq_post_recv(&qp->rc.qp.rq, &wr[posted])) == 0)
		posted++;
	return finish(qp, posted, ret);
}
