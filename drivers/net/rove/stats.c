/* SPDX-License-Identifier: BSD-3-Clause */
/* Statistics: the port's own counters, and then the device's. */

#include <errno.h>

#include <rte_malloc.h>

#include "owner.h"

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

/* The sum over the workers. */
struct nr_device_counter {
	const char *name;
	uint64_t value, at_reset;
};

int
nr_stats_init(struct nr_port *port)
{
	unsigned int count = rove_device_counters(port->device, NULL, 0);

	port->device_counters = rte_calloc("net_rove", count, sizeof(*port->device_counters), 0);
	port->worker_counters = rte_calloc("net_rove", count, sizeof(*port->worker_counters), 0);
	if (port->device_counters == NULL || port->worker_counters == NULL)
		return -ENOMEM;
	port->device_counter_count =
		rove_device_counters(port->device, port->worker_counters, count);
	for (unsigned int i = 0; i < count; i++)
		port->device_counters[i].name = port->worker_counters[i].name;
	return 0;
}

static void
pause_and_read(struct nr_port *port)
{
	nr_pause(port);
	for (unsigned int i = 0; i < port->device_counter_count; i++)
		port->device_counters[i].value = 0;
	for (uint16_t worker = 0; worker < port->worker_count; worker++) {
		rove_device_counters(port->workers[worker].device, port->worker_counters,
				     port->device_counter_count);
		for (unsigned int i = 0; i < port->device_counter_count; i++)
			port->device_counters[i].value += port->worker_counters[i].value;
	}
}

static uint64_t
device_counter(const struct nr_port *port, unsigned int index)
{
	return port->device_counters[index].value - port->device_counters[index].at_reset;
}

static uint64_t
device_counter_named(const struct nr_port *port, const char *name)
{
	for (unsigned int i = 0; i < port->device_counter_count; i++)
		if (strcmp(port->device_counters[i].name, name) == 0)
			return device_counter(port, i);
	return 0;
}

static uint64_t
own_total(const struct nr_port *port, enum nr_counter counter)
{
	uint64_t value = 0;

	for (uint16_t i = 0; i < NR_MAX_QUEUES; i++) {
		value += port->workers[i].counters[counter];
		value += counter == NR_TX_BAD_LENGTH ? port->tx_queues[i].bad_length : 0;
		value += counter == NR_TX_RING_FULL ? port->tx_queues[i].ring_full : 0;
	}
	return value;
}

static uint64_t
own_counter(const struct nr_port *port, enum nr_counter counter)
{
	return own_total(port, counter) - port->counters_at_reset[counter];
}

int
nr_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct nr_port *port = nr_port_of(dev);

	RTE_BUILD_BUG_ON(NR_MAX_QUEUES > RTE_ETHDEV_QUEUE_STAT_CNTRS);
	pause_and_read(port);
	for (uint16_t i = 0; i < NR_MAX_QUEUES; i++) {
		const struct nr_rx_queue *rx = &port->rx_queues[i];
		const struct nr_tx_queue *tx = &port->tx_queues[i];

		stats->ipackets += stats->q_ipackets[i] =
			rx->traffic.packets - rx->at_reset.packets;
		stats->ibytes += stats->q_ibytes[i] = rx->traffic.bytes - rx->at_reset.bytes;
		stats->opackets += stats->q_opackets[i] =
			tx->traffic.packets - tx->at_reset.packets;
		stats->obytes += stats->q_obytes[i] = tx->traffic.bytes - tx->at_reset.bytes;
	}
	stats->ierrors = own_counter(port, NR_RX_BAD_LENGTH) + own_counter(port, NR_RX_INCOMPLETE);
	stats->oerrors = own_counter(port, NR_TX_BAD_LENGTH) + own_counter(port, NR_TX_ABANDONED);
	stats->imissed = own_counter(port, NR_RX_UNREAD);
	if (port->args.datagram)
		stats->imissed += device_counter_named(port, "drop_no_receive");
	stats->rx_nombuf = device_counter_named(port, "no_mbufs");
	nr_resume(port);
	return 0;
}

/* Lcores go on adding to the counters, so those are remembered and not cleared. */
int
nr_stats_reset(struct rte_eth_dev *dev)
{
	struct nr_port *port = nr_port_of(dev);

	pause_and_read(port);
	for (unsigned int i = 0; i < NR_COUNTERS; i++)
		port->counters_at_reset[i] = own_total(port, i);
	for (uint16_t i = 0; i < NR_MAX_QUEUES; i++) {
		port->rx_queues[i].at_reset = port->rx_queues[i].traffic;
		port->tx_queues[i].at_reset = port->tx_queues[i].traffic;
	}
	for (unsigned int i = 0; i < port->device_counter_count; i++)
		port->device_counters[i].at_reset = port->device_counters[i].value;
	nr_resume(port);
	return 0;
}

int
nr_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int max)
{
	struct nr_port *port = nr_port_of(dev);
	unsigned int count = NR_COUNTERS + port->device_counter_count;

	if (max < count)
		return count;
	pause_and_read(port);
	for (unsigned int i = 0; i < count; i++) {
		xstats[i].id = i;
		xstats[i].value = i < NR_COUNTERS ? own_counter(port, i) :
						    device_counter(port, i - NR_COUNTERS);
	}
	nr_resume(port);
	return count;
}

int
nr_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int max)
{
	struct nr_port *port = nr_port_of(dev);
	unsigned int count = NR_COUNTERS + port->device_counter_count;

	for (unsigned int i = 0; names != NULL && max >= count && i < count; i++)
		snprintf(names[i].name, sizeof(names[i].name), "%s%s",
			 i < NR_COUNTERS ? "" : "rdma_",
			 i < NR_COUNTERS ? own_names[i] :
					   port->device_counters[i - NR_COUNTERS].name);
	return count;
}
