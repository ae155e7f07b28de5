/* SPDX-License-Identifier: BSD-3-Clause */
/* UDP sockets that serve both IP versions. */
#ifndef RV_NET_UDP_SOCKET_H
#define RV_NET_UDP_SOCKET_H

#include <sys/socket.h>

#include "net/interface.h"

union rv_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/*
 * Returns a non-blocking socket, which is tied to the interface unless `ifindex` is 0, or -1 with
 * errno set. On a kernel without IPv6 it serves only IPv4. rv_close_on_fork_close() closes it.
 */
int rv_udp_socket(int ifindex);

/* These return false with errno set. */
bool rv_udp_bind(int fd, uint16_t port);
/* Makes the kernel discard every datagram for the socket. */
bool rv_udp_discard_input(int fd);

static inline bool
rv_socket_set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

bool rv_socket_has_ipv6(int fd);

/* Returns the length of the socket address. */
socklen_t rv_sockaddr_make(union rv_sockaddr *name, const struct in6_addr *address, uint16_t port,
			   int ifindex);

static inline struct in6_addr
rv_sockaddr_address(const union rv_sockaddr *name)
{
	return name->any.sa_family == AF_INET ? rv_map_ipv4(&name->v4.sin_addr) :
						name->v6.sin6_addr;
}

#endif
