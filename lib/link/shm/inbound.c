/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the rings from other processes, and parks those that are idle. */

#include "link/shm/inbound.h"

static bool
has_bit(const uint64_t *bitmap, uint32_t slot)
{
	return bitmap[slot / 64] & RTE_BIT64(slot % 64);
}

static void
swap(struct rv_shm_inbound *inbound, unsigned int one, unsigned int other)
{
	RTE_SWAP(inbound->sources[one], inbound->sources[other]);
}

/* This moves only sources up to `index`, so a loop over the parked ones may go on. */
static void
start_polling(struct rv_shm_inbound *inbound, unsigned int index)
{
	swap(inbound, index, inbound->polled++);
}

static void
check_parked(struct rv_shm_inbound *inbound, unsigned int index)
{
	if (!rv_shm_is_empty(&inbound->sources[index].reader))
		start_polling(inbound, index);
}

void
rv_shm_inbound_add(struct rv_shm_inbound *inbound, struct rv_shm_ring *ring,
		   struct rv_shm_origin origin)
{
	inbound->sources[inbound->count] =
		(struct rv_shm_source){.reader.ring = ring, .origin = origin};
	start_polling(inbound, inbound->count++);
}

void
rv_shm_inbound_find_abandoned(struct rv_shm_inbound *inbound,
			      const struct rv_shm_registry *registry)
{
	for (unsigned int i = 0; i < inbound->count; i++) {
		struct rv_shm_source *source = &inbound->sources[i];

		source->abandoned =
			registry->slots[source->origin.slot].epoch != source->origin.epoch ||
			!rv_shm_registry_is_owned(registry, source->origin.slot);
		if (source->abandoned && i >= inbound->polled)
			start_polling(inbound, i);
	}
}

void
rv_shm_inbound_sweep(struct rv_shm_inbound *inbound)
{
	for (unsigned int i = inbound->polled; i < inbound->count; i++)
		check_parked(inbound, i);
}

void
rv_shm_inbound_unpark(struct rv_shm_inbound *inbound)
{
	for (size_t i = 0; i < RV_SHM_BITMAP_WORDS; i++)
		inbound->parked[i] = inbound->own->parked[i];
	for (unsigned int i = inbound->polled; i < inbound->count; i++)
		if (!has_bit(inbound->parked, inbound->sources[i].origin.slot))
			start_polling(inbound, i);
}

static bool
may_park(const struct rv_shm_source *source)
{
	return source->reader.tail == source->reviewed_tail && !source->abandoned &&
	       source->reader.ring->announced;
}

/* One ring is always polled, since a poll of none would save next to nothing. */
void
rv_shm_inbound_review(struct rv_shm_inbound *inbound)
{
	uint64_t idle[RV_SHM_BITMAP_WORDS] = {0};

	inbound->polls = 0;
	for (unsigned int i = inbound->polled; i-- > 0 && inbound->polled > 1;) {
		struct rv_shm_source *source = &inbound->sources[i];
		const uint32_t slot = source->origin.slot;

		if (!may_park(source))
			source->reviewed_tail = source->reader.tail;
		else if (has_bit(inbound->parked, slot))
			swap(inbound, i, --inbound->polled);
		else
			idle[slot / 64] |= RTE_BIT64(slot % 64);
	}
	for (size_t i = 0; i < RV_SHM_BITMAP_WORDS; i++) {
		if (idle[i] != 0)
			inbound->own->parked[i] |= idle[i];
		inbound->parked[i] |= idle[i];
	}
	if (inbound->polled < inbound->count)
		check_parked(inbound, inbound->polled + inbound->swept++ %
								(inbound->count - inbound->polled));
}

static __rte_cold void
drop(struct rv_shm_inbound *inbound, unsigned int index)
{
	rv_shm_ring_unmap(inbound->sources[index].reader.ring);
	inbound->sources[index] = inbound->sources[--inbound->polled];
	inbound->sources[inbound->polled] = inbound->sources[--inbound->count];
}

/* Reads the polled rings round-robin, starting from a different one in each call. */
unsigned int
rv_shm_inbound_read_all(struct rv_shm_inbound *inbound, struct rv_frame *frames, unsigned int max)
{
	unsigned int count = 0, drained = inbound->polled;

	if (++inbound->first >= inbound->polled)
		inbound->first = 0;
	for (unsigned int i = 0, at = inbound->first; i < inbound->polled; i++) {
		struct rv_shm_source *source = &inbound->sources[at];
		unsigned int taken;

		rv_shm_release(&source->reader);
		taken = rv_shm_read(&source->reader, frames + count, max - count);
		if (unlikely(source->abandoned) && taken == 0 && count < max)
			drained = at;
		count += taken;
		if (++at == inbound->polled)
			at = 0;
	}
	if (unlikely(drained < inbound->polled))
		drop(inbound, drained);
	return count;
}

void
rv_shm_inbound_close(struct rv_shm_inbound *inbound)
{
	for (unsigned int i = 0; i < inbound->count; i++)
		rv_shm_ring_unmap(inbound->sources[i].reader.ring);
}
