/* SPDX-License-Identifier: BSD-3-Clause */
/* The runner, with assertions on Rove's errors. */
#ifndef RV_TEST_SUPPORT_UNIT_H
#define RV_TEST_SUPPORT_UNIT_H

#include <rove.h>

#include "support/runner.h"

#define TEST(name) TEST_WITH(name, NULL, NULL)

#define assert_ok(call) assert_result(call, 0, NULL, __FILE__, __LINE__)
/* The call fails with this errno, and its message holds these words. */
#define assert_refused(call, code, words) assert_result(call, -(code), words, __FILE__, __LINE__)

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
