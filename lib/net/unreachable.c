/* SPDX-License-Identifier: BSD-3-Clause */
/* Picks "port unreachable" for UDP port 4791 out of ICMP and ICMPv6. */

#include "net/unreachable.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/interface.h"
#include "wire/headers.h"

/* ICMP_FILTER of <linux/icmp.h>, which cannot be included beside libc's headers. */
#define RAW_ICMP_FILTER 1
#define MOST_SKIPPED 256

/* Each ends with the headers of the packet that was refused. Rove's have no options. */
struct error4 {
	struct iphdr outer; /* a raw socket gives this for IPv4 only */
	struct icmphdr icmp;
	struct iphdr ip;
	struct udphdr udp;
};

struct error6 {
	struct icmp6_hdr icmp;
	struct ip6_hdr ip;
	struct udphdr udp;
};

static int
pass_only_unreachable(int fd, bool ipv6)
{
	uint32_t blocked = ~(1u << ICMP_DEST_UNREACH);
	struct icmp6_filter filter;

	if (!ipv6)
		return setsockopt(fd, SOL_RAW, RAW_ICMP_FILTER, &blocked, sizeof(blocked));
	ICMP6_FILTER_SETBLOCKALL(&filter);
	ICMP6_FILTER_SETPASS(ICMP6_DST_UNREACH, &filter);
	return setsockopt(fd, IPPROTO_ICMPV6, ICMP6_FILTER, &filter, sizeof(filter));
}

int
rv_unreachable_open(bool ipv6, int ifindex)
{
	int fd = socket(ipv6 ? AF_INET6 : AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK,
			ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);

	if (fd < 0 ||
	    (pass_only_unreachable(fd, ipv6) == 0 &&
	     setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex)) == 0))
		return fd;
	close(fd);
	return -1;
}

/* Returns 1 for a refusal of the RoCE port, 0 for another error, and -1 if there is none. */
static int
read_error(int fd, bool ipv6, struct in6_addr *host)
{
	union {
		struct error4 v4;
		struct error6 v6;
	} error = {.v6 = {.udp.dest = 0}};
	ssize_t len = recv(fd, &error, sizeof(error), 0);

	if (len < 0)
		return -1;
	if (ipv6) {
		*host = error.v6.ip.ip6_dst;
		return len >= (ssize_t)sizeof(error.v6) &&
		       error.v6.icmp.icmp6_type == ICMP6_DST_UNREACH &&
		       error.v6.icmp.icmp6_code == ICMP6_DST_UNREACH_NOPORT &&
		       error.v6.ip.ip6_nxt == IPPROTO_UDP &&
		       error.v6.udp.dest == htons(RV_ROCE_UDP_PORT);
	}
	*host = rv_map_ipv4((const uint8_t *)&error.v4.ip.daddr);
	return len >= (ssize_t)sizeof(error.v4) && error.v4.icmp.type == ICMP_DEST_UNREACH &&
	       error.v4.icmp.code == ICMP_PORT_UNREACH && error.v4.ip.protocol == IPPROTO_UDP &&
	       error.v4.udp.dest == htons(RV_ROCE_UDP_PORT);
}

bool
rv_unreachable_read(int fd, bool ipv6, struct in6_addr *host)
{
	int ret = 0;

	for (int i = 0; fd >= 0 && ret == 0 && i < MOST_SKIPPED; i++)
		ret = read_error(fd, ipv6, host);
	return ret > 0;
}
