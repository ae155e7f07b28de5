/* SPDX-License-Identifier: BSD-3-Clause */
/* The one Rove device that all the contexts of a process share. */
#ifndef RV_VERBS_PROGRESS_PROCESS_H
#define RV_VERBS_PROGRESS_PROCESS_H

#include <errno.h>
#include <stdbool.h>

#include <rove.h>

#include "progress/worker.h"

/* The generation of an object that has been destroyed. */
#define VB_DESTROYED UINT32_MAX
#define VB_NO_OBJECT "the object has been destroyed, or its handle overwritten"

struct vb_process {
	/* NULL at first, then only inspected, and opened when the first object is created. */
	struct rove_device *device;
	bool open;
	/* Counts forks. An object of an earlier generation belongs to an ancestor process. */
	uint32_t generation;
	uint64_t clock_hz;
};

extern struct vb_process vb_process;

/* These need the lock, and return 0 or an errno. */
int vb_process_inspect(void);
int vb_process_open(void);
/* As vb_lock() and then vb_process_inspect(). After a failure the lock is not held. */
int vb_lock_device(void);

__attribute__((cold)) int vb_refuse_generation(uint32_t generation);

/* Sends what waits for the program's next call, as the process ends without its destructors. */
void vb_process_flush(void);

/* Takes one worker's lock, to post or poll. It returns as vb_enter() does. */
static inline int
vb_enter_worker(struct vb_worker *worker, uint32_t generation)
{
	if (unlikely(generation != vb_process.generation))
		return vb_refuse_generation(generation);
	if (unlikely(vb_caller.inside))
		return vb_refuse_reentry();
	vb_lock_acquire(&worker->lock);
	vb_worker_note_user(worker);
	return 0;
}

/* Takes the lock for an object of this generation. Returns 0, or sets errno and returns it. */
static inline int
vb_enter(uint32_t generation)
{
	if (unlikely(generation != vb_process.generation))
		return vb_refuse_generation(generation);
	return vb_lock();
}

#endif
