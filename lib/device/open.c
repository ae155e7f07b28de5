/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a spec into a device: finds its interface, starts the EAL, and stacks its link. */

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "device/telemetry.h"
#include "diag/error.h"
#include "host/underlay.h"
#include "link/ethdev/ethdev.h"
#include "link/ethdev/guest.h"
#include "net/kernel.h"
#include "os/dpdk_log.h"
#include "os/eal.h"
#include "os/tsc.h"

#define KNOWN_FLAGS (ROVE_DEVICE_ADAPTER_CLOCK | ROVE_DEVICE_NO_EAL)

struct opening {
	struct rv_spec spec;
	struct rv_interface interface;
	struct rv_heap heap;
	uint16_t port;
	const struct rove_guest_attr *guest_attr;
	uint32_t workers;
	/* While the workers are being opened: */
	uint32_t index;
	struct rv_link *first_link;
	struct rv_guest *guest;
	uint32_t flags;
};

/* Finds out and checks all that it can before the EAL starts. */
static int
describe(struct opening *opening)
{
	const struct rv_spec *spec = &opening->spec;
	struct rv_interface *interface = &opening->interface;
	int ret;

	opening->heap.node = RV_ANY_NODE;
	switch (spec->kind) {
	case RV_MLX5DV:
		opening->heap.node = rv_kernel_node("infiniband", spec->target);
		/* fall through */
	case RV_PORT:
		*interface = spec->interface;
		interface->resolution = RV_RESOLVE_OWN;
		/* A program that has started the EAL may have made the port with more privilege. */
		return rte_lcore_count() == 0 ? rv_port_check_permission(spec->target) : 0;
	case RV_GUEST:
		*interface = spec->interface;
		interface->resolution = RV_RESOLVE_OWN;
		return rv_guest_describe(opening->guest_attr, interface, &opening->heap.node);
	case RV_KERNEL:
		ret = rv_kernel_interface(spec->target, interface);
		if (ret < 0)
			return ret;
		if (interface->address_count == 0)
			return rv_fail(EADDRNOTAVAIL,
				       "%s has no IP address: add one with 'ip address add'",
				       spec->name);
		if (spec->interface.mtu > interface->mtu)
			return rv_fail(EINVAL,
				       "mtu=%u is over the %u of %s: raise that with 'ip link set'",
				       spec->interface.mtu, interface->mtu, spec->name);
		opening->heap.node = rv_kernel_node("net", spec->target);
		break;
	case RV_SHM:
	case RV_LOOP:
		rv_interface_make_local(interface);
		interface->vlan = spec->interface.vlan;
		break;
	}
	interface->underlay = spec->interface.underlay;
	interface->no_mtu_4096 = spec->interface.no_mtu_4096;
	if (spec->interface.mtu != 0)
		interface->mtu = spec->interface.mtu;
	return 0;
}

static int
find_port(struct opening *opening)
{
	int ret;

	rv_dpdk_log_hold();
	ret = rv_dpdk_log_release(rv_port_find(opening->spec.target, &opening->port));
	if (ret == 0)
		opening->heap.node = rte_eth_dev_socket_id(opening->port);
	return ret;
}

static int
check_guest_attr(const struct opening *opening)
{
	bool guest = opening->spec.kind == RV_GUEST;

	if (guest && opening->guest_attr == NULL)
		return rv_fail(EINVAL,
			       "%s needs a struct rove_guest_attr, and a program that feeds it",
			       opening->spec.name);
	if (!guest && opening->guest_attr != NULL)
		return rv_fail(EINVAL, "a struct rove_guest_attr is only for the spec 'guest'");
	return 0;
}

static int
check_workers(const struct opening *opening)
{
	if (opening->workers > ROVE_MAX_WORKERS)
		return rv_fail(EINVAL, "%u workers are over the limit of %u", opening->workers,
			       ROVE_MAX_WORKERS);
	if (opening->workers > 1 && opening->spec.kind == RV_LOOP)
		return rv_fail(EINVAL, "loop takes only one worker: use shm for more");
	return 0;
}

static int
open_link(struct opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	int ret;

	if (opening->spec.kind == RV_GUEST)
		return rv_guest_open(attr, opening->guest_attr, &opening->interface, link);
	if (opening->spec.kind == RV_SHM)
		return rv_shm_open(attr, opening->spec.target, link);
	if (opening->spec.kind == RV_KERNEL)
		return opening->spec.xdp ? rv_xdp_open(attr, &opening->interface, link) :
					   rv_packet_open(attr, &opening->interface, link);

	rv_dpdk_log_hold();
	if (opening->spec.kind == RV_LOOP)
		ret = rv_loop_open(attr, link);
	else if (opening->spec.kind == RV_MLX5DV)
		ret = rv_mlx5dv_open(attr, opening->spec.target,
				     opening->flags & ROVE_DEVICE_ADAPTER_CLOCK,
				     &opening->interface, link);
	else
		ret = rv_port_open(attr, opening->port, &opening->interface, link);
	return rv_dpdk_log_release(ret);
}

static int
wrap_capture(const struct opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	char path[sizeof(opening->spec.capture) + sizeof(".4294967295")];

	if (opening->index == 0)
		return rv_capture_wrap(attr, opening->spec.capture, link);
	snprintf(path, sizeof(path), "%s.%u", opening->spec.capture, opening->index);
	return rv_capture_wrap(attr, path, link);
}

/*
 * Stacks the link's layers. Capture lies below fault injection, so that it shows what was really
 * sent, and above a tunnel, whose header the adapter may add.
 */
static int
stack_link(struct opening *opening, struct rv_host *host, const struct rv_link_attr *attr,
	   struct rv_link **link)
{
	struct rv_faults *faults = &opening->spec.faults;
	int ret;

	/* Both ends of a loop share a spec. Only the first captures, and their seeds differ. */
	if (opening->spec.kind == RV_LOOP && rv_loop_is_half_open()) {
		opening->spec.capture[0] = '\0';
		faults->seed = ~faults->seed;
	}
	faults->seed += opening->index > 0;
	ret = open_link(opening, attr, link);
	if (ret < 0)
		return ret;
	opening->first_link = opening->first_link ?: *link;
	opening->guest = opening->spec.kind == RV_GUEST ? rv_guest_of(*link) : NULL;
	if (opening->interface.underlay)
		ret = rv_underlay_wrap(host, attr, link);
	if (ret == 0 && opening->spec.capture[0] != '\0')
		ret = wrap_capture(opening, attr, link);
	if (ret == 0 && faults->loss + faults->reorder + faults->dup + faults->corrupt > 0)
		ret = rv_faults_wrap(attr, faults, link);
	if (ret < 0)
		(*link)->close(*link);
	return ret;
}

static int
start_monitor(struct rv_host *host, const struct rv_spec *spec)
{
	int ret;

	if (spec->kind == RV_SHM || spec->kind == RV_LOOP ||
	    (spec->kind == RV_GUEST && host->link->status == NULL))
		return 0;
	ret = rv_monitor_start(
		host, &(struct rv_monitor_attr){spec->kind == RV_KERNEL ? spec->target : "",
						spec->kind == RV_MLX5DV ? spec->target : NULL,
						spec->interface.mtu});
	/* The neighbours may know our addresses from a run on another port. */
	if (ret == 0 && spec->kind == RV_PORT)
		rv_neighbours_renew(host);
	return ret;
}

static int
add_worker(struct opening *opening, struct rv_device *device)
{
	const struct rv_spec *spec = &device->spec;
	struct rv_worker *worker;
	struct rv_link *link;
	int ret = rv_device_add_worker(device, NULL, rv_tsc_hz(), &worker);

	if (ret == 0 && opening->workers > 0)
		ret = rv_owner_start(&worker->owner);
	if (ret == 0)
		ret = stack_link(opening, &worker->host,
				 &(struct rv_link_attr){&device->heap, worker->ctx.counters,
							opening->workers, &worker->host.interface,
							opening->index, opening->first_link},
				 &link);
	if (ret != 0)
		return ret;
	rv_worker_attach(worker, &opening->interface, link);
	worker->guest = opening->guest;
	worker->has_siblings = opening->workers > 1;
	device->keys.dma = link->dma;
	if (spec->interface.underlay)
		ret = rv_underlay_start(&worker->host, &spec->tunnel);
	return ret ?: start_monitor(&worker->host, spec) ?: rv_pauses_start(worker);
}

static int
create(struct opening *opening, struct rv_device **device)
{
	int ret;

	opening->heap.hugepages = !(opening->flags & ROVE_DEVICE_NO_EAL) && rte_eal_has_hugepages();
	ret = rv_device_create(&opening->spec, &opening->heap, device);
	if (ret < 0)
		return ret;
	do
		ret = add_worker(opening, *device);
	while (ret == 0 && ++opening->index < opening->workers);
	if (ret == 0)
		rv_telemetry_add(*device);
	else
		rv_device_close(*device);
	return ret;
}

int
rv_device_open(const struct rove_device_attr *attr, struct rv_device **device)
{
	struct opening opening = {
		.guest_attr = attr->guest, .workers = attr->workers, .flags = attr->flags};
	int lock_fd, ret;

	if (attr->flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown device flags %#x", attr->flags & ~KNOWN_FLAGS);
	ret = rv_spec_parse(rv_spec_or_default(attr->spec), &opening.spec);
	if (ret == 0)
		ret = check_workers(&opening) ?: check_guest_attr(&opening);
	if (ret == 0)
		ret = describe(&opening);
	if (ret < 0)
		return ret;
	if (attr->flags & ROVE_DEVICE_NO_EAL)
		return opening.spec.kind == RV_SHM || opening.spec.kind == RV_KERNEL ?
			       create(&opening, device) :
			       rv_fail(ENOTSUP, "%s needs the EAL", opening.spec.name);

	lock_fd = rv_eal_lock_hugepages(rv_free_hugepage_bytes(RV_ANY_NODE));
	ret = rv_eal_start(opening.spec.kind == RV_PORT ? opening.spec.target : NULL, attr,
			   rv_free_hugepage_bytes(opening.heap.node));
	if (ret == 0 && opening.spec.kind == RV_PORT)
		ret = find_port(&opening);
	if (ret == 0)
		ret = create(&opening, device);
	if (lock_fd >= 0)
		close(lock_fd);
	return ret;
}
