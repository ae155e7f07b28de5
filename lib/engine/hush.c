/* SPDX-License-Identifier: BSD-3-Clause */
/* Points standard output and error at a file in memory for a while. */

#include "engine/hush.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rove.h>

#include "diag/error.h"

static const int streams[] = {STDOUT_FILENO, STDERR_FILENO};

void
rv_hush_begin(struct rv_hush *hush)
{
	fflush(stdout);
	fflush(stderr);
	hush->file = memfd_create("rove-log", MFD_CLOEXEC);
	for (int i = 0; i < 2; i++) {
		hush->saved[i] = hush->file >= 0 ? fcntl(streams[i], F_DUPFD_CLOEXEC, 3) : -1;
		if (hush->saved[i] >= 0)
			dup2(hush->file, streams[i]);
	}
}

/* Of a failure it keeps the first message, which indented lines continue. */
static void
report(FILE *log, int result)
{
	char line[512], said[512] = "";

	while (fgets(line, sizeof(line), log) != NULL) {
		size_t indent = strspn(line, " \t"), len = strlen(said);

		if (result >= 0)
			fputs(line, stderr);
		else if (len > 0 && indent == 0)
			break;
		else if (line[indent] != '\n')
			snprintf(said + len, sizeof(said) - len, "%s%.*s",
				 len == 0	      ? "" :
				 said[len - 1] == ':' ? " " :
							"; ",
				 (int)strcspn(line + indent, "\n"), line + indent);
	}
	if (said[0] != '\0')
		rv_explain("%s (DPDK said: %s)", rove_last_error(), said);
}

void
rv_hush_end(struct rv_hush *hush, int result)
{
	FILE *log;

	if (hush->file < 0)
		return;
	fflush(stdout);
	fflush(stderr);
	for (int i = 0; i < 2; i++) {
		if (hush->saved[i] >= 0) {
			dup2(hush->saved[i], streams[i]);
			close(hush->saved[i]);
		}
	}
	lseek(hush->file, 0, SEEK_SET);
	log = fdopen(hush->file, "r");
	if (log == NULL) {
		close(hush->file);
		return;
	}
	report(log, result);
	fclose(log);
}
