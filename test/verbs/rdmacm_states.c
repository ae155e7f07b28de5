/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma_cm's calls do in each state of a connection, and which events follow. */

#include <arpa/inet.h>

#include "rdmacm_end.h"

#define LISTENING_TEST(name) TEST_WITH(name, listening_setup, rdmacm_teardown)

static int
listening_setup(void **state)
{
	rdmacm_setup(state);
	listen_at(create(servers), own4);
	return 0;
}

static void
only_on_rove0(const struct rdma_cm_id *id)
{
	if (strcmp(id->verbs->device->name, "rove0") != 0)
		skip();
}

/* Messages arrive in order, so once a new request has been refused, all before it have come. */
static void
await_earlier_messages(void)
{
	union address closed = own4;

	closed.v4.sin_port = htons(19399);
	connect_to(closed, &usual);
	expect(clients, REJECTED, 8);
}

LISTENING_TEST(a_request_that_its_client_gives_up_has_no_event_and_cannot_be_accepted)
{
	struct rdma_cm_id *client = connect_to(own4, &usual), *server = take_request();

	destroy(client);
	await_earlier_messages();
	assert_false(has_event(servers, 50));
	assert_errno(rdma_accept(server, &usual), EINVAL);
	assert_errno(rdma_reject(server, NULL, 0), EINVAL);
}

LISTENING_TEST(a_rejection_has_its_reason_and_only_its_private_data)
{
	struct rdma_cm_event event;

	connect_to(own4, &usual);
	assert_errno(rdma_reject_ece(take_request(), "other", sizeof("other")), 0);
	event = expect(clients, REJECTED, 35);
	assert_int_equal(event.param.conn.private_data_len, 148);
	assert_string_equal(event.param.conn.private_data, "other");
}

LISTENING_TEST(an_accept_that_fails_rejects_the_client)
{
	struct rdma_conn_param param = usual;
	const char data[197] = "";

	connect_to(own4, &usual);
	param.private_data = data;
	param.private_data_len = sizeof(data);
	assert_errno(rdma_accept(take_request(), &param), EINVAL);
	expect(clients, REJECTED, 28);
}

LISTENING_TEST(a_request_needs_no_qp_and_carries_all_its_terms)
{
	struct rdma_conn_param param = {.flow_control = 1,
					.responder_resources = 3,
					.initiator_depth = 2,
					.retry_count = 9,
					.rnr_retry_count = 5};
	struct rdma_cm_event event;

	assert_errno(rdma_connect(resolve(create(clients), own4), &param), 0);
	event = expect(servers, CONNECT_REQUEST, 0);
	param = event.param.conn;
	assert_true(param.qp_num == 0 && param.flow_control == 1 && param.private_data_len == 56);
	assert_true(param.responder_resources == 2 && param.initiator_depth == 3);
	assert_true(param.retry_count == 7 && param.rnr_retry_count == 5);
	assert_errno(rdma_accept(event.id, &(struct rdma_conn_param){.qp_num = 76}), 0);
	assert_errno(rdma_establish(expect(clients, CONNECT_RESPONSE, 0).id), 0);
	expect(servers, ESTABLISHED, 0);
}

LISTENING_TEST(the_servers_depths_hold_at_both_ends)
{
	struct rdma_cm_id *client = connect_to(own4, &usual);

	establish(take_request(),
		  &(struct rdma_conn_param){.responder_resources = 8, .initiator_depth = 4});
	assert_int_equal(attr_for(client, IBV_QPS_RTR).max_dest_rd_atomic, 4);
	assert_int_equal(attr_for(client, IBV_QPS_RTS).max_rd_atomic, 8);
}

LISTENING_TEST(a_qp_allows_reads_only_with_responder_resources)
{
	struct rdma_cm_id *client = add_qp(resolve(create(clients), own4)), *server;

	assert_int_equal(attr_for(client, IBV_QPS_INIT).qp_access_flags, 0);
	assert_errno(rdma_connect(client, &usual), 0);
	server = establish(take_request(), &(struct rdma_conn_param){.responder_resources = 1});
	assert_int_equal(attr_for(client, IBV_QPS_INIT).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
	assert_true(attr_for(server, IBV_QPS_INIT).qp_access_flags & IBV_ACCESS_REMOTE_READ);
}

LISTENING_TEST(disconnecting_does_nothing_to_a_handshake)
{
	struct rdma_cm_id *client = resolve(create(clients), own4);

	assert_errno(rdma_disconnect(client), EINVAL);
	assert_errno(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 77}), 0);
	assert_errno(rdma_disconnect(client), 0);
	assert_errno(rdma_accept(take_request(), &usual), 0);
	expect(clients, CONNECT_RESPONSE, 0);
}

LISTENING_TEST(only_a_server_that_has_accepted_can_be_notified)
{
	struct rdma_cm_id *client = resolve(create(clients), own4), *server;

	assert_errno(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 78}), 0);
	server = take_request();
	assert_errno(rdma_notify(server, IBV_EVENT_COMM_EST), EINVAL);
	assert_errno(rdma_accept(server, &usual), 0);
	expect(clients, CONNECT_RESPONSE, 0);
	assert_errno(rdma_notify(client, IBV_EVENT_COMM_EST), EINVAL);
	assert_errno(rdma_notify(server, IBV_EVENT_COMM_EST), 0);
	expect(servers, ESTABLISHED, 0);
	assert_errno(rdma_notify(server, IBV_EVENT_COMM_EST), EISCONN);
	assert_errno(rdma_establish(client), 0);
	assert_errno(rdma_establish(client), EINVAL);
}

LISTENING_TEST(a_server_can_reject_after_it_has_accepted)
{
	struct rdma_cm_id *client = resolve(create(clients), own4), *server;

	/* Linux 6.12 goes on repeating its reply, and destroying the ID waits a minute for that. */
	only_on_rove0(client);
	assert_errno(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 79}), 0);
	assert_errno(rdma_accept(server = take_request(), &usual), 0);
	expect(clients, CONNECT_RESPONSE, 0);
	assert_errno(rdma_reject(server, "late", sizeof("late")), 0);
	assert_string_equal(expect(clients, REJECTED, 28).param.conn.private_data, "late");
}

LISTENING_TEST(an_id_that_is_destroyed_after_it_has_accepted_rejects_the_client)
{
	struct rdma_cm_id *server;

	assert_errno(rdma_connect(resolve(create(clients), own4),
				  &(struct rdma_conn_param){.qp_num = 80}),
		     0);
	assert_errno(rdma_accept(server = take_request(), &usual), 0);
	expect(clients, CONNECT_RESPONSE, 0);
	destroy(server);
	expect(clients, REJECTED, 28);
}

LISTENING_TEST(a_disconnect_completes_once_the_peer_has_destroyed_its_id)
{
	struct rdma_cm_id *client = connect_to(own4, &usual);
	struct rdma_cm_id *server = establish(take_request(), &usual);

	assert_errno(rdma_disconnect(client), 0);
	expect(servers, DISCONNECTED, 0);
	await_earlier_messages();
	destroy(server);
	expect(clients, DISCONNECTED, 0);
}

LISTENING_TEST(time_wait_ends_soon_after_both_ends_have_disconnected)
{
	struct rdma_cm_id *client = connect_to(own4, &usual);
	struct rdma_cm_id *server = establish(take_request(), &usual);

	assert_errno(rdma_disconnect(client), 0);
	expect(servers, DISCONNECTED, 0);
	assert_errno(rdma_init_qp_attr(server, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT},
				       &(int){0}),
		     EINVAL);
	assert_false(has_event(servers, 700));
	assert_errno(rdma_disconnect(server), 0);
	expect(clients, DISCONNECTED, 0);
	assert_true(has_event(servers, 6000));
	expect(servers, TIMEWAIT_EXIT, 0);
	expect(clients, TIMEWAIT_EXIT, 0);
}

LISTENING_TEST(requests_that_are_reported_leave_the_backlog)
{
	/* Linux passes too, but takes many seconds under emulation. */
	only_on_rove0(resolve_address(create(clients), own4));
	for (uint32_t i = 0; i < 1030; i++) {
		assert_errno(rdma_connect(resolve(create(clients), own4),
					  &(struct rdma_conn_param){.qp_num = 1000 + i}),
			     0);
		expect(servers, CONNECT_REQUEST, 0);
	}
}

LISTENING_TEST(an_id_takes_its_events_to_another_channel)
{
	struct rdma_cm_id *id = create(servers);

	assert_errno(rdma_resolve_addr(id, NULL, &own4.any, TIMEOUT_MS), 0);
	assert_true(has_event(servers, TIMEOUT_MS));
	assert_errno(rdma_migrate_id(id, clients), 0);
	assert_false(has_event(servers, 0));
	assert_true(has_event(clients, 0));
	destroy(id);
	assert_false(has_event(clients, 0));
}

RDMACM_TEST(a_lookup_gives_the_qp_or_the_reason)
{
	struct rdma_cm_id *server;
	struct rdma_ud_param found;

	assert_errno(rdma_connect(add_qp(resolve(create_in(clients, RDMA_PS_UDP), own4)), NULL), 0);
	expect(clients, UNREACHABLE, 1);
	listen_at(create_in(servers, RDMA_PS_UDP), own4);
	assert_errno(rdma_connect(add_qp(resolve(create_in(clients, RDMA_PS_UDP), own4)), NULL), 0);
	assert_errno(rdma_reject(take_request(), "no", sizeof("no")), 0);
	assert_string_equal(expect(clients, UNREACHABLE, 2).param.ud.private_data, "no");
	assert_errno(rdma_connect(add_qp(resolve(create_in(clients, RDMA_PS_UDP), own4)), NULL), 0);
	assert_errno(rdma_accept(server = take_request(), NULL), 0);
	found = expect(clients, ESTABLISHED, 0).param.ud;
	assert_true(found.qp_num == server->qp->qp_num && found.qkey == RDMA_UDP_QKEY);
	assert_errno(rdma_disconnect(server), 0);
}

RDMACM_TEST(a_request_for_another_transport_is_rejected_as_by_the_program)
{
	struct rdma_addrinfo peer = {.ai_qp_type = IBV_QPT_UC,
				     .ai_port_space = RDMA_PS_IB,
				     .ai_dst_addr = &own4.any,
				     .ai_dst_len = sizeof(own4.v4)};
	struct rdma_cm_id *client;

	listen_at(create_in(servers, RDMA_PS_IB), own4);
	assert_errno(rdma_create_ep(&client, &peer, NULL, NULL), 0);
	assert_errno(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 81}), ECONNREFUSED);
	assert_int_equal(client->event->status, 28);
	rdma_destroy_ep(client);
}

RDMACM_TEST(an_id_joins_a_group_between_its_address_and_its_route)
{
	struct rdma_cm_id *id = create_in(clients, RDMA_PS_UDP);
	union address group = any4;

	inet_pton(AF_INET, "239.1.2.3", &group.v4.sin_addr);
	assert_errno(rdma_join_multicast(id, &group.any, NULL), EINVAL);
	assert_errno(rdma_bind_addr(id, &own4.any), 0);
	assert_errno(rdma_join_multicast(id, &group.any, NULL), 0);
	assert_int_equal(expect(clients, MULTICAST_JOIN, 0).param.ud.qp_num, 0xffffff);
	assert_errno(rdma_leave_multicast(id, &group.any), 0);
	assert_errno(rdma_join_multicast(resolve(id, own4), &group.any, NULL), EINVAL);
}
