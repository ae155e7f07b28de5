/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps each thread's last error message. */

#include "diag/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rove.h>

static _Thread_local char message[RV_ERROR_SIZE];

void
rv_explain(const char *format, ...)
{
	char text[sizeof(message)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	strcpy(message, text);
}

__attribute__((alias("rv_explain"))) void rove_set_last_error(const char *format, ...);

int
rv_explain_errno(const char *format, ...)
{
	char text[sizeof(message)];
	int code = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	rv_explain("%s: %s", text, strerror(code));
	return code;
}

const char *
rove_last_error(void)
{
	return message;
}
