/* SPDX-License-Identifier: BSD-3-Clause */
/* rove stat: shows devices without opening them, and those of running processes. */

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/option.h"
#include "commands.h"
#include "stat/stat.h"

#define HOUR_MS 3600000

static const char usage[] =
	"Usage:\n"
	"  rove stat [OPTIONS]            show this machine's devices, and your Rove processes\n"
	"  rove stat [OPTIONS] -d SPEC    show one device\n"
	"  rove stat [OPTIONS] -p PID     show a process's counters, listeners, peers and QPs\n"
	"  rove stat [OPTIONS] ADDRESS    show the device and the GID for an IP address\n";

struct options {
	const char *device, *address;
	struct in6_addr peer;
	uint64_t pid, interval_ms;
	bool watch, live;
};

static const struct option_row rows[] = {
	{'d', "ib-dev", "SPEC", "the device to show", TEXT(device)},
	{'p', "pid", "PID", "the process to show", NUMBER(pid, 1, INT_MAX)},
	{'w', "watch", NULL, "then follow events, and with -p rates, until Ctrl-C", FLAG(watch)},
	{'l', "live", NULL, "show your processes, or that of -p, on one screen with rates",
	 FLAG(live)},
	{'i', "interval", "MS", "between the rates (default 1000)",
	 NUMBER(interval_ms, 10, HOUR_MS)},
	{0, "json", NULL, "write one JSON object to standard output, at the end", IGNORED},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows};

static bool
parse_address(const char *text, struct in6_addr *address)
{
	*address = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}};
	return inet_pton(AF_INET, text, &address->s6_addr32[3]) == 1 ||
	       inet_pton(AF_INET6, text, address) == 1;
}

static int
parse(int argc, char **argv, struct options *options)
{
	char **operands;
	int status = options_parse(&syntax, argc, argv, options, &operands);

	if (status != STATUS_OK)
		return status;
	if (*operands != NULL && parse_address(*operands, &options->peer))
		options->address = *operands++;
	if (*operands != NULL)
		return wrong_call(
			"cannot use '%s': give one numeric IP address, or name a device with -d, a process with -p",
			*operands);
	if ((options->device != NULL || options->address != NULL) && options->pid != 0)
		return wrong_call("-p is given with a device or an address: give one");
	if (options->live && (options->device != NULL || options->address != NULL ||
			      options->watch || report_text() != stdout))
		return wrong_call("--live shows processes, as text: it goes only with -p and -i");
	return STATUS_OK;
}

static json_t *
add_list(const char *key)
{
	json_t *list = json_array();

	json_object_set_new(report_object(), key, list);
	return list;
}

static void
show_process(const struct process *process, json_t *devices, json_t *processes)
{
	json_t *device;
	size_t i;

	json_array_foreach(devices, i, device) {
		fprintf(report_text(), "process %d: ", process->pid);
		print_device(device);
	}
	json_array_append_new(processes,
			      json_pack("{sisosO}", "pid", process->pid, "file_prefix",
					report_string(process->prefix), "devices", devices));
}

static bool
show_any_process(struct process *process, void *processes)
{
	json_t *devices = process_devices(process, 0);

	if (json_array_size(devices) > 0)
		show_process(process, devices, processes);
	json_decref(devices);
	return false;
}

static bool
keep_process(struct process *process, void *kept)
{
	*(struct process *)kept = *process;
	return true;
}

static int
stat_process(const struct options *options)
{
	int pid = options->pid, status = STATUS_OK;
	struct process process;
	json_t *devices;

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return fail("there is no process %d: 'rove stat' lists those that use Rove", pid);
	if (!process_find(pid, keep_process, &process))
		return fail(
			"process %d gives no DPDK telemetry: it has not used a Rove device yet, or has --no-telemetry; or else run this as its user, with its RUNTIME_DIRECTORY or XDG_RUNTIME_DIR",
			pid);
	if (options->live) {
		close(process.fd);
		return show_live(pid, options->interval_ms);
	}
	devices = process_devices(&process, SIZE_MAX);
	if (json_array_size(devices) > 0)
		show_process(&process, devices, add_list("processes"));
	else
		status = fail("process %d has no Rove device open", pid);
	if (status == STATUS_OK && options->watch)
		status = watch_process(&process, devices, options->interval_ms);
	json_decref(devices);
	close(process.fd);
	return status;
}

static int
show_device(const char *spec, struct rove_device **device)
{
	int ret = rove_device_inspect(spec, device);
	json_t *described;

	if (ret < 0)
		return ret;
	described = describe_device(*device);
	print_device(described);
	json_array_append_new(json_object_get(report_object(), "devices") ?: add_list("devices"),
			      described);
	return 0;
}

static int
show_source(const struct rove_device *device, const struct options *options)
{
	uint32_t index = rove_device_select_gid(device, &options->peer);
	struct in6_addr gid;

	if (rove_device_gid(device, index, &gid) < 0 ||
	    IN6_IS_ADDR_V4MAPPED(&gid) != IN6_IS_ADDR_V4MAPPED(&options->peer))
		return fail("the device has no address of the IP version of %s: add one",
			    options->address);
	fprintf(report_text(), "To reach %s, use GID %u.\n", options->address, index);
	json_object_set_new(report_object(), "gid_index", json_integer(index));
	return STATUS_OK;
}

static int
stat_device(const struct options *options)
{
	struct rove_device_name found;
	struct rove_device *device;
	int status = STATUS_OK;

	if (options->device == NULL)
		status = check(rove_device_find(&options->peer, &found));
	if (status == STATUS_OK)
		status = check(show_device(options->device ?: found.spec, &device));
	if (status != STATUS_OK)
		return status;
	if (options->address != NULL)
		status = show_source(device, options);
	if (status == STATUS_OK && options->watch)
		status = watch_devices(&device, 1);
	rove_device_close(device);
	return status;
}

static int
stat_listed(const struct options *options, const struct rove_device_name *names, int count)
{
	struct rove_device **devices = calloc(count, sizeof(struct rove_device *));
	int status = STATUS_OK;
	size_t shown = 0;

	if (devices == NULL)
		return fail("too little memory");
	for (int i = 0; i < count; i++) {
		if (show_device(names[i].spec, &devices[shown]) < 0)
			report_note("%s", rove_last_error());
		else if (options->watch)
			shown++;
		else
			rove_device_close(devices[shown]);
	}
	process_find(0, show_any_process, add_list("processes"));
	if (options->watch)
		status = watch_devices(devices, shown);
	while (shown > 0)
		rove_device_close(devices[--shown]);
	free(devices);
	return status;
}

static int
stat_all(const struct options *options)
{
	int room = rove_device_list(NULL, 0), count, status;
	struct rove_device_name *names;

	if (room < 0)
		return check(room);
	names = calloc(room, sizeof(*names));
	if (names == NULL)
		return fail("too little memory");
	count = rove_device_list(names, room);
	status = check(count) ?: stat_listed(options, names, count < room ? count : room);
	free(names);
	return status;
}

int
stat_main(int argc, char **argv)
{
	struct options options = {.interval_ms = 1000};
	int status = parse(argc, argv, &options);

	if (status != STATUS_OK)
		return status;
	if (options.pid != 0)
		return stat_process(&options);
	if (options.live)
		return show_live(0, options.interval_ms);
	if (options.device != NULL || options.address != NULL)
		return stat_device(&options);
	return stat_all(&options);
}
