/* SPDX-License-Identifier: BSD-3-Clause */
/* Each resource can be had up to its stated limit, is then refused, and can all be freed. */

#include <stdlib.h>

#include "rig.h"
#include "transport/rc/pace.h"

_Static_assert(sizeof(struct rove_qp) + sizeof(struct rv_throttle) <= 1024,
	       "an idle QP costs at most 1 KiB beyond its queues");

#define EXHAUST(type, count, create, destroy)                                       \
	do {                                                                        \
		struct type **all = calloc((count) + 1, sizeof(*all)), **one = all; \
                                                                                    \
		for (struct type **end = all + (count); one < end; one++)           \
			assert_ok(create);                                          \
		assert_refused(create, ENOSPC, "limit");                            \
		assert_ok(destroy(*--one));                                         \
		assert_ok(create);                                                  \
		for (one++; one > all; one--)                                       \
			assert_ok(destroy(one[-1]));                                \
		free(all);                                                          \
	} while (0)

RIG_TEST(qps)
{
	assert_true(device_info(rig.device).max_qp >= 131072);
	rig.init.max_send_wr = rig.init.max_recv_wr = 1;
	EXHAUST(rove_qp, device_info(rig.device).max_qp - 1, rove_qp_create(rig.pd, &rig.init, one),
		rove_qp_destroy);
}

RIG_TEST(regions)
{
	struct rove_mr_attr attr = {sizeof(attr), .addr = rig.memory};

	assert_true(device_info(rig.device).max_mr >= 1048576);
	EXHAUST(rove_mr, device_info(rig.device).max_mr - 1, rove_mr_register(rig.pd, &attr, one),
		rove_mr_deregister);
}

RIG_TEST(windows)
{
	EXHAUST(rove_mw, device_info(rig.device).max_mw,
		rove_mw_create(rig.pd, ROVE_MW_TYPE_1, one), rove_mw_destroy);
}

RIG_TEST(address_handles)
{
	EXHAUST(rove_ah, device_info(rig.device).max_ah, rove_ah_create(rig.pd, &rig.attr.av, one),
		rove_ah_destroy);
}

static struct in6_addr
group(uint32_t number)
{
	return (struct in6_addr){.s6_addr = {0xff, 0x0e, [14] = number >> 8, number}};
}

RIG_TEST(multicast_groups_and_their_qps)
{
	struct in6_addr address = group(0);
	struct rove_qp *qps[200] = {0};
	uint32_t members = device_info(rig.device).max_mcast_qp_attach,
		 groups = device_info(rig.device).max_mcast_grp;

	rig.init.type = ROVE_QPT_UD;
	for (uint32_t i = 0; i <= members; i++) {
		assert_ok(rove_qp_create(rig.pd, &rig.init, &qps[i]));
		assert_int_equal(rove_qp_attach(qps[i], &address), i < members ? 0 : -ENOSPC);
	}
	for (uint32_t i = 1; i <= groups; i++) {
		address = group(i);
		assert_int_equal(rove_qp_attach(qps[members], &address), i < groups ? 0 : -ENOSPC);
	}
	for (uint32_t i = 1; i < groups; i++) {
		address = group(i);
		assert_ok(rove_qp_detach(qps[members], &address));
	}
	address = group(0);
	for (uint32_t i = 0; i <= members; i++) {
		rove_qp_detach(qps[i], &address);
		assert_ok(rove_qp_destroy(qps[i]));
	}
}

RIG_TEST(queue_sizes)
{
	struct rove_device_info info = device_info(rig.device);
	const struct {
		uint32_t *member, most;
	} sizes[] = {
		{&rig.init.max_send_wr, info.max_qp_wr},
		{&rig.init.max_recv_wr, info.max_qp_wr},
		{&rig.init.max_send_sge, info.max_sge},
		{&rig.init.max_recv_sge, info.max_sge},
		{&rig.init.max_inline_data, info.max_inline_data},
	};

	assert_true(info.max_sge >= 32);
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		*sizes[i].member = sizes[i].most + 1;
		assert_refused(rove_qp_create(rig.pd, &rig.init, &(struct rove_qp *){0}), EINVAL,
			       "limit");
		--*sizes[i].member;
	}
	rig_create_qp();
	assert_refused(rove_cq_resize(rig.cq, info.max_cqe + 1), EINVAL, "must be from");
	assert_ok(rove_cq_resize(rig.cq, info.max_cqe));
}

RIG_TEST(reads_under_way)
{
	uint32_t most = device_info(rig.device).max_qp_rd_atom;

	assert_true(most >= 128);
	rig.init.max_send_wr = rig.attr.max_rd_atomic = rig.attr.max_dest_rd_atomic = most;
	rig_connect(rig.qp = rig_create_qp(), PEER_QPN);
	for (uint32_t i = 0; i < most; i++)
		POST(i, ROVE_WR_RDMA_READ);
	assert_int_equal(sent(), most);
	forget_sent();
	rig.blocked = true;
	for (uint32_t psn = 0; psn < most; psn++)
		GIVE(RV_READ_REQUEST, .psn = psn);
	rig.blocked = false;
	settle();
	assert_int_equal(sent(), most);

	rig.attr.max_dest_rd_atomic++;
	assert_ok(rig_move(rig.qp, ROVE_QPS_RESET));
	assert_ok(rig_move(rig.qp, ROVE_QPS_INIT));
	assert_refused(rig_move(rig.qp, ROVE_QPS_RTR), EINVAL, "max_dest_rd_atomic");
}
