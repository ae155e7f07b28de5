/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RoCE has no LIDs, but some programs exchange nothing else. So the port's LID is the low half of
 * its IPv4 address, from which a Rove peer on the same subnet works the address out. A hash of the
 * high half is mixed in, so that the LID of a distant host leads outside the subnet.
 */

#include <ifaddrs.h>

#include "objects/port.h"

#define LOW_HALF 0xffffu
/* The LID on shm, and without an IPv4 address. It can only mean this host. */
#define LOCAL_LID 1

static uint16_t
hash_of_high_half(uint32_t address)
{
	return (address >> 16) * UINT32_C(0x9e3779b1) >> 16;
}

/* The index of the first IPv4 GID, or else 0. */
static uint32_t
own_index(const struct vb_port *port)
{
	for (uint32_t i = 0; i < VB_MAX_GIDS; i++)
		if (IN6_IS_ADDR_V4MAPPED(&port->gids[i]))
			return i;
	return 0;
}

uint16_t
vb_lid_of(const struct vb_port *port)
{
	const struct in6_addr *gid = &port->gids[own_index(port)];
	uint32_t address = ntohl(gid->s6_addr32[3]);

	if (!IN6_IS_ADDR_V4MAPPED(gid) || address == INADDR_LOOPBACK)
		return LOCAL_LID;
	return (address & LOW_HALF) ^ hash_of_high_half(address);
}

static in_addr_t
address_in(const struct sockaddr *address)
{
	return address != NULL && address->sa_family == AF_INET ?
		       ((const struct sockaddr_in *)address)->sin_addr.s_addr :
		       INADDR_ANY;
}

/* Only the kernel's addresses can be checked here. Rove checks the others against their routes. */
static bool
is_outside_subnet(in_addr_t own, in_addr_t peer)
{
	struct ifaddrs *list = NULL;
	bool outside = false;

	getifaddrs(&list);
	for (const struct ifaddrs *each = list; each != NULL; each = each->ifa_next)
		if (address_in(each->ifa_addr) == own)
			outside = (own ^ peer) & address_in(each->ifa_netmask);
	freeifaddrs(list);
	return outside;
}

bool
vb_lid_resolve(const struct vb_port *port, uint16_t lid, struct rove_av *av)
{
	uint32_t own;

	av->sgid_index = own_index(port);
	av->dgid = port->gids[av->sgid_index];
	if (lid == port->attr.lid)
		return true;
	/* An adapter and Soft-RoCE have LID 0. */
	if (lid == 0 || port->attr.lid == LOCAL_LID)
		return false;
	own = ntohl(av->dgid.s6_addr32[3]);
	av->dgid.s6_addr32[3] = htonl((own & ~LOW_HALF) | (lid ^ hash_of_high_half(own)));
	return !is_outside_subnet(htonl(own), av->dgid.s6_addr32[3]);
}

/*
 * A program that has only LIDs assumes InfiniBand's MTU, so both ends must lower it to the same
 * value. Another host's MTU is unknown, and any Ethernet carries 1024 bytes.
 */
uint32_t
vb_lid_mtu(const struct vb_port *port, uint16_t lid)
{
	bool local = lid == LOCAL_LID || lid == vb_lid_of(port);

	return local || port->info.max_path_mtu < 1024 ? port->info.max_path_mtu : 1024;
}
