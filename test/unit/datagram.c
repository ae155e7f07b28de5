/* SPDX-License-Identifier: BSD-3-Clause */
/* UD QPs, address handles and multicast. */

#include "rig.h"

#define SEND_TO(id, qpn, ...) POST(id, ROVE_WR_SEND, .ud = {ah, qpn, QKEY}, __VA_ARGS__)

static struct rove_ah *ah;

static int
setup(void **state)
{
	rig_setup(state);
	rig.init.type = ROVE_QPT_UD;
	rig_connect(rig.qp = rig_create_qp(), 0);
	assert_ok(rove_ah_create(rig.pd, &rig.attr.av, &ah));
	return 0;
}

static int
teardown(void **state)
{
	assert_ok(rove_ah_destroy(ah));
	return rig_teardown(state);
}

#define UD_TEST(name) TEST_WITH(name, setup, teardown)

UD_TEST(a_datagram_carries_its_qkey_and_source)
{
	struct packet packet;

	POST(1, ROVE_WR_SEND_WITH_IMM, LIST(SGE(0, 5)), .ud = {ah, PEER_QPN, 7},
	     .imm_data = htobe32(9));
	POST(2, ROVE_WR_SEND, .ud = {ah, PEER_QPN, 0x80000000});
	packet = expect(RV_UD_SEND_ONLY_IMM, 0);
	assert_true(packet.qpn == PEER_QPN && packet.qkey == 7 && packet.imm == 9 &&
		    packet.len == 5);
	assert_int_equal(packet.source_qpn, rove_qp_num(rig.qp));
	assert_int_equal(expect(RV_UD_SEND_ONLY, 1).qkey, QKEY);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_RDMA_WRITE), EINVAL, "only send");
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_SEND), EINVAL, "address handle");
}

UD_TEST(a_datagram_lands_after_its_ip_header)
{
	static const uint8_t zeros[20];
	struct rove_av av;
	struct rove_wc wc;

	POST_RECV(1, SGE(0, 30), SGE(30, 100));
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY, .source_qpn = PEER_QPN, .len = 61);
	wc = expect_completion(1, ROVE_WC_SUCCESS);
	assert_true(wc.byte_len == 40 + 61 && wc.src_qp == PEER_QPN && wc.flags == ROVE_WC_GRH);
	assert_int_equal(wc.ip_version, 4);
	assert_memory_equal(rig.memory, zeros, 20);
	assert_int_equal(rig.memory[20], 0x45);
	assert_memory_equal(rig.memory + 40, rig.pattern, 61);
	assert_ok(rove_av_from_grh(rig.device, rig.memory, &av));
	assert_memory_equal(&av, &rig.attr.av, sizeof(av));
	expect_silence();
}

UD_TEST(a_bad_datagram_cannot_fail_the_qp)
{
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY);
	POST_RECV(1, SGE(0, 47));
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY + 1);
	GIVE(RV_SEND_ONLY, .len = 4);
	assert_true(COUNTER(DROP_NO_RECEIVE) == 1 && COUNTER(DROP_WRONG_QKEY) == 1 &&
		    COUNTER(DROP_BAD_OPCODE) == 1);
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY, .len = 8);
	expect_completion(1, ROVE_WC_LOC_LEN_ERR);
	assert_true(untouched(0, 100));
	assert_null(rove_qp_error(rig.qp));
}

UD_TEST(a_failed_send_stops_only_the_send_queue)
{
	POST_RECV(3, SGE(0, 100));
	SEND_TO(1, PEER_QPN, LIST(SGE(0, 4097)));
	SEND_TO(2, PEER_QPN);
	expect_completion(1, ROVE_WC_LOC_LEN_ERR);
	expect_completion(2, ROVE_WC_WR_FLUSH_ERR);
	expect_failed("path MTU: it has 4097 bytes, and the MTU is 4096");
	GIVE(RV_UD_SEND_ONLY, .qkey = QKEY);
	expect_completion(3, ROVE_WC_SUCCESS);
	assert_ok(rig_move(rig.qp, ROVE_QPS_RTS));
	SEND_TO(4, PEER_QPN, LIST(SGE(0, 4096)));
	expect_completion(4, ROVE_WC_SUCCESS);
}

UD_TEST(a_handle_destroyed_under_a_request_is_an_error)
{
	rig.blocked = true;
	SEND_TO(1, PEER_QPN);
	assert_ok(rove_ah_destroy(ah));
	assert_ok(rove_ah_create(rig.pd, &rig.attr.av, &ah));
	settle();
	expect_completion(1, ROVE_WC_LOC_QP_OP_ERR);
}

static void
set_destination(const char *address, struct in6_addr *gid)
{
	assert_true(rv_address_parse(address, gid));
	rig.attr.av = (struct rove_av){*gid, .sgid_index = rv_is_ipv6(gid)};
	assert_ok(rove_ah_destroy(ah));
	assert_ok(rove_ah_create(rig.pd, &rig.attr.av, &ah));
}

UD_TEST(a_send_waits_for_its_neighbour_but_not_for_ever)
{
	rig.device->worker.host.interface.resolution = RV_RESOLVE_OWN;
	rig.device->worker.host.interface.addresses[0].len = RV_MAPPED_PREFIX_LEN + 8;
	set_destination("127.0.0.2", &(struct in6_addr){0});
	SEND_TO(1, PEER_QPN);
	pass_time(2900000 * US);
	expect_no_completion();
	pass_time(200000 * US);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_int_equal(COUNTER(DROP_UNRESOLVED), 1);
}

static void
multicast_to(const char *address)
{
	struct rove_qp *qps[3];
	struct in6_addr group;

	set_destination(address, &group);
	for (int i = 0; i < 3; i++) {
		rig.init.flags = i == 0 ? ROVE_QP_NO_OWN_MULTICAST : 0;
		rig_connect(qps[i] = rig_create_qp(), 0);
		assert_ok(rove_qp_attach(qps[i], &group));
		assert_ok(rove_qp_attach(qps[i], &group));
		assert_ok(TRY_RECV(qps[i], i, LIST(SGE(0, 100))));
		assert_ok(TRY_RECV(qps[i], i, LIST(SGE(0, 100))));
	}
	assert_refused(rove_qp_destroy(qps[2]), EBUSY, "attached");
	assert_ok(rove_qp_detach(qps[2], &group));
	assert_refused(rove_qp_detach(qps[2], &group), EINVAL, "not attached");

	for (int sender = 0; sender < 2; sender++) {
		assert_ok(TRY_SEND(qps[sender], .opcode = ROVE_WR_SEND,
				   .ud = {ah, ROVE_MULTICAST_QPN, QKEY}));
		settle();
		if (sender == 1)
			expect_completion(0, ROVE_WC_SUCCESS);
		assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).src_qp,
				 rove_qp_num(qps[sender]));
		expect_no_completion();
	}
	assert_int_equal(sent(), 2);
	forget_sent();
	assert_ok(rove_qp_detach(qps[0], &group));
	assert_ok(rove_qp_detach(qps[1], &group));
}

UD_TEST(multicast_reaches_each_attached_qp_once_and_its_sender_by_choice)
{
	multicast_to("239.1.2.3");
	multicast_to("ff0e::1:2");
	assert_refused(rove_qp_attach(rig.qp, &in6addr_loopback), EINVAL, "not a multicast");
}
