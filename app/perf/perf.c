/* SPDX-License-Identifier: BSD-3-Clause */
/* rove perf: runs each size in step with the peer, and gathers the results. */

#include "perf/perf.h"

#include "cli/interrupt.h"
#include "commands.h"
#include "peer/both.h"
#include "perf/message.h"

/* --run_infinitely keeps only its latest results for the JSON object. */
#define MAX_ROWS 1000

static const char *const rates[] = {"msg_per_s", "gbit_per_s", "peak_gbit_per_s"};

/* Takes from the peer the results that this end did not measure. With -b, adds the two rates. */
static int
merge(struct side *side, json_t *row)
{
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

/* UC and UD complete a SEND that the peer then drops. The rates count only those that arrived. */
static int
discount_losses(struct side *side, json_t *row)
{
	json_int_t ours[2] = {0}, theirs[2] = {0}; /* sent, and received */
	json_t *line;
	double share;

	for (uint64_t i = 0; i < side->options->qps; i++) {
		ours[0] += side->streams[i].completed;
		ours[1] += side->streams[i].received;
	}
	if (channel_swap(&side->channel, json_pack("{s[II]}", "counts", ours[0], ours[1]), &line) !=
	    STATUS_OK)
		return STATUS_FAILED;
	json_unpack(line, "{s[II]}", "counts", &theirs[0], &theirs[1]);
	json_decref(line);
	json_object_set_new(row, "lost", json_integer(ours[0] + theirs[0] - ours[1] - theirs[1]));
	share = (double)(ours[1] + theirs[1]) / RTE_MAX(ours[0] + theirs[0], 1);
	for (size_t i = 0; i < RTE_DIM(rates); i++)
		json_object_set_new(
			row, rates[i],
			json_real(json_number_value(json_object_get(row, rates[i])) * share));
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
	if (status == STATUS_OK && !endpoint_is_reliable(side->options->type) &&
	    !side->options->latency && side->options->operation == OPERATION_SEND)
		status = discount_losses(side, row);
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
	uint64_t size = RTE_MIN(options->first_size, side->last_size);

	if (status == STATUS_OK)
		side->channel.qp = side->streams[0].qp;
	if (status == STATUS_OK && side->reports)
		perf_print_heading(side);
	for (; status == STATUS_OK && size <= side->last_size;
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
