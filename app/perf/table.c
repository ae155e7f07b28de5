/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the results in perftest's columns, or as CSV. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>

#include "perf/perf.h"

#define RULE \
	"---------------------------------------------------------------------------------------\n"
#define GBIT_TO_MIB (1e9 / 8 / (1 << 20))

enum unit {
	UNIT_COUNT,
	UNIT_TIME,
	UNIT_BANDWIDTH,
	UNIT_MESSAGES,
};

struct column {
	const char *key, *title;
	enum unit unit;
};

static const struct column latency_columns[] = {
	{"size", "#bytes", UNIT_COUNT},
	{"iters", "#iterations", UNIT_COUNT},
	{"min_ns", "t_min", UNIT_TIME},
	{"max_ns", "t_max", UNIT_TIME},
	{"p50_ns", "t_typical", UNIT_TIME},
	{"mean_ns", "t_avg", UNIT_TIME},
	{"stdev_ns", "t_stdev", UNIT_TIME},
	{"p99_ns", "99% percentile", UNIT_TIME},
	{"p999_ns", "99.9% percentile", UNIT_TIME},
	{0},
};

static const struct column bandwidth_columns[] = {
	{"size", "#bytes", UNIT_COUNT},
	{"iters", "#iterations", UNIT_COUNT},
	{"peak_gbit_per_s", "BW peak", UNIT_BANDWIDTH},
	{"gbit_per_s", "BW average", UNIT_BANDWIDTH},
	{"msg_per_s", "MsgRate", UNIT_MESSAGES},
	{0},
};

/* How a result is printed. The results themselves are in ns, Gb/s and messages a second. */
struct format {
	const char *suffix;
	double scale;
	int decimals;
};

static struct format
format_of(const struct options *options, enum unit unit)
{
	switch (unit) {
	case UNIT_TIME:
		return options->cycles ? (struct format){"[cycles]", rte_get_tsc_hz() / 1e9, 0} :
					 (struct format){"[usec]", 1e-3, 3};
	case UNIT_BANDWIDTH:
		return options->gbits ? (struct format){"[Gb/sec]", 1, 2} :
					(struct format){"[MiB/sec]", GBIT_TO_MIB, 2};
	case UNIT_MESSAGES:
		return (struct format){"[Mpps]", 1e-6, 6};
	default:
		return (struct format){"", 1, 0};
	}
}

static const struct column *
columns_of(const struct options *options)
{
	return options->latency ? latency_columns : bandwidth_columns;
}

static void
print_titles(const struct options *options)
{
	for (const struct column *column = columns_of(options); column->key != NULL; column++) {
		if (options->csv)
			printf("%s%c", column->key, column[1].key != NULL ? ',' : '\n');
		else
			fprintf(report_text(), " %s%s%s", column->title,
				format_of(options, column->unit).suffix,
				column[1].key != NULL ? "   " : "\n");
	}
}

static void
print_settings(const struct side *side, const char *latency, FILE *to)
{
	const struct options *options = side->options;

	fprintf(to, RULE " Test            : %s%s%s\n", options->test,
		options->bidirectional ? ", both ways together" : "",
		options->verify ? ", with every byte checked" : "");
	fprintf(to, " Connection type : %s\n", perf_type_name(options->type));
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
	if (options->unlike_perftest[0] != '\0')
		fprintf(to, " Unlike perftest : %s\n", options->unlike_perftest);
	fputs(RULE, to);
}

void
perf_print_heading(const struct side *side)
{
	const struct options *options = side->options;
	const char *latency = perf_halves_round_trip(options) ? "half round trip" : "round trip";

	json_object_update_new(report_object(),
			       json_pack("{ss ss so ss si sI sb sb ss*}", "test", options->test,
					 "connection", perf_type_name(options->type), "device",
					 report_string(side->endpoint.info.name), "role",
					 side->client ? "client" : "server", "mtu", side->mtu,
					 "qps", (json_int_t)options->qps, "checked",
					 options->verify, "hugepages",
					 side->endpoint.info.hugepages, "latency",
					 options->latency ? latency : NULL));
	json_object_set_new(report_object(), "unlike_perftest",
			    json_string(options->unlike_perftest));
	if (options->output != NULL)
		return;
	print_settings(side, latency, options->csv ? stderr : report_text());
	if (side->samples == NULL)
		print_titles(options);
}

void
perf_print_row(const struct options *options, json_t *row)
{
	if (options->no_peak && !options->latency)
		json_object_set_new(row, "peak_gbit_per_s", json_real(0));
	for (const struct column *column = columns_of(options); column->key != NULL; column++) {
		double value = json_number_value(json_object_get(row, column->key));
		struct format format = format_of(options, column->unit);
		int width = strlen(column->title) + strlen(format.suffix) + 3;
		bool last = column[1].key == NULL;

		if (options->csv)
			printf("%.*g%c", column->unit == UNIT_COUNT ? 15 : 7, value,
			       last ? '\n' : ',');
		else if (options->output == NULL)
			fprintf(report_text(), " %-*.*f%s", last ? 0 : width, format.decimals,
				value * format.scale, last ? "\n" : "");
		else if (strcmp(options->output, column->key) == 0)
			fprintf(report_text(), "%f\n", value * format.scale);
	}
}

static int
compare_samples(const void *one, const void *other)
{
	const uint64_t *a = one, *b = other;

	return (*a > *b) - (*a < *b);
}

void
perf_print_samples(struct side *side, json_t *row)
{
	const struct histogram *histogram = &side->histogram;
	const struct options *options = side->options;
	struct format format = format_of(options, UNIT_TIME);
	json_t *list = report_text() != stdout ? json_array() : NULL;

	if (!options->unsorted)
		qsort(side->samples, histogram->count, sizeof(*side->samples), compare_samples);
	fprintf(report_text(), "#, %s\n", options->cycles ? "cycles" : "usec");
	for (uint64_t i = 0; i < histogram->count; i++) {
		double ns = side->samples[i] * histogram->ns_per_unit;

		fprintf(report_text(), "%" PRIu64 ", %g\n", i + 1, ns * format.scale);
		json_array_append_new(list, json_real(ns));
	}
	json_object_set_new(row, "samples_ns", list);
	if (options->output == NULL)
		print_titles(options);
}
