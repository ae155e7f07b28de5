/* SPDX-License-Identifier: BSD-3-Clause */
/** Work requests. Include <rove.h>. */
#ifndef ROVE_WR_H
#define ROVE_WR_H

struct rove_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

/** The values of these two enums are those of verbs. */
enum rove_wr_opcode {
	ROVE_WR_RDMA_WRITE = 0,
	ROVE_WR_RDMA_WRITE_WITH_IMM = 1,
	ROVE_WR_SEND = 2,
	ROVE_WR_SEND_WITH_IMM = 3,
};

enum rove_send_flags {
	ROVE_SEND_SIGNALED = 1 << 1,
	/** Copy the data during the call. Each `addr` is then a pointer, and no key is needed. */
	ROVE_SEND_INLINE = 1 << 3,
};

struct rove_send_wr {
	uint64_t wr_id;
	const struct rove_sge *sg_list;
	uint32_t num_sge;
	uint16_t opcode;   /**< enum rove_wr_opcode */
	uint16_t flags;	   /**< A set of enum rove_send_flags. */
	uint32_t imm_data; /**< In network byte order. */
	uint32_t rkey;
	uint64_t remote_addr;
	uint64_t reserved[3];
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
 * later request have completed. Keys are checked as packets are built, so a wrong one shows as
 * an error completion.
 *
 * @return The number posted, which is less than `count` if one was refused. If that was the
 * first: -ENOMEM when the queue is full, or else -EINVAL.
 */
int rove_post_send(struct rove_qp *qp, const struct rove_send_wr *wr, unsigned int count);

/** Posts `count` receive requests in order. It returns as rove_post_send() does. */
int rove_post_recv(struct rove_qp *qp, const struct rove_recv_wr *wr, unsigned int count);

#endif
