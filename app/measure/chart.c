/* SPDX-License-Identifier: BSD-3-Clause */
/* Scales a chart, and writes it. */

#include "measure/chart.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "cli/report.h"

enum {
	WIDTH = 640,
	HEIGHT = 360,
	LEFT = 64,
	RIGHT = 610,
	TOP = 40,
	BOTTOM = 310
};

/* The y axis, in the values' units, or in their log10 if it is logarithmic. */
struct scale {
	double least, most, step;
	bool logarithmic;
};

static double
position_of(const struct scale *scale, double value)
{
	return scale->logarithmic ? log10(fmax(value, 1e-3)) : value;
}

static struct scale
choose_scale(const struct chart *chart)
{
	struct scale scale = {chart->logarithmic ? INFINITY : 0, -INFINITY, 1, chart->logarithmic};

	for (unsigned int line = 0; line < CHART_LINES && chart->lines[line].name != NULL; line++) {
		for (unsigned int i = 0; i < chart->count; i++) {
			scale.least = fmin(scale.least,
					   position_of(&scale, chart->lines[line].values[i]));
			scale.most =
				fmax(scale.most, position_of(&scale, chart->lines[line].values[i]));
		}
	}
	if (!scale.logarithmic) {
		scale.step = pow(10, floor(log10(fmax(scale.most, 1e-9))));
		scale.step /= scale.most < 2 * scale.step ? 5 : scale.most < 5 * scale.step ? 2 : 1;
	}
	scale.least = floor(scale.least);
	scale.most = (floor(scale.most / scale.step) + 1) * scale.step;
	return scale;
}

static double
x_of(const struct chart *chart, unsigned int index)
{
	return LEFT + (RIGHT - LEFT) * index / fmax(chart->count - 1, 1);
}

static double
y_of(const struct scale *scale, double position)
{
	return BOTTOM - (BOTTOM - TOP) * (position - scale->least) / (scale->most - scale->least);
}

static void
put_text(FILE *to, double x, double y, const char *attributes, const char *text)
{
	fprintf(to, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
	for (; *text != '\0'; text++)
		fprintf(to, *text == '<' || *text == '&' ? "&#%d;" : "%c", *text);
	fputs("</text>\n", to);
}

static void
put_axes(FILE *to, const struct chart *chart, const struct scale *scale)
{
	for (int i = 0; i <= lround((scale->most - scale->least) / scale->step); i++) {
		double position = scale->least + i * scale->step, y = y_of(scale, position);
		char label[16];

		fprintf(to, "<path d='M%d %.1fH%d' stroke='#ddd'/>\n", LEFT, y, RIGHT);
		snprintf(label, sizeof(label), "%g",
			 scale->logarithmic ? pow(10, position) : position);
		put_text(to, LEFT - 6, y + 4, "text-anchor='end'", label);
	}
	for (unsigned int i = 0; i < chart->count; i++)
		if (chart->labels[i][0] != '\0')
			put_text(to, x_of(chart, i), BOTTOM + 18, "", chart->labels[i]);
	put_text(to, WIDTH / 2.0, 22, "font-size='15'", chart->title);
	put_text(to, WIDTH / 2.0, HEIGHT - 10, "", chart->x_title);
	put_text(to, -(TOP + BOTTOM) / 2.0, 16, "transform='rotate(-90)'", chart->y_title);
}

static void
put_line(FILE *to, const struct chart *chart, const struct scale *scale, unsigned int line)
{
	fprintf(to,
		"<g color='%s' fill='currentColor'><polyline fill='none' stroke='currentColor' stroke-width='2' points='",
		line == 0 ? "#1f5fbf" : "#c2571a");
	for (unsigned int i = 0; i < chart->count; i++)
		fprintf(to, "%.1f,%.1f ", x_of(chart, i),
			y_of(scale, position_of(scale, chart->lines[line].values[i])));
	fputs("'/>\n", to);
	put_text(to, LEFT + 10, TOP + 18 + 16 * line, "text-anchor='start'",
		 chart->lines[line].name);
	fputs("</g>\n", to);
}

int
chart_save(const struct chart *chart, const char *path)
{
	struct scale scale = choose_scale(chart);
	FILE *to = fopen(path, "we");

	if (to != NULL) {
		fprintf(to,
			"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' width='%d' font-family='sans-serif' font-size='12' text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
			WIDTH, HEIGHT, WIDTH);
		put_axes(to, chart, &scale);
		for (unsigned int line = 0; line < CHART_LINES && chart->lines[line].name != NULL;
		     line++)
			put_line(to, chart, &scale, line);
		fputs("</svg>\n", to);
	}
	if (to == NULL || (ferror(to) | fclose(to)) != 0)
		return fail("cannot write the plot to %s: %s", path, strerror(errno));
	return STATUS_OK;
}
