/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels between two guests: delivery, reconnection, restarts, and sharing one pool. */

#include <stdlib.h>

#include <rte_cycles.h>

#include "ends.h"

/* Short enough for quick tests. A needless reconnection on a loaded machine does no harm. */
#define QUICK .keepalive_ms = 20
#define UP(end) ((end)->events[ROVE_CHANNEL_UP])
#define CLOSED(end) ((end)->events[ROVE_CHANNEL_CLOSED] > 0)
#define RESETS(end) ((end)->events[ROVE_CHANNEL_RESET])
#define FIRST (&service.ends[0])

static int
send_bytes(const struct end *end, size_t length)
{
	return rove_channel_send(end->channel, &(struct iovec){pattern, length}, 1);
}

ENDS_TEST(messages_of_every_length_arrive_in_order_without_an_rnr_nak)
{
	START_BOTH("", 0);
	add_client(0, 200);
	add_client(0, 100);
	add_client(1, 20000);
	STEP_UNTIL(all_echoed() && info_of(&clients.ends[0]).unconfirmed == 0);
	assert_int_equal(info_of(&clients.ends[0]).sent, 200);
	assert_int_equal(info_of(&clients.ends[0]).received, 200);
	assert_int_equal(counter(A, "tx_rnr_naks") + counter(B, "tx_rnr_naks"), 0);
}

ENDS_TEST(the_smallest_window_carries_them_over_a_lossy_link)
{
	START_BOTH("loss=0.03", .window = 1024);
	add_client(0, 70);
	STEP_UNTIL(all_echoed());
}

ENDS_TEST(a_client_may_start_before_its_service)
{
	struct end *client;

	OPEN(A, 0);
	START_CLIENTS("", QUICK);
	client = add_client(64, 1);
	STEP_UNTIL(client->events[ROVE_CHANNEL_DOWN] > 0 && counter(A, "cm_refused_packets") > 2);
	assert_int_equal(client->events[ROVE_CHANNEL_DOWN], 1);
	assert_int_equal(client->last.status, -ECONNREFUSED);
	assert_says(rove_channel_error(client->channel), "nobody listens");
	assert_int_equal(send_bytes(client, 1), -EAGAIN);

	close_host(A);
	START_SERVICE("", QUICK);
	STEP_UNTIL(all_echoed());
}

/* Each cut falls at another place in the stream, and loses data and acknowledgements alike. */
ENDS_TEST(no_message_is_lost_or_repeated_across_reconnections)
{
	struct end *mixed, *large;

	START_BOTH("", .keepalive_ms = 8, .resume_ms = 100000);
	mixed = add_client(0, UINT64_MAX);
	large = add_client(LONGEST, UINT64_MAX);
	for (unsigned int round = 0; round < 20; round++) {
		STEP_UNTIL(info_of(mixed).up && info_of(large).up);
		for (unsigned int i = 0; i < 3 + 7 * round; i++)
			step();
		cut = true;
		/* In odd rounds the cable may be back before the service has noticed. */
		STEP_UNTIL(!info_of(mixed).up && (round % 2 || !info_of(FIRST).up));
		cut = false;
	}
	mixed->to_send = mixed->sent;
	large->to_send = large->sent;
	STEP_UNTIL(all_echoed());
	assert_true(mixed->received > 50 && large->received > 1);
	assert_true(info_of(mixed).connections > 20);
	assert_int_equal(RESETS(mixed) + RESETS(large), 0);
	assert_int_equal(service.count, 2);
	assert_int_equal(service.ends[0].received + service.ends[1].received,
			 mixed->sent + large->sent);
}

ENDS_TEST(after_a_restart_the_client_learns_which_messages_were_not_confirmed)
{
	struct end *client;

	START_BOTH("", QUICK);
	client = add_client(100, 5);
	STEP_UNTIL(all_echoed() && info_of(client).unconfirmed == 0);
	kill_side(&service);
	for (int i = 0; i < 3; i++)
		assert_int_equal(send_bytes(client, i ? 10 : 50000), 1);
	START_SERVICE("", QUICK);
	STEP_UNTIL(RESETS(client) > 0);
	assert_int_equal(client->last.first_unconfirmed, 5);
	assert_int_equal(client->last.unconfirmed, 3);
	assert_says(rove_channel_error(client->channel), "it has restarted");

	client->to_send = 9;
	STEP_UNTIL(all_echoed());
	assert_int_equal(FIRST->received, 4);
}

ENDS_TEST(whole_messages_of_a_lost_session_can_still_be_read)
{
	struct end *client;

	START_BOTH("", QUICK);
	client = add_client(5000, 4);
	client->deaf = true;
	/* The window takes three echoes, and a part of the fourth. */
	STEP_UNTIL(service.count == 1 && FIRST->received == 4 && info_of(FIRST).unconfirmed == 1 &&
		   rove_channel_group_timeout(service.group) == -1);
	kill_side(&service);
	START_SERVICE("", QUICK);
	STEP_UNTIL(RESETS(client) > 0 && info_of(client).up);
	client->deaf = false;
	run_client(client);
	assert_int_equal(client->received, 3);

	client->sent = 3;
	run_client(client);
	STEP_UNTIL(all_echoed());
}

ENDS_TEST(a_service_gives_up_a_client_that_does_not_come_back)
{
	START_BOTH("", QUICK, .resume_ms = 100);
	add_client(64, 1);
	STEP_UNTIL(all_echoed() && info_of(FIRST).unconfirmed == 0);
	kill_side(&clients);
	assert_int_equal(send_bytes(FIRST, 20000), 1);
	STEP_UNTIL(CLOSED(FIRST));
	assert_int_equal(FIRST->last.status, -ETIMEDOUT);
	assert_true(FIRST->last.first_unconfirmed == 1 && FIRST->last.unconfirmed == 1);
	assert_says(rove_channel_error(FIRST->channel), "has not come back within 100 ms");
	assert_refused(send_bytes(FIRST, 1), EPIPE, "has ended");
	assert_refused(rove_channel_peek(FIRST->channel), EPIPE, "has ended");
}

ENDS_TEST(closing_delivers_what_was_accepted_and_then_tells_the_peer)
{
	struct end *client;

	START_BOTH("", 0);
	client = add_client(64, 0);
	STEP_UNTIL(UP(client) && service.count == 1);
	assert_int_equal(send_bytes(client, 500000), 1);
	assert_int_equal(send_bytes(client, 10), 1);
	assert_ok(rove_channel_close(client->channel));
	STEP_UNTIL(CLOSED(FIRST));
	assert_int_equal(FIRST->last.status, 0);
	/* The service answers no more once the channel has ended, but it can still read. */
	while (rove_channel_receive(FIRST->channel, &(struct iovec){A->memory, MEMORY_SIZE}, 1) ==
	       1)
		;
	assert_int_equal(info_of(FIRST).received, 2);
	assert_ok(rove_channel_close(FIRST->channel));
	STEP_UNTIL(rove_channel_group_timeout(clients.group) == -1);
}

ENDS_TEST(the_ends_agree_on_the_lower_limit_and_the_sender_enforces_it)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(B->pool);
	struct iovec burst[] = {{pattern, 1000}, {pattern, 1001}};
	struct end *client;

	START_SERVICE("", .max_message = 1000);
	START_CLIENTS("", 0);
	client = add_client(64, 0);
	client->deaf = true;
	STEP_UNTIL(UP(client));
	assert_int_equal(info_of(client).max_message, 1000);
	assert_int_equal(rove_channel_send(client->channel, burst, 2), 1);
	assert_refused(send_bytes(client, 1001), EMSGSIZE,
		       "1001 bytes is over the channel's limit of 1000");
	mbuf->pkt_len = 1;
	assert_refused(rove_channel_send_mbufs(client->channel, &mbuf, 1), EINVAL, "pkt_len");
	rte_pktmbuf_free(mbuf);

	STEP_UNTIL(rove_channel_peek(client->channel) == 1000);
	assert_refused(rove_channel_receive(client->channel, &(struct iovec){B->memory, 999}, 1),
		       EMSGSIZE, "a message of 1000 bytes");
	assert_int_equal(rove_channel_peek(client->channel), 1000);
}

ENDS_TEST(wrong_attributes_are_refused_with_the_limit)
{
#define CREATE(...) \
	rove_channel_group_create(A->device, ATTR(rove_channel_group_attr, __VA_ARGS__), &group)
	struct rove_channel_group *group;
	struct rove_channel *channel;

	START_SERVICE("", .max_channels = 1);
	assert_refused(CREATE(A->pool, 3 << 20), EINVAL, "the most is 2795520, which a third");
	assert_refused(CREATE(.window = 3000), EINVAL, "power of two from 1024");
	assert_refused(CREATE(.reserved = 1), EINVAL, "reserved");
	assert_refused(rove_channel_listen(service.group, service_address(), NULL), EADDRINUSE, "");
	assert_true(rove_channel_connect(service.group, &(struct sockaddr){.sa_family = AF_UNIX},
					 NULL, &channel) < 0);

	START_CLIENTS("", 0);
	add_client(1, 1);
	STEP_UNTIL(all_echoed());
	add_client(1, 1);
	STEP_UNTIL(clients.ends[1].last.status == -ENOSPC);
	assert_refused(rove_channel_connect(service.group, service_address(), NULL, &channel),
		       ENOSPC, "limit of 1 channels");
	assert_ok(rove_channel_close(FIRST->channel));
	STEP_UNTIL(all_echoed());
}

ENDS_TEST(two_thousand_channels_share_the_pool)
{
	START_BOTH("", .keepalive_ms = 5000);
	for (int i = 0; i < 2000; i++)
		add_client(i % 400 == 0 ? LONGEST : i % 10 == 0 ? 30000 : 700, 3);
	STEP_UNTIL(all_echoed());
	assert_int_equal(service.count, 2000);
	assert_int_equal(counter(A, "no_mbufs") + counter(B, "no_mbufs"), 0);
	assert_int_equal(counter(A, "tx_rnr_naks") + counter(B, "tx_rnr_naks"), 0);
}

/* Each of the deaf has an echo in its own pool, one in the service's, and a request there too. */
ENDS_TEST(clients_that_do_not_read_hold_up_no_other_and_lose_nothing)
{
	START_BOTH("", QUICK, .resume_ms = 100000);
	for (int i = 0; i < 4; i++)
		add_client(LONGEST, 4)->deaf = true;
	add_client(64, 5000)->deaf = true;
	STEP_UNTIL(clients.ends[3].sent == 4);
	add_client(LONGEST, 3);
	add_client(0, 50);
	STEP_UNTIL(all_echoed());

	for (unsigned int i = 0; i < clients.count; i++) {
		clients.ends[i].deaf = false;
		run_client(&clients.ends[i]);
	}
	STEP_UNTIL(all_echoed());
}

static void
overwrite_if_free(struct rte_mempool *pool)
{
	static struct rte_mbuf *mbufs[POOL_SIZE];
	unsigned int count = 0;

	for (; (mbufs[count] = rte_pktmbuf_alloc(pool)) != NULL; count++)
		memset(mbufs[count]->buf_addr, 0xee, mbufs[count]->buf_len);
	rte_pktmbuf_free_bulk(mbufs, count);
}

ENDS_TEST(lost_packets_of_a_spilled_message_are_resent_with_the_right_bytes)
{
	struct end *first, *second;
	struct rte_mbuf **frames;

	START_BOTH("", .keepalive_ms = 10000);
	first = add_client(LONGEST, 1);
	second = add_client(LONGEST, 0);
	STEP_UNTIL(UP(second) && counter(A, "rx_packets") > 500);
	/* The frames that wait at B are the first to be lost. */
	STEP_UNTIL(rove_guest_output(B->device, &frames) > 0);
	cut = true;
	second->to_send = 1;
	run_client(second);
	assert_int_equal(second->sent, 0);
	STEP_UNTIL(second->sent == 1);
	overwrite_if_free(B->pool);
	cut = false;
	STEP_UNTIL(all_echoed());
	assert_int_equal(info_of(first).connections, 1);
	assert_true(counter(B, "retransmits") > 0);
}

ENDS_TEST(short_messages_flow_while_no_long_one_can_be_spilled)
{
	struct end *waiting;

	START_SERVICE("", QUICK, .max_spill = 1, .resume_ms = 100000);
	START_CLIENTS("", QUICK);
	add_client(LONGEST, 3)->deaf = true;
	STEP_UNTIL(clients.ends[0].sent == 3 && info_of(&clients.ends[0]).unconfirmed == 0);
	waiting = add_client(LONGEST, 1);
	add_client(64, 3000);
	add_client(60000, 50);
	STEP_UNTIL(clients.ends[2].received == 3000 && clients.ends[3].received == 50);
	assert_int_equal(waiting->received, 0);

	clients.ends[0].deaf = false;
	run_client(&clients.ends[0]);
	STEP_UNTIL(all_echoed());
}

ENDS_TEST(a_long_message_waits_for_a_pool_that_the_program_has_emptied)
{
	struct rte_mbuf *held[3500];
	struct end *client;

	START_BOTH("", 0);
	assert_ok(rte_pktmbuf_alloc_bulk(A->pool, held, RTE_DIM(held)));
	client = add_client(LONGEST, 1);
	STEP_UNTIL(rove_channel_group_timeout(service.group) == 1 && client->sent == 1);
	add_client(64, 10);
	STEP_UNTIL(clients.ends[1].received == 10);
	assert_int_equal(client->received, 0);
	rte_pktmbuf_free_bulk(held, RTE_DIM(held));
	STEP_UNTIL(all_echoed());
}

/* The port, the guest and the group all draw on A's pool. test/peers kills real processes. */
ENDS_TEST(clients_that_die_within_long_messages_leave_no_mbuf_behind)
{
	unsigned int closed = 0;

	START_SERVICE("", QUICK, .resume_ms = 300);
	for (unsigned int round = 0; round < 10; round++) {
		START_CLIENTS("", QUICK);
		add_client(LONGEST, UINT64_MAX);
		add_client(0, UINT64_MAX);
		STEP_UNTIL(clients.ends[0].received > 0 || RESETS(&clients.ends[0]) > 0);
		for (unsigned int i = 0; i < 13 * round; i++)
			step();
		kill_side(&clients);
	}
	while (closed < service.count) {
		STEP_UNTIL(CLOSED(&service.ends[closed]));
		assert_ok(rove_channel_close(service.ends[closed++].channel));
	}
	/* A guest keeps a reserve, and frames that wait to be sent. */
	STEP_UNTIL(rte_mempool_in_use_count(A->pool) <= 96);
}

ENDS_TEST(a_group_runs_on_any_worker_beside_the_programs_own_ids)
{
	struct rove_cm_event event;

	OPEN(A, .workers = 2);
	assert_ok(rove_channel_group_create(
		A->workers[1], ATTR(rove_channel_group_attr, .pool = A->pool), &service.group));
	assert_ok(rove_channel_listen(service.group, service_address(), NULL));
	START_CLIENTS("", 0);
	add_client(0, 30);
	STEP_UNTIL(rove_cm_poll(A->workers[1], &event) + rove_cm_poll(B->device, &event) != 0 ||
		   all_echoed());
	assert_true(all_echoed());
}
