/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive paths: what they put in an mbuf, and how they cope with shortage and errors. */

#include <netinet/in.h>

#include <infiniband/mlx5dv.h>

#include <rte_mbuf_dyn.h>

#include "fixture.h"
#include "support/system.h"

#define CHECKSUM_FLAGS (RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK)
#define BOTH_GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)
#define STRIPPED (RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED)
#define IPV4 (RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN)
#define IPV6 (RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN)

static const struct {
	const char *devargs;
	const char *mode;
} paths[] = {
	{"rx_vector=1,rx_compress=1", "Vector + CQE compression"},
	{"rx_vector=1,rx_compress=0", "Vector"},
	{"rx_vector=0,rx_compress=1", "Scalar + CQE compression"},
	{"rx_vector=0,rx_compress=0", "Scalar"},
};

static void
assert_mode(const char *expected)
{
	struct rte_eth_burst_mode mode;

	assert_ok(rte_eth_rx_burst_mode_get(RECEIVER, 0, &mode));
	assert_string_equal(mode.info, expected);
}

static void
on_each_path(void (*test)(void), struct setup setup)
{
	for (unsigned int i = 0; i < RTE_DIM(paths); i++) {
		setup.devargs = paths[i].devargs;
		open_ports(setup);
		assert_mode(paths[i].mode);
		test();
		close_ports();
	}
}

/* The arguments after the name are members of struct setup. */
#define EACH_PATH_TEST(name, ...)                                          \
	static void name##_on_path(void);                                  \
	TEST(name)                                                         \
	{                                                                  \
		on_each_path(name##_on_path, (struct setup){__VA_ARGS__}); \
	}                                                                  \
	static void name##_on_path(void)

/* Frames that arrive together are what the adapter compresses. */
static void
send_copies(const struct frame *frame, unsigned int count)
{
	struct rte_mbuf *mbufs[MAX_BURST];

	for (unsigned int i = 0; i < count; i++)
		mbufs[i] = to_mbuf(frame, 0);
	send_mbufs(mbufs, count);
}

EACH_PATH_TEST(every_path_survives_many_laps, .descriptors = 64)
{
	pass_many(3000, 60, 1514);
	assert_int_equal(stats_of(RECEIVER).ipackets, 3000);
	assert_int_equal(stats_of(RECEIVER).ibytes, stats_of(SENDER).obytes);
}

TEST(a_long_compressed_session_is_read_in_pieces)
{
	struct frame *frame;

	OPEN();
	model_set(RECEIVER, "hold", 1);
	frame = FRAME();
	for (unsigned int lap = 0; lap < 5; lap++) {
		send_copies(frame, 201);
		for (unsigned int left = 201; left > 0; left--) {
			assert_int_equal(rte_eth_rx_queue_count(RECEIVER, 0), left);
			expect_on(0, frame);
		}
		expect_nothing();
	}
	assert_true(model_get(RECEIVER, "rx_compressed") > 900);
}

static void
expect_type(const struct frame *frame, uint32_t packet_type, uint64_t mask, uint64_t flags)
{
	send_copies(frame, 5);
	for (unsigned int i = 0; i < 5; i++) {
		const struct rte_mbuf *m = expect_on(0, frame);

		assert_int_equal(m->packet_type, packet_type);
		assert_int_equal(m->ol_flags & mask, flags);
	}
}

EACH_PATH_TEST(packet_types_and_checksum_flags_are_reported,
	       .rx_offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM)
{
	const uint64_t l4_mask = RTE_MBUF_F_RX_L4_CKSUM_MASK;
	struct frame *frame;

	expect_type(FRAME(), IPV4 | RTE_PTYPE_L4_UDP, UINT64_MAX, BOTH_GOOD);
	expect_type(FRAME(.protocol = IPPROTO_TCP), IPV4 | RTE_PTYPE_L4_TCP, UINT64_MAX, BOTH_GOOD);
	expect_type(FRAME(.ipv6 = true), IPV6 | RTE_PTYPE_L4_UDP, l4_mask, BOTH_GOOD & l4_mask);
	expect_type(FRAME(.protocol = IPPROTO_SCTP), IPV4 | RTE_PTYPE_L4_NONFRAG, CHECKSUM_FLAGS,
		    RTE_MBUF_F_RX_IP_CKSUM_GOOD);
	expect_type(FRAME(.ethertype = RTE_ETHER_TYPE_ARP), RTE_PTYPE_L2_ETHER, UINT64_MAX, 0);

	frame = FRAME();
	frame->bytes[frame->len - 1]++;
	expect_type(frame, IPV4 | RTE_PTYPE_L4_UDP, CHECKSUM_FLAGS, RTE_MBUF_F_RX_IP_CKSUM_GOOD);
	frame = FRAME();
	frame->bytes[frame->l3 + 10]++;
	expect_type(frame, IPV4 | RTE_PTYPE_L4_UDP, RTE_MBUF_F_RX_IP_CKSUM_MASK, 0);
	frame = FRAME();
	frame->bytes[frame->l3 + 6] = RTE_IPV4_HDR_MF_FLAG >> 8;
	frame_sum_ipv4(frame);
	expect_type(frame, IPV4 | RTE_PTYPE_L4_FRAG, CHECKSUM_FLAGS, RTE_MBUF_F_RX_IP_CKSUM_GOOD);
}

EACH_PATH_TEST(vlan_tags_are_stripped_until_that_is_turned_off,
	       .rx_offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP)
{
	struct frame *tagged = FRAME(.len = 94, .vlan = 0xa123), *plain = FRAME(.len = 90);

	send_copies(tagged, 5);
	for (unsigned int i = 0; i < 5; i++) {
		const struct rte_mbuf *m = expect_on(0, plain);

		assert_int_equal(m->ol_flags & STRIPPED, STRIPPED);
		assert_int_equal(m->vlan_tci, 0xa123);
	}
	assert_int_equal(pass(plain)->ol_flags & STRIPPED, 0);
	assert_ok(rte_eth_dev_set_vlan_offload(RECEIVER, 0));
	assert_int_equal(pass(tagged)->ol_flags & STRIPPED, 0);
}

static void
check_spread(struct frame_attr attr, bool by_ports, const uint8_t *key, uint16_t queues)
{
	struct rte_mbuf *mbufs[64];
	struct frame *frames[RTE_DIM(mbufs)];

	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		attr.host = 2 + i;
		attr.src_port = 1000 + 77 * i;
		frames[i] = frame_make(attr);
		mbufs[i] = to_mbuf(frames[i], 0);
	}
	send_mbufs(mbufs, RTE_DIM(mbufs));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		uint32_t hash = frame_hash(frames[i], key, by_ports);
		const struct rte_mbuf *m = expect_on(hash % 512 % queues, frames[i]);

		assert_true(m->ol_flags & RTE_MBUF_F_RX_RSS_HASH);
		assert_int_equal(m->hash.rss, hash);
	}
}

EACH_PATH_TEST(rss_spreads_by_the_toeplitz_hash, .queues = 3,
	       .rss_types = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP)
{
	uint8_t key[40];
	struct rte_eth_rss_conf conf = {.rss_key = key, .rss_key_len = sizeof(key)};

	assert_ok(rte_eth_dev_rss_hash_conf_get(RECEIVER, &conf));
	check_spread((struct frame_attr){0}, true, key, 3);
	check_spread((struct frame_attr){.ipv6 = true}, true, key, 3);
	check_spread((struct frame_attr){.protocol = IPPROTO_TCP}, false, key, 3);
	pass(FRAME(.ethertype = RTE_ETHER_TYPE_ARP));

	for (unsigned int i = 0; i < sizeof(key); i++)
		key[i] = 37 * i + 11;
	conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP;
	assert_ok(rte_eth_dev_rss_hash_update(RECEIVER, &conf));
	check_spread((struct frame_attr){0}, false, key, 3);
	check_spread((struct frame_attr){.ipv6 = true, .protocol = IPPROTO_TCP}, true, key, 3);
}

TEST(the_redirection_table_can_be_rewritten)
{
	struct rte_eth_rss_reta_entry64 reta[512 / RTE_ETH_RETA_GROUP_SIZE] = {0};
	uint8_t key[40];
	struct rte_eth_rss_conf conf = {.rss_key = key, .rss_key_len = sizeof(key)};

	OPEN(.queues = 4, .rss_types = RTE_ETH_RSS_UDP);
	assert_ok(rte_eth_dev_rss_hash_conf_get(RECEIVER, &conf));
	/* Only entries 2 and 3 of each four are selected, and they become 0 and 1. */
	for (unsigned int i = 0; i < 512; i++) {
		reta[i / 64].mask = UINT64_C(0xcccccccccccccccc);
		reta[i / 64].reta[i % 64] = i % 4 >= 2 ? i % 2 : 3;
	}
	assert_ok(rte_eth_dev_rss_reta_update(RECEIVER, reta, 512));
	check_spread((struct frame_attr){0}, true, key, 2);
	reta[7].mask = UINT64_MAX;
	assert_ok(rte_eth_dev_rss_reta_query(RECEIVER, reta, 512));
	assert_int_equal(reta[7].reta[60], 0);
	assert_int_equal(rte_eth_dev_rss_reta_update(RECEIVER, reta, 128), -EINVAL);
	conf.rss_key_len = 39;
	assert_int_equal(rte_eth_dev_rss_hash_update(RECEIVER, &conf), -EINVAL);
}

TEST(jumbo_frames_are_scattered)
{
	OPEN(.mtu = 9000, .descriptors = 512, .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER);
	pass_many(1500, 60, 9014);
	assert_int_equal(pass(FRAME(.len = 2048))->nb_segs, 1);
	assert_int_equal(pass(FRAME(.len = 2049))->nb_segs, 2);
	assert_int_equal(pass(FRAME(.len = 9014))->nb_segs, 5);
}

static void
check_too_long(void)
{
	assert_ok(reconfigure(RECEIVER, (struct setup){.descriptors = 64}));
	for (unsigned int i = 1; i <= 100; i++) {
		send_frame(FRAME(.len = 2049));
		pass(FRAME(.len = 2048));
	}
	assert_int_equal(xstat(RECEIVER, "rx_too_long_errors"), 100);
	assert_int_equal(xstat(RECEIVER, "rx_queue_resets"), 0);
}

/* The receiver asks for a smaller MTU than the kernel's interface already has. */
TEST(a_frame_longer_than_the_buffers_is_counted)
{
	struct rte_mempool *large = rte_pktmbuf_pool_create("large", 1023, 0, 0, 4096, 0);

	on_each_path(check_too_long, (struct setup){.mtu = 3000, .rx_pool = large});
	assert_true(rte_mempool_full(large));
	rte_mempool_free(large);
}

TEST(timestamps_lie_between_readings_of_the_clock)
{
	struct rte_pmd_mlx5dv_info info;
	uint64_t flag, before, after;
	struct frame *frame;
	int offset;

	OPEN(.rx_offloads = RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	assert_ok(rte_mbuf_dyn_rx_timestamp_register(&offset, &flag));
	assert_ok(rte_pmd_mlx5dv_get_info(RECEIVER, &info, sizeof(info)));
	assert_true(info.clock_khz > 0);
	assert_mode("Scalar");
	frame = FRAME();
	assert_ok(rte_eth_read_clock(RECEIVER, &before));
	send_copies(frame, 10);
	assert_ok(rte_eth_read_clock(RECEIVER, &after));
	for (unsigned int i = 0; i < 10; i++) {
		const struct rte_mbuf *m = expect_on(0, frame);
		uint64_t stamp = *RTE_MBUF_DYNFIELD(m, offset, const rte_mbuf_timestamp_t *);

		assert_true(m->ol_flags & flag);
		assert_in_range(stamp, before, after);
		before = stamp;
	}
}

TEST(an_armed_queue_wakes_its_descriptor_once)
{
	struct frame *frame;
	int fd;

	OPEN(.interrupts = true);
	frame = FRAME();
	fd = rte_eth_dev_rx_intr_ctl_q_get_fd(RECEIVER, 0);
	for (unsigned int i = 0; i < 10; i++) {
		pass(frame);
		assert_ok(rte_eth_dev_rx_intr_enable(RECEIVER, 0));
		settle();
		assert_false(is_readable(fd, 0));
		send_copies(frame, 3);
		assert_true(is_readable(fd, 60000));
		assert_ok(rte_eth_dev_rx_intr_disable(RECEIVER, 0));
		assert_false(is_readable(fd, 0));
		for (unsigned int j = 0; j < 3; j++)
			expect_on(0, frame);
	}
}

TEST(a_frame_that_came_before_arming_wakes_epoll)
{
	struct rte_epoll_event event;

	OPEN(.interrupts = true);
	assert_ok(rte_eth_dev_rx_intr_ctl_q(RECEIVER, 0, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD,
					    NULL));
	send_frame(FRAME());
	assert_ok(rte_eth_dev_rx_intr_enable(RECEIVER, 0));
	assert_int_equal(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, 60000), 1);
}

static void
check_empty_pool(void)
{
	struct rte_mbuf *held[MAX_BURST];
	struct frame *frame = FRAME();
	unsigned int count = 0;

	/* The pool has 32 more than the two rings take, so the receiver gets 96 frames in all. */
	for (unsigned int i = 0; i < 5; i++) {
		send_copies(frame, 32);
		count += rte_eth_rx_burst(RECEIVER, 0, held + count, 32);
	}
	assert_int_equal(count, 96);
	assert_true(stats_of(RECEIVER).rx_nombuf > 0);
	/* The kernel caches this counter for a moment. */
	while (stats_of(RECEIVER).imissed < 64)
		keep_waiting();
	assert_int_equal(stats_of(RECEIVER).imissed, 64);
	rte_pktmbuf_free_bulk(held, count);
	expect_nothing();
	pass_many(300, 60, 100);
}

TEST(an_empty_pool_is_counted_and_outlived)
{
	struct rte_mempool *small =
		rte_pktmbuf_pool_create("small", 160, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);

	if (on_model())
		model_set(RECEIVER, "rx_wait_ms", 0);
	on_each_path(check_empty_pool, (struct setup){.descriptors = 64, .rx_pool = small});
	assert_true(rte_mempool_full(small));
	rte_mempool_free(small);
}

/* Each error comes at another place in the rings, and right behind a compressed session. */
EACH_PATH_TEST(the_queue_recovers_from_an_error_cqe, .descriptors = 64)
{
	struct frame *frame;

	for (unsigned int round = 1; round <= 4; round++) {
		pass_many(37 * round, 60, 200);
		frame = FRAME();
		send_copies(frame, 11);
		model_set(RECEIVER, "rx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
		send_frame(frame);
		for (unsigned int i = 0; i < 11; i++)
			expect_on(0, frame);
		expect_nothing();
		assert_logged("resetting receive queue 0");
		assert_int_equal(xstat(RECEIVER, "rx_queue_resets"), round);
		assert_int_equal(rte_eth_rx_descriptor_status(RECEIVER, 0, 63),
				 RTE_ETH_RX_DESC_AVAIL);
	}
	pass_many(500, 60, 200);
}

EACH_PATH_TEST(a_queue_stopped_inside_a_session_starts_clean, .descriptors = 64)
{
	for (unsigned int round = 0; round < 4; round++) {
		struct frame *frame = FRAME();

		send_copies(frame, 20);
		expect_on(0, frame);
		assert_int_equal(rte_eth_rx_descriptor_status(RECEIVER, 0, 18),
				 RTE_ETH_RX_DESC_DONE);
		assert_ok(rte_eth_dev_rx_queue_stop(RECEIVER, 0));
		assert_not_taken(frame);
		assert_ok(rte_eth_dev_rx_queue_start(RECEIVER, 0));
		expect_nothing();
		pass_many(150, 60, 200);
	}
}
