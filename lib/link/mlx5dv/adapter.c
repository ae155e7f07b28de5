/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens an adapter, with its kernel interface's addresses or with Rove's own. */

#include "link/mlx5dv/adapter.h"

#include <errno.h>
#include <net/if.h>
#include <rove.h>

#include "diag/error.h"
#include "link/mlx5dv/sysfs.h"
#include "net/kernel.h"
#include "os/close_on_fork.h"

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
	uint16_t port = adapter->ethdev.base.port;
	int ret = adapter->driver.take_udp_port(port, rv_interface_udp_port(interface));

	if (ret == -EADDRINUSE)
		return rv_fail(
			EADDRINUSE,
			"the adapter's own RoCE has UDP port 4791: 'rove doctor' tells how to turn it off");
	return ret < 0 || adapter->shared_with_kernel ? ret :
							adapter->driver.take_udp_port(port, 0);
}

/* What worker 0 does before it starts the port. */
static int
prepare_port(struct rv_adapter *adapter, struct rv_interface *interface)
{
	int ret = adapter->driver.get_info(adapter->ethdev.base.port, &adapter->info,
					   sizeof(adapter->info));

	if (ret == 0 && interface->address_count == 0)
		ret = share_with_kernel(adapter, interface);
	return ret ?: take_traffic(adapter, interface);
}

static int
start(struct rv_adapter *adapter, const struct rv_link_attr *attr, bool own_clock,
      struct rv_interface *interface)
{
	struct rv_ethdev *ethdev = &adapter->ethdev;
	int ret;

	own_clock &= adapter->info.clock_khz != 0;
	ethdev->rx_offloads = own_clock ? RTE_ETH_RX_OFFLOAD_TIMESTAMP : 0;
	ethdev->both_interrupts = true;
	ethdev->tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	ret = rv_ethdev_start(ethdev, attr, interface);
	if (ret < 0)
		return ret;
	rv_adapter_add_dma(adapter);
	rv_adapter_add_steering(adapter);
	/* Software RSS passes mbufs among workers, and a tunnel's flow rules need their fields. */
	if (!ethdev->base.link.shared && !interface->underlay)
		rv_adapter_add_direct(adapter);
	return own_clock ? rv_adapter_add_clock(adapter) : 0;
}

static int
close_port(struct rv_link *link)
{
	int lock = rv_adapter_of(link)->lock, ret = rv_ethdev_close(link);

	rv_close_on_fork_close(lock);
	return ret;
}

static int
adapter_close(struct rv_link *link)
{
	rv_adapter_drain(rv_adapter_of(link));
	return close_port(link);
}

int
rv_mlx5dv_open(const struct rv_link_attr *attr, const char *ibdev, bool own_clock,
	       struct rv_interface *interface, struct rv_link **link)
{
	struct rv_adapter *adapter = rv_alloc(attr->heap, sizeof(*adapter), "a port");
	int ret = 0;

	if (adapter == NULL)
		return -ENOMEM;
	*link = &adapter->ethdev.base.link;
	adapter->lock = -1;
	if (attr->first != NULL) {
		adapter->driver = rv_adapter_of(attr->first)->driver;
		adapter->info = rv_adapter_of(attr->first)->info;
	} else if (rv_driver_probe(&adapter->driver, ibdev, &adapter->ethdev.base.port) == 0) {
		adapter->lock = rv_sysfs_lock_adapter(ibdev);
		ret = adapter->lock < 0 ? adapter->lock : prepare_port(adapter, interface);
	} else {
		rv_free(adapter);
		return -ENODEV;
	}
	ret = ret ?: start(adapter, attr, own_clock, interface);
	if (ret < 0)
		close_port(*link);
	else
		(*link)->close = adapter_close;
	return ret;
}
