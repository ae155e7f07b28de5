/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread that the program does not notice: it takes no signals, and keeps no process alive. */
#ifndef RV_VERBS_PROGRESS_THREAD_H
#define RV_VERBS_PROGRESS_THREAD_H

/* There can be one at a time. It needs the lock, and returns 0 or an errno. */
int vb_thread_start(void *(*function)(void *));

#endif
