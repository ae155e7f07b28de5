/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates a side's QPs and buffers, and connects them to the peer's. */

#include <fcntl.h>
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
create_target(struct side *side, struct endpoint_attr attr, struct stream *stream)
{
	struct rove_srq_attr srq = {sizeof(srq), .max_wr = attr.recv_depth, .max_sge = 1,
				    .xrcd = side->xrcd, .cq = side->endpoint.cq};

	attr.type = ROVE_QPT_XRC_RECV;
	attr.xrcd = side->xrcd;
	return check(rove_srq_create(side->endpoint.pd, &srq, &stream->srq)) ?:
		       endpoint_create_qp(&side->endpoint, &attr, &stream->target);
}

static int
create_streams(struct side *side)
{
	const struct options *options = side->options;
	struct endpoint_attr attr = {
		.type = options->type,
		.send_depth = options->tx_depth + (options->latency ? LATENCY_SEND_DEPTH : 1),
		.recv_depth = options->rx_depth,
		.inline_size = options->inline_size,
		.access = RIGHTS,
	};
	struct rove_xrcd_attr domain = {sizeof(domain), .fd = -1, .oflags = O_CREAT};
	int status = STATUS_OK;

	if (options->type == ROVE_QPT_XRC_SEND)
		status = check(rove_xrcd_open(side->endpoint.device, &domain, &side->xrcd));
	side->streams = calloc(stream_count(options), sizeof(*side->streams));
	if (side->streams == NULL)
		return fail("too little memory for the QPs: free some, or lower -q");
	for (uint64_t i = 0; i < stream_count(options) && status == STATUS_OK; i++) {
		if (i == options->qps)
			attr.send_depth = attr.recv_depth = 1;
		status = endpoint_create_qp(&side->endpoint, &attr, &side->streams[i].qp);
		if (status == STATUS_OK && side->xrcd != NULL)
			status = create_target(side, attr, &side->streams[i]);
	}
	return status;
}

static int
create_srq(struct side *side)
{
	struct rove_srq_attr attr = {sizeof(attr), .max_wr = side->options->rx_depth,
				     .max_sge = side->options->type == ROVE_QPT_UD ? 2 : 1};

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
		.buffer_size = lay_out(side) + ROVE_GRH_SIZE,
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
	side->grh = (uintptr_t)endpoint->buffer + attr.buffer_size - ROVE_GRH_SIZE;
	side->out.key = side->in.key = rove_mr_rkey(endpoint->mr);
	return create_streams(side);
}

static void
release_stream(const struct stream *stream)
{
	if (stream->id != NULL)
		rove_cm_destroy(stream->id);
	if (stream->target_id != NULL)
		rove_cm_destroy(stream->target_id);
	if (stream->qp != NULL)
		rove_qp_destroy(stream->qp);
	if (stream->target != NULL)
		rove_qp_destroy(stream->target);
	if (stream->srq != NULL)
		rove_srq_destroy(stream->srq);
}

void
perf_release(struct side *side)
{
	for (uint64_t i = 0; side->streams != NULL && i < stream_count(side->options); i++)
		release_stream(&side->streams[i]);
	if (side->endpoint.srq != NULL)
		rove_srq_destroy(side->endpoint.srq);
	free(side->streams);
	free(side->samples);
	if (side->xrcd != NULL)
		rove_xrcd_close(side->xrcd);
	if (side->ah != NULL)
		rove_ah_destroy(side->ah);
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
	side->last_size = side->options->size;
	if (side->options->type == ROVE_QPT_UD)
		side->last_size = RTE_MIN(side->last_size, (uint64_t)side->mtu);
	return status;
}

/* What the peer must know of a stream. Without XRC, only the first is sent. */
enum number {
	NUMBER_QP,
	NUMBER_TARGET,
	NUMBER_SRQ,
	XRC_NUMBERS,
};

static int
connect_stream(struct side *side, const struct endpoint_attr *attr, struct stream *stream,
	       const uint32_t *theirs)
{
	struct endpoint *endpoint = &side->endpoint;

	stream->remote = ntohl(theirs[stream->srq != NULL ? NUMBER_SRQ : NUMBER_QP]);
	if (side->options->managed)
		return STATUS_OK;
	if (stream->srq == NULL)
		return endpoint_connect_qp(endpoint, attr, stream->qp, stream->remote);
	return endpoint_connect_qp(endpoint, attr, stream->qp, ntohl(theirs[NUMBER_TARGET])) ?:
		       endpoint_connect_qp(endpoint, attr, stream->target,
					   ntohl(theirs[NUMBER_QP]));
}

/* With -R this only swaps the numbers. */
static int
connect_streams(struct side *side, struct endpoint_attr attr)
{
	uint64_t total = stream_count(side->options), each = side->xrcd != NULL ? XRC_NUMBERS : 1;
	int status = STATUS_OK;

	for (uint64_t first = 0; first < total; first += BATCH / each) {
		uint64_t count = RTE_MIN(total - first, BATCH / each);
		struct stream *streams = side->streams + first;
		size_t len = count * each * sizeof(uint32_t);
		uint32_t numbers[BATCH];

		for (uint64_t i = 0; i < count; i++) {
			numbers[i * each + NUMBER_QP] = htonl(rove_qp_num(streams[i].qp));
			if (side->xrcd == NULL)
				continue;
			numbers[i * each + NUMBER_TARGET] = htonl(rove_qp_num(streams[i].target));
			numbers[i * each + NUMBER_SRQ] = htonl(rove_srq_num(streams[i].srq));
		}
		/* The exchange continues after an error, so the peer is in step to learn of it. */
		if (channel_write(&side->channel, numbers, len) != STATUS_OK ||
		    channel_read(&side->channel, numbers, len) != STATUS_OK)
			return STATUS_FAILED;
		for (uint64_t i = 0; i < count && status == STATUS_OK; i++) {
			if (first + i == side->options->qps)
				attr.rd_atomic = attr.initiator_depth = 0;
			status = connect_stream(side, &attr, &streams[i], &numbers[i * each]);
		}
	}
	return status;
}

static int
create_ah(struct side *side)
{
	const struct endpoint *endpoint = &side->endpoint;
	struct rove_av av = {.dgid = endpoint->remote.gid, .sgid_index = endpoint->gid_index};

	return side->options->type == ROVE_QPT_UD ?
		       check(rove_ah_create(endpoint->pd, &av, &side->ah)) :
		       STATUS_OK;
}

int
perf_connect(struct side *side)
{
	const struct options *options = side->options;
	int status = exchange_hellos(side) ?: exchange_settings(side);
	struct endpoint_attr attr = {
		.type = options->type,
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
		return (side->xrcd != NULL ? connect_streams(side, attr) : STATUS_OK) ?:
			       perf_connect_managed(side, stream_count(side->options), &attr);
	return channel_agree(&side->channel, connect_streams(side, attr) ?: create_ah(side));
}
