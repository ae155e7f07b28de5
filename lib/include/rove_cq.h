/* SPDX-License-Identifier: BSD-3-Clause */
/** Completion queues. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_CQ_H
#define ROVE_CQ_H

struct rove_cq;

/** The values of these three enums are those of verbs. */
enum rove_wc_status {
	ROVE_WC_SUCCESS = 0,
	ROVE_WC_LOC_LEN_ERR = 1,
	ROVE_WC_LOC_QP_OP_ERR = 2,
	ROVE_WC_LOC_PROT_ERR = 4,
	ROVE_WC_WR_FLUSH_ERR = 5,
	ROVE_WC_MW_BIND_ERR = 6, /**< A bind or an invalidation was refused. */
	ROVE_WC_BAD_RESP_ERR = 7,
	ROVE_WC_LOC_ACCESS_ERR = 8,
	ROVE_WC_REM_INV_REQ_ERR = 9,
	ROVE_WC_REM_ACCESS_ERR = 10,
	ROVE_WC_REM_OP_ERR = 11,
	ROVE_WC_RETRY_EXC_ERR = 12,
	ROVE_WC_RNR_RETRY_EXC_ERR = 13,
};

enum rove_wc_opcode {
	ROVE_WC_SEND = 0,
	ROVE_WC_RDMA_WRITE = 1,
	ROVE_WC_RDMA_READ = 2,
	ROVE_WC_COMP_SWAP = 3,
	ROVE_WC_FETCH_ADD = 4,
	ROVE_WC_BIND_MW = 5,
	ROVE_WC_LOCAL_INV = 6,
	ROVE_WC_FLUSH = 8,
	ROVE_WC_ATOMIC_WRITE = 9,
	ROVE_WC_RECV = 128,
	ROVE_WC_RECV_RDMA_WITH_IMM = 129,
};

enum rove_wc_flags {
	/** A datagram: `byte_len` counts ROVE_GRH_SIZE, and `src_qp` is set. */
	ROVE_WC_GRH = 1 << 0,
	ROVE_WC_WITH_IMM = 1 << 1,
	ROVE_WC_WITH_INV = 1 << 3,
};

/** A work completion. After an error, `byte_len`, `imm_data` and `flags` mean nothing. */
struct rove_wc {
	uint64_t wr_id;
	/** The device's clock in the poll that completed the request; see clock_hz. */
	uint64_t timestamp;
	uint32_t qp_num;
	uint32_t byte_len;
	union {
		uint32_t imm_data; /**< In network byte order. */
		uint32_t invalidated_rkey;
	};
	uint8_t status; /**< enum rove_wc_status */
	uint8_t opcode; /**< enum rove_wc_opcode */
	uint16_t flags; /**< A set of enum rove_wc_flags. */
	uint32_t src_qp;
	uint8_t ip_version; /**< Of a datagram: 4 or 6. */
	uint8_t reserved[3];
	/** With an `mbuf_pool`, the received SEND, which the program must free; else NULL. */
	struct rte_mbuf *mbuf;
};

/** Gives the memory of a queue's entries. It must outlive the queue, and must not call Rove. */
struct rove_allocator {
	/** Returns memory that is aligned to `alignment`, or NULL. Rove clears it. */
	void *(*alloc)(const struct rove_allocator *self, size_t size, size_t alignment);
	void (*free)(const struct rove_allocator *self, void *memory);
};

struct rove_cq_attr {
	size_t size;
	uint32_t cqe; /**< The completions that it must hold. Rounded up to a power of two. */
	uint32_t reserved;
	void *context; /**< Comes back in the queue's events. */
	/**
	 * If set, a notification calls this instead of making rove_cq_fd() readable. It runs within
	 * a call into Rove, just before the completion can be taken, and must not call Rove itself.
	 */
	void (*notify)(void *context);
	const struct rove_allocator *allocator; /**< NULL for Rove's own. */
};

/** Threads: any. */
int rove_cq_create(struct rove_device *device, const struct rove_cq_attr *attr,
		   struct rove_cq **cq);

/**
 * Frees the mbufs of completions that were not taken. @return 0; -EBUSY while a QP uses it.
 * Threads: control.
 */
int rove_cq_destroy(struct rove_cq *cq);

/**
 * Resizes the queue, and keeps its completions. @return 0; -EINVAL if those would not fit.
 * Threads: control.
 */
int rove_cq_resize(struct rove_cq *cq, uint32_t cqe);

/**
 * Takes up to `max` completions, oldest first. It does not process packets: rove_poll() does.
 *
 * A completion that finds the queue full is an overrun. The queue then takes no more, and each
 * QP that loses a completion enters the error state.
 *
 * Threads: worker.
 * @return The number taken; -EOVERFLOW once an overrun queue has given all that it held.
 */
int rove_cq_poll(struct rove_cq *cq, struct rove_wc *wc, unsigned int max);

/**
 * Drops the completions of one QP, as for one that was reset, and keeps the others in order.
 * Threads: worker.
 */
void rove_cq_discard(struct rove_cq *cq, uint32_t qp_num);

/**
 * A descriptor that becomes readable at the first completion after rove_cq_arm(), and stays so
 * until the next arming. It belongs to the queue; any thread may poll it. Completions are made by
 * rove_poll(), so the thread that runs the device sleeps on rove_device_fd() as well.
 *
 * Threads: worker.
 */
int rove_cq_fd(struct rove_cq *cq);

/**
 * Asks for one notification. Completions already queued give none: drain them after arming.
 * Threads: worker.
 */
int rove_cq_arm(struct rove_cq *cq);

enum rove_cq_rearm_flags {
	/** Only waits, as rove_cq_arm_solicited() does. */
	ROVE_CQ_SOLICITED_ONLY = 1 << 0,
	/** The last notification was not passed on, so none has covered what the queue holds. */
	ROVE_CQ_UNREPORTED = 1 << 1,
};

/**
 * As rove_cq_arm(), but it replaces an earlier arming. It notifies at once if the queue holds a
 * completion that came after the last notification, as a ConnectX adapter does.
 *
 * Threads: worker.
 */
int rove_cq_rearm(struct rove_cq *cq, uint32_t flags);

/**
 * As rove_cq_arm(), for the next error or the next message sent with ROVE_SEND_SOLICITED.
 * Threads: worker.
 */
int rove_cq_arm_solicited(struct rove_cq *cq);

/** A few words for an enum rove_wc_status. Threads: any. */
const char *rove_wc_status_str(unsigned int status);

#endif
