/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves threads that arm CQs and then wait in poll() or epoll_wait(). Such a wait counts as a poll
 * of the thread's workers: it sends the requests that were posted since the last one, and takes in
 * frames. So a busy loop moves frames in bursts, and the progress thread is needed only when the
 * loop really sleeps.
 */
#ifndef RV_VERBS_PROGRESS_EVENT_LOOP_H
#define RV_VERBS_PROGRESS_EVENT_LOOP_H

#include "progress/progress.h"

/* The state of one wait. The caller sets the first two members. */
struct vb_wait {
	bool may_sleep; /* its timeout is not 0 */
	bool sleeps;	/* the next try is the last, and has the program's timeout */
	unsigned int tries;
	uint64_t spin_end;
};

/* These need no lock, and keep errno. */

/* Whether this thread's waits need the calls below. The library's own waits do not. */
static inline bool
vb_event_loop_applies(void)
{
	return vb_caller.armed != 0 && !vb_caller.inside;
}

/* Comes before each try of the real call, and sets `sleeps`. */
void vb_event_loop_prepare(struct vb_wait *wait);
/* Comes after it, with its result. Returns true if the wait is over. */
bool vb_event_loop_is_over(const struct vb_wait *wait, int ready);

/* Needs the worker's lock. Notes that this thread has armed a CQ, and may wait for it anywhere. */
static inline void
vb_event_loop_note_arming(struct vb_worker *worker)
{
	vb_caller.armed |= 1u << worker->index;
	if (!worker->has_event_loop)
		vb_progress_expect_sleep(worker);
}

#endif
