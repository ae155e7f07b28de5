/* SPDX-License-Identifier: BSD-3-Clause */
/* Real devices on a virtual Ethernet, in virtual nanoseconds, with ARP and ND. */
#ifndef RV_TEST_SIM_NETWORK_H
#define RV_TEST_SIM_NETWORK_H

#include "host.h"

#define MAX_HOSTS 9
/* Of each port's network. A frame's UDP source port chooses one. */
#define ROUTES 3

/* The fractions are of all frames. */
struct impairments {
	double loss, reorder, dup, corrupt, mark;
	double blocked; /* of the times that a host wants to send */
	uint32_t delay_ns;
};

/* What a test has chosen for one frame: the copies that arrive, and how late each is. */
struct delivery {
	unsigned int copies;
	uint64_t late_ns[2];
};

struct host {
	struct test_link link;
	struct test_link second; /* its second port, if `device` is set */
	struct network *network;
	struct in6_addr gids[2]; /* IPv4, then IPv6 */
	struct host *sibling;	 /* the next process at these addresses, or NULL */
};

/* One of the ways through a port's network. It keeps frames in order. */
struct route {
	uint32_t extra_ns;
	uint64_t stalled_until; /* it holds its frames until then */
	uint32_t mtu;		/* it drops longer frames, unless this is 0 */
	bool failed;		/* only for the connections that can leave it */
};

struct network {
	uint64_t now;
	struct impairments impairments;
	struct route routes[2][ROUTES]; /* by port */
	bool lossless;			/* suspends loss and corruption */
	/* Optional. If it returns a delivery for a frame, that overrides the random impairments. */
	const struct delivery *(*intercept)(const struct link_frame *frame);
	unsigned int host_count;
	struct host hosts[MAX_HOSTS];
};

void network_create(struct network *network, unsigned int host_count,
		    const struct impairments *impairments);
/* Adds a host that is another process of `host`: it has the same addresses, and the next slot. */
struct host *network_add_sibling(struct network *network, struct host *host);
void network_add_second_port(struct host *host);
void network_destroy(struct network *network);

/* Advances time to the next event, by `longest_ns` at most, and polls each host once. */
void network_step(struct network *network, uint64_t longest_ns);

#endif
