/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the result lines of ibv_rc_pingpong, then Rove's own, and fills the JSON object. */

#include <inttypes.h>
#include <string.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "pingpong/pingpong.h"

static void
print_intervals(const struct intervals *intervals, uint64_t hz, FILE *to)
{
	double average = (double)intervals->sum / intervals->count;

	fprintf(to, "Max receive completion clock cycles = %" PRIu64 "\n", intervals->max);
	fprintf(to, "Min receive completion clock cycles = %" PRIu64 "\n", intervals->min);
	fprintf(to, "Average receive completion clock cycles = %f\n", average);
	json_object_set_new(report_object(), "completion_cycles",
			    json_pack("{sIsIsfsI}", "min", (json_int_t)intervals->min, "max",
				      (json_int_t)intervals->max, "average", average, "hz",
				      (json_int_t)hz));
}

static void
print_checked(const struct end *end, FILE *to)
{
	fprintf(to, "Checked every byte of the %" PRIu64 " messages received%s\n", end->received,
		end->peer_is_rove ?
			"" :
			", which ibv_rc_pingpong echoes; its own -c checks one byte a page, once");
}

/* Prints the counters that are not zero, except those of ordinary packets and headers. */
static void
print_error_counters(json_t *counters, FILE *to)
{
	const char *name, *separator = "Counters: ";
	json_t *value;

	json_object_foreach(counters, name, value) {
		if (json_integer_value(value) == 0 || strstr(name, "_packets") != NULL ||
		    strstr(name, "_headers") != NULL)
			continue;
		fprintf(to, "%s%s %lld", separator, name, json_integer_value(value));
		separator = ", ";
	}
	if (separator[0] == ',')
		fputc('\n', to);
}

static void
print_offloads(json_t *counters, FILE *to)
{
	static const char *const lines[][2] = {
		{"tx_zero_copy_packets", "payloads fetched without a copy"},
		{"tx_adapter_encap_packets", "VXLAN headers added"},
		{"rx_adapter_decap_packets", "VXLAN headers removed"},
		{"encap_icm_headers", "header kept in software encap ICM"},
		{"encap_firmware_headers", "header kept by the firmware"},
	};

	for (size_t i = 0; i < RTE_DIM(lines); i++) {
		json_int_t count = json_integer_value(json_object_get(counters, lines[i][0]));

		if (count > 0)
			fprintf(to, "Adapter: %lld %s\n", count, lines[i][1]);
	}
}

static void
print_measurements(const struct end *end, uint64_t iters, double seconds, FILE *to)
{
	uint64_t bytes = 2 * iters * end->options->size;

	fprintf(to, "%" PRIu64 " bytes in %.2f seconds = %.2f Mbit/sec\n", bytes, seconds,
		bytes * 8.0 / seconds / 1e6);
	fprintf(to, "%" PRIu64 " iters in %.2f seconds = %.2f usec/iter\n", iters, seconds,
		seconds * 1e6 / iters);
	if (end->intervals.count > 0)
		print_intervals(&end->intervals, end->endpoint.info.clock_hz, to);
	if (end->check)
		print_checked(end, to);
	if (end->round_trips.count == 0)
		return;
	fprintf(to, "Half round trip%s, %" PRIu64 " samples after a warm-up of %" PRIu64 ":\n",
		end->check ? " with the checks" : "", end->round_trips.count, end->warm_up);
	histogram_print(&end->round_trips, to);
}

void
pingpong_print_results(const struct end *end)
{
	const struct endpoint *endpoint = &end->endpoint;
	uint64_t iters = RTE_MIN(end->sent, end->received);
	double seconds = iters > 0 ? (double)(end->ended - end->started) / rte_get_tsc_hz() : 0;
	double messages_per_second = seconds > 0 ? 2 * iters / seconds : 0;
	json_t *object = report_object(), *counters = endpoint_counters(endpoint);

	json_object_update_new(
		object,
		json_pack("{ss ss ss sI sI sI sI sI sb sb sb ss sf sf sf}", "device",
			  endpoint->info.name, "role", end->client ? "client" : "server", "peer",
			  end->peer_is_rove ? "rove" : "upstream", "size",
			  (json_int_t)end->options->size, "mtu", (json_int_t)end->options->mtu,
			  "iters", (json_int_t)iters, "warm_up", (json_int_t)end->warm_up,
			  "samples", (json_int_t)end->round_trips.count, "checked", end->check,
			  "interrupted", (int)interrupted, "hugepages", endpoint->info.hugepages,
			  "latency", "half round trip", "seconds", seconds, "msg_per_s",
			  messages_per_second, "gbit_per_s",
			  messages_per_second * end->options->size * 8 / 1e9));
	histogram_to_json(&end->round_trips, object);
	if (iters > 0)
		print_measurements(end, iters, seconds, report_text());
	print_offloads(counters, report_text());
	print_error_counters(counters, report_text());
	json_object_set_new(object, "counters", counters);
}
