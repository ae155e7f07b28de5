/* SPDX-License-Identifier: BSD-3-Clause */
/* The transmit burst: turns mbufs into WQEs, and rings the doorbell once for all of them. */

#include <rte_flow.h>

#include "tx_wqe.h"
#include "vector.h"

/* Longer WQEs save little more, and delay the completions that free the mbufs. */
#define MAX_PACKETS_PER_WQE 32U

/* What a multi-packet WQE has to look at in each packet. Each includes those before it. */
enum variant {
	PLAIN,
	WITH_OFFLOADS,
	WITH_METADATA,
	WITH_INLINE
};

static inline unsigned int
free_mbufs(const struct mdv_txq *txq)
{
	return txq->mbuf_count - (uint16_t)(txq->head.mbufs - txq->tail.mbufs);
}

static inline uint32_t
metadata_of(const struct rte_mbuf *m)
{
	return m->ol_flags & RTE_MBUF_DYNFLAG_TX_METADATA ? *RTE_FLOW_DYNF_METADATA(m) : 0;
}

static inline void
write_data_seg(struct mlx5_wqe_data_seg *seg, uintptr_t addr, uint32_t len, rte_be32_t lkey)
{
	seg->byte_count = rte_cpu_to_be_32(len);
	seg->lkey = lkey;
	seg->addr = rte_cpu_to_be_64(addr);
}

/* What the packets of one multi-packet WQE have in common. */
struct batch {
	uint64_t flags_mask;
	uint64_t flags;
	uint32_t metadata;
	uint32_t max_frame;
};

static __rte_always_inline bool
belongs(const struct batch *batch, const struct rte_mbuf *m, enum variant variant)
{
	return likely(m->nb_segs == 1) && likely(m->pkt_len == m->data_len) &&
	       (variant < WITH_OFFLOADS ||
		likely((m->ol_flags & batch->flags_mask) == batch->flags)) &&
	       (variant < WITH_METADATA || likely(metadata_of(m) == batch->metadata));
}

/*
 * Writes data segments for whole groups of packets, and stops before a group that needs per-packet
 * checks. Returns the number of packets, and sets "bytes" to their length. Each packet is one
 * vector: its length, its key and its address. Less the lowest values allowed, no lane may exceed
 * its limit, so one maximum checks both that the length is valid and that the key covers the frame.
 */
static __rte_always_inline size_t
write_data_seg_groups(const struct batch *batch, const struct mdv_window *window,
		      struct rte_mbuf **pkts, size_t count, struct mlx5_wqe_data_seg *segs,
		      struct rte_mbuf **held, size_t *bytes, enum variant variant)
{
	/* A lane has 32 bits, so a larger window is cut to the part around the first packet. */
	const uintptr_t first = rte_pktmbuf_mtod(pkts[0], uintptr_t);
	const uintptr_t start = first - RTE_MIN(first - window->start, (uintptr_t)INT32_MAX);
	const uint32_t size = RTE_MIN(window->end - start, (uintptr_t)UINT32_MAX);
	const u64x2 lowest = {RTE_ETHER_HDR_LEN, start};
	const u32x4 limits = {batch->max_frame - RTE_ETHER_HDR_LEN, UINT32_MAX,
			      size - batch->max_frame, 0};
	u32x4 packet = {0, window->lkey, 0, 0}, sums = {0}, highest = limits;
	size_t done;

	if (unlikely(size < batch->max_frame))
		return 0;
	for (done = 0; done + MDV_GROUP <= count; done += MDV_GROUP) {
		u32x4 group_sums = sums;

#pragma GCC unroll 8
		for (size_t i = 0; i < MDV_GROUP; i++) {
			struct rte_mbuf *m = held[done + i] = pkts[done + i];
			u64x2 halves;
			u32x4 seg;

			if (!belongs(batch, m, variant))
				goto out;
			packet[0] = m->data_len;
			halves = (u64x2)packet;
			halves[1] = rte_pktmbuf_mtod(m, uintptr_t);
			packet = (u32x4)halves;
			highest = mdv_lanes_max(highest, (u32x4)(halves - lowest));
			group_sums += packet;
			seg = PICK(packet, 3, 2, 1, 0, 4, 5, 6, 7, 15, 14, 13, 12, 11, 10, 9, 8);
			memcpy(&segs[done + i], &seg, sizeof(seg));
		}
		if (unlikely(!mdv_lanes_equal(highest, limits)))
			break;
		sums = group_sums;
	}
out:
	*bytes = sums[0];
	return done;
}

/*
 * Puts as many leading packets as it can into one multi-packet WQE: those of one segment, with the
 * same offloads and key. The WQE stops at the end of the ring, so that no packet tests for a wrap.
 * Returns their number, which is 0 if the first needs post_single().
 */
static __rte_always_inline unsigned int
post_multi(struct mdv_txq *txq, struct rte_mbuf **pkts, unsigned int count, enum variant variant)
{
	const bool may_inline = variant >= WITH_INLINE;
	const uint64_t flags_mask = txq->offload_flags | (may_inline ? RTE_MBUF_F_EXTERNAL : 0);
	const struct batch batch = {
		.flags_mask = flags_mask,
		.flags = variant >= WITH_OFFLOADS ? pkts[0]->ol_flags & flags_mask : 0,
		.metadata = variant >= WITH_METADATA ? metadata_of(pkts[0]) : 0,
		.max_frame = txq->max_frame,
	};
	const uint32_t max_inline = batch.flags & RTE_MBUF_F_EXTERNAL ? 0 : txq->burst_inline;
	const unsigned int first = txq->head.mbufs & (txq->mbuf_count - 1);
	struct mdv_wqe *wqe = mdv_txq_wqe(txq, txq->head.blocks);
	struct mlx5_wqe_data_seg *seg = (struct mlx5_wqe_data_seg *)(wqe + 1);
	struct rte_mbuf **held = &txq->mbufs[first];
	const struct mdv_window *window;
	size_t segs, bytes = 0, i = 0;

	segs = RTE_MIN(free_blocks(txq) * MDV_SEGS_PER_BLOCK, MDV_WQE_MAX_SEGS);
	segs = RTE_MIN(segs, RTE_PTR_DIFF(txq->ring_end, wqe) / MDV_SEG_BYTES);
	window = mdv_mr_cache_find(&txq->mrs, rte_pktmbuf_mtod(pkts[0], uintptr_t),
				   pkts[0]->data_len);
	if (unlikely(segs == 0 || window == NULL || window->origin != 0 ||
		     (batch.flags & MDV_TX_PLANNED_FLAGS)))
		return 0;
	segs -= MDV_WQE_HEADER_SEGS;
	count = RTE_MIN(count, RTE_MIN(segs, MAX_PACKETS_PER_WQE));
	count = RTE_MIN(count, RTE_MIN(free_mbufs(txq), txq->mbuf_count - first));

	if (!may_inline)
		i = write_data_seg_groups(&batch, window, pkts, count, seg, held, &bytes, variant);
	for (seg += i; i < count; i++) {
		struct rte_mbuf *m = pkts[i];
		uintptr_t addr = rte_pktmbuf_mtod(m, uintptr_t);
		uint32_t len = m->data_len;

		if (unlikely(!belongs(&batch, m, variant) || len < RTE_ETHER_HDR_LEN ||
			     len > batch.max_frame || !mdv_window_holds(window, addr, len)))
			break;
		if (may_inline && len <= max_inline) {
			unsigned int needed = segs_for(sizeof(seg->byte_count) + len);

			if (needed > segs)
				break;
			seg->byte_count = rte_cpu_to_be_32(len | MLX5_INLINE_SEG);
			memcpy(RTE_PTR_ADD(seg, sizeof(seg->byte_count)), (const void *)addr, len);
			seg += needed;
			segs -= needed;
		} else {
			if (may_inline && segs-- == 0)
				break;
			write_data_seg(seg++, addr, len, window->lkey);
		}
		held[i] = m;
		bytes += len;
	}
	if (unlikely(i == 0))
		return 0;
	write_ethernet_seg(wqe, mdv_tx_checksums(batch.flags), batch.metadata, 0);
	commit_wqe(txq, wqe, MDV_OPCODE_ENHANCED_MPW, RTE_PTR_DIFF(seg, wqe) / MDV_SEG_BYTES);
	txq->head.mbufs += i;
	txq->counters[MDV_TX_PACKETS] += i;
	txq->counters[MDV_TX_BYTES] += bytes;
	return i;
}

/* A packet that the adapter would fail on counts as taken, so that the caller does not retry it. */
static __rte_cold bool
drop(struct mdv_txq *txq, struct rte_mbuf *m, enum mdv_tx_counter reason)
{
	txq->counters[reason]++;
	rte_pktmbuf_free(m);
	return true;
}

/* Returns where the next byte goes. */
static inline uint8_t *
copy_to_ring(const struct mdv_txq *txq, uint8_t *to, const uint8_t *from, size_t len)
{
	size_t room = txq->ring_end - to;

	if (likely(len < room))
		return (uint8_t *)memcpy(to, from, len) + len;
	memcpy(to, from, room);
	return (uint8_t *)memcpy(txq->ring, from + room, len - room) + len - room;
}

/*
 * Copies the first "inline_len" bytes of a packet into a WQE, after a gap, and points at the rest.
 * Returns the WQE's size in segments, or 0 if some of the memory cannot be sent from.
 */
static inline unsigned int
write_chain(struct mdv_txq *txq, struct mdv_wqe *wqe, struct rte_mbuf *m, uint32_t gap,
	    uint32_t inline_len)
{
	unsigned int segs = mdv_tx_wqe_segs(gap + inline_len, 0);
	uint8_t *to = RTE_PTR_ADD(wqe, offsetof(struct mdv_wqe, inline_data) + gap);
	uint16_t head = txq->head.mbufs;

	for (; m != NULL; m = m->next) {
		uintptr_t addr = rte_pktmbuf_mtod(m, uintptr_t);
		uint32_t copied = RTE_MIN(inline_len, (uint32_t)m->data_len);
		const struct mdv_window *window;

		txq->mbufs[head++ & (txq->mbuf_count - 1)] = m;
		/* The adapter would read a length of 0 as 2 GiB. */
		if (unlikely(m->data_len == 0))
			continue;
		window = mdv_mr_cache_find(&txq->mrs, addr, m->data_len);
		if (unlikely(window == NULL || (copied != 0 && window->origin != 0)))
			return 0;
		if (copied != 0)
			to = copy_to_ring(txq, to, (const uint8_t *)addr, copied);
		if (copied != m->data_len)
			write_data_seg(mdv_txq_wrap(txq, RTE_PTR_ADD(wqe, segs++ * MDV_SEG_BYTES)),
				       addr + copied - window->origin, m->data_len - copied,
				       window->lkey);
		inline_len -= copied;
	}
	return segs;
}

/* Moves the addresses back into the gap that write_chain() left. All is in the first block. */
static inline void
insert_tag(struct mdv_wqe *wqe, uint16_t tci)
{
	const rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN), rte_cpu_to_be_16(tci)};
	uint8_t *frame = RTE_PTR_ADD(wqe, offsetof(struct mdv_wqe, inline_data));

	memmove(frame, frame + sizeof(tag), 2 * RTE_ETHER_ADDR_LEN);
	memcpy(frame + 2 * RTE_ETHER_ADDR_LEN, tag, sizeof(tag));
}

static inline uint32_t
choose_inline_len(const struct mdv_txq *txq, const struct mdv_tx_plan *plan, uint32_t len,
		  uint32_t max_inline)
{
	if (plan->mss != 0)
		return plan->header_len;
	if (len <= max_inline)
		return len;
	return RTE_MIN(len, (uint32_t)RTE_MAX(txq->min_inline, plan->header_len));
}

/* Posts any packet in a WQE of its own. False if it has to wait for room. */
static __rte_noinline bool
post_single(struct mdv_txq *txq, struct rte_mbuf *m, uint32_t max_inline)
{
	struct mdv_wqe *wqe = mdv_txq_wqe(txq, txq->head.blocks);
	const uint64_t offloads = m->ol_flags & txq->offload_flags;
	struct mdv_tx_plan plan = {.checksums = mdv_tx_checksums(offloads)};
	uint32_t links = 1, len = m->data_len, inline_len, segs, extra;
	uint64_t flags = m->ol_flags;

	for (const struct rte_mbuf *link = m->next; link != NULL; link = link->next) {
		if (unlikely(++links > MDV_TX_MAX_CHAIN))
			return drop(txq, m, MDV_TX_BAD_CHAIN);
		len += link->data_len;
		flags |= link->ol_flags;
	}
	if (unlikely(links != m->nb_segs || len != m->pkt_len))
		return drop(txq, m, MDV_TX_BAD_CHAIN);
	if ((offloads & MDV_TX_PLANNED_FLAGS) && unlikely(mdv_tx_plan_offloads(txq, m, &plan) != 0))
		return drop(txq, m, MDV_TX_BAD_OFFLOAD);
	if (unlikely(!mdv_tx_plan_fits_mtu(txq, &plan, len)))
		return drop(txq, m, MDV_TX_BAD_LENGTH);

	/* An external buffer may be device memory, which the CPU cannot copy from. */
	inline_len =
		choose_inline_len(txq, &plan, len, flags & RTE_MBUF_F_EXTERNAL ? 0 : max_inline);
	segs = mdv_tx_wqe_segs(plan.tag_len + inline_len, inline_len < len ? links : 0);
	if (unlikely(segs > MDV_WQE_MAX_SEGS))
		return drop(txq, m, MDV_TX_BAD_CHAIN);
	if (unlikely(blocks_for(segs) > free_blocks(txq) || links > free_mbufs(txq)))
		return false;

	write_ethernet_seg(wqe, plan.checksums, metadata_of(m), plan.tag_len + inline_len);
	wqe->parser_offsets = rte_cpu_to_be_32(plan.parser_offsets);
	wqe->parser_flags = plan.parser_flags;
	wqe->mss = rte_cpu_to_be_16(plan.mss);
	segs = write_chain(txq, wqe, m, plan.tag_len, inline_len);
	if (unlikely(segs == 0))
		return drop(txq, m, MDV_TX_BAD_MEMORY);
	if (plan.tag_len != 0)
		insert_tag(wqe, m->vlan_tci);
	/* Chained mbufs must be unlinked before they return to the pool. */
	if (links > 1)
		txq->fast_free = false;
	commit_wqe(txq, wqe, plan.mss != 0 ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND, segs);
	txq->head.mbufs += links;
	extra = mdv_tx_extra_frames(len - inline_len, plan.mss);
	txq->counters[MDV_TX_PACKETS] += 1 + extra;
	txq->counters[MDV_TX_BYTES] += plan.tag_len + len + extra * (plan.tag_len + inline_len);
	return true;
}

/* A shortcut for the commonest case of post_single(). False if the packet is not one, or waits. */
static inline bool
post_short(struct mdv_txq *txq, struct rte_mbuf *m)
{
	const uint32_t len = m->data_len;
	const unsigned int segs = mdv_tx_wqe_segs(len, 0);
	struct mdv_wqe *wqe = mdv_txq_wqe(txq, txq->head.blocks);

	if (len > txq->lone_inline || m->nb_segs != 1 ||
	    (m->ol_flags & (RTE_MBUF_F_EXTERNAL | MDV_TX_PLANNED_FLAGS)) ||
	    unlikely(m->pkt_len != len || len < RTE_ETHER_HDR_LEN || len > txq->max_frame ||
		     blocks_for(segs) > free_blocks(txq) || free_mbufs(txq) == 0))
		return false;
	write_ethernet_seg(wqe, mdv_tx_checksums(m->ol_flags & txq->offload_flags), metadata_of(m),
			   len);
	copy_to_ring(txq, RTE_PTR_ADD(wqe, offsetof(struct mdv_wqe, inline_data)),
		     rte_pktmbuf_mtod(m, const uint8_t *), len);
	commit_wqe(txq, wqe, MLX5_OPCODE_SEND, segs);
	txq->mbufs[txq->head.mbufs++ & (txq->mbuf_count - 1)] = m;
	txq->counters[MDV_TX_PACKETS]++;
	txq->counters[MDV_TX_BYTES] += len;
	return true;
}

/* Posts a signalled NOP if no completion is due for the last WQEs, so that they can be freed. */
static void
post_completion_request(struct mdv_txq *txq)
{
	if (txq->asked.blocks == txq->head.blocks || !txq->running)
		return;
	commit_wqe(txq, mdv_txq_wqe(txq, txq->head.blocks), MLX5_OPCODE_NOP, 1);
	ask_for_completion(txq);
	ring_doorbell(txq, false);
}

static __rte_always_inline uint16_t
send_any(struct mdv_txq *txq, struct rte_mbuf **pkts, uint16_t count, enum variant variant)
{
	unsigned int sent = 0;
	uint16_t start;

	if (unlikely(free_mbufs(txq) < count || free_blocks(txq) < count))
		mdv_tx_complete(txq);
	if (unlikely(!txq->running))
		return 0;
	mdv_mr_cache_refresh(&txq->mrs);
	start = txq->head.blocks;
	while (sent < count) {
		unsigned int posted = 0;

		if (txq->multi_packet && count - sent > 1)
			posted = post_multi(txq, pkts + sent, count - sent, variant);
		if (posted == 0)
			posted = post_single(txq, pkts[sent],
					     count == 1 ? txq->lone_inline : txq->burst_inline);
		if (unlikely(posted == 0))
			break;
		sent += posted;
		moderate_completions(txq);
	}
	if (likely(txq->head.blocks != start))
		ring_doorbell(txq, count == 1);
	else if (sent < count && txq->asked.blocks == txq->tail.blocks)
		post_completion_request(txq); /* A long chain may need most of the ring. */
	/* Complete after the doorbell, so that freeing old mbufs does not delay new ones. */
	mdv_tx_complete(txq);
	return sent;
}

/* Each variant is compiled without the tests that it does not need. */
#define SEND_VARIANT(name, variant)                                                      \
	static __rte_noinline uint16_t name(struct mdv_txq *txq, struct rte_mbuf **pkts, \
					    uint16_t count)                              \
	{                                                                                \
		return send_any(txq, pkts, count, variant);                              \
	}

SEND_VARIANT(send_plain, PLAIN)
SEND_VARIANT(send_with_offloads, WITH_OFFLOADS)
SEND_VARIANT(send_with_metadata, WITH_METADATA)
SEND_VARIANT(send_with_inline, WITH_INLINE)

static __rte_noinline uint16_t
send_lone(struct mdv_txq *txq, struct rte_mbuf **pkts)
{
	/* No variant makes a multi-packet WQE of one packet. */
	if (unlikely(!txq->running) || !post_short(txq, pkts[0]))
		return send_plain(txq, pkts, 1);
	moderate_completions(txq);
	ring_doorbell(txq, true);
	mdv_tx_complete(txq);
	return 1;
}

uint16_t
mdv_tx_burst(void *queue, struct rte_mbuf **pkts, uint16_t count)
{
	struct mdv_txq *txq = queue;

	if (unlikely(txq->direct.next != NULL))
		mdv_tx_direct_close(txq);
	if (count == 1)
		return send_lone(txq, pkts);
	if (txq->burst_inline != 0)
		return send_with_inline(txq, pkts, count);
	if (rte_flow_dynf_metadata_avail())
		return send_with_metadata(txq, pkts, count);
	if (txq->offload_flags != 0)
		return send_with_offloads(txq, pkts, count);
	return send_plain(txq, pkts, count);
}

/* Frees all that is done, even beyond "wanted": completions do not come packet by packet. */
int
mdv_tx_done_cleanup(void *queue, uint32_t wanted __rte_unused)
{
	struct mdv_txq *txq = queue;
	const struct mdv_cqe *cqe;
	int packets = 0;

	if (!txq->running)
		return 0;
	mdv_tx_direct_close(txq);
	post_completion_request(txq);
	while (txq->running && (cqe = mdv_cq_peek(&txq->cq, txq->cq.next)) != NULL) {
		uint16_t end = mdv_tx_completed_mark(txq, cqe).mbufs;

		for (uint16_t i = txq->tail.mbufs; i != end; i++)
			packets += txq->mbufs[i & (txq->mbuf_count - 1)]->next == NULL;
		mdv_tx_retire(txq, cqe);
	}
	return packets;
}
