/* SPDX-License-Identifier: BSD-3-Clause */
/* A steering rule: what it is to do, and what it holds in the adapter while it does. */

#ifndef MDV_RULE_H
#define MDV_RULE_H

#include "encap.h"
#include "hrxq.h"

/*
 * The kernel has 16 priorities, and each of ours takes MDV_HASH_RANKS of them. Filters come last.
 */
#define MDV_FILTER_PRIORITY 4
#define MDV_MAX_PRIORITY (UINT16_MAX / MDV_HASH_RANKS - 1)

enum mdv_fate {
	MDV_FATE_WIRE,
	MDV_FATE_QUEUES,
	MDV_FATE_DROP,
	MDV_FATE_JUMP,
};

#define MDV_MAX_REWRITES 16

/* A modify-header list, in the adapter's format. */
struct mdv_rewrite {
	unsigned int count;
	rte_be64_t entries[MDV_MAX_REWRITES];
};

struct mdv_actions {
	enum mdv_fate fate;
	uint32_t next_level; /* For MDV_FATE_JUMP. */
	uint32_t tag;	     /* 0 for none. */
	bool count;
	bool decap;
	struct mdv_rewrite rewrite;
	struct mdv_encap_header encap; /* Empty for none. */
	struct mdv_rss rss;	       /* For MDV_FATE_QUEUES. */
};

struct mdv_rule_spec {
	enum mdv_domain_type domain;
	uint32_t level;
	uint16_t priority;
	struct mdv_match match;
	struct mdv_actions actions;
};

/* All zeros while the rule is not installed. */
struct mdv_rule {
	struct mdv_table *table;
	struct mdv_table *next_table;
	struct mdv_hrxq *hrxq;
	struct mdv_encap *encap;
	struct mlx5dv_dr_action *decap;
	struct mlx5dv_dr_action *rewrite;
	struct mlx5dv_dr_action *tag;
	struct mlx5dv_dr_action *drop;
	struct mdv_entry *entries[MDV_HASH_KINDS];
	struct mdv_rule *root_jump; /* For a rule moved to MDV_AUX_LEVEL: the jump to it. */
};

/*
 * The adapter steers by the rule once this returns. "counter" is NULL or has to outlast the rule.
 * A failure leaves nothing behind, and sets "cause".
 */
int mdv_rule_install(struct mdv_port *port, struct mdv_rule *rule, const struct mdv_rule_spec *spec,
		     struct mlx5dv_dr_action *counter, const char **cause);

/* No frame is steered by the rule once this returns. It need not have been installed. */
void mdv_rule_withdraw(struct mdv_port *port, struct mdv_rule *rule);

#endif
