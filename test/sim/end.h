/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a simulated connection. It runs its own script, and receives for its peer's. */
#ifndef RV_TEST_SIM_END_H
#define RV_TEST_SIM_END_H

#include "network.h"
#include "script.h"

/* Where the peer's requests are executed. An XRC end has several, which may be in other processes.
 */
struct place {
	struct rove_pd *pd;
	struct rove_mr *mr; /* of the peer's remote arena */
	struct rove_cq *cq;
	struct rove_xrcd *xrcd;	       /* or NULL */
	struct rove_srq *srq;	       /* or NULL */
	unsigned int posted, received; /* positions in the peer's script */
};

struct end {
	struct host *host;
	struct end *peer;
	struct rove_pd *pd; /* its first place's */
	struct rove_cq *send_cq;
	struct rove_qp *qp, *responder; /* they differ in XRC */
	unsigned int place_count;
	struct place places[MAX_PLACES];
	struct rove_mr *mr; /* of its script's local arena */
	/* That arena, and its peer's remote arena, each with a window. */
	struct rove_mr *window_mrs[2];
	struct rove_mw *mws[2];
	uint32_t psn;
	uint8_t depth; /* of the peer's READs and atomics */
	bool bound;    /* the window for the peer has been bound */
	bool drained;  /* it is in SQD */
	/* The first operation that was posted once both ends sprayed, or MAX_OPERATIONS. */
	unsigned int first_sprayed;
	unsigned int last_clock_read; /* the operation that has last read the clock */
	double post_chance;	      /* the chance that it posts in a step */
	struct script script;
	unsigned int posted, completed; /* positions in its own script */
};

/* By RC or XRC, with random attributes, between two hosts that may be the same one. */
void ends_connect(struct host *hosts[2], struct end *one, struct end *other);
void ends_destroy(struct end *one, struct end *other);

/* Takes and checks completions, and posts some more. Returns true once all is done. */
bool end_run(struct end *end);

#endif
