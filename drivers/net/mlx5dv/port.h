/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's state, and the ethdev operations that do not concern a single queue. */

#ifndef MDV_PORT_H
#define MDV_PORT_H

#include <ethdev_driver.h>

#include "adapter.h"
#include "counters.h"
#include "devargs.h"
#include "device_memory.h"
#include "ethtool.h"
#include "flow.h"
#include "mr.h"
#include "offload.h"

#define MDV_MAX_QUEUES 256
#define MDV_MAX_MAC_ADDRS 32
#define MDV_MAX_MULTICAST_ADDRS 128
#define MDV_MAX_VLANS 128
/* The kernel's limit on ConnectX. */
#define MDV_MAX_MTU 9978
/* What a frame may have beyond the MTU: the Ethernet header and two tags. */
#define MDV_FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)

/* Unused addresses and VLAN IDs are zero. */
struct mdv_filter_settings {
	bool isolated;
	bool promiscuous;
	bool all_multicast;
	bool vlan_filter;
	uint16_t vlans[MDV_MAX_VLANS];
	struct rte_ether_addr macs[MDV_MAX_MAC_ADDRS];
	struct rte_ether_addr multicast[MDV_MAX_MULTICAST_ADDRS];
};

/* The traffic that the port takes from the kernel when no flow rule says otherwise. */
struct mdv_filters {
	bool active;
	uint16_t udp_port;
	struct mdv_filter_settings settings;
	LIST_HEAD(, mdv_filter) installed;
};

struct mdv_totals {
	uint64_t rx[MDV_RX_COUNTERS];
	uint64_t tx[MDV_TX_COUNTERS];
};

struct mdv_port {
	struct rte_eth_dev *dev;
	struct mdv_devargs args;
	struct mdv_adapter adapter;
	struct mdv_offloads offloads;
	uint32_t speeds; /* RTE_ETH_LINK_SPEED_* */
	uint32_t ifindex;
	struct mdv_mr_table mrs;
	struct mdv_device_memory device_memory;
	struct mdv_steering steering;
	struct mdv_filters filters;
	struct mdv_rss rss;
	struct rte_intr_handle *events;
	atomic_bool removed;
	pthread_mutex_t link_lock;
	struct rte_eth_link reported_link; /* The last state that callbacks were told of. */
	struct mdv_totals released;	   /* Counts of queues that no longer exist. */
	atomic_uint_least64_t missed;
	uint64_t missed_at_reset;
	struct mdv_port_counters counters_at_reset;
};

static inline struct mdv_port *
mdv_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

/* ethdev.c */
extern const struct eth_dev_ops mdv_dev_ops;
int mdv_dev_stop(struct rte_eth_dev *dev);

/* probe.c */
int mdv_dev_close(struct rte_eth_dev *dev);

/* link.c */
int mdv_events_start(struct mdv_port *port);
void mdv_events_stop(struct mdv_port *port);
int mdv_link_update(struct rte_eth_dev *dev, int wait);
int mdv_link_set_up(struct rte_eth_dev *dev);
int mdv_link_set_down(struct rte_eth_dev *dev);
int mdv_is_removed(struct rte_eth_dev *dev);

/* filter.c */
int mdv_filters_set_active(struct mdv_port *port, bool active);
int mdv_filters_isolate(struct mdv_port *port, bool isolated);
int mdv_promiscuous_enable(struct rte_eth_dev *dev);
int mdv_promiscuous_disable(struct rte_eth_dev *dev);
int mdv_allmulticast_enable(struct rte_eth_dev *dev);
int mdv_allmulticast_disable(struct rte_eth_dev *dev);
int mdv_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac);
int mdv_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		     uint32_t pool);
void mdv_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);
int mdv_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count);
/* Turns the VLAN filter on or off, as the port's offloads say. */
int mdv_vlan_filter_update(struct rte_eth_dev *dev);
int mdv_vlan_filter_set(struct rte_eth_dev *dev, uint16_t id, int on);

/* rss.c */
int mdv_rss_configure(struct mdv_port *port);
int mdv_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int mdv_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int mdv_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size);
int mdv_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size);

/* stats.c */
int mdv_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
int mdv_stats_reset(struct rte_eth_dev *dev);
int mdv_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size);
int mdv_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			 unsigned int size);

#endif
