/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of the kinds of device, and how each is described and opened. */

#include "device/kind.h"

#include <rte_string_fns.h>

#include "diag/error.h"
#include "link/ethdev/ethdev.h"
#include "link/ethdev/guest.h"
#include "net/kernel.h"

#define MAX_SHM_NAME 32
#define SHM_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

static int
describe_local(struct rv_opening *opening)
{
	const struct rv_interface *given = &opening->spec.interface;
	struct rv_interface *interface = &opening->interface;

	rv_interface_make_local(interface);
	interface->vlan = given->vlan;
	interface->underlay = given->underlay;
	interface->mtu = given->mtu ?: interface->mtu;
	return 0;
}

static int
describe_shm(struct rv_opening *opening)
{
	const char *name = opening->spec.target;

	if (name[0] == '\0' || strlen(name) > MAX_SHM_NAME ||
	    name[strspn(name, SHM_NAME_CHARACTERS)] != '\0')
		return rv_fail(EINVAL,
			       "the shm name '%s' must be 1 to %d letters, digits, '_' or '-'",
			       name, MAX_SHM_NAME);
	return describe_local(opening);
}

static int
open_shm(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_shm_open(attr, opening->spec.target, link);
}

static int
open_loop(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	if (attr->workers > 1)
		return rv_fail(EINVAL, "loop takes only one worker: use shm for more");
	/* Both ends share a spec. Only the first captures, and their seeds differ. */
	if (rv_loop_is_half_open()) {
		opening->spec.capture[0] = '\0';
		opening->spec.faults.seed = ~opening->spec.faults.seed;
	}
	return rv_loop_open(attr, link);
}

/* An interface that is down, or has no address, can still be inspected. */
static int
describe_kernel(struct rv_opening *opening)
{
	const struct rv_spec *spec = &opening->spec;
	struct rv_interface *interface = &opening->interface;
	int ret = rv_kernel_interface(spec->target, interface);

	if (ret < 0 && (ret != -ENETDOWN || opening->attr != NULL))
		return ret;
	if (opening->attr != NULL && interface->address_count == 0)
		return rv_fail(EADDRNOTAVAIL, "%s has no IP address: add one with 'ip address add'",
			       spec->name);
	if (opening->attr != NULL && spec->interface.mtu > interface->mtu)
		return rv_fail(EINVAL, "mtu=%u is over the %u of %s: raise that with 'ip link set'",
			       spec->interface.mtu, interface->mtu, spec->name);
	interface->mtu = RTE_MIN(interface->mtu, spec->interface.mtu ?: UINT32_MAX);
	interface->underlay = spec->interface.underlay;
	rte_strscpy(opening->port.netdev, spec->target, IF_NAMESIZE);
	opening->port.node = rv_kernel_node("net", spec->target);
	return 0;
}

static int
describe_udp(struct rv_opening *opening)
{
	int ret = describe_kernel(opening);

	opening->interface.udp_sockets = true;
	return ret;
}

static int
open_udp(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_udp_open(attr, &opening->interface, opening->spec.gso, link);
}

static int
describe_xdp(struct rv_opening *opening)
{
	int ret = describe_kernel(opening);

	opening->interface.no_mtu_4096 =
		"an AF_XDP frame is at most a page: use 2048, or leave out xdp:";
	if (ret == 0 && opening->interface.no_ethernet)
		return rv_fail(ENODEV, "%s is not an Ethernet interface: leave out xdp:",
			       opening->spec.target);
	return ret;
}

static int
open_xdp(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_xdp_open(attr, &opening->interface, opening->spec.tunnel.vni, link);
}

static int
describe_port(struct rv_opening *opening)
{
	const struct rv_spec *spec = &opening->spec;
	struct rv_interface *interface = &opening->interface;

	*interface = spec->interface;
	if (interface->address_count == 0 && !opening->adapter)
		return rv_fail(EINVAL, "%s needs an address: add one, as in %s,ip=192.0.2.1/24",
			       spec->name, spec->name);
	if (opening->attr == NULL) {
		interface->mtu = interface->mtu ?: RTE_ETHER_MTU;
		return 0;
	}
	interface->resolution = RV_RESOLVE_OWN;
	if (spec->kind->addressing == RV_GUEST)
		return rv_guest_describe(opening->attr->guest, interface, &opening->port.node);
	/* A program that has started the EAL may have made the port with more privilege. */
	return rte_lcore_count() == 0 ? rv_port_check_permission(spec->target) : 0;
}

static int
find_port(struct rv_opening *opening)
{
	int ret = rv_port_find(opening->spec.target, &opening->port_id);

	if (ret == 0)
		opening->port.node = rte_eth_dev_socket_id(opening->port_id);
	return ret;
}

static int
open_port(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_port_open(attr, opening->port_id, &opening->interface, link);
}

static int
open_guest(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_guest_open(attr, opening->attr->guest, &opening->interface, link);
}

/* An adapter that is opened is described by its driver, and one that is inspected by sysfs. */
static int
describe_adapter(struct rv_opening *opening)
{
	const struct rv_spec *spec = &opening->spec;
	struct rv_interface *interface = &opening->interface;
	int ret;

	opening->adapter = true;
	opening->port.node = rv_kernel_node("infiniband", spec->target);
	ret = describe_port(opening);
	if (ret < 0 || opening->attr != NULL)
		return ret;
	ret = rv_sysfs_read_adapter(spec->target, &opening->port) ?:
		      rv_netdev_describe(opening->port.netdev, interface);
	if (interface->address_count > 0)
		interface->mtu = RTE_ETHER_MTU;
	else if (ret == 0 && rv_kernel_addresses(interface))
		interface->resolution = RV_RESOLVE_KERNEL;
	interface->mtu = spec->interface.mtu ?: interface->mtu;
	return ret;
}

static int
open_adapter(struct rv_opening *opening, const struct rv_link_attr *attr, struct rv_link **link)
{
	return rv_mlx5dv_open(attr, opening->spec.target,
			      opening->attr->flags & ROVE_DEVICE_ADAPTER_CLOCK, &opening->interface,
			      link);
}

/* A name without a colon that is no kind is that of an interface, which has the first kind. */
static const struct rv_kind kinds[] = {
	{"udp", NULL, RV_KERNEL, false, describe_udp, NULL, open_udp},
	{"xdp", NULL, RV_KERNEL, false, describe_xdp, NULL, open_xdp},
	{"shm", "default", RV_LOCAL, false, describe_shm, NULL, open_shm},
	{"loop", "", RV_LOCAL, true, describe_local, NULL, open_loop},
	{"port", NULL, RV_OWN, true, describe_port, find_port, open_port},
	{"mlx5dv", NULL, RV_OWN, true, describe_adapter, NULL, open_adapter},
	{"guest", "guest", RV_GUEST, true, describe_port, NULL, open_guest},
};

int
rv_kind_parse(struct rv_spec *spec)
{
	const char *name = spec->name, *colon = strchr(name, ':');
	size_t len = strcspn(name, ":");

	for (const struct rv_kind *kind = kinds; kind < kinds + RTE_DIM(kinds); kind++) {
		const char *target = colon != NULL ? colon + 1 : kind->target;

		if (strncmp(name, kind->name, len) == 0 && kind->name[len] == '\0' &&
		    target != NULL && (colon == NULL || (kind->target ?: target)[0] != '\0')) {
			spec->kind = kind;
			strcpy(spec->target, target);
			return 0;
		}
	}
	if (colon != NULL || len == 0)
		return rv_fail(
			EINVAL,
			"unknown device '%s': use shm[:NAME], loop, udp:IFNAME, xdp:IFNAME, mlx5dv:IBDEV, port:NAME or a network interface",
			name);
	spec->kind = kinds;
	strcpy(spec->target, name);
	return 0;
}
