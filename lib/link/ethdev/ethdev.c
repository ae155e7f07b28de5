/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts, watches and stops a DPDK port. */

#include "link/ethdev/ethdev.h"

#include <errno.h>
#include <sched.h>

#include <rte_errno.h>

#include "diag/error.h"

#define DESCRIPTORS 1024

static int
ethdev_wake_fd(struct rv_link *link)
{
	struct rv_ethdev *ethdev = rv_ethdev_of(link);
	int level = rte_log_get_level(rte_eth_dev_logtype), fd;

	if (!ethdev->interrupts)
		return link->shared ? ethdev->base.inbox->fd : -1;
	/* Many PMDs accept the request for interrupts but have none, and DPDK logs an error. */
	rte_log_set_level(rte_eth_dev_logtype, RTE_LOG_CRIT);
	fd = rte_eth_dev_rx_intr_ctl_q_get_fd(ethdev->base.port, 0);
	rte_log_set_level(rte_eth_dev_logtype, level);
	return fd;
}

static bool
ethdev_arm(struct rv_link *link)
{
	struct rv_ethdev *ethdev = rv_ethdev_of(link);

	/* With several workers, another worker can wake this one, but the port cannot. */
	if (link->shared)
		rv_mbuf_link_arm(link);
	/* Drivers clear the previous interrupt from the descriptor when it is disabled. */
	if (ethdev->armed)
		rte_eth_dev_rx_intr_disable(ethdev->base.port, 0);
	ethdev->armed = ethdev->interrupts && rte_eth_dev_rx_intr_enable(ethdev->base.port, 0) == 0;
	return ethdev->armed;
}

void
rv_ethdev_count(struct rv_link *link)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(rv_mbuf_link_of(link)->port, &stats) != 0)
		return;
	link->counters[RV_DROP_RX_OVERFLOW] = stats.imissed + stats.rx_nombuf;
	link->counters[RV_DROP_TX_ERROR] = stats.oerrors;
}

static int
on_port_event(uint16_t port, enum rte_eth_event_type type, void *context, void *reply __rte_unused)
{
	struct rv_ethdev *ethdev = context;
	struct rte_eth_link state;

	if (type == RTE_ETH_EVENT_INTR_RMV)
		ethdev->removed = true;
	else if (rte_eth_link_get_nowait(port, &state) == 0 &&
		 state.link_status == RTE_ETH_LINK_DOWN)
		ethdev->downs++;
	return 0;
}

static struct rv_port_status
ethdev_status(struct rv_link *link)
{
	struct rv_ethdev *ethdev = rv_ethdev_of(link);
	struct rv_port_status status = {.removed = true};
	uint32_t downs = ethdev->downs;

	if (!ethdev->removed)
		status = rv_mbuf_link_status(link);
	status.downs = downs;
	return status;
}

static void
stop_port_events(struct rv_ethdev *ethdev, enum rte_eth_event_type type)
{
	/* Unregistering fails with EAGAIN while the callback runs, which is brief. */
	while (rte_eth_dev_callback_unregister(ethdev->base.port, type, on_port_event, ethdev) ==
	       -EAGAIN)
		sched_yield();
}

static void
ethdev_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	struct rte_ether_addr copy = *mac;

	rte_eth_dev_default_mac_addr_set(rv_mbuf_link_of(link)->port, &copy);
}

static const char *
ethdev_diagnose(struct rv_link *link, uint32_t qpn __rte_unused)
{
	uint16_t port = rv_mbuf_link_of(link)->port;
	struct rte_eth_link state;

	if (rte_eth_dev_is_removed(port))
		return "the port was removed or has failed";
	if (rte_eth_link_get_nowait(port, &state) == 0 && state.link_status == RTE_ETH_LINK_DOWN)
		return "the port's link is down: check the cable and the switch";
	return NULL;
}

static int
start_queues(struct rv_ethdev *ethdev, uint16_t queues, uint32_t mtu)
{
	struct rte_eth_conf conf = {
		.rxmode = {.mtu = mtu, .offloads = ethdev->rx_offloads},
		.txmode.offloads = ethdev->tx_offloads,
		.intr_conf.rxq = ethdev->interrupts,
	};
	uint16_t port = ethdev->base.port, rx = DESCRIPTORS, tx = DESCRIPTORS;
	int node = rte_eth_dev_socket_id(port);
	struct rte_eth_dev_info info;
	int ret = rte_eth_dev_info_get(port, &info);

	if (ret < 0)
		return ret;
	/*
	 * With one interrupt vector, as under UIO, drivers give it to the queue and say nothing.
	 * DPDK would then report the link's first state for ever, so the link is polled instead.
	 */
	conf.intr_conf.lsc = (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) &&
			     (!ethdev->interrupts || ethdev->both_interrupts);
	conf.intr_conf.rmv = (*info.dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	ret = rte_eth_dev_configure(port, queues, queues, &conf);
	if (ret == 0)
		ret = rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx, &tx);
	for (uint16_t queue = 0; ret == 0 && queue < queues; queue++)
		ret = rte_eth_rx_queue_setup(port, queue, rx, node, NULL, ethdev->base.pool) ?:
			      rte_eth_tx_queue_setup(port, queue, tx, node, NULL);
	return ret == 0 ? rte_eth_dev_start(port) : ret;
}

static int
start_port(struct rv_ethdev *ethdev, const struct rv_link_attr *attr,
	   struct rv_interface *interface)
{
	struct rte_eth_dev_owner owner = {.name = "another Rove device"};
	uint16_t port = ethdev->base.port, queues = attr->workers ?: 1;
	struct rte_eth_dev_info info;
	int ret;

	if (rte_eth_dev_info_get(port, &info) == 0 &&
	    queues > RTE_MIN(info.max_rx_queues, info.max_tx_queues))
		return rv_fail(EINVAL,
			       "%u workers need as many pairs of queues, and the port has %u",
			       queues, RTE_MIN(info.max_rx_queues, info.max_tx_queues));
	if (ethdev->base.pool == NULL &&
	    rv_ethdev_create_pool(attr->heap->node, queues, &ethdev->base.pool) < 0)
		return -ENOMEM;
	interface->mtu = RTE_MIN(interface->mtu ?: RTE_ETHER_MTU, (uint32_t)RV_LARGEST_USEFUL_MTU);
	/* No capability tells whether a port has receive interrupts. */
	ethdev->interrupts = queues == 1;
	ret = start_queues(ethdev, queues, interface->mtu);
	if (ret < 0) {
		ethdev->interrupts = false;
		ret = start_queues(ethdev, queues, interface->mtu);
	}
	if (ret < 0)
		return rv_fail(EIO, "cannot start the port with MTU %u: %s", interface->mtu,
			       rte_strerror(-ret));
	ethdev->started = true;

	/* Programs such as testpmd take every port that has no owner. */
	if (rte_eth_dev_owner_new(&owner.id) == 0)
		rte_eth_dev_owner_set(port, &owner);
	/* For neighbour solicitations. A port without this call has no multicast filter. */
	rte_eth_allmulticast_enable(port);
	rte_eth_macaddr_get(port, &interface->mac);
	/* A ring port has no MAC address. */
	if (rte_is_zero_ether_addr(&interface->mac))
		rte_eth_random_addr(interface->mac.addr_bytes);
	return 0;
}

int
rv_ethdev_start(struct rv_ethdev *ethdev, const struct rv_link_attr *attr,
		struct rv_interface *interface)
{
	struct rv_mbuf_link *self = &ethdev->base;
	bool first = attr->first == NULL;
	int ret;

	self->link = (struct rv_link){
		.tx_ops.reserve = rv_ethdev_reserve,
		.receive = rv_ethdev_receive,
		.flush = rv_ethdev_flush,
		.close = rv_ethdev_close,
		.wake_fd = ethdev_wake_fd,
		.arm = ethdev_arm,
		.count = first ? rv_ethdev_count : NULL,
		.status = ethdev_status,
		.make = rv_mbuf_link_make,
		.diagnose = ethdev_diagnose,
		.set_mac = first ? ethdev_set_mac : NULL,
	};
	self->tx_size = RV_ETHDEV_TX_QUEUE;
	if (!first) {
		self->port = rv_mbuf_link_of(attr->first)->port;
		self->pool = rv_mbuf_link_of(attr->first)->pool;
	}
	ret = rv_mbuf_link_init(self, attr, attr->workers > 1);
	if (ret == 0 && first)
		ret = start_port(ethdev, attr, interface);
	if (ret < 0)
		return ret;
	self->rx.own_pool = self->pool;
	rv_soft_rss_steer(self, interface);
	rte_eth_dev_callback_register(self->port, RTE_ETH_EVENT_INTR_LSC, on_port_event, ethdev);
	rte_eth_dev_callback_register(self->port, RTE_ETH_EVENT_INTR_RMV, on_port_event, ethdev);
	return 0;
}

void
rv_ethdev_stop(struct rv_ethdev *ethdev)
{
	uint16_t port = ethdev->base.port;
	struct rte_eth_dev_info info;
	bool known = rte_eth_dev_info_get(port, &info) == 0;

	stop_port_events(ethdev, RTE_ETH_EVENT_INTR_LSC);
	stop_port_events(ethdev, RTE_ETH_EVENT_INTR_RMV);
	rv_mbuf_link_fini(&ethdev->base);
	while (ethdev->spare_tail != ethdev->spare_head)
		rte_mempool_put(ethdev->base.pool,
				ethdev->spare[ethdev->spare_tail++ % RV_ETHDEV_SPARES]);
	if (ethdev->base.queue != 0)
		return;
	if (ethdev->started)
		rte_eth_dev_stop(port);
	rte_eth_dev_close(port);
	/* The device is removed with its last port, so that it can be probed again. */
	if (known && rte_eth_find_next_of(0, info.device) == RTE_MAX_ETHPORTS)
		rte_dev_remove(info.device);
}

int
rv_ethdev_close(struct rv_link *link)
{
	struct rv_ethdev *ethdev = rv_ethdev_of(link);

	rv_ethdev_stop(ethdev);
	if (ethdev->base.queue == 0)
		rte_mempool_free(ethdev->base.pool);
	rv_free(ethdev);
	return 0;
}
