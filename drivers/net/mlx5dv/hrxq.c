/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates hash receive queues: indirection tables, and the RSS QPs that use them. */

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

struct mdv_hrxq {
	LIST_ENTRY(mdv_hrxq) link;
	const struct mdv_adapter *adapter;
	struct mdv_rss rss;
	unsigned int users;
	struct ibv_rwq_ind_table *table;
	/* The kernel refuses a QP that hashes nothing, unless its table has a single entry. */
	struct ibv_rwq_ind_table *first_queue;
	struct ibv_qp *qps[MDV_HASH_KINDS];
	struct mlx5dv_dr_action *actions[MDV_HASH_KINDS];
};

/* A table with equal halves spreads frames as one half does, which takes less adapter memory. */
static unsigned int
shortest_period(const uint16_t *reta, unsigned int size)
{
	while (size > 1 && memcmp(reta, reta + size / 2, size / 2 * sizeof(*reta)) == 0)
		size /= 2;
	return size;
}

static int
create_tables(struct mdv_hrxq *hrxq, const struct rte_eth_dev_data *data)
{
	unsigned int size = shortest_period(hrxq->rss.reta, hrxq->adapter->reta_size);
	struct ibv_wq *wqs[MDV_RETA_SIZE];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = rte_log2_u32(size),
		.ind_tbl = wqs,
	};

	for (unsigned int i = 0; i < size; i++) {
		struct mdv_rxq *rxq;

		if (hrxq->rss.reta[i] >= data->nb_rx_queues)
			return -ENXIO;
		rxq = data->rx_queues[hrxq->rss.reta[i]];
		wqs[i] = rxq->wq;
		if (hrxq->rss.inner)
			rxq->sees_tunnels = true;
	}
	hrxq->table = ibv_create_rwq_ind_table(hrxq->adapter->context, &attr);
	hrxq->first_queue = hrxq->table;
	if (hrxq->table != NULL && size > 1) {
		attr.log_ind_tbl_size = 0;
		hrxq->first_queue = ibv_create_rwq_ind_table(hrxq->adapter->context, &attr);
	}
	return hrxq->first_queue != NULL ? 0 : mdv_verbs_error();
}

int
mdv_hrxq_get(struct mdv_port *port, const struct mdv_rss *rss, struct mdv_hrxq **result)
{
	struct mdv_hrxq *hrxq;
	int ret;

	LIST_FOREACH(hrxq, &port->steering.hrxqs, link) {
		if (memcmp(&hrxq->rss, rss, sizeof(*rss)) == 0) {
			hrxq->users++;
			*result = hrxq;
			return 0;
		}
	}
	hrxq = malloc(sizeof(*hrxq));
	if (hrxq == NULL)
		return -ENOMEM;
	*hrxq = (struct mdv_hrxq){.adapter = &port->adapter, .rss = *rss, .users = 1};
	LIST_INSERT_HEAD(&port->steering.hrxqs, hrxq, link);
	ret = create_tables(hrxq, port->dev->data);
	if (ret == 0)
		*result = hrxq;
	else
		mdv_hrxq_put(hrxq);
	return ret;
}

void
mdv_hrxq_put(struct mdv_hrxq *hrxq)
{
	if (hrxq == NULL || --hrxq->users > 0)
		return;
	for (unsigned int kind = 0; kind < MDV_HASH_KINDS; kind++) {
		if (hrxq->actions[kind] != NULL)
			mlx5dv_dr_action_destroy(hrxq->actions[kind]);
		if (hrxq->qps[kind] != NULL)
			ibv_destroy_qp(hrxq->qps[kind]);
	}
	if (hrxq->first_queue != NULL && hrxq->first_queue != hrxq->table)
		ibv_destroy_rwq_ind_table(hrxq->first_queue);
	if (hrxq->table != NULL)
		ibv_destroy_rwq_ind_table(hrxq->table);
	LIST_REMOVE(hrxq, link);
	free(hrxq);
}

int
mdv_hrxq_qp(struct mdv_hrxq *hrxq, unsigned int kind, struct ibv_qp **qp)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = hrxq->adapter->pd,
		.rwq_ind_tbl = mdv_hash_kinds[kind].fields != 0 ? hrxq->table : hrxq->first_queue,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = MDV_RSS_KEY_BYTES,
		.rx_hash_conf.rx_hash_key = hrxq->rss.key,
		.rx_hash_conf.rx_hash_fields_mask = mdv_hash_kinds[kind].fields,
	};
	struct mlx5dv_qp_init_attr own = {0};

	if (hrxq->rss.inner && mdv_hash_kinds[kind].fields != 0) {
		attr.rx_hash_conf.rx_hash_fields_mask |= IBV_RX_HASH_INNER;
		own.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
		own.create_flags = MLX5DV_QP_CREATE_TUNNEL_OFFLOADS;
	}
	if (hrxq->qps[kind] == NULL)
		hrxq->qps[kind] = mlx5dv_create_qp(hrxq->adapter->context, &attr, &own);
	*qp = hrxq->qps[kind];
	return *qp != NULL ? 0 : mdv_verbs_error();
}

int
mdv_hrxq_action(struct mdv_hrxq *hrxq, unsigned int kind, struct mlx5dv_dr_action **action)
{
	struct ibv_qp *qp;
	int ret = mdv_hrxq_qp(hrxq, kind, &qp);

	if (ret != 0)
		return ret;
	if (hrxq->actions[kind] == NULL)
		hrxq->actions[kind] = mlx5dv_dr_action_create_dest_ibv_qp(qp);
	*action = hrxq->actions[kind];
	return *action != NULL ? 0 : mdv_verbs_error();
}
