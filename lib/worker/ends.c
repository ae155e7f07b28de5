/* SPDX-License-Identifier: BSD-3-Clause */
/* Pairs a worker's ports with a peer's addresses. */

#include "worker/ends.h"

#include "net/membership.h"
#include "worker/ports.h"

/* Whether an address can stand in for another. */
static bool
is_alternative(const struct in6_addr *address, const struct in6_addr *gid)
{
	const uint8_t first = address->s6_addr[12];

	if (rv_is_ipv6(address) != rv_is_ipv6(gid) || rv_is_multicast(address))
		return false;
	if (rv_is_ipv6(address))
		return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_LOOPBACK(address);
	return first != 0 && first != IN_LOOPBACKNET && first != UINT8_MAX;
}

struct rv_end
rv_own_end(struct rv_worker *worker, const struct in6_addr *gid, const struct in6_addr *peer)
{
	struct rv_end ours = {rv_worker_port_count(worker), {*gid}};

	for (unsigned int port = 1; port < ours.count; port++) {
		const struct rv_interface *interface = &rv_worker_host(worker, port)->interface;
		const struct in6_addr *address =
			&interface->addresses[rv_interface_select(interface, peer)].address;

		if (is_alternative(address, gid))
			ours.at[port] = *address;
	}
	return ours;
}

unsigned int
rv_end_list(const struct rv_end *end, struct in6_addr *addresses)
{
	unsigned int count = 0;

	for (unsigned int port = 1; port < end->count; port++)
		if (!IN6_IS_ADDR_UNSPECIFIED(&end->at[port]))
			addresses[count++] = end->at[port];
	return count;
}

bool
rv_end_has(const struct rv_end *end, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < end->count; i++)
		if (IN6_ARE_ADDR_EQUAL(&end->at[i], address))
			return true;
	return false;
}

struct rv_end
rv_listed_end(const struct rv_end *ours, const struct in6_addr *peer,
	      const struct in6_addr *addresses, unsigned int count)
{
	struct rv_end theirs = {1, {*peer}};

	for (const struct in6_addr *address = addresses; address < addresses + count; address++)
		if (is_alternative(address, peer) && !rv_end_has(&theirs, address) &&
		    !rv_end_has(ours, address))
			theirs.at[theirs.count++] = *address;
	return theirs;
}

bool
rv_ends_match(const struct rv_ends *ends, const struct rv_packet *packet)
{
	struct in6_addr source, destination;

	rv_read_addresses(packet->ip, packet->ipv6, &source, &destination);
	return packet->ipv6 == rv_is_ipv6(ends->ours.at) && rv_end_has(&ends->theirs, &source) &&
	       rv_end_has(&ends->ours, &destination);
}

/* A port and an address that each share a link with another are on separate networks. */
static bool
may_reach(const struct rv_ends *ends, struct rv_worker *worker, struct rv_pair pair)
{
	const struct rv_interface *interface = &rv_worker_host(worker, pair.ours)->interface;
	const struct in6_addr *peer = &ends->theirs.at[pair.theirs];
	bool port_is_paired = false, peer_is_paired = false;

	if (IN6_IS_ADDR_UNSPECIFIED(&ends->ours.at[pair.ours]))
		return false;
	for (unsigned int i = 0; i < ends->theirs.count; i++)
		port_is_paired |= rv_interface_is_on_link(interface, &ends->theirs.at[i]);
	for (unsigned int i = 0; i < ends->ours.count; i++)
		peer_is_paired |=
			rv_interface_is_on_link(&rv_worker_host(worker, i)->interface, peer);
	return rv_interface_is_on_link(interface, peer) || !port_is_paired || !peer_is_paired;
}

/* The pairs are taken by diagonals, so that each port is used even if not every pair fits. */
unsigned int
rv_ends_pair(const struct rv_ends *ends, struct rv_worker *worker,
	     struct rv_pair pairs[RV_MAX_RAILS])
{
	const unsigned int ports = ends->ours.count, peers = ends->theirs.count;
	unsigned int count = 0;

	for (unsigned int diagonal = 0; diagonal < peers; diagonal++) {
		for (unsigned int port = 0; port < ports && count < RV_MAX_RAILS; port++) {
			struct rv_pair pair = {port, (port + diagonal) % peers};

			if (count == 0 || may_reach(ends, worker, pair))
				pairs[count++] = pair;
		}
	}
	return count;
}
