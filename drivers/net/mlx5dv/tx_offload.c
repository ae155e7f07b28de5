/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out the WQE for a packet that asks for segmentation, tunnel checksums or a VLAN tag. */

#include <rte_ip.h>
#include <rte_tcp.h>

#include "txq.h"

/* Every flag that asks for work, as opposed to those that describe the packet. */
#define REQUEST_FLAGS                                                                    \
	(RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM | \
	 RTE_MBUF_F_TX_OUTER_UDP_CKSUM | RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_UDP_SEG | \
	 RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_QINQ | RTE_MBUF_F_TX_MACSEC |                \
	 RTE_MBUF_F_TX_IEEE1588_TMST | RTE_MBUF_F_TX_SEC_OFFLOAD)
#define TUNNEL_FLAGS (RTE_MBUF_F_TX_TUNNEL_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM)
#define MIN_TSO_HEADER \
	(RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr))

uint64_t
mdv_tx_offload_flags(uint64_t offloads)
{
	uint64_t flags = offloads & RTE_ETH_TX_OFFLOAD_VLAN_INSERT ? RTE_MBUF_F_TX_VLAN : 0;

	if (offloads & MDV_TX_TSO_OFFLOADS)
		flags |= RTE_MBUF_F_TX_TCP_SEG;
	if (offloads &
	    (MDV_TX_TSO_OFFLOADS | MDV_TX_CHECKSUM_OFFLOADS | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM))
		flags |= RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK | TUNNEL_FLAGS;
	return flags;
}

static bool
adapter_parses(const struct mdv_offloads *offloads, uint64_t tunnel)
{
	switch (tunnel) {
	case 0: /* Only the outer checksum flag says that there is a tunnel. */
		return offloads->tunnels != 0;
	case RTE_MBUF_F_TX_TUNNEL_VXLAN:
		return offloads->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_VXLAN;
	case RTE_MBUF_F_TX_TUNNEL_GRE:
		return offloads->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GRE;
	case RTE_MBUF_F_TX_TUNNEL_GENEVE:
		return offloads->tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GENEVE;
	default:
		return false;
	}
}

/* Tells the adapter where the headers of any other tunnel lie, in units of two bytes. */
static int
give_offsets(const struct rte_mbuf *m, uint64_t flags, struct mdv_tx_plan *plan)
{
	const uint64_t tunnel = flags & RTE_MBUF_F_TX_TUNNEL_MASK;
	const bool over_udp = tunnel != RTE_MBUF_F_TX_TUNNEL_IP &&
			      tunnel != RTE_MBUF_F_TX_TUNNEL_IPIP &&
			      tunnel != RTE_MBUF_F_TX_TUNNEL_GRE;
	const uint32_t outer_l3 = m->outer_l2_len + plan->tag_len;
	const uint32_t outer_l4 = outer_l3 + m->outer_l3_len;
	const uint32_t inner_l3 = outer_l4 + m->l2_len;
	const uint32_t inner_l4 = inner_l3 + m->l3_len;

	if (m->outer_l2_len == 0 || m->outer_l3_len == 0 || m->l3_len == 0 ||
	    (outer_l3 | outer_l4 | inner_l3 | inner_l4) % 2 != 0 || inner_l4 / 2 > UINT8_MAX ||
	    inner_l4 > m->pkt_len + plan->tag_len)
		return -EINVAL;
	if (!(plan->checksums & MDV_WQE_INNER_L4_CHECKSUM))
		plan->parser_offsets = 0;
	else
		plan->parser_offsets = inner_l4 / 2 << 8;
	plan->parser_offsets |=
		(over_udp ? outer_l4 / 2 << 24 : 0) | outer_l3 / 2 << 16 | inner_l3 / 2;
	plan->parser_flags = (over_udp ? MDV_WQE_OUTER_UDP : 0) |
			     (flags & RTE_MBUF_F_TX_OUTER_IPV6 ? MDV_WQE_OUTER_IPV6 : 0) |
			     (flags & RTE_MBUF_F_TX_IPV6 ? MDV_WQE_INNER_IPV6 : 0) |
			     ((flags & (RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_TCP_SEG)) ==
					      RTE_MBUF_F_TX_UDP_CKSUM ?
				      MDV_WQE_INNER_UDP :
				      0);
	return 0;
}

/* In a tunnel, the ordinary checksum flags are about the inner headers. */
static int
plan_tunnel(const struct mdv_offloads *offloads, const struct rte_mbuf *m, uint64_t flags,
	    struct mdv_tx_plan *plan)
{
	const uint8_t inner =
		(plan->checksums & MLX5_ETH_WQE_L3_CSUM ? MDV_WQE_INNER_L3_CHECKSUM : 0) |
		(plan->checksums & MLX5_ETH_WQE_L4_CSUM ? MDV_WQE_INNER_L4_CHECKSUM : 0);
	const uint32_t needed =
		flags & RTE_MBUF_F_TX_TCP_SEG ? MLX5DV_SW_PARSING_LSO : MLX5DV_SW_PARSING_CSUM;

	plan->checksums = inner | (flags & RTE_MBUF_F_TX_OUTER_IP_CKSUM ? MLX5_ETH_WQE_L3_CSUM : 0);
	if (inner == 0 || adapter_parses(offloads, flags & RTE_MBUF_F_TX_TUNNEL_MASK))
		return 0;
	return offloads->parser & needed ? give_offsets(m, m->ol_flags, plan) : -ENOTSUP;
}

/* The adapter puts the inline headers before each piece of the payload. */
static int
plan_segmentation(const struct mdv_offloads *offloads, const struct rte_mbuf *m, uint64_t flags,
		  struct mdv_tx_plan *plan)
{
	const uint32_t header = m->l2_len + m->l3_len + m->l4_len +
				(flags & TUNNEL_FLAGS ? m->outer_l2_len + m->outer_l3_len : 0);
	const uint32_t mss = m->tso_segsz;

	if (mss == 0 || m->l3_len < sizeof(struct rte_ipv4_hdr) ||
	    m->l4_len < sizeof(struct rte_tcp_hdr) || header < MIN_TSO_HEADER ||
	    header + plan->tag_len > MDV_TX_MAX_TSO_HEADER || header > m->pkt_len ||
	    m->pkt_len > offloads->max_tso)
		return -EINVAL;
	/* With no payload there is nothing to cut, and the checksums are all that is left to do. */
	if (header == m->pkt_len)
		return 0;
	plan->mss = mss;
	plan->header_len = header;
	return 0;
}

int
mdv_tx_plan_offloads(const struct mdv_txq *txq, const struct rte_mbuf *m, struct mdv_tx_plan *plan)
{
	const struct mdv_offloads *offloads = &txq->port->offloads;
	const uint64_t flags = m->ol_flags & txq->offload_flags;
	int ret = 0;

	if (flags & RTE_MBUF_F_TX_VLAN) {
		plan->tag_len = RTE_VLAN_HLEN;
		plan->header_len = RTE_ETHER_HDR_LEN;
	}
	if (flags & RTE_MBUF_F_TX_TCP_SEG) {
		plan->checksums |= MLX5_ETH_WQE_L4_CSUM;
		ret = plan_segmentation(offloads, m, flags, plan);
	}
	return ret == 0 && (flags & TUNNEL_FLAGS) ? plan_tunnel(offloads, m, flags, plan) : ret;
}

static int
check_packet(const struct mdv_txq *txq, const struct rte_mbuf *m)
{
	struct mdv_tx_plan plan = {.checksums = mdv_tx_checksums(m->ol_flags)};
	int ret;

	if ((m->ol_flags & REQUEST_FLAGS & ~txq->offload_flags) ||
	    (m->ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM)
		return -ENOTSUP;
	ret = mdv_tx_plan_offloads(txq, m, &plan);
	if (ret != 0)
		return ret;
	if (!mdv_tx_plan_fits_mtu(txq, &plan, m->pkt_len) || m->nb_segs > MDV_TX_MAX_CHAIN ||
	    mdv_tx_wqe_segs(plan.header_len + plan.tag_len, m->nb_segs) > MDV_WQE_MAX_SEGS)
		return -EINVAL;
	return 0;
}

/* The adapter needs no pseudo-header checksum, so this only checks. */
uint16_t
mdv_tx_prepare(void *queue, struct rte_mbuf **pkts, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		int ret = check_packet(queue, pkts[i]);

		if (ret != 0) {
			rte_errno = -ret;
			return i;
		}
	}
	return count;
}
