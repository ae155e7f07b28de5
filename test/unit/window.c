/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows, invalidation and re-registration. */

#include "rig.h"

#define RIGHTS (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)
#define BIND(new_key, offset, ...)                                             \
	POST(9, ROVE_WR_BIND_MW, .rkey = (new_key), .remote_addr = VA(offset), \
	     .bind = {__VA_ARGS__})

static struct rove_mw *mw;

/* A window over bytes 64 to 127. Returns its key. */
static uint32_t
open_window(enum rove_mw_type type)
{
	assert_ok(rove_mw_create(rig.pd, type, &mw));
	BIND(rove_mw_rkey(mw) ^ 1, 64, 64, rig.key, RIGHTS);
	assert_int_equal(expect_completion(9, ROVE_WC_SUCCESS).opcode, ROVE_WC_BIND_MW);
	return rove_mw_rkey(mw);
}

static int
close_window(void **state)
{
	assert_ok(rove_mw_destroy(mw));
	return rig_teardown(state);
}

#define WINDOW_TEST(name) TEST_WITH(name, rig_setup, close_window)

/* Whether a WRITE succeeds through `qp`, or through a new QP if that is NULL. */
static bool
may_write(struct rove_qp *qp, uint32_t key, uint64_t va)
{
	if (qp == NULL)
		rig_connect(qp = rig_create_qp(), PEER_QPN);
	GIVE(RV_WRITE_ONLY, .qpn = rove_qp_num(qp), .psn = qp_attr(qp).rq_psn - FIRST_PSN, .va = va,
	     .rkey = key, .dma_len = 8, .len = 8);
	forget_sent();
	return rove_qp_error(qp) == NULL;
}

WINDOW_TEST(a_type_1_window_grants_its_range_until_it_is_bound_anew)
{
	uint32_t key = open_window(ROVE_MW_TYPE_1);

	assert_true(may_write(NULL, key, VA(120)));
	assert_memory_equal(rig.memory + 120, rig.pattern, 8);
	assert_false(may_write(NULL, key, VA(121)) || may_write(NULL, key, VA(63)) ||
		     may_write(NULL, key ^ 1, VA(64)));
	assert_refused(rove_mr_deregister(rig.mr), EBUSY, "windows");
	BIND(key ^ 2, 0, 0, 0, 0);
	expect_completion(9, ROVE_WC_SUCCESS);
	assert_false(may_write(NULL, key, VA(64)) || may_write(NULL, key ^ 2, VA(64)));
	rig_deregister(rig.mr);
}

WINDOW_TEST(a_type_2_window_serves_only_its_qp_and_ends_with_it)
{
	uint32_t key = open_window(ROVE_MW_TYPE_2);

	assert_true(may_write(rig.qp, key, VA(64)));
	assert_false(may_write(NULL, key, VA(64)));
	rig_connect(rig.qp, PEER_QPN);
	assert_false(may_write(rig.qp, key, VA(64)));
}

WINDOW_TEST(a_window_key_is_no_lkey)
{
	rig.key = open_window(ROVE_MW_TYPE_1);
	POST(1, ROVE_WR_SEND, LIST(SGE(64, 8)));
	expect_completion(1, ROVE_WC_LOC_PROT_ERR);
}

WINDOW_TEST(a_send_with_invalidate_ends_the_window_and_says_so)
{
	uint32_t key = open_window(ROVE_MW_TYPE_2);
	struct rove_wc wc;

	POST_RECV(1, SGE(0, 8));
	GIVE(RV_SEND_ONLY_INV, .imm = key, .len = 8);
	wc = expect_completion(1, ROVE_WC_SUCCESS);
	assert_true(wc.flags == ROVE_WC_WITH_INV && wc.invalidated_rkey == key);
	POST(2, ROVE_WR_SEND_WITH_INV, .invalidate_rkey = 0x01020304);
	assert_int_equal(expect(RV_SEND_ONLY_INV, 0).imm, 0x01020304);
	assert_false(may_write(rig.qp, key, VA(64)));
}

WINDOW_TEST(a_peer_can_invalidate_only_its_own_type_2_windows)
{
	struct rove_qp *owner = rig.qp;
	uint32_t keys[] = {open_window(ROVE_MW_TYPE_2), rig.key, 0};

	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		POST_RECV(1, SGE(0, 8));
		GIVE(RV_SEND_ONLY_INV, .imm = keys[i]);
		expect_completion(1, ROVE_WC_MW_BIND_ERR);
		expect_refusal(RV_NAK_REMOTE_ACCESS, 0, "invalidate");
	}
	assert_true(may_write(owner, keys[0], VA(64)));
}

WINDOW_TEST(a_local_invalidate_waits_for_earlier_requests)
{
	uint32_t key = open_window(ROVE_MW_TYPE_2);

	POST(1, ROVE_WR_SEND);
	POST(2, ROVE_WR_LOCAL_INV, .invalidate_rkey = key);
	assert_true(may_write(rig.qp, key, VA(64)));
	GIVE_ANSWER(RV_ACK, 0);
	expect_completion(1, ROVE_WC_SUCCESS);
	assert_int_equal(expect_completion(2, ROVE_WC_SUCCESS).opcode, ROVE_WC_LOCAL_INV);
	assert_false(may_write(rig.qp, key, VA(64)));
}

static void
expect_bind_error(const char *words)
{
	expect_completion(9, ROVE_WC_MW_BIND_ERR);
	expect_failed(words);
	rig_connect(rig.qp, PEER_QPN);
}

WINDOW_TEST(a_wrong_bind_names_its_fault)
{
	uint32_t key = open_window(ROVE_MW_TYPE_2);

	BIND(key, 0, 8, rig.key, RIGHTS);
	expect_bind_error("must be invalid");
	BIND(key, 1, MEMORY_SIZE, rig.key, RIGHTS);
	expect_bind_error("beyond");
	BIND(key, 0, 8, rove_mr_lkey(rig_register(rig.memory, 8, ALL_RIGHTS)), RIGHTS);
	expect_bind_error("MW_BIND");
	BIND(key, 0, 8, rove_mr_lkey(rig_register(rig.memory, 8, ROVE_ACCESS_MW_BIND)), RIGHTS);
	expect_bind_error("LOCAL_WRITE");
	BIND(key, 0, 8, rig.key, ROVE_ACCESS_LOCAL_WRITE);
	expect_bind_error("only remote");
	BIND(rig.key, 0, 8, rig.key, RIGHTS);
	expect_bind_error("no window");
	BIND(key, 0, 8, key, RIGHTS);
	expect_bind_error("no region");
}

RIG_TEST(a_region_changes_its_memory_and_rights_under_one_key)
{
	struct rove_mr_attr attr = {sizeof(attr), rig.memory + 512, 8, .access = ALL_RIGHTS};

	assert_ok(rove_mr_reregister(rig.mr, rig.pd, &attr));
	assert_true(may_write(NULL, rig.key, VA(512)) && !may_write(NULL, rig.key, VA(0)));
	attr.access = ROVE_ACCESS_REMOTE_WRITE;
	assert_refused(rove_mr_reregister(rig.mr, rig.pd, &attr), EINVAL, "LOCAL_WRITE");
	assert_true(may_write(NULL, rig.key, VA(512)));
	attr.access = 0;
	assert_ok(rove_mr_reregister(rig.mr, rig.pd, &attr));
	assert_false(may_write(NULL, rig.key, VA(512)));
}

RIG_TEST(a_region_changes_its_rights_and_keeps_its_memory)
{
	assert_ok(rove_mr_modify(rig.mr, rig.pd, 0));
	assert_false(may_write(NULL, rig.key, VA(0)));
	assert_refused(rove_mr_modify(rig.mr, rig.pd, ROVE_ACCESS_REMOTE_WRITE), EINVAL,
		       "LOCAL_WRITE");
	assert_refused(rove_mr_modify(rig.mr, rig.pd, ROVE_ACCESS_ON_DEMAND), EINVAL, "reregister");
	assert_ok(rove_mr_modify(rig.mr, rig.pd, ALL_RIGHTS));
	assert_true(may_write(NULL, rig.key, VA(0)));
}

RIG_TEST(a_region_gains_no_write_access_to_constants)
{
	static const char constant[8] = "";
	struct rove_mr *mr = rig_register((void *)constant, sizeof(constant), 0);

	assert_refused(rove_mr_modify(mr, rig.pd, ROVE_ACCESS_LOCAL_WRITE), EFAULT, "writable");
}
