/* SPDX-License-Identifier: BSD-3-Clause */
/* A log stream for DPDK that can hold back the messages of one thread. */

#include "os/dpdk_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_log.h>

#include <rove.h>

#include "diag/error.h"

static FILE *destination;

static _Thread_local struct {
	unsigned int depth;
	FILE *stream;
	char *text;
	size_t len;
} held;

static ssize_t
write_log(void *cookie __rte_unused, const char *text, size_t len)
{
	FILE *to = held.stream ?: destination;

	len = fwrite(text, 1, len, to);
	fflush(to);
	return len;
}

/* The stream is never closed, since any thread may be about to log. */
void
rv_dpdk_log_open(void)
{
	FILE *stream;

	if (destination != NULL)
		return;
	stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log});
	if (stream == NULL)
		return;
	/* Without a buffer, each message is written by the thread that logged it. */
	setvbuf(stream, NULL, _IONBF, 0);
	destination = rte_log_get_stream();
	rte_openlog_stream(stream);
}

void
rv_dpdk_log_hold(void)
{
	if (held.depth++ == 0)
		held.stream = open_memstream(&held.text, &held.len);
}

/* Indented lines continue a message. */
static void
explain_with_first_message(char *text)
{
	char said[RV_ERROR_SIZE] = "", *rest;

	for (char *line = strtok_r(text, "\n", &rest); line != NULL;
	     line = strtok_r(NULL, "\n", &rest)) {
		size_t indent = strspn(line, " \t"), len = strlen(said);
		const char *separator = len == 0 ? "" : said[len - 1] == ':' ? " " : "; ";

		if (len > 0 && indent == 0)
			break;
		snprintf(said + len, sizeof(said) - len, "%s%s", separator, line + indent);
	}
	if (said[0] != '\0')
		rv_explain("%s (DPDK said: %s)", rove_last_error(), said);
}

int
rv_dpdk_log_release(int result)
{
	if (--held.depth > 0 || held.stream == NULL)
		return result;
	fclose(held.stream);
	held.stream = NULL;
	if (result < 0)
		explain_with_first_message(held.text);
	else if (held.len > 0)
		write_log(NULL, held.text, held.len);
	free(held.text);
	return result;
}
