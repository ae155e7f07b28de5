/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads percentiles from a histogram, and draws it. */

#include "measure/histogram.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <rte_common.h>

#define ROWS 10
#define BAR "########################################"
#define NS_PER_US 1000

static const struct {
	const char *label, *key;
	double fraction;
} marks[] = {
	{"min", "min_ns", 0},	     {"p50", "p50_ns", 0.5}, {"p99", "p99_ns", 0.99},
	{"p99.9", "p999_ns", 0.999}, {"max", "max_ns", 1},
};

void
histogram_init(struct histogram *histogram, double ns_per_unit)
{
	memset(histogram, 0, sizeof(*histogram));
	histogram->ns_per_unit = ns_per_unit;
	histogram->min = UINT64_MAX;
}

/* The middle of a bucket, in ns. */
static double
bucket_ns(const struct histogram *histogram, unsigned int index)
{
	unsigned int shift = RTE_MAX(index >> HISTOGRAM_PRECISION, 1u) - 1;
	uint64_t first = (uint64_t)(index - (shift << HISTOGRAM_PRECISION)) << shift;
	uint64_t middle = first + (UINT64_C(1) << shift) / 2;

	middle = RTE_MAX(middle, histogram->min);
	return RTE_MIN(middle, histogram->max) * histogram->ns_per_unit;
}

double
histogram_percentile(const struct histogram *histogram, double fraction)
{
	uint64_t rank = ceil(fraction * histogram->count), seen = 0;
	unsigned int index = 0;

	if (rank <= 1)
		return histogram->min * histogram->ns_per_unit;
	if (rank >= histogram->count)
		return histogram->max * histogram->ns_per_unit;
	while ((seen += histogram->buckets[index]) < rank)
		index++;
	return bucket_ns(histogram, index);
}

/* Returns the moment of order `power` about `center`. */
static double
moment(const struct histogram *histogram, double center, int power)
{
	double sum = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum += histogram->buckets[i] * pow(bucket_ns(histogram, i) - center, power);
	return sum / histogram->count;
}

double
histogram_mean(const struct histogram *histogram)
{
	return moment(histogram, 0, 1);
}

double
histogram_deviation(const struct histogram *histogram)
{
	return sqrt(moment(histogram, histogram_mean(histogram), 2));
}

void
histogram_to_json(const struct histogram *histogram, json_t *object)
{
	for (size_t i = 0; i < RTE_DIM(marks); i++) {
		json_t *value = json_null();

		if (histogram->count > 0)
			value = json_integer(
				llround(histogram_percentile(histogram, marks[i].fraction)));
		json_object_set_new(object, marks[i].key, value);
	}
}

/* The rows are spaced geometrically up to the 99th percentile. One more row holds the tail. */
static void
print_bars(const struct histogram *histogram, FILE *to)
{
	double least = fmax(histogram_percentile(histogram, 0), 1);
	double factor = fmax(pow(histogram_percentile(histogram, 0.99) / least, 1.0 / ROWS), 1.01);
	uint64_t rows[ROWS + 1] = {0}, tallest = 1;
	unsigned int last = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		double steps;

		if (histogram->buckets[i] == 0)
			continue;
		steps = log(fmax(bucket_ns(histogram, i) / least, 1)) / log(factor);
		last = fmin(fmax(ceil(steps - 1e-9) - 1, 0), ROWS);
		rows[last] += histogram->buckets[i];
		tallest = RTE_MAX(tallest, rows[last]);
	}
	for (unsigned int row = 0; row <= last; row++) {
		double top = row == last ? histogram_percentile(histogram, 1) :
					   least * pow(factor, row + 1);

		fprintf(to, "  <= %10.3f usec %10" PRIu64 "%s%.*s\n", top / NS_PER_US, rows[row],
			rows[row] > 0 ? " " : "",
			(int)ceil((double)strlen(BAR) * rows[row] / tallest), BAR);
	}
}

void
histogram_print(const struct histogram *histogram, FILE *to)
{
	for (size_t i = 0; i < RTE_DIM(marks); i++)
		fprintf(to, "  %s %.3f", marks[i].label,
			histogram_percentile(histogram, marks[i].fraction) / NS_PER_US);
	fputs(" usec\n", to);
	print_bars(histogram, to);
}
