/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the specs of ibv_create_flow() into a root rule. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>

#include "device/queue.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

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
		field_put(part, MATCH_PROTOCOL, filter->ipv4.proto);
		field_put(part, MATCH_TOS, filter->ipv4.tos);
		break;
	case IBV_FLOW_SPEC_IPV6:
		memcpy(part + FIELD_BIT(MATCH_SOURCE_HIGH) / 8, filter->ipv6.src_ip,
		       sizeof(struct in6_addr));
		memcpy(part + FIELD_BIT(MATCH_DESTINATION_HIGH) / 8, filter->ipv6.dst_ip,
		       sizeof(struct in6_addr));
		field_put(part, MATCH_PROTOCOL, filter->ipv6.next_hdr);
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

static int
require(struct rule *rule, uint32_t type, enum match_field field, uint64_t value)
{
	unsigned int where =
		FIELD_IN(type & IBV_FLOW_SPEC_INNER ? MATCH_INNER : MATCH_OUTER, field);

	field_put(&rule->mask, where, UINT64_MAX);
	field_put(&rule->value, where, value);
	return field_get(&rule->value, where) == value ? 0 : -EINVAL;
}

/* A spec also asks that the packet has its header. */
static int
require_header(struct call *call, struct rule *rule, uint32_t type, const union filter *mask)
{
	switch (type & ~IBV_FLOW_SPEC_INNER) {
	case IBV_FLOW_SPEC_ETH:
		return mask->eth.vlan_tag ? require(rule, type, MATCH_CVLAN, 1) : 0;
	case IBV_FLOW_SPEC_IPV4:
	case IBV_FLOW_SPEC_IPV4_EXT:
		if (mask->ipv4.ttl || mask->ipv4.flags)
			return -EOPNOTSUPP;
		return require(rule, type, MATCH_IP_VERSION, 4);
	case IBV_FLOW_SPEC_IPV6:
		return mask->ipv6.hop_limit ? -EOPNOTSUPP :
					      require(rule, type, MATCH_IP_VERSION, 6);
	case IBV_FLOW_SPEC_TCP:
		return require(rule, type, MATCH_PROTOCOL, IPPROTO_TCP);
	case IBV_FLOW_SPEC_UDP:
		return require(rule, type, MATCH_PROTOCOL, IPPROTO_UDP);
	case IBV_FLOW_SPEC_VXLAN_TUNNEL:
		return 0;
	default:
		return call_unknown(call, "a type of flow spec");
	}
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
	ret = require_header(call, rule, header->type, &mask);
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
	return ret;
}

static int
place_rule(struct call *call, struct rule *rule, const struct ib_uverbs_flow_attr *attr)
{
	if (attr->flags || attr->type == IBV_FLOW_ATTR_SNIFFER)
		return call_unknown(call, "egress, don't-trap and sniffer flows of plain verbs");
	if (attr->priority >= PRIORITY_MULTICAST)
		return -ENOMEM;
	rule->priority = attr->type == IBV_FLOW_ATTR_NORMAL ? attr->priority : PRIORITY_LEFTOVERS;
	return attr->type == IBV_FLOW_ATTR_MC_DEFAULT ? require(rule, 0, MATCH_MULTICAST, 1) : 0;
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
	if (!qp || !qp_receives(qp) || request.flow_attr.port != 1)
		return -EINVAL;
	rule = call_create(call, KIND_RULE, sizeof(*rule));
	if (!rule)
		return -ENOMEM;
	object_use(rule, qp);
	rule->qp = &qp->object;
	ret = place_rule(call, rule, &request.flow_attr);
	if (ret == 0)
		ret = add_specs(call, rule, request.flow_attr.num_of_specs,
				command + sizeof(request), len - sizeof(request));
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
