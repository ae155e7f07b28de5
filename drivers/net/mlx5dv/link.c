/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows the link, and turns the adapter's asynchronous events into ethdev's. */

#include <fcntl.h>

#include <rte_interrupts.h>

#include "log.h"
#include "netdev.h"
#include "port.h"

/* rdma-core 62 named this event. Older releases pass it on all the same. */
#define EVENT_SPEED_CHANGE 20
#define PORT_SPEED_UNIT_MBPS 100

static uint32_t
read_speed(const struct mdv_adapter *adapter)
{
#ifdef HAVE_QUERY_PORT_SPEED
	uint64_t speed;

	/* This call allows for bonding and for a virtual function's rate limit. */
	if (ibv_query_port_speed(adapter->context, adapter->ib_port, &speed) == 0 && speed != 0)
		return speed * PORT_SPEED_UNIT_MBPS;
#endif
	return mdv_netdev_get_speed(adapter);
}

static struct rte_eth_link
read_link(const struct mdv_port *port)
{
	struct rte_eth_link link = {0};
	struct ibv_port_attr attr = {0};

	link.link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	link.link_autoneg = RTE_ETH_LINK_AUTONEG;
	if (!port->removed &&
	    ibv_query_port(port->adapter.context, port->adapter.ib_port, &attr) == 0 &&
	    attr.state == IBV_PORT_ACTIVE) {
		link.link_status = RTE_ETH_LINK_UP;
		link.link_speed = read_speed(&port->adapter);
	}
	return link;
}

int
mdv_link_update(struct rte_eth_dev *dev, int wait __rte_unused)
{
	struct mdv_port *port = mdv_port_of(dev);
	struct rte_eth_link link;

	/* Events come on another thread, and an older reading must not overwrite a newer one. */
	pthread_mutex_lock(&port->link_lock);
	link = read_link(port);
	rte_eth_linkstatus_set(dev, &link);
	pthread_mutex_unlock(&port->link_lock);
	return 0;
}

int
mdv_link_set_up(struct rte_eth_dev *dev)
{
	return mdv_netdev_set_up(&mdv_port_of(dev)->adapter, true);
}

int
mdv_link_set_down(struct rte_eth_dev *dev)
{
	return mdv_netdev_set_up(&mdv_port_of(dev)->adapter, false);
}

int
mdv_is_removed(struct rte_eth_dev *dev)
{
	struct mdv_port *port = mdv_port_of(dev);
	struct ibv_device_attr attr;

	return port->removed || ibv_query_device(port->adapter.context, &attr) == EIO;
}

/* An event says only that something may have changed, and one change can raise several. */
static void
report_link(struct mdv_port *port)
{
	struct rte_eth_link link;

	mdv_link_update(port->dev, 0);
	rte_eth_linkstatus_get(port->dev, &link);
	if (link.link_status == port->reported_link.link_status &&
	    link.link_speed == port->reported_link.link_speed)
		return;
	port->reported_link = link;
	if (port->dev->data->dev_conf.intr_conf.lsc)
		rte_eth_dev_callback_process(port->dev, RTE_ETH_EVENT_INTR_LSC, NULL);
}

static void
on_events(void *arg)
{
	struct mdv_port *port = arg;
	struct ibv_async_event event;

	while (!port->removed && ibv_get_async_event(port->adapter.context, &event) == 0) {
		int type = event.event_type;

		ibv_ack_async_event(&event);
		if (type == IBV_EVENT_DEVICE_FATAL)
			port->removed = true;
		else if (type == IBV_EVENT_PORT_ACTIVE || type == IBV_EVENT_PORT_ERR ||
			 type == EVENT_SPEED_CHANGE)
			report_link(port);
	}
	if (!port->removed)
		return;
	MDV_LOG(WARNING, "%s was removed or has failed: close its port", port->adapter.name);
	/* The descriptor stays readable from now on. */
	rte_intr_callback_unregister_pending(port->events, on_events, port, NULL);
	report_link(port);
	if (port->dev->data->dev_conf.intr_conf.rmv)
		rte_eth_dev_callback_process(port->dev, RTE_ETH_EVENT_INTR_RMV, NULL);
}

int
mdv_events_start(struct mdv_port *port)
{
	int fd = port->adapter.context->async_fd;

	pthread_mutex_init(&port->link_lock, NULL);
	mdv_link_update(port->dev, 0);
	rte_eth_linkstatus_get(port->dev, &port->reported_link);
	if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
		return -errno;
	port->events = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	if (port->events == NULL || rte_intr_type_set(port->events, RTE_INTR_HANDLE_EXT) != 0 ||
	    rte_intr_fd_set(port->events, fd) != 0)
		return -ENOMEM;
	return rte_intr_callback_register(port->events, on_events, port);
}

void
mdv_events_stop(struct mdv_port *port)
{
	if (port->events == NULL)
		return;
	rte_intr_callback_unregister_sync(port->events, on_events, port);
	rte_intr_instance_free(port->events);
	port->events = NULL;
}
