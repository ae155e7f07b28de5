/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the indirection tables and hashing QPs that lead to receive queues. */

#include <netinet/in.h>
#include <stdlib.h>

#include "rxq.h"

#define HASH_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define HASH_IPV6 (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define HASH_TCP (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define HASH_UDP (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)
#define RSS_IPV6_TCP (RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX)
#define RSS_IPV6_UDP (RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX)

const struct mdv_hash_kind mdv_hash_kinds[MDV_HASH_KINDS] = {
	{RTE_ETH_RSS_NONFRAG_IPV4_TCP, HASH_IPV4 | HASH_TCP, 4, IPPROTO_TCP, 0},
	{RTE_ETH_RSS_NONFRAG_IPV4_UDP, HASH_IPV4 | HASH_UDP, 4, IPPROTO_UDP, 0},
	{RSS_IPV6_TCP, HASH_IPV6 | HASH_TCP, 6, IPPROTO_TCP, 0},
	{RSS_IPV6_UDP, HASH_IPV6 | HASH_UDP, 6, IPPROTO_UDP, 0},
	{MDV_RSS_IPV4, HASH_IPV4, 4, 0, 1},
	{MDV_RSS_IPV6, HASH_IPV6, 6, 0, 1},
	{0, 0, 0, 0, 2},
};

struct mdv_target {
	LIST_ENTRY(mdv_target) link;
	const struct mdv_adapter *adapter;
	struct mdv_rss rss;
	unsigned int users;
	struct ibv_rwq_ind_table *table;
	/* The kernel refuses a QP that hashes nothing, unless its table has a single entry. */
	struct ibv_rwq_ind_table *first_queue;
	struct ibv_qp *qps[MDV_HASH_KINDS];
	struct mlx5dv_dr_action *actions[MDV_HASH_KINDS];
};

/* A table that repeats itself spreads just as its first half does, in less of the adapter. */
static unsigned int
shortest_period(const uint16_t *reta, unsigned int size)
{
	while (size > 1 && memcmp(reta, reta + size / 2, size / 2 * sizeof(*reta)) == 0)
		size /= 2;
	return size;
}

static int
create_tables(struct mdv_target *target, const struct rte_eth_dev_data *data)
{
	unsigned int size = shortest_period(target->rss.reta, target->adapter->reta_size);
	struct ibv_wq *wqs[MDV_RETA_SIZE];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = rte_log2_u32(size),
		.ind_tbl = wqs,
	};

	for (unsigned int i = 0; i < size; i++) {
		struct mdv_rxq *rxq;

		if (target->rss.reta[i] >= data->nb_rx_queues)
			return -ENXIO;
		rxq = data->rx_queues[target->rss.reta[i]];
		wqs[i] = rxq->wq;
		if (target->rss.inner)
			rxq->sees_tunnels = true;
	}
	target->table = ibv_create_rwq_ind_table(target->adapter->context, &attr);
	target->first_queue = target->table;
	if (target->table != NULL && size > 1) {
		attr.log_ind_tbl_size = 0;
		target->first_queue = ibv_create_rwq_ind_table(target->adapter->context, &attr);
	}
	return target->first_queue != NULL ? 0 : mdv_verbs_error();
}

int
mdv_target_get(struct mdv_port *port, const struct mdv_rss *rss, struct mdv_target **result)
{
	struct mdv_target *target;
	int ret;

	LIST_FOREACH(target, &port->steering.targets, link) {
		if (memcmp(&target->rss, rss, sizeof(*rss)) == 0) {
			target->users++;
			*result = target;
			return 0;
		}
	}
	target = malloc(sizeof(*target));
	if (target == NULL)
		return -ENOMEM;
	*target = (struct mdv_target){.adapter = &port->adapter, .rss = *rss, .users = 1};
	LIST_INSERT_HEAD(&port->steering.targets, target, link);
	ret = create_tables(target, port->dev->data);
	if (ret == 0)
		*result = target;
	else
		mdv_target_put(target);
	return ret;
}

void
mdv_target_put(struct mdv_target *target)
{
	if (target == NULL || --target->users > 0)
		return;
	for (unsigned int kind = 0; kind < MDV_HASH_KINDS; kind++) {
		if (target->actions[kind] != NULL)
			mlx5dv_dr_action_destroy(target->actions[kind]);
		if (target->qps[kind] != NULL)
			ibv_destroy_qp(target->qps[kind]);
	}
	if (target->first_queue != NULL && target->first_queue != target->table)
		ibv_destroy_rwq_ind_table(target->first_queue);
	if (target->table != NULL)
		ibv_destroy_rwq_ind_table(target->table);
	LIST_REMOVE(target, link);
	free(target);
}

int
mdv_target_qp(struct mdv_target *target, unsigned int kind, struct ibv_qp **qp)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = target->adapter->pd,
		.rwq_ind_tbl =
			mdv_hash_kinds[kind].fields != 0 ? target->table : target->first_queue,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = MDV_RSS_KEY_BYTES,
		.rx_hash_conf.rx_hash_key = target->rss.key,
		.rx_hash_conf.rx_hash_fields_mask = mdv_hash_kinds[kind].fields,
	};
	struct mlx5dv_qp_init_attr own = {0};

	if (target->rss.inner && mdv_hash_kinds[kind].fields != 0) {
		attr.rx_hash_conf.rx_hash_fields_mask |= IBV_RX_HASH_INNER;
		own.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
		own.create_flags = MLX5DV_QP_CREATE_TUNNEL_OFFLOADS;
	}
	if (target->qps[kind] == NULL)
		target->qps[kind] = mlx5dv_create_qp(target->adapter->context, &attr, &own);
	*qp = target->qps[kind];
	return *qp != NULL ? 0 : mdv_verbs_error();
}

int
mdv_target_action(struct mdv_target *target, unsigned int kind, struct mlx5dv_dr_action **action)
{
	struct ibv_qp *qp;
	int ret = mdv_target_qp(target, kind, &qp);

	if (ret != 0)
		return ret;
	if (target->actions[kind] == NULL)
		target->actions[kind] = mlx5dv_dr_action_create_dest_ibv_qp(qp);
	*action = target->actions[kind];
	return *action != NULL ? 0 : mdv_verbs_error();
}
