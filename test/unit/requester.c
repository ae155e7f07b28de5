/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester sends, and how it handles ACKs, NAKs and timeouts. */

#include "rig.h"

RIG_TEST(a_message_is_gathered_and_cut_at_the_mtu)
{
	struct packet packet;

	memcpy(rig.memory, rig.pattern, MEMORY_SIZE);
	POST(1, ROVE_WR_RDMA_WRITE_WITH_IMM, LIST(SGE(0, 1), SGE(1, 0), SGE(1, 300), SGE(301, 272)),
	     .remote_addr = 0x1122334455667788, .rkey = 0xabcd, .imm_data = htobe32(42));
	packet = expect(RV_WRITE_FIRST, 0);
	assert_int_equal(packet.qpn, PEER_QPN);
	assert_int_equal(packet.va, 0x1122334455667788);
	assert_int_equal(packet.rkey, 0xabcd);
	assert_int_equal(packet.dma_len, 573);
	assert_memory_equal(packet.payload, rig.pattern, MTU);
	assert_memory_equal(expect(RV_WRITE_MIDDLE, 1).payload, rig.pattern + MTU, MTU);
	packet = expect(RV_WRITE_LAST_IMM, 2);
	assert_true(packet.ack_req);
	assert_int_equal(packet.imm, 42);
	assert_int_equal(packet.len, 61);
	assert_memory_equal(packet.payload, rig.pattern + 2 * MTU, 61);

	GIVE_ANSWER(RV_ACK, 1);
	expect_no_completion();
	GIVE_ANSWER(RV_ACK, 2);
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).opcode, ROVE_WC_RDMA_WRITE);
}

RIG_TEST(inline_data_is_taken_during_the_call)
{
	char text[] = "abcdef";

	POST(1, ROVE_WR_SEND, LIST({(uintptr_t)text + 4, 2, 0}, {(uintptr_t)text, 3, 0}),
	     .flags = ROVE_SEND_INLINE);
	forget_sent();
	memset(text, 0, sizeof(text));
	pass_time(TIMEOUT_NS + SLACK);
	assert_memory_equal(expect(RV_SEND_ONLY, 0).payload, "efabc", 5);
}

RIG_TEST(only_signalled_requests_complete)
{
	rig.init.flags = 0;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND, .flags = ROVE_SEND_SIGNALED);
	POST(3, ROVE_WR_SEND);
	GIVE_ANSWER(RV_ACK, 2);
	expect_completion(2, ROVE_WC_SUCCESS);
	expect_no_completion();
}

RIG_TEST(the_window_is_bounded_and_moves_with_each_ack)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, MEMORY_SIZE)));
	settle();
	assert_int_equal(sent(), RV_RC_WINDOW);
	forget_sent();
	GIVE_ANSWER(RV_ACK, 9);
	assert_int_equal(sent(), 10);
}

RIG_TEST(a_sequence_nak_resends_from_its_psn_once)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND, LIST(SGE(0, 3 * MTU)));
	forget_sent();
	GIVE_ANSWER(RV_NAK_SEQUENCE, 2);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect(RV_SEND_MIDDLE, 2);
	expect(RV_SEND_LAST, 3);
	GIVE_ANSWER(RV_NAK_SEQUENCE, 2);
	expect_silence();
}

RIG_TEST(silence_uses_up_the_retries_and_says_so)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND);
	for (int tries = 0; tries <= rig.attr.retry_cnt; tries++) {
		expect(RV_SEND_ONLY, 0);
		expect(RV_SEND_ONLY, 1);
		pass_time(TIMEOUT_NS - 1);
		expect_silence();
		expect_no_completion();
		pass_time(SLACK);
	}
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
	expect_completion(2, ROVE_WC_WR_FLUSH_ERR);
	expect_failed("no packet at all came from QP 0x123456 on this machine");
}

RIG_TEST(retry_exceeded_tells_of_icrc_errors)
{
	struct frame frame;

	POST(1, ROVE_WR_SEND);
	make_frame(&frame, (struct packet){.opcode = RV_ACKNOWLEDGE});
	frame.data[frame.len - 1] ^= 1;
	queue_frame(&frame);
	for (int tries = 0; tries <= rig.attr.retry_cnt; tries++)
		pass_time(TIMEOUT_NS + SLACK);
	expect_failed("1 packets came with ICRC errors");
}

RIG_TEST(progress_reloads_both_retry_counts)
{
	for (uint32_t psn = 0; psn < 5; psn++) {
		POST(psn, ROVE_WR_SEND);
		for (int tries = 0; tries < rig.attr.rnr_retry; tries++) {
			GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, psn);
			pass_time(RNR_DELAY_NS + SLACK);
		}
		for (int tries = 0; tries < rig.attr.retry_cnt; tries++)
			pass_time(TIMEOUT_NS + SLACK);
		GIVE_ANSWER(RV_ACK, psn);
		expect_completion(psn, ROVE_WC_SUCCESS);
	}
}

RIG_TEST(a_timeout_of_zero_never_resends)
{
	rig.attr.timeout = 0;
	rig_connect(rig.qp, PEER_QPN);
	POST(1, ROVE_WR_SEND);
	pass_time(UINT64_C(1) << 50);
	assert_int_equal(sent(), 1);
}

RIG_TEST(a_sequence_nak_does_not_cut_an_rnr_delay_short)
{
	POST(1, ROVE_WR_SEND);
	forget_sent();
	GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
	GIVE_ANSWER(RV_NAK_SEQUENCE, 0);
	pass_time(RNR_DELAY_NS - 1);
	expect_silence();
	pass_time(SLACK);
	expect(RV_SEND_ONLY, 0);
}

TEST(rnr_timer_codes_are_those_of_the_specification)
{
	static const uint32_t microseconds[32] = {
		655360, 10,    20,    30,    40,    60,	    80,	    120,    160,    240,    320,
		480,	640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
		20480,	30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	for (uint32_t code = 0; code < 32; code++)
		assert_int_equal(rv_rnr_delay_us(code), microseconds[code]);
}

RIG_TEST(rnr_retries_run_out)
{
	POST(1, ROVE_WR_SEND);
	for (int tries = 0; tries <= rig.attr.rnr_retry; tries++) {
		expect(RV_SEND_ONLY, 0);
		GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
		pass_time(RNR_DELAY_NS + SLACK);
	}
	expect_completion(1, ROVE_WC_RNR_RETRY_EXC_ERR);
	expect_failed("no receive posted");
}

RIG_TEST(copies_of_an_rnr_nak_spend_one_retry)
{
	POST(1, ROVE_WR_SEND);
	for (int copies = 0; copies <= rig.attr.rnr_retry; copies++)
		GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
	expect_no_completion();
}

RIG_TEST(an_rnr_nak_shows_that_the_peer_is_there)
{
	POST(1, ROVE_WR_SEND);
	for (int round = 0; round < 2; round++) {
		for (int tries = 0; tries < rig.attr.retry_cnt; tries++)
			pass_time(TIMEOUT_NS + SLACK);
		GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
		pass_time(RNR_DELAY_NS + SLACK);
	}
	expect_no_completion();
}

RIG_TEST(an_ack_that_overtakes_a_resend_cancels_it)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND);
	forget_sent();
	QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_NAK_SEQUENCE, .psn = 0);
	GIVE_ANSWER(RV_ACK, 0);
	expect(RV_SEND_ONLY, 1);
	expect_silence();
}

RIG_TEST(a_long_message_asks_for_acks_on_its_way)
{
	unsigned int asks = 0;

	POST(1, ROVE_WR_SEND, LIST(SGE(0, MEMORY_SIZE)));
	settle();
	for (uint32_t psn = 0; psn < RV_RC_WINDOW; psn++)
		asks += expect(psn == 0 ? RV_SEND_FIRST : RV_SEND_MIDDLE, psn).ack_req;
	assert_int_equal(asks, RV_RC_WINDOW / RV_RC_ACK_INTERVAL);
}

RIG_TEST(only_the_packet_that_completes_a_receive_is_solicited)
{
	POST(1, ROVE_WR_SEND, LIST(SGE(0, MTU + 1)), .flags = ROVE_SEND_SOLICITED);
	POST(2, ROVE_WR_RDMA_WRITE, .flags = ROVE_SEND_SOLICITED);
	POST(3, ROVE_WR_RDMA_WRITE_WITH_IMM, .flags = ROVE_SEND_SOLICITED);
	assert_false(expect(RV_SEND_FIRST, 0).solicited);
	assert_true(expect(RV_SEND_LAST, 1).solicited);
	assert_false(expect(RV_WRITE_ONLY, 2).solicited);
	assert_true(expect(RV_WRITE_ONLY_IMM, 3).solicited);
}

RIG_TEST(an_rnr_retry_of_seven_is_for_ever)
{
	rig.attr.rnr_retry = 7;
	rig_connect(rig.qp, PEER_QPN);
	POST(1, ROVE_WR_SEND);
	for (int tries = 0; tries < 300; tries++) {
		expect(RV_SEND_ONLY, 0);
		GIVE_ANSWER(RV_RNR_NAK | RNR_TIMER, 0);
		pass_time(RNR_DELAY_NS + SLACK);
	}
	expect_no_completion();
}

RIG_TEST(each_fatal_nak_has_its_status)
{
	static const uint8_t outcomes[][2] = {
		{RV_NAK_INVALID_REQUEST, ROVE_WC_REM_INV_REQ_ERR},
		{RV_NAK_REMOTE_ACCESS, ROVE_WC_REM_ACCESS_ERR},
		{RV_NAK_REMOTE_OPERATION, ROVE_WC_REM_OP_ERR},
		{0x7f, ROVE_WC_BAD_RESP_ERR},
	};

	for (size_t i = 0; i < RTE_DIM(outcomes); i++) {
		rig_connect(rig.qp, PEER_QPN);
		for (int id = 1; id <= 3; id++)
			POST(id, ROVE_WR_SEND);
		GIVE_ANSWER(outcomes[i][0], 1);
		expect_completion(1, ROVE_WC_SUCCESS);
		expect_completion(2, outcomes[i][1]);
		expect_completion(3, ROVE_WC_WR_FLUSH_ERR);
	}
}

RIG_TEST(an_answer_to_what_was_never_sent_is_dropped)
{
	POST(1, ROVE_WR_SEND);
	GIVE_ANSWER(RV_ACK, 1);
	GIVE_ANSWER(RV_NAK_REMOTE_ACCESS, -1);
	assert_int_equal(COUNTER(DROP_STALE_RESPONSE), 2);
	expect_no_completion();
}

RIG_TEST(a_wrong_lkey_fails_its_request_in_order)
{
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND, LIST(SGE(MEMORY_SIZE - 4, 8)));
	POST(3, ROVE_WR_SEND);
	settle();
	expect(RV_SEND_ONLY, 0);
	expect_silence();
	expect_no_completion();
	GIVE_ANSWER(RV_ACK, 0);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_completion(2, ROVE_WC_LOC_PROT_ERR);
	expect_completion(3, ROVE_WC_WR_FLUSH_ERR);
}

RIG_TEST(requests_wait_for_room_on_the_link)
{
	rig.blocked = true;
	POST(1, ROVE_WR_SEND);
	settle();
	rig.blocked = false;
	settle();
	expect(RV_SEND_ONLY, 0);
	assert_int_equal(COUNTER(RETRANSMITS), 0);
}

RIG_TEST(waiting_behind_others_on_a_link_that_moves_spends_no_retry)
{
	rig.blocked = true;
	POST(1, ROVE_WR_SEND);
	for (int round = 0; round < 20; round++) {
		COUNTER(TX_PACKETS)++;
		pass_time(TIMEOUT_NS + SLACK);
	}
	expect_no_completion();
	for (int round = 0; round <= rig.attr.retry_cnt; round++)
		pass_time(TIMEOUT_NS + SLACK);
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
}

static uint16_t
source_port_with(uint32_t flow_label)
{
	rig.attr.av.flow_label = flow_label;
	rig_connect(rig.qp, PEER_QPN);
	POST(1, ROVE_WR_SEND);
	return be16toh(rv_load16(take_sent()->data + FRAME_UDP));
}

RIG_TEST(the_udp_source_port_is_the_one_that_linux_chooses)
{
	uint64_t label = (uint64_t)rove_qp_num(rig.qp) * PEER_QPN;

	assert_int_equal(source_port_with(0x00001), 0xc001);
	assert_int_equal(source_port_with(0x12345), 0xe341);
	assert_int_equal(source_port_with(0xfffff), 0xffc0);
	/* With no label, it folds the product of the QP numbers into one. */
	label ^= label >> 20;
	label ^= label >> 40;
	assert_int_equal(source_port_with(0),
			 0xc000 | ((label ^ (label & 0xfffff) >> 14) & 0x3fff));
}
