/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The one lock around Rove. A call that finds it free pays for one exchange. Its holder cannot be
 * cancelled, and a signal handler that interrupts the holder is refused it.
 */
#ifndef RV_VERBS_PROGRESS_LOCK_H
#define RV_VERBS_PROGRESS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

#include "notice.h"

struct vb_lock {
	atomic_uint held;
	/*
	 * A thread is waiting. New callers then queue, so that a polling thread cannot starve it.
	 */
	atomic_bool wanted;
	/* The program has called pthread_cancel(). Deferring that costs several atomics a call. */
	atomic_bool cancels;
	pthread_mutex_t queue;
};

struct vb_caller {
	bool inside;	      /* this thread holds the lock, or waits for it */
	bool cancel_disabled; /* the saved values below must be restored */
	int cancel_state, cancel_type;
};

extern struct vb_lock vb_the_lock;
extern _Thread_local struct vb_caller vb_caller __attribute__((tls_model("initial-exec")));

void vb_lock_wait(void);
void vb_lock_wake(void);
/* Also marks the thread as inside, so that no signal handler overwrites the saved state. */
void vb_lock_disable_cancel(void);
void vb_lock_restore_cancel(void);
/* After this returns, every holder of the lock has cancellation disabled. */
void vb_lock_expect_cancellation(void);
/* Takes the lock. Returns false if this thread already holds it, or after about a second. */
bool vb_lock_briefly(void);
/* For the child of a fork, which has none of the threads that held or wanted it. */
void vb_lock_reset(void);

static inline bool
vb_lock_is_held(void)
{
	return atomic_load_explicit(&vb_the_lock.held, memory_order_relaxed);
}

static inline bool
vb_lock_is_wanted(void)
{
	return atomic_load_explicit(&vb_the_lock.wanted, memory_order_relaxed);
}

static inline bool
vb_lock_take(void)
{
	return !atomic_exchange_explicit(&vb_the_lock.held, true, memory_order_acquire);
}

static inline void
vb_lock_defer_cancellation(void)
{
	if (unlikely(atomic_load_explicit(&vb_the_lock.cancels, memory_order_relaxed)))
		vb_lock_disable_cancel();
}

/* The fences are for the thread's own signal handlers. */
static inline void
vb_lock_mark_inside(bool inside)
{
	atomic_signal_fence(memory_order_seq_cst);
	vb_caller.inside = inside;
	atomic_signal_fence(memory_order_seq_cst);
}

/*
 * Takes the lock, for a thread known not to hold it. The first check of `cancels` is early enough
 * for an asynchronous cancellation. The check under the lock cannot be stale.
 */
static inline void
vb_relock(void)
{
	vb_lock_defer_cancellation();
	vb_lock_mark_inside(true);
	if (unlikely(vb_lock_is_wanted() || !vb_lock_take()))
		vb_lock_wait();
	vb_lock_defer_cancellation();
}

/* For the start of a call. It returns 0, or sets errno and returns that. */
static inline __attribute__((warn_unused_result)) int
vb_lock(void)
{
	if (unlikely(vb_caller.inside))
		return vb_refuse(EDEADLK, "a signal handler has interrupted another call to rove0");
	vb_relock();
	return 0;
}

static inline void
vb_unlock(void)
{
	atomic_store_explicit(&vb_the_lock.held, false, memory_order_release);
	if (unlikely(vb_lock_is_wanted()))
		vb_lock_wake();
	vb_lock_mark_inside(false);
	if (unlikely(vb_caller.cancel_disabled))
		vb_lock_restore_cancel();
}

#endif
