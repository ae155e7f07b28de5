/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates what the adapter saw in a packet's headers into packet types and offload flags. */

#include "rxq.h"

struct mdv_ptype mdv_ptypes[MDV_CQE_HEADERS_MASK + 1];

static uint32_t
l4_type(unsigned int headers)
{
	if (headers & MDV_CQE_FRAGMENT)
		return RTE_PTYPE_L4_FRAG;
	switch (headers & MDV_CQE_L4) {
	case MDV_CQE_L4_TCP:
	case MDV_CQE_L4_TCP_EMPTY_ACK:
	case MDV_CQE_L4_TCP_ACK:
		return RTE_PTYPE_L4_TCP;
	case MDV_CQE_L4_UDP:
		return RTE_PTYPE_L4_UDP;
	default:
		return RTE_PTYPE_L4_NONFRAG;
	}
}

/* A clear "ok" bit can also mean that the adapter did not check, so it is unknown and not bad. */
static struct mdv_ptype
classify(unsigned int headers)
{
	struct mdv_ptype ptype = {.packet_type = RTE_PTYPE_L2_ETHER};
	unsigned int l3 = headers & MDV_CQE_L3;
	uint32_t l4 = l4_type(headers);

	if (headers & MDV_CQE_VLAN_STRIPPED)
		ptype.flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	if (l3 != MDV_CQE_L3_IPV4 && l3 != MDV_CQE_L3_IPV6)
		return ptype;
	ptype.packet_type |= l4 | (l3 == MDV_CQE_L3_IPV4 ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN :
							   RTE_PTYPE_L3_IPV6_EXT_UNKNOWN);
	ptype.flags |= RTE_MBUF_F_RX_RSS_HASH;
	if (headers & MDV_CQE_L3_OK)
		ptype.flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	if ((headers & MDV_CQE_L4_OK) && (l4 == RTE_PTYPE_L4_TCP || l4 == RTE_PTYPE_L4_UDP))
		ptype.flags |= RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	return ptype;
}

RTE_INIT(fill_ptypes)
{
	for (unsigned int headers = 0; headers < RTE_DIM(mdv_ptypes); headers++)
		mdv_ptypes[headers] = classify(headers);
}

/* The packet type of a tunnelled packet, from that of the packet inside. */
static uint32_t
tunnel_type(const struct mdv_cqe *cqe, uint32_t inner)
{
	uint32_t type = RTE_PTYPE_L2_ETHER | RTE_PTYPE_TUNNEL_GRENAT;

	type |= cqe->tunnel & MDV_CQE_OUTER_IPV6 ? RTE_PTYPE_L3_IPV6_EXT_UNKNOWN :
						   RTE_PTYPE_L3_IPV4_EXT_UNKNOWN;
	if (RTE_ETH_IS_IPV4_HDR(inner))
		type |= RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN;
	else if (RTE_ETH_IS_IPV6_HDR(inner))
		type |= RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN;
	/* DPDK numbers the inner L4 types as it does the outer ones. */
	return type | (inner & RTE_PTYPE_L4_MASK) * (RTE_PTYPE_INNER_L4_TCP / RTE_PTYPE_L4_TCP);
}

/* A flow tag is the mark plus one, as 0 means that there is none. */
void
mdv_rx_add_flow_results(const struct mdv_cqe *cqe, struct rte_mbuf *m)
{
	uint32_t tag = rte_be_to_cpu_32(cqe->flow_tag) & MDV_FLOW_TAG_MASK;

	if (cqe->tunnel & MDV_CQE_TUNNELLED)
		m->packet_type = tunnel_type(cqe, m->packet_type);
	if (tag != 0) {
		m->ol_flags |= RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
		m->hash.fdir.hi = tag - 1;
	}
}

/* DPDK takes the count from 24.03 on, and before that looks for the terminator. */
const uint32_t *
mdv_rx_packet_types(size_t *count)
{
	static const uint32_t types[] = {
		RTE_PTYPE_L2_ETHER,
		RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
		RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
		RTE_PTYPE_L4_TCP,
		RTE_PTYPE_L4_UDP,
		RTE_PTYPE_L4_FRAG,
		RTE_PTYPE_L4_NONFRAG,
		RTE_PTYPE_TUNNEL_GRENAT,
		RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN,
		RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN,
		RTE_PTYPE_INNER_L4_TCP,
		RTE_PTYPE_INNER_L4_UDP,
		RTE_PTYPE_INNER_L4_FRAG,
		RTE_PTYPE_INNER_L4_NONFRAG,
		RTE_PTYPE_UNKNOWN,
	};

	*count = RTE_DIM(types) - 1;
	return types;
}
