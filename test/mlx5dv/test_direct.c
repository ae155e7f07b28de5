/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames without mbufs: built in the send ring, and read in the receive ring. */

#include <infiniband/mlx5dv.h>

#include "fixture.h"

#define LONGEST RTE_PMD_MLX5DV_MAX_DIRECT_LEN
#define BURST 32

static struct rte_pmd_mlx5dv_txq *txq;
static struct rte_pmd_mlx5dv_rxq *rxq;

static void
open_direct(struct setup setup)
{
	open_ports(setup);
	assert_ok(rte_pmd_mlx5dv_tx_direct(SENDER, 0, &txq));
	assert_ok(rte_pmd_mlx5dv_rx_direct(RECEIVER, 0, &rxq));
}

static bool
reserve(const struct frame *frame)
{
	void *room = rte_pmd_mlx5dv_tx_reserve(txq, frame->len);

	if (room != NULL)
		memcpy(room, frame->bytes, frame->len);
	return room != NULL;
}

static void
send_direct(struct frame *const *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		assert_true(reserve(frames[i]));
	rte_pmd_mlx5dv_tx_flush(txq);
	settle();
}

static void
assert_same(struct rte_pmd_mlx5dv_frame got, const struct frame *frame)
{
	assert_int_equal(got.len, frame->len);
	assert_memory_equal(got.data, frame->bytes, frame->len);
}

/* Takes them up to `max` at a time. */
static void
expect_direct(struct frame *const *frames, unsigned int count, uint16_t max)
{
	struct rte_pmd_mlx5dv_frame got[BURST];

	for (unsigned int done = 0; done < count;) {
		uint16_t taken = rte_pmd_mlx5dv_rx_frames(rxq, got, max);

		assert_in_range(taken, 1, RTE_MIN(count - done, (unsigned int)max));
		for (uint16_t i = 0; i < taken; i++)
			assert_same(got[i], frames[done++]);
	}
	assert_int_equal(rte_pmd_mlx5dv_rx_frames(rxq, got, max), 0);
}

/* Bursts of changing size and lengths, which go round rings of 64 descriptors many times. */
static void
pass_bursts(unsigned int bursts)
{
	struct frame *frames[BURST + 12];

	for (unsigned int i = 0; i < RTE_DIM(frames); i++)
		frames[i] =
			FRAME(.len = i == 5 ? LONGEST : 60 + i * 47 % (LONGEST - 60), .seed = i);
	for (unsigned int burst = 0; burst < bursts; burst++) {
		send_direct(frames + burst % BURST, 1 + burst * 5 % 12);
		expect_direct(frames + burst % BURST, 1 + burst * 5 % 12, 1 + burst % 11);
	}
}

static void
check_wrapping(const char *devargs)
{
	unsigned int free_mbufs;

	open_direct((struct setup){.descriptors = 64, .devargs = devargs});
	free_mbufs = rte_mempool_avail_count(pool);
	pass_bursts(400);
	assert_int_equal(rte_mempool_avail_count(pool), free_mbufs);
	assert_true(stats_of(SENDER).opackets > 2000);
	assert_int_equal(stats_of(SENDER).opackets, stats_of(RECEIVER).ipackets);
	assert_int_equal(stats_of(SENDER).obytes, stats_of(RECEIVER).ibytes);
	assert_model(SENDER, "tx_inline_packets", stats_of(SENDER).opackets);
	assert_model(SENDER, "tx_bytes", stats_of(SENDER).obytes);
}

TEST(frames_go_round_both_rings)
{
	check_wrapping("rx_compress=1");
	assert_true(model_get(RECEIVER, "rx_compressed") > 0);
}

TEST(frames_go_round_with_whole_cqes)
{
	check_wrapping("rx_compress=0");
}

TEST(a_lone_frame_goes_by_blueflame_and_a_burst_rings_once)
{
	struct frame *frames[BURST];

	open_direct((struct setup){0});
	for (unsigned int i = 0; i < BURST; i++)
		frames[i] = FRAME(.len = 122, .seed = i);
	send_direct(frames, 1);
	expect_direct(frames, 1, BURST);
	assert_model(SENDER, "tx_blueflame", 1);
	send_direct(frames, BURST);
	expect_direct(frames, BURST, BURST);
	assert_model(SENDER, "tx_doorbells", 2);
}

TEST(mbufs_and_direct_frames_keep_their_order)
{
	struct frame *frames[3];

	open_direct((struct setup){.descriptors = 64});
	for (unsigned int i = 0; i < RTE_DIM(frames); i++)
		frames[i] = FRAME(.len = i == 1 ? 1000 : 100, .seed = i);
	for (unsigned int round = 0; round < 100; round++) {
		assert_true(reserve(frames[0]));
		send_frame(frames[1]);
		send_direct(frames + 2, 1);
		expect_direct(frames, RTE_DIM(frames), BURST);
	}
	assert_model(SENDER, "tx_doorbells", 2 * 100);
}

TEST(a_full_ring_refuses_until_the_adapter_has_read_it)
{
	struct frame *frames[BURST];
	unsigned int count = 0;

	open_direct((struct setup){.descriptors = 64});
	model_set(SENDER, "hold", 1);
	do {
		assert_true(count < BURST);
		frames[count] = FRAME(.len = LONGEST, .seed = count);
	} while (reserve(frames[count]) && ++count > 0);
	assert_true(count > 0);
	rte_pmd_mlx5dv_tx_flush(txq);
	assert_int_equal(rte_eth_tx_descriptor_status(SENDER, 0, 63), RTE_ETH_TX_DESC_FULL);
	settle();
	expect_direct(frames, count, BURST);
	send_direct(frames, 1);
	expect_direct(frames, 1, BURST);
	assert_int_equal(finish_sending(), 0);
	assert_int_equal(rte_eth_tx_descriptor_status(SENDER, 0, 63), RTE_ETH_TX_DESC_DONE);
}

TEST(a_lent_buffer_is_not_overwritten_and_a_kept_one_never)
{
	struct rte_pmd_mlx5dv_frame got[3];
	struct frame *frames[3], *other;
	struct rte_mbuf *kept;

	open_direct((struct setup){.descriptors = 64});
	model_set(RECEIVER, "rx_wait_ms", 0);
	for (unsigned int i = 0; i < RTE_DIM(frames); i++)
		frames[i] = FRAME(.len = 100, .seed = i);
	other = FRAME(.len = 100, .seed = 9);
	send_direct(frames, RTE_DIM(frames));
	assert_int_equal(rte_pmd_mlx5dv_rx_frames(rxq, got, RTE_DIM(got)), RTE_DIM(got));
	for (unsigned int i = 0; i < 64; i++)
		send_direct(&other, 1);
	for (unsigned int i = 0; i < RTE_DIM(frames); i++)
		assert_same(got[i], frames[i]);

	assert_null(rte_pmd_mlx5dv_rx_keep(rxq, other->bytes));
	kept = rte_pmd_mlx5dv_rx_keep(rxq, got[1].data + 50);
	assert_ptr_equal(rte_pktmbuf_mtod(kept, void *), got[1].data);
	for (unsigned int i = 0; i < 64 - RTE_DIM(frames); i++)
		assert_int_equal(rte_pmd_mlx5dv_rx_frames(rxq, got, 1), 1);
	pass_bursts(40);
	assert_same(got[1], frames[1]);
	rte_pktmbuf_free(kept);
}

TEST(both_queues_recover_from_errors)
{
	struct frame *frames[2];

	open_direct((struct setup){.descriptors = 64});
	frames[0] = frames[1] = FRAME();
	pass_bursts(7);
	model_set(SENDER, "tx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	send_direct(frames, 2);
	finish_sending();
	assert_logged("resetting transmit queue 0");
	assert_int_equal(stats_of(SENDER).oerrors, 2);
	pass_bursts(30);

	send_direct(frames, 2);
	model_set(RECEIVER, "rx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	send_direct(frames, 1);
	expect_direct(frames, 2, BURST);
	assert_logged("resetting receive queue 0");
	pass_bursts(30);
}

/* The receiver asks for a smaller MTU than the kernel's interface already has. */
TEST(a_frame_that_is_too_long_gives_its_buffer_back)
{
	struct rte_mempool *large = rte_pktmbuf_pool_create("large", 1023, 0, 0, 4096, 0);

	OPEN(.mtu = 3000, .rx_pool = large);
	assert_ok(reconfigure(RECEIVER, (struct setup){.descriptors = 64}));
	assert_ok(rte_pmd_mlx5dv_rx_direct(RECEIVER, 0, &rxq));
	for (unsigned int i = 0; i < 100; i++) {
		struct frame *longest = FRAME(.len = 2048);

		send_frame(longest);
		send_frame(FRAME(.len = 2049));
		expect_direct(&longest, 1, BURST);
	}
	assert_int_equal(xstat(RECEIVER, "rx_too_long_errors"), 100);
	close_ports();
	rte_mempool_free(large);
}

TEST(queues_that_cannot_do_it_are_refused)
{
	OPEN(.devargs = "tx_multi_packet=0,rx_vector=0");
	assert_int_equal(rte_pmd_mlx5dv_tx_direct(SENDER, 0, &txq), -ENOTSUP);
	assert_int_equal(rte_pmd_mlx5dv_rx_direct(RECEIVER, 0, &rxq), -ENOTSUP);
	assert_int_equal(rte_pmd_mlx5dv_tx_direct(SENDER, 1, &txq), -EINVAL);
	assert_int_equal(rte_pmd_mlx5dv_rx_direct(RECEIVER, 1, &rxq), -EINVAL);
	assert_int_equal(rte_pmd_mlx5dv_tx_direct(NEIGHBOUR, 0, &txq), -ENODEV);
	close_ports();

	OPEN();
	pass(FRAME());
	assert_int_equal(rte_pmd_mlx5dv_rx_direct(RECEIVER, 0, &rxq), -EBUSY);
	assert_ok(rte_pmd_mlx5dv_tx_direct(SENDER, 0, &txq));
	assert_null(rte_pmd_mlx5dv_tx_reserve(txq, RTE_ETHER_HDR_LEN - 1));
	assert_null(rte_pmd_mlx5dv_tx_reserve(txq, LONGEST + 1));
}

TEST(a_restarted_port_gives_mbufs_again)
{
	open_direct((struct setup){0});
	pass_bursts(3);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_start(RECEIVER));
	pass_many(100, 60, 200);
}
