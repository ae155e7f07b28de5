/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets the connection of pair.h up, posts to it, and takes it down. */

#include "pair.h"

#include "rng.h"

#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)

struct network network;
struct resources owns[2];
struct rove_qp *qps[2];

void
pair_set_up(const struct pair_attr *attr)
{
	struct rove_qp_attr connection = {.access_flags = RIGHTS,
					  .path_mtu = MTU,
					  .timeout = attr->timeout,
					  .retry_cnt = 7,
					  .max_rd_atomic = attr->depth,
					  .max_dest_rd_atomic = attr->depth};

	rng_seed(1);
	network_create(&network, 2, &(struct impairments){.delay_ns = attr->delay_ns});
	for (int i = 0; i < 2; i++) {
		struct rove_device *device = network.hosts[i].link.device;

		if (attr->two_ports)
			network_add_second_port(&network.hosts[i]);
		else
			worker_of(device)->spraying = RV_SPRAY_OFFERS;
		owns[i] = resources_create(device, attr->depth, attr->memory, attr->size, RIGHTS);
		qps[i] = QP_CREATE(owns[i].pd, owns[i].cq, .max_send_wr = attr->depth,
				   .max_recv_wr = 1, .max_send_sge = 1, .flags = attr->qp_flags);
	}
	for (int i = 0; i < 2; i++) {
		connection.av.dgid = network.hosts[!i].gids[0];
		connection.dest_qp_num = rove_qp_num(qps[!i]);
		MUST(qp_start(qps[i], ROVE_QPT_RC, connection, 0));
	}
}

int
pair_tear_down(void **state __rte_unused)
{
	for (int i = 0; i < 2; i++) {
		MUST(rove_qp_destroy(qps[i]));
		resources_destroy(&owns[i]);
	}
	network_destroy(&network);
	return 0;
}

void
pair_send_bundles(void)
{
	for (int i = 0; i < 2; i++) {
		qps[i]->base.ctx->medium = RV_MEDIUM_KERNEL;
		qps[i]->base.ctx->run_ticks = 200 * US;
	}
}

void
pair_post(enum rove_wr_opcode opcode, uint32_t flags, void *local, void *remote, uint32_t len)
{
	struct rove_sge sge = {(uintptr_t)local, len, rove_mr_lkey(owns[0].mr)};
	const struct rove_send_wr wr = {.sg_list = &sge,
					.num_sge = 1,
					.opcode = opcode,
					.flags = flags,
					.remote_addr = (uintptr_t)remote,
					.rkey = rove_mr_rkey(owns[1].mr)};

	MUST(rove_post_send(qps[0], &wr, 1));
}

uint64_t
pair_counter(unsigned int host, enum rv_counter which)
{
	return qps[host]->base.ctx->counters[which];
}
