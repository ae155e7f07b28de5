/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes frames from the kernel by their destination: the MAC, multicast and promiscuous filters. */

#include <netinet/in.h>
#include <stdlib.h>

#include "log.h"
#include "port.h"

#define ALL_BITS UINT64_C(0xffffffffffff)
#define GROUP_BIT UINT64_C(0x010000000000)
#define MAC_FIELD MDV_FIELD(0, 48)
#define VLAN_ID_MASK 0xfff

/* In place of a VLAN ID. */
enum {
	ANY_VLAN = -1,
	UNTAGGED = -2,
};

struct mdv_filter {
	LIST_ENTRY(mdv_filter) link;
	uint64_t mac;
	uint64_t mask;
	int vlan;
	bool wanted;
	struct mdv_rule rules[2]; /* With a UDP port, one for each IP version. */
};

static void
remove_filter(struct mdv_port *port, struct mdv_filter *filter)
{
	for (unsigned int i = 0; i < RTE_DIM(filter->rules); i++)
		mdv_rule_withdraw(port, &filter->rules[i]);
	LIST_REMOVE(filter, link);
	free(filter);
}

static int
install_rule(struct mdv_port *port, struct mdv_filter *filter, unsigned int ip_version)
{
	struct mdv_rule_spec spec = {
		.domain = MDV_DOMAIN_RX,
		.level = MDV_ROOT_LEVEL,
		.priority = MDV_FILTER_PRIORITY,
		.actions = {.fate = MDV_FATE_QUEUES, .rss = port->rss},
	};
	const char *cause;
	int ret;

	mdv_match_add(&spec.match, MDV_MATCH_DST_MAC, filter->mac, filter->mask);
	if (filter->vlan != ANY_VLAN)
		mdv_match_require(&spec.match, MDV_MATCH_HAS_VLAN, filter->vlan != UNTAGGED);
	if (filter->vlan >= 0)
		mdv_match_add(&spec.match, MDV_MATCH_VLAN_TCI, filter->vlan, VLAN_ID_MASK);
	if (ip_version != 0) {
		mdv_match_require_ip(&spec.match, MDV_MATCH_OUTER, ip_version);
		mdv_match_require(&spec.match, MDV_MATCH_IP_PROTOCOL, IPPROTO_UDP);
		mdv_match_require(&spec.match, MDV_MATCH_UDP_DST_PORT, port->filters.udp_port);
	}
	ret = mdv_rule_install(port, &filter->rules[ip_version == 6], &spec, NULL, &cause);
	if (ret != 0)
		MDV_LOG(ERR, "%s: cannot add a receive filter: %s: %s", port->adapter.name, cause,
			strerror(-ret));
	return ret;
}

static int
want_on_vlan(struct mdv_port *port, uint64_t mac, uint64_t mask, int vlan)
{
	struct mdv_filter *filter;
	int ret;

	LIST_FOREACH(filter, &port->filters.installed, link) {
		if (filter->mac == mac && filter->mask == mask && filter->vlan == vlan) {
			filter->wanted = true;
			return 0;
		}
	}
	filter = malloc(sizeof(*filter));
	if (filter == NULL)
		return -ENOMEM;
	*filter = (struct mdv_filter){.mac = mac, .mask = mask, .vlan = vlan, .wanted = true};
	LIST_INSERT_HEAD(&port->filters.installed, filter, link);
	ret = install_rule(port, filter, port->filters.udp_port != 0 ? 4 : 0);
	if (ret == 0 && port->filters.udp_port != 0)
		ret = install_rule(port, filter, 6);
	if (ret != 0)
		remove_filter(port, filter);
	return ret;
}

/* A frame with VLAN ID 0 has only a priority, and counts as untagged. */
static int
want(struct mdv_port *port, uint64_t mac, uint64_t mask)
{
	const struct mdv_filter_settings *settings = &port->filters.settings;
	int ret;

	if (!settings->vlan_filter)
		return want_on_vlan(port, mac, mask, ANY_VLAN);
	ret = want_on_vlan(port, mac, mask, UNTAGGED);
	if (ret == 0)
		ret = want_on_vlan(port, mac, mask, 0);
	for (unsigned int i = 0; i < RTE_DIM(settings->vlans) && ret == 0; i++)
		if (settings->vlans[i] != 0)
			ret = want_on_vlan(port, mac, mask, settings->vlans[i]);
	return ret;
}

static int
want_each(struct mdv_port *port, const struct rte_ether_addr *macs, unsigned int count)
{
	int ret = 0;

	for (unsigned int i = 0; i < count && ret == 0; i++)
		if (!rte_is_zero_ether_addr(&macs[i]))
			ret = want(port, mdv_field_get(&macs[i], MAC_FIELD), ALL_BITS);
	return ret;
}

static int
want_all(struct mdv_port *port)
{
	const struct mdv_filter_settings *settings = &port->filters.settings;
	int ret;

	if (!port->filters.active || settings->isolated || port->dev->data->nb_rx_queues == 0)
		return 0;
	if (settings->promiscuous)
		return want_on_vlan(port, 0, 0, ANY_VLAN);
	ret = want_each(port, settings->macs, RTE_DIM(settings->macs));
	if (ret != 0)
		return ret;
	if (settings->all_multicast)
		return want(port, GROUP_BIT, GROUP_BIT);
	ret = want(port, ALL_BITS, ALL_BITS);
	return ret != 0 ? ret : want_each(port, settings->multicast, RTE_DIM(settings->multicast));
}

/* Adds before it removes, so that a frame which both settings take is never missed. */
static int
apply(struct mdv_port *port)
{
	struct mdv_filter *filter, *next;
	int ret;

	LIST_FOREACH(filter, &port->filters.installed, link)
		filter->wanted = false;
	ret = want_all(port);
	for (filter = LIST_FIRST(&port->filters.installed); filter != NULL && ret == 0;
	     filter = next) {
		next = LIST_NEXT(filter, link);
		if (!filter->wanted)
			remove_filter(port, filter);
	}
	return ret;
}

/* A failure leaves the old settings in force. */
static int
change(struct mdv_port *port, const struct mdv_filter_settings *settings)
{
	struct mdv_filter_settings old = port->filters.settings;
	int ret;

	port->filters.settings = *settings;
	ret = apply(port);
	if (ret != 0) {
		port->filters.settings = old;
		apply(port);
	}
	return ret;
}

int
mdv_filters_set_active(struct mdv_port *port, bool active)
{
	port->filters.active = active;
	return apply(port);
}

int
mdv_filters_isolate(struct mdv_port *port, bool isolated)
{
	struct mdv_filter_settings settings = port->filters.settings;

	settings.isolated = isolated;
	return change(port, &settings);
}

static int
set_promiscuous(struct rte_eth_dev *dev, bool on)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;

	settings.promiscuous = on;
	return change(mdv_port_of(dev), &settings);
}

int
mdv_promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_promiscuous(dev, true);
}

int
mdv_promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_promiscuous(dev, false);
}

static int
set_all_multicast(struct rte_eth_dev *dev, bool on)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;

	settings.all_multicast = on;
	return change(mdv_port_of(dev), &settings);
}

int
mdv_allmulticast_enable(struct rte_eth_dev *dev)
{
	return set_all_multicast(dev, true);
}

int
mdv_allmulticast_disable(struct rte_eth_dev *dev)
{
	return set_all_multicast(dev, false);
}

int
mdv_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		 uint32_t pool __rte_unused)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;

	settings.macs[index] = *mac;
	return change(mdv_port_of(dev), &settings);
}

/* The kernel interface keeps its own MAC address, and receives the frames for it again. */
int
mdv_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return mdv_mac_addr_add(dev, mac, 0, 0);
}

void
mdv_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	mdv_mac_addr_add(dev, &(struct rte_ether_addr){0}, index, 0);
}

int
mdv_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;

	if (count > RTE_DIM(settings.multicast))
		return -ENOSPC;
	memset(settings.multicast, 0, sizeof(settings.multicast));
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&list[i]))
			return -EINVAL;
		settings.multicast[i] = list[i];
	}
	return change(mdv_port_of(dev), &settings);
}

int
mdv_vlan_filter_update(struct rte_eth_dev *dev)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;

	settings.vlan_filter = dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	return change(mdv_port_of(dev), &settings);
}

static uint16_t *
find_vlan(struct mdv_filter_settings *settings, uint16_t id)
{
	for (unsigned int i = 0; i < RTE_DIM(settings->vlans); i++)
		if (settings->vlans[i] == id)
			return &settings->vlans[i];
	return NULL;
}

int
mdv_vlan_filter_set(struct rte_eth_dev *dev, uint16_t id, int on)
{
	struct mdv_filter_settings settings = mdv_port_of(dev)->filters.settings;
	uint16_t *entry = find_vlan(&settings, id);

	if (id == 0 || (entry != NULL) == (on != 0))
		return 0;
	if (entry == NULL)
		entry = find_vlan(&settings, 0);
	if (entry == NULL) {
		MDV_LOG(ERR, "the filter holds at most %u VLANs", MDV_MAX_VLANS);
		return -ENOSPC;
	}
	*entry = on ? id : 0;
	return change(mdv_port_of(dev), &settings);
}
