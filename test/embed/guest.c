/* SPDX-License-Identifier: BSD-3-Clause */
/* Guest mode: frame classification, back-pressure, deadlines and misuse. */

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_ether.h>

#include "pair.h"

/* Frames to host A, in hex. Rove classifies by headers, and checks the rest only when polled. */
#define TO_A "020000000001 020000000002"
#define TO_ALL "ffffffffffff 020000000002"
#define IPV4(protocol, to) "0800 4500002c 00004000 40" protocol "0000 c6120002" to
#define IPV6(next, last)          \
	"86dd 60000000 0018" next \
	"40 20010db8000000000000000000000002 20010db80000000000000000000000" last
#define PORTS(to) "c000" to "00180000 0400ffff 00123456 00000000 00000000"
#define ARP(operation, from, to) \
	"0806 0001 0800 0604" operation "020000000002" from "020000000001" to
#define US "c6120001"
#define PEER "c6120002"
#define OTHER "c6120009"
#define RESERVE 96 /* mbufs that a guest sets aside */
#define ROCE "12b7"
#define OUR_ROCE TO_A IPV4("11", US) PORTS(ROCE)
#define PING TO_A "0800 4500001c 00004000 4001aeb9 c6120002 c6120001 0800f7ff 00000000"

static const char *const foreign[] = {
	TO_A IPV4("06", US) PORTS("0050"),
	TO_A IPV4("06", US) PORTS(ROCE),
	TO_A IPV4("11", US) PORTS("0035"),
	TO_A IPV4("11", OTHER) PORTS(ROCE),
	TO_A IPV4("01", OTHER) "0800f7ff 00000000",
	TO_A IPV4("01", US) "0000ffff 00000000",
	TO_A "0800 4500002c 00000010 40110000 c6120002" US PORTS(ROCE), /* a fragment */
	TO_A "8100 0007" IPV4("11", US) PORTS(ROCE),
	TO_A IPV6("06", "01") PORTS("0050"),
	TO_A IPV6("11", "09") PORTS(ROCE),
	TO_A IPV6("3a", "09") "80000000 00000000",
	TO_ALL ARP("0001", PEER, OTHER),
	TO_ALL "88cc 0207040200000000",
	TO_A "0800 45",
	"0200",
};

static struct rte_mbuf *
frame_of(const char *hex)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(A->pool);

	while (*(hex += strspn(hex, " ")) != '\0') {
		*rte_pktmbuf_append(mbuf, 1) = strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
		hex += 2;
	}
	return mbuf;
}

/* Returns whether the frame came back, and polls the device once. */
static bool
offer(struct rte_mbuf *mbuf)
{
	int left = rove_guest_input(A->device, &mbuf, 1);

	rte_pktmbuf_free_bulk(&mbuf, left);
	rove_poll(A->device);
	return left == 1;
}

static int
waiting(struct host *host)
{
	return rove_guest_output(host->device, &(struct rte_mbuf **){NULL});
}

PAIR_TEST(two_guests_find_each_other_and_exchange_in_both_families)
{
	OPEN_BOTH(0);
	exchange(A, 0, B, 0, 0, 100000);
	exchange(B, 0, A, 0, 1, 61);
	assert_int_equal(A->returned + B->returned, 0);
}

PAIR_TEST(messages_survive_a_lossy_guest_on_a_vlan)
{
	OPEN_BOTH(.spec = "vlan=7,loss=0.02,reorder=0.02,dup=0.02,seed=1");
	exchange(A, 0, B, 0, 0, 300000);
	assert_true(counter(A, "fault_lost") > 0);
}

PAIR_TEST(other_frames_come_back_untouched_and_in_order)
{
	enum {
		COUNT = 10 * RTE_DIM(foreign)
	};
	struct rte_mbuf *burst[2 * COUNT], before[COUNT], *theirs[COUNT];

	OPEN(A, 0);
	for (size_t i = 0; i < COUNT; i++) {
		burst[2 * i] = theirs[i] = frame_of(foreign[i % RTE_DIM(foreign)]);
		memcpy(&before[i], theirs[i], sizeof(before[i]));
		burst[2 * i + 1] = frame_of(i % 2 ? OUR_ROCE : TO_A IPV6("11", "01") PORTS(ROCE));
	}
	assert_int_equal(rove_guest_input(A->device, burst, RTE_DIM(burst)), COUNT);
	rove_poll(A->device);
	assert_int_equal(counter(A, "drop_bad_icrc"), COUNT);
	assert_memory_equal(burst, theirs, sizeof(theirs));
	for (size_t i = 0; i < COUNT; i++) {
		struct rte_mbuf *again = frame_of(foreign[i % RTE_DIM(foreign)]);

		assert_memory_equal(theirs[i], &before[i], sizeof(before[i]));
		assert_memory_equal(rte_pktmbuf_mtod(theirs[i], void *),
				    rte_pktmbuf_mtod(again, void *), again->data_len);
		rte_pktmbuf_free(again);
	}
	rte_pktmbuf_free_bulk(theirs, COUNT);
	assert_int_equal(waiting(A), 0);
}

PAIR_TEST(our_frame_is_found_at_each_place_of_a_burst)
{
	struct rte_mbuf *burst[40], *theirs[RTE_DIM(burst) - 1];

	OPEN(A, 0);
	for (size_t i = 0; i < RTE_DIM(theirs); i++)
		theirs[i] = frame_of(foreign[0]);
	for (size_t place = 0; place < RTE_DIM(burst); place++) {
		for (size_t i = 0; i < RTE_DIM(burst); i++)
			burst[i] = i == place ? frame_of(OUR_ROCE) : theirs[i - (i > place)];
		assert_int_equal(rove_guest_input(A->device, burst, RTE_DIM(burst)),
				 RTE_DIM(theirs));
		assert_memory_equal(burst, theirs, sizeof(theirs));
		rove_poll(A->device);
	}
	rte_pktmbuf_free_bulk(theirs, RTE_DIM(theirs));
}

PAIR_TEST(a_tag_that_carries_only_a_priority_is_no_other_vlan)
{
	OPEN(A, 0);
	assert_false(offer(frame_of(TO_A "8100 6000" IPV4("11", US) PORTS(ROCE))));
	assert_true(offer(frame_of(TO_A "8100 6000" IPV4("11", US) PORTS("0035"))));
}

PAIR_TEST(a_peer_that_looks_for_us_on_another_vlan_is_counted)
{
	OPEN(A, 0);
	assert_true(offer(frame_of(TO_ALL "8100 0007" ARP("0001", PEER, OTHER))));
	assert_int_equal(counter(A, "drop_wrong_vlan"), 0);
	assert_true(offer(frame_of(TO_ALL "8100 0007" ARP("0001", PEER, US))));
	assert_int_equal(counter(A, "drop_wrong_vlan"), 1);
}

PAIR_TEST(a_guest_answers_arp_and_ping_for_its_own_address)
{
	OPEN(A, 0);
	assert_false(offer(frame_of(TO_ALL ARP("0001", PEER, US))));
	assert_false(offer(frame_of(PING)));
	assert_int_equal(waiting(A), 2);
}

PAIR_TEST(at_a_shared_address_a_guest_leaves_arp_and_ping_to_the_program_and_still_learns)
{
	OPEN(A, .flags = ROVE_GUEST_SHARED_ADDRESS);
	OPEN(B, 0);
	assert_true(offer(frame_of(TO_ALL ARP("0001", PEER, US))));
	assert_true(offer(frame_of(PING)));
	assert_false(offer(frame_of(OUR_ROCE)));
	assert_int_equal(waiting(A), 0);
	exchange(A, 0, B, 0, 0, 64);
	assert_true(A->returned > 0);
}

PAIR_TEST(frames_that_concern_both_are_copied)
{
	OPEN(A, 0);
	assert_true(offer(frame_of(TO_ALL ARP("0001", PEER, PEER))));
	assert_int_equal(counter(A, "neighbour_packets"), 1);
	assert_true(
		offer(frame_of("01005e010101 020000000002" IPV4("11", "ef010101") PORTS(ROCE))));
	assert_int_equal(counter(A, "drop_bad_icrc"), 1);
	assert_true(offer(frame_of(
		"01005e000001 020000000002 0800 4500001c 00004000 0102f3cb c6120002 e0000001 1164ee9b 00000000")));
	assert_int_equal(counter(A, "membership_packets"), 1);
}

/* Takes the one frame that B has for A. */
static struct rte_mbuf *
intercept(void)
{
	struct rte_mbuf **frames, *frame;

	assert_int_equal(rove_guest_output(B->device, &frames), 1);
	frame = frames[0];
	assert_ok(rove_guest_sent(B->device, 1));
	return frame;
}

PAIR_TEST(a_frame_may_come_in_segments_or_without_its_tag)
{
	struct rove_qp *ours, *theirs;
	struct rte_mbuf *frame, *tail;

	OPEN_BOTH(.spec = "vlan=7");
	exchange(A, 0, B, 0, 0, 1);
	connect_qps(A, ours = CREATE_QP(A, 0, 0), B, theirs = CREATE_QP(B, 0, 0), 0);
	memcpy(B->memory, pattern, 1000);
	for (size_t stripped = 0; stripped < 2; stripped++) {
		POST_RECV(ours, SGE(A, 4096 << stripped, 1000));
		POST_SEND(theirs, .opcode = ROVE_WR_SEND, .sg_list = SGE(B, 0, 1000), .num_sge = 1);
		frame = intercept();
		if (stripped) {
			assert_int_equal(rte_vlan_strip(frame), 0);
		} else {
			tail = rte_pktmbuf_copy(frame, B->pool, 100, UINT32_MAX);
			assert_int_equal(rte_pktmbuf_trim(frame, tail->pkt_len), 0);
			assert_int_equal(rte_pktmbuf_chain(frame, tail), 0);
		}
		assert_false(offer(frame));
		assert_int_equal(rove_cq_poll(A->cqs[0], &(struct rove_wc){0}, 1), 1);
		assert_memory_equal(A->memory + (4096 << stripped), pattern, 1000);
	}
}

static void
post_large_writes(void)
{
	struct rove_qp *qp = CREATE_QP(A, 0, 0), *more = CREATE_QP(A, 0, 0);

	connect_qps(A, qp, B, CREATE_QP(B, 0, 0), 0);
	connect_qps(A, more, B, CREATE_QP(B, 0, 0), 0);
	memcpy(A->memory, pattern, MEMORY_SIZE);
	for (size_t at = 0; at < MEMORY_SIZE; at += MEMORY_SIZE / 2)
		POST_SEND(at ? more : qp, .opcode = ROVE_WR_RDMA_WRITE,
			  .sg_list = SGE(A, at, MEMORY_SIZE / 2), .num_sge = 1,
			  .remote_addr = (uintptr_t)B->memory + at, .rkey = B->key);
}

static void
expect_large_writes(void)
{
	await_ok(A, 0);
	await_ok(A, 0);
	assert_memory_equal(B->memory, pattern, MEMORY_SIZE);
}

PAIR_TEST(a_full_transmit_queue_holds_the_sender_back)
{
	OPEN_BOTH(0);
	exchange(A, 0, B, 0, 0, 1);
	A->mute = true;
	post_large_writes();
	PUMP_UNTIL(counter(A, "tx_blocked") > 0);
	assert_int_equal(waiting(A), 128);
	A->mute = false;
	expect_large_writes();
}

PAIR_TEST(an_empty_pool_holds_the_sender_back)
{
	OPEN_BOTH(0);
	exchange(A, 0, B, 0, 0, 1);
	pump();
	drain_pool(A->pool);
	post_large_writes();
	pump();
	assert_true(counter(A, "no_mbufs") > 0);
	assert_true(counter(A, "tx_blocked") > 0);
	refill_pool();
	expect_large_writes();
}

PAIR_TEST(a_device_that_is_never_polled_keeps_a_bounded_number_of_frames)
{
	OPEN(A, 0);
	for (int i = 0; i < 2000; i++)
		assert_int_equal(
			rove_guest_input(A->device, &(struct rte_mbuf *){frame_of(OUR_ROCE)}, 1),
			0);
	assert_int_equal(rte_mempool_in_use_count(A->pool), 1023 + RESERVE);
	assert_int_equal(counter(A, "drop_inbox_full"), 2000 - 1023);
}

static uint64_t
deadline(struct host *host)
{
	uint64_t tsc;

	assert_ok(rove_guest_deadline(host->device, &tsc));
	return tsc;
}

PAIR_TEST(a_program_that_polls_only_at_deadlines_still_recovers_from_a_loss)
{
	struct rove_qp *qp;
	int polls = 0;

	OPEN_BOTH(0);
	assert_true(deadline(B) == UINT64_MAX);
	exchange(A, 0, B, 0, 0, 1);
	connect_qps(A, CREATE_QP(A, 0, 0), B, qp = CREATE_QP(B, 0, 0), 0);
	POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE);
	rte_pktmbuf_free(intercept());
	while (waiting(B) == 0) {
		assert_true(++polls < 200);
		assert_true(deadline(B) < rte_rdtsc() + rte_get_tsc_hz());
		while (rte_rdtsc() < deadline(B))
			rte_delay_us_sleep(1000);
		rove_poll(B->device);
	}
	assert_int_equal(rove_guest_input(A->device, &(struct rte_mbuf *){intercept()}, 1), 0);
	assert_true(deadline(A) <= rte_rdtsc());
	await_ok(B, 0);
}

PAIR_TEST(a_program_may_sleep_while_the_pool_is_empty)
{
	uint64_t before;

	OPEN_BOTH(0);
	exchange(A, 0, B, 0, 0, 1);
	pump();
	drain_pool(A->pool);
	post_large_writes();
	before = rte_rdtsc();
	rove_poll(A->device);
	assert_in_range(deadline(A), before + rte_get_tsc_hz() / 1000000 * 100,
			rte_rdtsc() + rte_get_tsc_hz() / 1000);
	refill_pool();
	assert_true(deadline(A) <= rte_rdtsc());
	expect_large_writes();
}

PAIR_TEST(an_idle_guest_does_not_wake_its_descriptor)
{
	OPEN(A, 0);
	assert_int_equal(rove_device_arm(A->device), 0);
	assert_false(is_readable(rove_device_fd(A->device), 20));
}

PAIR_TEST(devices_come_and_go_while_another_runs)
{
	struct rove_qp *qp;

	OPEN(A, 0);
	for (int round = 0; round < 3; round++) {
		OPEN(B, 0);
		exchange(B, 0, A, 0, 0, 5000);
		A->mute = B->mute = true;
		connect_qps(B, qp = CREATE_QP(B, 0, 0), A, CREATE_QP(A, 0, 0), 0);
		POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE);
		assert_int_equal(waiting(B), 1);
		close_host(B);
		assert_int_equal(rte_mempool_in_use_count(B->pool), 0);
		A->mute = false;
	}
}

#define TRY_OPEN(text, ...)                                                                       \
	rove_device_open(&(struct rove_device_attr){sizeof(struct rove_device_attr), text,        \
						    .guest = ATTR(rove_guest_attr, __VA_ARGS__)}, \
			 &device)
#define SPEC "guest,ip=198.18.0.1/24"
#define PORTLESS .pool = A->pool, .mac = {2}, .flags = ROVE_GUEST_NO_PORT

PAIR_TEST(misuse_is_named)
{
	struct rove_device_attr plain = {sizeof(plain), .spec = SPEC};
	struct rove_device *device;

	assert_refused(rove_device_open(&plain, &device), EINVAL, "needs a struct rove_guest_attr");
	assert_refused(TRY_OPEN("loop", PORTLESS), EINVAL, "only for the spec 'guest'");
	assert_refused(TRY_OPEN("guest", PORTLESS), EINVAL, "needs an address");
	assert_refused(TRY_OPEN(SPEC, .mac = {2}), EINVAL, "needs a pool");
	assert_refused(TRY_OPEN(SPEC, .pool = A->pool, .port_id = 9), ENODEV, "no port 9");
	assert_refused(TRY_OPEN(SPEC, .pool = A->pool, .flags = ROVE_GUEST_NO_PORT), EINVAL,
		       "set mac in struct rove_guest_attr");
	assert_refused(TRY_OPEN(SPEC, .pool = A->pool, .flags = 1 << 20), EINVAL,
		       "unknown guest flags");
	assert_refused(TRY_OPEN(SPEC ",mtu=9000", PORTLESS), EINVAL, "hold 2048 bytes");

	plain.spec = "loop";
	assert_ok(rove_device_open(&plain, &device));
	assert_refused(rove_guest_input(device, NULL, 0), EINVAL, "port of its own");
	assert_refused(rove_guest_output(device, NULL), EINVAL, "port of its own");
	assert_refused(rove_guest_sent(device, 0), EINVAL, "port of its own");
	assert_refused(rove_guest_deadline(device, NULL), EINVAL, "port of its own");
	assert_ok(rove_device_close(device));

	OPEN(A, 0);
	assert_refused(rove_guest_sent(A->device, 1), EINVAL, "0 were waiting");
}

PAIR_TEST(a_pool_of_anything_but_mbufs_is_refused)
{
	struct rove_device *device;
	struct rove_qp *qp;

	OPEN(A, 0);
	/* Whatever lies where a pool of mbufs has its sizes must not be believed. */
	for (unsigned int private_size = 0; private_size <= 64; private_size += 64) {
		struct rte_mempool *plain = rte_mempool_create(
			"plain", 7, 256, 0, private_size, NULL, NULL, NULL, NULL, SOCKET_ID_ANY, 0);
		struct rove_qp_init_attr attr = {sizeof(attr), A->cqs[0], A->cqs[0],
						 .mbuf_pool = plain};

		memset(rte_mempool_get_priv(plain), 0x10, private_size);
		assert_refused(
			TRY_OPEN(SPEC, .pool = plain, .mac = {2}, .flags = ROVE_GUEST_NO_PORT),
			EINVAL, "'plain' is not a pool of mbufs");
		assert_refused(rove_qp_create(A->pd, &attr, &qp), EINVAL, "not a pool of mbufs");
		rte_mempool_free(plain);
	}
}
