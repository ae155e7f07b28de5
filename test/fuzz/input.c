/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands the input out, and makes the library's keys and QP numbers the same in every run. */

#include "input.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t *next, *end;
static uint64_t chance;

/* The linker puts this in the place of getrandom(). */
ssize_t __wrap_getrandom(void *to, size_t len, unsigned int flags);

ssize_t
__wrap_getrandom(void *to, size_t len, unsigned int flags)
{
	(void)flags;
	for (size_t i = 0; i < len; i++) {
		chance = chance * UINT64_C(6364136223846793005) + 1;
		/* Table indexes then stay within a few pages, which spares most page faults. */
		((uint8_t *)to)[i] = i % 4 == 1 || i % 4 == 2 ? 0 : chance >> 56;
	}
	return len;
}

void
input_start(const uint8_t *data, size_t size)
{
	next = data;
	end = data + size;
	chance = 1;
}

bool
input_left(void)
{
	return next < end;
}

void
take_bytes(void *to, size_t len)
{
	size_t there = len < (size_t)(end - next) ? len : (size_t)(end - next);

	memcpy(to, next, there);
	memset((uint8_t *)to + there, 0, len - there);
	next += there;
}

uint64_t
take(unsigned int bytes)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < bytes && next < end; i++)
		value |= (uint64_t)*next++ << 8 * i;
	return value;
}

uint64_t
take_around(uint64_t usual)
{
	switch (take(1)) {
	case 0xf0 ... 0xf9:
		return usual + (int8_t)take(1);
	case 0xfa ... 0xfd:
		usual = UINT64_C(2) << take_below(64);
		return usual + (int8_t)take(1);
	case 0xfe ... 0xff:
		return take(8);
	default:
		return usual;
	}
}

/* It aborts, so that libFuzzer keeps the input. */
void
test_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("Broken rule: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}
