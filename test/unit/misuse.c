/* SPDX-License-Identifier: BSD-3-Clause */
/* A call that makes or ends an object names the argument that is missing. */

#include "rig.h"

#define assert_missing(call, words) assert_refused(call, EINVAL, words " is NULL")
#define SIZED(type, ...) (&(struct type){sizeof(struct type), __VA_ARGS__})

TEST(nothing_is_destroyed_through_null)
{
	assert_missing(rove_device_close(NULL), "rove_device_close(): the device");
	assert_missing(rove_pd_destroy(NULL), "rove_pd_destroy(): the protection domain");
	assert_missing(rove_mr_deregister(NULL), "the region");
	assert_missing(rove_mw_destroy(NULL), "the window");
	assert_missing(rove_dm_free(NULL), "the device memory");
	assert_missing(rove_cq_destroy(NULL), "the completion queue");
	assert_missing(rove_srq_destroy(NULL), "the shared receive queue");
	assert_missing(rove_qp_destroy(NULL), "the QP");
	assert_missing(rove_ah_destroy(NULL), "the address handle");
	assert_missing(rove_cm_destroy(NULL), "the connection ID");
}

RIG_TEST(nothing_is_made_without_a_place_for_the_result)
{
	assert_missing(rove_device_open(NULL, NULL), "the place for the result");
	assert_missing(rove_device_inspect("shm", NULL), "result");
	assert_missing(rove_pd_create(rig.device, NULL), "result");
	assert_missing(rove_mr_register(rig.pd, SIZED(rove_mr_attr, rig.memory, .length = 8), NULL),
		       "result");
	assert_missing(rove_mw_create(rig.pd, ROVE_MW_TYPE_1, NULL), "result");
	assert_missing(rove_buffer_alloc(rig.device, 8, NULL), "result");
	assert_missing(rove_dm_alloc(rig.device, 8, NULL), "result");
	assert_missing(rove_cq_create(rig.device, SIZED(rove_cq_attr, .cqe = 1), NULL), "result");
	assert_missing(rove_srq_create(rig.pd, SIZED(rove_srq_attr, .max_wr = 1), NULL), "result");
	assert_missing(rove_qp_create(rig.pd, &rig.init, NULL), "result");
	assert_missing(rove_ah_create(rig.pd, &rig.attr.av, NULL), "result");
	assert_missing(rove_cm_create(rig.device, NULL, NULL), "result");
}

RIG_TEST(nothing_is_made_from_null)
{
	void *made;
	void *result = &made;

	assert_missing(rove_pd_create(NULL, result), "the device");
	assert_missing(rove_mr_register(NULL, SIZED(rove_mr_attr, rig.memory, .length = 8), result),
		       "domain");
	assert_missing(rove_mw_create(NULL, ROVE_MW_TYPE_1, result), "domain");
	assert_missing(rove_buffer_alloc(NULL, 8, result), "the device");
	assert_missing(rove_dm_alloc(NULL, 8, result), "the device");
	assert_missing(rove_dm_register(NULL, NULL, 0, 8, 0, result), "domain");
	assert_missing(rove_dm_register(rig.pd, NULL, 0, 8, 0, result), "the device memory");
	assert_missing(rove_cq_create(NULL, SIZED(rove_cq_attr, .cqe = 1), result), "the device");
	assert_missing(rove_srq_create(NULL, SIZED(rove_srq_attr, .max_wr = 1), result), "domain");
	assert_missing(rove_qp_create(NULL, &rig.init, result), "domain");
	assert_missing(rove_ah_create(NULL, &rig.attr.av, result), "domain");
	assert_missing(rove_ah_create(rig.pd, NULL, result), "the address vector");
	assert_missing(rove_cm_create(NULL, NULL, result), "the device");
}

RIG_TEST(a_call_needs_a_worker_and_a_function)
{
	assert_missing(rove_worker_call(NULL, NULL, NULL), "the worker");
	assert_missing(rove_worker_call(rig.device, NULL, NULL), "the function");
}
