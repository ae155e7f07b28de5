/* SPDX-License-Identifier: BSD-3-Clause */
/* Filters, the MTU, the link, statistics, and a port's life from start to removal. */

#include <dirent.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdatomic.h>

#include <rte_malloc.h>

#include "fixture.h"

static struct rte_ether_addr groups[] = {{{1, 0, 0x5e, 0, 0, 1}}, {{0x33, 0x33, 0, 0, 0, 2}}};
static struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

TEST(only_the_ports_address_and_broadcast_are_taken_at_first)
{
	OPEN();
	pass(FRAME());
	pass(FRAME(.to = &broadcast));
	assert_not_taken(FRAME(.to = &stranger));
	assert_not_taken(FRAME(.to = &groups[0]));
	assert_model(RECEIVER, "rx_to_kernel", 2);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	send_frame(FRAME());
	assert_model(RECEIVER, "rx_to_kernel", 3);
}

TEST(addresses_can_be_added_removed_and_replaced)
{
	OPEN();
	assert_ok(rte_eth_dev_mac_addr_add(RECEIVER, &stranger, 0));
	pass(FRAME(.to = &stranger));
	assert_ok(rte_eth_dev_mac_addr_remove(RECEIVER, &stranger));
	assert_not_taken(FRAME(.to = &stranger));
	pass(FRAME());
	assert_ok(rte_eth_dev_default_mac_addr_set(RECEIVER, &stranger));
	pass(FRAME(.to = &stranger));
	assert_not_taken(FRAME());
}

TEST(multicast_is_taken_by_list_or_all_of_it)
{
	static struct rte_ether_addr too_many[129];

	OPEN();
	assert_ok(rte_eth_dev_set_mc_addr_list(RECEIVER, groups, 1));
	assert_int_equal(rte_eth_dev_set_mc_addr_list(RECEIVER, &stranger, 1), -EINVAL);
	assert_int_equal(rte_eth_dev_set_mc_addr_list(RECEIVER, too_many, 129), -ENOSPC);
	pass(FRAME(.to = &groups[0]));
	assert_not_taken(FRAME(.to = &groups[1]));
	assert_ok(rte_eth_allmulticast_enable(RECEIVER));
	pass(FRAME(.to = &groups[1]));
	pass(FRAME(.to = &groups[0]));
	pass(FRAME(.to = &broadcast));
	assert_not_taken(FRAME(.to = &stranger));
	assert_ok(rte_eth_allmulticast_disable(RECEIVER));
	assert_ok(rte_eth_dev_set_mc_addr_list(RECEIVER, NULL, 0));
	assert_not_taken(FRAME(.to = &groups[0]));
}

TEST(promiscuous_mode_takes_everything_and_outlasts_a_restart)
{
	OPEN();
	assert_ok(rte_eth_promiscuous_enable(RECEIVER));
	pass(FRAME(.to = &stranger));
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_start(RECEIVER));
	pass(FRAME(.to = &groups[1]));
	assert_ok(rte_eth_promiscuous_disable(RECEIVER));
	assert_not_taken(FRAME(.to = &stranger));
	pass(FRAME());
}

TEST(a_failed_filter_change_keeps_the_old_filters)
{
	OPEN(.queues = 2, .rss_types = RTE_ETH_RSS_IPV4);
	model_set(RECEIVER, "fail_create", 3);
	assert_int_equal(rte_eth_promiscuous_enable(RECEIVER), -ENOMEM);
	assert_logged("cannot add a receive filter");
	assert_not_taken(FRAME(.to = &stranger));
	pass(FRAME(.ethertype = RTE_ETHER_TYPE_ARP));
}

TEST(with_a_udp_port_the_kernel_keeps_all_else)
{
	OPEN(.stopped = true);
	assert_ok(rte_pmd_mlx5dv_take_udp_port(RECEIVER, ROCE_PORT));
	assert_ok(rte_eth_dev_start(SENDER));
	assert_ok(rte_eth_dev_start(RECEIVER));
	assert_int_equal(rte_pmd_mlx5dv_take_udp_port(RECEIVER, 0), -EBUSY);
	pass(FRAME(.dst_port = ROCE_PORT));
	pass(FRAME(.dst_port = ROCE_PORT, .ipv6 = true, .vlan = 5));
	assert_not_taken(FRAME(.src_port = ROCE_PORT));
	assert_not_taken(FRAME(.dst_port = ROCE_PORT, .protocol = IPPROTO_TCP));
	assert_not_taken(FRAME(.dst_port = ROCE_PORT, .to = &stranger));
	assert_not_taken(FRAME(.ethertype = RTE_ETHER_TYPE_ARP, .to = &broadcast));
	assert_model(RECEIVER, "rx_to_kernel", 4);
}

TEST(the_mtu_changes_on_a_running_port_as_far_as_its_buffers_go)
{
	OPEN();
	for (int port = SENDER; port <= RECEIVER; port++)
		assert_ok(rte_eth_dev_set_mtu(port, 2026));
	assert_model(RECEIVER, "mtu", 2026);
	pass(FRAME(.len = 2040));
	assert_true(rte_eth_dev_set_mtu(RECEIVER, 2027) < 0);
	assert_ok(reconfigure(RECEIVER, (struct setup){0}));
	assert_model(RECEIVER, "mtu", 2026);
	for (int port = SENDER; port <= RECEIVER; port++)
		assert_ok(rte_eth_dev_set_mtu(port, RTE_ETHER_MTU));
	assert_not_taken(FRAME(.len = 2040));
}

TEST(the_smallest_mtu_that_the_port_reports_can_be_set)
{
	struct rte_eth_dev_info info;

	OPEN();
	assert_ok(rte_eth_dev_info_get(RECEIVER, &info));
	assert_ok(rte_eth_dev_set_mtu(RECEIVER, info.min_mtu));
	assert_ok(rte_eth_dev_set_mtu(RECEIVER, RTE_ETHER_MTU));
}

TEST(the_port_describes_itself)
{
	struct rte_pmd_mlx5dv_info info;
	struct rte_eth_dev_info dev_info;
	char version[64];
	uint32_t types[16];

	OPEN();
	assert_ok(rte_eth_dev_fw_version_get(SENDER, version, sizeof(version)));
	assert_non_null(strchr(version, '.'));
	assert_int_equal(rte_eth_dev_fw_version_get(SENDER, (char[2]){0}, 2), strlen(version) + 1);
	assert_int_equal(rte_eth_dev_get_supported_ptypes(SENDER, RTE_PTYPE_L4_MASK, types, 16), 4);
	assert_ok(rte_eth_dev_info_get(RECEIVER, &dev_info));
	assert_ok(rte_pmd_mlx5dv_get_info(RECEIVER, &info, sizeof(info)));
	assert_int_equal(info.ifindex, dev_info.if_index);
	assert_true(on_model() ? info.ifindex == if_nametoindex("hca1") : info.ifindex != 0);
}

TEST(statistics_go_by_queue_and_outlast_the_queues_until_reset)
{
	OPEN(.queues = 2);
	pass(FRAME(.len = 100));
	send_on(SENDER, 1, to_mbuf(FRAME(.len = 200), 0));
	expect_on(0, FRAME(.len = 200));
	assert_int_equal(stats_of(SENDER).q_obytes[0], 100);
	assert_int_equal(xstat(SENDER, "tx_q1_bytes"), 200);
	assert_int_equal(stats_of(RECEIVER).q_ipackets[0], 2);
	assert_ok(reconfigure(SENDER, (struct setup){0}));
	assert_int_equal(stats_of(SENDER).obytes, 300);
	assert_ok(rte_eth_stats_reset(SENDER));
	assert_ok(rte_eth_xstats_reset(RECEIVER));
	pass(FRAME(.len = 70));
	assert_int_equal(stats_of(SENDER).obytes, 70);
	assert_int_equal(stats_of(RECEIVER).ibytes, 70);
}

static atomic_uint events[RTE_ETH_EVENT_MAX];

static int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type, void *arg __rte_unused,
	    void *result __rte_unused)
{
	events[type]++;
	return 0;
}

static void
watch(enum rte_eth_event_type type)
{
	events[type] = 0;
	assert_ok(rte_eth_dev_callback_register(RECEIVER, type, count_event, NULL));
}

static struct rte_eth_link
link_after_event(unsigned int count)
{
	struct rte_eth_link link;

	while (events[RTE_ETH_EVENT_INTR_LSC] < count)
		keep_waiting();
	assert_int_equal(events[RTE_ETH_EVENT_INTR_LSC], count);
	assert_ok(rte_eth_link_get_nowait(RECEIVER, &link));
	return link;
}

TEST(link_and_speed_changes_raise_one_event_each)
{
	OPEN(.interrupts = true);
	watch(RTE_ETH_EVENT_INTR_LSC);
	assert_int_equal(link_after_event(0).link_speed, model_get(RECEIVER, "speed"));
	model_set(RECEIVER, "speed", 25000);
	assert_int_equal(link_after_event(1).link_speed, 25000);
	model_set(RECEIVER, "link", 0);
	assert_int_equal(link_after_event(2).link_status, RTE_ETH_LINK_DOWN);
	model_set(RECEIVER, "link", 1);
	assert_int_equal(link_after_event(3).link_status, RTE_ETH_LINK_UP);
	pass(FRAME());
}

TEST(the_link_can_be_set_down_and_up)
{
	OPEN(.interrupts = true);
	watch(RTE_ETH_EVENT_INTR_LSC);
	assert_ok(rte_eth_dev_set_link_down(RECEIVER));
	assert_int_equal(link_after_event(1).link_status, RTE_ETH_LINK_DOWN);
	assert_not_taken(FRAME());
	assert_ok(rte_eth_dev_set_link_up(RECEIVER));
	assert_int_equal(link_after_event(2).link_status, RTE_ETH_LINK_UP);
}

TEST(deferred_queues_wait_for_their_start)
{
	struct rte_mbuf *m;

	OPEN(.deferred = true);
	m = to_mbuf(FRAME(), 0);
	for (unsigned int round = 0; round < 3; round++) {
		assert_int_equal(rte_eth_tx_burst(SENDER, 0, &m, 1), 0);
		assert_ok(rte_eth_dev_tx_queue_start(SENDER, 0));
		assert_not_taken(FRAME());
		assert_ok(rte_eth_dev_rx_queue_start(RECEIVER, 0));
		pass_many(300, 60, 1514);
		assert_ok(rte_eth_dev_rx_queue_stop(RECEIVER, 0));
		assert_ok(rte_eth_dev_tx_queue_stop(SENDER, 0));
		assert_int_equal(rte_mempool_in_use_count(pool), 1);
	}
	rte_pktmbuf_free(m);
}

static unsigned int
open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	unsigned int count = 0;

	while (directory != NULL && readdir(directory) != NULL)
		count++;
	if (directory != NULL)
		closedir(directory);
	return count;
}

static size_t
heap_in_use(void)
{
	struct rte_malloc_socket_stats stats;

	assert_ok(rte_malloc_get_socket_stats(0, &stats));
	return stats.alloc_count;
}

TEST(a_hundred_restarts_leak_nothing)
{
	size_t descriptors, heap, objects;

	OPEN(.queues = 4, .descriptors = 64, .interrupts = true);
	descriptors = open_descriptors();
	heap = heap_in_use();
	objects = on_model() ? model_get(SENDER, "objects") : 0;
	for (unsigned int cycle = 0; cycle < 100; cycle++) {
		pass_many(20, 60, 1514);
		send_frame(FRAME());
		assert_ok(rte_eth_dev_stop(SENDER));
		assert_ok(rte_eth_dev_stop(RECEIVER));
		assert_int_equal(rte_mempool_in_use_count(pool), 0);
		assert_ok(rte_eth_dev_start(SENDER));
		assert_ok(rte_eth_dev_start(RECEIVER));
	}
	assert_int_equal(open_descriptors(), descriptors);
	assert_int_equal(heap_in_use(), heap);
	assert_model(SENDER, "objects", objects);
}

static void
use_and_close(void)
{
	OPEN(.interrupts = true);
	pass_many(100, 60, 1514);
	for (int port = SENDER; port <= RECEIVER; port++) {
		assert_ok(rte_eth_dev_stop(port));
		assert_ok(rte_eth_dev_close(port));
	}
	assert_model(SENDER, "objects", 0);
	close_ports();
}

TEST(a_closed_port_gives_everything_back)
{
	size_t descriptors, heap;

	/* ethdev keeps some memory from its first use on. */
	use_and_close();
	descriptors = open_descriptors();
	heap = heap_in_use();
	use_and_close();
	assert_int_equal(open_descriptors(), descriptors);
	assert_int_equal(heap_in_use(), heap);
}

TEST(a_removed_adapter_is_reported_and_can_be_closed)
{
	struct rte_mbuf *m;
	struct rte_eth_link link;

	expect_removal();
	OPEN(.interrupts = true);
	watch(RTE_ETH_EVENT_INTR_RMV);
	pass_many(100, 60, 1514);
	assert_false(rte_eth_dev_is_removed(RECEIVER));
	model_set(RECEIVER, "removed", 1);
	while (events[RTE_ETH_EVENT_INTR_RMV] == 0)
		keep_waiting();
	assert_true(rte_eth_dev_is_removed(RECEIVER));
	assert_ok(rte_eth_link_get_nowait(RECEIVER, &link));
	assert_int_equal(link.link_status, RTE_ETH_LINK_DOWN);
	assert_int_equal(rte_eth_rx_burst(RECEIVER, 0, &m, 1), 0);
	m = to_mbuf(FRAME(), 0);
	if (rte_eth_tx_burst(RECEIVER, 0, &m, 1) == 0)
		rte_pktmbuf_free(m);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_close(RECEIVER));
	assert_logged("was removed");
}
