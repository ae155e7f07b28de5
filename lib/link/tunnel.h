/* SPDX-License-Identifier: BSD-3-Clause */
/* A VXLAN tunnel to one remote end, as a layer over any link. */
#ifndef RV_LINK_TUNNEL_H
#define RV_LINK_TUNNEL_H

#include "link/link.h"
#include "net/vxlan.h"

/* What a link offers if its adapter can do the work. Where it declines, software does it. */
struct rv_tunnel_offload {
	void (*strip)(struct rv_link *link, const struct rv_tunnel *tunnel);
	/* For a frame of the last receive(). */
	bool (*was_stripped)(struct rv_link *link, unsigned int index);
	/* Sets or replaces the header. Returns false if the adapter cannot add it. */
	bool (*set_header)(struct rv_link *link, const struct rv_vxlan_header *header);
	/* Asks for the header on the frame that was last reserved. */
	void (*mark)(struct rv_link *link);
};

struct rv_tunnel_spec {
	uint32_t vni;
	struct in6_addr remote;
	unsigned int address_count; /* within the tunnel; with 0 they are those outside */
	struct rv_prefix addresses[RV_MAX_ADDRESSES];
};

/* Turns `interface` from the tunnel's outside into its inside. */
void rv_tunnel_turn_inside(struct rv_interface *interface, const struct rv_tunnel_spec *spec);
/* Does that, and puts the layer over `*link`. */
int rv_tunnel_wrap(const struct rv_link_attr *attr, const struct rv_tunnel_spec *spec,
		   struct rv_interface *interface, struct rv_link **link);

#endif
