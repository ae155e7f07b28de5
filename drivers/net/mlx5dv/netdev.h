/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel interface that shares the port, and owns its MTU and administrative state. */

#ifndef MDV_NETDEV_H
#define MDV_NETDEV_H

#include <rte_ether.h>

#include "adapter.h"

/* Failures are logged with their remedy. */
int mdv_netdev_get_index(const struct mdv_adapter *adapter, uint32_t *ifindex);
int mdv_netdev_get_mac(const struct mdv_adapter *adapter, struct rte_ether_addr *mac);
int mdv_netdev_get_mtu(const struct mdv_adapter *adapter, uint16_t *mtu);
/* "purpose" is for the message of a failure, as in "read the speed". */
int mdv_netdev_ethtool(const struct mdv_adapter *adapter, void *command, const char *purpose);
/* In Mb/s, or RTE_ETH_SPEED_NUM_UNKNOWN. */
uint32_t mdv_netdev_get_speed(const struct mdv_adapter *adapter);

/* These need no privilege when there is nothing to change. */
int mdv_netdev_set_mtu(const struct mdv_adapter *adapter, uint16_t mtu);
int mdv_netdev_set_up(const struct mdv_adapter *adapter, bool up);

#endif
