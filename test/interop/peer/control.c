/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the two ends in step. The alarm that main() sets bounds every wait here. */

#include "control.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_INTERVAL_US 20000
/* An idle end sleeps, to leave its CPU to the emulator. */
#define IDLE_US 100

static int channel;

static int
new_socket(void)
{
	int fd = socket(AF_INET6, SOCK_STREAM, 0), yes = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes)) < 0)
		err(1, "socket");
	return fd;
}

static int
accept_one(const struct sockaddr_in6 *address)
{
	int listener = new_socket(), fd;

	if (bind(listener, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    listen(listener, 1) < 0)
		err(1, "listen");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(1, "accept");
	close(listener);
	return fd;
}

static int
connect_to(const struct sockaddr_in6 *address)
{
	for (;; usleep(CONNECT_INTERVAL_US)) {
		int fd = new_socket();

		if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0)
			return fd;
		if (errno != ECONNREFUSED)
			err(1, "connect");
		close(fd);
	}
}

void
control_open(const struct in6_addr *host, uint16_t port)
{
	struct sockaddr_in6 address = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = host != NULL ? *host : in6addr_any,
	};

	channel = host != NULL ? connect_to(&address) : accept_one(&address);
}

void
control_exchange(const struct address *local, struct address *remote)
{
	if (send(channel, local, sizeof(*local), MSG_NOSIGNAL) != sizeof(*local) ||
	    recv(channel, remote, sizeof(*remote), MSG_WAITALL) != sizeof(*remote))
		errx(1, "the peer has gone");
}

static void
keep_going(void)
{
	if (!endpoint_progress())
		usleep(IDLE_US);
}

/* Whether the peer has reached its next barrier. */
static bool
peer_waits(int flags)
{
	char token;
	ssize_t count = recv(channel, &token, sizeof(token), MSG_DONTWAIT | flags);

	if (count == 0 || (count < 0 && errno != EAGAIN))
		errx(1, "the peer has gone");
	return count > 0;
}

void
control_barrier(void)
{
	if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
		errx(1, "the peer has gone");
	while (!peer_waits(0))
		keep_going();
}

struct ibv_wc
control_next_completion(void)
{
	struct ibv_wc wc;

	while (!endpoint_poll(&wc)) {
		peer_waits(MSG_PEEK);
		keep_going();
	}
	return wc;
}
