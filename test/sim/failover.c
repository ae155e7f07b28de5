/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream of WRITEs between two hosts with two ports each: failures, and a peer that lies. */

#include "pair.h"
#include "support/unit.h"
#include "transport/rc/spray.h"

#define MESSAGE 16384
#define DEPTH 8
#define BURST_BYTES 65536
#define TIMEOUT_CODE 10
#define TIMEOUT_NS (UINT64_C(4096) << TIMEOUT_CODE)

static uint8_t memory[MESSAGE];
static struct {
	bool silent;
	uint32_t longest;	     /* frame that passes */
	unsigned int probes, others; /* RoCE packets from the first host */
} ports[2];
static bool drops_datagrams;
static enum rove_wr_opcode operation;
/* A token bucket on each port of each host, as Linux's tbf is, unless `mbps` is 0. */
static struct {
	uint64_t mbps, empty_at[2][2];
} shaper;

static const struct delivery *
shape(uint64_t *empty_at, uint32_t len)
{
	static struct delivery delivery = {.copies = 1};

	*empty_at = RTE_MAX(*empty_at, network.now - BURST_BYTES * 8 * US / shaper.mbps) +
		    len * 8 * US / shaper.mbps;
	delivery.late_ns[0] = RTE_MAX(*empty_at, network.now) - network.now;
	return &delivery;
}

static const struct delivery *
watch(const struct link_frame *frame)
{
	static const struct delivery dropped;
	/* The source MAC address ends with the port's number and the host's. */
	const uint8_t *source = frame->data + RTE_ETHER_ADDR_LEN;
	struct rv_packet packet;

	if (rv_parse_from_link(frame->data, frame->len, false, &packet) != RV_PARSED)
		return NULL;
	if (drops_datagrams && (packet.flags & RV_OP_DATAGRAM))
		return &dropped;
	if (source[5] == 1 && packet.opcode == RV_PATH_PROBE)
		ports[source[3]].probes++;
	else if (source[5] == 1 && !(packet.flags & RV_OP_DATAGRAM))
		ports[source[3]].others++;
	if (ports[source[3]].silent || frame->len > ports[source[3]].longest)
		return &dropped;
	return shaper.mbps != 0 ? shape(&shaper.empty_at[source[5] - 1][source[3]], frame->len) :
				  NULL;
}

static int
set_up_with(uint32_t depth)
{
	memset(ports, 0, sizeof(ports));
	memset(&shaper, 0, sizeof(shaper));
	drops_datagrams = false;
	operation = ROVE_WR_RDMA_WRITE;
	ports[0].longest = ports[1].longest = RV_MAX_FRAME;
	pair_set_up(&(struct pair_attr){.delay_ns = 200 * US,
					.two_ports = true,
					.memory = memory,
					.size = MESSAGE,
					.depth = depth,
					.qp_flags = ROVE_QP_LAZY_ACKS,
					.timeout = TIMEOUT_CODE});
	network.intercept = watch;
	return 0;
}

static int
set_up(void **state __rte_unused)
{
	return set_up_with(DEPTH);
}

static int
set_up_deep(void **state __rte_unused)
{
	return set_up_with(16 * DEPTH);
}

#define STREAM_TEST(name) TEST_WITH(name, set_up, pair_tear_down)

/*
 * Runs the stream until the time is up or its QP fails, and posts whenever the queue has `room`.
 * Returns the longest wait for a completion.
 */
static uint64_t
stream_with(uint64_t ns, int room)
{
	uint64_t end = network.now + ns, last = network.now, longest = 0;
	struct rove_wc wc;

	while (network.now < end && rove_qp_error(qps[0]) == NULL) {
		for (int left = (int)rove_qp_send_room(qps[0]) >= room ? room : 0; left > 0; left--)
			pair_post(operation, ROVE_SEND_SIGNALED, memory, memory, MESSAGE);
		network_step(&network, 20000);
		longest = RTE_MAX(longest, network.now - last);
		while (rove_cq_poll(owns[0].cq, &wc, 1) == 1)
			last = network.now;
	}
	return longest;
}

static uint64_t
stream(uint64_t ns)
{
	return stream_with(ns, 1);
}

static void
expect_migration(void)
{
	struct rove_event event;

	assert_int_equal(rove_event_poll(network.hosts[0].link.device, &event, 1), 1);
	assert_int_equal(event.type, ROVE_EVENT_PATH_MIG);
	assert_ptr_equal(event.qp, qps[0]);
}

STREAM_TEST(a_qp_leaves_each_silent_port_and_returns)
{
	stream(10 * MS);
	for (int port = 0; port < 2; port++) {
		ports[port].silent = true;
		assert_in_range(stream(40 * MS), 0, 5 * MS);
		expect_migration();
		ports[port].others = 0;
		stream(10 * MS);
		assert_int_equal(ports[port].others, 0);

		ports[port].silent = false;
		stream(60 * MS);
		expect_migration();
		assert_in_range(ports[port].others, 1000, UINT32_MAX);
	}
	assert_null(rove_qp_error(qps[0]));
}

/* Without rail probes the connection cannot migrate, so the QP has to find the second rail itself.
 */
STREAM_TEST(a_qp_outlives_a_first_port_that_fails_before_the_second_has_answered)
{
	drops_datagrams = ports[1].silent = true;
	qps[0]->rc.req.timeout = 1000 * MS;
	for (int steps = 0; qps[0]->rc.slow.spray == NULL || qps[1]->rc.slow.spray == NULL;
	     steps++) {
		assert_in_range(steps, 0, 10000);
		stream(US);
	}
	ports[0].silent = true;
	ports[1].silent = false;
	assert_in_range(stream(100 * MS), 0, 10 * MS);
	assert_null(rove_qp_error(qps[0]));
}

STREAM_TEST(a_qp_takes_a_second_port_that_has_long_ignored_its_probes)
{
	drops_datagrams = ports[1].silent = true;
	stream(300 * MS);
	ports[0].silent = true;
	ports[1].silent = false;
	assert_in_range(stream(100 * MS), 0, 6 * TIMEOUT_NS);
	assert_null(rove_qp_error(qps[0]));
}

/* Each batch is acknowledged before its run of bundles ends. */
STREAM_TEST(a_qp_that_sends_in_batches_leaves_a_port_promptly)
{
	pair_send_bundles();
	qps[0]->rc.req.timeout = 1000 * MS;
	for (int port = 0; port < 2; port++) {
		stream_with(40 * MS, DEPTH);
		ports[port].silent = true;
		assert_in_range(stream_with(100 * MS, DEPTH), 0, 10 * MS);
		ports[port].silent = false;
		stream_with(200 * MS, DEPTH);
	}
}

static void
write_short(uint32_t flags)
{
	pair_post(ROVE_WR_RDMA_WRITE, flags, memory, memory, 8);
}

/* A new connection on kernel interfaces, which has agreed to spray and has sent nothing in bulk. */
static void
start_anew(enum rove_wr_opcode opcode)
{
	pair_tear_down(NULL);
	set_up_deep(NULL);
	pair_send_bundles();
	network.impairments.delay_ns = 20 * US;
	qps[0]->rc.req.timeout = qps[1]->rc.req.timeout = 1000 * MS;
	operation = opcode;
	write_short(ROVE_SEND_SIGNALED);
	stream_with(10 * MS, 0);
}

static const enum rove_wr_opcode both_opcodes[] = {ROVE_WR_RDMA_WRITE, ROVE_WR_RDMA_READ};

STREAM_TEST(a_port_that_fails_under_the_first_long_runs_is_left_promptly)
{
	for (int i = 0; i < 24; i++) {
		start_anew(both_opcodes[i % 2]);
		stream(i / 4 * 25 * US);
		ports[i / 2 % 2].silent = true;
		assert_in_range(stream(10 * MS), 0, 6 * MS);
	}
}

STREAM_TEST(the_first_long_runs_are_not_resent_for_meeting_a_slow_link)
{
	for (int i = 0; i < 6; i++) {
		start_anew(both_opcodes[i % 2]);
		shaper.mbps = 100 << i / 2;
		stream(100 * MS);
		assert_in_range(qps[0]->rc.req.unacked, 2000, UINT32_MAX);
		assert_int_equal(pair_counter(0, RV_RETRANSMITS) + pair_counter(0, RV_READ_RETRIES),
				 0);
	}
}

/* Unsignalled messages ask for no ACK, so the run that the last one ends is long. */
TEST_WITH(a_qp_that_sends_short_messages_leaves_a_port_promptly, set_up_deep, pair_tear_down)
{
	struct rove_wc wc;

	network.impairments.delay_ns = 1000;
	pair_send_bundles();
	qps[0]->rc.req.timeout = 1000 * MS;
	write_short(ROVE_SEND_SIGNALED);
	stream_with(10 * MS, 0);
	for (int i = 0; i < 16; i++) {
		const struct rv_spray *spray = qps[0]->rc.slow.spray;
		uint64_t start;

		for (int sent = 0; sent < 16 + i; sent++) {
			write_short(0);
			stream_with(3000, 0);
		}
		ports[spray->paths[spray->current].rail].silent = true;
		write_short(ROVE_SEND_SIGNALED);
		for (start = network.now; rove_cq_poll(owns[0].cq, &wc, 1) == 0;) {
			assert_in_range(network.now - start, 0, 10 * MS);
			network_step(&network, 20000);
		}
		ports[0].silent = ports[1].silent = false;
		stream_with(200 * MS, 0);
	}
}

STREAM_TEST(unequal_paths_reorder_and_nothing_is_resent)
{
	for (int route = 0; route < ROUTES; route++)
		network.routes[1][route].extra_ns = 70000 * route;
	stream(30 * MS);
	assert_in_range(pair_counter(1, RV_RX_EARLY), 1000, UINT32_MAX);
	assert_int_equal(pair_counter(0, RV_RETRANSMITS), 0);
}

STREAM_TEST(with_every_path_dead_the_qp_fails_in_time_and_names_them)
{
	stream(10 * MS);
	ports[0].silent = ports[1].silent = true;
	stream(9 * TIMEOUT_NS);
	assert_says(rove_qp_error(qps[0]), "(sim to 198.18.0.2, sim1 to 198.19.0.2)");
}

/* The longest packet is a WRITE of the path MTU with immediate data. */
STREAM_TEST(a_rail_must_carry_the_longest_packet)
{
	ports[1].longest = RTE_ETHER_HDR_LEN + rv_roce_overhead(false) + 1024 - 1;
	stream(20 * MS);
	assert_int_equal(ports[1].others, 0);
	ports[1].longest++;
	stream(40 * MS);
	assert_in_range(ports[1].others, 100, UINT32_MAX);
}

static void
forge(uint8_t opcode, uint32_t word, const void *payload, uint32_t len)
{
	assert_true(rv_rc_send_control(&qps[1]->rc, opcode, 0, word, payload, len));
	rv_worker_flush(qps[1]->worker);
}

/* The peer knows the nonces of the first rail, and tries their like for each path. */
STREAM_TEST(an_address_that_has_not_answered_gets_only_a_few_probes)
{
	ports[1].silent = true;
	stream(10 * MS);
	for (uint32_t i = 0; i < 4 * RV_MAX_PATHS; i++) {
		uint32_t guess = qps[0]->rc.slow.spray->rails[0].nonce + i / RV_MAX_PATHS;
		const uint32_t report[5] = {htobe32(i < RV_MAX_PATHS ? 0 : guess)};

		forge(RV_PATH_ACK, i % RV_MAX_PATHS << 24, report, sizeof(report));
		forge(RV_PATH_PROBE, i % RV_MAX_PATHS << 24 | RV_PROBE_FOLLOW, report,
		      sizeof(report));
		stream(MS);
	}
	assert_int_equal(ports[1].others, 0);
	assert_in_range(ports[1].probes, 2, 8);
	assert_null(rove_qp_error(qps[0]));
}

STREAM_TEST(malformed_packets_and_a_second_list_change_nothing)
{
	struct in6_addr addresses[RV_MAX_PORTS];
	uint8_t ones[5 * sizeof(uint32_t)];

	memset(ones, 0xff, sizeof(ones));
	for (int i = 0; i < RV_MAX_PORTS; i++)
		rv_address_parse("198.19.0.77", &addresses[i]);
	stream(10 * MS);
	forge(RV_ADDRESSES, 0, addresses, sizeof(addresses[0]));
	forge(RV_PATH_PROBE, 0xffffff, ones, sizeof(ones));
	forge(RV_ADDRESSES, 0, addresses, sizeof(addresses));
	forge(RV_ADDRESSES, 0, addresses, 4);
	forge(RV_PATH_PROBE, 0, ones, 4);
	forge(RV_PATH_ACK, RV_MAX_PATHS << 24, ones, sizeof(ones));
	assert_in_range(stream(10 * MS), 0, MS);
	assert_int_equal(pair_counter(0, RV_DROP_BAD_LENGTH), 4);
	assert_int_equal(qps[0]->rc.slow.spray->rail_count, 2);
	assert_int_equal(pair_counter(0, RV_RETRANSMITS), 0);
}
