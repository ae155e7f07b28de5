/* SPDX-License-Identifier: BSD-3-Clause */
/* The ethdev operations: configuring, starting, and the address filter. */

#include <rte_malloc.h>

#include "checksum.h"
#include "interrupt.h"
#include "log.h"
#include "owner.h"

#define DEFAULT_DESCRIPTORS 512

static int
dev_info(struct rte_eth_dev *dev __rte_unused, struct rte_eth_dev_info *info)
{
	static const struct rte_eth_desc_lim limits = {
		.nb_max = NR_MAX_DESCRIPTORS,
		.nb_min = NR_BURST,
		.nb_align = 1,
		.nb_seg_max = UINT16_MAX,
		.nb_mtu_seg_max = UINT16_MAX,
	};

	info->max_rx_pktlen = NR_MAX_FRAME;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = NR_MAX_FRAME - NR_FRAMING;
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->max_rx_queues = info->max_tx_queues = NR_MAX_QUEUES;
	info->max_mac_addrs = 1;
	info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_CHECKSUM |
				RTE_ETH_RX_OFFLOAD_RSS_HASH;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | NR_TX_CHECKSUMS;
	info->flow_type_rss_offloads = NR_RSS_TYPES;
	info->hash_key_size = NR_RSS_KEY_LEN;
	info->reta_size = NR_RSS_TABLE_SIZE;
	info->rx_desc_lim = info->tx_desc_lim = limits;
	info->default_rxportconf.ring_size = DEFAULT_DESCRIPTORS;
	info->default_txportconf.ring_size = DEFAULT_DESCRIPTORS;
	return 0;
}

static int
rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
	       unsigned int socket __rte_unused, const struct rte_eth_rxconf *conf,
	       struct rte_mempool *pool)
{
	struct nr_rx_queue *queue = &nr_port_of(dev)->rx_queues[index];

	queue->port = nr_port_of(dev);
	queue->index = index;
	queue->pool = pool;
	queue->drops = conf->rx_drop_en;
	queue->descriptors = rte_align32pow2(descriptors);
	dev->data->rx_queues[index] = queue;
	return 0;
}

static int
tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
	       unsigned int socket __rte_unused, const struct rte_eth_txconf *conf __rte_unused)
{
	struct nr_tx_queue *queue = &nr_port_of(dev)->tx_queues[index];

	queue->port = nr_port_of(dev);
	queue->index = index;
	queue->descriptors = rte_align32pow2(descriptors);
	dev->data->tx_queues[index] = queue;
	return 0;
}

static void
rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info)
{
	info->mp = nr_port_of(dev)->rx_queues[index].pool;
	info->nb_desc = nr_port_of(dev)->rx_queues[index].descriptors;
	info->conf.rx_drop_en = nr_port_of(dev)->rx_queues[index].drops;
	info->scattered_rx = nr_port_of(dev)->scatter;
}

static void
tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	info->nb_desc = nr_port_of(dev)->tx_queues[index].descriptors;
}

/* If there is no receive queue yet, dev_start() checks the mbuf size later. */
static int
set_mtu(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct nr_port *port = nr_port_of(dev);
	bool scatter = dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER;
	const struct nr_rx_queue *first =
		dev->data->nb_rx_queues > 0 ? dev->data->rx_queues[0] : NULL;

	if (first != NULL && !scatter &&
	    RTE_PKTMBUF_HEADROOM + mtu + NR_FRAMING > rte_pktmbuf_data_room_size(first->pool)) {
		NR_LOG(ERR, dev->data->name,
		       "an MTU of %u needs larger mbufs, or the offload SCATTER", mtu);
		return -EINVAL;
	}
	nr_pause(port);
	port->max_frame = mtu + NR_FRAMING;
	port->scatter = scatter;
	nr_resume(port);
	return 0;
}

static void
set_queue_states(struct rte_eth_dev *dev, uint8_t state)
{
	memset(dev->data->rx_queue_state, state, dev->data->nb_rx_queues);
	memset(dev->data->tx_queue_state, state, dev->data->nb_tx_queues);
}

static bool
has_all_queues(const struct rte_eth_dev_data *data)
{
	for (uint16_t i = 0; i < data->nb_rx_queues; i++)
		if (data->rx_queues[i] == NULL)
			return false;
	for (uint16_t i = 0; i < data->nb_tx_queues; i++)
		if (data->tx_queues[i] == NULL)
			return false;
	return data->nb_rx_queues > 0 && data->nb_tx_queues > 0;
}

void
nr_add_worker(struct nr_port *port, struct rove_device *device)
{
	struct nr_worker *worker = &port->workers[port->worker_count];

	worker->port = port;
	worker->device = device;
	worker->index = port->worker_count++;
}

/* Each receive queue gets a worker, as far as the device can add them. */
static void
add_workers(struct nr_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	uint16_t wanted = port->args.datagram ? 1 : data->nb_rx_queues;
	struct rove_device *device;

	pthread_mutex_lock(&port->control);
	while (port->args.workers == 0 && port->worker_count < wanted) {
		if (rove_device_add_worker(port->device, &device) < 0) {
			NR_LOG(NOTICE, data->name,
			       "only %u of %u receive queues will poll the device, since %s: see workers=",
			       port->worker_count, wanted, rove_last_error());
			break;
		}
		nr_add_worker(port, device);
	}
	port->offered_workers = RTE_MIN(wanted, port->worker_count);
	pthread_mutex_unlock(&port->control);
}

static int
dev_start(struct rte_eth_dev *dev)
{
	struct nr_port *port = nr_port_of(dev);
	int ret;

	if (!has_all_queues(dev->data)) {
		NR_LOG(ERR, dev->data->name,
		       "set up each queue, and at least one in each direction");
		return -EINVAL;
	}
	add_workers(port);
	ret = set_mtu(dev, dev->data->mtu) ?: nr_queues_start(port);
	ret = ret ?: nr_interrupts_start(port) ?: nr_carrier_start(port);
	if (ret == 0) {
		set_queue_states(dev, RTE_ETH_QUEUE_STATE_STARTED);
	} else {
		nr_interrupts_stop(port);
		nr_queues_stop(port);
	}
	return ret;
}

static int
dev_stop(struct rte_eth_dev *dev)
{
	nr_carrier_stop(nr_port_of(dev));
	nr_interrupts_stop(nr_port_of(dev));
	nr_queues_stop(nr_port_of(dev));
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STOPPED);
	return 0;
}

/* Also cleans up after a failed probe. */
int
nr_dev_close(struct rte_eth_dev *dev)
{
	struct nr_port *port = nr_port_of(dev);
	int ret = 0;

	if (dev->data->dev_started)
		dev_stop(dev);
	rte_free(port->device_counters);
	rte_free(port->worker_counters);
	if (port->device != NULL && (ret = rove_device_close(port->device)) < 0)
		NR_LOG(ERR, dev->data->name, "%s", rove_last_error());
	return ret;
}

static int
set_link_up(struct rte_eth_dev *dev)
{
	return dev->data->dev_started ? nr_carrier_set(nr_port_of(dev), true) : -EINVAL;
}

static int
set_link_down(struct rte_eth_dev *dev)
{
	return dev->data->dev_started ? nr_carrier_set(nr_port_of(dev), false) : 0;
}

static int
is_removed(struct rte_eth_dev *dev)
{
	return nr_port_of(dev)->removed;
}

#define SET_FILTER(dev, member, value)                    \
	({                                                \
		nr_pause(nr_port_of(dev));                \
		nr_port_of(dev)->filter.member = (value); \
		nr_resume(nr_port_of(dev));               \
		0;                                        \
	})

static int
promiscuous_enable(struct rte_eth_dev *dev)
{
	return SET_FILTER(dev, promiscuous, true);
}

static int
promiscuous_disable(struct rte_eth_dev *dev)
{
	return SET_FILTER(dev, promiscuous, false);
}

static int
all_multicast_enable(struct rte_eth_dev *dev)
{
	return SET_FILTER(dev, all_multicast, true);
}

static int
all_multicast_disable(struct rte_eth_dev *dev)
{
	return SET_FILTER(dev, all_multicast, false);
}

static int
set_mac(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return SET_FILTER(dev, mac, *mac);
}

static int
set_multicast(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count)
{
	struct nr_port *port = nr_port_of(dev);

	if (count > NR_MAX_MULTICAST)
		return -ENOSPC;
	nr_pause(port);
	for (uint32_t i = 0; i < count; i++)
		port->filter.multicast[i] = macs[i];
	port->filter.multicast_count = count;
	nr_resume(port);
	return 0;
}

const struct eth_dev_ops nr_dev_ops = {
	.dev_configure = nr_rss_configure,
	.dev_start = dev_start,
	.dev_stop = dev_stop,
	.dev_close = nr_dev_close,
	.dev_infos_get = dev_info,
	.dev_set_link_up = set_link_up,
	.dev_set_link_down = set_link_down,
	.link_update = nr_link_update,
	.is_removed = is_removed,
	.mtu_set = set_mtu,
	.rx_queue_setup = rx_queue_setup,
	.tx_queue_setup = tx_queue_setup,
	.rx_queue_intr_enable = nr_interrupt_enable,
	.rx_queue_intr_disable = nr_interrupt_disable,
	.rss_hash_update = nr_rss_hash_update,
	.rss_hash_conf_get = nr_rss_hash_conf_get,
	.reta_update = nr_rss_reta_update,
	.reta_query = nr_rss_reta_query,
	.rxq_info_get = rx_queue_info,
	.txq_info_get = tx_queue_info,
	.promiscuous_enable = promiscuous_enable,
	.promiscuous_disable = promiscuous_disable,
	.allmulticast_enable = all_multicast_enable,
	.allmulticast_disable = all_multicast_disable,
	.mac_addr_set = set_mac,
	.set_mc_addr_list = set_multicast,
	.stats_get = nr_stats_get,
	.stats_reset = nr_stats_reset,
	.xstats_get = nr_xstats_get,
	.xstats_get_names = nr_xstats_get_names,
	.xstats_reset = nr_stats_reset,
};
