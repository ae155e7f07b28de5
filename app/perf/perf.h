/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of rove perf share. Each step returns an exit status. */
#ifndef RV_APP_PERF_PERF_H
#define RV_APP_PERF_PERF_H

#include <rte_common.h>

#include "cli/report.h"
#include "measure/histogram.h"
#include "peer/endpoint.h"
#include "peer/waiter.h"

#define ANY_GID UINT64_MAX
#define MAX_POST_LIST 64
/*
 * The limit on outstanding requests over all QPs, unless -t is higher. Further requests would drop
 * out of the cache while they wait.
 */
#define MAX_OUTSTANDING UINT64_C(1024)

enum operation {
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ,
	OPERATION_ATOMIC
};

struct options {
	const char *test;
	enum operation operation;
	bool latency;
	const char *host; /* NULL for the server */
	const char *device, *eal, *plot;
	uint64_t port, gid_index, mtu, timeout;
	uint64_t first_size, size; /* they differ in a sweep, which doubles the size */
	uint64_t iters, seconds, rate;
	uint64_t qps, idle_qps, tx_depth, rx_depth, post_list, inline_size;
	bool sweep, bidirectional, compare_swap, managed, verify, csv;
};

/* One QP, and its messages in the current run. */
struct stream {
	struct rove_qp *qp;
	struct rove_cm_id *id; /* with -R */
	uint64_t posted, completed, received;
	uint32_t receives;     /* posted and not completed */
	uint32_t receive_slot; /* the slot of the next receive to post */
};

/* The buffers of one end's messages. With a stride of 0, all messages share one buffer. */
struct slots {
	uint64_t addr;
	uint32_t key;
	uint32_t count; /* for each stream */
	uint64_t stride;
};

struct side {
	const struct options *options;
	struct endpoint endpoint;
	struct channel channel;
	struct waiter waiter;
	bool client, reports;
	uint32_t mtu, modes;

	struct stream *streams; /* the idle ones last */
	/*
	 * out: the source of sends and target of READs. in: what the peer accesses. remote: the
	 * peer's `in`.
	 */
	struct slots out, in, remote;

	/* The current run. */
	uint32_t size;
	bool finished, peer_finished;
	struct histogram histogram;
};

/* With --rate the two directions differ, and the wait before a post belongs to neither. */
static inline bool
perf_halves_round_trip(const struct options *options)
{
	return options->operation < OPERATION_READ && options->rate == 0;
}

int perf_parse(int argc, char **argv, struct options *options);

/* Creates the QPs and their buffers. */
int perf_prepare(struct side *side);
/* Finds the peer, compares settings with it, and connects the QPs. */
int perf_connect(struct side *side);
int perf_connect_managed(struct side *side, uint64_t total, const struct endpoint_attr *attr);
void perf_release(struct side *side);

/* Each runs at `side->size`, and adds what it has measured to `row`. */
int perf_latency(struct side *side, json_t *row);
int perf_bandwidth(struct side *side, json_t *row);

void perf_print_heading(const struct side *side);
void perf_print_row(const struct options *options, json_t *row);
/* The distribution of a single latency run, or else the rows by their size. */
int perf_plot(const struct side *side, json_t *rows);

#endif
