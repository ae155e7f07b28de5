/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds the queues' counters up into ethdev's statistics. */

#include <rte_string_fns.h>

#include "rxq.h"
#include "txq.h"

enum xstat {
	XSTAT_RX_TOO_LONG,
	XSTAT_RX_QUEUE_ERRORS,
	XSTAT_RX_OUT_OF_BUFFER,
	XSTAT_TX_BAD_LENGTH,
	XSTAT_TX_BAD_CHAIN,
	XSTAT_TX_BAD_MEMORY,
	XSTAT_TX_BAD_OFFLOAD,
	XSTAT_TX_FLUSHED,
	XSTAT_TX_QUEUE_ERRORS,
	XSTAT_ENCAP_IN_ICM,
	XSTAT_ENCAP_IN_FIRMWARE,
	XSTAT_ENCAP_FREE_SLOTS,
	XSTATS,
};

static const struct rte_eth_xstat_name xstat_names[XSTATS] = {
	[XSTAT_RX_TOO_LONG] = {"rx_too_long_errors"},
	[XSTAT_RX_QUEUE_ERRORS] = {"rx_queue_resets"},
	[XSTAT_RX_OUT_OF_BUFFER] = {"rx_out_of_buffer"},
	[XSTAT_TX_BAD_LENGTH] = {"tx_bad_length_errors"},
	[XSTAT_TX_BAD_CHAIN] = {"tx_bad_chain_errors"},
	[XSTAT_TX_BAD_MEMORY] = {"tx_unregistered_memory_errors"},
	[XSTAT_TX_BAD_OFFLOAD] = {"tx_bad_offload_errors"},
	[XSTAT_TX_FLUSHED] = {"tx_flushed_errors"},
	[XSTAT_TX_QUEUE_ERRORS] = {"tx_queue_resets"},
	[XSTAT_ENCAP_IN_ICM] = {"encap_icm_headers"},
	[XSTAT_ENCAP_IN_FIRMWARE] = {"encap_firmware_headers"},
	[XSTAT_ENCAP_FREE_SLOTS] = {"encap_icm_free_slots"},
};

/* Fills in the figures for single queues too, if "stats" is given. */
static struct mdv_totals
add_up(const struct mdv_port *port, struct rte_eth_stats *stats)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	struct mdv_totals totals = port->released;

	for (unsigned int q = 0; q < data->nb_rx_queues; q++) {
		const struct mdv_rxq *rxq = data->rx_queues[q];
		uint64_t counts[MDV_RX_COUNTERS];

		if (rxq == NULL)
			continue;
		for (unsigned int i = 0; i < MDV_RX_COUNTERS; i++)
			totals.rx[i] += counts[i] = rxq->counters[i] - rxq->counters_at_reset[i];
		if (stats != NULL && q < RTE_ETHDEV_QUEUE_STAT_CNTRS) {
			stats->q_ipackets[q] = counts[MDV_RX_PACKETS];
			stats->q_ibytes[q] = counts[MDV_RX_BYTES];
			stats->q_errors[q] = counts[MDV_RX_TOO_LONG] + counts[MDV_RX_QUEUE_ERRORS];
		}
	}
	for (unsigned int q = 0; q < data->nb_tx_queues; q++) {
		const struct mdv_txq *txq = data->tx_queues[q];
		uint64_t counts[MDV_TX_COUNTERS];

		if (txq == NULL)
			continue;
		for (unsigned int i = 0; i < MDV_TX_COUNTERS; i++)
			totals.tx[i] += counts[i] = txq->counters[i] - txq->counters_at_reset[i];
		if (stats != NULL && q < RTE_ETHDEV_QUEUE_STAT_CNTRS) {
			stats->q_opackets[q] = counts[MDV_TX_PACKETS];
			stats->q_obytes[q] = counts[MDV_TX_BYTES];
		}
	}
	return totals;
}

/* The adapter's counter has 32 bits, so it is extended to 64 bits at each reading. */
static uint64_t
read_missed(struct mdv_port *port)
{
	uint64_t missed = atomic_load(&port->missed);
	uint32_t now;

	if (mdv_queue_counters_read(&port->adapter, &now) == 0) {
		missed += (uint32_t)(now - missed);
		atomic_store(&port->missed, missed);
	}
	return missed;
}

int
mdv_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct mdv_port *port = mdv_port_of(dev);
	struct mdv_totals totals = add_up(port, stats);

	stats->ipackets = totals.rx[MDV_RX_PACKETS];
	stats->ibytes = totals.rx[MDV_RX_BYTES];
	stats->ierrors = totals.rx[MDV_RX_TOO_LONG] + totals.rx[MDV_RX_QUEUE_ERRORS];
	stats->imissed = read_missed(port) - port->missed_at_reset;
	stats->rx_nombuf = totals.rx[MDV_RX_NO_MBUF];
	stats->opackets = totals.tx[MDV_TX_PACKETS];
	stats->obytes = totals.tx[MDV_TX_BYTES];
	stats->oerrors = totals.tx[MDV_TX_BAD_LENGTH] + totals.tx[MDV_TX_BAD_CHAIN] +
			 totals.tx[MDV_TX_BAD_MEMORY] + totals.tx[MDV_TX_BAD_OFFLOAD] +
			 totals.tx[MDV_TX_FLUSHED];
	return 0;
}

int
mdv_stats_reset(struct rte_eth_dev *dev)
{
	struct mdv_port *port = mdv_port_of(dev);

	for (unsigned int q = 0; q < dev->data->nb_rx_queues; q++) {
		struct mdv_rxq *rxq = dev->data->rx_queues[q];

		if (rxq != NULL)
			memcpy(rxq->counters_at_reset, rxq->counters, sizeof(rxq->counters));
	}
	for (unsigned int q = 0; q < dev->data->nb_tx_queues; q++) {
		struct mdv_txq *txq = dev->data->tx_queues[q];

		if (txq != NULL)
			memcpy(txq->counters_at_reset, txq->counters, sizeof(txq->counters));
	}
	port->released = (struct mdv_totals){0};
	port->missed_at_reset = read_missed(port);
	/* If this fails, the port still works, but lists none of the adapter's counters. */
	mdv_port_counters_read(&port->adapter, &port->counters_at_reset);
	return 0;
}

static void
get_driver_xstats(struct mdv_port *port, struct rte_eth_xstat *xstats)
{
	const struct mdv_totals totals = add_up(port, NULL);
	const uint64_t values[XSTATS] = {
		[XSTAT_RX_TOO_LONG] = totals.rx[MDV_RX_TOO_LONG],
		[XSTAT_RX_QUEUE_ERRORS] = totals.rx[MDV_RX_QUEUE_ERRORS],
		[XSTAT_RX_OUT_OF_BUFFER] = read_missed(port) - port->missed_at_reset,
		[XSTAT_TX_BAD_LENGTH] = totals.tx[MDV_TX_BAD_LENGTH],
		[XSTAT_TX_BAD_CHAIN] = totals.tx[MDV_TX_BAD_CHAIN],
		[XSTAT_TX_BAD_MEMORY] = totals.tx[MDV_TX_BAD_MEMORY],
		[XSTAT_TX_BAD_OFFLOAD] = totals.tx[MDV_TX_BAD_OFFLOAD],
		[XSTAT_TX_FLUSHED] = totals.tx[MDV_TX_FLUSHED],
		[XSTAT_TX_QUEUE_ERRORS] = totals.tx[MDV_TX_QUEUE_ERRORS],
		[XSTAT_ENCAP_IN_ICM] = port->steering.encaps.in_icm,
		[XSTAT_ENCAP_IN_FIRMWARE] = port->steering.encaps.in_firmware,
		[XSTAT_ENCAP_FREE_SLOTS] = port->steering.encaps.free_slots,
	};

	for (unsigned int i = 0; i < XSTATS; i++)
		xstats[i] = (struct rte_eth_xstat){.id = i, .value = values[i]};
}

/* The driver's own come first, and then those of the adapter's counters that the kernel has. */
static unsigned int
count_xstats(const struct mdv_port *port)
{
	return XSTATS + __builtin_popcountll(port->counters_at_reset.present);
}

int
mdv_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	struct mdv_port *port = mdv_port_of(dev);
	const struct mdv_port_counters *base = &port->counters_at_reset;
	struct mdv_port_counters now = *base;
	unsigned int id = XSTATS;

	if (xstats == NULL || size < count_xstats(port))
		return count_xstats(port);
	get_driver_xstats(port, xstats);
	/* After a removal the driver's own counts are still worth having. */
	if (base->present != 0 && !port->removed) {
		int ret = mdv_port_counters_read(&port->adapter, &now);

		if (ret != 0)
			return ret;
	}
	for (unsigned int i = 0; i < MDV_PORT_COUNTERS; i++) {
		if (!(base->present & RTE_BIT64(i)))
			continue;
		xstats[id] =
			(struct rte_eth_xstat){.id = id, .value = now.values[i] - base->values[i]};
		id++;
	}
	return id;
}

int
mdv_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	const struct mdv_port *port = mdv_port_of(dev);
	unsigned int id = XSTATS;

	if (names == NULL || size < count_xstats(port))
		return count_xstats(port);
	memcpy(names, xstat_names, sizeof(xstat_names));
	for (unsigned int i = 0; i < MDV_PORT_COUNTERS; i++)
		if (port->counters_at_reset.present & RTE_BIT64(i))
			strlcpy(names[id++].name, mdv_port_counter_name(i), sizeof(names->name));
	return id;
}
