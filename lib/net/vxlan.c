/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and checks a tunnel's outer headers. */

#include "net/vxlan.h"

#define HAS_VNI RTE_BE32(0x08000000)
#define VNI_SHIFT 8

struct udp_vxlan {
	struct rte_udp_hdr udp;
	struct rte_vxlan_hdr vxlan;
};

void
rv_vxlan_prepare(struct rv_vxlan_header *header, uint32_t vni, const struct rv_path *path)
{
	struct udp_vxlan rest = {
		.udp.src_port = htobe16(rv_vxlan_source_port(vni)),
		.udp.dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT),
		.vxlan = {.vx_flags = HAS_VNI, .vx_vni = htobe32(vni << VNI_SHIFT)},
	};
	uint32_t udp_offset = path->head_offset - offsetof(struct rte_udp_hdr, dgram_len);

	*header = (struct rv_vxlan_header){
		.len = udp_offset + sizeof(rest),
		.ip_offset = path->ip_offset,
		.ipv6 = path->ipv6,
		.ipv4_sum = path->ipv4_sum,
	};
	memcpy(header->bytes, path->headers, udp_offset);
	memcpy(header->bytes + udp_offset, &rest, sizeof(rest));
}

uint8_t *
rv_vxlan_put(uint8_t *frame, const struct rv_vxlan_header *header, uint32_t len)
{
	uint8_t *ip = frame + header->ip_offset, *inner = frame + header->len;
	uint32_t udp_len = sizeof(struct udp_vxlan) + len;

	memcpy(frame, header->bytes, header->len);
	rv_store16(inner - sizeof(struct udp_vxlan) + offsetof(struct rte_udp_hdr, dgram_len),
		   htobe16(udp_len));
	if (header->ipv6) {
		rv_store16(ip + offsetof(struct rte_ipv6_hdr, payload_len), htobe16(udp_len));
	} else {
		rte_be16_t ip_len = htobe16(sizeof(struct rte_ipv4_hdr) + udp_len);
		uint32_t sum = header->ipv4_sum + ip_len;

		rv_store16(ip + offsetof(struct rte_ipv4_hdr, total_length), ip_len);
		rv_store16(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), ~(sum + (sum >> 16)));
	}
	return inner;
}

void
rv_vxlan_reverse(uint8_t *frame, const struct rv_vxlan_header *header)
{
	size_t len = header->ipv6 ? sizeof(struct in6_addr) : sizeof(in_addr_t);
	size_t source = header->len - sizeof(struct udp_vxlan) - 2 * len;

	memcpy(frame, header->bytes + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	memcpy(frame + source, header->bytes + source + len, len);
	memcpy(frame + source + len, header->bytes + source, len);
}

static bool
is_between_ends(const struct rv_tunnel *tunnel, const struct rv_packet *packet)
{
	const uint8_t *source = packet->ip + offsetof(struct rte_ipv4_hdr, src_addr);

	if (packet->ipv6 != rv_is_ipv6(&tunnel->remote))
		return false;
	if (!packet->ipv6)
		return rv_load32(source) == tunnel->remote.s6_addr32[3] &&
		       rv_load32(source + sizeof(in_addr_t)) == tunnel->local.s6_addr32[3];
	source = packet->ip + offsetof(struct rte_ipv6_hdr, src_addr);
	return memcmp(source, &tunnel->remote, sizeof(struct in6_addr)) == 0 &&
	       memcmp(source + sizeof(struct in6_addr), &tunnel->local, sizeof(struct in6_addr)) ==
		       0;
}

/* The outer checksums are not verified: the ICRC protects the inner packet. */
const uint8_t *
rv_vxlan_inner(const uint8_t *frame, uint32_t *len, struct rv_packet *packet)
{
	uint32_t room = frame + *len - packet->ip, header_len, ip_len;
	struct udp_vxlan rest;

	if (rv_parse_ip(packet, room, &header_len, &ip_len) != RV_PARSED || ip_len > room ||
	    ip_len < header_len + sizeof(rest))
		return NULL;
	memcpy(&rest, packet->ip + header_len, sizeof(rest));
	if (rest.udp.dst_port != RTE_BE16(RTE_VXLAN_DEFAULT_PORT) ||
	    be16toh(rest.udp.dgram_len) != ip_len - header_len || !(rest.vxlan.vx_flags & HAS_VNI))
		return NULL;
	*len = ip_len - header_len - sizeof(rest);
	return packet->ip + header_len + sizeof(rest);
}

const uint8_t *
rv_vxlan_strip(const struct rv_tunnel *tunnel, const uint8_t *frame, uint32_t *len,
	       struct rv_packet *packet)
{
	uint32_t inner_len = *len;
	const uint8_t *inner = rv_vxlan_inner(frame, &inner_len, packet);

	if (inner == NULL || !is_between_ends(tunnel, packet) ||
	    be32toh(rv_load32(inner - sizeof(rte_be32_t))) >> VNI_SHIFT != tunnel->vni)
		return NULL;
	*len = inner_len;
	return inner;
}
