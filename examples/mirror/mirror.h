/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An appliance between two ports, which mirrors the UDP packets for one port number into a
 * collector's memory. The collector is on the network of port 0.
 */
#ifndef MIRROR_H
#define MIRROR_H

#include "../example.h"

/* The collector's ring. Each packet is one RDMA WRITE, whose immediate data is its slot. */
#define SLOTS 1024
#define SLOT_SIZE 2048

extern atomic_bool stopping;

/* Starts the EAL, both ports and Rove, as the command line says, and begins to connect. */
struct rove_device *mirror_start(int argc, char **argv);
/* Mirrors the chosen packets of a burst, which stays the caller's. It never waits. */
void mirror_burst(struct rte_mbuf **burst, unsigned int count);
void mirror_report(void);

#endif
