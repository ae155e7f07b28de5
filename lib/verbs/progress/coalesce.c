/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns whether the program's next call comes soon enough for frames to wait for it. */

#include "progress/coalesce.h"

#define LONGEST_WAIT_US 20
#define FIRST_PENALTY 16
#define MAX_CHANCES_SKIPPED 65536u

void
vb_coalesce_judge(struct vb_coalescing *self)
{
	if (likely(rte_rdtsc() - self->since <= vb_process.clock_hz / US_PER_S * LONGEST_WAIT_US)) {
		self->penalty -= self->penalty > 0;
	} else {
		self->penalty = RTE_MIN(2 * self->penalty + FIRST_PENALTY, MAX_CHANCES_SKIPPED);
		self->chances_to_skip = self->penalty;
		self->waits = 0;
	}
}
