/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager under floods, malformed messages and wrong calls. */

#include "worker/cm/manager.h"
#include "mad.h"

#define FLOOD 40000

static void
check_that_data_flows(uint32_t psn)
{
	forget_sent();
	POST_RECV(1, SGE(0, 8));
	GIVE(RV_SEND_ONLY, .psn = psn - FIRST_PSN, .len = 8);
	expect_completion(1, ROVE_WC_SUCCESS);
}

CM_TEST(a_flood_of_requests_fills_only_the_backlog)
{
	step_listen(8);
	step_establish();
	for (uint32_t i = 1; i <= FLOOD; i++)
		give(request(i, 100 + i));
	expect_silence();
	assert_int_equal(rig.device->worker.manager->cm.id_count, 2 + 8);
	assert_int_equal(COUNTER(DROP_CM_BACKLOG), FLOOD - 8);
	check_that_data_flows(qp_attr(rig.qp).rq_psn);

	forget_sent();
	destroy(&scene.listener);
	for (int i = 0; i < 8; i++)
		expect_rej(8);
}

CM_TEST(a_flood_that_the_program_rejects_leaves_a_bounded_time_wait)
{
	step_establish();
	for (uint32_t i = 1; i <= FLOOD; i++) {
		give(request(i, 100 + i));
		assert_ok(rove_cm_destroy(expect_cm(CONNECT_REQUEST, 0).id));
		expect_rej(28);
	}
	assert_int_equal(rig.device->worker.manager->cm.id_count, 2 + RV_CM_MAX_ORPHANS);
	check_that_data_flows(qp_attr(rig.qp).rq_psn);
}

CM_TEST(messages_for_no_connection_are_answered_without_state)
{
	give(request(PEER_ID, PEER_QPN));
	expect_rej(8);
	give(reply(1));
	expect_rej(6);
	give(note(RTU, PEER_ID, 1));
	expect_rej(6);
	give(note(DREQ, PEER_ID, 1));
	assert_int_equal(GET(expect_mad(DREP), 0, 8), UINT64_C(1) << 32 | PEER_ID);
	give(note(MRA, PEER_ID, 1));
	give(note(DREP, PEER_ID, 1));
	give(note(SIDR_REP, 1, 0));
	give(rejection(PEER_ID, 1, 28));
	expect_silence();
	assert_true(COUNTER(CM_REFUSED) == 1 && COUNTER(DROP_CM_UNEXPECTED) == 7);
	assert_int_equal(rig.device->worker.manager->cm.id_count, 0);
}

CM_TEST(malformed_management_packets_are_dropped_and_counted)
{
	/* Bad versions, class and method; an unknown message type; and path migration. */
	static const uint8_t changes[][2] = {{0, 2},  {1, 3},	  {2, 1},    {3, 1},
					     {16, 1}, {17, 0x0f}, {17, 0x19}};
	struct mad good = request(PEER_ID, PEER_QPN);

	step_listen(0);
	for (size_t i = 0; i < RTE_DIM(changes); i++) {
		struct mad mad = good;

		mad.bytes[changes[i][0]] = changes[i][1];
		give(mad);
	}
	give(request(0, PEER_QPN));
	for (uint32_t len = 0; len < sizeof(good); len++)
		GIVE(RV_UD_SEND_ONLY, .qpn = 1, .qkey = 0x80010000, .payload = good.bytes,
		     .len = len);
	assert_int_equal(COUNTER(DROP_BAD_MAD), RTE_DIM(changes) + 1 + sizeof(good));
	GIVE(RV_UD_SEND_ONLY, .qpn = 1, .qkey = QKEY, .payload = good.bytes, .len = sizeof(good));
	assert_int_equal(COUNTER(DROP_WRONG_QKEY), 1);
	expect_silence();
	expect_no_cm();
}

CM_TEST(a_request_that_cannot_be_served_is_rejected_with_the_reason)
{
	static const struct {
		int at, len;
		uint64_t value;
		uint16_t reason;
	} faults[] = {
		{8, 1, 1, 8},	    /* a service outside rdma_cm's */
		{15, 1, 0, 8},	    /* another port */
		{32, 3, 1, 5},	    /* QP 1 */
		{43, 1, 1 << 1, 9}, /* UC */
		{51, 1, 1, 9},	    /* XRC */
		{50, 1, 0, 26},	    /* no MTU */
		{50, 1, 6 << 4, 26},
		{71, 1, 2, 12}, /* a path from a third host */
		{87, 1, 2, 12},
		{140, 1, 1 << 4, 5}, /* the IP header's version, and its family */
		{141, 1, 6 << 4, 5},
	};

	step_listen(0);
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		struct mad req = request(PEER_ID, PEER_QPN);

		PUT(req, faults[i].at, faults[i].len, faults[i].value);
		give(req);
		expect_rej(faults[i].reason);
	}
	assert_int_equal(COUNTER(CM_REFUSED), RTE_DIM(faults));
	expect_no_cm();
}

CM_TEST(only_its_peer_can_end_a_connection)
{
	struct mad dreq;

	step_establish();
	dreq = disconnection();
	PUT(dreq, 8, 3, rove_qp_num(rig.qp) ^ 1);
	give(dreq);
	dreq = disconnection();
	PUT(dreq, 0, 4, PEER_ID + 1);
	give(dreq);
	give(rejection(PEER_ID + 1, scene.own_id, 28));
	give(note(DREP, PEER_ID, scene.own_id));
	give(reply(scene.own_id));
	assert_int_equal(COUNTER(DROP_CM_UNEXPECTED), 5);
	expect_no_cm();
	check_that_data_flows(qp_attr(rig.qp).rq_psn);
}

CM_TEST(a_message_waits_for_room_on_the_link)
{
	step_request();
	rig.blocked = true;
	assert_ok(rove_cm_reject(scene.id, NULL, 0));
	destroy(&scene.id);
	wait_ms(10);
	rig.blocked = false;
	wait_ms(10);
	expect_rej(28);
}

CM_TEST(the_descriptor_is_readable_while_there_are_events)
{
	int fd = rove_cm_fd(rig.device);
	struct rove_cm_event event;

	step_listen(0);
	assert_false(is_readable(fd, 0));
	give(request(PEER_ID, PEER_QPN));
	assert_true(is_readable(fd, 0));
	event = expect_cm(CONNECT_REQUEST, 0);
	assert_true(event.listener == scene.listener && event.context == &scene);
	assert_false(is_readable(fd, 0));
	scene.id = event.id;
	give(rejection(PEER_ID, 0, 4));
	assert_true(is_readable(fd, 0));
	destroy(&scene.id);
	assert_false(is_readable(fd, 0));
}

CM_TEST(a_port_has_one_owner_and_is_free_once_that_is_destroyed)
{
	step_establish();
	destroy(&scene.id);
	assert_ok(rove_cm_create(rig.device, NULL, &scene.id));
	assert_refused(rove_cm_bind(scene.id, at("::", PORT)), EADDRINUSE, "port 7471");
	assert_refused(rove_cm_bind(scene.id, at("198.18.0.1", 1)), EADDRNOTAVAIL,
		       "not an address");
	destroy(&scene.listener);
	assert_ok(rove_cm_bind(scene.id, at("::1", PORT)));
	assert_ok(rove_cm_listen(scene.id, 0));
	forget_sent();
	give(request(PEER_ID + 1, PEER_QPN + 1));
	expect_rej(8);
}

CM_TEST(wrong_calls_are_explained)
{
	struct rove_cm_id *id;

	assert_refused(rove_cm_create(rig.device, ID_ATTR(.port_space = ROVE_CM_PS_UDP), &id),
		       EINVAL, "port space");
	assert_ok(rove_cm_create(rig.device, NULL, &scene.id));
	id = scene.id;
	assert_refused(rove_device_close(rig.device), EBUSY, "connection IDs");
	assert_refused(rove_cm_connect(id, NULL), EDESTADDRREQ, "rove_cm_resolve");
	assert_refused(rove_cm_accept(id, NULL), EINVAL, "nothing to accept");
	assert_refused(rove_cm_disconnect(id), ENOTCONN, "no connection");
	assert_refused(rove_cm_resolve(id, NULL), EAFNOSUPPORT, "AF_INET");
	assert_refused(rove_cm_resolve(id, at("224.0.0.1", 1)), EINVAL, "one host");
	assert_refused(rove_cm_resolve(id, at("198.18.0.1", 1)), ENETUNREACH, "does not reach");
	assert_ok(rove_cm_resolve(id, at("::1", PORT)));
	assert_refused(rove_cm_listen(id, 0), EINVAL, "no peer");
	assert_refused(rove_cm_connect(id, NULL), EINVAL, "attach");
	assert_ok(rove_cm_attach(id, rig.qp));
	assert_refused(rove_cm_attach(id, rig.qp), EINVAL, "one QP");
	assert_refused(rove_cm_connect(id, PARAM(.private_data = rig.pattern, 57)), EINVAL, "56");
	assert_refused(rove_cm_connect(id, PARAM(.private_data_len = 1)), EINVAL, "NULL");
	assert_refused(rove_cm_connect(id, PARAM(.path_mtu = 1000)), EINVAL, "path_mtu");
	assert_refused(rove_cm_connect(id, PARAM(.retry_cnt = 8)), EINVAL, "retry_cnt");
	assert_refused(rove_cm_connect(id, PARAM(.reserved = 1)), EINVAL, "reserved");
	expect_silence();
}
