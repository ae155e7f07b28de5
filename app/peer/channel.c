/* SPDX-License-Identifier: BSD-3-Clause */
/* Talks over the channel between two ends. */

#include "peer/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "cli/interrupt.h"
#include "cli/report.h"
#include "peer/waiter.h"

#define DRAIN_SECONDS 1
#define MAX_LINE 4096
/* A line that reports no error, as channel_agree() sends it. */
#define SUCCESS_LINE "{}\n"

int
channel_await(const struct channel *channel, int fd, short events, double deadline)
{
	struct pollfd fds[] = {{fd, events, 0}, {rove_device_fd(channel->device), POLLIN, 0}};

	while (!interrupted) {
		double left = fmin(deadline - seconds_now(), WAITER_LONGEST_SLEEP);
		bool busy = rove_device_arm(channel->device) > 0;

		if (busy && fd < 0 && channel->stream != NULL)
			return 0;
		if (poll(fds, RTE_DIM(fds), busy || left < 0 ? 0 : ceil(left * 1000)) > 0 &&
		    fds[0].revents != 0)
			return 0;
		if (left < 0)
			return ETIMEDOUT;
	}
	return EINTR;
}

int
channel_pair(struct channel *one, struct channel *other)
{
	int fds[2];

	if (socketpair(AF_UNIX, CHANNEL_SOCKET_TYPE, 0, fds) < 0)
		return fail("cannot create a socket pair: %s", strerror(errno));
	one->fd = fds[0];
	other->fd = fds[1];
	return STATUS_OK;
}

void
channel_close(struct channel *channel)
{
	double deadline = seconds_now() + DRAIN_SECONDS;

	/* Unlike a socket's, a QP's last message is lost if the QP is destroyed too soon. */
	while (channel->stream != NULL && !rc_stream_is_drained(channel->stream) &&
	       seconds_now() < deadline)
		rove_poll(channel->device);
	if (channel->stream != NULL)
		rc_stream_close(channel->stream);
	channel->stream = NULL;
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}

static ssize_t
transmit(struct channel *channel, const void *data, size_t len)
{
	if (channel->stream != NULL)
		return rc_stream_send(channel->stream, data, len);
	return send(channel->fd, data, len, MSG_NOSIGNAL);
}

static ssize_t
receive(struct channel *channel, void *data, size_t len, int flags)
{
	if (channel->stream != NULL)
		return rc_stream_recv(channel->stream, data, len, flags);
	return recv(channel->fd, data, len, flags);
}

/* Messages are short and few, so the channel always has room. */
int
channel_write(struct channel *channel, const void *data, size_t len)
{
	if (transmit(channel, data, len) != (ssize_t)len)
		return fail("the peer has gone: see its output");
	return STATUS_OK;
}

static double
timeout_end(const struct channel *channel)
{
	return seconds_now() + SILENCE_SECONDS + channel->extra_seconds;
}

static int
read_until(struct channel *channel, char *data, size_t len, double deadline)
{
	while (len > 0) {
		ssize_t count = receive(channel, data, len, 0);
		int error;

		if (count > 0) {
			data += count;
			len -= count;
			continue;
		}
		if (count == 0 || errno != EAGAIN)
			return fail("the peer has gone: see its output");
		error = channel_await(channel, channel->fd, POLLIN,
				      fmin(deadline, seconds_now() + 1));
		if (error == EINTR)
			return fail("interrupted");
		if (error != 0 && channel_peer_is_paused(channel))
			deadline = timeout_end(channel);
		if (error != 0 && seconds_now() >= deadline)
			return fail(
				"the peer is connected but does not answer: check that it runs the same test");
	}
	return STATUS_OK;
}

int
channel_read(struct channel *channel, void *data, size_t len)
{
	return read_until(channel, data, len, timeout_end(channel));
}

/* Ignores send errors: a peer that has gone may have sent its error, which the next read gets. */
static void
write_line(struct channel *channel, json_t *object)
{
	char line[MAX_LINE];
	size_t len = json_dumpb(object, line, sizeof(line) - 1, JSON_COMPACT);

	if (len > 0 && len < sizeof(line)) {
		line[len++] = '\n';
		transmit(channel, line, len);
	}
	json_decref(object);
}

/* Adds our largest count of malformed packets, which may be the only sign of the cause. */
static int
report_peer_error(const struct channel *channel, const char *error)
{
	static const char *const prefixes[] = {"drop_bad_", "drop_wrong_", "drop_truncated"};
	struct rove_counter counters[128];
	size_t count = rove_device_counters(channel->device, counters, RTE_DIM(counters));
	struct rove_counter most = {0};

	for (size_t i = 0; i < count && i < RTE_DIM(counters); i++)
		for (size_t k = 0; k < RTE_DIM(prefixes); k++)
			if (strncmp(counters[i].name, prefixes[k], strlen(prefixes[k])) == 0 &&
			    counters[i].value > most.value)
				most = counters[i];
	if (most.value == 0)
		return fail("the peer stopped: %s", error);
	return fail("the peer stopped: %s (this end counted %s: %" PRIu64 ")", error, most.name,
		    most.value);
}

static int
read_line(struct channel *channel, json_t **result)
{
	double deadline = timeout_end(channel);
	char line[MAX_LINE];
	size_t len = 0;
	json_t *object;
	int status = STATUS_OK;

	do {
		if (read_until(channel, &line[len], 1, deadline) != STATUS_OK)
			return STATUS_FAILED;
	} while (line[len++] != '\n' && len < sizeof(line));

	object = json_loadb(line, len, 0, NULL);
	if (!json_is_object(object))
		status =
			fail("the peer's message makes no sense: check that it runs the same test");
	else if (json_object_get(object, "error") != NULL)
		status = report_peer_error(channel,
					   json_string_value(json_object_get(object, "error")) ?:
						   "see its output");
	if (status == STATUS_OK && result != NULL)
		*result = object;
	else
		json_decref(object);
	return status;
}

int
channel_swap(struct channel *channel, json_t *ours, json_t **theirs)
{
	write_line(channel, ours);
	return read_line(channel, theirs);
}

int
channel_agree(struct channel *channel, int status)
{
	if (status == STATUS_OK)
		return channel_swap(channel, json_object(), NULL);
	write_line(channel, json_pack("{ss}", "error", report_first_error()));
	return status;
}

void
channel_signal(struct channel *channel)
{
	write_line(channel, json_object());
}

int
channel_take_signal(struct channel *channel, bool *signalled)
{
	*signalled = receive(channel, &(char){0}, 1, MSG_PEEK) > 0;
	return *signalled ? read_line(channel, NULL) : STATUS_OK;
}

int
channel_check(struct channel *channel)
{
	char next[sizeof(SUCCESS_LINE) - 1];
	ssize_t count = receive(channel, next, sizeof(next), MSG_PEEK);

	/* A peer that has succeeded waits for us. Leave its line for channel_agree(). */
	if (count > 0 ? memcmp(next, SUCCESS_LINE, count) == 0 : count < 0 && errno == EAGAIN)
		return STATUS_OK;
	return read_line(channel, NULL) ?: fail("the peer has ended early: see its output");
}
