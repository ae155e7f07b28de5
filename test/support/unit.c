/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the tests of a program, or those that match the pattern in its argument. */

#include "support/unit.h"

#include <stdlib.h>

#include "support/fail.h"

static struct CMUnitTest tests[128];
static size_t count;

void
unit_list(struct CMUnitTest test)
{
	if (count == sizeof(tests) / sizeof(tests[0]))
		abort();
	tests[count++] = test;
}

void
test_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprint_error(format, args);
	va_end(args);
	fail_msg("%s", "");
	abort();
}

int
main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) != 0;
}
