/* SPDX-License-Identifier: BSD-3-Clause */
/* Installs and withdraws rules, in an order that is safe while frames pass. */

#include <stdlib.h>

#include "port.h"

/* A counter, a tunnel header to add or strip, a rewrite, a tag and a fate. */
#define MAX_ACTIONS 5

static const char pattern_exists[] =
	"ingress group 0 already has this pattern at this priority (an rss rule takes one for each "
	"of its hash types, and all multicast rules and filters have one priority)";

struct action_list {
	struct mlx5dv_dr_action *actions[MAX_ACTIONS];
	size_t count;
};

/* Appends the result of a libmlx5 constructor. For NULL, returns the constructor's error. */
static int
append(struct action_list *list, struct mlx5dv_dr_action *action)
{
	list->actions[list->count++] = action;
	return action != NULL ? 0 : mdv_verbs_error();
}

/* Appends the actions that modify a frame, in the order in which the adapter applies them. */
static int
append_changes(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_actions *actions,
	       struct action_list *list, const char **cause)
{
	uint32_t flags =
		rule->table->level == MDV_ROOT_LEVEL ? MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL : 0;
	struct mdv_domain *domain = rule->table->domain;
	struct mdv_rewrite rewrite = actions->rewrite;
	int ret = 0;

	*cause = "the adapter cannot change headers in this group";
	if (actions->decap || rewrite.count != 0)
		ret = mdv_domain_open(domain);
	if (ret == 0 && actions->decap) {
		*cause = "the adapter cannot decapsulate in this group";
		rule->decap = mlx5dv_dr_action_create_packet_reformat(
			domain->dr, flags, MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TUNNEL_TO_L2,
			0, NULL);
		ret = append(list, rule->decap);
	}
	if (ret == 0 && rewrite.count != 0) {
		*cause = "the adapter cannot rewrite these headers, or has no room for the list";
		rule->rewrite = mlx5dv_dr_action_create_modify_header(
			domain->dr, flags, rewrite.count * sizeof(*rewrite.entries),
			(__be64 *)rewrite.entries);
		ret = append(list, rule->rewrite);
	}
	if (ret == 0 && actions->encap.len != 0) {
		*cause = "no room for the tunnel header in encap ICM or in firmware objects";
		ret = mdv_encap_get(&port->steering.encaps, domain, &actions->encap, &rule->encap);
		if (ret == 0)
			ret = append(list, rule->encap->action);
	}
	if (ret == 0 && actions->tag != 0) {
		*cause = "no memory for the mark";
		rule->tag = mlx5dv_dr_action_create_tag(actions->tag);
		ret = append(list, rule->tag);
	}
	return ret;
}

static int
get_table(struct mdv_domain *domain, uint32_t level, struct mdv_table **table, const char **cause)
{
	int ret = mdv_table_get(domain, level, table);

	*cause = ret == -EPERM ? "software steering needs CAP_SYS_RAWIO" :
				 "the adapter has no room for the group's table";
	return ret;
}

/* add_entry() appends the queue action, since each hash kind has its own QP. */
static int
append_fate(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_actions *actions,
	    struct action_list *list, const char **cause)
{
	struct mdv_domain *domain = rule->table->domain;
	int ret;

	switch (actions->fate) {
	case MDV_FATE_QUEUES:
		ret = mdv_hrxq_get(port, &actions->rss, &rule->hrxq);
		*cause = ret == -ENXIO ? "the rule names a queue that the port no longer has" :
					 "the adapter has no room for the rule's set of queues";
		return ret;
	case MDV_FATE_DROP:
		*cause = "no memory for the drop action";
		rule->drop = mlx5dv_dr_action_create_drop();
		return append(list, rule->drop);
	case MDV_FATE_JUMP:
		ret = get_table(domain, actions->next_level, &rule->next_table, cause);
		return ret != 0 ? ret : append(list, rule->next_table->jump);
	default:
		return domain->to_wire != NULL ? append(list, domain->to_wire) : 0;
	}
}

/* False if the rule takes no such frames, or does not hash them in that way. */
static bool
narrow_to_kind(struct mdv_match *match, const struct mdv_actions *actions,
	       const struct mdv_hash_kind *kind)
{
	unsigned int headers =
		actions->decap || actions->rss.inner ? MDV_MATCH_INNER : MDV_MATCH_OUTER;

	if (kind->rss_types == 0)
		return true;
	return actions->fate == MDV_FATE_QUEUES && (actions->rss.types & kind->rss_types) &&
	       mdv_match_require_ip(match, headers, kind->ip_version) &&
	       (kind->ip_protocol == 0 ||
		mdv_match_require(match, headers + MDV_MATCH_IP_PROTOCOL, kind->ip_protocol));
}

/* In switchdev mode the root table also sees what each vport sends to its representor. */
static void
narrow_to_uplink(struct mdv_match *match, const struct mdv_adapter *adapter)
{
	if (adapter->uplink.mask != 0)
		mdv_match_add(match, MDV_MATCH_REG_C0, adapter->uplink.value, adapter->uplink.mask);
	else if (adapter->switchdev)
		mdv_match_require(match, MDV_MATCH_SOURCE_VPORT, MDV_UPLINK_VPORT);
}

static int
add_entry(struct mdv_rule *rule, unsigned int kind, uint16_t priority, struct mdv_match match,
	  struct action_list *list)
{
	struct mdv_table *table = rule->table;
	bool root = table->level == MDV_ROOT_LEVEL;
	size_t count = list->count;
	struct ibv_qp *qp;
	int ret = 0;

	if (root && table->domain->type == MDV_DOMAIN_RX)
		narrow_to_uplink(&match, table->domain->adapter);
	if (root && rule->hrxq != NULL && count == 0) {
		ret = mdv_hrxq_qp(rule->hrxq, kind, &qp);
		return ret != 0 ? ret :
				  mdv_entry_add_plain(table, priority, &match, qp,
						      &rule->entries[kind]);
	}
	if (rule->hrxq != NULL)
		ret = mdv_hrxq_action(rule->hrxq, kind, &list->actions[count++]);
	return ret != 0 ? ret :
			  mdv_entry_add(table, priority, &match, list->actions, count,
					&rule->entries[kind]);
}

static int
add_entries(struct mdv_rule *rule, const struct mdv_rule_spec *spec, struct action_list *list)
{
	for (unsigned int kind = 0; kind < MDV_HASH_KINDS; kind++) {
		uint16_t priority = spec->priority * MDV_HASH_RANKS + mdv_hash_kinds[kind].rank;
		struct mdv_match match = spec->match;
		int ret;

		if (!narrow_to_kind(&match, &spec->actions, &mdv_hash_kinds[kind]))
			continue;
		ret = add_entry(rule, kind, priority, match, list);
		/* If this kind covers the whole rule, no frame is left for the wider ones. */
		if (ret != 0 || memcmp(&match, &spec->match, sizeof(match)) == 0)
			return ret;
	}
	return 0;
}

static int
sync_table(const struct mdv_table *table)
{
	return table->level != MDV_ROOT_LEVEL ? mdv_domain_sync(table->domain) : 0;
}

static int
install(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_rule_spec *spec,
	struct action_list *list, const char **cause)
{
	struct mdv_domain *domain = &port->steering.domains[spec->domain];
	int ret = get_table(domain, spec->level, &rule->table, cause);

	/* libmlx5 refuses to modify and then drop a frame, so a drop skips the changes. */
	if (ret == 0 && spec->actions.fate != MDV_FATE_DROP)
		ret = append_changes(port, rule, &spec->actions, list, cause);
	if (ret == 0)
		ret = append_fate(port, rule, &spec->actions, list, cause);
	if (ret != 0)
		return ret;
	ret = add_entries(rule, spec, list);
	*cause = ret == -EEXIST ? pattern_exists :
		 ret == -ENOMEM ? "the adapter has no room for the rule" :
				  "the adapter or libmlx5 refused the rule";
	return ret != 0 ? ret : sync_table(rule->table);
}

static int
try_install(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_rule_spec *spec,
	    struct mlx5dv_dr_action *counter, const char **cause)
{
	struct action_list list = {.actions = {counter}, .count = counter != NULL};
	int ret = install(port, rule, spec, &list, cause);

	if (ret != 0)
		mdv_rule_withdraw(port, rule);
	return ret;
}

/* The root only picks the rule's frames out, and a software table behind it acts on them. */
static int
install_in_aux_table(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_rule_spec *spec,
		     struct mlx5dv_dr_action *counter, const char **cause)
{
	struct mdv_rule_spec moved = *spec, root_jump = *spec;
	int ret;

	moved.level = MDV_AUX_LEVEL;
	root_jump.actions =
		(struct mdv_actions){.fate = MDV_FATE_JUMP, .next_level = MDV_AUX_LEVEL};
	*cause =
		"the e-switch keeps decapsulation from group 0, and there is no software steering: "
		"run devlink dev eswitch set pci/ADDRESS encap-mode none";
	if (!port->steering.domains[spec->domain].has_software_steering)
		return -ENOTSUP;
	ret = try_install(port, rule, &moved, counter, cause);
	if (ret != 0)
		return ret;
	*cause = "no memory for the rule";
	rule->root_jump = calloc(1, sizeof(*rule->root_jump));
	ret = rule->root_jump != NULL ?
		      try_install(port, rule->root_jump, &root_jump, NULL, cause) :
		      -ENOMEM;
	if (ret != 0)
		mdv_rule_withdraw(port, rule);
	return ret;
}

int
mdv_rule_install(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_rule_spec *spec,
		 struct mlx5dv_dr_action *counter, const char **cause)
{
	int ret = try_install(port, rule, spec, counter, cause);

	/* In the e-switch's default encap mode, the kernel's table may not decapsulate. */
	if (ret == -EINVAL && port->adapter.switchdev && spec->level == MDV_ROOT_LEVEL &&
	    spec->actions.decap)
		return install_in_aux_table(port, rule, spec, counter, cause);
	return ret;
}

void
mdv_rule_withdraw(struct mdv_port *port, struct mdv_rule *rule)
{
	struct mlx5dv_dr_action *own[] = {rule->decap, rule->rewrite, rule->tag, rule->drop};

	if (rule->table == NULL)
		return;
	if (rule->root_jump != NULL)
		mdv_rule_withdraw(port, rule->root_jump);
	free(rule->root_jump);
	/* The widest goes first, so that no frame falls through to another kind's hash. */
	for (unsigned int kind = MDV_HASH_KINDS; kind-- > 0;)
		if (rule->entries[kind] != NULL)
			mdv_entry_remove(rule->entries[kind]);
	/* Frames may still be on their way to the header, the queues or the next table. */
	sync_table(rule->table);
	for (unsigned int i = 0; i < RTE_DIM(own); i++)
		if (own[i] != NULL)
			mlx5dv_dr_action_destroy(own[i]);
	mdv_encap_put(&port->steering.encaps, rule->encap);
	mdv_hrxq_put(rule->hrxq);
	mdv_table_put(rule->next_table);
	mdv_table_put(rule->table);
	*rule = (struct mdv_rule){0};
}
