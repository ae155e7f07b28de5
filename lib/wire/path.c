/* SPDX-License-Identifier: BSD-3-Clause */
/* Prebuilds a path's headers, and their share of the checksums. */

#include "wire/path.h"

#define UDP_PORTS_LEN 4

uint32_t rv_path_length_crc[2][RV_MAX_FRAME / 4];

static uint32_t
crc_up_to_ports(const uint8_t *ip, bool ipv6)
{
	const size_t len = RV_ICRC_MASKED_LEN(ipv6) - RV_ICRC_HEAD_LEN;
	uint8_t masked[RV_ICRC_MASKED_LEN(true)];

	memcpy(masked, rv_icrc_ones[ipv6], sizeof(masked));
	for (size_t at = RV_ICRC_PREFIX_LEN; at < len; at += sizeof(uint32_t))
		rv_store32(masked + at,
			   rv_load32(masked + at) | rv_load32(ip + at - RV_ICRC_PREFIX_LEN));
	return rv_icrc.extend(UINT32_MAX, masked, len);
}

static void
tabulate_lengths(bool ipv6, size_t length_offset)
{
	uint8_t ip[sizeof(struct rte_ipv6_hdr) + UDP_PORTS_LEN] = {0};
	uint32_t without = crc_up_to_ports(ip, ipv6);

	for (size_t words = 0; words < RTE_DIM(rv_path_length_crc[0]); words++) {
		rv_store16(ip + length_offset, htobe16(4 * words));
		rv_path_length_crc[ipv6][words] = crc_up_to_ports(ip, ipv6) ^ without;
	}
}

RTE_INIT(path_init_tables)
{
	tabulate_lengths(false, offsetof(struct rte_ipv4_hdr, total_length));
	tabulate_lengths(true, offsetof(struct rte_ipv6_hdr, payload_len));
}

uint32_t
rv_put_ethernet(uint8_t *frame, const struct rte_ether_addr *dst, const struct rte_ether_addr *src,
		uint16_t vlan, uint8_t priority, uint16_t type)
{
	uint32_t len = 2 * RTE_ETHER_ADDR_LEN;

	memcpy(frame, dst, RTE_ETHER_ADDR_LEN);
	memcpy(frame + RTE_ETHER_ADDR_LEN, src, RTE_ETHER_ADDR_LEN);
	if (vlan != 0) {
		rv_store16(frame + len, RTE_BE16(RTE_ETHER_TYPE_VLAN));
		rv_store16(frame + len + 2, htobe16(priority << RV_VLAN_PRIORITY_SHIFT | vlan));
		len += RTE_VLAN_HLEN;
	}
	rv_store16(frame + len, htobe16(type));
	return len + RTE_ETHER_TYPE_LEN;
}

static size_t
put_ipv4(uint8_t *to, const struct rv_path_attr *attr)
{
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.type_of_service = attr->traffic_class,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = attr->hop_limit,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = attr->src.s6_addr32[3],
		.dst_addr = attr->dst.s6_addr32[3],
	};

	memcpy(to, &ip, sizeof(ip));
	return sizeof(ip);
}

static size_t
put_ipv6(uint8_t *to, const struct rv_path_attr *attr)
{
	struct rte_ipv6_hdr ip = {
		.vtc_flow = htobe32(6u << 28 | attr->traffic_class << RTE_IPV6_HDR_TC_SHIFT |
				    attr->flow_label),
		.proto = IPPROTO_UDP,
		.hop_limits = attr->hop_limit,
	};

	memcpy(&ip.src_addr, &attr->src, sizeof(attr->src));
	memcpy(&ip.dst_addr, &attr->dst, sizeof(attr->dst));
	memcpy(to, &ip, sizeof(ip));
	return sizeof(ip);
}

void
rv_path_init(struct rv_path *path, const struct rv_path_attr *attr)
{
	static const struct rte_ether_addr unknown;
	bool ipv6 = !IN6_IS_ADDR_V4MAPPED(&attr->dst);
	uint8_t *ip, *udp;

	*path = (struct rv_path){.ipv6 = ipv6};
	path->ip_offset =
		rv_put_ethernet(path->headers, &unknown, &attr->src_mac, attr->vlan, attr->priority,
				ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	ip = path->headers + path->ip_offset;
	udp = ip + (ipv6 ? put_ipv6(ip, attr) : put_ipv4(ip, attr));
	rv_store16(udp, htobe16(attr->src_port));
	rv_store16(udp + 2, RTE_BE16(RV_ROCE_UDP_PORT));

	path->head_offset = udp + UDP_PORTS_LEN - path->headers;
	path->ipv4_sum = rte_raw_cksum(ip, sizeof(struct rte_ipv4_hdr));
	path->crc = crc_up_to_ports(ip, ipv6);
}

uint16_t
rv_path_source_port(const struct rv_path *path)
{
	return be16toh(rv_load16(path->headers + path->head_offset - UDP_PORTS_LEN));
}

/* A CRC is linear, so it changes by the CRC of the bits that flip. */
void
rv_path_set_source_port(struct rv_path *path, uint16_t port)
{
	uint16_t change = rv_path_source_port(path) ^ port;
	uint32_t crc = rv_crc_byte(rv_crc_byte(0, change >> 8), change);

	path->crc ^= rv_crc_byte(rv_crc_byte(crc, 0), 0);
	rv_store16(path->headers + path->head_offset - UDP_PORTS_LEN, htobe16(port));
}
