/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path of memory access: regions, windows, and pages that may not be mapped. */

#include "mem/access.h"

#include "mem/device_memory.h"
#include "mem/mapping.h"

#define FAULTED "the page is not mapped, or not with that right"

static _Thread_local struct rv_refusal last_refusal;

struct copy {
	uint8_t *to;
	const uint8_t *from;
	uint32_t len;
};

const struct rv_refusal *
rv_last_refusal(void)
{
	return &last_refusal;
}

static __rte_cold bool
refuse(struct rv_range range, uint32_t offset, const char *cause)
{
	last_refusal = (struct rv_refusal){cause, .addr = range.addr + offset, .key = range.key};
	return false;
}

#define NO_SUCH_KEY "no region or window has that key"

/* If the key is a window's, the window must be bound. */
static const struct rove_mr *
region_of(const struct rv_mkey *mkey)
{
	if (mkey->window_type != 0)
		return container_of(mkey, const struct rove_mw, mkey)->mr;
	return container_of(mkey, const struct rove_mr, mkey);
}

/* Returns NULL, or why the range is not granted. */
static const char *
check_access(const struct rv_mkey *mkey, const struct rove_pd *pd, const struct rv_windows *owner,
	     struct rv_range range)
{
	if (mkey->key != range.key)
		return NO_SUCH_KEY;
	if (mkey->pd != pd)
		return "the key is of another protection domain";
	if (!(mkey->access & range.access))
		return "the key lacks that right";
	if (mkey->window_type == ROVE_MW_TYPE_2 &&
	    container_of(mkey, const struct rove_mw, mkey)->owner != owner)
		return "the window is bound through another QP";
	/* An empty range names no bytes, as in a FLUSH of a whole region. */
	if (range.length > 0 && !rv_mkey_covers(mkey, range.addr, range.length))
		return "the access reaches beyond the key's bounds";
	return NULL;
}

/* Ends an access, and returns its result. `mkey` may be NULL. */
static bool
put_mkey(struct rv_mkey *mkey, bool result)
{
	if (mkey != NULL && mkey->window_type != 0)
		pthread_spin_unlock(&container_of(mkey, struct rove_mw, mkey)->lock);
	return result;
}

/* Begins an access to `len` bytes of the range, from `offset` on. Returns NULL if it is refused. */
static struct rv_mkey *
get_mkey(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	 uint32_t offset, uint64_t len)
{
	struct rv_mkey *mkey = rv_mkey_at(pd, range.key);
	const char *cause;

	if (mkey == NULL) {
		refuse(range, offset, NO_SUCH_KEY);
		return NULL;
	}
	if (mkey->window_type != 0)
		pthread_spin_lock(&container_of(mkey, struct rove_mw, mkey)->lock);
	cause = check_access(mkey, pd, owner, range);
	if (cause == NULL &&
	    !rv_mapping_is_intact(region_of(mkey)->mapping,
				  (uintptr_t)rv_mkey_memory(mkey, range.addr + offset), len))
		cause = "the memory was unmapped or freed after it was registered";
	return cause == NULL || put_mkey(mkey, refuse(range, offset, cause)) ? mkey : NULL;
}

/* Call after each write, to update device memory. No window can be bound to device memory. */
static bool
write_through(const struct rv_mkey *mkey, struct rv_range range, uint32_t offset, uint32_t len)
{
	const struct rove_dm *dm = region_of(mkey)->dm;

	return dm == NULL || rv_dm_push(dm, rv_mkey_memory(mkey, range.addr + offset), len) == 0 ||
	       refuse(range, offset, "the adapter's memory cannot be written");
}

__rte_noinline bool
rv_try_memcpy(uint8_t *to, const uint8_t *from, uint32_t len)
{
	return RV_CATCH_FAULT(memcpy, to, from, len);
}

static void
copy_last_byte_last(uint8_t *to, const uint8_t *from, uint32_t len)
{
	memcpy(to, from, len - 1);
	__atomic_store_n(&to[len - 1], from[len - 1], __ATOMIC_RELEASE);
}

__rte_noinline bool
rv_try_memcpy_last_byte_last(uint8_t *to, const uint8_t *from, uint32_t len)
{
	return RV_CATCH_FAULT(copy_last_byte_last, to, from, len);
}

static void
update_word(uint64_t *word, struct rv_atomic *atomic)
{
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

static __rte_noinline bool
try_update_word(uint64_t *word, struct rv_atomic *atomic)
{
	return RV_CATCH_FAULT(update_word, word, atomic);
}

bool
rv_access_allowed(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range)
{
	struct rv_mkey *mkey = get_mkey(pd, owner, range, 0, range.length);

	return put_mkey(mkey, mkey != NULL);
}

/* The implicit region starts at address 0, where nothing is ever mapped. */
static uint8_t *
find_memory(const struct rv_mkey *mkey, struct rv_range range, uint32_t offset)
{
	if (mkey == NULL)
		return NULL;
	if (rv_mkey_memory(mkey, range.addr) != NULL)
		return rv_mkey_memory(mkey, range.addr + offset);
	refuse(range, offset, FAULTED);
	return NULL;
}

bool
rv_read(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	uint32_t offset, uint8_t *to, uint32_t len)
{
	struct rv_mkey *mkey = get_mkey(pd, owner, range, offset, len);
	const uint8_t *from = find_memory(mkey, range, offset);
	bool done =
		from != NULL && (rv_try_memcpy(to, from, len) || refuse(range, offset, FAULTED));

	return put_mkey(mkey, done);
}

bool
rv_write(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	 uint32_t offset, const uint8_t *from, uint32_t len)
{
	struct rv_mkey *mkey = get_mkey(pd, owner, range, offset, len);
	uint8_t *to = find_memory(mkey, range, offset);
	bool done =
		to != NULL && (rv_try_copy(to, from, len, true) || refuse(range, offset, FAULTED));

	return put_mkey(mkey, done && write_through(mkey, range, offset, len));
}

bool
rv_atomic(const struct rove_pd *pd, const struct rv_windows *owner, struct rv_range range,
	  struct rv_atomic *atomic)
{
	struct rv_mkey *mkey = get_mkey(pd, owner, range, 0, sizeof(uint64_t));
	void *word = find_memory(mkey, range, 0);
	bool done = word != NULL;

	if (done && (uintptr_t)word % sizeof(uint64_t) != 0)
		done = refuse(range, 0, "the region's own address for the word is not aligned");
	else if (done && !try_update_word(word, atomic))
		done = refuse(range, 0, FAULTED);
	return put_mkey(mkey, done && write_through(mkey, range, 0, sizeof(uint64_t)));
}

void
rv_key_note_fault(const struct rove_pd *pd, uint32_t key)
{
	struct rv_mkey *mkey = rv_mkey_at(pd, key);

	if (mkey != NULL)
		rv_mkey_leave_fast_path(mkey);
}

void
rv_list_note_fault(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset)
{
	while (offset >= sge->length)
		offset -= sge++->length;
	rv_key_note_fault(pd, sge->lkey);
}

const uint8_t *
rv_list_extbuf(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset, uint32_t len,
	       uintptr_t *dma_addr)
{
	const struct rv_mkey *mkey;
	const struct rove_mr *mr;

	if (len == 0)
		return NULL;
	while (offset >= sge->length)
		offset -= sge++->length;
	mkey = rv_mkey_at(pd, sge->lkey);
	if (len > sge->length - offset || mkey == NULL || mkey->window_type != 0 ||
	    check_access(mkey, pd, NULL,
			 (struct rv_range){sge->addr, sge->length, sge->lkey,
					   RV_ACCESS_LOCAL_READ}) != NULL)
		return NULL;
	mr = region_of(mkey);
	if (mr->dma_base == 0 || (mr->dm == NULL && (len < RV_MIN_EXTBUF || mkey->direct == 0)))
		return NULL;
	*dma_addr = mr->dma_base + (sge->addr - mkey->iova) + offset;
	return rv_mkey_memory(mkey, sge->addr + offset);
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
