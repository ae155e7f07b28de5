/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the specs of ibv_create_flow() into a root rule. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>

#include "device/queue.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

/* IB_FLOW_SPEC_SUPPORT_LAYERS in the kernel. */
#define MAX_SPECS 10

union filter {
	struct ib_uverbs_flow_eth_filter eth;
	struct ib_uverbs_flow_ipv4_filter ipv4;
	struct ib_uverbs_flow_ipv6_filter ipv6;
	struct ib_uverbs_flow_tcp_udp_filter ports;
	struct ib_uverbs_flow_tunnel_filter tunnel;
};

/* Lays out one half of a spec: its value, or its mask. */
static void
put_filter(struct match *match, uint32_t type, const union filter *filter)
{
	bool inner = type & IBV_FLOW_SPEC_INNER;
	uint8_t *part = match->bytes + (inner ? MATCH_INNER : MATCH_OUTER) / 8;

	switch (type & ~IBV_FLOW_SPEC_INNER) {
	case IBV_FLOW_SPEC_ETH:
		memcpy(part + FIELD_BIT(MATCH_DMAC_HIGH) / 8, filter->eth.dst_mac, ETH_ALEN);
		memcpy(part + FIELD_BIT(MATCH_SMAC_HIGH) / 8, filter->eth.src_mac, ETH_ALEN);
		field_put(part, MATCH_ETHERTYPE, be16toh(filter->eth.ether_type));
		field_put(part, MATCH_VLAN, be16toh(filter->eth.vlan_tag));
		break;
	case IBV_FLOW_SPEC_IPV4:
	case IBV_FLOW_SPEC_IPV4_EXT:
		field_put(part, MATCH_SOURCE_IPV4, be32toh(filter->ipv4.src_ip));
		field_put(part, MATCH_DESTINATION_IPV4, be32toh(filter->ipv4.dst_ip));
		field_put(part, MATCH_TOS, filter->ipv4.tos);
		break;
	case IBV_FLOW_SPEC_IPV6:
		memcpy(part + FIELD_BIT(MATCH_SOURCE_HIGH) / 8, filter->ipv6.src_ip,
		       sizeof(struct in6_addr));
		memcpy(part + FIELD_BIT(MATCH_DESTINATION_HIGH) / 8, filter->ipv6.dst_ip,
		       sizeof(struct in6_addr));
		field_put(part, MATCH_TOS, filter->ipv6.traffic_class);
		field_put(match, inner ? MATCH_INNER_FLOW_LABEL : MATCH_OUTER_FLOW_LABEL,
			  be32toh(filter->ipv6.flow_label));
		break;
	case IBV_FLOW_SPEC_VXLAN_TUNNEL:
		field_put(match, MATCH_VNI, be32toh(filter->tunnel.tunnel_id));
		break;
	default:
		field_put(part,
			  (type & ~IBV_FLOW_SPEC_INNER) == IBV_FLOW_SPEC_TCP ? MATCH_TCP_PORTS :
									       MATCH_UDP_PORTS,
			  (uint32_t)be16toh(filter->ports.src_port) << 16 |
				  be16toh(filter->ports.dst_port));
	}
}

static unsigned int
field_of_spec(uint32_t type, enum match_field field)
{
	return FIELD_IN(type & IBV_FLOW_SPEC_INNER ? MATCH_INNER : MATCH_OUTER, field);
}

static void
require(struct rule *rule, uint32_t type, enum match_field field, uint64_t value)
{
	field_put(&rule->mask, field_of_spec(type, field), UINT64_MAX);
	field_put(&rule->value, field_of_spec(type, field), value);
}

/* Two specs may name the IP protocol only if they agree. */
static int
require_protocol(struct rule *rule, uint32_t type, uint8_t value, uint8_t mask)
{
	unsigned int field = field_of_spec(type, MATCH_PROTOCOL);

	if (!mask)
		return 0;
	if (field_get(&rule->mask, field) &&
	    (field_get(&rule->mask, field) != mask || field_get(&rule->value, field) != value))
		return -EINVAL;
	field_put(&rule->mask, field, mask);
	field_put(&rule->value, field, value);
	return 0;
}

/* A spec also asks that the packet has its header. */
static int
require_header(struct call *call, struct rule *rule, uint32_t type, const union filter *value,
	       const union filter *mask)
{
	switch (type & ~IBV_FLOW_SPEC_INNER) {
	case IBV_FLOW_SPEC_ETH:
		if (mask->eth.vlan_tag)
			require(rule, type, MATCH_CVLAN, 1);
		return 0;
	case IBV_FLOW_SPEC_IPV4:
	case IBV_FLOW_SPEC_IPV4_EXT:
		if (mask->ipv4.ttl || mask->ipv4.flags)
			return -EOPNOTSUPP;
		require(rule, type, MATCH_IP_VERSION, 4);
		return require_protocol(rule, type, value->ipv4.proto, mask->ipv4.proto);
	case IBV_FLOW_SPEC_IPV6:
		if (be32toh(value->ipv6.flow_label | mask->ipv6.flow_label) >>
		    FIELD_WIDTH(MATCH_OUTER_FLOW_LABEL))
			return -EINVAL;
		if (mask->ipv6.hop_limit)
			return -EOPNOTSUPP;
		require(rule, type, MATCH_IP_VERSION, 6);
		return require_protocol(rule, type, value->ipv6.next_hdr, mask->ipv6.next_hdr);
	case IBV_FLOW_SPEC_TCP:
		return require_protocol(rule, type, IPPROTO_TCP, UINT8_MAX);
	case IBV_FLOW_SPEC_UDP:
		return require_protocol(rule, type, IPPROTO_UDP, UINT8_MAX);
	case IBV_FLOW_SPEC_VXLAN_TUNNEL:
		return be32toh(value->tunnel.tunnel_id | mask->tunnel.tunnel_id) >>
				       FIELD_WIDTH(MATCH_VNI) ?
			       -EINVAL :
			       0;
	case IBV_FLOW_SPEC_ESP:
		return -EOPNOTSUPP;
	default:
		return call_unknown(call, "a type of flow spec");
	}
}

/* An EtherType beside an IP spec has to be whole, and the one of that version of IP. */
static bool
ethertype_fits(const struct rule *rule, uint32_t type)
{
	uint64_t mask = field_get(&rule->mask, field_of_spec(type, MATCH_ETHERTYPE));
	uint64_t value = field_get(&rule->value, field_of_spec(type, MATCH_ETHERTYPE));
	uint64_t version = field_get(&rule->value, field_of_spec(type, MATCH_IP_VERSION));

	return !mask || !version ||
	       (mask == UINT16_MAX && (value == (version == 4 ? ETH_P_IP : ETH_P_IPV6) ||
				       value == ETH_P_MPLS_UC || value == ETH_P_MPLS_MC));
}

static int
add_spec(struct call *call, struct rule *rule, const struct ib_uverbs_flow_spec_hdr *header,
	 const uint8_t *body)
{
	size_t half = (header->size - sizeof(*header)) / 2;
	union filter value, mask;
	int ret;

	if (header->type == IBV_FLOW_SPEC_ACTION_DROP) {
		rule->drops = true;
		return 0;
	}
	if (header->type == IBV_FLOW_SPEC_ACTION_TAG) {
		memcpy(&rule->tag, body, sizeof(rule->tag));
		return rule->tag >> FIELD_WIDTH(CQE_QUEUE_OR_TAG) ? -EINVAL : 0;
	}
	if (half > sizeof(value))
		return -EINVAL;
	memset(&value, 0, sizeof(value));
	memset(&mask, 0, sizeof(mask));
	memcpy(&value, body, half);
	memcpy(&mask, body + half, half);
	ret = require_header(call, rule, header->type, &value, &mask);
	if (ret == 0) {
		put_filter(&rule->value, header->type, &value);
		put_filter(&rule->mask, header->type, &mask);
	}
	return ret;
}

static int
add_specs(struct call *call, struct rule *rule, unsigned int count, const uint8_t *specs,
	  size_t len)
{
	struct ib_uverbs_flow_spec_hdr header;
	int ret = 0;

	for (; count && ret == 0; count--, specs += header.size, len -= header.size) {
		if (len < sizeof(header))
			return -EINVAL;
		memcpy(&header, specs, sizeof(header));
		if (header.size < sizeof(header) || header.size > len)
			return -EINVAL;
		ret = add_spec(call, rule, &header, specs + sizeof(header));
	}
	if (ret == 0 && (!ethertype_fits(rule, 0) || !ethertype_fits(rule, IBV_FLOW_SPEC_INNER)))
		return -EINVAL;
	return ret;
}

static int
check_attributes(struct call *call, const struct ib_uverbs_flow_attr *attr)
{
	const uint32_t flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP | IBV_FLOW_ATTR_FLAGS_EGRESS;
	bool leftovers =
		attr->type == IBV_FLOW_ATTR_ALL_DEFAULT || attr->type == IBV_FLOW_ATTR_MC_DEFAULT;

	if (attr->flags & ~flags || (attr->flags && leftovers) || attr->num_of_specs > MAX_SPECS ||
	    !port_has_number(call->port, attr->port) ||
	    (port_read(call->port, SET_SWITCHDEV) && attr->port < VERBS_PORT_OF_VF))
		return -EINVAL;
	if (attr->priority >= PRIORITY_MULTICAST)
		return -ENOMEM;
	if (attr->type > IBV_FLOW_ATTR_SNIFFER)
		return -EOPNOTSUPP;
	if (attr->flags || attr->type == IBV_FLOW_ATTR_SNIFFER)
		return call_unknown(call, "egress, don't-trap and sniffer flows of plain verbs");
	return 0;
}

/* The kernel looks only at the first spec. */
static bool
is_multicast(const struct rule *rule, const uint8_t *first_spec)
{
	uint32_t type;

	memcpy(&type, first_spec, sizeof(type));
	if (type == IBV_FLOW_SPEC_IPV4 || type == IBV_FLOW_SPEC_IPV4_EXT)
		return IN_MULTICAST(field_get(&rule->value, MATCH_DESTINATION_IPV4));
	return type == IBV_FLOW_SPEC_ETH && field_get(&rule->value, MATCH_MULTICAST);
}

/* In switchdev mode a flow takes only what came through the vport that its port represents. */
static void
require_source(struct rule *rule, const struct port *port, bool uplink)
{
	if (!port_read(port, SET_SWITCHDEV))
		return;
	if (port_read(port, SET_ESWITCH_METADATA)) {
		field_put(&rule->mask, MATCH_REG_C0, REG_C0_MASK);
		field_put(&rule->value, MATCH_REG_C0, uplink ? REG_C0_UPLINK : REG_C0_OTHER_VPORT);
	} else {
		require(rule, 0, MATCH_SOURCE_VPORT, uplink ? VPORT_UPLINK : VPORT_OTHER);
	}
}

static int
fill_rule(struct call *call, struct rule *rule, const struct ib_uverbs_flow_attr *attr,
	  const uint8_t *specs, size_t len)
{
	int ret;

	require_source(rule, call->port, attr->port == VERBS_PORT_OF_UPLINK);
	/* The kernel gives a rule for leftovers its own specs, in place of the program's. */
	if (attr->type != IBV_FLOW_ATTR_NORMAL) {
		rule->priority = PRIORITY_LEFTOVERS;
		if (attr->type == IBV_FLOW_ATTR_MC_DEFAULT)
			require(rule, 0, MATCH_MULTICAST, 1);
		return 0;
	}
	ret = add_specs(call, rule, attr->num_of_specs, specs, len);
	rule->priority = ret == 0 && attr->num_of_specs && is_multicast(rule, specs) ?
				 PRIORITY_MULTICAST :
				 attr->priority;
	return ret;
}

int
uverbs_create_flow(struct call *call)
{
	struct ib_uverbs_create_flow_resp reply = {0};
	struct ib_uverbs_create_flow request;
	size_t len;
	const uint8_t *command = call_data(call, UVERBS_ATTR_CORE_IN, &len);
	struct rule *rule;
	struct qp *qp;
	int ret;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	qp = call_object_by_handle(call, request.qp_handle, KIND_QP);
	if (!port_read(call->port, SET_CAP_NET_RAW))
		return -EPERM;
	if (request.comp_mask || !qp || !qp_receives(qp))
		return -EINVAL;
	ret = check_attributes(call, &request.flow_attr);
	if (ret)
		return ret;
	rule = call_create(call, KIND_RULE, sizeof(*rule));
	if (!rule)
		return -ENOMEM;
	object_use(rule, qp);
	rule->qp = &qp->object;
	ret = fill_rule(call, rule, &request.flow_attr, command + sizeof(request),
			len - sizeof(request));
	if (ret == 0)
		ret = root_add(rule);
	if (ret) {
		object_destroy(rule);
		return ret;
	}
	reply.flow_handle = rule->object.handle;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}
