/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow rules for sent frames: tunnel headers, where they are kept, and changing them in flight. */

#include <pthread.h>
#include <stdatomic.h>

#include "hca_model.h"
#include "rules.h"

#pragma weak hca_model_vport_send

#define MANY 10000
#define SMALLEST_ICM_LOG_SIZE 18
#define SMALLEST_ICM_SLOTS 4096

#ifdef HAVE_ENCAP_ICM_AND_REG_C0
#define HEADERS "encap_icm_headers"
#else
#define HEADERS "encap_firmware_headers"
#endif

/* The header of a tunnelled frame, without the fields that the adapter has to fill in. */
static struct rte_flow_action_raw_encap
header_of(struct frame_attr outer)
{
	const struct frame nothing = {0};
	struct frame *frame;

	outer.inner = &nothing;
	frame = frame_make(outer);
	memset(frame->bytes + frame->l3 + (outer.ipv6 ? 4 : 2), 0, 2);
	memset(frame->bytes + frame->l4 + 4, 0, 2);
	if (!outer.ipv6)
		memset(frame->bytes + frame->l3 + 10, 0, 2);
	return (struct rte_flow_action_raw_encap){.data = frame->bytes, .size = frame->len};
}

static struct rte_flow *
add_tunnel(uint32_t metadata, struct frame_attr outer)
{
	const struct rte_flow_action_raw_encap header = header_of(outer);

	return add_rule(EGRESS(), PATTERN(META(metadata)),
			ACTIONS({RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}));
}

#define TUNNEL(metadata, ...) add_tunnel(metadata, (struct frame_attr){__VA_ARGS__})

static struct rte_mbuf *
with_metadata(const struct frame *frame, uint32_t metadata)
{
	struct rte_mbuf *m = to_mbuf(frame, 0);

	rte_flow_dynf_metadata_set(m, metadata);
	m->ol_flags |= metadata != 0 ? RTE_MBUF_DYNFLAG_TX_METADATA : 0;
	return m;
}

static void
assert_tunnelled(uint32_t metadata, struct frame_attr outer)
{
	outer.inner = FRAME(.seed = metadata);
	send_mbuf(with_metadata(outer.inner, metadata));
	expect_on(0, frame_make(outer));
}

#define ASSERT_TUNNELLED(metadata, ...) assert_tunnelled(metadata, (struct frame_attr){__VA_ARGS__})

static void
open_for_tunnels(void)
{
	assert_ok(rte_flow_dynf_metadata_register());
	OPEN_STEERING(.queues = 2);
}

TEST(metadata_chooses_the_header_of_each_packet_in_a_burst)
{
	struct frame *frames[30];
	struct rte_mbuf *mbufs[RTE_DIM(frames)];

	open_for_tunnels();
	TUNNEL(1, .vni = 100);
	TUNNEL(2, .vni = 200, .ipv6 = true, .vlan = 7);
	for (unsigned int i = 0; i < RTE_DIM(frames); i++) {
		unsigned int metadata = i * i / 7 % 3;

		frames[i] = FRAME(.seed = i, .len = 60 + 40 * i);
		mbufs[i] = with_metadata(frames[i], metadata);
		if (metadata == 1)
			frames[i] = FRAME(.inner = frames[i], .vni = 100);
		if (metadata == 2)
			frames[i] = FRAME(.inner = frames[i], .vni = 200, .ipv6 = true, .vlan = 7);
	}
	pass_mbufs(mbufs, frames, RTE_DIM(mbufs));
}

static struct rte_flow *
add_vxlan_encap(const struct rte_flow_attr *attr, const struct rte_flow_item *items, uint32_t vni)
{
	const struct rte_flow_item_eth eth = {
		.hdr = {.dst_addr = frame_default_to,
			.src_addr.addr_bytes = {2, 0, 0, 0, 0, 0xaa}}};
	const struct rte_flow_item_ipv4 ipv4 = {
		.hdr = {.src_addr = RTE_BE32(RTE_IPV4(198U, 18, 0, 1)),
			.dst_addr = RTE_BE32(RTE_IPV4(198U, 18, 0, 2))}};
	struct rte_flow_item *definition =
		PATTERN({RTE_FLOW_ITEM_TYPE_ETH, .spec = &eth}, ANY(VOID),
			{RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ipv4},
			IS(UDP, udp, hdr.src_port, RTE_BE16(1000), 0), VNI(vni));

	return add_rule(attr, items,
			ACTIONS(JUST(COUNT), DO(VXLAN_ENCAP, vxlan_encap, definition)));
}

static void
check_groups(void)
{
	struct rte_flow *flow = add_vxlan_encap(EGRESS(.group = 1), PATTERN(UDP_TO(2000)), 9);

	pass(FRAME());
	add_rule(EGRESS(.priority = 1), PATTERN(ANY(IPV4)), ACTIONS(JUMP(1)));
	add_rule(EGRESS(), PATTERN(UDP_TO(7)), ACTIONS(JUST(DROP)));
	ASSERT_TUNNELLED(0, .vni = 9);
	assert_not_taken(FRAME(.dst_port = 7));
	pass(FRAME(.dst_port = 8));
	pass(FRAME(.ipv6 = true));
	assert_ok(rte_eth_dev_stop(SENDER));
	assert_ok(rte_eth_dev_start(SENDER));
	ASSERT_TUNNELLED(0, .vni = 9);
	assert_int_equal(count_of(SENDER, flow, false).hits, 2);
	assert_ok(rte_flow_flush(SENDER, NULL));
	pass(FRAME(.dst_port = 7));
}

TEST(egress_rules_jump_count_drop_and_outlast_a_stop)
{
	open_for_tunnels();
	check_groups();
}

TEST(every_transmit_queue_is_covered)
{
	open_for_tunnels();
	TUNNEL(1, .vni = 1);
	send_on(SENDER, 1, with_metadata(FRAME(), 1));
	expect_on(0, FRAME(.vni = 1, .inner = FRAME()));
}

TEST(another_port_on_the_same_adapter_is_left_alone)
{
	open_for_tunnels();
	add_vxlan_encap(EGRESS(), PATTERN(ANY(ETH)), 9);
	assert_ok(probe(NEIGHBOUR, "allow_roce=1"));
	assert_ok(rte_flow_isolate(NEIGHBOUR, 1, NULL));
	assert_ok(configure(NEIGHBOUR, (struct setup){0}));
	send_on(NEIGHBOUR, 0, to_mbuf(FRAME(), 0));
	expect_on(0, FRAME());
	ASSERT_TUNNELLED(0, .vni = 9);
}

TEST(a_header_can_take_the_place_of_the_ethernet_header)
{
	struct rte_flow_action_raw_encap header;
	struct frame *packet;

	open_for_tunnels();
	header = header_of((struct frame_attr){.vni = 3});
	add_rule(EGRESS(), PATTERN(ANY(IPV4)),
		 ACTIONS(DO(RAW_DECAP, raw_decap, .size = RTE_ETHER_HDR_LEN),
			 {RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}));
	packet = FRAME();
	send_frame(packet);
	packet->len -= RTE_ETHER_HDR_LEN;
	memmove(packet->bytes, packet->bytes + RTE_ETHER_HDR_LEN, packet->len);
	expect_on(0, FRAME(.vni = 3, .inner = packet));
}

TEST(equal_headers_are_shared)
{
	struct rte_flow *first, *second;

	open_for_tunnels();
	first = TUNNEL(1, .vni = 5);
	second = TUNNEL(2, .vni = 5);
	assert_int_equal(xstat(SENDER, HEADERS), 1);
	assert_ok(rte_flow_destroy(SENDER, first, NULL));
	TUNNEL(3, .vni = 6);
	ASSERT_TUNNELLED(2, .vni = 5);
	assert_int_equal(xstat(SENDER, HEADERS), 2);
	assert_ok(rte_flow_destroy(SENDER, second, NULL));
	assert_int_equal(xstat(SENDER, HEADERS), 1);
}

TEST(without_encap_icm_headers_are_firmware_objects)
{
	model_set(SENDER, "encap_icm_log_size", 0);
	open_for_tunnels();
	TUNNEL(1, .vni = 5);
	ASSERT_TUNNELLED(1, .vni = 5);
	assert_model(SENDER, "encap_icm_allocations", 0);
	assert_model(SENDER, "encap_from_fw", 1);
	assert_int_equal(xstat(SENDER, "encap_firmware_headers"), 1);
	assert_int_equal(xstat(SENDER, "encap_icm_headers"), 0);
	assert_ok(rte_flow_flush(SENDER, NULL));
	assert_model(SENDER, "fw_reformats", 0);
}

#ifdef HAVE_ENCAP_ICM_AND_REG_C0
TEST(headers_are_in_encap_icm_which_is_given_back)
{
	uint64_t slots;

	open_for_tunnels();
	slots = xstat(SENDER, "encap_icm_free_slots");
	TUNNEL(1, .vni = 5);
	TUNNEL(2, .vni = 5, .ipv6 = true);
	ASSERT_TUNNELLED(1, .vni = 5);
	ASSERT_TUNNELLED(2, .vni = 5, .ipv6 = true);
	/* The first was the port's, to learn whether the kernel has encap ICM. */
	assert_model(SENDER, "encap_icm_allocations", 2);
	assert_model(SENDER, "encap_from_icm", 2);
	assert_model(SENDER, "fw_reformats", 0);
	assert_int_equal(xstat(SENDER, "encap_icm_free_slots"), slots - 3);
	assert_int_equal(xstat(SENDER, "encap_firmware_headers"), 0);
	assert_ok(rte_flow_flush(SENDER, NULL));
	assert_int_equal(xstat(SENDER, "encap_icm_free_slots"), slots);
	assert_model(SENDER, "encap_icm_bytes", 0);
}

TEST(full_icm_spills_into_firmware_and_then_refuses)
{
	struct rte_flow_action_raw_encap header;
	struct rte_flow *first;
	uint32_t n;

	model_set(SENDER, "encap_icm_log_size", SMALLEST_ICM_LOG_SIZE);
	model_set(SENDER, "max_fw_reformats", 2);
	open_for_tunnels();
	first = TUNNEL(1, .vni = 1);
	for (n = 2; n <= SMALLEST_ICM_SLOTS + 2; n++) {
		TUNNEL(n, .vni = n);
		assert_model(SENDER, "fw_reformats", xstat(SENDER, "encap_firmware_headers"));
	}
	assert_int_equal(xstat(SENDER, "encap_icm_headers"), SMALLEST_ICM_SLOTS);
	header = header_of((struct frame_attr){.vni = n});
	assert_rule_fails(EGRESS(), PATTERN(META(n)),
			  ACTIONS({RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}),
			  "encap ICM or in firmware");
	ASSERT_TUNNELLED(1, .vni = 1);
	ASSERT_TUNNELLED(n - 1, .vni = n - 1);

	/* The one slot that this frees has to be found again. */
	assert_ok(rte_flow_destroy(SENDER, first, NULL));
	TUNNEL(n, .vni = n);
	ASSERT_TUNNELLED(n, .vni = n);
	assert_int_equal(xstat(SENDER, "encap_icm_headers"), SMALLEST_ICM_SLOTS);
}

TEST(in_switchdev_mode_only_this_ports_frames_are_tunnelled)
{
	model_set(SENDER, "switchdev", 1);
	open_for_tunnels();
	add_vxlan_encap(EGRESS(), PATTERN(UDP_TO(2000)), 9);
	ASSERT_TUNNELLED(0, .vni = 9);
	hca_model_vport_send(SENDER, FRAME()->bytes, FRAME()->len);
	settle();
	expect_on(0, FRAME());
	assert_model(SENDER, "encap_from_icm", 1);
	assert_ok(rte_flow_flush(SENDER, NULL));
	check_groups();
}

TEST(in_switchdev_mode_metadata_still_chooses_a_header)
{
	model_set(SENDER, "switchdev", 1);
	open_for_tunnels();
	TUNNEL(1, .vni = 5);
	add_vxlan_encap(EGRESS(), PATTERN(UDP_TO(2000)), 9);
	ASSERT_TUNNELLED(1, .vni = 5);
	ASSERT_TUNNELLED(2, .vni = 9);
	assert_rule_invalid(EGRESS(), PATTERN(META(3)), ACTIONS(JUMP(1)), "switchdev");
	assert_rule_invalid(EGRESS(.group = 1), PATTERN(META(3)), ACTIONS(JUST(DROP)), "switchdev");
}
#endif

TEST(ten_thousand_rules_each_give_their_own_header)
{
	open_for_tunnels();
	for (uint32_t n = 1; n <= MANY; n++)
		TUNNEL(n * 2654435761U, .vni = n, .src_port = n, .ipv6 = n % 3 == 0);
	assert_int_equal(xstat(SENDER, HEADERS), MANY);
	for (uint32_t n = 1; n <= MANY; n++)
		ASSERT_TUNNELLED(n * 2654435761U, .vni = n, .src_port = n, .ipv6 = n % 3 == 0);
}

/* Header number N has N as its VNI and source port, and the odd ones are IPv6. */
struct replacer {
	struct rte_flow *flow;
	uint8_t headers[MANY + 2][70];
	atomic_uint oldest; /* The headers that a frame may get just now. */
	atomic_uint newest;
	atomic_uint bursts;
	atomic_bool done;
	int error;
};

static struct frame_attr
version(unsigned int n)
{
	return (struct frame_attr){.vni = n, .src_port = n, .ipv6 = n % 2};
}

/* Alternates between the two ways, where DPDK has both. */
static int
replace(struct replacer *replacer, unsigned int n)
{
	const struct rte_flow_action *actions = ACTIONS(
		DO(RAW_ENCAP, raw_encap, .data = replacer->headers[n], .size = n % 2 ? 70 : 50));
	struct rte_flow *old = replacer->flow;

#ifdef HAVE_FLOW_ACTIONS_UPDATE
	if (n % 4 < 2)
		return rte_flow_actions_update(SENDER, old, actions, NULL);
#endif
	replacer->flow = rte_flow_create(SENDER, EGRESS(), PATTERN(META(1)), actions, NULL);
	return replacer->flow != NULL ? rte_flow_destroy(SENDER, old, NULL) : -rte_errno;
}

static void *
keep_replacing(void *arg)
{
	struct replacer *replacer = arg;

	for (unsigned int n = 2; n < MANY + 2 && replacer->error == 0 && !replacer->done; n++) {
		replacer->newest = n;
		replacer->error = replace(replacer, n);
		replacer->oldest = n;
		/* Even on one core, traffic must not fall far behind. */
		while (replacer->bursts < n / 16 && !replacer->done)
			rte_delay_us_sleep(10);
	}
	replacer->done = true;
	return NULL;
}

static void
pass_burst_while_replacing(struct replacer *replacer)
{
	const struct frame *inner = FRAME(.seed = replacer->bursts);
	unsigned int oldest = replacer->oldest;
	struct rte_mbuf *mbufs[32];

	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = with_metadata(inner, 1);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	receive(0, mbufs, RTE_DIM(mbufs), RTE_DIM(mbufs));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		const uint8_t *vni_end;
		struct frame_attr outer;

		assert_true(mbufs[i]->pkt_len > inner->len);
		vni_end = rte_pktmbuf_mtod_offset(mbufs[i], uint8_t *,
						  mbufs[i]->pkt_len - inner->len - 1);
		outer = version(vni_end[-2] << 8 | vni_end[-1]);
		assert_in_range(outer.vni, oldest, replacer->newest);
		outer.inner = inner;
		assert_mbuf_holds(mbufs[i], frame_make(outer));
	}
	rte_pktmbuf_free_bulk(mbufs, RTE_DIM(mbufs));
	replacer->bursts++;
}

static struct replacer the_replacer;
static pthread_t replacing_thread;
static bool is_replacing;

/* After a failed assertion too, the thread has to end before its port does. */
static int
stop_replacing(void **arg)
{
	the_replacer.done = true;
	if (is_replacing)
		pthread_join(replacing_thread, NULL);
	return fixture_teardown(arg);
}

TEST_WITH(a_rule_replaced_under_traffic_spoils_no_packet, NULL, stop_replacing)
{
	struct replacer *replacer = &the_replacer;

	open_for_tunnels();
	for (unsigned int n = 1; n < MANY + 2; n++) {
		const struct rte_flow_action_raw_encap header = header_of(version(n));

		memcpy(replacer->headers[n], header.data, header.size);
	}
	replacer->flow = add_tunnel(1, version(1));
	replacer->oldest = replacer->newest = 1;
	assert_ok(pthread_create(&replacing_thread, NULL, keep_replacing, replacer));
	is_replacing = true;
	while (!replacer->done)
		pass_burst_while_replacing(replacer);
	assert_ok(replacer->error);
	assert_tunnelled(1, version(MANY + 1));
	assert_int_equal(xstat(SENDER, HEADERS), 1);
}

TEST(bad_headers_are_refused_and_other_rules_go_on)
{
	const struct rte_flow_item *all = PATTERN(ANY(ETH));
	const struct rte_flow_action strip = DO(RAW_DECAP, raw_decap, .size = RTE_ETHER_HDR_LEN);
	static uint8_t data[128];

	open_for_tunnels();
	TUNNEL(1, .vni = 5);
	assert_rule_invalid(EGRESS(), all, ACTIONS(DO(RAW_ENCAP, raw_encap, data, .size = 51)),
			    "odd");
	assert_rule_invalid(EGRESS(), all, ACTIONS(DO(RAW_ENCAP, raw_encap, data, .size = 128)),
			    "126");
	assert_rule_invalid(EGRESS(), all, ACTIONS(DO(RAW_ENCAP, raw_encap, .size = 50)),
			    "Ethernet");
	assert_rule_invalid(EGRESS(), all, ACTIONS(strip), "followed by raw_encap");
	assert_rule_invalid(INGRESS(), all, ACTIONS(DO(RAW_ENCAP, raw_encap, data, .size = 50)),
			    "only egress");
	assert_rule_invalid(EGRESS(), all,
			    ACTIONS(DO(VXLAN_ENCAP, vxlan_encap, PATTERN(UDP_TO(1)))),
			    "a VXLAN header is");
	assert_rule_invalid(EGRESS(), all,
			    ACTIONS(DO(VXLAN_ENCAP, vxlan_encap,
				       PATTERN(ANY(ETH), ANY(IPV4),
					       IS(UDP, udp, hdr.dgram_cksum, 1, 0), VNI(1)))),
			    "checksum");
	ASSERT_TUNNELLED(1, .vni = 5);
}

TEST(the_longest_header_is_not_cut)
{
	struct frame *padded, *payload;
	struct rte_flow_action_raw_encap header;

	open_for_tunnels();
	payload = FRAME();
	header = header_of((struct frame_attr){.vni = 3});
	padded = FRAME();
	memset(padded->bytes, 0x5a, 126 - header.size);
	memcpy(padded->bytes + 126 - header.size, payload->bytes, payload->len);
	padded->len = 126 - header.size + payload->len;
	memset(header.data + header.size, 0x5a, 126 - header.size);
	header.size = 126;
	add_rule(EGRESS(), PATTERN(ANY(ETH)), ACTIONS({RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}));
	pass_as(payload, 0, FRAME(.vni = 3, .inner = padded));
}

TEST(without_software_steering_only_plain_receive_rules_work)
{
	struct rte_flow_action_raw_encap header;

	/* An older libmlx5 lacks it already because RoCE is off. */
#ifdef HAVE_ENCAP_ICM_AND_REG_C0
	model_set(SENDER, "devx", 0);
	model_set(RECEIVER, "devx", 0);
#endif
	OPEN(.queues = 2);
	header = header_of((struct frame_attr){.vni = 1});
	assert_rule_invalid(EGRESS(), PATTERN(ANY(ETH)),
			    ACTIONS({RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}),
			    "rdma-core 46 or later (50 for encap ICM)");
	assert_rule_invalid(INGRESS(), PATTERN(ANY(ETH)), ACTIONS(JUMP(1)), "software steering");
	add_rule(INGRESS(), PATTERN(UDP_TO(2000)), ACTIONS(QUEUE(1)));
	steered_to(1, FRAME());
}

TEST(software_steering_needs_its_capability)
{
	model_set(SENDER, "cap_sys_rawio", 0);
	open_for_tunnels();
	assert_rule_fails(EGRESS(), PATTERN(ANY(ETH)), ACTIONS(JUST(DROP)), "CAP_SYS_RAWIO");
	pass(FRAME());
}

TEST(a_rule_that_fails_at_any_step_leaves_nothing)
{
	struct rte_flow_action_raw_encap header;
	struct rte_flow *flow = NULL;
	uint64_t objects;

	open_for_tunnels();
	header = header_of((struct frame_attr){.vni = 1});
	assert_ok(rte_flow_destroy(SENDER, TUNNEL(1, .vni = 1), NULL));
	objects = model_get(SENDER, "objects");
	for (unsigned int step = 1; flow == NULL; step++) {
		assert_true(step < 100);
		assert_model(SENDER, "objects", objects);
		pass(FRAME());
		model_set(SENDER, "fail_create", step);
		flow = rte_flow_create(
			SENDER, EGRESS(), PATTERN(ANY(ETH)),
			ACTIONS(JUST(COUNT), {RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &header}), NULL);
	}
	ASSERT_TUNNELLED(0, .vni = 1);
}
