/* SPDX-License-Identifier: BSD-3-Clause */
/* The offloads that an adapter has, in ethdev's terms. */

#ifndef MDV_OFFLOAD_H
#define MDV_OFFLOAD_H

#include <rte_ethdev.h>

#include "adapter.h"

#define MDV_TX_CHECKSUM_OFFLOADS                                        \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define MDV_TX_TSO_OFFLOADS                                                   \
	(RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO |      \
	 RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO | RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_IPIP_TNL_TSO | RTE_ETH_TX_OFFLOAD_IP_TNL_TSO |    \
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO)

struct mdv_offloads {
	uint64_t rx; /* Those that each queue can have. */
	uint64_t tx;
	uint32_t tunnels; /* MLX5DV_RAW_PACKET_CAP_TUNNELED_*: those that the adapter parses. */
	uint32_t parser;  /* MLX5DV_SW_PARSING*: what it can do where the WQE gives the offsets. */
	uint32_t max_tso;
	bool striding; /* Multi-packet receive queues. */
};

int mdv_offloads_query(const struct mdv_adapter *adapter, struct mdv_offloads *offloads);

#endif
