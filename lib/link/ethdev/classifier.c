/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Classifies a frame by destination address when the fast check cannot decide. It checks no ICRC.
 */

#include "link/ethdev/classifier.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "net/discovery.h"
#include "net/membership.h"
#include "net/vxlan.h"

#define ALL_SLOTS 0

static const struct rv_verdict theirs = {RV_THEIRS, RV_ANY_SLOT};

static struct in6_addr
destination_of(const struct rv_packet *packet)
{
	struct in6_addr address;

	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return rv_map_ipv4(packet->ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	memcpy(&address, packet->ip + offsetof(struct rte_ipv6_hdr, dst_addr), sizeof(address));
	return address;
}

/*
 * `room` counts from the UDP header. A frame too short for a BTH goes to any worker, to be counted.
 */
static struct rv_verdict
classify_udp(const struct rv_classifier *classifier, const struct rv_packet *packet,
	     const uint8_t *udp, uint32_t room)
{
	const uint8_t *qpn = udp + sizeof(struct rte_udp_hdr) + offsetof(struct rv_bth, qpn);
	struct rv_verdict verdict = {RV_OURS, RV_ANY_SLOT};
	struct in6_addr address;

	if (rv_load16(udp + offsetof(struct rte_udp_hdr, dst_port)) != RTE_BE16(RV_ROCE_UDP_PORT))
		return theirs;
	if (room >= sizeof(struct rte_udp_hdr) + sizeof(struct rv_bth))
		verdict.slot = (be32toh(rv_load32(qpn)) & RV_QPN_MASK) >> RV_SLOT_SHIFT;
	address = destination_of(packet);
	if (!rv_interface_owns(classifier->interface, &address))
		verdict.owner = rv_is_multicast(&address) ? RV_BOTH : RV_THEIRS;
	return verdict;
}

/* One worker answers an ARP or ND request. All get the replies, as each has its own neighbours. */
static struct rv_verdict
classify_discovery(const struct rv_classifier *classifier, const struct rv_discovery *message)
{
	bool for_us = rv_interface_owns(classifier->interface, &message->target);

	if (for_us && !classifier->shared_address)
		return (struct rv_verdict){RV_OURS, message->request ? RV_ANY_SLOT : ALL_SLOTS};
	if (!message->request ||
	    (!for_us && IN6_ARE_ADDR_EQUAL(&message->sender, &message->target)))
		return (struct rv_verdict){RV_BOTH, ALL_SLOTS};
	return theirs;
}

static bool
is_ping(const struct rv_packet *packet, uint32_t room)
{
	const uint8_t *ip = packet->ip;

	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return room > sizeof(struct rte_ipv4_hdr) &&
		       ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] == IPPROTO_ICMP &&
		       ip[sizeof(struct rte_ipv4_hdr)] == ICMP_ECHO;
	return packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	       room > sizeof(struct rte_ipv6_hdr) &&
	       ip[offsetof(struct rte_ipv6_hdr, proto)] == IPPROTO_ICMPV6 &&
	       ip[sizeof(struct rte_ipv6_hdr)] == ICMP6_ECHO_REQUEST;
}

static __rte_noinline struct rv_verdict
classify_control(const struct rv_classifier *classifier, const uint8_t *frame, uint32_t len,
		 const struct rv_packet *packet)
{
	struct rv_discovery message;
	struct in6_addr address;

	if (rv_membership_is_query(frame, len, packet, &address))
		return (struct rv_verdict){RV_BOTH, ALL_SLOTS};
	if (rv_discovery_parse(frame, len, packet, &message) == RV_NEIGHBOUR_PACKETS)
		return classify_discovery(classifier, &message);
	if (classifier->shared_address || !is_ping(packet, frame + len - packet->ip))
		return theirs;
	address = destination_of(packet);
	if (!rv_interface_owns(classifier->interface, &address))
		return theirs;
	return (struct rv_verdict){RV_OURS, RV_ANY_SLOT};
}

/* Takes a frame after rv_parse_ethernet(). */
static struct rv_verdict
classify(const struct rv_classifier *classifier, const uint8_t *frame, uint32_t len,
	 struct rv_packet *packet)
{
	uint32_t room = frame + len - packet->ip, header_len, ip_len;

	if (likely(rv_parse_ip(packet, room, &header_len, &ip_len) == RV_PARSED))
		return classify_udp(classifier, packet, packet->ip + header_len, room - header_len);
	return classify_control(classifier, frame, len, packet);
}

struct rv_verdict
rv_classify(const struct rv_classifier *classifier, const struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	struct rv_verdict verdict;
	struct rv_packet packet;

	if (rv_parse_ethernet(frame, mbuf->data_len, &packet) != RV_PARSED)
		return theirs;
	if (unlikely(mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
		packet.vlan = mbuf->vlan_tci & RV_VLAN_ID_MASK;
	verdict = classify(classifier, frame, mbuf->data_len, &packet);
	if (unlikely(packet.vlan != classifier->interface->vlan))
		verdict.owner = verdict.owner == RV_OURS ? RV_OTHER_VLAN : RV_THEIRS;
	return verdict;
}

uint32_t
rv_classify_slot(const struct rv_classifier *classifier, const struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *), *inner;
	uint32_t len = mbuf->data_len;
	struct rv_packet packet;

	if (rv_parse_ethernet(frame, len, &packet) != RV_PARSED)
		return RV_ANY_SLOT;
	if (classifier->interface->tunnel_overhead != 0 &&
	    (inner = rv_vxlan_inner(frame, &len, &packet)) != NULL) {
		frame = inner;
		if (rv_parse_ethernet(frame, len, &packet) != RV_PARSED)
			return RV_ANY_SLOT;
	}
	return classify(classifier, frame, len, &packet).slot;
}
