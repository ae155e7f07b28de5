/* SPDX-License-Identifier: BSD-3-Clause */
/* One QP that sprays over the routes of a network, when a route goes wrong. */

#include "pair.h"
#include "rng.h"
#include "support/unit.h"
#include "transport/rc/spray.h"

#define MESSAGE (8 * MTU)
#define POSTED 32
#define PERIOD (10 * MS)

static uint64_t posted, completed, depth;
/* The responder's program keeps the time at the start of each packet's worth of `remote`. */
static struct {
	uint64_t remote[MESSAGE / MTU][MTU / sizeof(uint64_t)];
	uint64_t local[POSTED][MESSAGE / MTU][MTU / sizeof(uint64_t)];
} memory;
static uint64_t latest_read;

static int
set_up(void **state __rte_unused)
{
	depth = POSTED;
	posted = completed = latest_read = 0;
	pair_set_up(&(struct pair_attr){.delay_ns = 20 * US,
					.memory = &memory,
					.size = sizeof(memory),
					.depth = POSTED,
					.timeout = 14});
	return 0;
}

#define ROUTES_TEST(name) TEST_WITH(name, set_up, pair_tear_down)

static void
post(enum rove_wr_opcode opcode)
{
	pair_post(opcode, ROVE_SEND_SIGNALED, memory.local[posted++ % POSTED], memory.remote,
		  MESSAGE);
}

/* No packet of a READ may be older than any packet of an earlier READ. */
static void
check_order(unsigned int slot)
{
	const uint64_t before = latest_read;

	for (unsigned int i = 0; i < MESSAGE / MTU; i++) {
		assert_in_range(memory.local[slot][i][0], before, network.now);
		latest_read = RTE_MAX(latest_read, memory.local[slot][i][0]);
	}
}

/* Keeps `depth` messages posted for this long. Returns the number that have completed. */
static uint64_t
stream(enum rove_wr_opcode opcode, uint64_t ns)
{
	const uint64_t end = network.now + ns, before = completed;
	struct rove_wc wc;

	while (network.now < end) {
		while (posted - completed < depth)
			post(opcode);
		for (unsigned int i = 0; i < MESSAGE / MTU; i++)
			memory.remote[i][0] = network.now;
		network_step(&network, 20 * US);
		for (; rove_cq_poll(owns[0].cq, &wc, 1) == 1; completed++) {
			assert_int_equal(wc.status, ROVE_WC_SUCCESS);
			if (opcode == ROVE_WR_RDMA_READ)
				check_order(completed % POSTED);
		}
	}
	return completed - before;
}

ROUTES_TEST(reads_stay_in_order_when_a_route_suddenly_slows)
{
	stream(ROVE_WR_RDMA_READ, 3 * MS);
	for (int i = 0; i < 100; i++) {
		network.routes[0][i % ROUTES].stalled_until =
			network.now + rng_between(100 * US, 600 * US);
		/* What the route holds back is no reason to close the window. */
		assert_in_range(stream(ROVE_WR_RDMA_READ, 2 * MS), 200, UINT32_MAX);
	}
	/* A late response must not pass for the answer to its retry. */
	assert_in_range(qps[0]->rc.slow.rtt.least, 40 * US, 50 * US);
	assert_in_range(pair_counter(0, RV_READ_RETRIES), 100, UINT32_MAX);
}

static const struct delivery *
drop_path_probes(const struct link_frame *frame)
{
	static const struct delivery dropped;
	struct rv_packet packet;

	if (rv_parse_from_link(frame->data, frame->len, false, &packet) != RV_PARSED)
		return NULL;
	return packet.opcode == RV_PATH_PROBE ? &dropped : NULL;
}

ROUTES_TEST(a_responder_sprays_although_all_its_first_probes_were_lost)
{
	unsigned int used = 0;

	network.intercept = drop_path_probes;
	stream(ROVE_WR_RDMA_READ, 3 * MS);
	network.intercept = NULL;
	stream(ROVE_WR_RDMA_READ, 10 * MS);
	for (int i = 0; i < RV_MAX_PATHS; i++)
		used += qps[1]->rc.slow.spray->paths[i].packets > 0;
	assert_in_range(used, RV_MAX_PATHS / 4, RV_MAX_PATHS);
}

static const struct delivery *
drop_until_timeout(const struct link_frame *frame __rte_unused)
{
	static const struct delivery dropped;

	return pair_counter(0, RV_TIMEOUTS) == 0 ? &dropped : NULL;
}

/* A QP that has gone back sends no path probes, so only its retransmissions can correct the RTT. */
ROUTES_TEST(a_window_recovers_from_samples_that_were_taken_in_a_full_queue)
{
	struct rv_rtt *rtt = &qps[0]->rc.slow.rtt;

	stream(ROVE_WR_RDMA_WRITE, 3 * MS);
	network.intercept = drop_until_timeout;
	stream(ROVE_WR_RDMA_WRITE, MS);
	rtt->least = rtt->smooth = rtt->recent = rtt->latest = 50 * MS;
	for (int i = 0; i < 100 && rtt->least > MS; i++)
		stream(ROVE_WR_RDMA_WRITE, 10 * MS);
	assert_int_equal(pair_counter(0, RV_TIMEOUTS), 1);
	assert_in_range(rtt->least, 40 * US, 50 * US);
}

static void
expect_failure_for_mtu(enum rove_wr_opcode opcode)
{
	const uint64_t start = network.now;

	network.impairments.delay_ns = MS;
	for (int route = 0; route < ROUTES; route++)
		network.routes[0][route].mtu = MTU;
	post(opcode);
	while (rove_qp_error(qps[0]) == NULL && network.now - start < 15000 * MS)
		network_step(&network, MS);
	assert_says(rove_qp_error(qps[0]), "answers");
}

ROUTES_TEST(a_long_path_that_drops_long_writes_fails_the_qp_in_seconds)
{
	expect_failure_for_mtu(ROVE_WR_RDMA_WRITE);
}

ROUTES_TEST(a_long_path_that_drops_long_responses_fails_the_qp_in_seconds)
{
	expect_failure_for_mtu(ROVE_WR_RDMA_READ);
}

/*
 * Each route in turn drops long packets. The losses cut the window, and then the rate must be back
 * for two periods in a row.
 */
static void
expect_full_rate(enum rove_wr_opcode opcode)
{
	uint64_t whole;

	stream(opcode, 2 * MS);
	whole = stream(opcode, PERIOD);
	for (int route = 0; route < ROUTES; route++) {
		network.routes[0][route].mtu = MTU;
		for (int periods = 0, full = 0; full < 2; periods++) {
			assert_in_range(periods, 0, 20);
			full = stream(opcode, PERIOD) > 0.9 * whole ? full + 1 : 0;
		}
		network.routes[0][route].mtu = 0;
	}
}

ROUTES_TEST(writes_avoid_a_route_that_drops_long_packets)
{
	expect_full_rate(ROVE_WR_RDMA_WRITE);
}

ROUTES_TEST(bundled_writes_avoid_such_a_route)
{
	pair_send_bundles();
	expect_full_rate(ROVE_WR_RDMA_WRITE);
}

ROUTES_TEST(single_writes_avoid_such_a_route)
{
	depth = 1;
	expect_full_rate(ROVE_WR_RDMA_WRITE);
}

ROUTES_TEST(reads_avoid_a_route_that_drops_long_packets)
{
	expect_full_rate(ROVE_WR_RDMA_READ);
}

ROUTES_TEST(bundled_reads_avoid_such_a_route)
{
	pair_send_bundles();
	expect_full_rate(ROVE_WR_RDMA_READ);
}

ROUTES_TEST(single_reads_avoid_such_a_route)
{
	depth = 1;
	expect_full_rate(ROVE_WR_RDMA_READ);
}
