/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the child of a fork from inheriting descriptors and mappings. The kernel ends a claim or an
 * XDP attachment with the last reference to its file, so a child that had such a reference would
 * keep a dead parent's ports.
 */
#ifndef RV_OS_CLOSE_ON_FORK_H
#define RV_OS_CLOSE_ON_FORK_H

#include <stddef.h>

/* Marks and returns `fd`, which may be negative. One of the next two calls must follow. */
int rv_close_on_fork(int fd);
/* Both unmark `fd`, and ignore a negative one. _forget() leaves the closing to someone else. */
void rv_close_on_fork_close(int fd);
void rv_close_on_fork_forget(int fd);

/* Keeps every page that overlaps the range out of a child. */
void rv_unmap_on_fork(void *start, size_t len);

#endif
