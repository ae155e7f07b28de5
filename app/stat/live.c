/* SPDX-License-Identifier: BSD-3-Clause */
/* rove stat --live: one screen of processes, with rates, that is drawn again at each interval. */

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "peer/waiter.h"
#include "stat/stat.h"

/* Of QPs, and of connection IDs, on each device. More would not fit a screen. */
#define MOST_SHOWN 16
#define CLEAR_SCREEN "\033[H\033[J"

static bool
collect(struct process *process, void *all)
{
	json_t *devices = process_devices(process, MOST_SHOWN), *device;
	size_t i;

	json_array_foreach(devices, i, device) {
		json_object_set_new(device, "pid", json_integer(process->pid));
		json_array_append(all, device);
	}
	json_decref(devices);
	return false;
}

/* Finds the element of `list` that has the same numbers as `like` under both keys. */
static json_t *
find_same(const json_t *list, const json_t *like, const char *key, const char *other_key)
{
	json_t *each;
	size_t i;

	json_array_foreach(list, i, each)
		if (number_at(each, key) == number_at(like, key) &&
		    number_at(each, other_key) == number_at(like, other_key))
			return each;
	return NULL;
}

static void
add_rates(const json_t *before, json_t *device, double elapsed)
{
	json_t *qp;
	size_t i;

	json_object_set_new(device, "per_s",
			    rates_between(json_object_get(before, "counters"),
					  json_object_get(device, "counters"), elapsed));
	json_array_foreach(json_object_get(device, "qps"), i, qp) {
		json_t *old = find_same(json_object_get(before, "qps"), qp, "qpn", "peer_qpn");

		if (old != NULL)
			json_object_set_new(qp, "per_s", rates_between(old, qp, elapsed));
	}
}

/* On a terminal, leaves out what does not fit, so that the top stays in view. */
static void
show(char *text)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0) {
		printf("%s\n", text);
		return;
	}
	fputs(CLEAR_SCREEN, stdout);
	for (int row = 1; row < size.ws_row && text != NULL; row++)
		printf("%.*s\n", size.ws_col, strsep(&text, "\n"));
}

static int
draw(const json_t *devices)
{
	json_t *device;
	char *text;
	size_t i, len;
	FILE *out = open_memstream(&text, &len);

	if (out == NULL)
		return fail("too little memory");
	if (json_array_size(devices) == 0)
		fputs("No process of yours has a Rove device open.\n", out);
	json_array_foreach(devices, i, device) {
		fprintf(out, "process %lld: %s, port %s\n", number_at(device, "pid"),
			text_at(device, "name"), text_at(device, "port_state"));
		print_activity(out, device);
	}
	fclose(out);
	show(text);
	free(text);
	return STATUS_OK;
}

int
show_live(int pid, unsigned int interval_ms)
{
	json_t *before = NULL, *device;
	int status = STATUS_OK;
	double then = 0;

	interrupt_catch();
	while (status == STATUS_OK && !interrupted && !ferror(stdout)) {
		json_t *devices = json_array();
		double now = seconds_now();
		size_t i;

		process_find(pid, collect, devices);
		json_array_foreach(devices, i, device) {
			json_t *old = find_same(before, device, "pid", "id");

			if (old != NULL)
				add_rates(old, device, now - then);
		}
		json_decref(before);
		before = devices;
		then = now;
		if (pid != 0 && json_array_size(devices) == 0) {
			report_note("process %d has ended, or no longer answers", pid);
			break;
		}
		status = draw(devices);
		poll(NULL, 0, interval_ms);
	}
	json_decref(before);
	return status;
}
