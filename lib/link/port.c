/* SPDX-License-Identifier: BSD-3-Clause */
/* The link over a port that Rove has to itself. */

#include <errno.h>

#include "diag/error.h"
#include "link/ethdev.h"

int
rv_port_find(const char *name, uint16_t *port)
{
	struct rte_eth_dev_owner owner;

	if (rte_eth_dev_get_port_by_name(name, port) != 0 &&
	    (rte_dev_probe(name) != 0 || rte_eth_dev_get_port_by_name(name, port) != 0))
		return rv_fail(
			ENODEV,
			"DPDK has no port '%s': give a PCI address that is bound to a DPDK driver, or the name of a --vdev in the EAL arguments",
			name);
	if (rte_eth_dev_owner_get(*port, &owner) == 0 && owner.id != RTE_ETH_DEV_NO_OWNER)
		return rv_fail(EBUSY, "the port '%s' is in use by %s", name, owner.name);
	return 0;
}

static int
port_close(struct rv_link *link)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);

	rv_ethdev_stop(ethdev);
	rte_mempool_free(ethdev->pool);
	rv_free(ethdev);
	return 0;
}

int
rv_port_open(const struct rv_link_attr *attr, uint16_t port, struct rv_interface *interface,
	     struct rv_link **link)
{
	struct rv_ethdev *ethdev = rv_alloc(attr->heap, sizeof(*ethdev), "a port");
	struct rte_eth_dev_owner owner = {.name = "another Rove device"};
	int ret;

	if (ethdev == NULL)
		return -ENOMEM;
	ethdev->port = port;
	interface->mtu = RTE_MIN(interface->mtu ?: RTE_ETHER_MTU, (uint32_t)RV_LARGEST_USEFUL_MTU);
	ret = rv_ethdev_create_pool(attr->heap->node, &ethdev->pool);
	if (ret == 0)
		ret = rv_ethdev_start(ethdev, attr, interface->mtu);
	if (ret < 0) {
		port_close(&ethdev->link);
		return ret;
	}
	if (rte_eth_dev_owner_new(&owner.id) == 0)
		rte_eth_dev_owner_set(port, &owner);
	/* For neighbour solicitations. A port that cannot do it has no filter to open. */
	rte_eth_allmulticast_enable(port);
	rte_eth_macaddr_get(port, &interface->mac);
	ethdev->link.close = port_close;
	*link = &ethdev->link;
	return 0;
}
