/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints what a process does with a device: its counters, listeners, peers, connections and QPs. */

#include <string.h>

#include <rte_common.h>

#include "stat/stat.h"

#define INDENT "    "
#define DETAIL INDENT INDENT

static const struct {
	const char *counter, *text;
} meanings[] = {
#include "counter_meanings.inc"
};

static const char *
meaning_of(const char *counter)
{
	for (size_t i = 0; i < RTE_DIM(meanings); i++)
		if (strcmp(meanings[i].counter, counter) == 0)
			return meanings[i].text;
	return "";
}

static double
rate_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(json_object_get(object, "per_s"), key));
}

static void
print_counters(FILE *out, const json_t *device, bool drops)
{
	bool with_rates = json_object_get(device, "per_s") != NULL, any = false;
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(device, "counters"), name, value) {
		if (json_integer_value(value) == 0 || drops != (strstr(name, "drop_") == name))
			continue;
		if (!any)
			fprintf(out, "  %s since the device was opened\n",
				drops ? "drops" : "counters");
		any = true;
		fprintf(out, INDENT "%-24s %12lld", name, json_integer_value(value));
		if (with_rates)
			fprintf(out, " %10.0f/s", rate_of(device, name));
		fprintf(out, "  %s\n", meaning_of(name));
	}
	if (!any)
		fprintf(out, "  %s\n", drops ? "no drops" : "no traffic yet");
}

static void
print_listener(FILE *out, const json_t *id)
{
	fprintf(out, INDENT "%s port %lld, in port space %s, for up to %lld waiting requests\n",
		text_at(id, "address"), number_at(id, "port"), text_at(id, "port_space"),
		number_at(id, "backlog"));
}

static void
print_peer(FILE *out, const json_t *peer)
{
	fprintf(out, INDENT "%s, with connection IDs: %lld, QPs: %lld\n", text_at(peer, "address"),
		number_at(peer, "connections"), number_at(peer, "qps"));
}

static void
print_connection(FILE *out, const json_t *id)
{
	fprintf(out, INDENT "%s port %lld %s %s port %lld: %s, QP %#08llx to %#08llx\n",
		text_at(id, "address"), number_at(id, "port"),
		strcmp(text_at(id, "role"), "server") == 0 ? "from" : "to", text_at(id, "peer"),
		number_at(id, "peer_port"), text_at(id, "state"), number_at(id, "qpn"),
		number_at(id, "peer_qpn"));
}

static void
print_transport(FILE *out, const json_t *qp)
{
	fprintf(out, DETAIL "%lld packets received, %lld ACK timeouts, %lld retries left\n",
		number_at(qp, "rx_packets"), number_at(qp, "timeouts"),
		number_at(qp, "retries_left"));
	fprintf(out, DETAIL "%s recovery, %s timer, round trip %.1f us\n", text_at(qp, "recovery"),
		text_at(qp, "timer"), number_at(qp, "round_trip_ns") / 1e3);
	fprintf(out, DETAIL "congestion control %s, window %.4g KiB, ",
		text_at(qp, "congestion_control"), number_at(qp, "window_bytes") / 1024.0);
	if (number_at(qp, "rate_limit_mbps") > 0)
		fprintf(out, "limited to %g Gb/s\n", number_at(qp, "rate_limit_mbps") / 1e3);
	else
		fputs("no rate limit\n", out);
}

static void
print_list(FILE *out, const char *heading, const json_t *list,
	   void (*print)(FILE *, const json_t *))
{
	json_t *item;
	size_t i;

	if (json_array_size(list) > 0 && heading != NULL)
		fprintf(out, "  %s\n", heading);
	json_array_foreach(list, i, item)
		print(out, item);
}

static void
print_path(FILE *out, const json_t *path)
{
	fprintf(out, DETAIL "path %s:%lld to %s: %-7s %5.1f%% of packets", text_at(path, "port"),
		number_at(path, "source_port"), text_at(path, "peer"), text_at(path, "state"),
		100 * json_number_value(json_object_get(path, "share")));
	if (number_at(path, "round_trip_ns") > 0)
		fprintf(out, ", round trip %.1f us", number_at(path, "round_trip_ns") / 1e3);
	fputc('\n', out);
}

static void
print_qp(FILE *out, const json_t *qp)
{
	fprintf(out, INDENT "QP %#08llx %s %s", number_at(qp, "qpn"), text_at(qp, "type"),
		text_at(qp, "state"));
	if (json_object_get(qp, "peer") != NULL)
		fprintf(out, " to %#08llx at %s, next hop %s", number_at(qp, "peer_qpn"),
			text_at(qp, "peer"),
			json_string_value(json_object_get(qp, "next_hop")) ?: "unresolved");
	fprintf(out,
		"\n" DETAIL
		"sends: %lld completed of %lld posted; receives: %lld completed of %lld posted\n",
		number_at(qp, "sends_completed"), number_at(qp, "sends_posted"),
		number_at(qp, "receives_completed"), number_at(qp, "receives_posted"));
	if (json_object_get(qp, "per_s") != NULL)
		fprintf(out, DETAIL "completing %.0f sends/s and %.0f receives/s\n",
			rate_of(qp, "sends_completed"), rate_of(qp, "receives_completed"));
	if (json_object_get(qp, "recovery") != NULL)
		print_transport(out, qp);
	print_list(out, NULL, json_object_get(qp, "paths"), print_path);
	if (json_object_get(qp, "error") != NULL)
		fprintf(out, DETAIL "%s\n", text_at(qp, "error"));
}

void
print_activity(FILE *out, const json_t *device)
{
	print_counters(out, device, false);
	print_counters(out, device, true);
	print_list(out, "listeners", json_object_get(device, "listeners"), print_listener);
	print_list(out, "peers", json_object_get(device, "peers"), print_peer);
	if (number_at(device, "cm_id_count") > 0)
		fprintf(out, "  connection IDs: %lld, with the listeners\n",
			number_at(device, "cm_id_count"));
	print_list(out, NULL, json_object_get(device, "connections"), print_connection);
	fprintf(out, "  QPs: %lld\n", number_at(device, "qp_count"));
	print_list(out, NULL, json_object_get(device, "qps"), print_qp);
}
