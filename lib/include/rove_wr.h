/* SPDX-License-Identifier: BSD-3-Clause */
/** Work requests. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_WR_H
#define ROVE_WR_H

struct rove_ah;

/** The values of these four enums are those of verbs. */
enum rove_wr_opcode {
	ROVE_WR_RDMA_WRITE = 0,
	ROVE_WR_RDMA_WRITE_WITH_IMM = 1,
	ROVE_WR_SEND = 2,
	ROVE_WR_SEND_WITH_IMM = 3,
	ROVE_WR_RDMA_READ = 4,
	/**
	 * These two need a list of 8 bytes, which gets the old value in the host's byte order. Any
	 * other length completes with ROVE_WC_LOC_LEN_ERR.
	 */
	ROVE_WR_ATOMIC_CMP_AND_SWP = 5,
	ROVE_WR_ATOMIC_FETCH_AND_ADD = 6,
	/** These two take no list, send nothing, and run after all earlier requests complete. */
	ROVE_WR_LOCAL_INV = 7,
	ROVE_WR_BIND_MW = 8,
	ROVE_WR_SEND_WITH_INV = 9,
	/** These two take no list. An ATOMIC WRITE stores `atomic.swap`. */
	ROVE_WR_FLUSH = 14,
	ROVE_WR_ATOMIC_WRITE = 15,
};

enum rove_send_flags {
	/** Wait until all earlier READs and atomics have completed. */
	ROVE_SEND_FENCE = 1 << 0,
	ROVE_SEND_SIGNALED = 1 << 1,
	ROVE_SEND_SOLICITED = 1 << 2,
	/** Copy the data during the call. Each `addr` is then a pointer, and no key is needed. */
	ROVE_SEND_INLINE = 1 << 3,
	/**
	 * The data of a SEND or WRITE is the chain `mbuf`, and needs no key. Once it is posted,
	 * Rove frees it when the request ends, in whatever way. It must not change until then.
	 */
	ROVE_SEND_MBUF = 1 << 8,
	/** On the first request of a burst: if any request is refused, none is posted. */
	ROVE_SEND_ALL_OR_NONE = 1 << 9,
};

enum rove_flush_type {
	ROVE_FLUSH_GLOBAL = 1 << 0,
	ROVE_FLUSH_PERSISTENT = 1 << 1,
};

enum rove_flush_level {
	ROVE_FLUSH_RANGE = 0,
	ROVE_FLUSH_MR = 1,
};

struct rove_wr_atomic {
	uint64_t compare_add;
	uint64_t swap;
};

struct rove_wr_flush {
	uint32_t length;
	uint8_t type;  /**< A set of enum rove_flush_type. */
	uint8_t level; /**< enum rove_flush_level */
};

/**
 * A bind names its window by the request's `rkey`: rove_mw_rkey() with any low byte, which becomes
 * the window's key. The window starts at `remote_addr`, an address in the region.
 */
struct rove_wr_bind {
	uint64_t length; /**< 0 unbinds a window of type 1. */
	uint32_t lkey;	 /**< The region's. */
	uint32_t access; /**< A set of enum rove_access. */
};

/** A datagram carries at most the device's max_path_mtu. */
struct rove_wr_ud {
	struct rove_ah *ah;
	uint32_t remote_qpn;
	uint32_t remote_qkey; /**< With its top bit set, the QP's own is sent. */
};

struct rove_send_wr {
	uint64_t wr_id;
	union {
		const struct rove_sge *sg_list;
		/**
		 * Only with ROVE_SEND_MBUF. Without that flag Rove takes it for `sg_list`, and
		 * cannot tell: a `num_sge` of 0 then sends an empty message, and the mbuf is never
		 * freed.
		 */
		struct rte_mbuf *mbuf;
	};
	uint32_t num_sge;
	uint16_t opcode; /**< enum rove_wr_opcode */
	uint16_t flags;	 /**< A set of enum rove_send_flags. */
	union {
		uint32_t imm_data; /**< In network byte order. */
		uint32_t invalidate_rkey;
	};
	uint32_t rkey;
	uint64_t remote_addr;
	union {
		struct rove_wr_atomic atomic;
		struct rove_wr_flush flush;
		struct rove_wr_bind bind;
		struct rove_wr_ud ud;
		uint64_t reserved[2];
	};
	uint32_t remote_srqn; /**< On an XRC QP: the peer's rove_srq_num(). */
	uint32_t reserved2;
};

struct rove_recv_wr {
	uint64_t wr_id;
	const struct rove_sge *sg_list;
	uint32_t num_sge;
	uint32_t reserved;
};

/**
 * Posts `count` send requests in order, and transmits the first burst of their packets.
 * The requests and their lists may be reused at once; the memory that they name, once they or a
 * later request have completed. An lkey is checked when its memory is used, so a wrong one shows as
 * an error completion: for a READ or an atomic, after the peer has executed it. An atomic's remote
 * address must be a multiple of 8.
 *
 * Threads: worker.
 * @return The number posted, which is less than `count` if one was refused. If that was the
 * first: -ENOMEM when the queue is full, or else -EINVAL.
 */
int rove_post_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count);

/**
 * As rove_post_send(), but the next rove_poll() or rove_flush() transmits, so that the requests of
 * several calls leave in one burst.
 *
 * Threads: worker.
 */
int rove_queue_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count);

/** How many more requests the send queue takes now. Threads: worker. */
uint32_t rove_qp_send_room(const struct rove_qp *qp);

/**
 * Posts `count` receive requests in order. It returns as rove_post_send() does.
 * Threads: worker.
 */
int rove_post_recv(struct rove_qp *qp, const struct rove_recv_wr *wr, unsigned int count);

#endif
