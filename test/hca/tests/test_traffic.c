/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames between the two adapters, as the real libmlx5 sends and receives them. */
#include <arpa/inet.h>
#include <net/ethernet.h>

#include "fixture.h"

#define HEADERS (ETH_HLEN + 20 + 8)
#define IPV4_CHECKSUM (ETH_HLEN + 10)
#define UDP_CHECKSUM (ETH_HLEN + 20 + 6)

static struct ibv_flow *
flow_for_port(struct ibv_qp *qp, uint16_t port, uint16_t priority)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_tcp_udp udp;
	} flow = {
		{.size = sizeof(flow), .priority = priority, .num_of_specs = 1, .port = 1},
		{IBV_FLOW_SPEC_UDP, sizeof(flow.udp), {htons(port), 0}, {UINT16_MAX, 0}},
	};

	return KEEP(ibv_create_flow(qp, &flow.attr), ibv_destroy_flow);
}

static struct ibv_qp *
second_qp(struct ibv_cq *cq)
{
	struct ibv_qp *qp = KEEP(end_create_qp(&far, far.send_cq, cq), ibv_destroy_qp);

	end_start(qp);
	end_post_buffer(&far, qp, SPARE_BUFFER);
	return qp;
}

TEST(frames_cross_the_cable_both_ways_as_the_rings_wrap)
{
	for (size_t len = 18; len <= 1472; len++) {
		end_send(&near, DATAGRAM(.len = HEADERS + len), len <= 86 ? IBV_SEND_INLINE : 0);
		end_send(&far, DATAGRAM(.dst_port = len), 0);
		assert_receives(far, DATAGRAM(.len = HEADERS + len));
		assert_receives(near, DATAGRAM(.dst_port = len));
	}
	assert_count(near, "tx_inline_packets", 86 - 17);
}

TEST(queues_that_share_a_doorbell_register_lose_no_doorbell)
{
	struct ibv_qp *own = near.qp, *qps[48];

	memcpy(near.to_send, DATAGRAM().bytes, DATAGRAM().len);
	for (size_t i = 0; i < RTE_DIM(qps); i++) {
		qps[i] = KEEP(end_create_qp(&near, near.send_cq, near.send_cq), ibv_destroy_qp);
		end_start(qps[i]);
	}
	for (size_t i = 0; i < RTE_DIM(qps); i++) {
		near.qp = qps[i];
		end_post(&near,
			 (struct ibv_sge){(uintptr_t)near.to_send, DATAGRAM().len, near.mr->lkey},
			 0);
	}
	near.qp = own;
	for (size_t i = 0; i < RTE_DIM(qps); i++)
		assert_receives(far, DATAGRAM());
}

TEST(the_cable_pads_short_frames_and_drops_long_ones)
{
	struct frame padded = DATAGRAM(.len = HEADERS + 1);

	end_send(&near, padded, 0);
	padded.len = ETH_ZLEN;
	assert_receives(far, padded);
	end_send(&near, DATAGRAM(.len = HEADERS + 1477), 0);
	assert_count(near, "tx_dropped", 1);
	hca_model_receive(far.index, near.to_send, 1519);
	assert_count(far, "rx_oversize", 1);
	assert_receives_nothing(far);
}

TEST(checksums_are_filled_in_and_checked)
{
	struct frame frame = DATAGRAM(.len = HEADERS + 33), sent;
	struct ibv_wc completion;

	frame.bytes[IPV4_CHECKSUM] ^= 1;
	end_send(&near, frame, 0);
	end_receive(&far, &completion);
	assert_false(completion.wc_flags & IBV_WC_IP_CSUM_OK);

	end_send(&near, frame, IBV_SEND_IP_CSUM);
	sent = end_receive(&far, &completion);
	assert_true(completion.wc_flags & IBV_WC_IP_CSUM_OK);
	assert_memory_equal(sent.bytes, DATAGRAM(.len = HEADERS + 33).bytes, UDP_CHECKSUM);

	sent.bytes[sent.len - 1] ^= 1;
	end_send(&near, sent, 0);
	end_receive(&far, &completion);
	assert_false(completion.wc_flags & IBV_WC_IP_CSUM_OK);
}

TEST(a_frame_cut_short_anywhere_is_parsed_within_its_bytes)
{
	struct frame whole = frame_in_vxlan(DATAGRAM(.ipv6 = true, .vlan = 3), 1, true);

	for (struct frame cut = whole; cut.len >= ETH_HLEN; cut.len--) {
		end_send(&near, cut, IBV_SEND_IP_CSUM);
		assert_int_equal(end_receive(&far, NULL).len,
				 cut.len < ETH_ZLEN ? ETH_ZLEN : cut.len);
	}
}

TEST(the_flow_of_the_highest_priority_wins)
{
	struct ibv_qp *qp = second_qp(far.receive_cq);
	struct ibv_wc completion = {0};

	flow_for_port(far.qp, 7, 2);
	flow_for_port(qp, 7, 1);
	end_send(&near, DATAGRAM(.dst_port = 7), 0);
	end_receive(&far, &completion);
	assert_int_equal(completion.wr_id, SPARE_BUFFER);
	assert_receives_nothing(far);
}

TEST(equal_flows_each_get_a_copy)
{
	flow_for_port(far.qp, 7, 1);
	flow_for_port(second_qp(far.receive_cq), 7, 1);
	end_send(&near, DATAGRAM(.dst_port = 7), 0);
	assert_receives(far, DATAGRAM(.dst_port = 7));
	assert_receives(far, DATAGRAM(.dst_port = 7));
}

TEST(the_kernel_keeps_what_no_flow_asks_for)
{
	struct ibv_flow_attr leftovers = {
		.type = IBV_FLOW_ATTR_ALL_DEFAULT, .size = sizeof(leftovers), .port = 1};
	struct frame for_another = DATAGRAM();

	end_stop_listening(&far);
	flow_for_port(far.qp, 7, 0);
	KEEP(ibv_create_flow(far.qp, &leftovers), ibv_destroy_flow);
	end_send(&near, DATAGRAM(.dst_port = 8), 0);
	assert_receives_nothing(far);
	assert_count(far, "rx_to_kernel", 1);
	for_another.bytes[1] = 1;
	end_send(&near, for_another, 0);
	assert_receives(far, for_another);
}

TEST(a_full_ring_pauses_the_cable_and_then_drops)
{
	fixture_set("rx_wait_ms", UINT32_MAX);
	for (int i = 1; i <= RING_SIZE + 2; i++)
		end_send(&near, DATAGRAM(.dst_port = i), 0);
	assert_receives(far, DATAGRAM(.dst_port = 1));
	hca_model_settle();
	assert_count(far, "rx_packets", RING_SIZE + 1);
	assert_count(far, "rx_out_of_buffer", 0);
	fixture_set("rx_wait_ms", 0);
	hca_model_settle();
	assert_count(far, "rx_out_of_buffer", 1);
}

TEST(a_frame_longer_than_its_buffer_fails_alone)
{
	((struct mlx5_wqe_data_seg *)far.rings.rq.buf)->byte_count = htobe32(DATAGRAM().len - 1);
	end_send(&near, DATAGRAM(), 0);
	assert_int_equal(next_status(far.receive_cq), IBV_WC_LOC_LEN_ERR);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, DATAGRAM());
}

TEST(a_frame_is_sent_from_device_memory)
{
	struct ibv_alloc_dm_attr attr = {.length = 256};
	struct ibv_dm *memory = KEEP(ibv_alloc_dm(near.context, &attr), ibv_free_dm);
	struct ibv_mr *mr =
		KEEP(ibv_reg_dm_mr(near.pd, memory, 0, 256, IBV_ACCESS_ZERO_BASED), ibv_dereg_mr);
	struct frame frame = DATAGRAM(.len = HEADERS + 38);

	assert_int_equal(ibv_memcpy_to_dm(memory, 64, frame.bytes, frame.len), 0);
	end_post(&near, (struct ibv_sge){64, frame.len, mr->lkey}, 0);
	assert_receives(far, frame);
}

TEST(completions_may_have_128_bytes)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = 1};
	struct mlx5dv_cq_init_attr wide = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
					   .cqe_size = 128};
	struct ibv_cq *cq = KEEP(mlx5dv_create_cq(far.context, &attr, &wide), ibv_destroy_cq);
	struct ibv_qp *qp = second_qp(cq);

	flow_for_port(qp, 7, 0);
	for (int i = 0; i < 5; i++) {
		end_send(&near, DATAGRAM(.dst_port = 7), 0);
		assert_int_equal(next_status(cq), IBV_WC_SUCCESS);
		end_post_buffer(&far, qp, SPARE_BUFFER);
	}
}

static uint64_t
read_clock(void)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};

	assert_int_equal(ibv_query_rt_values_ex(far.context, &values), 0);
	return values.raw_clock.tv_nsec;
}

TEST(a_timestamp_lies_between_two_readings_of_the_clock)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = 4,
					   .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
	struct ibv_cq_ex *cq = KEEP(ibv_create_cq_ex(far.context, &attr), ibv_destroy_cq);
	struct ibv_poll_cq_attr poll = {0};
	uint64_t before, stamp;

	flow_for_port(second_qp(ibv_cq_ex_to_cq(cq)), 7, 0);
	before = read_clock();
	end_send(&near, DATAGRAM(.dst_port = 7), 0);
	assert_int_equal(ibv_start_poll(cq, &poll), 0);
	stamp = ibv_wc_read_completion_ts(cq);
	ibv_end_poll(cq);
	assert_in_range(stamp, before + 1, read_clock());
}
