/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates, copies and registers memory on the adapter. */

#include "mem/device_memory.h"

#include <errno.h>
#include <string.h>

#include "diag/error.h"

#define REGION_ACCESS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_ZERO_BASED)

int
rv_dm_push(const struct rove_dm *dm, const uint8_t *changed, size_t len)
{
	int ret = dm->dma->dm_write(dm->dma->port, dm->on_adapter + (changed - dm->copy), changed,
				    len);

	return ret < 0 ? rv_fail(-ret, "cannot write to device memory: %s", strerror(-ret)) : 0;
}

int
rv_dm_create(const struct rv_dma *dma, const struct rv_heap *heap, size_t length,
	     struct rove_dm **result)
{
	struct rove_dm *dm;
	void *on_adapter;
	int ret;

	if (length == 0 || length > dma->max_dm_size)
		return rv_fail(length == 0 ? EINVAL : ENOMEM,
			       "a block of device memory must have 1 to %zu bytes, not %zu",
			       dma->max_dm_size, length);
	dm = rv_alloc(heap, sizeof(*dm) + length, "the host's copy of device memory");
	if (dm == NULL)
		return -ENOMEM;
	ret = dma->dm_alloc(dma->port, length, &on_adapter);
	if (ret < 0) {
		rv_free(dm);
		return rv_fail(-ret, "cannot allocate %zu of the adapter's %zu bytes of memory: %s",
			       length, dma->max_dm_size, strerror(-ret));
	}
	*dm = (struct rove_dm){.dma = dma, .on_adapter = on_adapter, .length = length};
	ret = rv_dm_push(dm, dm->copy, length);
	if (ret == 0)
		*result = dm;
	else
		rv_dm_destroy(dm);
	return ret;
}

int
rv_dm_destroy(struct rove_dm *dm)
{
	if (dm->regions > 0)
		return rv_fail(EBUSY, "the device memory still has %u regions", dm->regions);
	dm->dma->dm_free(dm->dma->port, dm->on_adapter);
	rv_free(dm);
	return 0;
}

static int
check_range(const struct rove_dm *dm, size_t offset, size_t length)
{
	if (offset > dm->length || length > dm->length - offset)
		return rv_fail(EFAULT, "%zu bytes at %zu are not within %zu of device memory",
			       length, offset, dm->length);
	return 0;
}

int
rove_dm_write(struct rove_dm *dm, size_t offset, const void *from, size_t length)
{
	int ret = check_range(dm, offset, length);

	if (ret < 0 || length == 0)
		return ret;
	return rv_dm_push(dm, memcpy(dm->copy + offset, from, length), length);
}

int
rove_dm_read(const struct rove_dm *dm, size_t offset, void *to, size_t length)
{
	int ret = check_range(dm, offset, length);

	if (ret == 0 && length > 0)
		memcpy(to, dm->copy + offset, length);
	return ret;
}

int
rove_dm_register(struct rove_pd *pd, struct rove_dm *dm, size_t offset, size_t length,
		 uint32_t access, struct rove_mr **mr)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE(dm, "the device memory");
	RV_REQUIRE_RESULT(mr);
	struct rove_mr_attr attr = {.length = length, .access = access | ROVE_ACCESS_ZERO_BASED};
	int ret = check_range(dm, offset, length);

	if (ret < 0)
		return ret;
	if (pd->keys->dma != dm->dma)
		return rv_fail(EINVAL, "the device memory belongs to another device");
	if (access & ~REGION_ACCESS)
		return rv_fail(EINVAL, "device memory does not take the access flags %#x",
			       access & ~REGION_ACCESS);
	attr.addr = dm->copy + offset;
	ret = rv_region_create(pd, &attr, mr);
	if (ret < 0)
		return ret;
	/* Writes must reach the adapter too, and even a short payload is sent from there. */
	(*mr)->mkey.direct &= ROVE_ACCESS_REMOTE_READ;
	(*mr)->dma_base = (uintptr_t)(dm->on_adapter + offset);
	(*mr)->dm = dm;
	dm->regions++;
	return 0;
}
