/* SPDX-License-Identifier: BSD-3-Clause */
/* How the reader of a memory link tells its writers that it must be woken. */
#ifndef RV_LINK_SLEEPER_H
#define RV_LINK_SLEEPER_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

struct rv_sleeper {
	/*
	 * Set for good when the reader takes its descriptor, several system calls before it first
	 * sleeps. So the writers to a reader that only polls pay for no fence.
	 */
	atomic_bool sleeps;
	atomic_bool asleep;
};

/*
 * The reader says that it sleeps and then looks for frames; a writer publishes a frame and then
 * looks for a sleeper. The two fences ensure that at least one sees the other.
 */
static inline void
rv_sleeper_arm(struct rv_sleeper *sleeper)
{
	atomic_store_explicit(&sleeper->asleep, true, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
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
