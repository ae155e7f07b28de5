/* SPDX-License-Identifier: BSD-3-Clause */
/* Several workers on the modelled adapters. With DPDK's BTH item, no packet needs a ring. */

#include <rte_ethdev.h>
#include <rte_version.h>

#include "embed/pair.h"

#define WORKERS 3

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
	assert_ok(open_own(A, "mlx5dv:mlx5_0,ip=198.18.0.1/24,ip=2001:db8::1/64", WORKERS));
	assert_ok(open_own(B, "mlx5dv:mlx5_1,ip=198.18.0.2/24,ip=2001:db8::2/64", WORKERS));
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
