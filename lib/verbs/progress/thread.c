/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hides the progress thread and DPDK's threads from the program. glibc counts a process's threads,
 * and the one that ends last calls exit(). Hidden threads are left out of that count while they
 * run, so the program ends with the last of its own, whose exit handlers can still use the device.
 */

#include "progress/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "preload/real.h"

struct start {
	void *(*function)(void *);
	void *argument;
};

_Thread_local bool vb_hide_new_threads;

/* glibc exports this for debuggers, at a private version that must not be linked against. */
extern atomic_uint __nptl_nthreads; /* NOLINT(bugprone-reserved-identifier) */

/* The count stays at 0 once the last thread has called exit(), so that no other calls it too. */
static void
change_count(int change)
{
	atomic_uint *count = NEXT(__nptl_nthreads);
	unsigned int seen = count != NULL ? *count : 0;

	while (seen != 0 && !atomic_compare_exchange_weak(count, &seen, seen + change))
		;
}

static void
end_hidden(void *unused __attribute__((unused)))
{
	change_count(1);
}

static void *
run_hidden(void *argument)
{
	struct start start = *(struct start *)argument;
	void *result;

	free(argument);
	pthread_cleanup_push(end_hidden, NULL);
	result = start.function(start.argument);
	pthread_cleanup_pop(true);
	return result;
}

/* A hidden thread blocks all signals, except those of faults in registered memory. */
VB_EXPORT int
pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*function)(void *), void *argument)
{
	sigset_t blocked, before;
	struct start *start;
	int ret;

	if (!vb_hide_new_threads)
		return NEXT(pthread_create)(id, attr, function, argument);
	start = malloc(sizeof(*start));
	if (start == NULL)
		return EAGAIN;
	*start = (struct start){function, argument};
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	ret = NEXT(pthread_create)(id, attr, run_hidden, start);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (ret == 0)
		change_count(-1);
	else
		free(start);
	return ret;
}
