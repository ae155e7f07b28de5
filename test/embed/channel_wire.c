/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer that has only verbs and doc/channel.md, and that keeps the protocol or breaks it. */

#include <arpa/inet.h>

#include <rte_cycles.h>

#include "raw_peer.h"

#define SESSION 0x1122334455667788
#define RECEIVES 16
#define WINDOW 16384

/* What the service has sent on this connection. */
static uint8_t stream[4096];
static uint32_t stream_len, last_credit;

struct hello {
	char magic[4];
	uint32_t flags;
	uint64_t session, received;
	uint32_t credit, max_message, attempt, reserved;
};

static struct hello
hello(uint32_t attempt, uint64_t received, uint32_t credit)
{
	return (struct hello){
		{'R', 'C', 'h', '1'}, htonl(attempt > 1), htobe64(SESSION), htobe64(received),
		htonl(credit),	      htonl(100000),	  htonl(attempt),   0};
}

/* A well-behaved client runs beside the peer, on the same guest. */
static void
start(void)
{
	START_BOTH("", 0);
	add_client(64, 1);
	STEP_UNTIL(all_echoed());
}

#define PEER (&service.ends[1])

/* Returns the event that ends the handshake. */
static uint32_t
call(struct hello ours)
{
	stream_len = last_credit = 0;
	return call_service(&ours, sizeof(ours), RECEIVES);
}

static void
expect_refusal(struct hello ours, uint8_t reason)
{
	assert_int_equal(call(ours), ROVE_CM_EVENT_REJECTED);
	assert_memory_equal(answer.private_data, ((uint8_t[]){'R', 'C', 'h', '1', 0, 0, 0, reason}),
			    8);
}

/* Returns true if it has taken the completion of a SEND. */
static bool
take_completion(void)
{
	struct rove_wc wc;

	if (rove_cq_poll(B->cqs[0], &wc, 1) != 1)
		return false;
	if (wc.opcode != ROVE_WC_RECV || wc.status != ROVE_WC_SUCCESS)
		return wc.opcode == ROVE_WC_SEND;
	assert_true(stream_len + wc.byte_len <= sizeof(stream));
	memcpy(stream + stream_len, B->memory + INBOX(wc.wr_id), wc.byte_len);
	stream_len += wc.byte_len;
	if (wc.flags & ROVE_WC_WITH_IMM)
		last_credit = ntohl(wc.imm_data);
	return false;
}

static void
put(const void *bytes, uint32_t len)
{
	memcpy(B->memory, bytes, len);
	POST_SEND(qp, .opcode = ROVE_WR_SEND, .sg_list = SGE(B, 0, len), .num_sge = 1);
	STEP_UNTIL(take_completion());
}

static void
expect_stream(const char *bytes, uint32_t len)
{
	STEP_UNTIL((take_completion(), stream_len >= len));
	assert_int_equal(stream_len, len);
	assert_memory_equal(stream, bytes, len);
}

static void
expect_breach(const char *words)
{
	STEP_UNTIL(PEER->events[ROVE_CHANNEL_CLOSED] > 0);
	assert_int_equal(PEER->last.status, -EPROTO);
	assert_says(rove_channel_error(PEER->channel), words);
	clients.ends[0].to_send++;
	run_client(&clients.ends[0]);
	STEP_UNTIL(all_echoed());
	assert_int_equal(clients.ends[0].events[ROVE_CHANNEL_RESET], 0);
}

WIRE_TEST(a_verbs_program_can_be_the_peer)
{
	struct hello expected = hello(1, 0, WINDOW);

	start();
	assert_int_equal(call(hello(1, 0, 6)), ROVE_CM_EVENT_ESTABLISHED);
	expected.max_message = htonl(LONGEST);
	assert_memory_equal(answer.private_data, &expected, sizeof(expected));

	/* Records may be cut anywhere, and the service stops at our credit. */
	put("\0\0", 2);
	put("\0\5hello\0\0\0\0\0\0\0\2h", 16);
	expect_stream("\0\0\0\5he", 6);
	POST_SEND(qp, .opcode = ROVE_WR_SEND_WITH_IMM, .imm_data = htonl(1000));
	expect_stream("\0\0\0\5hello\0\0\0\0", 13);

	/* Each stream goes on from the byte at which it broke off. */
	assert_int_equal(call(hello(2, 13, 1000)), ROVE_CM_EVENT_ESTABLISHED);
	assert_int_equal(be64toh(((struct hello *)answer.private_data)->received), 18);
	put("i", 1);
	expect_stream("\0\0\0\2hi", 6);
	put("\xff\xff\xff\xff", 4);
	STEP_UNTIL(PEER->events[ROVE_CHANNEL_CLOSED] > 0);
	assert_int_equal(PEER->last.status, 0);
}

WIRE_TEST(credit_covers_a_long_message_once_it_has_memory)
{
	start();
	call(hello(1, 0, 0));
	put((uint32_t[]){htonl(100000)}, 4);
	STEP_UNTIL((take_completion(), last_credit != 0));
	assert_int_equal(last_credit, 4 + 100000 + WINDOW);
}

WIRE_TEST(wrong_requests_are_refused_with_a_reason)
{
	struct hello foreign = hello(1, 0, 0);

	start();
	foreign.magic[3] = '2';
	expect_refusal(foreign, 1);
	expect_refusal(hello(2, 0, 0), 2);
	assert_int_equal(service.count, 1);
	assert_int_equal(call(hello(1, 0, 0)), ROVE_CM_EVENT_ESTABLISHED);
	assert_int_equal(call(hello(3, 0, 0)), ROVE_CM_EVENT_ESTABLISHED);
	expect_refusal(hello(2, 0, 0), 3);
	expect_refusal(hello(4, 1, 0), 1);
	expect_breach("impossible offset");
}

WIRE_TEST(a_message_over_the_limit_ends_only_its_channel)
{
	start();
	call(hello(1, 0, 0));
	put((uint32_t[]){htonl(100001)}, 4);
	expect_breach("a message of 100001 bytes, and the limit is 100000");
}

WIRE_TEST(sending_beyond_the_credit_ends_only_its_channel)
{
	static const uint8_t empty_records[1024];

	start();
	call(hello(1, 0, 0));
	STEP_UNTIL(service.count == 2);
	PEER->deaf = true;
	for (int i = 0; i < WINDOW / 1024; i++)
		put(empty_records, sizeof(empty_records));
	assert_true(info_of(PEER).up);
	put("", 1);
	expect_breach("more than its credit");
}

WIRE_TEST(a_send_that_fails_the_qp_takes_only_its_channel_down)
{
	start();
	call(hello(1, 0, 0));
	put(pattern, 4097);
	STEP_UNTIL(PEER->events[ROVE_CHANNEL_DOWN] > 0);
	assert_int_equal(PEER->last.status, -ECONNABORTED);
	assert_says(rove_channel_error(PEER->channel), "longer than the receive");
}
