/* SPDX-License-Identifier: BSD-3-Clause */
/* The agreement on more outstanding READs than verbs can ask for, and spare READ requests. */

#include "rig.h"

#include "transport/rc/read_depth.h"

#define READS 200

static void
connect_with_depth(uint8_t depth)
{
	rig.init.max_send_wr = 2 * READS;
	rig.qp = rig_create_qp();
	rig.attr.modes |= ROVE_QP_SELECTIVE_RECOVERY;
	rig.attr.max_rd_atomic = rig.attr.max_dest_rd_atomic = depth;
	rig_connect(rig.qp, PEER_QPN);
}

/* Posts short READs, and answers the first after a long round trip. */
static void
read_from_afar(void)
{
	for (int i = 0; i < READS; i++)
		assert_ok(TRY_SEND(rig.qp, .opcode = ROVE_WR_RDMA_READ, LIST(SGE(0, 1))));
	settle();
	forget_sent();
	rig.now += 500 * US;
	GIVE(RV_READ_RESPONSE_ONLY, .psn = 0, .len = 1);
}

RIG_TEST(only_the_greatest_depth_asks_for_more)
{
	connect_with_depth(RV_MAX_RD_ATOMIC - 1);
	read_from_afar();
	expect(RV_READ_REQUEST, RV_MAX_RD_ATOMIC - 1);
	expect_silence();

	connect_with_depth(RV_MAX_RD_ATOMIC);
	read_from_afar();
	assert_int_equal(expect(RV_DEPTH_REQUEST, -FIRST_PSN).control, RV_RC_LONG_PATH_DEPTH);
	GIVE(RV_DEPTH_GRANT, .control = RV_RC_LONG_PATH_DEPTH);
	assert_int_equal(rig.qp->rc.req.max_rd_atomic, RV_RC_LONG_PATH_DEPTH);
	assert_int_equal(qp_attr(rig.qp).max_rd_atomic, RV_MAX_RD_ATOMIC);
}

RIG_TEST(a_grant_that_was_not_asked_for_changes_nothing)
{
	connect_with_depth(RV_MAX_RD_ATOMIC);
	GIVE(RV_DEPTH_GRANT, .control = RV_RC_LONG_PATH_DEPTH);
	assert_int_equal(rig.qp->rc.req.max_rd_atomic, RV_MAX_RD_ATOMIC);
}

RIG_TEST(only_the_greatest_depth_grants_more)
{
	connect_with_depth(RV_MAX_RD_ATOMIC - 1);
	GIVE(RV_DEPTH_REQUEST, .control = RV_RC_LONG_PATH_DEPTH);
	expect_silence();

	connect_with_depth(RV_MAX_RD_ATOMIC);
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 1));
	forget_sent();
	GIVE(RV_DEPTH_REQUEST, .control = RV_RC_LONG_PATH_DEPTH);
	assert_int_equal(expect(RV_DEPTH_GRANT, -FIRST_PSN).control, RV_RC_LONG_PATH_DEPTH);
	for (uint32_t psn = 1; psn < RV_RC_LONG_PATH_DEPTH; psn++) {
		GIVE(RV_READ_REQUEST, .psn = psn, TO(0, 1));
		forget_sent();
	}
	GIVE(RV_READ_RETRY, .psn = 0, .control = 1);
	expect(RV_READ_RESPONSE_ONLY, 0);
	assert_int_equal(qp_attr(rig.qp).max_dest_rd_atomic, RV_MAX_RD_ATOMIC);
}

RIG_TEST(a_spare_request_is_answered_only_if_the_first_copy_was_lost)
{
	connect_with_depth(RV_MAX_RD_ATOMIC);
	GIVE(RV_DEPTH_REQUEST, .control = RV_RC_LONG_PATH_DEPTH);
	forget_sent();
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 1), .solicited = true);
	expect(RV_READ_RESPONSE_ONLY, 0);
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 1), .solicited = true);
	expect_silence();
	GIVE(RV_READ_REQUEST, .psn = 0, TO(0, 1));
	expect(RV_READ_RESPONSE_ONLY, 0);
}
