/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a QP on its worker. Only the thread that owns the worker may call these. */
#ifndef RV_WORKER_QP_H
#define RV_WORKER_QP_H

#include "worker/worker.h"

extern const char *const rv_qp_state_names[RV_QP_STATES];

/* Sends any pending acknowledgement, stops the QP's scheduling and timer, and enters RESET. */
void rv_qp_disconnect(struct rove_qp *qp);
/* As rove_qp_modify(), with a whole struct. */
int rv_qp_modify(struct rove_qp *qp, struct rove_qp_attr attr, uint32_t mask);
/* Sends the responses that a connection owes, before it ends. */
void rv_qp_send_last(struct rove_qp *qp);
/* Moves the QP to the error state. */
void rv_qp_abort(struct rove_qp *qp, const char *reason);

static inline bool
rv_qp_can_recover_selectively(const struct rove_qp *qp)
{
	return qp->base.reliable &&
	       !(qp->base.type == ROVE_QPT_XRC_RECV && rv_xrc_may_relay(&qp->xrc));
}

/* These two only read, so telemetry calls them too. */
struct rove_qp_attr rv_qp_describe(const struct rove_qp *qp);
struct rv_progress rv_qp_inspect(const struct rove_qp *qp);

#endif
