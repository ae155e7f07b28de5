/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP and IPv6 neighbour discovery, as one kind of message. It keeps no state. */
#ifndef RV_NET_DISCOVERY_H
#define RV_NET_DISCOVERY_H

#include "net/interface.h"
#include "wire/parse.h"

#define RV_DISCOVERY_MAX_FRAME 96

struct rv_discovery {
	bool request;
	/* The sender's address, which may be unspecified. In a reply, the address asked for. */
	struct in6_addr sender;
	struct rte_ether_addr sender_mac;
	/* In a request, the address asked for; in a reply, the requester's address. */
	struct in6_addr target;
	struct rte_ether_addr target_mac; /* only to build a reply */
};

/*
 * Takes a frame that rv_parse_from_link() found not to be RoCE. Returns RV_NEIGHBOUR_PACKETS, or
 * the reason to drop it.
 */
enum rv_counter rv_discovery_parse(const uint8_t *frame, uint32_t len,
				   const struct rv_packet *packet, struct rv_discovery *message);

/* Returns the frame's length. */
uint32_t rv_discovery_build(uint8_t frame[RV_DISCOVERY_MAX_FRAME], uint16_t vlan,
			    const struct rv_discovery *message);

#endif
