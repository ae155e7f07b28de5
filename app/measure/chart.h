/* SPDX-License-Identifier: BSD-3-Clause */
/* A line chart as SVG. Its points are evenly spaced, and some have labels. */
#ifndef RV_APP_MEASURE_CHART_H
#define RV_APP_MEASURE_CHART_H

#include <stdbool.h>

#define CHART_POINTS 64
#define CHART_LINES 2

struct chart {
	char title[128];
	const char *x_title, *y_title;
	bool logarithmic; /* in y */
	unsigned int count;
	char labels[CHART_POINTS][12];
	struct {
		const char *name; /* NULL if there is no such line */
		double values[CHART_POINTS];
	} lines[CHART_LINES];
};

/* Returns an exit status. */
int chart_save(const struct chart *chart, const char *path);

#endif
