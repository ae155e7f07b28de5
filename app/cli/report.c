/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps results and errors on their own streams. */

#include "cli/report.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <rove.h>

static const char *command;
static json_t *object;
static bool as_json;
static bool showing_progress;

static pthread_mutex_t error_lock = PTHREAD_MUTEX_INITIALIZER;
static enum status error_status;
static char error_text[1024];

void
report_begin(int argc, char **argv)
{
	command = argv[0];
	object = json_object();
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		as_json |= strcmp(argv[i], "--json") == 0;
	/* A script that waits for the address lines must see them through a pipe. */
	setlinebuf(stdout);
}

FILE *
report_text(void)
{
	return as_json ? stderr : stdout;
}

json_t *
report_object(void)
{
	return object;
}

void
report_note(const char *format, ...)
{
	char text[sizeof(error_text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	report_progress("%s", "");
	fprintf(stderr, "rove %s: %s\n", command, text);
}

void
report_progress(const char *format, ...)
{
	char text[80];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (showing_progress || (text[0] != '\0' && isatty(STDERR_FILENO))) {
		fprintf(stderr, "\r%s\033[K", text);
		showing_progress = text[0] != '\0';
	}
}

void
report_error(enum status status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pthread_mutex_lock(&error_lock);
	if (error_status == STATUS_OK) {
		error_status = status;
		vsnprintf(error_text, sizeof(error_text), format, args);
		/* The message may quote an argument or a peer, and must stay one line. */
		for (char *c = error_text; *c != '\0'; c++)
			if (iscntrl((unsigned char)*c))
				*c = '?';
	}
	pthread_mutex_unlock(&error_lock);
	va_end(args);
}

const char *
report_first_error(void)
{
	const char *text;

	pthread_mutex_lock(&error_lock);
	text = error_status != STATUS_OK ? error_text : NULL;
	pthread_mutex_unlock(&error_lock);
	return text;
}

int
check(int result)
{
	if (result >= 0)
		return STATUS_OK;
	if (result == -EINVAL || result == -ENODEV)
		return wrong_call("%s", rove_last_error());
	return fail("%s", rove_last_error());
}

json_t *
report_string(const char *text)
{
	json_t *string = json_string(text);
	char *copy;

	if (string != NULL)
		return string;
	copy = strdupa(text);
	for (char *c = copy; *c != '\0'; c++)
		if (!isascii(*c))
			*c = '?';
	return json_string(copy);
}

int
report_end(int status)
{
	if (error_status != STATUS_OK) {
		status = error_status;
		report_note("%s", error_text);
		json_object_set_new(object, "error", report_string(error_text));
	}
	if (as_json && json_object_size(object) > 0) {
		json_dumpf(object, stdout, JSON_REAL_PRECISION(7));
		putchar('\n');
	}
	json_decref(object);
	if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_OK) {
		report_note("cannot write the results to standard output");
		return STATUS_FAILED;
	}
	return status;
}
