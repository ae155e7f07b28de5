/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of rove perf share. Each step returns an exit status. */
#ifndef RV_APP_PERF_PERF_H
#define RV_APP_PERF_PERF_H

#include <rte_common.h>

#include "cli/option.h"
#include "cli/report.h"
#include "measure/histogram.h"
#include "peer/endpoint.h"
#include "peer/waiter.h"

#define ANY_GID UINT64_MAX
#define MAX_POST_LIST 64
/* An option that was not given. */
#define UNSET UINT64_MAX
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
	enum rove_qp_type type; /* of the QPs that send */
	const char *host;	/* NULL for the server */
	const char *device, *eal, *plot;
	const char *output; /* the key of the only result to print, or NULL */
	uint64_t port, gid_index, mtu, timeout;
	uint64_t first_size, size; /* they differ in a sweep, which doubles the size */
	uint64_t iters, seconds, rate;
	uint64_t qps, idle_qps, tx_depth, rx_depth, post_list, inline_size;
	uint64_t cq_mod; /* 0 signals the last request of each list */
	uint64_t outs;	 /* 0 for the device's most */
	uint64_t sl, traffic_class, hop_limit, flow_label, retries;
	bool sweep, bidirectional, compare_swap, verify, csv;
	bool managed, meets_managed; /* -R and -z */
	bool events, srq, on_demand, immediate, reversed, endless;
	bool gbits, cycles, no_peak, all_samples, unsorted;
	char unlike_perftest[256]; /* the defaults in use that differ from perftest's */
};

/* One QP, and its messages in the current run. */
struct stream {
	struct rove_qp *qp;
	struct rove_cm_id *id; /* with -R */
	/* XRC receives through a second connection, into an SRQ. */
	struct rove_qp *target;
	struct rove_cm_id *target_id;
	struct rove_srq *srq;
	uint32_t remote; /* what a request names: the peer's SRQ in XRC, and its QP in UD */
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
	bool leads; /* posts the measured requests: the client, unless --reversed */
	uint32_t mtu, modes;
	uint64_t last_size;	/* a datagram is at most the MTU */
	struct rove_xrcd *xrcd; /* in XRC */
	struct rove_ah *ah;	/* in UD */
	uint64_t grh;		/* in UD: where every receive's GRH goes */

	struct stream *streams; /* the idle ones last */
	/*
	 * out: the source of sends and target of READs. in: what the peer accesses. remote: the
	 * peer's `in`.
	 */
	struct slots out, in, remote;

	/* The current run. */
	uint32_t size;
	bool finished, peer_finished;
	uint64_t fruitless_polls; /* since the last post or completion */
	struct histogram histogram;
	uint64_t *samples; /* with -H or -U: each latency, in the histogram's units */
};

/* With --rate the two directions differ, and the wait before a post belongs to neither. */
static inline bool
perf_halves_round_trip(const struct options *options)
{
	return options->operation < OPERATION_READ && options->rate == 0;
}

const char *perf_type_name(enum rove_qp_type type);
int perf_parse(int argc, char **argv, struct options *options);

/* The rest of perftest's options, which change nothing here or are refused. */
#define MAX_PERFTEST_ROWS 160
extern const struct option_row perftest_rows[MAX_PERFTEST_ROWS];
/* Fills in `unlike_perftest`. `given` has the options before their defaults were set. */
void perftest_compare(const struct options *given, struct options *options);

/* The settings that both ends must share, keyed by flag. */
json_t *perf_terms(const struct options *options);
int perf_compare_terms(const struct options *options, json_t *theirs);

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
/* Prints each latency of the last run, and adds them to `row`. */
void perf_print_samples(struct side *side, json_t *row);
/* The distribution of a single latency run, or else the rows by their size. */
int perf_plot(const struct side *side, json_t *rows);

#endif
