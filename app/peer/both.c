/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the server on a second lcore, and the client on the calling one. */

#include "peer/both.h"

#include <rte_launch.h>
#include <rte_lcore.h>

int
run_both(int (*run)(void *end), void *client, struct channel *client_channel, void *server,
	 struct channel *server_channel)
{
	unsigned int lcore = rte_get_next_lcore(-1, true, false);
	int status;

	if (lcore == RTE_MAX_LCORE)
		return wrong_call("loop needs two lcores: give --eal another, such as '-l 0,1'");
	status = channel_pair(client_channel, server_channel);
	if (status != STATUS_OK)
		return status;
	rte_eal_remote_launch(run, server, lcore);
	status = run(client);
	return rte_eal_wait_lcore(lcore) ?: status;
}
