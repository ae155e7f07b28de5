/* SPDX-License-Identifier: BSD-3-Clause */
/* The rte_flow operations. ethdev runs them one at a time, and none of them stops a queue. */

#include <stdlib.h>

#include <rte_tailq.h>

#include "log.h"
#include "port.h"

struct rte_flow {
	TAILQ_ENTRY(rte_flow) link;
	struct mdv_rule_spec spec;
	struct mdv_rule rule;
	struct mdv_flow_counter counter;
	enum rte_flow_item_type tunnel;
	bool bypasses_switch;
};

static int
refuse(struct rte_flow_error *error, int ret, const char *cause)
{
	return rte_flow_error_set(error, -ret, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, cause);
}

/* Prefixes "problem" with the type's name, if DPDK knows it. Valid until the thread's next call. */
static const char *
with_name(enum rte_flow_conv_op get_name, uintptr_t type, const char *problem)
{
	static _Thread_local char text[256];
	const char *name;

	if (rte_flow_conv(get_name, &name, sizeof(name), (const void *)type, NULL) < 0 ||
	    name == NULL)
		return problem;
	snprintf(text, sizeof(text), "%s: %s", name, problem);
	return text;
}

int
mdv_flow_refuse_item(struct rte_flow_error *error, int code, const struct rte_flow_item *item,
		     const char *problem)
{
	return rte_flow_error_set(error, code, RTE_FLOW_ERROR_TYPE_ITEM, item,
				  with_name(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, item->type, problem));
}

int
mdv_flow_refuse_action(struct rte_flow_error *error, const struct rte_flow_action *action,
		       const char *problem)
{
	if (action->type != RTE_FLOW_ACTION_TYPE_END)
		problem = with_name(RTE_FLOW_CONV_OP_ACTION_NAME_PTR, action->type, problem);
	return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action, problem);
}

static int
parse_attributes(const struct rte_flow_attr *attr, struct mdv_rule_spec *spec,
		 struct rte_flow_error *error)
{
	if (attr->transfer)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_TRANSFER, attr,
					  "transfer rules are not supported: use egress");
	if (attr->ingress == attr->egress)
		return rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_ATTR, attr,
					  "a rule is either ingress or egress");
	if (attr->group > MDV_MAX_GROUP)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr,
					  "groups go up to 65535");
	spec->domain = attr->ingress ? MDV_DOMAIN_RX : MDV_DOMAIN_TX;
	spec->level = attr->group + (attr->ingress ? 0 : MDV_FIRST_EGRESS_LEVEL);
	spec->priority = attr->priority;
	if (attr->priority >
	    (spec->level == MDV_ROOT_LEVEL ? MDV_FILTER_PRIORITY - 1 : MDV_MAX_PRIORITY))
		return rte_flow_error_set(
			error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
			"priorities go up to 3 in ingress group 0, and to 21844 elsewhere");
	return 0;
}

/* The one UDP port that a pattern asks for in the outer headers, or 0. */
static uint16_t
udp_port_of(const struct mdv_pattern *pattern)
{
	const unsigned int field = MDV_MATCH_OUTER + MDV_MATCH_UDP_DST_PORT;

	if (mdv_field_get(pattern->match.mask, field) == UINT16_MAX)
		return mdv_field_get(pattern->match.value, field);
	return pattern->bth != NULL ? MDV_ROCE_UDP_PORT : 0;
}

/* In switchdev mode egress rules go to the switch, which a frame's metadata does not reach. */
static int
place(const struct mdv_port *port, struct rte_flow *flow, const struct mdv_pattern *pattern,
      struct rte_flow_error *error)
{
	struct mdv_rule_spec *spec = &flow->spec;

	if (pattern->metadata != NULL && spec->domain == MDV_DOMAIN_RX)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ITEM,
					  pattern->metadata,
					  "only egress rules can match metadata");
	if (pattern->bth != NULL && spec->level == MDV_ROOT_LEVEL)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ITEM, pattern->bth,
					  "ingress group 0 cannot match the BTH: jump to another");
	if (spec->domain == MDV_DOMAIN_RX &&
	    mdv_adapter_check_udp_port(&port->adapter, udp_port_of(pattern)) != 0)
		return refuse(
			error, -EADDRINUSE,
			"the adapter's own RoCE has UDP port 4791: turn it off, or add allow_roce=1");
	if (spec->domain == MDV_DOMAIN_TX && port->adapter.reg_c0.mask != 0) {
		flow->bypasses_switch = pattern->metadata != NULL;
		spec->domain = flow->bypasses_switch ? MDV_DOMAIN_TX : MDV_DOMAIN_SWITCH;
	}
	spec->match = pattern->match;
	flow->tunnel = pattern->tunnel;
	return 0;
}

static int
parse_actions(struct mdv_port *port, const struct rte_flow *flow,
	      const struct rte_flow_action *actions, struct mdv_rule_spec *spec,
	      struct rte_flow_error *error)
{
	struct mdv_domain *domain = &port->steering.domains[spec->domain];
	bool jumps;
	int ret;

	if (actions == NULL)
		return refuse(error, -EINVAL, "a rule needs actions");
	ret = mdv_actions_parse(port, actions, flow->tunnel, spec, error);
	if (ret != 0)
		return ret;
	jumps = spec->actions.fate == MDV_FATE_JUMP;
	if (flow->bypasses_switch && (jumps || spec->level != MDV_FIRST_EGRESS_LEVEL))
		return refuse(
			error, -ENOTSUP,
			"in switchdev mode, a rule on metadata is in group 0 and cannot jump");
	if (!jumps && spec->level == MDV_ROOT_LEVEL)
		return 0;
	ret = mdv_domain_open(domain);
	if (ret != 0)
		return refuse(error, ret, "cannot open the adapter's steering domain");
	if (!domain->has_software_steering)
		return refuse(
			error, -ENOTSUP,
			"egress rules and groups need software steering: ConnectX-5 to -8, "
			"a physical or trusted function, DevX, and with RoCE off rdma-core 46 or later (50 for encap ICM)");
	return 0;
}

static int
parse(struct mdv_port *port, const struct rte_flow_attr *attr, const struct rte_flow_item *items,
      const struct rte_flow_action *actions, struct rte_flow *flow, struct rte_flow_error *error)
{
	struct mdv_pattern pattern;
	int ret;

	if (attr == NULL || items == NULL)
		return refuse(error, -EINVAL, "a rule needs attributes and a pattern");
	ret = parse_attributes(attr, &flow->spec, error);
	if (ret == 0)
		ret = mdv_pattern_parse(items, &pattern, error);
	if (ret == 0)
		ret = place(port, flow, &pattern, error);
	return ret != 0 ? ret : parse_actions(port, flow, actions, &flow->spec, error);
}

/* Receive queues exist only while the port is started, so ingress rules wait for that. */
static int
install(struct mdv_port *port, struct rte_flow *flow, const struct mdv_rule_spec *spec,
	struct mdv_rule *rule, const char **cause)
{
	int ret = spec->actions.count ? mdv_flow_counter_create(&flow->counter, &port->adapter) : 0;

	*cause = "the adapter has no counter for the rule";
	if (ret != 0 || (spec->domain == MDV_DOMAIN_RX && !port->steering.active))
		return ret;
	return mdv_rule_install(port, rule, spec, spec->actions.count ? flow->counter.action : NULL,
				cause);
}

static int
flow_validate(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	      const struct rte_flow_item items[], const struct rte_flow_action actions[],
	      struct rte_flow_error *error)
{
	struct rte_flow flow = {0};

	return parse(mdv_port_of(dev), attr, items, actions, &flow, error);
}

static void
remove_flow(struct mdv_port *port, struct rte_flow *flow)
{
	struct mdv_steering *steering = &port->steering;
	enum mdv_domain_type domain = flow->spec.domain;
	bool last = --steering->flow_counts[domain] == 0;

	if (last)
		mdv_egress_root_close(port, domain);
	mdv_rule_withdraw(port, &flow->rule);
	mdv_flow_counter_destroy(&flow->counter);
	if (last)
		mdv_domain_reclaim(&steering->domains[domain]);
	TAILQ_REMOVE(&steering->flows, flow, link);
	free(flow);
}

static struct rte_flow *
flow_create(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	    const struct rte_flow_item items[], const struct rte_flow_action actions[],
	    struct rte_flow_error *error)
{
	struct rte_flow *flow = calloc(1, sizeof(*flow));
	struct mdv_port *port = mdv_port_of(dev);
	const char *cause;
	int ret;

	if (flow == NULL) {
		refuse(error, -ENOMEM, "no memory for the rule");
		return NULL;
	}
	if (parse(port, attr, items, actions, flow, error) != 0) {
		free(flow);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&port->steering.flows, flow, link);
	port->steering.flow_counts[flow->spec.domain]++;
	ret = install(port, flow, &flow->spec, &flow->rule, &cause);
	if (ret == 0 && flow->spec.domain != MDV_DOMAIN_RX && port->steering.active)
		ret = mdv_egress_root_open(port, flow->spec.domain, &cause);
	if (ret == 0)
		return flow;
	remove_flow(port, flow);
	refuse(error, ret, cause);
	return NULL;
}

#ifdef HAVE_FLOW_ACTIONS_UPDATE
/* Both rules are in force in between, so that each frame meets one or the other. */
static int
flow_actions_update(struct rte_eth_dev *dev, struct rte_flow *flow,
		    const struct rte_flow_action actions[], struct rte_flow_error *error)
{
	struct mdv_port *port = mdv_port_of(dev);
	struct mdv_rule_spec spec;
	struct mdv_rule rule = {0};
	const char *cause;
	int ret;

	if (flow == NULL)
		return refuse(error, -EINVAL, "no rule was given");
	if (flow->spec.level == MDV_ROOT_LEVEL)
		return refuse(error, -ENOTSUP,
			      "ingress group 0 cannot hold both rules at once: use another group");
	spec = flow->spec;
	ret = parse_actions(port, flow, actions, &spec, error);
	if (ret != 0)
		return ret;
	ret = install(port, flow, &spec, &rule, &cause);
	if (ret != 0)
		return refuse(error, ret, cause);
	mdv_rule_withdraw(port, &flow->rule);
	flow->rule = rule;
	flow->spec = spec;
	return 0;
}
#endif

static int
flow_destroy(struct rte_eth_dev *dev, struct rte_flow *flow, struct rte_flow_error *error)
{
	if (flow == NULL)
		return refuse(error, -EINVAL, "no rule was given");
	remove_flow(mdv_port_of(dev), flow);
	return 0;
}

static int
flow_flush(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	struct mdv_port *port = mdv_port_of(dev);
	struct rte_flow *flow, *next;

	RTE_TAILQ_FOREACH_SAFE(flow, &port->steering.flows, link, next)
		remove_flow(port, flow);
	return 0;
}

static int
flow_query(struct rte_eth_dev *dev __rte_unused, struct rte_flow *flow,
	   const struct rte_flow_action *action, void *data, struct rte_flow_error *error)
{
	int ret;

	if (flow == NULL || action == NULL || data == NULL)
		return refuse(error, -EINVAL, "a query needs a rule, an action and a result");
	if (action->type != RTE_FLOW_ACTION_TYPE_COUNT || !flow->spec.actions.count)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action,
					  "only a rule's count action can be queried");
	ret = mdv_flow_counter_query(&flow->counter, data);
	return ret != 0 ? refuse(error, ret, "the adapter did not report the counter") : 0;
}

static int
flow_isolate(struct rte_eth_dev *dev, int set, struct rte_flow_error *error)
{
	int ret = mdv_filters_isolate(mdv_port_of(dev), set != 0);

	return ret != 0 ? refuse(error, ret, "cannot bring the port's filters back") : 0;
}

int
mdv_flow_ops_get(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops)
{
	static const struct rte_flow_ops flow_ops = {
		.validate = flow_validate,
		.create = flow_create,
#ifdef HAVE_FLOW_ACTIONS_UPDATE
		.actions_update = flow_actions_update,
#endif
		.destroy = flow_destroy,
		.flush = flow_flush,
		.query = flow_query,
		.isolate = flow_isolate,
	};

	*ops = &flow_ops;
	return 0;
}

int
mdv_flows_start(struct mdv_port *port)
{
	struct rte_flow *flow;

	port->steering.active = true;
	TAILQ_FOREACH(flow, &port->steering.flows, link) {
		const char *cause;
		int ret = flow->spec.domain == MDV_DOMAIN_RX ?
				  install(port, flow, &flow->spec, &flow->rule, &cause) :
				  mdv_egress_root_open(port, flow->spec.domain, &cause);

		if (ret != 0) {
			MDV_LOG(ERR, "%s: cannot install a flow rule: %s; destroy it first",
				port->adapter.name, cause);
			return ret;
		}
	}
	return 0;
}

void
mdv_flows_stop(struct mdv_port *port)
{
	struct rte_flow *flow;

	port->steering.active = false;
	mdv_egress_root_close(port, MDV_DOMAIN_TX);
	mdv_egress_root_close(port, MDV_DOMAIN_SWITCH);
	TAILQ_FOREACH(flow, &port->steering.flows, link)
		if (flow->spec.domain == MDV_DOMAIN_RX)
			mdv_rule_withdraw(port, &flow->rule);
}

void
mdv_steering_init(struct mdv_port *port)
{
	TAILQ_INIT(&port->steering.flows);
	for (unsigned int type = 0; type < MDV_DOMAINS; type++)
		port->steering.domains[type] =
			(struct mdv_domain){.adapter = &port->adapter, .type = type};
	mdv_encaps_init(&port->steering.encaps, &port->adapter);
}

void
mdv_steering_fini(struct mdv_port *port)
{
	flow_flush(port->dev, NULL);
	for (unsigned int type = 0; type < MDV_DOMAINS; type++)
		mdv_domain_close(&port->steering.domains[type]);
}
