/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * Message channels: reliable, ordered messages over connections that mend themselves. Include
 * <rove.h>.
 *
 * A group holds any number of channels on one worker. Create one, listen or connect, and then in
 * each iteration:
 *
 *     rove_poll(device);
 *     count = rove_channel_group_poll(group, events, 32);
 *     ...                  on READY, receive and send until -EAGAIN; on CLOSED, close
 *
 * No call blocks. The two ends of a channel share a session, which outlasts their connections.
 * Within a session, each message arrives once and in order. -EAGAIN is no failure, and leaves
 * rove_last_error() as it was.
 */
#include <rove.h>

#ifndef ROVE_CHANNEL_H
#define ROVE_CHANNEL_H

struct rove_channel_group;
struct rove_channel;

/** Each member has a default, which 0 selects. */
struct rove_channel_group_attr {
	size_t size;
	/**
	 * For long messages, and for those that are received as mbufs. The port, a guest and QPs
	 * may use the same pool. Without one, long messages are on the heap, and need no EAL.
	 */
	struct rte_mempool *pool;
	/** In bytes: up to 1 GiB, and a third of the pool. By default 2 MiB, or that third. */
	uint32_t max_message;
	/**
	 * The bytes of each channel's own send buffer, and of its receive buffer: a power of two
	 * from 1 KiB to 16 MiB, by default 16 KiB. A message of more than half of that is long.
	 */
	uint32_t window;
	uint32_t max_channels; /**< By default 16,384. Further clients are rejected. */
	/** A silent peer is given up within four of these intervals. By default 400. */
	uint32_t keepalive_ms;
	/** How long an accepted or a closed channel waits for its peer. By default 10,000. */
	uint32_t resume_ms;
	uint32_t reserved;
	/**
	 * The bytes of heap to which the long messages of stalled channels may move, so that others
	 * can have their mbufs. By default 64 MiB, or `max_message` if that is more.
	 */
	uint64_t max_spill;
	uint32_t retry_ms; /**< The longest pause between a client's attempts. By default 800. */
	/** As `timeout` in struct rove_qp_attr. By default, keepalive gives up before the QP does.
	 */
	uint32_t ack_timeout;
	/**
	 * If set, the group's channels are plain: each message is one SEND, with no header and no
	 * credit. Both ends must have the same tag, which names the program's protocol. The group
	 * needs a pool, and ignores `window` and `max_spill`.
	 */
	uint32_t plain_tag;
	uint32_t plain_greeting; /**< Any number, which the peer of a plain channel can query. */
	/**
	 * The most messages that a plain channel holds unconfirmed, and unread: powers of two up to
	 * 16,384, by default 64.
	 */
	uint32_t plain_sends;
	uint32_t plain_receives;
};

/**
 * Creates a group on a device, or on one of its workers. `attr` may be NULL. The program may have
 * other groups, QPs and connection IDs there, and sees none of this group's in its own calls.
 *
 * Threads: control.
 */
int rove_channel_group_create(struct rove_device *device,
			      const struct rove_channel_group_attr *attr,
			      struct rove_channel_group **group);

/** Frees a group with its listeners, channels and messages, at once. Threads: worker. */
int rove_channel_group_destroy(struct rove_channel_group *group);

/**
 * With `suspended` 1, ends the group's connections, and neither makes nor accepts any until a call
 * with 0. The channels get DOWN and keep their sessions, as when the path fails.
 *
 * Threads: worker.
 */
void rove_channel_group_suspend(struct rove_channel_group *group, int suspended);

/**
 * Accepts channels at an address and port, as rove_cm_bind() takes them, until the group is
 * destroyed. Each new channel starts with `context`, and its first event is UP.
 *
 * Threads: worker.
 * @return The port, which is a free one for port 0; -EADDRINUSE; -EADDRNOTAVAIL.
 */
int rove_channel_listen(struct rove_channel_group *group, const struct sockaddr *address,
			void *context);

/**
 * Creates a channel that connects to a listener, and does so again after each failure until it is
 * closed. The peer need not be running yet.
 *
 * Threads: worker.
 * @return 0; -ENOSPC beyond `max_channels`.
 */
int rove_channel_connect(struct rove_channel_group *group, const struct sockaddr *peer,
			 void *context, struct rove_channel **channel);

/**
 * Gives up a channel in any state, with its events and unread messages. For up to `resume_ms`,
 * later polls deliver the messages that it has accepted, and the peer then gets CLOSED.
 *
 * Threads: worker.
 */
int rove_channel_close(struct rove_channel *channel);

/** Threads: worker. */
void rove_channel_set_context(struct rove_channel *channel, void *context);

enum rove_channel_event_type {
	/** A message has arrived, or a call that gave -EAGAIN or -ENOBUFS is worth repeating. */
	ROVE_CHANNEL_READY = 0,
	/** There is a connection, for the first time or again. */
	ROVE_CHANNEL_UP = 1,
	/**
	 * The connection is lost, or an attempt has failed with a new status. The channel keeps its
	 * messages, and takes more while it has a session.
	 */
	ROVE_CHANNEL_DOWN = 2,
	/**
	 * The listener has restarted, or has ended the session. The unconfirmed messages are
	 * dropped, and the channel connects with a new session. An accepted channel gets this
	 * only if it is plain, and a new client has taken the place of one that was down.
	 */
	ROVE_CHANNEL_RESET = 3,
	/**
	 * The last event. The peer has closed the channel, with status 0, or has died, broken the
	 * protocol or not come back. Receive what is left, and call rove_channel_close().
	 */
	ROVE_CHANNEL_CLOSED = 4,
};

struct rove_channel_event {
	uint32_t type;	/**< enum rove_channel_event_type */
	int32_t status; /**< 0, or a negative errno that rove_channel_error() explains. */
	struct rove_channel *channel;
	void *context;
	/**
	 * With RESET and CLOSED, the messages that may or may not have reached the peer's process:
	 * the number of the first, and how many. A channel numbers those that it accepts from 0.
	 */
	uint64_t first_unconfirmed;
	uint32_t unconfirmed;
	uint32_t reserved;
};

/**
 * Runs the group's channels, and takes up to `max` events, at most one for each channel. Call it
 * after each rove_poll().
 *
 * Threads: worker.
 * @return The number of events.
 */
int rove_channel_group_poll(struct rove_channel_group *group, struct rove_channel_event *events,
			    unsigned int max);

/**
 * The milliseconds for which the program may sleep on the device before the group needs a poll, or
 * -1 for no limit, as poll() takes them. Ask after the last call on a channel.
 *
 * Threads: worker.
 */
int rove_channel_group_timeout(struct rove_channel_group *group);

/**
 * Copies up to `count` messages into the channel, in order. The first call after a poll of the
 * group transmits at once. What later calls add leaves at the next poll, in fewer packets.
 *
 * Threads: worker.
 * @return The number accepted. If that is none: -EAGAIN without room or before a session's first
 * UP; -ENOBUFS if the pool is low; -EMSGSIZE beyond the agreed limit; -EPIPE if it has ended.
 */
int rove_channel_send(struct rove_channel *channel, const struct iovec *messages,
		      unsigned int count);

/**
 * As rove_channel_send(), for chains from any pool. The channel frees those that it accepts, and
 * they must not change until then. It keeps a long one without copying it.
 *
 * Threads: worker.
 */
int rove_channel_send_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			    unsigned int count);

/**
 * Whether there is room for a message of `length` bytes. Ask before taking a request or building
 * a message, so that a slow peer leaves nothing in the program's hands.
 *
 * Threads: worker.
 * @return 0 if a send that follows at once finds room; else an error of rove_channel_send().
 */
int rove_channel_check_send(struct rove_channel *channel, size_t length);

/**
 * The length of the next message, which stays in the channel.
 *
 * Threads: worker.
 * @return The length; -EAGAIN if no whole message is there; -EPIPE if none will come any more.
 */
int rove_channel_peek(struct rove_channel *channel);

/**
 * Copies up to `count` messages out, each into one buffer, whose `iov_len` becomes its length.
 * Messages that the program leaves in a channel hold back only that channel's peer.
 *
 * Threads: worker.
 * @return The number taken. If that is none: an error of rove_channel_peek(), or -EMSGSIZE if the
 * first buffer is too short.
 */
int rove_channel_receive(struct rove_channel *channel, struct iovec *buffers, unsigned int count);

/**
 * Takes up to `count` messages as chains from the group's pool, which the program must free.
 *
 * Threads: worker.
 * @return The number taken. If that is none: an error of rove_channel_peek(); -ENOBUFS if the pool
 * is low; -EINVAL if the group has no pool.
 */
int rove_channel_receive_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			       unsigned int count);

struct rove_channel_info {
	size_t size;
	struct sockaddr_storage peer;
	uint32_t up;	      /**< 1 while there is a connection. */
	uint32_t max_message; /**< The lower of the two ends' limits; 0 without a session. */
	uint64_t connections; /**< Made so far. */
	uint64_t sent;	      /**< Messages that it has accepted. */
	/** Of those, how many the peer's process is not yet known to have. */
	uint64_t unconfirmed;
	uint64_t received;	 /**< Messages that the program has taken. */
	uint64_t failures;	 /**< Connections and attempts that have failed. */
	uint32_t plain_greeting; /**< The peer's, from the last handshake. */
	uint32_t reserved;
};

/** Fills as much of `info` as its `size` says. Threads: worker. */
int rove_channel_query(const struct rove_channel *channel, struct rove_channel_info *info);

/**
 * One line on why the channel last went down or ended, or NULL if it never has. The text lasts
 * until the next poll of the group.
 *
 * Threads: worker.
 */
const char *rove_channel_error(const struct rove_channel *channel);

#endif
