/* SPDX-License-Identifier: BSD-3-Clause */
/* Catches the signals that ask a run to end. */

#include "cli/interrupt.h"

#include <signal.h>
#include <stddef.h>
#include <time.h>

atomic_bool interrupted;

/* A terminal and a parent such as timeout(1) may each pass on the same Ctrl-C. */
#define DUPLICATE_SIGNAL_SECONDS 2

static void
note_signal(int number)
{
	static _Atomic time_t first;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (!atomic_exchange(&interrupted, true)) {
		first = now.tv_sec;
	} else if (first != 0 && now.tv_sec - first >= DUPLICATE_SIGNAL_SECONDS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void
interrupt_catch(void)
{
	struct sigaction action = {.sa_handler = note_signal};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}
