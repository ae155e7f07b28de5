/* SPDX-License-Identifier: BSD-3-Clause */
/* rove doctor: runs the checks, and reports their findings. */

#include "doctor/doctor.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <rte_pci.h>

#include "cli/interrupt.h"
#include "cli/option.h"
#include "commands.h"
#include "peer/manager.h"

#define MAX_DEVICES 4096
#define MOST_TO_RESERVE (MIB << 24)

static const char usage[] =
	"Usage:\n"
	"  rove doctor [OPTIONS]        check this machine, and with -d open that device\n"
	"  rove doctor [OPTIONS] HOST   also test the path to Rove or another RoCE stack at HOST\n"
	"\n"
	"Each finding comes with a command that mends it, or that shows where to.\n"
	"Nothing is changed without --reserve.\n";

struct options {
	const char *device, *eal, *host;
	struct in6_addr peer;
	uint64_t reserve;
};

static const struct option_row rows[] = {
	{'d', "ib-dev", "SPEC",
	 "check for this device, and fail if it cannot work\n"
	 "(default $ROVE_DEVICE, or the one that leads to HOST,\n"
	 "or else all, without failing)",
	 TEXT(device)},
	{0, "reserve", "SIZE",
	 "first raise the hugepages of the device's NUMA node, or of each,\n"
	 "to SIZE, such as 1G, and mount hugetlbfs; needs root",
	 SIZE(reserve, 2 * MIB, MOST_TO_RESERVE)},
	{JSON_OPTION},
	{EAL_OPTION},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows};

static unsigned int tally[PROBLEM + 1];
static json_t *last_failed_finding;

void
finding(const char *check, enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = {"ok", "warning", "problem"};
	char text[TEXT_SIZE];
	json_t *record;
	va_list args;

	/* After Ctrl-C the probes are cut short, and what they seem to show is wrong. */
	last_failed_finding = NULL;
	if (interrupted)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(report_text(), "%-9s%-14s%s\n", words[verdict], check, text);
	record = json_pack("{ssssso}", "check", check, "status", words[verdict], "text",
			   report_string(text));
	json_array_append_new(json_object_get(report_object(), "findings"), record);
	last_failed_finding = verdict != FINE ? record : NULL;
	tally[verdict]++;
}

void
remedy(const char *format, ...)
{
	char text[TEXT_SIZE];
	va_list args;

	if (last_failed_finding == NULL)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(report_text(), "%23s$ %s\n", "", text);
	json_object_set_new(last_failed_finding, "remedy", report_string(text));
	last_failed_finding = NULL;
}

const char *
read_text(char *text, size_t size, const char *key, const char *path_format, ...)
{
	char path[PATH_MAX], *line = NULL;
	size_t room = 0;
	va_list args;
	FILE *file;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	text[0] = '\0';
	file = fopen(path, "re");
	if (file == NULL)
		return text;
	while (text[0] == '\0' && getline(&line, &room, file) > 0)
		if (strncmp(line, key, strlen(key)) == 0)
			snprintf(text, size, "%s", line + strlen(key));
	text[strcspn(text, "\n")] = '\0';
	free(line);
	fclose(file);
	return text;
}

static const char *
after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Opens a device for inspection. The strings in `subject` are valid until the device is closed. */
static int
inspect_device(struct subject *subject, struct rove_device **device)
{
	int ret = rove_device_inspect(subject->spec, device);
	const char *name, *port, *node;
	struct rte_pci_addr pci;

	if (ret < 0)
		return ret;
	subject->info.size = sizeof(subject->info);
	rove_device_query(*device, &subject->info);
	name = subject->info.name;
	subject->tunnel = subject->spec != NULL && strstr(subject->spec, ",vxlan=") != NULL;
	subject->adapter = after(name, "mlx5dv:");
	subject->interface = after(name, "udp:") ?: after(name, "xdp:");
	if (strchr(name, ':') == NULL && strcmp(name, "shm") != 0 && strcmp(name, "loop") != 0)
		subject->interface = name;
	port = after(name, "port:");
	if (port != NULL && rte_pci_addr_parse(port, &pci) == 0) {
		rte_pci_device_name(&pci, subject->pci_address, sizeof(subject->pci_address));
		node = READ_TEXT("", "/sys/bus/pci/devices/%s/numa_node", subject->pci_address);
		if (node[0] != '\0')
			subject->info.numa_node = strtol(node, NULL, 10);
	}
	return 0;
}

static void
check_every_port(void)
{
	static struct rove_device_name names[MAX_DEVICES];
	int count = rove_device_list(names, MAX_DEVICES);

	check(count);
	for (int i = 0; i < count && i < MAX_DEVICES; i++) {
		struct subject subject = {.spec = names[i].spec};
		struct rove_device *device;

		if (inspect_device(&subject, &device) < 0) {
			report_note("%s", rove_last_error());
			continue;
		}
		check_port(&subject);
		rove_device_close(device);
	}
}

/* A problem that has been found already would only be found again, in other words. */
static int
check_device(const struct subject *subject, const struct options *options)
{
	struct endpoint endpoint = {0};
	int status = STATUS_OK;

	check_port(subject);
	if (subject->interface == NULL && after(subject->info.name, "guest") != NULL)
		return options->host == NULL ?
			       STATUS_OK :
			       wrong_call(
				       "only its program can open a guest: give the port as the device");
	if (tally[PROBLEM] > 0 || !check_opening(subject, options->eal, &endpoint))
		return STATUS_OK;
	interrupt_catch();
	if (options->host != NULL)
		status = check_path(subject, &endpoint, &options->peer);
	return endpoint_close(&endpoint) ?: status;
}

static int
run_checks(struct subject *subject, const struct options *options)
{
	int status = STATUS_OK;

	if (options->reserve != 0 &&
	    reserve_hugepages(options->reserve, subject->info.numa_node) != STATUS_OK)
		return STATUS_FAILED;
	json_object_set_new(report_object(), "findings", json_array());
	check_memory(subject);
	check_host(subject);
	if (!subject->chosen || subject->adapter != NULL)
		check_rdma_core(subject);
	if (subject->chosen)
		status = check_device(subject, options);
	else
		check_every_port();
	if (status != STATUS_OK)
		return status;
	fprintf(report_text(), "Problems: %u. Warnings: %u.\n", tally[PROBLEM], tally[WARNING]);
	if (tally[PROBLEM] > 0)
		return fail("RDMA over %s cannot work until the problems are mended",
			    subject->info.name);
	return STATUS_OK;
}

/* Prefers an address of a family that `device` has, if that is not NULL. */
static int
find_peer(struct options *options, const struct rove_device *device)
{
	struct sockaddr_storage address;
	int status = manager_find_host(options->host, 0, device, &address);

	if (status == STATUS_OK)
		options->peer = manager_gid_of((struct sockaddr *)&address);
	return status;
}

static int
parse(int argc, char **argv, struct options *options)
{
	static struct rove_device_name found;
	char **operands;
	int status = options_parse(&syntax, argc, argv, options, &operands);

	if (status != STATUS_OK || *operands == NULL)
		return status;
	if (operands[1] != NULL)
		return wrong_call(
			"'%s' is one word too many: give one host, and name a device with -d",
			operands[1]);
	options->host = *operands;
	if (options->device != NULL && options->device[0] != '\0')
		return STATUS_OK;
	options->device = found.spec;
	return find_peer(options, NULL) ?: check(rove_device_find(&options->peer, &found));
}

int
doctor_main(int argc, char **argv)
{
	struct options options = {.device = getenv("ROVE_DEVICE")};
	int status = parse(argc, argv, &options);
	struct subject subject = {.spec = options.device};
	struct rove_device *device;

	subject.chosen = subject.spec != NULL && subject.spec[0] != '\0';
	if (status == STATUS_OK)
		status = check(inspect_device(&subject, &device));
	if (status != STATUS_OK)
		return status;
	if (options.host != NULL && IN6_IS_ADDR_UNSPECIFIED(&options.peer))
		status = find_peer(&options, device);
	status = status ?: run_checks(&subject, &options);
	rove_device_close(device);
	return status;
}
