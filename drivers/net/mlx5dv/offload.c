/* SPDX-License-Identifier: BSD-3-Clause */
/* Derives the offloads from the adapter's capabilities. Ethdev refuses any other by its name. */

#include "offload.h"

static uint64_t
receive_offloads(const struct ibv_device_attr_ex *attr)
{
	uint64_t offloads = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH;

	if (attr->raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM)
		offloads |= RTE_ETH_RX_OFFLOAD_CHECKSUM;
	if (attr->raw_packet_caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING)
		offloads |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	if (attr->completion_timestamp_mask != 0)
		offloads |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return offloads;
}

static uint64_t
segmentation_offloads(const struct mdv_offloads *known)
{
	uint64_t offloads = RTE_ETH_TX_OFFLOAD_TCP_TSO;

	if (known->parser & MLX5DV_SW_PARSING_LSO)
		return MDV_TX_TSO_OFFLOADS;
	if (known->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_VXLAN)
		offloads |= RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO;
	if (known->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GRE)
		offloads |= RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO;
	if (known->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GENEVE)
		offloads |= RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO;
	return offloads;
}

static uint64_t
transmit_offloads(const struct ibv_device_attr_ex *attr, const struct mdv_offloads *known)
{
	/* The driver itself writes a VLAN tag into the WQE. */
	uint64_t offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE |
			    RTE_ETH_TX_OFFLOAD_VLAN_INSERT;

	if (!(attr->raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM))
		return offloads;
	offloads |= MDV_TX_CHECKSUM_OFFLOADS;
	if (known->tunnels != 0 || (known->parser & MLX5DV_SW_PARSING_CSUM))
		offloads |= RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM;
	return offloads | (known->max_tso != 0 ? segmentation_offloads(known) : 0);
}

int
mdv_offloads_query(const struct mdv_adapter *adapter, struct mdv_offloads *offloads)
{
	const struct ibv_tso_caps *tso = &adapter->attr.tso_caps;
	struct mlx5dv_context dv = {
		.comp_mask = MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS | MLX5DV_CONTEXT_MASK_SWP |
			     MLX5DV_CONTEXT_MASK_STRIDING_RQ,
	};
	int ret = mlx5dv_query_device(adapter->context, &dv);

	if (ret != 0)
		return -ret;
	*offloads = (struct mdv_offloads){
		.tunnels = dv.tunnel_offloads_caps,
		.striding = ibv_is_qpt_supported(dv.striding_rq_caps.supported_qpts,
						 IBV_QPT_RAW_PACKET),
	};
	if (ibv_is_qpt_supported(dv.sw_parsing_caps.supported_qpts, IBV_QPT_RAW_PACKET))
		offloads->parser = dv.sw_parsing_caps.sw_parsing_offloads;
	if (ibv_is_qpt_supported(tso->supported_qpts, IBV_QPT_RAW_PACKET))
		offloads->max_tso = tso->max_tso;
	offloads->rx = receive_offloads(&adapter->attr);
	offloads->tx = transmit_offloads(&adapter->attr, offloads);
	return 0;
}
