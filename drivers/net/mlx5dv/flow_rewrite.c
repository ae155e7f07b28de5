/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates the rte_flow actions that rewrite headers into the adapter's modify-header list. */

#include <netinet/in.h>

#include "flow.h"

/* An entry of the list sets up to 32 bits of a header, or adds to them. */
#define ENTRY_OPERATION MDV_FIELD(0x00, 4)
#define ENTRY_FIELD MDV_FIELD(0x04, 12)
#define ENTRY_WIDTH MDV_FIELD(0x1b, 5)
#define ENTRY_VALUE MDV_FIELD(0x20, 32)
#define ENTRY_BITS 32U

enum operation {
	OPERATION_SET = 1,
	OPERATION_ADD = 2,
};

/* A field of over 32 bits has consecutive numbers in the adapter, from its high end on. */
static const struct header_field {
	enum rte_flow_field_id id;
	uint8_t number;
	uint8_t width;
	uint8_t ip_version; /* The pattern must match this version and protocol. 0: any. */
	uint8_t ip_protocol;
} header_fields[] = {
	{RTE_FLOW_FIELD_MAC_SRC, 0x01, 48, 0, 0},
	{RTE_FLOW_FIELD_MAC_DST, 0x04, 48, 0, 0},
	{RTE_FLOW_FIELD_IPV4_DSCP, 0x06, 6, 4, 0},
	{RTE_FLOW_FIELD_IPV4_TTL, 0x0a, 8, 4, 0},
	{RTE_FLOW_FIELD_IPV4_SRC, 0x15, 32, 4, 0},
	{RTE_FLOW_FIELD_IPV4_DST, 0x16, 32, 4, 0},
	{RTE_FLOW_FIELD_IPV6_DSCP, 0x06, 6, 6, 0},
	{RTE_FLOW_FIELD_IPV6_HOPLIMIT, 0x47, 8, 6, 0},
	{RTE_FLOW_FIELD_IPV6_SRC, 0x0d, 128, 6, 0},
	{RTE_FLOW_FIELD_IPV6_DST, 0x11, 128, 6, 0},
	{RTE_FLOW_FIELD_TCP_PORT_SRC, 0x08, 16, 0, IPPROTO_TCP},
	{RTE_FLOW_FIELD_TCP_PORT_DST, 0x09, 16, 0, IPPROTO_TCP},
	{RTE_FLOW_FIELD_UDP_PORT_SRC, 0x0b, 16, 0, IPPROTO_UDP},
	{RTE_FLOW_FIELD_UDP_PORT_DST, 0x0c, 16, 0, IPPROTO_UDP},
};

/* Each action's conf starts with the value. The pattern picks one of the two fields. */
static const struct {
	enum rte_flow_action_type type;
	enum rte_flow_field_id field, other_field;
} set_actions[] = {
#define SET(action, field, other)                                                                 \
	{                                                                                         \
		RTE_FLOW_ACTION_TYPE_SET_##action, RTE_FLOW_FIELD_##field, RTE_FLOW_FIELD_##other \
	}
	SET(MAC_SRC, MAC_SRC, MAC_SRC),		 SET(MAC_DST, MAC_DST, MAC_DST),
	SET(IPV4_SRC, IPV4_SRC, IPV4_SRC),	 SET(IPV4_DST, IPV4_DST, IPV4_DST),
	SET(IPV4_DSCP, IPV4_DSCP, IPV4_DSCP),	 SET(IPV6_SRC, IPV6_SRC, IPV6_SRC),
	SET(IPV6_DST, IPV6_DST, IPV6_DST),	 SET(IPV6_DSCP, IPV6_DSCP, IPV6_DSCP),
	SET(TTL, IPV4_TTL, IPV6_HOPLIMIT),	 SET(TP_SRC, TCP_PORT_SRC, UDP_PORT_SRC),
	SET(TP_DST, TCP_PORT_DST, UDP_PORT_DST),
#undef SET
};

static const struct header_field *
find_field(enum rte_flow_field_id id)
{
	for (unsigned int i = 0; i < RTE_DIM(header_fields); i++)
		if (header_fields[i].id == id)
			return &header_fields[i];
	return NULL;
}

/* Whether every frame that the rule acts on has the field. */
static bool
is_matched(const struct mdv_rule_spec *spec, const struct header_field *field)
{
	unsigned int headers = spec->actions.decap ? MDV_MATCH_INNER : MDV_MATCH_OUTER;

	return (field->ip_version == 0 ||
		mdv_match_requires(&spec->match, headers + MDV_MATCH_IP_VERSION,
				   field->ip_version)) &&
	       (field->ip_protocol == 0 ||
		mdv_match_requires(&spec->match, headers + MDV_MATCH_IP_PROTOCOL,
				   field->ip_protocol));
}

/* The value is big-endian, in the fewest whole bytes that hold the field. */
static const char *
add_entries(struct mdv_rule_spec *spec, const struct header_field *field, enum operation operation,
	    const uint8_t *value)
{
	struct mdv_rewrite *rewrite = &spec->actions.rewrite;

	if (!is_matched(spec, field))
		return "the pattern has to match the header that is rewritten";
	if (spec->actions.encap.len != 0 || spec->actions.encap.replaces_l2)
		return "headers are rewritten before encapsulation: put this action first";
	if (field->width < CHAR_BIT && value[0] >> field->width != 0)
		return "a DSCP has 6 bits";
	for (unsigned int bit = 0; bit < field->width; bit += ENTRY_BITS) {
		unsigned int width = RTE_MIN(field->width - bit, ENTRY_BITS);
		rte_be64_t *entry;

		if (rewrite->count == MDV_MAX_REWRITES)
			return "a rule rewrites at most 16 words of 32 bits";
		entry = &rewrite->entries[rewrite->count++];
		mdv_field_set(entry, ENTRY_OPERATION, operation);
		mdv_field_set(entry, ENTRY_FIELD, field->number + bit / ENTRY_BITS);
		/* The adapter encodes a width of 32 as 0. */
		mdv_field_set(entry, ENTRY_WIDTH, operation == OPERATION_SET ? width : 0);
		mdv_field_set(
			entry, ENTRY_VALUE,
			mdv_field_get(value, MDV_FIELD(bit, RTE_ALIGN_CEIL(width, CHAR_BIT))));
	}
	return NULL;
}

static const struct header_field *
pick_field(const struct mdv_rule_spec *spec, enum rte_flow_field_id one,
	   enum rte_flow_field_id other)
{
	return find_field(is_matched(spec, find_field(one)) ? one : other);
}

static const char *
add_modify_field(struct mdv_rule_spec *spec, const struct rte_flow_action_modify_field *conf)
{
	const struct header_field *field = find_field(conf->dst.field);
	bool by_value = conf->src.field == RTE_FLOW_FIELD_VALUE;
	bool is_ttl = conf->dst.field == RTE_FLOW_FIELD_IPV4_TTL ||
		      conf->dst.field == RTE_FLOW_FIELD_IPV6_HOPLIMIT;

	if (field == NULL)
		return "only MAC and IP addresses, ports, the TTL and the DSCP can be modified";
	if (conf->dst.level > 1 || conf->dst.offset != 0 || conf->width != field->width)
		return "only a whole field of the outermost header can be modified";
	if (!by_value && (conf->src.field != RTE_FLOW_FIELD_POINTER || conf->src.pvalue == NULL))
		return "a field's source has to be a value, or a pointer to one";
	if (conf->operation != RTE_FLOW_MODIFY_SET &&
	    (conf->operation != RTE_FLOW_MODIFY_ADD || !is_ttl))
		return "a field can be set, and the TTL also added to";
	return add_entries(spec, field,
			   conf->operation == RTE_FLOW_MODIFY_SET ? OPERATION_SET : OPERATION_ADD,
			   by_value ? conf->src.value : conf->src.pvalue);
}

const char *
mdv_rewrite_add(struct mdv_rule_spec *spec, const struct rte_flow_action *action)
{
	static const uint8_t minus_one = UINT8_MAX;

	if (action->type == RTE_FLOW_ACTION_TYPE_DEC_TTL)
		return add_entries(
			spec,
			pick_field(spec, RTE_FLOW_FIELD_IPV4_TTL, RTE_FLOW_FIELD_IPV6_HOPLIMIT),
			OPERATION_ADD, &minus_one);
	if (action->type == RTE_FLOW_ACTION_TYPE_MODIFY_FIELD)
		return action->conf != NULL ? add_modify_field(spec, action->conf) :
					      MDV_NO_CONFIGURATION;
	for (unsigned int i = 0; i < RTE_DIM(set_actions); i++) {
		if (set_actions[i].type != action->type)
			continue;
		if (action->conf == NULL)
			return MDV_NO_CONFIGURATION;
		return add_entries(
			spec, pick_field(spec, set_actions[i].field, set_actions[i].other_field),
			OPERATION_SET, action->conf);
	}
	return "unsupported action: use queue, rss, drop, jump, mark, count, header rewrites, "
	       "or VXLAN or raw encap or decap";
}
