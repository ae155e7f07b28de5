/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rings that a process reads. It polls only those that have been busy, and parks the others.
 *
 * To park an idle ring, the reader sets its writer's bit in the `parked` bitmap of its own slot. A
 * writer checks that bit after each frame, and clears it to have the ring polled again. The writer
 * has no fence, so a frame may still be on its way while its writer finds the bit clear. The reader
 * therefore polls the ring until the next review, thousands of polls later. Correctness does not
 * rest on that delay: each review also checks one parked ring, and a reader checks all before it
 * sleeps.
 */
#ifndef RV_LINK_SHM_INBOUND_H
#define RV_LINK_SHM_INBOUND_H

#include "link/shm/registry.h"

/* A slot's last owner may leave frames unread while its next one already writes. */
#define RV_SHM_MAX_INBOUND (2 * RV_SLOTS)
#define RV_SHM_REVIEW_POLLS 16384

struct rv_shm_source {
	struct rv_shm_reader reader;
	struct rv_shm_origin origin;
	uint32_t reviewed_tail; /* the reader's position at the last review */
	bool abandoned;
};

struct rv_shm_inbound {
	struct rv_shm_slot *own;
	uint64_t parked[RV_SHM_BITMAP_WORDS]; /* the slot's bitmap, as last seen */
	uint16_t polls;			      /* since the last review */
	unsigned int polled, count;	      /* the polled sources come first */
	unsigned int first, swept;	      /* round-robin, over the polled and the parked */
	struct rv_shm_source sources[RV_SHM_MAX_INBOUND];
};

/* There must be room for it. */
void rv_shm_inbound_add(struct rv_shm_inbound *inbound, struct rv_shm_ring *ring,
			struct rv_shm_origin origin);
/* Finds the rings whose writers have gone. Each is unmapped once it is empty. */
void rv_shm_inbound_find_abandoned(struct rv_shm_inbound *inbound,
				   const struct rv_shm_registry *registry);
/* Polls each parked ring again that holds a frame. */
void rv_shm_inbound_sweep(struct rv_shm_inbound *inbound);
void rv_shm_inbound_close(struct rv_shm_inbound *inbound);

/* The less common steps of rv_shm_inbound_read(). */
__rte_cold void rv_shm_inbound_review(struct rv_shm_inbound *inbound);
void rv_shm_inbound_unpark(struct rv_shm_inbound *inbound);
unsigned int rv_shm_inbound_read_all(struct rv_shm_inbound *inbound, struct rv_frame *frames,
				     unsigned int max);

/* Gives back the frames of the last call, and takes up to `max` more. */
static inline unsigned int
rv_shm_inbound_read(struct rv_shm_inbound *inbound, struct rv_frame *frames, unsigned int max)
{
	uint64_t changed = 0;

	if (unlikely(++inbound->polls == RV_SHM_REVIEW_POLLS))
		rv_shm_inbound_review(inbound);
	for (size_t i = 0; i < RV_SHM_BITMAP_WORDS; i++)
		changed |= inbound->parked[i] ^
			   atomic_load_explicit(&inbound->own->parked[i], memory_order_relaxed);
	if (unlikely(changed != 0))
		rv_shm_inbound_unpark(inbound);
	if (unlikely(inbound->polled != 1 || inbound->sources[0].abandoned))
		return rv_shm_inbound_read_all(inbound, frames, max);
	rv_shm_release(&inbound->sources[0].reader);
	return rv_shm_read(&inbound->sources[0].reader, frames, max);
}

/* The process in slot `writer` calls this after it has published a frame for `reader`. */
static inline void
rv_shm_announce(struct rv_shm_slot *reader, uint32_t writer)
{
	_Atomic uint64_t *word = &reader->parked[writer / 64];
	const uint64_t bit = RTE_BIT64(writer % 64);

	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(word, memory_order_relaxed) & bit))
		atomic_fetch_and(word, ~bit);
}

#endif
