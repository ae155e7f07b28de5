/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starts the progress thread, and exits the process when no other thread is left. Nothing signals
 * the end of a program's last thread, so once the main thread has called pthread_exit(), a watcher
 * thread counts the threads.
 */

#include "progress/thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "progress/lock.h"

#define COUNT_INTERVAL_US 50000
/* The main thread's zombie, the library's thread and the watcher. */
#define THREADS_LEFT 3

static pthread_key_t main_key;
static sigset_t main_mask;
static bool started, main_ended;

/* The new thread blocks all signals except the faults that on-demand paging needs. */
static int
spawn(void *(*function)(void *))
{
	sigset_t blocked, before;
	pthread_t id;
	int ret;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	ret = pthread_create(&id, NULL, function, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (ret == 0)
		return pthread_detach(id);
	vb_notice("cannot start a thread: %s", strerror(ret));
	return ret;
}

static bool
program_has_ended(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	bool zombie = false, alone = false;
	char line[128];

	if (status == NULL)
		return false;
	while (fgets(line, sizeof(line), status) != NULL) {
		zombie |= strcmp(line, "State:\tZ (zombie)\n") == 0;
		alone |= strcmp(line, "Threads:\t" RTE_STR(THREADS_LEFT) "\n") == 0;
	}
	fclose(status);
	return zombie && alone;
}

/* The progress thread cannot call exit() itself, since the exit handlers may need it. */
static void *
watch(void *unused __rte_unused)
{
	pthread_setname_np(pthread_self(), "rove-watcher");
	while (!program_has_ended())
		usleep(COUNT_INTERVAL_US);
	pthread_sigmask(SIG_SETMASK, &main_mask, NULL);
	exit(EXIT_SUCCESS);
}

int
vb_thread_start(void *(*function)(void *))
{
	int ret = spawn(function);

	if (ret != 0)
		return ret;
	if (main_ended && !started)
		spawn(watch);
	started = true;
	return 0;
}

static void
end_main(void *unused __rte_unused)
{
	if (vb_lock() != 0)
		return;
	pthread_sigmask(SIG_SETMASK, NULL, &main_mask);
	main_ended = true;
	if (started)
		spawn(watch);
	vb_unlock();
}

/* Whichever thread forks is the child's main one. */
static void
begin_main(void)
{
	started = main_ended = false;
	pthread_setspecific(main_key, &main_key);
}

static __attribute__((constructor)) void
follow_main(void)
{
	if (pthread_key_create(&main_key, end_main) != 0)
		return;
	begin_main();
	pthread_atfork(NULL, NULL, begin_main);
}
