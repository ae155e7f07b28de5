/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the frames of the model's tests, with no code of the model. */
#ifndef HCA_TESTS_FRAME_H
#define HCA_TESTS_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_MAX 2048
#define PORT_VXLAN 4789
#define PORT_ROCE 4791

struct frame {
	size_t len;
	uint8_t bytes[FRAME_MAX];
};

/* A UDP datagram to mlx5_1, without a UDP checksum. What is left 0 gets a default. */
struct datagram {
	const char *source, *destination; /* Either version of IP. */
	uint16_t source_port, port, vlan;
	uint8_t ttl;
	const void *payload;
	size_t payload_len;
};

struct frame frame_build(const struct datagram *datagram);
#define FRAME(...) frame_build(&(struct datagram){__VA_ARGS__})

/* The whole tunnelled frame, and the header that an adapter is given to make it. */
struct frame frame_in_vxlan(struct frame inner, uint32_t vni, bool ipv6);
struct frame frame_vxlan_header(uint32_t vni, bool ipv6);

#endif
