/* SPDX-License-Identifier: BSD-3-Clause */
/* The underlay of a device's VXLAN tunnel: its interface, and the route to the far end. */
#ifndef RV_HOST_UNDERLAY_H
#define RV_HOST_UNDERLAY_H

#include "host/host.h"
#include "link/layer/tunnel.h"

struct rv_underlay {
	struct rv_interface interface;
	struct rv_link *tunnel; /* the layer; NULL on a device that is only inspected */
	uint32_t vni;
	bool several_workers;
	bool shares_addresses; /* the overlay uses the underlay's addresses */
	bool was_resolved;
	struct rv_route route;
	struct rv_path path;
};

/* The interface of the port, which is not the host's own if it has a tunnel. */
static inline struct rv_interface *
rv_port_interface(struct rv_host *host)
{
	return host->underlay != NULL ? &host->underlay->interface : &host->interface;
}

/* Puts the tunnel's layer over `*link`, before the worker is attached. */
int rv_underlay_wrap(struct rv_host *host, const struct rv_link_attr *attr, struct rv_link **link);
/* Moves an attached host inside its tunnel, and routes to the far end if it has the layer. */
int rv_underlay_start(struct rv_host *host, const struct rv_tunnel_spec *spec);
void rv_underlay_close(struct rv_host *host);

/* Passes the underlay's MTU on to the overlay. */
void rv_underlay_follow_mtu(struct rv_host *host);
/* Chooses the outer source address. The far end knows us by it, so it is kept while it exists. */
void rv_underlay_choose_source(struct rv_host *host);

#endif
