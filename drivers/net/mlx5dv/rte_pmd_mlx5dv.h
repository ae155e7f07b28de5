/* SPDX-License-Identifier: BSD-3-Clause */
/* What net_mlx5dv offers beyond the ethdev API. */

#ifndef RTE_PMD_MLX5DV_H
#define RTE_PMD_MLX5DV_H

/**
 * @file
 * A function that takes a port returns 0 or a negative errno: -ENODEV if the port is not a
 * net_mlx5dv port.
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

struct rte_mbuf;
struct rte_pmd_mlx5dv_txq;
struct rte_pmd_mlx5dv_rxq;

/** The longest frame that rte_pmd_mlx5dv_tx_reserve() takes. */
#define RTE_PMD_MLX5DV_MAX_DIRECT_LEN 256

/**
 * Gives the handle of a started port's transmit queue. The queue still takes mbufs too.
 *
 * A queue's handle is valid until the port stops. As with the burst functions, only one thread at a
 * time may use a queue. The statistics count these frames like any others.
 *
 * @return -ENOTSUP if the queue has no multi-packet WQEs, or its MTU is too small.
 */
int rte_pmd_mlx5dv_tx_direct(uint16_t port_id, uint16_t queue_id,
			     struct rte_pmd_mlx5dv_txq **queue);

/**
 * Gives room for a frame inside the send ring. The frame gets no offloads, and has to be complete
 * by the next rte_pmd_mlx5dv_tx_flush(), or ethdev call on the queue. Mbufs that are sent before
 * the flush follow it, and share its doorbell.
 *
 * @return NULL if the ring is full or stopped, or if @p len is under 14 or over
 * RTE_PMD_MLX5DV_MAX_DIRECT_LEN.
 */
void *rte_pmd_mlx5dv_tx_reserve(struct rte_pmd_mlx5dv_txq *queue, uint32_t len);

/** Sends the reserved frames, in order and with one doorbell. */
void rte_pmd_mlx5dv_tx_flush(struct rte_pmd_mlx5dv_txq *queue);

/** A received frame, in the receive ring's own buffer. */
struct rte_pmd_mlx5dv_frame {
	const uint8_t *data;
	uint32_t len;
};

/**
 * Makes a started port's receive queue lend its buffers, and gives its handle. Until the port
 * stops, rte_eth_rx_burst() must not be called on the queue.
 *
 * @return -ENOTSUP unless the queue uses the vector path, -EBUSY if it has already given mbufs.
 */
int rte_pmd_mlx5dv_rx_direct(uint16_t port_id, uint16_t queue_id,
			     struct rte_pmd_mlx5dv_rxq **queue);

/**
 * Gives up to @p max frames, and returns their number. They stay valid until the next call, or
 * until the queue stops.
 */
uint16_t rte_pmd_mlx5dv_rx_frames(struct rte_pmd_mlx5dv_rxq *queue,
				  struct rte_pmd_mlx5dv_frame *frames, uint16_t max);

/**
 * Takes the buffer that holds @p addr out of the ring, so that its frame stays valid until the
 * caller frees the mbuf. The mbuf's lengths are 0.
 *
 * @return NULL if the latest frames have no such buffer, or if the pool has none to replace it.
 */
struct rte_mbuf *rte_pmd_mlx5dv_rx_keep(struct rte_pmd_mlx5dv_rxq *queue, const void *addr);

#ifdef __cplusplus
}
#endif

#endif
