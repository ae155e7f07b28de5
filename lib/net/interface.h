/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's network interface: its addresses, and how it resolves neighbours. */
#ifndef RV_NET_INTERFACE_H
#define RV_NET_INTERFACE_H

#include <arpa/inet.h>
#include <stdbool.h>

#include <rte_ether.h>

#include "wire/entropy.h"

#define RV_MAX_ADDRESSES 64
#define RV_DEFAULT_HOP_LIMIT 64

/* IPv4 addresses are mapped into IPv6, and their prefix lengths count the 96 bits of that. */
#define RV_MAPPED_PREFIX_LEN 96

struct rv_prefix {
	struct in6_addr address;
	unsigned int len;
};

enum rv_resolution {
	RV_RESOLVE_NOTHING, /* every peer has our addresses */
	RV_RESOLVE_KERNEL,  /* the kernel's routes and neighbours */
	RV_RESOLVE_OWN,	    /* our own ARP and neighbour discovery */
};

struct rv_interface {
	enum rv_resolution resolution;
	struct rte_ether_addr mac;
	uint16_t vlan;
	uint32_t mtu;
	const char *no_mtu_4096; /* why no Ethernet MTU would allow that path MTU, or NULL */
	int ifindex;
	uint8_t hop_limits[2]; /* the kernel's defaults, by rv_is_ipv6(); 0 if they are unknown */
	bool no_ethernet;      /* such as a tun device; its MAC address is invented */
	bool udp_sockets; /* packets pass through the kernel's stack, which writes their headers */
	bool underlay;	  /* it carries VXLAN, and no bare RoCE */
	uint8_t tunnel_overhead; /* nonzero inside a tunnel, where every peer is on-link */
	unsigned int address_count;
	struct rv_prefix addresses[RV_MAX_ADDRESSES]; /* all zeros for a deleted address */
	struct in6_addr gateways[2];		      /* by rv_is_ipv6(); all zeros for none */
};

/* The fields of a UDP packet by which a route can be chosen. */
struct rv_flow {
	struct in6_addr src, dst;
	uint16_t src_port, dst_port;
	uint8_t traffic_class;
};

/* The result of a route lookup. The hop limit and MTU are 0 if the route sets none. */
struct rv_next_hop {
	struct in6_addr address;
	uint32_t mtu;
	uint8_t hop_limit;
	bool multipath; /* the flow's hash leads to another hop than the route's first */
};

static inline bool
rv_is_ipv6(const struct in6_addr *address)
{
	return !IN6_IS_ADDR_V4MAPPED(address);
}

/* The hop limit for a route that sets none. */
static inline uint8_t
rv_interface_hop_limit(const struct rv_interface *interface, const struct in6_addr *peer)
{
	return interface->hop_limits[rv_is_ipv6(peer)] ?: RV_DEFAULT_HOP_LIMIT;
}

/* The UDP source port for a flow's 14 bits of entropy. */
static inline uint16_t
rv_interface_source_port(const struct rv_interface *interface, uint32_t entropy)
{
	return (interface->udp_sockets ? RV_SOCKET_PORT_BASE : RV_ROCE_PORT_BASE) | entropy;
}

/*
 * The kernel does not spread the flows of a socket that is tied to an interface over a multipath
 * route. With `udp_sockets`, a frame that has this source MAC address asks for a socket that is
 * not.
 */
static const struct rte_ether_addr rv_any_interface_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

/* The one UDP port that Rove takes on an interface that it shares with the kernel. */
uint16_t rv_interface_udp_port(const struct rv_interface *interface);

static inline bool
rv_interface_has(const struct rv_interface *interface, unsigned int index)
{
	return !IN6_IS_ADDR_UNSPECIFIED(&interface->addresses[index].address);
}

struct in6_addr rv_map_ipv4(const void *ipv4);
/* Those of an IP header. */
void rv_read_addresses(const uint8_t *ip, bool ipv6, struct in6_addr *source,
		       struct in6_addr *destination);
bool rv_address_parse(const char *text, struct in6_addr *address);
const char *rv_address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
/* The text lasts to the end of the enclosing block. */
#define rv_address_text(address) rv_address_format(address, (char[INET6_ADDRSTRLEN]){0})

/* Sets up the interface of a link within one machine, where every end is 127.0.0.1 and ::1. */
void rv_interface_make_local(struct rv_interface *interface);
bool rv_interface_owns(const struct rv_interface *interface, const struct in6_addr *address);
/* `index` is at most `address_count`. A prefix that is all zeros deletes the address. */
void rv_interface_set(struct rv_interface *interface, unsigned int index, struct rv_prefix prefix);
/* Takes the addresses of `now`. Those that stay keep their indexes. Returns true on a change. */
bool rv_interface_follow(struct rv_interface *interface, const struct rv_interface *now);
/* The MAC address as a modified EUI-64, which is how Linux makes a RoCE device's GUID. */
void rv_interface_node_guid(const struct rv_interface *interface, uint8_t guid[8]);
/* The index of the address that best suits a peer. */
unsigned int rv_interface_select(const struct rv_interface *interface, const struct in6_addr *peer);
bool rv_interface_is_on_link(const struct rv_interface *interface, const struct in6_addr *peer);
/* The peer if it is on one of the interface's subnets, and else the gateway. */
int rv_interface_route(const struct rv_interface *interface, const struct in6_addr *peer,
		       struct in6_addr *next_hop);

#endif
