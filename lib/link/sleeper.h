/* SPDX-License-Identifier: BSD-3-Clause */
/* How the reader of a memory link tells its writers that it must be woken. */
#ifndef RV_LINK_SLEEPER_H
#define RV_LINK_SLEEPER_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

/* After this many polls without a sleep, the reader counts as one that only polls. */
#define RV_SLEEPER_POLLS 10000

struct rv_sleeper {
	atomic_bool sleeps; /* while it is false, writers need no fence */
	atomic_bool asleep;
};

/*
 * The reader sets `asleep` and then checks for frames; a writer publishes a frame and then checks
 * `asleep`. The two fences ensure that at least one sees the other's store. Returns false if the
 * writers have not been fencing, in which case this first sleep must be short.
 */
static inline bool
rv_sleeper_arm(struct rv_sleeper *sleeper, unsigned int *polls_left)
{
	bool fenced = *polls_left > 0;

	*polls_left = RV_SLEEPER_POLLS;
	atomic_store_explicit(&sleeper->sleeps, true, memory_order_relaxed);
	atomic_store_explicit(&sleeper->asleep, true, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
	return fenced;
}

/* The reader calls this in every poll. `polls_left` is private, off the shared cache lines. */
static inline void
rv_sleeper_poll(struct rv_sleeper *sleeper, unsigned int *polls_left)
{
	if (unlikely(*polls_left > 0) && --*polls_left == 0)
		atomic_store_explicit(&sleeper->sleeps, false, memory_order_relaxed);
}

static inline bool
rv_sleeper_needs_waking(struct rv_sleeper *sleeper)
{
	if (likely(!atomic_load_explicit(&sleeper->sleeps, memory_order_relaxed)))
		return false;
	atomic_thread_fence(memory_order_seq_cst);
	return atomic_load_explicit(&sleeper->asleep, memory_order_relaxed) &&
	       atomic_exchange(&sleeper->asleep, false);
}

#endif
