/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the two ends of a test on loop, each on its own lcore. */
#ifndef RV_APP_PEER_BOTH_H
#define RV_APP_PEER_BOTH_H

#include "peer/channel.h"

/* Joins the ends' channels, and calls `run` for each. Returns an exit status. */
int run_both(int (*run)(void *end), void *client, struct channel *client_channel, void *server,
	     struct channel *server_channel);

#endif
