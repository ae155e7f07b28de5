/* SPDX-License-Identifier: BSD-3-Clause */
/* What Rove must hold to share an interface with the kernel, and with its own other processes. */
#ifndef RV_LINK_PORT_SHARING_H
#define RV_LINK_PORT_SHARING_H

#include "link/link.h"

struct rv_port_sharing {
	uint16_t udp_port;
	/*
	 * Sockets that hold that port for IPv4 and IPv6, so that the kernel sends no ICMP errors.
	 */
	int sinks[2];
	int slot_socket; /* its name is the claim to the slot */
	int sole_socket; /* the same for the whole interface, or -1 */
	uint32_t slot;
};

int rv_port_sharing_begin(struct rv_port_sharing *sharing, const struct rv_interface *interface);
/* For a link that takes the frames of every slot. */
int rv_port_sharing_exclude_others(struct rv_port_sharing *sharing, int ifindex);
/* It also undoes a begin that failed. */
void rv_port_sharing_end(struct rv_port_sharing *sharing);

#endif
