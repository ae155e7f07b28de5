/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes and removes ports for both buses, and registers the vdev driver. */

#include <bus_vdev_driver.h>
#include <rte_malloc.h>

#include "log.h"
#include "netdev.h"
#include "probe.h"
#include "rxq.h"
#include "txq.h"

int mdv_logtype;

static void
attach_operations(struct rte_eth_dev *dev)
{
	dev->dev_ops = &mdv_dev_ops;
	dev->rx_pkt_burst = mdv_rx_burst;
	dev->rx_queue_count = mdv_rx_queue_count;
	dev->rx_descriptor_status = mdv_rx_descriptor_status;
	dev->tx_pkt_burst = mdv_tx_burst;
	dev->tx_pkt_prepare = mdv_tx_prepare;
	dev->tx_descriptor_status = mdv_tx_descriptor_status;
	dev->data->dev_flags |=
		RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV | RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
}

static int
adopt_netdev(struct mdv_port *port)
{
	struct rte_eth_dev_data *data = port->dev->data;
	int ret;

	data->mac_addrs = rte_calloc("mlx5dv_macs", MDV_MAX_MAC_ADDRS, sizeof(*data->mac_addrs), 0);
	if (data->mac_addrs == NULL)
		return -ENOMEM;
	ret = mdv_netdev_get_index(&port->adapter, &port->ifindex);
	if (ret == 0)
		ret = mdv_netdev_get_mac(&port->adapter, &data->mac_addrs[0]);
	if (ret == 0)
		port->speeds = mdv_speed_capabilities(&port->adapter);
	port->filters.settings.macs[0] = data->mac_addrs[0];
	return ret;
}

static int
query_offloads(struct mdv_port *port)
{
	int ret = mdv_offloads_query(&port->adapter, &port->offloads);

	if (ret != 0 || port->offloads.striding || !port->args.rx_multi_packet)
		return ret;
	MDV_LOG(ERR, "%s has no multi-packet receive queues: leave rx_multi_packet out",
		port->adapter.name);
	return -ENOTSUP;
}

/* Also cleans up after a failed port_open(). */
static void
port_close(struct mdv_port *port)
{
	if (port->adapter.context == NULL)
		return;
	mdv_events_stop(port);
	mdv_steering_fini(port);
	mdv_dm_fini(&port->device_memory);
	mdv_mr_table_fini(&port->mrs);
	mdv_adapter_close(&port->adapter);
}

static int
port_open(struct mdv_port *port)
{
	int ret = mdv_adapter_open(&port->adapter, port->args.ibdev, port->args.allow_roce);

	if (ret != 0)
		return ret;
	if (port->adapter.numa_node != SOCKET_ID_ANY)
		port->dev->data->numa_node = port->adapter.numa_node;
	mdv_steering_init(port);
	mdv_dm_init(&port->device_memory, &port->adapter, &port->mrs);
	ret = mdv_mr_table_init(&port->mrs, port->adapter.pd);
	if (ret == 0)
		ret = query_offloads(port);
	if (ret == 0)
		ret = adopt_netdev(port);
	if (ret == 0)
		ret = mdv_stats_reset(port->dev);
	return ret != 0 ? ret : mdv_events_start(port);
}

int
mdv_dev_close(struct rte_eth_dev *dev)
{
	mdv_port_unshare(dev);
	mdv_dev_stop(dev);
	for (uint16_t i = 0; i < dev->data->nb_rx_queues; i++)
		mdv_rx_queue_release(dev, i);
	for (uint16_t i = 0; i < dev->data->nb_tx_queues; i++)
		mdv_tx_queue_release(dev, i);
	port_close(mdv_port_of(dev));
	return 0;
}

int
mdv_probe(struct rte_device *device, const struct mdv_devargs *args)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocate(device->name);
	struct mdv_port *port;
	int ret;

	if (dev == NULL)
		return -ENOMEM;
	dev->device = device;
	dev->data->numa_node = device->numa_node;
	port = dev->data->dev_private = rte_zmalloc("mlx5dv_port", sizeof(*port), 0);
	if (port == NULL) {
		rte_eth_dev_release_port(dev);
		return -ENOMEM;
	}
	port->dev = dev;
	port->args = *args;
	attach_operations(dev);
	ret = port_open(port);
	if (ret == 0)
		ret = mdv_port_share(dev);
	if (ret != 0) {
		port_close(port);
		rte_eth_dev_release_port(dev);
		return ret;
	}
	rte_eth_dev_probing_finish(dev);
	return 0;
}

int
mdv_remove(struct rte_device *device)
{
	uint16_t port_id;
	int ret = 0;

	/* There is no port if the application has closed the port already. */
	RTE_ETH_FOREACH_DEV_OF(port_id, device)
	{
		struct rte_eth_dev *dev = &rte_eth_devices[port_id];

		dev->dev_ops->dev_close(dev);
		ret = rte_eth_dev_release_port(dev);
	}
	return ret;
}

static int
change_mapping(struct rte_device *device, const void *addr, size_t len,
	       int (*change)(struct mdv_mr_table *, const void *, size_t))
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(device->name);
	int ret = -ENOTSUP;

	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		ret = dev != NULL ? change(&mdv_port_of(dev)->mrs, addr, len) : -ENODEV;
	if (ret == 0)
		return 0;
	rte_errno = -ret;
	return -1;
}

int
mdv_dma_map(struct rte_device *device, const void *addr, size_t len)
{
	return change_mapping(device, addr, len, mdv_mr_table_register);
}

int
mdv_dma_unmap(struct rte_device *device, const void *addr, size_t len)
{
	return change_mapping(device, addr, len, mdv_mr_table_unregister);
}

static int
vdev_probe(struct rte_vdev_device *vdev)
{
	struct mdv_devargs args;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return mdv_port_attach(&vdev->device);
	ret = mdv_devargs_parse(rte_vdev_device_args(vdev), &args);
	if (ret != 0)
		return ret;
	if (args.ibdev[0] == '\0') {
		MDV_LOG(ERR, "name the adapter, as in ibdev=mlx5_0; ibv_devices lists them");
		return -EINVAL;
	}
	return mdv_probe(&vdev->device, &args);
}

static int
vdev_remove(struct rte_vdev_device *vdev)
{
	return mdv_remove(&vdev->device);
}

static int
vdev_dma_map(struct rte_vdev_device *vdev, void *addr, uint64_t iova __rte_unused, size_t len)
{
	return mdv_dma_map(&vdev->device, addr, len);
}

static int
vdev_dma_unmap(struct rte_vdev_device *vdev, void *addr, uint64_t iova __rte_unused, size_t len)
{
	return mdv_dma_unmap(&vdev->device, addr, len);
}

static struct rte_vdev_driver driver = {
	.probe = vdev_probe,
	.remove = vdev_remove,
	.dma_map = vdev_dma_map,
	.dma_unmap = vdev_dma_unmap,
};

RTE_PMD_REGISTER_VDEV(net_mlx5dv, driver);
RTE_PMD_REGISTER_PARAM_STRING(net_mlx5dv, MDV_DEVARGS_USAGE);

RTE_INIT(register_log)
{
	mdv_logtype = rte_log_register_type_and_pick_level("pmd.net.mlx5dv", RTE_LOG_NOTICE);
}
