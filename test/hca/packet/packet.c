/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a frame's headers, and inserts and removes them. */
#include <netinet/ip.h>
#include <stddef.h>

#include "packet/packet.h"

#define UDP_PORT_VXLAN 4789
#define VXLAN_HEADER_LEN 8
#define UDP_PORT_GENEVE 6081
#define GENEVE_HEADER_LEN 8
#define GRE_HEADER_LEN 4
/* Each of these flags adds a word to a GRE header: the checksum, the key and the sequence number.
 */
#define GRE_WORD_FLAGS 0xb0
#define BTH_LEN 12
#define MAX_VLAN_TAGS 2
#define IPV6_EXTENSION_UNIT 8

void
packet_reset(struct packet *packet, enum origin origin)
{
	memset(packet, 0, offsetof(struct packet, bytes));
	packet->origin = origin;
}

/* These two return the IP payload, or NULL. */
static uint8_t *
parse_ipv4(struct headers *headers, uint8_t *ip, size_t room)
{
	size_t len;

	if (room < IPV4_HEADER_LEN || ip[0] >> 4 != 4 || ipv4_header_len(ip) < IPV4_HEADER_LEN ||
	    ipv4_header_len(ip) > room)
		return NULL;
	len = load16(ip + IPV4_LEN);
	headers->l3 = ip;
	headers->ip_version = 4;
	headers->protocol = ip[IPV4_PROTOCOL];
	headers->fragment = load16(ip + IPV4_FRAGMENT) & (IP_MF | IP_OFFMASK);
	headers->end = len <= room ? ip + len : NULL;
	return ip + ipv4_header_len(ip);
}

static uint8_t *
parse_ipv6(struct headers *headers, uint8_t *ip, size_t room)
{
	size_t len, at = IPV6_HEADER_LEN;

	if (room < IPV6_HEADER_LEN || ip[0] >> 4 != 6)
		return NULL;
	len = IPV6_HEADER_LEN + load16(ip + IPV6_PAYLOAD_LEN);
	headers->l3 = ip;
	headers->ip_version = 6;
	headers->protocol = ip[IPV6_NEXT_HEADER];
	headers->end = len <= room ? ip + len : NULL;
	while (at + IPV6_EXTENSION_UNIT <= room &&
	       (headers->protocol == IPPROTO_HOPOPTS || headers->protocol == IPPROTO_DSTOPTS)) {
		headers->protocol = ip[at];
		at += (ip[at + 1] + 1) * IPV6_EXTENSION_UNIT;
	}
	headers->fragment = headers->protocol == IPPROTO_FRAGMENT;
	return at <= room ? ip + at : NULL;
}

static bool
is_vlan(uint16_t ethertype)
{
	return ethertype == ETH_P_8021Q || ethertype == ETH_P_8021AD;
}

void
headers_parse_ip(struct headers *headers, uint16_t ethertype, uint8_t *at, const uint8_t *end)
{
	uint8_t *payload = NULL;

	headers->ethertype = ethertype;
	if (ethertype == ETH_P_IP)
		payload = parse_ipv4(headers, at, end - at);
	else if (ethertype == ETH_P_IPV6)
		payload = parse_ipv6(headers, at, end - at);
	if (!payload || headers->fragment)
		return;
	headers->payload = payload;
	if ((headers->protocol == IPPROTO_UDP && end - payload >= UDP_HEADER_LEN) ||
	    (headers->protocol == IPPROTO_TCP && end - payload >= TCP_HEADER_LEN))
		headers->l4 = payload;
}

static void
parse_frame(struct headers *headers, uint8_t *at, const uint8_t *end)
{
	if (end - at < ETH_HLEN)
		return;
	headers->l2 = at;
	at += ETHER_TYPE;
	for (int tags = 0; tags < MAX_VLAN_TAGS; tags++) {
		if (!is_vlan(load16(at)) || end - at < VLAN_TAG_LEN + ETH_TLEN)
			break;
		if (!headers->vlan)
			headers->vlan = at;
		at += VLAN_TAG_LEN;
	}
	headers_parse_ip(headers, load16(at), at + ETH_TLEN, end);
}

/*
 * GRE and Geneve both have the type of what they carry in their second 16 bits.
 * It returns the header, or NULL if that is cut short.
 */
static uint8_t *
parse_typed_tunnel(struct packet *packet, uint8_t *header, size_t len)
{
	const uint8_t *end = packet->bytes + packet->len;
	uint16_t type = load16(header + 2);

	if ((size_t)(end - header) < len)
		return NULL;
	if (type == ETH_P_TEB)
		parse_frame(&packet->inner, header + len, end);
	else
		headers_parse_ip(&packet->inner, type, header + len, end);
	return header;
}

void
packet_parse(struct packet *packet)
{
	const uint8_t *end = packet->bytes + packet->len;
	uint8_t *payload;
	uint16_t port;

	packet->outer = packet->inner = (struct headers){0};
	packet->vxlan = packet->gre = packet->geneve = packet->bth = NULL;
	parse_frame(&packet->outer, packet->bytes, end);
	payload = packet->outer.payload;
	if (payload && packet->outer.protocol == IPPROTO_GRE && end - payload >= GRE_HEADER_LEN)
		packet->gre = parse_typed_tunnel(
			packet, payload,
			GRE_HEADER_LEN + 4 * __builtin_popcount(payload[0] & GRE_WORD_FLAGS));
	if (!headers_have(&packet->outer, IPPROTO_UDP))
		return;
	port = load16(packet->outer.l4 + L4_DESTINATION_PORT);
	payload = packet->outer.l4 + UDP_HEADER_LEN;
	if (port == UDP_PORT_ROCE && end - payload >= BTH_LEN)
		packet->bth = payload;
	if (port == UDP_PORT_GENEVE && end - payload >= GENEVE_HEADER_LEN)
		packet->geneve = parse_typed_tunnel(packet, payload,
						    GENEVE_HEADER_LEN + 4 * (payload[0] & 0x3f));
	if (port == UDP_PORT_VXLAN && end - payload >= VXLAN_HEADER_LEN) {
		packet->vxlan = payload;
		parse_frame(&packet->inner, payload + VXLAN_HEADER_LEN, end);
	}
}

bool
packet_insert(struct packet *packet, size_t at, const void *bytes, size_t len)
{
	if (len > sizeof(packet->bytes) - packet->len)
		return false;
	memmove(packet->bytes + at + len, packet->bytes + at, packet->len - at);
	memcpy(packet->bytes + at, bytes, len);
	packet->len += len;
	return true;
}

void
packet_remove(struct packet *packet, size_t at, size_t len)
{
	packet->len -= len;
	memmove(packet->bytes + at, packet->bytes + at + len, packet->len - at);
}

bool
packet_encapsulate(struct packet *packet, const void *header, size_t len)
{
	struct headers tunnel = {0};
	const uint8_t *end;

	if (!packet_insert(packet, 0, header, len))
		return false;
	end = packet->bytes + packet->len;
	parse_frame(&tunnel, packet->bytes, packet->bytes + len);
	if (tunnel.ip_version == 4)
		store16(tunnel.l3 + IPV4_LEN, end - tunnel.l3);
	if (tunnel.ip_version == 6)
		store16(tunnel.l3 + IPV6_PAYLOAD_LEN, end - tunnel.l3 - IPV6_HEADER_LEN);
	if (headers_have(&tunnel, IPPROTO_UDP))
		store16(tunnel.l4 + UDP_LEN, end - tunnel.l4);
	checksum_fill_l3(&tunnel);
	return true;
}
