/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about an interface's addresses and neighbours, and monitors changes. */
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

/* Gives the MAC address of a flow's next hop if the kernel has it. A stale entry is revalidated. */
bool rv_kernel_neighbour(const struct rv_interface *interface, const struct rv_flow *flow,
			 const struct in6_addr *address, struct rte_ether_addr *mac);
/* Makes the kernel resolve a flow's next hop with ARP or neighbour discovery. */
void rv_kernel_solicit(const struct rv_interface *interface, const struct rv_flow *flow,
		       const struct in6_addr *address);

/* Makes the kernel join a multicast group. Returns a socket; closing it leaves the group. */
int rv_kernel_join(const struct rv_interface *interface, const struct in6_addr *group);

struct rv_kernel_events {
	int ifindex;
	/* `mac` is NULL if the kernel has lost the neighbour. */
	void (*take_neighbour)(void *context, const struct in6_addr *address,
			       const struct rte_ether_addr *mac);
	void *context;

	bool addresses; /* this interface's addresses have changed */
	bool links;	/* any link has changed: a bond's speed follows its members */
	bool routes;	/* a route, policy rule or next hop object may have changed */
	bool went_down, removed, has_mac;
	struct rte_ether_addr mac;
	uint32_t mtu;		/* or 0 */
	char name[IF_NAMESIZE]; /* or empty */
	bool lost;		/* the socket overflowed */
	bool more;		/* messages remain for another call */
};

struct mnl_socket;

int rv_kernel_subscribe(struct mnl_socket **netlink);
/* Takes NULL too. */
void rv_kernel_unsubscribe(struct mnl_socket *netlink);
/* Adds what has happened to `news`, and does not block. */
void rv_kernel_read_news(struct mnl_socket *netlink, struct rv_kernel_events *news);
/* Adds the interface's current state to `news`, after notifications were lost. */
void rv_kernel_recover_news(struct rv_kernel_events *news);

#endif
