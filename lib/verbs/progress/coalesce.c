/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns whether the program's next call comes soon enough for frames to wait for it. */

#include "progress/coalesce.h"

#define LONGEST_WAIT_US 20
/* An event loop does its own work between two posts. */
#define LONGEST_TURN_US 400

static const struct vb_backoff_rule rule = {.first = 16, .most = 65536, .decay = 8};

void
vb_coalesce_judge(struct vb_worker *worker)
{
	struct vb_coalescing *self = &worker->coalescing;
	uint64_t longest_us = worker->has_event_loop ? LONGEST_TURN_US : LONGEST_WAIT_US;

	if (likely(rte_rdtsc() - self->since <= vb_process.clock_hz / US_PER_S * longest_us)) {
		vb_backoff_succeed(&self->backoff, rule);
	} else {
		vb_backoff_fail(&self->backoff, rule);
		self->waits = 0;
	}
}
