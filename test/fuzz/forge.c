/* SPDX-License-Identifier: BSD-3-Clause */
/* Forges packets whose fields are mostly what the QP expects, so that later checks are reached. */

#include "forge.h"

#include "program.h"

#define FORGED_RUNS 3

static void
take_extension(uint8_t *to, uint8_t opcode, uint32_t length)
{
	static const uint8_t syndromes[] = {RV_ACK, RV_ACK, RV_RNR_NAK | 1, RV_NAK_SEQUENCE,
					    RV_NAK_REMOTE_ACCESS};
	uint16_t flags = rv_opcodes[opcode].flags;
	struct rove_sge range;

	if (flags & RV_OP_RESPONSE) {
		*to = take_around(*TAKE_FROM(syndromes));
		return;
	}
	/* A serial number and an offset, or a count; then a SACK's runs. */
	if (flags & RV_OP_CONTROL) {
		for (int i = 0; i < 2 * (1 + FORGED_RUNS); i++)
			to[2 * i + 1] = take_below(4) + (i > 2 && i % 2 == 0 ? 2 * i : 0);
		return;
	}
	if (flags & RV_OP_DATAGRAM) {
		to = rv_put32(to, take_around(QKEY));
		rv_put32(to, rove_qp_num(TAKE_FROM(program.pairs)->qp));
		return;
	}
	if (flags & RV_OP_XRC)
		to = rv_put32(to, program_take_srqn());
	range = memory_take_range(true, take_around(length));
	if (opcode == RV_FLUSH || opcode == (RV_SERVICE_XRC | RV_FLUSH))
		to = rv_put32(to, take_around(ROVE_FLUSH_GLOBAL));
	if (flags & RV_OP_INVALIDATE)
		rv_put32(to, range.lkey);
	else
		rv_put_reth(to, range.addr, range.lkey, range.length);
}

static uint32_t
take_psn(const struct rove_qp *qp, bool is_response)
{
	unsigned int choice = take(1);
	uint32_t psn = choice >= 0xc0 ? choice % 16 - 8 : 0;

	if (qp->base.reliable)
		psn += is_response ? qp->rc.req.unacked : qp->rc.resp.expected;
	else if (qp->base.type == ROVE_QPT_UC)
		psn += qp->uc.expected;
	return (take_around(psn) & RV_PSN_MASK) | (choice & 0x10 ? RV_BTH_ACK_REQ : 0);
}

void
forge(struct frame *frame)
{
	static const uint32_t lengths[] = {8, 0, 61, 256, 257, 512, 1000, 4096, 17000};
	const struct rove_qp *qp = TAKE_FROM(program.pairs)->qp;
	bool connected = qp->base.type != ROVE_QPT_UD, to_group = !connected && take_rarely(2);
	uint8_t extension[RV_XRCETH_LEN + sizeof(struct rv_atomic_eth)] = {0};
	uint32_t length = *TAKE_FROM(lengths), mtu = connected ? qp->base.mtu : RV_MAX_MTU;
	struct rv_head head = {.qpn = to_group ? ROVE_MULTICAST_QPN : rove_qp_num(qp)};
	uint16_t flags;

	head.opcode = take_around(connected ? qp->base.service | take_below(RV_ATOMIC_WRITE + 1) :
					      RV_UD_SEND_ONLY + take_below(2));
	if (qp->base.reliable && take_rarely(2))
		head.opcode = take_below(4) == 0 ? RV_CNP : RV_SACK + take_below(3);
	head.flags = take(1) & RV_BTH_SOLICITED;
	flags = rv_opcodes[head.opcode].flags;
	head.psn = take_psn(qp, (flags & RV_OP_RESPONSE) || head.opcode == RV_SACK);
	if (head.opcode == RV_SACK)
		head.payload_len = take_around(sizeof(uint32_t) * take_below(FORGED_RUNS + 1));
	else if (!(flags & RV_OP_NO_PAYLOAD))
		head.payload_len = take_around(flags & RV_OP_LAST ? RTE_MIN(length, mtu) : mtu);
	take_extension(extension, head.opcode, length);
	stage_roce(frame, to_group ? GROUP : HERE, program.ipv6, head, extension);
}
