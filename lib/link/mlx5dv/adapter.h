/* SPDX-License-Identifier: BSD-3-Clause */
/* The link over a ConnectX adapter, through net_mlx5dv. */
#ifndef RV_LINK_MLX5DV_ADAPTER_H
#define RV_LINK_MLX5DV_ADAPTER_H

#include <rte_pmd_mlx5dv.h>

#include "link/ethdev/ethdev.h"

/* clang-format off */
#define RV_DRIVER_CALLS(X) \
	X(get_info) X(take_udp_port) X(mem_register) X(mem_unregister) \
	X(dm_alloc) X(dm_free) X(dm_write) \
	X(tx_direct) X(tx_reserve) X(tx_flush) X(rx_direct) X(rx_frames) X(rx_keep)
/* clang-format on */
#define RV_DRIVER_MEMBER(name) typeof(rte_pmd_mlx5dv_##name) *(name);

/* The driver's own API. */
struct rv_driver {
	RV_DRIVER_CALLS(RV_DRIVER_MEMBER)
};

/* Each worker has its own. */
struct rv_adapter {
	struct rv_ethdev ethdev;
	struct rv_driver driver;
	struct rte_pmd_mlx5dv_info info;
	int lock; /* worker 0 holds the adapter by this descriptor; -1 in the others */
	bool shared_with_kernel;
	struct rte_flow *encap_rule, *decap_rule; /* or NULL; freed with the port */

	/* For frames without mbufs. Each is NULL if its direction uses only mbufs. */
	struct rte_pmd_mlx5dv_txq *txq;
	struct rte_pmd_mlx5dv_rxq *rxq;

	struct rv_dma dma;
	uint64_t last_requested; /* the last pinned buffer whose completion was asked for */

	/* With the adapter's clock, the worker gets a burst one frame at a time. */
	struct rv_clock clock;
	struct rv_frame burst[RV_BURST];
	unsigned int handed;
	int stamp_offset;
	uint64_t stamp_flag, last_stamp, last_stamp_tsc;
};

static inline struct rv_adapter *
rv_adapter_of(struct rv_link *link)
{
	return container_of(link, struct rv_adapter, ethdev.base.link);
}

/* Loads the driver, and makes a port of the adapter. */
int rv_driver_probe(struct rv_driver *driver, const char *ibdev, uint16_t *port);

/* Each of these adds a feature to the link of a started port. */
void rv_adapter_add_dma(struct rv_adapter *adapter);
void rv_adapter_add_steering(struct rv_adapter *adapter);
void rv_adapter_add_direct(struct rv_adapter *adapter);
int rv_adapter_add_clock(struct rv_adapter *adapter);

/* As rv_ethdev_flush(), and for the frames in the send ring too. */
static inline bool
rv_adapter_send(struct rv_adapter *adapter)
{
	bool waiting = rv_ethdev_flush(&adapter->ethdev.base.link);

	if (adapter->txq != NULL)
		adapter->driver.tx_flush(adapter->txq);
	return waiting;
}

/* Gives the frames that are queued, such as a last ACK, the time to leave. */
void rv_adapter_drain(struct rv_adapter *adapter);

#endif
