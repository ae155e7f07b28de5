/* SPDX-License-Identifier: BSD-3-Clause */
/* What can be known of a ConnectX adapter without opening it. */
#ifndef RV_LINK_MLX5DV_SYSFS_H
#define RV_LINK_MLX5DV_SYSFS_H

#include <net/if.h>

#include "net/netdev.h"

struct rv_adapter_entry {
	char netdev[IF_NAMESIZE];
	struct rv_port_identity make;
	int node;
};

/* Calls `take` for each adapter whose port is Ethernet. */
void rv_sysfs_list_adapters(void (*take)(void *context, const char *ibdev), void *context);
int rv_sysfs_read_adapter(const char *ibdev, struct rv_adapter_entry *entry);
/* The link's lane count, or 0 unless the kernel reports it for exactly this speed. */
uint32_t rv_sysfs_lanes(const char *ibdev, uint32_t speed_mbps);

/* Returns a descriptor that keeps other Rove devices off the adapter, or a negative errno. */
int rv_sysfs_lock_adapter(const char *ibdev);
/* Fails if an RDMA device of any make serves RoCEv2 at the interface's addresses. */
int rv_sysfs_refuse_own_roce(const struct rv_interface *interface);

#endif
