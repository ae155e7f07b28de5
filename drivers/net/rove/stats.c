/* SPDX-License-Identifier: BSD-3-Clause */
/* Statistics: the port's own counters, and then the device's. */

#include <errno.h>

#include <rte_malloc.h>

#include "port.h"

#define OWN_XSTATS (NR_COUNTERS - NR_FIRST_XSTAT)

static const char *const own_names[NR_COUNTERS] = {
	[NR_RX_BAD_LENGTH] = "rx_bad_length_errors",
	[NR_RX_INCOMPLETE] = "rx_incomplete_errors",
	[NR_RX_FILTERED] = "rx_filtered_packets",
	[NR_RX_UNREAD] = "rx_unread_packets",
	[NR_TX_BAD_LENGTH] = "tx_bad_length_errors",
	[NR_TX_ABANDONED] = "tx_abandoned_errors",
	[NR_TX_RING_FULL] = "tx_ring_full",
	[NR_TX_NO_MBUFS] = "tx_no_mbufs",
	[NR_TX_FLOODED] = "tx_flooded_packets",
	[NR_CONNECTIONS] = "link_connections",
	[NR_FAILURES] = "link_failures",
	[NR_UNLEARNED] = "unlearned_addresses",
};

int
nr_stats_init(struct nr_port *port)
{
	unsigned int count = rove_device_counters(port->device, NULL, 0);

	port->device_counters = rte_calloc("net_rove", count, sizeof(*port->device_counters), 0);
	port->device_counters_at_reset = rte_calloc("net_rove", count, sizeof(uint64_t), 0);
	if (port->device_counters == NULL || port->device_counters_at_reset == NULL)
		return -ENOMEM;
	port->device_counter_count =
		rove_device_counters(port->device, port->device_counters, count);
	return 0;
}

static void
lock_and_read(struct nr_port *port)
{
	rte_spinlock_lock(&port->lock);
	rove_device_counters(port->device, port->device_counters, port->device_counter_count);
}

static uint64_t
device_counter(const struct nr_port *port, unsigned int index)
{
	return port->device_counters[index].value - port->device_counters_at_reset[index];
}

static uint64_t
device_counter_named(const struct nr_port *port, const char *name)
{
	for (unsigned int i = 0; i < port->device_counter_count; i++)
		if (strcmp(port->device_counters[i].name, name) == 0)
			return device_counter(port, i);
	return 0;
}

int
nr_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct nr_port *port = nr_port_of(dev);
	const uint64_t *own = port->counters;

	lock_and_read(port);
	stats->ipackets = own[NR_RX_PACKETS];
	stats->ibytes = own[NR_RX_BYTES];
	stats->opackets = own[NR_TX_PACKETS];
	stats->obytes = own[NR_TX_BYTES];
	stats->ierrors = own[NR_RX_BAD_LENGTH] + own[NR_RX_INCOMPLETE];
	stats->oerrors = own[NR_TX_BAD_LENGTH] + own[NR_TX_ABANDONED];
	stats->imissed = own[NR_RX_UNREAD];
	if (port->args.datagram)
		stats->imissed += device_counter_named(port, "drop_no_receive");
	stats->rx_nombuf = device_counter_named(port, "no_mbufs");
	rte_spinlock_unlock(&port->lock);
	return 0;
}

int
nr_stats_reset(struct rte_eth_dev *dev)
{
	struct nr_port *port = nr_port_of(dev);

	lock_and_read(port);
	memset(port->counters, 0, sizeof(port->counters));
	for (unsigned int i = 0; i < port->device_counter_count; i++)
		port->device_counters_at_reset[i] = port->device_counters[i].value;
	rte_spinlock_unlock(&port->lock);
	return 0;
}

int
nr_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int max)
{
	struct nr_port *port = nr_port_of(dev);
	unsigned int count = OWN_XSTATS + port->device_counter_count;

	if (max < count)
		return count;
	lock_and_read(port);
	for (unsigned int i = 0; i < count; i++) {
		xstats[i].id = i;
		xstats[i].value = i < OWN_XSTATS ? port->counters[NR_FIRST_XSTAT + i] :
						   device_counter(port, i - OWN_XSTATS);
	}
	rte_spinlock_unlock(&port->lock);
	return count;
}

int
nr_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int max)
{
	struct nr_port *port = nr_port_of(dev);
	unsigned int count = OWN_XSTATS + port->device_counter_count;

	for (unsigned int i = 0; names != NULL && max >= count && i < count; i++)
		snprintf(names[i].name, sizeof(names[i].name), "%s%s",
			 i < OWN_XSTATS ? "" : "rdma_",
			 i < OWN_XSTATS ? own_names[NR_FIRST_XSTAT + i] :
					  port->device_counters[i - OWN_XSTATS].name);
	return count;
}
