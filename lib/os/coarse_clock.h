/* SPDX-License-Identifier: BSD-3-Clause */
/* A clock that ticks every few milliseconds, is cheap to read, and is the same in all processes. */
#ifndef RV_OS_COARSE_CLOCK_H
#define RV_OS_COARSE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t
rv_coarse_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

#endif
