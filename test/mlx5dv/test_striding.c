/* SPDX-License-Identifier: BSD-3-Clause */
/* Multi-packet receive queues. */

#include <infiniband/mlx5dv.h>

#include "fixture.h"

#define STRIDING "rx_multi_packet=1"

TEST(frames_of_every_length_survive_many_laps)
{
	for (unsigned int compress = 0; compress <= 1; compress++) {
		struct rte_eth_burst_mode mode;

		OPEN(.devargs = compress ? STRIDING : STRIDING ",rx_compress=0", .descriptors = 64);
		assert_ok(rte_eth_rx_burst_mode_get(RECEIVER, 0, &mode));
		assert_non_null(strstr(mode.info, "Multi-packet"));
		pass_many(5000, 60, 256);
		pass_many(3000, 60, 1514);
		assert_int_equal(stats_of(RECEIVER).ibytes, stats_of(SENDER).obytes);
		assert_true(!on_model() || model_get(RECEIVER, "rx_fillers") > 0);
		assert_true(!on_model() || (model_get(RECEIVER, "rx_compressed") > 0) == compress);
		close_ports();
	}
}

TEST(jumbo_frames_become_chains)
{
	OPEN(.devargs = STRIDING, .mtu = 9000, .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER);
	pass_many(500, 60, 9014);
	assert_int_equal(pass(FRAME(.len = 2 * RTE_MBUF_DEFAULT_DATAROOM))->nb_segs, 2);
}

TEST(a_frame_that_outgrows_its_mbuf_is_counted)
{
	model_set(RECEIVER, "mtu", 9000);
	model_set(SENDER, "mtu", 9000);
	OPEN(.devargs = STRIDING);
	assert_ok(reconfigure(
		SENDER, (struct setup){.mtu = 9000, .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER}));
	assert_not_taken(FRAME(.len = 3000));
	assert_int_equal(xstat(RECEIVER, "rx_too_long_errors"), 1);
	pass(FRAME());
}

TEST(the_offloads_are_reported)
{
	const uint64_t flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED |
			       RTE_MBUF_F_RX_RSS_HASH | RTE_MBUF_F_RX_IP_CKSUM_GOOD |
			       RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	uint8_t key[40];
	struct rte_eth_rss_conf rss = {.rss_key = key, .rss_key_len = sizeof(key)};
	struct rte_mbuf *mbufs[10];

	OPEN(.devargs = STRIDING, .rss_types = RTE_ETH_RSS_UDP,
	     .rx_offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	assert_ok(rte_eth_dev_rss_hash_conf_get(RECEIVER, &rss));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = to_mbuf(FRAME(.len = 104, .vlan = 7, .src_port = 1 + i), 0);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	assert_int_equal(rte_eth_rx_queue_count(RECEIVER, 0), RTE_DIM(mbufs));
	assert_int_equal(rte_eth_rx_descriptor_status(RECEIVER, 0, 9), RTE_ETH_RX_DESC_DONE);
	assert_int_equal(rte_eth_rx_descriptor_status(RECEIVER, 0, 10), RTE_ETH_RX_DESC_AVAIL);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		const struct frame *frame = FRAME(.len = 100, .src_port = 1 + i);
		const struct rte_mbuf *m = expect_on(0, frame);

		assert_int_equal(m->ol_flags, flags);
		assert_int_equal(m->vlan_tci, 7);
		assert_int_equal(m->hash.rss, frame_hash(frame, key, true));
	}
}

TEST(frames_wait_while_the_pool_is_empty)
{
	struct rte_mempool *small =
		rte_pktmbuf_pool_create("small", 3, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	struct rte_mbuf *mbufs[12];

	OPEN(.devargs = STRIDING, .rx_pool = small);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = to_mbuf(FRAME(.seed = i), 0);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	for (unsigned int done = 0; done < RTE_DIM(mbufs); done += 3) {
		receive(0, mbufs, RTE_DIM(mbufs), 3);
		for (unsigned int i = 0; i < 3; i++)
			assert_mbuf_holds(mbufs[i], FRAME(.seed = done + i));
		rte_pktmbuf_free_bulk(mbufs, 3);
	}
	assert_true(stats_of(RECEIVER).rx_nombuf >= 3);
	close_ports();
	assert_true(rte_mempool_full(small));
	rte_mempool_free(small);
}

TEST(the_queue_starts_afresh_after_an_error_or_a_stop)
{
	OPEN(.devargs = STRIDING);
	pass_many(700, 60, 600);
	model_set(RECEIVER, "rx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	assert_not_taken(FRAME());
	assert_int_equal(xstat(RECEIVER, "rx_queue_resets"), 1);
	pass_many(700, 60, 600);
	send_frame(FRAME());
	assert_ok(rte_eth_dev_rx_queue_stop(RECEIVER, 0));
	assert_ok(rte_eth_dev_rx_queue_start(RECEIVER, 0));
	pass_many(3000, 60, 600);
}

TEST(an_adapter_without_them_is_refused)
{
	model_set(SENDER, "striding_rq", 0);
	assert_true(probe(SENDER, STRIDING) < 0);
	assert_logged("rx_multi_packet");
}
