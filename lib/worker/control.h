/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which thread owns a worker. Only that thread touches it. Any other posts a control call, and
 * waits for the result.
 */
#ifndef RV_WORKER_CONTROL_H
#define RV_WORKER_CONTROL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

struct rv_worker;

struct rv_owner {
	bool threaded; /* if not, one thread at a time uses the worker, and owns it meanwhile */
	struct rv_thread *_Atomic holder;
	struct rv_call *_Atomic call; /* the control call for the next poll */
	/* Set by rove_worker_enter(). While NULL, each caller owns the worker for one call. */
	struct rv_thread *_Atomic runner;
	unsigned int serving; /* calls under way */
	int wake_fd;	      /* an eventfd that wakes the worker */
	LIST_ENTRY(rv_owner) link;
};

struct rv_thread {
	LIST_HEAD(, rv_owner) owned;
};

extern _Thread_local struct rv_thread rv_this_thread __attribute__((tls_model("initial-exec")));

/* Makes the worker threaded. */
int rv_owner_start(struct rv_owner *owner);
void rv_owner_stop(struct rv_owner *owner);

/*
 * Runs a function on the thread that owns the worker. A failure brings its message back. If that
 * thread has stopped polling, the function does not run, and the result is -ETIMEDOUT.
 */
int rv_worker_call(struct rv_worker *worker, int (*function)(void *argument), void *argument);
__attribute__((cold)) void rv_owner_run_call(struct rv_owner *owner);

static inline bool
rv_needs_control_call(const struct rv_owner *owner)
{
	return __builtin_expect(owner->threaded, 0) &&
	       atomic_load_explicit(&owner->holder, memory_order_relaxed) != &rv_this_thread;
}

/* Runs the pending control call, if there is one. */
static inline void
rv_owner_poll(struct rv_owner *owner)
{
	if (atomic_load_explicit(&owner->call, memory_order_relaxed) != NULL)
		rv_owner_run_call(owner);
}

#endif
