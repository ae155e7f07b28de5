/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random operations over several QPs on a bad network, against the reference model: every message
 * of RC and XRC must arrive once, in order and intact, and UC must deliver just what the model
 * does. In many seeds the QPs spray over one or two ports, whose paths are unequal, stall and fail.
 *
 * Usage: mix [SEEDS [FIRST_SEED]]
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "device/telemetry.h"
#include "end.h"
#include "rng.h"
#include "unreliable.h"

#define MAX_CONNECTIONS 6
#define MAX_STEPS 1000000
#define LONGEST_STEP_NS 50000
#define LONGEST_STALL_NS 400000

static struct network network;
static struct end ends[2 * MAX_CONNECTIONS];
static struct uc_flow flow;
static uint64_t totals[RV_COUNTER_COUNT], operations, xrc_operations, relayed, uc_receives;

static double
sometimes_up_to(double most)
{
	return rng_chance(0.6) ? most * rng_fraction() : 0;
}

/*
 * A QP with a fixed timer, or with no path for keepalives, makes only eight tries. Among so many
 * QPs one would lose them all by chance.
 */
static bool
is_low_on_retries(const struct rv_rc *rc)
{
	return ((rc->qp.modes & ROVE_QP_FIXED_TIMER) || !rc->qp.path.resolved) &&
	       rc->req.retries_left < 4;
}

/* A host with no second port makes its peer try a rail that leads nowhere. */
static void
add_paths(void)
{
	double second_port = rng_chance(0.5) ? 0.9 : 0;

	for (unsigned int i = 0; i < network.host_count; i++) {
		if (rng_chance(second_port))
			network_add_second_port(&network.hosts[i]);
		if (rng_chance(0.8))
			worker_of(network.hosts[i].link.device)->spraying = RV_SPRAY_OFFERS;
	}
	for (unsigned int i = 0; i < 2 * ROUTES; i++)
		network.routes[i / ROUTES][i % ROUTES].extra_ns = sometimes_up_to(30000);
}

/* Heals what has failed, and fails a route, or a whole network if every host has another. */
static void
change_failure(void)
{
	unsigned int port = rng_between(0, 1), route = rng_between(0, ROUTES);
	bool whole = rng_chance(0.5);

	for (unsigned int i = 0; i < network.host_count; i++)
		whole &= network.hosts[i].second.device != NULL;
	for (unsigned int i = 0; i < 2 * ROUTES; i++)
		network.routes[i / ROUTES][i % ROUTES].failed =
			i / ROUTES == port && (whole || i % ROUTES == route);
}

/* A route that is suddenly slow is given up for lost, and then delivers its frames after all. */
static void
stall_route(void)
{
	struct route *route = &network.routes[rng_between(0, 1)][rng_between(0, ROUTES - 1)];

	if (route->stalled_until < network.now)
		route->stalled_until = network.now + rng_between(1, LONGEST_STALL_NS);
}

/* In some seeds each host has two more processes, which share its XRC domains. */
static void
connect_ends(unsigned int count)
{
	unsigned int hosts = network.host_count;

	RULE(hosts >= 2, "the network has %u hosts", hosts);
	if (rng_chance(0.15))
		for (unsigned int i = 0; i < hosts; i++)
			network_add_sibling(&network,
					    network_add_sibling(&network, &network.hosts[i]));
	else if (rng_chance(0.6))
		add_paths();
	for (unsigned int i = 0; i < count; i += 2) {
		unsigned int first = rng_next() % hosts;
		unsigned int second = (first + rng_between(!rng_chance(0.1), hosts - 1)) % hosts;

		ends_connect((struct host *[]){&network.hosts[first], &network.hosts[second]},
			     &ends[i], &ends[i + 1]);
	}
}

static void
run_seed(uint64_t seed)
{
	unsigned int count, done = 0, steps = 0;
	struct impairments impairments;
	uint64_t change_at = 0;
	double stall_chance;

	rng_seed(seed);
	impairments.loss = rng_chance(0.2) ? 0.1 : sometimes_up_to(0.1);
	impairments.reorder = sometimes_up_to(0.1);
	impairments.dup = sometimes_up_to(0.1);
	impairments.corrupt = sometimes_up_to(0.05);
	impairments.mark = rng_chance(0.3) ? 0.2 * rng_fraction() : 0;
	impairments.blocked = sometimes_up_to(0.2);
	impairments.delay_ns = rng_between(0, 20000);
	stall_chance = sometimes_up_to(0.1);
	network_create(&network, rng_between(2, 3), &impairments);
	count = 2 * rng_between(1, MAX_CONNECTIONS);
	connect_ends(count);
	uc_flow_create(&flow, &network.hosts[0], &network.hosts[1]);

	/* The run continues a little, so that late duplicates have their chance to do harm. */
	for (unsigned int after = 0; after < 20; after += done == count + 1) {
		if (++steps == MAX_STEPS)
			test_fail("only %u of %u ends have finished", done, count + 1);
		if (network.now >= change_at) {
			change_failure();
			change_at =
				network.now + rng_between(1, rng_chance(0.5) ? 300000 : 30000000);
		}
		if (rng_chance(stall_chance))
			stall_route();
		network.lossless = false;
		done = uc_flow_run(&flow);
		for (struct end *end = ends; end < ends + count; end++) {
			done += end_run(end);
			network.lossless |= is_low_on_retries(&end->qp->rc);
		}
		network_step(&network, LONGEST_STEP_NS);
	}
	uc_flow_run(&flow);
	uc_receives += uc_flow_destroy(&flow);
	for (struct end *end = ends; end < ends + count; end++) {
		script_check_all(&end->script);
		operations += end->script.count;
		xrc_operations += end->responder != end->qp ? end->script.count : 0;
		relayed += end->responder != end->qp && end->responder->xrc.target->relay != NULL;
	}
	for (unsigned int i = 0; i < count; i += 2)
		ends_destroy(&ends[i], &ends[i + 1]);
	for (unsigned int i = 0; i < network.host_count; i++)
		for (unsigned int c = 0; c < RV_COUNTER_COUNT; c++)
			totals[c] += worker_of(network.hosts[i].link.device)->ctx.counters[c];
	network_destroy(&network);
}

int
main(int argc, char **argv)
{
	static const enum rv_counter recoveries[] = {
		RV_TIMEOUTS,	  RV_RX_SEQUENCE_NAKS, RV_RX_RNR_NAKS,	   RV_DROP_DUPLICATE,
		RV_DROP_BAD_ICRC, RV_TX_BLOCKED,       RV_RX_EARLY,	   RV_RX_SACKS,
		RV_READ_RETRIES,  RV_PROBES,	       RV_DROP_NOT_AGREED, RV_RATE_CUTS,
		RV_SPRAY_PROBES,  RV_PATH_FAILURES,
	};
	uint64_t seeds = argc > 1 ? strtoull(argv[1], NULL, 0) : 1000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	bool all_recoveries_seen = true;

	for (uint64_t seed = first; seed < first + seeds; seed++)
		run_seed(seed);
	for (size_t i = 0; i < RTE_DIM(recoveries) && seeds >= 100; i++) {
		if (totals[recoveries[i]] < seeds / 2) {
			printf("# %s is only %" PRIu64 "\n", rv_counter_names[recoveries[i]],
			       totals[recoveries[i]]);
			all_recoveries_seen = false;
		}
	}
	printf("# %" PRIu64 " XRC operations, %" PRIu64 " targets that relayed, %" PRIu64
	       " UC receives\n",
	       xrc_operations, relayed, uc_receives);
	if (seeds >= 100 && (xrc_operations < seeds || relayed < seeds / 20 || uc_receives < seeds))
		all_recoveries_seen = false;
	printf("1..2\nok 1 - %" PRIu64 " seeds, with %" PRIu64 " operations in %" PRIu64
	       " packets, agree with the model\n",
	       seeds, operations, totals[RV_TX_PACKETS]);
	printf("%s 2 - every transport and kind of recovery took part\n",
	       all_recoveries_seen ? "ok" : "not ok");
	return !all_recoveries_seen;
}
