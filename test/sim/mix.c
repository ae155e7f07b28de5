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
#include "network.h"
#include "script.h"

#define MAX_CONNECTIONS 6
#define MAX_STEPS 1000000
#define LONGEST_STEP_NS 50000
#define ALL_RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)

/* One end of a connection. It runs its own script, and receives for its peer's. */
struct end {
	struct host *host;
	struct end *peer;
	struct rove_pd *pd;
	struct rove_cq *send_cq, *recv_cq;
	struct rove_qp *qp;
	struct rove_mr *mrs[2];
	uint32_t psn;
	double eagerness; /* the chance that it posts in a step */
	struct script script;
	/* Places in its own script, then in its peer's. */
	unsigned int posted, completed, receives_posted, received;
};

static struct network network;
static struct end ends[2 * MAX_CONNECTIONS];
static uint64_t totals[RV_COUNTER_COUNT], operations;

static struct rove_mr *
register_arena(struct end *end, struct arena *arena)
{
	struct rove_mr_attr attr = {sizeof(attr), arena->real, arena->size, .access = ALL_RIGHTS};
	struct rove_mr *mr;

	if (dice_chance(0.3))
		attr.iova = arena->iova = 8 * dice_between(1, UINT32_MAX >> 3);
	else if (dice_chance(0.3))
		attr.access |= ROVE_ACCESS_ZERO_BASED;
	else
		arena->iova = (uintptr_t)arena->real;
	MUST(rove_mr_register(end->pd, &attr, &mr));
	arena->key = rove_mr_rkey(mr);
	return mr;
}

static void
create_end(struct end *end, struct end *peer, struct host *host, uint32_t mtu)
{
	struct rove_cq_attr cq = {sizeof(cq), .cqe = MAX_OPERATIONS};
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.max_send_wr = dice_between(1, MAX_OPERATIONS),
		.max_recv_wr = dice_between(1, MAX_OPERATIONS),
		.max_send_sge = MAX_PIECES,
		.max_recv_sge = MAX_PIECES,
		.max_inline_data = MAX_INLINE,
		.flags = dice_chance(0.5) ? ROVE_QP_REPLY_FIRST : 0,
	};

	*end = (struct end){
		.host = host,
		.peer = peer,
		.psn = dice_chance(0.5) ? RV_PSN_MASK - dice_between(0, 60) : dice() & RV_PSN_MASK,
		.eagerness = 0.1 + 0.9 * dice_fraction(),
	};
	MUST(rove_pd_create(host->device, &end->pd));
	MUST(rove_cq_create(host->device, &cq, &end->send_cq));
	MUST(rove_cq_create(host->device, &cq, &end->recv_cq));
	init.send_cq = end->send_cq;
	init.recv_cq = end->recv_cq;
	MUST(rove_qp_create(end->pd, &init, &end->qp));
	script_create(&end->script, mtu);
}

static void
connect_end(struct end *end, uint32_t mtu, bool ipv6)
{
	struct rove_qp_attr attr = {
		.size = sizeof(attr),
		.state = ROVE_QPS_INIT,
		.access_flags = ALL_RIGHTS,
		.av = {.dgid = end->peer->host->gids[ipv6], .sgid_index = ipv6},
		.path_mtu = mtu,
		.dest_qp_num = rove_qp_num(end->peer->qp),
		.rq_psn = end->peer->psn,
		.sq_psn = end->psn,
		.timeout = dice_between(9, 11),
		.retry_cnt = 7,
		.rnr_retry = 7,
		.min_rnr_timer = dice_between(1, 8),
	};

	MUST(rove_qp_modify(end->qp, &attr, ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS));
	attr.state = ROVE_QPS_RTR;
	MUST(rove_qp_modify(end->qp, &attr,
			    ROVE_QP_STATE | ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN |
				    ROVE_QP_RQ_PSN | ROVE_QP_MIN_RNR_TIMER));
	attr.state = ROVE_QPS_RTS;
	MUST(rove_qp_modify(end->qp, &attr,
			    ROVE_QP_STATE | ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT |
				    ROVE_QP_RNR_RETRY));
	end->mrs[0] = register_arena(end, &end->script.local);
	end->mrs[1] = register_arena(end->peer, &end->script.remote);
	script_write(&end->script, mtu);
}

static void
create_connection(struct end *one, struct end *other)
{
	uint32_t mtu = RV_MIN_MTU << (dice_chance(0.8) ? 0 : dice_between(1, 4));
	unsigned int first = dice() % network.host_count;
	unsigned int second =
		(first + dice_between(1, network.host_count - 1)) % network.host_count;
	bool ipv6 = dice_chance(0.5);

	create_end(one, other, &network.hosts[first], mtu);
	create_end(other, one, &network.hosts[second], mtu);
	connect_end(one, mtu, ipv6);
	connect_end(other, mtu, ipv6);
}

static void
post_sends(struct end *end)
{
	for (; end->posted < end->script.count && dice_chance(end->eagerness); end->posted++) {
		struct operation *operation = &end->script.operations[end->posted];
		struct rove_send_wr wr = operation->send;
		struct rove_sge pointers[MAX_PIECES];
		int ret;

		if (wr.flags & ROVE_SEND_INLINE) {
			memcpy(pointers, operation->local, sizeof(pointers));
			for (unsigned int i = 0; i < wr.num_sge; i++)
				pointers[i].addr +=
					(uintptr_t)end->script.local.real - end->script.local.iova;
			wr.sg_list = pointers;
		}
		ret = rove_post_send(end->qp, &wr, 1);
		if (ret == -ENOMEM)
			return;
		MUST(ret);
		if (wr.flags & ROVE_SEND_INLINE)
			script_reuse(&end->script, operation);
	}
}

/* Moves a place in the peer's script on to the next operation that takes a receive. */
static const struct operation *
next_receiver(const struct end *end, unsigned int *place)
{
	const struct script *script = &end->peer->script;

	while (*place < script->count && !script->operations[*place].takes_receive)
		++*place;
	return *place < script->count ? &script->operations[*place] : NULL;
}

static void
post_receives(struct end *end)
{
	const struct operation *operation;

	while ((operation = next_receiver(end, &end->receives_posted)) != NULL &&
	       dice_chance(end->eagerness)) {
		int ret = rove_post_recv(end->qp, &operation->recv, 1);

		if (ret == -ENOMEM)
			return;
		MUST(ret);
		end->receives_posted++;
	}
}

static bool
take(const struct end *end, struct rove_cq *cq, struct rove_wc *wc)
{
	int count = rove_cq_poll(cq, wc, 1);

	MUST(count);
	if (rove_qp_error(end->qp) != NULL)
		dice_fail("a QP failed: %s", rove_last_error());
	if (count > 0 && (wc->status != ROVE_WC_SUCCESS || wc->qp_num != rove_qp_num(end->qp)))
		dice_fail("a completion has status %u and QP %#x", wc->status, wc->qp_num);
	return count > 0;
}

static void
take_sends(struct end *end)
{
	struct rove_wc wc;

	while (take(end, end->send_cq, &wc)) {
		const struct operation *operation;

		do {
			if (end->completed == end->posted)
				dice_fail("request %" PRIu64 " completed once too often", wc.wr_id);
			operation = &end->script.operations[end->completed++];
			script_check_pieces(&end->script.local, operation->local,
					    operation->send.num_sge);
			script_reuse(&end->script, operation);
			if (operation->takes_receive)
				script_check_pieces(&end->script.remote, operation->remote,
						    operation->recv.num_sge);
		} while (!(operation->send.flags & ROVE_SEND_SIGNALED));
		if (wc.wr_id != operation->send.wr_id || wc.opcode != operation->send_wc.opcode)
			dice_fail("request %" PRIu64 " completed in place of %" PRIu64, wc.wr_id,
				  operation->send.wr_id);
	}
}

static void
take_receives(struct end *end)
{
	struct rove_wc wc;

	while (take(end, end->recv_cq, &wc)) {
		const struct operation *operation = next_receiver(end, &end->received);
		const struct rove_wc *model = operation != NULL ? &operation->recv_wc : NULL;

		if (model == NULL || wc.wr_id != operation->recv.wr_id ||
		    wc.opcode != model->opcode || wc.byte_len != model->byte_len ||
		    wc.flags != model->flags || wc.imm_data != model->imm_data)
			dice_fail("receive %" PRIu64 " is not what the model expects", wc.wr_id);
		script_check_pieces(&end->peer->script.remote, operation->remote,
				    operation->recv.num_sge);
		end->received++;
	}
}

/* Returns true once all is done. */
static bool
run_program(struct end *end)
{
	take_sends(end);
	take_receives(end);
	post_receives(end);
	post_sends(end);
	/* By chance alone, eight losses in a row would fail one of so many connections. */
	network.calm |= end->qp->rc.req.retries_left < 4;
	return end->completed == end->script.count && next_receiver(end, &end->received) == NULL;
}

static void
destroy_ends(unsigned int count)
{
	for (struct end *end = ends; end < ends + count; end++) {
		script_check_all(&end->script);
		operations += end->script.count;
		MUST(rove_qp_destroy(end->qp));
		MUST(rove_mr_deregister(end->mrs[0]));
		MUST(rove_mr_deregister(end->mrs[1]));
		MUST(rove_cq_destroy(end->send_cq));
		MUST(rove_cq_destroy(end->recv_cq));
		script_destroy(&end->script);
	}
	for (struct end *end = ends; end < ends + count; end++)
		MUST(rove_pd_destroy(end->pd));
}

static double
sometimes_up_to(double most)
{
	return dice_chance(0.6) ? most * dice_fraction() : 0;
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
	weather.blocked = sometimes_up_to(0.2);
	weather.delay_ns = dice_between(0, 20000);
	network_create(&network, dice_between(2, 3), &weather);
	count = 2 * dice_between(1, MAX_CONNECTIONS);
	for (unsigned int i = 0; i < count; i += 2)
		create_connection(&ends[i], &ends[i + 1]);

	/* It runs on a little, so that late duplicates have their chance to do harm. */
	for (unsigned int after = 0; after < 20; after += done == count) {
		if (++steps == MAX_STEPS)
			dice_fail("only %u of %u ends have finished", done, count);
		network.calm = false;
		done = 0;
		for (unsigned int i = 0; i < count; i++)
			done += run_program(&ends[i]);
		network_step(&network, LONGEST_STEP_NS);
	}
	destroy_ends(count);
	for (unsigned int i = 0; i < network.host_count; i++)
		for (unsigned int c = 0; c < RV_COUNTER_COUNT; c++)
			totals[c] += network.hosts[i].device->worker.turn.counters[c];
	network_destroy(&network);
}

int
main(int argc, char **argv)
{
	static const enum rv_counter recoveries[] = {
		RV_TIMEOUTS,	   RV_RX_SEQUENCE_NAKS, RV_RX_RNR_NAKS,
		RV_DROP_DUPLICATE, RV_DROP_BAD_ICRC,	RV_TX_BLOCKED,
	};
	uint64_t seeds = argc > 1 ? strtoull(argv[1], NULL, 0) : 1000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	bool stormy = true;

	for (uint64_t seed = first; seed < first + seeds; seed++)
		run_seed(seed);
	for (size_t i = 0; i < RTE_DIM(recoveries) && seeds >= 100; i++)
		stormy &= totals[recoveries[i]] >= seeds;
	printf("1..2\nok 1 - %" PRIu64 " seeds, with %" PRIu64 " operations in %" PRIu64
	       " packets, agree with the model\n",
	       seeds, operations, totals[RV_TX_PACKETS]);
	printf("%s 2 - every kind of recovery took place\n", stormy ? "ok" : "not ok");
	return !stormy;
}
