/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads and writes memory by key. Each packet looks its key up again, so a retransmission needs no
 * saved state and an invalidated key fails at once. Ordinary regions take an inline fast path.
 */
#ifndef RV_MEM_ACCESS_H
#define RV_MEM_ACCESS_H

#include <stdbool.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "mem/fault_handler.h"
#include "mem/region.h"

#define RV_MAX_SGE 32

/* A memory range. The key must cover all of it, even if only a part is accessed. */
struct rv_range {
	uint64_t addr;
	uint64_t length;
	uint32_t key;
	uint32_t access;
};

/* An access that was refused. */
struct rv_refusal {
	const char *cause;
	const char *reason; /* the message of the QP failure that this caused */
	uint64_t addr;
	uint32_t key;
};

/* The calling thread's latest refusal by any function here that is not inline. */
const struct rv_refusal *rv_last_refusal(void);

static inline bool
rv_mkey_covers(const struct rv_mkey *mkey, uint64_t addr, uint64_t length)
{
	/* No sum is formed, so none can wrap. An address below the region gives a huge offset. */
	uint64_t offset = addr - mkey->iova;

	return offset <= mkey->length && length <= mkey->length - offset;
}

static inline uint8_t *
rv_mkey_memory(const struct rv_mkey *mkey, uint64_t addr)
{
	return (uint8_t *)(mkey->base + (addr - mkey->iova));
}

/* Looks a key up. Returns NULL unless it is of `pd` and allows `access` on the fast path. */
static __rte_always_inline const struct rv_mkey *
rv_direct_mkey(const struct rove_pd *pd, uint32_t key, uint32_t access)
{
	const struct rv_mkey *mkey = rv_mkey_at(pd, key);

	if (unlikely(mkey == NULL || rv_mkey_key(mkey) != key || mkey->pd != pd ||
		     !(mkey->direct & access)))
		return NULL;
	return mkey;
}

/* Returns the range's address if the fast path may access it, or else NULL. */
static __rte_always_inline uint8_t *
rv_direct(const struct rove_pd *pd, struct rv_range range)
{
	const struct rv_mkey *mkey = rv_direct_mkey(pd, range.key, range.access);

	if (unlikely(mkey == NULL || !rv_mkey_covers(mkey, range.addr, range.length)))
		return NULL;
	return rv_mkey_memory(mkey, range.addr);
}

/* The addresses at which a key lets the fast path access a range of one length. */
struct rv_span {
	uint64_t first, count;
	uintptr_t offset; /* from such an address to the memory */
};

/* It is empty if the key does not allow that. `length` is not 0. */
static inline struct rv_span
rv_span_of(const struct rove_pd *pd, uint32_t key, uint32_t access, uint32_t length)
{
	const struct rv_mkey *mkey = rv_direct_mkey(pd, key, access);

	if (mkey == NULL || length > mkey->length)
		return (struct rv_span){0};
	return (struct rv_span){mkey->iova, mkey->length - length + 1, mkey->base - mkey->iova};
}

static inline bool
rv_span_has(struct rv_span span, uint64_t addr)
{
	return addr - span.first < span.count;
}

static inline uint8_t *
rv_span_memory(struct rv_span span, uint64_t addr)
{
	return (uint8_t *)(span.offset + addr);
}

/* Both in one word, to compare entries by. */
static inline uint64_t
rv_sge_length_and_key(const struct rove_sge *sge)
{
	uint64_t word;

	memcpy(&word, RTE_PTR_ADD(sge, offsetof(struct rove_sge, length)), sizeof(word));
	return word;
}

/* Slow-path access to any kind of memory. `owner` is the QP's list of type 2 windows. */
bool rv_access_allowed(const struct rove_pd *pd, const struct rv_windows *owner,
		       struct rv_range range);
bool rv_read(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	     uint32_t offset, uint8_t *to, uint32_t len);
bool rv_write(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	      uint32_t offset, const uint8_t *from, uint32_t len);

struct rv_atomic {
	enum {
		RV_ATOMIC_SWAP,
		RV_ATOMIC_ADD,
		RV_ATOMIC_STORE
	} operation;
	uint64_t operand, compare;
	uint64_t original;
};

/* Also fails if the region's own address for the word is not aligned. */
bool rv_atomic(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	       struct rv_atomic *atomic);

/* Copy bytes `offset` to `offset + len` of a scatter/gather list, which must be that long. */
bool rv_list_read(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
		  uint8_t *to, uint32_t len);
bool rv_list_write(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
		   const uint8_t *from, uint32_t len);

/* Call after a page fault. The next attempt takes the slow path, which reports the error. */
__rte_cold void rv_key_note_fault(const struct rove_pd *pd, uint32_t key);
__rte_cold void rv_list_note_fault(const struct rove_pd *pd, const struct rove_sge *sge,
				   uint32_t offset);

/* Returns part of a list if it is contiguous and worth sending as an external buffer, or NULL. */
const uint8_t *rv_list_extbuf(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
			      uint32_t len, uintptr_t *dma_addr);

/* memcpy(), without the call for the lengths at which that would be most of the cost. */
static __rte_always_inline void
rv_copy(uint8_t *restrict to, const uint8_t *restrict from, uint32_t len)
{
	if (len > 64 || len < 32) {
		memcpy(to, from, len);
		return;
	}
	memcpy(to, from, 32);
	memcpy(to + len - 32, from + len - 32, 32);
}

/* Each returns false after a fault. `len` is not 0. */
bool rv_try_memcpy(uint8_t *to, const uint8_t *from, uint32_t len);
bool rv_try_memcpy_last_byte_last(uint8_t *to, const uint8_t *from, uint32_t len);

/*
 * Copies into registered memory, and returns false after a fault. Programs spin on the last byte of
 * a WRITE, so with `last_byte_last`, a constant, that byte is stored after all others.
 */
static __rte_always_inline bool
rv_try_copy(uint8_t *to, const uint8_t *from, uint32_t len, bool last_byte_last)
{
#ifdef RV_HAVE_FIXUPS
	typedef uint8_t block __attribute__((vector_size(16), aligned(1), may_alias));
	size_t bulk = len - last_byte_last;

	if (bulk >= 32 && bulk <= 64) {
		const block *head = (const block *)from, *tail = (const block *)(from + bulk);

		__asm__ goto(RV_WITH_FIXUP("movups %2, (%0)\n"
					   "movups %3, 16(%0)\n"
					   "movups %4, -32(%0,%1)\n"
					   "movups %5, -16(%0,%1)",
					   fault)
			     :
			     : "r"(to), "r"(bulk), "x"(head[0]), "x"(head[1]), "x"(tail[-2]),
			       "x"(tail[-1])
			     : "memory"
			     : fault);
		if (last_byte_last)
			__asm__ goto(RV_WITH_FIXUP("movb %2, (%0,%1)", fault)
				     :
				     : "r"(to), "r"(bulk), "q"(from[bulk])
				     : "memory"
				     : fault);
		return true;
	fault:
		return false;
	}
#endif
	return last_byte_last ? rv_try_memcpy_last_byte_last(to, from, len) :
				rv_try_memcpy(to, from, len);
}

/* Returns part of a list if it lies within one fast-path entry, or else NULL. `len` is not 0. */
static __rte_always_inline uint8_t *
rv_list_direct(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset, uint32_t len,
	       uint32_t access)
{
	uint8_t *memory;

	while (unlikely(offset >= sge->length))
		offset -= sge++->length;
	if (unlikely(len > sge->length - offset))
		return NULL;
	memory = rv_direct(pd, (struct rv_range){sge->addr, sge->length, sge->lkey, access});
	return likely(memory != NULL) ? memory + offset : NULL;
}

/* Returns part of a list contiguously, in place or copied to `bounce`. NULL if it is refused. */
static __rte_always_inline const uint8_t *
rv_gather(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset, uint32_t len,
	  uint8_t *bounce)
{
	const uint8_t *memory =
		len > 0 ? rv_list_direct(pd, sge, offset, len, RV_ACCESS_LOCAL_READ) : bounce;

	if (likely(memory != NULL))
		return memory;
	return rv_list_read(pd, sge, offset, bounce, len) ? bounce : NULL;
}

static __rte_always_inline bool
rv_scatter(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
	   const uint8_t *from, uint32_t len)
{
	uint8_t *to =
		len > 0 ? rv_list_direct(pd, sge, offset, len, ROVE_ACCESS_LOCAL_WRITE) : NULL;

	return likely(to != NULL && rv_try_copy(to, from, len, false)) ||
	       rv_list_write(pd, sge, offset, from, len);
}

#endif
