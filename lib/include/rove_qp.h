/* SPDX-License-Identifier: BSD-3-Clause */
/** Queue pairs: creating and connecting them. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_QP_H
#define ROVE_QP_H

struct rove_qp;
struct rove_srq;
struct rove_xrcd;

enum rove_qp_type {
	ROVE_QPT_RC, /**< Reliable Connection */
	ROVE_QPT_UD, /**< Unreliable Datagram */
	/** Unreliable Connection: SENDs and WRITEs, of which any that meets loss is dropped. */
	ROVE_QPT_UC,
	ROVE_QPT_XRC_SEND, /**< The requester of an XRC connection. It has no receive queue. */
	ROVE_QPT_XRC_RECV, /**< Its target, which has no queues at all. See rove_xrc.h. */
};

enum rove_qp_flags {
	/** Every send request completes, whether or not it has ROVE_SEND_SIGNALED. */
	ROVE_QP_SIGNAL_ALL = 1 << 0,
	/**
	 * Acknowledge in the poll after the one that received, so that a reply posted in between
	 * leaves first. The program must go on polling after its last receive completion.
	 */
	ROVE_QP_REPLY_FIRST = 1 << 1,
	/**
	 * Ask for few acknowledgements but those of signalled requests. Signal the last request
	 * before a pause: else it is sent once more after the timeout, to get its acknowledgement.
	 */
	ROVE_QP_LAZY_ACKS = 1 << 2,
	/** Do not receive this QP's own multicast datagrams. */
	ROVE_QP_NO_OWN_MULTICAST = 1 << 3,
};

struct rove_qp_init_attr {
	size_t size;
	struct rove_cq *send_cq;
	struct rove_cq *recv_cq;
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline_data;
	uint32_t flags; /**< A set of enum rove_qp_flags. */
	uint32_t type;	/**< enum rove_qp_type */
	uint32_t reserved;
	struct rove_srq *srq; /**< If set, `max_recv_wr` and `max_recv_sge` are ignored. */
	void *context;	      /**< Comes back in the QP's events. */
	/**
	 * If set, each SEND arrives as a chain of this pool's mbufs, in its completion. Of a
	 * receive's list only the total length then counts, as that of the longest message. A
	 * datagram's ROVE_GRH_SIZE bytes lie in the headroom, just before the data.
	 */
	struct rte_mempool *mbuf_pool;
	/** For ROVE_QPT_XRC_RECV, which ignores the protection domain, the CQs and the sizes. */
	struct rove_xrcd *xrcd;
	const struct rove_allocator *allocator; /**< NULL for Rove's own. */
};

/**
 * Creates a QP in the RESET state.
 *
 * Threads: control.
 * @return 0; -EINVAL beyond the device's limits; -ENOSPC beyond max_qp.
 */
int rove_qp_create(struct rove_pd *pd, const struct rove_qp_init_attr *attr, struct rove_qp **qp);

/**
 * Sends any acknowledgement that is due, and frees the QP. Its requests do not complete.
 *
 * Threads: control.
 * @return 0; -EBUSY while it is attached to a multicast group.
 */
int rove_qp_destroy(struct rove_qp *qp);

/** Threads: any. */
uint32_t rove_qp_num(const struct rove_qp *qp);

/** The values are those of verbs. */
enum rove_qp_state {
	ROVE_QPS_RESET = 0,
	ROVE_QPS_INIT = 1, /**< Receives may be posted. */
	ROVE_QPS_RTR = 2,  /**< Ready to receive. */
	ROVE_QPS_RTS = 3,  /**< Ready to send. */
	ROVE_QPS_SQD = 4,  /**< Sends that have begun finish, and the others wait. */
	ROVE_QPS_SQE =
		5, /**< A UD or UC send has failed: sends are flushed, and receiving goes on. */
	ROVE_QPS_ERR = 6, /**< Every request completes with ROVE_WC_WR_FLUSH_ERR. */
};

/** An address vector: where packets go. */
struct rove_av {
	struct in6_addr dgid;
	uint32_t sgid_index;
	uint32_t flow_label;
	uint8_t hop_limit; /**< 0 means the route's, which is usually 64. */
	uint8_t traffic_class;
	uint8_t sl;	/**< 0 to 15. Its low three bits are the priority in a VLAN tag. */
	uint8_t worker; /**< For an address handle: the index of the worker whose QPs use it. */
	uint8_t reserved[4];
};

/** Which members of struct rove_qp_attr to apply. The values are those of verbs. */
enum rove_qp_attr_mask {
	ROVE_QP_STATE = 1 << 0,
	/** Asks for ROVE_EVENT_SQ_DRAINED. It has no member. */
	ROVE_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	ROVE_QP_ACCESS_FLAGS = 1 << 3,
	ROVE_QP_QKEY = 1 << 6,
	ROVE_QP_AV = 1 << 7,
	ROVE_QP_PATH_MTU = 1 << 8,
	ROVE_QP_TIMEOUT = 1 << 9,
	ROVE_QP_RETRY_CNT = 1 << 10,
	ROVE_QP_RNR_RETRY = 1 << 11,
	ROVE_QP_RQ_PSN = 1 << 12,
	ROVE_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	ROVE_QP_MIN_RNR_TIMER = 1 << 15,
	ROVE_QP_SQ_PSN = 1 << 16,
	ROVE_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	ROVE_QP_DEST_QPN = 1 << 20,
	ROVE_QP_MODES = 1 << 30, /**< Rove's own. */
};

/** How a connection handles loss and congestion. The device's options can override these. */
enum rove_qp_modes {
	/**
	 * Resend only what is missing. This goes beyond RoCEv2: set it only if the peer is a Rove
	 * QP that has it too. The connection manager agrees on it by itself, and so do two Rove QPs
	 * that are never given ROVE_QP_MODES, when a packet is lost.
	 */
	ROVE_QP_SELECTIVE_RECOVERY = 1 << 0,
	/** Send no probes: without an ACK, retransmit only once `timeout` has passed. */
	ROVE_QP_FIXED_TIMER = 1 << 1,
	/** Never reduce the rate or the window, leave the ECN bits alone, and send no CNPs. */
	ROVE_QP_NO_CONGESTION_CONTROL = 1 << 2,
};

struct rove_qp_attr {
	size_t size;
	uint32_t state;	       /**< enum rove_qp_state */
	uint32_t access_flags; /**< What the peer may do: a set of enum rove_access. */
	struct rove_av av;
	uint32_t path_mtu; /**< In bytes: 256, 512, 1024, 2048 or 4096. */
	uint32_t dest_qp_num;
	uint32_t rq_psn;
	uint32_t sq_psn;       /**< Choose it at random. */
	uint8_t timeout;       /**< Resend after 4.096 us << timeout, up to 31. 0 means never. */
	uint8_t retry_cnt;     /**< Resends without progress, up to 7. */
	uint8_t rnr_retry;     /**< Resends to a peer with no receive posted. 7 means for ever. */
	uint8_t min_rnr_timer; /**< The delay to ask of the peer, coded as in verbs: 0 to 31. */
	uint32_t qkey;
	/** READs, atomics and flushes under way at once: from us, and from the peer. At first 0. */
	uint8_t max_rd_atomic;
	uint8_t max_dest_rd_atomic;
	uint8_t sq_draining; /**< From a query: 1 in SQD, until begun sends complete. */
	uint8_t reserved[5];
	uint32_t modes; /**< A set of enum rove_qp_modes. A query gives those in effect. */
	/** From a query: the smoothed round trip, or 0 before the first sample. */
	uint32_t round_trip_ns;
	uint32_t window_bytes;	  /**< From a query: the congestion window. */
	uint32_t rate_limit_mbps; /**< From a query: as of the last packet; 0 for none. */
};

/**
 * Changes a QP's state and attributes.
 *
 * | Transition    | RC needs                    | RC also takes                    | UD needs |
 * |---------------|-----------------------------|----------------------------------|----------|
 * | RESET to INIT | ACCESS_FLAGS                |                                  | QKEY     |
 * | INIT to INIT  |                             | ACCESS_FLAGS                     |          |
 * | INIT to RTR   | AV, PATH_MTU, DEST_QPN,     | ACCESS_FLAGS, MAX_DEST_RD_ATOMIC |          |
 * |               | RQ_PSN, MIN_RNR_TIMER       |                                  |          |
 * | RTR to RTS    | SQ_PSN, TIMEOUT, RETRY_CNT, | ACCESS_FLAGS, MIN_RNR_TIMER,     | SQ_PSN   |
 * |               | RNR_RETRY                   | MAX_QP_RD_ATOMIC                 |          |
 * | RTS to RTS    |                             | ACCESS_FLAGS, MIN_RNR_TIMER      |          |
 * | RTS to SQD    |                             | EN_SQD_ASYNC_NOTIFY, as UD does  |          |
 * | SQD to SQD    |                             | all but the PSNs, QPN and MTU    |          |
 * | SQD to RTS    |                             | ACCESS_FLAGS, MIN_RNR_TIMER      |          |
 *
 * UD also goes from SQE to RTS, and takes QKEY wherever RC takes ACCESS_FLAGS. Any state may go
 * to RESET or ERR. RC takes MODES on the way to INIT and to RTR.
 *
 * UC has RC's ACCESS_FLAGS, AV, PATH_MTU, DEST_QPN and PSNs and no others, and goes from SQE to
 * RTS. XRC takes all that RC does, but XRC_SEND needs no MIN_RNR_TIMER, and XRC_RECV no RETRY_CNT
 * or RNR_RETRY.
 *
 * It does not block: the peer's MAC address is resolved by later polls, and sends wait for it.
 *
 * Threads: control.
 * @return 0; -EINVAL for a wrong transition or attribute; -ENETUNREACH without a route.
 */
int rove_qp_modify(struct rove_qp *qp, const struct rove_qp_attr *attr, uint32_t mask);

/**
 * Fills as much of `attr` as its `size` says. The PSNs are the next to be used.
 * Threads: control.
 */
int rove_qp_query(const struct rove_qp *qp, struct rove_qp_attr *attr);

/**
 * Whether an RC QP's peer is a process on this host that exists but is not polling, as under a
 * debugger. The QP then waits without spending retries. Each call asks the peer, and a pause shows
 * once it has not answered for a second.
 *
 * Threads: control.
 * @return 1 or 0.
 */
int rove_qp_peer_is_paused(const struct rove_qp *qp);

/**
 * One line on why the QP is in ERR or SQE, with what was seen and the remedy; NULL in other
 * states. The text is also that of rove_last_error(), and lasts as long.
 *
 * Threads: control.
 */
const char *rove_qp_error(const struct rove_qp *qp);

#endif
