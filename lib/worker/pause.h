/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells when a peer on this host is paused: its process exists, but does not poll. An adapter would
 * go on acknowledging for such a process, so its silence must not cost a QP any retries.
 */
#ifndef RV_WORKER_PAUSE_H
#define RV_WORKER_PAUSE_H

#include "os/timer_wheel.h"

struct rove_qp;
struct rv_worker;

/* What is known of the process in another slot. */
struct rv_pause_slot {
	uint64_t sent;	 /* when the latest ping was sent */
	uint64_t asked;	 /* when that ping was last seen unanswered */
	uint64_t polled; /* the process has polled since this time */
	int socket;
	bool present;
};

struct rv_pauses {
	bool started;
	int listener; /* for the pings of others, or -1 */
	struct rv_timer timer;
	struct rv_pause_slot slots[RV_SLOTS];
};

int rv_pauses_start(struct rv_worker *worker);
void rv_pauses_stop(struct rv_worker *worker);

/* Whether the QP's timeout is due, and its peer may have been paused throughout. */
bool rv_pause_excuses_timeout(struct rove_qp *qp);

#endif
