/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a received frame, and finds its parts. */
#ifndef RV_WIRE_PARSE_H
#define RV_WIRE_PARSE_H

#include <rte_branch_prediction.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "diag/counter.h"
#include "wire/bytes.h"
#include "wire/headers.h"
#include "wire/icrc.h"
#include "wire/opcode.h"
#include "wire/psn.h"

#define RV_VLAN_ID_MASK 0x0fff
#define RV_VLAN_PRIORITY_SHIFT 13

/* Each length is read from the frame once, since another process may be able to change it. */
struct rv_packet {
	const uint8_t *ip; /* whatever follows the Ethernet header */
	const uint8_t *extension;
	const uint8_t *payload;
	uint32_t payload_len; /* without the pad */
	uint32_t qpn;
	uint32_t psn;
	uint32_t srqn;	/* of an XRC request, once the transport has taken its XRCETH off */
	uint16_t flags; /* enum rv_opcode_flags */
	uint16_t vlan;	/* 0 if untagged */
	rte_be16_t ether_type;
	uint8_t opcode;
	bool ipv6;
	bool ack_req;
	bool solicited;
};

/* These two are for a frame with no VLAN tag. */

static inline bool
rv_frame_is_ipv6(const void *frame)
{
	return rv_load16(RTE_PTR_ADD(frame, offsetof(struct rte_ether_hdr, ether_type))) ==
	       RTE_BE16(RTE_ETHER_TYPE_IPV6);
}

static inline uint32_t
rv_udp_payload_offset(bool ipv6)
{
	return RTE_ETHER_HDR_LEN + sizeof(struct rte_udp_hdr) +
	       (ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr));
}

/* The parsers return the counter for the frame: this one, or the reason to drop it. */
#define RV_PARSED RV_RX_PACKETS

static inline enum rv_counter
rv_parse_ethernet(const uint8_t *frame, uint32_t len, struct rv_packet *packet)
{
	if (unlikely(len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN))
		return RV_DROP_TRUNCATED;
	packet->ip = frame + RTE_ETHER_HDR_LEN;
	packet->vlan = 0;
	packet->ether_type = rv_load16(packet->ip - RTE_ETHER_TYPE_LEN);
	if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN)) {
		packet->vlan = be16toh(rv_load16(packet->ip)) & RV_VLAN_ID_MASK;
		packet->ip += RTE_VLAN_HLEN;
		packet->ether_type = rv_load16(packet->ip - RTE_ETHER_TYPE_LEN);
	}
	return RV_PARSED;
}

/*
 * Finds the lengths of the IP header and of the IP packet, of which `room` bytes are there.
 * The IPv4 checksum is not verified: the ICRC covers every field that Rove acts on.
 */
static inline enum rv_counter
rv_parse_ip(struct rv_packet *packet, uint32_t room, uint32_t *header_len, uint32_t *len)
{
	if (likely(packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))) {
		const struct rte_ipv4_hdr *ip = (const void *)packet->ip;

		if (unlikely(room < sizeof(*ip) + sizeof(struct rte_udp_hdr)))
			return RV_DROP_TRUNCATED;
		if (unlikely(ip->next_proto_id != IPPROTO_UDP))
			return RV_DROP_NOT_ROCE;
		/* RoCEv2 allows neither options nor fragments. */
		if (unlikely(ip->version_ihl != RTE_IPV4_VHL_DEF ||
			     (ip->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) != 0))
			return RV_DROP_BAD_IP;
		packet->ipv6 = false;
		*header_len = sizeof(*ip);
		*len = be16toh(ip->total_length);
	} else if (packet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6)) {
		const struct rte_ipv6_hdr *ip = (const void *)packet->ip;

		if (unlikely(room < sizeof(*ip) + sizeof(struct rte_udp_hdr)))
			return RV_DROP_TRUNCATED;
		if (unlikely(ip->proto != IPPROTO_UDP))
			return RV_DROP_NOT_ROCE;
		if (unlikely(packet->ip[0] >> 4 != 6))
			return RV_DROP_BAD_IP;
		packet->ipv6 = true;
		*header_len = sizeof(*ip);
		*len = sizeof(*ip) + be16toh(ip->payload_len);
	} else {
		return RV_DROP_NOT_ROCE;
	}
	return RV_PARSED;
}

/* `len` is at least a BTH, and leaves out the ICRC. */
static inline enum rv_counter
rv_parse_transport(const struct rv_bth *bth, uint32_t len, struct rv_packet *packet)
{
	uint8_t opcode = bth->opcode, bth_flags = bth->flags;
	struct rv_opcode_info info = rv_opcodes[opcode];
	uint32_t pad = (bth_flags & RV_BTH_PAD_MASK) >> RV_BTH_PAD_SHIFT;
	uint32_t overhead = sizeof(*bth) + info.extension_len + pad;
	uint32_t psn = be32toh(bth->psn);

	if (unlikely(info.flags == 0))
		return RV_DROP_BAD_OPCODE;
	if (unlikely((bth_flags & RV_BTH_VERSION_MASK) != 0 ||
		     (~bth->pkey & RTE_BE16(RV_PKEY_PARTITION)) != 0))
		return RV_DROP_BAD_BTH;
	if (unlikely(len < overhead))
		return RV_DROP_TRUNCATED;
	if (unlikely((info.flags & RV_OP_NO_PAYLOAD) && len != overhead))
		return RV_DROP_BAD_LENGTH;

	packet->extension = (const uint8_t *)(bth + 1);
	packet->payload = packet->extension + info.extension_len;
	packet->payload_len = len - overhead;
	packet->qpn = be32toh(bth->qpn) & RV_QPN_MASK;
	packet->psn = psn & RV_PSN_MASK;
	packet->ack_req = psn & RV_BTH_ACK_REQ;
	packet->solicited = bth_flags & RV_BTH_SOLICITED;
	packet->opcode = opcode;
	packet->flags = info.flags;
	return RV_PARSED;
}

/* Goes on after the IP header, of a packet of `len` bytes of which `room` are there. */
static __rte_always_inline enum rv_counter
rv_parse_udp(struct rv_packet *packet, uint32_t room, uint32_t header_len, uint32_t len,
	     bool icrc_checked)
{
	const struct rte_udp_hdr *udp = (const void *)(packet->ip + header_len);

	if (unlikely(udp->dst_port != RTE_BE16(RV_ROCE_UDP_PORT)))
		return RV_DROP_NOT_ROCE;
	if (unlikely(len > room ||
		     len < header_len + sizeof(*udp) + sizeof(struct rv_bth) + RV_ICRC_LEN))
		return RV_DROP_TRUNCATED;
	if (unlikely(be16toh(udp->dgram_len) != len - header_len || len % 4 != 0))
		return RV_DROP_BAD_LENGTH;

	len -= RV_ICRC_LEN;
	if (!icrc_checked &&
	    unlikely(~rv_icrc.packet(packet->ip, len, packet->ipv6) != rv_load32(packet->ip + len)))
		return RV_DROP_BAD_ICRC;
	return rv_parse_transport((const void *)(udp + 1), len - header_len - sizeof(*udp), packet);
}

/* Whether it is an untagged UDP datagram over IPv4 that rv_parse_ip() would pass. */
static inline bool
rv_is_plain_udp(const uint8_t *frame, uint32_t len)
{
	const uint8_t *ip = frame + RTE_ETHER_HDR_LEN;

	/* The words are the Ethernet type, version and TOS; and the fragment, TTL and protocol. */
	return len >= rv_udp_payload_offset(false) &&
	       (rv_load32(ip - RTE_ETHER_TYPE_LEN) & RTE_BE32(0xffffff00)) ==
		       RTE_BE32(RTE_ETHER_TYPE_IPV4 << 16 | RTE_IPV4_VHL_DEF << 8) &&
	       (rv_load32(ip + offsetof(struct rte_ipv4_hdr, fragment_offset)) &
		~RTE_BE32(RTE_IPV4_HDR_DF_FLAG << 16 | 0xff00)) == RTE_BE32(IPPROTO_UDP);
}

/*
 * After RV_DROP_NOT_ROCE, `ip`, `vlan` and `ether_type` are valid. `icrc_checked` says that the
 * link has already found the ICRC to be right.
 */
static __rte_always_inline enum rv_counter
rv_parse_from_link(const uint8_t *frame, uint32_t frame_len, bool icrc_checked,
		   struct rv_packet *packet)
{
	uint32_t room, header_len, len;
	enum rv_counter verdict;

	if (likely(rv_is_plain_udp(frame, frame_len))) {
		const struct rte_ipv4_hdr *ip = (const void *)(frame + RTE_ETHER_HDR_LEN);

		packet->ip = (const uint8_t *)ip;
		packet->vlan = 0;
		packet->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
		packet->ipv6 = false;
		return rv_parse_udp(packet, frame_len - RTE_ETHER_HDR_LEN, sizeof(*ip),
				    be16toh(ip->total_length), icrc_checked);
	}
	verdict = rv_parse_ethernet(frame, frame_len, packet);
	if (unlikely(verdict != RV_PARSED))
		return verdict;
	room = frame + frame_len - packet->ip;
	verdict = rv_parse_ip(packet, room, &header_len, &len);
	if (unlikely(verdict != RV_PARSED))
		return verdict;
	return rv_parse_udp(packet, room, header_len, len, icrc_checked);
}

/* Whether a switch has marked the packet for congestion. */
static inline bool
rv_packet_is_marked(const struct rv_packet *packet)
{
	if (unlikely(packet->ipv6))
		return (~packet->ip[1] & RV_ECN_MASK << 4) == 0;
	return (~packet->ip[1] & RV_ECN_MASK) == 0;
}

/* The immediate data, or the key to invalidate, as it is on the wire. */
static inline rte_be32_t
rv_packet_immediate(const struct rv_packet *packet)
{
	return rv_load32(packet->payload - RV_IMMDT_LEN);
}

#endif
