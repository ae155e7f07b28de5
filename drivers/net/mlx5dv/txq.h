/* SPDX-License-Identifier: BSD-3-Clause */
/* A transmit queue: the send ring, and the mbufs that the adapter has not yet completed. */

#ifndef MDV_TXQ_H
#define MDV_TXQ_H

#include "cq.h"
#include "port.h"

#define MDV_TX_MIN_DESC 64
#define MDV_TX_MAX_DESC 8192
#define MDV_TX_DEFAULT_DESC 1024
#define MDV_TX_DEFAULT_SIGNAL_EVERY 32
/* With the longest minimum inline, a chain of this many still fits a WQE. */
#define MDV_TX_MAX_CHAIN 48
#define MDV_TX_MAX_INLINE 256
#define MDV_TX_MAX_TSO_HEADER 192
/* A packet with one of these needs a plan, and a WQE of its own. */
#define MDV_TX_PLANNED_FLAGS                                                      \
	(RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_TUNNEL_MASK | \
	 RTE_MBUF_F_TX_OUTER_IP_CKSUM)

/* How a packet's offloads appear in its WQE. */
struct mdv_tx_plan {
	uint32_t parser_offsets;
	uint8_t checksums;
	uint8_t parser_flags;
	uint16_t mss;	     /* 0 without segmentation. */
	uint16_t header_len; /* Bytes of the mbuf that have to be inline: with an MSS, no more. */
	uint16_t tag_len;    /* Bytes that the driver inserts among those. */
};

/* A WQE that asked for a completion, and so how far both rings are free once that comes. */
struct mdv_tx_mark {
	uint16_t blocks;
	uint16_t mbufs;
};

/* The multi-packet WQE at the head, while the application builds frames in it. */
struct mdv_tx_direct {
	uint8_t *next; /* Where the next inline segment goes, or NULL if no WQE is open. */
	uint32_t room;
	uint32_t wqes; /* Committed since the last doorbell. */
};

/* The indexes run freely, and wrap as the adapter's 16-bit WQE counter does. */
struct mdv_txq {
	uint8_t *ring;
	uint8_t *ring_end;
	struct mdv_tx_mark *marks; /* By the first block of the WQE. */
	struct mdv_tx_mark head;   /* Posted. */
	struct mdv_tx_mark asked;  /* Covered by a request for a completion. */
	struct mdv_tx_mark tail;   /* Completed. */
	uint16_t last_wqe;
	uint16_t block_count;
	uint16_t mbuf_count;
	uint16_t signal_every;
	uint16_t max_frame;
	uint16_t min_inline;
	uint16_t burst_inline; /* Frames up to this long are copied into the WQE. */
	uint16_t lone_inline;  /* The same for a burst of one. */
	bool multi_packet;
	bool fast_free;
	bool running;
	uint32_t qpn_shifted;
	uint64_t offload_flags; /* The ol_flags that this queue acts on. */
	struct mdv_tx_direct direct;

	volatile rte_be32_t *record;
	uint8_t *doorbell;
	uint32_t doorbell_offset;
	uint32_t doorbell_stride; /* BlueFlame has two buffers, which are used alternately. */
	uint32_t blueflame_bytes; /* 0 if WQEs are not to be written there. */

	uint64_t counters[MDV_TX_COUNTERS];
	struct mdv_cq cq;
	struct mdv_mr_cache mrs;

	struct mdv_port *port;
	struct ibv_td *thread_domain;
	struct ibv_pd *parent_domain;
	struct ibv_qp *qp;
	uint32_t sqn;
	uint16_t index;
	int socket;
	struct rte_eth_txconf conf;
	uint64_t counters_at_reset[MDV_TX_COUNTERS];

	struct rte_mbuf *mbufs[] __rte_cache_aligned; /* One entry for each segment. */
};

static inline struct mdv_wqe *
mdv_txq_wqe(const struct mdv_txq *txq, uint16_t block)
{
	return (struct mdv_wqe *)(txq->ring + (block & (txq->block_count - 1)) * MDV_BLOCK_BYTES);
}

/* Brings an address that ran over the end of the ring back into it. */
static inline void *
mdv_txq_wrap(const struct mdv_txq *txq, void *at)
{
	return (uint8_t *)at < txq->ring_end ? at : txq->ring + ((uint8_t *)at - txq->ring_end);
}

/* The size of a WQE with this much inline data, and this many pointers. */
static inline unsigned int
mdv_tx_wqe_segs(uint32_t inline_len, unsigned int pointers)
{
	return (offsetof(struct mdv_wqe, inline_data) + inline_len + MDV_SEG_BYTES - 1) /
		       MDV_SEG_BYTES +
	       pointers;
}

static inline uint8_t
mdv_tx_checksums(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_IP_CKSUM ? MLX5_ETH_WQE_L3_CSUM : 0) |
	       (flags & RTE_MBUF_F_TX_L4_MASK ? MLX5_ETH_WQE_L4_CSUM : 0);
}

static inline bool
mdv_tx_plan_fits_mtu(const struct mdv_txq *txq, const struct mdv_tx_plan *plan, uint32_t len)
{
	if (plan->mss != 0)
		len = RTE_MIN(len, (uint32_t)plan->header_len + plan->mss);
	return len >= RTE_ETHER_HDR_LEN && len + plan->tag_len <= txq->max_frame;
}

/* The frames that segmentation adds to the first. Each repeats the header. */
static inline uint32_t
mdv_tx_extra_frames(uint32_t payload, uint16_t mss)
{
	return mss != 0 ? (payload - 1) / mss : 0;
}

/* txq.c */
int mdv_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t desc, unsigned int socket,
		       const struct rte_eth_txconf *conf);
void mdv_tx_queue_release(struct rte_eth_dev *dev, uint16_t index);
int mdv_tx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int mdv_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index);
void mdv_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info);
int mdv_tx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode);
/* The adapter's objects exist while the port is started. Close even if opening fails. */
int mdv_txq_open(struct mdv_txq *txq);
void mdv_txq_close(struct mdv_txq *txq);
void mdv_txq_recover(struct mdv_txq *txq, const struct mdv_cqe *error);

/* tx.c */
uint16_t mdv_tx_burst(void *queue, struct rte_mbuf **pkts, uint16_t count);
int mdv_tx_done_cleanup(void *queue, uint32_t wanted);

/* tx_direct.c */
/* Commits the WQE that the application is filling, if there is one. */
void mdv_tx_direct_close(struct mdv_txq *txq);

/* tx_offload.c */
uint64_t mdv_tx_offload_flags(uint64_t offloads);
/* Completes a plan that has the checksums of mdv_tx_checksums(). Returns a negative errno. */
int mdv_tx_plan_offloads(const struct mdv_txq *txq, const struct rte_mbuf *m,
			 struct mdv_tx_plan *plan);
uint16_t mdv_tx_prepare(void *queue, struct rte_mbuf **pkts, uint16_t count);

/* tx_complete.c */
void mdv_tx_retire(struct mdv_txq *txq, const struct mdv_cqe *cqe);
void mdv_tx_free_until(struct mdv_txq *txq, uint16_t end);
int mdv_tx_descriptor_status(void *queue, uint16_t offset);

/* How far a CQE frees the rings. An error frees everything, since the queue is then reset. */
static inline struct mdv_tx_mark
mdv_tx_completed_mark(const struct mdv_txq *txq, const struct mdv_cqe *cqe)
{
	if (unlikely(mdv_cqe_opcode(cqe) != MLX5_CQE_REQ))
		return txq->head;
	return txq->marks[rte_be_to_cpu_16(cqe->wqe_index) & (txq->block_count - 1)];
}

static inline void
mdv_tx_complete(struct mdv_txq *txq)
{
	const struct mdv_cqe *cqe;

	while (txq->running && (cqe = mdv_cq_peek(&txq->cq, txq->cq.next)) != NULL)
		mdv_tx_retire(txq, cqe);
}

#endif
