/* SPDX-License-Identifier: BSD-3-Clause */
/* The port on adapters and kernels that differ from the usual, and what starting it costs. */

#include <dlfcn.h>

#include <infiniband/mlx5dv.h>

#include "hca_model.h"
#include "rules.h"

#pragma weak hca_model_vport_send

#define MOST_QUEUES 256

/* How often these have been called. The test's own definitions hide those of the libraries. */
static unsigned int fork_protections, pool_walks, steering_domains;

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

int ibv_dontfork_range(void *base, size_t size);

/* With fork support on, each such call parses /proc/self/smaps. */
int
ibv_dontfork_range(void *base, size_t size)
{
	fork_protections += size != 0;
	return REAL(ibv_dontfork_range)(base, size);
}

uint32_t
rte_mempool_obj_iter(struct rte_mempool *mp, rte_mempool_obj_cb_t *obj_cb, void *obj_cb_arg)
{
	pool_walks++;
	return REAL(rte_mempool_obj_iter)(mp, obj_cb, obj_cb_arg);
}

struct mlx5dv_dr_domain *
mlx5dv_dr_domain_create(struct ibv_context *ctx, enum mlx5dv_dr_domain_type type)
{
	steering_domains++;
	return REAL(mlx5dv_dr_domain_create)(ctx, type);
}

static void
set_both(const char *name, uint64_t value)
{
	model_set(SENDER, name, value);
	model_set(RECEIVER, name, value);
}

static void
check_only_the_cable_is_heard(void)
{
	OPEN(.queues = 2, .rss_types = RTE_ETH_RSS_TCP);
	assert_ok(rte_eth_promiscuous_enable(RECEIVER));
	add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(MARK(1), QUEUE(1)));
	for (uint16_t udp_port = 7; udp_port <= 8; udp_port++) {
		const struct frame *frame = FRAME(.dst_port = udp_port);

		hca_model_vport_send(RECEIVER, frame->bytes, frame->len);
		expect_nothing();
		steered_to(udp_port == 7, frame);
	}
}

TEST(in_switchdev_mode_a_representors_frames_stay_with_the_kernel)
{
	set_both("switchdev", 1);
	check_only_the_cable_is_heard();
	close_ports();
	set_both("eswitch_metadata", 0);
	check_only_the_cable_is_heard();
}

TEST(in_switchdev_mode_group_0_still_decapsulates)
{
	const struct frame *inner, *tunnelled;
	struct rte_flow *flow;

	model_set(RECEIVER, "switchdev", 1);
	OPEN_STEERING(.queues = 2);
	inner = FRAME();
	tunnelled = FRAME(.vni = 5, .inner = inner);
	flow = add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), VNI(5)),
			ACTIONS(JUST(VXLAN_DECAP), MARK(3), JUST(COUNT), QUEUE(1)));
	add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), VNI(6)),
		 ACTIONS(JUST(VXLAN_DECAP), JUMP(1)));
	add_rule(INGRESS(.group = 1), PATTERN(ANY(IPV4)), ACTIONS(QUEUE(1)));
	assert_rule_fails(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), VNI(5)),
			  ACTIONS(JUST(VXLAN_DECAP), QUEUE(0)), "already has");
	assert_int_equal(pass_as(tunnelled, 1, inner)->hash.fdir.hi, 3);
	pass_as(FRAME(.vni = 6, .inner = inner), 1, inner);
	pass(FRAME(.vni = 7, .inner = inner));
	hca_model_vport_send(RECEIVER, tunnelled->bytes, tunnelled->len);
	expect_nothing();
	assert_int_equal(count_of(RECEIVER, flow, false).hits, 1);
	assert_ok(rte_flow_destroy(RECEIVER, flow, NULL));
	pass(tunnelled);
}

TEST(a_switch_that_forbids_decapsulation_is_named)
{
	model_set(RECEIVER, "switchdev", 1);
	model_set(RECEIVER, "sw_steering", 0);
	OPEN();
	assert_rule_fails(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), VNI(5)),
			  ACTIONS(JUST(VXLAN_DECAP), QUEUE(0)), "encap-mode none");
	model_set(RECEIVER, "eswitch_encap", 0);
	add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), VNI(5)),
		 ACTIONS(JUST(VXLAN_DECAP), QUEUE(0)));
	pass_as(FRAME(.vni = 5, .inner = FRAME()), 0, FRAME());
}

static void
check_missed_frames(void)
{
	struct rte_mbuf *mbufs[64];

	OPEN(.descriptors = 64);
	assert_ok(rte_eth_dev_rx_queue_stop(RECEIVER, 0));
	assert_ok(rte_eth_dev_rx_queue_start(RECEIVER, 0));
	for (unsigned int i = 0; i < RTE_DIM(mbufs) + 5; i++)
		send_frame(FRAME());
	settle();
	assert_int_equal(stats_of(RECEIVER).imissed, 5);
	receive(0, mbufs, RTE_DIM(mbufs), RTE_DIM(mbufs));
	rte_pktmbuf_free_bulk(mbufs, RTE_DIM(mbufs));
	close_ports();
}

TEST(in_switchdev_mode_missed_frames_are_counted)
{
	model_set(RECEIVER, "rx_wait_ms", 0);
	model_set(RECEIVER, "switchdev", 1);
	check_missed_frames();
	model_set(RECEIVER, "old_kernel", 1);
	model_set(RECEIVER, "devx", 0);
	model_set(RECEIVER, "rx_out_of_buffer", 0);
	check_missed_frames();
}

TEST(filters_and_plain_rules_need_no_steering_domain)
{
	steering_domains = 0;
	OPEN(.queues = 2, .rss_types = RTE_ETH_RSS_TCP);
	assert_ok(rte_eth_allmulticast_enable(RECEIVER));
	add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(1)));
	pass(FRAME());
	steered_to(1, FRAME(.dst_port = 7));
	assert_int_equal(steering_domains, 0);
}

TEST(without_software_steering_group_0_works_and_the_rest_is_refused)
{
	set_both("sw_steering", 0);
	OPEN_STEERING();
	add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(MARK(4), JUST(COUNT), QUEUE(0)));
	assert_int_equal(pass(FRAME(.dst_port = 7))->hash.fdir.hi, 4);
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV4)), ACTIONS(JUMP(1)), "software steering");
	assert_rule_invalid(EGRESS(), PATTERN(ANY(IPV4)), ACTIONS(JUST(DROP)), "software steering");
	pass(FRAME());
}

/* It reports neither register c0 nor encap ICM, though the firmware has both. */
TEST(an_old_kernel_keeps_headers_in_firmware_objects)
{
	const struct frame nothing = {0}, *header;

	model_set(SENDER, "old_kernel", 1);
	model_set(SENDER, "switchdev", 1);
	OPEN_STEERING();
	header = FRAME(.vni = 5, .inner = &nothing);
	add_rule(EGRESS(), PATTERN(UDP_TO(7)),
		 ACTIONS(DO(RAW_ENCAP, raw_encap, .data = (uint8_t *)(uintptr_t)header->bytes,
			    .size = header->len)));
	pass_as(FRAME(.dst_port = 7), 0, FRAME(.vni = 5, .inner = FRAME(.dst_port = 7)));
	assert_model(SENDER, "encap_from_fw", 1);
	assert_int_equal(xstat(SENDER, "encap_firmware_headers"), 1);
	assert_int_equal(xstat(SENDER, "encap_icm_headers"), 0);
	assert_int_equal(xstat(SENDER, "encap_icm_free_slots"), 0);
}

TEST(the_rss_table_is_no_longer_than_the_adapters)
{
	struct rte_eth_rss_reta_entry64 reta[2] = {{.mask = UINT64_MAX}, {.mask = UINT64_MAX}};
	uint8_t key[40];
	struct rte_eth_rss_conf conf = {.rss_key = key, .rss_key_len = sizeof(key)};
	struct rte_eth_dev_info info;

	model_set(RECEIVER, "log_max_rqt_size", 7);
	OPEN(.queues = 3, .rss_types = RTE_ETH_RSS_UDP);
	assert_ok(rte_eth_dev_info_get(RECEIVER, &info));
	assert_int_equal(info.reta_size, 128);
	assert_int_equal(info.max_rx_queues, 128);
	assert_ok(rte_eth_dev_rss_hash_conf_get(RECEIVER, &conf));
	assert_ok(rte_eth_dev_rss_reta_query(RECEIVER, reta, 128));
	for (unsigned int i = 1; i <= 64; i++) {
		const struct frame *frame = FRAME(.src_port = i);
		unsigned int entry = frame_hash(frame, key, true) % 128;

		steered_to(reta[entry / 64].reta[entry % 64], frame);
	}
}

TEST(the_start_of_the_rss_table_can_be_read_alone)
{
	struct rte_eth_rss_reta_entry64 reta[16] = {{.mask = UINT64_MAX}};

	OPEN(.queues = 3, .rss_types = RTE_ETH_RSS_UDP);
	assert_ok(rte_eth_dev_rss_reta_query(RECEIVER, reta, 5));
	assert_memory_equal(reta[0].reta, ((uint16_t[]){0, 1, 2, 0, 1, 0}), 6 * sizeof(uint16_t));
	assert_int_equal(rte_eth_dev_rss_reta_query(RECEIVER, reta, 1024), -EINVAL);
	assert_logged("entries, not 1024");
	assert_int_equal(rte_eth_dev_rss_reta_update(RECEIVER, reta, 64), -EINVAL);
	assert_logged("entries, not 64");
}

TEST(memory_is_registered_with_relaxed_ordering)
{
	OPEN();
	pass(FRAME(.len = 1000));
	assert_true(model_get(HCA_MODEL_BOTH, "mr_relaxed") > 0);
	assert_model(HCA_MODEL_BOTH, "mr_registrations", model_get(HCA_MODEL_BOTH, "mr_relaxed"));
}

static uint64_t
inlined_of_a_burst(uint16_t queues, const char *devargs)
{
	uint64_t before = model_get(SENDER, "tx_inline_packets");
	struct rte_mbuf *mbufs[8];

	OPEN(.queues = queues, .devargs = devargs);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = to_mbuf(FRAME(.len = 200), 0);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		expect_on(0, FRAME(.len = 200));
	close_ports();
	return model_get(SENDER, "tx_inline_packets") - before;
}

TEST(eight_transmit_queues_turn_inlining_on)
{
	assert_int_equal(inlined_of_a_burst(7, NULL), 0);
	assert_int_equal(inlined_of_a_burst(8, NULL), 8);
	assert_int_equal(inlined_of_a_burst(8, "tx_inline=0"), 0);
}

TEST(a_stopped_queue_gets_its_vlan_setting_when_it_starts)
{
	OPEN();
	assert_ok(rte_eth_dev_rx_queue_stop(RECEIVER, 0));
	assert_ok(rte_eth_dev_set_vlan_offload(RECEIVER, RTE_ETH_VLAN_STRIP_OFFLOAD));
	assert_ok(rte_eth_dev_rx_queue_start(RECEIVER, 0));
	assert_int_equal(pass_as(FRAME(.vlan = 5, .len = 104), 0, FRAME(.len = 100))->vlan_tci, 5);
}

TEST(the_most_queues_cost_a_few_commands_each_and_nothing_slow)
{
	struct rte_mempool *large = rte_pktmbuf_pool_create("large", MOST_QUEUES * 64, 0, 0,
							    RTE_PKTMBUF_HEADROOM + 1600, 0);
	uint64_t commands;

	assert_ok(probe(SENDER, NULL));
	commands = model_get(SENDER, "commands");
	fork_protections = pool_walks = 0;
	assert_ok(configure(SENDER, (struct setup){.queues = MOST_QUEUES,
						   .descriptors = 64,
						   .rss_types = RTE_ETH_RSS_UDP,
						   .rx_pool = large}));
	/* One region, and one look at the pool, for all queues. */
	assert_in_range(fork_protections, 0, 1);
	assert_int_equal(pool_walks, 1);
	assert_in_range(model_get(SENDER, "commands") - commands, MOST_QUEUES, 11 * MOST_QUEUES);
	close_ports();
	rte_mempool_free(large);
}
