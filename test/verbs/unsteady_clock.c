/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded, it makes the time of day jump as it does for a process that loses its CPU. */

#include <sys/time.h>

#define STEP_US 100
#define JUMP_US 50000
#define CALLS_BETWEEN_JUMPS 101

int
gettimeofday(struct timeval *restrict now, void *restrict zone __attribute__((unused)))
{
	static long calls, microseconds;

	microseconds += ++calls % CALLS_BETWEEN_JUMPS == 0 ? JUMP_US : STEP_US;
	*now = (struct timeval){microseconds / 1000000, microseconds % 1000000};
	return 0;
}
