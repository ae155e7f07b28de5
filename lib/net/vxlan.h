/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire format of VXLAN (RFC 7348). It keeps no state. */
#ifndef RV_NET_VXLAN_H
#define RV_NET_VXLAN_H

#include <rte_vxlan.h>

#include "net/interface.h"
#include "wire/path.h"

#define RV_MAX_VNI 0xffffff
#define RV_VXLAN_MAX_HEADER (RV_MAX_TUNNEL_OVERHEAD + RTE_VLAN_HLEN)

struct rv_tunnel {
	uint32_t vni;
	struct in6_addr local, remote;
	struct rte_ether_addr mac;
	uint16_t vlan;
};

/* All that goes before the inner frame. Its lengths and checksums are zero. */
struct rv_vxlan_header {
	uint8_t bytes[RV_VXLAN_MAX_HEADER];
	uint8_t len;
	uint8_t ip_offset;
	bool ipv6;
	uint16_t ipv4_sum;
};

/* One port for the whole tunnel, since an adapter keeps one header for it. */
static inline uint16_t
rv_vxlan_source_port(uint32_t vni)
{
	return 0xc000 | vni;
}

/* Takes the Ethernet and IP headers from the path to the far end. */
void rv_vxlan_prepare(struct rv_vxlan_header *header, uint32_t vni, const struct rv_path *path);
/* Writes the header for an inner frame of `len` bytes, and returns where that goes. */
uint8_t *rv_vxlan_put(uint8_t *frame, const struct rv_vxlan_header *header, uint32_t len);
/* Readdresses a frame from rv_vxlan_put() to our own MAC address, with the far end's IP source. */
void rv_vxlan_reverse(uint8_t *frame, const struct rv_vxlan_header *header);

/*
 * Takes a frame after rv_parse_ethernet(). If it is VXLAN, it returns the inner frame and its
 * length in `len`; otherwise NULL.
 */
const uint8_t *rv_vxlan_inner(const uint8_t *frame, uint32_t *len, struct rv_packet *packet);
/* The same, but only for a frame that came through this tunnel. */
const uint8_t *rv_vxlan_strip(const struct rv_tunnel *tunnel, const uint8_t *frame, uint32_t *len,
			      struct rv_packet *packet);

#endif
