/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts a thread that a program has asked the library for. */
#ifndef RV_OS_THREAD_H
#define RV_OS_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The thread is detached, and takes none of the program's signals. */
static inline bool
rv_thread_start(const char *name, void *(*run)(void *unused))
{
	sigset_t all, before;
	pthread_t thread;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	ret = pthread_create(&thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (ret != 0)
		return false;
	pthread_setname_np(thread, name);
	return pthread_detach(thread) == 0;
}

#endif
