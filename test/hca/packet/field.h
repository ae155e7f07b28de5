/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes the big-endian bit strings of commands, match parameters and STEs. */
#ifndef HCA_PACKET_FIELD_H
#define HCA_PACKET_FIELD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* A field lies within one 32-bit word, or is two whole ones. */
#define FIELD(bit, width) ((bit) << 8 | (width))
/* The same field of a structure that starts at `bit`. */
#define FIELD_IN(bit, field) (((bit) << 8) + (field))
#define FIELD_BIT(field) ((field) >> 8)
#define FIELD_WIDTH(field) ((field) % 256)

static inline uint16_t
load16(const void *from)
{
	uint16_t value;

	memcpy(&value, from, sizeof(value));
	return be16toh(value);
}

static inline uint32_t
load32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return be32toh(value);
}

static inline uint64_t
load64(const void *from)
{
	return (uint64_t)load32(from) << 32 | load32((const uint8_t *)from + 4);
}

static inline void
store16(void *to, uint16_t value)
{
	value = htobe16(value);
	memcpy(to, &value, sizeof(value));
}

static inline void
store32(void *to, uint32_t value)
{
	value = htobe32(value);
	memcpy(to, &value, sizeof(value));
}

static inline uint64_t
field_get(const void *string, unsigned int field)
{
	unsigned int bit = FIELD_BIT(field), width = FIELD_WIDTH(field);
	const uint8_t *word = (const uint8_t *)string + bit / 32 * 4;

	if (width == 64)
		return load64(word);
	return load32(word) >> (32 - bit % 32 - width) & ((1ULL << width) - 1);
}

/* Sets the bits of `value` in a field, and clears none: every string here starts as zeros. */
static inline void
field_put(void *string, unsigned int field, uint64_t value)
{
	unsigned int bit = FIELD_BIT(field), width = FIELD_WIDTH(field);
	uint8_t *word = (uint8_t *)string + bit / 32 * 4;

	if (width == 64) {
		store32(word, load32(word) | value >> 32);
		word += 4;
		width = 32;
	}
	store32(word, load32(word) | (value & ((1ULL << width) - 1)) << (32 - bit % 32 - width));
}

#endif
