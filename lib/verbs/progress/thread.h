/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that the program does not notice: they take no signals, and keep no process alive. */
#ifndef RV_VERBS_PROGRESS_THREAD_H
#define RV_VERBS_PROGRESS_THREAD_H

#include <stdbool.h>

/* While a thread has this set, its pthread_create() starts such threads. */
extern _Thread_local bool vb_hide_new_threads;

#endif
