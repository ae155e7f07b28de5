/* SPDX-License-Identifier: BSD-3-Clause */
/* rove stat --watch: a line for each event, and for a process a line of rates at each interval. */

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/interrupt.h"
#include "stat/stat.h"

/* The JSON object is written at the end, so it keeps only the latest of each list. */
#define MAX_RECORDS 1000
#define LONGEST_SLEEP_MS 200

static double
seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* Starts a line with the time and the device, and returns its record. */
static json_t *
begin_record(const char *list, const json_t *device)
{
	json_t *records = json_object_get(report_object(), list);
	double now = seconds(CLOCK_REALTIME);
	json_t *record = json_pack("{sIssso*}", "time_ms", (json_int_t)(now * 1e3), "device",
				   text_at(device, "name"), "id",
				   json_incref(json_object_get(device, "id")));
	char clock[sizeof("00:00:00")];

	if (json_array_size(records) == MAX_RECORDS)
		json_array_remove(records, 0);
	json_array_append_new(records, record);
	strftime(clock, sizeof(clock), "%T", localtime_r(&(time_t){now}, &(struct tm){0}));
	fprintf(report_text(), "%s %s: ", clock, text_at(device, "name"));
	return record;
}

static void
report_event(const json_t *device, enum rove_event_type type)
{
	json_t *record = begin_record("events", device), *gid;
	char rate[RATE_TEXT_SIZE];
	FILE *out = report_text();
	size_t i;

	json_object_set_new(record, "event", json_string(rove_event_type_str(type)));
	fputs(rove_event_type_str(type), out);
	if (type == ROVE_EVENT_DEVICE_SPEED_CHANGE) {
		json_object_set(record, "speed_mbps", json_object_get(device, "speed_mbps"));
		fprintf(out, " to %s", format_rate(device, rate));
	} else if (type == ROVE_EVENT_GID_CHANGE) {
		json_object_set(record, "gids", json_object_get(device, "gids"));
		json_array_foreach(json_object_get(device, "gids"), i, gid)
			if (json_string_length(gid) > 0)
				fprintf(out, ", %zu is %s", i, json_string_value(gid));
	}
	fputc('\n', out);
}

static void
begin_watch(void)
{
	interrupt_catch();
	json_object_set_new(report_object(), "events", json_array());
	fputs("Watching; Ctrl-C ends it.\n", report_text());
}

static bool
should_continue(void)
{
	return !interrupted && !ferror(report_text());
}

static int
follow(struct rove_device *device)
{
	struct rove_event event;
	int ret = rove_device_arm(device);

	while (rove_event_poll(device, &event, 1) == 1) {
		json_t *described = describe_device(device);

		report_event(described, event.type);
		json_decref(described);
	}
	return check(ret);
}

int
watch_devices(struct rove_device *const *devices, size_t count)
{
	struct pollfd *fds = calloc(count, sizeof(*fds));
	int status = fds != NULL ? STATUS_OK : fail("too little memory");

	begin_watch();
	while (status == STATUS_OK && should_continue()) {
		for (size_t i = 0; i < count && status == STATUS_OK; i++) {
			status = follow(devices[i]);
			fds[i] = (struct pollfd){rove_device_fd(devices[i]), POLLIN, 0};
		}
		poll(fds, count, LONGEST_SLEEP_MS);
	}
	free(fds);
	return status;
}

static long long
increase(const json_t *before, const json_t *now, const char *counter)
{
	return number_at(json_object_get(now, "counters"), counter) -
	       number_at(json_object_get(before, "counters"), counter);
}

static bool
has_state(const json_t *device, enum rove_port_state state)
{
	return strcmp(text_at(device, "port_state"), rove_port_state_str(state)) == 0;
}

/* The events themselves belong to the program, so they are inferred from its counters. */
static void
report_changes(const json_t *before, const json_t *now)
{
	bool ups = increase(before, now, "port_ups") > 0;
	bool up_last = has_state(now, ROVE_PORT_ACTIVE);

	if (ups && !up_last)
		report_event(now, ROVE_EVENT_PORT_ACTIVE);
	if (increase(before, now, "port_downs") > 0)
		report_event(now, ROVE_EVENT_PORT_ERR);
	if (ups && up_last)
		report_event(now, ROVE_EVENT_PORT_ACTIVE);
	if (increase(before, now, "speed_changes") > 0)
		report_event(now, ROVE_EVENT_DEVICE_SPEED_CHANGE);
	if (increase(before, now, "gid_changes") > 0)
		report_event(now, ROVE_EVENT_GID_CHANGE);
	if (has_state(now, ROVE_PORT_REMOVED) && !has_state(before, ROVE_PORT_REMOVED))
		report_event(now, ROVE_EVENT_DEVICE_FATAL);
}

json_t *
rates_between(const json_t *before, json_t *now, double elapsed)
{
	json_t *rates = json_object(), *value;
	const char *name;

	json_object_foreach(now, name, value)
		if (json_integer_value(value) != number_at(before, name))
			json_object_set_new(
				rates, name,
				json_real((json_integer_value(value) - number_at(before, name)) /
					  elapsed));
	return rates;
}

static void
report_rates(const json_t *before, const json_t *now, double elapsed)
{
	json_t *record = begin_record("rates", now), *value;
	json_t *rates = rates_between(json_object_get(before, "counters"),
				      json_object_get(now, "counters"), elapsed);
	const char *name, *separator = "";
	FILE *out = report_text();

	json_object_foreach(rates, name, value) {
		fprintf(out, "%s%s %.*f/s", separator, name, json_real_value(value) < 10,
			json_real_value(value));
		separator = ", ";
	}
	fputs(json_object_size(rates) > 0 ? "\n" : "idle\n", out);
	json_object_set_new(record, "per_s", rates);
}

static void
compare(const json_t *before, const json_t *now, double elapsed)
{
	json_t *old, *new;
	size_t i, j;

	json_array_foreach(now, i, new) {
		json_array_foreach(before, j, old) {
			if (number_at(old, "id") != number_at(new, "id"))
				continue;
			report_changes(old, new);
			report_rates(old, new, elapsed);
		}
	}
}

int
watch_process(struct process *process, json_t *devices, unsigned int interval_ms)
{
	json_t *before = json_incref(devices), *now;
	double then = seconds(CLOCK_MONOTONIC);

	json_object_set_new(report_object(), "rates", json_array());
	begin_watch();
	/* The socket wakes this only when the process ends. */
	while (should_continue() &&
	       poll(&(struct pollfd){process->fd, POLLIN, 0}, 1, interval_ms) == 0 &&
	       (now = process_devices(process, 0)) != NULL) {
		double elapsed = seconds(CLOCK_MONOTONIC) - then;

		compare(before, now, elapsed);
		json_decref(before);
		before = now;
		then += elapsed;
	}
	json_decref(before);
	if (should_continue())
		report_note("process %d has ended, or no longer answers", process->pid);
	return STATUS_OK;
}
