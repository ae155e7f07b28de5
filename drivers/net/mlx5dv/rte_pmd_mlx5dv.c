/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver's own API: finds the port, and passes each call on. */

#include "rte_pmd_mlx5dv.h"
#include "rxq.h"
#include "txq.h"

static struct mdv_port *
find_port(uint16_t port_id)
{
	if (!rte_eth_dev_is_valid_port(port_id) || rte_eth_devices[port_id].dev_ops != &mdv_dev_ops)
		return NULL;
	return mdv_port_of(&rte_eth_devices[port_id]);
}

int
rte_pmd_mlx5dv_get_info(uint16_t port_id, struct rte_pmd_mlx5dv_info *info, size_t size)
{
	const struct mdv_port *port = find_port(port_id);
	struct rte_pmd_mlx5dv_info known;

	if (port == NULL)
		return -ENODEV;
	if (info == NULL)
		return -EINVAL;
	memset(&known, 0, sizeof(known));
	known.clock_khz = port->adapter.attr.hca_core_clock;
	known.max_device_memory = port->adapter.attr.max_dm_size;
	known.ifindex = port->ifindex;
	memset(info, 0, size);
	memcpy(info, &known, RTE_MIN(size, sizeof(known)));
	return 0;
}

int
rte_pmd_mlx5dv_take_udp_port(uint16_t port_id, uint16_t udp_port)
{
	struct mdv_port *port = find_port(port_id);
	int ret;

	if (port == NULL)
		return -ENODEV;
	if (port->filters.active)
		return -EBUSY;
	ret = mdv_adapter_check_udp_port(&port->adapter, udp_port);
	if (ret == 0)
		port->filters.udp_port = udp_port;
	return ret;
}

int
rte_pmd_mlx5dv_mem_register(uint16_t port_id, const void *addr, size_t len)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_mr_table_register(&port->mrs, addr, len) : -ENODEV;
}

int
rte_pmd_mlx5dv_mem_unregister(uint16_t port_id, const void *addr, size_t len)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_mr_table_unregister(&port->mrs, addr, len) : -ENODEV;
}

int
rte_pmd_mlx5dv_dm_alloc(uint16_t port_id, size_t len, void **addr)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_dm_alloc(&port->device_memory, len, addr) : -ENODEV;
}

int
rte_pmd_mlx5dv_dm_free(uint16_t port_id, void *addr)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_dm_free(&port->device_memory, addr) : -ENODEV;
}

int
rte_pmd_mlx5dv_dm_write(uint16_t port_id, void *dst, const void *src, size_t len)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_dm_write(&port->device_memory, dst, src, len) : -ENODEV;
}

int
rte_pmd_mlx5dv_dm_read(uint16_t port_id, void *dst, const void *src, size_t len)
{
	struct mdv_port *port = find_port(port_id);

	return port != NULL ? mdv_dm_read(&port->device_memory, dst, src, len) : -ENODEV;
}

int
rte_pmd_mlx5dv_tx_direct(uint16_t port_id, uint16_t queue_id, struct rte_pmd_mlx5dv_txq **queue)
{
	const struct rte_eth_dev_data *data;
	struct mdv_txq *txq;

	if (find_port(port_id) == NULL)
		return -ENODEV;
	data = rte_eth_devices[port_id].data;
	if (!data->dev_started || queue_id >= data->nb_tx_queues || queue == NULL)
		return -EINVAL;
	txq = data->tx_queues[queue_id];
	if (!txq->multi_packet || txq->max_frame < RTE_PMD_MLX5DV_MAX_DIRECT_LEN)
		return -ENOTSUP;
	*queue = (struct rte_pmd_mlx5dv_txq *)txq;
	return 0;
}

int
rte_pmd_mlx5dv_rx_direct(uint16_t port_id, uint16_t queue_id, struct rte_pmd_mlx5dv_rxq **queue)
{
	const struct rte_eth_dev_data *data;
	struct mdv_rxq *rxq;

	if (find_port(port_id) == NULL)
		return -ENODEV;
	data = rte_eth_devices[port_id].data;
	if (!data->dev_started || queue_id >= data->nb_rx_queues || queue == NULL)
		return -EINVAL;
	rxq = data->rx_queues[queue_id];
	if (!rxq->vector)
		return -ENOTSUP;
	if (rxq->running && (rxq->consumed != 0 || rxq->posted != rxq->wqe_count))
		return -EBUSY;
	rxq->direct = true;
	*queue = (struct rte_pmd_mlx5dv_rxq *)rxq;
	return 0;
}
