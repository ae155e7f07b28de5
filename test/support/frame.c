/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds frames. */

#include <netinet/in.h>
#include <string.h>

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "support/frame.h"

#define DEFAULT_LEN 90
#define FRAMES_KEPT 1024

struct rte_ether_addr frame_default_to;

static void
put(struct frame *frame, const void *bytes, size_t len)
{
	memcpy(frame->bytes + frame->len, bytes, len);
	frame->len += len;
}

#define PUT(frame, ...) put(frame, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define BE16(n) (uint8_t)((n) >> 8), (uint8_t)(n)

static bool
is_ipv6(const struct frame *frame)
{
	return frame->bytes[frame->l3] >> 4 == 6;
}

void
frame_sum_ipv4(struct frame *frame)
{
	struct rte_ipv4_hdr *ip = (void *)(frame->bytes + frame->l3);

	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
}

static void
put_ip(struct frame *frame, const struct frame_attr *attr)
{
	uint16_t len = attr->len - frame->l3;

	if (attr->ipv6) {
		PUT(frame, 0x60, 0, 0, 0, BE16(len - 40), attr->protocol, attr->ttl);
		PUT(frame, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, attr->src_host);
		PUT(frame, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, attr->host);
	} else {
		PUT(frame, 0x45, 0, BE16(len), 0, 0, 0, 0, attr->ttl, attr->protocol, 0, 0);
		PUT(frame, 198, 18, 0, attr->src_host, 198, 18, 0, attr->host);
		frame_sum_ipv4(frame);
	}
	frame->l4 = frame->len;
	PUT(frame, BE16(attr->src_port), BE16(attr->dst_port));
	if (attr->protocol == IPPROTO_TCP)
		PUT(frame, 0, 0, 0, 1, 0, 0, 0, 0, 0x50, 0x02, 1, 0, 0, 0, 0, 0);
	else
		PUT(frame, BE16(attr->len - frame->l4), 0, 0);
}

static void
sum_l4(struct frame *frame, uint8_t protocol)
{
	uint8_t *l3 = frame->bytes + frame->l3, *l4 = frame->bytes + frame->l4;
	uint16_t sum = is_ipv6(frame) ? rte_ipv6_udptcp_cksum((void *)l3, l4) :
					rte_ipv4_udptcp_cksum((void *)l3, l4);

	if (protocol == IPPROTO_TCP)
		memcpy(l4 + offsetof(struct rte_tcp_hdr, cksum), &sum, sizeof(sum));
	else if (protocol == IPPROTO_UDP)
		memcpy(l4 + offsetof(struct rte_udp_hdr, dgram_cksum), &sum, sizeof(sum));
}

static void
fill_defaults(struct frame_attr *attr)
{
	if (attr->inner != NULL) {
		attr->len = (attr->ipv6 ? 70 : 50) + (attr->vlan ? 4 : 0) + attr->inner->len;
		attr->dst_port = VXLAN_PORT;
	}
	attr->len = attr->len ?: DEFAULT_LEN;
	attr->to = attr->to ?: &frame_default_to;
	attr->protocol = attr->protocol ?: IPPROTO_UDP;
	attr->ttl = attr->ttl ?: 64;
	attr->src_host = attr->src_host ?: 1;
	attr->host = attr->host ?: 2;
	attr->src_port = attr->src_port ?: 1000;
	attr->dst_port = attr->dst_port ?: 2000;
}

struct frame *
frame_make(struct frame_attr attr)
{
	static struct frame frames[FRAMES_KEPT];
	static unsigned int made;
	struct frame *frame = &frames[made++ % FRAMES_KEPT];
	uint16_t ethertype = attr.ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;

	fill_defaults(&attr);
	frame->len = 0;
	put(frame, attr.to, sizeof(*attr.to));
	PUT(frame, 2, 0, 0, 0, 0, 0xaa);
	if (attr.vlan != 0)
		PUT(frame, BE16(RTE_ETHER_TYPE_VLAN), BE16(attr.vlan));
	PUT(frame, BE16(attr.ethertype ?: ethertype));
	frame->l3 = frame->len;
	if (attr.ethertype == 0)
		put_ip(frame, &attr);
	if (attr.inner != NULL) {
		PUT(frame, 8, 0, 0, 0, (uint8_t)(attr.vni >> 16), BE16(attr.vni), 0);
		put(frame, attr.inner->bytes, attr.inner->len);
		return frame;
	}
	for (uint32_t state = attr.seed; frame->len < attr.len;) {
		state = state * 1664525 + 1013904223;
		frame->bytes[frame->len++] = state >> 24;
	}
	if (attr.ethertype == 0)
		sum_l4(frame, attr.protocol);
	return frame;
}

uint32_t
frame_hash(const struct frame *frame, const uint8_t *key, bool ports)
{
	size_t words = (is_ipv6(frame) ? 8 : 2) + ports;
	uint32_t tuple[9], aligned_key[10];

	/* The addresses end the IP header, and the ports follow at once. */
	memcpy(tuple, frame->bytes + frame->l4 - 4 * (words - ports), 4 * words);
	for (size_t i = 0; i < words; i++)
		tuple[i] = rte_be_to_cpu_32(tuple[i]);
	memcpy(aligned_key, key, sizeof(aligned_key));
	return rte_softrss(tuple, words, (const uint8_t *)aligned_key);
}
