/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the channel between two ends: over TCP, or through the connection manager. */

#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "peer/manager.h"
#include "peer/waiter.h"

#define RETRY_SECONDS 0.02
/* A client that tries both the connection manager and TCP gives each this long at a time. */
#define TURN_SECONDS 1

static void
adopt(struct channel *channel, int fd)
{
	channel->fd = fd;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* On IPv6 and IPv4 at once, where the system has both. Returns the socket, or -errno. */
static int
try_listen(uint16_t port)
{
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
	int fd = socket(AF_INET6, CHANNEL_SOCKET_TYPE, 0), error;
	bool ipv6 = fd >= 0;

	if (ipv6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	else if ((fd = socket(AF_INET, CHANNEL_SOCKET_TYPE, 0)) < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(fd, ipv6 ? (void *)&v6 : (void *)&v4, ipv6 ? sizeof(v6) : sizeof(v4)) == 0 &&
	    listen(fd, SOMAXCONN) == 0)
		return fd;
	error = errno;
	close(fd);
	return -error;
}

/* A port scan or a health check connects and leaves, and should not end the server. */
static int
accept_tcp(struct channel *channel, int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;
	if (channel_await(channel, fd, POLLIN, seconds_now() + TIMEOUT_SECONDS) == 0 &&
	    recv(fd, &(char){0}, 1, MSG_PEEK) > 0)
		adopt(channel, fd);
	else
		close(fd);
	return 0;
}

/* The connection manager bounds the wait. Returns 0 or a negative errno. */
static int
finish_handshake(struct channel *channel)
{
	int ret;

	while ((ret = rc_stream_handshake(channel->stream)) == -EINPROGRESS)
		if (channel_await(channel, rove_cm_fd(channel->device), POLLIN, INFINITY) == EINTR)
			return -EINTR;
	return ret;
}

static void
accept_managed(struct channel *channel)
{
	struct rove_cm_event event;

	if (rove_cm_poll(channel->device, &event) > 0 &&
	    (rc_stream_accept(channel->device, event.id, &channel->stream) ?:
		     finish_handshake(channel)) < 0)
		channel_close(channel);
}

/* Returns 0 or an errno. `listener` is the TCP socket, or negative. */
static int
accept_client(struct channel *channel, int listener)
{
	int error = channel_await(channel, listener, POLLIN,
				  channel->managed ? seconds_now() + RETRY_SECONDS : INFINITY);

	if (error != ETIMEDOUT)
		return error ?: accept_tcp(channel, listener);
	accept_managed(channel);
	return 0;
}

/* Another server may hold the port, which it releases once its client connects. */
static bool
wait_for_port(const struct channel *channel, int result, double deadline)
{
	return result == -EADDRINUSE && seconds_now() < deadline &&
	       channel_await(channel, -1, 0, seconds_now() + RETRY_SECONDS) != EINTR;
}

int
channel_accept(struct channel *channel, uint16_t port)
{
	double deadline = seconds_now() + TIMEOUT_SECONDS;
	struct rove_cm_id *id = NULL;
	int listener, ret = 0, error = 0;

	while (channel->managed &&
	       wait_for_port(channel, ret = rc_stream_listen(channel->device, port, &id), deadline))
		;
	if (ret < 0)
		return fail("%s; choose another port with -p", rove_last_error());
	while (wait_for_port(channel, listener = try_listen(port), channel->managed ? 0 : deadline))
		;
	if (listener < 0 && !channel->managed)
		return fail("cannot listen on TCP port %u: %s; choose another with -p", port,
			    strerror(-listener));

	report_progress("waiting for a client on %s port %u",
			channel->managed ? "the connection manager's" : "TCP", port);
	while (!channel_is_open(channel) && error == 0)
		error = accept_client(channel, listener);
	report_progress("%s", "");
	if (listener >= 0)
		close(listener);
	if (id != NULL)
		rove_cm_destroy(id);
	if (error == EINTR)
		return fail("interrupted before a client came");
	if (error != 0)
		return fail("cannot accept a client: %s", strerror(error));
	return STATUS_OK;
}

struct attempt {
	const struct greeting *greeting;
	double deadline;
	bool connected;
	struct sockaddr_storage server; /* for the connection manager */
	char refusal[512];		/* why that failed last */
};

/* Returns 0 or an errno. */
static int
try_connect(struct channel *channel, const struct addrinfo *address, struct attempt *attempt)
{
	const struct greeting *greeting = attempt->greeting;
	int fd = socket(address->ai_family, CHANNEL_SOCKET_TYPE, 0), error;
	struct in6_addr server = manager_gid_of(address->ai_addr);

	if (fd < 0)
		return errno;
	greeting->compose(greeting->context, &server, greeting->data);
	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
		error = errno;
	else
		error = channel_await(channel, fd, POLLOUT, attempt->deadline);
	if (error == 0 && send(fd, greeting->data, greeting->len, MSG_NOSIGNAL) < 0)
		error = errno;
	attempt->connected = error == 0;
	if (error == 0)
		error = channel_await(channel, fd, POLLIN, seconds_now() + TIMEOUT_SECONDS);
	if (error == 0 && recv(fd, &(char){0}, 1, MSG_PEEK) < 0)
		error = errno;

	if (error == 0)
		adopt(channel, fd);
	else
		close(fd);
	return error;
}

static bool
is_transient(int error)
{
	return error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

/* Tries each address. If all fail, returns a transient error in preference to any other. */
static int
try_each(struct channel *channel, const struct addrinfo *address, struct attempt *attempt)
{
	int result = EADDRNOTAVAIL;

	for (; address != NULL; address = address->ai_next) {
		int error = try_connect(channel, address, attempt);

		if (attempt->connected || error == EINTR)
			return error;
		if (!is_transient(result))
			result = error;
	}
	return result;
}

/* Returns 0, EINTR, or ECONNREFUSED for every other failure. */
static int
try_managed(struct channel *channel, struct attempt *attempt)
{
	const struct greeting *greeting = attempt->greeting;
	struct in6_addr server = manager_gid_of((struct sockaddr *)&attempt->server);
	int ret = rc_stream_connect(channel->device, &attempt->server, TURN_SECONDS * 1000,
				    &channel->stream);

	ret = ret ?: finish_handshake(channel);
	if (ret == 0) {
		greeting->compose(greeting->context, &server, greeting->data);
		rc_stream_send(channel->stream, greeting->data, greeting->len);
		return 0;
	}
	snprintf(attempt->refusal, sizeof(attempt->refusal), "%s", rove_last_error());
	channel_close(channel);
	return ret == -EINTR ? EINTR : ECONNREFUSED;
}

/* TCP still reaches a server without -R, and one whose host name is not its device's address. */
static int
try_both(struct channel *channel, const struct addrinfo *addresses, struct attempt *attempt)
{
	int error = try_managed(channel, attempt);

	if (error != ECONNREFUSED)
		return error;
	attempt->deadline = seconds_now() + TURN_SECONDS;
	error = try_each(channel, addresses, attempt);
	return attempt->connected || error == EINTR ? error : ECONNREFUSED;
}

int
channel_connect(struct channel *channel, const char *host, uint16_t port,
		const struct greeting *greeting)
{
	double deadline = seconds_now() + TIMEOUT_SECONDS + channel->extra_seconds;
	struct attempt attempt = {.greeting = greeting, .deadline = deadline};
	struct addrinfo *addresses;
	int error;

	if (manager_look_up(host, port, &addresses) != STATUS_OK)
		return STATUS_WRONG_CALL;
	manager_choose_address(addresses, channel->device, &attempt.server);
	while (is_transient(error = (channel->managed ? try_both : try_each)(channel, addresses,
									     &attempt)) &&
	       seconds_now() + RETRY_SECONDS < deadline)
		channel_await(channel, -1, 0, seconds_now() + RETRY_SECONDS);
	freeaddrinfo(addresses);

	if (error == 0)
		return STATUS_OK;
	if (error == EINTR)
		return fail("interrupted before the server answered");
	if (attempt.connected)
		return fail(
			"%s took the connection on TCP port %u but gave no answer (%s): check what listens there",
			host, port, strerror(error));
	if (channel->managed)
		return fail("cannot meet the server: %s", attempt.refusal);
	return fail(
		"cannot connect to %s on TCP port %u (%s): start the server first, and check the host and -p",
		host, port, strerror(error));
}
