/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses what --plot draws. */

#include <math.h>

#include "measure/chart.h"
#include "perf/perf.h"

#define STEPS_PER_NINE 12
#define MAX_NINES 5

/* Each step along the axis is one more nine, so that the tail gets room. */
static void
draw_distribution(struct chart *chart, const struct histogram *histogram)
{
	static const char *const labels[MAX_NINES + 1] = {"0%",	   "90%",    "99%",
							  "99.9%", "99.99%", "99.999%"};
	unsigned int nines = fmax(1, fmin(MAX_NINES, floor(log10(histogram->count))));

	chart->x_title = "percentile";
	chart->count = nines * STEPS_PER_NINE + 1;
	for (unsigned int i = 0; i < chart->count; i++) {
		double fraction = 1 - pow(10, -(double)i / STEPS_PER_NINE);

		chart->lines[0].values[i] = histogram_percentile(histogram, fraction) / 1000;
		if (i % STEPS_PER_NINE == 0)
			snprintf(chart->labels[i], sizeof(chart->labels[i]), "%s",
				 labels[i / STEPS_PER_NINE]);
	}
	chart->lines[0].name = "latency";
}

static void
draw_sweep(struct chart *chart, json_t *rows, bool latency)
{
	static const char *const keys[2][CHART_LINES] = {{"gbit_per_s"}, {"p50_ns", "p99_ns"}};

	chart->x_title = "message size in bytes";
	chart->count = json_array_size(rows);
	chart->lines[0].name = latency ? "median" : "average";
	chart->lines[1].name = latency ? "99th percentile" : NULL;
	for (unsigned int i = 0; i < chart->count; i++) {
		json_t *row = json_array_get(rows, i);
		unsigned int size = json_integer_value(json_object_get(row, "size"));
		unsigned int unit = size >= 1 << 20 ? 2 : size >= 1 << 10;

		for (unsigned int line = 0; line < CHART_LINES && keys[latency][line] != NULL;
		     line++)
			chart->lines[line].values[i] =
				json_number_value(json_object_get(row, keys[latency][line])) /
				(latency ? 1000 : 1);
		if (i % 2 == 1)
			snprintf(chart->labels[i], sizeof(chart->labels[i]), "%u%s",
				 size >> 10 * unit, (const char *[]){"", "k", "M"}[unit]);
	}
}

int
perf_plot(const struct side *side, json_t *rows)
{
	const struct options *options = side->options;
	struct chart chart = {.y_title = "Gb/s of payload", .logarithmic = options->latency};

	snprintf(chart.title, sizeof(chart.title), "rove perf %s on %s", options->test,
		 side->endpoint.info.name);
	if (options->latency)
		chart.y_title = perf_halves_round_trip(options) ? "half round trip in µs" :
								  "round trip in µs";
	if (options->first_size == options->size)
		draw_distribution(&chart, &side->histogram);
	else
		draw_sweep(&chart, rows, options->latency);
	return chart_save(&chart, options->plot);
}
