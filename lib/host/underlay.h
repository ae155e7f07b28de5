/* SPDX-License-Identifier: BSD-3-Clause */
/* The underlay of a device's VXLAN tunnel: its interface, and the route to the far end. */
#ifndef RV_HOST_UNDERLAY_H
#define RV_HOST_UNDERLAY_H

#include "device/device.h"

struct rv_underlay {
	struct rv_interface interface;
	struct rv_link *tunnel; /* the layer; NULL on a device that is only inspected */
	uint32_t vni;
	bool shares_addresses; /* the overlay uses the underlay's addresses */
	bool was_resolved;
	struct rv_route route;
	struct rv_path path;
};

/* The interface of the device's port, which is not the device's own if it has a tunnel. */
static inline struct rv_interface *
rv_port_interface(struct rove_device *device)
{
	return device->underlay != NULL ? &device->underlay->interface : &device->interface;
}

/* Puts the tunnel's layer over `*link`, before the device is attached. */
int rv_underlay_wrap(struct rove_device *device, const struct rv_link_attr *attr,
		     struct rv_link **link);
/* Moves an attached device inside its tunnel, and routes to the far end if it has the layer. */
int rv_underlay_start(struct rove_device *device, const struct rv_tunnel_spec *spec);
void rv_underlay_close(struct rove_device *device);

/* Passes the underlay's MTU and addresses on to the overlay. Returns true if the GIDs changed. */
bool rv_underlay_follow(struct rove_device *device);
/* Chooses the outer source address. The far end knows us by it, so it is kept while it exists. */
void rv_underlay_choose_source(struct rove_device *device);
/* Updates the tunnel layer's outer header after the route to the far end has changed. */
void rv_underlay_update(struct rove_device *device);

#endif
