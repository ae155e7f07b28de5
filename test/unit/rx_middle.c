/* SPDX-License-Identifier: BSD-3-Clause */
/* A long message's packets in one burst have just the effects that they would have one by one. */

#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define COUNT 20
#define AREA ((COUNT + 2) * MTU)

enum operation {
	SEND,
	WRITE,
	READ
};

enum oddity {
	NOTHING,
	PAYLOAD_BIT,
	ICRC_BIT,
	NEW_IDENTIFICATION,
	SKIPPED_PSN,
	REPEATED_PSN,
	SHORT_PAYLOAD,
	CUT_FRAME,
	OTHER_OPERATION,
	ACK_REQ,
	ENDS_THERE, /* the receive or the request ends with that packet */
	SECOND_ENTRY,
	READ_ONLY_PAGE,
	ODDITIES
};

/* A message of COUNT packets, in which the one at `at` is odd. */
struct run {
	enum operation operation;
	uint32_t at;
	enum oddity oddity;
};

struct effects {
	uint8_t memory[AREA];
	uint32_t expected, unacked, state, completed, status;
	uint64_t packets, bad_icrcs, heard;
};

/* Packet `at` goes to the start of the second half. */
static uint8_t *pages;
static size_t half;

static void
queue_nth(struct run run, uint32_t n, struct rove_sge target)
{
	static const uint8_t opcodes[][3] = {
		[SEND] = {RV_SEND_FIRST, RV_SEND_MIDDLE, RV_SEND_LAST},
		[WRITE] = {RV_WRITE_FIRST, RV_WRITE_MIDDLE, RV_WRITE_LAST},
		[READ] = {RV_READ_RESPONSE_FIRST, RV_READ_RESPONSE_MIDDLE, RV_READ_RESPONSE_LAST},
	};
	const enum oddity oddity = n == run.at ? run.oddity : NOTHING;
	const enum operation operation = oddity == OTHER_OPERATION ? !run.operation : run.operation;
	struct frame frame;

	make_frame(&frame,
		   (struct packet){opcodes[operation][(n > 0) + (n == COUNT - 1)],
				   .psn = n + (oddity == SKIPPED_PSN) - (oddity == REPEATED_PSN),
				   .len = MTU - 4 * (oddity == SHORT_PAYLOAD), .va = target.addr,
				   .rkey = target.lkey, .dma_len = target.length,
				   .syndrome = RV_ACK, .ack_req = oddity == ACK_REQ});
	if (oddity == NEW_IDENTIFICATION) {
		frame.data[FRAME_IP + 5]++;
		frame_seal(&frame);
	}
	frame.data[frame.len - 5] ^= oddity == PAYLOAD_BIT;
	frame.data[frame.len - 1] ^= oddity == ICRC_BIT;
	frame.len -= oddity == CUT_FRAME;
	queue_frame(&frame);
}

static void
post(struct run run, struct rove_sge whole)
{
	struct rove_sge first = whole, second = {whole.addr + AREA - MTU, 0, whole.lkey};

	if (run.oddity == SECOND_ENTRY) {
		first.length = run.at * MTU + 1;
		second.addr = first.addr + first.length + MTU;
		second.length = whole.length - first.length;
	}
	if (run.operation == SEND)
		POST_RECV(1, first, second);
	else if (run.operation == READ)
		POST(1, ROVE_WR_RDMA_READ, LIST(first, second), .rkey = 5);
	forget_sent();
}

static void
give(struct run run, bool together, struct effects *effects)
{
	uint8_t *memory = pages + half - run.at * MTU;
	struct rove_mr *mr = rig_register(pages, 2 * half, ALL_RIGHTS);
	struct rove_sge target = {(uintptr_t)memory,
				  (run.oddity == ENDS_THERE ? run.at + 1 : COUNT) * MTU,
				  rove_mr_lkey(mr)};
	struct rove_wc wc = {0};

	memset(effects, 0, sizeof(*effects));
	memset(memory, UNTOUCHED, AREA);
	mprotect(pages + half, half,
		 run.oddity == READ_ONLY_PAGE ? PROT_READ : PROT_READ | PROT_WRITE);
	rig_connect(rig.qp, PEER_QPN);
	COUNTER(RX_PACKETS) = COUNTER(DROP_BAD_ICRC) = 0;
	post(run, target);
	for (uint32_t n = 0; n < COUNT; n++) {
		queue_nth(run, n, target);
		if (!together || n == COUNT - 1)
			settle();
	}
	if (run.oddity == ACK_REQ && run.operation != READ)
		assert_int_equal(take_packet().opcode, RV_ACKNOWLEDGE);
	forget_sent();
	mprotect(pages + half, half, PROT_READ | PROT_WRITE);
	memcpy(effects->memory, memory, AREA);
	effects->completed = rove_cq_poll(rig.cq, &wc, 1);
	effects->status = wc.status;
	effects->expected = rig.qp->rc.resp.expected;
	effects->unacked = rig.qp->rc.req.unacked;
	effects->state = rig.qp->base.state;
	effects->heard = rig.qp->base.heard;
	effects->packets = COUNTER(RX_PACKETS);
	effects->bad_icrcs = COUNTER(DROP_BAD_ICRC);
	rig_deregister(mr);
}

static void
compare_with_single_packets(enum operation operation)
{
	static struct effects single, together;

	half = RTE_ALIGN_CEIL(AREA, (size_t)getpagesize());
	pages = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (uint32_t i = 0; i < ODDITIES * COUNT; i++) {
		struct run run = {operation, i % COUNT, i / COUNT};

		give(run, false, &single);
		give(run, true, &together);
		assert_memory_equal(&single, &together, sizeof(single));
		if (run.oddity == NOTHING)
			assert_memory_equal(together.memory, rig.pattern, COUNT * MTU);
	}
	munmap(pages, 2 * half);
}

RIG_TEST(the_packets_of_a_send_in_a_burst)
{
	compare_with_single_packets(SEND);
}

RIG_TEST(the_packets_of_a_write_in_a_burst)
{
	compare_with_single_packets(WRITE);
}

RIG_TEST(the_responses_to_a_read_in_a_burst)
{
	compare_with_single_packets(READ);
}

RIG_TEST(a_middle_response_cannot_end_a_segment_of_a_read)
{
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 2 * RV_RC_READ_SEGMENT * MTU)), .rkey = 5);
	for (uint32_t psn = 0; psn < RV_RC_READ_SEGMENT + 4; psn++) {
		QUEUE(psn == 0 ? RV_READ_RESPONSE_FIRST : RV_READ_RESPONSE_MIDDLE, .psn = psn,
		      .len = MTU, .syndrome = RV_ACK);
		if (psn % 10 == 9)
			settle();
	}
	settle();
	expect_completion(1, ROVE_WC_BAD_RESP_ERR);
	assert_true(untouched((RV_RC_READ_SEGMENT - 1) * MTU, 5 * MTU));
	forget_sent();
}
