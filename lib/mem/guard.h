/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Touches memory that may not be there. A fault ends the access instead of the process.
 *
 * It takes a signal handler, where process_vm_readv() would take none. But that call costs
 * microseconds a packet and cannot be atomic, while the guard costs some ten nanoseconds.
 */
#ifndef RV_MEM_GUARD_H
#define RV_MEM_GUARD_H

#include <stdbool.h>

/* Installs the handler, once. Faults that are not ours go on to the program's own. */
int rv_guard_install(void);

/* Returns false if `action` has faulted, and so has been cut short. */
bool rv_guarded(void (*action)(void *argument), void *argument);

#endif
