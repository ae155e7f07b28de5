/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves 64 KiB messages over a lossy loop in one thread, so that Callgrind counts the work of the
 * data's source and of its sink apart. Time is virtual. The source polls twice for each poll of the
 * sink, so the sink is the limit, as it is on two cores. It prints the ICRC variant, the share of
 * packets that came beyond a hole, and the share of the sink's bursts that stayed unused.
 *
 * Usage: lossy write|read SPEC MESSAGES
 */

#include <stdlib.h>
#include <string.h>

#include "virtual_time.h"

#define SIZE 65536
#define MTU 4096
#define DEPTH 128
/* A burst takes this long at 100 Gb/s. */
#define POLL_NS 10000
#define MOST_POLLS_PER_MESSAGE 100

static struct endpoint ends[2];
static struct endpoint *const requester = &ends[0];
static struct rove_send_wr wr;
static long completed;
static uint64_t now;

/* Callgrind finds these by name. */
void poll_source(struct endpoint *end);
void poll_sink(struct endpoint *end);

static __rte_always_inline void
poll_end(struct endpoint *end)
{
	struct rove_wc wc;

	rove_poll(end->device);
	while (end == requester && rove_cq_poll(end->cq, &wc, 1) == 1)
		completed += wc.status == ROVE_WC_SUCCESS;
	while (end == requester && rove_qp_send_room(end->qp) > 0 &&
	       rove_post_send(end->qp, &wr, 1) >= 0)
		;
}

__rte_noinline void
poll_source(struct endpoint *end)
{
	poll_end(end);
	poll_end(end);
}

__rte_noinline void
poll_sink(struct endpoint *end)
{
	poll_end(end);
}

static int
connect_ends(const char *spec)
{
	struct endpoint_attr attr = {SIZE,
				     DEPTH,
				     1,
				     .mtu = MTU,
				     .rd_atomic = DEPTH,
				     .modes = ROVE_QP_SELECTIVE_RECOVERY,
				     .access = ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ};

	return connect_in_virtual_time(ends, (const char *[]){spec, spec}, &attr, &now);
}

int
main(int argc, char **argv)
{
	long messages = argc == 4 ? strtol(argv[3], NULL, 10) : 0, polls = 0;
	const struct rv_ctx *sink;
	struct rove_sge sge;
	double packets;
	bool reads;

	report_begin(argc, argv);
	if (messages <= 0 || connect_ends(argv[2]) != STATUS_OK)
		return report_end(wrong_call("usage: lossy write|read SPEC MESSAGES"));
	reads = strcmp(argv[1], "read") == 0;
	sink = &ends[!reads].device->worker.ctx;
	sge = (struct rove_sge){(uintptr_t)ends[0].buffer, SIZE, rove_mr_lkey(ends[0].mr)};
	wr = (struct rove_send_wr){
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = reads ? ROVE_WR_RDMA_READ : ROVE_WR_RDMA_WRITE,
		.flags = ROVE_SEND_SIGNALED,
		.rkey = rove_mr_rkey(ends[1].mr),
		.remote_addr = (uintptr_t)ends[1].buffer,
	};
	for (; completed < messages; polls++) {
		if (polls > messages * MOST_POLLS_PER_MESSAGE)
			return report_end(fail("only %ld messages completed", completed));
		poll_source(&ends[reads]);
		now += rv_ticks(sink, POLL_NS);
		poll_sink(&ends[!reads]);
	}
	packets = (double)completed * SIZE / MTU;
	printf("%s %f %f\n", ends[0].info.icrc, sink->counters[RV_RX_EARLY] / packets,
	       1 - packets / polls / RV_BURST);
	return report_end(STATUS_OK);
}
