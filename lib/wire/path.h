/* SPDX-License-Identifier: BSD-3-Clause */
/* A path: the prebuilt Ethernet, IP and UDP headers of everything that goes to one peer. */
#ifndef RV_WIRE_PATH_H
#define RV_WIRE_PATH_H

#include <netinet/in.h>

#include "wire/parse.h"

struct rv_path_attr {
	struct rte_ether_addr src_mac;
	struct in6_addr src, dst; /* IPv4 addresses are mapped */
	uint32_t flow_label;
	uint16_t src_port;
	uint16_t vlan; /* 0 for no tag */
	uint8_t priority;
	uint8_t traffic_class;
	uint8_t hop_limit;
};

#define RV_PATH_IPV4_COPY 48 /* covers the IPv4 headers, and is shorter than any frame */

struct rv_path {
	uint8_t headers[64]; /* up to the UDP ports, with an IP length of zero */
	uint32_t crc;	     /* the ICRC's register after those */
	uint16_t ipv4_sum;   /* the sum of the IPv4 header's words, not yet complemented */
	uint8_t ip_offset;
	uint8_t head_offset; /* where the UDP length goes */
	bool ipv6;
	bool resolved;	  /* it has its destination MAC address */
	uint8_t own_slot; /* set by the worker: QPs in this slot are its own */
	uint8_t port;	  /* which of the worker's ports it leaves by */
};

/* The destination MAC address is left as zeros. */
void rv_path_init(struct rv_path *path, const struct rv_path_attr *attr);

static inline void
rv_path_set_mac(struct rv_path *path, const struct rte_ether_addr *mac)
{
	memcpy(path->headers, mac, sizeof(*mac));
	path->resolved = true;
}

uint16_t rv_path_source_port(const struct rv_path *path);
void rv_path_set_source_port(struct rv_path *path, uint16_t port);

/* Writes the Ethernet header, with a tag unless `vlan` is 0, and returns its length. */
uint32_t rv_put_ethernet(uint8_t *frame, const struct rte_ether_addr *dst,
			 const struct rte_ether_addr *src, uint16_t vlan, uint8_t priority,
			 uint16_t type);

/*
 * What an IP length adds to the path's `crc`, by IP version and by the length in words.
 * A CRC is linear, so no packet has to pass over the prebuilt headers.
 */
extern uint32_t rv_path_length_crc[2][RV_MAX_FRAME / 4];

/* Whether a packet came from the path's far end, and was sent to its near end. */
static inline bool
rv_path_matches(const struct rv_path *path, const struct rv_packet *packet)
{
	const uint8_t *ours = path->headers + path->ip_offset;
	size_t at = offsetof(struct rte_ipv4_hdr, src_addr);

	if (unlikely(packet->ipv6 != path->ipv6))
		return false;
	if (likely(!path->ipv6)) {
		uint64_t both = rv_load64(packet->ip + at);

		return (both << 32 | both >> 32) == rv_load64(ours + at);
	}
	at = offsetof(struct rte_ipv6_hdr, src_addr);
	return memcmp(packet->ip + at, ours + at + 16, 16) == 0 &&
	       memcmp(packet->ip + at + 16, ours + at, 16) == 0;
}

#endif
