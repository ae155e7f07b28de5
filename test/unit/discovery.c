/* SPDX-License-Identifier: BSD-3-Clause */
/* How a QP that was given no modes finds out whether its peer has selective recovery. */

#include "rig.h"

#define OFFER .va = UINT64_C(0x526f76655341434b), .rkey = 4
#define MAX_OFFERS 8
/* The first PSN after they wrap. */
#define WRAPPED 2

static int
setup_discovering(void **state)
{
	rig_setup(state);
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	rig.attr.timeout = 18;
	assert_ok(qp_start(rig.qp, ROVE_QPT_RC, rig.attr, 0));
	return 0;
}

#define DISCOVERY_TEST(name) TEST_WITH(name, setup_discovering, rig_teardown)

static bool
is_selective(void)
{
	struct rove_qp_attr attr = {.size = sizeof(attr)};

	assert_ok(rove_qp_query(rig.qp, &attr));
	return attr.modes & ROVE_QP_SELECTIVE_RECOVERY;
}

static void
write_once(uint32_t psn)
{
	POST(psn, ROVE_WR_RDMA_WRITE);
	settle();
	expect(RV_WRITE_ONLY, psn);
	pass_time(US);
}

static void
acknowledge(uint32_t psn)
{
	GIVE_ANSWER(RV_ACK, psn);
	expect_silence();
}

/* Returns whether the loss drew an offer. */
static bool
lose(uint32_t psn)
{
	bool offered;

	write_once(psn);
	GIVE_ANSWER(RV_NAK_SEQUENCE, psn);
	offered = sent() == 2;
	if (offered) {
		struct packet offer = expect(RV_WRITE_ONLY, psn - 1), wanted = {OFFER};

		assert_true(offer.va == wanted.va && offer.rkey == wanted.rkey);
		assert_true(offer.dma_len == 0 && offer.len == 0 && !offer.solicited);
	}
	expect(RV_WRITE_ONLY, psn);
	acknowledge(psn);
	return offered;
}

static void
pass_the_wrap(void)
{
	for (uint32_t psn = 0; psn < WRAPPED; psn++) {
		write_once(psn);
		acknowledge(psn);
	}
}

DISCOVERY_TEST(a_peer_that_is_not_rove_sees_a_few_duplicates_and_only_after_loss)
{
	pass_the_wrap();
	for (uint32_t losses = 0; losses < 2 * MAX_OFFERS; losses++)
		assert_int_equal(lose(WRAPPED + losses), losses < MAX_OFFERS);
	assert_false(is_selective());
}

DISCOVERY_TEST(no_offer_is_made_while_the_highest_psn_is_near)
{
	write_once(0);
	acknowledge(0);
	assert_false(lose(1));
	assert_true(lose(WRAPPED));
}

/* With go-back-N under steady loss, there may never be a sample. */
DISCOVERY_TEST(a_loss_before_the_first_rtt_sample_draws_an_offer)
{
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	rig.attr.sq_psn = 0;
	assert_ok(qp_start(rig.qp, ROVE_QPT_RC, rig.attr, 0));
	assert_true(lose(WRAPPED));
}

DISCOVERY_TEST(a_sack_counts_only_after_an_offer)
{
	pass_the_wrap();
	GIVE(RV_SACK, .psn = WRAPPED);
	assert_int_equal(COUNTER(DROP_NOT_AGREED), 1);
	assert_false(is_selective());
	assert_true(lose(WRAPPED));
	GIVE(RV_SACK, .psn = WRAPPED + 1);
	assert_true(is_selective());
	assert_false(lose(WRAPPED + 1));
}

DISCOVERY_TEST(an_offer_is_answered_with_a_sack_and_other_duplicates_with_an_ack)
{
	GIVE(RV_WRITE_ONLY, .psn = -1, .va = 1, .rkey = 4);
	expect_answer(RV_ACK, -1);
	assert_false(is_selective());
	GIVE(RV_WRITE_ONLY, .psn = -1, OFFER);
	expect(RV_SACK, 0);
	GIVE(RV_WRITE_ONLY, .psn = 1);
	assert_int_equal(expect(RV_SACK, 0).len, 4);
}

/* The SACK that accepted the offer may have been lost. */
DISCOVERY_TEST(early_responses_are_kept_only_once_the_peer_has_confirmed)
{
	GIVE(RV_WRITE_ONLY, .psn = -1, OFFER);
	POST(0, ROVE_WR_RDMA_READ, LIST(SGE(0, 2 * MTU)));
	settle();
	forget_sent();
	GIVE(RV_READ_RESPONSE_LAST, .psn = 1, .len = MTU);
	expect(RV_WRITE_ONLY, -1);
	expect(RV_READ_REQUEST, 0);
	GIVE(RV_SACK, .psn = 0);
	GIVE(RV_READ_RESPONSE_LAST, .psn = 1, .len = MTU);
	GIVE(RV_READ_RESPONSE_FIRST, .psn = 0, .len = MTU);
	assert_memory_equal(rig.memory, rig.pattern, 2 * MTU);
}

RIG_TEST(a_qp_that_was_given_modes_neither_offers_nor_accepts)
{
	rig.attr.modes = 0;
	rig_connect(rig.qp, PEER_QPN);
	pass_the_wrap();
	assert_false(lose(WRAPPED));
	GIVE(RV_WRITE_ONLY, .psn = -1, OFFER);
	expect_answer(RV_ACK, -1);
	assert_false(is_selective());
}

DISCOVERY_TEST(selective_off_declines_an_offer)
{
	worker_of(rig.device)->modes_off = ROVE_QP_SELECTIVE_RECOVERY;
	assert_ok(rove_qp_modify(rig.qp, &rig.attr, ROVE_QP_ACCESS_FLAGS));
	GIVE(RV_WRITE_ONLY, .psn = -1, OFFER);
	expect_answer(RV_ACK, -1);
	assert_false(is_selective());
}
