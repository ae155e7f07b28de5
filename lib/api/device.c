/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that open, describe and close devices. */

#include "api/cm_replay.h"
#include "api/sized.h"
#include "device/telemetry.h"
#include "diag/error.h"
#include "worker/control_call.h"

const char *
rove_version(void)
{
	return RV_VERSION;
}

int
rove_device_open(const struct rove_device_attr *theirs, struct rove_device **result)
{
	RV_REQUIRE_RESULT(result);
	struct rove_device_attr attr = {0};
	struct rove_guest_attr guest;
	int ret = theirs != NULL ? RV_READ_ATTR(&attr, theirs, "rove_device_attr") : 0;

	if (ret == 0 && attr.guest != NULL) {
		ret = RV_READ_ATTR(&guest, attr.guest, "rove_guest_attr");
		attr.guest = &guest;
	}
	if (ret != 0)
		return ret;
	rv_replay_wait(attr.spec);
	return rv_device_open(attr.spec, &attr, result);
}

int
rove_device_inspect(const char *spec, struct rove_device **result)
{
	RV_REQUIRE_RESULT(result);
	return rv_device_open(spec, NULL, result);
}

int
rove_device_close(struct rove_device *handle)
{
	RV_REQUIRE(handle, "the device");
	struct rv_device *device = handle->worker.device;

	if (handle->worker.index != 0)
		return rv_fail(EINVAL, "worker %u is closed with its device, which is worker 0",
			       handle->worker.index);
	if (device->users > 0)
		return rv_fail(
			EBUSY,
			"the device still has %u protection domains, completion queues, connection IDs and blocks of device memory",
			device->users);
	for (uint32_t i = 0; i < device->worker_count; i++)
		if (device->workers[i]->owner.runner != NULL)
			return rv_fail(
				EBUSY,
				"a thread still runs worker %u: call rove_worker_leave() there", i);
	return rv_device_close(device);
}

int
rove_device_worker(struct rove_device *device, uint32_t index, struct rove_device **result)
{
	struct rv_worker *worker;
	int ret = rv_device_worker(device->worker.device, index, &worker);

	if (ret == 0)
		*result = rv_handle_of(worker);
	return ret;
}

int
rove_device_add_worker(struct rove_device *device, struct rove_device **result)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(result);
	struct rv_worker *worker;
	int ret = rv_device_grow(device->worker.device, &worker);

	if (ret == 0)
		*result = rv_handle_of(worker);
	return ret;
}

const char *
rove_port_state_str(unsigned int state)
{
	switch (state) {
	case ROVE_PORT_DOWN:
		return "down";
	case ROVE_PORT_ACTIVE:
		return "active";
	case ROVE_PORT_REMOVED:
		return "removed";
	default:
		return "unknown";
	}
}

int
rove_device_query(const struct rove_device *device, struct rove_device_info *info)
{
	RV_CONTROL_CALL(&device->worker, rove_device_query, device, info);
	struct rove_device_info ours = rv_device_describe(&device->worker);

	return rv_sized_write(info, &ours, sizeof(ours), "rove_device_info");
}

unsigned int
rove_device_counters(const struct rove_device *device, struct rove_counter *counters,
		     unsigned int max)
{
	RV_CONTROL_COUNT(&device->worker, rove_device_counters, device, counters, max);
	struct rv_link *link = rv_link_lowest(device->worker.link);

	if (link->count != NULL)
		link->count(link);
	for (unsigned int i = 0; i < max && i < RV_COUNTER_COUNT; i++)
		counters[i] =
			(struct rove_counter){rv_counter_names[i], device->worker.ctx.counters[i]};
	return RV_COUNTER_COUNT;
}

int
rove_event_poll(struct rove_device *device, struct rove_event *events, unsigned int max)
{
	RV_CONTROL_CALL(&device->worker, rove_event_poll, device, events, max);
	return rv_events_take(&device->worker.events, events, max);
}

int
rove_event_fd(struct rove_device *device)
{
	RV_CONTROL_CALL(&device->worker, rove_event_fd, device);
	return rv_events_fd(&device->worker.events);
}
