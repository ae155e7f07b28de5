/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A byte stream over an RC connection, which stands in for a non-blocking TCP socket where two ends
 * have only the device between them. No call waits, so the caller must keep polling the device.
 */
#ifndef RV_APP_PEER_RC_STREAM_H
#define RV_APP_PEER_RC_STREAM_H

#include <stdbool.h>
#include <sys/types.h>

#include <rove.h>

/* The most that one rc_stream_send() takes. */
#define RC_STREAM_MESSAGE 8192

struct rc_stream;

/* These three return 0, or a negative errno that rove_last_error() explains. */
int rc_stream_listen(struct rove_device *device, uint16_t port, struct rove_cm_id **listener);
/* The stream owns `request`, even after a failure. It must be closed if it has been set. */
int rc_stream_accept(struct rove_device *device, struct rove_cm_id *request,
		     struct rc_stream **stream);
int rc_stream_connect(struct rove_device *device, const struct sockaddr_storage *server,
		      uint32_t timeout_ms, struct rc_stream **stream);
/*
 * Takes the device's connection events, and refuses further clients. Returns 0 once the stream is
 * established, -EINPROGRESS before that, or else a negative errno as above.
 */
int rc_stream_handshake(struct rc_stream *stream);

/* As send() and recv() on a socket. The only flag is MSG_PEEK. */
ssize_t rc_stream_send(struct rc_stream *stream, const void *data, size_t len);
ssize_t rc_stream_recv(struct rc_stream *stream, void *data, size_t len, int flags);
/* Whether the peer has all that was sent, or has gone. */
bool rc_stream_is_drained(struct rc_stream *stream);

void rc_stream_close(struct rc_stream *stream);

#endif
