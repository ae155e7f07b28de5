/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns whether the program's next call comes soon enough for frames to wait for it. */

#include "progress/coalesce.h"

#define LONGEST_WAIT_US 20
/* An event loop does its own work between two posts. */
#define LONGEST_TURN_US 400
#define FIRST_PENALTY 16
#define MAX_CHANCES_SKIPPED 65536u

void
vb_coalesce_judge(struct vb_worker *worker)
{
	struct vb_coalescing *self = &worker->coalescing;
	uint64_t longest_us = worker->has_event_loop ? LONGEST_TURN_US : LONGEST_WAIT_US;

	if (likely(rte_rdtsc() - self->since <= vb_process.clock_hz / US_PER_S * longest_us)) {
		self->penalty = self->penalty * 7 / 8;
	} else {
		self->penalty = RTE_MIN(2 * self->penalty + FIRST_PENALTY, MAX_CHANCES_SKIPPED);
		self->chances_to_skip = self->penalty;
		self->waits = 0;
	}
}
