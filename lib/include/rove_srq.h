/* SPDX-License-Identifier: BSD-3-Clause */
/** Shared receive queues. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_SRQ_H
#define ROVE_SRQ_H

struct rove_srq;
struct rove_xrcd;

struct rove_srq_attr {
	size_t size;
	void *context; /**< Comes back in the queue's events. */
	uint32_t max_wr;
	uint32_t max_sge;
	/** ROVE_EVENT_SRQ_LIMIT_REACHED comes once, when fewer than this are left. 0 is off. */
	uint32_t limit;
	uint16_t worker; /**< On creation: the index of the worker whose QPs use it. */
	uint16_t reserved;
	/** On creation, both or neither: XRC requests reach the queue, and complete to `cq`. */
	struct rove_xrcd *xrcd;
	struct rove_cq *cq;
	const struct rove_allocator *allocator; /**< On creation. NULL for Rove's own. */
};

/** The values are those of verbs. */
enum rove_srq_attr_mask {
	ROVE_SRQ_MAX_WR = 1 << 0,
	ROVE_SRQ_LIMIT = 1 << 1,
};

/**
 * Creates a queue for QPs to share. Its requests name the regions of `pd`, not of the QPs'.
 * Threads: any.
 */
int rove_srq_create(struct rove_pd *pd, const struct rove_srq_attr *attr, struct rove_srq **srq);

/** @return 0; -EBUSY while a QP uses it. Threads: control. */
int rove_srq_destroy(struct rove_srq *srq);

/** What a peer puts in `remote_srqn`, or 0 for a queue without an XRC domain. Threads: any. */
uint32_t rove_srq_num(const struct rove_srq *srq);

/** Resizes the queue, which keeps its requests, or sets its limit. Threads: control. */
int rove_srq_modify(struct rove_srq *srq, const struct rove_srq_attr *attr, uint32_t mask);

/** Threads: control. */
int rove_srq_query(const struct rove_srq *srq, struct rove_srq_attr *attr);

/**
 * As rove_post_recv(). A QP takes a request when a message's first packet comes.
 * Threads: worker.
 */
int rove_post_srq_recv(struct rove_srq *srq, const struct rove_recv_wr *wr, unsigned int count);

#endif
