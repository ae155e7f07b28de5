/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes lines to standard error. */

#include "notice.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rove.h>

#include "include/rove_run.h"

#define MAX_NOTICES 10

static bool
is_verbose(void)
{
	return secure_getenv(VB_VERBOSE_VARIABLE) != NULL;
}

void
vb_notice(const char *format, ...)
{
	static atomic_ulong shown;
	unsigned long number = is_verbose() ? 0 : ++shown;
	int saved = errno, cancel_state;
	char line[1024];
	va_list list;

	va_start(list, format);
	vsnprintf(line, sizeof(line), format, list);
	va_end(list);
	/* The caller may hold a queue's mutex, so it must not be cancelled here. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (number <= MAX_NOTICES)
		dprintf(STDERR_FILENO, "rove run: %s\n", line);
	if (number == MAX_NOTICES)
		dprintf(STDERR_FILENO, "rove run: further messages are shown only with -v\n");
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved;
}

void
vb_notice_verbose(const char *cause)
{
	if (is_verbose())
		vb_notice("%s", cause);
}

int
vb_check(int result)
{
	return result >= 0 ? 0 : vb_refuse(-result, rove_last_error());
}

int
vb_check_and_report(int result)
{
	if (result >= 0)
		return 0;
	vb_notice("%s", rove_last_error());
	return errno = -result;
}
