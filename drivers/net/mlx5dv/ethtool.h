/* SPDX-License-Identifier: BSD-3-Clause */
/* What only the kernel's interface knows of the port: its counters, speeds and flow control. */

#ifndef MDV_ETHTOOL_H
#define MDV_ETHTOOL_H

#include <ethdev_driver.h>

#include "adapter.h"

#define MDV_PORT_COUNTERS 49

/* The adapter's counters since the kernel's driver loaded. They include the kernel's traffic. */
struct mdv_port_counters {
	uint64_t present; /* A bit for each. A virtual function has few. */
	uint64_t values[MDV_PORT_COUNTERS];
};

const char *mdv_port_counter_name(unsigned int counter);
/* A failure leaves "counters" as they were. */
int mdv_port_counters_read(const struct mdv_adapter *adapter, struct mdv_port_counters *counters);

/* RTE_ETH_LINK_SPEED_* for each speed that the port supports. */
uint32_t mdv_speed_capabilities(const struct mdv_adapter *adapter);

int mdv_flow_ctrl_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);
int mdv_flow_ctrl_set(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);

#endif
