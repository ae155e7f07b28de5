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
	ETH_PARSER_OFFSETS = FIELD(0x80, 32),
	ETH_INNER_L3_CHECKSUM = FIELD(0xa3, 1),
	ETH_INNER_L4_CHECKSUM = FIELD(0xa2, 1),
	ETH_L3_CHECKSUM = FIELD(0xa1, 1),
	ETH_L4_CHECKSUM = FIELD(0xa0, 1),
	ETH_PARSER_FLAGS_AND_MSS = FIELD(0xa8, 24),
	ETH_METADATA = FIELD(0xc0, 32),
	ETH_INLINE_LEN = FIELD(0xe0, 16),
	ETH_INLINE_START = 30,
	ETH_END = 32,
};

static struct packet packet;
static unsigned int frames_this_turn;

static uint8_t
append(const struct sq *sq, const uint8_t *bytes, size_t len)
{
	return packet_insert(&packet, packet.len, bytes, len) ?
		       0 :
		       sq_malformed(sq, "the frame is longer than any MTU");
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
	if (is_inline && *inlined == packet.len)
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

static uint8_t
emit(const struct sq *sq, const struct wqe *wqe, size_t inlined)
{
	struct port *port = sq->work.owner->port;

	if (packet.len < ETH_HLEN)
		return sq_malformed(sq, "the frame is shorter than an Ethernet header");
	packet_parse(&packet);
	if (port_read(port, SET_MIN_INLINE) &&
	    inlined < ETH_HLEN + (packet.outer.vlan ? VLAN_TAG_LEN : 0))
		return sq_malformed(sq, "this adapter needs the Ethernet header inline");
	port_add(port, COUNT_TX_INLINE_PACKETS, inlined == packet.len);
	fill_checksums(wqe);
	packet.send_queue = sq->work.owner->handle;
	packet.reg_a = field_get(wqe->bytes, ETH_METADATA);
	steer_sent(port, &packet);
	frames_this_turn++;
	return 0;
}

static uint8_t
send_one(const struct sq *sq, const struct wqe *wqe)
{
	size_t inlined = field_get(wqe->bytes, ETH_INLINE_LEN);
	size_t at = roundup(ETH_INLINE_START + inlined, SEGMENT_SIZE);
	uint8_t syndrome;

	if (at > wqe->len)
		return sq_malformed(sq, "the inline header runs past its end");
	packet_reset(&packet, FROM_OWN_VPORT);
	syndrome = append(sq, wqe->bytes + ETH_INLINE_START, inlined);
	while (!syndrome && at < wqe->len)
		syndrome = gather(sq, wqe, &at, &inlined);
	return syndrome ?: emit(sq, wqe, inlined);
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

		packet_reset(&packet, FROM_OWN_VPORT);
		syndrome = gather(sq, wqe, &at, &inlined) ?: emit(sq, wqe, inlined);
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
	if (wqe->opcode != MLX5_OPCODE_SEND && wqe->opcode != OPCODE_ENHANCED_MPW)
		return sq_malformed(sq, "an unknown opcode");
	if (wqe->len < ETH_END)
		return sq_malformed(sq, "no Ethernet segment");
	if (field_get(wqe->bytes, ETH_PARSER_OFFSETS) ||
	    field_get(wqe->bytes, ETH_PARSER_FLAGS_AND_MSS))
		return sq_malformed(sq, "this adapter has no segmentation or software parser");
	return wqe->opcode == MLX5_OPCODE_SEND ? send_one(sq, wqe) : send_many(sq, wqe);
}

bool
transmit_turn(struct port *port, unsigned int budget)
{
	struct sq *sq, *first = NULL;

	TAILQ_FOREACH(sq, &send_queues, link) {
		if (sq->work.owner->port != port || sq->work.owner->kind != KIND_QP)
			continue;
		frames_this_turn = 0;
		while (sq->rung != sq->work.next && frames_this_turn < budget &&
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
