/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens an adapter, with its kernel interface's addresses or with Rove's own. */

#include "link/mlx5dv/adapter.h"

#include <errno.h>
#include <net/if.h>
#include <rove.h>

#include "diag/error.h"
#include "net/kernel.h"

/* The kernel keeps ARP and all other traffic, and Rove asks it for routes and neighbours. */
static int
share_with_kernel(struct rv_adapter *adapter, struct rv_interface *interface)
{
	uint32_t mtu = interface->mtu;
	bool underlay = interface->underlay;
	char name[IF_NAMESIZE];
	int ret;

	if (interface->vlan != 0 || !IN6_IS_ADDR_UNSPECIFIED(&interface->gateways[false]) ||
	    !IN6_IS_ADDR_UNSPECIFIED(&interface->gateways[true]))
		return rv_fail(EINVAL,
			       "vlan= and gw= need ip=: without it the kernel's settings apply");
	if (if_indextoname(adapter->info.ifindex, name) == NULL)
		return rv_fail_errno("cannot find the adapter's kernel interface");
	ret = rv_kernel_interface(name, interface);
	if (ret == 0 && interface->address_count == 0)
		ret = rv_fail(EADDRNOTAVAIL, "%s has no IP address: add one with 'ip address add'",
			      name);
	if (ret < 0)
		return rv_fail(-ret, "%s; or give Rove its own address, as in ip=192.0.2.1/24",
			       rove_last_error());
	if (mtu != 0)
		interface->mtu = mtu;
	interface->underlay = underlay;
	adapter->shared_with_kernel = true;
	return 0;
}

/*
 * Taking the UDP port fails if the adapter's hardware RoCE is using the port. With addresses of its
 * own, Rove then widens the filters again, since it answers ARP and neighbour discovery too.
 */
static int
take_traffic(struct rv_adapter *adapter, const struct rv_interface *interface)
{
	uint16_t port = adapter->ethdev.port;
	int ret = adapter->driver.take_udp_port(port, rv_interface_udp_port(interface));

	if (ret == -EADDRINUSE)
		return rv_fail(
			EADDRINUSE,
			"the adapter's own RoCE has UDP port 4791: 'rove doctor' tells how to turn it off");
	return ret < 0 || adapter->shared_with_kernel ? ret :
							adapter->driver.take_udp_port(port, 0);
}

static int
start(struct rv_adapter *adapter, const struct rv_link_attr *attr, bool own_clock,
      struct rv_interface *interface)
{
	struct rv_ethdev *ethdev = &adapter->ethdev;
	int ret = adapter->driver.get_info(ethdev->port, &adapter->info, sizeof(adapter->info));

	if (ret == 0 && interface->address_count == 0)
		ret = share_with_kernel(adapter, interface);
	if (ret == 0)
		ret = take_traffic(adapter, interface);
	if (ret == 0)
		ret = rv_ethdev_create_pool(attr->heap->node, attr->queues, &ethdev->pool);
	if (ret < 0)
		return ret;
	own_clock &= adapter->info.clock_khz != 0;
	ethdev->rx_offloads = own_clock ? RTE_ETH_RX_OFFLOAD_TIMESTAMP : 0;
	ethdev->both_interrupts = true;
	ethdev->tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	interface->mtu = RTE_MIN(interface->mtu ?: RTE_ETHER_MTU, (uint32_t)RV_LARGEST_USEFUL_MTU);
	ret = rv_ethdev_start(ethdev, attr, interface->mtu);
	if (ret < 0)
		return ret;
	rte_eth_allmulticast_enable(ethdev->port);
	rte_eth_macaddr_get(ethdev->port, &interface->mac);
	rv_adapter_add_dma(adapter);
	rv_adapter_add_steering(adapter);
	return own_clock ? rv_adapter_add_clock(adapter) : 0;
}

static int
adapter_close(struct rv_link *link)
{
	struct rv_adapter *adapter = rv_adapter_of(link);

	if (adapter->dma.pin != NULL)
		rv_adapter_drain(adapter);
	rv_ethdev_stop(&adapter->ethdev);
	rte_mempool_free(adapter->ethdev.pool);
	rv_free(adapter);
	return 0;
}

int
rv_mlx5dv_open(const struct rv_link_attr *attr, const char *ibdev, bool own_clock,
	       struct rv_interface *interface, struct rv_link **link)
{
	struct rv_adapter *adapter = rv_alloc(attr->heap, sizeof(*adapter), "a port");
	int ret;

	if (adapter == NULL)
		return -ENOMEM;
	ret = rv_driver_probe(&adapter->driver, ibdev, &adapter->ethdev.port);
	if (ret < 0) {
		rv_free(adapter);
		return ret;
	}
	ret = start(adapter, attr, own_clock, interface);
	if (ret < 0) {
		adapter_close(&adapter->ethdev.link);
		return ret;
	}
	adapter->ethdev.link.close = adapter_close;
	*link = &adapter->ethdev.link;
	return 0;
}
