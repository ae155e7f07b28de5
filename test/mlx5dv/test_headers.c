/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow rules on TCP, ICMP and tunnels; header rewrites; and symmetric and inner RSS. */

#include <netinet/in.h>

#include "rules.h"

#define GENEVE_PORT 6081
#define VXLAN_ITEMS ANY(ETH), ANY(IPV4), ANY(UDP), ANY(VXLAN)
#define TCP_FRAME(...) FRAME(.protocol = IPPROTO_TCP, __VA_ARGS__)
#define BYTES(...) (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})
#define MODIFY(OPERATION, FIELD, bits, ...)                         \
	DO(MODIFY_FIELD, modify_field, RTE_FLOW_MODIFY_##OPERATION, \
	   .dst.field = RTE_FLOW_FIELD_##FIELD, .width = (bits),    \
	   .src = {.field = RTE_FLOW_FIELD_VALUE, .value = {__VA_ARGS__}})

static struct frame *
with_bytes(struct frame *frame, unsigned int offset, const uint8_t *bytes, size_t len)
{
	memcpy(frame->bytes + offset, bytes, len);
	return frame;
}

/* A frame of this IP protocol, whose payload starts with these bytes. */
static struct frame *
carrying(bool ipv6, uint8_t protocol, const uint8_t *bytes, size_t len)
{
	struct frame *frame = FRAME(.len = 128, .ipv6 = ipv6, .protocol = protocol);

	return with_bytes(frame, frame->l4, bytes, len);
}

/* The headers before an inner Ethernet frame are as long as VXLAN's, so they can replace those. */
static struct frame *
in_geneve(uint8_t vni, const struct frame *inner)
{
	struct frame *frame = FRAME(.vni = vni, .inner = inner);

	with_bytes(frame, frame->l4 + 2, BYTES(GENEVE_PORT >> 8, GENEVE_PORT & 0xff));
	return with_bytes(frame, frame->l4 + 8, BYTES(0, 0, 0x65, 0x58));
}

static struct frame *
in_gre(uint8_t key, const struct frame *inner)
{
	struct frame *frame = FRAME(.protocol = IPPROTO_GRE, .vni = 1, .inner = inner);

	return with_bytes(frame, frame->l4, BYTES(0xb0, 0, 0x65, 0x58, 0, 0, 0, 0, 0, 0, 0, key));
}

BOTH_GROUPS_TEST(tcp_and_icmp_items_select_frames)
{
	struct frame *fin = TCP_FRAME();

	fin->bytes[fin->l4 + 13] = RTE_TCP_FIN_FLAG;
	assert_selects(group, PATTERN(ANY(IPV4), IS(TCP, tcp, hdr.dst_port, RTE_BE16(80), 0xffff)),
		       TCP_FRAME(.dst_port = 80), FRAME(.dst_port = 80));
	assert_selects(group, PATTERN(ANY(IPV6), IS(TCP, tcp, hdr.src_port, RTE_BE16(7), 0xffff)),
		       TCP_FRAME(.len = 80, .ipv6 = true, .src_port = 7),
		       TCP_FRAME(.len = 80, .ipv6 = true, .dst_port = 7));
	assert_selects(group, PATTERN(ANY(IPV4), IS(TCP, tcp, hdr.tcp_flags, 1, 1)), fin,
		       TCP_FRAME());
	assert_selects(group, PATTERN(ANY(IPV4), IS(ICMP, icmp, hdr.icmp_type, 8, 0xff)),
		       carrying(false, IPPROTO_ICMP, BYTES(8, 0)),
		       carrying(false, IPPROTO_ICMP, BYTES(0, 8)));
	assert_selects(group,
		       PATTERN(ANY(IPV4), IS(ICMP, icmp, hdr.icmp_seq_nb, RTE_BE16(5), 0xffff)),
		       carrying(false, IPPROTO_ICMP, BYTES(8, 0, 0, 0, 0, 1, 0, 5)),
		       carrying(false, IPPROTO_ICMP, BYTES(8, 0, 0, 0, 0, 5, 0, 1)));
	assert_selects(group, PATTERN(ANY(IPV6), IS(ICMP6, icmp6, type, 135, 0xff)),
		       carrying(true, IPPROTO_ICMPV6, BYTES(135, 0)),
		       carrying(true, IPPROTO_ICMPV6, BYTES(136, 0)));
}

BOTH_GROUPS_TEST(gre_and_geneve_items_select_frames)
{
	const struct rte_flow_item_geneve geneve = {.vni = {0, 0, 9}};
	const struct rte_flow_item to_80 = IS(TCP, tcp, hdr.dst_port, RTE_BE16(80), 0xffff);
	const rte_be32_t key = RTE_BE32(9);

	assert_selects(group,
		       PATTERN(ANY(IPV4), ANY(UDP), {RTE_FLOW_ITEM_TYPE_GENEVE, .spec = &geneve}),
		       in_geneve(9, FRAME()), in_geneve(8, FRAME()));
	assert_selects(group, PATTERN(ANY(IPV4), ANY(UDP), ANY(GENEVE), ANY(ETH), ANY(IPV4), to_80),
		       in_geneve(9, TCP_FRAME(.dst_port = 80)), in_geneve(9, TCP_FRAME()));
	assert_selects(group, PATTERN(ANY(IPV4), IS(GRE, gre, protocol, RTE_BE16(0x6558), 0xffff)),
		       in_gre(1, FRAME()), carrying(false, IPPROTO_GRE, BYTES(0, 0, 0x88, 0x47)));
	assert_selects(group,
		       PATTERN(ANY(IPV4), ANY(GRE), {RTE_FLOW_ITEM_TYPE_GRE_KEY, .spec = &key}),
		       in_gre(9, FRAME()), in_gre(8, FRAME()));
	assert_selects(group, PATTERN(ANY(IPV4), ANY(GRE), ANY(ETH), ANY(IPV4), to_80),
		       in_gre(9, TCP_FRAME(.dst_port = 80)), in_gre(9, TCP_FRAME()));
}

static void
assert_rewrites(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
		const struct rte_flow_action *actions, const struct frame *from,
		const struct frame *to)
{
	struct rte_flow *flow = add_rule(attr, items, actions);

	pass_as(from, 0, to);
	assert_ok(rte_flow_destroy(attr->ingress ? RECEIVER : SENDER, flow, NULL));
}

/* Each expected frame is built anew, with its own checksums. */
static void
check_rewrites(uint32_t group)
{
	const struct rte_flow_attr *attr = INGRESS(.group = group);
	struct frame *routed = FRAME(.to = &(struct rte_ether_addr){{2, 1, 2, 3, 4, 5}});
	struct frame *six = TCP_FRAME(.len = 90, .ipv6 = true, .host = 9, .src_port = 7);

	with_bytes(routed, RTE_ETHER_ADDR_LEN, BYTES(2, 6, 7, 8, 9, 10));
	with_bytes(routed, routed->l3 + 1, BYTES(46 << 2));
	frame_sum_ipv4(with_bytes(routed, routed->l3 + 8, BYTES(63)));
	assert_rewrites(attr, PATTERN(ANY(IPV4)),
			ACTIONS(DO(SET_MAC_DST, set_mac, {2, 1, 2, 3, 4, 5}),
				DO(SET_MAC_SRC, set_mac, {2, 6, 7, 8, 9, 10}), JUST(DEC_TTL),
				DO(SET_IPV4_DSCP, set_dscp, 46), QUEUE(0)),
			FRAME(), routed);
	assert_rewrites(attr, PATTERN(ANY(IPV4), ANY(UDP)),
			ACTIONS(DO(SET_IPV4_DST, set_ipv4, RTE_BE32(RTE_IPV4(198U, 18, 0, 9))),
				DO(SET_TP_DST, set_tp, RTE_BE16(53)), QUEUE(0)),
			FRAME(), FRAME(.host = 9, .dst_port = 53));
	with_bytes(six, six->l3, BYTES(0x60, 1 << 6));
	with_bytes(six, six->l3 + 7, BYTES(66));
	assert_rewrites(attr, PATTERN(ANY(IPV6), ANY(TCP)),
			ACTIONS(MODIFY(SET, IPV6_DST, 128, 0x20, 1, 0xd, 0xb8, [15] = 9),
				MODIFY(SET, TCP_PORT_SRC, 16, 0, 7), MODIFY(SET, IPV6_DSCP, 6, 1),
				MODIFY(ADD, IPV6_HOPLIMIT, 8, 2), QUEUE(0)),
			TCP_FRAME(.len = 90, .ipv6 = true), six);
	assert_rewrites(attr, PATTERN(VXLAN_ITEMS, ANY(ETH), ANY(IPV4), ANY(TCP)),
			ACTIONS(JUST(VXLAN_DECAP), DO(SET_TP_DST, set_tp, RTE_BE16(80)), QUEUE(0)),
			FRAME(.vni = 1, .inner = TCP_FRAME()), TCP_FRAME(.dst_port = 80));
}

TEST(headers_are_rewritten_with_their_checksums)
{
	in_both_groups(check_rewrites);
	assert_rewrites(EGRESS(), PATTERN(ANY(IPV4), ANY(UDP)),
			ACTIONS(DO(SET_TP_SRC, set_tp, RTE_BE16(7))), FRAME(),
			FRAME(.src_port = 7));
}

static const struct rte_mbuf *
received_anywhere(const struct frame *frame)
{
	static struct rte_mbuf copy;
	struct rte_mbuf *m = NULL;

	send_frame(frame);
	settle();
	for (uint16_t queue = 0; m == NULL && queue < 4; queue++)
		rte_eth_rx_burst(RECEIVER, queue, &m, 1);
	assert_non_null(m);
	assert_mbuf_holds(m, frame);
	copy = *m;
	rte_pktmbuf_free(m);
	return &copy;
}

TEST(symmetric_rss_hashes_both_directions_alike)
{
	struct frame *there = FRAME(.host = 7, .src_port = 5, .dst_port = 80);
	struct frame *back = FRAME(.host = 1, .src_port = 80, .dst_port = 5);
	uint32_t hash;

	back->bytes[back->l3 + 15] = 7;
	OPEN(.queues = 4, .rss_types = RTE_ETH_RSS_UDP);
	hash = received_anywhere(there)->hash.rss;
	assert_int_not_equal(received_anywhere(back)->hash.rss, hash);
	add_rule(INGRESS(), PATTERN(ANY(IPV4)),
		 ACTIONS(DO(RSS, rss, .func = RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ)));
	hash = received_anywhere(there)->hash.rss;
	assert_int_equal(received_anywhere(back)->hash.rss, hash);
	assert_int_not_equal(
		received_anywhere(FRAME(.host = 7, .src_port = 6, .dst_port = 80))->hash.rss, hash);
}

TEST(inner_rss_hashes_and_describes_the_frame_in_the_tunnel)
{
	uint8_t key[40];
	const struct rte_flow_action *rss =
		ACTIONS(DO(RSS, rss, .level = 2, .types = RTE_ETH_RSS_TCP));
	const struct frame *inner = TCP_FRAME(.len = 90, .ipv6 = true, .src_port = 77);
	const struct frame *frames[] = {FRAME(.vni = 1, .inner = inner), in_gre(1, inner),
					in_geneve(1, inner)};

	OPEN(.queues = 4, .rss_types = RTE_ETH_RSS_UDP);
	assert_ok(rte_eth_dev_rss_hash_conf_get(
		RECEIVER, &(struct rte_eth_rss_conf){.rss_key = key, .rss_key_len = sizeof(key)}));
	add_rule(INGRESS(), PATTERN(VXLAN_ITEMS), rss);
	add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(GRE)), rss);
	add_rule(INGRESS(), PATTERN(ANY(IPV4), ANY(UDP), ANY(GENEVE)), rss);
	for (size_t i = 0; i < RTE_DIM(frames); i++) {
		const struct rte_mbuf *m = received_anywhere(frames[i]);

		assert_int_equal(m->hash.rss, frame_hash(inner, key, true));
		assert_int_equal(m->packet_type, RTE_PTYPE_L2_ETHER |
							 RTE_PTYPE_L3_IPV4_EXT_UNKNOWN |
							 RTE_PTYPE_TUNNEL_GRENAT |
							 RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN |
							 RTE_PTYPE_INNER_L4_TCP);
		assert_false(m->ol_flags & RTE_MBUF_F_RX_FDIR);
	}
}

static void
assert_action_invalid(const struct rte_flow_item *items, struct rte_flow_action action,
		      const char *cause)
{
	assert_rule_invalid(INGRESS(), items, ACTIONS(action, QUEUE(0)), cause);
}
/* NOLINTBEGIN(bugprone-macro-parentheses): the action is a list in braces. */
#define INVALID(items, action, cause) \
	assert_action_invalid(items, (struct rte_flow_action)action, cause)
/* NOLINTEND(bugprone-macro-parentheses) */

TEST(what_the_adapter_cannot_do_is_refused_by_name)
{
	const struct rte_flow_item *ipv4 = PATTERN(ANY(IPV4));
	const struct rte_flow_action *drop = ACTIONS(JUST(DROP));
	const struct rte_flow_action address = MODIFY(SET, IPV6_SRC, 128, 1);
	const uint8_t key[40] = {1, 2, 3};

	OPEN();
	INVALID(ipv4, DO(SET_TP_DST, set_tp, 1), "SET_TP_DST: the pattern has to match");
	INVALID(PATTERN(ANY(ETH)), JUST(DEC_TTL), "DEC_TTL: the pattern has to match");
	INVALID(ipv4, DO(SET_IPV4_DSCP, set_dscp, 64), "6 bits");
	INVALID(ipv4, JUST(SET_TTL), "needs a configuration");
	INVALID(ipv4, MODIFY(SET, IPV4_SRC, 8, 1), "whole field");
	INVALID(ipv4, MODIFY(ADD, IPV4_SRC, 32, 1), "can be set");
	INVALID(ipv4, MODIFY(SET, VLAN_ID, 12, 1), "can be modified");
	INVALID(ipv4, DO(RSS, rss, .func = RTE_ETH_HASH_FUNCTION_SIMPLE_XOR), "Toeplitz");
	INVALID(ipv4,
		DO(RSS, rss, RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ, .key = key, .key_len = 40),
		"repeats");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV6)),
			    ACTIONS(address, address, address, address, address), "at most 16");
	assert_rule_invalid(INGRESS(), PATTERN(VXLAN_ITEMS),
			    ACTIONS(JUST(DEC_TTL), JUST(VXLAN_DECAP), QUEUE(0)), "put this action");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV6), ANY(ICMP)), drop,
			    "ICMP: the item contra");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV4), ANY(TCP), ANY(VXLAN)), drop,
			    "contradicts");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(IPV4), ANY(GRE_KEY)), drop, "follow a gre");
	pass(FRAME());
}
