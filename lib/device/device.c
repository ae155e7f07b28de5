/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, describes and closes devices. */

#include "device/device.h"

#include <errno.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "api/sized.h"
#include "diag/error.h"
#include "host/underlay.h"
#include "worker/cm.h"
#include "worker/control_call.h"
#include "worker/datagram.h"

const char *
rove_version(void)
{
	return RV_VERSION;
}

int
rv_device_create(const struct rv_heap *heap, const uint64_t *virtual_clock, uint64_t hz,
		 struct rove_device **result)
{
	struct rove_device *device = rv_alloc(heap, sizeof(*device), "a device");
	struct rv_worker *worker;
	int ret;

	if (device == NULL)
		return -ENOMEM;
	device->heap = *heap;
	device->epoll_fd = device->timer_fd = -1;
	rv_events_init(&device->events);
	rv_monitor_init(device);
	rv_routes_init(&device->routes);
	rv_neighbours_init(&device->neighbours);

	worker = &device->worker;
	worker->device = device;
	worker->heap = &device->heap;
	worker->virtual_clock = virtual_clock;
	worker->ctx.hz = hz;
	worker->ctx.stamp = &worker->ctx.now;
	worker->ctx.now = rv_worker_clock(worker);
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->bulk);
	TAILQ_INIT(&worker->next_poll);
	STAILQ_INIT(&worker->ctx.keepalive_answers);
	rv_wheel_init(&worker->wheel, hz, worker->ctx.now);

	ret = rv_table_init(&worker->qps, RV_MAX_QP);
	if (ret == 0)
		ret = rv_table_init(&device->keys.table, RV_KEY_INDEX_MASK + 1);
	if (ret == 0)
		ret = rv_table_init(&device->handles, RV_MAX_AH);
	if (ret == 0)
		*result = device;
	else
		rove_device_close(device);
	return ret;
}

void
rv_device_attach(struct rove_device *device, const char *name, const struct rv_interface *interface,
		 struct rv_link *link)
{
	rte_strscpy(device->name, name, sizeof(device->name));
	device->interface = *interface;
	device->worker.vlan = interface->vlan;
	device->worker.link = link;
	device->worker.ctx.tx_ops = &link->tx_ops;
	device->worker.ctx.mbuf_link = link->mbuf_link;
	device->worker.ctx.retain_ops = link->retain_ops;
	device->keys.dma = link->dma;
	if (link->clock != NULL)
		device->worker.ctx.stamp = &link->clock->now;
}

static int
close_worker(struct rove_device *device)
{
	struct rv_link *link = device->worker.link;
	int ret = 0;

	rv_telemetry_remove(device);
	rv_manager_close(device);
	rv_monitor_stop(device);
	rv_underlay_close(device);
	rv_pauses_stop(&device->worker);
	if (device->epoll_fd >= 0)
		close(device->epoll_fd);
	if (device->timer_fd >= 0)
		close(device->timer_fd);
	if (link != NULL) {
		link->flush(link);
		ret = link->close(link);
	}
	rv_table_fini(&device->worker.qps);
	rv_table_fini(&device->keys.table);
	rv_table_fini(&device->handles);
	rv_events_fini(&device->events);
	rv_rc_unmap_pools(&device->worker.ctx);
	rv_free(device->worker.loopback);
	rv_worker_group_leave(device);
	rv_free(device);
	return ret;
}

static int
check_idle(const struct rove_device *worker)
{
	if (worker->users > 0)
		return rv_fail(
			EBUSY,
			"the device still has %u protection domains, completion queues, connection IDs and blocks of device memory",
			worker->users);
	if (worker->owner.runner != NULL)
		return rv_fail(EBUSY,
			       "a thread still runs worker %u: call rove_worker_leave() there",
			       worker->owner.index);
	return 0;
}

int
rove_device_close(struct rove_device *device)
{
	RV_REQUIRE(device, "the device");
	const struct rv_worker_group *group = device->owner.group;
	struct rove_device *const *workers = group != NULL ? group->workers : &device;
	uint32_t count = group != NULL ? group->count : 1;
	int ret = 0;

	if (device != workers[0])
		return rv_fail(EINVAL, "worker %u is closed with its device, which is worker 0",
			       device->owner.index);
	for (uint32_t i = 0; i < count && ret == 0; i++)
		ret = check_idle(workers[i]);
	if (ret < 0)
		return ret;
	while (count > 0)
		ret = close_worker(workers[--count]) ?: ret;
	return ret;
}

uint32_t
rv_device_path_mtu(const struct rove_device *device, bool ipv6)
{
	uint32_t overhead = rv_roce_overhead(ipv6), mtu = RV_MAX_MTU;

	if (device->interface.no_mtu_4096 != NULL)
		mtu /= 2;
	while (mtu >= RV_MIN_MTU && mtu + overhead > device->interface.mtu)
		mtu /= 2;
	return mtu >= RV_MIN_MTU ? mtu : 0;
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

static void
describe_port(const struct rove_device *device, struct rove_device_info *info)
{
	const struct rv_monitor *monitor = &device->monitor;

	if (monitor->port_unknown)
		info->port_state = ROVE_PORT_UNKNOWN;
	else if (monitor->port.removed)
		info->port_state = ROVE_PORT_REMOVED;
	else
		info->port_state = monitor->port.up ? ROVE_PORT_ACTIVE : ROVE_PORT_DOWN;
	info->speed_mbps = monitor->port.up ? monitor->port.speed_mbps : 0;
	info->lanes = monitor->port.up ? monitor->lanes : 0;
	info->mtu = device->interface.mtu;
	info->vlan = device->interface.vlan;
	memcpy(info->mac, &device->interface.mac, sizeof(info->mac));
	if (!monitor->port_unknown)
		rv_interface_node_guid(&device->interface, info->node_guid);
	rte_strscpy(info->driver, monitor->make.driver, sizeof(info->driver));
	rte_strscpy(info->firmware, monitor->make.firmware, sizeof(info->firmware));
}

int
rv_device_describe(const struct rove_device *device, struct rove_device_info *info)
{
	const struct rv_link *link = device->worker.link;
	struct rove_device_info ours = {
		.name = device->name,
		.icrc = rv_icrc.name,
		.clock_hz = link->clock != NULL ? link->clock->hz : device->worker.ctx.hz,
		.max_path_mtu = rv_device_path_mtu(device, true),
		.gid_count = device->interface.address_count,
		.numa_node = device->heap.node,
		.hugepages = device->heap.hugepages,
		.max_qp = RV_MAX_QP,
		.max_mr = RV_MAX_MR,
		.max_qp_wr = RV_MAX_WR,
		.max_sge = RV_MAX_SGE,
		.max_inline_data = RV_MAX_INLINE,
		.max_cqe = RV_MAX_CQE,
		.max_msg_size = RV_MAX_MESSAGE,
		.max_qp_rd_atom = RV_MAX_RD_ATOMIC,
		.max_mw = rv_device_has_siblings(device) ? 0 : RV_MAX_MW,
		.max_ah = RV_MAX_AH,
		.max_mcast_grp = RV_MAX_GROUPS,
		.max_mcast_qp_attach = RV_MAX_GROUP_QPS,
		.max_dm_size = link->dma != NULL && device->owner.group == NULL ?
				       link->dma->max_dm_size :
				       0,
		.max_gid = RV_MAX_ADDRESSES,
	};

	if (device->inspected)
		ours.clock_hz = 0;
	describe_port(device, &ours);
	return rv_sized_write(info, &ours, sizeof(ours), "rove_device_info");
}

int
rove_device_query(const struct rove_device *device, struct rove_device_info *info)
{
	RV_CONTROL_CALL(device, rove_device_query, device, info);
	return rv_device_describe(device, info);
}

int
rove_device_gid(const struct rove_device *device, uint32_t index, struct in6_addr *gid)
{
	RV_CONTROL_CALL(device, rove_device_gid, device, index, gid);
	if (device->interface.address_count == 0)
		return rv_fail(EINVAL, "%s has no IP address: add one with 'ip address add'",
			       device->name);
	if (index >= device->interface.address_count)
		return rv_fail(EINVAL, "%s has no GID %u: its indexes run from 0 to %u",
			       device->name, index, device->interface.address_count - 1);
	if (!rv_interface_has(&device->interface, index))
		return rv_fail(ENODATA,
			       "the address that was GID %u of %s has gone: choose another", index,
			       device->name);
	*gid = device->interface.addresses[index].address;
	return 0;
}

uint32_t
rove_device_select_gid(const struct rove_device *device, const struct in6_addr *peer)
{
	RV_CONTROL_CALL(device, rove_device_select_gid, device, peer);
	return rv_route_source(&device->interface, peer);
}

int
rove_event_poll(struct rove_device *device, struct rove_event *events, unsigned int max)
{
	RV_CONTROL_CALL(device, rove_event_poll, device, events, max);
	return rv_events_take(&device->events, events, max);
}

int
rove_event_fd(struct rove_device *device)
{
	RV_CONTROL_CALL(device, rove_event_fd, device);
	return rv_events_fd(&device->events);
}

#define COUNTER_NAME(id, name) name,

const char *const rv_counter_names[RV_COUNTER_COUNT] = {RV_COUNTERS(COUNTER_NAME)};

unsigned int
rove_device_counters(const struct rove_device *device, struct rove_counter *counters,
		     unsigned int max)
{
	RV_CONTROL_CALL(device, rove_device_counters, device, counters, max);
	struct rv_link *link = device->worker.link;

	if (link->count != NULL)
		link->count(link);
	for (unsigned int i = 0; i < max && i < RV_COUNTER_COUNT; i++)
		counters[i] =
			(struct rove_counter){rv_counter_names[i], device->worker.ctx.counters[i]};
	return RV_COUNTER_COUNT;
}
