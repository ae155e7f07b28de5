/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints a device, with its limits or else what a process does with it. */

#include <string.h>

#include "stat/stat.h"

#define LABEL "  %-12s"
#define LINE_WIDTH 80

const char *
format_rate(const json_t *device, char text[RATE_TEXT_SIZE])
{
	double gbps = number_at(device, "speed_mbps") / 1e3;
	long long lanes = number_at(device, "lanes");

	if (lanes <= 0)
		return "none";
	snprintf(text, RATE_TEXT_SIZE, "%g Gb/s (%lld x %g)", gbps, lanes, gbps / lanes);
	return text;
}

static void
print_text(FILE *out, const char *label, const char *text)
{
	if (text[0] != '\0')
		fprintf(out, LABEL "%s\n", label, text);
}

/* Those that are not zero, as many to a line as fit. */
static void
print_limits(FILE *out, json_t *limits)
{
	int indent = fprintf(out, LABEL, "limits"), column = indent;
	const char *name;
	json_t *value;

	json_object_foreach(limits, name, value) {
		char text[96];
		int len = snprintf(text, sizeof(text), "%s %lld", name, json_integer_value(value));

		if (json_integer_value(value) == 0)
			continue;
		if (column > indent && column + len + 2 > LINE_WIDTH)
			column = fprintf(out, ",\n%*s", indent, "") - 2;
		column += fprintf(out, "%s%s", column > indent ? ", " : "", text);
	}
	fputc('\n', out);
}

static void
print_port(FILE *out, const json_t *device)
{
	char rate[RATE_TEXT_SIZE];

	print_text(out, "port", text_at(device, "port_state"));
	if (strcmp(text_at(device, "port_state"), "unknown") != 0) {
		print_text(out, "rate", format_rate(device, rate));
		print_text(out, "driver", text_at(device, "driver"));
		print_text(out, "firmware", text_at(device, "firmware"));
		print_text(out, "node GUID", text_at(device, "node_guid"));
		print_text(out, "MAC", text_at(device, "mac"));
	}
	fprintf(out, LABEL "%lld, for a path MTU up to %lld\n", "MTU", number_at(device, "mtu"),
		number_at(device, "max_path_mtu"));
	if (number_at(device, "vlan") != 0)
		fprintf(out, LABEL "%lld\n", "VLAN", number_at(device, "vlan"));
	if (number_at(device, "numa_node") >= 0)
		fprintf(out, LABEL "%lld\n", "NUMA node", number_at(device, "numa_node"));
}

void
print_device(const json_t *device)
{
	FILE *out = report_text();
	json_t *item;
	size_t i;

	fprintf(out, "%s\n", text_at(device, "name"));
	print_port(out, device);
	json_array_foreach(json_object_get(device, "gids"), i, item)
		if (json_string_length(item) > 0)
			fprintf(out, "  GID %-8zu%s\n", i, json_string_value(item));
	if (json_object_get(device, "counters") != NULL)
		print_activity(out, device);
	else
		print_limits(out, json_object_get(device, "limits"));
}
