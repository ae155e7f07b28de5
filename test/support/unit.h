/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka, with tests that list themselves, and assertions on Rove's errors. */
#ifndef RV_TEST_SUPPORT_UNIT_H
#define RV_TEST_SUPPORT_UNIT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <rove.h>

/* A test lists itself, so that none can be left out. */
#define TEST_WITH(name, setup, teardown)                                                  \
	static void name(void **state);                                                   \
	__attribute__((constructor)) static void list_##name(void)                        \
	{                                                                                 \
		unit_list((struct CMUnitTest)cmocka_unit_test_setup_teardown(name, setup, \
									     teardown));  \
	}                                                                                 \
	static void name(void **state __attribute__((unused)))
#define TEST(name) TEST_WITH(name, NULL, NULL)

void unit_list(struct CMUnitTest test);

#define assert_ok(call) assert_result(call, 0, NULL, __FILE__, __LINE__)
/* The call fails with this errno, and its message holds these words. */
#define assert_refused(call, code, words) assert_result(call, -(code), words, __FILE__, __LINE__)
#define assert_says(text, words) assert_holds(text, words, __FILE__, __LINE__)

static inline void
assert_holds(const char *text, const char *words, const char *file, int line)
{
	if (text == NULL || strstr(text, words) == NULL) {
		print_error("\"%s\" does not say \"%s\"\n", text ?: "", words);
		_fail(file, line);
	}
}

static inline void
assert_result(int result, int expected, const char *words, const char *file, int line)
{
	if (expected < 0 ? result != expected : result < 0) {
		print_error("the call gave %d: %s\n", result,
			    result < 0 ? rove_last_error() : "success");
		_fail(file, line);
	}
	if (words != NULL)
		assert_holds(rove_last_error(), words, file, line);
}

#endif
