/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about an interface's addresses, routes and neighbours. */
#ifndef RV_NET_KERNEL_H
#define RV_NET_KERNEL_H

#include <net/if.h>

#include "net/interface.h"

/*
 * Fills in all of an interface. As with Soft-RoCE, the IPv6 link-local address comes first,
 * then IPv4, then the other IPv6 addresses. There may be none. It is filled in after -ENETDOWN too.
 */
int rv_kernel_interface(const char *name, struct rv_interface *interface);
/* Adds the addresses of `interface->ifindex`, in that order. */
bool rv_kernel_addresses(struct rv_interface *interface);

/* Calls `take` for each interface that can carry RoCE. */
int rv_kernel_list(void (*take)(void *context, const char *name), void *context);

/* The NUMA node of a device of a sysfs class, such as "net", or -1. */
int rv_kernel_node(const char *class, const char *name);

int rv_kernel_route(const struct rv_interface *interface, const struct in6_addr *peer,
		    struct in6_addr *next_hop);

/* The interface that has this address, or else the one that leads to it. */
int rv_kernel_egress(const struct in6_addr *peer, char name[IF_NAMESIZE]);

/* Gives a neighbour's MAC address if the kernel has it. If that is stale, the kernel checks it. */
bool rv_kernel_neighbour(const struct rv_interface *interface, const struct in6_addr *address,
			 struct rte_ether_addr *mac);
/* Makes the kernel look for a neighbour. */
void rv_kernel_provoke(const struct rv_interface *interface, const struct in6_addr *address);

/* Makes the kernel join a multicast group. Returns a socket, whose closing leaves it. */
int rv_kernel_join(const struct rv_interface *interface, const struct in6_addr *group);

struct rv_kernel_news {
	int ifindex;
	void (*take_neighbour)(void *context, const struct in6_addr *address,
			       const struct rte_ether_addr *mac);
	void *context;

	bool addresses; /* the interface's have changed */
	bool links;	/* some interface has: a bond's speed follows its members */
	bool went_down, removed;
	uint32_t mtu;		/* or 0 */
	char name[IF_NAMESIZE]; /* or empty */
	bool lost;		/* the socket overflowed */
	bool more;		/* is left for another call */
};

struct mnl_socket;

int rv_kernel_subscribe(struct mnl_socket **netlink);
/* Takes NULL too. */
void rv_kernel_unsubscribe(struct mnl_socket *netlink);
/* Adds what has happened to `news`, and does not block. */
void rv_kernel_read_news(struct mnl_socket *netlink, struct rv_kernel_news *news);
/* Adds the present state, in place of news that was lost. */
void rv_kernel_recover_news(struct rv_kernel_news *news);

#endif
