/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates a list of rte_flow actions, and checks that the adapter can do them together. */

#include "port.h"

#define INNER_LEVEL 2
#define TAGGED_ETHER_LEN (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define SHORTEST_VXLAN (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + RTE_ETHER_VXLAN_HLEN)

struct parser {
	const struct mdv_port *port;
	struct mdv_rule_spec *spec;
	struct mdv_actions *actions;
	bool ingress;
	enum rte_flow_item_type tunnel;
};

static const char *
set_fate(struct parser *parser, enum mdv_fate fate)
{
	if (parser->actions->fate != MDV_FATE_WIRE)
		return "a rule takes only one of queue, rss, drop and jump";
	parser->actions->fate = fate;
	return NULL;
}

static const char *
set_queues(struct parser *parser, const uint16_t *queues, uint32_t count)
{
	if (!parser->ingress)
		return "only ingress rules can deliver to queues";
	if (count > parser->port->adapter.reta_size)
		return "too many queues for the redirection table";
	for (unsigned int i = 0; i < MDV_RETA_SIZE; i++) {
		parser->actions->rss.reta[i] = queues[i % count];
		if (queues[i % count] >= parser->port->dev->data->nb_rx_queues)
			return "the port has no such receive queue";
	}
	return set_fate(parser, MDV_FATE_QUEUES);
}

/* What the action leaves out is taken from the port. */
static const char *
add_rss(struct parser *parser, const struct rte_flow_action_rss *conf)
{
	struct mdv_rss *rss = &parser->actions->rss;
	const char *problem;

	if (conf->level > INNER_LEVEL)
		return "only the headers inside one tunnel can be hashed, at level 2";
	if (conf->level == INNER_LEVEL && parser->tunnel == RTE_FLOW_ITEM_TYPE_END)
		return "hashing inner headers needs a vxlan, gre or geneve item in the pattern";
	if (conf->types & ~MDV_RSS_TYPES)
		return "only both IP addresses, with or without both TCP or UDP ports, can be hashed";
	if (conf->key_len != 0 && (conf->key_len != MDV_RSS_KEY_BYTES || conf->key == NULL))
		return "an RSS key has 40 bytes";
	*rss = parser->port->rss;
	if (conf->types != 0 || rss->types == 0)
		rss->types = conf->types != 0 ? conf->types : MDV_RSS_IPV4 | MDV_RSS_IPV6;
	rss->inner = conf->level == INNER_LEVEL;
	problem = mdv_rss_set_key(rss, conf->func, conf->key_len != 0 ? conf->key : NULL);
	if (problem != NULL)
		return problem;
	if (conf->queue_num == 0 || conf->queue == NULL)
		return set_queues(parser, parser->port->rss.reta, parser->port->adapter.reta_size);
	return set_queues(parser, conf->queue, conf->queue_num);
}

static const char *
add_jump(struct parser *parser, const struct rte_flow_action_jump *conf)
{
	uint32_t level = conf->group + (parser->ingress ? 0 : MDV_FIRST_EGRESS_LEVEL);

	if (conf->group > MDV_MAX_GROUP || level <= parser->spec->level)
		return "a jump has to lead to a higher group, of at most 65535";
	parser->actions->next_level = level;
	return set_fate(parser, MDV_FATE_JUMP);
}

static const char *
add_mark(struct parser *parser, const struct rte_flow_action_mark *conf)
{
	if (!parser->ingress || parser->actions->tag != 0)
		return "only ingress rules can mark, and only once";
	if (conf->id >= MDV_FLOW_TAG_MASK)
		return "a mark has to be below 0xffffff";
	parser->actions->tag = conf->id + 1;
	return NULL;
}

static const char *
add_decap(struct parser *parser)
{
	if (!parser->ingress || parser->actions->decap)
		return "only ingress rules can decapsulate, and only once";
	if (parser->tunnel != RTE_FLOW_ITEM_TYPE_VXLAN)
		return "decapsulation needs a vxlan item in the pattern";
	if (parser->actions->rewrite.count != 0)
		return "headers are rewritten after decapsulation: put this action first";
	parser->actions->decap = true;
	return NULL;
}

/*
 * The adapter strips only whole layers: the tunnel headers on ingress, or on egress the L2 header
 * that a tunnel header replaces.
 */
static const char *
add_raw_decap(struct parser *parser, const struct rte_flow_action_raw_decap *conf)
{
	if (parser->ingress)
		return conf->size >= SHORTEST_VXLAN ? add_decap(parser) :
						      "raw_decap has to cover all outer headers";
	if (conf->size < RTE_ETHER_HDR_LEN || conf->size > TAGGED_ETHER_LEN ||
	    parser->actions->encap.len != 0 || parser->actions->encap.replaces_l2)
		return "on egress, raw_decap can only strip the Ethernet header before raw_encap";
	parser->actions->encap.replaces_l2 = true;
	return NULL;
}

static const char *
add_encap(struct parser *parser, const struct rte_flow_action *action)
{
	const struct rte_flow_action_vxlan_encap *vxlan = action->conf;
	const struct rte_flow_action_raw_encap *raw = action->conf;
	struct mdv_encap_header *header = &parser->actions->encap;

	if (parser->ingress || header->len != 0)
		return "only egress rules can encapsulate, and only once";
	if (action->type == RTE_FLOW_ACTION_TYPE_VXLAN_ENCAP) {
		if (vxlan->definition == NULL || header->replaces_l2)
			return "vxlan_encap needs a definition, and a whole Ethernet frame";
		return mdv_vxlan_header_build(vxlan->definition, header);
	}
	if (raw->data == NULL || raw->size < RTE_ETHER_HDR_LEN)
		return "a tunnel header has to start with an Ethernet header";
	/* libmlx5 would truncate a header that is too long or of odd length, and report success. */
	if (raw->size > MDV_ENCAP_MAX_BYTES)
		return "a tunnel header has at most 126 bytes";
	if (raw->size % 2 != 0)
		return "a tunnel header cannot have an odd length";
	header->len = raw->size;
	memcpy(header->bytes, raw->data, raw->size);
	return NULL;
}

static const char *
add_action(struct parser *parser, const struct rte_flow_action *action)
{
	static const char no_conf[] = MDV_NO_CONFIGURATION;
	const struct rte_flow_action_queue *queue = action->conf;
	const void *conf = action->conf;

	switch (action->type) {
	case RTE_FLOW_ACTION_TYPE_VOID:
		return NULL;
	case RTE_FLOW_ACTION_TYPE_COUNT:
		parser->actions->count = true;
		return NULL;
	case RTE_FLOW_ACTION_TYPE_DROP:
		return set_fate(parser, MDV_FATE_DROP);
	case RTE_FLOW_ACTION_TYPE_VXLAN_DECAP:
		return add_decap(parser);
	case RTE_FLOW_ACTION_TYPE_QUEUE:
		return conf != NULL ? set_queues(parser, &queue->index, 1) : no_conf;
	case RTE_FLOW_ACTION_TYPE_RSS:
		return conf != NULL ? add_rss(parser, conf) : no_conf;
	case RTE_FLOW_ACTION_TYPE_JUMP:
		return conf != NULL ? add_jump(parser, conf) : no_conf;
	case RTE_FLOW_ACTION_TYPE_MARK:
		return conf != NULL ? add_mark(parser, conf) : no_conf;
	case RTE_FLOW_ACTION_TYPE_RAW_DECAP:
		return conf != NULL ? add_raw_decap(parser, conf) : no_conf;
	case RTE_FLOW_ACTION_TYPE_VXLAN_ENCAP:
	case RTE_FLOW_ACTION_TYPE_RAW_ENCAP:
		return conf != NULL ? add_encap(parser, action) : no_conf;
	default:
		return mdv_rewrite_add(parser->spec, action);
	}
}

static const char *
check_whole(const struct parser *parser)
{
	const struct mdv_actions *actions = parser->actions;

	if (parser->ingress && actions->fate == MDV_FATE_WIRE)
		return "an ingress rule needs one of queue, rss, drop and jump";
	if (actions->encap.replaces_l2 && actions->encap.len == 0)
		return "on egress, raw_decap has to be followed by raw_encap";
	return NULL;
}

int
mdv_actions_parse(const struct mdv_port *port, const struct rte_flow_action *actions,
		  enum rte_flow_item_type tunnel, struct mdv_rule_spec *spec,
		  struct rte_flow_error *error)
{
	struct parser parser = {
		.port = port,
		.spec = spec,
		.actions = &spec->actions,
		.ingress = spec->domain == MDV_DOMAIN_RX,
		.tunnel = tunnel,
	};
	const struct rte_flow_action *action;
	const char *problem;

	memset(&spec->actions, 0, sizeof(spec->actions));
	for (action = actions; action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		problem = add_action(&parser, action);
		if (problem != NULL)
			goto refuse;
	}
	/* Once the tunnel is gone, the inner headers are the outermost. */
	spec->actions.rss.inner &= !spec->actions.decap;
	problem = check_whole(&parser);
	if (problem == NULL)
		return 0;
refuse:
	return mdv_flow_refuse_action(error, action, problem);
}
