/* SPDX-License-Identifier: BSD-3-Clause */
/* UDP, TCP and VXLAN frames, built and summed with no help from the driver or the model. */
#ifndef RV_TEST_SUPPORT_FRAME_H
#define RV_TEST_SUPPORT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

#define FRAME_MAX 10000
#define ROCE_PORT 4791
#define VXLAN_PORT 4789

struct frame {
	uint32_t len;
	uint16_t l3; /* Offsets. */
	uint16_t l4;
	uint8_t bytes[FRAME_MAX];
};

/* Whatever is left at 0 gets a default: a short UDP datagram over IPv4, to the receiving port. */
struct frame_attr {
	uint32_t len;
	uint32_t seed; /* Decides the payload. */
	const struct rte_ether_addr *to;
	uint16_t vlan;
	uint16_t ethertype; /* If set, the frame is not IP. */
	bool ipv6;
	uint8_t protocol;
	uint8_t ttl;
	uint8_t src_host, host; /* The last bytes of the source and destination addresses. */
	uint16_t src_port;
	uint16_t dst_port;
	uint32_t vni; /* If set, the frame is VXLAN around "inner". */
	const struct frame *inner;
};

extern struct rte_ether_addr frame_default_to;

/* The result lasts until 1024 more frames have been made. */
struct frame *frame_make(struct frame_attr attr);
#define FRAME(...) frame_make((struct frame_attr){__VA_ARGS__})

/* The Toeplitz hash of a frame's addresses, and if asked of its ports. */
uint32_t frame_hash(const struct frame *frame, const uint8_t *key, bool ports);

/* Fills in the IPv4 header's checksum. */
void frame_sum_ipv4(struct frame *frame);

#endif
