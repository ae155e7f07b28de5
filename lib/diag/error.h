/* SPDX-License-Identifier: BSD-3-Clause */
/* The per-thread error message that accompanies a negative errno. */
#ifndef RV_DIAG_ERROR_H
#define RV_DIAG_ERROR_H

#include <errno.h>
#include <stddef.h>

#define RV_ERROR_SIZE 512

/* Sets the text of rove_last_error(). The arguments may include the previous text. */
__attribute__((cold, format(printf, 1, 2))) void rv_explain(const char *format, ...);

/* Sets the error message and yields -code: return rv_fail(EINVAL, "...", ...). */
#define rv_fail(code, ...) (rv_explain(__VA_ARGS__), -(code))

/* Returns from a public function that was given NULL. */
#define RV_REQUIRE(pointer, what)                                                   \
	do {                                                                        \
		if ((pointer) == NULL)                                              \
			return rv_fail(EINVAL, "%s(): %s is NULL", __func__, what); \
	} while (0)
#define RV_REQUIRE_RESULT(pointer) RV_REQUIRE(pointer, "the place for the result")

/* As rv_fail(), after a failed system call: appends errno's text, and yields -errno. */
#define rv_fail_errno(...) rv_negative(rv_explain_errno(__VA_ARGS__))

__attribute__((cold, format(printf, 1, 2))) int rv_explain_errno(const char *format, ...);

static inline int
rv_negative(int code)
{
	return code > 0 ? -code : -1;
}

#endif
