/* SPDX-License-Identifier: BSD-3-Clause */
/* Catches the signals that ask a run to end. */

#include "cli/interrupt.h"

#include <signal.h>
#include <stddef.h>

atomic_bool interrupted;

static void
note_signal(int number)
{
	(void)number;
	interrupted = true;
}

void
interrupt_catch(void)
{
	struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}
