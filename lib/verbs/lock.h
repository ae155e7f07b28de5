/* SPDX-License-Identifier: BSD-3-Clause */
/* The one lock around Rove. A call that finds it free pays for one exchange. */
#ifndef RV_VERBS_LOCK_H
#define RV_VERBS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

struct vb_lock {
	atomic_uint held;
	/* Someone waits. Newcomers then queue, or a polling thread would never let go. */
	atomic_bool wanted;
	pthread_mutex_t queue;
};

extern struct vb_lock vb_the_lock;

void vb_lock_wait(void);
void vb_lock_wake(void);
/* Gives up after a second, and returns false. */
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
vb_lock(void)
{
	if (unlikely(vb_lock_is_wanted() || !vb_lock_take()))
		vb_lock_wait();
}

static inline void
vb_unlock(void)
{
	atomic_store_explicit(&vb_the_lock.held, false, memory_order_release);
	if (unlikely(vb_lock_is_wanted()))
		vb_lock_wake();
}

#endif
