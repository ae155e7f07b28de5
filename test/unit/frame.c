/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes frames a field at a time, with zlib's CRC. */

#include "frame.h"

#include <zlib.h>

#include "support/unit.h"

/* One walk over the headers serves both directions. */
struct cursor {
	uint8_t *at;
	bool writing;
};

static uint64_t
field(struct cursor *cursor, unsigned int bytes, uint64_t value)
{
	uint64_t found = 0;

	while (bytes-- > 0) {
		if (cursor->writing)
			*cursor->at = value >> 8 * bytes;
		found = found << 8 | *cursor->at++;
	}
	return found;
}

#define FIELD(bytes, member) ((member) = field(cursor, bytes, member))
#define ONE_OF(...) (memchr((uint8_t[]){__VA_ARGS__}, operation, sizeof((uint8_t[]){__VA_ARGS__})))

/* Returns the pad count. */
static unsigned int
walk(struct cursor *cursor, struct packet *packet)
{
	unsigned int flags, key, service, operation;

	FIELD(1, packet->opcode);
	/* UC and XRC have the headers of RC. */
	service = packet->opcode & 0xe0;
	operation = service == 0x20 || service == 0xa0 ? packet->opcode - service : packet->opcode;
	flags = field(cursor, 1, packet->solicited << 7 | (-packet->len & 3) << 4);
	packet->solicited = flags >> 7;
	/* The partition key, and BECN in a CNP. */
	key = ONE_OF(0x81) ? 0xffff40 : 0xffff00;
	assert_int_equal(field(cursor, 3, key), key);
	FIELD(3, packet->qpn);
	packet->ack_req = field(cursor, 1, packet->ack_req << 7);
	FIELD(3, packet->psn);

	if (service == 0xa0 && !ONE_OF(0x0d, 0x0e, 0x0f, 0x10, 0x11, 0x12))
		FIELD(4, packet->srqn);
	if (ONE_OF(0x64, 0x65)) {
		FIELD(4, packet->qkey);
		FIELD(4, packet->source_qpn);
	}
	if (ONE_OF(0x81))
		assert_int_equal(field(cursor, 8, 0) + field(cursor, 8, 0), 0);
	if (ONE_OF(0xc0, 0xc1, 0xc2, 0xc3, 0xc4, 0xc8, 0xc9, 0xca))
		FIELD(4, packet->control);
	if (ONE_OF(0x1c))
		FIELD(4, packet->flush);
	if (ONE_OF(0x06, 0x0a, 0x0b, 0x0c, 0x13, 0x14, 0x1c, 0x1d)) {
		FIELD(8, packet->va);
		FIELD(4, packet->rkey);
	}
	if (ONE_OF(0x06, 0x0a, 0x0b, 0x0c, 0x1c, 0x1d))
		FIELD(4, packet->dma_len);
	if (ONE_OF(0x13, 0x14)) {
		FIELD(8, packet->swap_add);
		FIELD(8, packet->compare);
	}
	if (ONE_OF(0x0d, 0x0f, 0x10, 0x11, 0x12)) {
		FIELD(1, packet->syndrome);
		FIELD(3, packet->msn);
	}
	if (ONE_OF(0x12))
		FIELD(8, packet->original);
	if (ONE_OF(0x03, 0x05, 0x09, 0x0b, 0x16, 0x17, 0x65))
		FIELD(4, packet->imm);
	return flags >> 4 & 3;
}

static void
put16(uint8_t *to, uint16_t value)
{
	field(&(struct cursor){to, true}, 2, value);
}

void
frame_seal(struct frame *frame)
{
	static const unsigned int masked[] = {1, 8, 10, 11, 26, 27, 32};
	uint8_t covered[8 + sizeof(frame->data)], *ip = frame->data + FRAME_IP;
	uint32_t len = frame->len - FRAME_IP - 4, sum = 0, crc;

	put16(ip + 2, frame->len - FRAME_IP);
	put16(frame->data + FRAME_UDP + 4, frame->len - FRAME_UDP);
	put16(ip + 10, 0);
	for (int i = 0; i < 20; i += 2)
		sum += ip[i] << 8 | ip[i + 1];
	sum = (sum & 0xffff) + (sum >> 16);
	put16(ip + 10, ~(sum + (sum >> 16)));

	memset(covered, 0xff, 8);
	memcpy(covered + 8, ip, len);
	for (size_t i = 0; i < sizeof(masked) / sizeof(masked[0]); i++)
		covered[8 + masked[i]] = 0xff;
	crc = crc32(0, covered, 8 + len);
	memcpy(ip + len, &crc, sizeof(crc));
}

void
frame_write(struct frame *frame, struct packet packet)
{
	static const uint8_t headers[FRAME_BTH] =
		"\2\0\0\0\0\1\2\0\0\0\0\2\x08\0"			   /* Ethernet */
		"\x45\0\0\0\x12\x34\x40\0\x40\x11\0\0\x7f\0\0\1\x7f\0\0\1" /* IPv4 */
		"\xc0\0\x12\xb7\0\0\0";					   /* UDP */
	struct cursor cursor = {frame->data + FRAME_BTH, true};
	unsigned int pad;

	memset(frame, 0, sizeof(*frame));
	memcpy(frame->data, headers, sizeof(headers));
	pad = walk(&cursor, &packet);
	if (packet.len > 0)
		memcpy(cursor.at, packet.payload, packet.len);
	frame->len = cursor.at - frame->data + packet.len + pad + 4;
	frame_seal(frame);
}

struct packet
frame_read(struct frame *frame)
{
	struct cursor cursor = {frame->data + FRAME_BTH, false};
	struct frame sealed = *frame;
	struct packet packet = {0};
	unsigned int pad = walk(&cursor, &packet);

	frame_seal(&sealed);
	assert_memory_equal(sealed.data, frame->data, frame->len);
	assert_int_equal((frame->len - FRAME_IP) % 4, 0);
	packet.payload = cursor.at;
	packet.len = frame->data + frame->len - 4 - pad - cursor.at;
	return packet;
}
