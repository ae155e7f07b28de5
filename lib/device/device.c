/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, describes and closes devices. */

#include "device/device.h"

#include <errno.h>

#include <rte_string_fns.h>

#include "device/telemetry.h"
#include "diag/error.h"
#include "host/multicast.h"
#include "worker/ports.h"

static int
do_nothing(void *worker __rte_unused)
{
	return 0;
}

static int
reclaim_all(void *worker)
{
	struct rv_tx_ops *tx_ops = ((struct rv_worker *)worker)->ctx.tx_ops;

	if (tx_ops->attaches == RV_ATTACHES_PINNED)
		tx_ops->reclaim(tx_ops, UINT64_MAX);
	return 0;
}

static int
await_workers(struct rv_keys *keys, bool reclaim)
{
	const struct rv_device *device = container_of(keys, struct rv_device, keys);
	int ret = 0;

	for (uint32_t i = 0; ret == 0 && i < device->worker_count; i++)
		ret = rv_worker_call(device->workers[i], reclaim ? reclaim_all : do_nothing,
				     device->workers[i]);
	return ret;
}

int
rv_device_create(const struct rv_specs *specs, const struct rv_heap *heap,
		 struct rv_device **result)
{
	struct rv_device *device = rv_alloc(heap, sizeof(*device), "a device");
	int ret = device != NULL ? rv_table_init(&device->keys.table, RV_KEY_INDEX_MASK + 1) :
				   -ENOMEM;

	if (ret < 0) {
		rv_free(device);
		return ret;
	}
	device->specs = *specs;
	device->heap = *heap;
	device->keys.await_workers = await_workers;
	pthread_mutex_init(&device->keys.lock, NULL);
	pthread_mutex_init(&device->gids.lock, NULL);
	pthread_mutex_init(&device->address_cache.lock, NULL);
	*result = device;
	return 0;
}

int
rv_device_add_worker(struct rv_device *device, const uint64_t *virtual_clock, uint64_t hz,
		     struct rv_worker **result)
{
	struct rv_worker *worker = rv_alloc(&device->heap, sizeof(struct rove_device), "a device");

	if (worker == NULL)
		return -ENOMEM;
	worker->device = device;
	worker->index = device->worker_count++;
	worker->modes_off = device->specs.at->modes_off;
	worker->spraying = device->specs.at->spraying;
	worker->host.name = device->specs.at->name;
	worker->host.heap = &device->heap;
	worker->host.gids = &device->gids;
	worker->address_cache = &device->address_cache;
	*result = device->workers[worker->index] = worker;
	return rv_worker_init(worker, virtual_clock, hz);
}

int
rv_device_remove_worker(struct rv_device *device)
{
	struct rv_worker *worker = device->workers[--device->worker_count];
	int ret = rv_worker_fini(worker);

	rv_free(worker);
	return ret;
}

int
rv_device_worker(const struct rv_device *device, uint32_t index, struct rv_worker **worker)
{
	if (index >= device->worker_count)
		return rv_fail(EINVAL, "%s has no worker %u: its indexes run from 0 to %u",
			       device->specs.name, index, device->worker_count - 1);
	*worker = device->workers[index];
	return 0;
}

/* Worker 0 goes last, since the links of the others may use its port. */
int
rv_device_close(struct rv_device *device)
{
	int ret = 0;

	rv_telemetry_remove(device);
	while (device->worker_count > 0)
		ret = rv_device_remove_worker(device) ?: ret;
	rv_table_fini(&device->keys.table);
	rv_free(device->address_cache.entries);
	rv_free(device);
	return ret;
}

static void
describe_port(const struct rv_worker *worker, struct rove_device_info *info)
{
	const struct rv_port_status *port = rv_worker_port_status(worker);
	const struct rv_host *host = &worker->host;
	const struct rv_monitor *monitor = &host->monitor;

	if (monitor->port_unknown)
		info->port_state = ROVE_PORT_UNKNOWN;
	else if (port->removed)
		info->port_state = ROVE_PORT_REMOVED;
	else
		info->port_state = port->up ? ROVE_PORT_ACTIVE : ROVE_PORT_DOWN;
	info->speed_mbps = port->up ? port->speed_mbps : 0;
	info->lanes = worker->ports != NULL ? worker->ports->lanes : port->up ? monitor->lanes : 0;
	info->mtu = host->interface.mtu;
	info->vlan = host->interface.vlan;
	memcpy(info->mac, &host->interface.mac, sizeof(info->mac));
	if (!monitor->port_unknown)
		rv_interface_node_guid(&host->interface, info->node_guid);
	rte_strscpy(info->driver, monitor->make.driver, sizeof(info->driver));
	rte_strscpy(info->firmware, monitor->make.firmware, sizeof(info->firmware));
}

struct rove_device_info
rv_device_describe(const struct rv_worker *worker)
{
	const struct rv_host *host = &worker->host;
	const struct rv_link *link = worker->link;
	struct rove_device_info ours = {
		.name = worker->device->specs.name,
		.icrc = rv_icrc.name,
		.clock_hz = link->clock != NULL ? link->clock->hz : worker->ctx.hz,
		.max_path_mtu = rv_host_path_mtu(host, true),
		.gid_count = host->interface.address_count,
		.numa_node = host->heap->node,
		.hugepages = host->heap->hugepages,
		.max_qp = RV_MAX_QP,
		.max_mr = RV_MAX_MR,
		.max_qp_wr = RV_MAX_WR,
		.max_sge = RV_MAX_SGE,
		.max_inline_data = RV_MAX_INLINE,
		.max_cqe = RV_MAX_CQE,
		.max_msg_size = RV_MAX_MESSAGE,
		.max_qp_rd_atom = RV_MAX_RD_ATOMIC,
		.max_mw = RV_MAX_MW,
		.max_ah = RV_MAX_AH,
		.max_mcast_grp = RV_MAX_GROUPS,
		.max_mcast_qp_attach = RV_MAX_GROUP_QPS,
		.max_dm_size = link->dma != NULL ? link->dma->max_dm_size : 0,
		.max_gid = RV_MAX_ADDRESSES,
	};

	if (host->inspected)
		ours.clock_hz = 0;
	describe_port(worker, &ours);
	return ours;
}
