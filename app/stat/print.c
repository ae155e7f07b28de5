/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints a device, with its counters and QPs if it has them. */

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

static bool
is_any(const char *name __attribute__((unused)))
{
	return true;
}

static bool
is_drop(const char *name)
{
	return strncmp(name, "drop_", strlen("drop_")) == 0;
}

static bool
is_no_drop(const char *name)
{
	return !is_drop(name);
}

/* The chosen numbers that are not zero, as many to a line as fit. */
static void
print_numbers(FILE *out, const char *label, json_t *numbers, bool (*chosen)(const char *name))
{
	int indent = fprintf(out, LABEL, label), column = indent;
	const char *name;
	json_t *value;

	json_object_foreach(numbers, name, value) {
		char text[96];
		int len = snprintf(text, sizeof(text), "%s %lld", name, json_integer_value(value));

		if (json_integer_value(value) == 0 || !chosen(name))
			continue;
		if (column > indent && column + len + 2 > LINE_WIDTH)
			column = fprintf(out, ",\n%*s", indent, "") - 2;
		column += fprintf(out, "%s%s", column > indent ? ", " : "", text);
	}
	fputs(column > indent ? "\n" : "none\n", out);
}

static void
print_congestion(FILE *out, const json_t *qp)
{
	fprintf(out, LABEL "%s recovery, %s timer, round trip %.1f us\n", "",
		text_at(qp, "recovery"), text_at(qp, "timer"),
		number_at(qp, "round_trip_ns") / 1e3);
	fprintf(out, LABEL "congestion control %s, window %.4g KiB, ", "",
		text_at(qp, "congestion_control"), number_at(qp, "window_bytes") / 1024.0);
	if (number_at(qp, "rate_limit_mbps") > 0)
		fprintf(out, "limited to %g Gb/s\n", number_at(qp, "rate_limit_mbps") / 1e3);
	else
		fputs("no rate limit\n", out);
}

static void
print_qp(FILE *out, const json_t *qp)
{
	fprintf(out, "  QP %#08llx %s %s", number_at(qp, "qpn"), text_at(qp, "type"),
		text_at(qp, "state"));
	if (json_object_get(qp, "peer") != NULL)
		fprintf(out, " to %#08llx at %s, next hop %s", number_at(qp, "peer_qpn"),
			text_at(qp, "peer"),
			json_string_value(json_object_get(qp, "next_hop")) ?: "unresolved");
	fprintf(out, "\n" LABEL "sends %lld of %lld, receives %lld of %lld", "",
		number_at(qp, "sends_completed"), number_at(qp, "sends_posted"),
		number_at(qp, "receives_completed"), number_at(qp, "receives_posted"));
	if (json_object_get(qp, "peer") != NULL)
		fprintf(out, ", rx_packets %lld, timeouts %lld", number_at(qp, "rx_packets"),
			number_at(qp, "timeouts"));
	fputc('\n', out);
	if (json_object_get(qp, "recovery") != NULL)
		print_congestion(out, qp);
	print_text(out, "", text_at(qp, "error"));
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
	json_t *counters = json_object_get(device, "counters"), *item;
	FILE *out = report_text();
	size_t i;

	fprintf(out, "%s\n", text_at(device, "name"));
	print_port(out, device);
	json_array_foreach(json_object_get(device, "gids"), i,
			   item) if (json_string_length(item) > 0)
		fprintf(out, "  GID %-8zu%s\n", i, json_string_value(item));
	if (counters == NULL) {
		print_numbers(out, "limits", json_object_get(device, "limits"), is_any);
		return;
	}
	print_numbers(out, "counters", counters, is_no_drop);
	print_numbers(out, "drops", counters, is_drop);
	fprintf(out, LABEL "%lld\n", "QPs", number_at(device, "qp_count"));
	json_array_foreach(json_object_get(device, "qps"), i, item) print_qp(out, item);
}
