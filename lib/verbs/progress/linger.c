/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns whether a reply follows each WRITE, and waits for it. */

#include "progress/linger.h"

#include "objects/objects.h"

/* Long enough for a reply that has to wait for the peer's progress thread. */
#define TIMEOUT_NS 200000
/* A longer wait may be for a frame that the program did not need. Each costs one credit. */
#define CHEAP_NS 5000
#define CREDIT 16
#define MAX_HINTS_SKIPPED 1023u

struct vb_linger vb_linger;

void
vb_linger_hint(void)
{
	if (!vb_progress.wrote)
		return;
	vb_progress.wrote = false;
	if (vb_linger.hints_to_skip > 0)
		vb_linger.hints_to_skip--;
	else
		vb_linger.credit = CREDIT;
}

/* Returns false if nothing has come by `end`. */
static bool
await_frame(uint64_t end)
{
	while (vb_process.device != NULL && vb_clock_ns() < end) {
		if (rove_poll(vb_process.device) > 0)
			return true;
		vb_progress_count_poll(true);
		if (unlikely(vb_lock_is_wanted())) {
			vb_unlock();
			vb_relock();
		}
	}
	return false;
}

void
vb_linger_wait(void)
{
	uint64_t start = vb_clock_ns();

	if (await_frame(start + TIMEOUT_NS)) {
		vb_linger.penalty /= 2;
		if (vb_linger.credit > 0 && vb_clock_ns() - start > CHEAP_NS)
			vb_linger.credit--;
	} else {
		vb_linger.credit = 0;
		vb_linger.hints_to_skip = vb_linger.penalty;
		vb_linger.penalty = RTE_MIN(2 * vb_linger.penalty + 1, MAX_HINTS_SKIPPED);
	}
	if (vb_linger.credit == 0)
		vb_progress_expect_sleep();
}
