/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow rules for received frames, in the kernel's table and in software steering. */

#include <netinet/in.h>

#include "rules.h"

#define MARKED (RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID)

static struct frame *
with_byte(struct frame *frame, unsigned int offset, uint8_t value)
{
	frame->bytes[offset] = value;
	return frame;
}

BOTH_GROUPS_TEST(ethernet_and_vlan_items_select_frames)
{
	const uint16_t arp = RTE_ETHER_TYPE_ARP;
	struct rte_flow_item_eth eth = {.hdr.src_addr.addr_bytes = {2, 0, 0, 0, 0, 0xaa}};

	eth.hdr.dst_addr = frame_default_to;
	assert_selects(group, PATTERN({RTE_FLOW_ITEM_TYPE_ETH, .spec = &eth}), FRAME(),
		       with_byte(FRAME(), 11, 0xab));
	assert_selects(group, PATTERN(IS(ETH, eth, hdr.ether_type, rte_cpu_to_be_16(arp), 0xffff)),
		       FRAME(.ethertype = arp), FRAME());
	assert_selects(group, PATTERN(IS(ETH, eth, hdr.ether_type, RTE_BE16(0x8100), 0xffff)),
		       FRAME(.vlan = 1), FRAME());
	assert_selects(group, PATTERN(IS(ETH, eth, has_vlan, 0, 1)), FRAME(), FRAME(.vlan = 1));
	assert_selects(group,
		       PATTERN(ANY(ETH),
			       IS(VLAN, vlan, hdr.vlan_tci, RTE_BE16(0xf123), RTE_BE16(0xfff)),
			       ANY(IPV4)),
		       FRAME(.vlan = 0x2123), FRAME(.vlan = 0x2124));
}

static struct frame *
with_service_tag(uint16_t vlan)
{
	struct frame *frame = FRAME(.vlan = vlan);

	memcpy(frame->bytes + 2 * RTE_ETHER_ADDR_LEN, &(rte_be16_t){RTE_BE16(0x88a8)}, 2);
	return frame;
}

BOTH_GROUPS_TEST(the_ethertype_of_a_service_tag_selects_frames)
{
	const struct rte_flow_item eth = IS(ETH, eth, hdr.ether_type, RTE_BE16(0x88a8), 0xffff);
	const struct rte_flow_item vlan =
		IS(VLAN, vlan, hdr.vlan_tci, RTE_BE16(5), RTE_BE16(0xfff));
	const struct rte_flow_item_eth tagged = {.hdr.ether_type = RTE_BE16(0x88a8), .has_vlan = 1};
	const struct rte_flow_item_eth mask = {.hdr.ether_type = 0xffff, .has_vlan = 1};

	assert_selects(group, PATTERN(eth), with_service_tag(5), FRAME(.vlan = 5));
	assert_selects(group, PATTERN(eth, vlan, ANY(IPV4)), with_service_tag(5),
		       with_service_tag(6));
	assert_selects(group, PATTERN({RTE_FLOW_ITEM_TYPE_ETH, &tagged, NULL, &mask}),
		       with_service_tag(5), FRAME(.vlan = 5));
}

BOTH_GROUPS_TEST(ip_and_udp_items_select_frames)
{
	const struct frame *v6 = FRAME(.ipv6 = true, .host = 9);
	struct rte_flow_item_ipv6 ipv6 = {0};

	memcpy(&ipv6.hdr, v6->bytes + v6->l3, sizeof(ipv6.hdr));
	assert_selects(group, PATTERN(ANY(IPV6)), v6, FRAME());
	assert_selects(group, PATTERN({RTE_FLOW_ITEM_TYPE_IPV6, .spec = &ipv6}), v6,
		       FRAME(.ipv6 = true));
	assert_selects(group, PATTERN(IS(IPV6, ipv6, hdr.proto, IPPROTO_TCP, 0xff)),
		       FRAME(.ipv6 = true, .protocol = IPPROTO_TCP), v6);
	assert_selects(group,
		       PATTERN(IS(IPV4, ipv4, hdr.dst_addr, RTE_BE32(RTE_IPV4(198U, 18, 0, 16)),
				  RTE_BE32(0xfffffff0))),
		       FRAME(.host = 31), FRAME(.host = 32));
	assert_selects(group, PATTERN(IS(IPV4, ipv4, hdr.time_to_live, 64, 0xff)), FRAME(),
		       with_byte(FRAME(), RTE_ETHER_HDR_LEN + 8, 63));
	assert_selects(group, PATTERN(IS(IPV4, ipv4, hdr.type_of_service, 0xb9, 0xff)),
		       with_byte(FRAME(), RTE_ETHER_HDR_LEN + 1, 0xb9), FRAME());
	assert_selects(group, PATTERN(UDP_TO(7)), FRAME(.dst_port = 7),
		       FRAME(.dst_port = 7, .protocol = IPPROTO_TCP));
	assert_selects(group, PATTERN(ANY(IPV6), IS(UDP, udp, hdr.src_port, RTE_BE16(7), 0xffff)),
		       FRAME(.ipv6 = true, .src_port = 7), FRAME(.ipv6 = true, .dst_port = 7));
}

BOTH_GROUPS_TEST(vxlan_and_inner_items_select_frames)
{
	const struct frame *inner = FRAME(.dst_port = 7);

	assert_selects(group, PATTERN(ANY(IPV4), ANY(UDP), VNI(0xabcdef)),
		       FRAME(.vni = 0xabcdef, .inner = inner),
		       FRAME(.vni = 0xabcdee, .inner = inner));
	assert_selects(group, PATTERN(ANY(IPV6), ANY(UDP), ANY(VXLAN), UDP_TO(7)),
		       FRAME(.ipv6 = true, .inner = inner), FRAME(.ipv6 = true, .inner = FRAME()));
}

#ifdef HAVE_FLOW_ITEM_IB_BTH
static struct frame *
to_qp(uint8_t qp)
{
	struct frame *frame = FRAME(.dst_port = ROCE_PORT);

	memcpy(frame->bytes + frame->l4 + 8, (uint8_t[]){4, 0, 0xff, 0xff, 0, 1, 2, qp}, 8);
	return frame;
}

TEST(the_bth_item_selects_a_destination_qp)
{
	const struct rte_flow_item_ib_bth spec = {.hdr.dst_qp = {1, 2, 3}};
	const struct rte_flow_item_ib_bth mask = {.hdr.dst_qp = {0xff, 0xff, 0xff}};
	const struct rte_flow_item *items =
		PATTERN(ANY(IPV4), ANY(UDP), {RTE_FLOW_ITEM_TYPE_IB_BTH, &spec, NULL, &mask});

	OPEN_STEERING(.queues = 2);
	assert_rule_invalid(INGRESS(), items, ACTIONS(QUEUE(1)), "group 0 cannot match the BTH");
	add_rule(INGRESS(), PATTERN(UDP_TO(ROCE_PORT)), ACTIONS(JUMP(1)));
	add_rule(INGRESS(.group = 1, .priority = 1), PATTERN(ANY(ETH)), ACTIONS(QUEUE(0)));
	assert_selects(1, items, to_qp(3), to_qp(4));
}
#endif

BOTH_GROUPS_TEST(rules_mark_count_and_drop)
{
	struct rte_flow *marking = add_rule(INGRESS(.group = group), PATTERN(UDP_TO(1)),
					    ACTIONS(MARK(0xfffffe), JUST(COUNT), QUEUE(2)));
	struct rte_flow *dropping = add_rule(INGRESS(.group = group), PATTERN(UDP_TO(2)),
					     ACTIONS(JUST(COUNT), JUST(DROP)));
	struct rte_mbuf *mbufs[12];

	add_rule(INGRESS(.group = group), PATTERN(UDP_TO(3)), ACTIONS(MARK(0), QUEUE(2)));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = to_mbuf(FRAME(.dst_port = 1 + i / 4), 0);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	for (unsigned int i = 0; i < 8; i++) {
		const struct rte_mbuf *m = expect_on(2, FRAME(.dst_port = i < 4 ? 1 : 3));

		assert_int_equal(m->ol_flags & MARKED, MARKED);
		assert_int_equal(m->hash.fdir.hi, i < 4 ? 0xfffffe : 0);
	}
	expect_nothing();
	assert_int_equal(pass(FRAME())->ol_flags & MARKED, 0);
	assert_int_equal(count_of(RECEIVER, dropping, false).hits, 4);
	assert_true(count_of(RECEIVER, marking, true).bytes >= 4 * (uint64_t)FRAME()->len);
	steered_to(2, FRAME(.dst_port = 1));
	assert_int_equal(count_of(RECEIVER, marking, false).hits, 1);
}

BOTH_GROUPS_TEST(the_lowest_priority_wins)
{
	add_rule(INGRESS(.group = group, .priority = 3), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(3)));
	steered_to(3, FRAME(.dst_port = 7));
	add_rule(INGRESS(.group = group, .priority = 1), PATTERN(ANY(IPV4)), ACTIONS(QUEUE(1)));
	add_rule(INGRESS(.group = group, .priority = 2), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(2)));
	steered_to(1, FRAME(.dst_port = 7));
}

BOTH_GROUPS_TEST(rss_spreads_by_the_frame_that_is_delivered)
{
	static const uint16_t queues[] = {3, 1};
	uint8_t key[40];
	const struct rte_flow_action rss =
		DO(RSS, rss, .types = RTE_ETH_RSS_UDP, .key = key, .key_len = sizeof(key),
		   .queue = queues, .queue_num = 2);

	for (unsigned int i = 0; i < sizeof(key); i++)
		key[i] = 29 * i + 5;
	add_rule(INGRESS(.group = group, .priority = 1), PATTERN(ANY(IPV4)), ACTIONS(rss));
	add_rule(INGRESS(.group = group), PATTERN(ANY(IPV4), ANY(UDP), VNI(5)),
		 ACTIONS(JUST(VXLAN_DECAP), rss));
	for (unsigned int i = 0; i < 32; i++) {
		const struct frame *plain = FRAME(.src_port = 1 + i);
		const struct frame *inner = FRAME(.src_port = 1 + i, .ipv6 = true);

		steered_to(queues[frame_hash(plain, key, true) % 2], plain);
		pass_as(FRAME(.vni = 5, .inner = inner), queues[frame_hash(inner, key, true) % 2],
			inner);
	}
	steered_to(queues[0], FRAME(.protocol = IPPROTO_TCP));
	pass(FRAME(.ipv6 = true));
}

TEST(a_clash_with_an_rss_rule_or_a_multicast_filter_is_named)
{
	const struct rte_flow_item_eth broadcast = {
		.hdr.dst_addr.addr_bytes = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
	const struct rte_flow_action *rss = ACTIONS(DO(RSS, rss, .types = RTE_ETH_RSS_UDP));

	OPEN();
	add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP)), rss);
	assert_rule_fails(INGRESS(), PATTERN(ANY(IPV4)), rss, "hash types");
	assert_rule_fails(INGRESS(),
			  PATTERN({RTE_FLOW_ITEM_TYPE_ETH, &broadcast, NULL, &broadcast}),
			  ACTIONS(JUST(DROP)), "multicast");
}

TEST(raw_decap_strips_a_tunnel)
{
	const struct frame *inner;

	OPEN();
	inner = FRAME(.to = &stranger);
	add_rule(INGRESS(), PATTERN(ANY(IPV6), ANY(UDP), ANY(VXLAN)),
		 ACTIONS(DO(RAW_DECAP, raw_decap, .size = 70), QUEUE(0)));
	pass_as(FRAME(.ipv6 = true, .inner = inner), 0, inner);
}

TEST(jumps_chain_and_a_miss_after_one_is_dropped)
{
	OPEN_STEERING(.queues = 2);
	add_rule(INGRESS(), PATTERN(ANY(IPV4)), ACTIONS(JUMP(1)));
	add_rule(INGRESS(.group = 1), PATTERN(ANY(IPV4), ANY(UDP)), ACTIONS(MARK(9), JUMP(65535)));
	add_rule(INGRESS(.group = 65535), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(1)));
	assert_int_equal(steered_to(1, FRAME(.dst_port = 7))->hash.fdir.hi, 9);
	assert_not_taken(FRAME());
	pass(FRAME(.ipv6 = true));
	assert_ok(rte_flow_flush(RECEIVER, NULL));
	pass(FRAME(.dst_port = 7));
}

TEST(an_isolated_port_takes_only_what_rules_ask_for)
{
	OPEN();
	assert_ok(rte_eth_promiscuous_enable(RECEIVER));
	assert_ok(rte_flow_isolate(RECEIVER, 1, NULL));
	add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(0)));
	pass(FRAME(.dst_port = 7, .to = &stranger));
	assert_not_taken(FRAME());
	assert_model(RECEIVER, "rx_to_kernel", 1);
	assert_ok(rte_flow_isolate(RECEIVER, 0, NULL));
	pass(FRAME(.to = &stranger));
}

TEST(rules_wait_for_the_start_and_outlast_a_stop)
{
	struct rte_flow *flow;

	OPEN(.queues = 2, .stopped = true);
	flow = add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(JUST(COUNT), QUEUE(1)));
	assert_ok(rte_eth_dev_start(SENDER));
	for (unsigned int round = 1; round <= 3; round++) {
		assert_ok(rte_eth_dev_start(RECEIVER));
		steered_to(1, FRAME(.dst_port = 7));
		assert_ok(rte_eth_dev_stop(RECEIVER));
		assert_int_equal(count_of(RECEIVER, flow, false).hits, round);
	}
	assert_int_equal(configure(RECEIVER, (struct setup){.queues = 1}), -ENXIO);
	assert_logged("a queue that the port no longer has");
	assert_ok(rte_flow_destroy(RECEIVER, flow, NULL));
	assert_ok(rte_eth_dev_start(RECEIVER));
}

TEST(a_removed_adapter_refuses_rules_and_still_closes)
{
	expect_removal();
	OPEN_STEERING();
	add_rule(INGRESS(), PATTERN(ANY(IPV4)), ACTIONS(JUMP(1)));
	add_rule(INGRESS(.group = 1), PATTERN(UDP_TO(7)), ACTIONS(JUST(COUNT), QUEUE(0)));
	model_set(RECEIVER, "removed", 1);
	assert_null(rte_flow_create(RECEIVER, INGRESS(.group = 1), PATTERN(UDP_TO(8)),
				    ACTIONS(QUEUE(0)), NULL));
	assert_int_equal(rte_errno, EIO);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_close(RECEIVER));
}

TEST(bad_patterns_are_refused_with_their_cause)
{
	const struct rte_flow_action *drop = ACTIONS(JUST(DROP));
	struct rte_flow_item range = IS(UDP, udp, hdr.dst_port, RTE_BE16(1), 0xffff);

	OPEN();
	range.last = &(struct rte_flow_item_udp){.hdr.dst_port = RTE_BE16(9)};
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV4), range), drop, "range");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV4), ANY(SCTP)), drop,
			    "SCTP: unsupported item");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(ETH), ANY(UDP)), drop, "cannot follow");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(VLAN), ANY(VLAN)), drop, "cannot follow");
	assert_rule_invalid(INGRESS(),
			    PATTERN(IS(VLAN, vlan, hdr.eth_proto, RTE_BE16(0x8100), 0xffff)), drop,
			    "second VLAN tag");
	assert_rule_invalid(INGRESS(), PATTERN(IS(IPV4, ipv4, hdr.packet_id, 1, 1)), drop,
			    "a field");
	assert_rule_invalid(INGRESS(), PATTERN(IS(IPV6, ipv6, has_frag_ext, 1, 1)), drop,
			    "a field");
	assert_rule_invalid(INGRESS(),
			    PATTERN(IS(IPV4, ipv4, hdr.next_proto_id, 6, 0xff), ANY(UDP)), drop,
			    "contradicts");
	assert_rule_invalid(INGRESS(), PATTERN(UDP_TO(1), ANY(VXLAN), UDP_TO(1), ANY(VXLAN)), drop,
			    "inside a tunnel");
	assert_rule_invalid(INGRESS(), PATTERN(META(1)), drop, "only egress");
	assert_rule_invalid(INGRESS(), NULL, drop, "a pattern");
	assert_rule_invalid(INGRESS(.priority = 4), PATTERN(ANY(ETH)), drop, "up to 3");
	assert_rule_invalid(INGRESS(.group = 65536), PATTERN(ANY(ETH)), drop, "65535");
	assert_rule_invalid(&(struct rte_flow_attr){.transfer = 1}, PATTERN(ANY(ETH)), drop,
			    "transfer");
	assert_rule_invalid(INGRESS(.egress = 1), PATTERN(ANY(ETH)), drop, "either");
}

TEST(bad_actions_are_refused_and_other_rules_go_on)
{
	const struct rte_flow_item *all = PATTERN(ANY(ETH));
	struct rte_flow_query_count count;
	struct rte_flow *flow;

	OPEN(.queues = 2);
	flow = add_rule(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(1)));
	assert_rule_invalid(INGRESS(), all, ACTIONS(JUST(SECURITY)),
			    "SECURITY: unsupported action");
	assert_rule_invalid(INGRESS(), all, ACTIONS(QUEUE(2)), "no such receive queue");
	assert_rule_invalid(INGRESS(), all, ACTIONS(JUST(QUEUE)), "needs a configuration");
	assert_rule_invalid(INGRESS(), all, ACTIONS(QUEUE(0), JUST(DROP)), "only one of");
	assert_rule_invalid(INGRESS(), all, ACTIONS(MARK(1)), "needs one of");
	assert_rule_invalid(INGRESS(), all, ACTIONS(MARK(0xffffff), QUEUE(0)), "below 0xffffff");
	assert_rule_invalid(INGRESS(.group = 2), all, ACTIONS(JUMP(2)), "higher group");
	assert_rule_invalid(INGRESS(), all, ACTIONS(JUST(VXLAN_DECAP), QUEUE(0)), "vxlan item");
	assert_rule_invalid(INGRESS(), all, ACTIONS(DO(RSS, rss, .level = 2)), "inner");
	assert_rule_invalid(INGRESS(), all, ACTIONS(DO(RSS, rss, .key_len = 3)), "40 bytes");
	assert_rule_invalid(INGRESS(), all, ACTIONS(DO(RSS, rss, .types = RTE_ETH_RSS_ESP)),
			    "hashed");
	assert_rule_invalid(EGRESS(), all, ACTIONS(QUEUE(0)), "only ingress");
	assert_int_equal(
		assert_rule_fails(INGRESS(), PATTERN(UDP_TO(7)), ACTIONS(QUEUE(0)), "already"),
		-EEXIST);
	assert_int_equal(rte_flow_query(RECEIVER, flow, ACTIONS(JUST(COUNT)), &count, NULL),
			 -ENOTSUP);
	steered_to(1, FRAME(.dst_port = 7));
	expect_nothing();
}
