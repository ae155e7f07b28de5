/* SPDX-License-Identifier: BSD-3-Clause */
/* Access to every kind of memory: regions, windows, and pages that may not be there. */

#include "mem/access.h"

#include "mem/device_memory.h"
#include "mem/guard.h"

struct copy {
	uint8_t *to;
	const uint8_t *from;
	uint32_t len;
};

struct update {
	uint64_t *word;
	struct rv_atomic *atomic;
};

static const struct rv_grant *
find_grant(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range)
{
	const struct rv_grant *grant = rv_grant_at(pd, range.key);

	if (grant == NULL || grant->key != range.key || grant->pd != pd ||
	    !(grant->access & range.access))
		return NULL;
	if (grant->window_type == ROVE_MW_TYPE_2 &&
	    container_of(grant, const struct rove_mw, grant)->owner != owner)
		return NULL;
	/* An empty range names no bytes, as in a FLUSH of a whole region. */
	return range.length == 0 || rv_grant_covers(grant, range.addr, range.length) ? grant : NULL;
}

static void *
memory_at(const struct rv_grant *grant, uint64_t addr)
{
	return (void *)(grant->base + (addr - grant->iova));
}

static bool
perform(const struct rv_grant *grant, void (*action)(void *), void *argument)
{
	if (grant->access & ROVE_ACCESS_ON_DEMAND)
		return rv_guarded(action, argument);
	action(argument);
	return true;
}

/* Follows each write. No window can be bound to device memory. */
static bool
write_through(const struct rv_grant *grant, uint64_t addr, uint32_t len)
{
	const struct rove_dm *dm = grant->window_type == 0 ?
					   container_of(grant, const struct rove_mr, grant)->dm :
					   NULL;

	return dm == NULL || rv_dm_push(dm, memory_at(grant, addr), len) == 0;
}

static void
copy_bytes(void *argument)
{
	const struct copy *copy = argument;

	rv_copy_last_byte_last(copy->to, copy->from, copy->len);
}

static void
update_word(void *argument)
{
	struct rv_atomic *atomic = ((struct update *)argument)->atomic;
	uint64_t *word = ((struct update *)argument)->word;

	switch (atomic->operation) {
	case RV_ATOMIC_SWAP:
		atomic->original = atomic->compare;
		__atomic_compare_exchange_n(word, &atomic->original, atomic->operand, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
		break;
	case RV_ATOMIC_ADD:
		atomic->original = __atomic_fetch_add(word, atomic->operand, __ATOMIC_SEQ_CST);
		break;
	case RV_ATOMIC_STORE:
		__atomic_store_n(word, atomic->operand, __ATOMIC_RELEASE);
		break;
	}
}

bool
rv_granted(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range)
{
	return find_grant(pd, owner, range) != NULL;
}

/* The implicit region starts at address 0, where nothing is ever mapped. */
static bool
reaches(const struct rv_grant *grant, uint64_t addr)
{
	return grant != NULL && memory_at(grant, addr) != NULL;
}

bool
rv_read(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	uint32_t offset, uint8_t *to, uint32_t len)
{
	const struct rv_grant *grant = find_grant(pd, owner, range);

	return reaches(grant, range.addr) &&
	       perform(grant, copy_bytes,
		       &(struct copy){to, memory_at(grant, range.addr + offset), len});
}

bool
rv_write(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	 uint32_t offset, const uint8_t *from, uint32_t len)
{
	const struct rv_grant *grant = find_grant(pd, owner, range);

	return reaches(grant, range.addr) &&
	       perform(grant, copy_bytes,
		       &(struct copy){memory_at(grant, range.addr + offset), from, len}) &&
	       write_through(grant, range.addr + offset, len);
}

bool
rv_atomic(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	  struct rv_atomic *atomic)
{
	const struct rv_grant *grant = find_grant(pd, owner, range);

	return reaches(grant, range.addr) &&
	       (uintptr_t)memory_at(grant, range.addr) % sizeof(uint64_t) == 0 &&
	       perform(grant, update_word,
		       &(struct update){memory_at(grant, range.addr), atomic}) &&
	       write_through(grant, range.addr, sizeof(uint64_t));
}

const uint8_t *
rv_list_lendable(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
		 uint32_t len, uintptr_t *dma_addr)
{
	const struct rv_grant *grant;
	const struct rove_mr *mr;

	if (len == 0)
		return NULL;
	while (offset >= sge->length)
		offset -= sge++->length;
	grant = find_grant(
		pd, NULL,
		(struct rv_range){sge->addr, sge->length, sge->lkey, RV_ACCESS_LOCAL_READ});
	if (grant == NULL || len > sge->length - offset)
		return NULL;
	mr = container_of(grant, const struct rove_mr, grant);
	if (mr->dma_base == 0 || (len < RV_LEAST_LOAN && mr->dm == NULL))
		return NULL;
	*dma_addr = mr->dma_base + (sge->addr - grant->iova) + offset;
	return memory_at(grant, sge->addr + offset);
}

static bool
walk_list(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
	  struct copy outside)
{
	for (uint32_t done = 0; done < outside.len; sge++) {
		struct rv_range range = {sge->addr, sge->length, sge->lkey,
					 outside.to != NULL ? RV_ACCESS_LOCAL_READ :
							      ROVE_ACCESS_LOCAL_WRITE};
		uint32_t len;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		len = RTE_MIN(outside.len - done, sge->length - offset);
		if (outside.to != NULL ?
			    !rv_read(pd, NULL, range, offset, outside.to + done, len) :
			    !rv_write(pd, NULL, range, offset, outside.from + done, len))
			return false;
		done += len;
		offset = 0;
	}
	return true;
}

bool
rv_list_read(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset, uint8_t *to,
	     uint32_t len)
{
	return walk_list(pd, sge, offset, (struct copy){.to = to, .len = len});
}

bool
rv_list_write(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset,
	      const uint8_t *from, uint32_t len)
{
	return walk_list(pd, sge, offset, (struct copy){.from = from, .len = len});
}
