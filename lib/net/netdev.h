/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's state, driver and firmware, and how to read them for a kernel interface. */
#ifndef RV_NET_NETDEV_H
#define RV_NET_NETDEV_H

#include "net/interface.h"

struct rv_port_status {
	bool up, removed;
	uint32_t speed_mbps; /* 0 if it is unknown */
	uint32_t downs;	     /* link-down events so far, if reported; reveals short flaps */
};

struct rv_port_identity {
	char driver[32];
	char firmware[60];
};

/* Fills in the index, the MAC address and the MTU. */
int rv_netdev_describe(const char *name, struct rv_interface *interface);

/* These may wait for the kernel's network lock and for the adapter's firmware. */
struct rv_port_status rv_netdev_status(const char *name);
struct rv_port_identity rv_netdev_make(const char *name);

/* The lanes that Ethernet usually has at a speed, or 0 for an unknown speed. */
uint32_t rv_lanes(uint32_t speed_mbps);

#endif
