/* SPDX-License-Identifier: BSD-3-Clause */
/* A receive queue: the ring of posted buffers, and how its completions become mbuf fields. */

#ifndef MDV_RXQ_H
#define MDV_RXQ_H

#include <rte_mbuf_dyn.h>

#include "cq.h"
#include "port.h"

#define MDV_RX_MIN_DESC 64
#define MDV_RX_MAX_DESC 16384
#define MDV_RX_DEFAULT_DESC 1024
#define MDV_RX_MAX_CHAIN 32U
/* Buffers are posted this many at a time. */
#define MDV_RX_REFILL 32U
/* The strides of a multi-packet WQE. Every adapter with such WQEs supports these sizes. */
#define MDV_RX_LOG_STRIDES 9
#define MDV_RX_LOG_STRIDE_BYTES 8
#define MDV_RQ_INDEX_MASK 0xffffU

/* The compressed session being read. It is a copy, so that its slots can go back one by one. */
struct mdv_rx_session {
	uint32_t left;
	uint32_t position;
	struct mdv_mini_cqe minis[MDV_MINIS_PER_SLOT];
	struct mdv_cqe title;
};

struct mdv_rxq {
	struct mlx5_wqe_data_seg *ring;
	volatile rte_be32_t *record;
	struct rte_mempool *pool;
	uint32_t consumed; /* A free-running count of WQEs, as is "posted". */
	uint32_t posted;
	uint32_t wqe_count;
	uint32_t data_offset; /* From an mbuf to its data. */
	uint64_t rearm;	      /* data_off, refcnt, nb_segs and port of a fresh mbuf. */
	uint64_t flags_kept;  /* The ol_flags that this queue reports. */
	uint64_t flags_set;   /* The ol_flags that all its mbufs have. */
	uint64_t timestamp_flag;
	int timestamp_offset;
	uint16_t buffer_bytes;
	uint8_t log_chain; /* A frame may take 1 << log_chain mbufs, and a plain WQE has so many. */
	bool vector;
	bool direct;   /* It lends its buffers, and hands no mbufs over. */
	bool striding; /* Multi-packet WQEs. Their buffers are not mbufs. */
	bool running;
	bool sees_tunnels; /* A rule with inner RSS has steered to this queue. */
	uint32_t stride;   /* The next stride in the current buffer. */
	uint8_t *buffers;

	uint64_t counters[MDV_RX_COUNTERS];
	struct mdv_cq cq;
	struct mdv_rx_session session;
	struct mdv_mr_cache mrs;

	struct mdv_port *port;
	struct ibv_wq *wq;
	rte_be32_t pool_lkey; /* Meaningful if one_key. */
	bool one_key;
	uint32_t pool_chunks; /* Mempool chunks that the queue has registered itself. */
	int socket;
	uint16_t index;
	uint16_t mbuf_count;
	struct rte_eth_rxconf conf;
	uint64_t counters_at_reset[MDV_RX_COUNTERS];

	struct rte_mbuf *mbufs[] __rte_cache_aligned; /* One entry for each buffer of the ring. */
};

/* What a CQE says of a packet, in the mbuf's terms. */
struct mdv_ptype {
	uint32_t packet_type;
	uint32_t flags;
};

/* Indexed by the CQE's "headers" field. */
extern struct mdv_ptype mdv_ptypes[MDV_CQE_HEADERS_MASK + 1];

/* ptype.c */
const uint32_t *mdv_rx_packet_types(size_t *count);

/* rxq.c */
int mdv_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t desc, unsigned int socket,
		       const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
void mdv_rx_queue_release(struct rte_eth_dev *dev, uint16_t index);
int mdv_rx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int mdv_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index);
void mdv_rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info);
int mdv_rx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode);
int mdv_rxq_set_vlan_strip(struct mdv_rxq *rxq, bool on);
/* The adapter's objects exist while the port is started. Close even if opening fails. */
int mdv_rxq_open(struct mdv_rxq *rxq);
void mdv_rxq_close(struct mdv_rxq *rxq);
void mdv_rxq_recover(struct mdv_rxq *rxq, const struct mdv_cqe *error);

/* rx_interrupt.c */
int mdv_rx_interrupts_open(struct rte_eth_dev *dev);
void mdv_rx_interrupts_close(struct rte_eth_dev *dev);
int mdv_rx_interrupt_enable(struct rte_eth_dev *dev, uint16_t index);
int mdv_rx_interrupt_disable(struct rte_eth_dev *dev, uint16_t index);

/* rx.c */
uint16_t mdv_rx_burst(void *queue, struct rte_mbuf **pkts, uint16_t count);
void mdv_rx_refill(struct mdv_rxq *rxq);
bool mdv_rx_take_error(struct mdv_rxq *rxq, const struct mdv_cqe *cqe);
uint32_t mdv_rx_queue_count(void *queue);
int mdv_rx_descriptor_status(void *queue, uint16_t offset);

/* rx_striding.c */
/* Allocates and registers the buffers, and sets "wqe_count". */
int mdv_rx_striding_open(struct mdv_rxq *rxq);
void mdv_rx_striding_post(struct mdv_rxq *rxq);
uint16_t mdv_rx_burst_striding(void *queue, struct rte_mbuf **pkts, uint16_t count);

/* rx_vector.c */
uint16_t mdv_rx_burst_vector(void *queue, struct rte_mbuf **pkts, uint16_t count);

static inline struct mdv_ptype
mdv_ptype_of(const struct mdv_cqe *cqe)
{
	return mdv_ptypes[rte_be_to_cpu_16(cqe->headers) & MDV_CQE_HEADERS_MASK];
}

/* False if a CQE with this tag holds no rule's mark, and describes no tunnel. */
static inline bool
mdv_rx_may_have_flow_results(const struct mdv_rxq *rxq, rte_be32_t flow_tag)
{
	return (flow_tag & RTE_BE32(MDV_FLOW_TAG_MASK)) != 0 || rxq->sees_tunnels;
}

/* ptype.c. Adds the flow mark and tunnel type to an mbuf that is otherwise complete. */
void mdv_rx_add_flow_results(const struct mdv_cqe *cqe, struct rte_mbuf *m);

/* Makes a chain for "len" bytes from the first mbufs in "slots", and clears their slots. */
static inline struct rte_mbuf *
mdv_rx_link(const struct mdv_rxq *rxq, struct rte_mbuf **slots, uint32_t len)
{
	struct rte_mbuf *head = *slots, *m = head;

	head->pkt_len = len;
	for (;;) {
		*slots++ = NULL;
		memcpy(RTE_PTR_ADD(m, offsetof(struct rte_mbuf, data_off)), &rxq->rearm,
		       sizeof(rxq->rearm));
		m->ol_flags = rxq->flags_set;
		m->data_len = RTE_MIN(len, (uint32_t)rxq->buffer_bytes);
		len -= m->data_len;
		if (likely(len == 0))
			return head;
		head->nb_segs++;
		m = m->next = *slots;
	}
}

/* Fills in what the CQE says of a packet, and counts its bytes. */
static inline void
mdv_rx_describe(struct mdv_rxq *rxq, const struct mdv_cqe *cqe, rte_be32_t hash, struct rte_mbuf *m)
{
	struct mdv_ptype ptype = mdv_ptype_of(cqe);

	m->packet_type = ptype.packet_type;
	m->ol_flags |= (ptype.flags & rxq->flags_kept) | rxq->timestamp_flag;
	m->vlan_tci = rte_be_to_cpu_16(cqe->vlan_tci);
	m->hash.rss = rte_be_to_cpu_32(hash);
	if (rxq->timestamp_flag != 0)
		*RTE_MBUF_DYNFIELD(m, rxq->timestamp_offset, rte_mbuf_timestamp_t *) =
			rte_be_to_cpu_64(cqe->timestamp);
	if (mdv_rx_may_have_flow_results(rxq, cqe->flow_tag))
		mdv_rx_add_flow_results(cqe, m);
	rxq->counters[MDV_RX_BYTES] += m->pkt_len;
}

static inline void
mdv_rx_session_open(struct mdv_rxq *rxq, const struct mdv_cqe *title)
{
	rxq->session.title = *title;
	rxq->session.left = rte_be_to_cpu_32(title->length);
	rxq->session.position = 0;
}

/* The mini CQEs from the session's position to the end of their array. */
static inline const struct mdv_mini_cqe *
mdv_rx_session_minis(struct mdv_rxq *rxq)
{
	struct mdv_rx_session *session = &rxq->session;

	/* Each array lies in the slot of its first packet, but the title has the first slot. */
	if (session->position % MDV_MINIS_PER_SLOT == 0)
		memcpy(session->minis,
		       mdv_cq_slot(&rxq->cq, rxq->cq.next + (session->position == 0)),
		       sizeof(session->minis));
	return &session->minis[session->position % MDV_MINIS_PER_SLOT];
}

static inline void
mdv_rx_session_advance(struct mdv_rxq *rxq, uint32_t packets)
{
	mdv_cq_skip(&rxq->cq, packets);
	rxq->session.position += packets;
	rxq->session.left -= packets;
}

/* Hands the adapter the WQEs up to "posted". */
static inline void
mdv_rx_publish(struct mdv_rxq *rxq)
{
	/*
	 * Store to store: the WQEs are in memory before the record covers them, and so is the CQ's
	 * record, or their completions could overrun the CQ.
	 */
	rte_io_wmb();
	*rxq->record = rte_cpu_to_be_32(rxq->posted & MDV_RQ_INDEX_MASK);
}

#endif
