/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connected mode: each worker has one plain channel, whose messages are frames. The first workers'
 * handshake tells each end how many the other has, and the client then connects the rest.
 */

#include "port.h"

#define TAG 0x45746831 /* "Eth1" */
/* Far enough apart that ports with neighbouring values of cm_port= do not collide. */
#define CM_PORT_STRIDE 256
#define LEAST_KEEPALIVE_MS 1000
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)

static bool
is_client(const struct nr_port *port)
{
	return !IN6_IS_ADDR_UNSPECIFIED(&port->args.peer);
}

static void
make_address(const struct nr_worker *worker, struct sockaddr_storage *storage)
{
	const struct nr_devargs *args = &worker->port->args;
	uint16_t number = (args->cm_port - 1 + worker->index * CM_PORT_STRIDE) % UINT16_MAX + 1;
	struct sockaddr_in ipv4 = {AF_INET, htons(number), {args->peer.s6_addr32[3]}, {0}};
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(number), 0, args->peer, 0};

	if (IN6_IS_ADDR_V4MAPPED(&args->peer))
		memcpy(storage, &ipv4, sizeof(ipv4));
	else
		memcpy(storage, &ipv6, sizeof(ipv6));
}

static struct rove_channel_info
query(const struct nr_worker *worker)
{
	struct rove_channel_info info = {.size = sizeof(info)};

	rove_channel_query(worker->connected.channel, &info);
	return info;
}

/* A client's further workers follow the first, so that all of them have the same peer. */
static bool
may_connect(const struct nr_worker *worker)
{
	const struct nr_port *port = worker->port;

	if (!port->wanted || port->removed)
		return false;
	return !is_client(port) || worker->index == 0 ||
	       (port->workers[0].ready && worker->index < port->agreed_workers);
}

/* Four keepalive intervals last as long as a QP's eight ACK timeouts. */
static int
connected_open(struct nr_worker *worker)
{
	struct nr_connected *self = &worker->connected;
	const struct nr_port *port = worker->port;
	uint32_t timeout_ms = (ACK_TIMEOUT_UNIT_NS << port->args.timeout) * MS_PER_S / NS_PER_S;
	struct rove_channel_group_attr attr = {
		.size = sizeof(attr),
		.pool = port->pool,
		.max_message = NR_MAX_FRAME,
		.max_channels = 1,
		.keepalive_ms = RTE_MAX(2 * timeout_ms, (uint32_t)LEAST_KEEPALIVE_MS),
		.resume_ms = UINT32_MAX,
		.retry_ms = NR_RETRY_MS,
		.ack_timeout = port->args.timeout,
		.plain_tag = TAG,
		.plain_greeting = port->offered_workers,
		.plain_sends = port->tx_depth,
		.plain_receives = port->rx_depth,
	};
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	int ret = rove_channel_group_create(worker->device, &attr, &self->group);

	if (ret < 0)
		return ret;
	make_address(worker, &storage);
	rove_channel_group_suspend(self->group, !may_connect(worker));
	if (is_client(port))
		return rove_channel_connect(self->group, address, NULL, &self->channel);
	return RTE_MIN(rove_channel_listen(self->group, address, NULL), 0);
}

static void
connected_close(struct nr_worker *worker)
{
	if (worker->connected.group != NULL)
		rove_channel_group_destroy(worker->connected.group);
	worker->connected = (struct nr_connected){0};
}

/* A peer from before there were several workers greets with 0. */
static void
go_up(struct nr_worker *worker)
{
	struct nr_port *port = worker->port;

	if (worker->index == 0)
		port->agreed_workers =
			RTE_MIN(query(worker).plain_greeting ?: 1, port->offered_workers);
	worker->connected.has_session = true;
	worker->connected.peer_left = false;
	worker->counters[NR_CONNECTIONS]++;
	nr_set_ready(worker);
}

/* Whether a live peer that is paused, or behind a broken path, would give this status. */
static bool
is_silence(int status)
{
	return status == -ETIMEDOUT || status == -ECONNABORTED || status == -EHOSTUNREACH ||
	       status == -ENETUNREACH;
}

static __rte_noinline void
take_event(struct nr_worker *worker, const struct rove_channel_event *event)
{
	worker->connected.channel = event->channel;
	if (event->type == ROVE_CHANNEL_UP) {
		go_up(worker);
	} else if (event->type == ROVE_CHANNEL_DOWN) {
		worker->connected.peer_left |= !is_silence(event->status);
		nr_set_down(worker, event->status, rove_channel_error(event->channel));
	} else if (event->type == ROVE_CHANNEL_RESET) {
		nr_tx_complete(worker, worker->sent.head - event->unconfirmed);
		nr_tx_abandon(worker);
	} else {
		nr_fail(worker, event->status, rove_channel_error(event->channel));
	}
}

static void
connected_poll(struct nr_worker *worker)
{
	struct rove_channel_group *group = worker->connected.group;
	struct rove_channel_event event;

	while (likely(group != NULL) && rove_channel_group_poll(group, &event, 1) == 1 &&
	       unlikely(event.type != ROVE_CHANNEL_READY))
		take_event(worker, &event);
	if (nr_sent_count(worker) > 0)
		nr_tx_complete(worker, worker->sent.head - query(worker).unconfirmed);
}

static void
connected_tick(struct nr_worker *worker)
{
	struct nr_connected *self = &worker->connected;

	rove_channel_group_suspend(self->group, !may_connect(worker));
	if (self->channel != NULL) {
		uint64_t failures = query(worker).failures;

		worker->counters[NR_FAILURES] += failures - self->failures;
		self->failures = failures;
	}
	/* A new peer has fewer workers, and so will never confirm this one's frames. */
	if (worker->index >= worker->port->agreed_workers && nr_sent_count(worker) > 0)
		worker->broken = true;
}

static unsigned int
connected_send(struct nr_worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	return RTE_MAX(rove_channel_send_mbufs(worker->connected.channel, frames, count), 0);
}

static unsigned int
connected_receive(struct nr_worker *worker, struct rte_mbuf **frames, unsigned int max)
{
	struct rove_channel *channel = worker->connected.channel;

	return channel != NULL ? RTE_MAX(rove_channel_receive_mbufs(channel, frames, max), 0) : 0;
}

const struct nr_mode nr_connected_mode = {
	.open = connected_open,
	.close = connected_close,
	.poll = connected_poll,
	.tick = connected_tick,
	.send = connected_send,
	.receive = connected_receive,
};
