/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests' own reading and writing of RoCEv2 over IPv4. It shares no code with the library. */
#ifndef RV_TEST_UNIT_FRAME_H
#define RV_TEST_UNIT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#define FRAME_IP 14
#define FRAME_UDP (FRAME_IP + 20)
#define FRAME_BTH (FRAME_UDP + 8)

struct frame {
	uint32_t len;
	uint8_t data[4300];
};

/* Only the members that the opcode has a header for are used. */
struct packet {
	uint8_t opcode;
	bool ack_req, solicited;
	uint32_t qpn, psn;
	uint64_t va;
	uint32_t rkey, dma_len;
	uint64_t swap_add, compare, original;
	uint32_t imm; /* or the key to invalidate */
	uint8_t syndrome;
	uint32_t msn;
	uint32_t qkey, source_qpn;
	uint32_t srqn;
	uint32_t flush;
	uint32_t control; /* the word of a SACK, a probe or a READ retry */
	const uint8_t *payload;
	uint32_t len;
};

/* From 127.0.0.1 to itself. */
void frame_write(struct frame *frame, struct packet packet);
/* Sets the lengths and the ICRC to fit `frame->len`. */
void frame_seal(struct frame *frame);
/* Fails the test unless all lengths and checksums are right. The payload stays in the frame. */
struct packet frame_read(struct frame *frame);

#endif
