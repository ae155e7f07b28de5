/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lock around one of Rove's workers. A call that finds it free pays for one exchange. A thread
 * in a call cannot be cancelled, and a signal handler that interrupts the call is refused.
 */
#ifndef RV_VERBS_PROGRESS_LOCK_H
#define RV_VERBS_PROGRESS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

/* All zeros is a free lock. */
struct vb_lock {
	atomic_uint held;
	/* A thread waits. New callers then queue, so that a polling thread cannot starve it. */
	atomic_bool wanted;
	atomic_bool asleep;
	uint64_t waits;
	pthread_mutex_t queue;
};

struct vb_caller {
	bool inside;	      /* this thread holds a lock, or waits for one */
	bool cancel_disabled; /* the saved values below must be restored */
	bool mask_noted;      /* its event loop's signal mask is known, and has not changed since */
	int cancel_state, cancel_type;
	uint32_t workers;      /* the set that it has posted to or polled */
	uint32_t armed;	       /* the set on which it has armed a CQ */
	uint32_t turn;	       /* which of `workers` it looks at next */
	struct vb_worker *own; /* for the QPs that it creates; NULL until the first */
};

extern _Thread_local struct vb_caller vb_caller __attribute__((tls_model("initial-exec")));
/* The program has called pthread_cancel(). Deferring that costs several atomics a call. */
extern atomic_bool vb_program_cancels;

/* Returns false if `briefly` and the lock is still held after about a second. */
bool vb_lock_wait(struct vb_lock *lock, bool briefly);
void vb_lock_wake(struct vb_lock *lock);
/* Also marks the thread as inside, so that no signal handler overwrites the saved state. */
void vb_disable_cancel(void);
void vb_restore_cancel(void);

static inline bool
vb_lock_is_held(const struct vb_lock *lock)
{
	return atomic_load_explicit(&lock->held, memory_order_relaxed);
}

static inline bool
vb_lock_is_wanted(const struct vb_lock *lock)
{
	return atomic_load_explicit(&lock->wanted, memory_order_relaxed);
}

static inline bool
vb_lock_try(struct vb_lock *lock)
{
	return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void
vb_defer_cancellation(void)
{
	if (unlikely(atomic_load_explicit(&vb_program_cancels, memory_order_relaxed)))
		vb_disable_cancel();
}

/* The fences are for the thread's own signal handlers. */
static inline void
vb_mark_inside(bool inside)
{
	atomic_signal_fence(memory_order_seq_cst);
	vb_caller.inside = inside;
	atomic_signal_fence(memory_order_seq_cst);
}

/*
 * The first check for cancellation is early enough for an asynchronous one. The check under the
 * lock cannot be stale.
 */
static inline void
vb_lock_acquire(struct vb_lock *lock)
{
	vb_defer_cancellation();
	vb_mark_inside(true);
	if (unlikely(vb_lock_is_wanted(lock) || !vb_lock_try(lock)))
		vb_lock_wait(lock, false);
	vb_defer_cancellation();
}

/* For a thread that still holds another lock. */
static inline void
vb_lock_drop(struct vb_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
	if (unlikely(vb_lock_is_wanted(lock)))
		vb_lock_wake(lock);
}

static inline void
vb_end_call(void)
{
	vb_mark_inside(false);
	if (unlikely(vb_caller.cancel_disabled))
		vb_restore_cancel();
}

static inline void
vb_lock_release(struct vb_lock *lock)
{
	vb_lock_drop(lock);
	vb_end_call();
}

#endif
