/* SPDX-License-Identifier: BSD-3-Clause */
/* rove pingpong: runs one end, or on loop both, each on its own lcore. */

#include <rte_launch.h>
#include <rte_lcore.h>

#include "cli/interrupt.h"
#include "commands.h"
#include "pingpong/pingpong.h"

static int
open_end(struct end *end, const struct options *options)
{
	end->options = options;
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

static int
run_both(struct end *client, struct end *server)
{
	unsigned int lcore = rte_get_next_lcore(-1, true, false);
	int status;

	if (lcore == RTE_MAX_LCORE)
		return wrong_call("loop needs two lcores: give --eal another, such as '-l 0,1'");
	status = open_end(server, client->options);
	if (status == STATUS_OK)
		status = channel_pair(&client->channel, &server->channel);
	if (status != STATUS_OK)
		return status;
	rte_eal_remote_launch(run_end, server, lcore);
	status = run_end(client);
	return rte_eal_wait_lcore(lcore) ?: status;
}

int
pingpong_main(int argc, char **argv)
{
	static struct end end, other;
	static struct options options;
	int status = pingpong_parse(argc, argv, &options);
	bool loop = endpoint_is_loop(options.device);

	if (status != STATUS_OK || options.help)
		return status;
	interrupt_catch();
	end.channel.fd = other.channel.fd = -1;
	end.client = loop || options.host != NULL;
	end.reports = true;
	status = open_end(&end, &options);
	if (status == STATUS_OK)
		status = loop ? run_both(&end, &other) : run_end(&end);
	status = endpoint_close(&other.endpoint) ?: status;
	return endpoint_close(&end.endpoint) ?: status;
}
