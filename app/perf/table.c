/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the results in perftest's columns, or as CSV. */

#include <inttypes.h>
#include <string.h>

#include "perf/perf.h"

#define RULE \
	"---------------------------------------------------------------------------------------\n"
#define GBIT_TO_MIB (1e9 / 8 / (1 << 20))

struct column {
	const char *key, *title;
	double scale;
	int decimals;
};

static const struct column latency_columns[] = {
	{"size", "#bytes", 1, 0},
	{"iters", "#iterations", 1, 0},
	{"min_ns", "t_min[usec]", 1e-3, 3},
	{"max_ns", "t_max[usec]", 1e-3, 3},
	{"p50_ns", "t_typical[usec]", 1e-3, 3},
	{"mean_ns", "t_avg[usec]", 1e-3, 3},
	{"stdev_ns", "t_stdev[usec]", 1e-3, 3},
	{"p99_ns", "99% percentile[usec]", 1e-3, 3},
	{"p999_ns", "99.9% percentile[usec]", 1e-3, 3},
	{0},
};

static const struct column bandwidth_columns[] = {
	{"size", "#bytes", 1, 0},
	{"iters", "#iterations", 1, 0},
	{"peak_gbit_per_s", "BW peak[MiB/sec]", GBIT_TO_MIB, 2},
	{"gbit_per_s", "BW average[MiB/sec]", GBIT_TO_MIB, 2},
	{"msg_per_s", "MsgRate[Mpps]", 1e-6, 6},
	{0},
};

static const struct column *
columns_of(const struct options *options)
{
	return options->latency ? latency_columns : bandwidth_columns;
}

static void
print_settings(const struct side *side, const char *latency, FILE *to)
{
	const struct options *options = side->options;

	fprintf(to, RULE " Test            : %s%s%s\n", options->test,
		options->bidirectional ? ", both ways together" : "",
		options->verify ? ", with every byte checked" : "");
	fprintf(to, " Device          : %s\n Mtu             : %u[B]\n", side->endpoint.info.name,
		side->mtu);
	fprintf(to, " Number of qps   : %" PRIu64 "\n TX depth        : %" PRIu64 "\n",
		options->qps, options->tx_depth);
	if (options->latency)
		fprintf(to, " Latency         : %s\n", latency);
	if (options->rate > 0)
		fprintf(to,
			" Offered rate    : %" PRIu64 " a second, timed from when each is due\n",
			options->rate);
	fputs(RULE, to);
}

void
perf_print_heading(const struct side *side)
{
	const struct options *options = side->options;
	const char *latency = perf_halves_round_trip(options) ? "half round trip" : "round trip";

	json_object_update_new(
		report_object(),
		json_pack("{ss ss ss si sI sb sb ss*}", "test", options->test, "device",
			  side->endpoint.info.name, "role", side->client ? "client" : "server",
			  "mtu", side->mtu, "qps", (json_int_t)options->qps, "checked",
			  options->verify, "hugepages", side->endpoint.info.hugepages, "latency",
			  options->latency ? latency : NULL));
	print_settings(side, latency, options->csv ? stderr : report_text());
	for (const struct column *column = columns_of(options); column->key != NULL; column++) {
		if (options->csv)
			printf("%s%c", column->key, column[1].key != NULL ? ',' : '\n');
		else
			fprintf(report_text(), " %s%s", column->title,
				column[1].key != NULL ? "   " : "\n");
	}
}

void
perf_print_row(const struct options *options, json_t *row)
{
	for (const struct column *column = columns_of(options); column->key != NULL; column++) {
		double value = json_number_value(json_object_get(row, column->key));
		bool last = column[1].key == NULL;

		if (options->csv)
			printf("%.*g%c", column->decimals == 0 ? 15 : 7, value, last ? '\n' : ',');
		else
			fprintf(report_text(), " %-*.*f%s",
				last ? 0 : (int)strlen(column->title) + 3, column->decimals,
				value * column->scale, last ? "\n" : "");
	}
}
