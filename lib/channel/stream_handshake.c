/* SPDX-License-Identifier: BSD-3-Clause */
/* The handshake of channels that are not plain: agrees on a session, and where each stream resumes.
 */

#include "channel/channel.h"

static int
send_hello(struct rove_channel *channel, rv_handshake_step *step)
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

	rx->announced = rx->received + rv_receiver_room(rx);
	return rv_connection_offer(channel, step, &hello, sizeof(hello));
}

static int
send_request(struct rove_channel *channel)
{
	channel->attempt++;
	return rv_draw_session(&channel->session) ?: send_hello(channel, rove_cm_connect);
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
	rv_channel_defer(channel);
	rv_sender_acknowledge(channel, tx->sent);
	rv_channel_free_if_closed(channel);
}

static int
accept_request(struct rove_channel *channel, struct rove_cm_id *id, const struct rove_cm_info *info,
	       const struct rv_hello *hello)
{
	rv_connection_adopt(channel, id, info);
	channel->attempt = rte_be_to_cpu_32(hello->attempt);
	return send_hello(channel, rove_cm_accept);
}

static void
begin_session(struct rove_channel_group *group, const struct rove_cm_event *event,
	      const struct rove_cm_info *info, const struct rv_hello *hello)
{
	const struct rv_listener *listener = event->context;
	struct rove_channel *channel;

	if (rv_channel_create(group, listener->context, &channel) < 0) {
		rv_connection_refuse(event->id, RV_REFUSE_NO_ROOM);
		return;
	}
	channel->accepted = true;
	channel->session = rte_be_to_cpu_64(hello->session);
	if (accept_request(channel, event->id, info, hello) < 0) {
		rv_channel_free(channel);
		return;
	}
	rv_session_register(channel);
	resume(channel, info, hello);
}

/* A request that was delayed in the network must not replace the connection of a later one. */
static void
resume_session(struct rove_channel *channel, struct rove_cm_id *id, const struct rove_cm_info *info,
	       const struct rv_hello *hello)
{
	int ret;

	if ((int32_t)(rte_be_to_cpu_32(hello->attempt) - channel->attempt) <= 0) {
		rv_connection_refuse(id, RV_REFUSE_STALE);
		return;
	}
	if (!can_resume(channel, hello)) {
		rv_connection_refuse(id, RV_REFUSE_MALFORMED);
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
		rv_connection_refuse(event->id, RV_REFUSE_MALFORMED);
	else if ((channel = rv_session_find(group, rte_be_to_cpu_64(hello.session))) != NULL)
		resume_session(channel, event->id, info, &hello);
	else if ((hello.flags & RTE_BE32(RV_HELLO_RESUME)) || hello.received != 0)
		rv_connection_refuse(event->id, RV_REFUSE_UNKNOWN_SESSION);
	else
		begin_session(group, event, info, &hello);
}

/* An accepted channel is up from its reply on, so ESTABLISHED tells it nothing. */
static void
establish(struct rove_channel *channel, const struct rove_cm_info *info)
{
	struct rv_hello hello;

	if (channel->accepted)
		return;
	if (!read_hello(info, &hello) || rte_be_to_cpu_64(hello.session) != channel->session)
		rv_channel_end(channel, -EPROTO,
			       "what listens there is no channel: check the port");
	else if (!can_resume(channel, &hello))
		rv_channel_end(channel, -EPROTO,
			       "the peer broke the protocol: it resumed at an impossible offset");
	else
		resume(channel, info, &hello);
}

/* -EPIPE proves that the peer's process is gone, so a listener need not wait for it. */
static void
take_failure(struct rove_channel *channel, const struct rove_cm_event *event,
	     const struct rove_cm_info *info)
{
	/* The QP has been flushed. If that found no request, all were acknowledged. */
	if (channel->up && !channel->tx.flushed &&
	    rove_qp_send_room(channel->qp) == RV_CHANNEL_SEND_DEPTH)
		rv_sender_acknowledge(channel, channel->tx.sent);
	if (rv_connection_refusal(event, info) == RV_REFUSE_UNKNOWN_SESSION &&
	    channel->state == RV_SESSION_OPEN)
		rv_channel_lose_session(channel);
	else if (channel->accepted && event->status == -EPIPE)
		rv_channel_end(channel, event->status,
			       rove_cm_error(event->id) ?: "the peer has died");
	else
		rv_connection_fail(channel, event, info);
}

const struct rv_handshake rv_stream_handshake = {send_request, take_request, establish,
						 take_failure};
