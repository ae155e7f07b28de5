/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes tables and rules through mlx5dv_dr. The fixture keeps all that these return. */
#ifndef HCA_TESTS_RULES_H
#define HCA_TESTS_RULES_H

#include "fixture.h"

/* A field of the match parameters, by its first bit and its width, and the value that it needs. */
struct term {
	unsigned int bit, width;
	uint64_t value;
};

#define INNER 0x400
#define IS_UDP(layer)                 \
	{                             \
		(layer) + 0x80, 8, 17 \
	}
#define UDP_PORT(layer, port)            \
	{                                \
		(layer) + 0xf0, 16, port \
	}
#define SOURCE_SQ(number)         \
	{                         \
		0x208, 24, number \
	}
#define SOURCE_VPORT(number)      \
	{                         \
		0x230, 16, number \
	}
#define VNI(number)               \
	{                         \
		0x2a0, 24, number \
	}
#define REG_A(value)             \
	{                        \
		0x780, 32, value \
	}

#define TERMS(...) ((const struct term[]){__VA_ARGS__, {0}})
#define ANYTHING ((const struct term[]){{0}})
#define ACTIONS(...) ((struct mlx5dv_dr_action *[]){__VA_ARGS__, NULL})

struct tables {
	struct mlx5dv_dr_domain *domain;
	struct mlx5dv_dr_table *root, *software;
	struct mlx5dv_dr_action *jump; /* To the software table. */
};

struct tables tables_create(struct end *end, enum mlx5dv_dr_domain_type type);
/* The same, with a root rule that sends every packet to the software table. */
struct tables tables_entered(struct end *end, enum mlx5dv_dr_domain_type type);
void tables_sync(const struct tables *tables);

struct mlx5dv_dr_matcher *matcher_create(struct mlx5dv_dr_table *table, uint16_t priority,
					 const struct term *terms);
/* The fixture does not keep this one. */
struct mlx5dv_dr_rule *rule_create(struct mlx5dv_dr_matcher *matcher, const struct term *terms,
				   struct mlx5dv_dr_action **actions);
#define KEEP_RULE(...) KEEP(rule_create(__VA_ARGS__), mlx5dv_dr_rule_destroy)
/* A rule with a matcher of its own. One for ANYTHING goes behind the others. */
void rule_add(struct mlx5dv_dr_table *table, const struct term *terms,
	      struct mlx5dv_dr_action **actions);

struct mlx5dv_dr_action *action_keep(struct mlx5dv_dr_action *action);
#define REFORMAT(tables, flags, type, header)                                           \
	action_keep(mlx5dv_dr_action_create_packet_reformat(                            \
		(tables).domain, flags, MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_##type, \
		(header).len, (header).len ? (header).bytes : NULL))

#endif
