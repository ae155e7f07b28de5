/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random operations over several QPs on a bad network, against the reference model: every message
 * must arrive once, in order and intact.
 *
 * Usage: mix [SEEDS [FIRST_SEED]]
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dice.h"
#include "end.h"

#define MAX_CONNECTIONS 6
#define MAX_STEPS 1000000
#define LONGEST_STEP_NS 50000

static struct network network;
static struct end ends[2 * MAX_CONNECTIONS];
static uint64_t totals[RV_COUNTER_COUNT], operations;

static double
sometimes_up_to(double most)
{
	return dice_chance(0.6) ? most * dice_fraction() : 0;
}

/* A fixed timer makes only eight tries, and among so many QPs one would lose them all by chance. */
static bool
needs_sparing(const struct rv_rc *rc)
{
	return (rc->modes & ROVE_QP_FIXED_TIMER) && rc->req.retries_left < 4;
}

static void
run_seed(uint64_t seed)
{
	unsigned int count, done = 0, steps = 0;
	struct weather weather;

	dice_seed(seed);
	weather.loss = dice_chance(0.2) ? 0.1 : sometimes_up_to(0.1);
	weather.reorder = sometimes_up_to(0.1);
	weather.dup = sometimes_up_to(0.1);
	weather.corrupt = sometimes_up_to(0.05);
	weather.mark = dice_chance(0.3) ? 0.2 * dice_fraction() : 0;
	weather.blocked = sometimes_up_to(0.2);
	weather.delay_ns = dice_between(0, 20000);
	network_create(&network, dice_between(2, 3), &weather);
	count = 2 * dice_between(1, MAX_CONNECTIONS);
	for (unsigned int i = 0; i < count; i += 2)
		ends_connect(&network, &ends[i], &ends[i + 1]);

	/* It runs on a little, so that late duplicates have their chance to do harm. */
	for (unsigned int after = 0; after < 20; after += done == count) {
		if (++steps == MAX_STEPS)
			dice_fail("only %u of %u ends have finished", done, count);
		network.calm = false;
		done = 0;
		for (struct end *end = ends; end < ends + count; end++) {
			done += end_run(end);
			network.calm |= needs_sparing(&end->qp->rc);
		}
		network_step(&network, LONGEST_STEP_NS);
	}
	for (struct end *end = ends; end < ends + count; end++) {
		script_check_all(&end->script);
		operations += end->script.count;
	}
	for (unsigned int i = 0; i < count; i += 2)
		ends_destroy(&ends[i], &ends[i + 1]);
	for (unsigned int i = 0; i < network.host_count; i++)
		for (unsigned int c = 0; c < RV_COUNTER_COUNT; c++)
			totals[c] += network.hosts[i].device->worker.ctx.counters[c];
	network_destroy(&network);
}

int
main(int argc, char **argv)
{
	static const enum rv_counter recoveries[] = {
		RV_TIMEOUTS,	  RV_RX_SEQUENCE_NAKS, RV_RX_RNR_NAKS,	   RV_DROP_DUPLICATE,
		RV_DROP_BAD_ICRC, RV_TX_BLOCKED,       RV_RX_EARLY,	   RV_RX_SACKS,
		RV_READ_RETRIES,  RV_PROBES,	       RV_DROP_NOT_AGREED, RV_RATE_CUTS,
	};
	uint64_t seeds = argc > 1 ? strtoull(argv[1], NULL, 0) : 1000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	bool stormy = true;

	for (uint64_t seed = first; seed < first + seeds; seed++)
		run_seed(seed);
	for (size_t i = 0; i < RTE_DIM(recoveries) && seeds >= 100; i++) {
		if (totals[recoveries[i]] < seeds / 2) {
			printf("# %s is only %" PRIu64 "\n", rv_counter_names[recoveries[i]],
			       totals[recoveries[i]]);
			stormy = false;
		}
	}
	printf("1..2\nok 1 - %" PRIu64 " seeds, with %" PRIu64 " operations in %" PRIu64
	       " packets, agree with the model\n",
	       seeds, operations, totals[RV_TX_PACKETS]);
	printf("%s 2 - every kind of recovery took place\n", stormy ? "ok" : "not ok");
	return !stormy;
}
