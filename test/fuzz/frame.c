/* SPDX-License-Identifier: BSD-3-Clause */
/* Fixes lengths and checksums. A frame is well formed if it parses and needs no fixing. */

#include "frame.h"

#include "input.h"
#include "net/discovery.h"

#define IPV4_LEN 20
#define IPV6_LEN 40
#define UDP_LEN 8
#define HOP_BY_HOP_LEN 8

/* An IP packet within a frame. */
struct layout {
	uint8_t *ip;
	uint32_t len, header_len;
	uint8_t protocol;
	bool ipv6;
};

static bool
find_layout(struct frame *frame, struct layout *at)
{
	struct rv_packet packet;

	if (rv_parse_ethernet(frame->data, frame->len, &packet) != RV_PARSED)
		return false;
	at->ip = frame->data + (packet.ip - frame->data);
	at->len = frame->data + frame->len - at->ip;
	at->ipv6 = packet.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6);
	if (at->len < IPV4_LEN || (!at->ipv6 && packet.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return false;
	at->header_len = at->ipv6 ? IPV6_LEN : RTE_MAX(at->ip[0] % 16 * 4, IPV4_LEN);
	at->protocol = at->ip[at->ipv6 ? 6 : 9];
	if (at->ipv6 && at->protocol == IPPROTO_HOPOPTS && at->len > IPV6_LEN) {
		at->protocol = at->ip[IPV6_LEN];
		at->header_len += HOP_BY_HOP_LEN;
	}
	return at->len >= at->header_len + UDP_LEN;
}

/* Zero and all ones are the same sum, so one that is already right is left as it is. */
static void
fix_sum(uint8_t *bytes, uint32_t len, uint32_t field, uint32_t pseudo_header)
{
	uint32_t sum = pseudo_header + rte_raw_cksum(bytes, len);

	if (sum % UINT16_MAX != 0)
		rv_store16(bytes + field,
			   UINT16_MAX - (sum + UINT16_MAX - rv_load16(bytes + field)) % UINT16_MAX);
}

static void
fix_checksums(const struct layout *at)
{
	uint32_t len = at->len - at->header_len, covered = at->len - RV_ICRC_LEN;
	uint8_t *body = at->ip + at->header_len;

	if (!at->ipv6)
		fix_sum(at->ip, at->header_len, 10, 0);
	if (at->protocol == IPPROTO_ICMPV6 && at->ipv6)
		fix_sum(body, len, 2,
			rte_raw_cksum(at->ip + 8, 32) + htobe16(len) + htobe16(IPPROTO_ICMPV6));
	else if (at->protocol != IPPROTO_UDP)
		fix_sum(body, len, 2, 0);
	else if (len >= UDP_LEN + sizeof(struct rv_bth) + RV_ICRC_LEN && len % 4 == 0)
		rv_store32(at->ip + covered, ~rv_icrc.packet(at->ip, covered, at->ipv6));
}

void
frame_fix(struct frame *frame, unsigned int what)
{
	struct layout at;

	if (!find_layout(frame, &at))
		return;
	if (what & FIX_LENGTHS) {
		rv_store16(at.ip + (at.ipv6 ? 4 : 2), htobe16(at.len - at.ipv6 * IPV6_LEN));
		if (at.protocol == IPPROTO_UDP)
			rv_store16(at.ip + at.header_len + 4, htobe16(at.len - at.header_len));
	}
	if (what & FIX_CHECKSUMS)
		fix_checksums(&at);
}

void
frame_reflect(struct frame *frame)
{
	uint8_t *source, address[16];
	struct layout at;
	size_t len;

	if (!find_layout(frame, &at) || (frame->data[0] & RTE_ETHER_GROUP_ADDR))
		return;
	len = at.ipv6 ? 16 : 4;
	source = at.ip + at.header_len - 2 * len;
	memcpy(address, source, len);
	memcpy(source, source + len, len);
	memcpy(source + len, address, len);
	frame_fix(frame, FIX_CHECKSUMS);
}

void
frame_damage(struct frame *frame)
{
	for (unsigned int count = take_below(4); count > 0 && frame->len > 0; count--) {
		uint8_t *byte = &frame->data[take(1) % frame->len];

		*byte = take(1);
	}
}

bool
frame_validate(const uint8_t *data, uint32_t len)
{
	struct rv_discovery message;
	struct rv_packet packet;
	struct frame fixed;
	enum rv_counter verdict = rv_parse_from_link(data, len, false, &packet);

	RULE(verdict == RV_PARSED || verdict == RV_DROP_NOT_ROCE,
	     "the device sent a frame that it would drop, with counter %d", verdict);
	RULE(verdict == RV_PARSED ||
		     rv_discovery_parse(data, len, &packet, &message) != RV_DROP_BAD_NEIGHBOUR,
	     "the device sent bad ARP or neighbour discovery");
	fixed.len = len;
	memcpy(fixed.data, data, len);
	frame_fix(&fixed, FIX_ALL);
	RULE(memcmp(fixed.data, data, len) == 0, "the device sent a wrong length or checksum");
	return verdict == RV_PARSED;
}
