/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that arrive in one burst have just the effects that they would have one by one. */

#include "rig.h"

#define COUNT 12
#define SLOT 300

enum oddity {
	NOTHING,
	PAYLOAD_BIT,
	ICRC_BIT,
	NEW_IDENTIFICATION,
	SKIPPED_PSN,
	OTHER_KEY,
	READ_ONLY_KEY,
	WRONG_KEY,
	BEYOND_THE_REGION,
	WRONG_LENGTH,
	TWO_ENTRIES,
	NO_ENTRIES,
	NO_RECEIVE,
	FULL_CQ,
	ODDITIES
};

/* A run of requests of one opcode and length, in which the one at `at` is odd. */
struct run {
	uint8_t opcode;
	uint32_t len, at;
	enum oddity oddity;
};

struct effects {
	uint8_t memory[COUNT * SLOT + 1];
	struct rove_wc completions[2 * COUNT];
	uint32_t expected, msn, state;
};

static uint32_t other_key, read_only_key;

static struct rove_sge
target_of(struct run run, uint32_t n)
{
	struct rove_sge sge = SGE(n * SLOT, run.len);
	enum oddity oddity = n == run.at ? run.oddity : NOTHING;

	sge.lkey = oddity == OTHER_KEY	   ? other_key :
		   oddity == READ_ONLY_KEY ? read_only_key :
		   oddity == WRONG_KEY	   ? ~rig.key :
					     rig.key;
	if (oddity == BEYOND_THE_REGION)
		sge.addr = VA(MEMORY_SIZE - run.len + 1);
	sge.length -= oddity == WRONG_LENGTH;
	return sge;
}

static void
post_receives(struct run run)
{
	for (uint32_t n = 0; n < (run.oddity == NO_RECEIVE ? run.at : COUNT); n++) {
		if (n == run.at && run.oddity == TWO_ENTRIES)
			POST_RECV(n, SGE(n * SLOT, 1), SGE(n * SLOT + 2, run.len));
		else if (n == run.at && run.oddity == NO_ENTRIES)
			assert_ok(TRY_RECV(rig.qp, .wr_id = n));
		else
			POST_RECV(n, target_of(run, n));
	}
}

static void
queue_nth(struct run run, uint32_t n)
{
	enum oddity oddity = n == run.at ? run.oddity : NOTHING;
	struct rove_sge target = target_of(run, n);
	struct frame frame;

	make_frame(&frame, (struct packet){run.opcode, .psn = n + (oddity == SKIPPED_PSN),
					   .len = run.len, .va = target.addr, .rkey = target.lkey,
					   .dma_len = target.length, .ack_req = n == COUNT - 2});
	if (oddity == NEW_IDENTIFICATION) {
		frame.data[FRAME_IP + 5]++;
		frame_seal(&frame);
	}
	frame.data[frame.len - 5] ^= oddity == PAYLOAD_BIT;
	frame.data[frame.len - 1] ^= oddity == ICRC_BIT;
	queue_frame(&frame);
}

static void
give(struct run run, bool together, struct effects *effects)
{
	struct rove_cq *cq = cq_create(rig.device, run.oddity == FULL_CQ ? 8 : 2 * COUNT);

	memset(effects, 0, sizeof(*effects));
	memset(rig.memory, UNTOUCHED, sizeof(effects->memory));
	rig.init.recv_cq = cq;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	/* This leaves valid entries in the WQEs, which an empty list must not use. */
	post_receives((struct run){.len = run.len});
	rig_connect(rig.qp, PEER_QPN);
	post_receives(run);
	for (uint32_t n = 0; n < COUNT; n++) {
		queue_nth(run, n);
		if (!together || n == COUNT - 1)
			settle();
	}
	memcpy(effects->memory, rig.memory, sizeof(effects->memory));
	for (int n = rove_cq_poll(cq, effects->completions, 2 * COUNT); n > 0; n--)
		effects->completions[n - 1].qp_num ^= rove_qp_num(rig.qp);
	effects->expected = rig.qp->rc.resp.expected;
	effects->msn = rig.qp->rc.resp.msn;
	effects->state = rig.qp->base.state;
	assert_true(sent() > 0 || run.at == COUNT - 2);
	forget_sent();
	rig_destroy_qps();
	assert_ok(rove_cq_destroy(cq));
}

static void
compare_with_single_packets(uint8_t opcode)
{
	static const uint32_t lengths[] = {1, 13, 32, 64, 65, 240, 241};
	static struct effects single, together;

	other_key = rove_mr_lkey(rig_register(rig.memory, MEMORY_SIZE, ALL_RIGHTS));
	read_only_key = rove_mr_lkey(rig_register(rig.memory, MEMORY_SIZE, 0));
	for (size_t i = 0; i < RTE_DIM(lengths) * ODDITIES * COUNT; i++) {
		struct run run = {opcode, lengths[i / COUNT / ODDITIES], i % COUNT,
				  i / COUNT % ODDITIES};

		give(run, false, &single);
		give(run, true, &together);
		assert_memory_equal(&single, &together, sizeof(single));
		if (run.oddity == NOTHING)
			assert_int_equal(together.msn, COUNT);
	}
}

RIG_TEST(sends_in_a_burst)
{
	compare_with_single_packets(RV_SEND_ONLY);
}

RIG_TEST(writes_in_a_burst)
{
	compare_with_single_packets(RV_WRITE_ONLY);
}

RIG_TEST(a_burst_after_a_duplicate_is_still_checked_for_access)
{
	rig.attr.access_flags = 0;
	rig_connect(rig.qp, PEER_QPN);
	for (int psn = -1; psn < COUNT; psn++)
		QUEUE(RV_WRITE_ONLY, .psn = psn, .len = 8, TO(0, 8));
	settle();
	expect_answer(RV_NAK_INVALID_REQUEST, 0);
	assert_true(untouched(0, 8));
}

RIG_TEST(a_burst_after_a_duplicate_still_notifies_the_cq)
{
	assert_ok(rove_cq_arm(rig.cq));
	post_receives((struct run){.len = 8});
	for (int psn = -1; psn < COUNT; psn++)
		QUEUE(RV_SEND_ONLY, .psn = psn, .len = 8);
	settle();
	assert_int_equal(rig.cq->arming, RV_UNARMED);
}
