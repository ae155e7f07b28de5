/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of posting a WQE, and ringing the doorbell for it. */

#ifndef MDV_TX_WQE_H
#define MDV_TX_WQE_H

#include <rte_io.h>

#include "txq.h"

/* Kept free, so that a completion can always be asked for. */
#define SPARE_BLOCKS 1U

static inline unsigned int
segs_for(size_t bytes)
{
	return (bytes + MDV_SEG_BYTES - 1) / MDV_SEG_BYTES;
}

static inline unsigned int
blocks_for(unsigned int segs)
{
	return (segs + MDV_SEGS_PER_BLOCK - 1) / MDV_SEGS_PER_BLOCK;
}

static inline unsigned int
free_blocks(const struct mdv_txq *txq)
{
	unsigned int used = (uint16_t)(txq->head.blocks - txq->tail.blocks) + SPARE_BLOCKS;

	return used < txq->block_count ? txq->block_count - used : 0;
}

static inline void
write_ethernet_seg(struct mdv_wqe *wqe, uint8_t checksums, uint32_t metadata, uint16_t inline_len)
{
	wqe->parser_offsets = 0;
	wqe->checksum = checksums;
	wqe->parser_flags = 0;
	wqe->mss = 0;
	wqe->metadata = rte_cpu_to_be_32(metadata);
	wqe->inline_len = rte_cpu_to_be_16(inline_len);
	memset(wqe->inline_data, 0, sizeof(wqe->inline_data));
}

/* Commits the WQE at the head. Until then, the next WQE may overwrite it. */
static inline void
commit_wqe(struct mdv_txq *txq, struct mdv_wqe *wqe, uint8_t opcode, unsigned int segs)
{
	wqe->index_opcode =
		rte_cpu_to_be_32((uint32_t)txq->head.blocks << MDV_WQE_INDEX_SHIFT | opcode);
	wqe->qpn_segs = rte_cpu_to_be_32(txq->qpn_shifted | segs);
	wqe->flags = 0;
	wqe->immediate = 0;
	txq->last_wqe = txq->head.blocks;
	txq->head.blocks += blocks_for(segs);
}

static inline void
ask_for_completion(struct mdv_txq *txq)
{
	mdv_txq_wqe(txq, txq->last_wqe)->flags = RTE_BE32(MLX5_WQE_CTRL_CQ_UPDATE);
	txq->marks[txq->last_wqe & (txq->block_count - 1)] = txq->asked = txq->head;
}

/* Few WQEs ask for a completion, but enough that neither ring fills with none on its way. */
static inline void
moderate_completions(struct mdv_txq *txq)
{
	if ((uint16_t)(txq->head.mbufs - txq->asked.mbufs) >= txq->signal_every ||
	    (uint16_t)(txq->head.blocks - txq->asked.blocks) >= txq->block_count / 4)
		ask_for_completion(txq);
}

/*
 * With "whole" the last WQE itself goes to the adapter, which saves it a read across the bus. That
 * is of no use if WQEs of direct frames wait before it.
 */
static inline void
ring_doorbell(struct mdv_txq *txq, bool whole)
{
	uint16_t blocks = txq->head.blocks - txq->last_wqe;
	uint8_t *doorbell = txq->doorbell + txq->doorbell_offset;
	uint64_t word;

	/* Store to store: the WQEs and the frames are in memory before the record covers them. */
	rte_io_wmb();
	*txq->record = rte_cpu_to_be_32(txq->head.blocks);
	/* Store to write-combining store: the record is in memory before the doorbell rings. */
	rte_wmb();
	if (whole && txq->direct.wqes == 0 && blocks * MDV_BLOCK_BYTES <= txq->blueflame_bytes) {
		for (uint16_t block = txq->last_wqe; block != txq->head.blocks; block++) {
			const uint8_t *from = (const uint8_t *)mdv_txq_wqe(txq, block);

			/* Not memcpy(): the adapter needs each word once, and in order. */
#pragma GCC unroll 8
			for (size_t at = 0; at < MDV_BLOCK_BYTES; at += sizeof(word)) {
				memcpy(&word, from + at, sizeof(word));
				rte_write64_relaxed(word, doorbell + at);
			}
			doorbell += MDV_BLOCK_BYTES;
		}
	} else {
		memcpy(&word, mdv_txq_wqe(txq, txq->last_wqe), sizeof(word));
		rte_write64_relaxed(word, doorbell);
	}
	/* Flush: on a write-combining page the doorbell would otherwise linger in this core. */
	rte_wmb();
	txq->doorbell_offset ^= txq->doorbell_stride;
	txq->direct.wqes = 0;
}

#endif
