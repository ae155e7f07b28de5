/* SPDX-License-Identifier: BSD-3-Clause */
/* The virtual device: makes a port over a Rove device, and takes it apart again. */

#include <ethdev_vdev.h>

#include "log.h"
#include "owner.h"

int nr_logtype;

static int
port_open(struct nr_port *port)
{
	struct rove_device_attr attr = {
		.size = sizeof(attr), .spec = port->args.spec, .workers = port->args.workers};
	struct rte_eth_dev_data *data = port->dev->data;
	int ret = rove_device_open(&attr, &port->device);

	if (ret < 0) {
		NR_LOG(ERR, data->name, "%s", rove_last_error());
		NR_LOG(ERR, data->name, "its own arguments are " NR_DEVARGS_USAGE);
		return ret;
	}
	for (uint32_t i = 0; i < (port->args.workers ?: 1); i++) {
		struct rove_device *worker;

		rove_device_worker(port->device, i, &worker);
		nr_add_worker(port, worker);
	}
	port->agreed_workers = 1;
	port->info.size = sizeof(port->info);
	rove_device_query(port->device, &port->info);
	if (port->info.numa_node >= 0)
		data->numa_node = port->info.numa_node;
	data->mac_addrs = rte_zmalloc("net_rove", sizeof(*data->mac_addrs), 0);
	if (data->mac_addrs == NULL)
		return -ENOMEM;
	data->mac_addrs[0] = port->filter.mac = port->args.mac;
	return nr_stats_init(port);
}

static int
vdev_probe(struct rte_vdev_device *vdev)
{
	const char *name = rte_vdev_device_name(vdev);
	struct nr_devargs args;
	struct rte_eth_dev *dev;
	struct nr_port *port;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		NR_LOG(ERR, name, "the port belongs to the primary process");
		return -ENOTSUP;
	}
	ret = nr_devargs_parse(name, rte_vdev_device_args(vdev), &args);
	if (ret < 0)
		return ret;
	dev = rte_eth_vdev_allocate(vdev, sizeof(*port));
	if (dev == NULL)
		return -ENOMEM;
	port = nr_port_of(dev);
	port->dev = dev;
	port->port_id = dev->data->port_id;
	port->args = args;
	port->mode = args.datagram ? &nr_datagram_mode : &nr_connected_mode;
	ret = nr_owners_init(port) ?: port_open(port);
	if (ret < 0) {
		nr_dev_close(dev);
		rte_eth_dev_release_port(dev);
		return ret;
	}
	dev->dev_ops = &nr_dev_ops;
	dev->rx_pkt_burst = nr_rx_burst;
	dev->tx_pkt_burst = nr_tx_burst;
	dev->data->dev_flags |=
		RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV | RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
	rte_eth_dev_probing_finish(dev);
	return 0;
}

static int
vdev_remove(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));

	/* There is no port if the application has closed it already. */
	if (dev != NULL) {
		nr_dev_close(dev);
		rte_eth_dev_release_port(dev);
	}
	return 0;
}

static struct rte_vdev_driver driver = {.probe = vdev_probe, .remove = vdev_remove};

RTE_PMD_REGISTER_VDEV(net_rove, driver);
RTE_PMD_REGISTER_PARAM_STRING(net_rove, NR_DEVARGS_USAGE);

RTE_INIT(register_log)
{
	nr_logtype = rte_log_register_type_and_pick_level("pmd.net.rove", RTE_LOG_NOTICE);
}
