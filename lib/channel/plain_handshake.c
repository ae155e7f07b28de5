/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The handshake of plain channels: agrees on a session, and on the message at which each direction
 * resumes. The listener chooses the session, and begins a new one for a client that it cannot
 * resume.
 */

#include "channel/channel.h"

static int
send_hello(struct rove_channel *channel, rv_handshake_step *step)
{
	const struct rove_channel_group_attr *attr = &channel->group->attr;
	struct rv_plain *plain = channel->plain;
	struct rv_plain_hello hello = {
		.tag = rte_cpu_to_be_32(attr->plain_tag),
		.received = rte_cpu_to_be_32(plain->arrived - plain->first_arrived),
		.session = rte_cpu_to_be_64(channel->session),
		.greeting = rte_cpu_to_be_32(attr->plain_greeting),
		.max_message = rte_cpu_to_be_32(attr->max_message),
	};

	plain->arrived_at_hello = plain->arrived;
	return rv_connection_offer(channel, step, &hello, sizeof(hello));
}

static int
send_request(struct rove_channel *channel)
{
	return send_hello(channel, rove_cm_connect);
}

static bool
read_hello(const struct rove_channel_group *group, const struct rove_cm_info *info,
	   struct rv_plain_hello *hello)
{
	memcpy(hello, info->private_data, sizeof(*hello));
	return rte_be_to_cpu_32(hello->tag) == group->attr.plain_tag;
}

/* Confirms what the peer has, if the hello's count lies between what was confirmed and sent. */
static bool
resume(struct rove_channel *channel, const struct rv_plain_hello *hello)
{
	struct rv_plain *plain = channel->plain;
	uint32_t more = rte_be_to_cpu_32(hello->received) - (plain->oldest - plain->first_sent);

	if (hello->session == 0 || rte_be_to_cpu_64(hello->session) != channel->session ||
	    more > plain->posted - plain->oldest)
		return false;
	rv_plain_confirm(channel, plain->oldest + more);
	return true;
}

/* Nobody knows which unconfirmed messages the last session's peer has, so none is sent again. */
static void
begin_session(struct rove_channel *channel, uint64_t session, uint64_t first_arrived)
{
	if (channel->connections > 0)
		rv_channel_report_reset(channel);
	rv_plain_drop_unconfirmed(channel);
	channel->plain->first_arrived = first_arrived;
	channel->session = session;
}

static void
take_terms(struct rove_channel *channel, const struct rv_plain_hello *hello)
{
	uint32_t ours = channel->group->attr.max_message;

	channel->max_message = RTE_MIN(ours, rte_be_to_cpu_32(hello->max_message) ?: ours);
	channel->plain->greeting = rte_be_to_cpu_32(hello->greeting);
}

/* An accepted channel that waits for its peer, if the group has no room for another. */
static struct rove_channel *
find_vacancy(struct rove_channel_group *group)
{
	struct rove_channel *channel = NULL;

	if (group->channel_count == group->attr.max_channels)
		LIST_FOREACH(channel, &group->channels, link)
			if (channel->accepted && channel->id == NULL && !channel->closing &&
			    channel->state == RV_SESSION_OPEN)
				break;
	return channel;
}

/* Gives a new session to `channel`, or else to a vacant or a new one. Returns NULL if it cannot. */
static struct rove_channel *
admit(struct rove_channel_group *group, const struct rv_listener *listener,
      struct rove_channel *channel)
{
	uint64_t session = 0;

	if (rv_draw_session(&session) < 0)
		return NULL;
	channel = channel ?: find_vacancy(group);
	if (channel != NULL)
		LIST_REMOVE(channel, session_link);
	else if (rv_channel_create(group, listener->context, &channel) < 0)
		return NULL;
	begin_session(channel, session, channel->plain->arrived);
	channel->accepted = true;
	channel->state = RV_SESSION_OPEN;
	rv_session_register(channel);
	return channel;
}

/* A request that cannot resume a connected session was delayed in the network. */
static void
take_request(struct rove_channel_group *group, const struct rove_cm_event *event,
	     const struct rove_cm_info *info)
{
	struct rove_channel *channel;
	struct rv_plain_hello hello;
	int ret;

	if (!read_hello(group, info, &hello)) {
		rv_connection_refuse(event->id, RV_REFUSE_MALFORMED);
		return;
	}
	channel = rv_session_find(group, rte_be_to_cpu_64(hello.session));
	if (channel != NULL && resume(channel, &hello)) {
		if (channel->up)
			rv_channel_go_down(channel, -ECONNRESET,
					   "the peer has lost the connection");
		rv_connection_end(channel);
	} else if (channel != NULL && channel->id != NULL) {
		rv_connection_refuse(event->id, RV_REFUSE_STALE);
		return;
	} else if ((channel = admit(group, event->context, channel)) == NULL) {
		rv_connection_refuse(event->id, RV_REFUSE_NO_ROOM);
		return;
	}
	rv_connection_adopt(channel, event->id, info);
	take_terms(channel, &hello);
	ret = send_hello(channel, rove_cm_accept);
	if (ret < 0)
		rv_channel_go_down(channel, ret, rove_last_error());
}

/* The listener's messages can overtake this event, so a new session counts from our request. */
static bool
take_reply(struct rove_channel *channel, const struct rove_cm_info *info)
{
	struct rv_plain_hello hello;

	if (!read_hello(channel->group, info, &hello)) {
		rv_plain_drop_since_hello(channel);
		rv_channel_go_down(channel, -EPROTO,
				   "what listens there speaks another protocol: check the port");
		return false;
	}
	if (!resume(channel, &hello))
		begin_session(channel, rte_be_to_cpu_64(hello.session),
			      channel->plain->arrived_at_hello);
	take_terms(channel, &hello);
	return true;
}

/* A listener waits for this too: a client that has not had the reply cannot resume the session. */
static void
establish(struct rove_channel *channel, const struct rove_cm_info *info)
{
	if (!channel->accepted && !take_reply(channel, info))
		return;
	rv_channel_go_up(channel);
	if (rv_plain_peek(channel) >= 0)
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
	channel->plain->posted = channel->plain->oldest;
	rv_plain_transmit(channel);
	rv_channel_free_if_closed(channel);
}

const struct rv_handshake rv_plain_handshake = {send_request, take_request, establish,
						rv_connection_fail};
