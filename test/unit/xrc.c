/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's headers, and what a request may reach through the SRQ that it names. */

#include <fcntl.h>

#include "rig.h"

#define XRC(opcode) (0xa0 | (opcode))
#define PEER_SRQN 0xabcdef

static struct rove_xrcd *xrcd;
static struct rove_srq *srq;
static uint32_t srqn;

static struct rove_xrcd *
open_domain(void)
{
	struct rove_xrcd *domain;

	assert_ok(rove_xrcd_open(rig.device, ATTR(rove_xrcd_attr, -1, O_CREAT), &domain));
	return domain;
}

static struct rove_srq *
create_srq(struct rove_pd *pd, struct rove_xrcd *domain)
{
	struct rove_srq *queue;

	assert_ok(rove_srq_create(
		pd, ATTR(rove_srq_attr, .max_wr = 4, .max_sge = 1, .xrcd = domain, .cq = rig.cq),
		&queue));
	assert_ok(rove_post_srq_recv(queue, &(struct rove_recv_wr){1, LIST(SGE(0, 4 * MTU))}, 1));
	return queue;
}

static int
use_target(void **state)
{
	rig_setup(state);
	rig.init.type = ROVE_QPT_XRC_RECV;
	rig.init.xrcd = xrcd = open_domain();
	srq = create_srq(rig.pd, xrcd);
	srqn = rove_srq_num(srq);
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	return 0;
}

static int
close_domain(void **state)
{
	assert_refused(rove_xrcd_close(xrcd), EBUSY, "still has");
	if (srq != NULL)
		assert_ok(rove_srq_destroy(srq));
	rig_destroy_qps();
	assert_ok(rove_xrcd_close(xrcd));
	return rig_teardown(state);
}

#define TARGET_TEST(name) TEST_WITH(name, use_target, close_domain)

static void
expect_nak(uint8_t syndrome, uint32_t psn, const char *words)
{
	assert_int_equal(expect(XRC(RV_ACKNOWLEDGE), psn).syndrome, syndrome);
	expect_failed(words);
	rig_connect(rig.qp, PEER_QPN);
}

RIG_TEST(every_request_packet_starts_with_the_xrceth)
{
	struct packet packet;

	rig.init.type = ROVE_QPT_XRC_SEND;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	POST(1, ROVE_WR_RDMA_WRITE_WITH_IMM, LIST(SGE(0, 2 * MTU + 1)), .rkey = 5,
	     .imm_data = htobe32(6), .remote_srqn = PEER_SRQN);
	POST(2, ROVE_WR_ATOMIC_CMP_AND_SWP, LIST(SGE(0, 8)), .atomic = {7, 8},
	     .remote_srqn = PEER_SRQN + 1);
	packet = expect(XRC(RV_WRITE_FIRST), 0);
	assert_true(packet.srqn == PEER_SRQN && packet.rkey == 5 && packet.len == MTU);
	assert_int_equal(expect(XRC(RV_WRITE_MIDDLE), 1).srqn, PEER_SRQN);
	packet = expect(XRC(RV_WRITE_LAST_IMM), 2);
	assert_true(packet.srqn == PEER_SRQN && packet.imm == 6 && packet.len == 1);
	packet = expect(XRC(RV_COMPARE_SWAP), 3);
	assert_true(packet.srqn == PEER_SRQN + 1 && packet.compare == 7 && packet.swap_add == 8);

	GIVE_ANSWER(RV_ACK, 2);
	expect_no_completion();
	GIVE(XRC(RV_ATOMIC_ACKNOWLEDGE), .psn = 3, .syndrome = RV_ACK);
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_completion(2, ROVE_WC_SUCCESS);
}

TARGET_TEST(a_send_completes_to_the_srq_with_the_targets_number)
{
	GIVE(XRC(RV_SEND_ONLY), .srqn = srqn, .len = 8, .ack_req = true);
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).qp_num, rove_qp_num(rig.qp));
	assert_memory_equal(rig.memory, rig.pattern, 8);
	assert_int_equal(expect(XRC(RV_ACKNOWLEDGE), 0).msn, 1);
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_SEND), EINVAL, "cannot send");
}

TARGET_TEST(an_srq_of_another_domain_is_out_of_reach)
{
	struct rove_xrcd *other = open_domain();
	struct rove_srq *foreign = create_srq(rig.pd, other);

	GIVE(XRC(RV_SEND_ONLY), .srqn = rove_srq_num(foreign), .len = 8);
	expect_nak(RV_NAK_INVALID_REQUEST, 0, "not in the QP's XRC domain");
	GIVE(XRC(RV_WRITE_ONLY), TO(0, 8), .len = 8);
	expect_nak(RV_NAK_INVALID_REQUEST, 0, "remote_srqn");
	assert_true(untouched(0, 8));
	assert_ok(rove_srq_destroy(foreign));
	assert_ok(rove_xrcd_close(other));
}

TARGET_TEST(an_rkey_must_be_of_the_srqs_protection_domain)
{
	struct rove_srq *other;
	struct rove_pd *pd;

	assert_ok(rove_pd_create(rig.device, &pd));
	other = create_srq(pd, xrcd);
	GIVE(XRC(RV_READ_REQUEST), TO(0, 8), .srqn = srqn);
	expect(XRC(RV_READ_RESPONSE_ONLY), 0);
	GIVE(XRC(RV_READ_REQUEST), TO(0, 8), .psn = 1, .srqn = rove_srq_num(other));
	expect_nak(RV_NAK_REMOTE_ACCESS, 1, "rkey");

	GIVE(XRC(RV_WRITE_FIRST), TO(0, 2 * MTU), .len = MTU, .srqn = srqn);
	GIVE(XRC(RV_WRITE_LAST), .psn = 1, .len = MTU, .srqn = rove_srq_num(other));
	expect_nak(RV_NAK_INVALID_REQUEST, 1, "different SRQs");
	assert_ok(rove_srq_destroy(other));
	assert_ok(rove_pd_destroy(pd));
}

TARGET_TEST(an_srq_may_be_destroyed_within_a_message_or_before_a_response)
{
	GIVE(XRC(RV_SEND_FIRST), .len = MTU, .srqn = srqn);
	assert_ok(rove_srq_destroy(srq));
	GIVE(XRC(RV_SEND_LAST), .psn = 1, .len = MTU, .srqn = srqn);
	expect_nak(RV_NAK_INVALID_REQUEST, 1, "XRC domain");
	assert_true(untouched(MTU, MTU));
	expect_no_completion();

	srq = create_srq(rig.pd, xrcd);
	rig.blocked = true;
	QUEUE(XRC(RV_READ_REQUEST), TO(0, 8), .srqn = rove_srq_num(srq));
	rove_poll(rig.device);
	assert_ok(rove_srq_destroy(srq));
	srq = NULL;
	rig.blocked = false;
	settle();
	expect_nak(RV_NAK_REMOTE_ACCESS, 0, "no longer granted");
}
