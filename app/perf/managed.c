/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For -R: connects the QPs through the connection manager. The private data of a connection request
 * holds the stream's index.
 */

#include <string.h>

#include "peer/manager.h"
#include "perf/perf.h"

#define WINDOW 64 /* of handshakes under way */

static struct sockaddr_storage
socket_address(const struct in6_addr *gid, uint16_t port)
{
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = *gid};
	struct sockaddr_storage address = {0};

	memcpy(&address, &ipv6, sizeof(ipv6));
	return address;
}

static int
request(struct side *side, uint16_t port, uint32_t index, struct rove_cm_param param)
{
	const struct endpoint *endpoint = &side->endpoint;
	struct addresses addresses = {.peer = socket_address(&endpoint->remote.gid, port)};
	struct stream *stream = &side->streams[index];
	uint32_t name = htonl(index);

	if (side->options->gid_index != ANY_GID)
		addresses.local = socket_address(&endpoint->local.gid, 0);
	param.private_data = &name;
	param.private_data_len = sizeof(name);
	if (index >= side->options->qps)
		param.max_rd_atomic = param.max_dest_rd_atomic = 0;
	return manager_resolve(endpoint->device, &addresses, NULL, side->options->type, &stream->id) ?:
		       check(rove_cm_attach(stream->id, stream->qp) ?:
				     rove_cm_connect(stream->id, &param));
}

/* Accepts with the connection parameters that the client proposed. */
static int
accept_request(struct side *side, struct rove_cm_id *id, uint64_t total)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_cm_id **place;
	struct stream *stream;
	uint32_t index;

	rove_cm_query(id, &info);
	memcpy(&index, info.private_data, sizeof(index));
	index = ntohl(index);
	if (index >= total)
		return check(rove_cm_destroy(id));
	stream = &side->streams[index];
	place = stream->target != NULL ? &stream->target_id : &stream->id;
	if (*place != NULL)
		return check(rove_cm_destroy(id));
	*place = id;
	return check(rove_cm_attach(id, stream->target ?: stream->qp) ?: rove_cm_accept(id, NULL));
}

static int
run_handshakes(struct side *side, bool active, uint16_t port, uint64_t total,
	       const struct rove_cm_param *param)
{
	uint64_t requested = active ? 0 : total, established = 0;
	int status = STATUS_OK;

	while (status == STATUS_OK && established < total) {
		struct rove_cm_event event;

		if (requested < RTE_MIN(total, established + WINDOW))
			status = request(side, port, requested++, *param);
		else if (rove_cm_poll(side->endpoint.device, &event) == 0)
			status = waiter_poll(&side->waiter);
		else if (event.type == ROVE_CM_EVENT_CONNECT_REQUEST)
			status = accept_request(side, event.id, total);
		else if (event.type == ROVE_CM_EVENT_ESTABLISHED)
			established++;
		else
			status = fail("%s", rove_cm_error(event.id) ?: "the peer has disconnected");
	}
	return status;
}

static int
connect_all(struct side *side, bool active, uint16_t port, uint64_t total,
	    const struct rove_cm_param *param)
{
	enum rove_qp_type type = side->xrcd != NULL ? ROVE_QPT_XRC_RECV : side->options->type;
	struct rove_cm_id *listener = NULL;
	int status = STATUS_OK;

	if (!active)
		status = manager_listen(side->endpoint.device, &(struct sockaddr_storage){0}, port,
					type, &listener);
	status = channel_agree(&side->channel, status);
	if (status == STATUS_OK)
		status = channel_agree(&side->channel,
				       run_handshakes(side, active, port, total, param));
	if (listener != NULL)
		rove_cm_destroy(listener);
	return status;
}

int
perf_connect_managed(struct side *side, uint64_t total, const struct endpoint_attr *attr)
{
	struct rove_cm_param param = {
		.size = sizeof(param),
		.timeout_ms = (SILENCE_SECONDS - 1) * 1000,
		.path_mtu = attr->mtu,
		.mask = ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_TIMEOUT |
			ROVE_QP_RETRY_CNT,
		.max_rd_atomic = attr->initiator_depth ?: attr->rd_atomic,
		.max_dest_rd_atomic = attr->initiator_depth ?: attr->rd_atomic,
		.timeout = attr->timeout ?: ENDPOINT_TIMEOUT,
		.retry_cnt = ENDPOINT_RETRIES - attr->fewer_retries,
		.traffic_class = attr->traffic_class,
		.sl = attr->sl,
		.flow_label = attr->flow_label,
	};
	uint16_t port = side->options->port;
	int status = connect_all(side, side->client, port, total, &param);

	/* An XRC connection runs one way. The ends may share an address, so the way back has its
	 * own port. */
	if (status == STATUS_OK && side->xrcd != NULL)
		status = connect_all(side, !side->client, port % UINT16_MAX + 1, total, &param);
	return status;
}
