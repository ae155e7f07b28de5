/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates the matchers, flows and reformat actions of mlx5dv, which make root rules. */
#include <errno.h>

#include "device/queue.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

struct matcher {
	struct object object;
	enum domain domain;
	unsigned int priority;
	struct match mask;
};

/* Each bit of the criteria switches on one part of the mask. */
static bool
criteria_cover(uint8_t criteria, const struct match *mask)
{
	for (size_t i = 0; i < sizeof(mask->bytes); i++)
		if (mask->bytes[i] && !(criteria & 1 << i / (MATCH_PART_BITS / 8)))
			return false;
	return true;
}

int
uverbs_create_matcher(struct call *call)
{
	uint64_t domain = call_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE);
	uint64_t flags = call_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS);
	struct matcher *matcher;
	size_t len;

	call_data(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, &len);
	if (len == 0 || len > sizeof(matcher->mask) || flags & ~IBV_FLOW_ATTR_FLAGS_EGRESS ||
	    (call_attr(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE) &&
	     call_attr(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS)))
		return -EINVAL;
	if (flags)
		domain = DOMAIN_TX;
	if (domain >= DOMAINS)
		return call_unknown(call, "steering of the adapter's own RDMA");
	if (domain == DOMAIN_FDB && !port_read(call->port, SET_SWITCHDEV))
		return -EINVAL;
	matcher = call_create(call, KIND_MATCHER, sizeof(*matcher));
	if (!matcher)
		return -ENOMEM;
	matcher->domain = domain;
	matcher->priority = call_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE);
	call_read(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, &matcher->mask,
		  sizeof(matcher->mask));
	if (!criteria_cover(call_number(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA),
			    &matcher->mask))
		violation(call->port, "a matcher's criteria leave out a part of its mask");
	call_reply_handle(call, MLX5_IB_ATTR_FLOW_MATCHER_CREATE_HANDLE, matcher->object.handle);
	return 0;
}

/* Returns the object that an attribute names, held for the rule, or NULL. */
static void *
use(struct call *call, struct rule *rule, uint16_t id, enum kind kind)
{
	void *object = call_object(call, id, kind);

	if (object)
		object_use(rule, object);
	return object;
}

static int
set_destination(struct call *call, struct rule *rule)
{
	uint64_t flags = call_number(call, MLX5_IB_ATTR_CREATE_FLOW_FLAGS);
	bool to_qp = call_attr(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_QP);
	bool to_devx = call_attr(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX);

	if (flags && flags != MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP &&
	    flags != MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DEFAULT_MISS)
		return -EINVAL;
	if (rule->domain == DOMAIN_RX && to_qp + to_devx + (flags != 0) != 1)
		return -EINVAL;
	/* A DevX destination is a TIR, which the model keeps as a QP, or a table. */
	if (to_qp || call_object(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX, KIND_QP)) {
		const struct qp *qp = use(call, rule,
					  to_qp ? MLX5_IB_ATTR_CREATE_FLOW_DEST_QP :
						  MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX,
					  KIND_QP);

		if (!qp || !qp_receives(qp) || rule->domain != DOMAIN_RX)
			return -EINVAL;
		rule->qp = &qp->object;
		return 0;
	}
	if (to_devx) {
		rule->table = use(call, rule, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX, KIND_FLOW_TABLE);
		return rule->table && rule->table->domain == rule->domain ? 0 : -EINVAL;
	}
	rule->drops = flags == MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP;
	return rule->domain == DOMAIN_FDB && !rule->drops ? -EINVAL : 0;
}

static int
set_actions(struct call *call, struct rule *rule)
{
	size_t len;
	const uint32_t *handles = call_data(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_FLOW_ACTIONS, &len);

	rule->tag = call_number(call, MLX5_IB_ATTR_CREATE_FLOW_TAG);
	if (rule->tag >> FIELD_WIDTH(CQE_QUEUE_OR_TAG))
		return -EINVAL;
	if (call_attr(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX)) {
		struct counters *counters =
			use(call, rule, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX, KIND_COUNTERS);
		uint64_t offset =
			call_number(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX_OFFSET);

		if (!counters || offset >= counters->count)
			return -EINVAL;
		rule->counter = &counters->each[offset];
	}
	for (size_t i = 0; i < len / sizeof(*handles); i++) {
		struct reformat *action = call_object_by_handle(call, handles[i], KIND_FLOW_ACTION);
		const struct reformat **slot = action && action->type == REFORMAT_REWRITE ?
						       &rule->rewrite :
						       &rule->reformat;

		if (!action || action->domain != rule->domain || *slot)
			return -EINVAL;
		object_use(rule, action);
		*slot = action;
	}
	if (!rule->reformat)
		return 0;
	/* In the switch's basic encap mode, the kernel makes the NIC's tables without reformats. */
	return port_read(call->port, SET_SWITCHDEV) && port_read(call->port, SET_ESWITCH_ENCAP) ?
		       -EINVAL :
		       0;
}

/* The kernel asks that the mask is a multicast address too. The switch's tables keep their order.
 */
static bool
is_multicast(const struct rule *rule)
{
	return rule->domain != DOMAIN_FDB &&
	       (field_get(&rule->value, MATCH_MULTICAST) ||
		(IN_MULTICAST(field_get(&rule->value, MATCH_DESTINATION_IPV4)) &&
		 IN_MULTICAST(field_get(&rule->mask, MATCH_DESTINATION_IPV4))));
}

int
uverbs_create_matcher_flow(struct call *call)
{
	struct matcher *matcher = call_object(call, MLX5_IB_ATTR_CREATE_FLOW_MATCHER, KIND_MATCHER);
	struct rule *rule;
	size_t len;
	int ret;

	if (!port_read(call->port, SET_CAP_NET_RAW))
		return -EPERM;
	call_data(call, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, &len);
	if (!matcher || len == 0 || len > sizeof(rule->value))
		return -EINVAL;
	if (matcher->priority >= PRIORITY_MULTICAST)
		return -ENOMEM;
	rule = call_create(call, KIND_RULE, sizeof(*rule));
	if (!rule)
		return -ENOMEM;
	object_use(rule, matcher);
	rule->domain = matcher->domain;
	rule->mask = matcher->mask;
	call_read(call, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, &rule->value, sizeof(rule->value));
	rule->priority = is_multicast(rule) ? PRIORITY_MULTICAST : matcher->priority;
	ret = set_destination(call, rule) ?: set_actions(call, rule) ?: root_add(rule);
	if (ret)
		object_destroy(rule);
	else
		call_reply_handle(call, MLX5_IB_ATTR_CREATE_FLOW_HANDLE, rule->object.handle);
	return ret;
}

static void
release_reformat(void *object)
{
	struct reformat *reformat = object;

	port_add(reformat->object.port, COUNT_FW_REFORMATS, -1);
}

struct reformat *
reformat_create(struct call *call, enum kind kind, const void *header, size_t len)
{
	struct reformat *reformat;

	if (len && port_read(call->port, COUNT_FW_REFORMATS) >=
			   port_read(call->port, SET_MAX_FW_REFORMATS))
		return NULL;
	reformat = call_create(call, kind, sizeof(*reformat));
	if (!reformat || !len)
		return reformat;
	reformat->len = len;
	memcpy(reformat->header, header, len);
	reformat->object.release = release_reformat;
	port_add(call->port, COUNT_FW_REFORMATS, 1);
	return reformat;
}

int
uverbs_create_reformat_action(struct call *call)
{
	uint64_t type = call_number(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_TYPE);
	uint64_t domain = call_number(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_FT_TYPE);
	bool decap = type == REFORMAT_DECAP_L2 || type == REFORMAT_DECAP_L3;
	size_t len;
	const void *header = call_data(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_DATA_BUF, &len);
	struct reformat *reformat;

	if (type > REFORMAT_ENCAP_L3 || domain != (decap ? DOMAIN_RX : DOMAIN_TX))
		return -EOPNOTSUPP;
	if (len > MAX_ENCAP_LEN || (len == 0) != (type == REFORMAT_DECAP_L2))
		return -EINVAL;
	reformat = reformat_create(call, KIND_FLOW_ACTION, header, len);
	if (!reformat)
		return -ENOMEM;
	reformat->type = type;
	reformat->domain = domain;
	call_reply_handle(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_HANDLE,
			  reformat->object.handle);
	return 0;
}

int
uverbs_create_rewrite_action(struct call *call)
{
	uint64_t domain = call_number(call, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_FT_TYPE);
	size_t len;
	const void *list = call_data(call, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_ACTIONS_PRM, &len);
	struct reformat *rewrite;

	if (len == 0 || len % REWRITE_LEN != 0 || domain >= DOMAINS)
		return -EINVAL;
	if (len > sizeof(rewrite->header))
		return -EOPNOTSUPP;
	rewrite = call_create(call, KIND_FLOW_ACTION, sizeof(*rewrite));
	if (!rewrite)
		return -ENOMEM;
	rewrite->type = REFORMAT_REWRITE;
	rewrite->domain = domain;
	rewrite->len = len;
	memcpy(rewrite->header, list, len);
	call_reply_handle(call, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_HANDLE, rewrite->object.handle);
	return 0;
}
