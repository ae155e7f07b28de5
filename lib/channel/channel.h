/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A group of channels, and what its files share.
 *
 * All of a group's QPs use one shared receive queue, whose buffers are emptied in each poll. So a
 * program that does not read a channel holds no receive, and credit alone holds the peer back.
 *
 * Plain channels share the sessions, connections, timers and events, but have a handshake and a
 * data path of their own. Of struct rv_sender and rv_receiver they use only `blocked` and the
 * counts of messages.
 */
#ifndef RV_CHANNEL_CHANNEL_H
#define RV_CHANNEL_CHANNEL_H

#include <rove.h>

#include "channel/arguments.h"
#include "channel/store.h"
#include "channel/wire.h"

#define RV_CHANNEL_BURST 32
#define RV_CHANNEL_SEND_DEPTH 64
/* With this much inline data, a send request takes two cache lines. */
#define RV_CHANNEL_INLINE 80
#define RV_CHANNEL_RECEIVES 512
#define RV_CHANNEL_BUCKETS 4096

/*
 * The outgoing stream. In stream offsets, confirmed <= acked <= sent <= queued. The ring holds the
 * records from `confirmed` on, all but the bytes of the long message.
 */
struct rv_sender {
	struct rv_byte_ring ring;
	uint64_t confirmed; /* the start of the oldest record that the peer may lack */
	uint64_t acked, sent, queued;
	uint64_t limit;	     /* of the peer's credit */
	uint64_t long_start; /* of the long message's bytes */
	uint64_t messages, confirmed_messages;
	/* Counts of this connection's requests. */
	uint32_t posted, signalled, completed;
	uint32_t unsignalled_bytes;
	bool blocked; /* a send was refused, so READY is owed when there is room */
	bool flushed; /* a request of this connection has failed */
	struct rv_long long_message;
};

/* The incoming stream. The ring holds the unread records that follow the long message, if any. */
struct rv_receiver {
	struct rv_byte_ring ring;
	uint64_t received;
	uint64_t last_record, next_record; /* the offsets of the last header seen, and the next */
	uint64_t announced;		   /* the limit of credit that the peer has been given */
	uint64_t messages;
	struct rv_long long_message;
};

/* A plain channel's messages. Each direction numbers them from 0, across sessions. */
struct rv_plain {
	uint64_t oldest, posted;	    /* oldest <= posted <= tx.messages */
	uint64_t arrived;		    /* at least rx.messages */
	uint64_t first_sent, first_arrived; /* in this session */
	uint64_t arrived_at_hello;
	uint32_t greeting; /* the peer's */
	struct rte_mbuf
		*slots[]; /* a ring of the unconfirmed messages, and then one of the unread */
};

enum rv_session_state {
	RV_SESSION_NONE, /* a client before its first connection */
	RV_SESSION_OPEN,
	RV_SESSION_LOST, /* a client whose RESET the program has not taken */
	RV_SESSION_ENDED,
};

struct rove_channel {
	struct rove_channel_group *group;
	void *context;
	struct rove_qp *qp; /* these two exist from the handshake until the connection ends */
	struct rove_cm_id *id;
	struct rv_plain *plain; /* or NULL */
	uint32_t qp_num;
	uint32_t mtu;
	uint32_t max_message;
	uint8_t state;	/* enum rv_session_state */
	uint8_t events; /* a bit for each enum rove_channel_event_type */
	bool up;
	bool reported_up;
	bool deferred; /* in the group's list of that name */
	bool timed;    /* likewise */
	bool closing;  /* the program has closed it */
	bool accepted; /* by a listener */
	LIST_ENTRY(rove_channel) qp_link;
	TAILQ_ENTRY(rove_channel) event_link, deferred_link, timed_link;
	struct rv_sender tx;
	struct rv_receiver rx;

	/* Not for the data path. */
	LIST_ENTRY(rove_channel) link, session_link;
	uint64_t session;
	uint32_t attempt;
	uint32_t backoff_ms;
	uint64_t retry_at, give_up_at; /* in milliseconds */
	uint64_t connections, failures;
	int status;
	char *error;
	struct sockaddr_storage peer;
};

struct rv_listener {
	struct rove_cm_id *id;
	void *context;
	SLIST_ENTRY(rv_listener) link;
};

LIST_HEAD(rv_channel_list, rove_channel);
TAILQ_HEAD(rv_channel_queue, rove_channel);

/* What the two kinds of handshake do differently. */
struct rv_handshake {
	/* The client's ID has been resolved. */
	int (*send_request)(struct rove_channel *channel);
	void (*take_request)(struct rove_channel_group *group, const struct rove_cm_event *event,
			     const struct rove_cm_info *info);
	void (*establish)(struct rove_channel *channel, const struct rove_cm_info *info);
	void (*take_failure)(struct rove_channel *channel, const struct rove_cm_event *event,
			     const struct rove_cm_info *info);
};

extern const struct rv_handshake rv_stream_handshake, rv_plain_handshake;

struct rove_channel_group {
	struct rove_cq *cq;
	struct rove_cm_queue *cm_queue;
	struct rv_channel_queue eventful;
	struct rv_channel_queue deferred; /* they transmit at the next poll */
	struct rv_channel_queue timed;	  /* they are visited at the next tick */
	uint64_t tick_at;		  /* in milliseconds */
	uint32_t busy_polls;
	bool plain;
	uint32_t send_key; /* of all memory */
	struct rv_store store;
	/* Receives wait here until a burst of them can be posted. */
	unsigned int spare_count;
	struct rove_recv_wr spare[RV_CHANNEL_BURST];
	struct rove_sge buffers[RV_CHANNEL_RECEIVES];
	struct rv_channel_list by_qp[RV_CHANNEL_BUCKETS];

	/* Not for the data path. */
	struct rove_channel_group_attr attr; /* with the defaults filled in */
	const struct rv_handshake *handshake;
	bool suspended;
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_srq *srq;
	struct rove_mr *send_mr, *receive_mr;
	void *receive_memory;
	uint32_t cq_size;
	uint32_t ticks;
	uint32_t channel_count;
	struct rv_channel_list channels;
	struct rv_channel_list by_session[RV_CHANNEL_BUCKETS]; /* the accepted channels */
	SLIST_HEAD(, rv_listener) listeners;
};

static inline uint32_t
rv_group_send_depth(const struct rove_channel_group *group)
{
	return group->plain ? group->attr.plain_sends : RV_CHANNEL_SEND_DEPTH;
}

static inline struct rove_channel *
rv_channel_of(struct rv_long *message)
{
	if (message->incoming)
		return container_of(message, struct rove_channel, rx.long_message);
	return container_of(message, struct rove_channel, tx.long_message);
}

static inline bool
rv_is_long(const struct rv_byte_ring *ring, size_t length)
{
	return length > ring->size / 2;
}

static inline void
rv_channel_raise(struct rove_channel *channel, enum rove_channel_event_type type)
{
	if (unlikely(channel->closing))
		return;
	if (channel->events == 0)
		TAILQ_INSERT_TAIL(&channel->group->eventful, channel, event_link);
	channel->events |= 1u << type;
}

/* Has the channel transmit at the next poll. */
static inline void
rv_channel_defer(struct rove_channel *channel)
{
	if (!channel->deferred)
		TAILQ_INSERT_TAIL(&channel->group->deferred, channel, deferred_link);
	channel->deferred = true;
}

/* Has the channel visited at the next tick. */
static inline void
rv_channel_set_timer(struct rove_channel *channel)
{
	if (!channel->timed)
		TAILQ_INSERT_TAIL(&channel->group->timed, channel, timed_link);
	channel->timed = true;
}

static inline void
rv_sender_unblock(struct rove_channel *channel)
{
	if (channel->tx.blocked)
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
	channel->tx.blocked = false;
}

/* The bytes of stream that the channel could take now. */
static inline uint32_t
rv_receiver_room(const struct rv_receiver *rx)
{
	const struct rv_long *message = &rx->long_message;

	return rv_byte_ring_room(&rx->ring) +
	       (unlikely(rv_long_has_memory(message)) ? message->length - message->done : 0);
}

/* Credit is given a quarter of the window at a time, so a short message never waits for it. */
static inline bool
rv_receiver_owes_credit(const struct rv_receiver *rx)
{
	return rx->received + rv_receiver_room(rx) >= rx->announced + rx->ring.size / 4;
}

/* group.c */

/* Grows the completion queue so that it suffices for one more channel. */
int rv_group_make_room(struct rove_channel_group *group);

/* poll.c */

uint64_t rv_channel_now_ms(void);

/* session.c. A call that ends a session frees the channel if the program has closed it. */

int rv_channel_create(struct rove_channel_group *group, void *context,
		      struct rove_channel **channel);
void rv_channel_free(struct rove_channel *channel);
/* Frees a channel that the program has closed, once the peer has all its messages. */
void rv_channel_free_if_closed(struct rove_channel *channel);
/* Draws a number for a session, unless there is one already. */
int rv_draw_session(uint64_t *session);
/* Lets an accepted channel be found by its session. */
void rv_session_register(struct rove_channel *channel);
struct rove_channel *rv_session_find(struct rove_channel_group *group, uint64_t session);
void rv_channel_go_up(struct rove_channel *channel);
/* Ends the connection or the attempt, and keeps the session, if the program has been told of it. */
void rv_channel_go_down(struct rove_channel *channel, int status, const char *cause);
/* The listener does not know the client's session. */
void rv_channel_lose_session(struct rove_channel *channel);
/* A plain channel goes from one session straight into the next. */
void rv_channel_report_reset(struct rove_channel *channel);
void rv_channel_end(struct rove_channel *channel, int status, const char *cause);
/* Takes the channel's next event. It is in no list of events. */
void rv_channel_take_event(struct rove_channel *channel, struct rove_channel_event *event);
void rv_channel_tick(struct rove_channel *channel, uint64_t now);

/* connection.c */

/* Begins a client's next attempt. If that fails at once, the channel goes down. */
int rv_connection_start(struct rove_channel *channel);
/* rove_cm_connect() or rove_cm_accept(). */
typedef int rv_handshake_step(struct rove_cm_id *id, const struct rove_cm_param *param);
/* Gives the channel's ID a QP, and sends `hello` as private data. */
int rv_connection_offer(struct rove_channel *channel, rv_handshake_step *step, const void *hello,
			uint32_t len);
/* Gives the ID of a request to a channel. */
void rv_connection_adopt(struct rove_channel *channel, struct rove_cm_id *id,
			 const struct rove_cm_info *info);
/* Rejects a request, and destroys its ID. */
void rv_connection_refuse(struct rove_cm_id *id, enum rv_channel_refusal reason);
/* The reason for which a channel's listener has rejected us, or 0. */
uint32_t rv_connection_refusal(const struct rove_cm_event *event, const struct rove_cm_info *info);
/* Takes the channel down with the cause that the event gives. */
void rv_connection_fail(struct rove_channel *channel, const struct rove_cm_event *event,
			const struct rove_cm_info *info);
void rv_connection_end(struct rove_channel *channel);
/* All completions must have been taken, so that the channels know what has arrived. */
void rv_connection_take_event(struct rove_channel_group *group, const struct rove_cm_event *event);

/* send.c */

/* Posts what credit and the send queue allow, and any credit that we owe. */
void rv_sender_transmit(struct rove_channel *channel);
/* The same, and asks for the acknowledgement of all that has been posted. */
void rv_sender_flush(struct rove_channel *channel);
void rv_sender_complete(struct rove_channel *channel, const struct rove_wc *wc);
/* The peer's process has the stream up to `offset`. */
void rv_sender_acknowledge(struct rove_channel *channel, uint64_t offset);
/* Takes the low 32 bits of the peer's limit. */
void rv_sender_take_credit(struct rove_channel *channel, uint32_t limit);
/* Fails if the channel has ended, or the message is too long. */
int rv_sender_check_limits(const struct rove_channel *channel, size_t length);
void rv_sender_queue_end(struct rove_channel *channel);
/* Drops all messages, and starts the stream again. */
void rv_sender_reset(struct rove_channel *channel);

/* receive.c */

/* Takes a SEND's bytes. It may end the session. */
void rv_receiver_input(struct rove_channel *channel, const uint8_t *data, uint32_t len);
/* The long message has been given its memory. */
void rv_receiver_begin_long(struct rove_channel *channel);
/* Keeps only the whole messages, and starts the stream again. */
void rv_receiver_reset(struct rove_channel *channel);

/* The error of a channel that has no whole message. */
static inline int
rv_receiver_lacks_message(const struct rove_channel *channel)
{
	if (unlikely(channel->state == RV_SESSION_ENDED))
		return rv_channel_fail(EPIPE, "the channel has ended: %s",
				       rove_channel_error(channel));
	return -EAGAIN;
}

/* plain.c */

/* Fills the receive queue of a new QP, but for the messages that are still unread. */
void rv_plain_post_receives(struct rove_channel *channel);
void rv_plain_transmit(struct rove_channel *channel);
/* `channel` is NULL if the QP has been destroyed. It may be freed. */
void rv_plain_complete(struct rove_channel *channel, const struct rove_wc *wc);
/* The peer's process has the messages before number `end`. */
void rv_plain_confirm(struct rove_channel *channel, uint64_t end);
void rv_plain_drop_unconfirmed(struct rove_channel *channel);
void rv_plain_drop_unread(struct rove_channel *channel);
/* Forgets the messages that have arrived since our last hello, which were not from a channel. */
void rv_plain_drop_since_hello(struct rove_channel *channel);
/* These are the public calls of the same names. */
int rv_plain_check_send(struct rove_channel *channel, size_t length);
int rv_plain_send(struct rove_channel *channel, const struct iovec *messages, unsigned int count);
int rv_plain_send_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			unsigned int count);
int rv_plain_peek(struct rove_channel *channel);
int rv_plain_receive(struct rove_channel *channel, struct iovec *buffers, unsigned int count);
int rv_plain_receive_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			   unsigned int count);

#endif
