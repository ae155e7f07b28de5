/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sockets that send. A socket has one UDP source port, by which routers spread flows over their
 * paths, so each flow gets a socket of its own until there are too many. Later flows share those.
 * None is connected, because a connected socket numbers its IPv4 packets unpredictably.
 */
#ifndef RV_LINK_UDP_SOURCE_PORTS_H
#define RV_LINK_UDP_SOURCE_PORTS_H

#include "link/udp/errors.h"
#include "wire/entropy.h"

#define RV_SOURCE_PORTS 64

struct rv_source_port {
	int fd;
	uint16_t port;
};

/* Sockets of one kind: tied to the interface, or not. */
struct rv_source_ports {
	int ifindex; /* or 0 */
	unsigned int count;
	struct rv_source_port all[RV_SOURCE_PORTS];
	uint8_t chosen[1 << RV_ENTROPY_BITS]; /* by a flow's entropy: 1 + an index, or 0 */
};

/*
 * Returns the socket for a flow that asks for a port, which is the same every time, or NULL with
 * errno set if there is no socket at all.
 */
const struct rv_source_port *rv_source_port_get(struct rv_source_ports *ports, uint16_t wanted);
/* Reads the ICMP errors of all the sockets. */
void rv_source_ports_read_errors(const struct rv_source_ports *ports, struct rv_udp_errors *errors);
void rv_source_ports_close(struct rv_source_ports *ports);

#endif
