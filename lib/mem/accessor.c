/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of the threads that run workers, and the wait for their accesses. */

#include "mem/accessor.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "mem/hooks/lock.h"

/* The wait is bounded, since a call may need a lock of the allocator that is unmapping. */
#define NAP_NS 20000
#define MAX_NAPS 20000

_Thread_local struct rv_accessor rv_accessor;
static mtx_t lock;
static pthread_key_t exit_key;
static struct rv_accessor *first;
static atomic_bool paused;

/* The child has none of its parent's other threads. */
static void
forget_all(void)
{
	mtx_init(&lock, mtx_plain);
	first = NULL;
	paused = false;
	rv_accessor.ready = rv_accessor.listed = false;
}

static void
forget_this_thread(void *unused __attribute__((unused)))
{
	rv_hook_lock(&lock);
	for (struct rv_accessor **link = &first; *link != NULL; link = &(*link)->next) {
		if (*link == &rv_accessor) {
			*link = rv_accessor.next;
			break;
		}
	}
	rv_hook_unlock(&lock);
	rv_accessor.ready = rv_accessor.listed = false;
}

static __attribute__((constructor)) void
follow_threads(void)
{
	pthread_key_create(&exit_key, forget_this_thread);
	pthread_atfork(NULL, NULL, forget_all);
}

/* Not nanosleep(), at which the thread could be cancelled with a lock held. */
static void
nap(void)
{
	syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

/* A call within another goes on, since the pause waits for the outer one. */
static void
sit_out_pause(void)
{
	for (rv_accessor.ready = true; paused; rv_accessor.ready = true) {
		rv_accessor.ready = false;
		if ((rv_accessor.sequence & RV_ACCESSOR_DEPTH) > 1)
			return;
		rv_accessor_leave();
		nap();
		rv_accessor_count_call();
	}
}

/* A fault in a thread that blocks its signal would end the process. */
void
rv_accessor_prepare(void)
{
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
	if (!rv_accessor.listed && pthread_setspecific(exit_key, &rv_accessor) == 0) {
		rv_hook_lock(&lock);
		rv_accessor.next = first;
		first = &rv_accessor;
		rv_hook_unlock(&lock);
		rv_accessor.listed = true;
	}
	sit_out_pause();
}

static void
wait_for(const struct rv_accessor *accessor)
{
	uint32_t seen = __atomic_load_n(&accessor->sequence, __ATOMIC_ACQUIRE), now = seen;

	for (int naps = 0; naps < MAX_NAPS; naps++) {
		if ((now & RV_ACCESSOR_DEPTH) == 0 || (now ^ seen) > RV_ACCESSOR_DEPTH)
			return;
		nap();
		now = __atomic_load_n(&accessor->sequence, __ATOMIC_ACQUIRE);
	}
}

void
rv_accessors_wait(void)
{
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	rv_hook_lock(&lock);
	for (const struct rv_accessor *accessor = first; accessor != NULL;
	     accessor = accessor->next)
		if (accessor != &rv_accessor)
			wait_for(accessor);
	rv_hook_unlock(&lock);
}

void
rv_accessors_pause(void)
{
	paused = true;
	rv_hook_lock(&lock);
	for (struct rv_accessor *accessor = first; accessor != NULL; accessor = accessor->next)
		accessor->ready = false;
	rv_hook_unlock(&lock);
	rv_accessors_wait();
}

void
rv_accessors_resume(void)
{
	paused = false;
}
