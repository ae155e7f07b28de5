/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the workers of an event loop while it waits, and hands them over when it sleeps. */

#include "progress/event_loop.h"

#include <signal.h>

#include "progress/backoff.h"
#include "progress/coalesce.h"

#define POLLS_PER_TRY 4
#define SPIN_US 100

static _Thread_local struct vb_backoff spins;

/*
 * Calls the function on each of the thread's workers, under its lock. Signals wait meanwhile, since
 * a handler may leave poll() by siglongjmp(). Those of faults in registered memory cannot wait.
 */
static void
visit_workers(void (*function)(struct vb_worker *worker))
{
	sigset_t blocked, before;
	int saved = errno;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	for (uint32_t set = vb_caller.armed; set != 0; set &= set - 1) {
		struct vb_worker *worker = &vb_workers[__builtin_ctz(set)];

		vb_lock_acquire(&worker->lock);
		if (worker->rove != NULL)
			function(worker);
		vb_lock_release(&worker->lock);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = saved;
}

static void
take_over(struct vb_worker *worker)
{
	worker->event_loop_awake = true;
	worker->sleep_expected = false;
}

static void
poll_worker(struct vb_worker *worker)
{
	if (!worker->has_event_loop)
		return;
	take_over(worker);
	vb_coalesce_before_poll(worker);
	vb_progress_drain(worker, POLLS_PER_TRY);
	vb_progress_count_poll(worker, true);
}

/* A wait that returns at once says nothing about where the program sleeps, but this one does. */
static void
begin_long_wait(struct vb_worker *worker)
{
	worker->has_event_loop = true;
	poll_worker(worker);
}

static void
hand_over(struct vb_worker *worker)
{
	worker->event_loop_awake = false;
	vb_coalesce_before_poll(worker);
	vb_progress_expect_sleep(worker);
}

/* The first try returns at once. More follow for a short while, if that has lately paid. */
static bool
should_sleep(struct vb_wait *wait)
{
	if (wait->tries == 0)
		return wait->sleeps;
	if (wait->tries == 1) {
		wait->spin_end = rte_rdtsc() + vb_process.clock_hz / US_PER_S * SPIN_US;
		return vb_backoff_skips(&spins);
	}
	if (rte_rdtsc() < wait->spin_end)
		return false;
	vb_backoff_fail(&spins);
	return true;
}

void
vb_event_loop_prepare(struct vb_wait *wait)
{
	wait->sleeps = should_sleep(wait);
	wait->tries++;
	visit_workers(wait->sleeps ? hand_over : wait->may_sleep ? begin_long_wait : poll_worker);
}

bool
vb_event_loop_is_over(const struct vb_wait *wait, int ready)
{
	if (wait->sleeps)
		visit_workers(take_over);
	else if (ready > 0 && wait->tries > 1)
		vb_backoff_succeed(&spins);
	return wait->sleeps || ready != 0 || !wait->may_sleep;
}
