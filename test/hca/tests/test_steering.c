/* SPDX-License-Identifier: BSD-3-Clause */
/* The model must find, in what the real libmlx5 writes into ICM, the rules that a test asked for.
 */
#include <net/ethernet.h>

#include "rules.h"

#define ROOT MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL
#define RX MLX5DV_DR_DOMAIN_TYPE_NIC_RX
#define TX MLX5DV_DR_DOMAIN_TYPE_NIC_TX
#define FDB MLX5DV_DR_DOMAIN_TYPE_FDB
#define UPLINK 0xffff

/* Before rdma-core 46, software steering needs the adapter's RoCE on. */
static void
allow_software_steering(void)
{
	fixture_reopen_with("roce", !HAVE_SOFTWARE_ENCAP);
}

/* Tables that every packet of one direction enters: the sender's for TX, or the receiver's. */
static struct tables
steer_in_software(enum mlx5dv_dr_domain_type type)
{
	allow_software_steering();
	return tables_entered(type == TX ? &near : &far, type);
}

/* From here on libmlx5 may post only a few writes before a settle, or it would wait for ever. */
static void
hold_steering_writes(void)
{
	hca_model_settle();
	fixture_set("hold", 2);
}

static void
send_with_reg_a(struct frame frame, uint32_t reg_a)
{
	struct raw_wqe *wqe = raw_write(&near, frame);
	struct mlx5dv_cq cq = {0};
	struct mlx5dv_obj object = {.cq = {near.send_cq, &cq}};

	wqe->metadata = htobe32(reg_a);
	wqe->control.fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE;
	raw_ring(&near, wqe);
	/* libmlx5 has not posted the WQE, so it cannot take the completion. */
	mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ);
	cq.dbrec[0] = htobe32(be32toh(cq.dbrec[0]) + 1);
}

static struct mlx5dv_dr_action *
encap(const struct tables *tables, uint32_t flags, uint32_t vni, bool ipv6)
{
	struct frame header = frame_in_vxlan((struct frame){0}, vni, ipv6);

	return REFORMAT(*tables, flags, L2_TO_L2_TUNNEL, header);
}

static struct mlx5dv_dr_action *
to_far_qp(void)
{
	return action_keep(mlx5dv_dr_action_create_dest_ibv_qp(far.qp));
}

/* libmlx5 reports the field that holds a raw queue's flow tag as the QP number. */
static uint32_t
tag_of(struct frame frame)
{
	struct ibv_wc completion = {0};

	hca_model_receive(far.index, frame.bytes, frame.len);
	end_receive(&far, &completion);
	return completion.qp_num;
}

static struct frame
with_byte(struct frame frame, size_t offset, uint8_t value)
{
	frame.bytes[offset] = value;
	return frame;
}

/* With several rules in the matcher its tables grow, so the hash is checked as well as the key. */
static void
assert_matches(struct mlx5dv_dr_table *table, const struct term *terms, struct frame hit,
	       struct frame miss)
{
	struct mlx5dv_dr_action *tag = action_keep(mlx5dv_dr_action_create_tag(7)),
				*qp = to_far_qp();
	struct mlx5dv_dr_matcher *matcher = matcher_create(table, 0, terms);
	struct term others[8] = {0};
	size_t count = 0;

	for (; terms[count].width; count++)
		others[count] = terms[count];
	KEEP_RULE(matcher, terms, ACTIONS(tag, qp));
	for (int i = 0; i < 40; i++) {
		others[count - 1].value = terms[count - 1].value ^ (0x80 + i);
		KEEP_RULE(matcher, others, ACTIONS(qp));
	}
	hca_model_settle();
	assert_int_equal(tag_of(hit), 7);
	assert_int_equal(tag_of(miss), 0);
}

/* A root rule masks the whole version. In a software rule, the mask has to equal the value. */
static struct term
is_ip(unsigned int layer, unsigned int version, bool in_root)
{
	if (in_root)
		return (struct term){layer + 0x93, 4, version};
	return (struct term){layer + 0x94, __builtin_popcount(version), UINT64_MAX};
}

static void
check_each_field(bool in_root)
{
	const struct term ipv4 = is_ip(0, 4, in_root), inner_ipv4 = is_ip(INNER, 4, in_root);
	const struct term ipv6 = is_ip(0, 6, in_root), inner_ipv6 = is_ip(INNER, 6, in_root);
	const struct frame v4 = DATAGRAM(), v6 = DATAGRAM(.ipv6 = true);
	const struct frame tunnelled = frame_in_vxlan(v4, 5, false),
			   tunnelled6 = frame_in_vxlan(v6, 5, false);
	const size_t inner = tunnelled.len - v4.len;
	const struct {
		const struct term *terms;
		struct frame hit, miss;
	} cases[] =
	{ {TERMS({0x60, 16, 0xc601}), v4, with_byte(v4, 5, 9)},
	  {TERMS({0x20, 16, 0xc600}), v4, with_byte(v4, 11, 9)},
	  {TERMS({0x60, 16, 0xc601}, {0x20, 16, 0xc600}), v4, with_byte(v4, 11, 9)},
	  {TERMS({0x30, 16, ETH_P_IPV6}), v6, v4},
	  {TERMS({0x90, 1, 1}, {0x74, 12, 9}), DATAGRAM(.vlan = 9), DATAGRAM(.vlan = 8)},
	  {TERMS(ipv4, {0x160, 32, 0xc6120001}), v4, DATAGRAM(.src_host = 3)},
	  {TERMS(ipv4, {0x1e0, 32, 0xc6120002}), v4, DATAGRAM(.host = 3)},
	  {TERMS(ipv4, {0x88, 8, 0x28}), with_byte(v4, 15, 0x28), v4},
	  {TERMS(ipv4, {0xd8, 8, 3}), DATAGRAM(.ttl = 3), v4},
	  {TERMS(ipv4, IS_UDP(0), UDP_PORT(0, 2000)), v4, v6},
	  {TERMS(ipv4, {0x80, 8, 6}, {0xa0, 16, 1000}), with_byte(v4, 23, 6), v4},
	  {TERMS(ipv6, {0x100, 32, 0x20010db8}, {0x160, 32, 1}), v6,
	   DATAGRAM(.ipv6 = true, .src_host = 3)},
	  {TERMS(ipv6, {0x180, 32, 0x20010db8}, {0x1e0, 32, 2}), v6, with_byte(v6, 53, 3)},
	  {TERMS(ipv6, {0xd8, 8, 64}, UDP_PORT(0, 2000)), v6, DATAGRAM(.ipv6 = true, .ttl = 3)},
	  {TERMS(ipv6, {0x2ec, 20, 5}), with_byte(v6, 17, 5), v6},
	  {TERMS(VNI(5)), tunnelled, frame_in_vxlan(v4, 6, false)},
	  {TERMS(VNI(5), {INNER + 0x60, 16, 0xc601}), tunnelled,
	   with_byte(tunnelled, inner + 5, 9)},
	  {TERMS({INNER + 0x60, 16, 0xc601}), tunnelled, with_byte(tunnelled, inner + 5, 9)},
	  {TERMS({INNER + 0x20, 16, 0xc600}), tunnelled, with_byte(tunnelled, inner + 11, 9)},
	  {TERMS(inner_ipv4, {INNER + 0xd8, 8, 64}, UDP_PORT(INNER, 2000)), tunnelled, v4},
	  {TERMS(inner_ipv6, {INNER + 0x160, 32, 1}, {INNER + 0x1e0, 32, 2}, UDP_PORT(INNER, 2000)),
	   tunnelled6, v6},
#if HAVE_SOFTWARE_ENCAP
	  {TERMS({0x2b8, 8, 0}, {0x348, 24, 0x050607}), DATAGRAM(.dst_port = ROCE_PORT), v4},
#endif
	};
	struct tables rx;

	allow_software_steering();
	end_stop_listening(&far);
	rx = in_root ? tables_create(&far, RX) : tables_entered(&far, RX);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		unsigned int mark = fixture_mark();

		assert_matches(in_root ? rx.root : rx.software, cases[i].terms, cases[i].hit,
			       cases[i].miss);
		fixture_release(mark);
	}
	assert_int_equal(hca_model_get(far.index, "stes_walked") == 0, in_root);
}

TEST(root_rules_match_each_field)
{
	check_each_field(true);
}

TEST(software_rules_match_each_field)
{
	check_each_field(false);
}

TEST(a_field_that_is_not_modelled_is_reported)
{
	const struct term *second_vlan = TERMS({0x244, 12, 1});
	struct tables rx = steer_in_software(RX);

	assert_null(rule_create(matcher_create(rx.root, 0, second_vlan), second_vlan,
				ACTIONS(to_far_qp())));
	assert_violation("not modelled");
	rule_add(rx.software, second_vlan, ACTIONS(to_far_qp()));
	tables_sync(&rx);
	end_send(&near, DATAGRAM(), 0);
	assert_violation("not modelled");
}

TEST(a_receive_miss_is_dropped_and_a_transmit_miss_is_sent)
{
	steer_in_software(TX);
	tables_entered(&far, RX);
	end_send(&near, DATAGRAM(), 0);
	assert_count(near, "tx_packets", 1);
	assert_count(far, "steering_drops", 1);
	assert_receives_nothing(far);
}

static void
check_a_header_for_each_rule(uint32_t rules, bool from_icm)
{
	struct tables tx = tables_entered(&near, TX);
	struct mlx5dv_dr_matcher *matcher = matcher_create(tx.software, 0, TERMS(REG_A(0)));

	for (uint32_t i = 1; i <= rules; i++)
		KEEP_RULE(matcher, TERMS(REG_A(i)), ACTIONS(encap(&tx, 0, i, i % 2)));
	tables_sync(&tx);
	for (uint32_t i = 1; i <= rules; i++) {
		send_with_reg_a(DATAGRAM(), i);
		assert_receives(far, frame_in_vxlan(DATAGRAM(), i, i % 2));
	}
	send_with_reg_a(DATAGRAM(), rules + 1);
	assert_receives(far, DATAGRAM());
	assert_count(near, "encap_from_icm", from_icm ? rules : 0);
	assert_count(near, "fw_reformats", from_icm ? 0 : rules);
	assert_int_equal(hca_model_get(near.index, "encap_icm_allocations") > 0, from_icm);
}

TEST(ten_thousand_rules_each_give_their_header)
{
	allow_software_steering();
	fixture_set("hold", 0);
	check_a_header_for_each_rule(10000, HAVE_SOFTWARE_ENCAP);
}

TEST(without_encap_icm_the_headers_are_firmware_objects)
{
	fixture_set("encap_icm_log_size", 0);
	allow_software_steering();
	check_a_header_for_each_rule(20, false);
}

TEST(firmware_objects_run_out)
{
	struct frame header = frame_in_vxlan((struct frame){0}, 1, false);
	struct tables tx;

	fixture_set("encap_icm_log_size", 0);
	fixture_set("max_fw_reformats", 1);
	allow_software_steering();
	tx = tables_create(&near, TX);
	encap(&tx, 0, 1, false);
	assert_null(mlx5dv_dr_action_create_packet_reformat(
		tx.domain, 0, MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L2_TUNNEL, header.len,
		header.bytes));
}

TEST(icm_needs_cap_sys_rawio)
{
	struct mlx5dv_alloc_dm_attr icm = {.type = MLX5DV_DM_TYPE_STEERING_SW_ICM};
	struct ibv_alloc_dm_attr size = {.length = 1 << 16};

	KEEP(mlx5dv_alloc_dm(near.context, &size, &icm), ibv_free_dm);
	fixture_set("cap_sys_rawio", 0);
	assert_refused(mlx5dv_alloc_dm(near.context, &size, &icm), EPERM);
}

TEST(a_packet_overtakes_a_rule_that_was_not_synced)
{
	struct mlx5dv_dr_matcher *matcher;
	struct mlx5dv_dr_action *action;
	struct tables tx = steer_in_software(TX);

	matcher = matcher_create(tx.software, 0, TERMS(REG_A(0)));
	action = encap(&tx, 0, 1, false);
	hold_steering_writes();
	KEEP_RULE(matcher, TERMS(REG_A(1)), ACTIONS(action));
	send_with_reg_a(DATAGRAM(), 1);
	assert_receives(far, DATAGRAM());
	send_with_reg_a(DATAGRAM(), 1);
	assert_receives(far, frame_in_vxlan(DATAGRAM(), 1, false));
}

/* Changes a rule's header behind a backlog of frames. Returns how many frames got no header. */
static int
replace_under_traffic(bool create_first)
{
	struct tables tx = tables_entered(&near, TX);
	struct mlx5dv_dr_matcher *matcher = matcher_create(tx.software, 0, TERMS(REG_A(0)));
	struct mlx5dv_dr_action *before = encap(&tx, 0, 1, false), *after = encap(&tx, 0, 2, true);
	struct mlx5dv_dr_rule *old = rule_create(matcher, TERMS(REG_A(0)), ACTIONS(before));
	int bare = 0;

	hold_steering_writes();
	memcpy(near.to_send, DATAGRAM().bytes, DATAGRAM().len);
	for (int i = 0; i < RING_SIZE / 2; i++)
		end_post(&near,
			 (struct ibv_sge){(uintptr_t)near.to_send, DATAGRAM().len, near.mr->lkey},
			 0);
	if (!create_first)
		mlx5dv_dr_rule_destroy(old);
	KEEP_RULE(matcher, TERMS(REG_A(0)), ACTIONS(after));
	if (create_first)
		mlx5dv_dr_rule_destroy(old);
	assert_receives(far, frame_in_vxlan(DATAGRAM(), 1, false));
	for (int i = 2; i < RING_SIZE / 2; i++)
		bare += end_receive(&far, NULL).len == DATAGRAM().len;
	assert_receives(far, frame_in_vxlan(DATAGRAM(), 2, true));
	return bare;
}

TEST(replacing_a_rule_in_the_right_order_leaves_no_gap)
{
	allow_software_steering();
	assert_int_equal(replace_under_traffic(true), 0);
}

TEST(replacing_a_rule_in_the_wrong_order_shows)
{
	allow_software_steering();
	assert_int_not_equal(replace_under_traffic(false), 0);
}

TEST(a_header_that_is_freed_before_the_sync_shows)
{
	struct frame header = frame_in_vxlan((struct frame){0}, 1, false);
	struct mlx5dv_dr_matcher *matcher;
	struct mlx5dv_dr_action *action;
	struct mlx5dv_dr_rule *rule;
	struct tables tx;

	fixture_set("encap_icm_log_size", 0);
	tx = steer_in_software(TX);
	matcher = matcher_create(tx.software, 0, TERMS(REG_A(0)));
	action = mlx5dv_dr_action_create_packet_reformat(
		tx.domain, 0, MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L2_TUNNEL, header.len,
		header.bytes);
	rule = rule_create(matcher, TERMS(REG_A(1)), ACTIONS(action));
	hold_steering_writes();
	mlx5dv_dr_rule_destroy(rule);
	mlx5dv_dr_action_destroy(action);
	send_with_reg_a(DATAGRAM(), 1);
	assert_violation("no header");
}

TEST(a_qp_that_is_destroyed_before_the_sync_shows)
{
	struct tables rx;
	unsigned int mark;
	struct mlx5dv_dr_matcher *matcher;
	struct ibv_qp *qp;

	allow_software_steering();
	end_stop_listening(&far);
	rx = tables_entered(&far, RX);
	matcher = matcher_create(rx.software, 0, ANYTHING);
	mark = fixture_mark();
	qp = KEEP(end_create_qp(&far, far.send_cq, far.receive_cq), ibv_destroy_qp);
	KEEP_RULE(matcher, ANYTHING, ACTIONS(action_keep(mlx5dv_dr_action_create_dest_ibv_qp(qp))));
	hold_steering_writes();
	fixture_release(mark);
	end_send(&near, DATAGRAM(), 0);
	assert_violation("a QP that is gone");
}

#if HAVE_SOFTWARE_ENCAP /* rdma-core 44 refuses such a rule itself. */
TEST(a_table_that_jumps_to_itself_is_reported)
{
	struct tables tx = steer_in_software(TX);

	rule_add(tx.software, ANYTHING, ACTIONS(tx.jump));
	tables_sync(&tx);
	end_send(&near, DATAGRAM(), 0);
	assert_violation("part of a loop");
}
#endif

TEST(an_action_that_is_not_modelled_is_reported)
{
	__be64 set_ethertype = htobe64(0x1003ULL << 48 | 16ULL << 32 | 1);
	struct tables tx = steer_in_software(TX);

	rule_add(tx.software, ANYTHING,
		 ACTIONS(action_keep(mlx5dv_dr_action_create_modify_header(
			 tx.domain, 0, sizeof(set_ethertype), &set_ethertype))));
	tables_sync(&tx);
	end_send(&near, DATAGRAM(), 0);
	assert_violation("not modelled: the rewrite");
}

/* L3 encap keeps a frame from its IP header on, so this header ends with an Ethernet header. */
static void
check_round_trip(bool in_root, bool at_l3)
{
	struct frame inner = DATAGRAM(), outer = frame_in_vxlan(inner, 5, false);
	struct frame tunnel = outer, ethernet = inner, none = {0};
	uint32_t flags = in_root ? ROOT : 0;
	struct tables tx = in_root ? tables_create(&near, TX) : tables_entered(&near, TX);
	struct tables rx = in_root ? tables_create(&far, RX) : tables_entered(&far, RX);

	ethernet.len = ETH_HLEN;
	ethernet.bytes[0] = 0x0a;
	tunnel.len -= inner.len - (at_l3 ? ETH_HLEN : 0);
	rule_add(in_root ? tx.root : tx.software, ANYTHING,
		 ACTIONS(at_l3 ? REFORMAT(tx, flags, L2_TO_L3_TUNNEL, tunnel) :
				 REFORMAT(tx, flags, L2_TO_L2_TUNNEL, tunnel)));
	rule_add(in_root ? rx.root : rx.software, TERMS(VNI(5)),
		 ACTIONS(at_l3 ? REFORMAT(rx, flags, L3_TUNNEL_TO_L2, ethernet) :
				 REFORMAT(rx, flags, L2_TUNNEL_TO_L2, none),
			 to_far_qp()));
	hca_model_settle();
	hca_model_clear_counters();
	end_send(&near, inner, 0);
	assert_count(near, "tx_bytes", outer.len);
	assert_count(far, "decaps", 1);
	assert_receives(far, at_l3 ? with_byte(inner, 0, 0x0a) : inner);
	fixture_release(0);
}

TEST(each_kind_of_decap_undoes_its_encap)
{
	allow_software_steering();
	check_round_trip(false, false);
	check_round_trip(false, true);
	check_round_trip(true, false);
	check_round_trip(true, true);
}

TEST(counters_count_in_root_and_software_tables)
{
	uint32_t allocate[4] = {htobe32(0x939 << 16), [3] = htobe32(1)}, allocated[4];
	uint32_t query[8] = {htobe32(0x93b << 16), [6] = htobe32(2)};
	uint64_t answer[6];
	struct mlx5dv_devx_obj *bulk;
	struct tables tx;

	allow_software_steering();
	bulk = KEEP(mlx5dv_devx_obj_create(near.context, allocate, sizeof(allocate), allocated,
					   sizeof(allocated)),
		    mlx5dv_devx_obj_destroy);
	tx = tables_create(&near, TX);
	rule_add(tx.root, ANYTHING,
		 ACTIONS(action_keep(mlx5dv_dr_action_create_flow_counter(bulk, 0)), tx.jump));
	rule_add(tx.software, TERMS(REG_A(1)),
		 ACTIONS(action_keep(mlx5dv_dr_action_create_flow_counter(bulk, 1)),
			 action_keep(mlx5dv_dr_action_create_drop())));
	tables_sync(&tx);
	for (int i = 0; i < 3; i++)
		send_with_reg_a(DATAGRAM(), i);
	query[7] = allocated[2];
	assert_int_equal(mlx5dv_devx_obj_query(bulk, query, sizeof(query), answer, sizeof(answer)),
			 0);
	assert_int_equal(be64toh(answer[2]), 3);
	assert_int_equal(be64toh(answer[4]), 1);
	assert_int_equal(be64toh(answer[5]), DATAGRAM().len);
	assert_count(near, "tx_packets", 2);
}

static struct term
local_reg_c0(void)
{
#if HAVE_SOFTWARE_ENCAP
	struct mlx5dv_context attr = {.comp_mask = MLX5DV_CONTEXT_MASK_REG_C0};

	assert_int_equal(mlx5dv_query_device(near.context, &attr), 0);
	assert_int_equal(attr.reg_c0.mask, 0xffff0000);
	return (struct term){0x760, 16, attr.reg_c0.value >> 16};
#else
	return (struct term){0x760, 16, 2};
#endif
}

static struct tables
switch_tables(bool entered)
{
	fixture_reopen_with("switchdev", 1);
	allow_software_steering();
	return entered ? tables_entered(&near, FDB) : tables_create(&near, FDB);
}

static void
assert_only_local_frames_are_encapsulated(const struct tables *fdb)
{
	tables_sync(fdb);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, frame_in_vxlan(DATAGRAM(), 5, false));
	hca_model_vport_send(near.index, DATAGRAM().bytes, DATAGRAM().len);
	assert_receives(far, DATAGRAM());
	end_send(&far, DATAGRAM(), 0);
	assert_receives(near, DATAGRAM());
}

TEST(reg_c0_in_a_root_rule_picks_out_local_frames)
{
	struct tables fdb = switch_tables(false);

	rule_add(fdb.software, ANYTHING,
		 ACTIONS(encap(&fdb, 0, 5, false),
			 action_keep(mlx5dv_dr_action_create_dest_vport(fdb.domain, UPLINK))));
	rule_add(fdb.root, TERMS(local_reg_c0(), SOURCE_SQ(near.qp->qp_num)), ACTIONS(fdb.jump));
	assert_only_local_frames_are_encapsulated(&fdb);
}

TEST(a_queue_number_alone_catches_the_other_vport_too)
{
	struct tables fdb = switch_tables(false);

	rule_add(fdb.root, TERMS(SOURCE_SQ(near.qp->qp_num)),
		 ACTIONS(action_keep(mlx5dv_dr_action_create_drop())));
	hca_model_vport_send(near.index, DATAGRAM().bytes, DATAGRAM().len);
	assert_receives_nothing(far);
	assert_count(near, "steering_drops", 1);
}

TEST(software_rules_tell_the_vports_apart)
{
	struct tables fdb = switch_tables(true);
	struct mlx5dv_dr_action *uplink =
		action_keep(mlx5dv_dr_action_create_dest_vport(fdb.domain, UPLINK));

	rule_add(fdb.software, TERMS(local_reg_c0(), SOURCE_SQ(near.qp->qp_num)),
		 ACTIONS(encap(&fdb, 0, 5, false), uplink));
	rule_add(fdb.software, TERMS(SOURCE_VPORT(1)), ACTIONS(uplink));
	assert_only_local_frames_are_encapsulated(&fdb);
}

TEST(a_miss_in_the_switch_goes_to_its_manager_and_not_to_the_cable)
{
	switch_tables(true);
	end_send(&near, DATAGRAM(), 0);
	assert_receives_nothing(far);
	assert_count(near, "rx_to_kernel", 1);
}

TEST(there_is_no_switch_without_switchdev)
{
	struct mlx5dv_dr_domain *domain = mlx5dv_dr_domain_create(near.context, FDB);
	struct mlx5dv_port port;

	assert_null(mlx5dv_dr_table_create(KEEP(domain, mlx5dv_dr_domain_destroy), 1));
	assert_int_equal(mlx5dv_query_port(near.context, 1, &port), 0);
	assert_int_equal(port.flags, 0);
}
