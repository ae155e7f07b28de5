/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves 64-byte messages in one thread, a burst at a time, so that no poll is idle and Callgrind
 * counts only work. It uses loop, or under test/hca/run the modelled adapters. Time is virtual, so
 * that timers fire equally often on any machine. It prints the ICRC variant.
 *
 * Usage: bursts send|write|lone MESSAGES
 */

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "hca/hca_model.h"
#include "virtual_time.h"

/* They are NULL unless the model is preloaded. */
#pragma weak hca_model_set
#pragma weak hca_model_settle

#define BURST 32
#define SIZE 64
/* How long a burst or a lone message takes to go one way. */
#define ONE_WAY_NS 800

static struct endpoint ends[2];
static struct rove_send_wr sends[BURST];
static struct rove_recv_wr receives[BURST];
static struct rove_wc completions[BURST];
static uint64_t now;

/* Callgrind finds these by name. They return the completions that they have taken. */
int send_burst(void);
int receive_burst(void);
void send_alone(void);
int receive_alone(void);

__rte_noinline int
send_burst(void)
{
	rove_poll(ends[0].device);
	rove_post_send(ends[0].qp, sends, BURST);
	return rove_cq_poll(ends[0].cq, completions, BURST);
}

__rte_noinline int
receive_burst(void)
{
	if (sends[0].opcode == ROVE_WR_SEND)
		rove_post_recv(ends[1].qp, receives, BURST);
	rove_poll(ends[1].device);
	rove_poll(ends[1].device);
	return rove_cq_poll(ends[1].cq, completions, BURST);
}

/* From a SEND's post to its frame. */
__rte_noinline void
send_alone(void)
{
	rove_post_send(ends[0].qp, sends, 1);
}

/* From its frame to its completion. */
__rte_noinline int
receive_alone(void)
{
	rove_poll(ends[1].device);
	return rove_cq_poll(ends[1].cq, completions, 1);
}

/* The model is held, and moves frames only here, outside the counted functions. */
static void
carry_frames(void)
{
	now += rv_ticks(&ends[0].device->worker.ctx, ONE_WAY_NS);
	if (hca_model_settle != NULL)
		hca_model_settle();
}

static int
move_lone_sends(long messages)
{
	for (long i = 0; i < messages; i++) {
		sends[0].flags = i % BURST == 0 ? ROVE_SEND_SIGNALED : 0;
		rove_post_recv(ends[1].qp, receives, 1);
		send_alone();
		carry_frames();
		if (receive_alone() != 1)
			return fail("SEND %ld did not arrive", i);
		rove_poll(ends[1].device);
		carry_frames();
		rove_poll(ends[0].device);
		rove_cq_poll(ends[0].cq, completions, 1);
	}
	return STATUS_OK;
}

/* ARP takes a request and a reply, and each end may have to ask. */
static void
resolve_neighbours(void)
{
	for (int step = 0; step < 8; step++) {
		rove_poll(ends[step % 2].device);
		carry_frames();
	}
}

static int
connect_ends(void)
{
	static const char *const adapters[] = {"mlx5dv:mlx5_0,ip=198.18.0.1/24",
					       "mlx5dv:mlx5_1,ip=198.18.0.2/24"};
	static const char *const loops[] = {"loop", "loop"};
	const bool on_model = hca_model_set != NULL;
	struct endpoint_attr attr = {SIZE, 4 * BURST, BURST, .access = ROVE_ACCESS_REMOTE_WRITE,
				     .mtu = 1024};
	int status = connect_in_virtual_time(ends, on_model ? adapters : loops, &attr, &now);

	if (status != STATUS_OK)
		return status;
	if (on_model) {
		hca_model_set(HCA_MODEL_BOTH, "hold", 1);
		hca_model_set(HCA_MODEL_BOTH, "leak_check", 0);
		resolve_neighbours();
	}
	return STATUS_OK;
}

int
main(int argc, char **argv)
{
	long bursts = argc == 3 ? strtol(argv[2], NULL, 10) / BURST : 0, completed = 0;
	struct rove_sge sges[2];

	report_begin(argc, argv);
	if (bursts <= 0 || connect_ends() != STATUS_OK)
		return report_end(wrong_call("usage: bursts send|write|lone MESSAGES"));
	for (int i = 0; i < 2; i++)
		sges[i] = (struct rove_sge){(uintptr_t)ends[i].buffer, SIZE,
					    rove_mr_lkey(ends[i].mr)};
	for (int i = 0; i < BURST; i++) {
		receives[i] = (struct rove_recv_wr){.sg_list = &sges[1], .num_sge = 1};
		sends[i] = (struct rove_send_wr){
			.sg_list = &sges[0],
			.num_sge = 1,
			.opcode = strcmp(argv[1], "write") == 0 ? ROVE_WR_RDMA_WRITE : ROVE_WR_SEND,
			.flags = i == BURST - 1 ? ROVE_SEND_SIGNALED : 0,
			.rkey = sges[1].lkey,
			.remote_addr = sges[1].addr,
		};
	}
	puts(ends[0].info.icrc);
	if (strcmp(argv[1], "lone") == 0)
		return report_end(move_lone_sends(bursts * BURST));
	for (long i = 0; i < bursts; i++) {
		completed += send_burst() == 1 && completions[0].status == ROVE_WC_SUCCESS;
		carry_frames();
		receive_burst();
		carry_frames();
	}
	return report_end(completed == bursts - 1 ? STATUS_OK :
						    fail("only %ld bursts completed", completed));
}
