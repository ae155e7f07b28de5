/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes of a QP that sprays: one for each pair of a local port and an address of the peer. */
#ifndef RV_WORKER_RAILS_H
#define RV_WORKER_RAILS_H

#include "transport/rc/spray.h"
#include "worker/worker.h"

extern const struct rv_rail_ops rv_rail_ops;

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
