/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the TCP connection between two ends, and talks over it. */

#include "peer/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "cli/interrupt.h"
#include "cli/report.h"
#include "peer/waiter.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)
#define RETRY_SECONDS 0.02
#define MAX_LINE 4096
/* A line that reports no error, as channel_agree() sends it. */
#define SUCCESS_LINE "{}\n"

/* Returns 0, ETIMEDOUT or EINTR. With an `fd` of -1 it only runs the device until the deadline. */
static int
await(const struct channel *channel, int fd, short events, double deadline)
{
	struct pollfd fds[] = {{fd, events, 0}, {rove_device_fd(channel->device), POLLIN, 0}};

	while (!interrupted) {
		double left = fmin(deadline - seconds_now(), WAITER_LONGEST_SLEEP);
		bool busy = rove_device_arm(channel->device) > 0;

		if (poll(fds, RTE_DIM(fds), busy || left < 0 ? 0 : ceil(left * 1000)) > 0 &&
		    fds[0].revents != 0)
			return 0;
		if (left < 0)
			return ETIMEDOUT;
	}
	return EINTR;
}

static void
adopt(struct channel *channel, int fd)
{
	channel->fd = fd;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static struct in6_addr
as_gid(const struct addrinfo *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address->ai_addr;
	const struct sockaddr_in *v4 = (const void *)address->ai_addr;

	if (address->ai_family == AF_INET6)
		return v6->sin6_addr;
	return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), v4->sin_addr.s_addr}};
}

/* On IPv6 and IPv4 at once, where the system has both. Returns the socket, or -errno. */
static int
try_listen(uint16_t port)
{
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
	int fd = socket(AF_INET6, SOCKET_TYPE, 0), error;
	bool ipv6 = fd >= 0;

	if (ipv6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	else if ((fd = socket(AF_INET, SOCKET_TYPE, 0)) < 0)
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
accept_client(const struct channel *channel, int listener, int *result)
{
	int fd, error = await(channel, listener, POLLIN, INFINITY);

	if (error != 0)
		return error;
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;
	if (await(channel, fd, POLLIN, seconds_now() + TIMEOUT_SECONDS) == 0 &&
	    recv(fd, &(char){0}, 1, MSG_PEEK) > 0)
		*result = fd;
	else
		close(fd);
	return 0;
}

int
channel_accept(struct channel *channel, uint16_t port)
{
	double deadline = seconds_now() + TIMEOUT_SECONDS;
	int listener, fd = -1, error = 0;

	/* Another server may hold the port, which it releases once its client connects. */
	while ((listener = try_listen(port)) == -EADDRINUSE && seconds_now() < deadline &&
	       !interrupted)
		await(channel, -1, 0, seconds_now() + RETRY_SECONDS);
	if (listener < 0)
		return fail("cannot listen on TCP port %u: %s; choose another with -p", port,
			    strerror(-listener));

	report_progress("waiting for a client on TCP port %u", port);
	while (fd < 0 && error == 0)
		error = accept_client(channel, listener, &fd);
	report_progress("%s", "");
	close(listener);
	if (error == EINTR)
		return fail("interrupted before a client came");
	if (error != 0)
		return fail("cannot accept a client: %s", strerror(error));
	adopt(channel, fd);
	return STATUS_OK;
}

struct attempt {
	const struct greeting *greeting;
	double deadline;
	bool connected;
};

/* Returns 0 or an errno. */
static int
try_connect(struct channel *channel, const struct addrinfo *address, struct attempt *attempt)
{
	const struct greeting *greeting = attempt->greeting;
	int fd = socket(address->ai_family, SOCKET_TYPE, 0), error;
	struct in6_addr server = as_gid(address);

	if (fd < 0)
		return errno;
	greeting->compose(greeting->context, &server, greeting->data);
	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
		error = errno;
	else
		error = await(channel, fd, POLLOUT, attempt->deadline);
	if (error == 0 && send(fd, greeting->data, greeting->len, MSG_NOSIGNAL) < 0)
		error = errno;
	attempt->connected = error == 0;
	if (error == 0)
		error = await(channel, fd, POLLIN, seconds_now() + TIMEOUT_SECONDS);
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

int
channel_connect(struct channel *channel, const char *host, uint16_t port,
		const struct greeting *greeting)
{
	struct attempt attempt = {.greeting = greeting};
	struct addrinfo *addresses;
	char service[8];
	int error;

	snprintf(service, sizeof(service), "%u", port);
	error = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
			    &addresses);
	if (error != 0)
		return wrong_call(
			"cannot find the host '%s' (%s): check its name, or give its IP address",
			host, gai_strerror(error));
	attempt.deadline = seconds_now() + TIMEOUT_SECONDS + channel->extra_seconds;
	while (is_transient(error = try_each(channel, addresses, &attempt)) &&
	       seconds_now() + RETRY_SECONDS < attempt.deadline)
		await(channel, -1, 0, seconds_now() + RETRY_SECONDS);
	freeaddrinfo(addresses);

	if (error == 0)
		return STATUS_OK;
	if (error == EINTR)
		return fail("interrupted before the server answered");
	if (attempt.connected)
		return fail(
			"%s took the connection on TCP port %u but gave no answer (%s): check what listens there",
			host, port, strerror(error));
	return fail(
		"cannot connect to %s on TCP port %u (%s): start the server first, and check the host and -p",
		host, port, strerror(error));
}

int
channel_pair(struct channel *one, struct channel *other)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCKET_TYPE, 0, fds) < 0)
		return fail("cannot create a socket pair: %s", strerror(errno));
	one->fd = fds[0];
	other->fd = fds[1];
	return STATUS_OK;
}

void
channel_close(struct channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}

/* Messages are short and few, so the socket always has room. */
int
channel_write(struct channel *channel, const void *data, size_t len)
{
	if (send(channel->fd, data, len, MSG_NOSIGNAL) != (ssize_t)len)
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
		ssize_t count = recv(channel->fd, data, len, 0);
		int error;

		if (count > 0) {
			data += count;
			len -= count;
			continue;
		}
		if (count == 0 || errno != EAGAIN)
			return fail("the peer has gone: see its output");
		error = await(channel, channel->fd, POLLIN, fmin(deadline, seconds_now() + 1));
		if (error == EINTR)
			return fail("interrupted");
		if (error != 0 && channel_peer_is_paused(channel))
			deadline = timeout_end(channel);
		if (error != 0 && seconds_now() >= deadline)
			return fail(
				"the peer is connected over TCP but does not answer: check that it runs the same test");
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
		send(channel->fd, line, len, MSG_NOSIGNAL);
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

int
channel_check(struct channel *channel)
{
	char next[sizeof(SUCCESS_LINE) - 1];
	ssize_t count = recv(channel->fd, next, sizeof(next), MSG_PEEK);

	/* A peer that has succeeded waits for us. Leave its line for channel_agree(). */
	if (count > 0 ? memcmp(next, SUCCESS_LINE, count) == 0 : count < 0 && errno == EAGAIN)
		return STATUS_OK;
	return read_line(channel, NULL) ?: fail("the peer has ended early: see its output");
}
