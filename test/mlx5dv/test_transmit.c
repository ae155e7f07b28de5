/* SPDX-License-Identifier: BSD-3-Clause */
/* The transmit path: the forms of WQE, completions, and mbufs that cannot be sent. */

#include <netinet/in.h>

#include <infiniband/mlx5dv.h>

#include "extbuf.h"

static void
send_burst(struct frame **frames, unsigned int count, uint32_t len)
{
	struct rte_mbuf *mbufs[MAX_BURST];

	for (unsigned int i = 0; i < count; i++) {
		frames[i] = FRAME(.len = len, .seed = i);
		mbufs[i] = to_mbuf(frames[i], 0);
	}
	send_mbufs(mbufs, count);
}

static void
pass_burst(unsigned int count, uint32_t len)
{
	struct frame *frames[MAX_BURST];

	send_burst(frames, count, len);
	for (unsigned int i = 0; i < count; i++)
		expect_on(0, frames[i]);
}

TEST(a_burst_is_one_wqe_and_one_doorbell)
{
	OPEN();
	pass_burst(32, 64);
	assert_model(SENDER, "tx_empw_wqes", 1);
	assert_model(SENDER, "tx_wqes", 1);
	assert_model(SENDER, "tx_doorbells", 1);
	assert_int_equal(stats_of(SENDER).opackets, 32);
	assert_int_equal(stats_of(SENDER).obytes, 32 * 64);
}

TEST(without_multi_packet_wqes_a_burst_still_rings_once)
{
	model_set(SENDER, "empw", 0);
	OPEN();
	pass_burst(32, 64);
	assert_model(SENDER, "tx_wqes", 32);
	assert_model(SENDER, "tx_doorbells", 1);
}

TEST(a_lone_packet_goes_inline_by_blueflame)
{
	OPEN();
	pass(FRAME(.len = 60));
	pass(FRAME(.len = 226));
	assert_model(SENDER, "tx_inline_packets", 2);
	pass(FRAME(.len = 227));
	assert_model(SENDER, "tx_inline_packets", 2);
	assert_model(SENDER, "tx_blueflame", 3);
}

TEST(blueflame_can_be_turned_off)
{
	OPEN(.devargs = "tx_blueflame=0");
	pass(FRAME());
	assert_model(SENDER, "tx_blueflame", 0);
}

TEST(small_frames_of_a_burst_go_inline_on_request)
{
	OPEN(.devargs = "tx_inline=100");
	pass_burst(20, 100);
	pass_burst(20, 101);
	assert_model(SENDER, "tx_inline_packets", 20);
}

TEST(completions_are_moderated)
{
	OPEN();
	for (unsigned int i = 0; i < 320; i++)
		pass(FRAME(.len = 300, .seed = i));
	assert_model(SENDER, "tx_cqes", 10);
}

TEST(every_form_of_wqe_survives_many_laps)
{
	static const char *const forms[] = {
		"tx_inline=0",
		"tx_inline=256",
		"tx_inline=0,tx_multi_packet=0",
		"tx_inline=256,tx_multi_packet=0",
	};

	for (unsigned int i = 0; i < RTE_DIM(forms); i++) {
		OPEN(.devargs = forms[i], .descriptors = 64);
		pass_many(3000, 60, 300);
		pass_many(500, 60, 1514);
		close_ports();
	}
}

/* WQEs of three blocks start on every block of the ring in turn, so also on its last two. */
TEST(an_inline_wqe_wraps_at_the_end_of_the_ring)
{
	OPEN(.descriptors = 64);
	for (unsigned int i = 0; i < 3 * 128; i++)
		pass(FRAME(.len = 99 + i % 64, .seed = i));
	assert_model(SENDER, "tx_inline_packets", 3 * 128);
}

TEST(the_wqe_counter_wraps_at_16_bits)
{
	OPEN(.devargs = "tx_multi_packet=0");
	pass_many(UINT16_MAX + 1000, 60, 64);
}

TEST(the_minimum_inline_is_met_even_across_segments)
{
	model_set(SENDER, "min_inline", 1);
	OPEN(.descriptors = 64);
	pass_many(1000, 60, 1514);
	pass_chain(FRAME(.len = 240), 5);
	assert_model(SENDER, "tx_empw_wqes", 0);
}

TEST(chains_of_any_length_are_gathered)
{
	OPEN(.descriptors = 64, .tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	for (unsigned int i = 0; i < 400; i++) {
		pass_chain(FRAME(.len = 30 * (2 + i % 47), .seed = i), 30);
	}
}

TEST(a_long_chain_gets_room_that_no_completion_was_due_for)
{
	OPEN(.descriptors = 64, .tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	pass_burst(31, 64);
	pass_chain(FRAME(.len = 480), 10);
}

TEST(an_empty_segment_is_passed_over)
{
	struct rte_mbuf *m = rte_pktmbuf_alloc(pool);
	struct frame *frame;

	OPEN();
	frame = FRAME(.len = 1000);
	assert_ok(rte_pktmbuf_chain(m, to_mbuf(frame, 0)));
	assert_ok(rte_pktmbuf_chain(m, rte_pktmbuf_alloc(pool)));
	send_mbuf(m);
	expect_on(0, frame);
}

static struct rte_mbuf *
without_checksums(const struct frame *frame, const struct frame_attr *attr)
{
	bool tcp = attr->protocol == IPPROTO_TCP;
	struct rte_mbuf *m = to_mbuf(frame, 0);

	memset(rte_pktmbuf_mtod_offset(m, void *, frame->l4 + (tcp ? 16 : 6)), 0, 2);
	if (!attr->ipv6)
		memset(rte_pktmbuf_mtod_offset(m, void *, frame->l3 + 10), 0, 2);
	m->ol_flags =
		(tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM) |
		(attr->ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM);
	return m;
}

TEST(checksums_are_filled_in_only_where_asked)
{
	struct rte_mbuf *mbufs[24];
	struct frame *frames[RTE_DIM(mbufs)];

	OPEN(.tx_offloads = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
			    RTE_ETH_TX_OFFLOAD_TCP_CKSUM);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		struct frame_attr attr = {
			.seed = i, .ipv6 = i & 4, .protocol = i & 8 ? IPPROTO_TCP : 0};

		frames[i] = frame_make(attr);
		if (i % 4 == 2) {
			frames[i]->bytes[frames[i]->len - 1]++;
			mbufs[i] = to_mbuf(frames[i], 0);
		} else {
			mbufs[i] = without_checksums(frames[i], &attr);
		}
	}
	pass_mbufs(mbufs, frames, RTE_DIM(mbufs));
}

static void
check_bad_mbufs(unsigned int burst)
{
	struct rte_mbuf *mbufs[13];
	struct frame *good;

	OPEN();
	good = FRAME();
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i += 2)
		mbufs[i] = to_mbuf(good, 0);
	mbufs[1] = rte_pktmbuf_alloc(pool);
	mbufs[3] = to_mbuf(good, 0);
	mbufs[3]->pkt_len = mbufs[3]->data_len = RTE_ETHER_HDR_LEN - 1;
	mbufs[5] = to_mbuf(FRAME(.len = 1523), 0);
	mbufs[7] = to_mbuf(FRAME(.len = 490), 10);
	mbufs[9] = to_mbuf(good, 0);
	mbufs[9]->pkt_len++;
	mbufs[11] = to_mbuf(good, 50);
	mbufs[11]->nb_segs = 1;
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i += burst)
		assert_int_equal(rte_eth_tx_burst(SENDER, 0, mbufs + i, burst), burst);
	settle();
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i += 2)
		expect_on(0, good);
	expect_nothing();
	assert_int_equal(xstat(SENDER, "tx_bad_length_errors"), 3);
	assert_int_equal(xstat(SENDER, "tx_bad_chain_errors"), 3);
	assert_int_equal(stats_of(SENDER).oerrors, 6);
	assert_int_equal(stats_of(SENDER).opackets, 7);
	close_ports();
}

TEST(bad_mbufs_are_counted_and_the_good_ones_go_on)
{
	check_bad_mbufs(13);
	check_bad_mbufs(1);
}

/* Long bursts are checked in groups, so the odd one out takes each place in turn. */
TEST(a_bad_mbuf_is_found_anywhere_in_a_long_burst)
{
	enum {
		TOO_SHORT,
		TOO_LONG,
		WRONG_LENGTH,
		BEFORE_KEY,
		PAST_KEY,
		FLAWS
	};
	static uint8_t memory[3][8192];
	uint8_t *const registered = memory[1], *const end = registered + sizeof(memory[1]);
	struct rte_mbuf *mbufs[19];
	struct frame *good;

	OPEN();
	good = FRAME();
	memcpy(registered, good->bytes, good->len);
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, registered, sizeof(memory[1])));
	for (unsigned int round = 0; round < FLAWS * RTE_DIM(mbufs); round++) {
		const unsigned int flaw = round % FLAWS, place = round / FLAWS;

		for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
			if (i != place)
				mbufs[i] = attach(registered, good->len);
		mbufs[place] = attach(flaw == BEFORE_KEY ? registered - 1 :
				      flaw == PAST_KEY	 ? end - good->len + 1 :
							   registered,
				      flaw == TOO_SHORT ? RTE_ETHER_HDR_LEN - 1 :
				      flaw == TOO_LONG	? 1523 :
							  good->len);
		mbufs[place]->pkt_len += flaw == WRONG_LENGTH;
		send_mbufs(mbufs, RTE_DIM(mbufs));
		for (unsigned int i = 1; i < RTE_DIM(mbufs); i++)
			expect_on(0, good);
		assert_int_equal(stats_of(SENDER).oerrors, round + 1);
	}
	assert_int_equal(stats_of(SENDER).obytes, stats_of(RECEIVER).ibytes);
}

TEST(a_full_ring_pushes_back_and_loses_nothing)
{
	struct rte_mbuf *mbufs[100];
	struct frame *frames[RTE_DIM(mbufs)];

	OPEN(.descriptors = 64);
	assert_ok(reconfigure(RECEIVER, (struct setup){0}));
	model_set(SENDER, "hold", 1);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		frames[i] = FRAME(.seed = i);
		mbufs[i] = to_mbuf(frames[i], 0);
	}
	assert_int_equal(rte_eth_tx_descriptor_status(SENDER, 0, 0), RTE_ETH_TX_DESC_DONE);
	assert_int_equal(rte_eth_tx_burst(SENDER, 0, mbufs, 100), 64);
	assert_int_equal(rte_eth_tx_burst(SENDER, 0, mbufs + 64, 36), 0);
	assert_int_equal(rte_eth_tx_descriptor_status(SENDER, 0, 0), RTE_ETH_TX_DESC_FULL);
	send_mbufs(mbufs + 64, 36);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		expect_on(0, frames[i]);
}

TEST(cleanup_frees_packets_that_asked_for_no_completion)
{
	unsigned int idle;

	OPEN();
	idle = rte_mempool_in_use_count(pool);
	send_mbuf(to_mbuf(FRAME(.len = 900), 300));
	send_frame(FRAME());
	assert_int_equal(rte_mempool_in_use_count(pool), idle + 4);
	assert_int_equal(finish_sending(), 2);
	assert_int_equal(rte_mempool_in_use_count(pool), idle);
	assert_int_equal(finish_sending(), 0);
}

TEST(shared_mbufs_and_mixed_pools_are_freed_rightly)
{
	struct rte_mempool *other =
		rte_pktmbuf_pool_create("other", 63, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	struct rte_mbuf *original, *mbufs[12];
	struct frame *frame;

	OPEN();
	frame = FRAME();
	original = to_mbuf(frame, 0);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i += 4) {
		mbufs[i] = rte_pktmbuf_copy(original, pool, 0, frame->len);
		mbufs[i + 1] = rte_pktmbuf_copy(original, other, 0, frame->len);
		mbufs[i + 2] = rte_pktmbuf_clone(original, other);
		mbufs[i + 3] = original;
		rte_mbuf_refcnt_update(original, 1);
	}
	send_mbufs(mbufs, RTE_DIM(mbufs));
	assert_int_equal(finish_sending(), RTE_DIM(mbufs));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		expect_on(0, frame);
	assert_int_equal(rte_mbuf_refcnt_read(original), 1);
	assert_true(rte_mempool_full(other));
	rte_pktmbuf_free(original);
	rte_mempool_free(other);
}

TEST(fast_free_returns_whole_mbufs_even_after_a_chain)
{
	OPEN(.tx_offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE | RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	pass_many(1000, 60, 200);
	pass_chain(FRAME(.len = 900), 300);
	pass_many(1000, 60, 200);
}

TEST(the_queue_recovers_from_an_error_cqe)
{
	struct frame *lost[10];

	OPEN(.descriptors = 64, .devargs = "tx_inline=80");
	for (unsigned int round = 1; round <= 3; round++) {
		pass_many(100, 60, 100);
		model_set(SENDER, "tx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
		model_set(SENDER, "hold", 1);
		send_burst(lost, RTE_DIM(lost), 40 + 20 * round);
		finish_sending();
		assert_logged("resetting transmit queue 0");
		assert_int_equal(xstat(SENDER, "tx_queue_resets"), round);
		assert_int_equal(stats_of(SENDER).oerrors, round * RTE_DIM(lost));
	}
	pass_many(500, 60, 100);
	assert_int_equal(stats_of(SENDER).opackets, stats_of(RECEIVER).ipackets);
	assert_int_equal(stats_of(SENDER).obytes, stats_of(RECEIVER).ibytes);
}
