/* SPDX-License-Identifier: BSD-3-Clause */
/* The timeouts of a QP whose worker has seen, by other QPs' keepalives, that a queue is full. */

#include "rig.h"
#include "transport/rc/slow_path.h"

/* The QP starts far from the highest PSN, near which no keepalive is sent. */
static int
post_while_congested(void **state)
{
	rig_setup(state);
	rig.attr.retry_cnt = 7;
	rig.attr.sq_psn = 0;
	rig.attr.modes = 0;
	rig_connect(rig.qp, PEER_QPN);
	rv_rc_shared(rig.qp->base.ctx)->congested_until = RV_NEVER;
	POST(1, ROVE_WR_RDMA_WRITE, .flags = ROVE_SEND_SIGNALED);
	settle();
	return 0;
}

#define CONGESTED_TEST(name) TEST_WITH(name, post_while_congested, rig_teardown)

CONGESTED_TEST(a_silent_peer_gets_four_timeouts_for_each_retry)
{
	const uint64_t start = rig.now;

	for (int i = 0; i < 10000 && rove_qp_error(rig.qp) == NULL; i++) {
		pass_time(SLACK);
		forget_sent();
	}
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
	assert_int_equal((rig.now - start) / TIMEOUT_NS, 4 * 7 + 1);
}

CONGESTED_TEST(an_ack_that_waits_behind_other_packets_prevents_the_timeout)
{
	for (int i = 0; i < 10 * RV_BURST; i++)
		QUEUE(RV_WRITE_ONLY, .psn = -1);
	QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = -FIRST_PSN);
	pass_time(TIMEOUT_NS + SLACK);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_int_equal(COUNTER(TIMEOUTS), 0);
}
