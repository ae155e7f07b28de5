/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns Ctrl-C and SIGTERM into a flag, so that a run can end in order. */
#ifndef RV_APP_CLI_INTERRUPT_H
#define RV_APP_CLI_INTERRUPT_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool interrupted;

/* Another signal, a second or two after the first, ends the process at once. */
void interrupt_catch(void);

#endif
