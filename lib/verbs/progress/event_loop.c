/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the workers of an event loop while it waits, and hands them over when it sleeps. */

#include "progress/event_loop.h"

#include <string.h>

#include "progress/backoff.h"
#include "progress/coalesce.h"

#define POLLS_PER_TRY 4
#define SPIN_US 100

static _Thread_local struct vb_backoff spins;
/* The signals that the thread blocked when it armed a CQ. */
static _Thread_local sigset_t loop_mask __attribute__((tls_model("initial-exec")));

/* Faults in registered memory cannot wait, so the library unblocks their signals. */
static sigset_t
without_faults(sigset_t set)
{
	sigdelset(&set, SIGSEGV);
	sigdelset(&set, SIGBUS);
	return set;
}

void
vb_event_loop_note_mask(void)
{
	pthread_sigmask(SIG_BLOCK, NULL, &loop_mask);
	loop_mask = without_faults(loop_mask);
	vb_caller.mask_noted = true;
}

/*
 * No handler may run while a worker is locked, since it could leave poll() by siglongjmp(). Nor may
 * a handler run a worker, since it could have interrupted malloc(). It is known by its longer mask.
 */
bool
vb_event_loop_block_signals(struct vb_wait *wait, const sigset_t *mask)
{
	sigset_t set;

	*wait = (struct vb_wait){.mask = mask ?: &wait->own_mask};
	sigfillset(&set);
	set = without_faults(set);
	pthread_sigmask(SIG_BLOCK, &set, &wait->own_mask);
	set = without_faults(wait->own_mask);
	if (memcmp(&set, &loop_mask, sizeof(set)) == 0)
		return true;
	vb_caller.mask_noted = false;
	pthread_sigmask(SIG_SETMASK, &wait->own_mask, NULL);
	return false;
}

/* Calls the function on each of the thread's workers, under its lock. */
static void
visit_workers(void (*function)(struct vb_worker *worker))
{
	int saved = errno;

	for (uint32_t set = vb_caller.armed; set != 0; set &= set - 1) {
		struct vb_worker *worker = &vb_workers[__builtin_ctz(set)];

		vb_lock_acquire(&worker->lock);
		if (worker->rove != NULL)
			function(worker);
		vb_lock_release(&worker->lock);
	}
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
	vb_backoff_fail(&spins, VB_SPIN_BACKOFF);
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
		vb_backoff_succeed(&spins, VB_SPIN_BACKOFF);
	if (!wait->sleeps && ready == 0 && wait->may_sleep)
		return false;
	pthread_sigmask(SIG_SETMASK, &wait->own_mask, NULL);
	return true;
}
