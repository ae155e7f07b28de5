/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A permutation on a leaf-and-spine fabric: each host moves 64 KiB messages to a host on another
 * leaf as fast as it can, over one QP, and gets them from one.
 *
 * Usage: permutation test|bench [SEED]
 *
 * `test` checks each case on a small fabric, and `bench` prints them for 128 hosts and 8 spines.
 */

#include <stdio.h>
#include <stdlib.h>

#include "fabric.h"
#include "rng.h"

#define MESSAGE 65536
#define POSTED 64
#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)
#define RESOLVE_NS 1000000
/* The first windows go on one path each, and the cuts that they cause take this long to undo. */
#define WARM_UP_NS 6000000
/* The idle round trips for which a trunk is watched after a change. */
#define ROUND_TRIPS 120

struct trial {
	const char *title;
	bool sprays, reads;
	double speed; /* to which one trunk changes, as a share of its own. 0 is a failure */
	double slowest, mean; /* the least shares of a link that the test accepts, or 0 */
};

static const struct trial trials[] = {
	{"Spraying", true, false, 1, 0.9, 0.9},
	{"  as READs", true, true, 1, 0.9, 0.9},
	{"Single-path RC", false, false, 1, 0, 0},
	{"A spine link fails", true, false, 0, 0.3, 0.75},
	{"  under READs", true, true, 0, 0.3, 0.75},
	{"A spine link slows to a quarter", true, false, 0.25, 0.3, 0.75},
};

struct program {
	struct resources own;
	struct rove_qp *requester, *responder;
	struct rove_sge sge;
	struct rove_send_wr wr;
	uint32_t before; /* `unacked` when the time began to count */
};

struct outcome {
	double slowest, mean; /* shares of a host's link */
	double round_trip_us; /* the QPs' average, under load */
	double left_after_us; /* when traffic had left the changed trunk */
	double returned;      /* its load once it has healed, as a share of its speed */
	uint64_t resent, dropped;
	unsigned int failed;
};

static struct {
	uint8_t source[MESSAGE], sink[MESSAGE];
} memory;

static void
keep_posted(struct station *station)
{
	struct program *program = station->program;
	struct rove_wc wc;

	while (rove_cq_poll(program->own.cq, &wc, 1) == 1)
		;
	while (rove_qp_send_room(program->requester) > 0 &&
	       rove_qp_error(program->requester) == NULL)
		MUST(rove_post_send(program->requester, &program->wr, 1));
}

/* The QPs get no modes, as under rove run, and so must agree on everything by themselves. */
static void
connect_hosts(const struct trial *trial, struct station *from, struct station *to)
{
	struct program *ours = from->program, *theirs = to->program;
	struct rove_qp_attr attr = {
		.access_flags = RIGHTS,
		.av.dgid = to->gids[0],
		.path_mtu = RV_MAX_MTU,
		.dest_qp_num = rove_qp_num(theirs->responder),
		.timeout = 14,
		.retry_cnt = 7,
		.max_rd_atomic = POSTED,
		.max_dest_rd_atomic = POSTED,
		.modes = ROVE_QP_SELECTIVE_RECOVERY,
	};
	uint32_t mask = trial->sprays ? 0 : ROVE_QP_MODES;

	MUST(qp_start(ours->requester, ROVE_QPT_RC, attr, mask));
	attr.av.dgid = from->gids[0];
	attr.dest_qp_num = rove_qp_num(ours->requester);
	MUST(qp_start(theirs->responder, ROVE_QPT_RC, attr, mask));
	ours->sge = (struct rove_sge){(uintptr_t)(trial->reads ? memory.sink : memory.source),
				      MESSAGE, rove_mr_lkey(ours->own.mr)};
	ours->wr = (struct rove_send_wr){
		.sg_list = &ours->sge,
		.num_sge = 1,
		.opcode = trial->reads ? ROVE_WR_RDMA_READ : ROVE_WR_RDMA_WRITE,
		.flags = ROVE_SEND_SIGNALED,
		.remote_addr = (uintptr_t)(trial->reads ? memory.source : memory.sink),
		.rkey = rove_mr_rkey(theirs->own.mr),
	};
}

/* Random swaps keep it a permutation in which every flow crosses the spines. */
static void
connect_all(const struct trial *trial, struct fabric *fabric)
{
	unsigned int count = fabric->count, leaf = fabric->attr.leaf_hosts, peers[count];

	for (unsigned int i = 0; i < count; i++)
		peers[i] = (i + leaf) % count;
	for (unsigned int swaps = 0; swaps < 8 * count; swaps++) {
		unsigned int one = rng_next() % count, other = rng_next() % count;

		if (peers[one] / leaf != other / leaf && peers[other] / leaf != one / leaf)
			RTE_SWAP(peers[one], peers[other]);
	}
	for (unsigned int i = 0; i < count; i++)
		connect_hosts(trial, &fabric->stations[i], &fabric->stations[peers[i]]);
}

static void
start_program(const struct trial *trial, struct station *station, struct program *program)
{
	station->program = program;
	worker_of(station->link.device)->spraying =
		trial->sprays ? RV_SPRAY_OFFERS : RV_SPRAY_NEVER;
	program->own =
		resources_create(station->link.device, 2 * POSTED, &memory, sizeof(memory), RIGHTS);
	program->requester = QP_CREATE(program->own.pd, program->own.cq, .max_send_wr = POSTED,
				       .max_recv_wr = 1, .max_send_sge = 1);
	program->responder = QP_CREATE(program->own.pd, program->own.cq, .max_send_wr = 1,
				       .max_recv_wr = 1, .max_send_sge = 1);
}

static uint64_t
count_resent(const struct fabric *fabric)
{
	uint64_t resent = 0;

	for (unsigned int i = 0; i < fabric->count; i++) {
		const uint64_t *counters = worker_of(fabric->stations[i].link.device)->ctx.counters;

		resent += counters[RV_RETRANSMITS] + counters[RV_READ_RETRIES];
	}
	return resent;
}

static double
mean_round_trip_ns(const struct fabric *fabric)
{
	double sum = 0;

	for (unsigned int i = 0; i < fabric->count; i++) {
		struct rove_qp_attr attr = {.size = sizeof(attr)};

		MUST(rove_qp_query(((struct program *)fabric->stations[i].program)->requester,
				   &attr));
		sum += attr.round_trip_ns;
	}
	return sum / fabric->count;
}

/* Runs the fabric, and returns what the trunk was offered as a share of its full speed. */
static double
offered_load(struct fabric *fabric, const struct trunk *trunk, double ns)
{
	uint64_t before = trunk->offered_bytes;

	fabric_run(fabric, ns);
	return (trunk->offered_bytes - before) * 8 / (ns * fabric->attr.gbps);
}

static double
mean_of(const double *loads, unsigned int count)
{
	double sum = 0;

	for (unsigned int i = 0; i < count; i++)
		sum += loads[i];
	return sum / count;
}

/*
 * Changes a trunk's speed, and returns the idle round trips until traffic has left it. From then on
 * it is offered no more than it carries and a twentieth of its old speed: in the next round trip,
 * over the next five, and over the rest of the watch.
 */
static unsigned int
watch_change(struct fabric *fabric, struct trunk *trunk, double speed, double round_trip_ns)
{
	double loads[ROUND_TRIPS], most = speed + 0.05;
	unsigned int left = 0;

	trunk->gbps = speed * fabric->attr.gbps;
	for (unsigned int i = 0; i < ROUND_TRIPS; i++)
		loads[i] = offered_load(fabric, trunk, round_trip_ns);
	while (left + 5 < ROUND_TRIPS && (loads[left] > most || mean_of(loads + left, 5) > most ||
					  mean_of(loads + left, ROUND_TRIPS - left) > most))
		left++;
	return left;
}

static void
measure(struct fabric *fabric, struct program *programs, uint64_t ns, struct outcome *outcome)
{
	for (unsigned int i = 0; i < fabric->count; i++)
		programs[i].before = programs[i].requester->rc.req.unacked;
	fabric_run(fabric, ns);
	outcome->slowest = 1;
	for (unsigned int i = 0; i < fabric->count; i++) {
		double share = (programs[i].requester->rc.req.unacked - programs[i].before) * 8.0 *
			       RV_MAX_MTU / (ns * fabric->attr.gbps);

		outcome->slowest = RTE_MIN(outcome->slowest, share);
		outcome->mean += share / fabric->count;
	}
}

static struct outcome
run(const struct trial *trial, const struct fabric_attr *attr, unsigned int hosts, uint64_t ns)
{
	struct program *programs = calloc(hosts, sizeof(*programs));
	struct outcome outcome = {0};
	struct fabric fabric;

	RULE(programs != NULL, "out of memory");
	rng_fill(memory.source, MESSAGE);
	fabric_create(&fabric, attr, hosts);
	for (unsigned int i = 0; i < hosts; i++)
		start_program(trial, &fabric.stations[i], &programs[i]);
	connect_all(trial, &fabric);
	fabric_run(&fabric, RESOLVE_NS);
	fabric.after_poll = keep_posted;
	fabric_run(&fabric, WARM_UP_NS);
	outcome.resent = count_resent(&fabric);
	outcome.dropped = fabric.overflows;
	outcome.round_trip_us = mean_round_trip_ns(&fabric) / 1e3;
	if (trial->speed < 1)
		outcome.left_after_us =
			attr->round_trip_us * watch_change(&fabric, fabric.trunks, trial->speed,
							   attr->round_trip_us * 1e3);
	measure(&fabric, programs, ns, &outcome);
	if (trial->speed < 1) {
		fabric.trunks->gbps = attr->gbps;
		fabric_run(&fabric, ns);
		outcome.returned = offered_load(&fabric, fabric.trunks, ns / 4.0);
	}
	outcome.resent = count_resent(&fabric) - outcome.resent;
	outcome.dropped = fabric.overflows - outcome.dropped;
	RULE(memcmp(memory.source, memory.sink, MESSAGE) == 0, "the data is not what was sent");
	for (struct program *program = programs; program < programs + hosts; program++) {
		outcome.failed += rove_qp_error(program->requester) != NULL;
		MUST(rove_qp_destroy(program->requester));
		MUST(rove_qp_destroy(program->responder));
		resources_destroy(&program->own);
	}
	fabric_destroy(&fabric);
	free(programs);
	return outcome;
}

/* On a whole fabric that drops nothing, any resend would be for reordering. */
static bool
meets(const struct trial *trial, struct outcome outcome)
{
	if (outcome.failed > 0 || outcome.slowest < trial->slowest || outcome.mean < trial->mean)
		return false;
	if (!trial->sprays)
		return outcome.slowest < 0.6;
	if (trial->speed == 1)
		return outcome.resent == 0;
	return outcome.left_after_us <= 10 * outcome.round_trip_us && outcome.returned > 0.5;
}

static void
print(const struct trial *trial, struct outcome outcome)
{
	printf("slowest flow %4.1f%%, mean %4.1f%%, %lu resent, %lu overflowed, %u failed",
	       100 * outcome.slowest, 100 * outcome.mean, outcome.resent, outcome.dropped,
	       outcome.failed);
	if (trial->speed < 1)
		printf("; left after %.0f us, or %.1f round trips, and %.0f%% loaded once healed",
		       outcome.left_after_us, outcome.left_after_us / outcome.round_trip_us,
		       100 * outcome.returned);
	else
		printf("; round trip %.0f us", outcome.round_trip_us);
	putchar('\n');
	fflush(stdout);
}

int
main(int argc, char **argv)
{
	const bool tap = argc > 1 && strcmp(argv[1], "test") == 0;
	const unsigned int hosts = tap ? 16 : 128, spines = tap ? 4 : 8;
	const struct fabric_attr attr = {
		.gbps = 100,
		.round_trip_us = 10,
		.buffer_kib = 2048,
		.mark_from_kib = 100,
		.mark_to_kib = 400,
		.mark_most = 0.2,
		.marking = 1,
		.spines = spines,
		.leaf_hosts = spines,
	};
	bool all = true;

	if (!tap && (argc < 2 || strcmp(argv[1], "bench") != 0)) {
		fputs("usage: permutation test|bench [SEED]\n", stderr);
		return 2;
	}
	if (tap)
		printf("1..%zu\n", RTE_DIM(trials));
	else
		printf("SIMULATED: a permutation among %u hosts, with %u spines, links of %g Gb/s, and an idle round trip of %g us\n",
		       hosts, spines, attr.gbps, attr.round_trip_us);
	for (const struct trial *trial = trials; trial < trials + RTE_DIM(trials); trial++) {
		struct outcome outcome;

		rng_seed(argc > 2 ? strtoull(argv[2], NULL, 0) : 1);
		outcome = run(trial, &attr, hosts, tap ? 2000000 : 4000000);
		all &= meets(trial, outcome);
		if (tap)
			printf("%sok %td - %s\n# ", meets(trial, outcome) ? "" : "not ",
			       trial - trials + 1, trial->title);
		else
			printf("  %-32s", trial->title);
		print(trial, outcome);
	}
	return tap && !all;
}
