/* SPDX-License-Identifier: BSD-3-Clause */
/* Error messages for the user, on standard error, since verbs calls return only a number. */
#ifndef RV_VERBS_NOTICE_H
#define RV_VERBS_NOTICE_H

#include <errno.h>

/* Writes one line. Without -v, it drops the line if there is no room for it. */
__attribute__((cold)) void vb_print(const char *line);
/* Reports a problem that the user must fix. Without -v only the first few are shown. */
__attribute__((cold, format(printf, 1, 2))) void vb_notice(const char *format, ...);
/*
 * Says why a call has failed. Programs find a device's limits by making calls that fail, so without
 * -v it says only that something is not supported, and that only once.
 */
__attribute__((cold)) void vb_explain(int error, const char *cause);

/* These explain the error, set errno, and return it. */
static inline int
vb_refuse(int error, const char *cause)
{
	vb_explain(error, cause);
	errno = error;
	return error;
}

/* Takes the result of a call into Rove, and gives 0 if that succeeded. */
int vb_check(int result);

/* As vb_check(), but it always shows the cause. */
int vb_check_and_report(int result);

#endif
