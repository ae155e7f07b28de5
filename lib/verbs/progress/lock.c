/* SPDX-License-Identifier: BSD-3-Clause */
/* The lock's slow path: spins briefly, then sleeps in case the holder has lost its CPU. */

#include "progress/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <rte_pause.h>

#define SPINS 50
#define BRIEF_SLEEPS 1000
/* vb_lock_drop() has no fence, so it can miss a waiter who has only just come. */
#define LONGEST_WAIT_NS 1000000

_Thread_local struct vb_caller vb_caller;
atomic_bool vb_program_cancels;

static void
futex(struct vb_lock *lock, int operation, unsigned int value, const struct timespec *timeout)
{
	int saved = errno;

	syscall(SYS_futex, &lock->held, operation, value, timeout);
	errno = saved;
}

static bool
wait_at_head(struct vb_lock *lock, uint64_t sleeps)
{
	for (uint64_t attempt = 0; attempt < SPINS + sleeps; attempt++) {
		if (!vb_lock_is_held(lock) && vb_lock_try(lock)) {
			lock->waits += attempt > 0;
			return true;
		}
		if (attempt < SPINS) {
			rte_pause();
			continue;
		}
		lock->asleep = true;
		futex(lock, FUTEX_WAIT_PRIVATE, true,
		      &(struct timespec){.tv_nsec = LONGEST_WAIT_NS});
		lock->asleep = false;
	}
	return false;
}

bool
vb_lock_wait(struct vb_lock *lock, bool briefly)
{
	struct timespec deadline;
	bool taken;

	vb_disable_cancel();
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	if (!briefly)
		pthread_mutex_lock(&lock->queue);
	else if (pthread_mutex_clocklock(&lock->queue, CLOCK_MONOTONIC, &deadline) != 0)
		return false;
	lock->wanted = true;
	taken = wait_at_head(lock, briefly ? BRIEF_SLEEPS : INT64_MAX);
	lock->wanted = false;
	pthread_mutex_unlock(&lock->queue);
	return taken;
}

void
vb_lock_wake(struct vb_lock *lock)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (lock->asleep)
		futex(lock, FUTEX_WAKE_PRIVATE, 1, NULL);
}

/* Sets the cancel type too: once glibc has sent its cancellation signal, the state is ignored. */
void
vb_disable_cancel(void)
{
	int state, type;

	if (vb_caller.cancel_disabled)
		return;
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	vb_mark_inside(true);
	vb_caller.cancel_state = state;
	vb_caller.cancel_type = type;
	vb_caller.cancel_disabled = true;
}

void
vb_restore_cancel(void)
{
	int state = vb_caller.cancel_state, type = vb_caller.cancel_type;

	atomic_signal_fence(memory_order_seq_cst);
	vb_caller.cancel_disabled = false;
	pthread_setcancelstate(state, NULL);
	pthread_setcanceltype(type, NULL);
}
