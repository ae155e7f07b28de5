/* SPDX-License-Identifier: BSD-3-Clause */
/* Implements rules.h. */
#include "rules.h"

#define MATCH_LEN 256
#define PART_BITS 512

/* Returns the criteria that the terms need. */
static uint8_t
lay_out(struct mlx5dv_flow_match_parameters *match, const struct term *terms, bool as_mask)
{
	uint8_t *bytes = (uint8_t *)match->match_buf, criteria = 0;

	match->match_sz = MATCH_LEN;
	memset(bytes, 0, MATCH_LEN);
	for (; terms->width; terms++) {
		criteria |= 1 << terms->bit / PART_BITS;
		for (unsigned int i = 0; i < terms->width; i++) {
			unsigned int bit = terms->bit + terms->width - 1 - i;

			if (as_mask || terms->value >> i & 1)
				bytes[bit / 8] |= 0x80 >> bit % 8;
		}
	}
	return criteria;
}

struct mlx5dv_dr_matcher *
matcher_create(struct mlx5dv_dr_table *table, uint16_t priority, const struct term *terms)
{
	struct mlx5dv_flow_match_parameters *mask = alloca(sizeof(*mask) + MATCH_LEN);
	uint8_t criteria = lay_out(mask, terms, true);

	return KEEP(mlx5dv_dr_matcher_create(table, priority, criteria, mask),
		    mlx5dv_dr_matcher_destroy);
}

struct mlx5dv_dr_rule *
rule_create(struct mlx5dv_dr_matcher *matcher, const struct term *terms,
	    struct mlx5dv_dr_action **actions)
{
	struct mlx5dv_flow_match_parameters *value = alloca(sizeof(*value) + MATCH_LEN);
	size_t count = 0;

	lay_out(value, terms, false);
	while (actions[count])
		count++;
	return mlx5dv_dr_rule_create(matcher, value, count, actions);
}

void
rule_add(struct mlx5dv_dr_table *table, const struct term *terms, struct mlx5dv_dr_action **actions)
{
	KEEP_RULE(matcher_create(table, !terms->width, terms), terms, actions);
}

struct mlx5dv_dr_action *
action_keep(struct mlx5dv_dr_action *action)
{
	return KEEP(action, mlx5dv_dr_action_destroy);
}

struct tables
tables_create(struct end *end, enum mlx5dv_dr_domain_type type)
{
	struct tables tables;

	tables.domain = KEEP(mlx5dv_dr_domain_create(end->context, type), mlx5dv_dr_domain_destroy);
	tables.root = KEEP(mlx5dv_dr_table_create(tables.domain, 0), mlx5dv_dr_table_destroy);
	tables.software = KEEP(mlx5dv_dr_table_create(tables.domain, 1), mlx5dv_dr_table_destroy);
	tables.jump = action_keep(mlx5dv_dr_action_create_dest_table(tables.software));
	tables_sync(&tables);
	return tables;
}

struct tables
tables_entered(struct end *end, enum mlx5dv_dr_domain_type type)
{
	struct tables tables = tables_create(end, type);

	rule_add(tables.root, ANYTHING, ACTIONS(tables.jump));
	return tables;
}

void
tables_sync(const struct tables *tables)
{
	assert_int_equal(
		mlx5dv_dr_domain_sync(tables->domain, MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW |
							      MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW),
		0);
}
