/* SPDX-License-Identifier: BSD-3-Clause */
/* Error messages for the user, on standard error, since verbs calls return only a number. */
#ifndef RV_VERBS_NOTICE_H
#define RV_VERBS_NOTICE_H

#include <errno.h>

/* Reports a problem that the user must fix. Without -v only the first few are shown. */
__attribute__((cold, format(printf, 1, 2))) void vb_notice(const char *format, ...);
/* The same, but only with -v. */
__attribute__((cold)) void vb_notice_verbose(const char *cause);

/*
 * These set errno, and return it. Programs find a device's limits by making calls that fail, so
 * the cause is shown only with -v.
 */
static inline int
vb_refuse(int error, const char *cause)
{
	vb_notice_verbose(cause);
	errno = error;
	return error;
}

/* Takes the result of a call into Rove, and gives 0 if that succeeded. */
int vb_check(int result);

/* As vb_check(), but it always shows the cause. */
int vb_check_and_report(int result);

#endif
