/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tunnel layer asks of a link whose adapter can add and strip VXLAN headers. */
#ifndef RV_LINK_TUNNEL_OFFLOAD_H
#define RV_LINK_TUNNEL_OFFLOAD_H

#include "link/link.h"
#include "net/vxlan.h"

/* Software does whatever these decline. */
struct rv_tunnel_offload {
	/* Sets or replaces the tunnel endpoints whose frames the adapter decapsulates. */
	void (*strip)(struct rv_link *link, const struct rv_tunnel *tunnel);
	/* Whether the adapter decapsulated frame `index` of the last receive(). */
	bool (*was_stripped)(struct rv_link *link, unsigned int index);
	/* Sets or replaces the header. Returns false if the adapter cannot add it. */
	bool (*set_header)(struct rv_link *link, const struct rv_vxlan_header *header);
	/* Asks for the header on the frame that was last reserved. */
	void (*mark)(struct rv_link *link);
};

#endif
