/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and ends a channel's connections, each an ID and a QP, for either kind of handshake. */

#include <stdlib.h>

#include "channel/channel.h"

#define LEAST_HANDSHAKE_MS 2000u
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
		.max_send_wr = rv_group_send_depth(group),
		.max_send_sge = 1,
	};
	int ret;

	if (channel->plain != NULL) {
		attr.max_recv_wr = group->attr.plain_receives;
		attr.max_recv_sge = 1;
		attr.mbuf_pool = group->attr.pool;
	} else {
		attr.max_inline_data = RV_CHANNEL_INLINE;
		attr.flags = ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS;
		attr.srq = group->srq;
	}
	ret = rove_qp_create(group->pd, &attr, &channel->qp);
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

int
rv_connection_offer(struct rove_channel *channel, rv_handshake_step *step, const void *hello,
		    uint32_t len)
{
	const struct rove_channel_group_attr *attr = &channel->group->attr;
	struct rove_cm_param param = {
		.size = sizeof(param),
		.private_data = hello,
		.private_data_len = len,
		.timeout_ms = RTE_MAX(attr->keepalive_ms, LEAST_HANDSHAKE_MS),
		.mask = ROVE_QP_TIMEOUT,
		.timeout = attr->ack_timeout,
	};
	int ret = attach_qp(channel);

	if (ret < 0)
		return ret;
	if (channel->plain != NULL)
		rv_plain_post_receives(channel);
	return step(channel->id, &param);
}

void
rv_connection_adopt(struct rove_channel *channel, struct rove_cm_id *id,
		    const struct rove_cm_info *info)
{
	channel->id = id;
	channel->peer = info->peer;
	rove_cm_set_context(id, channel);
}

void
rv_connection_refuse(struct rove_cm_id *id, enum rv_channel_refusal reason)
{
	struct rv_rejection rejection = {RV_CHANNEL_MAGIC, rte_cpu_to_be_32(reason)};

	rove_cm_reject(id, &rejection, sizeof(rejection));
	rove_cm_destroy(id);
}

uint32_t
rv_connection_refusal(const struct rove_cm_event *event, const struct rove_cm_info *info)
{
	struct rv_rejection rejection;

	memcpy(&rejection, info->private_data, sizeof(rejection));
	if (event->type != ROVE_CM_EVENT_REJECTED || info->reject_reason != REJECTED_BY_CONSUMER ||
	    rejection.magic != RV_CHANNEL_MAGIC)
		return 0;
	return rte_be_to_cpu_32(rejection.reason);
}

void
rv_connection_fail(struct rove_channel *channel, const struct rove_cm_event *event,
		   const struct rove_cm_info *info)
{
	uint32_t refusal = rv_connection_refusal(event, info);

	if (refusal == RV_REFUSE_NO_ROOM)
		rv_channel_go_down(channel, -ENOSPC,
				   "the peer has its limit of channels, or too little memory");
	else if (refusal == RV_REFUSE_SUSPENDED)
		rv_channel_go_down(channel, -EHOSTDOWN, "the peer has suspended its connections");
	else if (refusal == RV_REFUSE_MALFORMED)
		rv_channel_go_down(channel, -EPROTO,
				   "what listens there speaks another protocol: check the port");
	else
		rv_channel_go_down(channel, event->status ?: -ECONNRESET,
				   rove_cm_error(event->id) ?: "the peer has disconnected");
}

void
rv_connection_take_event(struct rove_channel_group *group, const struct rove_cm_event *event)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	rove_cm_query(event->id, &info);
	if (event->type == ROVE_CM_EVENT_ESTABLISHED)
		group->handshake->establish(event->context, &info);
	else if (event->type != ROVE_CM_EVENT_CONNECT_REQUEST)
		group->handshake->take_failure(event->context, event, &info);
	else if (group->suspended)
		rv_connection_refuse(event->id, RV_REFUSE_SUSPENDED);
	else
		group->handshake->take_request(group, event, &info);
}

int
rv_connection_start(struct rove_channel *channel)
{
	int ret;

	if (channel->group->suspended) {
		rv_channel_set_timer(channel);
		return 0;
	}
	ret = create_id(channel->group, channel, &channel->id);
	ret = ret ?: rove_cm_resolve(channel->id, (const struct sockaddr *)&channel->peer);
	ret = ret ?: channel->group->handshake->send_request(channel);
	if (ret < 0)
		rv_channel_go_down(channel, ret, rove_last_error());
	return ret;
}

/* The poll takes all completions, so that the channels know what has arrived. */
void
rove_channel_group_suspend(struct rove_channel_group *group, int suspended)
{
	struct rove_channel *channel, *next;

	group->suspended = suspended;
	if (!suspended)
		return;
	rove_channel_group_poll(group, NULL, 0);
	for (channel = LIST_FIRST(&group->channels); channel != NULL; channel = next) {
		next = LIST_NEXT(channel, link);
		if (channel->id != NULL)
			rv_channel_go_down(channel, -ENETDOWN,
					   "the program has suspended the connections");
	}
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
