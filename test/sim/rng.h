/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator's one random number generator, which also supplies the library's keys and QPNs. */
#ifndef RV_TEST_SIM_RNG_H
#define RV_TEST_SIM_RNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/fail.h"

void rng_seed(uint64_t seed);
uint64_t rng_next(void);
void rng_fill(void *to, size_t len);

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
