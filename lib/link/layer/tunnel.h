/* SPDX-License-Identifier: BSD-3-Clause */
/* A VXLAN tunnel to one remote end, as a layer over any link. */
#ifndef RV_LINK_LAYER_TUNNEL_H
#define RV_LINK_LAYER_TUNNEL_H

#include "link/tunnel_offload.h"

struct rv_tunnel_spec {
	uint32_t vni;
	struct in6_addr remote;
	unsigned int address_count; /* within the tunnel; with 0 they are those outside */
	struct rv_prefix addresses[RV_MAX_ADDRESSES];
};

/* Takes a frame that did not come through the tunnel, and returns its counter. */
typedef enum rv_counter rv_outside_input(void *context, const struct rv_frame *frame);

/* Puts the layer over `*link`. The layer drops transmitted frames until its path is resolved. */
int rv_tunnel_wrap(const struct rv_link_attr *attr, rv_outside_input *input, void *context,
		   struct rv_link **link);
/* Sets or changes the tunnel's ends, and the path to the far one. */
void rv_tunnel_set_path(struct rv_link *link, const struct rv_tunnel *tunnel,
			const struct rv_path *path);
/* Sends a frame without the tunnel's header, if the link has room. */
void rv_tunnel_send_outside(struct rv_link *link, const uint8_t *frame, uint32_t len);

#endif
