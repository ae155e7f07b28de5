/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hosts to which a bundle may be sent.
 *
 * On a virtual link such as veth, nothing cuts a bundle into packets unless a UDP socket receives
 * it. A peer that takes raw frames would see one giant packet. So bundles go only to hosts that
 * have lately sent from RV_SOCKET_PORT_BASE, as this link does and RoCE stacks do not.
 */
#ifndef RV_LINK_UDP_PEERS_H
#define RV_LINK_UDP_PEERS_H

#include "net/interface.h"
#include "wire/bytes.h"
#include "wire/entropy.h"

#define RV_UDP_PEER_BITS 10
/* After this, another kind of device may have the address. */
#define RV_UDP_PEER_MS 10000

struct rv_udp_peer {
	struct in6_addr address;
	uint64_t until_ms;
};

/* A direct-mapped cache. A host that another displaces gets single packets until it sends again. */
struct rv_udp_peers {
	struct rv_udp_peer all[1 << RV_UDP_PEER_BITS];
};

static inline uint32_t
rv_udp_peer_index(const struct in6_addr *address)
{
	uint64_t folded = rv_load64(address->s6_addr) ^ be64toh(rv_load64(address->s6_addr + 8));

	return folded * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RV_UDP_PEER_BITS);
}

static inline void
rv_udp_peers_note(struct rv_udp_peers *peers, const struct in6_addr *address, uint16_t source_port,
		  uint64_t now_ms)
{
	struct rv_udp_peer *peer = &peers->all[rv_udp_peer_index(address)];

	if (source_port >> RV_ENTROPY_BITS == RV_SOCKET_PORT_BASE >> RV_ENTROPY_BITS)
		*peer = (struct rv_udp_peer){*address, now_ms + RV_UDP_PEER_MS};
	else if (IN6_ARE_ADDR_EQUAL(&peer->address, address))
		peer->until_ms = 0;
}

static inline bool
rv_udp_peer_takes_bundles(const struct rv_udp_peers *peers, const struct in6_addr *address,
			  uint64_t now_ms)
{
	const struct rv_udp_peer *peer = &peers->all[rv_udp_peer_index(address)];

	return now_ms < peer->until_ms && IN6_ARE_ADDR_EQUAL(&peer->address, address);
}

#endif
