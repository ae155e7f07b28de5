/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and binds dual-stack UDP sockets. */

#include "net/udp_socket.h"

#include <errno.h>
#include <linux/filter.h>

#include "os/close_on_fork.h"

#define SOCKET_TYPE (SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

bool
rv_socket_has_ipv6(int fd)
{
	int family = AF_INET;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
	return family == AF_INET6;
}

int
rv_udp_socket(int ifindex)
{
	int fd = socket(AF_INET6, SOCKET_TYPE, 0), error;

	if (fd < 0 && errno == EAFNOSUPPORT)
		fd = socket(AF_INET, SOCKET_TYPE, 0);
	if (rv_close_on_fork(fd) < 0)
		return -1;
	if ((!rv_socket_has_ipv6(fd) || rv_socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, false)) &&
	    rv_socket_set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, ifindex))
		return fd;
	error = errno;
	rv_close_on_fork_close(fd);
	errno = error;
	return -1;
}

bool
rv_udp_bind(int fd, uint16_t port)
{
	/* Any address. Both families have the port in the same place. */
	struct sockaddr_in6 any = {.sin6_family = rv_socket_has_ipv6(fd) ? AF_INET6 : AF_INET,
				   .sin6_port = htons(port)};

	return bind(fd, (struct sockaddr *)&any, sizeof(any)) == 0;
}

bool
rv_udp_discard_input(int fd)
{
	struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)) == 0;
}

socklen_t
rv_sockaddr_make(union rv_sockaddr *name, const struct in6_addr *address, uint16_t port,
		 int ifindex)
{
	if (rv_is_ipv6(address)) {
		name->v6 = (struct sockaddr_in6){AF_INET6, htons(port), 0, *address, ifindex};
		return sizeof(name->v6);
	}
	name->v4 = (struct sockaddr_in){AF_INET, htons(port), {address->s6_addr32[3]}, {0}};
	return sizeof(name->v4);
}
