/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that plays the adapters of a process, and the lock around all that it touches. */
#ifndef HCA_DEVICE_DEVICE_H
#define HCA_DEVICE_DEVICE_H

#include "kernel/context.h"

/* A thread may take the lock more than once. All but device_in_use() need it. */
void device_lock(void);
void device_unlock(void);
bool device_in_use(void);

/* Called for each context that opens or closes. */
void device_attach(struct port *port);
void device_detach(struct port *port);

/* Does the work that is waiting, on held adapters too. */
void device_settle(void);
/* Does the work that a real adapter would have finished before a slow command reached it. */
void device_catch_up(void);

#endif
