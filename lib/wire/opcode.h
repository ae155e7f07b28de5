/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTH opcodes, and one table of their properties. */
#ifndef RV_WIRE_OPCODE_H
#define RV_WIRE_OPCODE_H

#include <stdint.h>

/* The top three bits of an opcode. UC's and XRC's opcodes are RC's, with these bits added. */
enum rv_service {
	RV_SERVICE_RC = 0x00,
	RV_SERVICE_UC = 0x20,
	RV_SERVICE_XRC = 0xa0,
};

enum rv_opcode {
	RV_SEND_FIRST = 0x00,
	RV_SEND_MIDDLE,
	RV_SEND_LAST,
	RV_SEND_LAST_IMM,
	RV_SEND_ONLY,
	RV_SEND_ONLY_IMM,
	RV_WRITE_FIRST,
	RV_WRITE_MIDDLE,
	RV_WRITE_LAST,
	RV_WRITE_LAST_IMM,
	RV_WRITE_ONLY,
	RV_WRITE_ONLY_IMM,
	RV_READ_REQUEST,
	RV_READ_RESPONSE_FIRST,
	RV_READ_RESPONSE_MIDDLE,
	RV_READ_RESPONSE_LAST,
	RV_READ_RESPONSE_ONLY,
	RV_ACKNOWLEDGE,
	RV_ATOMIC_ACKNOWLEDGE,
	RV_COMPARE_SWAP,
	RV_FETCH_ADD,
	RV_SEND_LAST_INV = 0x16,
	RV_SEND_ONLY_INV,
	RV_FLUSH = 0x1c,
	RV_ATOMIC_WRITE,
	RV_UD_SEND_ONLY = 0x64,
	RV_UD_SEND_ONLY_IMM,
	RV_CNP = 0x81,
	/* Vendor opcodes for selective recovery. doc/congestion.md has their layouts. */
	RV_SACK = 0xc0,
	RV_PROBE,
	RV_READ_RETRY,
	RV_DEPTH_REQUEST,
	RV_DEPTH_GRANT,
	/* Vendor opcodes for spraying. doc/paths.md has their layouts. */
	RV_ADDRESSES = 0xc8,
	RV_PATH_PROBE,
	RV_PATH_ACK,
	/* Vendor opcodes among the workers of one host: see transport/rc/xrc_relay.h. */
	RV_RELAY_BEGIN = 0xd0,
	RV_RELAY_READY,
	RV_RELAY_END,
};

enum rv_opcode_flags {
	/* The operation. */
	RV_OP_SEND = 1 << 0,
	RV_OP_WRITE = 1 << 1,
	RV_OP_READ = 1 << 2,
	RV_OP_ATOMIC = 1 << 3,
	RV_OP_RESPONSE = 1 << 4,
	RV_OP_DATAGRAM = 1 << 5,
	/* The packet's place in its message. */
	RV_OP_FIRST = 1 << 6,
	RV_OP_LAST = 1 << 7,
	RV_OP_ONLY = RV_OP_FIRST | RV_OP_LAST,
	/* Immediate data, or a key to invalidate, is the last extension header. */
	RV_OP_IMM = 1 << 8,
	RV_OP_INVALIDATE = 1 << 9,
	RV_OP_NO_PAYLOAD = 1 << 10,
	RV_OP_CONTROL = 1 << 11, /* it consumes no PSN */
	/* The service, if it is not RC. */
	RV_OP_UC = 1 << 12,
	RV_OP_XRC = 1 << 13,
	RV_OP_RELAY = 1 << 14,
};

struct rv_opcode_info {
	uint16_t flags; /* 0 for an opcode that Rove does not know */
	uint16_t extension_len;
};

extern const struct rv_opcode_info rv_opcodes[UINT8_MAX + 1];

#endif
