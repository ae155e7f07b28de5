/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast addresses, and the messages of IGMPv2 and MLDv1. It keeps no state. */
#ifndef RV_NET_MEMBERSHIP_H
#define RV_NET_MEMBERSHIP_H

#include "net/interface.h"
#include "wire/parse.h"

#define RV_MEMBERSHIP_MAX_FRAME 96

static inline bool
rv_is_multicast(const struct in6_addr *address)
{
	return rv_is_ipv6(address) ? IN6_IS_ADDR_MULTICAST(address) :
				     IN_MULTICAST(ntohl(address->s6_addr32[3]));
}

struct rte_ether_addr rv_multicast_mac(const struct in6_addr *group);

/* Builds a membership report, or a leave message if not `member`. Returns the frame's length. */
uint32_t rv_membership_build(uint8_t frame[RV_MEMBERSHIP_MAX_FRAME],
			     const struct rv_interface *interface, const struct in6_addr *group,
			     bool member);

/* Takes a query of any version. For a general one, `group` is its family's unspecified address. */
bool rv_membership_is_query(const uint8_t *frame, uint32_t len, const struct rv_packet *packet,
			    struct in6_addr *group);

#endif
