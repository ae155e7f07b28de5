/* SPDX-License-Identifier: BSD-3-Clause */
/* rove doctor: runs the checks, and reports their findings. */

#include "doctor/doctor.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <rte_pci.h>

#include "cli/argument.h"
#include "commands.h"

#define MAX_DEVICES 4096
#define MOST_TO_RESERVE (MIB << 24)

enum {
	OPTION_JSON = FIRST_LONG_OPTION,
	OPTION_RESERVE,
};

static const char usage[] =
	"Usage: rove doctor [OPTIONS]\n"
	"\n"
	"Checks this machine, and gives the command that mends each finding.\n"
	"It changes nothing without --reserve.\n"
	"\n"
	"  -d, --ib-dev=SPEC    check for this device, and fail if it cannot work\n"
	"                       (default $ROVE_DEVICE, or else all, without failing)\n"
	"      --reserve=SIZE   first raise the hugepages of the device's NUMA node, or of each,\n"
	"                       to SIZE, such as 1G, and mount hugetlbfs; needs root\n"
	"      --json           write one JSON object to standard output\n"
	"  -h, --help\n";

static const struct option table[] = {
	{"ib-dev", required_argument, NULL, 'd'},
	{"reserve", required_argument, NULL, OPTION_RESERVE},
	{"json", no_argument, NULL, OPTION_JSON},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static unsigned int tally[PROBLEM + 1];
static json_t *awaits_remedy;

void
finding(const char *check, enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = {"ok", "warning", "problem"};
	char text[TEXT_SIZE];
	json_t *record;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(report_text(), "%-9s%-14s%s\n", words[verdict], check, text);
	record = json_pack("{ssssso*}", "check", check, "status", words[verdict], "text",
			   json_string(text));
	json_array_append_new(json_object_get(report_object(), "findings"), record);
	awaits_remedy = verdict != FINE ? record : NULL;
	tally[verdict]++;
}

void
remedy(const char *format, ...)
{
	char text[TEXT_SIZE];
	va_list args;

	if (awaits_remedy == NULL)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(report_text(), "%23s$ %s\n", "", text);
	json_object_set_new(awaits_remedy, "remedy", json_string(text));
	awaits_remedy = NULL;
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

/* The patient's names last as long as the device. */
static int
admit(struct patient *patient, struct rove_device **device)
{
	int ret = rove_device_inspect(patient->spec, device);
	const char *name, *port, *node;
	struct rte_pci_addr pci;

	if (ret < 0)
		return ret;
	patient->info.size = sizeof(patient->info);
	rove_device_query(*device, &patient->info);
	name = patient->info.name;
	patient->adapter = after(name, "mlx5dv:");
	patient->interface = after(name, "xdp:");
	if (strchr(name, ':') == NULL && strcmp(name, "shm") != 0 && strcmp(name, "loop") != 0)
		patient->interface = name;
	port = after(name, "port:");
	if (port != NULL && rte_pci_addr_parse(port, &pci) == 0) {
		rte_pci_device_name(&pci, patient->pci_address, sizeof(patient->pci_address));
		node = READ_TEXT("", "/sys/bus/pci/devices/%s/numa_node", patient->pci_address);
		if (node[0] != '\0')
			patient->info.numa_node = strtol(node, NULL, 10);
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
		struct patient patient = {.spec = names[i].spec};
		struct rove_device *device;

		if (admit(&patient, &device) < 0) {
			report_note("%s", rove_last_error());
			continue;
		}
		check_port(&patient);
		rove_device_close(device);
	}
}

static int
examine(struct patient *patient, uint64_t reserve)
{
	if (reserve != 0 && reserve_hugepages(reserve, patient->info.numa_node) != STATUS_OK)
		return STATUS_FAILED;
	json_object_set_new(report_object(), "findings", json_array());
	check_memory(patient);
	check_host(patient);
	if (!patient->chosen || patient->adapter != NULL)
		check_rdma_core(patient);
	if (patient->chosen)
		check_port(patient);
	else
		check_every_port();
	fprintf(report_text(), "Problems: %u. Warnings: %u.\n", tally[PROBLEM], tally[WARNING]);
	if (tally[PROBLEM] > 0)
		return fail("%s cannot work until the problems are mended", patient->info.name);
	return STATUS_OK;
}

int
doctor_main(int argc, char **argv)
{
	struct patient patient = {.spec = getenv("ROVE_DEVICE")};
	int option, status = STATUS_OK;
	struct rove_device *device;
	uint64_t reserve = 0;

	while (status == STATUS_OK && (option = next_option(argc, argv, table)) != -1) {
		if (option == 'd') {
			patient.spec = optarg;
		} else if (option == OPTION_RESERVE) {
			status = option_size(2 * MIB, MOST_TO_RESERVE, &reserve);
		} else if (option == 'h') {
			fputs(usage, stdout);
			return STATUS_OK;
		} else if (option == '?') {
			status = STATUS_WRONG_CALL;
		}
	}
	if (status == STATUS_OK && optind < argc)
		status = wrong_call("'%s' is not an option: name a device with -d", argv[optind]);
	patient.chosen = patient.spec != NULL && patient.spec[0] != '\0';
	if (status == STATUS_OK)
		status = check(admit(&patient, &device));
	if (status != STATUS_OK)
		return status;
	status = examine(&patient, reserve);
	rove_device_close(device);
	return status;
}
