/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the tests of a program, or those that match its argument or else $TEST_FILTER. */

#include "support/runner.h"

#include <stdlib.h>

#include "support/fail.h"

static struct CMUnitTest tests[128];
static size_t count;

void
runner_add(struct CMUnitTest test)
{
	if (count == sizeof(tests) / sizeof(tests[0]))
		abort();
	tests[count++] = test;
}

void
assert_holds(const char *text, const char *words, const char *file, int line)
{
	if (text == NULL || strstr(text, words) == NULL) {
		print_error("\"%s\" does not say \"%s\"\n", text ?: "", words);
		_fail(file, line);
	}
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
	cmocka_set_test_filter(argc > 1 ? argv[1] : getenv("TEST_FILTER"));
	return _cmocka_run_group_tests(argv[0], tests, count, suite_setup, suite_teardown) != 0;
}
