/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a simulated connection. It runs its own script, and receives for its peer's. */
#ifndef RV_TEST_SIM_END_H
#define RV_TEST_SIM_END_H

#include "network.h"
#include "script.h"

struct end {
	struct host *host;
	struct end *peer;
	struct rove_pd *pd;
	struct rove_cq *send_cq, *recv_cq;
	struct rove_srq *srq; /* or NULL */
	struct rove_qp *qp;
	/* Its script's local arena and its peer's remote arena; then both again, for windows. */
	struct rove_mr *mrs[4];
	struct rove_mw *mws[2];
	uint32_t psn;
	uint8_t depth;	    /* of the peer's READs and atomics */
	bool bound;	    /* the window for the peer has been bound */
	bool drained;	    /* it is in SQD */
	double post_chance; /* the chance that it posts in a step */
	struct script script;
	/* Positions in its own script (the first two) and in its peer's. */
	unsigned int posted, completed, receives_posted, received;
};

/* Between two random hosts, which may be the same one, with random attributes. */
void ends_connect(struct network *network, struct end *one, struct end *other);
void ends_destroy(struct end *one, struct end *other);

/* Takes and checks completions, and posts some more. Returns true once all is done. */
bool end_run(struct end *end);

#endif
