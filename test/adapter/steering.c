/* SPDX-License-Identifier: BSD-3-Clause */
/* Several workers on the modelled adapters. With DPDK's BTH item, no packet needs a ring. */

#include <rte_ethdev.h>
#include <rte_version.h>

#include "embed/pair.h"
#include "hca_model.h"

#define WORKERS 3

static void
open_adapters(void)
{
	assert_ok(open_own(A, "mlx5dv:mlx5_0,ip=198.18.0.1/24,ip=2001:db8::1/64", WORKERS));
	assert_ok(open_own(B, "mlx5dv:mlx5_1,ip=198.18.0.2/24,ip=2001:db8::2/64", WORKERS));
}

static void
expect_steering(struct host *host)
{
	uint64_t before;

	/* ARP and ND replies go to every worker, so they must come before counting. */
	exchange_among_all(A, B);
	before = counter(host, "relayed_packets");
	exchange_among_all(A, B);
	if (RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0))
		assert_int_equal(counter(host, "relayed_packets"), before);
	else
		assert_true(counter(host, "relayed_packets") >= before + WORKERS * (WORKERS - 1));
}

PAIR_TEST(rules_bring_each_packet_to_the_queue_of_its_worker)
{
	open_adapters();
	expect_steering(B);
}

PAIR_TEST(a_guest_adds_the_same_rules_to_the_programs_port)
{
	struct rove_guest_attr guest = {sizeof(guest), B->pool, .flags = ROVE_GUEST_STEER};
	struct rove_device_attr attr = {sizeof(attr), "guest,ip=198.18.0.2/24,ip=2001:db8::2/64",
					.guest = &guest, .workers = WORKERS};
	struct rove_device_info info = {.size = sizeof(info)};
	uint16_t port;

	assert_ok(rte_dev_probe("net_mlx5dv9,ibdev=mlx5_1"));
	assert_ok(rte_eth_dev_get_port_by_name("net_mlx5dv9", &port));
	assert_ok(rte_eth_dev_configure(port, WORKERS, WORKERS, &(struct rte_eth_conf){0}));
	for (uint16_t queue = 0; queue < WORKERS; queue++) {
		assert_ok(rte_eth_rx_queue_setup(port, queue, 256, SOCKET_ID_ANY, NULL, B->pool));
		assert_ok(rte_eth_tx_queue_setup(port, queue, 256, SOCKET_ID_ANY, NULL));
	}
	assert_ok(rte_eth_dev_start(port) ?: rte_eth_allmulticast_enable(port));
	guest.port_id = port;
	assert_ok(rove_device_open(&attr, &B->device));
	furnish(B, WORKERS);
	B->port = port;
	assert_ok(open_own(A, "mlx5dv:mlx5_0,ip=198.18.0.1/24,ip=2001:db8::1/64", WORKERS));
	expect_steering(B);

	assert_ok(rove_device_query(B->device, &info));
	assert_int_equal(info.port_state, ROVE_PORT_ACTIVE);
	assert_string_equal(info.driver, "net_mlx5dv");
	close_host(B);
	assert_ok(rte_eth_dev_stop(port) ?: rte_eth_dev_close(port));
}

PAIR_TEST(each_worker_attaches_payloads_for_other_devices_only)
{
	uint64_t attached;

	open_adapters();
	exchange_among_all(A, B);
	/* Each message has two full packets. */
	attached = counter(A, "tx_zero_copy_packets");
	assert_true(attached >= 2 * WORKERS * WORKERS);
	exchange_among_all(A, A);
	assert_int_equal(counter(A, "tx_zero_copy_packets"), attached);
}

PAIR_TEST(deregistration_waits_for_the_last_workers_queue)
{
	struct rove_qp *qp;
	struct rove_mr *mr;

	open_adapters();
	exchange(A, WORKERS - 1, B, 0, 0, 1);
	connect_qps(A, qp = CREATE_QP(A, WORKERS - 1, 0), B, CREATE_QP(B, 0, 0), 0);
	assert_ok(rove_mr_register(
		A->pd,
		&(struct rove_mr_attr){sizeof(struct rove_mr_attr), pattern, .length = PATH_MTU},
		&mr));
	hca_model_set(HCA_MODEL_BOTH, "hold", 1);
	POST_SEND(qp, .opcode = ROVE_WR_SEND, .num_sge = 1,
		  .sg_list = &(struct rove_sge){(uintptr_t)pattern, PATH_MTU, rove_mr_lkey(mr)});
	PUMP_UNTIL(counter(A, "tx_zero_copy_packets") > 0);
	assert_ok(rove_mr_deregister(mr));
	hca_model_set(HCA_MODEL_BOTH, "hold", 0);
	assert_int_equal(counter(A, "tx_queue_resets"), 1);
}

PAIR_TEST(each_worker_sends_from_device_memory)
{
	struct rove_device_info info = {.size = sizeof(info)};
	struct rove_dm *dm;
	struct rove_mr *mr;

	open_adapters();
	assert_ok(rove_device_query(A->workers[1], &info));
	assert_ok(rove_dm_alloc(A->workers[1], info.max_dm_size, &dm));
	assert_ok(rove_dm_write(dm, 0, pattern, 100 * WORKERS));
	assert_ok(rove_dm_register(A->pd, dm, 0, 100 * WORKERS, 0, &mr));
	for (int i = 0; i < WORKERS; i++) {
		struct rove_qp *qp = CREATE_QP(A, i, 0);

		connect_qps(A, qp, B, CREATE_QP(B, 0, 0), 0);
		POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE, .num_sge = 1,
			  .sg_list = &(struct rove_sge){100 * i, 100, rove_mr_lkey(mr)},
			  .remote_addr = (uintptr_t)B->memory + 100 * i, .rkey = B->key);
		await_ok(A, i);
	}
	assert_memory_equal(B->memory, pattern, 100 * WORKERS);
	assert_true(counter(A, "tx_zero_copy_packets") >= WORKERS);
	assert_ok(rove_mr_deregister(mr) ?: rove_dm_free(dm));
}

PAIR_TEST(each_worker_stamps_completions_with_the_adapters_clock)
{
	struct rove_device_attr attr = {sizeof(attr), "mlx5dv:mlx5_1,ip=198.18.0.2/24",
					.flags = ROVE_DEVICE_ADAPTER_CLOCK, .workers = WORKERS};
	struct rove_device_info info = {.size = sizeof(info)};
	uint64_t last = 0;

	assert_ok(open_own(A, "mlx5dv:mlx5_0,ip=198.18.0.1/24", 0));
	assert_ok(rove_device_open(&attr, &B->device));
	furnish(B, WORKERS);
	for (int i = 0; i < WORKERS; i++) {
		struct rove_qp *ours = CREATE_QP(A, 0, 0), *theirs = CREATE_QP(B, i, 0);
		uint64_t stamp;

		assert_ok(rove_device_query(B->workers[i], &info));
		assert_true(info.clock_hz != rte_get_tsc_hz());
		connect_qps(A, ours, B, theirs, 0);
		POST_RECV(theirs, SGE(B, 0, 1));
		POST_SEND(ours, .opcode = ROVE_WR_SEND);
		stamp = await(B, i).timestamp;
		assert_true(stamp > last && (last == 0 || stamp - last < 60 * info.clock_hz));
		last = stamp;
	}
	exchange(B, 0, B, 1, 0, 1);
}

PAIR_TEST(the_adapter_strips_a_tunnel_for_all_workers)
{
	assert_ok(open_own(A,
			   "mlx5dv:mlx5_0,ip=198.18.0.1/24,ip=2001:db8::1/64,vxlan=7@2001:db8::2",
			   WORKERS));
	assert_ok(open_own(B,
			   "mlx5dv:mlx5_1,ip=198.18.0.2/24,ip=2001:db8::2/64,vxlan=7@2001:db8::1",
			   WORKERS));
	exchange_among_all(A, B);
	exchange_among_all(B, B);
	assert_true(counter(A, "tx_zero_copy_packets") >= 2 * WORKERS * WORKERS);
	assert_true(counter(B, "rx_adapter_decap_packets") >= 3 * WORKERS * WORKERS);
}
