/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for a device's addresses. */

#include <errno.h>

#include "device/device.h"
#include "diag/error.h"
#include "net/membership.h"
#include "worker/control_call.h"

static int update_worker(struct rv_worker *worker, const struct in6_addr *announced);
RV_STUB_2(update_worker, struct rv_worker *, const struct in6_addr *)

int
rove_device_gid(const struct rove_device *device, uint32_t index, struct in6_addr *gid)
{
	RV_CONTROL_CALL(&device->worker, rove_device_gid, device, index, gid);
	return rv_host_gid(&device->worker.host, index, gid);
}

uint32_t
rove_device_select_gid(const struct rove_device *device, const struct in6_addr *peer)
{
	RV_CONTROL_CALL(&device->worker, rove_device_select_gid, device, peer);
	return rv_route_source(&device->worker.host.interface, peer);
}

static int
check_owned(const struct rv_host *host)
{
	int ret = rv_host_check_open(host);

	if (ret == 0 && host->interface.resolution == RV_RESOLVE_KERNEL)
		return rv_fail(EPERM, "the addresses of %s are the kernel's: use 'ip address'",
			       host->name);
	if (ret == 0 && host->interface.resolution != RV_RESOLVE_OWN)
		return rv_fail(EPERM, "the addresses of %s are fixed", host->name);
	return ret;
}

static int
update_worker(struct rv_worker *worker, const struct in6_addr *announced)
{
	RV_CONTROL_CALL(worker, update_worker, worker, announced);
	rv_monitor_read_gids(&worker->host);
	if (announced != NULL)
		rv_neighbours_announce(&worker->host, &worker->host.interface, announced);
	return 0;
}

/*
 * The last worker announces a new address, since all can receive for it by then. One that has
 * stopped polling reads the table when it next looks for changes.
 */
static void
update_workers(const struct rv_device *device, const struct in6_addr *added)
{
	for (uint32_t i = device->worker_count; i-- > 0;)
		if (update_worker(device->workers[i], i == 0 ? added : NULL) < 0)
			device->workers[i]->host.monitor.gids_stale = true;
}

static int
add_address(struct rv_interface *table, const char *name, struct rv_prefix prefix)
{
	uint32_t index = 0;

	if (rv_interface_owns(table, &prefix.address))
		return rv_fail(EEXIST, "%s has %s already", name, rv_address_text(&prefix.address));
	while (index < table->address_count && rv_interface_has(table, index))
		index++;
	if (index == RV_MAX_ADDRESSES)
		return rv_fail(ENOSPC, "%s has its limit of %u GIDs", name, RV_MAX_ADDRESSES);
	rv_interface_set(table, index, prefix);
	return index;
}

int
rove_device_add_gid(struct rove_device *device, const struct in6_addr *gid, uint32_t prefix_len)
{
	const struct rv_host *host = &device->worker.host;
	uint32_t mapped = rv_is_ipv6(gid) ? 0 : RV_MAPPED_PREFIX_LEN;
	int ret = check_owned(host);

	if (ret < 0)
		return ret;
	if (IN6_IS_ADDR_UNSPECIFIED(gid) || (mapped != 0 && gid->s6_addr32[3] == INADDR_ANY) ||
	    rv_is_multicast(gid))
		return rv_fail(EINVAL, "%s is not the address of a host", rv_address_text(gid));
	if (prefix_len > 8 * sizeof(*gid) - mapped)
		return rv_fail(EINVAL, "a prefix of %u bits is longer than %s", prefix_len,
			       rv_address_text(gid));
	pthread_mutex_lock(&host->gids->lock);
	ret = add_address(&host->gids->interface, host->name,
			  (struct rv_prefix){*gid, prefix_len + mapped});
	pthread_mutex_unlock(&host->gids->lock);
	if (ret >= 0)
		update_workers(device->worker.device, gid);
	return ret;
}

int
rove_device_delete_gid(struct rove_device *device, uint32_t index)
{
	const struct rv_host *host = &device->worker.host;
	int ret = check_owned(host) ?: rove_device_gid(device, index, &(struct in6_addr){0});

	if (ret < 0)
		return ret;
	pthread_mutex_lock(&host->gids->lock);
	rv_interface_set(&host->gids->interface, index, (struct rv_prefix){0});
	pthread_mutex_unlock(&host->gids->lock);
	update_workers(device->worker.device, NULL);
	return 0;
}
