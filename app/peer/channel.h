/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection over which two ends find each other: TCP, or an RC connection of their devices.
 * While it waits it keeps the device running, so that a peer's retransmissions and neighbour
 * requests are answered.
 *
 * Each function returns an exit status, and has recorded the error.
 */
#ifndef RV_APP_PEER_CHANNEL_H
#define RV_APP_PEER_CHANNEL_H

#include <stdbool.h>

#include <jansson.h>

#include <rove.h>

#include "cli/report.h"
#include "peer/rc_stream.h"

/* How long an end waits for a peer that should be there. */
#define TIMEOUT_SECONDS 5
/* How long an end waits for a silent peer. This outlasts a QP's retries. */
#define SILENCE_SECONDS 10

#define CHANNEL_SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

struct channel {
	int fd;			  /* -1 without a socket */
	struct rc_stream *stream; /* in place of the socket, or NULL */
	bool managed;		  /* meet through the connection manager, if the peer does */
	struct rove_device *device;
	unsigned int extra_seconds; /* added to timeouts if the peer has long work to do */
	const struct rove_qp *qp;   /* a QP connected to the peer, or NULL */
};

static inline bool
channel_is_open(const struct channel *channel)
{
	return channel->fd >= 0 || channel->stream != NULL;
}

/* A peer on this host that is stopped, as in a debugger, is waited for without limit. */
static inline bool
channel_peer_is_paused(const struct channel *channel)
{
	return channel->qp != NULL && rove_qp_peer_is_paused(channel->qp) > 0;
}

/* A client's first message, which may depend on the address at which it has reached the server. */
struct greeting {
	void *data;
	size_t len;
	void (*compose)(void *context, const struct in6_addr *server, void *data);
	void *context;
};

/* Waits for one client without limit, and then frees the port for the next server. */
int channel_accept(struct channel *channel, uint16_t port);
/*
 * Connects, sends `greeting`, and waits for an answer to begin. It tries again while nobody
 * listens, or a server that was busy with another client hangs up on it.
 */
int channel_connect(struct channel *channel, const char *host, uint16_t port,
		    const struct greeting *greeting);
/* Joins two ends in one process. */
int channel_pair(struct channel *one, struct channel *other);
void channel_close(struct channel *channel);

/*
 * Runs the device until `fd` is ready, and returns 0, ETIMEDOUT or EINTR. With an `fd` of -1 it
 * waits for the deadline, or for the device to do work that may concern the channel's stream.
 */
int channel_await(const struct channel *channel, int fd, short events, double deadline);

int channel_write(struct channel *channel, const void *data, size_t len);
int channel_read(struct channel *channel, void *data, size_t len);

/*
 * Two Rove ends talk in lines of JSON. Sends and frees `ours`, and reads the peer's line. A line
 * with an "error" is a failure.
 */
int channel_swap(struct channel *channel, json_t *ours, json_t **theirs);
/* Sends the status of our last step. After a success, also waits for the peer's status. */
int channel_agree(struct channel *channel, int status);
/* Tells the peer of something without waiting. It must take each signal before any later line. */
void channel_signal(struct channel *channel);
/* Sets `signalled` if a signal has come. It does not wait. */
int channel_take_signal(struct channel *channel, bool *signalled);
/* Fails, without waiting, if the peer has reported an error or has gone. */
int channel_check(struct channel *channel);

#endif
