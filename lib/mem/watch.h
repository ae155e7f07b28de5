/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Has the kernel report the unmappings that no hook sees, such as those of a program's own system
 * call instruction. The kernel holds such a call until a thread has read its event from a
 * userfaultfd. A hook takes its range out of the watch first, so its call waits for no thread.
 *
 * This does not replace the hooks: the event comes only after the pages have gone, most containers
 * forbid userfaultfd, and a mapping can have only one watcher, which the program may want to be.
 */
#ifndef RV_MEM_WATCH_H
#define RV_MEM_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the thread, once in each process, if the system allows userfaultfd. */
void rv_watch_start(void);
bool rv_watch_is_running(void);

/*
 * Watches the mappings that these bytes touch. It first waits for the events of earlier unmappings,
 * which would revoke a new region at the same address. Returns a negative errno, with no message,
 * if the program has asked for a watch and these bytes cannot have the one that they need.
 */
int rv_watch_add(uintptr_t addr, size_t len);

/* The hooks call these two, which keep errno, use no heap, and do nothing without the thread. */

/* After these bytes were mapped or changed: lets them merge with watched neighbours. */
void rv_watch_follow(uintptr_t addr, size_t len);
/* Stops watching the pages that these bytes touch, and returns whether any was watched. */
bool rv_watch_release(uintptr_t addr, size_t len);

#endif
