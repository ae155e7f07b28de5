/* SPDX-License-Identifier: BSD-3-Clause */
/* SplitMix64, and the report of a seed that has failed. */

#include "rng.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t state;
static char replay[256];

/* The linker puts this in the place of getrandom(). */
ssize_t __wrap_getrandom(void *to, size_t len, unsigned int flags);
/* A sanitizer calls this before it reports. */
void __asan_on_error(void);

ssize_t
__wrap_getrandom(void *to, size_t len, unsigned int flags)
{
	(void)flags;
	rng_fill(to, len);
	return len;
}

void
__asan_on_error(void)
{
	if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
		_exit(1);
}

static void
on_crash(int number)
{
	(void)number;
	__asan_on_error();
}

void
rng_seed(uint64_t seed)
{
	struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};

	if (replay[0] == '\0') {
		sigaction(SIGSEGV, &action, NULL);
		sigaction(SIGABRT, &action, NULL);
	}
	snprintf(replay, sizeof(replay),
		 "Seed %" PRIu64 " failed. Replay it with: %s 1 %" PRIu64 "\n", seed,
		 program_invocation_name, seed);
	state = seed * UINT64_C(0xd1342543de82ef95);
}

uint64_t
rng_next(void)
{
	uint64_t value = state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

void
rng_fill(void *to, size_t len)
{
	uint8_t *at = to;
	uint64_t value;

	for (; len >= sizeof(value); at += sizeof(value), len -= sizeof(value)) {
		value = rng_next();
		memcpy(at, &value, sizeof(value));
	}
	value = rng_next();
	memcpy(at, &value, len);
}

/* Ends the program, and says how to run this seed again. */
void
test_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fprintf(stderr, "\n%s", replay);
	printf("not ok - %s", replay);
	fflush(stdout);
	_exit(1);
}
