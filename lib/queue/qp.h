/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP is in any transport: two work queues, their completions, and the error state. */
#ifndef RV_QUEUE_QP_H
#define RV_QUEUE_QP_H

#include "mem/accessor.h"
#include "queue/context.h"
#include "queue/cq.h"
#include "queue/srq.h"

struct rv_qp {
	/* Cold fields come first, so that the hot ones are next to the transport's own. */
	struct rv_event_source events;
	const char *failure;	   /* why it is in the error state */
	struct rv_refusal refusal; /* the refused access that caused the failure, if any */
	struct rv_windows windows;
	struct rte_mempool *mbuf_pool;	  /* or NULL if its receives name memory */
	const struct rv_reserve *reserve; /* of its device, if that is a guest */
	struct rte_mbuf *arriving, *last_segment;

	struct rove_srq *srq;
	uint32_t num;
	uint8_t state; /* enum rove_qp_state */
	uint8_t type;  /* enum rove_qp_type */
	uint16_t access;
	uint8_t flags;	 /* enum rove_qp_flags */
	uint8_t service; /* enum rv_service */
	bool reliable;	 /* it is a struct rv_rc */
	bool draining;	 /* it owes ROVE_EVENT_SQ_DRAINED */
	uint32_t sq_end; /* requests before this may be sent: all in RTS, those begun in SQD */
	uint64_t deadline;
	struct rv_ctx *ctx;
	struct rove_pd *pd, *recv_pd;
	struct rove_cq *send_cq, *recv_cq;
	struct rv_wq sq, rq;

	/* The connection, in a connected transport. */
	uint32_t dest_qpn;
	uint16_t mtu;
	uint8_t mtu_shift;
	uint8_t modes;	/* enum rove_qp_modes */
	uint64_t heard; /* packets from the peer */
	struct rv_path path;
	/* The number in its receive completions, and rove_qp_num()'s: see enum rv_xrc_role. */
	uint32_t public_num;
};

/* Forgets the connection and all requests and windows, and enters RESET. */
void rv_qp_reset(struct rv_qp *qp);
/* Enters the error state, and flushes both queues. Only the first `reason` is kept. */
__rte_cold void rv_qp_fail(struct rv_qp *qp, const char *reason);
/* The same, after a completion has found its queue full. */
__rte_cold void rv_qp_fail_overrun(struct rv_qp *qp);
/* For a QP that is about to fail for the access that was just refused. Returns `reason`. */
__rte_cold const char *rv_qp_note_refusal(struct rv_qp *qp, const char *reason);
/* Completes all sends with the flush error. */
__rte_cold void rv_qp_flush_sends(struct rv_qp *qp);
/* Completes the oldest send or receive with an error. */
__rte_cold void rv_qp_fail_send(struct rv_qp *qp, enum rove_wc_status status);
__rte_cold void rv_qp_fail_recv(struct rv_qp *qp, enum rove_wc_status status);
/* On an unreliable QP: fails the oldest send and enters SQE, where receiving goes on. Gives false.
 */
__rte_cold bool rv_qp_refuse_send(struct rv_qp *qp, enum rove_wc_status status, const char *reason);
/* Each notes the access that was just refused to a request's list, and returns the reason. */
__rte_cold const char *rv_qp_note_bad_send(struct rv_qp *qp);
__rte_cold const char *rv_qp_note_bad_recv(struct rv_qp *qp);
/* Runs a bind or a local invalidation. Returns NULL, or why it is refused. */
const char *rv_qp_execute_local(struct rv_qp *qp, const struct rv_send_wqe *wqe);
/* Waits until the port has released a request's payload, or frees its mbufs. */
__rte_cold void rv_qp_reclaim(const struct rv_qp *qp, const struct rv_send_wqe *wqe);
/* The connection has received its first packet. */
__rte_cold void rv_qp_establish(struct rv_qp *qp);
/* Raises the event if the QP has drained. */
__rte_cold void rv_qp_check_drained(struct rv_qp *qp);

/* After a fault in a request's payload. Only registered memory has a slow path to refuse it. */
__rte_cold void rv_wqe_note_fault(const struct rove_pd *pd, const struct rv_send_wqe *wqe,
				  uint32_t offset);

/* Checks a packet against a connected QP's state and addresses. Returns its counter. */
static __rte_always_inline enum rv_counter
rv_qp_admit(struct rv_qp *qp, const struct rv_packet *packet)
{
	if (unlikely(qp->state != ROVE_QPS_RTS) &&
	    (qp->state < ROVE_QPS_RTR || qp->state == ROVE_QPS_ERR))
		return RV_DROP_QP_STATE;
	if (unlikely(!rv_path_matches(&qp->path, packet)))
		return RV_DROP_WRONG_ADDRESS;
	if (unlikely(qp->heard++ == 0))
		rv_qp_establish(qp);
	return RV_RX_PACKETS;
}

/* The flags that the QP adds to each send request. */
static inline uint16_t
rv_qp_send_flags(const struct rv_qp *qp)
{
	return qp->flags & ROVE_QP_SIGNAL_ALL ? ROVE_SEND_SIGNALED : 0;
}

static inline struct rv_send_wqe *
rv_qp_oldest_send(const struct rv_qp *qp)
{
	return rv_wq_at(&qp->sq, qp->sq.tail);
}

/* Completes the oldest send. Returns false on a CQ overrun, and the caller then fails the QP. */
static __rte_always_inline bool
rv_qp_complete_send(struct rv_qp *qp, enum rove_wc_status status)
{
	const struct rv_send_wqe *wqe = rv_wq_at(&qp->sq, qp->sq.tail++);
	struct rove_wc *wc;

	/* An ACK does not free the buffer: a retransmission may be queued, or the peer may lie. */
	if (unlikely(wqe->flags & RV_SEND_EXTBUF))
		rv_qp_reclaim(qp, wqe);
	if (status == ROVE_WC_SUCCESS && !(wqe->flags & ROVE_SEND_SIGNALED))
		return true;
	wc = rv_cq_add(qp->send_cq, status != ROVE_WC_SUCCESS);
	if (unlikely(wc == NULL))
		return false;
	*wc = (struct rove_wc){
		.wr_id = wqe->wr_id,
		.timestamp = *qp->ctx->stamp,
		.qp_num = qp->num,
		.byte_len = wqe->length,
		.status = status,
		.opcode = rv_wr_kinds[wqe->opcode].wc_opcode,
	};
	return true;
}

/* On an unreliable QP: completes the oldest send. Returns false if that has failed the QP. */
static inline bool
rv_qp_finish_send(struct rv_qp *qp)
{
	if (likely(rv_qp_complete_send(qp, ROVE_WC_SUCCESS)))
		return true;
	rv_qp_fail_overrun(qp);
	return false;
}

/* Whether there is a receive for a new message. It is then the oldest in the QP's own queue. */
static inline bool
rv_qp_has_receive(struct rv_qp *qp)
{
	return likely(!rv_wq_empty(&qp->rq)) || (qp->srq != NULL && rv_srq_claim(qp->srq, &qp->rq));
}

static inline const struct rv_recv_wqe *
rv_qp_oldest_recv(const struct rv_qp *qp)
{
	return rv_wq_at(&qp->rq, qp->rq.tail);
}

/* Completes the oldest receive. Returns the completion for the caller to add to, or NULL. */
static __rte_always_inline struct rove_wc *
rv_qp_complete_recv(struct rv_qp *qp, enum rove_wc_opcode opcode, uint32_t byte_len, bool urgent)
{
	const struct rv_recv_wqe *wqe = rv_wq_at(&qp->rq, qp->rq.tail++);
	struct rove_wc *wc = rv_cq_add(qp->recv_cq, urgent);

	if (likely(wc != NULL))
		*wc = (struct rove_wc){
			.wr_id = wqe->wr_id,
			.timestamp = *qp->ctx->stamp,
			.qp_num = qp->public_num,
			.byte_len = byte_len,
			.opcode = opcode,
		};
	return wc;
}

#endif
