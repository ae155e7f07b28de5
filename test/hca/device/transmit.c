/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the WQEs of raw Ethernet queues into frames. */
#include <sys/param.h>

#include "device/queue.h"
#include "port/cable.h"
#include "steering/steering.h"

#define OPCODE_ENHANCED_MPW 0x29
/* More than one WQE can hold, since other processes may be sending too. */
#define CABLE_ROOM (RING_SLOTS / 2)

/* The Ethernet segment follows the control segment, and inline headers run on from its end. */
enum {
	ETH_PARSER_OFFSETS = FIELD(0x80, 32), /* The next four, in units of two bytes. */
	ETH_OUTER_L4_OFFSET = FIELD(0x80, 8),
	ETH_OUTER_L3_OFFSET = FIELD(0x88, 8),
	ETH_INNER_L4_OFFSET = FIELD(0x90, 8),
	ETH_INNER_L3_OFFSET = FIELD(0x98, 8),
	ETH_INNER_L3_CHECKSUM = FIELD(0xa3, 1),
	ETH_INNER_L4_CHECKSUM = FIELD(0xa2, 1),
	ETH_L3_CHECKSUM = FIELD(0xa1, 1),
	ETH_L4_CHECKSUM = FIELD(0xa0, 1),
	ETH_OUTER_IS_UDP = FIELD(0xaa, 1),
	ETH_OUTER_IS_IPV6 = FIELD(0xab, 1),
	ETH_INNER_IS_UDP = FIELD(0xae, 1),
	ETH_INNER_IS_IPV6 = FIELD(0xaf, 1),
	ETH_MSS = FIELD(0xb0, 16),
	ETH_METADATA = FIELD(0xc0, 32),
	ETH_INLINE_LEN = FIELD(0xe0, 16),
	ETH_INLINE_START = 30,
	ETH_END = 32,
};

static struct packet packet;
/* What a WQE's segments add up to: a frame, or a large send. */
static struct {
	size_t len;
	uint8_t bytes[1 << LOG_MAX_TSO];
} gathered;
static unsigned int frames_this_poll;

static uint8_t
append(const struct sq *sq, const uint8_t *bytes, size_t len)
{
	if (len > sizeof(gathered.bytes) - gathered.len)
		return sq_malformed(sq, "the frame is longer than any MTU or large send");
	memcpy(gathered.bytes + gathered.len, bytes, len);
	gathered.len += len;
	return 0;
}

/* Appends one segment's data. `inlined` counts the leading bytes that came in the WQE itself. */
static uint8_t
gather(const struct sq *sq, const struct wqe *wqe, size_t *at, size_t *inlined)
{
	bool is_inline = load32(wqe->bytes + *at) & MLX5_INLINE_SEG;
	const uint8_t *bytes = NULL;
	uint32_t len;
	uint8_t syndrome = sq_read_segment(sq, wqe, at, &bytes, &len);

	if (syndrome)
		return syndrome;
	if (is_inline && *inlined == gathered.len)
		*inlined += len;
	return append(sq, bytes, len);
}

static void
fill_checksums(const struct wqe *wqe)
{
	if (field_get(wqe->bytes, ETH_INNER_L3_CHECKSUM))
		checksum_fill_l3(&packet.inner);
	if (field_get(wqe->bytes, ETH_INNER_L4_CHECKSUM))
		checksum_fill_l4(&packet.inner);
	if (field_get(wqe->bytes, ETH_L3_CHECKSUM))
		checksum_fill_l3(&packet.outer);
	if (field_get(wqe->bytes, ETH_L4_CHECKSUM))
		checksum_fill_l4(&packet.outer);
}

/* Finds the headers where the software parser's fields say. False if they are not there. */
static bool
parse_at(struct headers *headers, size_t l3, size_t l4, bool ipv6, bool udp)
{
	*headers = (struct headers){.l2 = headers->l2, .vlan = headers->vlan};
	if (l3 == 0 || l3 >= packet.len)
		return l3 == 0 && l4 == 0;
	headers_parse_ip(headers, ipv6 ? ETH_P_IPV6 : ETH_P_IP, packet.bytes + l3,
			 packet.bytes + packet.len);
	if (l4 == 0)
		headers->l4 = NULL;
	return headers->l3 && (l4 == 0 || (headers_have(headers, udp ? IPPROTO_UDP : IPPROTO_TCP) &&
					   headers->l4 == packet.bytes + l4));
}

/* Makes the packet from the first `header_len` gathered bytes, and `len` more from `offset`. */
static uint8_t
assemble(const struct sq *sq, const struct wqe *wqe, size_t header_len, size_t offset, size_t len)
{
	const uint8_t *eth = wqe->bytes;

	packet_reset(&packet, FROM_OWN_VPORT);
	if (!packet_insert(&packet, 0, gathered.bytes, header_len) ||
	    !packet_insert(&packet, header_len, gathered.bytes + offset, len))
		return sq_malformed(sq, "the frame is longer than any MTU");
	if (packet.len < ETH_HLEN)
		return sq_malformed(sq, "the frame is shorter than an Ethernet header");
	packet_parse(&packet);
	if (!field_get(eth, ETH_PARSER_OFFSETS))
		return 0;
	if (!port_read(sq->work.owner->port, SET_SW_PARSER))
		return sq_malformed(sq, "this adapter has no software parser");
	if (!parse_at(&packet.outer, 2 * field_get(eth, ETH_OUTER_L3_OFFSET),
		      2 * field_get(eth, ETH_OUTER_L4_OFFSET), field_get(eth, ETH_OUTER_IS_IPV6),
		      field_get(eth, ETH_OUTER_IS_UDP)) ||
	    !parse_at(&packet.inner, 2 * field_get(eth, ETH_INNER_L3_OFFSET),
		      2 * field_get(eth, ETH_INNER_L4_OFFSET), field_get(eth, ETH_INNER_IS_IPV6),
		      field_get(eth, ETH_INNER_IS_UDP)))
		return sq_malformed(sq, "the software parser's offsets do not fit the frame");
	return 0;
}

static uint8_t
emit(const struct sq *sq, const struct wqe *wqe, size_t inlined)
{
	struct port *port = sq->work.owner->port;

	if (port_read(port, SET_MIN_INLINE) &&
	    inlined < ETH_HLEN + (packet.outer.vlan ? VLAN_TAG_LEN : 0))
		return sq_malformed(sq, "this adapter needs the Ethernet header inline");
	port_add(port, COUNT_TX_INLINE_PACKETS, inlined == packet.len);
	fill_checksums(wqe);
	packet.send_queue = sq->work.owner->handle;
	packet.reg_a = field_get(wqe->bytes, ETH_METADATA);
	steer_sent(port, &packet);
	frames_this_poll++;
	return 0;
}

static uint8_t
emit_whole(const struct sq *sq, const struct wqe *wqe, size_t inlined)
{
	return assemble(sq, wqe, 0, 0, gathered.len) ?: emit(sq, wqe, inlined);
}

/* The inline header of a large send goes before each piece of the rest. */
static uint8_t
emit_segments(const struct sq *sq, const struct wqe *wqe)
{
	struct segment segment = {.header_len = field_get(wqe->bytes, ETH_INLINE_LEN),
				  .mss = field_get(wqe->bytes, ETH_MSS)};
	uint8_t syndrome = 0;

	if (!port_read(sq->work.owner->port, SET_TSO))
		return sq_malformed(sq, "this adapter has no segmentation");
	if (segment.mss == 0 || gathered.len == segment.header_len)
		return sq_malformed(sq, "a large send with no MSS, or no payload");
	port_add(sq->work.owner->port, COUNT_TX_TSO_WQES, 1);
	for (size_t at = segment.header_len; !syndrome && at < gathered.len; at += segment.mss) {
		segment.last = gathered.len - at <= segment.mss;
		syndrome = assemble(sq, wqe, segment.header_len, at,
				    MIN(segment.mss, gathered.len - at));
		if (!syndrome && !segment_finish(&packet, &segment))
			return sq_malformed(sq,
					    "the inline header does not end with the TCP header");
		syndrome = syndrome ?: emit(sq, wqe, segment.header_len);
		segment.number++;
	}
	return syndrome;
}

static uint8_t
send_one(const struct sq *sq, const struct wqe *wqe)
{
	size_t inlined = field_get(wqe->bytes, ETH_INLINE_LEN);
	size_t at = roundup(ETH_INLINE_START + inlined, SEGMENT_SIZE);
	uint8_t syndrome;

	if (at > wqe->len)
		return sq_malformed(sq, "the inline header runs past its end");
	gathered.len = 0;
	syndrome = append(sq, wqe->bytes + ETH_INLINE_START, inlined);
	while (!syndrome && at < wqe->len)
		syndrome = gather(sq, wqe, &at, &inlined);
	if (syndrome)
		return syndrome;
	return wqe->opcode == MLX5_OPCODE_TSO ? emit_segments(sq, wqe) :
						emit_whole(sq, wqe, inlined);
}

/* Each segment of an enhanced multi-packet WQE is a frame. */
static uint8_t
send_many(const struct sq *sq, const struct wqe *wqe)
{
	struct port *port = sq->work.owner->port;
	uint8_t syndrome = 0;
	size_t at = ETH_END;

	if (!port_read(port, SET_EMPW))
		return sq_malformed(sq, "this adapter has no multi-packet WQEs");
	if (field_get(wqe->bytes, ETH_INLINE_LEN) || at == wqe->len)
		return sq_malformed(sq, "a multi-packet WQE with an inline header, or no packet");
	port_add(port, COUNT_TX_EMPW_WQES, 1);
	while (!syndrome && at < wqe->len) {
		size_t inlined = 0;

		gathered.len = 0;
		syndrome = gather(sq, wqe, &at, &inlined) ?: emit_whole(sq, wqe, inlined);
	}
	return syndrome;
}

static uint8_t
execute(struct sq *sq, const struct wqe *wqe)
{
	struct port *port = sq->work.owner->port;
	uint8_t injected = port_take(port, SET_TX_ERROR);

	port_add(port, COUNT_TX_WQES, 1);
	port_add(port, COUNT_TX_CQES, wqe->signalled);
	if (injected || wqe->opcode == MLX5_OPCODE_NOP)
		return injected;
	if (wqe->opcode != MLX5_OPCODE_SEND && wqe->opcode != MLX5_OPCODE_TSO &&
	    wqe->opcode != OPCODE_ENHANCED_MPW)
		return sq_malformed(sq, "an unknown opcode");
	if (wqe->len < ETH_END)
		return sq_malformed(sq, "no Ethernet segment");
	if (field_get(wqe->bytes, ETH_MSS) && wqe->opcode != MLX5_OPCODE_TSO)
		return sq_malformed(sq, "an MSS without segmentation");
	return wqe->opcode == OPCODE_ENHANCED_MPW ? send_many(sq, wqe) : send_one(sq, wqe);
}

bool
transmit_poll(struct port *port, unsigned int budget)
{
	struct sq *sq, *first = NULL;

	TAILQ_FOREACH(sq, &send_queues, link) {
		if (sq->work.owner->port != port || sq->work.owner->kind != KIND_QP)
			continue;
		frames_this_poll = 0;
		while (sq->rung != sq->work.next && frames_this_poll < budget &&
		       cable_has_room(port, CABLE_ROOM) && sq_step(sq, execute))
			first = first ?: sq;
	}
	/* When the cable is the limit, the queues take turns at being first. */
	if (first) {
		TAILQ_REMOVE(&send_queues, first, link);
		TAILQ_INSERT_TAIL(&send_queues, first, link);
	}
	return first;
}
