/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain channels: with each other, and with a peer that has only verbs and doc/channel.md. */

#include <arpa/inet.h>

#include <rte_cycles.h>

#include "raw_peer.h"

#define TAG 0x45746831 /* "Eth1" */
#define PLAIN .plain_tag = TAG, .max_message = 400000
#define SERVED (&service.ends[0])

/* All that net_rove 0.1.0 sends. */
struct hello {
	char tag[4];
	uint32_t received;
	uint64_t session;
};

/* Connects with one receive posted, and returns the event that ends the handshake. */
static uint32_t
call(struct hello ours)
{
	return call_service(&ours, sizeof(ours), 1);
}

static struct hello
reply(void)
{
	struct hello theirs;

	memcpy(&theirs, answer.private_data, sizeof(theirs));
	return theirs;
}

static void
put(const char *text)
{
	memcpy(B->memory + strlen(text), text, strlen(text));
	POST_SEND(qp, .opcode = ROVE_WR_SEND, .num_sge = 1,
		  .sg_list = SGE(B, strlen(text), strlen(text)));
}

static void
expect_message(const char *text)
{
	struct rove_wc wc = {0};

	STEP_UNTIL(rove_cq_poll(B->cqs[0], &wc, 1) == 1 && wc.opcode == ROVE_WC_RECV);
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	assert_int_equal(wc.byte_len, strlen(text));
	assert_int_equal(wc.flags & ROVE_WC_WITH_IMM, 0);
	assert_memory_equal(B->memory + INBOX(0), text, strlen(text));
}

WIRE_TEST(a_verbs_program_needs_only_the_tag_and_can_resume_by_counting_messages)
{
	struct hello first;

	START_SERVICE("", PLAIN, .plain_greeting = 0x01020304);
	OPEN(B, .spec = "");
	assert_int_equal(call((struct hello){{'E', 't', 'h', '2'}, 0, 0}), ROVE_CM_EVENT_REJECTED);
	assert_int_equal(call((struct hello){{'E', 't', 'h', '1'}, 0, 0}),
			 ROVE_CM_EVENT_ESTABLISHED);
	first = reply();
	assert_memory_equal(answer.private_data, "Eth1\0\0\0\0", 8);
	assert_memory_equal(answer.private_data + 16, "\1\2\3\4\0\x06\x1a\x80", 8);
	assert_true(first.session != 0);

	/* The second echo finds no receive, and so stays unconfirmed. */
	put("a");
	put("second");
	expect_message("a");
	STEP_UNTIL(SERVED->received == 2);
	first.received = htonl(1);
	assert_int_equal(call(first), ROVE_CM_EVENT_ESTABLISHED);
	assert_int_equal(ntohl(reply().received), 2);
	assert_int_equal(reply().session, first.session);
	expect_message("second");
	assert_int_equal(SERVED->events[ROVE_CHANNEL_RESET], 0);

	/* A count that includes a message which was never sent begins a new session. */
	hang_up();
	STEP_UNTIL(!info_of(SERVED).up);
	assert_int_equal(rove_channel_send(SERVED->channel, &(struct iovec){NULL, 0}, 1), 1);
	first.received = htonl(3);
	assert_int_equal(call(first), ROVE_CM_EVENT_ESTABLISHED);
	assert_true(reply().session != first.session && reply().received == 0);
	STEP_UNTIL(SERVED->events[ROVE_CHANNEL_RESET] == 1);
}

/* The listener's SEND reaches the client's QP before the group has read the reply. */
ENDS_TEST(a_listener_that_speaks_another_protocol_leaves_no_message)
{
	struct rove_cm_event event;
	struct rove_cm_id *listener;
	struct rove_qp *foreign;
	struct end *client;

	OPEN(A, .spec = "");
	START_CLIENTS("", PLAIN);
	assert_ok(rove_cm_create(A->device, NULL, &listener));
	assert_ok(rove_cm_bind(listener, service_address()) ?: rove_cm_listen(listener, 0));
	client = add_client(64, 0);
	PUMP_UNTIL(rove_cm_poll(A->device, &event) == 1);
	assert_ok(rove_cm_attach(event.id, foreign = CREATE_QP(A, 0, 0)));
	assert_ok(rove_cm_accept(event.id, NULL));
	POST_SEND(foreign, .opcode = ROVE_WR_SEND, .num_sge = 1, .sg_list = SGE(A, 0, 5));
	await_ok(A, 0);
	client->deaf = true;
	STEP_UNTIL(client->last.status == -EPROTO);
	assert_int_equal(rove_channel_peek(client->channel), -EAGAIN);
	assert_ok(rove_cm_destroy(event.id) ?: rove_cm_destroy(listener));
}

/* The peer's counts and sessions are nearly right, and some of its SENDs are too long. */
WIRE_TEST(a_peer_that_breaks_the_rules_disturbs_no_other_channel)
{
	struct hello hello = {{'E', 't', 'h', '1'}, 0, 0};
	unsigned int seed = 1;
	struct end *honest;

	START_SERVICE("", .plain_tag = TAG, .max_message = 100, .plain_sends = 2,
		      .plain_receives = 2, .max_channels = 2);
	START_CLIENTS("", PLAIN);
	honest = add_client(64, 1);
	STEP_UNTIL(all_echoed());
	assert_int_equal(rove_channel_check_send(honest->channel, 101), -EMSGSIZE);
	assert_says(rove_last_error(), "limit of 100");
	for (int round = 0; round < 200; round++) {
		hello.received = htonl(rand_r(&seed) % 5 - 1);
		hello.session ^= rand_r(&seed) % 8 == 0;
		if (call(hello) == ROVE_CM_EVENT_ESTABLISHED) {
			hello.session = reply().session;
			for (int i = rand_r(&seed) % 4; i > 0; i--)
				POST_SEND(qp, .num_sge = 1,
					  .sg_list = SGE(B, 0, rand_r(&seed) % 3 * 60),
					  .opcode = i == 3 ? ROVE_WR_RDMA_WRITE_WITH_IMM :
							     ROVE_WR_SEND);
		}
		honest->to_send++;
		run_client(honest);
		STEP_UNTIL(all_echoed());
		assert_ok(rove_qp_modify(qp, ATTR(rove_qp_attr, ROVE_QPS_RESET), ROVE_QP_STATE));
	}
	assert_int_equal(info_of(honest).connections, 1);
	assert_true(service.ends[1].events[ROVE_CHANNEL_RESET] > 0 && service.ends[1].received > 0);
}

ENDS_TEST(messages_arrive_once_and_in_order_across_suspensions)
{
	struct end *client;

	START_SERVICE("", PLAIN, .plain_sends = 4, .plain_receives = 2, .plain_greeting = 7);
	START_CLIENTS("", PLAIN, .plain_sends = 8, .plain_receives = 4, .retry_ms = 1);
	client = add_client(0, 100);
	for (unsigned int round = 1; round <= 4; round++) {
		struct rove_channel_group *group = round % 2 ? service.group : clients.group;

		STEP_UNTIL(client->received >= round * UINT64_C(20) && info_of(client).up);
		rove_channel_group_suspend(group, 1);
		STEP_UNTIL(!info_of(client).up && !info_of(SERVED).up);
		if (group == service.group)
			STEP_UNTIL(client->last.status == -EHOSTDOWN);
		rove_channel_group_suspend(group, 0);
	}
	STEP_UNTIL(all_echoed());
	assert_int_equal(info_of(client).connections, 5);
	assert_int_equal(info_of(client).plain_greeting, 7);
	assert_int_equal(client->events[ROVE_CHANNEL_RESET] + SERVED->events[ROVE_CHANNEL_RESET],
			 0);
}

ENDS_TEST(a_restart_of_the_listener_names_the_unconfirmed_messages)
{
	struct iovec message = {(char[]){"late"}, 4};
	struct rove_channel_event event = {0};
	struct end *client;

	START_BOTH("", PLAIN, .keepalive_ms = 20, .retry_ms = 1);
	client = add_client(64, 3);
	STEP_UNTIL(all_echoed() && info_of(client).unconfirmed == 0);
	kill_side(&service);
	assert_int_equal(rove_channel_send(client->channel, (struct iovec[]){message, message}, 2),
			 2);
	START_SERVICE("", PLAIN);
	STEP_UNTIL(client->events[ROVE_CHANNEL_RESET] == 1);
	event = client->last;
	assert_int_equal(event.type, ROVE_CHANNEL_RESET);
	assert_int_equal(event.first_unconfirmed, 3);
	assert_int_equal(event.unconfirmed, 2);
	client->to_send++;
	STEP_UNTIL(all_echoed());
	assert_int_equal(SERVED->received, 1);
}

ENDS_TEST(a_new_client_takes_the_place_of_one_that_is_down_and_its_messages_stay)
{
	struct end *first, *second;

	START_SERVICE("", PLAIN, .max_channels = 1);
	START_CLIENTS("", PLAIN, .retry_ms = 1);
	first = add_client(64, 0);
	STEP_UNTIL(service.count == 1);
	SERVED->deaf = first->deaf = true;
	second = add_client(64, 0);
	STEP_UNTIL(second->last.status == -ENOSPC);

	/* Closing delivers what the channel has accepted. */
	assert_int_equal(rove_channel_send(first->channel, &(struct iovec){(char[]){"bye"}, 3}, 1),
			 1);
	assert_ok(rove_channel_close(first->channel));
	STEP_UNTIL(info_of(second).up && SERVED->events[ROVE_CHANNEL_RESET] == 1);
	assert_int_equal(service.count, 1);
	assert_int_equal(rove_channel_peek(SERVED->channel), 3);
	assert_int_equal(rove_channel_receive(SERVED->channel, &(struct iovec){NULL, 0}, 1),
			 -EMSGSIZE);
}

ENDS_TEST(wrong_attributes_lengths_and_tags_are_refused)
{
	struct rove_channel_group *group;
	struct end *client;

	START_SERVICE("", 0);
	START_CLIENTS("", PLAIN);
	client = add_client(64, 0);
	assert_int_equal(rove_channel_check_send(client->channel, 400001), -EMSGSIZE);
	assert_says(rove_last_error(), "limit of 400000");
	STEP_UNTIL(client->last.status == -EPROTO);
	assert_says(rove_channel_error(client->channel), "another protocol");
	assert_int_equal(
		rove_channel_group_create(A->device, ATTR(rove_channel_group_attr, PLAIN), &group),
		-EINVAL);
	assert_says(rove_last_error(), "need a pool");
	assert_int_equal(rove_channel_group_create(
				 A->device,
				 ATTR(rove_channel_group_attr, A->pool, PLAIN, .plain_sends = 3),
				 &group),
			 -EINVAL);
	assert_says(rove_last_error(), "plain_sends is 3");
}
