/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for protection domains, regions, buffers and completion queues. */

#include <errno.h>

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "mem/device_memory.h"
#include "worker/control_call.h"

static int discard_events(struct rove_cq *cq);
RV_STUB_1(discard_events, struct rove_cq *)

int
rove_pd_create(struct rove_device *handle, struct rove_pd **result)
{
	RV_REQUIRE(handle, "the device");
	RV_REQUIRE_RESULT(result);
	struct rv_device *device = handle->worker.device;
	int ret = rv_host_check_open(&handle->worker.host);
	struct rove_pd *pd;

	if (ret < 0)
		return ret;
	pd = rv_alloc(&device->heap, sizeof(*pd), "a protection domain");
	if (pd == NULL)
		return -ENOMEM;
	*pd = (struct rove_pd){device->keys.table.objects, &device->keys, .heap = &device->heap};
	device->users++;
	*result = pd;
	return 0;
}

int
rove_pd_destroy(struct rove_pd *pd)
{
	RV_REQUIRE(pd, "the protection domain");
	if (pd->users > 0)
		return rv_fail(EBUSY,
			       "the protection domain still has %u regions, QPs or other objects",
			       pd->users);
	rv_device_of(pd)->users--;
	rv_free(pd);
	return 0;
}

int
rove_mr_register(struct rove_pd *pd, const struct rove_mr_attr *theirs, struct rove_mr **mr)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE_RESULT(mr);
	struct rove_mr_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_mr_attr");

	return ret < 0 ? ret : rv_region_register(pd, &attr, mr);
}

int
rove_mr_reregister(struct rove_mr *mr, struct rove_pd *pd, const struct rove_mr_attr *theirs)
{
	struct rove_mr_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_mr_attr");

	return ret < 0 ? ret : rv_region_reregister(mr, pd, &attr);
}

int
rove_buffer_alloc(struct rove_device *device, size_t length, void **buffer)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(buffer);
	*buffer = rv_alloc(device->worker.host.heap, length, "a buffer");
	return *buffer != NULL ? 0 : -ENOMEM;
}

void
rove_buffer_free(void *buffer)
{
	rv_free(buffer);
}

int
rove_dm_alloc(struct rove_device *handle, size_t length, struct rove_dm **dm)
{
	RV_REQUIRE(handle, "the device");
	RV_REQUIRE_RESULT(dm);
	struct rv_device *device = handle->worker.device;
	const struct rv_dma *dma = device->keys.dma;
	int ret;

	if (dma == NULL || dma->max_dm_size == 0)
		return rv_fail(EOPNOTSUPP, "%s has no device memory", device->specs.name);
	ret = rv_dm_create(dma, &device->heap, length, dm);
	if (ret < 0)
		return ret;
	(*dm)->device = device;
	device->users++;
	return 0;
}

int
rove_dm_free(struct rove_dm *dm)
{
	RV_REQUIRE(dm, "the device memory");
	struct rv_device *device = dm->device;
	int ret = rv_dm_destroy(dm);

	if (ret == 0)
		device->users--;
	return ret;
}

int
rove_cq_create(struct rove_device *device, const struct rove_cq_attr *theirs, struct rove_cq **cq)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(cq);
	struct rv_worker *worker = &device->worker;
	struct rove_cq_attr attr;
	int ret = rv_host_check_open(&worker->host) ?: RV_READ_ATTR(&attr, theirs, "rove_cq_attr");

	if (ret == 0)
		ret = rv_cq_create(worker->host.heap, &attr, cq);
	if (ret != 0)
		return ret;
	(*cq)->worker = worker;
	(*cq)->notify = attr.notify;
	(*cq)->events = (struct rv_event_source){&worker->events, *cq, .context = attr.context};
	worker->device->users++;
	return 0;
}

int
rove_cq_resize(struct rove_cq *cq, uint32_t cqe)
{
	RV_CONTROL_CALL(cq->worker, rove_cq_resize, cq, cqe);
	return rv_cq_resize(cq, cqe);
}

static int
discard_events(struct rove_cq *cq)
{
	RV_CONTROL_CALL(cq->worker, discard_events, cq);
	rv_event_discard(&cq->events);
	return 0;
}

int
rove_cq_destroy(struct rove_cq *cq)
{
	RV_REQUIRE(cq, "the completion queue");
	struct rv_device *device = cq->worker->device;
	int ret;

	if (cq->users > 0)
		return rv_fail(EBUSY, "the completion queue still serves %u work queues",
			       cq->users);
	ret = discard_events(cq);
	if (ret < 0)
		return ret;
	rv_cq_destroy(cq);
	device->users--;
	return 0;
}
