/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's rails, which are pairs of a local port and an address of the peer. A QP that sprays has a
 * route for each. Until a second one has answered, it migrates as any other does: see remote.h.
 */
#ifndef RV_WORKER_RAILS_H
#define RV_WORKER_RAILS_H

#include "transport/rc/spray.h"
#include "worker/worker.h"

extern const struct rv_rail_ops rv_rail_ops;

/* Call when the QP has a new peer. Its route then migrates with the others to that peer. */
void rv_rails_connect(struct rove_qp *qp);
/* Call when the peer is silent, so that a QP which cannot fail over by itself migrates. */
void rv_rails_suspect(struct rove_qp *qp);
/* The same for any QP that has no request outstanding, and so no timer. */
void rv_rails_suspect_idle(struct rove_qp *qp);
/* Returns the QP to the one path of its address vector, if it sprays. */
void rv_rails_close(struct rove_qp *qp);
/* Has each rail's route and neighbour checked soon, since the QP has timed out. */
void rv_rails_recheck(struct rove_qp *qp);
/* Puts a list of the QP's paths, if it has several, before the last error's message. */
void rv_rails_explain(const struct rove_qp *qp);

struct rv_path_summary {
	const char *port, *state;
	struct in6_addr local, peer;
	uint16_t src_port;
	uint64_t packets, round_trip_ns;
};

/* Telemetry calls these two from another thread. The memory stays until the worker closes. */

/* Returns false if the QP has no such path. */
bool rv_rails_describe(const struct rove_qp *qp, unsigned int index,
		       struct rv_path_summary *summary);

static inline struct rv_spray *
rv_qp_spray(const struct rove_qp *qp)
{
	return qp->base.reliable ? __atomic_load_n(&qp->rc.slow.spray, __ATOMIC_RELAXED) : NULL;
}

#endif
