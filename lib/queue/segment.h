/* SPDX-License-Identifier: BSD-3-Clause */
/* Segmentation: the headers and the payload of one packet of a SEND or an RDMA WRITE. */
#ifndef RV_QUEUE_SEGMENT_H
#define RV_QUEUE_SEGMENT_H

#include "queue/mbufs.h"

/* By work request, then by whether the packet is its first and whether it is its last. */
static const uint8_t rv_data_opcodes[][2][2] = {
	[ROVE_WR_RDMA_WRITE] = {{RV_WRITE_MIDDLE, RV_WRITE_LAST}, {RV_WRITE_FIRST, RV_WRITE_ONLY}},
	[ROVE_WR_RDMA_WRITE_WITH_IMM] = {{RV_WRITE_MIDDLE, RV_WRITE_LAST_IMM},
					 {RV_WRITE_FIRST, RV_WRITE_ONLY_IMM}},
	[ROVE_WR_SEND] = {{RV_SEND_MIDDLE, RV_SEND_LAST}, {RV_SEND_FIRST, RV_SEND_ONLY}},
	[ROVE_WR_SEND_WITH_IMM] = {{RV_SEND_MIDDLE, RV_SEND_LAST_IMM},
				   {RV_SEND_FIRST, RV_SEND_ONLY_IMM}},
	[ROVE_WR_SEND_WITH_INV] = {{RV_SEND_MIDDLE, RV_SEND_LAST_INV},
				   {RV_SEND_FIRST, RV_SEND_ONLY_INV}},
};

/* One packet of a request. Where members are constants, the compiler makes code for just those. */
struct rv_segment {
	uint16_t operation; /* the request's opcode */
	uint8_t service;    /* enum rv_service */
	bool last;
	uint32_t offset, len;
};

static __rte_always_inline bool
rv_segment_has_reth(struct rv_segment segment)
{
	return segment.offset == 0 && segment.operation <= ROVE_WR_RDMA_WRITE_WITH_IMM;
}

static __rte_always_inline bool
rv_segment_has_immediate(struct rv_segment segment)
{
	return segment.last && segment.operation != ROVE_WR_RDMA_WRITE &&
	       segment.operation != ROVE_WR_SEND;
}

/* `psn` may include RV_BTH_ACK_REQ. */
static __rte_always_inline struct rv_head
rv_segment_head(const struct rv_qp *qp, const struct rv_send_wqe *wqe, struct rv_segment segment,
		uint32_t psn)
{
	bool solicited = segment.last && segment.operation != ROVE_WR_RDMA_WRITE &&
			 (wqe->flags & ROVE_SEND_SOLICITED);

	return (struct rv_head){
		.opcode = segment.service |
			  rv_data_opcodes[segment.operation][segment.offset == 0][segment.last],
		.flags = solicited ? RV_BTH_SOLICITED : 0,
		.qpn = qp->dest_qpn,
		.psn = psn,
		.extension_len = (segment.service == RV_SERVICE_XRC) * RV_XRCETH_LEN +
				 rv_segment_has_reth(segment) * sizeof(struct rv_reth) +
				 rv_segment_has_immediate(segment) * RV_IMMDT_LEN,
		.payload_len = segment.len,
	};
}

static __rte_always_inline void
rv_segment_put_extensions(uint8_t *to, const struct rv_send_wqe *wqe, struct rv_segment segment)
{
	if (segment.service == RV_SERVICE_XRC)
		to = rv_put32(to, wqe->srqn);
	if (rv_segment_has_reth(segment))
		to = rv_put_reth(to, wqe->remote_addr, wqe->rkey, wqe->length);
	if (rv_segment_has_immediate(segment))
		rv_store32(to, wqe->imm_data);
}

/* Part of a request's data, in place or in the bounce buffer. NULL if an lkey refuses it. */
static inline const uint8_t *
rv_segment_payload(const struct rv_qp *qp, const struct rv_send_wqe *wqe, uint32_t offset,
		   uint32_t len)
{
	if (wqe->flags & ROVE_SEND_MBUF)
		return rv_wqe_read_mbuf(wqe, offset, len, qp->ctx->bounce,
					&(struct rte_mbuf *){NULL});
	if (wqe->flags & ROVE_SEND_INLINE)
		return (const uint8_t *)wqe->sge + offset;
	return rv_gather(qp->pd, wqe->sge, offset, len, qp->ctx->bounce);
}

#endif
