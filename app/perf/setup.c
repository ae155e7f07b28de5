/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates a side's QPs and buffers, and connects them to the peer's. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "peer/manager.h"
#include "perf/message.h"

#define GREETING "rove perf\n"
#define RIGHTS                                                                          \
	(ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ | \
	 ROVE_ACCESS_REMOTE_ATOMIC)
#define LATENCY_SEND_DEPTH 64
/* The QP numbers that are swapped at a time: few enough for one write to the channel. */
#define BATCH (RC_STREAM_MESSAGE / sizeof(uint32_t))
/* Worst-case rates at which a peer fills buffers and sets up QPs. They extend the timeouts. */
#define SLOW_BYTES_PER_SECOND (64 << 20)
#define SLOW_QPS_PER_SECOND 10000

static uint64_t
stream_count(const struct options *options)
{
	return options->qps + options->idle_qps;
}

/* A slot is used again only once its last message has been checked. Returns the bytes needed. */
static uint64_t
lay_out(struct side *side)
{
	const struct options *options = side->options;
	bool distinct =
		options->verify || (options->rate > 0 && options->operation == OPERATION_WRITE);
	bool receives = options->operation == OPERATION_SEND ||
			(options->operation == OPERATION_WRITE && !options->latency);
	uint64_t size = RTE_ALIGN_CEIL(RTE_MAX(options->size, UINT64_C(1)), RTE_CACHE_LINE_SIZE),
		 out_bytes;

	side->out = (struct slots){.count = distinct ? options->tx_depth : 1,
				   .stride = distinct ? size : 0};
	side->in = side->out;
	if (distinct && receives)
		side->in.count = options->rx_depth + 1;
	out_bytes = distinct ? options->qps * side->out.count * size : size;
	side->in.addr = out_bytes;
	return out_bytes + (distinct ? options->qps * side->in.count * size : size);
}

static int
create_streams(struct side *side)
{
	const struct options *options = side->options;
	struct endpoint_attr attr = {
		.send_depth = options->tx_depth + (options->latency ? LATENCY_SEND_DEPTH : 1),
		.recv_depth = options->rx_depth,
		.inline_size = options->inline_size,
		.access = RIGHTS,
	};
	int status = STATUS_OK;

	side->streams = calloc(stream_count(options), sizeof(*side->streams));
	if (side->streams == NULL)
		return fail("too little memory for the QPs: free some, or lower -q");
	for (uint64_t i = 0; i < stream_count(options) && status == STATUS_OK; i++) {
		if (i == options->qps)
			attr.send_depth = attr.recv_depth = 1;
		status = endpoint_create_qp(&side->endpoint, &attr, &side->streams[i].qp);
	}
	return status;
}

static int
create_srq(struct side *side)
{
	struct rove_srq_attr attr = {sizeof(attr), .max_wr = side->options->rx_depth, .max_sge = 1};

	return check(rove_srq_create(side->endpoint.pd, &attr, &side->endpoint.srq));
}

int
perf_prepare(struct side *side)
{
	const struct options *options = side->options;
	struct endpoint *endpoint = &side->endpoint;
	/* Receives are reposted as they complete, and MAX_OUTSTANDING bounds the sends. */
	uint64_t completions =
		options->qps * options->rx_depth + options->tx_depth + 2 * MAX_OUTSTANDING;
	struct endpoint_attr attr = {
		.buffer_size = lay_out(side),
		.completions = RTE_MIN(completions, (uint64_t)endpoint->info.max_cqe),
		.access = RIGHTS,
		.paging = options->on_demand ? PAGING_EXPLICIT : PAGING_NONE,
	};
	int status =
		endpoint_use_gid(endpoint, options->gid_index != ANY_GID ? options->gid_index : 0);

	if (options->outs > endpoint->info.max_qp_rd_atom)
		return wrong_call("-o (--outs) is %" PRIu64 "; this device takes at most %u",
				  options->outs, endpoint->info.max_qp_rd_atom);
	if (side->leads && (options->all_samples || options->unsorted) &&
	    (side->samples = calloc(options->iters, sizeof(*side->samples))) == NULL)
		return fail("too little memory to keep every latency: lower -n");
	side->channel.device = endpoint->device;
	side->channel.managed = options->managed || options->meets_managed;
	side->channel.extra_seconds = attr.buffer_size / SLOW_BYTES_PER_SECOND +
				      stream_count(options) / SLOW_QPS_PER_SECOND;
	side->waiter = (struct waiter){endpoint->device, .channel = &side->channel};
	status = status ?: endpoint_create_memory(endpoint, &attr);
	if (status == STATUS_OK && options->srq)
		status = create_srq(side);
	if (status != STATUS_OK)
		return status;
	side->out.addr += (uintptr_t)endpoint->buffer;
	side->in.addr += (uintptr_t)endpoint->buffer;
	side->out.key = side->in.key = rove_mr_rkey(endpoint->mr);
	return create_streams(side);
}

void
perf_release(struct side *side)
{
	for (uint64_t i = 0; side->streams != NULL && i < stream_count(side->options); i++) {
		if (side->streams[i].id != NULL)
			rove_cm_destroy(side->streams[i].id);
		if (side->streams[i].qp != NULL)
			rove_qp_destroy(side->streams[i].qp);
	}
	if (side->endpoint.srq != NULL)
		rove_srq_destroy(side->endpoint.srq);
	free(side->streams);
	free(side->samples);
}

/* The client's greeting ends with its GID, so that the server can choose its own. */
struct hello {
	char magic[sizeof(GREETING) - 1];
	struct in6_addr gid;
};

static void
compose_hello(void *context, const struct in6_addr *peer, void *data)
{
	struct side *side = context;
	struct hello *hello = data;

	if (side->options->gid_index == ANY_GID)
		endpoint_use_gid(&side->endpoint,
				 rove_device_select_gid(side->endpoint.device, peer));
	memcpy(hello->magic, GREETING, sizeof(hello->magic));
	hello->gid = side->endpoint.local.gid;
}

static int
exchange_hellos(struct side *side)
{
	const struct options *options = side->options;
	struct hello ours = {0}, theirs;
	int status = STATUS_OK;

	if (options->host != NULL) {
		status = channel_connect(
			&side->channel, options->host, options->port,
			&(struct greeting){&ours, sizeof(ours), compose_hello, side});
	} else if (side->client) {
		compose_hello(side, &side->endpoint.local.gid, &ours);
		status = channel_write(&side->channel, &ours, sizeof(ours));
	} else if (!channel_is_open(&side->channel)) {
		status = channel_accept(&side->channel, options->port);
	}
	status = status ?: channel_read(&side->channel, &theirs, sizeof(theirs));
	if (status != STATUS_OK)
		return status;
	if (memcmp(theirs.magic, GREETING, sizeof(theirs.magic)) != 0)
		return fail(
			"the peer is not rove perf: run that at both ends, or perftest at both");
	side->endpoint.remote.gid = theirs.gid;
	if (side->client)
		return STATUS_OK;
	compose_hello(side, &theirs.gid, &ours);
	return channel_write(&side->channel, &ours, sizeof(ours));
}

static int
exchange_settings(struct side *side)
{
	struct endpoint *endpoint = &side->endpoint;
	json_int_t addr = 0, key = 0, psn = 0, mtu = 0;
	uint32_t most =
		RTE_MIN(manager_path_mtu(endpoint->device, &endpoint->remote.gid) ?: UINT32_MAX,
			endpoint->info.max_path_mtu);
	bool selective = endpoint_offers_selective(side->streams[0].qp);
	json_t *theirs;
	int status;

	status = channel_swap(&side->channel,
			      json_pack("{so sI sI si si sb}", "terms", perf_terms(side->options),
					"addr", (json_int_t)side->in.addr, "key",
					(json_int_t)side->in.key, "psn", endpoint->local.psn, "mtu",
					most, "selective", selective),
			      &theirs);
	if (status != STATUS_OK)
		return status;
	status = perf_compare_terms(side->options, json_object_get(theirs, "terms"));
	json_unpack(theirs, "{sI sI sI sI}", "addr", &addr, "key", &key, "psn", &psn, "mtu", &mtu);
	if (selective && json_is_true(json_object_get(theirs, "selective")))
		side->modes = ROVE_QP_SELECTIVE_RECOVERY;
	json_decref(theirs);
	side->remote = (struct slots){addr, key, side->in.count, side->in.stride};
	endpoint->remote.psn = psn;
	side->mtu = side->options->mtu ?: RTE_MIN((uint32_t)mtu, most);
	return status;
}

static int
connect_streams(struct side *side, struct endpoint_attr attr)
{
	uint64_t total = stream_count(side->options);
	int status = STATUS_OK;

	for (uint64_t first = 0; first < total; first += BATCH) {
		uint64_t count = RTE_MIN(total - first, (uint64_t)BATCH);
		struct stream *streams = side->streams + first;
		uint32_t numbers[BATCH];

		for (uint64_t i = 0; i < count; i++)
			numbers[i] = htonl(rove_qp_num(streams[i].qp));
		/* The exchange continues after an error, so the peer is in step to learn of it. */
		if (channel_write(&side->channel, numbers, count * sizeof(numbers[0])) !=
			    STATUS_OK ||
		    channel_read(&side->channel, numbers, count * sizeof(numbers[0])) != STATUS_OK)
			return STATUS_FAILED;
		for (uint64_t i = 0; i < count && status == STATUS_OK; i++) {
			if (first + i == side->options->qps)
				attr.rd_atomic = attr.initiator_depth = 0;
			status = endpoint_connect_qp(&side->endpoint, &attr, streams[i].qp,
						     ntohl(numbers[i]));
		}
	}
	return status;
}

int
perf_connect(struct side *side)
{
	const struct options *options = side->options;
	int status = exchange_hellos(side) ?: exchange_settings(side);
	struct endpoint_attr attr = {
		.mtu = side->mtu,
		.initiator_depth = options->outs,
		.timeout = options->timeout,
		.fewer_retries = ENDPOINT_RETRIES - options->retries,
		.sl = options->sl,
		.traffic_class = options->traffic_class,
		.hop_limit = options->hop_limit,
		.flow_label = options->flow_label,
	};

	if (status != STATUS_OK)
		return status;
	attr.modes = side->modes;
	if (side->options->operation >= OPERATION_READ)
		attr.rd_atomic = side->endpoint.info.max_qp_rd_atom;
	if (side->options->managed)
		return perf_connect_managed(side, stream_count(side->options), &attr);
	return channel_agree(&side->channel, connect_streams(side, attr));
}
