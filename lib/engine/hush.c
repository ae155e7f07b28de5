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

static void
report(FILE *log, int result)
{
	char line[512];

	while (fgets(line, sizeof(line), log) != NULL) {
		if (result >= 0) {
			fputs(line, stderr);
		} else if (line[0] != '\n') {
			line[strcspn(line, "\n")] = '\0';
			rv_explain("%s (DPDK said: %s)", rove_last_error(), line);
			return;
		}
	}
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
