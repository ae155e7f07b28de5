/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real transport on the simulated switch.
 *
 * Usage: congestion test|survive|bench|one [KEY=NUMBER]...
 *
 * `test` checks the cases that have bounds, `bench` prints all cases, and `one` runs just the
 * network and the traffic that the keys describe. `survive` checks that no connection fails where
 * hundreds share a slow port, and that those with a dead peer do.
 */

#include <stdio.h>
#include <stdlib.h>

#include "traffic.h"

#define MAX_SENDERS 10000
#define USUAL_MS 200

struct trial {
	const char *title, *settings;
	double useful, jain, slowest, tcp; /* the least that the test accepts, or 0 */
	double queue_kib;		   /* the most, or 0 */
};

#define FAIR .useful = 0.9, .jain = 0.9, .slowest = 0.4
#define LONG_PATH "senders=1 round_trip_us=1000 loss=0.001"
/* Kernel interfaces behind a slow port, as in the benchmark `sharing`. */
#define ROUTED \
	"senders=1 sockets=1 mtu=1024 host_gbps=10 gbps=1 buffer_kib=1024 round_trip_us=50 marking=0 ms=4000"
#define TCP_FIRST ROUTED " tcp_from_ms=-1000 tcp_to_ms=4000"
#define TCP_SECOND ROUTED " tcp_from_ms=200 tcp_to_ms=4000"
#define SMALL_PORT " gbps=0.4 buffer_kib=256"

static const struct trial trials[] = {
	{"2 senders", "senders=2", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=2 reads=1", .useful = 0.9, .jain = 0.95},
	{"64 senders", "senders=64", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=64 reads=1", .useful = 0.9, .jain = 0.95},
	{"  with go-back-N", "senders=64 selective=0", FAIR},
	{"  with all three modes off", .settings = "senders=64 selective=0 probe=0 cc=0"},
	{"1,000 senders", "senders=1000", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=1000 reads=1", .useful = 0.9, .jain = 0.95},
	{"2 senders, no marking", "senders=2 marking=0", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=2 marking=0 reads=1", .useful = 0.9, .jain = 0.95},
	{"64 senders, no marking", "senders=64 marking=0", .useful = 0.9, .jain = 0.95},
	{"  one of them late", "senders=64 marking=0 late=1", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=64 marking=0 reads=1", .useful = 0.9, .jain = 0.95},
	{"  with go-back-N", "senders=64 marking=0 selective=0", FAIR},
	{"  and as READs", "senders=64 marking=0 selective=0 reads=1", FAIR},
	{"  and with 8 of them late", "senders=64 marking=0 selective=0 late=8", FAIR},
	{"  given no modes", "senders=64 marking=0 discover=1", FAIR},
	{"  on kernel interfaces", "senders=64 marking=0 sockets=1", FAIR},
	{"  16 of those, 4 late, 1 MiB", "senders=16 marking=0 sockets=1 buffer_kib=1024 late=4",
	 .useful = 0.9, .jain = 0.95},
	{"  with no congestion control", .settings = "senders=64 marking=0 cc=0"},
	{"1,000 senders, no marking", "senders=1000 marking=0", .useful = 0.9, .jain = 0.95},
	{"  as READs", "senders=1000 marking=0 reads=1", .useful = 0.9, .jain = 0.95},
	{"1 sender, 1 ms, 0.1% loss", LONG_PATH, .useful = 0.8},
	{"  as READs", LONG_PATH " reads=1", .useful = 0.85},
	{"  with go-back-N", .settings = LONG_PATH " selective=0"},
	{"1 Gb/s, 1 MiB, after CUBIC", TCP_FIRST, .useful = 0.35, .tcp = 0.3},
	{"  as READs", TCP_FIRST " reads=1", .useful = 0.35, .tcp = 0.3},
	{"  before CUBIC", TCP_SECOND, .useful = 0.35, .tcp = 0.3},
	{"  with 400 Mb/s, 256 KiB", TCP_FIRST SMALL_PORT, .useful = 0.35, .tcp = 0.3},
	{"  once CUBIC has left", TCP_FIRST " tcp_to_ms=500", .useful = 0.8, .queue_kib = 300},
	{"  8 senders, and no CUBIC", ROUTED " senders=8", .useful = 0.9, .jain = 0.9,
	 .queue_kib = 500},
	{"  2 senders, with 5 ms", ROUTED " senders=2 round_trip_us=5000", .useful = 0.88,
	 .jain = 0.85, .queue_kib = 400},
};

static const struct traffic usual = {
	.fabric = {.gbps = 100,
		   .round_trip_us = 10,
		   .buffer_kib = 2048,
		   .mark_from_kib = 100,
		   .mark_to_kib = 400,
		   .mark_most = 0.2,
		   .marking = 1},
	.senders = 64,
	.qps = 1,
	.mtu = RV_MAX_MTU,
	.ms = USUAL_MS,
	.seed = 1,
	.selective = 1,
	.probe = 1,
	.cc = 1,
};

#define KEY(name, least, most)                                     \
	{                                                          \
#name, offsetof(struct traffic, name), least, most \
	}
#define FABRIC_KEY(name, least, most)                                     \
	{                                                                 \
#name, offsetof(struct traffic, fabric.name), least, most \
	}

static const struct key {
	const char *name;
	size_t offset;
	double least, most;
} keys[] = {
	KEY(senders, 1, MAX_SENDERS),
	KEY(qps, 1, MAX_SENDERS),
	KEY(dead, 0, MAX_SENDERS),
	KEY(late, 0, MAX_SENDERS),
	KEY(ms, 1, 1e5),
	KEY(seed, 0, 1e15),
	KEY(reads, 0, 1),
	KEY(sockets, 0, 1),
	KEY(mtu, RV_MIN_MTU, RV_MAX_MTU),
	KEY(tcp_from_ms, -1e5, 1e5),
	KEY(tcp_to_ms, 0, 1e5),
	KEY(selective, 0, 1),
	KEY(probe, 0, 1),
	KEY(cc, 0, 1),
	KEY(discover, 0, 1),
	FABRIC_KEY(gbps, 0.1, 1600),
	FABRIC_KEY(host_gbps, 0, 1600),
	FABRIC_KEY(round_trip_us, 1, 1e5),
	FABRIC_KEY(buffer_kib, 8, 1e7),
	FABRIC_KEY(buffer_frames, 0, 1e4),
	FABRIC_KEY(mark_from_kib, 0, 1e7),
	FABRIC_KEY(mark_to_kib, 0, 1e7),
	FABRIC_KEY(mark_most, 0, 1),
	FABRIC_KEY(marking, 0, 1),
	FABRIC_KEY(loss, 0, 0.5),
};

static __attribute__((noreturn)) void
usage(void)
{
	fputs("usage: congestion test|survive|bench|one [KEY=NUMBER]...\n", stderr);
	for (const struct key *key = keys; key < keys + RTE_DIM(keys); key++)
		fprintf(stderr, "  %-14s %g, or from %g to %g\n", key->name,
			*(const double *)((const char *)&usual + key->offset), key->least,
			key->most);
	exit(2);
}

static void
apply(struct traffic *traffic, const char *text)
{
	for (char *end; *(text += strspn(text, " ")) != '\0'; text = end) {
		size_t len = strcspn(text, "=");
		const struct key *key = keys;
		double value;

		while (key < keys + RTE_DIM(keys) &&
		       (strlen(key->name) != len || strncmp(key->name, text, len) != 0))
			key++;
		if (key == keys + RTE_DIM(keys) || text[len] != '=')
			usage();
		value = strtod(text + len + 1, &end);
		if (end == text + len + 1 || !(value >= key->least && value <= key->most))
			usage();
		*(double *)((char *)traffic + key->offset) = value;
	}
}

/* A shortened run covers only start-up, so it need only make progress with no failure. */
static bool
meets(const struct trial *trial, const struct traffic *traffic, struct outcome outcome)
{
	if (traffic->ms < USUAL_MS)
		return outcome.failed == 0 && outcome.useful > 0.1;
	return outcome.failed == 0 && outcome.useful >= trial->useful &&
	       outcome.jain >= trial->jain && outcome.slowest >= trial->slowest &&
	       outcome.tcp >= trial->tcp &&
	       (trial->queue_kib == 0 || outcome.queue_kib <= trial->queue_kib);
}

static void
print(struct outcome outcome)
{
	printf("%5.1f%% useful, fairness %.3f, slowest %3.0f%%, %4.1f%% dropped, queue %4.0f KiB, %u failed",
	       100 * outcome.useful, outcome.jain, 100 * outcome.slowest, 100 * outcome.dropped,
	       outcome.queue_kib, outcome.failed);
	if (outcome.tcp > 0)
		printf(", %.1f%% for TCP", 100 * outcome.tcp);
	if (outcome.starved > 0)
		printf(", %u starved", outcome.starved);
	if (outcome.unnoticed > 0)
		printf(", %u dead peers unnoticed", outcome.unnoticed);
}

/* Returns false if a case falls below its bounds. */
static bool
run(const struct traffic *base, bool tap)
{
	unsigned int count = 0;
	bool all = true;

	for (const struct trial *trial = trials; trial < trials + RTE_DIM(trials); trial++) {
		struct traffic traffic = *base;
		struct outcome outcome;
		bool met;

		if (tap && trial->useful == 0)
			continue;
		apply(&traffic, trial->settings);
		outcome = traffic_run(&traffic);
		met = trial->useful == 0 || meets(trial, &traffic, outcome);
		all &= met;
		if (tap)
			printf("%sok %u - %s\n# ", met ? "" : "not ", ++count, trial->title);
		else
			printf("  %-29s", trial->title);
		print(outcome);
		if (tap && !met)
			printf("; the bounds are %.0f%%, %.2f, %.0f%%, %.0f KiB and %.0f%% for TCP",
			       100 * trial->useful, trial->jain, 100 * trial->slowest,
			       trial->queue_kib, 100 * trial->tcp);
		putchar('\n');
		fflush(stdout);
	}
	if (tap)
		printf("1..%u\n", count);
	return all;
}

#define SLOW_PORT "gbps=0.4 buffer_kib=256 round_trip_us=50 marking=0"

static bool
survives(const struct traffic *base, const char *settings, unsigned int number)
{
	struct traffic traffic = *base;
	struct outcome outcome;
	bool met;

	apply(&traffic, SLOW_PORT);
	apply(&traffic, settings);
	outcome = traffic_run(&traffic);
	met = outcome.failed == 0 && outcome.unnoticed == 0 && outcome.useful > 0.4;
	printf("%sok %u - %s reads=%g selective=%g\n# ", met ? "" : "not ", number, settings,
	       traffic.reads, traffic.selective);
	print(outcome);
	putchar('\n');
	return met;
}

static bool
all_survive(struct traffic traffic)
{
	/* Behind a full queue a dead peer takes 29 timeouts, which is 1,946 ms. */
	static const char *const cases[] = {
		"senders=1 qps=128 host_gbps=10 dead=8 ms=2100",
		"senders=1 qps=512 host_gbps=10 ms=1500",
		"senders=1 qps=512 ms=1500",
		"senders=512 ms=1500",
		"senders=1 qps=2048 ms=1500",
	};
	unsigned int count = 0;
	bool all = true;

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		for (unsigned int mode = 0; mode < 4; mode++) {
			traffic.reads = mode & 1;
			traffic.selective = mode >> 1;
			all &= survives(&traffic, cases[i], ++count);
		}
	}
	printf("1..%u\n", count);
	return all;
}

int
main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";
	struct traffic traffic = usual;
	const struct fabric_attr *fabric = &traffic.fabric;

	for (int i = 2; i < argc; i++)
		apply(&traffic, argv[i]);
	if (strcmp(command, "test") == 0)
		return !run(&traffic, true);
	if (strcmp(command, "survive") == 0)
		return !all_survive(traffic);
	if (strcmp(command, "one") == 0) {
		print(traffic_run(&traffic));
		puts(", simulated");
		return 0;
	}
	if (strcmp(command, "bench") != 0)
		usage();
	printf("SIMULATED: %g ms into one port of %g Gb/s, with a %g us round trip, a %g KiB buffer, and marking from %g to %g KiB\n",
	       traffic.ms, fabric->gbps, fabric->round_trip_us, fabric->buffer_kib,
	       fabric->mark_from_kib, fabric->mark_to_kib);
	run(&traffic, false);
	return 0;
}
