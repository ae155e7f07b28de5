/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's transmit side: cuts send requests into packets. */

#include "rc/rc.h"

/* By work request, then by whether the packet is its first and whether it is its last. */
static const uint8_t opcodes[][2][2] = {
	[ROVE_WR_RDMA_WRITE] = {{RV_WRITE_MIDDLE, RV_WRITE_LAST}, {RV_WRITE_FIRST, RV_WRITE_ONLY}},
	[ROVE_WR_RDMA_WRITE_WITH_IMM] = {{RV_WRITE_MIDDLE, RV_WRITE_LAST_IMM},
					 {RV_WRITE_FIRST, RV_WRITE_ONLY_IMM}},
	[ROVE_WR_SEND] = {{RV_SEND_MIDDLE, RV_SEND_LAST}, {RV_SEND_FIRST, RV_SEND_ONLY}},
	[ROVE_WR_SEND_WITH_IMM] = {{RV_SEND_MIDDLE, RV_SEND_LAST_IMM},
				   {RV_SEND_FIRST, RV_SEND_ONLY_IMM}},
};

static inline unsigned int
gather(const struct rv_rc *rc, struct rv_send_wqe *wqe, uint32_t offset, uint32_t len,
       struct rv_piece *pieces)
{
	if (!(wqe->flags & ROVE_SEND_INLINE))
		return rv_sgl_resolve(rc->qp.pd, wqe->sge, offset, len, 0, pieces);
	pieces[0] = (struct rv_piece){(uint8_t *)wqe->sge + offset, len};
	return 1;
}

/* Completions keep their order, so a request fails only once it is the oldest. */
static __rte_cold void
refuse_list(struct rv_rc *rc)
{
	if (rc->req.cursor != rc->qp.sq.tail)
		rc->req.stalled = true;
	else
		rv_rc_fail_send(rc, ROVE_WC_LOC_PROT_ERR,
				"a send request names memory that its lkey does not grant");
}

static inline void
make_head(const struct rv_rc *rc, const struct rv_send_wqe *wqe, bool first, bool last,
	  uint32_t len, struct rv_head *head)
{
	uint8_t opcode = opcodes[wqe->opcode][first][last];
	uint16_t flags = rv_opcodes[opcode].flags;
	uint32_t psn = rc->req.next & RV_PSN_MASK;

	if (last || psn % RV_RC_ACK_INTERVAL == 0)
		psn |= RV_BTH_ACK_REQ;
	rv_head_init(head, opcode, rc->dest_qpn, psn, len);
	if (first && (flags & RV_OP_WRITE))
		rv_head_add_reth(head, wqe->remote_addr, wqe->rkey, wqe->length);
	if (flags & RV_OP_IMM)
		rv_head_add_last(head, wqe->imm_data);
}

static inline void
step_cursor(struct rv_rc *rc, bool last)
{
	struct rv_requester *req = &rc->req;

	if (likely(req->next == req->unsent))
		req->unsent++;
	else
		rc->qp.turn->counters[RV_RETRANSMITS]++;
	req->next++;
	if (last) {
		req->cursor++;
		req->cursor_psn = req->next;
	}
}

static inline bool
send_packet(struct rv_rc *rc)
{
	struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->req.cursor);
	uint32_t offset = (rc->req.next - rc->req.cursor_psn) << rc->mtu_shift;
	uint32_t len = RTE_MIN(wqe->length - offset, rv_rc_mtu(rc));
	bool last = offset + len == wqe->length;
	struct rv_piece pieces[RV_MAX_SGE];
	unsigned int count = gather(rc, wqe, offset, len, pieces);
	struct rv_head head;
	uint8_t *frame;

	if (unlikely(count == 0)) {
		refuse_list(rc);
		return false;
	}
	make_head(rc, wqe, offset == 0, last, len, &head);
	frame = rv_turn_reserve(rc->qp.turn, rc->dest_qpn, rv_frame_len(&rc->path, &head));
	if (unlikely(frame == NULL))
		return false;
	rv_build(frame, &rc->path, &head, pieces, count);
	step_cursor(rc, last);
	return true;
}

void
rv_rc_send_requests(struct rv_rc *rc, unsigned int budget)
{
	while (budget-- > 0 && rv_rc_has_requests(rc) && send_packet(rc))
		;
}
