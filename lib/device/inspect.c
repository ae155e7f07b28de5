/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists and inspects devices, without the EAL and without taking their ports. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <rte_string_fns.h>

#include "device/device.h"
#include "diag/error.h"
#include "host/underlay.h"
#include "link/mlx5dv/sysfs.h"
#include "net/fib.h"
#include "net/kernel.h"

#define NS_PER_SECOND 1000000000

/* A link that carries no frames. It supplies the clock, since only the EAL knows the TSC's rate. */
struct idle_link {
	struct rv_link link;
	struct rv_ctx *ctx;
	uint64_t now;
};

static uint64_t
read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static unsigned int
idle_receive(struct rv_link *link, struct rv_frame *frames __rte_unused)
{
	struct idle_link *idle = container_of(link, struct idle_link, link);

	idle->ctx->now = idle->now = read_clock();
	return 0;
}

static uint8_t *
idle_reserve(struct rv_tx_ops *tx_ops __rte_unused, uint32_t qpn __rte_unused,
	     uint32_t len __rte_unused)
{
	return NULL;
}

static bool
idle_flush(struct rv_link *link __rte_unused)
{
	return false;
}

static int
idle_close(struct rv_link *link)
{
	rv_free(container_of(link, struct idle_link, link));
	return 0;
}

static int
add_worker(struct rv_device *device, const struct rv_interface *interface,
	   const struct rv_adapter_entry *port)
{
	struct idle_link *idle = rv_alloc(&device->heap, sizeof(*idle), "a device");
	const struct rv_spec *spec = &device->spec;
	struct rv_worker *worker;
	int ret;

	if (idle == NULL)
		return -ENOMEM;
	idle->now = read_clock();
	ret = rv_device_add_worker(device, &idle->now, NS_PER_SECOND, &worker);
	if (ret < 0) {
		rv_free(idle);
		return ret;
	}
	idle->ctx = &worker->ctx;
	idle->link = (struct rv_link){.tx_ops.reserve = idle_reserve,
				      .receive = idle_receive,
				      .flush = idle_flush,
				      .close = idle_close};
	worker->host.inspected = true;
	rv_worker_attach(worker, interface, &idle->link);
	if (spec->interface.underlay)
		ret = rv_underlay_start(&worker->host, &spec->tunnel);
	if (ret == 0 && spec->kind != RV_SHM && spec->kind != RV_LOOP && spec->kind != RV_GUEST)
		ret = rv_monitor_start(
			&worker->host,
			&(struct rv_monitor_attr){port->netdev,
						  spec->kind == RV_MLX5DV ? spec->target : NULL,
						  spec->interface.mtu});
	if (spec->kind == RV_MLX5DV)
		worker->host.monitor.make = port->make;
	return ret;
}

static int
describe_adapter(const struct rv_spec *spec, struct rv_interface *interface,
		 struct rv_adapter_entry *port)
{
	int ret = rv_sysfs_read_adapter(spec->target, port);

	*interface = spec->interface;
	if (ret == 0)
		ret = rv_netdev_describe(port->netdev, interface);
	if (ret < 0)
		return ret;
	if (interface->address_count > 0)
		interface->mtu = RTE_ETHER_MTU;
	else if (rv_kernel_addresses(interface))
		interface->resolution = RV_RESOLVE_KERNEL;
	interface->mtu = spec->interface.mtu ?: interface->mtu;
	return 0;
}

static int
describe(const struct rv_spec *spec, struct rv_interface *interface, struct rv_adapter_entry *port)
{
	int ret;

	switch (spec->kind) {
	case RV_SHM:
	case RV_LOOP:
		rv_interface_make_local(interface);
		interface->vlan = spec->interface.vlan;
		interface->mtu = spec->interface.mtu ?: interface->mtu;
		return 0;
	case RV_MLX5DV:
		return describe_adapter(spec, interface, port);
	case RV_GUEST:
	case RV_PORT:
		*interface = spec->interface;
		interface->mtu = interface->mtu ?: RTE_ETHER_MTU;
		return 0;
	default:
		ret = rv_kernel_interface(spec->target, interface);
		if (ret < 0 && ret != -ENETDOWN)
			return ret;
		interface->mtu = RTE_MIN(interface->mtu, spec->interface.mtu ?: UINT32_MAX);
		interface->no_mtu_4096 = spec->interface.no_mtu_4096;
		rte_strscpy(port->netdev, spec->target, IF_NAMESIZE);
		port->node = rv_kernel_node("net", spec->target);
		return 0;
	}
}

int
rove_device_inspect(const char *text, struct rove_device **result)
{
	RV_REQUIRE_RESULT(result);
	struct rv_adapter_entry port = {.node = RV_ANY_NODE};
	struct rv_interface interface;
	struct rv_device *device;
	struct rv_spec spec;
	int ret = rv_spec_parse(rv_spec_or_default(text), &spec);

	if (ret == 0)
		ret = describe(&spec, &interface, &port);
	if (ret == 0)
		ret = rv_device_create(&spec, &(struct rv_heap){.node = port.node}, &device);
	if (ret != 0)
		return ret;
	ret = add_worker(device, &interface, &port);
	if (ret == 0)
		*result = rv_handle_of(device->workers[0]);
	else
		rv_device_close(device);
	return ret;
}

struct listing {
	struct rove_device_name *names;
	unsigned int max, count;
};

static void
list(struct listing *listing, const char *kind, const char *name)
{
	if (listing->count < listing->max)
		snprintf(listing->names[listing->count].spec, sizeof(listing->names->spec), "%s%s",
			 kind, name);
	listing->count++;
}

static void
list_interface(void *listing, const char *name)
{
	list(listing, "", name);
}

static void
list_adapter(void *listing, const char *ibdev)
{
	list(listing, "mlx5dv:", ibdev);
}

int
rove_device_list(struct rove_device_name *names, unsigned int max)
{
	struct listing listing = {names, max, 0};
	int ret;

	list(&listing, "shm", "");
	list(&listing, "loop", "");
	ret = rv_kernel_list(list_interface, &listing);
	rv_sysfs_list_adapters(list_adapter, &listing);
	return ret < 0 ? ret : (int)listing.count;
}

int
rove_device_find(const struct in6_addr *peer, struct rove_device_name *name)
{
	struct rv_interface local;

	rv_interface_make_local(&local);
	if (!rv_interface_owns(&local, peer))
		return rv_fib_egress(peer, name->spec);
	strcpy(name->spec, "shm");
	return 0;
}
