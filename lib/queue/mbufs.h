/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are sent from chains of mbufs, or received into them. */
#ifndef RV_QUEUE_MBUFS_H
#define RV_QUEUE_MBUFS_H

#include "queue/qp.h"

static inline struct rte_mbuf *
rv_wqe_mbuf(const struct rv_send_wqe *wqe)
{
	return (struct rte_mbuf *)(uintptr_t)wqe->sge[0].addr;
}

/* Checks a chain, and gives its ownership to the request. */
int rv_wqe_take_mbuf(const struct rv_wq *sq, struct rv_send_wqe *wqe, struct rte_mbuf *mbuf);
/*
 * Returns part of the request's chain contiguously: in place in `*segment`, or else copied to
 * `bounce` with `*segment` set to NULL.
 */
const uint8_t *rv_wqe_read_mbuf(const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len,
				uint8_t *bounce, struct rte_mbuf **segment);

/* Takes the mbuf that holds `payload`, for a reorder buffer. Returns NULL if it cannot be spared.
 */
struct rte_mbuf *rv_rx_burst_keep(struct rv_rx_burst *burst, const uint8_t *payload);

/* The current burst's frames must stay valid, so the mbuf is freed only at the next receive. */
static inline void
rv_rx_burst_release(struct rv_rx_burst *burst, struct rte_mbuf *mbuf)
{
	burst->released[burst->released_count++] = mbuf;
}

int rv_mbufs_check_pool(struct rte_mempool *pool);
/*
 * Adds a packet's payload to the message that is arriving. With `last_reader`, it may keep the
 * frame's mbuf instead of copying. Returns -ENOBUFS, or -EMSGSIZE for too long a chain.
 */
int rv_qp_add_payload(struct rv_qp *qp, const struct rv_packet *packet, bool last_reader);
/* Writes the GRH into the arriving message's headroom. */
void rv_qp_set_grh(struct rv_qp *qp, const uint8_t *grh);

static inline struct rte_mbuf *
rv_qp_take_message(struct rv_qp *qp)
{
	struct rte_mbuf *message = qp->arriving;

	qp->arriving = NULL;
	if (unlikely(qp->ctx->favoured == qp))
		qp->ctx->favoured = NULL;
	return message;
}

/* NULL is allowed. */
void rv_message_free(struct rte_mbuf *message);

#endif
