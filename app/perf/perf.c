/* SPDX-License-Identifier: BSD-3-Clause */
/* rove perf: runs each size in step with the peer, and gathers the results. */

#include "perf/perf.h"

#include "cli/interrupt.h"
#include "commands.h"
#include "peer/both.h"
#include "perf/message.h"

/* --run_infinitely keeps only its latest results for the JSON object. */
#define MAX_ROWS 1000

/* Takes from the peer the results that this end did not measure. With -b, adds the two rates. */
static int
merge(struct side *side, json_t *row)
{
	static const char *const rates[] = {"msg_per_s", "gbit_per_s", "peak_gbit_per_s"};
	json_t *theirs;

	if (channel_swap(&side->channel, json_incref(row), &theirs) != STATUS_OK)
		return STATUS_FAILED;
	for (size_t i = 0; side->options->bidirectional && i < RTE_DIM(rates); i++)
		json_object_set_new(
			row, rates[i],
			json_real(json_number_value(json_object_get(row, rates[i])) +
				  json_number_value(json_object_get(theirs, rates[i]))));
	json_object_update_missing_new(row, theirs);
	return STATUS_OK;
}

static int
run_size(struct side *side, json_t *rows)
{
	json_t *row = json_pack("{sI}", "size", (json_int_t)side->size);
	int status = channel_agree(&side->channel, message_begin_run(side));

	side->waiter.idle_polls = side->fruitless_polls = 0;
	if (status == STATUS_OK)
		status = channel_agree(
			&side->channel,
			(side->options->latency ? perf_latency : perf_bandwidth)(side, row));
	status = status ?: merge(side, row);
	if (side->reports && json_object_get(row, "iters") != NULL) {
		if (side->samples != NULL)
			perf_print_samples(side, row);
		perf_print_row(side->options, row);
		if (json_array_size(rows) == MAX_ROWS)
			json_array_remove(rows, 0);
		json_array_append(rows, row);
	}
	json_decref(row);
	return status;
}

static void
report(const struct side *side, json_t *rows)
{
	const struct options *options = side->options;

	if (options->first_size == options->size)
		json_object_update(report_object(), json_array_get(rows, 0));
	json_object_set(report_object(), "results", rows);
	json_object_set_new(report_object(), "counters", endpoint_counters(&side->endpoint));
}

static int
run_side(void *argument)
{
	struct side *side = argument;
	const struct options *options = side->options;
	int status = perf_connect(side);
	json_t *rows = json_array();
	uint64_t size = options->first_size;

	if (status == STATUS_OK)
		side->channel.qp = side->streams[0].qp;
	if (status == STATUS_OK && side->reports)
		perf_print_heading(side);
	for (; status == STATUS_OK && size <= options->size;
	     size = options->endless ? size : RTE_MAX(2 * size, UINT64_C(1))) {
		side->size = size;
		status = run_size(side, rows);
	}
	channel_close(&side->channel);
	if (json_array_size(rows) > 0) {
		report(side, rows);
		if (options->plot != NULL)
			status = perf_plot(side, rows) ?: status;
	}
	json_decref(rows);
	return status;
}

static int
open_side(struct side *side, const struct options *options)
{
	side->options = options;
	side->leads = side->client != options->reversed;
	return endpoint_open(&side->endpoint, options->device, options->eal) ?: perf_prepare(side);
}

static int
close_side(struct side *side)
{
	perf_release(side);
	return endpoint_close(&side->endpoint);
}

int
perf_main(int argc, char **argv)
{
	static struct side side, other;
	static struct options options;
	int status = perf_parse(argc, argv, &options);
	bool loop = endpoint_is_loop(options.device);

	if (status != STATUS_OK)
		return status;
	interrupt_catch();
	side.channel.fd = other.channel.fd = -1;
	side.client = loop || options.host != NULL;
	side.reports = true;
	status = open_side(&side, &options);
	if (status == STATUS_OK && loop)
		status = open_side(&other, &options) ?:
				 run_both(run_side, &side, &side.channel, &other, &other.channel);
	else if (status == STATUS_OK)
		status = run_side(&side);
	status = close_side(&other) ?: status;
	return close_side(&side) ?: status;
}
