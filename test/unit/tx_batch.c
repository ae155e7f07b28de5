/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that are queued together leave just as they would one by one. */

#include "rig.h"

#define COUNT (RV_RC_WINDOW + 20)

/* Runs of similar requests, with each kind of break between them. */
static void
post_nth(unsigned int n)
{
	static const uint16_t opcodes[] = {ROVE_WR_SEND, ROVE_WR_RDMA_WRITE, ROVE_WR_SEND_WITH_IMM};
	static const uint32_t lengths[] = {16, 13, MTU, 0};
	uint32_t length = lengths[n / 11 % RTE_DIM(lengths)];
	uint16_t flags = (n % 7 == 0 ? ROVE_SEND_SIGNALED : 0) |
			 (n % 29 == 3 ? ROVE_SEND_SOLICITED : 0) |
			 (n / 6 % 2 && length <= 16 ? ROVE_SEND_INLINE : 0);

	if (n % 31 == 26 && length > 0)
		POST(n, opcodes[n / 17 % 3], LIST(SGE(n, 1), SGE(999, length - 1)), .flags = flags);
	else
		POST(n, opcodes[n / 17 % 3], LIST(SGE(n, length)), .flags = flags, .rkey = n,
		     .remote_addr = ~(uint64_t)n);
}

static void
use_deep_queue(uint32_t flags)
{
	rig.init.max_send_wr = COUNT;
	rig.init.flags = flags;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	memcpy(rig.memory, rig.pattern, MEMORY_SIZE);
}

static void
compare_with_single_posts(uint32_t flags)
{
	static struct frame single[RV_RC_WINDOW];

	use_deep_queue(flags);
	for (unsigned int n = 0; n < RV_RC_WINDOW; n++) {
		post_nth(n);
		settle();
		single[n] = *take_sent();
	}
	rig_connect(rig.qp, PEER_QPN);
	rig.blocked = true;
	for (unsigned int n = 0; n < COUNT; n++)
		post_nth(n);
	rig.blocked = false;
	settle();
	assert_int_equal(sent(), RV_RC_WINDOW);
	assert_int_equal(COUNTER(TX_PACKETS), 2 * RV_RC_WINDOW);
	for (unsigned int n = 0; n < RV_RC_WINDOW; n++) {
		const struct frame *frame = take_sent();

		assert_int_equal(frame->len, single[n].len);
		assert_memory_equal(frame->data, single[n].data, frame->len);
	}
}

RIG_TEST(the_frames_are_the_same)
{
	compare_with_single_posts(0);
}

RIG_TEST(the_same_frames_ask_for_lazy_acks)
{
	compare_with_single_posts(ROVE_QP_LAZY_ACKS);
}

static void
queue_sends(unsigned int count, unsigned int bad)
{
	rig.blocked = true;
	for (unsigned int n = 0; n < count; n++)
		POST(n, ROVE_WR_SEND, LIST(SGE(n == bad ? MEMORY_SIZE - 4 : n, 8)));
	rig.blocked = false;
}

RIG_TEST(a_batch_stops_at_memory_outside_its_key)
{
	queue_sends(6, 3);
	settle();
	assert_int_equal(sent(), 3);
	GIVE_ANSWER(RV_ACK, 2);
	for (unsigned int n = 0; n < 3; n++)
		expect_completion(n, ROVE_WC_SUCCESS);
	expect_completion(3, ROVE_WC_LOC_PROT_ERR);
}

RIG_TEST(a_batch_resumes_where_the_link_was_full)
{
	queue_sends(8, 8);
	rig.room = 3;
	settle();
	assert_int_equal(sent(), 3);
	rig.room = 5;
	settle();
	for (unsigned int n = 0; n < 8; n++)
		expect(RV_SEND_ONLY, n);
	GIVE_ANSWER(RV_NAK_SEQUENCE, 2);
	rig.room = 6;
	settle();
	assert_int_equal(COUNTER(RETRANSMITS), 6);
}

RIG_TEST(a_list_is_posted_as_its_requests_would_be_singly)
{
	struct rove_sge sges[] = {SGE(0, 8), SGE(8, 8), {.length = RV_MAX_MESSAGE + 1}};
	struct rove_send_wr list[DEPTH + 1];

	for (unsigned int odd = 0; odd < 4 * DEPTH; odd++) {
		rig_connect(rig.qp, PEER_QPN);
		for (unsigned int n = 0; n <= DEPTH; n++)
			list[n] = (struct rove_send_wr){n,
							{sges},
							1,
							ROVE_WR_RDMA_WRITE_WITH_IMM,
							.imm_data = n,
							.rkey = ~n,
							.remote_addr = 3 * n};
		list[odd / 4].num_sge += odd % 4 == 1;
		list[odd / 4].sg_list += odd % 4 == 2 ? 2 : 0;
		list[odd / 4].flags = odd % 4 == 3 ? 1 << 14 : 0;
		if (odd / 4 == 0 && odd % 4 >= 2)
			continue;
		assert_int_equal(rove_post_send(rig.qp, list, DEPTH + 1),
				 odd % 4 < 2 ? DEPTH : odd / 4);
		settle();
		for (unsigned int n = 0; sent() > 0; n++) {
			struct packet packet = expect(RV_WRITE_ONLY_IMM, n);

			assert_true(packet.va == 3 * n && packet.rkey == ~n &&
				    be32toh(packet.imm) == n);
			assert_int_equal(packet.len, 8 * list[n].num_sge);
		}
	}
}
