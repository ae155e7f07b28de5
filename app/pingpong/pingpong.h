/* SPDX-License-Identifier: BSD-3-Clause */
/* What the steps of rove pingpong share. Each step returns an exit status. */
#ifndef RV_APP_PINGPONG_PINGPONG_H
#define RV_APP_PINGPONG_PINGPONG_H

#include "cli/report.h"
#include "measure/histogram.h"
#include "peer/endpoint.h"
#include "peer/waiter.h"

#define ANY_GID UINT64_MAX

struct options {
	const char *host; /* NULL for the server */
	const char *device;
	const char *eal;
	uint64_t port, ib_port, size, mtu, rx_depth, iters, sl, gid_index, timeout;
	bool odp, implicit_odp, prefetch, events, check, timestamps, device_memory;
};

/* The ticks between receive completions, for -t. */
struct intervals {
	uint64_t previous, min, max, sum, count;
};

struct end {
	const struct options *options;
	struct endpoint endpoint;
	struct endpoint_attr attr;
	struct channel channel;
	struct waiter waiter;
	bool client;
	bool reports; /* on loop, only the client does */
	bool peer_is_rove;
	bool check; /* either end asked for it */

	uint8_t *outgoing, *incoming;
	struct rove_sge source; /* `outgoing`, or with -j its copy on the adapter */
	struct rove_dm *dm;
	struct rove_mr *dm_region;
	uint64_t sent, acknowledged, received, receives_posted;
	uint64_t started, ended, last_post, next_progress; /* TSC */
	uint64_t warm_up;
	struct intervals intervals;
	struct histogram round_trips;
};

int pingpong_parse(int argc, char **argv, struct options *options);
/* Creates the QP and its buffers, and posts the first receives. */
int pingpong_prepare(struct end *end);
/* Undoes pingpong_prepare(), even after a failure, and closes the device. */
int pingpong_close(struct end *end);
/* Finds the peer and connects the QP to it. */
int pingpong_handshake(struct end *end);
int pingpong_exchange(struct end *end);
void pingpong_print_results(const struct end *end);

#endif
