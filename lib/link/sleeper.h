/* SPDX-License-Identifier: BSD-3-Clause */
/* How the reader of a memory link tells its writers that it must be woken. */
#ifndef RV_LINK_SLEEPER_H
#define RV_LINK_SLEEPER_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

/* After this many turns without a sleep, the reader counts as one that only polls. */
#define RV_SLEEPER_POLLS 10000

struct rv_sleeper {
	atomic_bool sleeps; /* the writers to a reader that only polls pay for no fence */
	atomic_bool asleep;
};

/*
 * The reader says that it sleeps and then looks for frames; a writer publishes a frame and then
 * looks for a sleeper. The two fences ensure that at least one sees the other. So it returns
 * false if the writers have not been fencing: this first sleep must then be a short one.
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

/* The reader calls it in each turn. `polls_left` is its own, out of the writers' cache lines. */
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
