/* SPDX-License-Identifier: BSD-3-Clause */
/* The checksum of ICMPv6. */
#ifndef RV_NET_ICMP6_H
#define RV_NET_ICMP6_H

#include <netinet/icmp6.h>
#include <netinet/ip6.h>

#include <rte_ip.h>

/* The one's-complement sum of a message and its pseudo-header: all ones if it is intact. */
static inline uint16_t
rv_icmp6_sum(const struct ip6_hdr *ip, const void *icmp)
{
	uint16_t parts[] = {
		rte_raw_cksum(&ip->ip6_src, sizeof(ip->ip6_src)),
		rte_raw_cksum(&ip->ip6_dst, sizeof(ip->ip6_dst)),
		ip->ip6_plen,
		RTE_BE16(IPPROTO_ICMPV6),
		rte_raw_cksum(icmp, be16toh(ip->ip6_plen)),
	};

	return rte_raw_cksum(parts, sizeof(parts));
}

#endif
