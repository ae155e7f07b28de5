/* SPDX-License-Identifier: BSD-3-Clause */
/* rove pingpong: runs one end, or on loop both, each on its own lcore. */

#include "pingpong/pingpong.h"
#include "cli/interrupt.h"
#include "commands.h"
#include "peer/both.h"

static int
open_end(struct end *end, const struct options *options)
{
	end->options = options;
	end->endpoint.device_flags = options->timestamps ? ROVE_DEVICE_ADAPTER_CLOCK : 0;
	return endpoint_open(&end->endpoint, options->device, options->eal) ?:
									      pingpong_prepare(end);
}

static int
run_end(void *argument)
{
	struct end *end = argument;
	int status = pingpong_handshake(end);

	if (status == STATUS_OK) {
		status = pingpong_exchange(end);
		if (end->reports)
			pingpong_print_results(end);
	}
	channel_close(&end->channel);
	return status;
}

int
pingpong_main(int argc, char **argv)
{
	static struct end end, other;
	static struct options options;
	int status = pingpong_parse(argc, argv, &options);
	bool loop = endpoint_is_loop(options.device);

	if (status != STATUS_OK)
		return status;
	interrupt_catch();
	end.channel.fd = other.channel.fd = -1;
	end.client = loop || options.host != NULL;
	end.reports = true;
	status = open_end(&end, &options);
	if (status == STATUS_OK && loop)
		status = open_end(&other, &options) ?:
				 run_both(run_end, &end, &end.channel, &other, &other.channel);
	else if (status == STATUS_OK)
		status = run_end(&end);
	status = pingpong_close(&other) ?: status;
	return pingpong_close(&end) ?: status;
}
