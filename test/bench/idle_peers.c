/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints half the round trip of a 64-byte SEND on shm, between two ends that have each had a frame
 * from other members of the network. Those then stay idle.
 *
 * Usage: idle_peers NETWORK PEERS EXCHANGES CPU CPU
 */

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "cli/report.h"
#include "link/link.h"
#include "measure/histogram.h"
#include "peer/endpoint.h"
#include "support/objects.h"
#include "support/system.h"

#define SIZE 64
#define DEPTH 64
#define WARM_UP 20000
#define TIMEOUT_SECONDS 100

static const struct endpoint_attr attr = {SIZE, DEPTH, DEPTH, .mtu = 1024};
static struct endpoint ends[2];
static long exchanges;

static void
add_idle_peer(const char *network)
{
	static const struct rv_heap heap = {RV_ANY_NODE, false};
	static uint64_t counters[RV_COUNTER_COUNT];
	struct rv_link *link;

	MUST(rv_shm_open(&(struct rv_link_attr){.heap = &heap, .counters = counters}, network,
			 &link));
	for (int i = 0; i < 2; i++) {
		uint8_t *frame = link->tx_ops.reserve(&link->tx_ops, ends[i].local.qpn, SIZE);

		RULE(frame != NULL, "an idle peer cannot send");
		memset(frame, 0, SIZE);
		link->flush(link);
		RULE(rove_poll(ends[i].device) == 1, "an idle peer's frame has not come");
	}
}

static void
send_one(struct endpoint *end)
{
	struct rove_sge sge = {(uintptr_t)end->buffer, SIZE, rove_mr_lkey(end->mr)};

	MUST(rove_post_send(
		end->qp,
		&(struct rove_send_wr){.sg_list = &sge, .num_sge = 1, .opcode = ROVE_WR_SEND}, 1));
}

static void
post_receive(struct endpoint *end)
{
	struct rove_sge sge = {(uintptr_t)end->buffer, SIZE, rove_mr_lkey(end->mr)};

	MUST(rove_post_recv(end->qp, &(struct rove_recv_wr){.sg_list = &sge, .num_sge = 1}, 1));
}

static void
await_one(struct endpoint *end)
{
	struct rove_wc wc;

	while (rove_cq_poll(end->cq, &wc, 1) == 0)
		rove_poll(end->device);
	RULE(wc.status == ROVE_WC_SUCCESS, "a request has failed");
}

static void *
serve(void *cpu)
{
	pin_to_cpu(cpu);
	for (long i = -WARM_UP; i < exchanges; i++) {
		await_one(&ends[1]);
		send_one(&ends[1]);
		post_receive(&ends[1]);
	}
	return NULL;
}

static void
connect_ends(const char *network)
{
	char spec[64];

	snprintf(spec, sizeof(spec), "shm:%s", network);
	for (struct endpoint *end = ends; end < ends + 2; end++)
		RULE(!endpoint_open(end, spec, NULL) && !endpoint_use_gid(end, 0) &&
			     !endpoint_create(end, &attr),
		     "cannot open an end");
	for (int i = 0; i < 2; i++) {
		ends[i].remote = ends[!i].local;
		RULE(!endpoint_connect(&ends[i], &attr), "cannot connect an end");
		for (int posted = 0; posted < DEPTH; posted++)
			post_receive(&ends[i]);
	}
}

int
main(int argc, char **argv)
{
	static struct histogram round_trips;
	pthread_t server;

	report_begin(argc, argv);
	if (argc != 6)
		errx(2, "usage: idle_peers NETWORK PEERS EXCHANGES CPU CPU");
	alarm(TIMEOUT_SECONDS);
	exchanges = strtol(argv[3], NULL, 10);
	connect_ends(argv[1]);
	for (long peers = strtol(argv[2], NULL, 10); peers > 0; peers--)
		add_idle_peer(argv[1]);
	RULE(pthread_create(&server, NULL, serve, argv[5]) == 0, "cannot start a thread");
	pin_to_cpu(argv[4]);
	histogram_init(&round_trips, 1e9 / ends[0].info.clock_hz);
	for (long i = -WARM_UP; i < exchanges; i++) {
		uint64_t start = rte_rdtsc();

		send_one(&ends[0]);
		await_one(&ends[0]);
		if (i >= 0)
			histogram_add(&round_trips, rte_rdtsc() - start);
		post_receive(&ends[0]);
	}
	pthread_join(server, NULL);
	printf("{\"p50_ns\": %.0f}\n", histogram_percentile(&round_trips, 0.5) / 2);
	return 0;
}
