/* SPDX-License-Identifier: BSD-3-Clause */
/* Separates Rove's frames from those of the DPDK application whose port Rove shares. */
#ifndef RV_LINK_ETHDEV_CLASSIFIER_H
#define RV_LINK_ETHDEV_CLASSIFIER_H

#include <rte_mbuf.h>

#include "net/interface.h"
#include "queue/link_ops.h"
#include "wire/parse.h"

struct rv_classifier {
	bool shared_address; /* the application answers ARP, ND and ping for our address */
	const struct rv_interface *interface;
};

struct rv_verdict {
	enum __attribute__((packed)) {
		RV_THEIRS,
		RV_OURS,
		RV_BOTH,
		RV_OTHER_VLAN, /* theirs, though on our VLAN it would be ours */
	} owner;
	/*
	 * The destination QP's slot. The first and last slots mean all workers, and RV_ANY_SLOT
	 * means any one worker.
	 */
	uint8_t slot;
};

#define RV_ANY_SLOT RV_SLOTS

/* ICMPv6 and the hop-by-hop header of MLD have neither bit. TCP and UDP each have one. */
#define RV_NOT_ICMP6_BITS 0x05

/*
 * Compares the EtherType. The empty asm hides from the compiler that `frame` is unchanged, so that
 * it compares directly with memory and emits no separate load.
 */
static __rte_always_inline bool
rv_classifier_has_type(const uint8_t **frame, size_t ip, rte_be16_t type)
{
	__asm__("" : "+r"(*frame));
	return rv_load16(*frame + ip - RTE_ETHER_TYPE_LEN) == type;
}

/*
 * For a tag that the device does not expect, at offset `tag`. One for VLAN 0 carries only a
 * priority. On another VLAN, ARP and ICMPv6 pass, which is how a peer there looks for us.
 */
static __rte_always_inline bool
rv_classifier_may_match_behind_tag(const uint8_t *frame, size_t tag)
{
	const size_t ip = tag + RTE_VLAN_HLEN;

	return !(rv_load16(frame + tag) & RTE_BE16(RV_VLAN_ID_MASK)) ||
	       rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_ARP)) ||
	       (rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_IPV6)) &&
		frame[ip + offsetof(struct rte_ipv6_hdr, proto)] == IPPROTO_ICMPV6);
}

/* `ip` is the offset of the IP header. */
static __rte_always_inline bool
rv_classifier_may_match_at(const uint8_t *frame, size_t ip)
{
	const size_t port = ip + offsetof(struct rte_udp_hdr, dst_port);
	const rte_be16_t roce = RTE_BE16(RV_ROCE_UDP_PORT);

	if (likely(rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_IPV4))))
		return unlikely(rv_load16(frame + sizeof(struct rte_ipv4_hdr) + port) == roce) ||
		       unlikely(frame[ip + offsetof(struct rte_ipv4_hdr, next_proto_id)] <=
				IPPROTO_IGMP);
	if (likely(rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_IPV6))))
		return unlikely(rv_load16(frame + sizeof(struct rte_ipv6_hdr) + port) == roce) ||
		       unlikely(!(frame[ip + offsetof(struct rte_ipv6_hdr, proto)] &
				  RV_NOT_ICMP6_BITS));
	if (rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_VLAN)))
		return rv_classifier_may_match_behind_tag(frame, ip);
	return rv_classifier_has_type(&frame, ip, RTE_BE16(RTE_ETHER_TYPE_ARP));
}

/*
 * The fast check, which rules out nearly every frame that is not ours in three comparisons. It may
 * read past the end of a short frame. It gives false positives, but no false negatives.
 */
static __rte_always_inline bool
rv_classifier_may_match(const struct rte_mbuf *mbuf, bool tagged)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);

	if (tagged && likely(rv_classifier_has_type(&frame, RTE_ETHER_HDR_LEN,
						    RTE_BE16(RTE_ETHER_TYPE_VLAN))))
		return rv_classifier_may_match_at(frame, RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN);
	return rv_classifier_may_match_at(frame, RTE_ETHER_HDR_LEN);
}

struct rv_verdict rv_classify(const struct rv_classifier *classifier, const struct rte_mbuf *mbuf);
/* The slot for a frame that is known to be ours. It looks into the device's tunnel. */
uint32_t rv_classify_slot(const struct rv_classifier *classifier, const struct rte_mbuf *mbuf);

#endif
