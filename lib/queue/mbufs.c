/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the mbuf chains of sends, and builds those of received messages. */

#include "queue/mbufs.h"

#include "diag/error.h"
#include "mem/mbuf.h"
#include "mem/reserve.h"

/* Longer than the longest RNR delay. */
#define PRIORITY_NS 1000000000

_Static_assert(RTE_PKTMBUF_HEADROOM >= ROVE_GRH_SIZE, "a datagram's GRH lies in the headroom");

int
rv_wqe_take_mbuf(const struct rv_wq *sq, struct rv_send_wqe *wqe, struct rte_mbuf *mbuf)
{
	uint64_t length = 0;

	if (unlikely(mbuf == NULL || sq->max_sge == 0))
		return rv_fail(
			EINVAL,
			"ROVE_SEND_MBUF needs an mbuf, and a QP with a max_send_sge of at least 1");
	for (struct rte_mbuf *segment = mbuf; segment != NULL; segment = segment->next)
		length += segment->data_len;
	if (unlikely(length != mbuf->pkt_len || length > RV_MAX_MESSAGE))
		return rv_fail(
			EINVAL,
			"an mbuf's pkt_len of %u must be the sum of its segments, and at most 2 GiB",
			mbuf->pkt_len);
	wqe->sge[0].addr = (uintptr_t)mbuf;
	wqe->length = length;
	wqe->flags |= RV_SEND_EXTBUF;
	return 0;
}

const uint8_t *
rv_wqe_read_mbuf(const struct rv_send_wqe *wqe, uint32_t offset, uint32_t len, uint8_t *bounce,
		 struct rte_mbuf **found)
{
	struct rte_mbuf *segment = rv_wqe_mbuf(wqe);
	uint32_t within = offset;

	for (; within >= segment->data_len && segment->next != NULL; segment = segment->next)
		within -= segment->data_len;
	*found = likely(within + len <= segment->data_len) ? segment : NULL;
	if (*found != NULL)
		return rte_pktmbuf_mtod_offset(segment, const uint8_t *, within);
	return rte_pktmbuf_read(rv_wqe_mbuf(wqe), offset, len, bounce);
}

/*
 * Takes the mbuf that holds `payload` out of the burst, if it is from `pool` and nothing else
 * refers to it. Frames are processed in order, so the search starts after the last mbuf that was
 * found.
 */
static struct rte_mbuf *
take_received(struct rv_rx_burst *burst, const struct rte_mempool *pool, const uint8_t *payload)
{
	for (unsigned int i = burst->searched; i < burst->count; i++) {
		struct rte_mbuf *mbuf = burst->mbufs[i];

		if ((uintptr_t)payload - rte_pktmbuf_mtod(mbuf, uintptr_t) >= mbuf->data_len)
			continue;
		burst->searched = i + 1;
		if (!rv_mbuf_is_simple(mbuf, pool))
			return NULL;
		burst->mbufs[i] = NULL;
		return mbuf;
	}
	return NULL;
}

/* An mbuf from any pool but the link's own may be one that the port or the program needs back. */
struct rte_mbuf *
rv_rx_burst_keep(struct rv_rx_burst *burst, const uint8_t *payload)
{
	struct rte_mbuf *mbuf = NULL;

	if (burst->own_pool != NULL && burst->kept_count < RV_MOST_KEPT)
		mbuf = burst->take_from_ring != NULL ?
			       burst->take_from_ring(burst, payload) :
			       take_received(burst, burst->own_pool, payload);
	burst->kept_count += mbuf != NULL;
	return mbuf;
}

/* Returns the packet's own mbuf, trimmed to its payload, or NULL. */
static struct rte_mbuf *
take_payload(struct rv_qp *qp, const struct rv_packet *packet)
{
	struct rv_rx_burst *burst = qp->ctx->rx_burst;
	struct rte_mbuf *mbuf;

	if (burst == NULL || burst->own_pool != NULL ||
	    (mbuf = take_received(burst, qp->mbuf_pool, packet->payload)) == NULL)
		return NULL;
	rte_pktmbuf_reset(mbuf);
	mbuf->data_off = packet->payload - (const uint8_t *)mbuf->buf_addr;
	mbuf->pkt_len = mbuf->data_len = packet->payload_len;
	qp->ctx->counters[RV_RX_ZERO_COPY_PACKETS]++;
	return mbuf;
}

int
rv_mbufs_check_pool(struct rte_mempool *pool)
{
	if (pool == NULL)
		return 0;
	if (rv_mbuf_pool_check(pool) < 0)
		return -EINVAL;
	if (rte_pktmbuf_data_room_size(pool) <= RTE_PKTMBUF_HEADROOM)
		return rv_fail(EINVAL, "the mbufs of a QP's pool must have room for data");
	return 0;
}

/* The first segment's counts are those of the whole chain. */
static struct rte_mbuf *
copy_payload(struct rte_mempool *pool, const uint8_t *payload, uint32_t len)
{
	struct rte_mbuf *first = NULL, **link = &first;
	uint32_t done = 0;

	do {
		struct rte_mbuf *segment = *link = rv_mbuf_alloc(pool);

		if (unlikely(segment == NULL)) {
			rv_message_free(first);
			return NULL;
		}
		segment->data_len = RTE_MIN(len - done, (uint32_t)rte_pktmbuf_tailroom(segment));
		memcpy(rte_pktmbuf_mtod(segment, void *), payload + done, segment->data_len);
		done += segment->data_len;
		first->nb_segs += segment != first;
		link = &segment->next;
	} while (done < len);
	first->pkt_len = len;
	return first;
}

/* The most mbufs that the message may need, capped at a quarter of the pool. */
static uint32_t
mbufs_for_message(const struct rv_qp *qp, uint32_t packet_len)
{
	uint32_t room = rte_pktmbuf_data_room_size(qp->mbuf_pool) - RTE_PKTMBUF_HEADROOM;
	uint64_t packets = rv_qp_oldest_recv(qp)->length / packet_len + 1;

	return RTE_MIN(packets * ((packet_len - 1) / room + 1), (uint64_t)qp->mbuf_pool->size / 4);
}

/*
 * Received messages leave enough mbufs for the port to receive ACKs. Partial messages could still
 * fill the pool and deadlock, so when it has room for only one more, one QP at a time may go on.
 */
static bool
may_take_mbufs(struct rv_qp *qp, const struct rv_packet *packet)
{
	struct rv_ctx *ctx = qp->ctx;
	uint32_t floor = rv_reserve_floor(qp->reserve, qp->mbuf_pool);

	if (!(packet->flags & RV_OP_LAST)) {
		if (rv_pool_has_more_than(qp->mbuf_pool,
					  floor + mbufs_for_message(qp, packet->payload_len)))
			return true;
		if (ctx->favoured != NULL && ctx->favoured != qp && ctx->now < ctx->favoured_until)
			return false;
		ctx->favoured = qp;
		ctx->favoured_until = ctx->now + rv_ticks(ctx, PRIORITY_NS);
	}
	return floor == 0 || rv_pool_has_more_than(qp->mbuf_pool, floor);
}

int
rv_qp_add_payload(struct rv_qp *qp, const struct rv_packet *packet, bool last_reader)
{
	struct rte_mbuf *part = NULL, *message = qp->arriving;

	if (likely(may_take_mbufs(qp, packet))) {
		if (last_reader)
			part = take_payload(qp, packet);
		part = part ?: copy_payload(qp->mbuf_pool, packet->payload, packet->payload_len);
	}
	if (unlikely(part == NULL)) {
		qp->ctx->counters[RV_NO_MBUFS]++;
		return -ENOBUFS;
	}
	if (message == NULL) {
		qp->arriving = part;
	} else if (likely(message->nb_segs + part->nb_segs <= RTE_MBUF_MAX_NB_SEGS)) {
		qp->last_segment->next = part;
		message->nb_segs += part->nb_segs;
		message->pkt_len += part->pkt_len;
		part->nb_segs = 1;
	} else {
		rv_message_free(part);
		return -EMSGSIZE;
	}
	qp->last_segment = rte_pktmbuf_lastseg(part);
	return 0;
}

void
rv_qp_set_grh(struct rv_qp *qp, const uint8_t *grh)
{
	memcpy(rte_pktmbuf_mtod(qp->arriving, uint8_t *) - ROVE_GRH_SIZE, grh, ROVE_GRH_SIZE);
}

void
rv_message_free(struct rte_mbuf *message)
{
	if (message != NULL)
		rv_mbuf_free(message);
}
