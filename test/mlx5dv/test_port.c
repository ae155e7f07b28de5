/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's own counters, its speeds, flow control and the VLAN filter. */

#include "fixture.h"

static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
static const struct rte_ether_addr multicast = {{0x01, 0x00, 0x5e, 0x00, 0x00, 0x01}};

TEST(the_adapters_counters_start_at_zero_and_can_be_reset)
{
	model_set(RECEIVER, "rx_crc_errors", 1000);
	OPEN();
	pass(FRAME(.len = 100));
	pass(FRAME(.len = 100));
	pass(FRAME(.len = 200, .to = &broadcast));
	assert_not_taken(FRAME(.len = 300, .to = &multicast));
	model_set(RECEIVER, "rx_crc_errors", 1007);
	assert_int_equal(xstat(RECEIVER, "rx_phy_crc_errors"), 7);
	assert_int_equal(xstat(RECEIVER, "rx_phy_packets"), 4);
	assert_int_equal(xstat(RECEIVER, "rx_unicast_packets"), 2);
	assert_int_equal(xstat(RECEIVER, "rx_broadcast_bytes"), 200);
	assert_int_equal(xstat(RECEIVER, "rx_multicast_bytes"), 300);
	assert_int_equal(xstat(SENDER, "tx_unicast_bytes"), 200);
	assert_int_equal(xstat(SENDER, "tx_multicast_packets"), 1);
	assert_int_equal(xstat(SENDER, "rx_phy_packets"), 0);
	assert_ok(rte_eth_xstats_reset(RECEIVER));
	pass(FRAME());
	assert_int_equal(xstat(RECEIVER, "rx_phy_packets"), 1);
	assert_int_equal(xstat(RECEIVER, "rx_phy_crc_errors"), 0);
}

TEST(a_counter_that_the_kernel_lacks_is_not_listed)
{
	uint64_t id;

	model_set(SENDER, "virtual_function", 1);
	OPEN();
	pass(FRAME());
	assert_int_equal(rte_eth_xstats_get_id_by_name(SENDER, "tx_phy_packets", &id), -EINVAL);
	assert_int_equal(xstat(SENDER, "tx_unicast_packets"), 1);
}

TEST(the_speeds_are_those_of_the_kernels_link_modes)
{
	struct rte_eth_dev_info info;

	model_get(SENDER, "speed");
	assert_ok(probe(SENDER, NULL));
	assert_ok(rte_eth_dev_info_get(SENDER, &info));
	assert_int_equal(info.speed_capa, RTE_ETH_LINK_SPEED_1G | RTE_ETH_LINK_SPEED_10G |
						  RTE_ETH_LINK_SPEED_25G | RTE_ETH_LINK_SPEED_40G |
						  RTE_ETH_LINK_SPEED_50G | RTE_ETH_LINK_SPEED_100G |
						  RTE_ETH_LINK_SPEED_200G);
}

static int
set_flow_control(enum rte_eth_fc_mode mode, bool autoneg)
{
	return rte_eth_dev_flow_ctrl_set(
		SENDER, &(struct rte_eth_fc_conf){.mode = mode, .autoneg = autoneg});
}

static enum rte_eth_fc_mode
flow_control(void)
{
	struct rte_eth_fc_conf conf;

	assert_ok(rte_eth_dev_flow_ctrl_get(SENDER, &conf));
	return conf.mode;
}

TEST(flow_control_is_the_kernels)
{
	model_set(SENDER, "rx_pause", 0);
	model_set(SENDER, "tx_pause", 1);
	assert_ok(probe(SENDER, NULL));
	assert_int_equal(flow_control(), RTE_ETH_FC_TX_PAUSE);
	for (enum rte_eth_fc_mode mode = RTE_ETH_FC_NONE; mode <= RTE_ETH_FC_FULL; mode++) {
		assert_ok(set_flow_control(mode, false));
		assert_int_equal(flow_control(), mode);
		assert_model(SENDER, "rx_pause",
			     mode == RTE_ETH_FC_RX_PAUSE || mode == RTE_ETH_FC_FULL);
		assert_model(SENDER, "tx_pause",
			     mode == RTE_ETH_FC_TX_PAUSE || mode == RTE_ETH_FC_FULL);
	}
}

TEST(a_refused_change_of_flow_control_says_why)
{
	model_set(SENDER, "cap_net_admin", 0);
	assert_ok(probe(SENDER, NULL));
	assert_ok(set_flow_control(RTE_ETH_FC_FULL, false));
	assert_int_equal(set_flow_control(RTE_ETH_FC_NONE, false), -EPERM);
	assert_logged("CAP_NET_ADMIN");
	model_set(SENDER, "cap_net_admin", 1);
	assert_int_equal(set_flow_control(RTE_ETH_FC_NONE, true), -ENOTSUP);
	assert_logged("autoneg");
	model_set(SENDER, "virtual_function", 1);
	assert_int_equal(set_flow_control(RTE_ETH_FC_NONE, false), -EOPNOTSUPP);
	assert_logged("cannot set the flow control");
	assert_int_equal(flow_control(), RTE_ETH_FC_FULL);
}

TEST(the_vlan_filter_takes_listed_and_untagged_frames)
{
	OPEN(.rx_offloads = RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	assert_not_taken(FRAME(.vlan = 5));
	assert_ok(rte_eth_dev_vlan_filter(RECEIVER, 5, 1));
	assert_ok(rte_eth_dev_vlan_filter(RECEIVER, 4094, 1));
	pass(FRAME());
	pass(FRAME(.vlan = 0xe000));
	pass(FRAME(.vlan = 0xe005));
	pass(FRAME(.vlan = 4094, .to = &broadcast));
	assert_not_taken(FRAME(.vlan = 6));
	assert_not_taken(FRAME(.vlan = 6, .to = &broadcast));
	assert_not_taken(FRAME(.vlan = 5, .to = &multicast));

	assert_ok(rte_eth_dev_vlan_filter(RECEIVER, 5, 0));
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_start(RECEIVER));
	assert_not_taken(FRAME(.vlan = 5));
	pass(FRAME(.vlan = 4094));

	assert_ok(rte_eth_promiscuous_enable(RECEIVER));
	pass(FRAME(.vlan = 5));
	assert_ok(rte_eth_promiscuous_disable(RECEIVER));
	assert_ok(rte_eth_dev_set_vlan_offload(RECEIVER, 0));
	pass(FRAME(.vlan = 5));
	assert_ok(rte_eth_dev_set_vlan_offload(RECEIVER, RTE_ETH_VLAN_FILTER_OFFLOAD));
	assert_not_taken(FRAME(.vlan = 5));
}

TEST(a_refused_vlan_leaves_the_filter_as_it_was)
{
	OPEN(.rx_offloads = RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	for (uint16_t vlan = 1; vlan <= 128; vlan++)
		assert_ok(rte_eth_dev_vlan_filter(RECEIVER, vlan, 1));
	assert_ok(rte_eth_dev_vlan_filter(RECEIVER, 128, 1));
	assert_int_equal(rte_eth_dev_vlan_filter(RECEIVER, 129, 1), -ENOSPC);
	assert_logged("at most 128 VLANs");
	assert_ok(rte_eth_dev_vlan_filter(RECEIVER, 1, 0));
	model_set(RECEIVER, "fail_create", 2);
	assert_int_equal(rte_eth_dev_vlan_filter(RECEIVER, 129, 1), -ENOMEM);
	assert_not_taken(FRAME(.vlan = 129));
	pass(FRAME(.vlan = 128));
}
