/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds frames. */

#include <netinet/in.h>
#include <string.h>

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "frame.h"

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
put_ip(struct frame *frame, const struct shape *shape)
{
	uint16_t len = shape->len - frame->l3;

	if (shape->ipv6) {
		PUT(frame, 0x60, 0, 0, 0, BE16(len - 40), shape->protocol, 64);
		PUT(frame, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
		PUT(frame, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, shape->host);
	} else {
		PUT(frame, 0x45, 0, BE16(len), 0, 0, 0, 0, 64, shape->protocol, 0, 0);
		PUT(frame, 198, 18, 0, 1, 198, 18, 0, shape->host);
		frame_sum_ipv4(frame);
	}
	frame->l4 = frame->len;
	PUT(frame, BE16(shape->src_port), BE16(shape->dst_port));
	if (shape->protocol == IPPROTO_TCP)
		PUT(frame, 0, 0, 0, 1, 0, 0, 0, 0, 0x50, 0x02, 1, 0, 0, 0, 0, 0);
	else
		PUT(frame, BE16(shape->len - frame->l4), 0, 0);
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
fill_defaults(struct shape *shape)
{
	if (shape->inner != NULL) {
		shape->len = (shape->ipv6 ? 70 : 50) + (shape->vlan ? 4 : 0) + shape->inner->len;
		shape->dst_port = VXLAN_PORT;
	}
	shape->len = shape->len ?: DEFAULT_LEN;
	shape->to = shape->to ?: &frame_default_to;
	shape->protocol = shape->protocol ?: IPPROTO_UDP;
	shape->host = shape->host ?: 2;
	shape->src_port = shape->src_port ?: 1000;
	shape->dst_port = shape->dst_port ?: 2000;
}

struct frame *
frame_make(struct shape shape)
{
	static struct frame frames[FRAMES_KEPT];
	static unsigned int made;
	struct frame *frame = &frames[made++ % FRAMES_KEPT];
	uint16_t ethertype = shape.ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;

	fill_defaults(&shape);
	frame->len = 0;
	put(frame, shape.to, sizeof(*shape.to));
	PUT(frame, 2, 0, 0, 0, 0, 0xaa);
	if (shape.vlan != 0)
		PUT(frame, BE16(RTE_ETHER_TYPE_VLAN), BE16(shape.vlan));
	PUT(frame, BE16(shape.ethertype ?: ethertype));
	frame->l3 = frame->len;
	if (shape.ethertype == 0)
		put_ip(frame, &shape);
	if (shape.inner != NULL) {
		PUT(frame, 8, 0, 0, 0, (uint8_t)(shape.vni >> 16), BE16(shape.vni), 0);
		put(frame, shape.inner->bytes, shape.inner->len);
		return frame;
	}
	for (uint32_t state = shape.seed; frame->len < shape.len;) {
		state = state * 1664525 + 1013904223;
		frame->bytes[frame->len++] = state >> 24;
	}
	if (shape.ethertype == 0)
		sum_l4(frame, shape.protocol);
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
