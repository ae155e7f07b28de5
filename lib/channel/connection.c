/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a channel's connections: listens, connects, and agrees where each stream resumes. */

#include <stdlib.h>
#include <sys/random.h>

#include "channel/channel.h"

#define LEAST_HANDSHAKE_MS 2000u
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)
#define NS_PER_MS UINT64_C(1000000)
/* InfiniBand's reason for a rejection by the peer's program. */
#define REJECTED_BY_CONSUMER 28

static int
create_id(struct rove_channel_group *group, void *context, struct rove_cm_id **id)
{
	struct rove_cm_id_attr attr = {sizeof(attr), .context = context, .queue = group->cm_queue};

	return rove_cm_create(group->device, &attr, id);
}

/* Keepalive makes any failure a DISCONNECTED event, so failed completions need no handling. */
static int
attach_qp(struct rove_channel *channel)
{
	struct rove_channel_group *group = channel->group;
	struct rv_sender *tx = &channel->tx;
	struct rove_qp_init_attr attr = {
		.size = sizeof(attr),
		.send_cq = group->cq,
		.recv_cq = group->cq,
		.max_send_wr = RV_CHANNEL_SEND_DEPTH,
		.max_send_sge = 1,
		.max_inline_data = RV_CHANNEL_INLINE,
		.flags = ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS,
		.srq = group->srq,
	};
	int ret = rove_qp_create(group->pd, &attr, &channel->qp);

	if (ret < 0)
		return ret;
	channel->qp_num = rove_qp_num(channel->qp);
	LIST_INSERT_HEAD(&group->by_qp[channel->qp_num % RV_CHANNEL_BUCKETS], channel, qp_link);
	tx->posted = tx->signalled = tx->completed = tx->unsignalled_bytes = 0;
	tx->flushed = false;
	return rove_cm_attach(channel->id, channel->qp) ?:
		       rove_cm_set_keepalive(channel->id, group->attr.keepalive_ms);
}

/* Destroying the ID flushes the QP, which so gives back a receive that it has begun to fill. */
void
rv_connection_end(struct rove_channel *channel)
{
	if (channel->id != NULL)
		rove_cm_destroy(channel->id);
	if (channel->qp != NULL) {
		LIST_REMOVE(channel, qp_link);
		rove_qp_destroy(channel->qp);
	}
	rv_long_unpin(&channel->tx.long_message);
	channel->id = NULL;
	channel->qp = NULL;
	channel->up = false;
}

/* Eight ACK timeouts must outlast four keepalive intervals, so that keepalive sets the limit. */
static uint8_t
ack_timeout(uint32_t keepalive_ms)
{
	uint8_t code = 1;

	while (code < 31 && ACK_TIMEOUT_UNIT_NS << code < keepalive_ms * NS_PER_MS / 2)
		code++;
	return code;
}

static int
send_hello(struct rove_channel *channel,
	   int (*send)(struct rove_cm_id *id, const struct rove_cm_param *param))
{
	const struct rove_channel_group_attr *attr = &channel->group->attr;
	struct rv_receiver *rx = &channel->rx;
	bool resumes = !channel->accepted && channel->state == RV_SESSION_OPEN;
	struct rv_hello hello = {
		.magic = RV_CHANNEL_MAGIC,
		.flags = rte_cpu_to_be_32(resumes ? RV_HELLO_RESUME : 0),
		.session = rte_cpu_to_be_64(channel->session),
		.received = rte_cpu_to_be_64(rx->received),
		.credit = rte_cpu_to_be_32(rv_receiver_room(rx)),
		.max_message = rte_cpu_to_be_32(attr->max_message),
		.attempt = rte_cpu_to_be_32(channel->attempt),
	};
	struct rove_cm_param param = {
		.size = sizeof(param),
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		.timeout_ms = RTE_MAX(attr->keepalive_ms, LEAST_HANDSHAKE_MS),
		.mask = ROVE_QP_TIMEOUT,
		.timeout = ack_timeout(attr->keepalive_ms),
	};

	rx->announced = rx->received + rv_receiver_room(rx);
	return attach_qp(channel) ?: send(channel->id, &param);
}

static bool
read_hello(const struct rove_cm_info *info, struct rv_hello *hello)
{
	memcpy(hello, info->private_data, sizeof(*hello));
	return hello->magic == RV_CHANNEL_MAGIC && hello->session != 0 && hello->max_message != 0;
}

/* The peer has at least what it has acknowledged, and at most what we have sent. */
static bool
can_resume(const struct rove_channel *channel, const struct rv_hello *hello)
{
	uint64_t received = rte_be_to_cpu_64(hello->received);

	return received >= channel->tx.acked && received <= channel->tx.sent;
}

/* A session keeps its first limit, since messages of that length may be queued. */
static void
resume(struct rove_channel *channel, const struct rove_cm_info *info, const struct rv_hello *hello)
{
	struct rv_sender *tx = &channel->tx;

	if (channel->max_message == 0)
		channel->max_message = RTE_MIN(channel->group->attr.max_message,
					       rte_be_to_cpu_32(hello->max_message));
	channel->mtu = info->path_mtu;
	tx->sent = rte_be_to_cpu_64(hello->received);
	tx->limit = RTE_MAX(tx->limit, tx->sent + rte_be_to_cpu_32(hello->credit));
	rv_channel_go_up(channel);
	rv_sender_acknowledge(channel, tx->sent);
	if (channel->closing && tx->confirmed == tx->queued)
		rv_channel_free(channel);
}

static void
refuse(struct rove_cm_id *id, enum rv_channel_refusal reason)
{
	struct rv_rejection rejection = {RV_CHANNEL_MAGIC, rte_cpu_to_be_32(reason)};

	rove_cm_reject(id, &rejection, sizeof(rejection));
	rove_cm_destroy(id);
}

static struct rv_channel_list *
session_bucket(struct rove_channel_group *group, uint64_t session)
{
	return &group->by_session[session % RV_CHANNEL_BUCKETS];
}

static struct rove_channel *
find_session(struct rove_channel_group *group, uint64_t session)
{
	struct rove_channel *channel;

	LIST_FOREACH(channel, session_bucket(group, session), session_link)
		if (channel->session == session)
			break;
	return channel;
}

static int
accept_request(struct rove_channel *channel, struct rove_cm_id *id, const struct rove_cm_info *info,
	       const struct rv_hello *hello)
{
	channel->id = id;
	channel->peer = info->peer;
	channel->attempt = rte_be_to_cpu_32(hello->attempt);
	rove_cm_set_context(id, channel);
	return send_hello(channel, rove_cm_accept);
}

static void
begin_session(struct rove_channel_group *group, const struct rove_cm_event *event,
	      const struct rove_cm_info *info, const struct rv_hello *hello)
{
	const struct rv_listener *listener = event->context;
	struct rove_channel *channel;

	if (rv_channel_create(group, listener->context, &channel) < 0) {
		refuse(event->id, RV_REFUSE_NO_ROOM);
		return;
	}
	channel->accepted = true;
	channel->session = rte_be_to_cpu_64(hello->session);
	if (accept_request(channel, event->id, info, hello) < 0) {
		rv_channel_free(channel);
		return;
	}
	LIST_INSERT_HEAD(session_bucket(group, channel->session), channel, session_link);
	resume(channel, info, hello);
}

/* A request that was delayed in the network must not replace the connection of a later one. */
static void
resume_session(struct rove_channel *channel, struct rove_cm_id *id, const struct rove_cm_info *info,
	       const struct rv_hello *hello)
{
	int ret;

	if ((int32_t)(rte_be_to_cpu_32(hello->attempt) - channel->attempt) <= 0) {
		refuse(id, RV_REFUSE_STALE);
		return;
	}
	if (!can_resume(channel, hello)) {
		refuse(id, RV_REFUSE_MALFORMED);
		rv_channel_end(channel, -EPROTO,
			       "the peer broke the protocol: it resumed at an impossible offset");
		return;
	}
	if (channel->up)
		rv_channel_go_down(channel, -ECONNRESET, "the peer has lost the connection");
	ret = accept_request(channel, id, info, hello);
	if (ret < 0)
		rv_channel_go_down(channel, ret, rove_last_error());
	else
		resume(channel, info, hello);
}

static void
take_request(struct rove_channel_group *group, const struct rove_cm_event *event,
	     const struct rove_cm_info *info)
{
	struct rove_channel *channel;
	struct rv_hello hello;

	if (!read_hello(info, &hello))
		refuse(event->id, RV_REFUSE_MALFORMED);
	else if ((channel = find_session(group, rte_be_to_cpu_64(hello.session))) != NULL)
		resume_session(channel, event->id, info, &hello);
	else if ((hello.flags & RTE_BE32(RV_HELLO_RESUME)) || hello.received != 0)
		refuse(event->id, RV_REFUSE_UNKNOWN_SESSION);
	else
		begin_session(group, event, info, &hello);
}

static void
take_reply(struct rove_channel *channel, const struct rove_cm_info *info)
{
	struct rv_hello hello;

	if (!read_hello(info, &hello) || rte_be_to_cpu_64(hello.session) != channel->session)
		rv_channel_end(channel, -EPROTO,
			       "what listens there is no channel: check the port");
	else if (!can_resume(channel, &hello))
		rv_channel_end(channel, -EPROTO,
			       "the peer broke the protocol: it resumed at an impossible offset");
	else
		resume(channel, info, &hello);
}

/* The reason for which a channel's listener has rejected us, or 0. */
static uint32_t
refusal_of(const struct rove_cm_event *event, const struct rove_cm_info *info)
{
	struct rv_rejection rejection;

	memcpy(&rejection, info->private_data, sizeof(rejection));
	if (event->type != ROVE_CM_EVENT_REJECTED || info->reject_reason != REJECTED_BY_CONSUMER ||
	    rejection.magic != RV_CHANNEL_MAGIC)
		return 0;
	return rte_be_to_cpu_32(rejection.reason);
}

/* -EPIPE proves that the peer's process is gone, so a listener need not wait for it. */
static void
take_failure(struct rove_channel *channel, const struct rove_cm_event *event,
	     const struct rove_cm_info *info)
{
	uint32_t refusal = refusal_of(event, info);
	const char *cause;

	/* The QP has been flushed. If that found no request, all were acknowledged. */
	if (channel->up && !channel->tx.flushed &&
	    rove_qp_send_room(channel->qp) == RV_CHANNEL_SEND_DEPTH)
		rv_sender_acknowledge(channel, channel->tx.sent);
	cause = rove_cm_error(event->id) ?: "the peer has disconnected";
	if (refusal == RV_REFUSE_UNKNOWN_SESSION && channel->state == RV_SESSION_OPEN)
		rv_channel_lose_session(channel);
	else if (refusal == RV_REFUSE_NO_ROOM)
		rv_channel_go_down(channel, -ENOSPC,
				   "the peer has its limit of channels, or too little memory");
	else if (channel->accepted && event->status == -EPIPE)
		rv_channel_end(channel, event->status, cause);
	else
		rv_channel_go_down(channel, event->status ?: -ECONNRESET, cause);
}

/* An accepted channel is up from its reply on, so ESTABLISHED tells it nothing. */
void
rv_connection_take_event(struct rove_channel_group *group, const struct rove_cm_event *event)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_channel *channel = event->context;

	rove_cm_query(event->id, &info);
	if (event->type == ROVE_CM_EVENT_CONNECT_REQUEST)
		take_request(group, event, &info);
	else if (event->type != ROVE_CM_EVENT_ESTABLISHED)
		take_failure(channel, event, &info);
	else if (!channel->accepted)
		take_reply(channel, &info);
}

static int
draw_session(struct rove_channel *channel)
{
	if (channel->session != 0)
		return 0;
	if (getrandom(&channel->session, sizeof(channel->session), 0) < 0)
		return rv_channel_fail(EIO, "cannot draw a session number: %m");
	channel->session |= UINT64_C(1) << 63;
	return 0;
}

int
rv_connection_start(struct rove_channel *channel)
{
	int ret = draw_session(channel) ?: create_id(channel->group, channel, &channel->id);

	channel->attempt++;
	ret = ret ?: rove_cm_resolve(channel->id, (const struct sockaddr *)&channel->peer);
	ret = ret ?: send_hello(channel, rove_cm_connect);
	if (ret < 0)
		rv_channel_go_down(channel, ret, rove_last_error());
	return ret;
}

/* A missing route may appear later. Any other failure of the first attempt is the caller's. */
int
rove_channel_connect(struct rove_channel_group *group, const struct sockaddr *peer, void *context,
		     struct rove_channel **result)
{
	RV_CHANNEL_REQUIRE(group, "the group");
	RV_CHANNEL_REQUIRE(peer, "the peer's address");
	RV_CHANNEL_REQUIRE(result, "the place for the result");
	struct rove_channel *channel;
	int ret = rv_channel_create(group, context, &channel);

	if (ret < 0)
		return ret;
	memcpy(&channel->peer, peer,
	       peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(*peer));
	ret = rv_connection_start(channel);
	if (ret < 0 && ret != -ENETUNREACH) {
		rv_channel_free(channel);
		return ret;
	}
	*result = channel;
	return 0;
}

int
rove_channel_listen(struct rove_channel_group *group, const struct sockaddr *address, void *context)
{
	RV_CHANNEL_REQUIRE(group, "the group");
	RV_CHANNEL_REQUIRE(address, "the address");
	struct rv_listener *listener = calloc(1, sizeof(*listener));
	struct rove_cm_info info = {.size = sizeof(info)};
	struct sockaddr_in local; /* either family has its port in the same place */
	int ret;

	if (listener == NULL)
		return rv_channel_fail(ENOMEM, "too little memory for a listener");
	listener->context = context;
	ret = create_id(group, listener, &listener->id) ?: rove_cm_bind(listener->id, address);
	ret = ret ?: rove_cm_listen(listener->id, 0) ?: rove_cm_query(listener->id, &info);
	if (ret < 0) {
		if (listener->id != NULL)
			rove_cm_destroy(listener->id);
		free(listener);
		return ret;
	}
	SLIST_INSERT_HEAD(&group->listeners, listener, link);
	memcpy(&local, &info.local, sizeof(local));
	return ntohs(local.sin_port);
}
