/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka, with tests that list themselves. runner.c has main(). */
#ifndef RV_TEST_SUPPORT_RUNNER_H
#define RV_TEST_SUPPORT_RUNNER_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* A test lists itself, so that none can be left out. */
#define TEST_WITH(name, setup, teardown)                                             \
	static void name(void **state);                                              \
	__attribute__((constructor)) static void list_##name(void)                   \
	{                                                                            \
		runner_add((struct CMUnitTest){#name, name, setup, teardown, NULL}); \
	}                                                                            \
	static void name(void **state __attribute__((unused)))

void runner_add(struct CMUnitTest test);
/* A fixture may define these, to run before the first test and after the last. */
__attribute__((weak)) int suite_setup(void **state);
__attribute__((weak)) int suite_teardown(void **state);

#define assert_says(text, words) assert_holds(text, words, __FILE__, __LINE__)
void assert_holds(const char *text, const char *words, const char *file, int line);

#endif
