/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that a group's channels share, which holds their long messages.
 *
 * A message gets all its memory at once or waits in a queue, so partial messages cannot deadlock.
 * Sending and receiving have separate quotas, so two ends that both send cannot deadlock either.
 * A message that stalls while others wait is spilled: it moves to the heap, and leaves its quota.
 */
#ifndef RV_CHANNEL_STORE_H
#define RV_CHANNEL_STORE_H

#include <stdbool.h>
#include <sys/queue.h>

#include <rte_mbuf.h>

enum rv_long_state {
	RV_LONG_NONE,
	RV_LONG_WAITING,
	RV_LONG_GRANTED, /* it has a part of its quota, but no memory yet */
	RV_LONG_STORED,
	RV_LONG_SPILLED,
};

/* A channel's one long message in one direction. */
struct rv_long {
	uint8_t state; /* enum rv_long_state */
	bool incoming;
	uint32_t length;
	uint32_t done;		/* bytes received, or acknowledged */
	uint32_t done_at_check; /* by rv_store_next_stalled() */
	uint32_t checked_in;	/* the round of that check, or 0 */
	/* The bytes are in one of these. */
	struct rte_mbuf *chain;
	uint8_t *heap;
	/* The segment that was used last, and its offset in the message. */
	struct rte_mbuf *segment;
	uint32_t segment_start;
	/* After a spill: the segments that work requests still name, until `done` is `pinned_end`.
	 */
	struct rte_mbuf **pinned;
	uint32_t pinned_count, pinned_end;
	struct rv_quota *quota;
	TAILQ_ENTRY(rv_long) link;
};

struct rv_quota {
	uint64_t limit, used; /* in bytes */
	TAILQ_HEAD(, rv_long) waiting, holding;
};

/* Each direction has a quota for messages of up to 64 KiB, which so never wait for longer ones. */
#define RV_QUOTAS 4

struct rv_store {
	struct rte_mempool *pool; /* or NULL */
	uint32_t unit;		  /* the bytes that an mbuf holds, or 1 */
	uint32_t waiting;	  /* messages, in all quotas */
	bool changed;		  /* memory has been freed since rv_store_next_granted() */
	bool starved;		  /* a quota has room, but the pool has none */
	uint64_t spilled, max_spill;
	struct rv_quota quotas[RV_QUOTAS];
};

static inline bool
rv_long_has_memory(const struct rv_long *message)
{
	return message->state >= RV_LONG_STORED;
}

/* The longest message that a pool allows. */
uint32_t rv_store_max_message(struct rte_mempool *pool);
void rv_store_init(struct rv_store *store, struct rte_mempool *pool, uint32_t max_message,
		   uint64_t max_spill);

/*
 * Asks for room. An incoming message is then STORED, and an outgoing one GRANTED. Returns false if
 * it must wait for rv_store_next_granted().
 */
bool rv_store_claim(struct rv_store *store, struct rv_long *message, uint32_t length);
/* Gives memory to a message that is GRANTED. Returns false if there is too little. */
bool rv_store_allocate(struct rv_store *store, struct rv_long *message);
/* Gives the program's chain to a message that is GRANTED. */
void rv_long_adopt(struct rv_long *message, struct rte_mbuf *chain);
/* Takes a message in any state back to NONE. */
void rv_store_release(struct rv_store *store, struct rv_long *message);

/* Serves the next waiting message for which there is room now, and returns it; or NULL. */
struct rv_long *rv_store_next_granted(struct rv_store *store);
/*
 * Returns a message that holds room for which others wait, has made little progress since the last
 * round, and may be spilled; or NULL. Each is returned once in a round. Rounds count from 1.
 */
struct rv_long *rv_store_next_stalled(struct rv_store *store, uint32_t round);
/*
 * Moves a message to the heap. A GRANTED one only loses its grant. Work requests may name its bytes
 * from `done` to `posted`, whose mbufs stay until rv_long_unpin().
 */
void rv_store_spill(struct rv_store *store, struct rv_long *message, uint32_t posted);
void rv_long_unpin(struct rv_long *message);

/* Returns the bytes at `offset`, and lowers `*len` to those that are contiguous. */
uint8_t *rv_long_span(struct rv_long *message, uint32_t offset, uint32_t *len);
void rv_long_write(struct rv_long *message, uint32_t offset, const uint8_t *from, uint32_t len);
void rv_long_read(struct rv_long *message, uint32_t offset, uint8_t *to, uint32_t len);

/* A chain of full segments that holds `length` bytes, or NULL if the pool is low. */
struct rte_mbuf *rv_store_chain(struct rv_store *store, uint32_t length);

#endif
