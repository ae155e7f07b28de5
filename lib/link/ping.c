/* SPDX-License-Identifier: BSD-3-Clause */
/* Pings between the processes that share a kernel interface. */

#include "link/ping.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/close_on_fork.h"
#include "queue/link_ops.h"

static struct sockaddr_un
address_of(int ifindex, uint32_t slot)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rove/%d/ping/%u", ifindex, slot);
	return name;
}

static int
open_socket(void)
{
	return rv_close_on_fork(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int
rv_ping_listen(int ifindex, uint32_t slot)
{
	struct sockaddr_un name = address_of(ifindex, slot);
	int fd = open_socket();

	if (fd < 0 || bind(fd, (struct sockaddr *)&name, sizeof(name)) == 0)
		return fd;
	rv_close_on_fork_close(fd);
	return -1;
}

void
rv_ping_answer(int listener)
{
	for (int i = 0; i < RV_SLOTS && recv(listener, NULL, 0, 0) >= 0; i++)
		;
}

/* SIOCOUTQ counts a datagram against its sender until the receiver reads it or exits. */
enum rv_ping
rv_ping_send(int *fd, int ifindex, uint32_t slot)
{
	struct sockaddr_un name = address_of(ifindex, slot);
	bool first = *fd < 0, full;
	int unread;

	if (first)
		*fd = open_socket();
	if (*fd < 0 || ioctl(*fd, SIOCOUTQ, &unread) < 0)
		return RV_PING_ABSENT;
	if (unread > 0)
		return RV_PING_PENDING;
	if (sendto(*fd, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&name, sizeof(name)) == 1)
		return first ? RV_PING_PENDING : RV_PING_ANSWERED;
	full = errno == EAGAIN;
	rv_close_on_fork_close(*fd);
	*fd = -1;
	return full ? RV_PING_PENDING : RV_PING_ABSENT;
}
