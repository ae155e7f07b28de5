/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills in and checks the checksums of IPv4, UDP and TCP. */

#include "checksum.h"

#include <errno.h>

#include <rte_ip.h>
#include <rte_net.h>
#include <rte_tcp.h>
#include <rte_udp.h>

/* Where a frame's headers are. They lie in its first segment. */
struct layout {
	uint32_t l3, l4;
	bool ipv4;
	uint8_t protocol; /* IPPROTO_UDP, IPPROTO_TCP, or 0 */
};

static uint32_t
checksum_offset(const struct layout *layout)
{
	return layout->l4 + (layout->protocol == IPPROTO_UDP ?
				     offsetof(struct rte_udp_hdr, dgram_cksum) :
				     offsetof(struct rte_tcp_hdr, cksum));
}

static bool
has_headers(const struct rte_mbuf *frame, const struct layout *layout)
{
	uint32_t least = layout->ipv4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
	uint32_t end =
		layout->protocol != 0 ? checksum_offset(layout) + sizeof(uint16_t) : layout->l4;

	return layout->l4 >= layout->l3 + least && end <= frame->data_len;
}

/* The one's complement sum of the IPv4 header. */
static uint16_t
sum_l3(const struct rte_mbuf *frame, const struct layout *layout)
{
	return rte_raw_cksum(rte_pktmbuf_mtod_offset(frame, const void *, layout->l3),
			     layout->l4 - layout->l3);
}

/*
 * The same for the pseudo-header and the datagram, or -1 if the IP header's length does not fit.
 * That length leaves Ethernet's padding out. DPDK's own functions allow no IPv6 extension headers.
 */
static int
sum_l4(const struct rte_mbuf *frame, const struct layout *layout)
{
	const struct rte_ipv4_hdr *ipv4 = rte_pktmbuf_mtod_offset(frame, const void *, layout->l3);
	const struct rte_ipv6_hdr *ipv6 = (const void *)ipv4;
	uint32_t end = layout->l3 + (layout->ipv4 ? ntohs(ipv4->total_length) :
						    sizeof(*ipv6) + ntohs(ipv6->payload_len));
	uint16_t words[4] = {htons(layout->protocol), htons(end - layout->l4)};

	if (end < checksum_offset(layout) + sizeof(uint16_t) || end > frame->pkt_len ||
	    rte_raw_cksum_mbuf(frame, layout->l4, end - layout->l4, &words[2]) < 0)
		return -1;
	words[3] = layout->ipv4 ? rte_raw_cksum(&ipv4->src_addr, 2 * sizeof(ipv4->src_addr)) :
				  rte_raw_cksum(&ipv6->src_addr, 2 * sizeof(ipv6->src_addr));
	return rte_raw_cksum(words, sizeof(words));
}

static void
put_checksum(struct rte_mbuf *frame, uint32_t offset, uint16_t checksum)
{
	memcpy(rte_pktmbuf_mtod_offset(frame, void *, offset), &checksum, sizeof(checksum));
}

static struct layout
layout_from_flags(const struct rte_mbuf *frame)
{
	uint64_t flags = frame->ol_flags, l4 = flags & RTE_MBUF_F_TX_L4_MASK;
	struct layout layout = {
		.l3 = frame->l2_len,
		.ipv4 = flags & (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM),
	};

	if (flags & (RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IPV6))
		layout.l3 += frame->outer_l2_len + frame->outer_l3_len;
	layout.l4 = layout.l3 + frame->l3_len;
	if (l4 == RTE_MBUF_F_TX_UDP_CKSUM)
		layout.protocol = IPPROTO_UDP;
	else if (l4 == RTE_MBUF_F_TX_TCP_CKSUM)
		layout.protocol = IPPROTO_TCP;
	return layout;
}

int
nr_checksums_fill(struct rte_mbuf **given)
{
	struct rte_mbuf *frame = *given;
	const struct layout layout = layout_from_flags(frame);
	bool fills_l3 = frame->ol_flags & RTE_MBUF_F_TX_IP_CKSUM;
	int sum;

	if (!fills_l3 && layout.protocol == 0)
		return 0;
	if (unlikely(!RTE_MBUF_DIRECT(frame) || rte_mbuf_refcnt_read(frame) > 1)) {
		frame = rte_pktmbuf_copy(frame, frame->pool, 0, UINT32_MAX);
		if (frame == NULL)
			return -ENOBUFS;
		rte_pktmbuf_free(*given);
		*given = frame;
	}
	if (unlikely(!has_headers(frame, &layout)))
		return -EINVAL;
	if (fills_l3) {
		uint32_t offset = layout.l3 + offsetof(struct rte_ipv4_hdr, hdr_checksum);

		put_checksum(frame, offset, 0);
		put_checksum(frame, offset, ~sum_l3(frame, &layout));
	}
	if (layout.protocol == 0)
		return 0;
	put_checksum(frame, checksum_offset(&layout), 0);
	sum = sum_l4(frame, &layout);
	if (unlikely(sum < 0))
		return -EINVAL;
	/* To UDP, 0 means that there is no checksum. */
	put_checksum(frame, checksum_offset(&layout),
		     sum == UINT16_MAX && layout.protocol == IPPROTO_UDP ? UINT16_MAX : ~sum);
	return 0;
}

/* UDP over IPv4 may have no checksum, which is neither good nor bad. */
void
nr_checksums_check(struct rte_mbuf *frame)
{
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(
		frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	struct layout layout = {lens.l2_len, lens.l2_len + lens.l3_len, RTE_ETH_IS_IPV4_HDR(type),
				0};
	uint16_t checksum;

	if ((type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP)
		layout.protocol = IPPROTO_UDP;
	else if ((type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP)
		layout.protocol = IPPROTO_TCP;
	if (!(type & RTE_PTYPE_L3_MASK) || !has_headers(frame, &layout))
		return;
	if (layout.ipv4)
		frame->ol_flags |= sum_l3(frame, &layout) == UINT16_MAX ?
					   RTE_MBUF_F_RX_IP_CKSUM_GOOD :
					   RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (layout.protocol == 0)
		return;
	memcpy(&checksum, rte_pktmbuf_mtod_offset(frame, void *, checksum_offset(&layout)),
	       sizeof(checksum));
	if (checksum != 0 || layout.protocol != IPPROTO_UDP || !layout.ipv4)
		frame->ol_flags |= sum_l4(frame, &layout) == UINT16_MAX ?
					   RTE_MBUF_F_RX_L4_CKSUM_GOOD :
					   RTE_MBUF_F_RX_L4_CKSUM_BAD;
}
