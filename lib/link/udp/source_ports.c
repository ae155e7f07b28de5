/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the sending sockets on first use. */

#include "link/udp/source_ports.h"

#include <errno.h>
#include <poll.h>

#include "net/udp_socket.h"
#include "os/close_on_fork.h"

#define ENTROPIES (1u << RV_ENTROPY_BITS)
/* The kernel grants no more than net.core.wmem_max. */
#define SEND_BUFFER_BYTES (4 << 20)
/* If a port is taken, others are tried at this stride, which is odd and so reaches them all. */
#define BIND_TRIES 64
#define BIND_STRIDE 4099

/*
 * RoCEv2 forbids fragments. With "don't fragment", the kernel also starts the identification at 0.
 * A QP cannot shorten its packets, so only the interface's MTU may hold them back: the kernel keeps
 * an MTU that ICMP has reported for ten minutes, even if the path has long recovered.
 */
static bool
set_options(int fd)
{
	if (rv_socket_has_ipv6(fd) &&
	    !(rv_socket_set(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE) &&
	      rv_socket_set(fd, IPPROTO_IPV6, IPV6_RECVERR, true) &&
	      rv_socket_set(fd, IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, false)))
		return false;
	return rv_socket_set(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) &&
	       rv_socket_set(fd, IPPROTO_IP, IP_RECVERR, true) &&
	       rv_socket_set(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES) &&
	       rv_udp_discard_input(fd);
}

static bool
bind_near(struct rv_source_port *source, uint32_t entropy)
{
	for (uint32_t i = 0; i < BIND_TRIES; i++) {
		source->port = RV_SOCKET_PORT_BASE | (entropy + i * BIND_STRIDE) % ENTROPIES;
		if (rv_udp_bind(source->fd, source->port))
			return true;
	}
	return false;
}

static bool
add_socket(struct rv_source_ports *ports, uint32_t entropy)
{
	struct rv_source_port source = {.fd = rv_udp_socket(ports->ifindex)};
	int error;

	if (source.fd >= 0 && set_options(source.fd) && bind_near(&source, entropy)) {
		ports->all[ports->count++] = source;
		return true;
	}
	error = errno;
	rv_close_on_fork_close(source.fd);
	errno = error;
	return false;
}

const struct rv_source_port *
rv_source_port_get(struct rv_source_ports *ports, uint16_t wanted)
{
	uint32_t entropy = wanted % ENTROPIES;
	uint8_t *chosen = &ports->chosen[entropy];

	if (likely(*chosen != 0))
		return &ports->all[*chosen - 1];
	if (ports->count < RV_SOURCE_PORTS && add_socket(ports, entropy))
		*chosen = ports->count;
	else if (ports->count > 0)
		*chosen = 1 + entropy % ports->count;
	else
		return NULL;
	return &ports->all[*chosen - 1];
}

void
rv_source_ports_read_errors(const struct rv_source_ports *ports, struct rv_udp_errors *errors)
{
	struct pollfd fds[RV_SOURCE_PORTS];

	for (unsigned int i = 0; i < ports->count; i++)
		fds[i] = (struct pollfd){.fd = ports->all[i].fd};
	if (ports->count == 0 || poll(fds, ports->count, 0) <= 0)
		return;
	for (unsigned int i = 0; i < ports->count; i++)
		if (fds[i].revents & POLLERR)
			rv_udp_errors_read(errors, fds[i].fd);
}

void
rv_source_ports_close(struct rv_source_ports *ports)
{
	while (ports->count > 0)
		rv_close_on_fork_close(ports->all[--ports->count].fd);
}
