/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts, watches and stops a DPDK port. */

#include "link/ethdev/ethdev.h"

#include <errno.h>
#include <sched.h>

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "diag/error.h"
#include "mem/table.h"

#define DESCRIPTORS 1024

static int
ethdev_wake_fd(struct rv_link *link)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);
	int level = rte_log_get_level(rte_eth_dev_logtype), fd;

	if (!ethdev->interrupts)
		return -1;
	/* Many PMDs accept the request for interrupts but have none, and DPDK logs an error. */
	rte_log_set_level(rte_eth_dev_logtype, RTE_LOG_CRIT);
	fd = rte_eth_dev_rx_intr_ctl_q_get_fd(ethdev->port, 0);
	rte_log_set_level(rte_eth_dev_logtype, level);
	return fd;
}

static bool
ethdev_arm(struct rv_link *link)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);

	/* Drivers clear the previous interrupt from the descriptor when it is disabled. */
	if (ethdev->armed)
		rte_eth_dev_rx_intr_disable(ethdev->port, 0);
	ethdev->armed = ethdev->interrupts && rte_eth_dev_rx_intr_enable(ethdev->port, 0) == 0;
	return ethdev->armed;
}

void
rv_ethdev_count(struct rv_link *link)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(container_of(link, struct rv_ethdev, link)->port, &stats) != 0)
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

/* With link interrupts, this reads the state cached by the last interrupt, not the hardware. */
struct rv_port_status
rv_port_read_status(uint16_t port)
{
	struct rte_eth_link state = {.link_status = RTE_ETH_LINK_UP};
	struct rv_port_status status = {.removed =
						rte_eth_link_get_nowait(port, &state) == -ENODEV};

	status.up = state.link_status == RTE_ETH_LINK_UP;
	if (state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
		status.speed_mbps = state.link_speed;
	return status;
}

static struct rv_port_status
ethdev_status(struct rv_link *link)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);
	struct rv_port_status status = {.removed = true};
	uint32_t downs = ethdev->downs;

	if (!ethdev->removed)
		status = rv_port_read_status(ethdev->port);
	status.downs = downs;
	return status;
}

static void
stop_port_events(struct rv_ethdev *ethdev, enum rte_eth_event_type type)
{
	/* Unregistering fails with EAGAIN while the callback runs, which is brief. */
	while (rte_eth_dev_callback_unregister(ethdev->port, type, on_port_event, ethdev) ==
	       -EAGAIN)
		sched_yield();
}

struct rv_port_identity
rv_port_read_make(uint16_t port)
{
	struct rv_port_identity make = {0};
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port, &info) == 0)
		rte_strscpy(make.driver, info.driver_name, sizeof(make.driver));
	if (rte_eth_dev_fw_version_get(port, make.firmware, sizeof(make.firmware)) < 0)
		make.firmware[0] = '\0';
	return make;
}

static struct rv_port_identity
ethdev_make(struct rv_link *link)
{
	return rv_port_read_make(container_of(link, struct rv_ethdev, link)->port);
}

static void
ethdev_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	struct rte_ether_addr copy = *mac;

	rte_eth_dev_default_mac_addr_set(container_of(link, struct rv_ethdev, link)->port, &copy);
}

static const char *
ethdev_diagnose(struct rv_link *link, uint32_t qpn __rte_unused)
{
	uint16_t port = container_of(link, struct rv_ethdev, link)->port;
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
	uint16_t port = ethdev->port, rx = DESCRIPTORS, tx = DESCRIPTORS;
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
		ret = rte_eth_rx_queue_setup(port, queue, rx, node, NULL, ethdev->pool) ?:
			      rte_eth_tx_queue_setup(port, queue, tx, node, NULL);
	return ret == 0 ? rte_eth_dev_start(port) : ret;
}

int
rv_ethdev_start(struct rv_ethdev *ethdev, const struct rv_link_attr *attr, uint32_t mtu)
{
	struct rte_eth_dev_owner owner = {.name = "another Rove device"};
	uint16_t queues = attr->queues ?: 1;
	struct rte_eth_dev_info info;
	int ret;

	if (rte_eth_dev_info_get(ethdev->port, &info) == 0 &&
	    queues > RTE_MIN(info.max_rx_queues, info.max_tx_queues))
		return rv_fail(EINVAL,
			       "%u workers need as many pairs of queues, and the port has %u",
			       queues, RTE_MIN(info.max_rx_queues, info.max_tx_queues));
	/* No capability tells whether a port has receive interrupts. */
	ethdev->interrupts = queues == 1;
	ret = start_queues(ethdev, queues, mtu);
	if (ret < 0) {
		ethdev->interrupts = false;
		ret = start_queues(ethdev, queues, mtu);
	}
	if (ret < 0)
		return rv_fail(EIO, "cannot start the port with MTU %u: %s", mtu ?: RTE_ETHER_MTU,
			       rte_strerror(-ret));

	/* Programs such as testpmd take every port that has no owner. */
	if (rte_eth_dev_owner_new(&owner.id) == 0)
		rte_eth_dev_owner_set(ethdev->port, &owner);
	rte_eth_dev_callback_register(ethdev->port, RTE_ETH_EVENT_INTR_LSC, on_port_event, ethdev);
	rte_eth_dev_callback_register(ethdev->port, RTE_ETH_EVENT_INTR_RMV, on_port_event, ethdev);
	ethdev->retain_ops = (struct rv_rx_retain_ops){rv_ethdev_keep, rv_ethdev_release};
	ethdev->link = (struct rv_link){
		.tx_ops.reserve = rv_ethdev_reserve,
		.receive = rv_ethdev_receive,
		.flush = rv_ethdev_flush,
		.wake_fd = ethdev_wake_fd,
		.arm = ethdev_arm,
		.count = rv_ethdev_count,
		.status = ethdev_status,
		.make = ethdev_make,
		.diagnose = ethdev_diagnose,
		.set_mac = ethdev_set_mac,
		.retain_ops = &ethdev->retain_ops,
		.counters = attr->counters,
		.slot = RV_FIRST_SLOT + rv_unpredictable() % RV_USABLE_SLOTS,
	};
	return 0;
}

void
rv_ethdev_stop(struct rv_ethdev *ethdev)
{
	struct rte_eth_dev_info info;
	bool known = rte_eth_dev_info_get(ethdev->port, &info) == 0;
	uint16_t sibling;

	stop_port_events(ethdev, RTE_ETH_EVENT_INTR_LSC);
	stop_port_events(ethdev, RTE_ETH_EVENT_INTR_RMV);
	if (ethdev->kept_count > 0)
		rv_ethdev_settle_kept(ethdev);
	rte_pktmbuf_free_bulk(ethdev->rx, ethdev->rx_count);
	rte_pktmbuf_free_bulk(ethdev->tx, ethdev->tx_count);
	while (ethdev->spare_tail != ethdev->spare_head)
		rte_mempool_put(ethdev->pool,
				ethdev->spare[ethdev->spare_tail++ % RV_ETHDEV_SPARES]);
	if (ethdev->link.receive != NULL)
		rte_eth_dev_stop(ethdev->port);
	rte_eth_dev_close(ethdev->port);
	if (!known)
		return;
	/* The device is removed with its last port, so that it can be probed again. */
	sibling = rte_eth_find_next_of(0, info.device);
	if (sibling == RTE_MAX_ETHPORTS)
		rte_dev_remove(info.device);
}
