/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for protection domains, regions, buffers and completion queues. */

#include <errno.h>

#include "diag/error.h"
#include "engine/device.h"
#include "engine/sized.h"

int
rove_pd_create(struct rove_device *device, struct rove_pd **result)
{
	struct rove_pd *pd = rv_alloc(&device->heap, sizeof(*pd), "a protection domain");

	if (pd == NULL)
		return -ENOMEM;
	*pd = (struct rove_pd){.device = device, .keys = &device->keys, .heap = &device->heap};
	device->users++;
	*result = pd;
	return 0;
}

int
rove_pd_destroy(struct rove_pd *pd)
{
	if (pd->users > 0)
		return rv_fail(EBUSY, "the protection domain still has %u regions and QPs",
			       pd->users);
	pd->device->users--;
	rv_free(pd);
	return 0;
}

int
rove_mr_register(struct rove_pd *pd, const struct rove_mr_attr *theirs, struct rove_mr **mr)
{
	struct rove_mr_attr attr;
	int ret = rv_sized_read(&attr, sizeof(attr), theirs, "rove_mr_attr");

	return ret < 0 ? ret : rv_region_register(pd, &attr, mr);
}

int
rove_mr_deregister(struct rove_mr *mr)
{
	rv_region_deregister(mr);
	return 0;
}

uint32_t
rove_mr_lkey(const struct rove_mr *mr)
{
	return mr->key;
}

uint32_t
rove_mr_rkey(const struct rove_mr *mr)
{
	return mr->key;
}

int
rove_buffer_alloc(struct rove_device *device, size_t length, void **buffer)
{
	*buffer = rv_alloc(&device->heap, length, "a buffer");
	return *buffer != NULL ? 0 : -ENOMEM;
}

void
rove_buffer_free(void *buffer)
{
	rv_free(buffer);
}

int
rove_cq_create(struct rove_device *device, const struct rove_cq_attr *theirs, struct rove_cq **cq)
{
	struct rove_cq_attr attr;
	int ret = rv_sized_read(&attr, sizeof(attr), theirs, "rove_cq_attr");

	if (ret == 0)
		ret = rv_cq_create(&device->heap, attr.cqe, cq);
	if (ret < 0)
		return ret;
	(*cq)->device = device;
	device->users++;
	return 0;
}

int
rove_cq_destroy(struct rove_cq *cq)
{
	if (cq->users > 0)
		return rv_fail(EBUSY, "the completion queue still serves %u work queues",
			       cq->users);
	cq->device->users--;
	rv_cq_destroy(cq);
	return 0;
}
