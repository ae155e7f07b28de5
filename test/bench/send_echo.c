/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The baseline of channel.c: echoes 64-byte SENDs on loop, in bursts, and prints the rate.
 *
 * Usage: send_echo REQUESTS
 */

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_launch.h>

#include "support/objects.h"

#define SIZE 64
#define BURST 32
#define UNDER_WAY 128
#define DEPTH (4 * UNDER_WAY)
#define TIMEOUT_SECONDS 60

static struct end {
	struct rove_device *device;
	struct resources own;
	struct rove_qp *qp;
	struct rove_sge sge;
	struct rove_send_wr sends[BURST];
	struct rove_recv_wr receives[BURST];
	_Alignas(64) uint8_t bytes[SIZE];
} client, service;
static atomic_bool done;

static void
open_end(struct end *end)
{
	MUST(rove_device_open(ATTR(rove_device_attr, "loop", .lcores = 2), &end->device));
	end->own =
		resources_create(end->device, 2 * DEPTH, end->bytes, SIZE, ROVE_ACCESS_LOCAL_WRITE);
	end->qp = QP_CREATE(end->own.pd, end->own.cq, .max_send_wr = DEPTH, .max_recv_wr = DEPTH,
			    .max_send_sge = 1, .max_recv_sge = 1, .flags = ROVE_QP_REPLY_FIRST);
	end->sge = (struct rove_sge){(uintptr_t)end->bytes, SIZE, rove_mr_lkey(end->own.mr)};
	for (int i = 0; i < BURST; i++) {
		end->sends[i] = (struct rove_send_wr){
			.sg_list = &end->sge, .num_sge = 1, .opcode = ROVE_WR_SEND};
		end->receives[i] = (struct rove_recv_wr){.sg_list = &end->sge, .num_sge = 1};
	}
}

static void
connect_end(struct end *end, const struct end *peer)
{
	struct rove_qp_attr attr = {.path_mtu = 4096,
				    .dest_qp_num = rove_qp_num(peer->qp),
				    .timeout = 18,
				    .retry_cnt = 7,
				    .rnr_retry = 7,
				    .min_rnr_timer = 12};

	MUST(rove_device_gid(peer->device, 0, &attr.av.dgid));
	MUST(qp_start(end->qp, ROVE_QPT_RC, attr, 0));
	for (int i = 0; i < DEPTH / BURST; i++)
		MUST(rove_post_recv(end->qp, end->receives, BURST));
}

/* Answers each message with another, and returns how many there were. */
static int
echo(struct end *end)
{
	struct rove_wc wc[BURST];
	int count;

	rove_poll(end->device);
	count = rove_cq_poll(end->own.cq, wc, BURST);
	if (count == 0)
		return 0;
	RULE(count > 0 && wc[count - 1].status == ROVE_WC_SUCCESS, "a request has failed");
	RULE(rove_post_send(end->qp, end->sends, count) == count, "the send queue is full");
	MUST(rove_post_recv(end->qp, end->receives, count));
	return count;
}

static int
serve(void *unused __rte_unused)
{
	while (!atomic_load_explicit(&done, memory_order_relaxed))
		echo(&service);
	return 0;
}

int
main(int argc, char **argv)
{
	uint64_t requests = argc == 2 ? strtoul(argv[1], NULL, 10) : 0, answered = 0, started;

	if (requests == 0)
		errx(2, "usage: send_echo REQUESTS");
	alarm(TIMEOUT_SECONDS);
	open_end(&client);
	open_end(&service);
	connect_end(&client, &service);
	connect_end(&service, &client);
	rte_eal_remote_launch(serve, NULL, 1);
	started = rte_rdtsc();
	for (int i = 0; i < UNDER_WAY / BURST; i++)
		MUST(rove_post_send(client.qp, client.sends, BURST));
	while (answered < requests)
		answered += echo(&client);
	printf("{\"msg_per_s\": %.0f}\n",
	       (double)answered * rte_get_tsc_hz() / (rte_rdtsc() - started));
	done = true;
	return rte_eal_wait_lcore(1);
}
