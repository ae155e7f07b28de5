/* SPDX-License-Identifier: BSD-3-Clause */
/* The checksum offloads, which run on the lcore of each queue. */
#ifndef NR_CHECKSUM_H
#define NR_CHECKSUM_H

#include <rte_ethdev.h>

#define NR_TX_CHECKSUMS                                                 \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)

/*
 * Fills in the checksums that the frame's flags ask for. A frame that others share is replaced by
 * a copy. Returns -ENOBUFS if that fails, and -EINVAL if its headers are not where it says.
 */
int nr_checksums_fill(struct rte_mbuf **frame);
/* Sets the frame's flags for its IPv4 header and for UDP or TCP, where it has them. */
void nr_checksums_check(struct rte_mbuf *frame);

#endif
