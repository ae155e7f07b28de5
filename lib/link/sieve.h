/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells Rove's frames from those of the program that it is a guest of. */
#ifndef RV_LINK_SIEVE_H
#define RV_LINK_SIEVE_H

#include <rte_mbuf.h>

#include "net/interface.h"
#include "queue/turn.h"

struct rv_sieve {
	bool shared_address; /* the program answers for it */
	bool exclusive;	     /* there is no such program, so all RoCE is ours */
	const struct rv_interface *interface;
};

struct rv_verdict {
	enum __attribute__((packed)) {
		RV_THEIRS,
		RV_OURS,
		RV_BOTH,
	} owner;
	/* That of its QP. The first and last are for all workers, and RV_ANY_SLOT is for any one.
	 */
	uint8_t slot;
};

#define RV_ANY_SLOT RV_SLOTS

/* ICMPv6 and the hop-by-hop header of MLD have neither bit. TCP and UDP each have one. */
#define RV_NOT_ICMP6_BITS 0x05

/*
 * A first look, which passes nearly every frame that is not ours in three comparisons. It may read
 * beyond a short frame, and errs only towards true.
 */
static __rte_always_inline bool
rv_sieve_suspects(const struct rte_mbuf *mbuf, bool tagged)
{
	const uint8_t *ip = rte_pktmbuf_mtod(mbuf, const uint8_t *) + RTE_ETHER_HDR_LEN;
	const size_t port = offsetof(struct rte_udp_hdr, dst_port);
	const rte_be16_t roce = RTE_BE16(RV_ROCE_UDP_PORT);
	rte_be16_t type = rv_load16(ip - RTE_ETHER_TYPE_LEN);

	if (tagged && type == RTE_BE16(RTE_ETHER_TYPE_VLAN)) {
		ip += RTE_VLAN_HLEN;
		type = rv_load16(ip - RTE_ETHER_TYPE_LEN);
	}
	if (likely(type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return unlikely(rv_load16(ip + sizeof(struct rte_ipv4_hdr) + port) == roce) ||
		       unlikely(ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] <= IPPROTO_IGMP);
	if (likely(type == RTE_BE16(RTE_ETHER_TYPE_IPV6)))
		return unlikely(rv_load16(ip + sizeof(struct rte_ipv6_hdr) + port) == roce) ||
		       unlikely(!(ip[offsetof(struct rte_ipv6_hdr, proto)] & RV_NOT_ICMP6_BITS));
	return type == RTE_BE16(RTE_ETHER_TYPE_ARP);
}

struct rv_verdict rv_sieve_judge(const struct rv_sieve *sieve, const struct rte_mbuf *mbuf);

#endif
