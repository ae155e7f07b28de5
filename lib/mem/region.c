/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers, changes, prefetches and deregisters regions. */

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/access.h"
#include "mem/alias.h"
#include "mem/device_memory.h"
#include "mem/fault_handler.h"
#include "mem/mapping.h"
#include "mem/watch.h"

#define KNOWN_ACCESS                                                        \
	(ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_MW_BIND | \
	 ROVE_ACCESS_ZERO_BASED | ROVE_ACCESS_ON_DEMAND | ROVE_ACCESS_FLUSH_GLOBAL)

int
rv_mkey_publish(struct rv_mkey *mkey, uint32_t *count, uint32_t limit, const char *kind)
{
	uint32_t salt = rv_unpredictable() & ~(RV_KEY_INDEX_MASK << RV_KEY_INDEX_SHIFT);
	struct rv_keys *keys = mkey->pd->keys;
	bool full;

	pthread_mutex_lock(&keys->lock);
	full = *count == limit;
	if (!full) {
		++*count;
		mkey->pd->users++;
		mkey->key = rv_table_add(&keys->table, NULL) << RV_KEY_INDEX_SHIFT | salt;
		rv_mkey_show(mkey, true);
	}
	pthread_mutex_unlock(&keys->lock);
	return full ? rv_fail(ENOSPC, "the device has its limit of %u %s", limit, kind) : 0;
}

void
rv_mkey_withdraw(struct rv_mkey *mkey, uint32_t *count)
{
	struct rv_keys *keys = mkey->pd->keys;

	pthread_mutex_lock(&keys->lock);
	--*count;
	rv_table_remove(&keys->table, rv_key_index(mkey->key));
	pthread_mutex_unlock(&keys->lock);
	mkey->pd->users--;
}

/* Faults the pages in, so that bad memory is refused now and later accesses do not fault. */
static int
fault_in(void *addr, size_t length, bool writable)
{
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	void *start = RTE_PTR_ALIGN_FLOOR(addr, getpagesize());
	size_t span = RTE_PTR_DIFF(addr, start) + length;

	if (length == 0 || madvise(start, span, advice) == 0)
		return 0;
	/* Before Linux 5.14, all that can be asked is whether the memory is mapped. */
	if (madvise(NULL, 0, advice) != 0 && msync(start, span, MS_ASYNC) == 0)
		return 0;
	return rv_fail(EFAULT, "not all of the %zu bytes at %p are mapped and %s", length, addr,
		       writable ? "writable" : "readable");
}

static int
check_access(uint32_t access)
{
	if (access & ROVE_ACCESS_FLUSH_PERSISTENT)
		return rv_fail(EOPNOTSUPP, "Rove cannot flush to persistent memory");
	if (access & ~KNOWN_ACCESS)
		return rv_fail(EINVAL, "unknown access flags %#x", access & ~KNOWN_ACCESS);
	if ((access & (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & ROVE_ACCESS_LOCAL_WRITE))
		return rv_fail(EINVAL,
			       "remote write and atomic access need ROVE_ACCESS_LOCAL_WRITE too");
	return 0;
}

static int
check_attr(const struct rove_mr_attr *attr, uint64_t iova)
{
	if ((attr->access & ROVE_ACCESS_ZERO_BASED) && attr->iova != 0)
		return rv_fail(EINVAL, "a zero-based region cannot have an iova of its own");
	if (attr->length > UINT64_MAX - iova || attr->length > UINTPTR_MAX - (uintptr_t)attr->addr)
		return rv_fail(EINVAL, "the region's address plus its length passes 2^64");
	if (attr->access & ROVE_ACCESS_ON_DEMAND)
		return rv_fault_handler_install();
	return fault_in(attr->addr, attr->length, attr->access & ROVE_ACCESS_LOCAL_WRITE) ?:
		       rv_fault_handler_install();
}

/* Fills in all but the key. */
static int
describe(struct rv_mkey *mkey, struct rove_pd *pd, const struct rove_mr_attr *attr)
{
	bool own_iova = attr->iova != 0 || (attr->access & ROVE_ACCESS_ZERO_BASED);
	uint16_t access = attr->access | RV_ACCESS_LOCAL_READ;

	*mkey = (struct rv_mkey){
		.access = access,
		.direct = access & ROVE_ACCESS_ON_DEMAND ? 0 : access,
		.pd = pd,
		.iova = own_iova ? attr->iova : (uintptr_t)attr->addr,
		.length = attr->length,
		.base = (uintptr_t)attr->addr,
	};
	return check_access(attr->access) ?: check_attr(attr, mkey->iova);
}

/* Guards against unmappings that no hook sees. `mkey->base` may become that of an alias. */
static int
protect(struct rv_mkey *mkey)
{
	int ret;

	if (mkey->length == 0 || (mkey->access & ROVE_ACCESS_ON_DEMAND))
		return 0;
	ret = rv_watch_add(mkey->base, mkey->length);
	if (ret < 0 && ret != -ENOMEM)
		ret = rv_alias_create(&mkey->base, mkey->length);
	mkey->aliased = ret > 0;
	if (ret < 0)
		return rv_fail(ENOMEM, "cannot map the memory to keep track of a region: "
				       "raise vm.max_map_count, ulimit -v or ulimit -l");
	return 0;
}

/* Undoes protect() and rv_mapping_create(). */
static void
release_memory(const struct rv_mkey *mkey, struct rv_mapping *mapping)
{
	rv_mapping_destroy(mapping);
	if (mkey->aliased)
		rv_alias_destroy(mkey->base, mkey->length);
}

static void
free_region(struct rove_mr *mr)
{
	release_memory(&mr->mkey, mr->mapping);
	rv_free(mr);
}

static int
add_region(const struct rv_mkey *mkey, struct rove_mr **result)
{
	struct rove_mr *mr = rv_alloc(mkey->pd->heap, sizeof(*mr), "a region");
	int ret;

	if (mr == NULL) {
		release_memory(mkey, NULL);
		return -ENOMEM;
	}
	mr->mkey = *mkey;
	ret = rv_mapping_create(mkey, &mr->mapping);
	if (ret == 0)
		ret = rv_mkey_publish(&mr->mkey, &mkey->pd->keys->regions, RV_MAX_MR, "regions");
	if (ret < 0) {
		free_region(mr);
		return ret;
	}
	rv_mapping_track(mr->mapping, &mr->mkey);
	*result = mr;
	return 0;
}

int
rv_region_create(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr)
{
	struct rv_mkey mkey;

	return describe(&mkey, pd, attr) ?: add_region(&mkey, mr);
}

/* The driver finds its keys by address, so no region is pinned where another has lost pages. */
static void
pin(struct rove_mr *mr)
{
	const struct rv_mkey *mkey = &mr->mkey;
	const struct rv_dma *dma = mkey->pd->keys->dma;

	if (dma != NULL && mkey->length >= RV_MIN_EXTBUF &&
	    !(mkey->access & ROVE_ACCESS_ON_DEMAND) && !rv_mapping_overlaps_revoked(mr->mapping) &&
	    dma->pin(dma->port, (const void *)mkey->base, mkey->length) == 0)
		mr->dma_base = mkey->base;
}

static void
unpin(struct rove_mr *mr)
{
	const struct rv_dma *dma = mr->mkey.pd->keys->dma;

	if (mr->dm != NULL)
		mr->dm->regions--;
	else if (mr->dma_base != 0)
		dma->unpin(dma->port, (const void *)mr->dma_base, mr->mkey.length);
	mr->dm = NULL;
	mr->dma_base = 0;
}

int
rv_region_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr)
{
	struct rv_mkey mkey;
	int ret = describe(&mkey, pd, attr) ?: protect(&mkey) ?: add_region(&mkey, mr);

	if (ret == 0)
		pin(*mr);
	return ret;
}

/* On success the key is hidden, and neither a worker nor the port uses the region any more. */
static int
quiesce(struct rove_mr *mr)
{
	struct rv_keys *keys = mr->mkey.pd->keys;
	uint32_t windows;
	int ret;

	pthread_mutex_lock(&keys->lock);
	windows = mr->windows;
	rv_mkey_show(&mr->mkey, windows > 0);
	pthread_mutex_unlock(&keys->lock);
	if (windows > 0)
		return rv_fail(EBUSY, "the region still has %u windows bound to it", windows);
	ret = keys->await_workers(keys, mr->dma_base != 0);
	if (ret < 0)
		rv_mkey_show(&mr->mkey, true);
	return ret;
}

static int
check_same_device(const struct rove_mr *mr, const struct rove_pd *pd)
{
	if (pd->keys != mr->mkey.pd->keys)
		return rv_fail(EINVAL, "a region cannot move to another device");
	return 0;
}

static void
change_domain(struct rv_mkey *mkey, struct rove_pd *pd)
{
	mkey->pd->users--;
	pd->users++;
	mkey->pd = pd;
}

int
rv_region_reregister(struct rove_mr *mr, struct rove_pd *pd, const struct rove_mr_attr *attr)
{
	struct rv_mapping *mapping = NULL;
	struct rv_mkey mkey;
	int ret = check_same_device(mr, pd);

	if (ret < 0)
		return ret;
	ret = describe(&mkey, pd, attr) ?: protect(&mkey);
	ret = ret ?: rv_mapping_create(&mkey, &mapping) ?: quiesce(mr);
	if (ret < 0) {
		release_memory(&mkey, mapping);
		return ret;
	}
	unpin(mr);
	release_memory(&mr->mkey, mr->mapping);
	mkey.key = mr->mkey.key;
	change_domain(&mr->mkey, pd);
	mr->mkey = mkey;
	mr->mapping = mapping;
	rv_mapping_track(mapping, &mr->mkey);
	pin(mr);
	rv_mkey_show(&mr->mkey, true);
	return 0;
}

static int
check_new_access(const struct rove_mr *mr, uint32_t access)
{
	const struct rv_mkey *mkey = &mr->mkey;

	if (mr->dm != NULL)
		return rv_fail(EOPNOTSUPP, "a region of device memory cannot be modified");
	if ((access ^ mkey->access) & (ROVE_ACCESS_ON_DEMAND | ROVE_ACCESS_ZERO_BASED))
		return rv_fail(EINVAL, "only rove_mr_reregister() changes ROVE_ACCESS_ON_DEMAND "
				       "or ROVE_ACCESS_ZERO_BASED");
	if ((access & ~mkey->access & ROVE_ACCESS_LOCAL_WRITE) && !(access & ROVE_ACCESS_ON_DEMAND))
		return fault_in((void *)mkey->base, mkey->length, true);
	return 0;
}

int
rove_mr_modify(struct rove_mr *mr, struct rove_pd *pd, uint32_t access)
{
	RV_REQUIRE(mr, "the region");
	RV_REQUIRE(pd, "the protection domain");
	struct rv_mkey *mkey = &mr->mkey;
	uint16_t direct = __atomic_load_n(&mkey->direct, __ATOMIC_RELAXED);
	int ret = check_same_device(mr, pd) ?: check_access(access);

	ret = ret ?: check_new_access(mr, access) ?: quiesce(mr);
	if (ret < 0)
		return ret;
	change_domain(mkey, pd);
	mkey->access = access | RV_ACCESS_LOCAL_READ;
	/* A key that has left the fast path stays off it, even if another thread is unmapping now.
	 */
	if (direct != 0)
		__atomic_compare_exchange_n(&mkey->direct, &direct, mkey->access, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	rv_mkey_show(mkey, true);
	return 0;
}

int
rove_mr_deregister(struct rove_mr *mr)
{
	RV_REQUIRE(mr, "the region");
	int ret = quiesce(mr);

	if (ret < 0)
		return ret;
	unpin(mr);
	rv_mkey_withdraw(&mr->mkey, &mr->mkey.pd->keys->regions);
	free_region(mr);
	return 0;
}

uint32_t
rove_mr_lkey(const struct rove_mr *mr)
{
	return mr->mkey.key;
}

uint32_t
rove_mr_rkey(const struct rove_mr *mr)
{
	return mr->mkey.key;
}

int
rove_prefetch(struct rove_pd *pd, const struct rove_sge *list, unsigned int count, uint32_t access)
{
	bool writable = access == ROVE_ACCESS_LOCAL_WRITE;
	int ret = 0;

	if (access != 0 && !writable)
		return rv_fail(EINVAL, "a prefetch takes the access 0 or ROVE_ACCESS_LOCAL_WRITE");
	for (const struct rove_sge *sge = list; ret == 0 && sge < list + count; sge++) {
		const struct rv_mkey *mkey = rv_mkey_at(pd, sge->lkey);

		if (!rv_access_allowed(pd, NULL,
				       (struct rv_range){sge->addr, sge->length, sge->lkey,
							 writable ? access : RV_ACCESS_LOCAL_READ}))
			return rv_fail(EINVAL,
				       "a prefetch names memory that its lkey does not grant");
		ret = fault_in((void *)(mkey->base + (sge->addr - mkey->iova)), sge->length,
			       writable);
	}
	return ret;
}
