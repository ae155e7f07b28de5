/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Marks the start and end of each call that may touch registered memory, so that a thread that
 * unmaps such memory can wait for the accesses that have begun. Unlike the grace period of a
 * deregistration, this needs nothing of a worker that is not polling.
 */
#ifndef RV_MEM_ACCESSOR_H
#define RV_MEM_ACCESSOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define RV_ACCESSOR_DEPTH 0xffu

struct rv_accessor {
	/* The low bits count the calls under way, and the others those that have ended. */
	uint32_t sequence;
	/* The thread is listed, does not block SIGSEGV or SIGBUS, and need not wait for a pause. */
	atomic_bool ready;
	bool listed;
	struct rv_accessor *next;
};

/* The calling thread's state. */
extern _Thread_local struct rv_accessor rv_accessor __attribute__((tls_model("initial-exec")));

__attribute__((cold)) void rv_accessor_prepare(void);

/* Waits for other threads' calls in progress. Later calls see all this thread's stores. */
void rv_accessors_wait(void);
/* As rv_accessors_wait(), and later calls wait for rv_accessors_resume(). For one thread only. */
void rv_accessors_pause(void);
void rv_accessors_resume(void);

/* The waiter's membarrier() stands in for a fence here. */
static inline void
rv_accessor_count_call(void)
{
	__atomic_store_n(&rv_accessor.sequence, rv_accessor.sequence + 1, __ATOMIC_RELAXED);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void
rv_accessor_enter(void)
{
	rv_accessor_count_call();
	if (__builtin_expect(!atomic_load_explicit(&rv_accessor.ready, memory_order_relaxed), 0))
		rv_accessor_prepare();
}

static inline void
rv_accessor_leave(void)
{
	__atomic_store_n(&rv_accessor.sequence, rv_accessor.sequence + RV_ACCESSOR_DEPTH,
			 __ATOMIC_RELEASE);
}

#endif
