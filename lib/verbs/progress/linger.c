/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns whether a reply follows each WRITE, and waits for it. */

#include "progress/linger.h"

#include "objects/objects.h"

/* Long enough for a reply that has to wait for the peer's progress thread. */
#define TIMEOUT_NS 200000
/* A longer wait may be for a frame that the program did not need. Each costs one credit. */
#define CHEAP_NS 5000
#define CREDIT 16

static const struct vb_backoff_rule rule = {.first = 1, .most = 1023, .decay = 2};

void
vb_linger_hint(struct vb_worker *worker)
{
	if (!worker->wrote)
		return;
	worker->wrote = false;
	if (!vb_backoff_skips(&worker->linger.hints))
		worker->linger.credit = CREDIT;
}

/* Returns false if nothing has come by `end`. */
static bool
await_frame(struct vb_worker *worker, uint64_t end)
{
	while (worker->rove != NULL && vb_clock_ns() < end) {
		if (rove_poll(worker->rove) > 0) {
			rove_flush(worker->rove);
			return true;
		}
		vb_progress_count_poll(worker, true);
		if (unlikely(vb_lock_is_wanted(&worker->lock))) {
			vb_lock_release(&worker->lock);
			vb_lock_acquire(&worker->lock);
		}
	}
	return false;
}

void
vb_linger_wait(struct vb_worker *worker)
{
	uint64_t start = vb_clock_ns();

	if (await_frame(worker, start + TIMEOUT_NS)) {
		vb_backoff_succeed(&worker->linger.hints, rule);
		if (worker->linger.credit > 0 && vb_clock_ns() - start > CHEAP_NS)
			worker->linger.credit--;
	} else {
		worker->linger.credit = 0;
		vb_backoff_fail(&worker->linger.hints, rule);
	}
	if (worker->linger.credit == 0)
		vb_progress_expect_sleep(worker);
}
