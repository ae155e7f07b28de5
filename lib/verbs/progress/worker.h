/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The workers of rove0. Each has a lock, and posting and polling take only that of their QP's
 * worker. Every other call takes them all, which is what "the lock" means elsewhere.
 */
#ifndef RV_VERBS_PROGRESS_WORKER_H
#define RV_VERBS_PROGRESS_WORKER_H

#include <rte_common.h>

#include <rove.h>

#include "notice.h"
#include "progress/backoff.h"
#include "progress/lock.h"

#define VB_MAX_WORKERS 16

/* What the progress thread is doing about a worker. */
enum vb_progress_state {
	VB_AWAKE,
	VB_STANDBY,    /* the program polls; the thread checks on that each millisecond */
	VB_TIMED_WAIT, /* until a frame comes, and for a millisecond at most */
	VB_ASLEEP,     /* until a frame comes, or a timer that was set before */
};

struct vb_worker {
	struct vb_lock lock;
	struct rove_device *rove;     /* NULL while there is no device */
	const struct vb_caller *user; /* the thread that posted or polled last */
	uint64_t user_changes;
	uint32_t index;
	uint32_t queues; /* its QPs and SRQs */

	/* progress.c */
	enum vb_progress_state _Atomic state;
	atomic_uint polls;	 /* the program's total */
	unsigned int polls_seen; /* when its user last looked whether it needs a poll */
	bool waiting;		 /* the last poll found nothing */
	bool wrote;		 /* the last call was a poll that gave a WRITE's completion */
	bool handed_over, sleep_expected;

	/* event_loop.c */
	bool has_event_loop; /* the program sleeps in calls that this library sees */
	bool event_loop_awake;

	struct vb_linger {
		unsigned int credit; /* polls wait for a reply while this is nonzero */
		struct vb_backoff hints;
	} linger;

	struct vb_coalescing {
		bool waiting;	/* frames wait for the next call */
		uint64_t since; /* the TSC when they began to, or 0 if this wait is not timed */
		unsigned int waits;
		unsigned int queued; /* requests that wait */
		bool posted;	     /* since the last poll */
		bool busy_loop; /* an event loop last sent several, so even a first post waits */
		bool received;	/* a message has come, and no post has followed */
		bool replies;	/* a post followed the message before */
		struct vb_backoff backoff;
	} coalescing;
} __rte_cache_aligned;

extern struct vb_worker vb_workers[VB_MAX_WORKERS];
extern atomic_uint vb_worker_count;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name. */
#define VB_FOREACH_WORKER(worker) \
	for (struct vb_worker *worker = vb_workers; worker < vb_workers + vb_worker_count; worker++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For the start of a call. It returns 0, or sets errno and returns that. */
__attribute__((warn_unused_result)) int vb_lock(void);
/* For a thread that is known to hold no lock. */
void vb_relock(void);
void vb_unlock(void);
/* Returns false if this thread is in a call already, or after about a second. */
bool vb_lock_briefly(void);
__attribute__((cold)) int vb_refuse_reentry(void);
/* After this returns, every holder of a lock has cancellation disabled. */
void vb_expect_cancellation(void);

/* The rest need the lock. */

/* The least busy worker. It is a new one if all have queues, and the device can have more. */
struct vb_worker *vb_worker_choose(void);
/* The calling thread's own worker, which is chosen in that way at first. */
struct vb_worker *vb_worker_of_thread(void);
/* Leaves only worker 0, with no device and still locked. For exit, and the child of a fork. */
void vb_workers_forget(void);

/* The first index from `start` on, going round, in a set of workers that is not empty. */
static inline uint32_t
vb_next_in_set(uint32_t set, uint32_t start)
{
	return __builtin_ctz((set & (UINT32_MAX << (start % VB_MAX_WORKERS))) ?: set);
}

/* Needs only that worker's lock. */
static inline void
vb_worker_note_user(struct vb_worker *worker)
{
	if (unlikely(worker->user != &vb_caller)) {
		worker->user = &vb_caller;
		worker->user_changes++;
		vb_caller.workers |= 1u << worker->index;
	}
}

#endif
