/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers, changes, prefetches and deregisters regions. */

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/access.h"
#include "mem/device_memory.h"
#include "mem/fault_handler.h"
#include "mem/mapping.h"

#define KNOWN_ACCESS                                                        \
	(ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_MW_BIND | \
	 ROVE_ACCESS_ZERO_BASED | ROVE_ACCESS_ON_DEMAND | ROVE_ACCESS_FLUSH_GLOBAL)

int
rv_keys_retire(struct rv_keys *keys, int (*hide)(void *argument), void *argument)
{
	int ret = rv_keys_change(keys, hide, argument);

	if (ret == 0 && keys->await_readers != NULL)
		keys->await_readers(keys);
	return ret;
}

static void
show(struct rv_grant *grant, bool visible)
{
	rv_table_set(&grant->pd->keys->table, rv_key_index(grant->key), visible ? grant : NULL);
}

void
rv_grant_publish(struct rv_grant *grant)
{
	grant->key = rv_table_add(&grant->pd->keys->table, NULL) << RV_KEY_INDEX_SHIFT |
		     (rv_unpredictable() & ~(RV_KEY_INDEX_MASK << RV_KEY_INDEX_SHIFT));
	grant->pd->users++;
	show(grant, true);
}

void
rv_grant_withdraw(struct rv_grant *grant)
{
	rv_table_remove(&grant->pd->keys->table, rv_key_index(grant->key));
	grant->pd->users--;
}

/* Refuses now the memory that would fail an access later, and spares it the page faults. */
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
check_attr(const struct rove_mr_attr *attr, uint64_t iova)
{
	if (attr->access & ROVE_ACCESS_FLUSH_PERSISTENT)
		return rv_fail(EOPNOTSUPP, "Rove cannot flush to persistent memory");
	if (attr->access & ~KNOWN_ACCESS)
		return rv_fail(EINVAL, "unknown access flags %#x", attr->access & ~KNOWN_ACCESS);
	if ((attr->access & (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC)) &&
	    !(attr->access & ROVE_ACCESS_LOCAL_WRITE))
		return rv_fail(EINVAL,
			       "remote write and atomic access need ROVE_ACCESS_LOCAL_WRITE too");
	if ((attr->access & ROVE_ACCESS_ZERO_BASED) && attr->iova != 0)
		return rv_fail(EINVAL, "a zero-based region cannot have an iova of its own");
	if (attr->length > UINT64_MAX - iova || attr->length > UINTPTR_MAX - (uintptr_t)attr->addr)
		return rv_fail(EINVAL, "the region's address plus its length passes 2^64");
	if (attr->access & ROVE_ACCESS_ON_DEMAND)
		return rv_guard_install();
	return fault_in(attr->addr, attr->length, attr->access & ROVE_ACCESS_LOCAL_WRITE) ?:
		       rv_guard_install();
}

/* Fills in all but the key. */
static int
describe(struct rv_grant *grant, struct rove_pd *pd, const struct rove_mr_attr *attr)
{
	bool own_iova = attr->iova != 0 || (attr->access & ROVE_ACCESS_ZERO_BASED);
	uint16_t access = attr->access | RV_ACCESS_LOCAL_READ;

	*grant = (struct rv_grant){
		.access = access,
		.direct = access & ROVE_ACCESS_ON_DEMAND ? 0 : access,
		.pd = pd,
		.iova = own_iova ? attr->iova : (uintptr_t)attr->addr,
		.length = attr->length,
		.base = (uintptr_t)attr->addr,
	};
	return check_attr(attr, grant->iova);
}

static int
publish(void *argument)
{
	struct rove_mr *mr = argument;
	struct rv_keys *keys = mr->grant.pd->keys;

	if (keys->regions == RV_MAX_MR)
		return rv_fail(ENOSPC, "the device has its limit of %u regions", RV_MAX_MR);
	rv_grant_publish(&mr->grant);
	keys->regions++;
	return 0;
}

static void
free_region(struct rove_mr *mr)
{
	rv_mapping_destroy(mr->mapping);
	rv_free(mr);
}

int
rv_region_create(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **result)
{
	struct rv_grant grant;
	struct rove_mr *mr;
	int ret = describe(&grant, pd, attr);

	if (ret < 0)
		return ret;
	mr = rv_alloc(pd->heap, sizeof(*mr), "a region");
	if (mr == NULL)
		return -ENOMEM;
	mr->grant = grant;
	ret = rv_mapping_create(&grant, &mr->mapping) ?: rv_keys_change(pd->keys, publish, mr);
	if (ret < 0) {
		free_region(mr);
		return ret;
	}
	rv_mapping_track(mr->mapping, &mr->grant);
	*result = mr;
	return 0;
}

static void
pin(struct rove_mr *mr)
{
	const struct rv_grant *grant = &mr->grant;
	struct rv_dma *dma = grant->pd->keys->dma;

	if (dma != NULL && grant->length >= RV_LEAST_LOAN &&
	    !(grant->access & ROVE_ACCESS_ON_DEMAND) &&
	    dma->pin(dma, (const void *)grant->base, grant->length))
		mr->dma_base = grant->base;
}

static void
unpin(struct rove_mr *mr)
{
	struct rv_dma *dma = mr->grant.pd->keys->dma;

	if (mr->dm != NULL)
		mr->dm->regions--;
	else if (mr->dma_base != 0)
		dma->unpin(dma, (const void *)mr->dma_base, mr->grant.length);
	mr->dm = NULL;
	mr->dma_base = 0;
}

int
rv_region_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr)
{
	int ret = rv_region_create(pd, attr, mr);

	if (ret == 0)
		pin(*mr);
	return ret;
}

static int
check_unbound(const struct rove_mr *mr)
{
	if (mr->windows > 0)
		return rv_fail(EBUSY, "the region still has %u windows bound to it", mr->windows);
	return 0;
}

static int
hide(void *argument)
{
	struct rove_mr *mr = argument;
	int ret = check_unbound(mr);

	if (ret < 0)
		return ret;
	unpin(mr);
	show(&mr->grant, false);
	return 0;
}

int
rv_region_reregister(struct rove_mr *mr, struct rove_pd *pd, const struct rove_mr_attr *attr)
{
	struct rv_mapping *mapping = NULL;
	struct rv_grant grant;
	int ret;

	if (pd->device != mr->grant.pd->device)
		return rv_fail(EINVAL, "a region cannot move to another device");
	ret = describe(&grant, pd, attr) ?: rv_mapping_create(&grant, &mapping);
	ret = ret ?: rv_keys_retire(pd->keys, hide, mr);
	rv_mapping_destroy(ret < 0 ? mapping : mr->mapping);
	if (ret < 0)
		return ret;
	grant.key = mr->grant.key;
	mr->grant.pd->users--;
	pd->users++;
	mr->grant = grant;
	mr->mapping = mapping;
	rv_mapping_track(mapping, &mr->grant);
	pin(mr);
	show(&mr->grant, true);
	return 0;
}

static int
withdraw(void *argument)
{
	struct rove_mr *mr = argument;
	int ret = hide(mr);

	if (ret < 0)
		return ret;
	mr->grant.pd->keys->regions--;
	rv_grant_withdraw(&mr->grant);
	return 0;
}

int
rove_mr_deregister(struct rove_mr *mr)
{
	RV_REQUIRE(mr, "the region");
	int ret = rv_keys_retire(mr->grant.pd->keys, withdraw, mr);

	if (ret == 0)
		free_region(mr);
	return ret;
}

uint32_t
rove_mr_lkey(const struct rove_mr *mr)
{
	return mr->grant.key;
}

uint32_t
rove_mr_rkey(const struct rove_mr *mr)
{
	return mr->grant.key;
}

int
rove_prefetch(struct rove_pd *pd, const struct rove_sge *list, unsigned int count, uint32_t access)
{
	bool writable = access == ROVE_ACCESS_LOCAL_WRITE;
	int ret = 0;

	if (access != 0 && !writable)
		return rv_fail(EINVAL, "a prefetch takes the access 0 or ROVE_ACCESS_LOCAL_WRITE");
	for (const struct rove_sge *sge = list; ret == 0 && sge < list + count; sge++) {
		const struct rv_grant *grant = rv_grant_at(pd, sge->lkey);

		if (!rv_granted(pd, NULL,
				(struct rv_range){sge->addr, sge->length, sge->lkey,
						  writable ? access : RV_ACCESS_LOCAL_READ}))
			return rv_fail(EINVAL,
				       "a prefetch names memory that its lkey does not grant");
		ret = fault_in((void *)(grant->base + (sge->addr - grant->iova)), sge->length,
			       writable);
	}
	return ret;
}
