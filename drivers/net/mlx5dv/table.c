/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates steering domains, tables and entries. Entries with the same mask share a matcher. */

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "table.h"

struct mdv_matcher {
	LIST_ENTRY(mdv_matcher) link;
	/* Each is created with the first entry that needs it. */
	struct mlx5dv_dr_matcher *dr;
	struct mlx5dv_flow_matcher *plain;
	uint16_t priority;
	uint8_t mask[MDV_MATCH_BYTES];
	LIST_HEAD(, mdv_entry) entries;
};

struct mdv_entry {
	LIST_ENTRY(mdv_entry) link;
	struct mdv_matcher *matcher;
	struct mlx5dv_dr_rule *dr; /* An entry has either "dr" or "plain". */
	struct ibv_flow *plain;
	uint8_t value[MDV_MATCH_BYTES];
};

union parameters {
	struct mlx5dv_flow_match_parameters dv;
	uint8_t room[sizeof(struct mlx5dv_flow_match_parameters) + MDV_MATCH_BYTES];
};

static struct mlx5dv_flow_match_parameters *
as_parameters(union parameters *parameters, const uint8_t *bytes)
{
	parameters->dv.match_sz = MDV_MATCH_BYTES;
	memcpy(parameters->dv.match_buf, bytes, MDV_MATCH_BYTES);
	return &parameters->dv;
}

static uint8_t
sections_used(const uint8_t *mask)
{
	uint8_t sections = 0;

	for (unsigned int i = 0; i < MDV_MATCH_BYTES; i++)
		sections |= (mask[i] != 0) << i / MDV_MATCH_SECTION_BYTES;
	return sections;
}

/* libmlx5 lays a matcher out for one IP version, which it wants in place of that field's mask. */
static void
mask_for_table(const struct mdv_table *table, const struct mdv_match *match, uint8_t *mask)
{
	static const unsigned int versions[] = {MDV_MATCH_OUTER + MDV_MATCH_IP_VERSION,
						MDV_MATCH_INNER + MDV_MATCH_IP_VERSION};

	memcpy(mask, match->mask, MDV_MATCH_BYTES);
	for (unsigned int i = 0; i < RTE_DIM(versions) && table->level != MDV_ROOT_LEVEL; i++)
		mdv_field_set(mask, versions[i], mdv_field_get(match->value, versions[i]));
}

static int
matcher_get(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
	    struct mdv_matcher **result)
{
	uint8_t mask[MDV_MATCH_BYTES];
	struct mdv_matcher *matcher;

	mask_for_table(table, match, mask);
	LIST_FOREACH(*result, &table->matchers, link)
		if ((*result)->priority == priority &&
		    memcmp((*result)->mask, mask, sizeof(mask)) == 0)
			return 0;
	matcher = calloc(1, sizeof(*matcher));
	if (matcher == NULL)
		return -ENOMEM;
	matcher->priority = priority;
	memcpy(matcher->mask, mask, sizeof(mask));
	LIST_INSERT_HEAD(&table->matchers, matcher, link);
	*result = matcher;
	return 0;
}

static void
matcher_drop_if_empty(struct mdv_matcher *matcher)
{
	if (!LIST_EMPTY(&matcher->entries))
		return;
	if (matcher->dr != NULL)
		mlx5dv_dr_matcher_destroy(matcher->dr);
	if (matcher->plain != NULL)
		mlx5dv_destroy_flow_matcher(matcher->plain);
	LIST_REMOVE(matcher, link);
	free(matcher);
}

static bool
has_duplicate(const struct mdv_matcher *matcher, const struct mdv_match *match)
{
	const struct mdv_entry *entry;

	LIST_FOREACH(entry, &matcher->entries, link)
		if (memcmp(entry->value, match->value, sizeof(entry->value)) == 0)
			return true;
	return false;
}

static int
table_open(struct mdv_table *table)
{
	uint32_t level = table->level == MDV_ROOT_LEVEL ? 0 :
			 table->level == MDV_AUX_LEVEL	? 1 :
							  table->level + 1;
	int ret = mdv_domain_open(table->domain);

	if (ret != 0 || table->dr != NULL)
		return ret;
	table->dr = mlx5dv_dr_table_create(table->domain->dr, level);
	return table->dr != NULL ? 0 : mdv_verbs_error();
}

/* Makes an entry that the adapter does not know of yet. */
static int
entry_create(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
	     struct mdv_entry **result)
{
	struct mdv_matcher *matcher;
	struct mdv_entry *entry;
	int ret = matcher_get(table, priority, match, &matcher);

	if (ret != 0)
		return ret;
	/* The kernel would merge the two, and deliver each frame to both destinations. */
	if (table->level == MDV_ROOT_LEVEL && has_duplicate(matcher, match))
		return -EEXIST;
	entry = calloc(1, sizeof(*entry));
	if (entry == NULL) {
		matcher_drop_if_empty(matcher);
		return -ENOMEM;
	}
	entry->matcher = matcher;
	memcpy(entry->value, match->value, sizeof(entry->value));
	LIST_INSERT_HEAD(&matcher->entries, entry, link);
	*result = entry;
	return 0;
}

/* Keeps the entry if libmlx5 has just made its rule. */
static int
entry_finish(struct mdv_entry *entry, struct mdv_entry **result)
{
	int ret = entry->dr != NULL || entry->plain != NULL ? 0 : mdv_verbs_error();

	if (ret == 0)
		*result = entry;
	else
		mdv_entry_remove(entry);
	return ret;
}

int
mdv_entry_add(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
	      struct mlx5dv_dr_action **actions, size_t count, struct mdv_entry **result)
{
	union parameters parameters;
	struct mdv_matcher *matcher;
	struct mdv_entry *entry;
	int ret = table_open(table);

	if (ret == 0)
		ret = entry_create(table, priority, match, &entry);
	if (ret != 0)
		return ret;
	matcher = entry->matcher;
	if (matcher->dr == NULL)
		matcher->dr =
			mlx5dv_dr_matcher_create(table->dr, priority, sections_used(matcher->mask),
						 as_parameters(&parameters, matcher->mask));
	if (matcher->dr != NULL)
		entry->dr = mlx5dv_dr_rule_create(
			matcher->dr, as_parameters(&parameters, match->value), count, actions);
	return entry_finish(entry, result);
}

int
mdv_entry_add_plain(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
		    struct ibv_qp *qp, struct mdv_entry **result)
{
	struct mlx5dv_flow_action_attr action = {.type = MLX5DV_FLOW_ACTION_DEST_IBV_QP, .qp = qp};
	union parameters parameters;
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = priority,
		.match_criteria_enable = sections_used(match->mask),
		.match_mask = as_parameters(&parameters, match->mask),
	};
	struct mdv_matcher *matcher;
	struct mdv_entry *entry;
	int ret = entry_create(table, priority, match, &entry);

	if (ret != 0)
		return ret;
	matcher = entry->matcher;
	if (matcher->plain == NULL)
		matcher->plain = mlx5dv_create_flow_matcher(qp->context, &attr);
	if (matcher->plain != NULL)
		entry->plain = mlx5dv_create_flow(
			matcher->plain, as_parameters(&parameters, match->value), 1, &action);
	return entry_finish(entry, result);
}

void
mdv_entry_remove(struct mdv_entry *entry)
{
	if (entry->dr != NULL)
		mlx5dv_dr_rule_destroy(entry->dr);
	if (entry->plain != NULL)
		ibv_destroy_flow(entry->plain);
	LIST_REMOVE(entry, link);
	matcher_drop_if_empty(entry->matcher);
	free(entry);
}

static int
table_fill(struct mdv_table *table)
{
	static const struct mdv_match everything;
	struct mdv_domain *domain = table->domain;
	int ret;

	if (table->level == MDV_ROOT_LEVEL)
		return 0;
	ret = table_open(table);
	if (ret != 0)
		return ret;
	table->jump = mlx5dv_dr_action_create_dest_table(table->dr);
	if (table->jump == NULL)
		return mdv_verbs_error();
	if (domain->to_wire == NULL)
		return 0;
	/* A frame that matches nothing in the switch would come back to this host. */
	ret = mdv_entry_add(table, UINT16_MAX, &everything, &domain->to_wire, 1,
			    &table->default_entry);
	return ret != 0 ? ret : mdv_domain_sync(domain);
}

int
mdv_table_get(struct mdv_domain *domain, uint32_t level, struct mdv_table **result)
{
	struct mdv_table *table;
	int ret;

	LIST_FOREACH(table, &domain->tables, link) {
		if (table->level == level) {
			table->users++;
			*result = table;
			return 0;
		}
	}
	table = malloc(sizeof(*table));
	if (table == NULL)
		return -ENOMEM;
	*table = (struct mdv_table){.domain = domain, .level = level, .users = 1};
	LIST_INSERT_HEAD(&domain->tables, table, link);
	ret = table_fill(table);
	if (ret == 0)
		*result = table;
	else
		mdv_table_put(table);
	return ret;
}

void
mdv_table_put(struct mdv_table *table)
{
	if (table == NULL || --table->users > 0)
		return;
	if (table->default_entry != NULL)
		mdv_entry_remove(table->default_entry);
	if (table->jump != NULL)
		mlx5dv_dr_action_destroy(table->jump);
	if (table->dr != NULL)
		mlx5dv_dr_table_destroy(table->dr);
	LIST_REMOVE(table, link);
	free(table);
}

int
mdv_domain_open(struct mdv_domain *domain)
{
	int ret;

	if (domain->dr != NULL)
		return 0;
	domain->dr = mlx5dv_dr_domain_create(domain->adapter->context,
					     (enum mlx5dv_dr_domain_type)domain->type);
	if (domain->dr == NULL)
		return mdv_verbs_error();
	/* A domain opens without software steering too. Only a sync reveals that. */
	domain->has_software_steering = mlx5dv_dr_domain_sync(domain->dr, 0) == 0;
	mlx5dv_dr_domain_set_reclaim_device_memory(domain->dr, true);
	if (domain->type != MDV_DOMAIN_SWITCH || !domain->has_software_steering)
		return 0;
	domain->to_wire = mlx5dv_dr_action_create_dest_vport(domain->dr, MDV_UPLINK_VPORT);
	if (domain->to_wire != NULL)
		return 0;
	ret = mdv_verbs_error();
	mdv_domain_close(domain);
	return ret;
}

void
mdv_domain_close(struct mdv_domain *domain)
{
	if (domain->to_wire != NULL)
		mlx5dv_dr_action_destroy(domain->to_wire);
	if (domain->dr != NULL)
		mlx5dv_dr_domain_destroy(domain->dr);
	domain->to_wire = NULL;
	domain->dr = NULL;
	domain->has_software_steering = false;
}

int
mdv_domain_sync(struct mdv_domain *domain)
{
	return -abs(mlx5dv_dr_domain_sync(domain->dr, MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW |
							      MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW));
}

void
mdv_domain_reclaim(struct mdv_domain *domain)
{
	if (domain->has_software_steering)
		mlx5dv_dr_domain_sync(domain->dr, MLX5DV_DR_DOMAIN_SYNC_FLAGS_MEM);
}
