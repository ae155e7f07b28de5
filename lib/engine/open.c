/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a spec into a device: finds its interface, starts the EAL, and stacks its link. */

#include <errno.h>
#include <unistd.h>

#include "diag/error.h"
#include "engine/device.h"
#include "engine/eal.h"
#include "engine/hush.h"
#include "engine/sized.h"
#include "link/ethdev.h"
#include "link/tsc.h"
#include "net/kernel.h"

#define KNOWN_FLAGS (ROVE_DEVICE_ADAPTER_CLOCK | ROVE_DEVICE_NO_EAL)

struct opening {
	struct rv_spec spec;
	struct rv_interface interface;
	struct rv_heap heap;
	uint16_t port;
	uint32_t flags;
};

/* All that can be known, or refused, before the EAL starts. */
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
	struct rv_hush hush;
	int ret;

	rv_hush_begin(&hush);
	ret = rv_port_find(opening->spec.target, &opening->port);
	rv_hush_end(&hush, ret);
	if (ret == 0)
		opening->heap.node = rte_eth_dev_socket_id(opening->port);
	return ret;
}

static int
open_link(struct opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	struct rv_hush hush;
	int ret;

	if (opening->spec.kind == RV_SHM)
		return rv_shm_open(attr, opening->spec.target, link);
	if (opening->spec.kind == RV_KERNEL)
		return opening->spec.xdp ? rv_xdp_open(attr, &opening->interface, link) :
					   rv_packet_open(attr, &opening->interface, link);

	rv_hush_begin(&hush);
	if (opening->spec.kind == RV_LOOP)
		ret = rv_loop_open(attr, link);
	else if (opening->spec.kind == RV_MLX5DV)
		ret = rv_mlx5dv_open(attr, opening->spec.target,
				     opening->flags & ROVE_DEVICE_ADAPTER_CLOCK,
				     &opening->interface, link);
	else
		ret = rv_port_open(attr, opening->port, &opening->interface, link);
	rv_hush_end(&hush, ret);
	return ret;
}

/*
 * The capture lies below the faults, so that it shows what was really sent, and above a tunnel,
 * whose header the adapter may add.
 */
static int
stack_link(struct opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	struct rv_faults *faults = &opening->spec.faults;
	int ret;

	/* Both ends of a loop have one spec. The first captures for both, and their faults differ.
	 */
	if (opening->spec.kind == RV_LOOP && rv_loop_is_half_open()) {
		opening->spec.capture[0] = '\0';
		faults->seed = ~faults->seed;
	}
	ret = open_link(opening, attr, link);
	if (ret < 0)
		return ret;
	if (opening->interface.underlay)
		ret = rv_tunnel_wrap(attr, &opening->spec.tunnel, &opening->interface, link);
	if (ret == 0 && opening->spec.capture[0] != '\0')
		ret = rv_capture_wrap(attr, opening->spec.capture, link);
	if (ret == 0 && faults->loss + faults->reorder + faults->dup + faults->corrupt > 0)
		ret = rv_faults_wrap(attr, faults, link);
	if (ret < 0)
		(*link)->close(*link);
	return ret;
}

static int
create(struct opening *opening, struct rove_device **result)
{
	struct rove_device *device;
	struct rv_link *link;
	int ret;

	opening->heap.hugepages = !(opening->flags & ROVE_DEVICE_NO_EAL) && rte_eal_has_hugepages();
	ret = rv_device_create(&opening->heap, NULL, rv_tsc_hz(), &device);
	if (ret < 0)
		return ret;
	ret = stack_link(opening,
			 &(struct rv_link_attr){&device->heap, device->worker.turn.counters},
			 &link);
	if (ret == 0) {
		rv_device_attach(device, opening->spec.name, &opening->interface, link);
		ret = rv_monitor_start(device, &opening->spec,
				       opening->spec.kind == RV_KERNEL ? opening->spec.target : "");
	}
	if (ret < 0) {
		rove_device_close(device);
		return ret;
	}
	rv_telemetry_add(device);
	*result = device;
	return 0;
}

int
rove_device_open(const struct rove_device_attr *theirs, struct rove_device **device)
{
	struct rove_device_attr attr = {0};
	struct opening opening;
	int ret =
		theirs != NULL ? rv_sized_read(&attr, sizeof(attr), theirs, "rove_device_attr") : 0;
	int queue;

	if (ret < 0)
		return ret;
	if (attr.flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown device flags %#x", attr.flags & ~KNOWN_FLAGS);
	opening.flags = attr.flags;
	ret = rv_spec_parse(rv_spec_or_default(attr.spec), &opening.spec);
	if (ret == 0)
		ret = describe(&opening);
	if (ret < 0)
		return ret;
	if (attr.flags & ROVE_DEVICE_NO_EAL)
		return opening.spec.kind == RV_SHM || opening.spec.kind == RV_KERNEL ?
			       create(&opening, device) :
			       rv_fail(ENOTSUP, "%s needs the EAL", opening.spec.name);

	queue = rv_eal_queue_for_hugepages();
	ret = rv_eal_start(&opening.spec, &attr, opening.heap.node);
	if (ret == 0 && opening.spec.kind == RV_PORT)
		ret = find_port(&opening);
	if (ret == 0)
		ret = create(&opening, device);
	if (queue >= 0)
		close(queue);
	return ret;
}
