/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receive burst for frames of one buffer from a pool with one key. It fills an mbuf with two
 * 16-byte stores.
 */

#include "rxq.h"
#include "vector.h"

/* The first store: data_off, refcnt, nb_segs and port, then ol_flags. */
#define STATE_OFFSET offsetof(struct rte_mbuf, data_off)
/* The second store: the fields from packet_type on, one in each lane. */
#define FIELDS_OFFSET offsetof(struct rte_mbuf, packet_type)
enum {
	LANE_TYPE,
	LANE_LENGTH,
	LANE_LENGTH_AND_VLAN,
	LANE_HASH
};

static_assert(offsetof(struct rte_mbuf, ol_flags) == STATE_OFFSET + 8 &&
		      offsetof(struct rte_mbuf, pkt_len) == FIELDS_OFFSET + 4 &&
		      offsetof(struct rte_mbuf, data_len) == FIELDS_OFFSET + 8 &&
		      offsetof(struct rte_mbuf, vlan_tci) == FIELDS_OFFSET + 10 &&
		      offsetof(struct rte_mbuf, hash) == FIELDS_OFFSET + 12,
	      "mbuf layout");

static inline void
fill_mbuf(struct rte_mbuf *m, u64x2 state, u32x4 fields)
{
	memcpy(RTE_PTR_ADD(m, STATE_OFFSET), &state, sizeof(state));
	memcpy(RTE_PTR_ADD(m, FIELDS_OFFSET), &fields, sizeof(fields));
}

static inline bool
group_is_ready(const struct mdv_cqe *cqes, uint8_t op_own)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < MDV_GROUP; i++)
		if (mdv_cqe_op_own(&cqes[i]) != op_own)
			return false;
	return true;
}

/* Counts the ordinary CQEs that are ready, so that one barrier serves them all. */
static inline unsigned int
count_plain(const struct mdv_cq *cq, uint32_t index, unsigned int limit)
{
	const uint8_t wanted = MLX5_CQE_RESP_SEND << MDV_CQE_OPCODE_SHIFT | mdv_cq_owner(cq, index);
	const struct mdv_cqe *cqes = mdv_cq_slot(cq, index);
	unsigned int ready = 0;

	while (ready + MDV_GROUP <= limit && group_is_ready(&cqes[ready], wanted))
		ready += MDV_GROUP;
	while (ready < limit && mdv_cqe_op_own(&cqes[ready]) == wanted)
		ready++;
	/* Load to load: the owner bits are read before the rest of the CQEs, and the packets. */
	rte_io_rmb();
	return ready;
}

static inline void
take_plain(struct mdv_rxq *rxq, struct rte_mbuf **mbufs, struct rte_mbuf **pkts, size_t count)
{
	const struct mdv_cqe *cqe = mdv_cq_slot(&rxq->cq, rxq->cq.next);
	const uint64_t rearm = rxq->rearm, flags_kept = rxq->flags_kept;
	rte_be32_t flow_tags = 0;
	u32x4 sums = {0};

	for (size_t i = 0; i < count; i++, cqe++) {
		struct mdv_ptype ptype = mdv_ptype_of(cqe);
		struct rte_mbuf *m = pkts[i] = mbufs[i];
		uint32_t headers_and_vlan;
		u32x4 raw, fields;

		memcpy(&headers_and_vlan, &cqe->headers, sizeof(headers_and_vlan));
		raw = (u32x4){cqe->hash, cqe->length, headers_and_vlan, ptype.packet_type};
		fields = PICK(raw, 12, 13, 14, 15, 7, 6, 5, 4, 7, 6, 11, 10, 3, 2, 1, 0);
		fill_mbuf(m, (u64x2){rearm, ptype.flags & flags_kept}, fields);
		sums += fields;
		flow_tags |= cqe->flow_tag;
	}
	if (unlikely(mdv_rx_may_have_flow_results(rxq, flow_tags)))
		for (size_t i = 0; i < count; i++)
			mdv_rx_add_flow_results(cqe - count + i, pkts[i]);
	rxq->cq.next += count;
	rxq->counters[MDV_RX_BYTES] += sums[LANE_LENGTH];
}

/* Returns the sums of the mini CQEs' lanes. */
static __rte_always_inline u32x4
take_minis(const struct mdv_mini_cqe *minis, struct mdv_cqe *slots, struct rte_mbuf **mbufs,
	   struct rte_mbuf **pkts, size_t count, u64x2 state, u32x4 shared)
{
	u32x4 sums = {0};

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *m = pkts[i] = mbufs[i];
		uint64_t mini;
		u32x4 own;

		memcpy(&mini, &minis[i], sizeof(mini));
		own = PICK(((u64x2){mini, 0}), Z, Z, Z, Z, 7, 6, 5, 4, 7, 6, Z, Z, 3, 2, 1, 0);
		sums += own;
		fill_mbuf(m, state, own | shared);
		/* As in mdv_cq_skip(), but these slots are known not to wrap. */
		slots[i].op_own = MDV_CQE_INVALIDATED;
	}
	return sums;
}

/* Everything but the length and the hash comes from the title, and is worked out once. */
static inline void
take_compressed(struct mdv_rxq *rxq, struct rte_mbuf **mbufs, struct rte_mbuf **pkts, size_t count)
{
	const struct mdv_cqe *title = &rxq->session.title;
	const struct mdv_ptype ptype = mdv_ptype_of(title);
	const u64x2 state = {rxq->rearm, ptype.flags & rxq->flags_kept};
	const u32x4 shared = {ptype.packet_type, 0,
			      (uint32_t)rte_be_to_cpu_16(title->vlan_tci) << 16, 0};
	u32x4 sums = {0};

	for (size_t done = 0, part; done < count; done += part) {
		const struct mdv_mini_cqe *minis = mdv_rx_session_minis(rxq);
		struct mdv_cqe *slots = mdv_cq_slot(&rxq->cq, rxq->cq.next);

		part = RTE_MIN(count - done,
			       MDV_MINIS_PER_SLOT - rxq->session.position % MDV_MINIS_PER_SLOT);
		/* A whole array gets a copy of the loop that has no tests. */
		if (likely(part == MDV_MINIS_PER_SLOT))
			sums += take_minis(minis, slots, &mbufs[done], &pkts[done],
					   MDV_MINIS_PER_SLOT, state, shared);
		else
			sums += take_minis(minis, slots, &mbufs[done], &pkts[done], part, state,
					   shared);
		rxq->cq.next += part;
		rxq->session.position += part;
	}
	rxq->session.left -= count;
	rxq->counters[MDV_RX_BYTES] += sums[LANE_LENGTH];
	if (unlikely(mdv_rx_may_have_flow_results(rxq, title->flow_tag)))
		for (size_t i = 0; i < count; i++)
			mdv_rx_add_flow_results(title, pkts[i]);
}

/* A buffer lies at a fixed distance from its mbuf, so posting it does not touch the mbuf. */
static inline void
refill(struct mdv_rxq *rxq)
{
	const uintptr_t data_offset = rxq->data_offset;

	while (rxq->consumed + rxq->wqe_count - rxq->posted >= MDV_RX_REFILL) {
		unsigned int first = rxq->posted & (rxq->wqe_count - 1);
		struct mlx5_wqe_data_seg *segs = &rxq->ring[first];
		struct rte_mbuf **mbufs = &rxq->mbufs[first];

		if (unlikely(rte_mempool_get_bulk(rxq->pool, (void **)mbufs, MDV_RX_REFILL) != 0)) {
			rxq->counters[MDV_RX_NO_MBUF] += MDV_RX_REFILL;
			return;
		}
#pragma GCC unroll 8
		for (unsigned int i = 0; i < MDV_RX_REFILL; i++)
			segs[i].addr = rte_cpu_to_be_64((uintptr_t)mbufs[i] + data_offset);
		rxq->posted += MDV_RX_REFILL;
		mdv_rx_publish(rxq);
	}
}

uint16_t
mdv_rx_burst_vector(void *queue, struct rte_mbuf **pkts, uint16_t count)
{
	struct mdv_rxq *rxq = queue;
	const uint32_t start = rxq->cq.next;
	unsigned int got = 0;

	if (unlikely(!rxq->running))
		return 0;
	while (got < count) {
		unsigned int first = rxq->consumed & (rxq->wqe_count - 1);
		unsigned int run = RTE_MIN(count - got, rxq->wqe_count - first);
		const struct mdv_cqe *cqe;

		/* A run ends where either ring does. After a reset those are different places. */
		run = RTE_MIN(run, rxq->cq.size - (rxq->cq.next & (rxq->cq.size - 1)));
		if (rxq->session.left != 0) {
			run = RTE_MIN(run, rxq->session.left);
			take_compressed(rxq, &rxq->mbufs[first], &pkts[got], run);
		} else if ((cqe = mdv_cq_peek(&rxq->cq, rxq->cq.next)) == NULL) {
			break;
		} else if (mdv_cqe_is_title(cqe)) {
			mdv_rx_session_open(rxq, cqe);
			continue;
		} else if (likely(mdv_cqe_opcode(cqe) != MLX5_CQE_RESP_ERR)) {
			run = 1 + count_plain(&rxq->cq, rxq->cq.next + 1, run - 1);
			take_plain(rxq, &rxq->mbufs[first], &pkts[got], run);
		} else {
			if (!mdv_rx_take_error(rxq, cqe))
				break;
			continue;
		}
		rxq->consumed += run;
		got += run;
	}
	rxq->counters[MDV_RX_PACKETS] += got;
	if (rxq->cq.next != start)
		mdv_cq_release(&rxq->cq);
	if (likely(rxq->running))
		refill(rxq);
	return got;
}
