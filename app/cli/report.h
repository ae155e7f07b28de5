/* SPDX-License-Identifier: BSD-3-Clause */
/* What a subcommand tells its user: results as text or as one JSON object, notes, and one error. */
#ifndef RV_APP_CLI_REPORT_H
#define RV_APP_CLI_REPORT_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_WRONG_CALL,
	STATUS_HELPED, /* ends a subcommand after --help, and becomes STATUS_OK */
};

/* Scans the arguments for --json, so that a usage error is reported as JSON too. */
void report_begin(int argc, char **argv);
/* Prints the error and the object, and returns the exit status. */
int report_end(int status);

/* Where text results go: standard output, or standard error under --json. */
FILE *report_text(void);
json_t *report_object(void);
/* A JSON string for a user's text. Where that is not UTF-8, all but ASCII becomes '?'. */
json_t *report_string(const char *text);

/* A line on standard error. */
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);
/* Replaces the line of progress, if standard error is a terminal. An empty one clears it. */
__attribute__((format(printf, 1, 2))) void report_progress(const char *format, ...);

/* Any lcore may call it. The first error is kept, since later ones follow from it. */
__attribute__((cold, format(printf, 2, 3))) void report_error(enum status status,
							      const char *format, ...);
/* Returns the first error recorded, or NULL. */
const char *report_first_error(void);

/* Each records an error, and yields an exit status that is not 0. */
#define fail(...) (report_error(STATUS_FAILED, __VA_ARGS__), STATUS_FAILED)
#define wrong_call(...) (report_error(STATUS_WRONG_CALL, __VA_ARGS__), STATUS_WRONG_CALL)

/* Turns the result of a call into Rove into an exit status, and records its error. */
int check(int result);

#endif
