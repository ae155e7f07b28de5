/* SPDX-License-Identifier: BSD-3-Clause */
/* The experiments that need rules or queues that the driver never makes. Verbs receives them. */

#include <stdlib.h>

#include <infiniband/mlx5dv.h>

#include "questions.h"
#include "support/verbs.h"

#define BUFFERS 64
#define BUFFER_BYTES 2048
#define MATCH_BYTES 64
#define MATCH_DESTINATION 8
#define MATCH_OUTER_HEADERS 1
#define CQE_FORMAT_COMPRESSED 3

static const struct rte_ether_addr group = {{0x01, 0x00, 0x5e, 0, 0, 9}};

/* A raw QP with one rule, in a context of its own. */
static struct listener {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_wq *wq;
	struct mlx5dv_flow_matcher *matcher;
	struct ibv_flow_action *decap;
	struct ibv_flow *flow;
	uint8_t buffer[BUFFER_BYTES];
} listeners[2];
static unsigned int listener_count;

struct match {
	size_t size;
	uint8_t bytes[MATCH_BYTES];
};

static void
start_receiving(struct listener *listener)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT};
	struct ibv_device_attr device;
	struct ibv_sge sge = {(uintptr_t)listener->buffer, BUFFER_BYTES, listener->mr->lkey};
	struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;

	/* In switchdev mode the uplink is the last of many ports. */
	assert_ok(ibv_query_device(listener->context, &device));
	attr.port_num = device.phys_port_cnt;
	assert_ok(ibv_modify_qp(listener->qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
	for (int i = 0; i < BUFFERS; i++)
		assert_ok(ibv_post_recv(listener->qp, &wr, &bad));
	attr.qp_state = IBV_QPS_RTR;
	assert_ok(ibv_modify_qp(listener->qp, &attr, IBV_QP_STATE));
}

static struct listener *
listen_on(uint16_t port, bool compress)
{
	struct listener *listener = &listeners[listener_count++];
	struct mlx5dv_cq_init_attr format = {
		.comp_mask = compress ? MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE : 0,
		.cqe_comp_res_format = MLX5DV_CQE_RES_FORMAT_HASH,
	};
	struct ibv_qp_init_attr qp = {.qp_type = IBV_QPT_RAW_PACKET,
				      .cap = {.max_recv_wr = BUFFERS, .max_recv_sge = 1}};

	listener->context =
		verbs_open(getenv(port == SENDER ? "MLX5DV_SENDER" : "MLX5DV_RECEIVER") ?: "",
			   ibv_open_device);
	assert_non_null(listener->context);
	listener->pd = ibv_alloc_pd(listener->context);
	assert_non_null(listener->pd);
	listener->mr =
		ibv_reg_mr(listener->pd, listener->buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	assert_non_null(listener->mr);
	listener->cq = ibv_cq_ex_to_cq(mlx5dv_create_cq(
		listener->context, &(struct ibv_cq_init_attr_ex){.cqe = 2 * BUFFERS}, &format));
	assert_non_null(listener->cq);
	qp.send_cq = qp.recv_cq = listener->cq;
	listener->qp = ibv_create_qp(listener->pd, &qp);
	assert_non_null(listener->qp);
	start_receiving(listener);
	return listener;
}

/* With no address, the rule matches every frame. Returns false if it is refused. */
static bool
add_root_rule(struct listener *listener, uint16_t priority, const struct rte_ether_addr *to)
{
	struct match mask = {MATCH_BYTES, {0}}, value = mask;
	struct mlx5dv_flow_matcher_attr attr = {
		.priority = priority,
		.match_criteria_enable = to != NULL ? MATCH_OUTER_HEADERS : 0,
		.match_mask = (void *)&mask,
	};
	struct mlx5dv_flow_action_attr actions[] = {
		{.type = MLX5DV_FLOW_ACTION_DEST_IBV_QP, .qp = listener->qp},
		{.type = MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION, .action = listener->decap},
	};

	if (to != NULL) {
		memset(mask.bytes + MATCH_DESTINATION, UINT8_MAX, sizeof(*to));
		memcpy(value.bytes + MATCH_DESTINATION, to, sizeof(*to));
	}
	listener->matcher = mlx5dv_create_flow_matcher(listener->context, &attr);
	assert_non_null(listener->matcher);
	listener->flow = mlx5dv_create_flow(listener->matcher, (void *)&value,
					    listener->decap != NULL ? 2 : 1, actions);
	return listener->flow != NULL;
}

static int
heard_by(struct listener *listener)
{
	struct ibv_wc completions[BUFFERS];

	return ibv_poll_cq(listener->cq, BUFFERS, completions);
}

static int
close_verbs(void **state)
{
	for (; listener_count > 0; listener_count--) {
		struct listener *listener = &listeners[listener_count - 1];

		if (listener->flow != NULL)
			ibv_destroy_flow(listener->flow);
		if (listener->decap != NULL)
			ibv_destroy_flow_action(listener->decap);
		if (listener->matcher != NULL)
			mlx5dv_destroy_flow_matcher(listener->matcher);
		if (listener->qp != NULL)
			ibv_destroy_qp(listener->qp);
		if (listener->wq != NULL)
			ibv_destroy_wq(listener->wq);
		if (listener->cq != NULL)
			ibv_destroy_cq(listener->cq);
		if (listener->mr != NULL)
			ibv_dereg_mr(listener->mr);
		if (listener->pd != NULL)
			ibv_dealloc_pd(listener->pd);
		if (listener->context != NULL)
			ibv_close_device(listener->context);
		*listener = (struct listener){0};
	}
	return fixture_teardown(state);
}

#define VERBS_TEST(name) TEST_WITH(name, NULL, close_verbs)

/* The receiving port stays only to give its address. */
static void
open_sender(void)
{
	OPEN();
	assert_ok(rte_eth_dev_stop(RECEIVER));
}

static void
send_and_linger(const struct frame *frame)
{
	send_frame(frame);
	linger();
}

VERBS_TEST(equal_root_rules)
{
	struct listener *first, *second;
	int copies[2];

	open_sender();
	first = listen_on(RECEIVER, false);
	second = listen_on(RECEIVER, false);
	assert_true(add_root_rule(first, 0, &frame_default_to));
	if (!add_root_rule(second, 0, &frame_default_to)) {
		answer("equal-root-rules", DIFFERS, "the second is refused: %s", strerror(errno));
		return;
	}
	send_and_linger(FRAME());
	copies[0] = heard_by(first);
	copies[1] = heard_by(second);
	answer("equal-root-rules", assumed(copies[0] == 1 && copies[1] == 1),
	       "the rules of two contexts got %d and %d copies", copies[0], copies[1]);
}

VERBS_TEST(multicast_order)
{
	struct listener *by_address, *catch_all;
	int copies[2];

	open_sender();
	by_address = listen_on(RECEIVER, false);
	catch_all = listen_on(RECEIVER, false);
	assert_true(add_root_rule(by_address, 0, &group));
	assert_true(add_root_rule(catch_all, 1, NULL));
	send_and_linger(FRAME(.to = &group));
	copies[0] = heard_by(by_address);
	copies[1] = heard_by(catch_all);
	answer("multicast-order", assumed(copies[0] == 0 && copies[1] > 0),
	       "the address's rule got %d frames, and a catch-all of lower priority %d", copies[0],
	       copies[1]);
}

VERBS_TEST(decap_without_tunnel)
{
	struct listener *listener;
	int copies;

	open_sender();
	listener = listen_on(RECEIVER, false);
	listener->decap = mlx5dv_create_flow_action_packet_reformat(
		listener->context, 0, NULL, MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TUNNEL_TO_L2,
		MLX5DV_FLOW_TABLE_TYPE_NIC_RX);
	if (listener->decap == NULL || !add_root_rule(listener, 0, &frame_default_to)) {
		answer("switchdev-reformat", OBSERVED, "a root rule may not decapsulate: %s",
		       strerror(errno));
		return;
	}
	answer("switchdev-reformat", OBSERVED, "a root rule may decapsulate");
	send_and_linger(FRAME());
	copies = heard_by(listener);
	answer("decap-without-tunnel", assumed(copies == 0), "the frame %s",
	       copies == 0 ? "was dropped" : "arrived");
}

VERBS_TEST(multicast_loopback)
{
	const struct frame *frame = FRAME(.to = &group);
	struct listener *neighbour;
	int to_neighbour, to_itself;

	open_sender();
	neighbour = listen_on(SENDER, false);
	assert_true(add_root_rule(neighbour, 0, &group));
	send_and_linger(frame);
	to_neighbour = heard_by(neighbour);
	assert_ok(ibv_destroy_flow(neighbour->flow));
	neighbour->flow = NULL;
	assert_ok(rte_eth_allmulticast_enable(SENDER));
	send_frame(frame);
	to_itself = copies_at(SENDER, frame);
	answer("multicast-loopback", assumed(to_neighbour == 1 && to_itself == 0),
	       "another context on the sending port got %d copies, and the sender %d", to_neighbour,
	       to_itself);
}

VERBS_TEST(queue_state)
{
	struct listener *listener = listen_on(RECEIVER, false);
	struct ibv_wq_init_attr init = {
		.max_wr = BUFFERS, .max_sge = 1, .pd = listener->pd, .cq = listener->cq};
	struct ibv_wq_attr from_ready = {.attr_mask = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE,
					 .curr_wq_state = IBV_WQS_RDY,
					 .wq_state = IBV_WQS_RDY};
	struct ibv_wq_attr strip = {.attr_mask = IBV_WQ_ATTR_FLAGS,
				    .flags = IBV_WQ_FLAGS_CVLAN_STRIPPING,
				    .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING};
	bool changed, moved;

	listener->wq = ibv_create_wq(listener->context, &init);
	assert_non_null(listener->wq);
	changed = ibv_modify_wq(listener->wq, &strip) == 0;
	moved = ibv_modify_wq(listener->wq, &from_ready) == 0;
	answer("queue-state", assumed(!changed && !moved),
	       "an RQ in reset %s a change of VLAN stripping, and %s one from the ready state",
	       changed ? "took" : "refused", moved ? "took" : "refused");
}

/* libmlx5 cannot poll a compressed CQ, so this looks into the ring. */
VERBS_TEST(cqe_compression)
{
	struct rte_mbuf *mbufs[BUFFERS];
	struct mlx5dv_obj object;
	struct mlx5dv_cq ring = {0};
	unsigned int compressed = 0;
	struct listener *listener;

	open_sender();
	listener = listen_on(RECEIVER, true);
	assert_true(add_root_rule(listener, 0, &frame_default_to));
	object = (struct mlx5dv_obj){.cq = {listener->cq, &ring}};
	assert_ok(mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ));
	for (int i = 0; i < BUFFERS; i++)
		mbufs[i] = to_mbuf(FRAME(), 0);
	send_mbufs(mbufs, BUFFERS);
	linger();
	for (uint32_t i = 0, count; i < BUFFERS; i += count) {
		struct mlx5_cqe64 *cqe =
			RTE_PTR_ADD(ring.buf, (size_t)(i + 1) * ring.cqe_size - sizeof(*cqe));
		bool session = mlx5dv_get_cqe_format(cqe) == CQE_FORMAT_COMPRESSED;

		assert_int_equal(mlx5dv_get_cqe_opcode(cqe), MLX5_CQE_RESP_SEND);
		count = session ? RTE_MAX(rte_be_to_cpu_32(cqe->byte_cnt), 1U) : 1;
		compressed += session ? count : 0;
	}
	answer("cqe-compression", OBSERVED, "%u of %u completions of one burst were compressed",
	       compressed, BUFFERS);
}
