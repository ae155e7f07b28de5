/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel's interface for counters, link modes and pause settings. */

#include <linux/ethtool.h>
#include <stdlib.h>

#include "log.h"
#include "netdev.h"
#include "port.h"

/* The kernel writes all its counters, however few it announced, and `ethtool -L` adds thousands. */
#define SPARE_COUNTERS 32768
#define MAX_LINK_MODE_WORDS INT8_MAX

/* clang-format off */
#define BY_CAST(way, unit)                                      \
	{way "_unicast_" unit, way "_vport_unicast_" unit},     \
	{way "_multicast_" unit, way "_vport_multicast_" unit}, \
	{way "_broadcast_" unit, way "_vport_broadcast_" unit}
#define BY_PRIORITY(n)                                                   \
	{"rx_prio" #n "_buf_discard_packets", "rx_prio" #n "_buf_discard"}, \
	{"rx_prio" #n "_cong_discard_packets", "rx_prio" #n "_cong_discard"}

/* Where DPDK's own mlx5 driver has a counter, it has the same name. */
static const struct {
	const char *name;
	const char *kernel_name;
} counter_names[] = {
	BY_CAST("rx", "packets"), BY_CAST("rx", "bytes"),
	BY_CAST("tx", "packets"), BY_CAST("tx", "bytes"),
	{"rx_phy_packets", "rx_packets_phy"},
	{"rx_phy_bytes", "rx_bytes_phy"},
	{"rx_phy_crc_errors", "rx_crc_errors_phy"},
	{"rx_phy_in_range_len_errors", "rx_in_range_len_errors_phy"},
	{"rx_phy_symbol_errors", "rx_symbol_err_phy"},
	{"rx_phy_oversize_errors", "rx_oversize_pkts_phy"},
	{"rx_phy_discard_packets", "rx_discards_phy"},
	{"rx_phy_pause_packets", "rx_pause_ctrl_phy"},
	{"tx_phy_packets", "tx_packets_phy"},
	{"tx_phy_bytes", "tx_bytes_phy"},
	{"tx_phy_errors", "tx_errors_phy"},
	{"tx_phy_discard_packets", "tx_discards_phy"},
	{"tx_phy_pause_packets", "tx_pause_ctrl_phy"},
	BY_PRIORITY(0), BY_PRIORITY(1), BY_PRIORITY(2), BY_PRIORITY(3),
	BY_PRIORITY(4), BY_PRIORITY(5), BY_PRIORITY(6), BY_PRIORITY(7),
	{"rx_pci_signal_integrity", "rx_pci_signal_integrity"},
	{"tx_pci_signal_integrity", "tx_pci_signal_integrity"},
	{"outbound_pci_buffer_overflow", "outbound_pci_buffer_overflow"},
	{"outbound_pci_stalled_rd", "outbound_pci_stalled_rd"},
	{"outbound_pci_stalled_wr", "outbound_pci_stalled_wr"},
	{"outbound_pci_stalled_rd_events", "outbound_pci_stalled_rd_events"},
	{"outbound_pci_stalled_wr_events", "outbound_pci_stalled_wr_events"},
	{"dev_out_of_buffer", "dev_out_of_buffer"},
};

/* Ethtool gives consecutive bits to some link modes of one speed. */
#define MODES(first, last, speed) \
	{ETHTOOL_LINK_MODE_##first##_Full_BIT, ETHTOOL_LINK_MODE_##last##_Full_BIT, speed}

static const struct {
	unsigned int first;
	unsigned int last;
	uint32_t speed;
} link_modes[] = {
	MODES(100baseT, 100baseT, RTE_ETH_SPEED_NUM_100M),
	MODES(1000baseT, 1000baseT, RTE_ETH_SPEED_NUM_1G),
	MODES(1000baseKX, 1000baseKX, RTE_ETH_SPEED_NUM_1G),
	MODES(1000baseX, 1000baseX, RTE_ETH_SPEED_NUM_1G),
	MODES(2500baseT, 2500baseT, RTE_ETH_SPEED_NUM_2_5G),
	MODES(5000baseT, 5000baseT, RTE_ETH_SPEED_NUM_5G),
	MODES(10000baseT, 10000baseT, RTE_ETH_SPEED_NUM_10G),
	MODES(10000baseKX4, 10000baseKR, RTE_ETH_SPEED_NUM_10G),
	MODES(10000baseCR, 10000baseER, RTE_ETH_SPEED_NUM_10G),
	MODES(20000baseMLD2, 20000baseKR2, RTE_ETH_SPEED_NUM_20G),
	MODES(25000baseCR, 25000baseSR, RTE_ETH_SPEED_NUM_25G),
	MODES(40000baseKR4, 40000baseLR4, RTE_ETH_SPEED_NUM_40G),
	MODES(50000baseCR2, 50000baseKR2, RTE_ETH_SPEED_NUM_50G),
	MODES(50000baseSR2, 50000baseSR2, RTE_ETH_SPEED_NUM_50G),
	MODES(50000baseKR, 50000baseDR, RTE_ETH_SPEED_NUM_50G),
	MODES(56000baseKR4, 56000baseLR4, RTE_ETH_SPEED_NUM_56G),
	MODES(100000baseKR4, 100000baseLR4_ER4, RTE_ETH_SPEED_NUM_100G),
	MODES(100000baseKR2, 100000baseDR2, RTE_ETH_SPEED_NUM_100G),
	MODES(100000baseKR, 100000baseDR, RTE_ETH_SPEED_NUM_100G),
	MODES(200000baseKR4, 200000baseCR4, RTE_ETH_SPEED_NUM_200G),
	MODES(200000baseKR2, 200000baseCR2, RTE_ETH_SPEED_NUM_200G),
	/* DPDK 22.11 has no flag for this speed. */
	MODES(400000baseKR8, 400000baseCR8, SPEED_400000),
	MODES(400000baseKR4, 400000baseCR4, SPEED_400000),
};
/* clang-format on */

static_assert(RTE_DIM(counter_names) == MDV_PORT_COUNTERS, "each counter has a name");
static_assert(MDV_PORT_COUNTERS <= 64, "each counter has a bit");

const char *
mdv_port_counter_name(unsigned int counter)
{
	return counter_names[counter].name;
}

static void
pick_counters(const struct ethtool_gstrings *strings, const struct ethtool_stats *stats,
	      struct mdv_port_counters *counters)
{
	for (unsigned int counter = 0; counter < MDV_PORT_COUNTERS; counter++) {
		for (size_t i = 0; i < strings->len; i++) {
			if (strncmp((const char *)&strings->data[i * ETH_GSTRING_LEN],
				    counter_names[counter].kernel_name, ETH_GSTRING_LEN) != 0)
				continue;
			counters->present |= RTE_BIT64(counter);
			counters->values[counter] = stats->data[i];
			break;
		}
	}
}

/* The names are read each time, since a counter's place depends on the kernel's queues. */
int
mdv_port_counters_read(const struct mdv_adapter *adapter, struct mdv_port_counters *counters)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	int ret = mdv_netdev_ethtool(adapter, &info, "count the counters");
	const size_t room = info.n_stats + SPARE_COUNTERS;
	struct ethtool_gstrings *strings = malloc(sizeof(*strings) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *stats = malloc(sizeof(*stats) + room * sizeof(stats->data[0]));

	if (ret == 0 && (strings == NULL || stats == NULL))
		ret = -ENOMEM;
	if (ret == 0) {
		*strings = (struct ethtool_gstrings){
			.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = info.n_stats};
		*stats = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS, .n_stats = info.n_stats};
		ret = mdv_netdev_ethtool(adapter, strings, "name the counters");
	}
	if (ret == 0)
		ret = mdv_netdev_ethtool(adapter, stats, "read the counters");
	if (ret == 0 && stats->n_stats != strings->len)
		ret = -EAGAIN;
	if (ret == 0)
		pick_counters(strings, stats, counters);
	free(strings);
	free(stats);
	return ret;
}

uint32_t
mdv_speed_capabilities(const struct mdv_adapter *adapter)
{
	/* Three masks follow the settings: supported, advertised, and advertised by the peer. */
	union {
		struct ethtool_link_settings settings;
		uint32_t room[sizeof(struct ethtool_link_settings) / sizeof(uint32_t) +
			      3 * MAX_LINK_MODE_WORDS];
	} reply = {.room = {ETHTOOL_GLINKSETTINGS}};
	const uint32_t *supported = &reply.room[sizeof(reply.settings) / sizeof(uint32_t)];
	uint32_t speeds = 0;

	/* The first answer only gives the number of words, negated. */
	if (mdv_netdev_ethtool(adapter, &reply, "read the link modes") != 0)
		return 0;
	reply.settings.link_mode_masks_nwords = -reply.settings.link_mode_masks_nwords;
	if (mdv_netdev_ethtool(adapter, &reply, "read the link modes") != 0)
		return 0;
	for (unsigned int i = 0; i < RTE_DIM(link_modes); i++)
		for (unsigned int bit = link_modes[i].first; bit <= link_modes[i].last; bit++)
			if ((int)bit / 32 < reply.settings.link_mode_masks_nwords &&
			    (supported[bit / 32] & RTE_BIT32(bit % 32)))
				speeds |= rte_eth_speed_bitflag(link_modes[i].speed,
								RTE_ETH_LINK_FULL_DUPLEX);
	return speeds;
}

int
mdv_flow_ctrl_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
	int ret = mdv_netdev_ethtool(&mdv_port_of(dev)->adapter, &pause, "read the flow control");

	conf->autoneg = pause.autoneg;
	if (pause.rx_pause)
		conf->mode = pause.tx_pause ? RTE_ETH_FC_FULL : RTE_ETH_FC_RX_PAUSE;
	else
		conf->mode = pause.tx_pause ? RTE_ETH_FC_TX_PAUSE : RTE_ETH_FC_NONE;
	return ret;
}

/* The firmware chooses the watermarks and the pause time, so those are only hints. */
int
mdv_flow_ctrl_set(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	struct ethtool_pauseparam pause = {
		.cmd = ETHTOOL_SPAUSEPARAM,
		.rx_pause = conf->mode == RTE_ETH_FC_FULL || conf->mode == RTE_ETH_FC_RX_PAUSE,
		.tx_pause = conf->mode == RTE_ETH_FC_FULL || conf->mode == RTE_ETH_FC_TX_PAUSE,
	};
	struct rte_eth_fc_conf current = {0};
	int ret;

	if (conf->autoneg || conf->mac_ctrl_frame_fwd) {
		MDV_LOG(ERR, "the adapter's flow control has no %s",
			conf->autoneg ? "autoneg" : "mac_ctrl_frame_fwd");
		return -ENOTSUP;
	}
	/* Leaving things as they are needs no privilege. */
	ret = mdv_flow_ctrl_get(dev, &current);
	if (ret != 0 || current.mode == conf->mode)
		return ret;
	return mdv_netdev_ethtool(&mdv_port_of(dev)->adapter, &pause, "set the flow control");
}
