/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers and deregisters regions. */

#include "mem/region.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "diag/error.h"

#define KNOWN_ACCESS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_ZERO_BASED)

/* Refuses now the memory that would crash the lcore later, and spares it the page faults. */
static int
fault_in(void *addr, size_t length, bool writable)
{
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	void *start = RTE_PTR_ALIGN_FLOOR(addr, getpagesize());
	size_t span = RTE_PTR_DIFF(addr, start) + length;
	/* Before Linux 5.14, all that can be asked is whether the memory is mapped. */
	bool can_populate = madvise(NULL, 0, advice) == 0;

	if (length == 0 ||
	    (can_populate ? madvise(start, span, advice) : msync(start, span, MS_ASYNC)) == 0)
		return 0;
	return rv_fail(EFAULT, "cannot register %zu bytes at %p: not all are mapped and %s", length,
		       addr, writable ? "writable" : "readable");
}

static int
check_attr(const struct rove_mr_attr *attr, uint64_t iova)
{
	if (attr->access & ~KNOWN_ACCESS)
		return rv_fail(EINVAL, "unknown access flags %#x", attr->access & ~KNOWN_ACCESS);
	if ((attr->access & ROVE_ACCESS_REMOTE_WRITE) && !(attr->access & ROVE_ACCESS_LOCAL_WRITE))
		return rv_fail(EINVAL, "remote write access needs ROVE_ACCESS_LOCAL_WRITE too");
	if ((attr->access & ROVE_ACCESS_ZERO_BASED) && attr->iova != 0)
		return rv_fail(EINVAL, "a zero-based region cannot have an iova of its own");
	if (attr->length > UINT64_MAX - iova || attr->length > UINTPTR_MAX - (uintptr_t)attr->addr)
		return rv_fail(EINVAL, "the region's address plus its length passes 2^64");
	return fault_in(attr->addr, attr->length, attr->access & ROVE_ACCESS_LOCAL_WRITE);
}

int
rv_region_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **result)
{
	bool own_iova = attr->iova != 0 || (attr->access & ROVE_ACCESS_ZERO_BASED);
	uint64_t iova = own_iova ? attr->iova : (uintptr_t)attr->addr;
	int ret = check_attr(attr, iova);
	struct rove_mr *mr;

	if (ret < 0)
		return ret;
	if (pd->keys->used == RV_MAX_MR)
		return rv_fail(ENOSPC, "the device has its limit of %u regions", RV_MAX_MR);
	mr = rv_alloc(pd->heap, sizeof(*mr), "a region");
	if (mr == NULL)
		return -ENOMEM;

	*mr = (struct rove_mr){
		.key = rv_table_add(pd->keys, mr) << RV_KEY_INDEX_SHIFT |
		       (rv_unpredictable() & ~(RV_KEY_INDEX_MASK << RV_KEY_INDEX_SHIFT)),
		.access = attr->access,
		.pd = pd,
		.iova = iova,
		.length = attr->length,
		.base = attr->addr,
	};
	pd->users++;
	*result = mr;
	return 0;
}

void
rv_region_deregister(struct rove_mr *mr)
{
	rv_table_remove(mr->pd->keys, rv_key_index(mr->key));
	mr->pd->users--;
	rv_free(mr);
}
