/* SPDX-License-Identifier: BSD-3-Clause */
/* Implements frame.h. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#include "frame.h"

static void
append(struct frame *frame, const void *bytes, size_t len)
{
	memcpy(frame->bytes + frame->len, bytes, len);
	frame->len += len;
}

static void
append16(struct frame *frame, uint16_t value)
{
	value = htons(value);
	append(frame, &value, sizeof(value));
}

static void
append_ipv4(struct frame *frame, const struct datagram *datagram, size_t udp_len)
{
	struct ip ip = {
		.ip_v = 4,
		.ip_hl = 5,
		.ip_len = htons(sizeof(ip) + udp_len),
		.ip_ttl = datagram->ttl ?: IPDEFTTL,
		.ip_p = IPPROTO_UDP,
	};
	uint16_t words[sizeof(ip) / 2];
	uint32_t sum = 0;

	inet_pton(AF_INET, datagram->source ?: "198.18.0.1", &ip.ip_src);
	inet_pton(AF_INET, datagram->destination ?: "198.18.0.2", &ip.ip_dst);
	memcpy(words, &ip, sizeof(ip));
	for (size_t i = 0; i < sizeof(words) / 2; i++)
		sum += words[i];
	ip.ip_sum = ~((sum - 1) % UINT16_MAX + 1);
	append16(frame, ETH_P_IP);
	append(frame, &ip, sizeof(ip));
}

static void
append_ipv6(struct frame *frame, const struct datagram *datagram, size_t udp_len)
{
	struct ip6_hdr ip = {0};

	ip.ip6_flow = htonl(6 << 28);
	ip.ip6_plen = htons(udp_len);
	ip.ip6_nxt = IPPROTO_UDP;
	ip.ip6_hlim = datagram->ttl ?: IPDEFTTL;
	inet_pton(AF_INET6, datagram->source, &ip.ip6_src);
	inet_pton(AF_INET6, datagram->destination ?: "2001:db8::2", &ip.ip6_dst);
	append16(frame, ETH_P_IPV6);
	append(frame, &ip, sizeof(ip));
}

struct frame
frame_build(const struct datagram *datagram)
{
	static const uint8_t addresses[] = {2, 0, 0, 0, 0xc6, 1, 2, 0, 0, 0, 0xc6, 0};
	size_t payload_len = datagram->payload_len ?: 32;
	size_t udp_len = sizeof(struct udphdr) + payload_len;
	struct frame frame = {0};

	append(&frame, addresses, sizeof(addresses));
	if (datagram->vlan) {
		append16(&frame, ETH_P_8021Q);
		append16(&frame, datagram->vlan);
	}
	if (datagram->source && strchr(datagram->source, ':'))
		append_ipv6(&frame, datagram, udp_len);
	else
		append_ipv4(&frame, datagram, udp_len);
	append16(&frame, datagram->source_port ?: 1000);
	append16(&frame, datagram->port ?: 2000);
	append16(&frame, udp_len);
	append16(&frame, 0);
	for (size_t i = 0; i < payload_len; i++)
		frame.bytes[frame.len++] =
			datagram->payload ? ((const uint8_t *)datagram->payload)[i] : i;
	return frame;
}

struct frame
frame_in_vxlan(struct frame inner, uint32_t vni, bool ipv6)
{
	const uint32_t header[] = {htonl(1 << 27), htonl(vni << 8)};
	struct frame payload = {0};

	append(&payload, header, sizeof(header));
	append(&payload, inner.bytes, inner.len);
	return FRAME(.source = ipv6 ? "2001:db8::9" : "198.18.0.9", .port = PORT_VXLAN,
		     .payload = payload.bytes, .payload_len = payload.len);
}

/* Its lengths and checksum are those of an empty tunnel, so the adapter has to replace them. */
struct frame
frame_vxlan_header(uint32_t vni, bool ipv6)
{
	return frame_in_vxlan((struct frame){0}, vni, ipv6);
}
