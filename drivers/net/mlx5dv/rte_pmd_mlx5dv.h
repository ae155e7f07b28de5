/* SPDX-License-Identifier: BSD-3-Clause */
/* What net_mlx5dv offers beyond the ethdev API. */

#ifndef RTE_PMD_MLX5DV_H
#define RTE_PMD_MLX5DV_H

/**
 * @file
 * Every function returns 0 or a negative errno: -ENODEV if the port is not a net_mlx5dv port.
 * Those that handle memory may be called from any thread while lcores forward.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Facts about a port. Later versions add members at the end. */
struct rte_pmd_mlx5dv_info {
	uint64_t clock_khz;	    /**< Rate of timestamps and of rte_eth_read_clock(), or 0. */
	uint64_t max_device_memory; /**< Bytes of memory on the adapter, or 0. */
	uint32_t ifindex;	    /**< The kernel interface that shares the port. */
};

/** Fills the first @p size bytes of @p info; pass sizeof(*info). */
int rte_pmd_mlx5dv_get_info(uint16_t port_id, struct rte_pmd_mlx5dv_info *info, size_t size);

/**
 * Narrows the port's MAC, multicast and promiscuous filters to one UDP destination port, over IPv4
 * and IPv6. The kernel keeps all other traffic, also that for the same MAC address. RSS still
 * applies. A @p udp_port of 0, in host order like any other, widens the filters again.
 *
 * @return -EBUSY if the port is started. -EADDRINUSE for port 4791 while the adapter's own RoCE is
 * on, unless the device has the argument allow_roce=1.
 */
int rte_pmd_mlx5dv_take_udp_port(uint16_t port_id, uint16_t udp_port);

/**
 * Pins application memory, so that mbufs attached to it by rte_pktmbuf_attach_extbuf() can be
 * sent. Their IOVA is not used. Any alignment will do, the memory may be read-only, and ranges
 * may overlap or repeat; each segment has to lie within one range.
 *
 * @return -EFAULT if the range is not mapped, -ENOMEM if it exceeds the memlock limit.
 */
int rte_pmd_mlx5dv_mem_register(uint16_t port_id, const void *addr, size_t len);

/**
 * Undoes one registration with the same arguments. The port must have freed the mbufs that rely
 * on it: see rte_eth_tx_done_cleanup(). Closing the port undoes all of them.
 *
 * @return -ENOENT if there is no such registration.
 */
int rte_pmd_mlx5dv_mem_unregister(uint16_t port_id, const void *addr, size_t len);

/**
 * Allocates memory on the adapter. @p addr receives an address that stands for it: attach mbufs to
 * any part of it to transmit from there. The CPU must not touch that address.
 *
 * @return -ENOTSUP if the adapter has no such memory, -ENOMEM if it has too little left.
 */
int rte_pmd_mlx5dv_dm_alloc(uint16_t port_id, size_t len, void **addr);

/** Frees what rte_pmd_mlx5dv_dm_alloc() gave, once no mbuf refers to it. Else -ENOENT. */
int rte_pmd_mlx5dv_dm_free(uint16_t port_id, void *addr);

/**
 * Copies to device memory, at any alignment.
 *
 * @return -EFAULT unless all of the destination lies within one allocation.
 */
int rte_pmd_mlx5dv_dm_write(uint16_t port_id, void *dst, const void *src, size_t len);

/** Copies from device memory. Otherwise like rte_pmd_mlx5dv_dm_write(). */
int rte_pmd_mlx5dv_dm_read(uint16_t port_id, void *dst, const void *src, size_t len);

#ifdef __cplusplus
}
#endif

#endif
