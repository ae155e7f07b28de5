/* SPDX-License-Identifier: BSD-3-Clause */
/* rove cmpost: runs one end, or on loop both, and reports the time of each step. */

#include "cmpost/cmpost.h"

#include <inttypes.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "commands.h"
#include "peer/both.h"

static const struct {
	const char *key, *words;
} steps[STEP_COUNT] = {
	[STEP_ADDRESS] = {"address", "create ID, resolve"},
	[STEP_QP] = {"qp", "create QP, post receives"},
	[STEP_HANDSHAKE] = {"handshake", "handshake"},
	[STEP_EXCHANGE] = {"exchange", "exchange messages"},
	[STEP_DISCONNECT] = {"disconnect", "disconnect"},
	[STEP_DESTROY] = {"destroy", "destroy"},
};

static void
print_results(const struct end *end)
{
	const struct options *options = end->options;
	json_t *times = json_object();
	FILE *to = report_text();
	uint64_t messages = end->fully_received * options->count;
	double set_up = 0;

	fprintf(to, "%-26s%12s%20s\n", "Step", "Total, ms", "Per connection, us");
	for (int i = 0; i < STEP_COUNT; i++) {
		double seconds = (double)end->ticks[i] / rte_get_tsc_hz();

		set_up += i <= STEP_HANDSHAKE ? seconds : 0;
		json_object_set_new(times, steps[i].key, json_real(seconds));
		fprintf(to, "%-26s%12.3f%20.3f\n", steps[i].words, seconds * 1e3,
			seconds * 1e6 / options->connections);
	}
	fprintf(to, "%" PRIu64 " open at once, set up at %.0f connections per second\n",
		options->connections, options->connections / set_up);
	json_object_update_new(
		report_object(),
		json_pack("{sI sI sI so sf}", "connections", (json_int_t)options->connections,
			  "messages", (json_int_t)messages, "size", (json_int_t)options->size,
			  "seconds", times, "conn_per_s", options->connections / set_up));
}

static int
open_end(struct end *end, const struct options *options)
{
	end->options = options;
	return endpoint_open(&end->endpoint, options->device, options->eal) ?: cmpost_prepare(end);
}

static int
run_end(void *end)
{
	return cmpost_run(end);
}

static int
close_end(struct end *end)
{
	cmpost_release(end);
	channel_close(&end->channel);
	return endpoint_close(&end->endpoint);
}

int
cmpost_main(int argc, char **argv)
{
	static struct end end, other;
	static struct options options;
	int status = cmpost_parse(argc, argv, &options);
	bool loop = endpoint_is_loop(options.device);

	if (status != STATUS_OK)
		return status;
	interrupt_catch();
	end.channel.fd = other.channel.fd = -1;
	end.client = loop || options.host != NULL;
	status = open_end(&end, &options);
	if (status == STATUS_OK && loop)
		status = open_end(&other, &options) ?:
				 run_both(run_end, &end, &end.channel, &other, &other.channel);
	else if (status == STATUS_OK)
		status = run_end(&end);
	if (status == STATUS_OK)
		print_results(&end);
	if (end.endpoint.device != NULL)
		json_object_update_new(report_object(),
				       json_pack("{ss ss so}", "device", end.endpoint.info.name,
						 "role", end.client ? "client" : "server",
						 "counters", endpoint_counters(&end.endpoint)));
	status = close_end(&other) ?: status;
	return close_end(&end) ?: status;
}
