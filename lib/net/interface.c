/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses, subnets and the choice of a source address. */

#include "net/interface.h"

#include <errno.h>
#include <string.h>

#include "diag/error.h"
#include "net/vxlan.h"

#define LOCAL_MTU 9000

uint16_t
rv_interface_udp_port(const struct rv_interface *interface)
{
	return interface->underlay ? RTE_VXLAN_DEFAULT_PORT : RV_ROCE_UDP_PORT;
}

struct in6_addr
rv_map_ipv4(const void *ipv4)
{
	struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};

	memcpy(&address.s6_addr32[3], ipv4, sizeof(struct in_addr));
	return address;
}

void
rv_read_addresses(const uint8_t *ip, bool ipv6, struct in6_addr *source,
		  struct in6_addr *destination)
{
	if (ipv6) {
		memcpy(source, ip + offsetof(struct rte_ipv6_hdr, src_addr), sizeof(*source));
		memcpy(destination, ip + offsetof(struct rte_ipv6_hdr, dst_addr),
		       sizeof(*destination));
	} else {
		*source = rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, src_addr));
		*destination = rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	}
}

bool
rv_address_parse(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = rv_map_ipv4(&ipv4);
	return true;
}

const char *
rv_address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (rv_is_ipv6(address))
		return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET, &address->s6_addr32[3], text, INET6_ADDRSTRLEN);
}

void
rv_interface_make_local(struct rv_interface *interface)
{
	*interface = (struct rv_interface){
		.resolution = RV_RESOLVE_NOTHING,
		.mac = {{RTE_ETHER_LOCAL_ADMIN_ADDR, 0, 0, 0, 0, 1}},
		.mtu = LOCAL_MTU,
		.address_count = 2,
		.addresses = {{rv_map_ipv4(&(in_addr_t){htonl(INADDR_LOOPBACK)}), 128},
			      {in6addr_loopback, 128}},
	};
}

bool
rv_interface_owns(const struct rv_interface *interface, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < interface->address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&interface->addresses[i].address, address))
			return rv_interface_has(interface, i);
	return false;
}

void
rv_interface_set(struct rv_interface *interface, unsigned int index, struct rv_prefix prefix)
{
	unsigned int count = RTE_MAX(interface->address_count, index + 1);

	interface->addresses[index] = prefix;
	while (count > 0 && !rv_interface_has(interface, count - 1))
		count--;
	interface->address_count = count;
}

bool
rv_interface_follow(struct rv_interface *interface, const struct rv_interface *now)
{
	unsigned int hole = 0;
	bool changed = false;

	for (unsigned int i = 0; i < interface->address_count; i++) {
		if (rv_interface_has(interface, i) &&
		    !rv_interface_owns(now, &interface->addresses[i].address)) {
			rv_interface_set(interface, i, (struct rv_prefix){0});
			changed = true;
		}
	}
	for (unsigned int i = 0; i < now->address_count; i++) {
		if (rv_interface_owns(interface, &now->addresses[i].address))
			continue;
		while (hole < interface->address_count && rv_interface_has(interface, hole))
			hole++;
		rv_interface_set(interface, hole, now->addresses[i]);
		changed = true;
	}
	return changed;
}

void
rv_interface_node_guid(const struct rv_interface *interface, uint8_t guid[8])
{
	const uint8_t *mac = interface->mac.addr_bytes;

	memcpy(guid, (uint8_t[]){mac[0], mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}, 8);
	guid[0] ^= RTE_ETHER_LOCAL_ADMIN_ADDR;
}

static bool
contains(const struct rv_prefix *prefix, const struct in6_addr *address)
{
	unsigned int bytes = prefix->len / 8, bits = prefix->len % 8;

	if (rv_is_ipv6(&prefix->address) != rv_is_ipv6(address) ||
	    memcmp(&prefix->address, address, bytes) != 0)
		return false;
	return bits == 0 ||
	       (prefix->address.s6_addr[bytes] ^ address->s6_addr[bytes]) >> (8 - bits) == 0;
}

static int
suitability(const struct rv_prefix *ours, const struct in6_addr *peer)
{
	const struct in6_addr *address = &ours->address;

	if (IN6_IS_ADDR_UNSPECIFIED(address))
		return -1;
	if (IN6_ARE_ADDR_EQUAL(address, peer))
		return 5;
	if (contains(ours, peer))
		return 4;
	if (IN6_IS_ADDR_LINKLOCAL(address))
		return 0;
	/* A peer of ::1 may only be how "localhost" resolved, so its family is ignored. */
	if (rv_is_ipv6(address) == rv_is_ipv6(peer) && !IN6_IS_ADDR_LOOPBACK(peer))
		return 3;
	return rv_is_ipv6(address) ? 1 : 2;
}

unsigned int
rv_interface_select(const struct rv_interface *interface, const struct in6_addr *peer)
{
	const struct rv_prefix *addresses = interface->addresses;
	unsigned int best = 0;

	for (unsigned int i = 1; i < interface->address_count; i++)
		if (suitability(&addresses[i], peer) > suitability(&addresses[best], peer))
			best = i;
	return best;
}

bool
rv_interface_is_on_link(const struct rv_interface *interface, const struct in6_addr *peer)
{
	bool on_link = IN6_IS_ADDR_LINKLOCAL(peer) || interface->tunnel_overhead != 0;

	for (unsigned int i = 0; i < interface->address_count; i++)
		on_link |=
			rv_interface_has(interface, i) && contains(&interface->addresses[i], peer);
	return on_link;
}

int
rv_interface_route(const struct rv_interface *interface, const struct in6_addr *peer,
		   struct in6_addr *next_hop)
{
	*next_hop = rv_interface_is_on_link(interface, peer) ?
			    *peer :
			    interface->gateways[rv_is_ipv6(peer)];
	if (IN6_IS_ADDR_UNSPECIFIED(next_hop))
		return rv_fail(ENETUNREACH, "%s is on none of the device's subnets: add gw=ADDRESS",
			       rv_address_text(peer));
	return 0;
}
