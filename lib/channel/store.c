/* SPDX-License-Identifier: BSD-3-Clause */
/* Shares a pool among the long messages of a group's channels, and spills those that stall. */

#include "channel/store.h"

#include <stdlib.h>

#define MEDIUM_MESSAGE (64u << 10)
/* A message that moves fewer bytes than this between two checks is stalled. */
#define LEAST_PROGRESS (64u << 10)
/* Without a pool, the quotas are those of a pool with at least so many bytes. */
#define HEAP_CAPACITY (UINT64_C(64) << 20)
/* The parts of the pool that are one quota, that the longest message may take, and that stay free.
 */
#define MEDIUM_PART 16
#define LARGE_PART 4
#define MESSAGE_PART 3
#define FREE_PART 16

static uint32_t
unit_of(struct rte_mempool *pool)
{
	uint32_t room = rte_pktmbuf_data_room_size(pool);

	return room > RTE_PKTMBUF_HEADROOM ? room - RTE_PKTMBUF_HEADROOM : 0;
}

uint32_t
rv_store_max_message(struct rte_mempool *pool)
{
	return RTE_MIN(pool->size / MESSAGE_PART, (uint32_t)RTE_MBUF_MAX_NB_SEGS) * unit_of(pool);
}

void
rv_store_init(struct rv_store *store, struct rte_mempool *pool, uint32_t max_message,
	      uint64_t max_spill)
{
	uint64_t capacity = pool != NULL ?
				    (uint64_t)pool->size * unit_of(pool) :
				    RTE_MAX(HEAP_CAPACITY, (uint64_t)LARGE_PART * max_message);

	store->pool = pool;
	store->unit = pool != NULL ? unit_of(pool) : 1;
	store->max_spill = max_spill;
	for (unsigned int i = 0; i < RV_QUOTAS; i++) {
		store->quotas[i].limit = capacity / (i % 2 ? LARGE_PART : MEDIUM_PART);
		TAILQ_INIT(&store->quotas[i].waiting);
		TAILQ_INIT(&store->quotas[i].holding);
	}
}

static uint64_t
cost_of(const struct rv_store *store, const struct rv_long *message)
{
	return RTE_ALIGN_MUL_CEIL((uint64_t)message->length, store->unit);
}

/* A chain leaves some mbufs to the port, which needs them to receive the rest of the message. */
struct rte_mbuf *
rv_store_chain(struct rv_store *store, uint32_t length)
{
	uint32_t segments = length > store->unit ? (length - 1) / store->unit + 1 : 1;
	struct rte_mbuf *first = NULL, **link = &first;

	if (segments > 1 &&
	    rte_mempool_avail_count(store->pool) < segments + store->pool->size / FREE_PART)
		return NULL;
	for (uint32_t left = length, i = 0; i < segments; i++) {
		struct rte_mbuf *segment = *link = rte_pktmbuf_alloc(store->pool);

		if (unlikely(segment == NULL)) {
			rte_pktmbuf_free(first);
			return NULL;
		}
		segment->data_len = RTE_MIN(left, store->unit);
		left -= segment->data_len;
		first->nb_segs = i + 1;
		first->pkt_len = length;
		link = &segment->next;
	}
	return first;
}

void
rv_long_adopt(struct rv_long *message, struct rte_mbuf *chain)
{
	message->chain = message->segment = chain;
	message->segment_start = 0;
	message->state = RV_LONG_STORED;
}

bool
rv_store_allocate(struct rv_store *store, struct rv_long *message)
{
	struct rte_mbuf *chain = NULL;

	if (store->pool != NULL)
		chain = rv_store_chain(store, message->length);
	else
		message->heap = malloc(message->length);
	if (chain == NULL && message->heap == NULL)
		return false;
	rv_long_adopt(message, chain);
	return true;
}

/* A quota that is not in use takes one message of any length. */
static bool
grant(struct rv_store *store, struct rv_long *message)
{
	struct rv_quota *quota = message->quota;

	if (quota->used > 0 && quota->used + cost_of(store, message) > quota->limit)
		return false;
	if (!message->incoming) {
		message->state = RV_LONG_GRANTED;
	} else if (!rv_store_allocate(store, message)) {
		store->starved = true;
		return false;
	}
	TAILQ_REMOVE(&quota->waiting, message, link);
	TAILQ_INSERT_TAIL(&quota->holding, message, link);
	quota->used += cost_of(store, message);
	store->waiting--;
	return true;
}

/* A message that is asked for again keeps its place in the queue, or its grant if that suffices. */
bool
rv_store_claim(struct rv_store *store, struct rv_long *message, uint32_t length)
{
	struct rv_quota *quota = &store->quotas[2 * message->incoming + (length > MEDIUM_MESSAGE)];

	if (message->state == RV_LONG_GRANTED && quota == message->quota &&
	    length <= message->length) {
		quota->used -= cost_of(store, message);
		message->length = length;
		quota->used += cost_of(store, message);
		return true;
	}
	if (message->state != RV_LONG_WAITING || quota != message->quota) {
		rv_store_release(store, message);
		message->state = RV_LONG_WAITING;
		message->quota = quota;
		TAILQ_INSERT_TAIL(&quota->waiting, message, link);
		store->waiting++;
	}
	message->length = length;
	return message == TAILQ_FIRST(&quota->waiting) && grant(store, message);
}

static void
leave_quota(struct rv_store *store, struct rv_long *message)
{
	TAILQ_REMOVE(&message->quota->holding, message, link);
	message->quota->used -= cost_of(store, message);
	store->changed = true;
}

void
rv_store_release(struct rv_store *store, struct rv_long *message)
{
	if (message->state == RV_LONG_WAITING) {
		TAILQ_REMOVE(&message->quota->waiting, message, link);
		store->waiting--;
		store->changed = true;
	} else if (message->state == RV_LONG_SPILLED) {
		store->spilled -= message->length;
	} else if (message->state != RV_LONG_NONE) {
		leave_quota(store, message);
	}
	rv_long_unpin(message);
	rte_pktmbuf_free(message->chain);
	free(message->heap);
	*message = (struct rv_long){.incoming = message->incoming};
}

struct rv_long *
rv_store_next_granted(struct rv_store *store)
{
	store->changed = store->starved = false;
	for (unsigned int i = 0; i < RV_QUOTAS; i++) {
		struct rv_long *message = TAILQ_FIRST(&store->quotas[i].waiting);

		if (message != NULL && grant(store, message))
			return message;
	}
	return NULL;
}

/* The first check of a message only notes its progress. */
static bool
is_stalled(struct rv_long *message, uint32_t round)
{
	bool stalled =
		message->checked_in != 0 && message->done < message->done_at_check + LEAST_PROGRESS;

	message->checked_in = round;
	message->done_at_check = message->done;
	return stalled;
}

/* A message that has been checked goes to the back of its list, so each is visited once. */
struct rv_long *
rv_store_next_stalled(struct rv_store *store, uint32_t round)
{
	for (struct rv_quota *quota = store->quotas; quota < store->quotas + RV_QUOTAS; quota++) {
		struct rv_long *message;

		while ((!TAILQ_EMPTY(&quota->waiting) || store->starved) &&
		       (message = TAILQ_FIRST(&quota->holding)) != NULL &&
		       message->checked_in != round) {
			TAILQ_REMOVE(&quota->holding, message, link);
			TAILQ_INSERT_TAIL(&quota->holding, message, link);
			if (is_stalled(message, round) &&
			    (message->state == RV_LONG_GRANTED ||
			     store->spilled + message->length <= store->max_spill))
				return message;
		}
	}
	return NULL;
}

void
rv_long_unpin(struct rv_long *message)
{
	while (message->pinned_count > 0)
		rte_pktmbuf_free_seg(message->pinned[--message->pinned_count]);
	free(message->pinned);
	message->pinned = NULL;
}

static bool
move_to_heap(struct rv_long *message, uint32_t posted)
{
	uint8_t *heap = malloc(message->length);
	struct rte_mbuf **pinned = calloc(message->chain->nb_segs, sizeof(*pinned));
	uint32_t start = 0;

	if (heap == NULL || pinned == NULL) {
		free(heap);
		free(pinned);
		return false;
	}
	rv_long_read(message, 0, heap, message->incoming ? message->done : message->length);
	for (struct rte_mbuf *segment = message->chain, *next; segment != NULL; segment = next) {
		uint32_t end = start + segment->data_len;

		next = segment->next;
		if (RTE_MAX(start, message->done) < RTE_MIN(end, posted))
			pinned[message->pinned_count++] = segment;
		else
			rte_pktmbuf_free_seg(segment);
		start = end;
	}
	message->chain = NULL;
	message->heap = heap;
	message->pinned = pinned;
	message->pinned_end = posted;
	return true;
}

/* If the heap has no room, the message stays where it is. */
void
rv_store_spill(struct rv_store *store, struct rv_long *message, uint32_t posted)
{
	if (message->state == RV_LONG_GRANTED) {
		rv_store_release(store, message);
	} else if (message->chain == NULL || move_to_heap(message, posted)) {
		leave_quota(store, message);
		message->state = RV_LONG_SPILLED;
		store->spilled += message->length;
	}
}

uint8_t *
rv_long_span(struct rv_long *message, uint32_t offset, uint32_t *len)
{
	if (message->heap != NULL) {
		*len = RTE_MIN(*len, message->length - offset);
		return message->heap + offset;
	}
	if (offset < message->segment_start) {
		message->segment = message->chain;
		message->segment_start = 0;
	}
	while (offset - message->segment_start >= message->segment->data_len) {
		message->segment_start += message->segment->data_len;
		message->segment = message->segment->next;
	}
	offset -= message->segment_start;
	*len = RTE_MIN(*len, message->segment->data_len - offset);
	return rte_pktmbuf_mtod_offset(message->segment, uint8_t *, offset);
}

void
rv_long_write(struct rv_long *message, uint32_t offset, const uint8_t *from, uint32_t len)
{
	for (uint32_t done = 0, step; done < len; done += step) {
		uint8_t *to;

		step = len - done;
		to = rv_long_span(message, offset + done, &step);
		memcpy(to, from + done, step);
	}
}

void
rv_long_read(struct rv_long *message, uint32_t offset, uint8_t *to, uint32_t len)
{
	for (uint32_t done = 0, step; done < len; done += step) {
		const uint8_t *from;

		step = len - done;
		from = rv_long_span(message, offset + done, &step);
		memcpy(to + done, from, step);
	}
}
