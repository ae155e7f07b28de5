/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream of WRITEs between two hosts with two ports each: failures, and a peer that lies. */

#include "network.h"
#include "rng.h"
#include "support/unit.h"
#include "transport/rc/spray.h"

#define MS UINT64_C(1000000)
#define MESSAGE 16384
#define DEPTH 8
#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)
#define TIMEOUT_CODE 10
#define TIMEOUT_NS (UINT64_C(4096) << TIMEOUT_CODE)

static struct network network;
static struct resources owns[2];
static struct rove_qp *qps[2]; /* the first sends */
static uint8_t memory[MESSAGE];
static struct {
	bool silent;
	uint32_t longest;	     /* frame that passes */
	unsigned int probes, others; /* RoCE packets from the first host */
} ports[2];

static const struct delivery *
watch(const struct link_frame *frame)
{
	static const struct delivery dropped;
	/* The source MAC address ends with the port's number and the host's. */
	const uint8_t *source = frame->data + RTE_ETHER_ADDR_LEN;
	struct rv_packet packet;

	if (rv_parse_from_link(frame->data, frame->len, false, &packet) != RV_PARSED)
		return NULL;
	if (source[5] == 1 && packet.opcode == RV_PATH_PROBE)
		ports[source[3]].probes++;
	else if (source[5] == 1 && !(packet.flags & RV_OP_DATAGRAM))
		ports[source[3]].others++;
	return ports[source[3]].silent || frame->len > ports[source[3]].longest ? &dropped : NULL;
}

static int
set_up_with(uint32_t depth)
{
	struct rove_qp_attr attr = {
		.access_flags = RIGHTS, .path_mtu = 1024, .timeout = TIMEOUT_CODE, .retry_cnt = 7};

	rng_seed(1);
	memset(ports, 0, sizeof(ports));
	ports[0].longest = ports[1].longest = RV_MAX_FRAME;
	network_create(&network, 2, &(struct impairments){.delay_ns = 200000});
	network.intercept = watch;
	for (int i = 0; i < 2; i++) {
		network_add_second_port(&network.hosts[i]);
		owns[i] =
			resources_create(network.hosts[i].link.device, 16, memory, MESSAGE, RIGHTS);
		qps[i] = QP_CREATE(owns[i].pd, owns[i].cq, .max_send_wr = depth, .max_recv_wr = 1,
				   .max_send_sge = 1, .flags = ROVE_QP_LAZY_ACKS);
	}
	for (int i = 0; i < 2; i++) {
		attr.av.dgid = network.hosts[!i].gids[0];
		attr.dest_qp_num = rove_qp_num(qps[!i]);
		MUST(qp_start(qps[i], ROVE_QPT_RC, attr, 0));
	}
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

static int
tear_down(void **state __rte_unused)
{
	for (int i = 0; i < 2; i++) {
		MUST(rove_qp_destroy(qps[i]));
		resources_destroy(&owns[i]);
	}
	network_destroy(&network);
	return 0;
}

#define STREAM_TEST(name) TEST_WITH(name, set_up, tear_down)

/*
 * Runs the stream until the time is up or its QP fails, and posts whenever the queue has `room`.
 * Returns the longest wait for a completion.
 */
static uint64_t
stream_with(uint64_t ns, int room)
{
	struct rove_sge sge = {(uintptr_t)memory, MESSAGE, rove_mr_lkey(owns[0].mr)};
	const struct rove_send_wr wr = {.sg_list = &sge,
					.num_sge = 1,
					.opcode = ROVE_WR_RDMA_WRITE,
					.flags = ROVE_SEND_SIGNALED,
					.remote_addr = (uintptr_t)memory,
					.rkey = rove_mr_rkey(owns[1].mr)};
	uint64_t end = network.now + ns, last = network.now, longest = 0;
	struct rove_wc wc;

	while (network.now < end && rove_qp_error(qps[0]) == NULL) {
		for (int left = (int)rove_qp_send_room(qps[0]) >= room ? room : 0; left > 0; left--)
			MUST(rove_post_send(qps[0], &wr, 1));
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

static uint64_t
counter(unsigned int host, enum rv_counter which)
{
	return worker_of(network.hosts[host].link.device)->ctx.counters[which];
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

/* Each batch is acknowledged before its run of bundles ends. */
STREAM_TEST(a_qp_that_sends_in_batches_leaves_a_port_promptly)
{
	struct rv_ctx *ctx = qps[0]->base.ctx;

	ctx->medium = RV_MEDIUM_KERNEL;
	ctx->run_ticks = 200000;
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
	struct rove_sge sge = {(uintptr_t)memory, 8, rove_mr_lkey(owns[0].mr)};

	MUST(rove_post_send(qps[0],
			    &(struct rove_send_wr){.sg_list = &sge,
						   .num_sge = 1,
						   .opcode = ROVE_WR_RDMA_WRITE,
						   .flags = flags,
						   .remote_addr = (uintptr_t)memory,
						   .rkey = rove_mr_rkey(owns[1].mr)},
			    1));
}

/* Unsignalled messages ask for no ACK, so the run that the last one ends is long. */
TEST_WITH(a_qp_that_sends_short_messages_leaves_a_port_promptly, set_up_deep, tear_down)
{
	struct rv_ctx *ctx = qps[0]->base.ctx;
	struct rove_wc wc;

	network.impairments.delay_ns = 1000;
	ctx->medium = RV_MEDIUM_KERNEL;
	ctx->run_ticks = 200000;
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
	assert_in_range(counter(1, RV_RX_EARLY), 1000, UINT32_MAX);
	assert_int_equal(counter(0, RV_RETRANSMITS), 0);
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
	assert_int_equal(counter(0, RV_DROP_BAD_LENGTH), 4);
	assert_int_equal(qps[0]->rc.slow.spray->rail_count, 2);
	assert_int_equal(counter(0, RV_RETRANSMITS), 0);
}
