/* SPDX-License-Identifier: BSD-3-Clause */
/* Real devices on a virtual Ethernet, in virtual nanoseconds. They find each other by ARP and ND.
 */
#ifndef RV_TEST_SIM_NETWORK_H
#define RV_TEST_SIM_NETWORK_H

#include "plug.h"

#define MAX_HOSTS 8

/* The fractions are of all frames. */
struct weather {
	double loss, reorder, dup, corrupt, mark;
	double blocked; /* of the times that a host wants to send */
	uint32_t delay_ns;
};

/* What a test has chosen for one frame: the copies that arrive, and how late each is. */
struct fate {
	unsigned int copies;
	uint64_t late_ns[2];
};

struct host {
	struct rv_link link;
	struct rove_device *device;
	struct network *network;
	struct in6_addr gids[2]; /* IPv4, then IPv6 */
	struct parcels outgoing, travelling, lent;
};

struct network {
	uint64_t now;
	struct weather weather;
	bool calm; /* it suspends loss and corruption */
	/* If it is set and gives a fate, that takes the place of the weather. */
	const struct fate *(*meddle)(const struct parcel *parcel);
	unsigned int host_count;
	struct host hosts[MAX_HOSTS];
};

void network_create(struct network *network, unsigned int host_count,
		    const struct weather *weather);
void network_destroy(struct network *network);

/* Moves on to the next thing that happens, or by `longest_ns`, and runs a turn of each host. */
void network_step(struct network *network, uint64_t longest_ns);

#endif
