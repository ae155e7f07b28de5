/* SPDX-License-Identifier: BSD-3-Clause */
/* The message behind a negative errno. */
#ifndef RV_DIAG_ERROR_H
#define RV_DIAG_ERROR_H

#define RV_ERROR_SIZE 512

/* Sets the text of rove_last_error(). The arguments may include the text before. */
__attribute__((cold, format(printf, 1, 2))) void rv_explain(const char *format, ...);

/* Explains a failure and yields its result: return rv_fail(EINVAL, "...", ...). */
#define rv_fail(code, ...) (rv_explain(__VA_ARGS__), -(code))

/* The same after a failed system call: appends errno's text, and yields -errno. */
#define rv_fail_errno(...) rv_negative(rv_explain_errno(__VA_ARGS__))

__attribute__((cold, format(printf, 1, 2))) int rv_explain_errno(const char *format, ...);

static inline int
rv_negative(int code)
{
	return code > 0 ? -code : -1;
}

#endif
