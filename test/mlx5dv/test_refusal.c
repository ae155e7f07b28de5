/* SPDX-License-Identifier: BSD-3-Clause */
/* Each way in which a port can fail to come up names its remedy, and leaves nothing behind. */

#include <rte_bus_vdev.h>

#include "rules.h"

static void
assert_refused(const char *devargs, const char *remedy)
{
	assert_true(rte_vdev_init("net_mlx5dv0", devargs) < 0);
	assert_logged(remedy);
	assert_int_equal(rte_eth_dev_count_total(), 0);
}

TEST(bad_device_arguments_are_explained)
{
	assert_refused("", "ibdev=mlx5_0");
	assert_refused("ibdev", "ibdev=mlx5_0");
	assert_refused("ibdev=mlx5_0,txq_inline=1",
		       "unknown argument \"txq_inline\"; there are: ibdev");
	assert_refused("ibdev=mlx5_0,tx_inline=257", "from 0 to 256");
	assert_refused("ibdev=mlx5_0,tx_inline=-1", "from 0 to 256");
	assert_refused("ibdev=mlx5_0,rx_vector=1x", "from 0 to 1");
	assert_refused("ibdev=mlx5_0,rx_vector", "from 0 to 1");
}

TEST(an_unknown_adapter_gets_a_list_of_the_others)
{
	assert_refused("ibdev=absent", "set ibdev to one of: ");
}

TEST(raw_queues_need_their_capability)
{
	model_set(SENDER, "cap_net_raw", 0);
	assert_refused("ibdev=mlx5_0", "CAP_NET_RAW");
}

TEST(only_a_change_to_the_interface_needs_its_capability)
{
	model_set(SENDER, "cap_net_admin", 0);
	OPEN();
	pass(FRAME());
	assert_int_equal(rte_eth_dev_set_mtu(SENDER, 1600), -EPERM);
	assert_logged("CAP_NET_ADMIN");
}

TEST(the_adapters_own_roce_refuses_only_its_udp_port)
{
	model_set(RECEIVER, "roce", 1);
	OPEN();
	pass(FRAME());
	add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(0)));
	assert_rule_invalid(INGRESS(), PATTERN(UDP_TO(ROCE_PORT)), ACTIONS(QUEUE(0)), "4791");
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_pmd_mlx5dv_take_udp_port(RECEIVER, VXLAN_PORT));
	assert_int_equal(rte_pmd_mlx5dv_take_udp_port(RECEIVER, ROCE_PORT), -EADDRINUSE);
	assert_logged("devlink dev param set pci/0000:c6:00.1 name enable_roce");
	assert_ok(rte_eth_dev_start(RECEIVER));
	pass(FRAME(.dst_port = VXLAN_PORT));
	close_ports();
	OPEN(.devargs = "allow_roce=1", .stopped = true);
	assert_ok(rte_pmd_mlx5dv_take_udp_port(RECEIVER, ROCE_PORT));
	add_rule(INGRESS(), PATTERN(UDP_TO(ROCE_PORT)), ACTIONS(QUEUE(0)));
}

TEST(an_infiniband_port_is_refused_by_name)
{
	model_set(SENDER, "infiniband", 1);
	assert_refused("ibdev=mlx5_0", "mlx5_0 is an InfiniBand port");
}

TEST(an_adapter_without_devx_or_fast_formats_still_forwards)
{
	for (int adapter = SENDER; adapter <= RECEIVER; adapter++) {
		model_set(adapter, "devx", 0);
		model_set(adapter, "cqe_compression", 0);
		model_set(adapter, "blueflame", 0);
	}
	OPEN();
	pass_many(500, 60, 1514);
}

TEST(a_port_that_cannot_start_says_why)
{
	struct rte_mempool *small =
		rte_pktmbuf_pool_create("small", 100, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	struct rte_eth_conf fixed = {.link_speeds = RTE_ETH_LINK_SPEED_10G};

	assert_ok(probe(SENDER, NULL));
	assert_int_equal(rte_eth_dev_configure(SENDER, 1, 1, &fixed), -ENOTSUP);
	assert_logged("ethtool");
	assert_ok(rte_eth_dev_configure(SENDER, 1, 1, &(struct rte_eth_conf){0}));
	assert_int_equal(rte_eth_dev_start(SENDER), -EINVAL);
	assert_logged("queue 0 has to be set up");
	assert_int_equal(configure(SENDER, (struct setup){.rx_pool = small}), -ENOMEM);
	assert_logged("mempool small cannot fill a ring of 256");
	assert_true(rte_mempool_full(small));
	assert_int_equal(configure(SENDER, (struct setup){.mtu = 9000}), -EINVAL);
	assert_logged("scatter");
	assert_ok(configure(SENDER, (struct setup){0}));
	rte_mempool_free(small);
}

/* The Nth object that the kernel is asked for fails, for every N. */
TEST(a_failure_at_any_step_leaks_nothing)
{
	const struct setup setup = {.queues = 2, .rss_types = RTE_ETH_RSS_UDP, .interrupts = true};
	unsigned int failures = 0;
	bool reached = true;

	for (unsigned int step = 1; reached; step++) {
		assert_true(step < 1000);
		model_set(SENDER, "fail_create", step);
		failures += probe(SENDER, NULL) != 0 || configure(SENDER, setup) != 0;
		reached = model_get(SENDER, "fail_create") == 0;
		close_ports();
		assert_model(SENDER, "objects", 0);
		assert_int_equal(rte_mempool_in_use_count(pool), 0);
	}
	assert_true(failures > 20);
	assert_logged("cannot create");
}
