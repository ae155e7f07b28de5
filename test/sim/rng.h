/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator's one random number generator, which also supplies the library's keys and QPNs. */
#ifndef RV_TEST_SIM_RNG_H
#define RV_TEST_SIM_RNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void rng_seed(uint64_t seed);
uint64_t rng_next(void);
void rng_fill(void *to, size_t len);

/* Ends the program, and says how to run this seed again. */
__attribute__((noreturn, format(printf, 1, 2))) void sim_fail(const char *format, ...);

/* Fails unless a call into Rove has succeeded. */
#define MUST(call) ((call) < 0 ? sim_fail("%s: %s", #call, rove_last_error()) : (void)0)

static inline uint32_t
rng_between(uint32_t least, uint32_t most)
{
	return least + rng_next() % ((uint64_t)most - least + 1);
}

static inline double
rng_fraction(void)
{
	return (rng_next() >> 11) * 0x1p-53;
}

static inline bool
rng_chance(double probability)
{
	return probability > 0 && rng_fraction() < probability;
}

#endif
