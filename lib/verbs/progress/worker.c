/* SPDX-License-Identifier: BSD-3-Clause */
/* Locks all the workers, adds workers, and chooses one for a new queue. */

#include "progress/worker.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "progress/coalesce.h"
#include "progress/progress.h"

/* A thread may well use two: one for each end of a connection, or for each direction. */
#define WORKERS_PER_CPU 2

struct vb_worker vb_workers[VB_MAX_WORKERS];
atomic_uint vb_worker_count = 1;
static bool refused; /* the device has refused another worker, and is not asked again */

int
vb_refuse_reentry(void)
{
	return vb_refuse(EDEADLK, "a signal handler has interrupted another call to rove0");
}

/* Whatever the call does, as to end a connection, must come after what the program has posted. */
static void
send_waiting_frames(void)
{
	VB_FOREACH_WORKER(worker)
		vb_coalesce_flush(worker);
}

/* Worker 0's lock comes first, and keeps the number of workers still. */
void
vb_relock(void)
{
	VB_FOREACH_WORKER(worker)
		vb_lock_acquire(&worker->lock);
	send_waiting_frames();
}

int
vb_lock(void)
{
	if (vb_caller.inside)
		return vb_refuse_reentry();
	vb_relock();
	return 0;
}

static void
unlock_first(uint32_t count)
{
	while (count > 0)
		vb_lock_drop(&vb_workers[--count].lock);
	vb_end_call();
}

void
vb_unlock(void)
{
	unlock_first(vb_worker_count);
}

bool
vb_lock_briefly(void)
{
	if (vb_caller.inside)
		return false;
	VB_FOREACH_WORKER(worker) {
		if (!vb_lock_wait(&worker->lock, true)) {
			unlock_first(worker->index);
			return false;
		}
	}
	send_waiting_frames();
	return true;
}

void
vb_expect_cancellation(void)
{
	bool inside = vb_caller.inside;

	if (vb_program_cancels)
		return;
	if (!inside)
		vb_relock();
	vb_program_cancels = true;
	if (!inside)
		vb_unlock();
}

static struct vb_worker *
add(void)
{
	struct vb_worker *worker = &vb_workers[vb_worker_count];
	struct rove_device *rove;

	if (refused ||
	    vb_worker_count >= (uint32_t)RTE_MIN(VB_MAX_WORKERS, WORKERS_PER_CPU * get_nprocs()))
		return NULL;
	refused = rove_device_add_worker(vb_workers->rove, &rove) != 0;
	if (refused)
		return NULL;
	/* A worker cannot be closed alone. Without descriptors, the thread polls it on a timer. */
	vb_progress_make_descriptors(rove);
	vb_lock_acquire(&worker->lock);
	worker->rove = rove;
	worker->index = vb_worker_count++;
	vb_progress_wake(worker);
	return worker;
}

struct vb_worker *
vb_worker_choose(void)
{
	struct vb_worker *least = vb_workers;

	VB_FOREACH_WORKER(worker)
		if (worker->queues < least->queues)
			least = worker;
	return least->queues > 0 ? add() ?: least : least;
}

struct vb_worker *
vb_worker_of_thread(void)
{
	if (vb_caller.own == NULL || vb_caller.own->rove == NULL)
		vb_caller.own = vb_worker_choose();
	return vb_caller.own;
}

void
vb_workers_forget(void)
{
	VB_FOREACH_WORKER(worker) {
		memset(&worker->rove, 0, sizeof(*worker) - offsetof(struct vb_worker, rove));
		if (worker != vb_workers)
			vb_lock_drop(&worker->lock);
	}
	vb_worker_count = 1;
	refused = false;
}
