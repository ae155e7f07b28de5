/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator's one source of chance. The library's keys and QP numbers come from it too. */
#ifndef RV_TEST_SIM_DICE_H
#define RV_TEST_SIM_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void dice_seed(uint64_t seed);
uint64_t dice(void);
void dice_fill(void *to, size_t len);

/* Ends the program, and says how to run this seed again. */
__attribute__((noreturn, format(printf, 1, 2))) void dice_fail(const char *format, ...);

/* Fails unless a call into Rove has succeeded. */
#define MUST(call) ((call) < 0 ? dice_fail("%s: %s", #call, rove_last_error()) : (void)0)

static inline uint32_t
dice_between(uint32_t least, uint32_t most)
{
	return least + dice() % ((uint64_t)most - least + 1);
}

static inline double
dice_fraction(void)
{
	return (dice() >> 11) * 0x1p-53;
}

static inline bool
dice_chance(double probability)
{
	return probability > 0 && dice_fraction() < probability;
}

#endif
