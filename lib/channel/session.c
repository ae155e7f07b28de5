/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a channel: its session, its events, and its timers for retrying and giving up. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "channel/channel.h"

/* After a failed attempt a client waits, for a time that doubles from this to `retry_ms`. */
#define FIRST_BACKOFF_MS 50u
#define CAUSE_SIZE 512
#define UNKNOWN_SESSION "the peer does not know the session: it has restarted, or has given it up"
#define NEVER UINT64_MAX
#define EVENT(type) (1u << ROVE_CHANNEL_##type)

/* The rings are not zeroed, so their pages are faulted in only as they are used. */
int
rv_channel_create(struct rove_channel_group *group, void *context, struct rove_channel **result)
{
	uint32_t window = group->plain ? 0 : group->attr.window;
	size_t slots = group->attr.plain_sends + group->attr.plain_receives;
	size_t tail = group->plain ? sizeof(struct rv_plain) + slots * sizeof(void *) :
				     2 * (size_t)window;
	struct rove_channel *channel;
	int ret = rv_group_make_room(group);

	if (ret < 0)
		return ret;
	channel = malloc(sizeof(*channel) + tail);
	if (channel == NULL)
		return rv_channel_fail(ENOMEM, "too little memory for a channel");
	*channel = (struct rove_channel){
		.group = group,
		.context = context,
		.tx.ring = {.bytes = (uint8_t *)(channel + 1), .size = window},
		.rx.ring = {.bytes = (uint8_t *)(channel + 1) + window, .size = window},
		.rx.long_message.incoming = true,
		.give_up_at = NEVER,
	};
	if (group->plain)
		channel->plain = memset(channel + 1, 0, sizeof(*channel->plain));
	LIST_INSERT_HEAD(&group->channels, channel, link);
	group->channel_count++;
	*result = channel;
	return 0;
}

int
rv_draw_session(uint64_t *session)
{
	if (*session != 0)
		return 0;
	if (getrandom(session, sizeof(*session), 0) < 0)
		return rv_channel_fail(EIO, "cannot draw a session number: %s", strerror(errno));
	*session |= UINT64_C(1) << 63;
	return 0;
}

void
rv_session_register(struct rove_channel *channel)
{
	LIST_INSERT_HEAD(&channel->group->by_session[channel->session % RV_CHANNEL_BUCKETS],
			 channel, session_link);
}

struct rove_channel *
rv_session_find(struct rove_channel_group *group, uint64_t session)
{
	struct rove_channel *channel;

	LIST_FOREACH(channel, &group->by_session[session % RV_CHANNEL_BUCKETS], session_link)
		if (channel->session == session)
			break;
	return channel;
}

static void
discard_events(struct rove_channel *channel)
{
	if (channel->events != 0)
		TAILQ_REMOVE(&channel->group->eventful, channel, event_link);
	channel->events = 0;
}

/* From now on, the peer cannot resume the session. */
static void
forget_session(struct rove_channel *channel, enum rv_session_state state)
{
	if (channel->accepted && channel->state == RV_SESSION_OPEN)
		LIST_REMOVE(channel, session_link);
	rv_connection_end(channel);
	rv_store_release(&channel->group->store, &channel->tx.long_message);
	if (channel->plain != NULL)
		rv_plain_drop_unconfirmed(channel);
	channel->state = state;
	channel->max_message = 0;
}

void
rv_channel_free(struct rove_channel *channel)
{
	struct rove_channel_group *group = channel->group;

	forget_session(channel, RV_SESSION_ENDED);
	rv_store_release(&group->store, &channel->rx.long_message);
	if (channel->plain != NULL)
		rv_plain_drop_unread(channel);
	discard_events(channel);
	if (channel->deferred)
		TAILQ_REMOVE(&group->deferred, channel, deferred_link);
	if (channel->timed)
		TAILQ_REMOVE(&group->timed, channel, timed_link);
	LIST_REMOVE(channel, link);
	group->channel_count--;
	free(channel->error);
	free(channel);
}

void
rv_channel_free_if_closed(struct rove_channel *channel)
{
	const struct rv_sender *tx = &channel->tx;

	if (unlikely(channel->closing) &&
	    (channel->plain != NULL ? channel->plain->oldest == tx->messages :
				      tx->confirmed == tx->queued))
		rv_channel_free(channel);
}

/* `cause` may be the channel's present text, or the thread's last error. */
static void
set_error(struct rove_channel *channel, int status, const char *cause)
{
	char *copy = strdup(cause);

	free(channel->error);
	channel->error = copy;
	channel->status = status;
}

/* UP and DOWN that the program has not taken cancel, so that the last one gives the state. */
void
rv_channel_go_up(struct rove_channel *channel)
{
	channel->up = true;
	channel->state = RV_SESSION_OPEN;
	channel->connections++;
	channel->backoff_ms = 0;
	if (!channel->closing)
		channel->give_up_at = NEVER;
	rv_channel_raise(channel, ROVE_CHANNEL_UP);
	if (!channel->reported_up)
		channel->events &= ~EVENT(DOWN);
}

void
rv_channel_go_down(struct rove_channel *channel, int status, const char *cause)
{
	bool was_up = channel->up;
	uint64_t now = rv_channel_now_ms();

	if (channel->accepted && channel->connections == 0) {
		rv_channel_free(channel);
		return;
	}
	channel->failures += !channel->group->suspended;
	if (was_up || status != channel->status)
		rv_channel_raise(channel, ROVE_CHANNEL_DOWN);
	if (was_up && channel->reported_up)
		channel->events &= ~EVENT(UP);
	set_error(channel, status, cause);
	rv_connection_end(channel);
	if (channel->accepted)
		channel->give_up_at =
			RTE_MIN(channel->give_up_at, now + channel->group->attr.resume_ms);
	channel->retry_at = now + channel->backoff_ms;
	channel->backoff_ms =
		RTE_MIN(2 * channel->backoff_ms ?: FIRST_BACKOFF_MS, channel->group->attr.retry_ms);
	rv_channel_set_timer(channel);
}

static void
stop_session(struct rove_channel *channel, enum rv_session_state state, int status,
	     const char *cause)
{
	if (channel->closing) {
		rv_channel_free(channel);
		return;
	}
	set_error(channel, status, cause);
	forget_session(channel, state);
	rv_receiver_reset(channel);
	channel->give_up_at = NEVER;
	if (rove_channel_peek(channel) >= 0)
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
	rv_channel_raise(channel,
			 state == RV_SESSION_LOST ? ROVE_CHANNEL_RESET : ROVE_CHANNEL_CLOSED);
}

void
rv_channel_lose_session(struct rove_channel *channel)
{
	stop_session(channel, RV_SESSION_LOST, -ECONNRESET, UNKNOWN_SESSION);
}

void
rv_channel_report_reset(struct rove_channel *channel)
{
	set_error(channel, -ECONNRESET, UNKNOWN_SESSION);
	rv_channel_raise(channel, ROVE_CHANNEL_RESET);
}

void
rv_channel_end(struct rove_channel *channel, int status, const char *cause)
{
	stop_session(channel, RV_SESSION_ENDED, status, cause);
}

static enum rove_channel_event_type
next_event_type(const struct rove_channel *channel)
{
	static const uint8_t order[] = {ROVE_CHANNEL_DOWN, ROVE_CHANNEL_RESET, ROVE_CHANNEL_UP,
					ROVE_CHANNEL_READY};
	bool up_follows_reset = channel->up && (channel->events & EVENT(RESET));

	if (!channel->reported_up && (channel->events & EVENT(UP)) && !up_follows_reset)
		return ROVE_CHANNEL_UP;
	for (size_t i = 0; i < RTE_DIM(order); i++)
		if (channel->events & 1u << order[i])
			return order[i];
	return ROVE_CHANNEL_CLOSED;
}

/* A new session begins only once the program knows which messages the last one has dropped. */
void
rv_channel_take_event(struct rove_channel *channel, struct rove_channel_event *event)
{
	enum rove_channel_event_type type = next_event_type(channel);
	const struct rv_sender *tx = &channel->tx;

	channel->events &= ~(1u << type);
	*event = (struct rove_channel_event){
		.type = type, .channel = channel, .context = channel->context};
	if (type == ROVE_CHANNEL_READY)
		return;
	channel->reported_up = type == ROVE_CHANNEL_UP;
	event->status = type != ROVE_CHANNEL_UP ? channel->status : 0;
	if (type == ROVE_CHANNEL_RESET || type == ROVE_CHANNEL_CLOSED) {
		event->first_unconfirmed = tx->confirmed_messages;
		event->unconfirmed = tx->messages - tx->confirmed_messages;
	}
	if (type == ROVE_CHANNEL_RESET && channel->plain != NULL) {
		channel->tx.confirmed_messages = tx->messages;
	} else if (type == ROVE_CHANNEL_RESET) {
		rv_sender_reset(channel);
		channel->state = RV_SESSION_NONE;
		channel->session = channel->retry_at = 0;
		rv_channel_set_timer(channel);
	}
}

static void
give_up(struct rove_channel *channel)
{
	char cause[CAUSE_SIZE];

	snprintf(cause, sizeof(cause), "the peer has not come back within %u ms: %s",
		 channel->group->attr.resume_ms, rove_channel_error(channel) ?: "it is too slow");
	rv_channel_end(channel, -ETIMEDOUT, cause);
}

void
rv_channel_tick(struct rove_channel *channel, uint64_t now)
{
	bool reconnects =
		!channel->accepted && channel->id == NULL && channel->state <= RV_SESSION_OPEN;

	if (now >= channel->give_up_at) {
		give_up(channel);
		return;
	}
	if (channel->up && channel->plain == NULL)
		rv_sender_flush(channel);
	if (reconnects && now >= channel->retry_at)
		rv_connection_start(channel);
	else if (reconnects)
		rv_channel_set_timer(channel);
	if (channel->give_up_at != NEVER ||
	    (channel->up && channel->tx.signalled != channel->tx.posted))
		rv_channel_set_timer(channel);
}

int
rove_channel_close(struct rove_channel *channel)
{
	RV_CHANNEL_REQUIRE(channel, "the channel");
	struct rove_channel_group *group = channel->group;

	if (channel->state != RV_SESSION_OPEN) {
		rv_channel_free(channel);
		return 0;
	}
	discard_events(channel);
	channel->closing = true;
	rv_store_release(&group->store, &channel->rx.long_message);
	channel->rx.ring.tail = channel->rx.ring.head;
	if (!rv_long_has_memory(&channel->tx.long_message))
		rv_store_release(&group->store, &channel->tx.long_message);
	channel->give_up_at =
		RTE_MIN(channel->give_up_at, rv_channel_now_ms() + group->attr.resume_ms);
	rv_channel_set_timer(channel);
	if (channel->plain != NULL) {
		rv_plain_drop_unread(channel);
		rv_channel_free_if_closed(channel);
	} else {
		rv_sender_queue_end(channel);
	}
	return 0;
}

void
rove_channel_set_context(struct rove_channel *channel, void *context)
{
	channel->context = context;
}

int
rove_channel_query(const struct rove_channel *channel, struct rove_channel_info *result)
{
	struct rove_channel_info info = {
		.peer = channel->peer,
		.up = channel->up,
		.max_message = channel->max_message,
		.connections = channel->connections,
		.sent = channel->tx.messages,
		.unconfirmed = channel->tx.messages - channel->tx.confirmed_messages,
		.received = channel->rx.messages,
		.failures = channel->failures,
		.plain_greeting = channel->plain != NULL ? channel->plain->greeting : 0,
	};

	return rv_channel_write_info(result, &info);
}

const char *
rove_channel_error(const struct rove_channel *channel)
{
	return channel->error ?: channel->status != 0 ? strerror(-channel->status) : NULL;
}
