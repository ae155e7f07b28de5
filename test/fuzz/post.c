/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's work requests. */

#include "program.h"

static uint32_t
take_length(void)
{
	static const uint32_t usual[] = {8, 0, 61, 256, 257, 512, 1000, 4096, 17000};

	return take_around(*TAKE_FROM(usual));
}

static uint32_t
take_list(struct rove_sge *list)
{
	uint32_t count = (1 + take(1)) % (MAX_SGE + 1);

	for (uint32_t i = 0; i < count; i++)
		list[i] = memory_take_range(false, take_length());
	return count;
}

/* Inline data is named by pointers, which the library cannot check. */
static void
point_at_data(struct rove_sge *list, uint32_t count)
{
	static const uint8_t data[512] = {1, 2, 3};

	for (uint32_t i = 0; i < count; i++)
		list[i] = (struct rove_sge){(uintptr_t)data, list[i].length % sizeof(data), 0};
}

static void
take_rc_operands(struct rove_send_wr *wr)
{
	struct rove_sge remote = memory_take_range(true, 0);

	wr->opcode = take_below(RV_WR_OPCODES + 1);
	wr->remote_addr = remote.addr;
	wr->rkey = wr->invalidate_rkey = remote.lkey;
	if (wr->opcode == ROVE_WR_BIND_MW) {
		memory_take_bind(wr);
	} else if (wr->opcode == ROVE_WR_FLUSH) {
		wr->flush.length = take_length();
		wr->flush.type = take_around(ROVE_FLUSH_GLOBAL);
		wr->flush.level = take_below(3);
	} else {
		wr->atomic.compare_add = wr->wr_id;
		wr->atomic.swap = ~wr->wr_id;
	}
}

static void
take_ud_operands(struct rove_send_wr *wr)
{
	wr->opcode = take_around(ROVE_WR_SEND + take_below(2));
	wr->ud.ah = *TAKE_FROM(program.ahs);
	wr->ud.remote_qpn = take_around(rove_qp_num(TAKE_FROM(program.pairs)->qp));
	wr->ud.remote_qkey = take_around(QKEY);
}

void
program_post_send(void)
{
	struct pair *pair = TAKE_FROM(program.pairs);
	struct rove_sge list[MAX_SGE] = {0};
	struct rove_send_wr wr = {.sg_list = list, .num_sge = take_list(list)};
	unsigned int style = take(1), copies = style >= 0xe0 ? style % 32 : 1;

	wr.flags = take_around(style % 8 | (style % 32 >= 24 ? ROVE_SEND_INLINE : 0));
	wr.flags &= ~ROVE_SEND_MBUF; /* the list would be taken for an mbuf */
	wr.wr_id = ledger_next_id();
	(pair->init.type != ROVE_QPT_UD ? take_rc_operands : take_ud_operands)(&wr);
	if (pair->init.type == ROVE_QPT_XRC_SEND)
		wr.remote_srqn = program_take_srqn();
	if (wr.flags & ROVE_SEND_INLINE)
		point_at_data(list, wr.num_sge);
	while (copies-- > 0 && (wr.wr_id = ledger_next_id()) != 0 &&
	       rove_post_send(pair->qp, &wr, 1) == 1) {
		ledger_add(
			&pair->sends, list, wr.num_sge,
			wr.opcode >= ROVE_WR_RDMA_READ && wr.opcode <= ROVE_WR_ATOMIC_FETCH_AND_ADD,
			(wr.flags & ROVE_SEND_SIGNALED) || (pair->init.flags & ROVE_QP_SIGNAL_ALL));
		if (wr.opcode == ROVE_WR_BIND_MW)
			memory_note_bind(&wr);
	}
}

void
program_post_recv(void)
{
	struct pair *pair = TAKE_FROM(program.pairs);
	struct rove_sge list[MAX_SGE];
	struct rove_recv_wr wr = {.sg_list = list, .num_sge = take_list(list)};
	struct rove_srq *srq = pair->init.xrcd != NULL ? program.xrc_srq : program.srq;
	bool shared = (pair->init.srq != NULL || pair->init.xrcd != NULL) != take_rarely(16);
	unsigned int copies = 1 + take_below(4);

	while (copies-- > 0 && (wr.wr_id = ledger_next_id()) != 0 &&
	       (shared ? rove_post_srq_recv(srq, &wr, 1) : rove_post_recv(pair->qp, &wr, 1)) == 1)
		ledger_add(shared ? &program.shared : &pair->receives, list, wr.num_sge, true,
			   true);
}
