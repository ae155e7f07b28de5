/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the workers polled: by the program's calls, or by the progress thread when they stop. */
#ifndef RV_VERBS_PROGRESS_PROGRESS_H
#define RV_VERBS_PROGRESS_PROGRESS_H

#include "progress/process.h"

/* Needs the lock, and returns 0 or an errno. */
int vb_progress_start(void);
/*
 * Makes the descriptors that the thread waits on for a worker, and returns a negative errno if it
 * cannot. If the thread made them, it could take a number that the program has just closed to open
 * again, and could not fail the program's call.
 */
int vb_progress_make_descriptors(struct rove_device *rove);
/* For the child of a fork, which has no such thread. */
void vb_progress_forget(void);
/* As vb_unlock(), after a call that may have left frames to send, or have set a timer. */
void vb_leave(void);
/* Polls another of this thread's workers than those in the set, if it neglects one. No lock. */
void vb_progress_help(uint32_t polled);

/* The rest need the worker's lock. */
void vb_progress_wake(struct vb_worker *worker);
void vb_progress_hand_over(struct vb_worker *worker);
/* Polls at most so many times, and returns true if the worker has become idle. */
bool vb_progress_drain(struct vb_worker *worker, int polls);

static inline enum vb_progress_state
vb_state_of(const struct vb_worker *worker)
{
	return atomic_load_explicit(&worker->state, memory_order_relaxed);
}

static inline unsigned int
vb_polls_of(const struct vb_worker *worker)
{
	return atomic_load_explicit(&worker->polls, memory_order_relaxed);
}

/* A poll undoes rove_device_arm(), so a thread in VB_ASLEEP must be woken to arm it again. */
static inline void
vb_progress_count_poll(struct vb_worker *worker, bool empty)
{
	worker->waiting = empty;
	atomic_store_explicit(&worker->polls, vb_polls_of(worker) + 1, memory_order_relaxed);
	if (unlikely(vb_state_of(worker) == VB_ASLEEP))
		vb_progress_wake(worker);
}

/* The program may be about to block on a descriptor. */
static inline void
vb_progress_expect_sleep(struct vb_worker *worker)
{
	worker->sleep_expected = true;
	if (vb_state_of(worker) == VB_STANDBY)
		vb_progress_wake(worker);
}

static inline void
vb_progress_after_call(struct vb_worker *worker)
{
	worker->wrote = false;
	if (unlikely(vb_state_of(worker) >= VB_TIMED_WAIT))
		vb_progress_hand_over(worker);
}

/* As vb_leave(), after vb_enter_worker(). */
static inline void
vb_leave_worker(struct vb_worker *worker)
{
	vb_progress_after_call(worker);
	vb_lock_release(&worker->lock);
}

#endif
