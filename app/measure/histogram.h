/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A latency histogram of constant size. A bucket's width is at most 1/128 of its values, so a
 * percentile is off by less than 0.4%. The least and the greatest value are exact.
 */
#ifndef RV_APP_MEASURE_HISTOGRAM_H
#define RV_APP_MEASURE_HISTOGRAM_H

#include <stdint.h>
#include <stdio.h>

#include <jansson.h>

#define HISTOGRAM_PRECISION 7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_PRECISION + 1) << HISTOGRAM_PRECISION)

struct histogram {
	double ns_per_unit;
	uint64_t count, min, max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_init(struct histogram *histogram, double ns_per_unit);

static inline void
histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned int shift =
		63 - HISTOGRAM_PRECISION - __builtin_clzll(value | 1u << HISTOGRAM_PRECISION);

	histogram->buckets[(shift << HISTOGRAM_PRECISION) + (value >> shift)]++;
	histogram->count++;
	if (value < histogram->min)
		histogram->min = value;
	if (value > histogram->max)
		histogram->max = value;
}

/* Returns the quantile `fraction`, in ns. The histogram must not be empty. */
double histogram_percentile(const struct histogram *histogram, double fraction);

double histogram_mean(const struct histogram *histogram);
double histogram_deviation(const struct histogram *histogram);

/* Sets min_ns, p50_ns, p99_ns, p999_ns and max_ns, which are null if there are no values. */
void histogram_to_json(const struct histogram *histogram, json_t *object);
/* Prints a line of percentiles, and then the bars. */
void histogram_print(const struct histogram *histogram, FILE *to);

#endif
