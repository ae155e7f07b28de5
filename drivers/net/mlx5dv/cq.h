/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion queue that the driver reads itself. */

#ifndef MDV_CQ_H
#define MDV_CQ_H

#include <rte_atomic.h>

#include "adapter.h"

#define MDV_CQ_INDEX_MASK 0xffffffU

struct mdv_cq {
	struct mdv_cqe *ring;
	volatile rte_be32_t *records;
	uint32_t next; /* Counts the slots consumed. */
	uint32_t size; /* A power of two. */

	struct ibv_cq *verbs;
	struct ibv_comp_channel *channel;
	void *uar;
	uint32_t number;
	uint32_t events; /* Events so far. Arming needs this as its sequence number. */
};

enum {
	MDV_CQ_COMPRESS = 1 << 0,
	MDV_CQ_TIMESTAMP = 1 << 1,
	MDV_CQ_INTERRUPT = 1 << 2,
};

/* The doorbell records. */
enum {
	MDV_CQ_RECORD_CONSUMED,
	MDV_CQ_RECORD_ARM
};

/* Call mdv_cq_destroy() even if creation fails. */
int mdv_cq_create(struct mdv_cq *cq, const struct mdv_adapter *adapter, uint32_t size,
		  unsigned int flags);
void mdv_cq_destroy(struct mdv_cq *cq);

/* Asks for one event on the channel, which comes at once if a CQE is unread. */
void mdv_cq_arm(struct mdv_cq *cq);
void mdv_cq_take_events(struct mdv_cq *cq);

/* Throws away what has completed. The work queue must be in reset. */
void mdv_cq_drain(struct mdv_cq *cq);

static inline struct mdv_cqe *
mdv_cq_slot(const struct mdv_cq *cq, uint32_t index)
{
	return &cq->ring[index & (cq->size - 1)];
}

static inline uint8_t
mdv_cqe_op_own(const struct mdv_cqe *cqe)
{
	return *(const volatile uint8_t *)&cqe->op_own;
}

static inline uint8_t
mdv_cqe_opcode(const struct mdv_cqe *cqe)
{
	return cqe->op_own >> MDV_CQE_OPCODE_SHIFT;
}

/* The adapter flips the owner bit that it writes with each lap of the ring. */
static inline uint8_t
mdv_cq_owner(const struct mdv_cq *cq, uint32_t index)
{
	return (index & cq->size) != 0;
}

/* The CQE at "index", or NULL if the adapter has not written it yet. */
static inline struct mdv_cqe *
mdv_cq_peek(const struct mdv_cq *cq, uint32_t index)
{
	struct mdv_cqe *cqe = mdv_cq_slot(cq, index);
	uint8_t op_own = mdv_cqe_op_own(cqe);

	if ((op_own & MLX5_CQE_OWNER_MASK) != mdv_cq_owner(cq, index) ||
	    op_own >= MDV_CQE_INVALIDATED)
		return NULL;
	/* Load to load: the owner bit is read before the rest of the CQE, and before the packet. */
	rte_io_rmb();
	return cqe;
}

static inline bool
mdv_cqe_is_title(const struct mdv_cqe *cqe)
{
	return (cqe->op_own & MDV_CQE_COMPRESSED) == MDV_CQE_COMPRESSED;
}

/*
 * Consumes slots of a compressed session. Their last bytes are stale or belong to a mini CQE, and
 * could pass for a completion on the next lap.
 */
static inline void
mdv_cq_skip(struct mdv_cq *cq, uint32_t slots)
{
	for (; slots > 0; slots--)
		mdv_cq_slot(cq, cq->next++)->op_own = MDV_CQE_INVALIDATED;
}

/* Gives the consumed slots back to the adapter. */
static inline void
mdv_cq_release(struct mdv_cq *cq)
{
	/* Load and store to store: we are done with the slots before the adapter may reuse them. */
	rte_io_rmb();
	rte_io_wmb();
	cq->records[MDV_CQ_RECORD_CONSUMED] = rte_cpu_to_be_32(cq->next & MDV_CQ_INDEX_MASK);
}

#endif
