/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds Rove's UDP port on a kernel interface, alone or with the user's other processes. */
#ifndef RV_LINK_PORT_SHARING_H
#define RV_LINK_PORT_SHARING_H

#include "link/link.h"

struct rv_port_sharing {
	uint16_t udp_port;
	int socket; /* bound to that port for both IP versions, so the kernel sends no ICMP errors
		     */
	int lock;   /* tells other Rove processes who has the port */
};

/* Gives a number that no other live network namespace has. */
int rv_network_namespace(uint64_t *number);

/* Shares the port with the processes that have the same `registry` file open, and no others. */
int rv_port_sharing_join(struct rv_port_sharing *sharing, const struct rv_interface *interface,
			 int registry);
/* For a link that takes the frames before the kernel's stack does. The socket receives nothing. */
int rv_port_sharing_exclude(struct rv_port_sharing *sharing, const struct rv_interface *interface);
/* It also undoes either of those two calls if that failed. */
void rv_port_sharing_end(struct rv_port_sharing *sharing);

#endif
