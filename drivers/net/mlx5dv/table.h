/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's steering tables and their entries, on top of mlx5dv_dr or without it. */

#ifndef MDV_TABLE_H
#define MDV_TABLE_H

#include <sys/queue.h>

#include "adapter.h"
#include "match.h"

/* The table of level 0 is the kernel's, which firmware writes. libmlx5 writes the others itself. */
#define MDV_ROOT_LEVEL 0
/* An auxiliary table between the root and level 1, for actions that the root may not do. */
#define MDV_AUX_LEVEL UINT32_MAX

enum mdv_domain_type {
	MDV_DOMAIN_RX = MLX5DV_DR_DOMAIN_TYPE_NIC_RX,
	MDV_DOMAIN_TX = MLX5DV_DR_DOMAIN_TYPE_NIC_TX,
	MDV_DOMAIN_SWITCH = MLX5DV_DR_DOMAIN_TYPE_FDB,
	MDV_DOMAINS,
};

struct mdv_domain {
	const struct mdv_adapter *adapter;
	enum mdv_domain_type type;
	struct mlx5dv_dr_domain *dr;	  /* NULL until the first use. */
	struct mlx5dv_dr_action *to_wire; /* Only the switch domain needs this action. */
	bool has_software_steering;
	LIST_HEAD(, mdv_table) tables;
};

struct mdv_table {
	LIST_ENTRY(mdv_table) link;
	struct mdv_domain *domain;
	uint32_t level;
	unsigned int users;
	struct mlx5dv_dr_table *dr;    /* The root's is created when an entry needs it. */
	struct mlx5dv_dr_action *jump; /* Jumps to this table. The root has none. */
	struct mdv_entry *default_entry;
	LIST_HEAD(, mdv_matcher) matchers;
};

/* Opening again does nothing. Closing needs every table to have been put. */
int mdv_domain_open(struct mdv_domain *domain);
void mdv_domain_close(struct mdv_domain *domain);

/* Waits until the adapter steers by all changes so far, and no frame is still on an old path. */
int mdv_domain_sync(struct mdv_domain *domain);
/* Makes the ICM of what was destroyed usable again, and returns empty pieces to the kernel. */
void mdv_domain_reclaim(struct mdv_domain *domain);

/* A table lasts while it has users. Putting NULL does nothing. */
int mdv_table_get(struct mdv_domain *domain, uint32_t level, struct mdv_table **result);
void mdv_table_put(struct mdv_table *table);

/*
 * Lower priorities are tried first. The table and the actions have to outlast the entry. Returns
 * -EEXIST if the root has the same match at that priority. Other tables accept such a duplicate,
 * and steer by one of the two.
 */
int mdv_entry_add(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
		  struct mlx5dv_dr_action **actions, size_t count, struct mdv_entry **result);
/* An entry of the root that only delivers to a QP. It works even if the domain cannot open. */
int mdv_entry_add_plain(struct mdv_table *table, uint16_t priority, const struct mdv_match *match,
			struct ibv_qp *qp, struct mdv_entry **result);
void mdv_entry_remove(struct mdv_entry *entry);

#endif
