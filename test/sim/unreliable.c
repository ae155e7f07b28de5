/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends random messages over UC, and checks what arrives against the model. */

#include "unreliable.h"

#include "rng.h"

#define MTU RV_MIN_MTU
#define RIGHTS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)

static void
write_messages(struct uc_flow *flow)
{
	uint32_t packets = 0;

	flow->count = rng_between(1, UC_MESSAGES);
	for (struct uc_message *message = flow->messages; message < flow->messages + flow->count;
	     message++) {
		uint32_t length =
			rng_chance(0.3) ? rng_between(0, 3) * MTU : rng_between(0, UC_LONGEST);

		message->sge =
			(struct rove_sge){(uintptr_t)flow->source + rng_between(0, UC_LONGEST),
					  length, rove_mr_lkey(flow->from.mr)};
		message->target = rng_between(0, UC_LONGEST - length);
		message->wr = (struct rove_send_wr){
			.wr_id = message - flow->messages,
			.sg_list = &message->sge,
			.num_sge = 1,
			.opcode = rng_between(ROVE_WR_RDMA_WRITE, ROVE_WR_SEND_WITH_IMM),
			.flags = ROVE_SEND_SIGNALED | (length <= MTU ? ROVE_SEND_INLINE : 0),
			.remote_addr = (uintptr_t)flow->real + message->target,
		};
		message->wr.imm_data = rng_next();
		message->wr.rkey = rove_mr_rkey(flow->to.mr) ^ rng_chance(0.05);
		message->first = packets;
		message->packets = RTE_MAX((length + MTU - 1) / MTU, 1u);
		packets += message->packets;
	}
}

static void
start(struct uc_flow *flow, struct rove_qp *qp, const struct host *host, const struct rove_qp *peer,
      bool ipv6)
{
	struct rove_qp_attr attr = {
		.access_flags = RIGHTS,
		.av = {.dgid = host->gids[ipv6], .sgid_index = ipv6},
		.path_mtu = MTU,
		.dest_qp_num = rove_qp_num(peer),
		.rq_psn = flow->psn,
		.sq_psn = flow->psn,
	};

	MUST(qp_start(qp, ROVE_QPT_UC, attr, 0));
}

void
uc_flow_create(struct uc_flow *flow, struct host *sender, struct host *receiver)
{
	bool ipv6 = rng_chance(0.5);

	*flow = (struct uc_flow){.receiver = receiver, .psn = RV_PSN_MASK - rng_between(0, 200)};
	rng_fill(flow->source, sizeof(flow->source));
	flow->from = resources_create(sender->link.device, UC_MESSAGES, flow->source,
				      sizeof(flow->source), 0);
	flow->to = resources_create(receiver->link.device, UC_RECEIVES, flow->real,
				    sizeof(flow->real), RIGHTS);
	if (rng_chance(0.3))
		MUST(rove_srq_create(flow->to.pd,
				     ATTR(rove_srq_attr, .max_wr = UC_RECEIVES, .max_sge = 1),
				     &flow->srq));
	flow->requester =
		QP_CREATE(flow->from.pd, flow->from.cq, .type = ROVE_QPT_UC,
			  .max_send_wr = UC_MESSAGES, .max_send_sge = 1, .max_inline_data = MTU);
	flow->responder =
		QP_CREATE(flow->to.pd, flow->to.cq, .type = ROVE_QPT_UC, .max_recv_wr = UC_RECEIVES,
			  .max_recv_sge = 1, .srq = flow->srq);
	start(flow, flow->requester, receiver, flow->responder, ipv6);
	start(flow, flow->responder, sender, flow->requester, ipv6);
	write_messages(flow);
}

/* Executes packet `index` of a message. Returns false if the rest of the message is to be dropped.
 */
static bool
model_execute(struct uc_flow *flow, const struct uc_message *message, uint32_t index)
{
	const struct rove_send_wr *wr = &message->wr;
	bool sends = wr->opcode >= ROVE_WR_SEND, last = index == message->packets - 1;
	bool immediate = last && wr->opcode != ROVE_WR_SEND && wr->opcode != ROVE_WR_RDMA_WRITE;
	uint32_t offset = index * MTU, len = RTE_MIN(message->sge.length - offset, (uint32_t)MTU);
	unsigned int receive = flow->receives_used;

	if ((sends || immediate) && receive == flow->receives_posted)
		return false;
	if (!sends && len > 0 && wr->rkey != rove_mr_rkey(flow->to.mr))
		return false;
	if (sends && offset + len > flow->receive_lengths[receive]) {
		flow->completions[flow->receives_used++] =
			(struct rove_wc){.status = ROVE_WC_LOC_LEN_ERR, .opcode = ROVE_WC_RECV};
		return false;
	}
	memcpy(flow->model + (sends ? (1 + receive) * UC_LONGEST : message->target) + offset,
	       (const uint8_t *)(uintptr_t)message->sge.addr + offset, len);
	if (last && (sends || immediate))
		flow->completions[flow->receives_used++] = (struct rove_wc){
			.opcode = sends ? ROVE_WC_RECV : ROVE_WC_RECV_RDMA_WITH_IMM,
			.byte_len = message->sge.length,
			.flags = immediate ? ROVE_WC_WITH_IMM : 0,
			.imm_data = immediate ? wr->imm_data : 0,
		};
	return !last;
}

static void
model_arrive(struct uc_flow *flow, uint32_t packet)
{
	const struct uc_message *message = flow->messages;

	while (packet >= message->first + message->packets)
		if (++message == flow->messages + flow->posted)
			test_fail("a UC packet has a PSN that no message has");
	if ((packet == message->first || packet == flow->next) &&
	    model_execute(flow, message, packet - message->first))
		flow->next = packet + 1;
	else
		flow->next = 0;
}

static void
check_receives(struct uc_flow *flow)
{
	const struct link_frame *frame;
	struct rv_packet packet;
	struct rove_wc wc;

	TAILQ_FOREACH(frame, &flow->receiver->link.rx_burst, link)
		if (rv_parse_from_link(frame->data, frame->len, false, &packet) == RV_PARSED &&
		    packet.qpn == rove_qp_num(flow->responder))
			model_arrive(flow, rv_psn_distance(flow->psn, packet.psn));
	for (; flow->received < flow->receives_used; flow->received++) {
		const struct rove_wc *model = &flow->completions[flow->received];

		if (rove_cq_poll(flow->to.cq, &wc, 1) != 1 || wc.wr_id != flow->received ||
		    wc.status != model->status || wc.opcode != model->opcode ||
		    wc.byte_len != model->byte_len || wc.flags != model->flags ||
		    wc.imm_data != model->imm_data)
			test_fail("UC receive %u is not what the model expects", flow->received);
	}
	if (rove_cq_poll(flow->to.cq, &wc, 1) != 0)
		test_fail("a UC receive has completed, and the model's has not");
}

static void
post_receive(struct uc_flow *flow)
{
	unsigned int index = flow->receives_posted++;
	struct rove_sge sge = {(uintptr_t)flow->real + (1 + index) * UC_LONGEST,
			       rng_chance(0.1) ? rng_between(0, UC_LONGEST) : UC_LONGEST,
			       rove_mr_lkey(flow->to.mr)};
	struct rove_recv_wr wr = {index, &sge, .num_sge = 1};

	flow->receive_lengths[index] = sge.length;
	MUST(flow->srq != NULL ? rove_post_srq_recv(flow->srq, &wr, 1) :
				 rove_post_recv(flow->responder, &wr, 1));
}

bool
uc_flow_run(struct uc_flow *flow)
{
	struct rove_wc wc;

	check_receives(flow);
	while (rove_cq_poll(flow->from.cq, &wc, 1) == 1)
		if (wc.status != ROVE_WC_SUCCESS || wc.wr_id != flow->completed++)
			test_fail("UC request %u has failed, or is out of order", flow->completed);
	while (flow->receives_posted < UC_RECEIVES && rng_chance(0.3))
		post_receive(flow);
	while (flow->posted < flow->count && rng_chance(0.3))
		MUST(rove_post_send(flow->requester, &flow->messages[flow->posted++].wr, 1));
	if (rng_chance(flow->drained ? 0.2 : 0.02)) {
		flow->drained = !flow->drained;
		MUST(qp_move(flow->requester, (struct rove_qp_attr){0},
			     flow->drained ? ROVE_QPS_SQD : ROVE_QPS_RTS, 0));
	}
	return flow->completed == flow->count;
}

unsigned int
uc_flow_destroy(struct uc_flow *flow)
{
	if (memcmp(flow->real, flow->model, sizeof(flow->real)) != 0)
		test_fail("the memory of a UC responder differs from the model's");
	MUST(rove_qp_destroy(flow->requester));
	MUST(rove_qp_destroy(flow->responder));
	if (flow->srq != NULL)
		MUST(rove_srq_destroy(flow->srq));
	resources_destroy(&flow->from);
	resources_destroy(&flow->to);
	return flow->received;
}
