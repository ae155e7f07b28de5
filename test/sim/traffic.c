/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects the senders, keeps their queues full, and measures what arrives. */

#include "traffic.h"

#include <stdlib.h>

#include "rng.h"
#include "tcp.h"

#define MESSAGE 65536
#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)
/* Between them, the senders have enough posted for the longest window. */
#define ALL_POSTED 1024u
#define LEAST_POSTED 16u

struct program {
	struct resources own;
	struct flow *flows; /* that it posts to */
	unsigned int flow_count;
	uint64_t start; /* when it first posts */
	bool started;
};

struct flow {
	struct rove_qp *requester, *responder;
	struct rove_sge sge;
	struct rove_send_wr wr;
	uint32_t uncounted; /* packets that it moved before the last sender started */
};

static uint8_t source[MESSAGE], sink[MESSAGE];

static unsigned int
flow_count(const struct traffic *traffic)
{
	return (unsigned int)traffic->senders * (unsigned int)traffic->qps;
}

static void
keep_posted(struct station *station)
{
	struct program *program = station->program;
	struct rove_wc wc;

	if (station->fabric->now < program->start)
		return;
	for (unsigned int i = 0; !program->started && i < program->flow_count; i++)
		while (rove_qp_send_room(program->flows[i].requester) > 0)
			MUST(rove_post_send(program->flows[i].requester, &program->flows[i].wr, 1));
	program->started = true;
	while (rove_cq_poll(program->own.cq, &wc, 1) == 1) {
		struct flow *flow = &program->flows[wc.wr_id];

		if (wc.status == ROVE_WC_SUCCESS)
			MUST(rove_post_send(flow->requester, &flow->wr, 1));
	}
}

static void
start_program(struct station *station, struct program *program, uint8_t *memory, uint32_t cqe)
{
	station->program = program;
	program->own = resources_create(station->link.device, cqe, memory, MESSAGE, RIGHTS);
}

static struct rove_qp *
create_qp(const struct program *program, uint32_t depth)
{
	return QP_CREATE(program->own.pd, program->own.cq, .max_send_wr = depth, .max_recv_wr = 1,
			 .max_send_sge = 1);
}

static void
connect_flow(const struct traffic *traffic, struct flow *flow, struct station *from,
	     struct station *to, uint32_t depth)
{
	struct program *ours = from->program, *theirs = to->program;
	struct rove_qp_attr attr = {
		.access_flags = RIGHTS,
		.path_mtu = traffic->mtu,
		.timeout = 14,
		.retry_cnt = 7,
		.max_rd_atomic = RV_MAX_RD_ATOMIC,
		.max_dest_rd_atomic = RV_MAX_RD_ATOMIC,
		.modes = (traffic->selective != 0 ? ROVE_QP_SELECTIVE_RECOVERY : 0) |
			 (traffic->probe != 0 ? 0 : ROVE_QP_FIXED_TIMER) |
			 (traffic->cc != 0 ? 0 : ROVE_QP_NO_CONGESTION_CONTROL),
	};
	uint32_t mask = traffic->discover != 0 ? 0 : ROVE_QP_MODES;

	flow->requester = create_qp(ours, depth);
	flow->responder = create_qp(theirs, 1);
	attr.av.dgid = to->gids[0];
	attr.dest_qp_num = rove_qp_num(flow->responder);
	MUST(qp_start(flow->requester, ROVE_QPT_RC, attr, mask));
	attr.av.dgid = from->gids[0];
	attr.dest_qp_num = rove_qp_num(flow->requester);
	MUST(qp_start(flow->responder, ROVE_QPT_RC, attr, mask));

	flow->sge = (struct rove_sge){(uintptr_t)(traffic->reads != 0 ? sink : source), MESSAGE,
				      rove_mr_lkey(ours->own.mr)};
	ours->flows = ours->flows ?: flow;
	flow->wr = (struct rove_send_wr){
		.wr_id = ours->flow_count++,
		.sg_list = &flow->sge,
		.num_sge = 1,
		.opcode = traffic->reads != 0 ? ROVE_WR_RDMA_READ : ROVE_WR_RDMA_WRITE,
		.flags = ROVE_SEND_SIGNALED,
		.remote_addr = (uintptr_t)(traffic->reads != 0 ? source : sink),
		.rkey = rove_mr_rkey(theirs->own.mr),
	};
}

/* Each PSN is a full packet, and they start at 0. Packets in a reorder buffer do not count. */
static uint32_t
delivered(const struct traffic *traffic, const struct flow *flow)
{
	return traffic->reads != 0 ? flow->requester->rc.req.unacked :
				     flow->responder->rc.resp.expected;
}

/* Lets all but the late senders have the port to themselves for a quarter of the time. */
static void
run_early_senders(const struct traffic *traffic, struct fabric *fabric, struct flow *flows)
{
	uint64_t lead = traffic->ms * 1e6 / 4;

	for (unsigned int i = 0; i < traffic->late && i < traffic->senders; i++)
		((struct program *)fabric->stations[i].program)->start = fabric->now + lead;
	fabric_run(fabric, lead);
	for (unsigned int i = 0; i < flow_count(traffic); i++)
		flows[i].uncounted = delivered(traffic, &flows[i]);
}

static void
advance_tcp(void *tcp)
{
	tcp_advance(tcp);
}

/* Returns the bytes that TCP delivers while the senders run. */
static uint64_t
run_beside_tcp(const struct traffic *traffic, struct station *receiver)
{
	static struct tcp_flow tcp;
	struct fabric *fabric = receiver->fabric;
	uint64_t start = fabric->now + RTE_MAX(-traffic->tcp_from_ms, 0.0) * 1e6;
	double together_ms = RTE_MIN(traffic->tcp_to_ms, traffic->ms);

	tcp = (struct tcp_flow){.to = receiver,
				.start = start + traffic->tcp_from_ms * 1e6,
				.end = start + together_ms * 1e6};
	fabric->before_forward = advance_tcp;
	fabric->other_traffic = &tcp;
	fabric->after_poll = NULL;
	fabric_run(fabric, start - fabric->now);
	fabric->after_poll = keep_posted;
	tcp_advance(&tcp);
	tcp.delivered = 0;
	fabric_run(fabric, together_ms * 1e6);
	if (together_ms < traffic->ms) {
		fabric->frames = fabric->overflows = fabric->queued_bytes = 0;
		fabric_run(fabric, (traffic->ms - together_ms) * 1e6);
	}
	return tcp.delivered * TCP_MSS_BYTES;
}

static double
share_of_link(const struct traffic *traffic, double bytes)
{
	return bytes * 8 / (traffic->ms * 1e6 * traffic->fabric.gbps);
}

static struct outcome
measure(const struct traffic *traffic, const struct fabric *fabric, const struct flow *flows)
{
	struct outcome outcome = {
		.dropped = (double)fabric->overflows / fabric->frames,
		.queue_kib = fabric->queued_bytes / fabric->frames / 1024,
	};
	double sum = 0, squares = 0, least = UINT32_MAX;

	for (unsigned int i = 0; i < flow_count(traffic); i++) {
		const struct flow *flow = &flows[i];
		double packets = delivered(traffic, flow) - flow->uncounted;

		if (i < traffic->dead) {
			outcome.unnoticed += rove_qp_error(flow->requester) == NULL;
			continue;
		}
		outcome.starved += packets == 0;
		least = RTE_MIN(least, packets);
		sum += packets;
		squares += packets * packets;
		outcome.failed += rove_qp_error(flow->requester) != NULL ||
				  rove_qp_error(flow->responder) != NULL;
	}
	if (sum >= (double)flow_count(traffic) * MESSAGE / traffic->mtu &&
	    memcmp(source, sink, MESSAGE) != 0)
		test_fail("the receiver does not have what was sent");
	outcome.useful = share_of_link(traffic, sum * traffic->mtu);
	outcome.slowest = least * (flow_count(traffic) - traffic->dead) / sum;
	outcome.jain = sum * sum / ((flow_count(traffic) - traffic->dead) * squares);
	return outcome;
}

static void
take_down(struct fabric *fabric, struct program *programs, struct flow *flows, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		MUST(rove_qp_destroy(flows[i].requester));
		MUST(rove_qp_destroy(flows[i].responder));
	}
	for (unsigned int i = 0; i < fabric->count; i++)
		resources_destroy(&programs[i].own);
	fabric_destroy(fabric);
	free(programs);
	free(flows);
}

struct outcome
traffic_run(const struct traffic *traffic)
{
	unsigned int senders = traffic->senders, qps = traffic->qps, count = flow_count(traffic);
	unsigned int depth = RTE_MAX(ALL_POSTED / count, LEAST_POSTED);
	struct program *programs = calloc(senders + 1, sizeof(*programs));
	struct flow *flows = calloc(count, sizeof(*flows));
	const struct rove_qp_attr failed = {sizeof(failed), .state = ROVE_QPS_ERR};
	struct station *receiver;
	uint64_t tcp_bytes = 0;
	struct outcome outcome;
	struct fabric fabric;

	if (programs == NULL || flows == NULL)
		test_fail("out of memory");
	rng_seed(traffic->seed);
	rng_fill(source, sizeof(source));
	memset(sink, 0, sizeof(sink));
	fabric_create(&fabric, &traffic->fabric, senders + 1);
	for (unsigned int i = 0; traffic->sockets != 0 && i <= senders; i++)
		worker_of(fabric.stations[i].link.device)->ctx.medium = RV_MEDIUM_KERNEL;
	receiver = &fabric.stations[senders];
	start_program(receiver, &programs[senders], sink, count * depth);
	for (unsigned int i = 0; i < count; i++) {
		struct station *sender = &fabric.stations[i / qps];
		bool reads = traffic->reads != 0;

		if (i % qps == 0)
			start_program(sender, &programs[i / qps], source, qps * depth);
		connect_flow(traffic, &flows[i], reads ? receiver : sender,
			     reads ? sender : receiver, depth);
	}
	/* The neighbours are resolved before the time counts. */
	fabric_run(&fabric, 1e6 + 4e3 * traffic->fabric.round_trip_us);
	for (unsigned int i = 0; i < count && i < traffic->dead; i++)
		MUST(rove_qp_modify(flows[i].responder, &failed, ROVE_QP_STATE));
	fabric.after_poll = keep_posted;
	if (traffic->late > 0)
		run_early_senders(traffic, &fabric, flows);
	if (traffic->tcp_from_ms < traffic->tcp_to_ms)
		tcp_bytes = run_beside_tcp(traffic, receiver);
	else
		fabric_run(&fabric, traffic->ms * 1e6);
	outcome = measure(traffic, &fabric, flows);
	outcome.tcp = share_of_link(traffic, tcp_bytes);
	take_down(&fabric, programs, flows, count);
	return outcome;
}
