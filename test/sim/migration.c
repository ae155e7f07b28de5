/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections that do not spray, or not yet, while the first of two ports is silent. */

#include <fcntl.h>

#include "network.h"
#include "rng.h"
#include "support/unit.h"
#include "worker/cm/manager.h"
#include "worker/datagram.h"
#include "worker/migration.h"
#include "worker/ports.h"
#include "worker/rails.h"

#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)
#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)
#define MAX_PAIRS 4
#define PORT 7471
#define STEPS 1000

static struct network network;
static struct resources owns[2];
static struct rove_cm_id *listener;
static struct pair {
	struct rove_qp *qps[2];
	struct rove_cm_id *ids[2];
} pairs[MAX_PAIRS];
static unsigned int pair_count, family, path_mtu;
static double loss;
static uint8_t memory[8192];
static struct {
	bool silent;
	uint64_t late_ns;
	unsigned int probes, others; /* RoCE packets from the first host */
} ports[2];

static const struct delivery *
watch(const struct link_frame *frame)
{
	static struct delivery delivery;
	/* The source MAC address ends with the port's number and the host's. */
	const uint8_t *source = frame->data + RTE_ETHER_ADDR_LEN;
	struct rv_packet packet;

	if (source[5] == 1 &&
	    rv_parse_from_link(frame->data, frame->len, false, &packet) == RV_PARSED) {
		bool probe = rv_load32(packet.extension) == RTE_BE32(RV_RAIL_QKEY);

		ports[source[3]].probes += probe;
		ports[source[3]].others += !probe;
	}
	delivery = (struct delivery){!ports[source[3]].silent && !rng_chance(loss),
				     {ports[source[3]].late_ns}};
	return &delivery;
}

static struct rove_device *
device(unsigned int host)
{
	return network.hosts[host].link.device;
}

static uint64_t
counter(unsigned int host, enum rv_counter which)
{
	return worker_of(device(host))->ctx.counters[which];
}

static void
run(uint64_t ns)
{
	for (uint64_t end = network.now + ns; network.now < end;)
		network_step(&network, end - network.now);
}

static int
set_up(void **state __rte_unused)
{
	rng_seed(1);
	memset(ports, 0, sizeof(ports));
	memset(pairs, 0, sizeof(pairs));
	pair_count = family = 0;
	path_mtu = 1024;
	listener = NULL;
	loss = 0;
	network_create(&network, 2, &(struct impairments){.delay_ns = 20000});
	network.intercept = watch;
	for (int i = 0; i < 2; i++) {
		network_add_second_port(&network.hosts[i]);
		owns[i] = resources_create(device(i), 16, memory, sizeof(memory), RIGHTS);
	}
	return 0;
}

static void
destroy_pairs(void)
{
	for (struct pair *pair = pairs; pair < pairs + pair_count; pair++) {
		for (int i = 0; i < 2; i++) {
			if (pair->ids[i] != NULL)
				MUST(rove_cm_destroy(pair->ids[i]));
			MUST(rove_qp_destroy(pair->qps[i]));
		}
		*pair = (struct pair){0};
	}
	pair_count = 0;
}

static int
tear_down(void **state __rte_unused)
{
	destroy_pairs();
	if (listener != NULL)
		MUST(rove_cm_destroy(listener));
	for (int i = 0; i < 2; i++)
		resources_destroy(&owns[i]);
	network_destroy(&network);
	return 0;
}

#define PORTS_TEST(name) TEST_WITH(name, set_up, tear_down)

static struct pair *
create_pair(void)
{
	struct pair *pair = &pairs[pair_count++];

	for (int i = 0; i < 2; i++)
		pair->qps[i] = QP_CREATE(owns[i].pd, owns[i].cq, .max_send_wr = 8, .max_recv_wr = 1,
					 .max_send_sge = 1);
	return pair;
}

static void
start(const struct pair *pair, unsigned int host, uint32_t modes)
{
	struct rove_qp_attr attr = {.access_flags = RIGHTS,
				    .av.dgid = network.hosts[!host].gids[family],
				    .av.sgid_index = family,
				    .dest_qp_num = rove_qp_num(pair->qps[!host]),
				    .path_mtu = path_mtu,
				    .timeout = 12,
				    .retry_cnt = 7,
				    .modes = modes};

	MUST(qp_start(pair->qps[host], ROVE_QPT_RC, attr, modes != 0 ? ROVE_QP_MODES : 0));
}

static struct pair *
connect_directly(uint32_t modes)
{
	struct pair *pair = create_pair();

	for (int i = 0; i < 2; i++)
		start(pair, i, modes);
	return pair;
}

/* Returns how long one WRITE took, or RV_NEVER if it failed. */
static uint64_t
write_to(const struct pair *pair, unsigned int host, uint32_t srqn)
{
	struct rove_sge sge = {(uintptr_t)memory, sizeof(memory), rove_mr_lkey(owns[!host].mr)};
	struct rove_send_wr wr = {.sg_list = &sge,
				  .num_sge = 1,
				  .opcode = ROVE_WR_RDMA_WRITE,
				  .flags = ROVE_SEND_SIGNALED,
				  .remote_addr = (uintptr_t)memory,
				  .rkey = rove_mr_rkey(owns[host].mr)};
	uint64_t began = network.now;
	struct rove_wc wc;

	wr.remote_srqn = srqn;
	MUST(rove_post_send(pair->qps[!host], &wr, 1));
	while (rove_cq_poll(owns[!host].cq, &wc, 1) == 0) {
		assert_in_range(network.now - began, 0, 10 * SECOND);
		network_step(&network, MS);
	}
	return wc.status == ROVE_WC_SUCCESS ? network.now - began : RV_NEVER;
}

static void
expect_migration(unsigned int host, const struct rove_qp *qp)
{
	struct rove_event event;

	assert_int_equal(rove_event_poll(device(host), &event, 1), 1);
	assert_int_equal(event.type, ROVE_EVENT_PATH_MIG);
	assert_ptr_equal(event.qp, qp);
}

PORTS_TEST(a_qp_that_has_exchanged_nothing_outlives_the_first_port)
{
	for (family = 0; family < 2; family++) {
		const struct pair *pair = connect_directly(0);

		run(SECOND);
		ports[0].silent = true;
		assert_in_range(write_to(pair, 1, 0), 0, 20 * MS);
		assert_in_range(write_to(pair, 0, 0), 0, MS);
		expect_migration(0, pair->qps[0]);
		ports[0].silent = false;
		destroy_pairs();
	}
}

static const struct rv_remote *
remote_at(unsigned int host)
{
	return rv_remote_find(worker_of(device(host)), network.hosts[host].gids,
			      network.hosts[!host].gids, RV_FIRST_SLOT);
}

/* The second host never gets the answer that would have given it the first one's addresses. */
PORTS_TEST(one_answer_on_the_first_port_is_enough)
{
	const struct pair *pair = create_pair();

	ports[1].silent = true;
	start(pair, 0, 0);
	for (uint64_t began = network.now; remote_at(1) == NULL; network_step(&network, MS))
		assert_in_range(network.now - began, 0, 10 * MS);
	ports[0].silent = true;
	run(2 * MS);
	assert_true(remote_at(0)->known && !remote_at(1)->known);
	ports[1].silent = false;
	start(pair, 1, 0);
	assert_in_range(write_to(pair, 1, 0), 0, 40 * MS);
	assert_in_range(write_to(pair, 0, 0), 0, 20 * MS);
}

PORTS_TEST(an_end_that_connects_much_later_needs_no_first_port)
{
	const struct pair *pair = create_pair();

	start(pair, 0, 0);
	run(60 * SECOND);
	ports[0].silent = true;
	start(pair, 1, 0);
	assert_in_range(write_to(pair, 0, 0), 0, 20 * MS);
}

PORTS_TEST(a_qp_that_cannot_spray_migrates_and_returns)
{
	const struct pair *pair = connect_directly(ROVE_QP_FIXED_TIMER);

	assert_in_range(write_to(pair, 1, 0), 0, MS);
	run(SECOND);
	assert_int_equal(counter(0, RV_DROP_STALE_RESPONSE) + counter(1, RV_DROP_STALE_RESPONSE),
			 0);
	ports[0].silent = true;
	assert_in_range(write_to(pair, 1, 0), 0, 60 * MS);
	for (int i = 0; i < 2; i++)
		expect_migration(i, pair->qps[i]);
	run(10 * SECOND);
	assert_in_range(write_to(pair, 0, 0), 0, MS);

	ports[0].silent = false;
	run(2 * SECOND);
	ports[1].others = 0;
	assert_in_range(write_to(pair, 1, 0), 0, MS);
	assert_int_equal(ports[1].others, 0);
	for (int i = 0; i < 2; i++)
		expect_migration(i, pair->qps[i]);
}

PORTS_TEST(xrc_migrates)
{
	struct pair *pair = &pairs[pair_count++];
	struct rove_xrcd *xrcd;
	struct rove_srq *srq;

	MUST(rove_xrcd_open(device(1), ATTR(rove_xrcd_attr, -1, O_CREAT), &xrcd));
	MUST(rove_srq_create(owns[1].pd,
			     ATTR(rove_srq_attr, .max_wr = 1, .xrcd = xrcd, .cq = owns[1].cq),
			     &srq));
	pair->qps[0] = QP_CREATE(owns[0].pd, owns[0].cq, .type = ROVE_QPT_XRC_SEND,
				 .max_send_wr = 1, .max_send_sge = 1);
	pair->qps[1] = QP_CREATE(NULL, NULL, .type = ROVE_QPT_XRC_RECV, .xrcd = xrcd);
	for (int i = 0; i < 2; i++)
		start(pair, i, 0);
	run(SECOND);
	ports[0].silent = true;
	assert_in_range(write_to(pair, 1, rove_srq_num(srq)), 0, 20 * MS);
	destroy_pairs();
	MUST(rove_srq_destroy(srq));
	MUST(rove_xrcd_close(xrcd));
}

/* The two devices have been connected once, and long ago. */
static void
meet_and_silence_the_first_port(void)
{
	connect_directly(0);
	run(SECOND);
	destroy_pairs();
	run(60 * SECOND);
	ports[0].silent = true;
}

PORTS_TEST(a_qp_that_is_made_during_the_failure_later_uses_both_ports)
{
	const struct pair *pair;

	meet_and_silence_the_first_port();
	pair = connect_directly(0);
	assert_in_range(write_to(pair, 1, 0), 0, 20 * MS);
	run(10 * SECOND);
	assert_in_range(write_to(pair, 0, 0), 0, MS);

	ports[0].silent = false;
	run(2 * SECOND);
	ports[1].silent = true;
	assert_in_range(write_to(pair, 1, 0), 0, 20 * MS);
}

static void
forget_remotes(unsigned int host)
{
	rv_remotes_free(worker_of(device(host)));
	worker_of(device(host))->remotes = NULL;
}

/* This is what a worker finds that has not met the peer, though another of its device has. */
PORTS_TEST(a_new_worker_takes_the_addresses_from_its_device)
{
	meet_and_silence_the_first_port();
	for (int i = 0; i < 2; i++)
		forget_remotes(i);
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, 20 * MS);
}

PORTS_TEST(a_worker_whose_probes_were_lost_takes_the_addresses_from_its_device)
{
	meet_and_silence_the_first_port();
	for (int i = 0; i < 2; i++) {
		forget_remotes(i);
		assert_non_null(rv_remote_create(worker_of(device(i)), network.hosts[i].gids,
						 network.hosts[!i].gids, RV_FIRST_SLOT));
	}
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, 20 * MS);
}

PORTS_TEST(addresses_expire_in_the_worker_and_in_its_device)
{
	meet_and_silence_the_first_port();
	run(RV_REMOTE_LIFETIME_NS);
	ports[1].probes = 0;
	assert_int_equal(write_to(connect_directly(0), 1, 0), RV_NEVER);
	assert_int_equal(ports[1].probes, 0);
}

PORTS_TEST(a_connection_that_sprays_keeps_the_addresses_from_expiring)
{
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, MS);
	run(2 * RV_REMOTE_LIFETIME_NS);
	ports[0].silent = true;
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, 20 * MS);
	destroy_pairs();
	for (int i = 0; i < 2; i++)
		forget_remotes(i);
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, 20 * MS);
}

PORTS_TEST(only_a_new_connection_makes_a_silent_peers_addresses_expire)
{
	connect_directly(0);
	run(SECOND);
	ports[0].silent = ports[1].silent = true;
	run(2 * RV_REMOTE_LIFETIME_NS);
	ports[1].silent = false;
	run(2 * SECOND);
	assert_true(remote_at(0)->known);
	ports[1].probes = 0;
	assert_int_equal(write_to(connect_directly(0), 1, 0), RV_NEVER);
	assert_int_equal(ports[1].probes, 0);
}

/* The GID's new holder answers no probe, and its old one still has the second address. */
PORTS_TEST(a_host_that_has_given_up_a_gid_draws_none_of_its_traffic)
{
	struct rv_interface *first = &worker_of(device(1))->host.interface;
	const struct pair *pair;

	meet_and_silence_the_first_port();
	pair = create_pair();
	first->addresses[0].address.s6_addr[15] = 77;
	ports[1].others = 0;
	start(pair, 0, 0);
	assert_int_equal(write_to(pair, 1, 0), RV_NEVER);
	assert_int_equal(ports[1].others, 0);
}

PORTS_TEST(a_successor_that_answers_no_probe_is_reached_by_the_first_port)
{
	const struct pair *pair;

	meet_and_silence_the_first_port();
	assert_in_range(write_to(connect_directly(0), 1, 0), 0, 20 * MS);
	destroy_pairs();
	forget_remotes(1);
	worker_of(device(1))->spraying = RV_SPRAY_NEVER;
	ports[0].silent = false;

	pair = connect_directly(0);
	run(200 * MS);
	assert_in_range(write_to(pair, 1, 0), 0, MS);
}

PORTS_TEST(a_silent_peer_brings_no_connection_back_to_the_first_port)
{
	const struct pair *pair;

	meet_and_silence_the_first_port();
	pair = connect_directly(ROVE_QP_FIXED_TIMER);
	run(SECOND);
	ports[1].silent = true;
	run(2 * SECOND);
	ports[1].silent = false;
	assert_in_range(write_to(pair, 1, 0), 0, MS);
}

PORTS_TEST(an_idle_responder_uses_an_address_that_came_after_it_connected)
{
	struct rv_interface *second = &rv_worker_host(worker_of(device(1)), 1)->interface;
	const struct rv_interface addressed = *second;
	const struct pair *pair;

	memset(second->addresses, 0, sizeof(second->addresses));
	pair = connect_directly(ROVE_QP_FIXED_TIMER);
	run(SECOND);
	*second = addressed;
	rv_rails_suspect(pair->qps[0]);
	run(SECOND);
	ports[0].silent = true;
	assert_in_range(write_to(pair, 1, 0), 0, 60 * MS);
}

PORTS_TEST(a_qp_that_the_second_port_cannot_carry_holds_no_other_back)
{
	const struct pair *small, *large;

	for (int i = 0; i < 2; i++)
		rv_worker_host(worker_of(device(i)), 1)->interface.mtu = 1500;
	small = connect_directly(ROVE_QP_FIXED_TIMER);
	path_mtu = 4096;
	large = connect_directly(ROVE_QP_FIXED_TIMER);
	run(SECOND);
	ports[0].silent = true;
	assert_in_range(write_to(small, 1, 0), 0, 60 * MS);
	connect_directly(ROVE_QP_FIXED_TIMER);
	assert_in_range(write_to(small, 1, 0), 0, MS);

	ports[1].others = 0;
	assert_int_equal(write_to(large, 1, 0), RV_NEVER);
	assert_int_equal(ports[1].others, 0);
}

PORTS_TEST(with_both_ports_silent_the_error_names_the_rails)
{
	const struct pair *pair = connect_directly(0);

	run(SECOND);
	ports[0].silent = ports[1].silent = true;
	assert_int_equal(write_to(pair, 1, 0), RV_NEVER);
	assert_says(rove_qp_error(pair->qps[0]),
		    "none of 2 paths delivers (sim to 198.18.0.2, sim1 to 198.19.0.2)");
}

PORTS_TEST(a_slower_first_port_causes_no_drop_and_no_migration)
{
	const struct pair *pair;

	ports[0].late_ns = MS / 2;
	pair = connect_directly(0);
	for (int i = 0; i < 20; i++)
		assert_in_range(write_to(pair, 1, 0), 0, 10 * MS);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(pair->qps[i]->rc.slow.spray->rails[1].state, RV_PATH_UP);
		assert_int_equal(counter(i, RV_DROP_WRONG_ADDRESS), 0);
		assert_int_equal(counter(i, RV_DROP_NOT_AGREED), 0);
		assert_int_equal(counter(i, RV_RAIL_DOWNS), 0);
	}
}

PORTS_TEST(no_write_fails_while_one_port_or_the_other_is_silent)
{
	static const uint64_t pauses[] = {0, MS, 20 * MS, SECOND, 40 * SECOND};

	meet_and_silence_the_first_port();
	loss = 0.01;
	for (int step = 0; step < STEPS; step++) {
		unsigned int silent = rng_between(0, 2);

		for (unsigned int port = 0; port < 2; port++)
			ports[port].silent = port == silent;
		run(pauses[rng_between(0, RTE_DIM(pauses) - 1)]);
		if (pair_count == MAX_PAIRS)
			destroy_pairs();
		if (pair_count == 0 || rng_chance(0.3))
			connect_directly(rng_chance(0.3) ? ROVE_QP_FIXED_TIMER : 0);
		if (write_to(&pairs[rng_between(0, pair_count - 1)], rng_between(0, 1), 0) ==
		    RV_NEVER)
			fail_msg("step %d", step);
	}
}

static struct rove_cm_event
await_event(unsigned int host, enum rove_cm_event_type type, uint64_t within_ns)
{
	struct rove_cm_event event;

	for (uint64_t began = network.now; rove_cm_poll(device(host), &event) == 0;) {
		assert_in_range(network.now - began, 0, within_ns);
		network_step(&network, MS);
	}
	assert_int_equal(event.type, type);
	return event;
}

/* A simulated worker draws no instance number by itself, and would not check for liveness. */
static struct pair *
connect_by_cm(bool liveness)
{
	struct sockaddr_in6 address = {AF_INET6, htons(PORT),
				       .sin6_addr = network.hosts[1].gids[family]};
	struct pair *pair = create_pair();

	for (int i = 0; i < 2 && liveness; i++)
		rv_manager_get(worker_of(device(i)))->liveness.instance = i + 1;
	if (listener == NULL) {
		MUST(rove_cm_create(device(1), NULL, &listener));
		MUST(rove_cm_bind(listener, (struct sockaddr *)&address));
		MUST(rove_cm_listen(listener, 0));
	}
	MUST(rove_cm_create(device(0), NULL, &pair->ids[0]));
	MUST(rove_cm_resolve(pair->ids[0], (struct sockaddr *)&address));
	MUST(rove_cm_resolve_mac(pair->ids[0], 1000));
	await_event(0, ROVE_CM_EVENT_ADDR_RESOLVED, 20 * MS);
	MUST(rove_cm_attach(pair->ids[0], pair->qps[0]));
	MUST(rove_cm_connect(pair->ids[0], NULL));
	pair->ids[1] = await_event(1, ROVE_CM_EVENT_CONNECT_REQUEST, 20 * MS).id;
	MUST(rove_cm_attach(pair->ids[1], pair->qps[1]));
	MUST(rove_cm_accept(pair->ids[1], NULL));
	for (int i = 0; i < 2; i++)
		await_event(i, ROVE_CM_EVENT_ESTABLISHED, 20 * MS);
	return pair;
}

static void
disconnect(const struct pair *pair, uint64_t within_ns)
{
	MUST(rove_cm_disconnect(pair->ids[0]));
	for (int i = 2; i-- > 0;)
		assert_int_equal(await_event(i, ROVE_CM_EVENT_DISCONNECTED, within_ns).status, 0);
}

static void
expect_to_stay_idle(const struct pair *pair)
{
	struct rove_cm_event event;

	run(20 * SECOND);
	for (int i = 0; i < 2; i++)
		assert_int_equal(rove_cm_poll(device(i), &event), 0);
	assert_in_range(write_to(pair, 0, 0), 0, 20 * MS);
}

PORTS_TEST(liveness_ends_an_idle_connection_only_once_both_ports_are_silent)
{
	const struct pair *pair = connect_by_cm(true);

	run(SECOND);
	ports[0].silent = true;
	expect_to_stay_idle(pair);
	ports[1].silent = true;
	assert_int_equal(await_event(0, ROVE_CM_EVENT_DISCONNECTED, 3 * SECOND).status, -ETIMEDOUT);
}

PORTS_TEST(keepalive_outlives_either_port_of_a_qp_that_sprays)
{
	const struct pair *pair = connect_by_cm(false);

	assert_in_range(write_to(pair, 1, 0), 0, MS);
	MUST(rove_cm_set_keepalive(pair->ids[0], 100));
	for (int port = 0; port < 2; port++) {
		run(2 * SECOND);
		ports[port].silent = true;
		expect_to_stay_idle(pair);
		ports[port].silent = false;
	}
}

PORTS_TEST(a_disconnect_takes_the_second_port)
{
	const struct pair *pair = connect_by_cm(true);

	run(100 * MS);
	ports[0].silent = true;
	disconnect(pair, 80 * MS);
}

PORTS_TEST(connections_are_made_and_ended_during_the_failure)
{
	family = 1;
	meet_and_silence_the_first_port();
	for (int i = 0; i < 2; i++) {
		const struct pair *pair = connect_by_cm(true);

		assert_in_range(write_to(pair, 1, 0), 0, 20 * MS);
		disconnect(pair, MS);
	}
}

/* As the wire has it. */
struct rail_probe {
	rte_be32_t flags;
	uint32_t nonce, echo;
	struct in6_addr addresses[3], source, destination;
};

static void
forge(const struct pair *pair, struct rail_probe probe, uint32_t len)
{
	probe.source = network.hosts[1].gids[0];
	probe.destination = network.hosts[0].gids[0];
	rv_datagram_probe(worker_of(device(1)), &pair->qps[1]->base.path, RV_FIRST_SLOT,
			  RV_RAIL_QKEY, &probe, len);
	run(MS);
}

PORTS_TEST(addresses_count_only_with_an_echo_of_the_nonce)
{
	const struct pair *pair = connect_directly(0);
	const struct rv_remote *remote;
	struct rail_probe probe = {0};

	run(SECOND);
	remote = remote_at(0);
	rv_address_parse("198.19.0.77", probe.addresses);
	for (uint32_t flags = 0; flags < 8; flags++) {
		probe.flags = htobe32(flags);
		forge(pair, probe, sizeof(probe));
	}
	probe.echo = remote->nonce;
	forge(pair, probe, sizeof(probe) - 4);
	assert_false(rv_end_has(&remote->ends.theirs, probe.addresses));
	assert_int_equal(counter(0, RV_DROP_STALE_RESPONSE), 4);
	assert_int_equal(counter(0, RV_DROP_BAD_MAD), 1);
}

PORTS_TEST(an_address_that_has_not_answered_gets_only_probes)
{
	const struct pair *pair = connect_directly(0);

	ports[1].silent = true;
	run(SECOND);
	ports[0].silent = true;
	assert_int_equal(write_to(pair, 1, 0), RV_NEVER);
	assert_int_equal(ports[1].others, 0);
}

PORTS_TEST(strangers_evict_one_another_and_no_peer)
{
	struct rv_worker *worker = worker_of(device(0));
	const struct in6_addr *gid = network.hosts[0].gids;
	struct in6_addr stranger;
	unsigned int kept = 0;

	meet_and_silence_the_first_port();
	rv_address_parse("198.19.128.0", &stranger);
	for (int pass = 0; pass < 2; pass++) {
		for (uint16_t i = 0; i < 20000; i++) {
			stranger.s6_addr16[7] = htobe16(0x8000 + i);
			if (pass == 0)
				assert_non_null(rv_remote_create(worker, gid, &stranger, 1));
			else
				kept += rv_remote_find(worker, gid, &stranger, 1) != NULL;
		}
	}
	assert_int_equal(kept, 16383);
	assert_non_null(rv_remote_find(worker, gid, network.hosts[1].gids, RV_FIRST_SLOT));
}

PORTS_TEST(a_peer_with_a_qp_number_of_another_stack_gets_no_probe)
{
	MUST(qp_start(create_pair()->qps[0], ROVE_QPT_RC,
		      (struct rove_qp_attr){.av.dgid = network.hosts[1].gids[0],
					    .dest_qp_num = 0x11,
					    .path_mtu = 1024},
		      0));
	run(SECOND);
	assert_int_equal(ports[0].probes + ports[0].others + ports[1].probes, 0);
}

PORTS_TEST(a_peer_that_answers_no_probe_has_only_the_first_rail)
{
	const struct pair *pair;

	/* The second port could reach the peer's GID. */
	rv_worker_host(worker_of(device(0)), 1)->interface.addresses[0].len--;
	worker_of(device(1))->spraying = RV_SPRAY_NEVER;
	pair = connect_directly(0);
	run(SECOND);
	assert_in_range(ports[0].probes, 1, 10);
	assert_int_equal(rv_worker_host(worker_of(device(0)), 1)->neighbours.count, 0);
	ports[0].silent = true;
	assert_int_equal(write_to(pair, 1, 0), RV_NEVER);
	assert_says(rove_qp_error(pair->qps[0]), "retry exceeded");
	assert_null(strstr(rove_last_error(), "paths"));
}
