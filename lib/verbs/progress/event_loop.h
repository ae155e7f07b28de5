/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves threads that arm CQs and then wait in poll() or epoll_wait(). Such a wait counts as a poll
 * of the thread's workers: it sends the requests that were posted since the last one, and takes in
 * frames. So a busy loop moves frames in bursts, and the progress thread is needed only when the
 * loop really sleeps.
 */
#ifndef RV_VERBS_PROGRESS_EVENT_LOOP_H
#define RV_VERBS_PROGRESS_EVENT_LOOP_H

#include <signal.h>

#include "progress/progress.h"

/* The state of one wait. The caller sets one of the first two members, once the wait has begun. */
struct vb_wait {
	bool may_sleep;	      /* its timeout is not 0 */
	bool sleeps;	      /* the next try is the last, and has the program's timeout */
	const sigset_t *mask; /* for each try */
	unsigned int tries;
	uint64_t spin_end;
	sigset_t own_mask; /* the thread's, to be restored */
};

/* These need no lock, and keep errno. */

bool vb_event_loop_block_signals(struct vb_wait *wait, const sigset_t *mask);
void vb_event_loop_note_mask(void);

/*
 * Returns false if the wait is not an event loop's, as those of the library and of signal handlers
 * are not. Otherwise signals are blocked until it is over. `mask` is the call's own, or NULL.
 */
static inline bool
vb_event_loop_begin(struct vb_wait *wait, const sigset_t *mask)
{
	return vb_caller.armed != 0 && !vb_caller.inside && vb_event_loop_block_signals(wait, mask);
}

/* Comes before each try of the real call, and sets `sleeps`. */
void vb_event_loop_prepare(struct vb_wait *wait);
/* Comes after it, with its result. Returns true if the wait is over. */
bool vb_event_loop_is_over(const struct vb_wait *wait, int ready);

/* Needs the worker's lock. Notes that this thread has armed a CQ, and may wait for it anywhere. */
static inline void
vb_event_loop_note_arming(struct vb_worker *worker)
{
	if (unlikely(!vb_caller.mask_noted))
		vb_event_loop_note_mask();
	vb_caller.armed |= 1u << worker->index;
	if (!worker->has_event_loop)
		vb_progress_expect_sleep(worker);
}

#endif
