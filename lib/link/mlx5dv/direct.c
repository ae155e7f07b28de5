/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds short frames in the adapter's send ring, and reads received ones in its receive ring. */

#include "link/mlx5dv/adapter.h"

static_assert(sizeof(struct rv_frame) == sizeof(struct rte_pmd_mlx5dv_frame) &&
		      offsetof(struct rv_frame, len) == offsetof(struct rte_pmd_mlx5dv_frame, len),
	      "the driver fills in the worker's frames");

static uint8_t *
reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct rv_adapter *adapter =
		container_of(tx_ops, struct rv_adapter, ethdev.base.link.tx_ops);

	/* A short frame must not overtake those that wait in mbufs. */
	if (len > RTE_PMD_MLX5DV_MAX_DIRECT_LEN || adapter->ethdev.base.tx_count > 0)
		return rv_ethdev_reserve(tx_ops, qpn, len);
	return adapter->driver.tx_reserve(adapter->txq, len);
}

static unsigned int
receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_adapter *adapter = rv_adapter_of(link);

	if (unlikely(link->rx_burst->released_count > 0))
		rv_ethdev_free_released(link->rx_burst);
	return adapter->driver.rx_frames(adapter->rxq, (struct rte_pmd_mlx5dv_frame *)frames,
					 RV_BURST);
}

static struct rte_mbuf *
take_from_ring(struct rv_rx_burst *burst, const uint8_t *payload)
{
	struct rv_adapter *adapter = container_of(burst, struct rv_adapter, ethdev.base.rx);

	return adapter->driver.rx_keep(adapter->rxq, payload);
}

/* The driver refuses on an adapter without multi-packet WQEs, and on a queue with timestamps. */
void
rv_adapter_add_direct(struct rv_adapter *adapter)
{
	struct rv_mbuf_link *self = &adapter->ethdev.base;

	if (adapter->driver.tx_direct(self->port, self->queue, &adapter->txq) == 0)
		self->link.tx_ops.reserve = reserve;
	if (adapter->driver.rx_direct(self->port, self->queue, &adapter->rxq) == 0) {
		self->link.receive = receive;
		self->rx.take_from_ring = take_from_ring;
	}
}
