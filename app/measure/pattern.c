/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes payloads from a seed. */

#include "measure/pattern.h"

#include <string.h>

/* The golden ratio's fraction: its multiples are as evenly spread as any can be. */
#define STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t
scramble(uint64_t value)
{
	value *= STEP;
	return value ^ value >> 29;
}

void
pattern_fill(uint8_t *to, uint64_t seed, uint64_t offset, size_t len)
{
	uint64_t index = scramble(scramble(seed + 1)) + offset / sizeof(index), word;

	for (; len >= sizeof(word); to += sizeof(word), len -= sizeof(word)) {
		word = scramble(index++);
		memcpy(to, &word, sizeof(word));
	}
	word = scramble(index);
	memcpy(to, &word, len);
}
