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

struct rv_crew {
	struct rte_rcu_qsbr *readers; /* of the regions: the workers whose seats are held */
	uint32_t count;
	struct rove_device *workers[ROVE_MAX_WORKERS];
};

struct rv_seat {
	struct rv_crew *crew; /* NULL for a device that one thread uses at a time */
	struct rv_thread *_Atomic holder;
	struct rv_call *_Atomic call; /* that waits for the next turn */
	/* The thread that has entered. Without one, callers hold the seat for a call at a time. */
	struct rv_thread *_Atomic runner;
	uint32_t index;
	uint32_t serving; /* calls under way */
	int bell;	  /* an eventfd that wakes the worker */
	LIST_ENTRY(rv_seat) link;
};

struct rv_thread {
	LIST_HEAD(, rv_seat) seats;
};

extern _Thread_local struct rv_thread rv_this_thread __attribute__((tls_model("initial-exec")));

/* Adds a worker to the crew of `first`. That is made when `first` itself joins. */
int rv_crew_join(struct rove_device *first, struct rove_device *worker);
/* The first worker leaves last, and frees the crew. */
void rv_crew_leave(struct rove_device *worker);

static inline bool
rv_is_elsewhere(const struct rv_seat *seat)
{
	return __builtin_expect(seat->crew != NULL, 0) &&
	       atomic_load_explicit(&seat->holder, memory_order_relaxed) != &rv_this_thread;
}

/* Starts a turn: says that the worker holds no region, and runs the call that waits. */
void rv_seat_attend(struct rv_seat *seat);

#endif
