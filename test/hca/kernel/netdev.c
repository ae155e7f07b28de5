/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers the socket and ethtool ioctls that name an adapter's network interface. */
#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/netdev.h"
#include "kernel/object.h"

#define LINK_MODE_WORDS 4
#define MODE_400G ETHTOOL_LINK_MODE_400000baseCR4_Full_BIT

/* clang-format off */
#define BY_CAST(way, WAY, cast, CAST)                                \
	{way "_vport_" cast "_packets", COUNT_##WAY##_##CAST##_PACKETS}, \
	{way "_vport_" cast "_bytes", COUNT_##WAY##_##CAST##_BYTES}
/* Those that follow are the physical port's, and a virtual function lacks them. */
#define VPORT_STATISTICS 13

static const struct {
	const char *name;
	enum port_value value;
} statistics[] = {
	{"rx_out_of_buffer", COUNT_RX_OUT_OF_BUFFER},
	BY_CAST("rx", RX, "unicast", UNICAST), BY_CAST("tx", TX, "unicast", UNICAST),
	BY_CAST("rx", RX, "multicast", MULTICAST), BY_CAST("tx", TX, "multicast", MULTICAST),
	BY_CAST("rx", RX, "broadcast", BROADCAST), BY_CAST("tx", TX, "broadcast", BROADCAST),
	[VPORT_STATISTICS] = {"rx_packets_phy", COUNT_RX_WIRE_PACKETS},
	{"rx_bytes_phy", COUNT_RX_WIRE_BYTES},
	{"rx_crc_errors_phy", COUNT_RX_CRC_ERRORS},
	{"rx_oversize_pkts_phy", COUNT_RX_OVERSIZE},
	{"tx_packets_phy", COUNT_TX_PACKETS},
	{"tx_bytes_phy", COUNT_TX_BYTES},
	{"tx_errors_phy", COUNT_TX_DROPPED},
};
/* clang-format on */

static const enum ethtool_link_mode_bit_indices link_modes[] = {
	ETHTOOL_LINK_MODE_Autoneg_BIT,
	ETHTOOL_LINK_MODE_1000baseKX_Full_BIT,
	ETHTOOL_LINK_MODE_10000baseKR_Full_BIT,
	ETHTOOL_LINK_MODE_25000baseCR_Full_BIT,
	ETHTOOL_LINK_MODE_40000baseCR4_Full_BIT,
	ETHTOOL_LINK_MODE_50000baseCR2_Full_BIT,
	ETHTOOL_LINK_MODE_100000baseCR4_Full_BIT,
	ETHTOOL_LINK_MODE_200000baseCR4_Full_BIT,
};

static uint32_t
statistics_count(const struct port *port)
{
	return port_read(port, SET_VIRTUAL_FUNCTION) ? VPORT_STATISTICS : ARRAY_SIZE(statistics);
}

static uint32_t
speed_of(const struct port *port)
{
	return port_link_is_up(port) ? port_read(port, SET_SPEED) : (uint32_t)SPEED_UNKNOWN;
}

static void
get_link_settings(const struct port *port, struct ethtool_link_settings *settings)
{
	bool size_known = settings->link_mode_masks_nwords == LINK_MODE_WORDS;
	/* The supported modes, those advertised, and the peer's. */
	uint32_t masks[3][LINK_MODE_WORDS] = {0};

	*settings = (struct ethtool_link_settings){.cmd = ETHTOOL_GLINKSETTINGS};
	/* The caller learns the size of the masks from a first call that has it wrong. */
	settings->link_mode_masks_nwords = size_known ? LINK_MODE_WORDS : -LINK_MODE_WORDS;
	if (!size_known)
		return;
	settings->speed = speed_of(port);
	settings->duplex = port_link_is_up(port) ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	settings->autoneg = AUTONEG_ENABLE;
	settings->port = PORT_DA;
	for (size_t i = 0; i < ARRAY_SIZE(link_modes); i++)
		masks[0][link_modes[i] / 32] |= 1U << link_modes[i] % 32;
	if (port_read(port, SET_SPEED) >= SPEED_400000)
		masks[0][MODE_400G / 32] |= 1U << MODE_400G % 32;
	memcpy(masks[1], masks[0], sizeof(masks[0]));
	memcpy(settings + 1, masks, sizeof(masks));
}

static void
get_old_settings(const struct port *port, struct ethtool_cmd *settings)
{
	*settings = (struct ethtool_cmd){
		.cmd = ETHTOOL_GSET,
		.supported = SUPPORTED_Autoneg | SUPPORTED_1000baseKX_Full |
			     SUPPORTED_10000baseKR_Full | SUPPORTED_40000baseCR4_Full,
		.duplex = port_link_is_up(port) ? DUPLEX_FULL : DUPLEX_UNKNOWN,
		.autoneg = AUTONEG_ENABLE,
		.port = PORT_DA,
	};
	ethtool_cmd_speed_set(settings, speed_of(port));
}

static void
get_driver_info(const struct port *port, struct ethtool_drvinfo *info)
{
	*info = (struct ethtool_drvinfo){
		.cmd = ETHTOOL_GDRVINFO,
		.driver = "mlx5_core",
		.n_stats = statistics_count(port),
	};
	snprintf(info->fw_version, sizeof(info->fw_version), "%d.%d.%d (%s)", PORT_FIRMWARE_MAJOR,
		 PORT_FIRMWARE_MINOR, PORT_FIRMWARE_PATCH, PORT_BOARD);
	snprintf(info->bus_info, sizeof(info->bus_info), PORT_PCI_ADDRESS, port->index);
}

static void
get_set_sizes(const struct port *port, struct ethtool_sset_info *info)
{
	info->sset_mask &= 1ULL << ETH_SS_STATS;
	if (info->sset_mask)
		info->data[0] = statistics_count(port);
}

static void
get_strings(const struct port *port, struct ethtool_gstrings *strings)
{
	strings->len = strings->string_set == ETH_SS_STATS ? statistics_count(port) : 0;
	for (size_t i = 0; i < strings->len; i++)
		strncpy((char *)strings->data + i * ETH_GSTRING_LEN, statistics[i].name,
			ETH_GSTRING_LEN);
}

static void
get_statistics(const struct port *port, struct ethtool_stats *stats)
{
	stats->n_stats = statistics_count(port);
	for (size_t i = 0; i < stats->n_stats; i++)
		stats->data[i] = port_read(port, statistics[i].value);
}

static int
set_pause(struct port *port, const struct ethtool_pauseparam *pause)
{
	if (!port_read(port, SET_CAP_NET_ADMIN))
		return -EPERM;
	if (port_read(port, SET_VIRTUAL_FUNCTION))
		return -EOPNOTSUPP;
	if (pause->autoneg)
		return -EINVAL;
	port_set(port, SET_RX_PAUSE, pause->rx_pause != 0);
	port_set(port, SET_TX_PAUSE, pause->tx_pause != 0);
	return 0;
}

static int
ethtool(struct port *port, void *request)
{
	switch (*(uint32_t *)request) {
	case ETHTOOL_GLINKSETTINGS:
		get_link_settings(port, request);
		return 0;
	case ETHTOOL_GSET:
		get_old_settings(port, request);
		return 0;
	case ETHTOOL_GLINK:
		((struct ethtool_value *)request)->data = port_link_is_up(port);
		return 0;
	case ETHTOOL_GDRVINFO:
		get_driver_info(port, request);
		return 0;
	case ETHTOOL_GSSET_INFO:
		get_set_sizes(port, request);
		return 0;
	case ETHTOOL_GSTRINGS:
		get_strings(port, request);
		return 0;
	case ETHTOOL_GSTATS:
		get_statistics(port, request);
		return 0;
	case ETHTOOL_GPAUSEPARAM:
		*(struct ethtool_pauseparam *)request =
			(struct ethtool_pauseparam){.cmd = ETHTOOL_GPAUSEPARAM,
						    .rx_pause = port_read(port, SET_RX_PAUSE),
						    .tx_pause = port_read(port, SET_TX_PAUSE)};
		return 0;
	case ETHTOOL_SPAUSEPARAM:
		return set_pause(port, request);
	default:
		return -EOPNOTSUPP;
	}
}

static int
change(struct port *port, unsigned long request, const struct ifreq *ifr)
{
	if (!port_read(port, SET_CAP_NET_ADMIN))
		return -EPERM;
	if (request == SIOCSIFFLAGS) {
		port_set(port, SET_UP, !!(ifr->ifr_flags & IFF_UP));
		return 0;
	}
	if (ifr->ifr_mtu < ETH_MIN_MTU || ifr->ifr_mtu > PORT_MAX_MTU)
		return -EINVAL;
	port_set(port, SET_MTU, ifr->ifr_mtu);
	return 0;
}

struct port *
netdev_port(unsigned int index)
{
	unsigned int position = index - NETDEV_FIRST_INDEX;
	struct port *port;

	if (position >= 2 * PORT_COUNT || !getenv(PORT_DIRECTORY_VARIABLE))
		return NULL;
	port = port_get(position % PORT_COUNT);
	return position < PORT_COUNT || port_read(port, SET_BONDED) ? port : NULL;
}

/* The bonds are numbered after the adapters' own interfaces. */
unsigned int
netdev_index(const char *name)
{
	int own = port_index_in(name, PORT_NETDEV_PREFIX),
	    bond = port_index_in(name, PORT_BOND_PREFIX);
	unsigned int index = NETDEV_FIRST_INDEX + (bond >= 0 ? PORT_COUNT + bond : own);

	return netdev_port(index) ? index : 0;
}

void
netdev_name(unsigned int index, char name[IF_NAMESIZE])
{
	unsigned int position = index - NETDEV_FIRST_INDEX;

	snprintf(name, IF_NAMESIZE, "%s%u",
		 position < PORT_COUNT ? PORT_NETDEV_PREFIX : PORT_BOND_PREFIX,
		 position % PORT_COUNT);
}

bool
netdev_knows_request(unsigned long request)
{
	return request == SIOCGIFINDEX || request == SIOCGIFHWADDR || request == SIOCGIFMTU ||
	       request == SIOCSIFMTU || request == SIOCGIFFLAGS || request == SIOCSIFFLAGS ||
	       request == SIOCETHTOOL;
}

int
netdev_ioctl(struct port *port, unsigned long request, struct ifreq *ifr)
{
	if (port_read(port, SET_REMOVED))
		return -ENODEV;
	switch (request) {
	case SIOCGIFINDEX:
		ifr->ifr_ifindex = netdev_index(ifr->ifr_name);
		return 0;
	case SIOCGIFHWADDR:
		ifr->ifr_hwaddr.sa_family = ARPHRD_ETHER;
		port_mac(port, (uint8_t *)ifr->ifr_hwaddr.sa_data);
		return 0;
	case SIOCGIFMTU:
		ifr->ifr_mtu = port_read(port, SET_MTU);
		return 0;
	case SIOCGIFFLAGS:
		ifr->ifr_flags = IFF_BROADCAST | IFF_MULTICAST |
				 (port_read(port, SET_UP) ? IFF_UP : 0) |
				 (port_link_is_up(port) ? IFF_RUNNING : 0);
		return 0;
	case SIOCETHTOOL:
		/* A bond knows its link, but has no counters and no flow control. */
		if (netdev_index(ifr->ifr_name) >= NETDEV_FIRST_INDEX + PORT_COUNT &&
		    *(uint32_t *)ifr->ifr_data != ETHTOOL_GSET &&
		    *(uint32_t *)ifr->ifr_data != ETHTOOL_GLINKSETTINGS &&
		    *(uint32_t *)ifr->ifr_data != ETHTOOL_GLINK)
			return -EOPNOTSUPP;
		return ethtool(port, ifr->ifr_data);
	default:
		return change(port, request, ifr);
	}
}
