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
	/* Someone waits. Newcomers then queue, or a polling thread would never let go. */
	atomic_bool wanted;
	/* The program cancels threads. Holding that off costs several atomic operations a call. */
	atomic_bool cancels;
	pthread_mutex_t queue;
};

struct vb_caller {
	bool inside;   /* it has the lock, or waits for it */
	bool shielded; /* from cancellation */
	int cancel_state, cancel_type;
};

extern struct vb_lock vb_the_lock;
extern _Thread_local struct vb_caller vb_caller __attribute__((tls_model("initial-exec")));

void vb_lock_wait(void);
void vb_lock_wake(void);
/* It marks the thread as inside too, so that no handler overwrites what it saves. */
void vb_lock_shield(void);
void vb_lock_unshield(void);
/* When it returns, whoever holds the lock is shielded, then and ever after. */
void vb_lock_expect_cancellation(void);
/* Returns false if the thread has it already, or after a second. */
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
vb_lock_heed_cancellation(void)
{
	if (unlikely(atomic_load_explicit(&vb_the_lock.cancels, memory_order_relaxed)))
		vb_lock_shield();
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
 * For a thread that cannot have the lock already. The first look at `cancels` comes in time for an
 * asynchronous cancellation, and the second is the one that cannot be stale.
 */
static inline void
vb_relock(void)
{
	vb_lock_heed_cancellation();
	vb_lock_mark_inside(true);
	if (unlikely(vb_lock_is_wanted() || !vb_lock_take()))
		vb_lock_wait();
	vb_lock_heed_cancellation();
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
	if (unlikely(vb_caller.shielded))
		vb_lock_unshield();
}

#endif
