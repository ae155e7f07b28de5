/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Multi-packet receive queues. Each WQE is one large buffer, in which a frame takes as many strides
 * as it needs, so the adapter fetches one WQE for hundreds of frames. Frames are copied into
 * mbufs: a buffer is then free as soon as it has been read, and the mbufs are ordinary ones.
 */

#include <rte_malloc.h>

#include "rxq.h"

#define STRIDES (1U << MDV_RX_LOG_STRIDES)
#define STRIDE_BYTES (1U << MDV_RX_LOG_STRIDE_BYTES)
#define BUFFER_BYTES ((size_t)STRIDES * STRIDE_BYTES)
/* A descriptor stands for as much memory as an ordinary mbuf has. */
#define STRIDES_PER_DESC (RTE_MBUF_DEFAULT_DATAROOM / STRIDE_BYTES)
#define MIN_BUFFERS 4U

/*
 * A CQE's length also counts the strides taken. A filler CQE consumes the strides left at a
 * buffer's end when a frame does not fit them.
 */
#define LENGTH_MASK 0xffffU
#define STRIDES_SHIFT 16
#define STRIDES_MASK 0x3fffU
#define FILLER RTE_BIT32(31)

struct striding_wqe {
	struct mlx5_wqe_srq_next_seg unused;
	struct mlx5_wqe_data_seg buffer;
};

int
mdv_rx_striding_open(struct mdv_rxq *rxq)
{
	const struct mdv_window *window;

	rxq->wqe_count = RTE_MAX(rxq->mbuf_count * STRIDES_PER_DESC / STRIDES, MIN_BUFFERS);
	rxq->buffers = rte_malloc_socket("mlx5dv_rx_buffers", rxq->wqe_count * BUFFER_BYTES,
					 STRIDE_BYTES, rxq->socket);
	if (rxq->buffers == NULL)
		return -ENOMEM;
	mdv_mr_cache_init(&rxq->mrs, &rxq->port->mrs);
	window = mdv_mr_cache_find(&rxq->mrs, (uintptr_t)rxq->buffers,
				   rxq->wqe_count * BUFFER_BYTES);
	if (window == NULL)
		return -EFAULT;
	rxq->pool_lkey = window->lkey;
	return 0;
}

void
mdv_rx_striding_post(struct mdv_rxq *rxq)
{
	struct striding_wqe *wqes = (struct striding_wqe *)rxq->ring;

	for (uint32_t i = 0; i < rxq->wqe_count; i++) {
		wqes[i].buffer = (struct mlx5_wqe_data_seg){
			.byte_count = rte_cpu_to_be_32(BUFFER_BYTES),
			.lkey = rxq->pool_lkey,
			.addr = rte_cpu_to_be_64((uintptr_t)rxq->buffers + i * BUFFER_BYTES),
		};
	}
	rxq->stride = 0;
	rxq->posted = rxq->wqe_count;
	mdv_rx_publish(rxq);
}

static struct rte_mbuf *
allocate_chain(const struct mdv_rxq *rxq, uint32_t len)
{
	struct rte_mbuf *chain[MDV_RX_MAX_CHAIN] = {0};

	if (rte_mempool_get_bulk(rxq->pool, (void **)chain, (len - 1) / rxq->buffer_bytes + 1) != 0)
		return NULL;
	return mdv_rx_link(rxq, chain, len);
}

/* Copies the frame at the queue's position. NULL if the pool is empty. */
static inline struct rte_mbuf *
copy_frame(struct mdv_rxq *rxq, uint32_t len)
{
	const uint8_t *from = rxq->buffers + (rxq->consumed & (rxq->wqe_count - 1)) * BUFFER_BYTES +
			      rxq->stride * STRIDE_BYTES;
	struct rte_mbuf *head;

	if (likely(len <= rxq->buffer_bytes)) {
		struct rte_mbuf *lone = rte_mbuf_raw_alloc(rxq->pool);

		head = lone != NULL ? mdv_rx_link(rxq, &lone, len) : NULL;
	} else {
		head = allocate_chain(rxq, len);
	}
	for (struct rte_mbuf *m = head; m != NULL; from += m->data_len, m = m->next)
		memcpy(rte_pktmbuf_mtod(m, void *), from, m->data_len);
	return head;
}

/* Takes one completion. Returns how many packets that gave, or -1 if it has to wait for mbufs. */
static inline int
take(struct mdv_rxq *rxq, const struct mdv_cqe *cqe, rte_be32_t length, rte_be32_t hash,
     struct rte_mbuf **packet)
{
	const uint32_t word = rte_be_to_cpu_32(length), len = word & LENGTH_MASK;
	int taken = 0;

	if (unlikely(word & FILLER)) {
		/* A filler has no frame. */
	} else if (unlikely(len > (uint32_t)rxq->buffer_bytes << rxq->log_chain)) {
		rxq->counters[MDV_RX_TOO_LONG]++;
	} else {
		*packet = copy_frame(rxq, len);
		if (unlikely(*packet == NULL)) {
			rxq->counters[MDV_RX_NO_MBUF]++;
			return -1;
		}
		mdv_rx_describe(rxq, cqe, hash, *packet);
		taken = 1;
	}
	rxq->stride += word >> STRIDES_SHIFT & STRIDES_MASK;
	if (rxq->stride >= STRIDES) {
		rxq->stride = 0;
		rxq->consumed++;
	}
	return taken;
}

uint16_t
mdv_rx_burst_striding(void *queue, struct rte_mbuf **pkts, uint16_t count)
{
	struct mdv_rxq *rxq = queue;
	const uint32_t start = rxq->cq.next;
	uint16_t got = 0;

	while (got < count && likely(rxq->running)) {
		const struct mdv_cqe *cqe;
		int taken = 0;

		if (rxq->session.left != 0) {
			const struct mdv_mini_cqe *mini = mdv_rx_session_minis(rxq);

			taken = take(rxq, &rxq->session.title, mini->length, mini->hash,
				     &pkts[got]);
			mdv_rx_session_advance(rxq, taken >= 0);
		} else if ((cqe = mdv_cq_peek(&rxq->cq, rxq->cq.next)) == NULL) {
			break;
		} else if (mdv_cqe_is_title(cqe)) {
			mdv_rx_session_open(rxq, cqe);
		} else if (likely(mdv_cqe_opcode(cqe) != MLX5_CQE_RESP_ERR)) {
			taken = take(rxq, cqe, cqe->length, cqe->hash, &pkts[got]);
			rxq->cq.next += taken >= 0;
		} else {
			mdv_rxq_recover(rxq, cqe);
			break;
		}
		if (unlikely(taken < 0))
			break;
		got += taken;
	}
	rxq->counters[MDV_RX_PACKETS] += got;
	/* This also orders the copies before the adapter's next use of their buffers. */
	if (rxq->cq.next != start)
		mdv_cq_release(&rxq->cq);
	if (likely(rxq->running) && rxq->posted != rxq->consumed + rxq->wqe_count) {
		rxq->posted = rxq->consumed + rxq->wqe_count;
		mdv_rx_publish(rxq);
	}
	return got;
}
