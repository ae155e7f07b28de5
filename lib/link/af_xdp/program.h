/* SPDX-License-Identifier: BSD-3-Clause */
/* The XDP program that hands one UDP port, or one VNI on it, to Rove, and leaves all else to the
 * kernel. */
#ifndef RV_LINK_AF_XDP_PROGRAM_H
#define RV_LINK_AF_XDP_PROGRAM_H

#include "net/interface.h"

struct rv_xdp_program {
	int sockets;	/* the map from receive queues to their sockets */
	int attachment; /* closing it detaches the program, so a killed process leaves nothing */
	uint16_t udp_port;
	uint32_t vni;
	bool in_driver; /* or else in the kernel's generic path, which has no zero-copy */
};

int rv_xdp_attach(struct rv_xdp_program *program, const struct rv_interface *interface,
		  uint32_t vni, unsigned int queues);
/* Replaces the attached program with one for another MAC address. */
void rv_xdp_set_mac(const struct rv_xdp_program *program, const struct rte_ether_addr *mac);
/* Also undoes an attach that failed. */
void rv_xdp_detach(struct rv_xdp_program *program);

#endif
