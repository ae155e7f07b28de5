/* SPDX-License-Identifier: BSD-3-Clause */
/* Configures, starts and stops a port, and says what it can do. */

#include "log.h"
#include "netdev.h"
#include "rxq.h"
#include "txq.h"

#define DEFAULT_BURST 32

static int
dev_infos_get(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct mdv_port *port = mdv_port_of(dev);

	info->rx_queue_offload_capa = port->offloads.rx;
	info->rx_offload_capa = port->offloads.rx | RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	info->tx_offload_capa = info->tx_queue_offload_capa = port->offloads.tx;
	info->speed_capa = port->speeds;
	info->if_index = port->ifindex;
	info->dev_capa = RTE_ETH_DEV_CAPA_FLOW_RULE_KEEP;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = MDV_MAX_MTU;
	info->max_rx_pktlen = MDV_MAX_MTU + MDV_FRAME_OVERHEAD;
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->max_rx_queues = RTE_MIN(MDV_MAX_QUEUES, port->adapter.reta_size);
	info->max_tx_queues = MDV_MAX_QUEUES;
	info->max_mac_addrs = MDV_MAX_MAC_ADDRS;
	info->reta_size = port->adapter.reta_size;
	info->hash_key_size = MDV_RSS_KEY_BYTES;
	info->flow_type_rss_offloads = MDV_RSS_TYPES;
#ifdef HAVE_RSS_ALGORITHM
	info->rss_algo_capa = RTE_ETH_HASH_ALGO_CAPA_MASK(DEFAULT) |
			      RTE_ETH_HASH_ALGO_CAPA_MASK(TOEPLITZ) |
			      RTE_ETH_HASH_ALGO_CAPA_MASK(SYMMETRIC_TOEPLITZ);
#endif
	info->rx_desc_lim.nb_min = MDV_RX_MIN_DESC;
	info->rx_desc_lim.nb_max = MDV_RX_MAX_DESC;
	info->rx_desc_lim.nb_seg_max = info->rx_desc_lim.nb_mtu_seg_max = MDV_RX_MAX_CHAIN;
	info->tx_desc_lim.nb_min = MDV_TX_MIN_DESC;
	info->tx_desc_lim.nb_max = MDV_TX_MAX_DESC;
	info->tx_desc_lim.nb_seg_max = info->tx_desc_lim.nb_mtu_seg_max = MDV_TX_MAX_CHAIN;
	info->default_rxportconf.ring_size = MDV_RX_DEFAULT_DESC;
	info->default_txportconf.ring_size = MDV_TX_DEFAULT_DESC;
	info->default_rxportconf.burst_size = info->default_txportconf.burst_size = DEFAULT_BURST;
	info->default_rxconf.rx_drop_en = 1;
	return 0;
}

static int
dev_configure(struct rte_eth_dev *dev)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	struct mdv_port *port = mdv_port_of(dev);
	uint16_t kernel_mtu;
	int ret;

	if (conf->link_speeds != RTE_ETH_LINK_SPEED_AUTONEG || conf->lpbk_mode != 0) {
		MDV_LOG(ERR,
			"the kernel owns the link's speed and loopback: set them with ethtool");
		return -ENOTSUP;
	}
	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE) {
		MDV_LOG(ERR, "there is no DCB or VMDq: use RSS or flow rules");
		return -ENOTSUP;
	}
	/* An application that leaves the default MTU must not lower the kernel's. */
	ret = mdv_netdev_get_mtu(&port->adapter, &kernel_mtu);
	if (ret == 0 && kernel_mtu < dev->data->mtu)
		ret = mdv_netdev_set_mtu(&port->adapter, dev->data->mtu);
	if (ret == 0)
		ret = mdv_rss_configure(port);
	return ret != 0 ? ret : mdv_vlan_filter_update(dev);
}

int
mdv_dev_stop(struct rte_eth_dev *dev)
{
	struct rte_eth_dev_data *data = dev->data;
	struct mdv_port *port = mdv_port_of(dev);

	mdv_filters_set_active(port, false);
	mdv_flows_stop(port);
	mdv_rx_interrupts_close(dev);
	/* Close transmit queues first: their WQEs may use MRs that a receive queue releases. */
	for (uint16_t i = 0; i < data->nb_tx_queues; i++)
		if (data->tx_queues[i] != NULL)
			mdv_txq_close(data->tx_queues[i]);
	for (uint16_t i = 0; i < data->nb_rx_queues; i++)
		if (data->rx_queues[i] != NULL)
			mdv_rxq_close(data->rx_queues[i]);
	return 0;
}

static int
not_set_up(const char *direction, uint16_t index)
{
	MDV_LOG(ERR, "%s queue %u has to be set up before the port starts", direction, index);
	return -EINVAL;
}

/* A port has one burst function, so the vector path needs every queue to suit it. */
static int
start_rx(struct rte_eth_dev *dev)
{
	struct mdv_rxq **rxqs = (struct mdv_rxq **)dev->data->rx_queues;
	uint16_t count = dev->data->nb_rx_queues;
	bool vector = true;
	int ret = 0;

	for (uint16_t i = 0; i < count; i++) {
		ret = rxqs[i] != NULL ? mdv_rxq_open(rxqs[i]) : not_set_up("receive", i);
		if (ret != 0)
			return ret;
		vector &= rxqs[i]->vector;
	}
	if (mdv_port_of(dev)->args.rx_multi_packet)
		dev->rx_pkt_burst = mdv_rx_burst_striding;
	else
		dev->rx_pkt_burst = vector ? mdv_rx_burst_vector : mdv_rx_burst;
	for (uint16_t i = 0; i < count && ret == 0; i++) {
		rxqs[i]->vector = vector;
		if (!rxqs[i]->conf.rx_deferred_start)
			ret = mdv_rx_queue_start(dev, i);
	}
	return ret != 0 ? ret : mdv_rx_interrupts_open(dev);
}

static int
start_tx(struct rte_eth_dev *dev)
{
	int ret = 0;

	for (uint16_t i = 0; i < dev->data->nb_tx_queues && ret == 0; i++) {
		struct mdv_txq *txq = dev->data->tx_queues[i];

		ret = txq != NULL ? mdv_txq_open(txq) : not_set_up("transmit", i);
		if (ret == 0 && !txq->conf.tx_deferred_start)
			ret = mdv_tx_queue_start(dev, i);
	}
	return ret;
}

static int
dev_start(struct rte_eth_dev *dev)
{
	struct mdv_port *port = mdv_port_of(dev);
	int ret = mdv_link_set_up(dev);

	if (ret == 0)
		ret = start_rx(dev);
	if (ret == 0)
		ret = start_tx(dev);
	if (ret == 0)
		ret = mdv_flows_start(port);
	if (ret == 0)
		ret = mdv_filters_set_active(port, true);
	if (ret != 0)
		mdv_dev_stop(dev);
	return ret;
}

static int
mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct rte_eth_dev_data *data = dev->data;
	int ret;

	for (uint16_t i = 0; data->dev_started && i < data->nb_rx_queues; i++) {
		const struct mdv_rxq *rxq = data->rx_queues[i];

		if (mtu + MDV_FRAME_OVERHEAD > rxq->buffer_bytes << rxq->log_chain) {
			MDV_LOG(ERR,
				"an MTU of %u needs longer receive buffers: stop the port first",
				mtu);
			return -EBUSY;
		}
	}
	ret = mdv_netdev_set_mtu(&mdv_port_of(dev)->adapter, mtu);
	for (uint16_t i = 0; ret == 0 && data->dev_started && i < data->nb_tx_queues; i++)
		((struct mdv_txq *)data->tx_queues[i])->max_frame = mtu + MDV_FRAME_OVERHEAD;
	return ret;
}

static void
vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on)
{
	struct mdv_rxq *rxq = dev->data->rx_queues[index];
	int ret = rxq != NULL ? mdv_rxq_set_vlan_strip(rxq, on) : 0;

	if (ret != 0)
		MDV_LOG(ERR, "cannot change VLAN stripping on queue %u: %s", index, strerror(-ret));
}

static int
vlan_offload_set(struct rte_eth_dev *dev, int changed)
{
	bool on = dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	int ret = changed & RTE_ETH_VLAN_FILTER_MASK ? mdv_vlan_filter_update(dev) : 0;

	if (!(changed & RTE_ETH_VLAN_STRIP_MASK))
		return ret;
	for (uint16_t i = 0; i < dev->data->nb_rx_queues && ret == 0; i++)
		if (dev->data->rx_queues[i] != NULL)
			ret = mdv_rxq_set_vlan_strip(dev->data->rx_queues[i], on);
	return ret;
}

static int
fw_version_get(struct rte_eth_dev *dev, char *version, size_t size)
{
	int len = snprintf(version, size, "%s", mdv_port_of(dev)->adapter.attr.orig_attr.fw_ver);

	return (size_t)len < size ? 0 : len + 1;
}

/* libmlx5 returns the raw count in the nanoseconds. */
static int
read_clock(struct rte_eth_dev *dev, uint64_t *clock)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int ret = ibv_query_rt_values_ex(mdv_port_of(dev)->adapter.context, &values);

	*clock = values.raw_clock.tv_nsec;
	return -ret;
}

#ifdef HAVE_COUNTED_PTYPES
static const uint32_t *
supported_ptypes_get(struct rte_eth_dev *dev __rte_unused, size_t *count)
{
	return mdv_rx_packet_types(count);
}
#else
static const uint32_t *
supported_ptypes_get(struct rte_eth_dev *dev __rte_unused)
{
	return mdv_rx_packet_types(&(size_t){0});
}
#endif

const struct eth_dev_ops mdv_dev_ops = {
	.dev_infos_get = dev_infos_get,
	.dev_configure = dev_configure,
	.dev_start = dev_start,
	.dev_stop = mdv_dev_stop,
	.dev_close = mdv_dev_close,
	.dev_supported_ptypes_get = supported_ptypes_get,
	.fw_version_get = fw_version_get,
	.read_clock = read_clock,
	.mtu_set = mtu_set,
	.vlan_offload_set = vlan_offload_set,
	.vlan_strip_queue_set = vlan_strip_queue_set,

	.link_update = mdv_link_update,
	.dev_set_link_up = mdv_link_set_up,
	.dev_set_link_down = mdv_link_set_down,
	.flow_ctrl_get = mdv_flow_ctrl_get,
	.flow_ctrl_set = mdv_flow_ctrl_set,
	.is_removed = mdv_is_removed,

	.promiscuous_enable = mdv_promiscuous_enable,
	.promiscuous_disable = mdv_promiscuous_disable,
	.allmulticast_enable = mdv_allmulticast_enable,
	.allmulticast_disable = mdv_allmulticast_disable,
	.mac_addr_set = mdv_mac_addr_set,
	.mac_addr_add = mdv_mac_addr_add,
	.mac_addr_remove = mdv_mac_addr_remove,
	.set_mc_addr_list = mdv_set_mc_addr_list,
	.vlan_filter_set = mdv_vlan_filter_set,
	.rss_hash_update = mdv_rss_hash_update,
	.rss_hash_conf_get = mdv_rss_hash_conf_get,
	.reta_update = mdv_reta_update,
	.reta_query = mdv_reta_query,
	.flow_ops_get = mdv_flow_ops_get,

	.stats_get = mdv_stats_get,
	.stats_reset = mdv_stats_reset,
	.xstats_get = mdv_xstats_get,
	.xstats_get_names = mdv_xstats_get_names,

	.rx_queue_setup = mdv_rx_queue_setup,
	.rx_queue_release = mdv_rx_queue_release,
	.rx_queue_start = mdv_rx_queue_start,
	.rx_queue_stop = mdv_rx_queue_stop,
	.rx_queue_intr_enable = mdv_rx_interrupt_enable,
	.rx_queue_intr_disable = mdv_rx_interrupt_disable,
	.rxq_info_get = mdv_rx_queue_info,
	.rx_burst_mode_get = mdv_rx_burst_mode,

	.tx_queue_setup = mdv_tx_queue_setup,
	.tx_queue_release = mdv_tx_queue_release,
	.tx_queue_start = mdv_tx_queue_start,
	.tx_queue_stop = mdv_tx_queue_stop,
	.tx_done_cleanup = mdv_tx_done_cleanup,
	.txq_info_get = mdv_tx_queue_info,
	.tx_burst_mode_get = mdv_tx_burst_mode,
};
