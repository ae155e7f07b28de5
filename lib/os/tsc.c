/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures the time-stamp counter against the kernel's clock. */

#include "os/tsc.h"

#include <pthread.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_lcore.h>

#define NS_PER_SECOND 1000000000
/* Each reading is accurate to about 50 ns, so the rate is accurate to about 50 ppm. */
#define SPAN_NS 2000000
#define ATTEMPTS 16

struct reading {
	uint64_t ticks, ns;
};

static uint64_t measured_hz;

/* The quickest attempt is one that nothing interrupted. */
static struct reading
read_both(void)
{
	uint64_t quickest = UINT64_MAX;
	struct reading best = {0};

	for (int i = 0; i < ATTEMPTS; i++) {
		uint64_t before = rte_rdtsc_precise(), took;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
		took = rte_rdtsc_precise() - before;
		if (took < quickest) {
			quickest = took;
			best.ticks = before + took / 2;
			best.ns = (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
		}
	}
	return best;
}

static void
measure(void)
{
	struct reading start = read_both(), end;

	do {
		nanosleep(&(struct timespec){.tv_nsec = SPAN_NS}, NULL);
		end = read_both();
	} while (end.ns - start.ns < SPAN_NS);
	measured_hz = (double)(end.ticks - start.ticks) * NS_PER_SECOND / (end.ns - start.ns);
}

uint64_t
rv_tsc_hz(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (rte_lcore_count() > 0)
		return rte_get_tsc_hz();
	pthread_once(&once, measure);
	return measured_hz;
}
