/* SPDX-License-Identifier: BSD-3-Clause */
/* The model refuses what Linux's handlers refuse, with the same errno. */
#include <netinet/ether.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rules.h"

#define HASH_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)

static struct ibv_wq *
create_wq(uint32_t flags)
{
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = 4,
		.max_sge = 1,
		.pd = far.pd,
		.cq = far.receive_cq,
		.comp_mask = IBV_WQ_INIT_ATTR_FLAGS,
		.create_flags = flags,
	};

	return ibv_create_wq(far.context, &attr);
}

static struct ibv_rwq_ind_table *
create_table(struct ibv_wq *wq, unsigned int log_size)
{
	struct ibv_wq *wqs[] = {wq, wq, wq, wq};
	struct ibv_rwq_ind_table_init_attr attr = {.log_ind_tbl_size = log_size, .ind_tbl = wqs};

	return ibv_create_rwq_ind_table(far.context, &attr);
}

static struct ibv_qp *
create_rss_qp(struct ibv_wq *wq, unsigned int log_size, uint64_t fields)
{
	static uint8_t key[40];
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = far.pd,
		.rwq_ind_tbl = KEEP(create_table(wq, log_size), ibv_destroy_rwq_ind_table),
		.rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key, fields},
	};

	return ibv_create_qp_ex(far.context, &attr);
}

static int
move_wq(struct ibv_wq *wq, enum ibv_wq_state to)
{
	return ibv_modify_wq(wq,
			     &(struct ibv_wq_attr){.attr_mask = IBV_WQ_ATTR_STATE, .wq_state = to});
}

TEST(a_qp_that_hashes_nothing_needs_a_table_of_one_entry)
{
	struct ibv_wq *wq = KEEP(create_wq(0), ibv_destroy_wq);

	KEEP(create_rss_qp(wq, 0, 0), ibv_destroy_qp);
	assert_refused(create_rss_qp(wq, 1, 0), EINVAL);
	KEEP(create_rss_qp(wq, 1, HASH_IPV4), ibv_destroy_qp);
	assert_refused(create_rss_qp(wq, 1, HASH_IPV4 | IBV_RX_HASH_SRC_IPV6), EINVAL);
	assert_refused(create_rss_qp(wq, 1, HASH_IPV4 | IBV_RX_HASH_INNER), EOPNOTSUPP);
}

TEST(an_indirection_table_is_no_longer_than_the_adapters_limit)
{
	struct ibv_wq *wq = KEEP(create_wq(0), ibv_destroy_wq);

	fixture_set("log_max_rqt_size", 1);
	KEEP(create_table(wq, 1), ibv_destroy_rwq_ind_table);
	assert_refused(create_table(wq, 2), EINVAL);
}

TEST(a_failed_wq_is_reset_only_from_its_real_state)
{
	struct ibv_wq *wq = KEEP(create_wq(0), ibv_destroy_wq);
	struct ibv_qp *qp = KEEP(create_rss_qp(wq, 0, 0), ibv_destroy_qp);
	struct ibv_flow_attr everything = {.size = sizeof(everything), .port = 1};
	struct ibv_sge buffer = {(uintptr_t)far.buffers[SPARE_BUFFER], BUFFER_SIZE, far.mr->lkey};
	struct ibv_recv_wr request = {.sg_list = &buffer, .num_sge = 1}, *bad;
	struct ibv_wq_attr from_error = {
		.attr_mask = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE,
		.curr_wq_state = IBV_WQS_ERR,
		.wq_state = IBV_WQS_RESET,
	};

	assert_int_equal(move_wq(wq, IBV_WQS_ERR), EINVAL);
	assert_int_equal(move_wq(wq, IBV_WQS_RDY), 0);
	assert_int_equal(ibv_modify_wq(wq, &from_error), EINVAL);
	assert_int_equal(ibv_post_wq_recv(wq, &request, &bad), 0);
	KEEP(ibv_create_flow(qp, &everything), ibv_destroy_flow);
	hca_model_set(far.index, "rx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	end_send(&near, DATAGRAM(), 0);
	assert_int_equal(move_wq(wq, IBV_WQS_RESET), EINVAL);
	assert_int_equal(ibv_modify_wq(wq, &from_error), 0);
}

TEST(a_wq_that_delays_drops_needs_a_privilege)
{
	assert_refused(create_wq(IBV_WQ_FLAGS_DELAY_DROP), EOPNOTSUPP);
	fixture_set("cap_sys_rawio", 0);
	assert_refused(create_wq(IBV_WQ_FLAGS_DELAY_DROP), EPERM);
}

/* libmlx5 holds the strides to the limits that the kernel reported when the context was opened. */
TEST(a_striding_wq_needs_the_capability)
{
	struct ibv_wq_init_attr attr = {.wq_type = IBV_WQT_RQ,
					.max_wr = 4,
					.max_sge = 1,
					.pd = far.pd,
					.cq = far.receive_cq};
	struct mlx5dv_wq_init_attr strides = {MLX5DV_WQ_INIT_ATTR_MASK_STRIDING_RQ, {6, 9, 0}};

	KEEP(mlx5dv_create_wq(far.context, &attr, &strides), ibv_destroy_wq);
	fixture_set("striding_rq", 0);
	assert_refused(mlx5dv_create_wq(far.context, &attr, &strides), EOPNOTSUPP);
}

TEST(a_raw_qp_needs_a_ring_and_takes_no_current_state)
{
	struct ibv_qp_init_attr no_rings = {
		.qp_type = IBV_QPT_RAW_PACKET, .send_cq = far.send_cq, .recv_cq = far.receive_cq};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RESET, .cur_qp_state = IBV_QPS_RTS};

	assert_refused(ibv_create_qp(far.pd, &no_rings), EINVAL);
	assert_int_equal(ibv_modify_qp(far.qp, &attr, IBV_QP_STATE | IBV_QP_CUR_STATE), EINVAL);
}

TEST(the_specs_of_a_flow_have_to_agree)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
		struct ibv_flow_spec_ipv4_ext ip;
		struct ibv_flow_spec_tcp_udp udp;
	} flow = {
		{.size = sizeof(flow), .num_of_specs = 3, .port = 1},
		{IBV_FLOW_SPEC_ETH, sizeof(flow.eth), .val.ether_type = htobe16(ETH_P_IP),
		 .mask.ether_type = UINT16_MAX},
		{IBV_FLOW_SPEC_IPV4_EXT, sizeof(flow.ip), .val.proto = 6, .mask.proto = UINT8_MAX},
		{.type = IBV_FLOW_SPEC_UDP, .size = sizeof(flow.udp)},
	};

	assert_refused(ibv_create_flow(far.qp, &flow.attr), EINVAL);
	flow.ip.val.proto = 17;
	KEEP(ibv_create_flow(far.qp, &flow.attr), ibv_destroy_flow);
	flow.eth.val.ether_type = htobe16(ETH_P_IPV6);
	assert_refused(ibv_create_flow(far.qp, &flow.attr), EINVAL);
	flow.attr.priority = 16;
	assert_refused(ibv_create_flow(far.qp, &flow.attr), ENOMEM);
}

TEST(the_switchs_encap_mode_takes_decapsulation_from_the_root_table)
{
	struct tables rx;
	struct mlx5dv_dr_matcher *matcher;
	struct mlx5dv_dr_action **actions;

	fixture_set("switchdev", 1);
	rx.domain = KEEP(mlx5dv_dr_domain_create(far.context, MLX5DV_DR_DOMAIN_TYPE_NIC_RX),
			 mlx5dv_dr_domain_destroy);
	rx.root = KEEP(mlx5dv_dr_table_create(rx.domain, 0), mlx5dv_dr_table_destroy);
	matcher = matcher_create(rx.root, 0, TERMS(VNI(5)));
	actions = ACTIONS(
		REFORMAT(rx, MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL, L2_TUNNEL_TO_L2, (struct frame){0}),
		action_keep(mlx5dv_dr_action_create_dest_ibv_qp(far.qp)));
	assert_refused(rule_create(matcher, TERMS(VNI(5)), actions), EINVAL);
	fixture_set("eswitch_encap", 0);
	KEEP_RULE(matcher, TERMS(VNI(5)), actions);
}

TEST(in_switchdev_mode_the_uplink_is_the_last_port)
{
	struct ibv_qp_attr first = {.qp_state = IBV_QPS_INIT, .port_num = 1};
	struct ibv_flow_attr everything = {.size = sizeof(everything), .port = 1};
	struct ibv_port_attr attr;
	struct mlx5dv_port vport;

	fixture_reopen_with("switchdev", 1);
	assert_int_equal(mlx5dv_query_port(far.context, 1, &vport), EOPNOTSUPP);
	assert_int_equal(mlx5dv_query_port(far.context, 3, &vport), 0);
	assert_int_equal(vport.vport, 0xffff);
	assert_int_equal(ibv_query_port(far.context, 1, &attr), 0);
	assert_int_equal(attr.state, IBV_PORT_DOWN);
	assert_refused(ibv_create_flow(far.qp, &everything), EINVAL);
	end_move(far.qp, IBV_QPS_RESET);
	assert_int_equal(ibv_modify_qp(far.qp, &first, IBV_QP_STATE | IBV_QP_PORT), EINVAL);
}

TEST(a_region_needs_known_rights_that_its_pages_allow)
{
	static const char constant[64] = "read-only";
	void *start = (void *)(uintptr_t)constant;

	assert_refused(ibv_reg_mr(far.pd, start, sizeof(constant), IBV_ACCESS_LOCAL_WRITE), EFAULT);
	assert_refused(ibv_reg_mr(far.pd, start, sizeof(constant), 1 << 15), EINVAL);
	KEEP(ibv_reg_mr(far.pd, start, sizeof(constant), 0), ibv_dereg_mr);
}

TEST(icm_needs_software_steering)
{
	struct ibv_alloc_dm_attr attr = {.length = 4096};
	struct mlx5dv_alloc_dm_attr icm = {.type = MLX5DV_DM_TYPE_STEERING_SW_ICM};

	KEEP(mlx5dv_alloc_dm(far.context, &attr, &icm), ibv_free_dm);
	fixture_set("sw_steering", 0);
	assert_refused(mlx5dv_alloc_dm(far.context, &attr, &icm), EOPNOTSUPP);
}

TEST(a_context_is_made_once_and_its_clock_is_read_only)
{
	const off_t clock = 0x500L * getpagesize();
	struct ib_uverbs_ioctl_hdr again = {
		.length = sizeof(again),
		.object_id = UVERBS_OBJECT_DEVICE,
		.method_id = UVERBS_METHOD_GET_CONTEXT,
		.driver_id = RDMA_DRIVER_MLX5,
	};

	assert_int_equal(ioctl(far.context->cmd_fd, RDMA_VERBS_IOCTL, &again), -1);
	assert_int_equal(errno, EINVAL);
	assert_ptr_equal(
		mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, far.context->cmd_fd, clock),
		MAP_FAILED);
	assert_int_equal(errno, EPERM);
}
