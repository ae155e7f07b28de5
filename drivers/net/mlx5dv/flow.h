/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of rte_flow: a port's rules, their translation, and their counters. */

#ifndef MDV_FLOW_H
#define MDV_FLOW_H

#include <rte_flow_driver.h>

#include "rule.h"

/* Egress group 0 is not the root, so that its headers can be in encap ICM. */
#define MDV_FIRST_EGRESS_LEVEL 1
#define MDV_MAX_GROUP UINT16_MAX
#define MDV_NO_CONFIGURATION "the action needs a configuration"

struct mdv_egress_root {
	struct mdv_rule *rules;
	unsigned int count;
};

struct mdv_steering {
	bool active; /* The port's queues exist. */
	struct mdv_domain domains[MDV_DOMAINS];
	struct mdv_egress_root egress_root[MDV_DOMAINS];
	unsigned int flow_counts[MDV_DOMAINS];
	struct mdv_encaps encaps;
	LIST_HEAD(, mdv_hrxq) hrxqs;
	TAILQ_HEAD(, rte_flow) flows;
};

struct mdv_flow_counter {
	struct mlx5dv_devx_obj *object;
	struct mlx5dv_dr_action *action;
	uint32_t id;
	uint64_t packets_at_reset;
	uint64_t bytes_at_reset;
};

/* What a pattern says, and which items it has that limit the rule's place and actions. */
struct mdv_pattern {
	struct mdv_match match;
	enum rte_flow_item_type tunnel; /* RTE_FLOW_ITEM_TYPE_END for none. */
	const struct rte_flow_item *metadata;
	const struct rte_flow_item *bth;
};

/* flow.c */
void mdv_steering_init(struct mdv_port *port);
void mdv_steering_fini(struct mdv_port *port);
/* Rules outlast a stop. Call mdv_flows_stop() even if the start fails. */
int mdv_flows_start(struct mdv_port *port);
void mdv_flows_stop(struct mdv_port *port);
int mdv_flow_ops_get(struct rte_eth_dev *dev, const struct rte_flow_ops **ops);

/* Fails a call over one item or action, with a message that starts with its name. */
int mdv_flow_refuse_item(struct rte_flow_error *error, int code, const struct rte_flow_item *item,
			 const char *problem);
int mdv_flow_refuse_action(struct rte_flow_error *error, const struct rte_flow_action *action,
			   const char *problem);

/* flow_pattern.c */
int mdv_pattern_parse(const struct rte_flow_item *items, struct mdv_pattern *pattern,
		      struct rte_flow_error *error);

/* flow_action.c. Fills in the actions of a spec whose domain, level and match are set. */
int mdv_actions_parse(const struct mdv_port *port, const struct rte_flow_action *actions,
		      enum rte_flow_item_type tunnel, struct mdv_rule_spec *spec,
		      struct rte_flow_error *error);

/* flow_rewrite.c. Returns NULL, or why the action cannot be added, as when it is no rewrite. */
const char *mdv_rewrite_add(struct mdv_rule_spec *spec, const struct rte_flow_action *action);

/* flow_vxlan.c. Returns NULL, or what is wrong with the definition. */
const char *mdv_vxlan_header_build(const struct rte_flow_item *items,
				   struct mdv_encap_header *header);

/* flow_counter.c. Creating again, or destroying what was not created, does nothing. */
int mdv_flow_counter_create(struct mdv_flow_counter *counter, const struct mdv_adapter *adapter);
void mdv_flow_counter_destroy(struct mdv_flow_counter *counter);
int mdv_flow_counter_query(struct mdv_flow_counter *counter, struct rte_flow_query_count *query);

/* egress_root.c. Opening or closing again does nothing. */
int mdv_egress_root_open(struct mdv_port *port, enum mdv_domain_type domain, const char **cause);
void mdv_egress_root_close(struct mdv_port *port, enum mdv_domain_type domain);

#endif
