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
/* vb_unlock() has no fence, so it can miss a waiter who has only just come. */
#define LONGEST_WAIT_NS 1000000

struct vb_lock vb_the_lock = {.queue = PTHREAD_MUTEX_INITIALIZER};
_Thread_local struct vb_caller vb_caller;
static atomic_bool asleep;

static void
futex(int operation, unsigned int value, const struct timespec *timeout)
{
	int saved = errno;

	syscall(SYS_futex, &vb_the_lock.held, operation, value, timeout);
	errno = saved;
}

/* The caller holds the `queue` mutex, which this function releases. */
static bool
wait_at_head(uint64_t sleeps)
{
	bool taken = false;

	vb_the_lock.wanted = true;
	for (uint64_t attempt = 0; attempt < SPINS + sleeps; attempt++) {
		taken = !vb_lock_is_held() && vb_lock_take();
		if (taken)
			break;
		if (attempt < SPINS) {
			rte_pause();
			continue;
		}
		asleep = true;
		futex(FUTEX_WAIT_PRIVATE, true, &(struct timespec){.tv_nsec = LONGEST_WAIT_NS});
		asleep = false;
	}
	vb_the_lock.wanted = false;
	pthread_mutex_unlock(&vb_the_lock.queue);
	return taken;
}

void
vb_lock_wait(void)
{
	vb_lock_disable_cancel();
	pthread_mutex_lock(&vb_the_lock.queue);
	wait_at_head(INT64_MAX);
}

bool
vb_lock_briefly(void)
{
	struct timespec deadline;

	if (vb_caller.inside)
		return false;
	vb_lock_disable_cancel();
	vb_lock_mark_inside(true);
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	if (pthread_mutex_clocklock(&vb_the_lock.queue, CLOCK_MONOTONIC, &deadline) == 0 &&
	    wait_at_head(BRIEF_SLEEPS))
		return true;
	vb_lock_mark_inside(false);
	vb_lock_restore_cancel();
	return false;
}

/* Sets the cancel type too: once glibc has sent its cancellation signal, the state is ignored. */
void
vb_lock_disable_cancel(void)
{
	int state, type;

	if (vb_caller.cancel_disabled)
		return;
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	vb_lock_mark_inside(true);
	vb_caller.cancel_state = state;
	vb_caller.cancel_type = type;
	vb_caller.cancel_disabled = true;
}

void
vb_lock_restore_cancel(void)
{
	int state = vb_caller.cancel_state, type = vb_caller.cancel_type;

	atomic_signal_fence(memory_order_seq_cst);
	vb_caller.cancel_disabled = false;
	pthread_setcancelstate(state, NULL);
	pthread_setcanceltype(type, NULL);
}

void
vb_lock_expect_cancellation(void)
{
	bool inside = vb_caller.inside;

	if (vb_the_lock.cancels)
		return;
	if (!inside)
		vb_relock();
	vb_the_lock.cancels = true;
	if (!inside)
		vb_unlock();
}

void
vb_lock_wake(void)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (asleep)
		futex(FUTEX_WAKE_PRIVATE, 1, NULL);
}

void
vb_lock_reset(void)
{
	vb_the_lock.wanted = asleep = false;
	pthread_mutex_init(&vb_the_lock.queue, NULL);
	vb_unlock();
}
