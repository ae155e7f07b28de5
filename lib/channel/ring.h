/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's own buffer for one direction: a ring of bytes, whose indexes run freely. */
#ifndef RV_CHANNEL_RING_H
#define RV_CHANNEL_RING_H

#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

struct rv_byte_ring {
	uint8_t *bytes;
	uint32_t size; /* a power of two */
	uint32_t tail, head;
};

static inline uint32_t
rv_byte_ring_count(const struct rv_byte_ring *ring)
{
	return ring->head - ring->tail;
}

static inline uint32_t
rv_byte_ring_room(const struct rv_byte_ring *ring)
{
	return ring->size - rv_byte_ring_count(ring);
}

static inline uint8_t *
rv_byte_ring_at(const struct rv_byte_ring *ring, uint32_t index)
{
	return ring->bytes + (index & (ring->size - 1));
}

/* The bytes from `index` to the end of the memory. */
static inline uint32_t
rv_byte_ring_run(const struct rv_byte_ring *ring, uint32_t index)
{
	return ring->size - (index & (ring->size - 1));
}

static __rte_always_inline void
rv_byte_ring_read(const struct rv_byte_ring *ring, uint32_t index, void *to, uint32_t len)
{
	uint32_t run = rv_byte_ring_run(ring, index);

	if (likely(len <= run)) {
		memcpy(to, rv_byte_ring_at(ring, index), len);
	} else {
		memcpy(to, rv_byte_ring_at(ring, index), run);
		memcpy((uint8_t *)to + run, ring->bytes, len - run);
	}
}

/* The caller has checked the room. */
static __rte_always_inline void
rv_byte_ring_append(struct rv_byte_ring *ring, const void *from, uint32_t len)
{
	uint32_t run = rv_byte_ring_run(ring, ring->head);
	uint8_t *to = rv_byte_ring_at(ring, ring->head);

	ring->head += len;
	if (likely(len <= run)) {
		memcpy(to, from, len);
	} else {
		memcpy(to, from, run);
		memcpy(ring->bytes, (const uint8_t *)from + run, len - run);
	}
}

/* An empty ring starts again at its first byte, so that a quiet channel touches one page of it. */
static inline void
rv_byte_ring_drop(struct rv_byte_ring *ring, uint32_t len)
{
	ring->tail += len;
	if (ring->tail == ring->head)
		ring->tail = ring->head = 0;
}

#endif
