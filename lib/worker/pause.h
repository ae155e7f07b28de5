/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells when a peer on this host is paused: its process exists, but does not poll. An adapter would
 * go on acknowledging for such a process, so its silence must not cost a QP any retries.
 */
#ifndef RV_WORKER_PAUSE_H
#define RV_WORKER_PAUSE_H

#include <stdbool.h>
#include <stdint.h>

#include "queue/link_ops.h"

struct rove_qp;

/* What is known of the process in another slot. */
struct rv_pause_slot {
	uint64_t sent;	 /* when the latest ping was sent */
	uint64_t asked;	 /* when that ping was last seen unanswered */
	uint64_t polled; /* the process has polled since this time */
	bool present;
};

struct rv_pauses {
	struct rv_pause_slot slots[RV_SLOTS];
};

/* Whether the QP's timeout is due, and its peer may have been paused throughout. */
bool rv_pause_excuses_timeout(struct rove_qp *qp);

#endif
