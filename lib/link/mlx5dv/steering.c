/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow rules with which the adapter adds and strips a tunnel's header. */

#include <rte_flow.h>

#include "link/mlx5dv/adapter.h"
#include "link/tunnel_offload.h"

#define STRIPPED_MARK 1

/* The metadata of frames to be wrapped. Each worker has its own rule, since it finds its own path.
 */
static uint32_t
metadata_of(struct rv_link *link)
{
	return 1 + rv_mbuf_link_of(link)->queue;
}

static struct rte_flow_item
match_ends(const struct rv_tunnel *tunnel, struct rte_flow_item_ipv4 *ipv4,
	   struct rte_flow_item_ipv6 *ipv6)
{
	if (!rv_is_ipv6(&tunnel->remote)) {
		ipv4->hdr.src_addr = tunnel->remote.s6_addr32[3];
		ipv4->hdr.dst_addr = tunnel->local.s6_addr32[3];
		return (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = ipv4};
	}
	memcpy(&ipv6->hdr.src_addr, &tunnel->remote, sizeof(tunnel->remote));
	memcpy(&ipv6->hdr.dst_addr, &tunnel->local, sizeof(tunnel->local));
	return (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_IPV6, .spec = ipv6};
}

/* If the rule cannot be created, frames arrive still encapsulated, through the port's filters. */
static void
strip(struct rv_link *link, const struct rv_tunnel *tunnel)
{
	static const struct rte_flow_item_eth eth_mask = {
		.hdr.dst_addr.addr_bytes = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
	static const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
	struct rv_adapter *adapter = rv_adapter_of(link);
	struct rte_flow_item_eth eth = {.hdr.dst_addr = tunnel->mac};
	struct rte_flow_item_vlan vlan = {.hdr.vlan_tci = htobe16(tunnel->vlan)};
	struct rte_flow_item_udp udp = {.hdr.dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT)};
	struct rte_flow_item_vxlan vxlan = {.hdr.vx_vni = htobe32(tunnel->vni << 8)};
	struct rte_flow_item_ipv4 ipv4 = {0};
	struct rte_flow_item_ipv6 ipv6 = {0};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH, .spec = &eth, .mask = &eth_mask},
		{.type = tunnel->vlan ? RTE_FLOW_ITEM_TYPE_VLAN : RTE_FLOW_ITEM_TYPE_VOID,
		 .spec = &vlan},
		match_ends(tunnel, &ipv4, &ipv6),
		{.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
		{.type = RTE_FLOW_ITEM_TYPE_VXLAN, .spec = &vxlan},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_VXLAN_DECAP},
		{RTE_FLOW_ACTION_TYPE_MARK, &(struct rte_flow_action_mark){STRIPPED_MARK}},
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){0}},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};
	uint16_t port = adapter->ethdev.base.port;
	struct rte_flow_error error;

	/* Worker 0 has the only rule, and software RSS passes the frames on. */
	if (adapter->ethdev.base.queue != 0)
		return;
	if (adapter->decap_rule != NULL)
		rte_flow_destroy(port, adapter->decap_rule, &error);
	adapter->decap_rule = rte_flow_create(port, &(struct rte_flow_attr){.ingress = 1}, pattern,
					      actions, &error);
	/* With the rule in place, isolated mode leaves all other tunnels to the kernel. */
	if (adapter->shared_with_kernel)
		rte_flow_isolate(port, adapter->decap_rule != NULL, &error);
}

/* A frame from another worker still has its request for a header, and no header. */
static bool
was_stripped(struct rv_link *link, unsigned int index)
{
	const struct rv_adapter *adapter = rv_adapter_of(link);

	if (link->clock != NULL)
		index = adapter->handed - 1;
	return link->rx_burst->mbufs[index]->ol_flags &
	       (RTE_MBUF_F_RX_FDIR_ID | RTE_MBUF_DYNFLAG_TX_METADATA);
}

/* The new rule is created before the old is destroyed, so no frame leaves without a header. */
static bool
set_header(struct rv_link *link, const struct rv_vxlan_header *header)
{
	struct rv_adapter *adapter = rv_adapter_of(link);
	struct rte_flow_action_raw_encap encap = {.data = (uint8_t *)header->bytes,
						  .size = header->len};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_META,
		 .spec = &(struct rte_flow_item_meta){metadata_of(link)}},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &encap},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};
	uint16_t port = adapter->ethdev.base.port;
	struct rte_flow_error error;
	struct rte_flow *rule;

	if (rte_flow_dynf_metadata_register() != 0)
		return false;
	rule = rte_flow_create(port, &(struct rte_flow_attr){.egress = 1}, pattern, actions,
			       &error);
	if (rule == NULL)
		return false;
	if (adapter->encap_rule != NULL)
		rte_flow_destroy(port, adapter->encap_rule, &error);
	adapter->encap_rule = rule;
	return true;
}

static void
mark(struct rv_link *link)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);
	struct rte_mbuf *mbuf = self->tx[self->tx_count - 1];

	*RTE_FLOW_DYNF_METADATA(mbuf) = metadata_of(link);
	mbuf->ol_flags |= RTE_MBUF_DYNFLAG_TX_METADATA;
}

static void
copy_xstat(struct rv_link *link, const char *name, enum rv_counter counter)
{
	uint16_t port = rv_adapter_of(link)->ethdev.base.port;
	uint64_t id;

	if (rte_eth_xstats_get_id_by_name(port, name, &id) == 0)
		rte_eth_xstats_get_by_id(port, &id, &link->counters[counter], 1);
}

static void
count(struct rv_link *link)
{
	rv_ethdev_count(link);
	if (rv_adapter_of(link)->encap_rule == NULL)
		return;
	copy_xstat(link, "encap_icm_headers", RV_ENCAP_ICM_HEADERS);
	copy_xstat(link, "encap_firmware_headers", RV_ENCAP_FIRMWARE_HEADERS);
}

void
rv_adapter_add_steering(struct rv_adapter *adapter)
{
	static const struct rv_tunnel_offload offload = {strip, was_stripped, set_header, mark};

	adapter->ethdev.base.link.tunnel_offload = &offload;
	if (adapter->ethdev.base.queue == 0)
		adapter->ethdev.base.link.count = count;
}
