/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ring of frames from one process to one other.
 *
 * A record starts on a cache line, with a 16-bit length that is stored last. The reader spins
 * on that length, so the line that tells it of a frame is the frame's own first line. In return,
 * the writer must zero the place of the next length before it publishes a record. A record that
 * passes the end runs on into slack, and the next one starts the ring again.
 *
 * A writer that is killed leaves at worst a record that is never published.
 */
#ifndef RV_LINK_SHM_RING_H
#define RV_LINK_SHM_RING_H

#include <stdatomic.h>

#include <rte_prefetch.h>

#include "link/link.h"

#define RV_SHM_RING_SIZE (512u * 1024)
#define RV_SHM_LINE 64u
/* Lengths are zeroed this far ahead after a burst, so that short frames find that done. */
#define RV_SHM_ZERO_AHEAD (8 * RV_SHM_LINE)
#define RV_SHM_PREFETCH_AHEAD (16 * RV_SHM_LINE)

struct rv_shm_record {
	_Atomic uint16_t len;
	uint8_t data[];
};

/*
 * An idle reader polls the next record, and pulls its cache lines back after each store to them. So
 * a short frame is built in this staging buffer, and copied into the ring at once.
 */
struct rv_shm_staging {
	_Alignas(RV_SHM_LINE) uint16_t unused; /* puts the data where a record has it in its line */
	uint8_t data[6 * RV_SHM_LINE - sizeof(struct rv_shm_record)];
};

struct rv_shm_ring {
	_Alignas(2 * RV_SHM_LINE) _Atomic uint32_t released; /* the reader is done up to here */
	bool announced; /* its writer calls rv_shm_announce(), which that of 0.1.0 does not */
	_Alignas(2 * RV_SHM_LINE) uint8_t records[RV_SHM_RING_SIZE + RV_MAX_FRAME + RV_SHM_LINE];
};

/* Positions are free-running. Each side keeps its own in private memory. */
struct rv_shm_writer {
	struct rv_shm_ring *ring;
	uint32_t head;
	uint32_t zeroed;   /* every length from `head` up to here is zero */
	uint32_t released; /* as last seen */
};

struct rv_shm_reader {
	struct rv_shm_ring *ring;
	uint32_t tail;
	uint32_t released;
};

static inline struct rv_shm_record *
rv_shm_record_at(struct rv_shm_ring *ring, uint32_t position)
{
	return (struct rv_shm_record *)&ring->records[position % RV_SHM_RING_SIZE];
}

static inline uint32_t
rv_shm_after(uint32_t position, uint32_t len)
{
	uint32_t size = RTE_ALIGN_CEIL(sizeof(struct rv_shm_record) + len, RV_SHM_LINE);

	return position + RTE_MIN(size, RV_SHM_RING_SIZE - position % RV_SHM_RING_SIZE);
}

static inline void
rv_shm_zero_length(struct rv_shm_writer *writer, uint32_t position)
{
	atomic_store_explicit(&rv_shm_record_at(writer->ring, position)->len, 0,
			      memory_order_relaxed);
	writer->zeroed = position + RV_SHM_LINE;
}

/* Whether the writer may go on to the position `next`. */
static inline bool
rv_shm_has_room(struct rv_shm_writer *writer, uint32_t next)
{
	if (likely(next - writer->released < RV_SHM_RING_SIZE))
		return true;
	writer->released = atomic_load_explicit(&writer->ring->released, memory_order_acquire);
	return next - writer->released < RV_SHM_RING_SIZE;
}

/* A record to fill and publish, or NULL if the ring is full. */
static inline struct rv_shm_record *
rv_shm_reserve(struct rv_shm_writer *writer, uint32_t len)
{
	struct rv_shm_record *record = rv_shm_record_at(writer->ring, writer->head);
	uint32_t next = rv_shm_after(writer->head, len);

	if (unlikely(!rv_shm_has_room(writer, next)))
		return NULL;
	if ((int32_t)(next - writer->zeroed) >= 0)
		rv_shm_zero_length(writer, next);
	/* Prefetching for write invalidates the reader's stale copies early, for short frames. */
	if (next + RV_SHM_PREFETCH_AHEAD - writer->released < RV_SHM_RING_SIZE)
		for (uint32_t line = 0; line < 3; line++)
			rte_prefetch0_write(rv_shm_record_at(
				writer->ring, next + RV_SHM_PREFETCH_AHEAD + line * RV_SHM_LINE));
	writer->head = next;
	return record;
}

/* Copies whole cache lines. The first line, on which the reader spins, is written last. */
static inline void
rv_shm_copy_staged(struct rv_shm_record *record, const struct rv_shm_staging *staging, uint32_t len)
{
	const uint32_t first = RV_SHM_LINE - sizeof(*record);

	for (uint32_t at = first; at < len; at += RV_SHM_LINE)
		memcpy(record->data + at, staging->data + at, RV_SHM_LINE);
	memcpy(record->data, staging->data, first);
}

static inline void
rv_shm_publish(struct rv_shm_record *record, uint16_t len)
{
	atomic_store_explicit(&record->len, len, memory_order_release);
}

static inline void
rv_shm_zero_ahead(struct rv_shm_writer *writer)
{
	while (writer->zeroed - writer->head < RV_SHM_ZERO_AHEAD &&
	       writer->zeroed - writer->released < RV_SHM_RING_SIZE)
		rv_shm_zero_length(writer, writer->zeroed);
}

static inline bool
rv_shm_is_empty(const struct rv_shm_reader *reader)
{
	return atomic_load(&rv_shm_record_at(reader->ring, reader->tail)->len) == 0;
}

/* Takes up to `max` frames. A length that no writer of ours would store is cut short. */
static inline unsigned int
rv_shm_read(struct rv_shm_reader *reader, struct rv_frame *frames, unsigned int max)
{
	unsigned int count;

	for (count = 0; count < max; count++) {
		struct rv_shm_record *record = rv_shm_record_at(reader->ring, reader->tail);
		uint32_t len = atomic_load_explicit(&record->len, memory_order_acquire);

		/* Even while idle, so that a short frame's two cache lines load in parallel. */
		rte_prefetch0(record->data + RV_SHM_LINE);
		if (len == 0)
			break;
		len = RTE_MIN(len, (uint32_t)RV_MAX_FRAME);
		frames[count] = (struct rv_frame){record->data, len};
		reader->tail = rv_shm_after(reader->tail, len);
	}
	return count;
}

/* Gives back all that has been read. */
static inline void
rv_shm_release(struct rv_shm_reader *reader)
{
	if (reader->released != reader->tail) {
		reader->released = reader->tail;
		atomic_store_explicit(&reader->ring->released, reader->tail, memory_order_release);
	}
}

#endif
