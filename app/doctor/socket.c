/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes a path with ordinary sockets, and reads the ICMP errors that come back. */

#include <errno.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>

#include <rte_common.h>

#include "doctor/path.h"
#include "peer/manager.h"

#define TRACEROUTE_PORT 33434
#define UD_SEND_ONLY 0x64
#define LONGEST_PACKET 4352
#define MOST_READS 64

/* A path probe with its BTH, DETH and ICRC. The ICRC is left wrong. */
struct plain_probe {
	uint8_t opcode, flags;
	uint16_t pkey;
	uint32_t qpn, psn, qkey, source_qpn;
	struct rove_probe probe;
	uint32_t icrc;
};

union name {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static union name
name_of(const struct path *path, const struct in6_addr *gid, uint16_t port)
{
	if (!path->ipv6)
		return (union name){.v4 = {AF_INET, htons(port), {gid->s6_addr32[3]}, {0}}};
	return (union name){
		.v6 = {AF_INET6, htons(port), 0, *gid, if_nametoindex(path->subject->interface)}};
}

static bool
set_options(const struct path *path, int fd)
{
	/* The third option sets "don't fragment", and ignores the path MTU that the kernel knows.
	 */
	static const int options[2][4][2] = {
		{{IP_RECVERR, 1},
		 {IP_RECVTOS, 1},
		 {IP_MTU_DISCOVER, IP_PMTUDISC_PROBE},
		 {IP_TOS, PROBE_CLASS}},
		{{IPV6_RECVERR, 1},
		 {IPV6_RECVTCLASS, 1},
		 {IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE},
		 {IPV6_TCLASS, PROBE_CLASS}},
	};
	const char *interface = path->subject->interface;

	for (size_t i = 0; i < RTE_DIM(options[0]); i++)
		if (setsockopt(fd, path->ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
			       options[path->ipv6][i][0], &options[path->ipv6][i][1],
			       sizeof(int)) < 0)
			return false;
	/* A peer that builds its own frames leaves the UDP checksum zero. */
	setsockopt(fd, SOL_UDP, UDP_NO_CHECK6_RX, &(int){1}, sizeof(int));
	return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface)) == 0;
}

static int
open_socket(struct path *path, enum socket_kind kind)
{
	int icmp = path->ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	union name local = name_of(path, &path->endpoint->local.gid, 0);
	int fd = socket(local.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			kind == SOCKET_PING ? icmp : 0);

	if (fd < 0)
		return -1;
	if (!set_options(path, fd) || bind(fd, &local.any, sizeof(local)) < 0 ||
	    getsockname(fd, &local.any, &(socklen_t){sizeof(local)}) < 0) {
		close(fd);
		return -1;
	}
	if (kind == SOCKET_PLAIN_PROBE)
		path->plain_port = ntohs(local.v4.sin_port);
	return fd;
}

void
sockets_open(struct path *path)
{
	bool usable = path->subject->interface != NULL && !path->subject->tunnel;

	for (int kind = 0; kind < SOCKET_KINDS; kind++)
		path->sockets[kind] = usable ? open_socket(path, kind) : -1;
}

void
sockets_close(struct path *path)
{
	for (int kind = 0; kind < SOCKET_KINDS; kind++)
		if (path->sockets[kind] >= 0)
			close(path->sockets[kind]);
}

void
socket_send(struct path *path, enum socket_kind kind, uint32_t len)
{
	static const uint16_t ports[] = {ROCE_PORT, TRACEROUTE_PORT, 0};
	union name peer = name_of(path, &path->endpoint->remote.gid, ports[kind]);
	/* A ping's ICMP header is part of what is sent, and is as long as a UDP header. */
	size_t headers = (path->ipv6 ? 40 : 20) + (kind == SOCKET_PING ? 0 : sizeof(struct udphdr));
	union {
		struct plain_probe plain;
		uint8_t bytes[LONGEST_PACKET];
	} packet = {0};

	if (path->sockets[kind] < 0)
		return;
	if (kind == SOCKET_PLAIN_PROBE)
		packet.plain = (struct plain_probe){UD_SEND_ONLY, .pkey = UINT16_MAX,
						    .qpn = htonl(1), .qkey = htonl(ROVE_PROBE_QKEY),
						    .probe.type = htonl(ROVE_PROBE_PLAIN_REQUEST)};
	else if (kind == SOCKET_PING)
		packet.bytes[0] = path->ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
	/* An ICMP error that is still unread would fail this call. */
	sockets_read(path);
	if (sendto(path->sockets[kind], &packet, len > 0 ? len - headers : sizeof(packet.plain), 0,
		   &peer.any, sizeof(peer)) < 0 &&
	    path->outcomes[kind].error == 0)
		path->outcomes[kind].error = errno;
}

static void
take_error(struct outcome *outcome, const struct sock_extended_err *error)
{
	if (error->ee_origin != SO_EE_ORIGIN_ICMP && error->ee_origin != SO_EE_ORIGIN_ICMP6)
		return;
	outcome->icmp = true;
	outcome->error = error->ee_errno;
	outcome->mtu = error->ee_info;
	outcome->reporter = manager_gid_of(SO_EE_OFFENDER(error));
	/* Linux gives IPv4's "prohibited" the errno of an unreachable host or network. */
	if (error->ee_origin == SO_EE_ORIGIN_ICMP && error->ee_type == ICMP_DEST_UNREACH &&
	    (error->ee_code == ICMP_NET_ANO || error->ee_code == ICMP_HOST_ANO ||
	     error->ee_code == ICMP_PKT_FILTERED))
		outcome->error = EACCES;
}

/* Reads one reply, or with MSG_ERRQUEUE one error. Returns false if there was none. */
static bool
read_one(struct path *path, enum socket_kind kind, int flags)
{
	struct outcome *outcome = &path->outcomes[kind];
	_Alignas(struct cmsghdr) char control[256];
	struct plain_probe packet = {0};
	struct iovec iov = {&packet, sizeof(packet)};
	struct msghdr message = {NULL, 0, &iov, 1, control, sizeof(control), 0};

	if (recvmsg(path->sockets[kind], &message, flags) < 0)
		return false;
	for (struct cmsghdr *at = CMSG_FIRSTHDR(&message); at != NULL;
	     at = CMSG_NXTHDR(&message, at)) {
		if (at->cmsg_type == (path->ipv6 ? IPV6_RECVERR : IP_RECVERR))
			take_error(outcome, (const void *)CMSG_DATA(at));
		else if (flags == 0)
			outcome->traffic_class =
				path->ipv6 ? *(int *)CMSG_DATA(at) : *CMSG_DATA(at);
	}
	if (flags == 0 &&
	    (kind != SOCKET_PLAIN_PROBE || ntohl(packet.probe.type) == ROVE_PROBE_REPLY)) {
		outcome->replied = true;
		outcome->probe = packet.probe;
	}
	return true;
}

void
sockets_read(struct path *path)
{
	for (int kind = 0; kind < SOCKET_KINDS; kind++)
		for (int i = 0; i < MOST_READS && path->sockets[kind] >= 0; i++)
			if (!read_one(path, kind, MSG_ERRQUEUE) && !read_one(path, kind, 0))
				break;
}

bool
socket_reached_peer(const struct path *path, enum socket_kind kind)
{
	const struct outcome *outcome = &path->outcomes[kind];

	return outcome->replied ||
	       (outcome->icmp && (outcome->error == ECONNREFUSED || outcome->error == EACCES) &&
		IN6_ARE_ADDR_EQUAL(&outcome->reporter, &path->endpoint->remote.gid));
}
