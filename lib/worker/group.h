/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The workers of one device, and how threads share them. Only the thread that holds a worker's
 * seat touches the worker. Any other hands its call over, and waits.
 */
#ifndef RV_WORKER_GROUP_H
#define RV_WORKER_GROUP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rove.h>

struct rv_worker_group {
	struct rte_rcu_qsbr *readers; /* of the regions: the workers whose seats are held */
	uint32_t count;
	struct rove_device *workers[ROVE_MAX_WORKERS];
};

struct rv_owner {
	struct rv_worker_group *group; /* NULL for a device that one thread uses at a time */
	struct rv_thread *_Atomic holder;
	struct rv_call *_Atomic call; /* that waits for the next turn */
	/* The thread that has entered. Without one, callers hold the seat for a call at a time. */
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

/* Adds a worker to the crew of `first`. That is made when `first` itself joins. */
int rv_worker_group_join(struct rove_device *first, struct rove_device *worker);
/* The first worker leaves last, and frees the crew. */
void rv_worker_group_leave(struct rove_device *worker);

static inline bool
rv_is_elsewhere(const struct rv_owner *owner)
{
	return __builtin_expect(owner->group != NULL, 0) &&
	       atomic_load_explicit(&owner->holder, memory_order_relaxed) != &rv_this_thread;
}

/* Starts a turn: says that the worker holds no region, and runs the call that waits. */
void rv_owner_run_calls(struct rv_owner *owner);

#endif
