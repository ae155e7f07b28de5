/* SPDX-License-Identifier: BSD-3-Clause */
/* Route lookups in the kernel's forwarding tables (the FIB). They need no privilege. */
#ifndef RV_NET_FIB_H
#define RV_NET_FIB_H

#include <net/if.h>

#include "net/interface.h"

/* The route that the kernel would give a packet of this flow, from a socket on the interface. */
int rv_fib_route(const struct rv_interface *interface, const struct rv_flow *flow,
		 struct rv_next_hop *hop);

/* The source address that the kernel would choose on the interface. False if it has no route. */
bool rv_fib_source(const struct rv_interface *interface, const struct in6_addr *peer,
		   struct in6_addr *source);

/* The interface that has this address, or else the one that leads to it. */
int rv_fib_egress(const struct in6_addr *peer, char name[IF_NAMESIZE]);

/* Reads the hop limits of routes that name none. The kernel does not announce their changes. */
void rv_fib_read_hop_limits(struct rv_interface *interface);

#endif
