/* SPDX-License-Identifier: BSD-3-Clause */
/* How a shared fixture fails a test, whichever kind of program runs it. */
#ifndef RV_TEST_SUPPORT_FAIL_H
#define RV_TEST_SUPPORT_FAIL_H

/* The cmocka runner, the simulator and the fuzzer each define it, to report in their own way. */
__attribute__((noreturn, format(printf, 1, 2))) void test_fail(const char *format, ...);

#define RULE(condition, ...) ((condition) ? (void)0 : test_fail(__VA_ARGS__))
/* Fails unless a call into Rove has succeeded. */
#define MUST(call) RULE((call) >= 0, "%s: %s", #call, rove_last_error())

#endif
