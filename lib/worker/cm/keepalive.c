/* SPDX-License-Identifier: BSD-3-Clause */
/* Ends a connection whose peer leaves keepalives unanswered, or whose QP has failed. */

#include "worker/cm/manager.h"
#include "worker/rails.h"

/* An unanswered keepalive is repeated this often in each interval, and this often in all. */
#define PROBES_PER_INTERVAL 4
#define MAX_PROBES 8

/* NULL if the QP is gone, or belongs to another worker. */
static struct rove_qp *
find_qp(const struct rove_cm_id *id)
{
	return rv_worker_find(rv_manager_of(id)->worker, id->base.own_qpn);
}

static bool
is_watched(const struct rove_cm_id *id)
{
	return id->keepalive.interval != 0 && id->base.state == RV_CM_ESTABLISHED;
}

uint64_t
rv_keepalive_due(const struct rove_cm_id *id)
{
	return is_watched(id) ? id->keepalive.due : RV_NEVER;
}

/* Silence is measured in probes and not by the clock, since we may have been paused ourselves. */
void
rv_keepalive_expire(struct rove_cm_id *id)
{
	struct rv_keepalive *keepalive = &id->keepalive;
	struct rv_ctx *ctx = id->base.cm->ctx;
	struct rove_qp *qp = find_qp(id);

	keepalive->due = ctx->now + keepalive->interval;
	if (qp == NULL || rv_transport_of(qp)->send_keepalive == NULL)
		return;
	if (qp->base.state == ROVE_QPS_ERR) {
		rv_cm_lose_peer(&id->base, -ECONNABORTED);
	} else if (qp->base.heard != keepalive->heard || qp->base.state < ROVE_QPS_RTS) {
		keepalive->heard = qp->base.heard;
		keepalive->probes = 0;
	} else if (keepalive->probes++ == MAX_PROBES) {
		rv_cm_lose_peer(&id->base, -ETIMEDOUT);
	} else {
		keepalive->due = ctx->now + keepalive->interval / PROBES_PER_INTERVAL;
		if (keepalive->probes > 1)
			rv_rails_suspect_idle(qp);
		rv_transport_of(qp)->send_keepalive(&qp->base);
		ctx->must_flush = true;
	}
}

/*
 * The transport is still at work, so the connection is ended by the timer. The status is set now,
 * so that a DREQ which arrives first does not hide the cause.
 */
void
rv_keepalive_note_qp_error(struct rv_qp *base)
{
	struct rove_qp *qp = container_of(base, struct rove_qp, base);
	struct rove_cm_id *id;

	if (qp->cm_backref == NULL)
		return;
	id = container_of(qp->cm_backref, struct rove_cm_id, qp);
	if (!is_watched(id))
		return;
	id->base.status = -ECONNABORTED;
	id->keepalive.due = 0;
	rv_timer_set(&qp->worker->wheel, &id->timer, 0);
}
