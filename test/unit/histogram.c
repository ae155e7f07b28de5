/* SPDX-License-Identifier: BSD-3-Clause */
/* The percentiles that the commands print. */

#include "measure/histogram.h"
#include "support/unit.h"

static struct histogram histogram;

TEST(percentiles_are_within_the_stated_error)
{
	for (uint64_t scale = 1; scale < UINT64_C(1) << 50; scale *= 7) {
		histogram_init(&histogram, 0.5);
		for (uint64_t i = 1; i <= 2000; i++)
			histogram_add(&histogram, i * scale);
		assert_float_equal(histogram_percentile(&histogram, 0.5) / scale, 500, 2);
		assert_float_equal(histogram_percentile(&histogram, 0.99) / scale, 990, 3.9);
		assert_true(histogram_percentile(&histogram, 0) == 0.5 * scale);
		assert_true(histogram_percentile(&histogram, 1) == 1000.0 * scale);
	}
}

TEST(one_outlier_in_a_thousand_shows_only_in_the_maximum)
{
	histogram_init(&histogram, 1);
	for (int i = 0; i < 999; i++)
		histogram_add(&histogram, 100);
	histogram_add(&histogram, UINT64_MAX);
	assert_true(histogram_percentile(&histogram, 0.999) == 100);
	assert_true(histogram_percentile(&histogram, 1) == (double)UINT64_MAX);
}
