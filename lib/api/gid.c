/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds and deletes the addresses of a port that Rove owns. */

#include <errno.h>

#include "diag/error.h"
#include "net/membership.h"
#include "worker/control_call.h"

static int
check_owned(const struct rove_device *device)
{
	if (device->inspected)
		return rv_refuse_inspected(device);
	if (device->interface.resolution == RV_RESOLVE_KERNEL)
		return rv_fail(EPERM, "the addresses of %s are the kernel's: use 'ip address'",
			       device->name);
	if (device->interface.resolution != RV_RESOLVE_OWN)
		return rv_fail(EPERM, "the addresses of %s are fixed", device->name);
	if (rv_device_has_siblings(device))
		return rv_fail(EPERM, "the addresses of a device with several workers are fixed");
	return 0;
}

int
rove_device_add_gid(struct rove_device *device, const struct in6_addr *gid, uint32_t prefix_len)
{
	RV_CONTROL_CALL(device, rove_device_add_gid, device, gid, prefix_len);
	struct rv_interface *interface = &device->interface;
	uint32_t mapped = rv_is_ipv6(gid) ? 0 : RV_MAPPED_PREFIX_LEN, index = 0;
	int ret = check_owned(device);

	if (ret < 0)
		return ret;
	if (IN6_IS_ADDR_UNSPECIFIED(gid) || (mapped != 0 && gid->s6_addr32[3] == INADDR_ANY) ||
	    rv_is_multicast(gid))
		return rv_fail(EINVAL, "%s is not the address of a host", rv_address_text(gid));
	if (prefix_len > 8 * sizeof(*gid) - mapped)
		return rv_fail(EINVAL, "a prefix of %u bits is longer than %s", prefix_len,
			       rv_address_text(gid));
	if (rv_interface_owns(interface, gid))
		return rv_fail(EEXIST, "%s has %s already", device->name, rv_address_text(gid));
	while (index < interface->address_count && rv_interface_has(interface, index))
		index++;
	if (index == RV_MAX_ADDRESSES)
		return rv_fail(ENOSPC, "%s has its limit of %u GIDs", device->name,
			       RV_MAX_ADDRESSES);

	rv_monitor_set_address(device, index, (struct rv_prefix){*gid, prefix_len + mapped});
	rv_neighbours_announce(device, interface, gid);
	return index;
}

int
rove_device_delete_gid(struct rove_device *device, uint32_t index)
{
	RV_CONTROL_CALL(device, rove_device_delete_gid, device, index);
	int ret = check_owned(device) ?: rove_device_gid(device, index, &(struct in6_addr){0});

	if (ret == 0)
		rv_monitor_set_address(device, index, (struct rv_prefix){0});
	return ret;
}
