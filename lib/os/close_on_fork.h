/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps descriptors and mappings from the child of a fork. The kernel ends a claim or an XDP
 * attachment with the last reference to its file, so a child that had one would keep a dead
 * parent's ports.
 */
#ifndef RV_OS_CLOSE_ON_FORK_H
#define RV_OS_CLOSE_ON_FORK_H

#include <stddef.h>

/* Returns `fd`, which may be negative. rv_close_on_fork_close() or _forget() must follow. */
int rv_close_on_fork(int fd);
/* These ignore a negative `fd`. The second is for one that someone else is about to close. */
void rv_close_on_fork_close(int fd);
void rv_close_on_fork_forget(int fd);

/* For the pages that these bytes touch. */
void rv_unmap_on_fork(void *start, size_t len);

#endif
