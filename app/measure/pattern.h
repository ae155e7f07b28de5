/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Test payloads that reveal stale, misplaced or damaged data. Each byte is a function of a seed and
 * of the byte's offset.
 */
#ifndef RV_APP_MEASURE_PATTERN_H
#define RV_APP_MEASURE_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* Writes `len` bytes of the pattern, from `offset` on, which is a multiple of 8. */
void pattern_fill(uint8_t *to, uint64_t seed, uint64_t offset, size_t len);

#endif
