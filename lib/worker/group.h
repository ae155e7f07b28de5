/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker group: the workers of one device, and the threads that own them. Only the owning thread
 * touches a worker. Any other thread posts a control call, and waits for the result.
 */
#ifndef RV_WORKER_GROUP_H
#define RV_WORKER_GROUP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rove.h>

struct rv_worker_group {
	struct rte_rcu_qsbr *readers; /* of memory keys: the workers that have an owner */
	uint32_t count;
	struct rove_device *workers[ROVE_MAX_WORKERS];
};

struct rv_owner {
	struct rv_worker_group *group; /* NULL for a device that one thread uses at a time */
	struct rv_thread *_Atomic holder;
	struct rv_call *_Atomic call; /* the control call for the next poll */
	/* Set by rove_worker_enter(). While NULL, each caller owns the worker for one call. */
	struct rv_thread *_Atomic runner;
	uint32_t index;
	uint32_t serving; /* calls under way */
	int wake_fd;	  /* an eventfd that wakes the worker */
	LIST_ENTRY(rv_owner) link;
};

struct rv_thread {
	LIST_HEAD(, rv_owner) owned;
};

extern _Thread_local struct rv_thread rv_this_thread __attribute__((tls_model("initial-exec")));

/* Adds a worker to the group of `first`. The group is created when `first` itself joins. */
int rv_worker_group_join(struct rove_device *first, struct rove_device *worker);
/* The first worker leaves last, and frees the group. */
void rv_worker_group_leave(struct rove_device *worker);

static inline bool
rv_needs_control_call(const struct rv_owner *owner)
{
	return __builtin_expect(owner->group != NULL, 0) &&
	       atomic_load_explicit(&owner->holder, memory_order_relaxed) != &rv_this_thread;
}

/* Starts a poll iteration: reports an RCU quiescent state, and runs any pending control call. */
void rv_owner_run_calls(struct rv_owner *owner);

#endif
