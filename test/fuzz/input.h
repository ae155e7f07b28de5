/* SPDX-License-Identifier: BSD-3-Clause */
/* The fuzzer's input, read as a series of choices. Past its end, every choice is 0. */
#ifndef RV_TEST_FUZZ_INPUT_H
#define RV_TEST_FUZZ_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/fail.h"

/* What each harness defines. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void input_start(const uint8_t *data, size_t size);
bool input_left(void);
void take_bytes(void *to, size_t len);
/* A number of up to eight bytes. */
uint64_t take(unsigned int bytes);
/* Mostly `usual`; else a number near it, near a power of two, or any at all. */
uint64_t take_around(uint64_t usual);

static inline unsigned int
take_below(unsigned int limit)
{
	return take(limit > 256 ? 2 : 1) % limit;
}

/* True for one byte in `odds`, and never for 0. */
static inline bool
take_rarely(unsigned int odds)
{
	return take(1) % odds == odds - 1;
}

#define TAKE_FROM(array) (&(array)[take_below(sizeof(array) / sizeof((array)[0]))])

#endif
