/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates steering domains, tables and entries. Entries with the same mask share a matcher. */

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "table.h"

#define UPLINK_VPORT 0xffff

struct mdv_matcher {
	LIST_ENTRY(mdv_matcher) link;
	struct mlx5dv_dr_matcher *dr;
	uint16_t priority;
	uint8_t mask[MDV_MATCH_BYTES];
	LIST_HEAD(, mdv_entry) entries;
};

struct mdv_entry {
	LIST_ENTRY(mdv_entry) link;
	struct mdv_matcher *matcher;
	struct mlx5dv_dr_rule *dr;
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
	union parameters parameters;
	struct mdv_matcher *matcher;

	mask_for_table(table, match, mask);
	LIST_FOREACH(*result, &table->matchers, link)
		if ((*result)->priority == priority &&
		    memcmp((*result)->mask, mask, sizeof(mask)) == 0)
			return 0;
	matcher = calloc(1, sizeof(*matcher));
	if (matcher == NULL)
		return -ENOMEM;
	matcher->dr = mlx5dv_dr_matcher_create(table->dr, priority, sections_used(mask),
					       as_parameters(&parameters, mask));
	if (matcher->dr == NULL) {
		free(matcher);
		return mdv_verbs_error();
	}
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
	mlx5dv_dr_matcher_destroy(matcher->dr);
	LIST_REMOVE(matcher, link);
	free(matcher);
}

static bool
has_twin(const struct mdv_matcher *matcher, const struct mdv_match *match)
{
	const struct mdv_entry *entry;

	LIST_FOREACH(entry, &matcher->entries, link)
		if (memcmp(entry->value, match->value, sizeof(entry->value)) == 0)
			return true;
	return false;
}

int
mdv_entry_add(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
	      struct mlx5dv_dr_action **actions, size_t count, struct mdv_entry **result)
{
	union parameters parameters;
	struct mdv_matcher *matcher;
	struct mdv_entry *entry;
	int ret = matcher_get(table, priority, match, &matcher);

	if (ret != 0)
		return ret;
	/* The kernel would merge the two, and deliver each frame to both destinations. */
	if (table->level == MDV_ROOT_LEVEL && has_twin(matcher, match))
		return -EEXIST;
	entry = calloc(1, sizeof(*entry));
	if (entry != NULL)
		entry->dr = mlx5dv_dr_rule_create(
			matcher->dr, as_parameters(&parameters, match->value), count, actions);
	if (entry == NULL || entry->dr == NULL) {
		ret = mdv_verbs_error();
		free(entry);
		matcher_drop_if_empty(matcher);
		return ret;
	}
	entry->matcher = matcher;
	memcpy(entry->value, match->value, sizeof(entry->value));
	LIST_INSERT_HEAD(&matcher->entries, entry, link);
	*result = entry;
	return 0;
}

void
mdv_entry_remove(struct mdv_entry *entry)
{
	mlx5dv_dr_rule_destroy(entry->dr);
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

	table->dr = mlx5dv_dr_table_create(domain->dr, table->level);
	if (table->dr == NULL)
		return mdv_verbs_error();
	if (table->level == MDV_ROOT_LEVEL)
		return 0;
	table->jump = mlx5dv_dr_action_create_dest_table(table->dr);
	if (table->jump == NULL)
		return mdv_verbs_error();
	if (domain->to_wire == NULL)
		return 0;
	/* A frame that matches nothing in the switch would come back to this host. */
	ret = mdv_entry_add(table, UINT16_MAX, &everything, &domain->to_wire, 1,
			    &table->last_resort);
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
	if (table->last_resort != NULL)
		mdv_entry_remove(table->last_resort);
	if (table->jump != NULL)
		mlx5dv_dr_action_destroy(table->jump);
	if (table->dr != NULL)
		mlx5dv_dr_table_destroy(table->dr);
	LIST_REMOVE(table, link);
	free(table);
}

int
mdv_domain_open(struct mdv_domain *domain, const struct mdv_adapter *adapter)
{
	int ret;

	if (domain->dr != NULL)
		return 0;
	domain->dr =
		mlx5dv_dr_domain_create(adapter->context, (enum mlx5dv_dr_domain_type)domain->type);
	if (domain->dr == NULL)
		return mdv_verbs_error();
	/* A domain opens without software steering too. Only its use tells. */
	domain->has_software_steering = mlx5dv_dr_domain_sync(domain->dr, 0) == 0;
	mlx5dv_dr_domain_set_reclaim_device_memory(domain->dr, true);
	if (domain->type != MDV_DOMAIN_SWITCH || !domain->has_software_steering)
		return 0;
	domain->to_wire = mlx5dv_dr_action_create_dest_vport(domain->dr, UPLINK_VPORT);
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
	*domain = (struct mdv_domain){.type = domain->type};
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
