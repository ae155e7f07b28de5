/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a copy of a large send's headers, with a piece of its payload, into a TCP segment. */
#include <netinet/tcp.h>

#include "packet/packet.h"

#define IPV4_ID 4
#define TCP_SEQUENCE 4
#define TCP_CWR 0x80

static void
set_lengths(struct headers *headers, uint8_t *end, unsigned int number)
{
	if (!headers->l3)
		return;
	if (headers->ip_version == 4) {
		store16(headers->l3 + IPV4_LEN, end - headers->l3);
		store16(headers->l3 + IPV4_ID, load16(headers->l3 + IPV4_ID) + number);
	} else {
		store16(headers->l3 + IPV6_PAYLOAD_LEN, end - headers->l3 - IPV6_HEADER_LEN);
	}
	if (headers_have(headers, IPPROTO_UDP))
		store16(headers->l4 + UDP_LEN, end - headers->l4);
	headers->end = end;
}

bool
segment_finish(struct packet *packet, const struct segment *segment)
{
	const struct headers *innermost = packet->inner.l3 ? &packet->inner : &packet->outer;
	uint8_t *tcp = innermost->l4, *end = packet->bytes + packet->len;

	if (!headers_have(innermost, IPPROTO_TCP) ||
	    tcp + (tcp[TCP_FLAGS] >> 4) * 4 != packet->bytes + segment->header_len)
		return false;
	set_lengths(&packet->outer, end, segment->number);
	set_lengths(&packet->inner, end, segment->number);
	store32(tcp + TCP_SEQUENCE, load32(tcp + TCP_SEQUENCE) + segment->number * segment->mss);
	if (segment->number > 0)
		tcp[TCP_FLAGS + 1] &= ~TCP_CWR;
	if (!segment->last)
		tcp[TCP_FLAGS + 1] &= ~(TH_FIN | TH_PUSH);
	return true;
}
