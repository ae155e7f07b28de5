/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rove stat. A device is a JSON object with the keys of /rove/info, whether it was inspected here
 * or read from a process, so that one piece of code prints both.
 */
#ifndef RV_APP_STAT_STAT_H
#define RV_APP_STAT_STAT_H

#include <rove.h>

#include "cli/report.h"

/* A connection to a process's DPDK telemetry socket. */
struct process {
	int fd;
	int pid;
	char prefix[64]; /* for dpdk-telemetry.py -f */
};

/*
 * Calls `visit` for each process that answers. A true result ends the search, and leaves that
 * connection open.
 */
bool process_find(int pid, bool (*visit)(struct process *process, void *context), void *context);
/*
 * Returns a process's devices, or NULL if it has ended or lacks Rove. Each has its counters, and
 * unless `most` is 0, up to that many of its QPs and of its connection IDs.
 */
json_t *process_devices(struct process *process, size_t most);
/* The rate of each number of `now` that differs in `before`. */
json_t *rates_between(const json_t *before, json_t *now, double elapsed);

json_t *describe_device(const struct rove_device *device);

static inline const char *
text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline long long
number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

#define RATE_TEXT_SIZE 64

/* Such as "100 Gb/s (4 x 25)". */
const char *format_rate(const json_t *device, char text[RATE_TEXT_SIZE]);
void print_device(const json_t *device);
/* The part of that for a process's device. Where an object has "per_s", it shows those rates. */
void print_activity(FILE *out, const json_t *device);

/* Each goes on until it is interrupted, and returns an exit status. */
int watch_devices(struct rove_device *const *devices, size_t count);
int watch_process(struct process *process, json_t *devices, unsigned int interval_ms);
/* A `pid` of 0 stands for all the user's processes. */
int show_live(int pid, unsigned int interval_ms);

#endif
