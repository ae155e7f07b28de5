/* SPDX-License-Identifier: BSD-3-Clause */
/* What the simulator does not show of UC: its errors, and the packets that it must not take. */

#include "rig.h"

#define UC(opcode) (0x20 | (opcode))

static int
use_uc(void **state)
{
	rig_setup(state);
	rig.init.type = ROVE_QPT_UC;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	return 0;
}

#define UC_TEST(name) TEST_WITH(name, use_uc, rig_teardown)

UC_TEST(a_send_completes_without_an_ack_and_is_never_repeated)
{
	POST(1, ROVE_WR_SEND_WITH_IMM, LIST(SGE(0, MTU + 1)), .imm_data = htobe32(7));
	assert_false(expect(UC(RV_SEND_FIRST), 0).ack_req);
	assert_int_equal(expect(UC(RV_SEND_LAST_IMM), 1).imm, 7);
	expect_completion(1, ROVE_WC_SUCCESS);
	pass_time(1000 * TIMEOUT_NS);
	expect_silence();
}

UC_TEST(it_has_no_read_atomic_or_remote_invalidation)
{
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_RDMA_READ), EINVAL, "use RC");
	assert_refused(TRY_SEND(rig.qp, .opcode = ROVE_WR_SEND_WITH_INV), EINVAL, "use RC");
	assert_refused(qp_move(rig.qp, rig.attr, ROVE_QPS_RTS, ROVE_QP_MIN_RNR_TIMER), EINVAL,
		       "does not take");
}

UC_TEST(a_failed_send_stops_only_the_send_queue)
{
	POST(1, ROVE_WR_SEND, LIST({VA(0), 1, rig.key + 1}));
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
	POST_RECV(2, SGE(0, 8));
	GIVE(UC(RV_SEND_ONLY), .len = 8);
	expect_completion(2, ROVE_WC_SUCCESS);
	assert_ok(rig_move(rig.qp, ROVE_QPS_RTS));
	POST(3, ROVE_WR_SEND);
	expect(UC(RV_SEND_ONLY), 0);
	expect_completion(3, ROVE_WC_SUCCESS);
}

UC_TEST(an_invalid_write_is_dropped_in_silence)
{
	GIVE(UC(RV_WRITE_ONLY), TO(0, 9), .len = 8);
	GIVE(UC(RV_WRITE_ONLY), TO(MEMORY_SIZE - 4, 8), .len = 8);
	GIVE(UC(RV_WRITE_FIRST), TO(0, 2 * MTU), .len = MTU - 4);
	GIVE(UC(RV_WRITE_LAST), .psn = 1, .len = MTU);
	rig.attr.access_flags = 0;
	rig_connect(rig.qp, PEER_QPN);
	GIVE(UC(RV_WRITE_ONLY), TO(0, 8), .len = 8);
	assert_true(untouched(0, MEMORY_SIZE));
	assert_int_equal(COUNTER(DROP_REFUSED), 3);
	assert_null(rove_qp_error(rig.qp));
	expect_silence();
}

RIG_TEST(a_qp_takes_only_the_opcodes_of_its_own_transport)
{
	GIVE(UC(RV_WRITE_ONLY), TO(0, 8), .len = 8);
	GIVE(0xa0 | RV_WRITE_ONLY, TO(0, 8), .len = 8);
	rig.init.type = ROVE_QPT_UC;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	GIVE(RV_WRITE_ONLY, TO(0, 8), .len = 8);
	GIVE(0xa0 | RV_WRITE_ONLY, TO(0, 8), .len = 8);
	assert_int_equal(COUNTER(DROP_BAD_OPCODE), 4);
	assert_true(untouched(0, 8));
}

UC_TEST(messages_wait_three_seconds_for_a_path_and_are_then_dropped)
{
	rig.qp->base.path.resolved = false;
	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_SEND);
	for (int i = 0; i < 30; i++) {
		expect_no_completion();
		pass_time(101000 * US);
	}
	expect_completion(1, ROVE_WC_SUCCESS);
	expect_completion(2, ROVE_WC_SUCCESS);
	assert_int_equal(COUNTER(DROP_UNRESOLVED), 2);
	expect_silence();
}
