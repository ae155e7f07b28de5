/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about an interface's addresses, routes and neighbours. */
#ifndef RV_NET_KERNEL_H
#define RV_NET_KERNEL_H

#include "net/interface.h"

/*
 * Fills in all of an interface. As with Soft-RoCE, the IPv6 link-local address comes first,
 * then IPv4, then the other IPv6 addresses. There may be none.
 */
int rv_kernel_interface(const char *name, struct rv_interface *interface);

/* The NUMA node of a device of a sysfs class, such as "net", or -1. */
int rv_kernel_node(const char *class, const char *name);

int rv_kernel_route(const struct rv_interface *interface, const struct in6_addr *peer,
		    struct in6_addr *next_hop);

/* Gives a neighbour's MAC address if the kernel has it, and else makes the kernel look for it. */
bool rv_kernel_neighbour(const struct rv_interface *interface, const struct in6_addr *address,
			 struct rte_ether_addr *mac);

/* Makes the kernel join a multicast group. Returns a socket, whose closing leaves it. */
int rv_kernel_join(const struct rv_interface *interface, const struct in6_addr *group);

#endif
